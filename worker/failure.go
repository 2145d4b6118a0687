package worker

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/whorl-mr/whorl/internal/rows"
	"github.com/whorl-mr/whorl/internal/span"
	"github.com/whorl-mr/whorl/runtime"
	"github.com/whorl-mr/whorl/runtime/fleet"
	"github.com/whorl-mr/whorl/runtime/ledger"
)

const (
	// maxErrors failed attempts at one task, or maxDeaths ends of its child process, fail the job.
	maxErrors = 4
	maxDeaths = 3
	// maxBlindDeaths is the limit for a worker that cannot start a child, and so cannot tell who was to blame.
	maxBlindDeaths = 10
	// ownErrors is how many of a task's errors one worker may add while there are others to try it.
	ownErrors = 2
	// shunFor is how long it then leaves the task to them.
	shunFor = 10 * time.Minute
	// maxBlame is how many tasks in a row may fail here and succeed elsewhere.
	maxBlame = 3
	// lostTries is how often a missing blob is looked for, since it may be late.
	lostTries = 3
)

func retryDelay(failures int) time.Duration { return 50 * time.Millisecond << min(failures, 6) }

// failure is an attempt that failed, and the other tasks whose results went with it.
type failure struct {
	ledger.Attempt
	lost span.Set
}

// reported is the error of an attempt in a child process.
type reported struct{ ledger.Attempt }

func (r *reported) Error() string { return r.Attempt.Error }

// report makes the row of an attempt.
func (s *stage) report(task int, kind ledger.Kind, began time.Time, log *taskLog, err error) ledger.Attempt {
	a := ledger.Attempt{Outcome: ledger.Logged}
	if child, ok := errors.AsType[*reported](err); ok {
		a = child.Attempt
	} else if err != nil {
		runtime.SetError(&a, err)
	}
	switch {
	case errors.Is(err, errTimeout):
		a.Outcome = ledger.TimedOut
	case errors.Is(err, ledger.ErrStale):
		a.Outcome = ""
	}
	a.Stage, a.Step, a.Task, a.Input, a.Kind = s.Job.Stage, s.Job.Step, task, s.Describe(task), kind
	a.Worker, a.Elapsed = s.w.cfg.ID, time.Since(began)
	a.Start = s.Ledger.Now().Add(-a.Elapsed)
	if log != nil {
		a.Log += log.String()
	}
	return a
}

// announce records that recovered work begins, so that a second death on it is remembered.
func (s *stage) announce(task int) error {
	a := s.report(task, ledger.Recovered, time.Now(), nil, nil)
	a.Outcome = ledger.Began
	return s.Ledger.Note(s.ctx, s.Job, a)
}

// retract takes that back if it is the end of a drain that stops the work.
func (s *stage) retract(task int) {
	if errors.Is(context.Cause(s.outer), errFinished) {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(s.outer), leaveLimit/2)
		defer cancel()
		_ = s.Ledger.Retract(ctx, s.Job, task, s.w.cfg.ID) // else it passes for a death
	}
}

// vet reads the attempts at tasks about to be recovered, and marks those that must run in a child.
func (s *stage) vet(lo, hi int) (*ledger.Job, error) {
	attempts, err := s.Ledger.AttemptsAt(s.ctx, s.Job, lo, hi)
	if err != nil {
		return nil, err
	}
	view, deaths := s.w.View(), map[int]int{}
	for _, a := range attempts {
		by := view.Worker(a.Worker)
		if a.Outcome == ledger.Began && (by == nil || by.Dead) || a.Outcome == ledger.Died || a.Outcome == ledger.TimedOut {
			s.distrust(a.Task)
			if deaths[a.Task]++; s.w.cfg.Isolate == nil && deaths[a.Task] >= maxBlindDeaths {
				a.Error = "every worker that ran it died"
				return s.end(ledger.Failed, a.Failure(maxBlindDeaths+1))
			}
		}
	}
	return nil, nil
}

// distrust sends a task to a child process. The merge goes too: a worker that ran a whole stage dies in it before any commit.
func (s *stage) distrust(task int) {
	if s.w.cfg.Isolate == nil {
		return
	}
	s.repairs.suspect = true
	if task != ledger.MergeTask {
		s.w.mu.Lock()
		defer s.w.mu.Unlock()
		s.suspect = s.suspect.Union(span.One(task))
	}
}

// judge deals with the attempts that have failed.
func (s *stage) judge() (*ledger.Job, error) {
	w := s.w
	for {
		w.mu.Lock()
		if len(s.failures) == 0 {
			w.mu.Unlock()
			return nil, nil
		}
		f := s.failures[0]
		w.mu.Unlock()
		v, err := s.weigh(f.Attempt)
		if v.next != nil || err != nil {
			return v.next, err
		}
		again := f.lost.Union(span.One(f.Task)).Minus(s.committed)
		if v.handOver {
			again = again.Minus(span.One(f.Task))
			s.repairs.handedOver, s.repairs.shunUntil = s.repairs.handedOver.Union(span.One(f.Task)), time.Now().Add(shunFor)
			signal(w.nudge)
		}
		w.mu.Lock()
		s.failures, s.delayed = s.failures[1:], s.delayed.Union(again)
		s.stolen = s.stolen.Minus(span.One(f.Task))
		w.mu.Unlock()
		s.job.background.Go(func() { s.retry(again, v.delay) })
	}
}

