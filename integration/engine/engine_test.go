// Package engine tests the promises across real processes, embedded and on Azurite.
package engine

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/whorl-mr/whorl/integration/rig"
	"github.com/whorl-mr/whorl/internal/testenv"
	"github.com/whorl-mr/whorl/runtime/ledger"
)

func TestMain(m *testing.M) { rig.Main(m) }

// points returns rows without clusters, on which k-means goes on for long.
func points(rows int) string {
	r := rand.New(rand.NewPCG(1, 1))
	var text strings.Builder
	for range rows {
		fmt.Fprintf(&text, "%.5f,%.5f,%.5f\n", r.Float64(), r.Float64(), r.Float64())
	}
	return text.String()
}

func words(lines int) string {
	r := rand.New(rand.NewPCG(2, 2))
	var text strings.Builder
	for range lines {
		fmt.Fprintf(&text, "%x w%d w%d\n", r.Uint64(), r.IntN(50), r.IntN(5000))
	}
	return text.String()
}

// reach waits for a job that must still be running at some iteration.
func reach(t *testing.T, db *ledger.Ledger, id string, iteration int) (job *ledger.Job) {
	t.Helper()
	rig.Until(t, fmt.Sprint("iteration ", iteration), func() bool {
		var err error
		job, err = db.Job(t.Context(), id)
		return err == nil && (job.Iterations >= iteration || job.State.Ended())
	})
	if job.State.Ended() {
		t.Fatalf("the job is %s after %d iterations: %v", job.State, job.Iterations, job.Error)
	}
	return job
}

func TestThreeWorkersOnAzuriteGiveTheEmbeddedBytes(t *testing.T) {
	local, cloud := rig.New(t, ""), rig.New(t, testenv.Azurite(t))
	args := []string{"kmeans", local.Write("points.csv", points(60_000)), "-k", "60", "--tol", "0", "--max-iter", "80", "--split-size", "2400"}
	want := local.Run(append(args, "--slots", "1")...)
	if got := local.Run(append(args, "--slots", "8")...); got != want {
		t.Error("8 slots give other bytes than 1")
	}
	workers, db := cloud.Workers(3), cloud.Ledger()

	id := cloud.Detach(args...)
	if got := cloud.Run("wait", id); got != want {
		t.Error("Azurite gives other bytes")
	}
	job, err := db.Job(t.Context(), id)
	if err != nil {
		t.Fatal(err)
	}
	records, err := db.History(t.Context(), job, 0)
	if err != nil {
		t.Fatal(err)
	}
	records = slices.DeleteFunc(records, func(r ledger.Record) bool { return r.Iteration < 2 })
	var sum ledger.Totals
	for _, w := range ledger.WorkerTotals(records) {
		sum.Add(w.Totals)
	}
	requests := float64(sum.Usage.Blob+sum.Usage.Table+sum.Usage.Queue) / float64(len(records)) / 3
	t.Logf("%d splits, %d iterations: %d of %d reads hit; %.1f requests per worker and iteration", records[0].Tasks, len(records), sum.Hits, sum.Tasks, requests)
	if records[0].Tasks != 594 || sum.Hits < sum.Tasks*95/100 { // 600, but for the 16 KiB at the end, which are not divided
		t.Fail()
	}

	id = cloud.Detach(args...)
	reach(t, db, id, 3)
	if err := workers[0].Kill(); err != nil {
		t.Fatal(err)
	}
	if got := cloud.Run("wait", id); got != want {
		t.Error("a killed worker changes the bytes")
	}
}

func TestAnEmbeddedJobOutlivesItsProcess(t *testing.T) {
	site := rig.New(t, "")
	args := []string{"kmeans", site.Write("points.csv", points(200_000)), "-k", "200", "--tol", "0", "--max-iter", "150"}
	want, db := site.Run(args...), site.Ledger()
	first := site.Start(append(args, "--id", "job")...)
	reach(t, db, "job", 1)
	if err := first.Kill(); err != nil {
		t.Fatal(err)
	}
	first.Wait()
	reach(t, db, "job", 1)
	if got := site.Run("wait", "job"); got != want {
		t.Error("other bytes after a crash")
	}
}

func TestAnInputThatChangesFailsTheJob(t *testing.T) {
	site := rig.New(t, "")
	id := site.Detach("kmeans", site.Write("points.csv", "1\n2\n3\n"), "-k", "1", "-o", "out")
	site.Write("points.csv", "1\n2\n4\n5\n")
	if r := site.Try("wait", id); r.Code != 1 || r.Stdout != "" || !strings.Contains(r.Stderr, "points.csv") || !strings.Contains(r.Stderr, "changed") {
		t.Errorf("%+v", r)
	}
}

func TestAStandingWorkerReusesSplitsButNeverStaleOnes(t *testing.T) {
	site := rig.New(t, "")
	site.Workers(1)
	run := func(k string) rig.Report { return site.JSON("kmeans", "points.csv", "-k", k, "--slots", "0") }
	site.Write("points.csv", "1\n2\n6\n")
	if first, second := run("2"), run("1"); first.Cache.Misses == 0 || second.Cache.Misses != 0 {
		t.Errorf("the first job's cache: %+v; the second's: %+v", first.Cache, second.Cache)
	}
	site.Write("points.csv", "1\n2\n9\n")
	if got := site.Run("kmeans", "points.csv", "-k", "1", "--slots", "0"); got != "4\n" {
		t.Errorf("after the change: %q", got)
	}
}

func TestPoisonIsCaughtInAChild(t *testing.T) {
	site := rig.New(t, testenv.Azurite(t))
	site.Bin = rig.Build(t, "./testdata/poison")
	good := words(2000)
	exit := site.Detach(site.Write("exit.txt", good+"exit\n"), "--split-size", "16KiB")
	hang := site.Detach(site.Write("hang.txt", "hang\n"), "--task-timeout", "1s")
	healthy := site.Detach(site.Write("good.txt", good), "--split-size", "4KiB")
	waits := []*rig.Process{site.Start("wait", exit), site.Start("wait", hang), site.Start("wait", healthy)}
	deaths := 0
	worker := site.Start("worker", "--slots", "1")
	for _, wait := range waits {
		for waiting := true; waiting; {
			select {
			case <-worker.Done():
				deaths++
				worker = site.Start("worker", "--slots", "1")
			case <-wait.Done():
				waiting = false
			}
		}
	}
	for i, says := range [][]string{{"exit.txt", "ended its process (exit status 1)"}, {"hang.txt", "--task-timeout"}} {
		if r := waits[i].Wait(); r.Code != 1 || !strings.Contains(r.Stderr, says[0]) || !strings.Contains(r.Stderr, says[1]) {
			t.Errorf("%+v", r)
		}
	}
	if r := waits[2].Wait(); r.Stdout != good || deaths > 3 {
		t.Errorf("after %d deaths the healthy job gave %.200v", deaths, r)
	}
}
