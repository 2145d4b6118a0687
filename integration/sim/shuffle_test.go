package sim_test

import (
	"iter"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/whorl-mr/whorl"
	"github.com/whorl-mr/whorl/integration/sim"
	"github.com/whorl-mr/whorl/internal/storage/memory"
	"github.com/whorl-mr/whorl/runtime"
	"github.com/whorl-mr/whorl/runtime/ledger"
	"github.com/whorl-mr/whorl/worker"
)

// spreadJob shuffles random numbers from some maps, of which the last takes long, and counts them.
func spreadJob(maps, each, reducers int, lastDone *atomic.Bool) map[string]runtime.Definition {
	return sim.Jobs(whorl.NewJob("spread", func(p *whorl.Plan, _ whorl.NoFlags) error {
		pairs := whorl.FromSplits(p, "draw", whorl.Range(func(*whorl.Task) int { return maps }),
			func(t *whorl.Task, split int, emit func(whorl.Pair[uint64, bool])) error {
				for range each {
					emit(whorl.Pair[uint64, bool]{Key: t.Rand().Uint64()})
				}
				if split < maps-1 {
					return nil
				}
				err := sim.Work(t.Context(), 20*time.Second, t.Progress)
				lastDone.Store(true)
				return err
			})
		total := whorl.NewVar(p, "total", 0)
		whorl.FoldRecords(p, "count", whorl.Shuffle(p, "spread", pairs, whorl.Reducers(reducers)),
			func(_ *whorl.Task, records iter.Seq[whorl.Pair[uint64, bool]]) (int, error) {
				return len(slices.Collect(records)), nil
			},
			func(a, b int) int { return a + b },
			func(m *whorl.Merge, n int) error { total.Set(m, n); return nil })
		whorl.Return(p, total)
		return nil
	}).Version("1"))
}

// spread runs that job, and counts the reads of tasks' blobs before and after the last map ended.
func spread(t *testing.T, maps, each, reducers int, want string) (early, late int64, steps []string) {
	var lastDone atomic.Bool
	var before, after atomic.Int64
	opt := azure(1)
	opt.Jobs = spreadJob(maps, each, reducers, &lastDone)
	opt.Hook = func(_ *sim.Process, call memory.Call, do func() error) error {
		if call.Kind == memory.Blob && call.Op == "Get" && strings.Contains(call.Name, "-t-") {
			if lastDone.Load() {
				after.Add(1)
			} else {
				before.Add(1)
			}
		}
		return do()
	}
	sim.Run(t, opt, func(f *sim.Fleet) {
		f.StartN(4, worker.Config{})
		f.Submit(f.Spec("job", "spread", whorl.NoFlags{}))
		job := f.Wait("job")
		if got, err := f.Ledger.Output(f.Ctx, job, ledger.ResultVar); err != nil || string(got) != want {
			f.T.Errorf("counted %s, want %s: %v %v", got, want, err, job.Error)
		}
		_, records := f.History("job")
		for _, r := range records {
			steps = append(steps, r.Step)
		}
	})
	return before.Load(), after.Load(), steps
}

func TestReducersFetchWhileMapsRun(t *testing.T) {
	early, late, _ := spread(t, 16, 4000, 4, "64000")
	if early == 0 || late >= 16*4 {
		t.Errorf("%d reads before the last map ended, and %d after", early, late)
	}
}

func TestRequestsDoNotGrowAsMapsTimesReducers(t *testing.T) {
	early, late, steps := spread(t, 200, 500, 50, "100000")
	if !slices.Contains(steps, "spread-merge") || early+late > 200*50/10 {
		t.Errorf("%d reads in the steps %v", early+late, steps)
	}
}