func (s *stage) retry(tasks span.Set, delay time.Duration) {
	pause(s.ctx, delay, nil)
	s.w.mu.Lock()
	defer s.w.mu.Unlock()
	tasks = tasks.Intersect(s.delayed)
	s.delayed, s.pending = s.delayed.Minus(tasks), s.pending.Union(tasks)
	for task := range tasks.All() {
		s.kinds[task] = ledger.Retry
	}
	s.w.dispatch()
}

// failMerge deals with a failure outside any task, and waits before the next try.
func (s *stage) failMerge(cause error) (*ledger.Job, error) {
	if s.ctx.Err() != nil {
		return nil, context.Cause(s.ctx)
	}
	v, err := s.weigh(s.report(ledger.MergeTask, "", time.Now(), s.repairs.mergeLog, cause))
	s.repairs.mergeLog = nil
	switch {
	case v.next != nil || err != nil:
	case v.handOver:
		err = errAside
	default:
		pause(s.ctx, v.delay, nil)
	}
	return v.next, err
}

var errAside = errors.New("the stage is left to other workers")

// standAside drops the stage from the heartbeat, so that others take it over, and returns the row to go on from.
func (s *stage) standAside() (*ledger.Job, error) {
	w := s.w
	s.leave()
	s.job.vanish()
	signal(w.nudge)
	for until := time.Now().Add(shunFor); !w.Status().Draining; {
		pause(s.outer, fleet.BeatEvery, nil)
		next, err := s.Ledger.Refresh(s.outer, s.Job)
		if err == nil && next.Totals.Tasks > s.Job.Totals.Tasks {
			w.blame(1)
		}
		if next != s.Job || !s.othersIn(w.View()) || time.Now().After(until) {
			return next, err
		}
	}
	return nil, errLeft
}

// verdict is what follows from a failed attempt: a new job row, or another try here or elsewhere.
type verdict struct {
	next     *ledger.Job
	delay    time.Duration
	handOver bool
}

func (s *stage) weigh(a ledger.Attempt) (verdict, error) {
	w := s.w
	// A stage that has passed explains most failures: its blobs are deleted.
	if next, err := s.refresh(); next != nil || err != nil || a.Outcome == "" {
		return verdict{next: next}, err
	}
	s.job.log.Warn("attempt failed", "step", a.Step, "task", a.Task, "error", a.Error)
	others := s.othersIn(w.View())
	if !others && !a.Permanent && w.cfg.Only == "" { // they may have come since the last look
		view, err := fleet.Read(s.ctx, s.Ledger)
		others = err == nil && s.othersIn(view)
	}
	if w.cfg.Only == "" || others {
		if err := w.checkDisk(); err != nil {
			w.drain(fmt.Errorf("%w: %w", ErrUnfit, err))
			return verdict{handOver: true}, errLeft
		}
	}
	if w.Status().Draining && !a.Permanent { // a shutdown takes commands and mounts with it
		return verdict{handOver: true}, nil
	}
	if err := s.Ledger.Note(s.ctx, s.Job, a); err != nil {
		return verdict{}, err
	}
	if a.Lost != "" {
		if s.repairs.losses == nil {
			s.repairs.losses = map[int]int{}
		}
		if s.repairs.losses[a.Task]++; s.repairs.losses[a.Task] < lostTries {
			return verdict{delay: retryDelay(2 * s.repairs.losses[a.Task])}, nil
		}
		next, err := s.Ledger.Rewind(s.ctx, s.Job, &a)
		if err != nil {
			return verdict{}, err
		}
		s.job.ended = next.State.Ended()
		return verdict{next: next}, nil
	}
	attempts, err := s.Ledger.AttemptsAt(s.ctx, s.Job, a.Task, a.Task+1)
	if err != nil {
		return verdict{}, err
	}
	failed, own, deaths := 0, 0, 0
	for _, b := range attempts {
		switch {
		case b.Outcome == ledger.Began || b.Outcome == ledger.Logged || b.Lost != "":
		case b.Outcome == ledger.Died:
			deaths++
		case b.Worker == w.cfg.ID:
			own++
			fallthrough
		default:
			failed++
		}
	}
	if a.Permanent || failed >= maxErrors || deaths >= maxDeaths {
		next, err := s.end(ledger.Failed, a.Failure(failed+deaths))
		return verdict{next: next}, err
	}
	if a.Outcome == ledger.TimedOut { // only a process can be stopped for certain
		s.distrust(a.Task)
	}
	return verdict{delay: retryDelay(failed + deaths), handOver: others && own >= ownErrors && own == failed}, nil
}

// othersIn reports whether another worker could try what fails here.
func (s *stage) othersIn(view *fleet.View) bool {
	return slices.ContainsFunc(view.Able(&s.Job.Header), func(w *fleet.Worker) bool { return w.ID != s.w.cfg.ID })
}

// checkDisk tries the scratch folder, so that a broken disk is not blamed on a job.
func (w *Worker) checkDisk() error {
	if err := os.MkdirAll(w.cfg.Scratch, 0o700); err != nil {
		return err
	}
	probe := filepath.Join(w.cfg.Scratch, "probe-"+rows.Token())
	return errors.Join(os.WriteFile(probe, make([]byte, 4096), 0o600), os.Remove(probe))
}

// blame counts tasks that failed here and succeeded elsewhere.
func (w *Worker) blame(tasks int) {
	w.mu.Lock()
	w.blamed += tasks
	unfit := w.blamed >= maxBlame
	w.mu.Unlock()
	if unfit {
		w.drain(ErrUnfit)
	}
}
