package sim_test

import (
	"cmp"
	"encoding/json"
	"flag"
	"fmt"
	"math"
	"regexp"
	"runtime/debug"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/whorl-mr/whorl"
	"github.com/whorl-mr/whorl/integration/sim"
	"github.com/whorl-mr/whorl/runtime/ledger"
	"github.com/whorl-mr/whorl/worker"
)

var (
	distant       = flag.Bool("distant", false, "measure large fleets on a distant store, which takes minutes")
	distantFleets = flag.String("workers", "", "the numbers of workers for TestDistantModel, in place of its own")
	distantRounds = flag.Int("iterations", 20, "the iterations of TestDistantModel")
	modelWeight   = flag.Int64("weight", 8, "how many bytes of the 64 MB model each real byte stands for")
	sortSplits    = flag.Int("splits", 200, "the splits and the reducers of TestDistantSort")
	isShrunk      = flag.Bool("shrunk", false, "set by the tests themselves: the engine has been built with smaller sizes")
)

// measureDistant skips a test without -distant.
func measureDistant(t *testing.T) {
	if !*distant {
		t.Skip("it needs -distant")
	}
	before := debug.SetGCPercent(50) // these heaps reach gigabytes
	t.Cleanup(func() { debug.SetGCPercent(before) })
}

// engineSizes lists the constants against which the engine compares the size of a blob, or of a piece of one.
// Where each byte stands for many, they must shrink too, or the engine would treat large data as small.
var engineSizes = []struct{ file, name, value string }{
	{"internal/shuffle/manifest.go", "goodPiece  = ", "1 << 20"},
	{"internal/plan/spread.go", "spreadBytes    = ", "64 << 20"},
}

// rerunShrunk runs the test in a build whose engineSizes are divided by weight. It reports false in that build.
func rerunShrunk(t *testing.T, weight int64) bool {
	if weight == 1 || *isShrunk {
		return false
	}
	var edits []edit
	for _, size := range engineSizes {
		edits = append(edits, edit{size.file, size.name + size.value, fmt.Sprintf("%s(%s) / %d", size.name, size.value, weight)})
	}
	args := []string{"-v", "-count=1", "-run", t.Name(), "-shrunk"}
	flag.Visit(func(f *flag.Flag) {
		if !strings.HasPrefix(f.Name, "test.") {
			args = append(args, fmt.Sprintf("-%s=%s", f.Name, f.Value))
		}
	})
	out, err := testWithOverlay(t, overlay(t, edits...), args...)
	t.Log("\n" + out)
	if err != nil {
		t.Fail()
	}
	return true
}

type modelFlags struct {
	Numbers, Tasks, Rounds int
	Work                   time.Duration
	Vector                 bool
}

// modelJob trains a vector. Every task reads all of it, and returns a vector of the same size.
var modelJob = whorl.NewJob("model", func(p *whorl.Plan, f modelFlags) error {
	splits := whorl.Derive(p, "parse", whorl.Range(func(*whorl.Task) int { return f.Tasks }),
		func(_ *whorl.Task, i int) (float64, error) { return 1 / float64(i+3), nil })
	weights := whorl.NewVar(p, "weights", []float64(nil))
	checksum := whorl.NewVar(p, "checksum", 0.0)
	p.Loop(f.Rounds, func() {
		run := func(t *whorl.Task, x float64) ([]float64, error) {
			if err := sim.Work(t.Context(), f.Work, t.Progress); err != nil {
				return nil, err
			}
			step := make([]float64, f.Numbers)
			copy(step, weights.Get(t))
			for i := range step {
				step[i] = x * (step[i] + float64(i+1))
			}
			return step, nil
		}
		add := func(a, b []float64) []float64 {
			for i, x := range b {
				a[i] += x
			}
			return a
		}
		merge := func(m *whorl.Merge, sum []float64) error {
			var total float64
			for i, x := range sum {
				sum[i] = x - math.Floor(x)
				total += sum[i]
			}
			weights.Set(m, sum)
			checksum.Set(m, total/float64(m.Tasks()))
			return nil
		}
		if f.Vector {
			whorl.FoldVector(p, "step", splits, run, merge)
		} else {
			whorl.Fold(p, "step", splits, run, add, merge)
		}
	})
	whorl.Return(p, checksum)
	return nil
}).Version("1")

// workPerIteration is the time that one worker would need for an iteration's tasks.
const workPerIteration = 256 * time.Second

// A fleet of one-slot workers should come near its ideal speed, and more workers should never be slower.
func TestDistantModel(t *testing.T) {
	measureDistant(t)
	for _, model := range []struct {
		name          string
		bytes, weight int64
		tasks         int
		fleets        string
		// targets holds the least share of the ideal speed, by the number of workers.
		targets map[int]float64
	}{
		{"1MB", 1e6, 4, 1024, "64,256,512,1000", map[int]float64{64: 0.85, 256: 0.60}},
		{"64MB", 64e6, *modelWeight, 256, "64", map[int]float64{64: 0.50}},
		{"64MB-vector", 64e6, *modelWeight, 256, "64", map[int]float64{64: 0.50}},
	} {
		t.Run(model.name, func(t *testing.T) {
			flags := modelFlags{int(model.bytes / model.weight / 8), model.tasks, *distantRounds, workPerIteration / time.Duration(model.tasks), strings.HasSuffix(model.name, "vector")}
			best, want := time.Duration(math.MaxInt64), ""
			for _, workers := range numbers(t, cmp.Or(*distantFleets, model.fleets)) {
				got := runModel(t, flags, model.weight, workers)
				share := float64(workPerIteration) / float64(workers) / float64(got.iteration)
				t.Logf("%4d workers: an iteration takes %.2f s, which is %.0f%% of the ideal speed; for each worker %.0f requests and %.1f MB",
					workers, got.iteration.Seconds(), 100*share, got.requests, got.bytes/1e6)
				if target := model.targets[workers]; share < target {
					t.Errorf("missed: the target is %.0f%%", 100*target)
				}
				if slower := float64(got.iteration) / float64(best); slower > 1.05 {
					t.Errorf("missed: %.2f times the time of fewer workers, and the target is 1.05", slower)
				}
				best, want = min(best, got.iteration), cmp.Or(want, got.result)
				if got.result != want {
					t.Errorf("the result is %q, and was %q", got.result, want)
				}
			}
		})
	}
}

