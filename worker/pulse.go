package worker

import (
	"context"
	"errors"
	"time"

	"github.com/whorl-mr/whorl/runtime/fleet"
	"github.com/whorl-mr/whorl/runtime/sched"
	"github.com/whorl-mr/whorl/taskqueue"
)

// demandRefresh is how often the demand queue is checked although the wanted number is unchanged.
const demandRefresh = 30 * time.Second

// pulse beats and looks at the fleet until the worker is to end, and returns why.
func (w *Worker) pulse(ctx context.Context, presence *fleet.Presence) error {
	// An outage can hold this loop in a request, and a drain must end all the same.
	w.tasks.Go(func() { w.watchDrain(ctx) })
	demand := make(chan int, 1)
	if !w.cfg.Store.Local {
		w.tasks.Go(func() { w.keepDemand(ctx, demand) })
	}
	views := make(chan *fleet.View, 1)
	w.tasks.Go(func() { w.retireOrphans(ctx, views) })
	busyAt, started := time.Now(), false
	for beat := true; ctx.Err() == nil; {
		began := time.Now()
		var err error
		if beat {
			err = presence.Beat(ctx, w.Status())
		}
		var view *fleet.View
		if err == nil {
			view, err = presence.Look(ctx)
		}
		switch {
		case ctx.Err() != nil:
			continue
		case err != nil && (!started || w.cfg.Only != ""):
			return err
		case err != nil:
			w.cfg.Log.Warn("cannot reach the fleet's table", "error", err)
			pause(ctx, fleet.BeatEvery, nil)
			continue
		}
		started = true
		w.identify(view)
		busy, needed := w.see(ctx, view)
		if w.hosting(view) || needed {
			busyAt = time.Now()
		} else if w.cfg.IdleExit > 0 && time.Since(busyAt) >= w.cfg.IdleExit {
			w.cfg.Log.Info("idle; exiting", "for", w.cfg.IdleExit)
			return errFinished
		}
		if sched.Keeper(view, w.cfg.ID) {
			select {
			case demand <- sched.Demand(view):
			default:
			}
			select {
			case views <- view:
			default:
			}
		}
		// An idle worker has no polls to make, so it looks for jobs twice as often.
		period := presence.Period()
		if extra := beat && !busy && w.polls.Allow(); extra || !beat {
			period, beat = period/2, !extra
		}
		pause(ctx, period-time.Since(began), w.nudge)
	}
	return context.Cause(ctx)
}

// see takes in a view, starts on the jobs that are new in it, and reports whether there is any, and any that needs the worker.
func (w *Worker) see(ctx context.Context, view *fleet.View) (busy, needed bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.view = view
	w.divide(view)
	for _, live := range view.Jobs {
		if w.jobs[live.ID] == nil && !w.self.Draining && w.self.Refusal(&live.Header) == "" && w.division.Waiting(live.ID) == "" {
			j := newJob(w, live)
			w.jobs[live.ID] = j
			w.tasks.Go(func() { j.run(ctx) })
		}
	}
	if len(w.jobs) == 0 && (w.cfg.Only != "" || w.self.Draining) && !w.heldBack() {
		w.stop(errFinished)
	}
	w.dispatch()
	w.wakeAll()
	return len(w.jobs) > 0, w.needed()
}

func (w *Worker) watchDrain(ctx context.Context) {
	for ctx.Err() == nil {
		pause(ctx, fleet.BeatEvery/4, nil)
		w.mu.Lock()
		if w.self.Draining && (len(w.jobs) == 0 || time.Now().After(w.drainEnds)) {
			w.stop(errFinished)
		}
		w.mu.Unlock()
	}
}

// keepDemand holds the demand queue at the number of workers wanted.
func (w *Worker) keepDemand(ctx context.Context, wanted <-chan int) {
	last, at := -1, time.Time{}
	for {
		select {
		case <-ctx.Done():
			return
		case n := <-wanted:
			if n == last && time.Since(at) < demandRefresh {
				continue
			}
			w.polls.ReserveN(time.Now(), 3) // about what it takes
			if w.setDemand(ctx, n) == nil {
				last, at = n, time.Now()
			}
		}
	}
}

func (w *Worker) setDemand(ctx context.Context, n int) error {
	var err error
	if n > 0 {
		err = taskqueue.SetDemand(ctx, w.cfg.Store.Queues, n, n)
	}
	// The view may have outlived its last job, and this may be the last worker.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), leaveLimit/2)
	defer cancel()
	return errors.Join(err, w.db.DropDemand(ctx, ""))
}
