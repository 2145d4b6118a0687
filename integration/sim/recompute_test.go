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

func TestALostBlobRerunsOnlyItsTask(t *testing.T) {
	const maps, reducers = 20, 3
	w := &workload{submit: onText("random", maps, 60, 700, time.Second)}
	want := w.expected(t)
	sim.Run(t, azure(1), func(f *sim.Fleet) {
		p := f.Start(worker.Config{})
		f.Submit(w.submit(f))
		f.Until("job", func(j *ledger.Job) bool { return j.Reduce })
		names := f.Account.BlobNames(ledger.JobPrefix("job"))
		f.Account.Drop(names[slices.IndexFunc(names, func(name string) bool { return strings.Contains(name, "-t-") })])
		w.check(f, want)
		// The count includes the attempts of the reducers that missed the blob.
		if again := p.Started() - maps - reducers; again < 1 || again > maps/2 {
			f.T.Errorf("%d tasks ran again", again)
		}
	})
}

func TestResumeKeepsAStagesCommittedTasks(t *testing.T) {
	w := &workload{submit: loop(loopFlags{Tasks: 100, Rounds: 1, Work: 3 * time.Second})}
	want := w.expected(t)
	sim.Run(t, azure(1), func(f *sim.Fleet) {
		p := f.Start(worker.Config{})
		f.Submit(w.submit(f))
		for p.Started() < 2*95+1 && f.Sleep(100*time.Millisecond) { // a task parses its split and then folds it
		}
		_, err := f.Ledger.Cancel(f.Ctx, "job")
		f.Must(err)
		f.Sleep(time.Minute)
		p.Kill()
		next := f.Start(worker.Config{})
		_, err = f.Ledger.Resume(f.Ctx, "job")
		f.Must(err)
		if w.check(f, want); next.Started() > 2*6 {
			f.T.Errorf("%d tasks ran after 95 of 100 were done", next.Started()/2)
		}
	})
}

func TestASlowWorkerTakesFewerReduceTasks(t *testing.T) {
	sim.Run(t, azure(1), func(f *sim.Fleet) {
		f.StartN(3, worker.Config{})[0].SetSpeed(0.2)
		spec := onText("random", 3, 200, 700, 2*time.Second)(f)
		spec.Reducers = 44
		f.Submit(spec)
		f.Result("job")
		_, records := f.History("job")
		reduce := records[slices.IndexFunc(records, func(r ledger.Record) bool { return r.Tasks == 44 && r.Work[0].Shuffle > 0 })]
		// At their speeds the three would share 44 tasks as 4, 20 and 20, in 40 s.
		if reduce.Work[0].Tasks > 6 || reduce.Wall > 50*time.Second {
			f.T.Fatalf("the stage took %s; the slow worker ran %d tasks", reduce.Wall, reduce.Work[0].Tasks)
		}
	})
}
