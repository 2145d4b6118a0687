package worker

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"time"

	"github.com/whorl-mr/whorl/internal/span"
	"github.com/whorl-mr/whorl/runtime"
	"github.com/whorl-mr/whorl/runtime/ledger"
	"github.com/whorl-mr/whorl/runtime/sched"
	"github.com/whorl-mr/whorl/worker/child"
)

const (
	// namedAfter is how long an attempt runs before heartbeats name its input.
	namedAfter = 2 * time.Second
	// maxLogRows bounds the logs of successful attempts that one worker stores for one job.
	maxLogRows = 1000
)

// attempt is a task that runs.
type attempt struct {
	task   *runtime.Task
	cancel context.CancelCauseFunc
	stage  *stage
	began  time.Time
}

// failure is an error that comes with an attempt's row, or a part of it, such as its log.
type failure struct {
	error
	row ledger.Attempt
}

func (f *failure) Unwrap() error { return f.error }

func (s *stage) start(a sched.Start) {
	x, log := s.x, &child.Excerpt{}
	ctx, cancel := context.WithCancelCause(s.ctx)
	t := s.NewTask(ctx, a.Task, slog.New(slog.NewTextHandler(log, nil)))
	t.Memory = a.Memory
	x.attempts.Store(a.Attempt, &attempt{t, cancel, s, time.Now()})
	// Splits make room for the task, and for large variables.
	room := max(x.memory-a.Memory-min(runtime.VarMemory(s.Job), x.memory/4*3), 0)
	s.job.work.Go(func() {
		defer cancel(nil)
		defer x.attempts.Delete(a.Attempt)
		x.cache.Shrink(room)
		began, from := time.Now(), s.Ledger.Now().Sub(s.Job.Changed)
		var done outcome
		var err error
		if a.Isolated {
			err = s.runInChild(ctx, a)
		} else {
			done, err = s.run(t, a)
		}
		x.post(sched.AttemptEnded{
			Attempt: a.Attempt, Failure: s.describe(a.Task, a.Kind, began, s.withLog(a.Task, a.Kind, began, log, err)), Cache: x.cacheState(s.Job.Data),
			Result: done.bytes, Held: s.forest.Bytes(),
			Work: ledger.Work{Totals: done.used, Spans: []ledger.Span{{Tasks: span.One(a.Task), Kind: a.Kind, From: from, To: from + time.Since(began)}}},
		})
	})
}

// outcome is what a task used, and the size of its result in memory.
type outcome struct {
	used  ledger.Totals
	bytes int64
}

// run runs a task, and folds its result into those that wait for a commit.
func (s *stage) run(t *runtime.Task, a sched.Start) (outcome, error) {
	if a.Kind == ledger.Recovered {
		if err := s.announce(t.Index, a.From); err != nil {
			return outcome{}, err
		}
		defer s.retract(t.Index)
	}
	return runtime.Supervise(t.Ctx, s.Spec.TaskTimeout, func(ctx context.Context) (outcome, error) {
		defer t.Close()
		t.Ctx = ctx
		part, used, err := s.Execute(t)
		if err != nil {
			return outcome{}, err
		}
		done := outcome{used, part.Bytes()}
		return done, s.forest.Add(part)
	})
}

// announce records that recovered work begins, so that a second death on it is remembered.
func (s *stage) announce(task int, from ledger.Loss) error {
	return s.Ledger.RecordAttempt(s.ctx, s.Job, s.attemptRow(task, ledger.Recovered, time.Now(), ledger.Attempt{Outcome: ledger.Began, From: from}))
}

// retract takes that back if it is the worker's orderly exit that stops the work.
func (s *stage) retract(task int) {
	if errors.Is(context.Cause(s.x.ctx), errFinished) {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(s.ctx), leaveLimit/2)
		defer cancel()
		_ = s.Ledger.Retract(ctx, s.Job, task, s.x.cfg.ID) // else it passes for a death
	}
}

// attemptRow completes a row with what it is about.
func (s *stage) attemptRow(task int, kind ledger.Kind, began time.Time, a ledger.Attempt) ledger.Attempt {
	a.Stage, a.Step, a.Task, a.Input, a.Kind = s.Job.Stage, s.Job.Step, task, cmp.Or(a.Input, s.Describe(task)), kind
	a.Worker, a.Elapsed = s.x.cfg.ID, time.Since(began)
	a.Start = s.Ledger.Now().Add(-a.Elapsed)
	return a
}

// describe returns the row of an attempt that ended with err, or nil if that is nil.
func (s *stage) describe(task int, kind ledger.Kind, began time.Time, err error) *ledger.Attempt {
	if err == nil {
		return nil
	}
	var a ledger.Attempt
	if f, ok := errors.AsType[*failure](err); ok {
		a = f.row
	}
	if a.Outcome == "" {
		runtime.SetError(&a, err, s.x.cfg.Scratch)
	}
	return new(s.attemptRow(task, kind, began, a))
}

// withLog adds what an attempt logged to its error or, if it has none, stores that in a row of its own.
func (s *stage) withLog(task int, kind ledger.Kind, began time.Time, log *child.Excerpt, err error) error {
	text := log.String()
	if text != "" && err != nil {
		return &failure{err, ledger.Attempt{Log: text}}
	}
	if text != "" && s.job.logs.Add(1) <= maxLogRows {
		row := s.attemptRow(task, kind, began, ledger.Attempt{Outcome: ledger.Logged, Log: text})
		s.x.try("store a task's log", func() error {
			// The job may end in the meantime, and its last messages are wanted too.
			ctx, cancel := context.WithTimeout(context.WithoutCancel(s.ctx), leaveLimit)
			defer cancel()
			return s.Ledger.RecordAttempt(ctx, s.Job, row)
		})
	}
	return err
}
