package sim_test

import (
	"fmt"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/whorl-mr/whorl/integration/sim"
	"github.com/whorl-mr/whorl/internal/storage/memory"
	"github.com/whorl-mr/whorl/runtime/fleet"
	"github.com/whorl-mr/whorl/runtime/ledger"
	"github.com/whorl-mr/whorl/worker"
)

// iterations returns the records of a finished job's loop.
func iterations(f *sim.Fleet, id string) []ledger.Record {
	f.T.Helper()
	f.Result(id)
	_, records := f.History(id)
	return slices.DeleteFunc(records, func(r ledger.Record) bool { return r.Iteration == 0 })
}

func totals(records []ledger.Record) (sum ledger.Totals) {
	for _, w := range ledger.WorkerTotals(records) {
		sum.Add(w.Totals)
	}
	return sum
}

func TestASteadyIterationCostsAFewRequestsPerWorker(t *testing.T) {
	for _, work := range []time.Duration{0, time.Millisecond, 20 * time.Millisecond} {
		var calls atomic.Int64
		opt := azure(1)
		opt.Hook = func(_ *sim.Process, call memory.Call, do func() error) error {
			if call.Name != "fleet/live" {
				calls.Add(1)
			}
			return do()
		}
		sim.Run(t, opt, func(f *sim.Fleet) {
			f.StartN(3, worker.Config{})
			f.Sleep(time.Second)
			f.Submit(f.Spec("job", "loop", loopFlags{Tasks: 600, Rounds: 90, Load: 10 * time.Millisecond, Work: work}))
			from := f.Until("job", func(j *ledger.Job) bool { return j.Iterations >= 20 }).Iterations
			before := calls.Load()
			to := f.Until("job", func(j *ledger.Job) bool { return j.Iterations >= 85 }).Iterations
			each := float64(calls.Load()-before) / float64(to-from) / 3
			later := totals(iterations(f, "job")[1:])
			f.T.Logf("tasks of %s: %.1f requests per worker and iteration; %d hits of %d", work, each, later.Hits, later.Tasks)
			if each > 10 || later.Hits < later.Tasks*95/100 {
				f.T.Fail()
			}
		})
	}
}

func TestWaitingCostsThreeRequestsASecond(t *testing.T) {
	sim.Run(t, azure(1), func(f *sim.Fleet) {
		workers := f.StartN(3, worker.Config{})
		for _, state := range []string{"idle", "waiting"} {
			f.Sleep(20 * time.Second)
			before := make([]int64, len(workers))
			for i, p := range workers {
				before[i] = p.Calls()
			}
			f.Sleep(100 * time.Second)
			for i, p := range workers {
				if n := p.Calls() - before[i]; n > 305 {
					f.T.Errorf("%s: %d requests in 100 s", state, n)
				}
			}
			f.Submit(f.Spec(state, "loop", loopFlags{Tasks: 1, Rounds: 1, Work: time.Hour}))
		}
	})
}

func TestStragglersAreDuplicated(t *testing.T) {
	const task = 20 * time.Second
	for _, silent := range []bool{false, true} {
		sim.Run(t, azure(1), func(f *sim.Fleet) {
			f.StartN(8, worker.Config{})[3].SetSpeed(0.1)
			f.Sleep(time.Second)
			f.Submit(f.Spec("job", "loop", loopFlags{Tasks: 16, Rounds: 1, Work: task, Silent: silent}))
			// Seven workers need three rounds. Undisturbed, the slow one's task takes ten.
			took := iterations(f, "job")[0].Wall
			f.T.Logf("silent %v: %.2fx the time of seven workers, %.2fx that without duplication", silent, took.Seconds()/(3*task).Seconds(), took.Seconds()/(10*task).Seconds())
			if took > 3*task*5/4 {
				f.T.Fail()
			}
		})
	}
}

func TestEvenTasksRunOnce(t *testing.T) {
	sim.Run(t, azure(1), func(f *sim.Fleet) {
		f.StartN(8, worker.Config{})
		f.Sleep(time.Second)
		f.Submit(f.Spec("job", "loop", loopFlags{Tasks: 19, Rounds: 1, Work: 2 * time.Minute}))
		f.Result("job")
		retired(f)
		started := 0
		for _, p := range f.Processes() {
			started += p.Started()
		}
		left, err := f.Ledger.Store.Queues.Length(f.Ctx, "map")
		if f.Must(err); started != 2*19 || left != 0 { // a load and a run each
			f.T.Fatalf("%d pieces of work were started, and %d messages are left", started, left)
		}
	})
}

