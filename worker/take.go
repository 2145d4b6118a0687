package worker

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/whorl-mr/whorl/internal/span"
	"github.com/whorl-mr/whorl/internal/storage"
	"github.com/whorl-mr/whorl/runtime/fleet"
	"github.com/whorl-mr/whorl/runtime/ledger"
	"github.com/whorl-mr/whorl/taskqueue"
)

// offerDelay is about how long a message takes to follow the swap, or the take, that leads to it.
const offerDelay = 3 * time.Millisecond

func (s *stage) queue() taskqueue.Queue {
	return taskqueue.Queue{Queues: s.Ledger.Store.Queues, Name: s.Job.Queue()}
}

func (s *stage) message(tasks span.Set) taskqueue.Run {
	return taskqueue.Run{Job: s.Job.ID, Nonce: s.Job.Nonce, Stage: s.Job.Stage, Tasks: tasks}
}

// mayBeQueued reports whether the queue could hold a task that nobody is known to have.
func (s *stage) mayBeQueued(st state) bool {
	return !s.queued.Minus(st.taken).Minus(s.committed).Minus(s.repairs.elsewhere).Empty()
}

// take pulls a run of tasks from the global queue.
func (s *stage) take() (*ledger.Job, error) {
	if st := s.state(); !st.hungry || !s.mayBeQueued(st) || s.offers != nil && !s.allowed(s.offers) {
		return nil, nil
	}
	view := s.w.View()
	// Alone in the queue, a job takes one message. Else it must look past those of others.
	n := 1
	if len(view.Jobs) > 1 || s.repairs.crowded {
		n = storage.MaxReceive
	}
	var run *taskqueue.Run
	moved, removed := false, false
	count, settle, err := s.queue().Receive(s.ctx, n, func(r taskqueue.Run) taskqueue.Verdict {
		switch {
		case r.Nonce != s.Job.Nonce && s.w.stale(s.ctx, view, r), r.Nonce == s.Job.Nonce && r.Stage < s.Job.Stage:
			removed = true
			return taskqueue.Remove
		case r.Nonce != s.Job.Nonce:
			if s.repairs.crowded = true; s.w.passOn(r) || s.repairs.blocked && s.w.inTheWay(r) {
				removed = true
				return taskqueue.Remove
			}
		case r.Stage > s.Job.Stage:
			moved = true
		case run == nil:
			run = &r
			return taskqueue.Remove
		}
		return taskqueue.Leave
	})
	if err != nil {
		return nil, err
	}
	if s.repairs.blocked = count == storage.MaxReceive && run == nil; run != nil {
		err = s.accept(*run)
	}
	if err = errors.Join(err, settle(s.ctx)); err != nil {
		return nil, err
	}
	switch {
	case moved:
		return s.refresh()
	case run != nil:
		s.offers, s.emptyAt = nil, time.Time{}
	case removed && count == n:
		s.offers = nil
	case s.offers == nil:
		s.offers, s.emptyAt = &taskqueue.Poller{Least: offerDelay}, cmp.Or(s.emptyAt, s.Ledger.Now())
		s.offers.Start()
	default:
		s.offers.Missed()
	}
	return nil, nil
}

// accept starts on the front of a run and sends the rest back, where the next free worker finds it.
func (s *stage) accept(run taskqueue.Run) error {
	snap := s.snapshot()
	run.Tasks = run.Tasks.Intersect(span.Of(0, s.Job.Tasks))
	keep, _ := s.message(run.Tasks.Slice(0, snap.Helping())).Cut(snap.Self.Slots)
	if snap.Slow() {
		keep = run.Tasks.Slice(0, snap.Self.Slots)
	}
	rest := s.message(run.Tasks.Minus(keep))
	s.add(keep.Minus(s.repairs.elsewhere), "")
	return s.queue().Send(s.ctx, rest, 1)
}

// stale reports whether another job's message is of no use to anyone.
func (w *Worker) stale(ctx context.Context, view *fleet.View, r taskqueue.Run) bool {
	if live := view.Job(r.Job); live != nil && live.Nonce == r.Nonce {
		w.mu.Lock()
		defer w.mu.Unlock()
		j := w.jobs[r.Job]
		return j != nil && j.stage != nil && j.stage.Job.Nonce == r.Nonce && r.Stage < j.stage.Job.Stage
	}
	// The job may be newer than the view.
	row, err := w.db.Job(ctx, r.Job)
	return errors.Is(err, ledger.ErrNoJob) || err == nil && (row.Nonce != r.Nonce || row.State.Ended() || r.Stage < row.Stage)
}
