package sim_test

import (
	"iter"
	"strings"
	"testing"
	"time"

	"github.com/whorl-mr/whorl"
	"github.com/whorl-mr/whorl/integration/sim"
	"github.com/whorl-mr/whorl/runtime/ledger"
	"github.com/whorl-mr/whorl/worker"
)

// build is a job of three rounds whose variable, accumulator and shuffled values are of these types.
// All builds declare one version, as they do when it is Whorl's own types that change.
func build[V, A, S any]() *whorl.Job {
	return whorl.NewJob("typed", func(p *whorl.Plan, _ whorl.NoFlags) error {
		state, tasks := whorl.NewVar(p, "state", *new(V)), whorl.Range(func(*whorl.Task) int { return 2 })
		p.Loop(3, func() {
			sent := whorl.FromSplits(p, "send", tasks, func(t *whorl.Task, _ int, emit func(whorl.Pair[int, S])) error {
				emit(whorl.Pair[int, S]{})
				return sim.Work(t.Context(), time.Second, nil)
			})
			whorl.FoldRecords(p, "receive", whorl.Exchange(p, "exchange", sent, func(*whorl.Task) int { return 1 }),
				func(*whorl.Task, iter.Seq[S]) (acc A, _ error) { return acc, nil }, func(a, _ A) A { return a },
				func(m *whorl.Merge, _ A) error { state.Set(m, state.Get(m.Task)); return nil })
		})
		return nil
	}).Version("1")
}

func TestAnotherBuildsLayoutIsRefused(t *testing.T) {
	type narrow struct{ A int }
	type wide struct{ Added, A int }
	for name, other := range map[string]*whorl.Job{
		"variable": build[wide, narrow, narrow](), "accumulator": build[narrow, wide, narrow](), "record": build[narrow, narrow, wide](),
	} {
		opt := azure(1)
		opt.Jobs = sim.Jobs(build[narrow, narrow, narrow]())
		sim.Run(t, opt, func(f *sim.Fleet) {
			first := f.Start(worker.Config{})
			f.Submit(f.Spec("job", "typed", whorl.NoFlags{}))
			f.Until("job", func(j *ledger.Job) bool { return j.Iterations == 1 })
			first.Kill()
			second := f.Start(worker.Config{Jobs: sim.Jobs(other)})
			if job := f.Wait("job"); job.State != ledger.Failed || !strings.Contains(job.Error.Message, "other steps or types") || job.Iterations != 1 {
				f.T.Fatalf("with another %s the job is %s: %v", name, job.State, job.Error)
			}
			second.Kill()
			_, err := f.Ledger.Resume(f.Ctx, "job")
			f.Must(err)
			f.Start(worker.Config{})
			if job := f.Wait("job"); job.State != ledger.Succeeded || job.Iterations != 3 {
				f.T.Errorf("back on its own build the job is %s: %v", job.State, job.Error)
			}
		})
	}
}
