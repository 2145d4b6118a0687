package worker

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"

	"github.com/whorl-mr/whorl/internal/rows"
	"github.com/whorl-mr/whorl/internal/span"
	"github.com/whorl-mr/whorl/runtime/ledger"
	"github.com/whorl-mr/whorl/runtime/sched"
	"github.com/whorl-mr/whorl/worker/child"
)

// runInChild has a process of its own run and commit a task, so that its death is seen and harms nothing else.
func (s *stage) runInChild(ctx context.Context, a sched.Start) error {
	kind := a.Kind
	a.Stage, a.Isolated, a.Kind = 0, false, ""
	_, err := s.converse(ctx, func(e sched.Event) sched.Action {
		switch e := e.(type) {
		case sched.Entered:
			return a
		case sched.AttemptEnded:
			e.Work.Worker, e.Work.Spans[0].Kind = s.x.cfg.ID, kind
			return sched.Commit{Work: e.Work}
		}
		return nil
	})
	return err
}

// closeInChild does the same for the merge of a covered stage.
func (s *stage) closeInChild(a sched.Close) (sched.Event, error) {
	last, err := s.converse(s.ctx, func(e sched.Event) sched.Action {
		switch e := e.(type) {
		case sched.Entered:
			return sched.Commit{Read: true, Doubt: span.Of(0, s.Job.Tasks), Recover: true}
		case sched.Committed:
			if e.Covered {
				return sched.Close{Closer: a.Closer}
			}
		}
		return nil
	})
	if _, closed := last.(sched.Closed); err == nil && !closed {
		err = ledger.ErrStale
	}
	return last, err
}

// converse has a new child enter the stage, as its stage 0, and answers each of its events
// with an action. It returns the first event that reports a failure or has no answer.
func (s *stage) converse(ctx context.Context, answer func(sched.Event) sched.Action) (last sched.Event, err error) {
	hello := s.x.hello(filepath.Join(s.Scratch, "child-"+rows.Token()))
	hello.Disk = -1
	defer os.RemoveAll(hello.Scratch) //nolint:errcheck // the job's folder goes later in any case
	talk, done := context.WithCancel(ctx)
	defer done()
	actions := make(chan sched.Action, 1)
	actions <- sched.Enter{Live: s.job.live, Row: s.Job}
	exit := child.Run(talk, s.x.cfg.Launch, "", hello, actions, slog.New(slog.DiscardHandler), func(e sched.Event) {
		var failed *ledger.Attempt
		switch e := e.(type) {
		case sched.Sampled:
			return
		case sched.AttemptEnded:
			failed = e.Failure
		case sched.StageFailed:
			failed = &e.Failure
		}
		if failed != nil {
			err = &failure{errors.New(failed.Error), *failed}
		} else if next := answer(e); next != nil {
			actions <- next
			return
		}
		last = e
		done()
	})
	switch {
	case ctx.Err() != nil:
		return nil, context.Cause(ctx)
	case last != nil:
		return last, err
	case !exit.Started:
		return nil, fmt.Errorf("cannot start a child process: %w", exit)
	}
	return nil, &failure{exit, ledger.Attempt{Outcome: ledger.Died, Error: fmt.Sprintf("it ended its process (%v)", exit.Cause), Stack: exit.Output}}
}
