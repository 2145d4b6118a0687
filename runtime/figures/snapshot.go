// Package figures is the one source of all that the command line, the Go client and the
// dashboard say about a job. It is part of the engine, and promises no stability: programs use package whorl.
//
// A Snapshot is a job at one moment, and gives what needs no history: its progress, time
// and cost. A Digest adds up the stages that have closed. Together they make a Report.
package figures

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/whorl-mr/whorl/internal/span"
	"github.com/whorl-mr/whorl/runtime"
	"github.com/whorl-mr/whorl/runtime/fleet"
	"github.com/whorl-mr/whorl/runtime/ledger"
	"github.com/whorl-mr/whorl/runtime/policy"
	"github.com/whorl-mr/whorl/runtime/sched"
)

// Snapshot is a job at one moment. Its methods make no requests.
type Snapshot struct {
	// Job may hold only its Summary, if it has ended and no Report is wanted.
	Job *ledger.Job
	// Fleet may be nil. So may Committed, without which the current stage lacks the work of the workers that have left.
	Fleet     *fleet.View
	Committed *runtime.Committed
	Now       time.Time
}

// Look reads a job's snapshot. It returns as much as it could read, also beside an error.
func Look(ctx context.Context, db *ledger.Ledger, job *ledger.Job) (s Snapshot, err error) {
	s = Snapshot{Job: job, Now: db.Now()}
	if s.Fleet, err = fleet.Read(ctx, db); err == nil {
		s.Committed, err = ReadCommitted(ctx, db, job)
	}
	return s, err
}

// ReadCommitted reads the commits of a job's open stage, and returns nil if it has none.
// Read them after the fleet, or the work of a worker that leaves in between is in neither.
func ReadCommitted(ctx context.Context, db *ledger.Ledger, job *ledger.Job) (*runtime.Committed, error) {
	if !hasOpenStage(job) {
		return nil, nil
	}
	return runtime.ReadCommitted(ctx, db, job)
}

func hasOpenStage(job *ledger.Job) bool {
	return job.State != ledger.Pending && job.State != ledger.Succeeded && job.Tasks > 0
}

// committed returns the commits of the job's current stage, or none.
func (s Snapshot) committed() *runtime.Committed {
	if s.Committed == nil || s.Committed.Stage != s.Job.Stage {
		return &runtime.Committed{}
	}
	return s.Committed
}

// activities yields the workers whose heartbeats show a part in the job's current stage.
func (s Snapshot) activities(yield func(*fleet.Worker, *fleet.Activity) bool) {
	if s.Fleet == nil || s.Job.State.Ended() {
		return
	}
	for _, w := range s.Fleet.Workers {
		if a := w.Activity(s.Job.ID); a != nil && a.Stage == s.Job.Stage && !yield(w, a) {
			return
		}
	}
}

// done returns the finished tasks of the current stage. What a dead worker had not committed is lost.
func (s Snapshot) done() span.Set {
	done := []span.Set{s.committed().Done}
	for w, a := range s.activities {
		if !w.Dead {
			done = append(done, a.Done())
		}
	}
	return span.Union(done)
}

// uncommitted returns the slot time that heartbeats report for the current stage beyond what the commits hold.
func (s Snapshot) uncommitted() (work []ledger.Work) {
	stored := map[string]time.Duration{}
	for _, w := range s.committed().Work {
		stored[w.Worker] = w.SlotTime()
	}
	for w, a := range s.activities {
		more := ledger.Work{Worker: w.ID, Slots: w.Slots, Totals: w.Charged(ledger.Totals{Compute: max(a.Used-stored[w.ID], 0)}, s.Job.Reduce)}
		beat := s.Fleet.Now.Add(-w.Age).Sub(s.Job.Changed)
		for _, r := range a.Running {
			running := ledger.Span{Tasks: span.One(r.Task), Kind: r.Kind, From: max(beat-r.Elapsed, 0), To: s.Now.Sub(s.Job.Changed)}
			if w.Dead {
				running.To = beat
			}
			more.Spans = append(more.Spans, running)
		}
		if more.Compute > 0 || len(more.Spans) > 0 {
			work = append(work, more)
		}
	}
	return work
}

func sum(work []ledger.Work) (total ledger.Totals) {
	for _, w := range work {
		total.Add(w.Totals)
	}
	return total
}

// Used returns what the job has used so far, with the stage that it is in or has stopped in.
func (s Snapshot) Used() ledger.Totals {
	used := s.Job.Totals
	if s.Job.State.Ended() && (s.Job.Unclosed != ledger.Totals{} || s.Job.CutShort.Slots > 0) { // Stop has entered it
		used.Add(s.Job.Unclosed)
		return used
	}
	used.Add(sum(slices.Concat(s.committed().Work, s.uncommitted())))
	return used
}

// Cost prices what the job has Used.
func (s Snapshot) Cost() ledger.Bill {
	if s.Fleet == nil {
		defaults, _ := policy.ParseConfig(nil) // they are valid
		return s.Used().Bill(defaults.Rates)
	}
	return s.Used().Bill(sched.ConfigOf(s.Fleet).Rates)
}

// Stop ends a job as failed or cancelled. It first enters in the row what the
// open stage has used, since no closer will, and heartbeats soon forget it.
func Stop(ctx context.Context, db *ledger.Ledger, job *ledger.Job, state ledger.State, failure *ledger.Failure) (*ledger.Job, error) {
	stopped := *job
	if billed := job.BilledThrough == job.Stage; hasOpenStage(job) && !billed {
		if s, err := Look(ctx, db, job); err == nil { // the job must stop also without its figures
			open := s.uncommitted()
			stopped.CutShort = ledger.Work{Worker: cutShort, Totals: sum(open)}
			if all := spansOf(open); len(all) > 0 {
				stopped.CutShort.Spans = []ledger.Span{{From: slices.MinFunc(all, byStart).From, To: s.Now.Sub(job.Changed)}}
			}
			for _, w := range open {
				stopped.CutShort.Slots += w.Slots
			}
			stopped.Totals.Add(stopped.CutShort.Totals)
			stopped.Unclosed = sum(s.committed().Work)
		}
	}
	return db.End(ctx, &stopped, state, failure)
}

// Cancel stops a job and returns its row, which shows if it had already ended otherwise.
func Cancel(ctx context.Context, db *ledger.Ledger, id string) (*ledger.Job, error) {
	job, err := db.Job(ctx, id)
	if err == nil && !job.State.Ended() {
		_, err = Stop(ctx, db, job, ledger.Cancelled, nil)
	}
	// A job that has moved on meanwhile is in a stage that has only just begun.
	if err != nil && !errors.Is(err, ledger.ErrStale) {
		return nil, err
	}
	return db.Cancel(ctx, id)
}
