// Package stores tests Whorl on real servers: PostgreSQL, and SeaweedFS for S3.
package stores

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/whorl-mr/whorl/integration/rig"
	"github.com/whorl-mr/whorl/internal/testenv"
	"github.com/whorl-mr/whorl/runtime/ledger"
)

var s3Server, stopS3 = testenv.EarlyS3()

func TestMain(m *testing.M) {
	// A process that is not given the server's address must reach neither Amazon nor a metadata service.
	for _, variable := range testenv.S3Env("http://127.0.0.1:" + testenv.FreePort()) {
		name, value, _ := strings.Cut(variable, "=")
		_ = os.Setenv(name, value) // the names are sound
	}
	rig.Main(m, stopS3)
}

// onPostgres returns a site whose new database has not been used yet.
func onPostgres(t *testing.T, server *testenv.PostgresServer, env ...string) *rig.Site {
	t.Helper()
	url, err := server.NewDatabase()
	testenv.Require(t, err)
	site := rig.New(t, url)
	site.Env = env
	return site
}

func lines(n int, line func(r *rand.Rand, i int) string) string {
	r := rand.New(rand.NewPCG(uint64(n), 1))
	var text strings.Builder
	for i := range n {
		text.WriteString(line(r, i) + "\n")
	}
	return text.String()
}

func points(n int) string {
	return lines(n, func(r *rand.Rand, _ int) string {
		return fmt.Sprintf("%.5f,%.5f,%.5f", r.Float64(), r.Float64(), r.Float64())
	})
}

func words(n int) string {
	return lines(n, func(r *rand.Rand, _ int) string {
		return fmt.Sprintf("%x w%d w%d", r.Uint64(), r.IntN(50), r.IntN(5000))
	})
}

// builtInJobs writes an input for each built-in job, and returns their commands. The second word of each is its input, which goes last.
func builtInJobs(site *rig.Site) [][]string {
	site.Write("in/points.csv", points(30_000))
	site.Write("in/text.txt", words(60_000))
	site.Write("in/edges.tsv", lines(40_000, func(r *rand.Rand, _ int) string { return fmt.Sprint(r.IntN(8000), "\t", r.IntN(8000)) }))
	site.Write("in/distances.csv", lines(120, func(_ *rand.Rand, i int) string {
		row := make([]string, 120)
		for j := range row {
			row[j] = fmt.Sprintf("%.4f", math.Sqrt(math.Abs(float64(i-j))))
		}
		return strings.Join(row, ",")
	}))
	site.Write("in/genes.fasta", lines(40, func(r *rand.Rand, i int) string {
		gene := make([]byte, 200)
		for j := range gene {
			gene[j] = "ACGT"[r.IntN(4)]
		}
		return fmt.Sprintf(">gene%d\n%s", i, gene)
	}))
	site.Run("kmeans", "in/points.csv", "-k", "5", "-o", "model")
	script := site.Write("shrink.py", `
def start(columns): return 1.0
def step(X, state): return (X * state).sum()
def merge(state, total): return 1 / (1 + abs(total))
`)
	shuffle := []string{"--split-size", "256KiB", "--reducers", "4"}
	return [][]string{
		{"kmeans", "points.csv", "-k", "30", "--tol", "0", "--max-iter", "150", "--split-size", "64KiB"},
		{"predict", "points.csv", "--model", filepath.Join(site.Dir, "model", "model.json"), "--split-size", "128KiB"},
		append([]string{"wordcount", "text.txt"}, shuffle...),
		append([]string{"sort", "text.txt"}, shuffle...),
		append([]string{"stream", "text.txt", "--mapper", "cut -d' ' -f3", "--reducer", "uniq -c"}, shuffle...),
		{"pagerank", "edges.tsv", "--tol", "0", "--max-iter", "40", "--split-size", "64KiB"},
		{"mds", "distances.csv", "--tol", "0", "--max-iter", "40", "--split-size", "16KiB"},
		{"align", "genes.fasta"},
		{"components", "edges.tsv", "--split-size", "64KiB"},
		{"paths", "edges.tsv", "--from", "0", "--split-size", "64KiB"},
		{"python", "points.csv", script, "--python", testenv.Python(site.T), "--max-iter", "10", "--split-size", "128KiB"},
	}
}

// checksums returns the name, size and checksum of each file in a folder, but for the work in progress that a stopped publisher may leave.
func checksums(t *testing.T, dir string) (all string) {
	t.Helper()
	files, err := os.ReadDir(dir)
	testenv.Require(t, err)
	for _, file := range files {
		if strings.HasPrefix(file.Name(), ".") || strings.HasPrefix(file.Name(), "_publishing-") {
			continue
		}
		data, err := os.ReadFile(filepath.Join(dir, file.Name()))
		testenv.Require(t, err)
		all += fmt.Sprintf("%s %d %x\n", file.Name(), len(data), sha256.Sum256(data))
	}
	return all
}

