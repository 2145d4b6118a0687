package worker

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/whorl-mr/whorl/internal/span"
	"github.com/whorl-mr/whorl/internal/storage"
	"github.com/whorl-mr/whorl/runtime"
	"github.com/whorl-mr/whorl/runtime/ledger"
	"github.com/whorl-mr/whorl/runtime/sched"
)

const (
	// abandonAfter is how long an attempt may ignore its context's end before its slot is taken back.
	abandonAfter = time.Second
	// maxLogRows bounds the logs of successful attempts that one worker stores for one job.
	maxLogRows = 1000
)

// attempt is a task in a slot.
type attempt struct {
	task    *runtime.Task
	kind    ledger.Kind
	suspect bool
	began   time.Time
	log     *taskLog
	// cancel ends the attempt with a cause.
	cancel context.CancelCauseFunc
}

// dispatch fills the free slots. The caller holds w.mu.
func (w *Worker) dispatch() {
	for w.self.Busy < w.portion.Slots && !w.self.Draining {
		j := w.next()
		if j == nil {
			w.wakeAll()
			return
		}
		s := j.stage
		memory, ok := w.grant(s)
		if !ok {
			return
		}
		s.start(memory)
		if s.pending.Empty() {
			signal(s.job.wake)
		}
	}
}

// grant returns the memory for one more task of a stage, or false if that must wait for others to end.
func (w *Worker) grant(s *stage) (int64, bool) {
	cached := w.cache.Used()
	if s.Step.Loader != nil {
		cached = w.portion.Cache
	}
	// The rest is for variables, accumulators and the collector's slack.
	budget := max(w.portion.Memory-cached, w.portion.Memory/8) / 8 * 7
	memory := max(budget/int64(w.self.Slots), s.Tasks.Memory)
	return memory, w.self.Busy == 0 || w.granted+memory <= budget
}

// start runs the next pending task: cached splits first, since under a cyclic scan an LRU would else never hit.
func (s *stage) start(memory int64) {
	w := s.w
	next := s.pending
	if s.Step.Loader != nil {
		held := w.cache.Holding(s.Job.Data)
		for _, tier := range []span.Set{held.Disk, held.Memory} {
			if near := s.pending.Intersect(tier); !near.Empty() {
				next = near
			}
		}
	}
	index := next[0]
	ctx, cancel := context.WithCancelCause(s.ctx)
	a := &attempt{kind: s.kinds[index], suspect: s.suspect.Has(index), began: time.Now(), log: &taskLog{}, cancel: cancel}
	a.task = s.NewTask(ctx, index, a.log.logger())
	a.task.Memory = memory
	s.pending = s.pending.Minus(span.One(index))
	s.running[index] = a
	delete(s.kinds, index)
	w.self.Busy++
	w.granted += memory
	s.job.background.Go(func() {
		defer cancel(nil)
		s.attempt(a)
	})
}

// attempt runs a task and gives its slot back.
func (s *stage) attempt(a *attempt) {
	w, index := s.w, a.task.Index
	// Splits make room for the task, and for large variables.
	memory := w.memory()
	if need := a.task.Memory + min(runtime.VarMemory(s.Job), memory/4*3); w.cache.Used()+need > memory {
		w.cache.Shrink(max(memory-need, 0))
	}
	from := s.Ledger.Now().Sub(s.Job.Changed)
	used, lost, err := s.execute(a)
	report := ledger.Attempt{}
	if err != nil || a.log.used() {
		report = s.report(index, a.kind, a.began, a.log, err)
	}

	w.mu.Lock()
	defer w.mu.Unlock()
	delete(s.running, index)
	w.self.Busy--
	w.granted -= a.task.Memory
	switch {
	case s.ctx.Err() != nil:
	case errors.Is(err, errPreempted):
		s.pending = s.pending.Union(span.One(index))
	case err != nil:
		s.done = s.done.Minus(lost)
		s.failures = append(s.failures, failure{report, lost})
	default:
		s.finished(a, used, from)
		if report.Log != "" {
			s.keepLog(report)
		}
	}
	if err != nil || s.pending.Empty() || s.work.Tasks == 1 || w.self.Draining {
		signal(s.job.wake)
	}
	s.vacate(a)
	w.dispatch()
}

