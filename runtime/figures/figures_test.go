package figures

import (
	"math"
	"slices"
	"testing"
	"time"

	"github.com/whorl-mr/whorl/internal/span"
	"github.com/whorl-mr/whorl/runtime"
	"github.com/whorl-mr/whorl/runtime/fleet"
	"github.com/whorl-mr/whorl/runtime/ledger"
)

// loopAfter returns a loop whose iterations took a second each and reported these multiples of its goal.
func loopAfter(limit int, ratios ...float64) Snapshot {
	job := &ledger.Job{Summary: ledger.Summary{State: ledger.Running, Changed: time.Unix(1000, 0)}, Shape: ledger.Shape{Tasks: 4, Rounds: limit}}
	job.AdvanceLoop(&ledger.Job{}, 0)
	for _, ratio := range ratios {
		next := job.Successor(job.Changed.Add(time.Second))
		next.Round++
		next.Iterations++
		next.AdvanceLoop(job, math.Log(ratio))
		job = next
	}
	return Snapshot{Job: job, Now: job.Changed}
}

func TestALoopsProgressFollowsItsConvergence(t *testing.T) {
	stuck := loopAfter(10, 1, 1, 1, 1)
	stuck.Now = stuck.Now.Add(20 * time.Second)
	for _, c := range []struct {
		name  string
		seen  Snapshot
		share float64
		left  string
	}{
		{"converging", loopAfter(1000, 1e7, 1e6, 1e5, 1e4), 0.5, "about 4.0s left in this loop"},
		{"converging, with a near limit", loopAfter(5, 1e7, 1e6, 1e5, 1e4), 0.8, "about 1.0s left in this loop"},
		{"still growing", loopAfter(100, 2, 20, 200, 2000), 0.04, "at most 1m36s left in this loop"},
		{"no goal", loopAfter(10, 1, 1, 1, 1), 0.4, "at most 6.0s left in this loop"},
		{"stuck", stuck, 0.4, ""},
		{"no goal and no limit", loopAfter(math.MaxInt32, 1, 1), 0, ""},
	} {
		if got := c.seen.Progress(); math.Abs(got.Share-c.share) > 1e-9 || got.Left() != c.left {
			t.Errorf("%s: %+v, %q", c.name, got, got.Left())
		}
	}
}

func TestOneLongTaskIsNotCoordination(t *testing.T) {
	const ms = time.Millisecond
	work := ledger.Work{Slots: 4, Totals: ledger.Totals{Tasks: 3, Compute: 12_900 * ms}, Spans: []ledger.Span{{To: 100 * ms}, {To: 12_700 * ms}, {To: 100 * ms}}}
	if got := phasesOf(&ledger.Record{Wall: 12_800 * ms, Work: []ledger.Work{work}}, nil); got != (Phases{Compute: 12.7, Coordination: 0.1}) {
		t.Errorf("%+v", got)
	}
}

func TestAFailureCostsTimeOnlyWhileNothingElseRuns(t *testing.T) {
	const s = time.Second
	start := time.Unix(1000, 0)
	failure := func(stage int, from, to time.Duration) ledger.Attempt {
		return ledger.Attempt{Stage: stage, Worker: "w", Outcome: ledger.Erred, Start: start.Add(from), Elapsed: to - from}
	}
	// Stage 0 ran for 3 s, and was resumed as stage 1.
	attempts := []ledger.Attempt{failure(0, -60*s, -58*s), failure(1, s, 6*s), failure(2, 20*s, 30*s)}
	work := ledger.Work{Worker: "w", Slots: 2, Totals: ledger.Totals{Compute: 7 * s}, Spans: []ledger.Span{{To: 4 * s}, {From: 6 * s, To: 9 * s}}}
	got := new(Digest).Add(&ledger.Record{Stage: 1, Start: start, Earlier: 3 * s, Wall: 10 * s, Work: []ledger.Work{work}}, attempts)
	if got != (Phases{Compute: 7, Failed: 4, Coordination: 2}) {
		t.Errorf("%+v", got)
	}
}