// numbers parses a flag's list.
func numbers(t *testing.T, list string) (numbers []int) {
	if err := json.Unmarshal([]byte("["+list+"]"), &numbers); err != nil {
		t.Fatalf("%q is no list of numbers: %v", list, err)
	}
	return numbers
}

// modelRun holds means: of the iterations after the first, and of what a worker uses in an iteration.
type modelRun struct {
	iteration       time.Duration
	requests, bytes float64
	result          string
}

func runModel(t *testing.T, flags modelFlags, weight int64, workers int) (run modelRun) {
	opt := sim.Distant(*firstSeed, sim.Jobs(modelJob))
	opt.MaxCalls, opt.FoldBytesPerSecond = 20_000_000, opt.FoldBytesPerSecond/float64(weight)
	opt.Bandwidth.Weight = func(string) int64 { return weight }
	sim.Run(t, opt, func(f *sim.Fleet) {
		startFleet(f, workers, worker.Config{})
		before := f.Account.Stats()
		f.Submit(f.Spec("job", "model", flags))
		f.Wait("job")
		after, shares := f.Account.Stats(), float64(workers*flags.Rounds)
		run.requests = float64(after.Calls-before.Calls) / shares
		run.bytes = float64(after.Uploaded+after.Downloaded-before.Uploaded-before.Downloaded) / shares
		run.result = f.Result("job")
		// The time runs from the second iteration's start, so that it includes any stage that is run twice.
		records := iterations(f, "job")
		for _, r := range records {
			kinds := map[ledger.Kind]int{}
			for _, w := range r.Work {
				for _, s := range w.Spans {
					kinds[s.Kind] += s.Tasks.Len()
				}
			}
			most := slices.MaxFunc(r.Work, func(a, b ledger.Work) int { return a.Tasks - b.Tasks }).Tasks
			f.T.Logf("  iteration %d, %s: %.2f s on %d workers, with up to %d tasks %v", r.Iteration, r.Step, r.Wall.Seconds(), len(r.Work), most, kinds)
		}
		second := records[slices.IndexFunc(records, func(r ledger.Record) bool { return r.Iteration == 2 })]
		last := records[len(records)-1]
		run.iteration = last.Start.Add(last.Wall).Sub(second.Start) / time.Duration(flags.Rounds-1)
	})
	return run
}

// startFleet starts workers within a few seconds, and waits until they know of each other.
func startFleet(f *sim.Fleet, workers int, cfg worker.Config) {
	for range workers {
		f.Start(cfg)
		f.Sleep(min(20*time.Millisecond, 5*time.Second/time.Duration(workers)))
	}
	f.Sleep(6 * time.Second)
}

var sortJob = whorl.NewJob("sort", func(p *whorl.Plan, _ whorl.NoFlags) error {
	whorl.Write(p, whorl.Sort(p, "sort", whorl.Lines(p)))
	return nil
}).Version("1")

// 100 workers sort 200 MB of which each byte stands for 5,000.
// Sorting itself, and the workers' own disks, cost nothing.
func TestDistantSort(t *testing.T) {
	measureDistant(t)
	const (
		size, weight, width = 200_000_000, 5000, 250
		target              = 600 * time.Second
	)
	if rerunShrunk(t, weight) {
		return
	}
	opt := sim.Distant(*firstSeed, sim.Jobs(sortJob))
	opt.MaxCalls, opt.MaxTime = 20_000_000, 24*time.Hour
	// Commits, variables and manifests are as large as they would really be. The other blobs hold records.
	bookkeeping := regexp.MustCompile(`-[cv]-[0-9a-f]+$|/spec-|/_[^/]*$`)
	opt.Bandwidth.Weight = func(blob string) int64 {
		if bookkeeping.MatchString(blob) {
			return 1
		}
		return weight
	}
	input := text(size/width, width)
	sim.Run(t, opt, func(f *sim.Fleet) {
		startFleet(f, 100, worker.Config{Slots: 2})
		spec := f.Spec("job", "sort", nil, input)
		spec.SplitSize, spec.Reducers, spec.Output = int64(size / *sortSplits), *sortSplits, "az://out/sorted"
		f.Submit(spec)
		job := f.Wait("job")
		stats := f.Account.Stats()
		_, records := f.History("job")
		for _, r := range records {
			f.T.Logf("%6.0f s: %s, %d tasks", r.Wall.Seconds(), r.Step, r.Tasks)
		}
		took := job.Changed.Sub(job.Submitted)
		f.T.Logf("1 TB takes %.0f s: %d requests, %.2f TB up and %.2f TB down",
			took.Seconds(), stats.Calls, float64(stats.Uploaded)/1e12, float64(stats.Downloaded)/1e12)
		if took > target {
			f.T.Errorf("missed: the target is %.0f s", target.Seconds())
		}
		if !strings.HasSuffix(f.Result("job"), strings.Join(slices.Sorted(strings.Lines(input)), "")) {
			f.T.Error("the output is not the sorted input")
		}
	})
}
