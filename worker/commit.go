package worker

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/whorl-mr/whorl/internal/span"
	"github.com/whorl-mr/whorl/runtime"
	"github.com/whorl-mr/whorl/runtime/fleet"
	"github.com/whorl-mr/whorl/runtime/ledger"
	"github.com/whorl-mr/whorl/runtime/sched"
)

// commit stores the finished tasks when the worker's share is done, or they
// have waited long enough, and closes the stage if that covers it.
func (s *stage) commit() (*ledger.Job, error) {
	w, st := s.w, s.state()
	// A worker that has yet to find the queue empty is not done.
	over := st.quiet && (s.offers != nil || !st.hungry || !s.mayBeQueued(st))
	overdue := !st.since.IsZero() && time.Since(st.since) >= commitEvery
	if !overdue && (!over || !st.unsaved && !s.unread) {
		return nil, nil
	}
	w.mu.Lock()
	work, look := s.work, s.pending.Empty()
	work.Worker, work.Slots, work.Leaving, work.Warmed = w.cfg.ID, w.self.Slots, w.self.Draining, s.job.warmed
	s.work, s.since, s.isolated, s.job.warmed = ledger.Work{}, time.Time{}, false, 0
	w.mu.Unlock()

	parts, tasks := s.forest.Take()
	// An earlier commit may have completed a subtree, which nobody else would raise.
	unraised := s.unread && len(s.Job.Levels) > 0
	s.unread, s.wait = !look, nil
	var tally *runtime.Tally
	var err error
	switch {
	case len(parts) > 0:
		// The closer reads the cache table, so the row goes before the commit.
		if s.Job.Data != "" && !work.Leaving {
			unclaimed := !tasks.Minus(s.Job.Claims[s.Job.Data].Owned[w.cfg.ID]).Empty()
			if err := w.publish(s.ctx, s.Job.Data, w.cache.Holding(s.Job.Data), unclaimed); err != nil {
				return s.mergeFailed(err, tasks)
			}
		}
		work.Usage = s.Meter.Take()
		// A child that is to close the stage must find the results in a commit.
		tally, err = s.Commit(s.ctx, parts, work, look && !s.repairs.suspect)
		if err == nil && look && (s.repairs.suspect || unraised && !tally.Covered()) {
			tally, err = s.Survey(s.ctx, st.taken)
		}
	case look:
		tally, err = s.Survey(s.ctx, st.taken)
	default:
		return nil, nil
	}
	if err != nil {
		return s.mergeFailed(err, tasks)
	}
	if !tally.Covered() {
		s.read(tally)
		return nil, nil
	}
	next, err := s.close(tally)
	if err != nil {
		return s.mergeFailed(err, tasks)
	}
	return next, nil
}

// combine folds a task's result into those waiting for a commit. On an error it returns the tasks that may have gone with it.
func (s *stage) combine(part *runtime.Part) (span.Set, error) {
	type result struct {
		lost span.Set
		err  error
	}
	// The attempt's context would not do: ending that must leave other tasks' results alone.
	ctx, cancel := context.WithCancelCause(s.ctx)
	defer cancel(nil)
	r, err := supervise(ctx, cancel, s.Spec.TaskTimeout, func(context.Context) (r result, _ error) {
		r.lost, r.err = s.forest.Add(part)
		return r, nil
	})
	if err != nil {
		s.w.mu.Lock()
		defer s.w.mu.Unlock()
		return s.done, err
	}
	return r.lost, r.err
}

// read takes in what the commits show, and drops the work that they make needless.
func (s *stage) read(tally *runtime.Tally) {
	s.committed = s.committed.Union(tally.Done)
	s.w.mu.Lock()
	defer s.w.mu.Unlock()
	s.pending = s.pending.Minus(s.committed)
	for task, a := range s.running {
		if s.committed.Has(task) {
			a.cancel(ledger.ErrStale)
		}
	}
}

// mergeFailed books a failure of committing or closing, which may have used up
// the results of some tasks, and then sees what is left to do.
func (s *stage) mergeFailed(cause error, tasks span.Set) (*ledger.Job, error) {
	for {
		if errors.Is(cause, ledger.ErrStale) || s.ctx.Err() != nil {
			return nil, cause
		}
		if next, err := s.failMerge(cause); next != nil || err != nil {
			return next, err
		}
		var tally *runtime.Tally
		if tally, cause = s.Survey(s.ctx, span.Of(0, s.Job.Tasks)); cause != nil {
			continue
		}
		if !tally.Covered() {
			s.read(tally)
			s.w.mu.Lock()
			s.done = s.done.Minus(tasks.Minus(tally.Done))
			s.w.mu.Unlock()
			s.add(tasks, ledger.Retry)
			return nil, nil
		}
		var next *ledger.Job
		if next, cause = s.close(tally); cause == nil {
			return next, nil
		}
	}
}

// close ends a covered stage, here or in a child.
func (s *stage) close(tally *runtime.Tally) (*ledger.Job, error) {
	w := s.w
	if s.repairs.suspect {
		return nil, cmp.Or(s.isolate(s.ctx, ledger.MergeTask), ledger.ErrStale)
	}
	w.mu.Lock()
	view, closer := w.view, w.cfg.ID
	if w.self.Draining {
		closer = ""
	}
	w.mu.Unlock()
	began, log := time.Now(), &taskLog{}
	s.repairs.mergeLog = log
	next, err := s.swap(tally, view, closer, log)
	if err != nil {
		return nil, err
	}
	s.job.ended, s.wait = next.State.Ended(), nil
	if log.used() {
		report := s.report(ledger.MergeTask, "", began, log, nil)
		w.mu.Lock()
		defer w.mu.Unlock()
		s.keepLog(report)
	}
	return next, nil
}

// swap runs the merge, swaps the job row and enqueues the next stage.
func (s *stage) swap(tally *runtime.Tally, view *fleet.View, closer string, log *taskLog) (*ledger.Job, error) {
	ctx, cancel := context.WithCancelCause(s.ctx)
	defer cancel(nil)
	watch := time.AfterFunc(fleet.BeatEvery, func() { s.watch(ctx, cancel) })
	defer watch.Stop()
	merged, err := supervise(ctx, cancel, s.Spec.TaskTimeout, func(ctx context.Context) (*runtime.Merged, error) {
		t := s.NewTask(ctx, ledger.MergeTask, log.logger())
		defer t.Close()
		return s.Merge(t, tally)
	})
	if err != nil {
		return nil, err
	}
	s.job.warn(merged.Next)
	members := sched.Members(view, merged.Next, merged.Record.Work)
	if err := s.Close(s.ctx, merged, closer, members); err != nil {
		return nil, err
	}
	if err := s.Follow(s.ctx, merged.Next, sched.Lanes(view, s.Job, len(members))); err != nil && s.ctx.Err() == nil {
		s.job.log.Warn("cannot enqueue the next stage; its tasks will be found missing", "error", err)
	}
	return merged.Next, nil
}

// watch ends a long merge once the job row has changed. Until then this worker would sit on its claims in the next stage.
func (s *stage) watch(ctx context.Context, cancel context.CancelCauseFunc) {
	for ; ctx.Err() == nil; pause(ctx, fleet.BeatEvery, nil) {
		s.w.polls.Allow()
		if next, err := s.Ledger.Refresh(ctx, s.Job); err == nil && next != s.Job || errors.Is(err, ledger.ErrNoJob) {
			cancel(ledger.ErrStale)
		}
	}
}
