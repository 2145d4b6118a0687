package worker

import (
	"context"
	"log/slog"
	"time"

	"github.com/whorl-mr/whorl/cache"
	"github.com/whorl-mr/whorl/runtime"
	"github.com/whorl-mr/whorl/runtime/ledger"
	"github.com/whorl-mr/whorl/runtime/sched"
	"github.com/whorl-mr/whorl/worker/child"
)

// keepWhole reports whether the worker holds all of the stage's results. They then need no commit, since the swap says the same.
func (s *stage) keepWhole(work ledger.Work) bool {
	root := s.forest.TakeRoot()
	if root != nil {
		work.Usage = s.Meter.Take()
		s.tally = runtime.TallyOf(root, work)
	}
	return root != nil
}

func (s *stage) commit(a sched.Commit) (sched.Event, error) {
	parts, own := s.forest.Take()
	s.tally = &runtime.Tally{}
	var err error
	if len(parts) > 0 {
		a.Work.Usage = s.Meter.Take()
		if s.tally, err = s.Commit(s.ctx, parts, a.Work, a.Read && !a.MustStore); err != nil {
			return nil, err
		}
	}
	if a.Read && !s.tally.Covered() && (len(parts) == 0 || a.MustStore || !a.Doubt.Empty()) {
		if s.tally, err = s.Survey(s.ctx, a.Doubt.Union(own), a.Recover); err != nil {
			return nil, err
		}
	}
	e := sched.Committed{Stage: s.id, Tasks: s.tally.Done.Union(own), Covered: s.tally.Covered(), Ceded: s.tally.Ceded}
	if !a.Recover {
		return e, nil
	}
	// The commits of a stage that has passed may be gone.
	if err := s.StillCurrent(s.ctx); err != nil {
		return nil, err
	}
	if missing := a.Doubt.Minus(e.Tasks); e.Covered {
		e.Attempts, err = s.Ledger.AttemptsAt(s.ctx, s.Job, ledger.MergeTask, 0)
	} else if !missing.Empty() {
		e.Attempts, err = s.Ledger.AttemptsAt(s.ctx, s.Job, missing[0], missing[len(missing)-1])
	}
	return e, err
}

// close runs the merge, swaps the job row and enqueues the next stage.
func (s *stage) close(a sched.Close) {
	if a.Isolated {
		s.request(func() (sched.Event, error) { return s.closeInChild(a) })
		return
	}
	began, log, tally := time.Now(), &child.Excerpt{}, s.tally
	supervise(s.ctx, s, func(ctx context.Context) (*runtime.Merged, error) {
		if a.Recovered {
			if err := s.announce(ctx, ledger.MergeTask, ledger.Loss{}); err != nil {
				return nil, err
			}
		}
		t := s.NewTask(ctx, ledger.MergeTask, slog.New(slog.NewTextHandler(log, nil)))
		defer t.Close()
		return s.Merge(t, tally)
	}, func(merged *runtime.Merged, err error) {
		closed := sched.Closed{Job: s.Job.ID, Swapped: true}
		if err == nil {
			closed.Row, err = merged.Next, s.swap(merged, a.Closer)
		}
		s.reply(began, closed, s.withLog(ledger.MergeTask, "", began, log, err))
	})
}

func (s *stage) swap(merged *runtime.Merged, closer sched.Closer) error {
	next := merged.Next
	merged.Record.Losses = closer.View.Losses(s.Job)
	if closer.MissesDeadline || next.Deadline > 0 && s.Ledger.Now().Sub(next.Submitted) > next.Deadline {
		next.AddNote(sched.DeadlineNote(next.Deadline))
	}
	if next.State.Ended() {
		return s.Close(s.ctx, merged, 0)
	}
	place := sched.Place(closer, s.Job, next, merged.Record.Work, s.Step.Early != nil && !s.Ledger.Store.Local)
	var held map[string]cache.Holding
	if place.Table != "" {
		var err error
		if held, err = s.Ledger.CacheTable().Holders(s.ctx, place.Table); err != nil {
			return err
		}
	}
	place.Apply(held)
	if err := s.Close(s.ctx, merged, place.Workers); err != nil {
		return err
	}
	if s.NeedsMark(merged) {
		s.x.try("mark a stage", func() error { return s.Mark(s.job.ctx, merged) })
	}
	if err := s.Ledger.Enqueue(s.job.ctx, next, place.Lanes); err != nil && s.job.ctx.Err() == nil {
		s.x.cfg.Log.Warn("cannot enqueue the next stage; its tasks will be found missing", "job", next.ID, "error", err)
	}
	return nil
}
