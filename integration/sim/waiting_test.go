package sim_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/whorl-mr/whorl/integration/sim"
	"github.com/whorl-mr/whorl/runtime/ledger"
	"github.com/whorl-mr/whorl/worker"
)

// Workers begin only a few waiting jobs at a time, so the one that is drawn to plan a job may not have joined it yet.
func TestWaitingJobsCauseNoRecovery(t *testing.T) {
	const jobs = 200
	for seed := range uint64(2) {
		sim.Run(t, azure(seed), func(f *sim.Fleet) {
			for i := range jobs {
				f.Submit(f.Spec(fmt.Sprint("job", i), "loop", loopFlags{Tasks: 4, Rounds: 2, Work: 50 * time.Millisecond}))
			}
			f.StartN(3, worker.Config{})
			for i := range jobs {
				attempts, err := f.Direct.Attempts(f.Ctx, f.Wait(fmt.Sprint("job", i)))
				f.Must(err)
				for _, a := range attempts {
					if a.Kind == ledger.Recovered {
						f.T.Fatalf("seed %d: task %d of step %s of job %d was recovered", seed, a.Task, a.Step, i)
					}
				}
			}
		})
	}
}
