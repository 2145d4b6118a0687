package sim_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/whorl-mr/whorl/integration/sim"
	"github.com/whorl-mr/whorl/runtime/ledger"
	"github.com/whorl-mr/whorl/worker"
)

func TestFoldVectorGivesTheBytesOfAFold(t *testing.T) {
	opt := sim.Azure(1, sim.Jobs(modelJob))
	flags := modelFlags{Numbers: 900_000, Tasks: 13, Rounds: 2, Work: time.Second}
	var want string
	sim.Run(t, opt, func(f *sim.Fleet) {
		f.Start(worker.Config{})
		f.Submit(f.Spec("job", "model", flags))
		want = f.Result("job")
	})
	flags.Vector = true
	isSlices := func(step string) bool { return strings.HasSuffix(step, "-slices") }
	for name, trouble := range map[string]func(*sim.Fleet){
		"nothing": func(*sim.Fleet) {},
		"a death": func(f *sim.Fleet) { f.Alive()[2].Kill() },
		"a damaged sum": func(f *sim.Fleet) {
			names := f.Account.BlobNames(ledger.JobPrefix("job"))
			f.Account.Corrupt(names[slices.IndexFunc(names, func(name string) bool { return strings.Contains(name, "-t-") })])
		},
	} {
		sim.Run(t, opt, func(f *sim.Fleet) {
			startFleet(f, 5, worker.Config{})
			f.Submit(f.Spec("job", "model", flags))
			if job := f.Until("job", func(j *ledger.Job) bool { return isSlices(j.Step) }); job.State.Ended() {
				f.T.Fatalf("the workers added no slices: %v", job.Error)
			}
			trouble(f)
			if got := f.Result("job"); got != want {
				f.T.Errorf("after %s the result is %q, and that of a Fold %q", name, got, want)
			}
		})
	}
}