func TestEveryJobSurvivesKillsAndACrashOfTheDatabase(t *testing.T) {
	t.Parallel()
	local := rig.New(t, "")
	jobs := builtInJobs(local)
	for _, job := range jobs {
		local.Run(slices.Concat(job[:1], job[2:], []string{"in/" + job[1], "-o", "want/" + job[0]})...)
	}
	for _, blobs := range []string{"folder", "S3"} {
		t.Run(blobs, func(t *testing.T) {
			t.Parallel()
			server := testenv.Postgres(t)
			site, place := onPostgres(t, server), t.TempDir()
			if blobs == "S3" {
				s3 := s3Server(t)
				site.Env, place = s3.Env(), "s3://"+s3.Bucket+"/kills"
			}
			site.Run("cp", filepath.Join(local.Dir, "in"), place+"/in")
			site.Run("jobs", "--blobs", place)
			var waits []*rig.Process
			for _, job := range jobs {
				site.Detach(slices.Concat(job[:1], job[2:], []string{place + "/in/" + job[1], "-o", place + "/out/" + job[0], "--id", job[0]})...)
				waits = append(waits, site.Start("wait", job[0]))
			}
			disturb(t, site, server)
			for i, job := range jobs {
				if r := waits[i].Wait(); r.Code != 0 {
					t.Fatalf("%s: %s", job[0], r.Stderr)
				}
				site.Run("cp", place+"/out/"+job[0], job[0])
				if got, want := checksums(t, filepath.Join(site.Dir, job[0])), checksums(t, filepath.Join(local.Dir, "want", job[0])); got != want {
					t.Errorf("%s gives\n%s\nbut on the embedded store\n%s", job[0], got, want)
				}
			}
		})
	}
}

// disturb runs three workers until the jobs have ended. Whenever the jobs have got a little
// further it kills a worker, and the first and fourth time it crashes the database too.
func disturb(t *testing.T, site *rig.Site, server *testenv.PostgresServer) {
	start := func() *rig.Process { return site.Start("worker", "--slots", "1", "--allow-shipped") }
	workers := []*rig.Process{start(), start(), start()}
	last, faults := 0, 0
	rig.Until(t, "the jobs to end", func() bool {
		var list struct{ Jobs []rig.Report }
		testenv.Require(t, json.Unmarshal([]byte(site.Run("jobs", "--json")), &list))
		progress, live := 0, 0
		for _, job := range list.Jobs {
			progress += job.Iterations/25 + max(0, slices.Index([]string{"pending", "running", "succeeded"}, job.State))
			if !ledger.State(job.State).Ended() {
				live++
			}
		}
		if progress == last || live == 0 {
			return live == 0
		}
		last, faults = progress, faults+1
		victim := workers[faults%len(workers)]
		select {
		case <-victim.Done():
			t.Errorf("a worker ended by itself: %+v", victim.Wait())
		default:
			_ = victim.Kill()
		}
		workers[faults%len(workers)] = start()
		if faults == 1 || faults == 4 {
			server.Crash()
			testenv.Require(t, server.Start())
		}
		return false
	})
	t.Logf("%d workers were killed", faults)
	if faults == 0 {
		t.Error("the jobs ended before any fault had struck")
	}
}

// It is not parallel, since the other tests' processes would starve these of the processor.
func TestThirtyTwoWorkersRunALoopWithNoFalseRecovery(t *testing.T) {
	const fleet = 32
	site := onPostgres(t, testenv.Postgres(t))
	site.Run("jobs", "--blobs", site.Dir)
	args := []string{"kmeans", site.Write("points.csv", points(64_000)), "-k", "30", "--tol", "0", "--max-iter", "40", "--split-size", "12000"}
	want := rig.New(t, "").Run(args...)
	db := site.Ledger()
	workers := site.Workers(fleet, "--memory", "128MiB")
	if site.Run(append(args, "--id", "loop")...) != want {
		t.Error("the fleet gives other bytes than the embedded store")
	}
	job, err := db.Job(t.Context(), "loop")
	testenv.Require(t, err)
	attempts, err := db.Attempts(t.Context(), job)
	testenv.Require(t, err)
	records, err := db.History(t.Context(), job, 0)
	testenv.Require(t, err)
	for _, a := range attempts {
		// A busy machine may stall a worker past its lease. To recover its tasks is then right.
		if a.Kind == ledger.Recovered && a.From.At.IsZero() {
			t.Errorf("task %d of the step %s was recovered, though no worker had missed its lease", a.Task, a.Step)
		}
	}
	took := map[string]bool{}
	for _, record := range records {
		for _, work := range record.Work {
			took[work.Worker] = true
		}
	}
	if job.Iterations != 40 || len(took) < 2 {
		t.Errorf("%d iterations ran on %d of %d workers", job.Iterations, len(took), fleet)
	}
	for _, worker := range workers {
		if strings.Contains(worker.Stderr(), "WARN") {
			t.Errorf("a worker said:\n%s", worker.Stderr())
		}
	}
}
