package worker

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"

	"github.com/whorl-mr/whorl/internal/rows"
	"github.com/whorl-mr/whorl/internal/storage"
	"github.com/whorl-mr/whorl/runtime/figures"
	"github.com/whorl-mr/whorl/runtime/fleet"
	"github.com/whorl-mr/whorl/runtime/ledger"
	"github.com/whorl-mr/whorl/runtime/sched"
	"github.com/whorl-mr/whorl/taskqueue"
)

// do starts an action. It returns the answer only if that needs no wait.
func (w *Worker) do(action sched.Action) sched.Event {
	ctx, db := w.ctx, w.db
	switch a := action.(type) {
	case sched.Log:
		w.cfg.Log.Log(ctx, a.Level, a.Message, a.Attrs...)
	case sched.Exit:
		w.exit <- a.Err
	case sched.InProgram:
		w.sendToProgram(a)
	case sched.Stop:
		w.stopProgram(a.Program)
	case sched.Beat:
		w.answer(func() sched.Event { return sched.Beaten{Err: fleet.Beat(ctx, db, a.Worker)} })
	case sched.Look:
		w.answer(func() sched.Event { return w.look(a) })
	case sched.SetDemand:
		w.try("set the demand for workers", func() error { return db.SetDemand(ctx, a.Workers, a.Refused) })
	case sched.ReadJob:
		if a.Known == nil && a.Live.Binary == nil {
			w.joinEarly(a.Live)
		}
		w.answerRow(a.Live.ID, func(ctx context.Context) (*ledger.Job, bool, error) { return w.readJob(ctx, a) })
	case sched.EndJob:
		w.swap(a.Row, func(ctx context.Context) (*ledger.Job, error) {
			return figures.Stop(ctx, db, a.Row, a.State, a.Failure)
		})
	case sched.Rewind:
		w.swap(a.Row, func(ctx context.Context) (*ledger.Job, error) { return db.Rewind(ctx, a.Row, &a.Attempt) })
	case sched.Retire:
		w.answer(func() sched.Event { return orFailed(sched.Retired{Job: a.Row.ID}, a.Row.ID, db.Retire(ctx, a.Row)) })
	case sched.RetireIfEnded:
		w.try("check a job that no worker runs", func() error { return w.retireIfEnded(a.Live) })
	case sched.ReadPrecedents:
		w.answer(func() sched.Event {
			jobs, _ := db.Ended(ctx) // without them, the estimate goes by the input's size
			return sched.PrecedentsRead{Jobs: jobs}
		})
	case sched.Receive:
		w.answer(func() sched.Event {
			messages, err := w.queue(a.Queue).Receive(ctx, a.N)
			if err != nil {
				return sched.Settled{Queue: a.Queue, Err: err}
			}
			return sched.Received{Queue: a.Queue, Messages: messages}
		})
	case sched.Settle:
		w.answer(func() sched.Event {
			return sched.Settled{Queue: a.Queue, Err: w.queue(a.Queue).Settle(ctx, a.Send, a.Delete, a.Release)}
		})
	case sched.Report:
		w.answer(func() sched.Event {
			reported, err := w.report(a)
			return orFailed(reported, a.Row.ID, err)
		})
	case sched.Publish:
		w.try("write to the cache table", func() error {
			defer w.post(sched.Published{})
			return db.CacheTable().Publish(ctx, a.Data, w.cfg.ID, a.Holding)
		})
	case sched.Withdraw:
		w.try("write to the cache table", func() error { return db.CacheTable().Withdraw(ctx, w.cfg.ID, a.Data) })
	default:
		return w.execute(action)
	}
	return nil
}

// answer runs a request in the background, and posts the event that it returns.
func (w *Worker) answer(request func() sched.Event) { w.group.Go(func() { w.post(request()) }) }

// try runs a request in the background whose failure only costs time.
func (x *executor) try(what string, request func() error) {
	x.group.Go(func() {
		if err := request(); err != nil && !errors.Is(err, context.Canceled) {
			x.cfg.Log.Warn("cannot "+what, "error", err)
		}
	})
}

