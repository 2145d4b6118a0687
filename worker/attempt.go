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
	t := s.NewTask(s.ctx, a.Task, slog.New(slog.NewTextHandler(log, nil)))
	t.Memory = a.Memory
	running, from := &attempt{task: t, stage: s, began: time.Now()}, s.Ledger.Now().Sub(s.Job.Changed)
	x.attempts.Store(a.Attempt, running)
	// Splits make room for the task, and for large variables.
	room := max(x.memory-a.Memory-min(runtime.VarMemory(s.Job), x.memory/4*3), 0)
	end := func(done outcome, err error) {
		defer x.attempts.Delete(a.Attempt)
		if a.Kind == ledger.Recovered && !a.Isolated {
			s.retract(a.Task)
		}
		err = s.withLog(a.Task, a.Kind, running.began, log, err)
		ran := ledger.Span{Tasks: span.One(a.Task), Kind: a.Kind, From: from, To: from + time.Since(running.began)}
		x.post(sched.AttemptEnded{
			Attempt: a.Attempt, Failure: s.describe(a.Task, a.Kind, running.began, err), Work: ledger.Work{Totals: done.used, Spans: []ledger.Span{ran}},
			Result: done.bytes, Held: s.forest.Bytes(), Cache: x.cacheState(s.Job.Data),
		})
	}
	if a.Isolated { // its child watches the timeout
		ctx, cancel := context.WithCancelCause(s.ctx)
		running.cancel = cancel
		s.job.work.Go(func() {
			defer cancel(nil)
			x.cache.Shrink(room)
			end(outcome{}, s.runInChild(ctx, a))
		})
		return
	}
	running.cancel = supervise(s.ctx, s, func(ctx context.Context) (outcome, error) {
		x.cache.Shrink(room)
		t.Ctx = ctx
		return s.run(t, a)
	}, end)
}

// supervise is runtime.Start for a stage's code. The job's folder stays until then has returned.
func supervise[T any](ctx context.Context, s *stage, f func(context.Context) (T, error), then func(T, error)) context.CancelCauseFunc {
	s.job.work.Add(1)
	return runtime.Start(ctx, s.Spec.TaskTimeout, f, func(value T, err error) {
		defer s.job.work.Done()
		then(value, err)
	})
}

// outcome is what a task used, and the size of its result in memory.
type outcome struct {
	used  ledger.Totals
	bytes int64
}

// run runs a task, and folds its result into those that wait for a commit.
func (s *stage) run(t *runtime.Task, a sched.Start) (outcome, error) {
	defer t.Close()
	if a.Kind == ledger.Recovered {
		if err := s.announce(t.Ctx, t.Index, a.From); err != nil {
			return outcome{}, err
		}
	}
	part, used, err := s.Execute(t)
	if err != nil {
		return outcome{}, err
	}
	done := outcome{used, part.Bytes()}
	return done, s.forest.Add(part)
}

// announce records that recovered work begins, so that a second death on it is remembered.
// It needs the attempt's own context, or an outage would count towards the timeout.
func (s *stage) announce(ctx context.Context, task int, from ledger.Loss) error {
	return s.Ledger.RecordAttempt(ctx, s.Job, s.attemptRow(task, ledger.Recovered, time.Now(), ledger.Attempt{Outcome: ledger.Began, From: from}))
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