func TestASlowWorkerShedsItsShare(t *testing.T) {
	sim.Run(t, azure(1), func(f *sim.Fleet) {
		slow := f.StartN(4, worker.Config{})[0]
		f.Sleep(time.Second)
		f.Submit(f.Spec("job", "loop", loopFlags{Tasks: 64, Rounds: 60, Load: 500 * time.Millisecond, Work: 20 * time.Millisecond}))
		f.Until("job", func(j *ledger.Job) bool { return j.Iterations >= 5 })
		slow.SetSpeed(0.2)
		last := iterations(f, "job")[59]
		// At their speeds, 64 tasks take 400 ms; with even shares they take 1.6 s.
		if last.Wall > 600*time.Millisecond {
			f.T.Fatalf("the last iteration: %+v", last)
		}
	})
}

func TestJoinersWarmUpInTheBackground(t *testing.T) {
	for _, work := range []time.Duration{5 * time.Millisecond, 50 * time.Millisecond, 500 * time.Millisecond} {
		sim.Run(t, azure(1), func(f *sim.Fleet) {
			f.StartN(4, worker.Config{})
			f.Sleep(time.Second)
			f.Submit(f.Spec("job", "loop", loopFlags{Tasks: 64, Rounds: 150, Load: 100 * work, Work: work}))
			f.Until("job", func(j *ledger.Job) bool { return j.Iterations >= 20 })
			f.StartN(4, worker.Config{})
			records := iterations(f, "job")
			var before, worst time.Duration
			for _, r := range records[10:20] {
				before += r.Wall / 10
			}
			for _, r := range records[20:] {
				worst = max(worst, r.Wall)
			}
			last := records[len(records)-1]
			f.T.Logf("tasks of %s: %s before, at worst %.2fx that, %s in the end", work, before, worst.Seconds()/before.Seconds(), last.Wall)
			if worst > before*3/2 || len(last.Work) != 8 || slices.ContainsFunc(last.Work, func(w ledger.Work) bool { return w.Tasks != 8 }) {
				f.T.Fatalf("the last iteration: %+v", last.Work)
			}
		})
	}
}

func TestADrainHandsClaimsBack(t *testing.T) {
	sim.Run(t, azure(1), func(f *sim.Fleet) {
		leaver := f.StartN(3, worker.Config{})[1]
		f.Sleep(time.Second)
		f.Submit(f.Spec("job", "loop", loopFlags{Tasks: 30, Rounds: 20, Work: 50 * time.Millisecond}))
		f.Until("job", func(j *ledger.Job) bool { return j.Iterations >= 5 })
		f.Sleep(200 * time.Millisecond)
		leaver.Worker.Drain()
		f.Must(leaver.Err())
		for _, r := range iterations(f, "job") {
			if r.Wall >= fleet.Lease {
				f.T.Fatalf("iteration %d waited for a lease: %s", r.Iteration, r.Wall)
			}
		}
	})
}

func TestIdleWorkersExit(t *testing.T) {
	sim.Run(t, azure(1), func(f *sim.Fleet) {
		f.Submit(f.Spec("job", "loop", loopFlags{Tasks: 1, Rounds: 1, Work: time.Minute}))
		f.Must(f.Start(worker.Config{IdleExit: 5 * time.Second}).Err())
		view, err := fleet.Read(f.Ctx, f.Ledger)
		if f.Must(err); f.Wait("job").State != ledger.Succeeded || len(view.Workers) > 0 || demand(f) > 0 {
			f.T.Fatalf("left behind: %+v", view)
		}
	})
}

func TestACacheOfHalfTheData(t *testing.T) {
	for _, disk := range []int64{-1, 0} {
		sim.Run(t, azure(1), func(f *sim.Fleet) {
			f.StartN(2, worker.Config{Slots: 2, Cache: 40 * 8100 / 2 / 2, Disk: disk})
			f.Sleep(time.Second)
			f.Submit(f.Spec("job", "loop", loopFlags{Tasks: 40, Rounds: 20, Split: 1000, Load: 100 * time.Millisecond, Work: 10 * time.Millisecond}))
			later := totals(iterations(f, "job")[1:])
			f.T.Logf("of %d reads, %d hit memory and %d the disk", later.Tasks, later.Hits, later.DiskHits)
			if later.Hits < later.Tasks*40/100 || disk == 0 && later.Misses > later.Tasks/50 {
				f.T.Fail()
			}
		})
	}
}

func TestALaterJobFindsTheSplitsCached(t *testing.T) {
	sim.Run(t, azure(1), func(f *sim.Fleet) {
		f.StartN(3, worker.Config{})
		f.Sleep(time.Second)
		for i, c := range []struct{ split, misses int }{{10, 30}, {10, 0}, {11, 30}} {
			id := fmt.Sprint("job", i)
			f.Submit(f.Spec(id, "loop", loopFlags{Tasks: 30, Rounds: 2 + i, Split: c.split, Load: time.Second}))
			if got := totals(iterations(f, id)); got.Misses < c.misses || got.Misses > c.misses*11/10 {
				f.T.Fatalf("job %d: %+v", i, got)
			}
		}
	})
}