func TestPausesAndLostWorkAreNotCoordination(t *testing.T) {
	const s = time.Second
	start := time.Unix(1000, 0)
	attempts := []ledger.Attempt{
		{Task: 0, Worker: "a", Outcome: ledger.Erred, Start: start.Add(s), Elapsed: s},
		{Task: 0, Worker: "a", Outcome: ledger.Erred, Start: start.Add(3 * s), Elapsed: s},
		{Task: 1, Worker: "b", Outcome: ledger.Began, Start: start.Add(17 * s), From: ledger.Loss{Worker: "a", At: start.Add(12 * s)}},
	}
	work := []ledger.Work{
		{Worker: "a", Spans: []ledger.Span{{Tasks: span.One(0), From: 6 * s, To: 7 * s}}},
		{Worker: "b", Spans: []ledger.Span{{Tasks: span.One(1), From: 17 * s, To: 19 * s}}},
	}
	if got := new(Digest).Add(&ledger.Record{Start: start, Wall: 20 * s, Work: work}, attempts); got != (Phases{Compute: 3, Failed: 15, Coordination: 2}) {
		t.Errorf("%+v", got)
	}
}

func TestRecoveredAttemptsSayHowTheyEnded(t *testing.T) {
	row := func(stage, task int, worker string, second int64, outcome ledger.Outcome) ledger.Attempt {
		return ledger.Attempt{Stage: stage, Task: task, Worker: worker, Start: time.Unix(second, 0), Kind: ledger.Recovered, Outcome: outcome}
	}
	s := Snapshot{Job: &ledger.Job{Summary: ledger.Summary{State: ledger.Cancelled}, Stage: 2}}
	var got []ledger.Outcome
	for _, a := range s.Attempts([]ledger.Attempt{
		row(1, 0, "b", 2, ledger.Began), row(1, 0, "a", 1, ledger.Began), // a died too
		row(1, 1, "a", 1, ledger.Began), row(1, 1, "a", 1, ledger.Erred),
		row(2, 0, "b", 3, ledger.Began),
	}) {
		got = append(got, a.Outcome)
	}
	if want := []ledger.Outcome{Interrupted, Recovered, ledger.Erred, Interrupted}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestATaskThatTwoWorkersTookOverCountsOnce(t *testing.T) {
	row := func(task int, worker string) ledger.Attempt {
		return ledger.Attempt{Stage: 1, Task: task, Worker: worker, Outcome: ledger.Began, From: ledger.Loss{Worker: "dead"}}
	}
	losses := new(Digest).explainLosses(Snapshot{Job: &ledger.Job{}}, []ledger.Attempt{row(4, "a"), row(5, "a"), row(4, "b")})
	if len(losses) != 1 || losses[0].Tasks != 2 {
		t.Errorf("%+v", losses)
	}
}

func TestAHungTaskLeavesNoEstimate(t *testing.T) {
	finished := ledger.Work{Worker: "w", Slots: 1, Totals: ledger.Totals{Tasks: 1, Compute: time.Second}}
	for _, c := range []struct {
		name    string
		running fleet.RunningTask
		left    string
	}{
		{"usual", fleet.RunningTask{Task: 1}, "about 1.0s left in this step"},
		{"slow and halfway", fleet.RunningTask{Task: 1, Elapsed: 20 * time.Second, Progress: 0.5}, "about 20.0s left in this step"},
		{"hung before its input", fleet.RunningTask{Task: 1, Elapsed: 20 * time.Second}, ""},
		{"hung after its input", fleet.RunningTask{Task: 1, Elapsed: 20 * time.Second, Progress: 1}, ""},
	} {
		worker := &fleet.Worker{ID: "w", Slots: 1, Jobs: []fleet.Activity{{Running: []fleet.RunningTask{c.running}}}}
		s := Snapshot{
			Job:   &ledger.Job{Summary: ledger.Summary{State: ledger.Running}, Shape: ledger.Shape{Tasks: 2}},
			Fleet: &fleet.View{Workers: []*fleet.Worker{worker}},
			Committed: &runtime.Committed{
				Done: span.One(0), Stats: ledger.StatsOf(ledger.TaskTime{Time: time.Second}, ledger.Volume{}), Work: []ledger.Work{finished},
			},
		}
		if got := s.Progress().Left(); got != c.left {
			t.Errorf("%s: %q", c.name, got)
		}
	}
}

func TestMillisecondsAreRoundedAsInTheDashboard(t *testing.T) {
	if got := SecondsText(0.4137); got != "414ms" {
		t.Error(got)
	}
}