func orFailed(e sched.Event, job string, err error) sched.Event {
	switch {
	case errors.Is(err, ledger.ErrNoJob):
		return sched.JobRead{Job: job}
	case err != nil:
		return sched.Failed{Job: job, Err: err}
	}
	return e
}

// answerRow answers with the job row that a request reads or writes. The job is billed for it.
func (w *Worker) answerRow(id string, request func(context.Context) (row *ledger.Job, swapped bool, err error)) {
	ctx := w.ctx
	if j := w.jobs[id]; j != nil {
		ctx = storage.WithMeter(ctx, &j.runner.Meter)
	}
	w.answer(func() sched.Event {
		row, swapped, err := request(ctx)
		return orFailed(sched.JobRead{Job: id, Row: row, Swapped: swapped}, id, err)
	})
}

// swap answers with the row that replaces old, whether this worker's write or another's does.
func (w *Worker) swap(old *ledger.Job, write func(context.Context) (*ledger.Job, error)) {
	w.answerRow(old.ID, func(ctx context.Context) (*ledger.Job, bool, error) {
		row, err := write(ctx)
		if !errors.Is(err, ledger.ErrStale) {
			return row, true, err
		}
		row, err = w.db.Refresh(ctx, old)
		return row, false, err
	})
}

func (w *Worker) readJob(ctx context.Context, a sched.ReadJob) (row *ledger.Job, swapped bool, err error) {
	if a.Known == nil {
		row, err = w.db.ListedJob(ctx, a.Live)
	} else {
		row, err = w.db.Refresh(ctx, a.Known)
	}
	if err == nil && a.Relist {
		err = w.db.Relist(ctx, row)
	}
	return row, false, err
}

func (w *Worker) retireIfEnded(live ledger.Live) error {
	row, err := w.db.Job(w.ctx, live.ID)
	switch {
	case errors.Is(err, ledger.ErrNoJob):
		return nil
	case err != nil || !row.State.Ended() || row.Nonce != live.Nonce:
		return err
	}
	return w.db.Retire(w.ctx, row)
}

func (w *Worker) look(a sched.Look) sched.Viewed {
	view, err := w.views.Look(w.ctx, a.Last)
	e := sched.Viewed{View: view, Skew: w.db.Skew(), Err: err}
	if err == nil && slices.ContainsFunc(view.Jobs, func(job ledger.Live) bool { return job.Binary != nil }) {
		e.Binary = OwnBinary()
	}
	return e
}

func (w *Worker) queue(name string) taskqueue.Queue {
	return taskqueue.Queue{Queues: w.cfg.Store.Queues, Name: name}
}

func (w *Worker) report(a sched.Report) (sched.Reported, error) {
	e := sched.Reported{Stage: a.Stage}
	row, err := w.db.Refresh(w.ctx, a.Row)
	if err != nil || row != a.Row {
		e.Row = row
		return e, err
	}
	if a.NewView { // other workers may have come since the last look
		e.View, _ = fleet.Read(w.ctx, w.db)
	}
	e.DiskErr = w.checkDisk()
	if a.Record {
		a.Attempt.Worker, a.Attempt.Disk = w.cfg.ID, a.Attempt.Disk || e.DiskErr != nil
		if err := w.db.RecordAttempt(w.ctx, row, a.Attempt); err != nil {
			return e, err
		}
	}
	e.Attempts, err = w.db.AttemptsAt(w.ctx, row, a.Attempt.Task, a.Attempt.Task+1)
	return e, err
}

// checkDisk tries the scratch folder, so that a broken disk is not blamed on a job.
func (w *Worker) checkDisk() error {
	if err := os.MkdirAll(w.cfg.Scratch, 0o700); err != nil {
		return err
	}
	probe := filepath.Join(w.cfg.Scratch, "probe-"+rows.Token())
	return errors.Join(os.WriteFile(probe, make([]byte, 4096), 0o600), os.Remove(probe))
}
