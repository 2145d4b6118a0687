//go:build unix

package engine

import (
	"fmt"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/whorl-mr/whorl/integration/rig"
	"github.com/whorl-mr/whorl/internal/testenv"
)

// Four jobs run while one worker is killed every
// second, all are killed twice, one is frozen, and the connection is cut for 30 s.
func TestJobsSurviveKillsAndAnOutage(t *testing.T) {
	t.Parallel()
	storage := testenv.Azurite(t)
	link := rig.NewLink(t, storage)
	local, cloud, fleet := rig.New(t, ""), rig.New(t, storage), rig.New(t, link.Storage)
	text := local.Write("text.txt", words(100_000))
	var numbers strings.Builder
	for i := range 100_000 {
		fmt.Fprintln(&numbers, i+1)
	}
	jobs := [][]string{
		{"kmeans", local.Write("points.csv", points(50_000)), "-k", "20", "--tol", "0", "--max-iter", "15", "--split-size", "128KiB"},
		{"wordcount", text, "--split-size", "256KiB", "--reducers", "4"},
		{"sort", text, "--split-size", "256KiB", "--reducers", "4"},
		{"stream", local.Write("numbers.txt", numbers.String()), "--split-size", "64KiB", "--reducers", "4",
			"--mapper", `awk -v seed=$$ 'BEGIN { srand(seed) } { print rand() "\t" $0 }'`, "--reducer", "cut -f2"},
	}
	canonical := func(job int, out string) string {
		if jobs[job][0] == "stream" { // its keys are random, and so is its order
			return strings.Join(slices.Sorted(strings.Lines(out)), "")
		}
		return out
	}
	want, waits := make([]string, len(jobs)), make([]*rig.Process, len(jobs))
	for i, job := range jobs {
		want[i] = canonical(i, local.Run(job...))
	}
	check := func(i int) {
		if r := waits[i].Wait(); r.Code != 0 || canonical(i, r.Stdout) != want[i] {
			t.Errorf("%s gave other bytes, or failed:\n%s", jobs[i][0], r.Stderr)
		}
	}

	start := func() *rig.Process { return fleet.Start("worker", "--slots", "1", "--allow-shipped") }
	workers := []*rig.Process{start(), start(), start()}
	replace := func(i int) {
		select {
		case <-workers[i].Done():
			t.Errorf("a worker ended by itself: %+v", workers[i].Wait())
		default:
		}
		_ = workers[i].Kill()
		workers[i] = start()
	}
	ticker := time.NewTicker(time.Second)
	defer ticker.Stop()
	for i, job := range jobs {
		waits[i] = cloud.Start(job...)
	}
	running := func(p *rig.Process) bool {
		select {
		case <-p.Done():
			return false
		default:
			return true
		}
	}
	second := 0
	for ; slices.ContainsFunc(waits, running); second++ {
		<-ticker.C
		switch {
		case second == 1, second == 36:
			for i := range workers {
				replace(i)
			}
		case second == 3, second == 33:
			link.Cut(second == 3)
		case second == 38:
			_ = workers[0].Signal(syscall.SIGSTOP)
		case second < 3, second > 34 && second < 70: // on a slow machine, workers that live for 3 s need minutes
			replace(second % len(workers))
		}
	}
	for i := range jobs {
		check(i)
	}
	if t.Logf("the jobs took %d s", second); second <= 36 {
		t.Error("they ended before all faults had struck")
	}
}

func TestSIGTERMNeverCountsAsAFailure(t *testing.T) {
	t.Parallel()
	local, site := rig.New(t, ""), rig.New(t, testenv.Azurite(t))
	args := []string{"kmeans", local.Write("points.csv", points(200_000)), "-k", "200", "--tol", "0", "--max-iter", "250"}
	id, db := site.Detach(args...), site.Ledger()
	demand := func() int {
		n, err := db.Store.Queues.Length(t.Context(), "demand")
		if err != nil {
			t.Fatal(err)
		}
		return n
	}
	at := 0
	for range 10 {
		worker := site.Workers(1)[0]
		at = reach(t, db, id, at+1).Iterations
		if err := worker.Signal(syscall.SIGTERM); err != nil {
			t.Fatal(err)
		}
		if r := worker.Wait(); r.Code != 0 || demand() < 1 {
			t.Fatalf("demand is %d after %+v", demand(), r)
		}
		at = reach(t, db, id, at).Iterations
	}
	site.Run("worker", "--idle-exit", "1s")
	if got := site.Run("wait", id); got != local.Run(args...) || demand() != 0 {
		t.Errorf("other bytes, or a demand of %d", demand())
	}
}
