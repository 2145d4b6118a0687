package sim_test

import (
	"strings"
	"testing"
	"time"

	"github.com/whorl-mr/whorl/integration/sim"
	"github.com/whorl-mr/whorl/runtime/ledger"
	"github.com/whorl-mr/whorl/worker"
)

// Each split of this loop parses to 55 MiB.
var largeSplits = loopFlags{Tasks: 3, Rounds: 2, Work: 200 * time.Millisecond, Victim: 99, Split: 55 << 20 / 8}

func TestATaskThatDoesNotFitRunsOnALargerWorker(t *testing.T) {
	w := &workload{submit: loop(largeSplits)}
	want := w.expected(t)
	sim.Run(t, azure(1), func(f *sim.Fleet) {
		f.StartN(2, worker.Config{Memory: 32 << 20})
		f.Start(worker.Config{Memory: 1 << 30})
		f.Sleep(3 * time.Second)
		f.Submit(w.submit(f))
		w.check(f, want)
		attempts, err := f.Ledger.Attempts(f.Ctx, f.Wait("job"))
		if f.Must(err); len(attempts) > 0 || len(f.Alive()) != 3 {
			f.T.Errorf("%d workers are left, after the attempts %+v", len(f.Alive()), attempts)
		}
	})
}

func TestATaskThatFitsNowhereFailsItsJobAndNoWorker(t *testing.T) {
	sim.Run(t, azure(1), func(f *sim.Fleet) {
		f.Start(worker.Config{Memory: 32 << 20})
		f.Submit(loop(largeSplits)(f))
		if job := f.Wait("job"); job.State != ledger.Failed || !strings.Contains(job.Error.Message, "raise --memory") {
			f.T.Errorf("the job is %s: %v", job.State, job.Error)
		}
		f.Submit(f.Spec("next", "loop", loopFlags{Tasks: 3, Rounds: 1}))
		f.Result("next")
	})
}

func TestBadDisksUseUpNoTasksAttempts(t *testing.T) {
	flags := loopFlags{Tasks: 12, Rounds: 3, Work: 2 * time.Second}
	want := (&workload{submit: loop(flags)}).expected(t)
	flags.On = "w0000 w0001"
	for seed := range uint64(5) {
		sim.Run(t, azure(seed), func(f *sim.Fleet) {
			f.StartN(3, worker.Config{})
			w := &workload{submit: loop(flags)}
			f.Submit(w.submit(f))
			w.check(f, want)
		})
	}
}
