package sim_test

import (
	"errors"
	"flag"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/whorl-mr/whorl/integration/sim"
	"github.com/whorl-mr/whorl/internal/storage"
	"github.com/whorl-mr/whorl/internal/storage/memory"
	"github.com/whorl-mr/whorl/runtime/ledger"
	"github.com/whorl-mr/whorl/worker"
)

var fleets = flag.String("fleets", "16,64", "the numbers of workers for TestScale")

// Coordination is an iteration's time less that of one worker's tasks, under
// Azure's latencies and rate limits. The accumulator and the variable are 16 KB, as in a k-means of 100 x 20.
func TestScale(t *testing.T) {
	const each, task = 4, 250 * time.Millisecond
	for _, n := range numbers(t, *fleets) {
		limit := 1500 * time.Millisecond
		if n <= 16 {
			limit = 100 * time.Millisecond
		} else if n <= 256 {
			limit = 400 * time.Millisecond
		}
		opt := azure(1)
		opt.Rates, opt.MaxCalls = memory.AzureRates, 20_000_000
		var mu sync.Mutex
		throttled := map[string]int{}
		opt.Hook = func(_ *sim.Process, call memory.Call, do func() error) error {
			err := do()
			if errors.Is(err, storage.ErrTransient) {
				mu.Lock()
				defer mu.Unlock()
				table, _, _ := strings.Cut(call.Name, "/")
				throttled[table+" "+call.Op]++
			}
			return err
		}
		t.Run(fmt.Sprint(n, " workers"), func(t *testing.T) {
			sim.Run(t, opt, func(f *sim.Fleet) {
				startFleet(f, n, worker.Config{})
				f.Submit(f.Spec("job", "loop", loopFlags{Tasks: each * n, Rounds: 25, Load: time.Second, Work: task, Wide: 2000, Broadcast: 2000}))
				from := f.Until("job", func(j *ledger.Job) bool { return j.Iterations >= 10 }).Iterations
				calls := f.Calls()
				records := iterations(f, "job")
				var overheads []time.Duration
				for _, r := range records[10:] {
					overheads = append(overheads, r.Wall-each*task)
				}
				slices.Sort(overheads)
				median := overheads[len(overheads)/2]
				mu.Lock()
				defer mu.Unlock()
				f.T.Logf("coordination: median %s, worst %s; first iteration %s; %.1f requests per worker and iteration, liveness included; throttled: %v",
					median.Round(time.Millisecond), slices.Max(overheads).Round(time.Millisecond), records[0].Wall.Round(time.Millisecond),
					float64(f.Calls()-calls)/float64(n*(25-from)), throttled)
				if median > limit {
					f.T.Errorf("want at most %s", limit)
				}
			})
		})
	}
}

// A fleet with commit levels and a digest loses its first workers, who report for the rest, and others at random.
func TestALargeFleetSurvivesDeaths(t *testing.T) {
	w := &workload{submit: loop(loopFlags{Tasks: 150, Rounds: 10, Load: 300 * time.Millisecond, Work: 200 * time.Millisecond})}
	want := w.expected(t)
	for seed := range uint64(4) {
		opt := azure(seed)
		opt.Rates, opt.MaxTime = memory.AzureRates, 2*time.Minute
		sim.Run(t, opt, func(f *sim.Fleet) {
			workers := f.StartN(48, worker.Config{})
			f.Sleep(3 * time.Second)
			f.Submit(w.submit(f))
			for i := range 4 {
				f.Sleep(time.Duration(700+400*seed) * time.Millisecond)
				workers[i].Kill()
				workers[47-7*i-int(seed)].Kill()
			}
			w.check(f, want)
			if job := f.Wait("job"); job.Groups == 0 {
				f.T.Fatal("the commits had no levels")
			}
		})
	}
}

// Newcomers that each read all heartbeats would have the partition throttled, and no worker could then write the digest.
func TestAFleetThatStartsAllAtOnceFindsItself(t *testing.T) {
	const workers = 200
	sim.Run(t, sim.Distant(1, jobs), func(f *sim.Fleet) {
		for range workers {
			f.Start(worker.Config{})
			f.Sleep(5 * time.Millisecond)
		}
		f.Sleep(3 * time.Second)
		for _, p := range f.Processes() {
			if seen := len(p.Worker.View().Workers); seen != workers {
				f.T.Fatalf("worker %s sees %d workers", p.ID, seen)
			}
		}
	})
}