func (s *stage) execute(a *attempt) (used ledger.Totals, lost span.Set, err error) {
	index := a.task.Index
	if a.kind == ledger.Recovered && !a.suspect {
		if err := s.announce(index); err != nil {
			return used, nil, err
		}
		defer s.retract(index)
	}
	if a.suspect {
		return used, nil, s.isolate(a.task.Ctx, index)
	}
	type result struct {
		part *runtime.Part
		used ledger.Totals
	}
	r, err := supervise(a.task.Ctx, a.cancel, s.Spec.TaskTimeout, func(ctx context.Context) (r result, err error) {
		defer a.task.Close()
		a.task.Ctx = ctx
		r.part, r.used, err = s.Execute(a.task)
		return r, err
	})
	if err == nil {
		lost, err = s.combine(r.part)
	}
	return r.used, lost, err
}

// finished books a successful attempt. The caller holds w.mu.
func (s *stage) finished(a *attempt, used ledger.Totals, from time.Duration) {
	w, j, index := s.w, s.job, a.task.Index
	s.done = s.done.Union(span.One(index))
	w.self.Completed++
	w.blamed = 0
	if a.suspect {
		s.isolated = true
		return
	}
	s.work.Add(ledger.Work{Totals: w.self.Charged(used, s.Job.Reduce), Spans: []ledger.Span{{Tasks: span.One(index), Kind: a.kind, From: from, To: from + time.Since(a.began)}}})
	s.since = cmp.Or(s.since, time.Now())
	s.measure(index, used)
	size := float64(s.Size(index))
	j.paces[s.Job.Step] = sched.Smooth(j.paces[s.Job.Step], used.Compute.Seconds()/size)
	if used.Misses > 0 {
		j.loadPaces[s.Job.Data] = sched.Smooth(j.loadPaces[s.Job.Data], used.Load.Seconds()/size)
	}
}

// keepLog stores what a successful attempt logged. The caller holds w.mu.
func (s *stage) keepLog(report ledger.Attempt) {
	if s.job.logs++; s.job.logs <= maxLogRows {
		s.job.background.Go(func() {
			// The job may end in the meantime, and its last words are wanted too.
			ctx, cancel := context.WithTimeout(context.WithoutCancel(s.outer), leaveLimit)
			defer cancel()
			if err := s.Ledger.Note(ctx, s.Job, report); err != nil {
				s.job.log.Warn("cannot store a task's log", "error", err)
			}
		})
	}
}

var errTimeout = errors.New("ran longer than --task-timeout")

// supervise runs a job's code, which may hang. It returns when f does, or soon after ctx ends, which the timeout brings about.
// That starts afresh whenever f has to wait for the storage, since an outage is no hang.
func supervise[T any](ctx context.Context, cancel context.CancelCauseFunc, timeout time.Duration, f func(context.Context) (T, error)) (T, error) {
	if timeout > 0 {
		timer := time.AfterFunc(timeout, func() { cancel(fmt.Errorf("%w of %s", errTimeout, timeout)) })
		defer timer.Stop()
		ctx = storage.OnRetry(ctx, func() { timer.Reset(timeout) })
	}
	var value, zero T
	done := make(chan error, 1)
	go func() {
		err := errors.New("the job's code ended its goroutine")
		defer func() { done <- err }()
		value, err = f(ctx)
	}()
	var err error
	select {
	case err = <-done:
	case <-ctx.Done():
		timer := time.NewTimer(abandonAfter)
		defer timer.Stop()
		select {
		case err = <-done:
		case <-timer.C:
			return zero, context.Cause(ctx)
		}
	}
	if err != nil {
		return zero, cmp.Or(context.Cause(ctx), err)
	}
	return value, nil
}
