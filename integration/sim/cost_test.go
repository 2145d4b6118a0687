package sim_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/whorl-mr/whorl/integration/sim"
	"github.com/whorl-mr/whorl/runtime/ledger"
	"github.com/whorl-mr/whorl/runtime/sched"
	"github.com/whorl-mr/whorl/worker"
)

// market starts one-slot workers: 8 of speed 1 at 1 a second, 4 of speed 2 at 3, and 4 of speed 4 at 12.
func market(f *sim.Fleet, idleExit time.Duration) (all []*sim.Process) {
	for _, kind := range []struct{ n, speed, price float64 }{{4, 4, 12}, {8, 1, 1}, {4, 2, 3}} {
		for _, p := range f.StartN(int(kind.n), worker.Config{Cost: kind.price * 3600, IdleExit: idleExit}) {
			p.SetSpeed(kind.speed)
			all = append(all, p)
		}
	}
	f.Sleep(time.Second)
	return all
}

// thousand takes the market 1000/32 s at the least.
var thousand = loopFlags{Tasks: 1000, Work: time.Second, Silent: true}

const shortest = 1000 * time.Second / 32

// outcome runs a job on the market, and returns its time and its cost in slot time.
func outcome(t *testing.T, h ledger.Header, flags loopFlags, during func(*sim.Fleet, []*sim.Process)) (seconds, cost float64, notes []string) {
	sim.Run(t, azure(1), func(f *sim.Fleet) {
		workers := market(f, 0)
		h.ID = "job"
		if offer(f, h, flags); during != nil {
			during(f, workers)
		}
		seconds = took(f, h.ID)
		job := f.Wait(h.ID)
		cost, notes = job.Totals.Cost, job.Notes
		f.T.Logf("deadline %s, budget %g: %.1f s at a cost of %.0f %q", h.Deadline, h.Budget, seconds, cost, notes)
	})
	return seconds, cost, notes
}

func TestADeadlineSavesMoney(t *testing.T) {
	_, full, _ := outcome(t, ledger.Header{}, thousand, nil)
	deadline := shortest * 5 / 2
	seconds, cost, notes := outcome(t, ledger.Header{Deadline: deadline}, thousand, nil)
	t.Logf("%.1f%% less", 100*(1-cost/full))
	if seconds > deadline.Seconds() || cost > 0.6*full || len(notes) > 0 {
		t.Fail()
	}
}

func TestADeadlineHoldsOverIterations(t *testing.T) {
	flags := loopFlags{Tasks: 96, Rounds: 40, Work: 250 * time.Millisecond, Load: 100 * time.Millisecond}
	// The work costs 960 on the cheapest workers, which cannot do it in time, and about 2,000 on all.
	if seconds, cost, _ := outcome(t, ledger.Header{Deadline: 100 * time.Second}, flags, nil); seconds > 100 || cost > 1250 {
		t.Fail()
	}
}

func TestADeadlineIsReplannedWhenWorkersLeave(t *testing.T) {
	seconds, _, _ := outcome(t, ledger.Header{Deadline: 80 * time.Second}, thousand, func(f *sim.Fleet, workers []*sim.Process) {
		f.Sleep(30 * time.Second)
		for _, p := range workers[4:11] {
			p.Kill()
		}
	})
	if seconds > 80 {
		t.Fail()
	}
}

func TestALostDeadlineGivesTheFastestFinish(t *testing.T) {
	seconds, _, notes := outcome(t, ledger.Header{Deadline: 20 * time.Second}, thousand, func(f *sim.Fleet, workers []*sim.Process) {
		f.Sleep(10 * time.Second)
		if job, _ := f.History("job"); len(sched.Notes(workers[0].Worker.View(), job)) == 0 {
			f.T.Error("the user is not told while there is time to act")
		}
	})
	if seconds > 1.25*shortest.Seconds() || !slices.Contains(notes, sched.DeadlineNote(20*time.Second)) {
		t.Fail()
	}
}

func TestWorkersThatAreNotNeededGoIdle(t *testing.T) {
	sim.Run(t, azure(1), func(f *sim.Fleet) {
		workers := market(f, 15*time.Second)
		offer(f, ledger.Header{ID: "job", Deadline: 300 * time.Second}, thousand)
		f.Sleep(10 * time.Second)
		demand := sched.Demand(workers[4].Worker.View())
		f.Sleep(30 * time.Second)
		alive := f.Alive()
		seconds := took(f, "job")
		f.T.Logf("demand %d; %d workers stay; %.0f s", demand, len(alive), seconds)
		if demand != 4 || len(alive) != 4 || seconds > 300 || slices.ContainsFunc(alive, func(p *sim.Process) bool { return !slices.Contains(workers[4:12], p) }) {
			f.T.Fail()
		}
	})
}

func TestABudgetBuysSpeed(t *testing.T) {
	slower := 200.0
	for _, budget := range []float64{1020, 1400, 5000} {
		seconds, cost, _ := outcome(t, ledger.Header{Budget: budget}, thousand, nil)
		if cost > budget || seconds >= slower {
			t.Fail()
		}
		slower = seconds
	}
	if slower > 1.25*shortest.Seconds() {
		t.Error("an ample budget slows the job")
	}
}

func TestAJobStopsAtItsBudgetAndResumes(t *testing.T) {
	for _, flags := range []loopFlags{{Tasks: 100, Work: time.Second}, {Tasks: 16, Rounds: 20, Work: 250 * time.Millisecond}} {
		sim.Run(t, azure(1), func(f *sim.Fleet) {
			market(f, 0)
			offer(f, ledger.Header{ID: "free"}, flags)
			want := f.Result("free")
			offer(f, ledger.Header{ID: "job", Budget: 50}, flags)
			job := f.Wait("job")
			f.T.Logf("after %d iterations: %v", job.Iterations, job.Error)
			if job.State != ledger.Failed || !strings.Contains(job.Error.Message, "budget of 50:") || job.Totals.Cost > 50 || job.Totals.Cost == 0 {
				f.T.Fatalf("the job is %s at a cost of %g", job.State, job.Totals.Cost)
			}
			f.Must(f.Ledger.Rebudget(f.Ctx, "job", 200))
			_, err := f.Ledger.Resume(f.Ctx, "job")
			if f.Must(err); f.Result("job") != want || f.Wait("job").Totals.Cost > 200 {
				f.T.Errorf("resumed, the job costs %g and gives %s", f.Wait("job").Totals.Cost, f.Result("job"))
			}
		})
	}
}
