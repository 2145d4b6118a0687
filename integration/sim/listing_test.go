package sim_test

import (
	"testing"

	"github.com/whorl-mr/whorl/integration/sim"
	"github.com/whorl-mr/whorl/internal/storage"
	"github.com/whorl-mr/whorl/runtime/fleet"
	"github.com/whorl-mr/whorl/runtime/ledger"
	"github.com/whorl-mr/whorl/worker"
)

// A request that was sent twice may reach the store again seconds after it was answered.
func TestLateRequestsDoNotHideAResumedJob(t *testing.T) {
	var cancelled *ledger.Job
	for name, repeat := range map[string]func(*sim.Fleet, storage.Row) error{
		"the delete of its old listing": func(f *sim.Fleet, row storage.Row) error {
			return f.Direct.Store.Tables.Delete(f.Ctx, ledger.FleetRows, row.Key)
		},
		"the retiring of its old run": func(f *sim.Fleet, _ storage.Row) error {
			now, err := f.Direct.Store.Tables.Query(f.Ctx, ledger.FleetRows, "", "")
			f.Must(err)
			f.Must(f.Direct.Retire(f.Ctx, cancelled))
			_, err = f.Direct.Store.Tables.Get(f.Ctx, ledger.FleetRows, now[0].Key)
			return err
		},
		"the write of its old listing": func(f *sim.Fleet, row storage.Row) error {
			_, err := f.Direct.Store.Tables.Put(f.Ctx, ledger.FleetRows, row.Key, row.Value, storage.Condition{})
			return err
		},
	} {
		t.Run(name, func(t *testing.T) {
			sim.Run(t, azure(1), func(f *sim.Fleet) {
				f.Submit(f.Spec("job", "loop", loopFlags{Tasks: 1, Rounds: 1}))
				old, err := f.Direct.Store.Tables.Query(f.Ctx, ledger.FleetRows, "", "")
				f.Must(err)
				cancelled, err = f.Direct.Cancel(f.Ctx, "job")
				f.Must(err)
				_, err = f.Direct.Resume(f.Ctx, "job")
				f.Must(err)
				f.Must(repeat(f, old[0]))

				view, err := fleet.Read(f.Ctx, f.Direct)
				f.Must(err)
				if len(view.Jobs) != 1 || view.Jobs[0].Epoch != 1 {
					f.T.Fatalf("the workers see %+v, and should see the resumed job once", view.Jobs)
				}
				f.Start(worker.Config{})
				f.Result("job")
				retired(f)
			})
		})
	}
}
