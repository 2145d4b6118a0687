package sim_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/whorl-mr/whorl/integration/sim"
	"github.com/whorl-mr/whorl/internal/storage/memory"
	"github.com/whorl-mr/whorl/runtime/ledger"
	"github.com/whorl-mr/whorl/worker"
)

func TestALostMapOutputIsMadeAgain(t *testing.T) {
	w := &workload{submit: onText("random", 3, 200, 700, time.Second)}
	want := w.expected(t)
	for _, harm := range []func(*memory.Account, string){
		func(a *memory.Account, name string) { a.Drop(name) },
		func(a *memory.Account, name string) { a.Corrupt(name) },
	} {
		sim.Run(t, azure(1), func(f *sim.Fleet) {
			f.Start(worker.Config{})
			f.Submit(w.submit(f))
			f.Until("job", func(j *ledger.Job) bool { return j.Reduce })
			names := f.Account.BlobNames(ledger.JobPrefix("job"))
			harm(f.Account, names[slices.IndexFunc(names, func(name string) bool { return strings.Contains(name, "-t-") })])
			w.check(f, want)
			if job := f.Wait("job"); job.Rewinds != 1 || strings.Contains(strings.Join(job.Notes, ""), `"plan"`) {
				f.T.Fatalf("%d rewinds: %v", job.Rewinds, job.Notes)
			}
		})
	}
}

func TestASlowWorkerTakesFewerReduceTasks(t *testing.T) {
	sim.Run(t, azure(1), func(f *sim.Fleet) {
		f.StartN(3, worker.Config{})[0].SetSpeed(0.2)
		spec := onText("random", 3, 200, 700, 2*time.Second)(f)
		spec.Reducers = 44
		f.Submit(spec)
		f.Result("job")
		_, records := f.History("job")
		reduce := records[slices.IndexFunc(records, func(r ledger.Record) bool { return r.Reduce && r.Tasks == 44 })]
		// At their speeds the three would share 44 tasks as 4, 20 and 20, in 40 s.
		if reduce.Work[0].Tasks > 6 || reduce.Wall > 50*time.Second {
			f.T.Fatalf("the stage took %s; the slow worker ran %d tasks", reduce.Wall, reduce.Work[0].Tasks)
		}
	})
}
