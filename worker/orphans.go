package worker

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/whorl-mr/whorl/runtime/fleet"
	"github.com/whorl-mr/whorl/runtime/ledger"
)

// retireOrphans looks in turn at the live jobs that no worker can run, and retires those that have
// ended. Whoever ended one may have died, and its live row would keep calling for a worker.
func (w *Worker) retireOrphans(ctx context.Context, views <-chan *fleet.View) {
	var last string
	resuming := map[string]int{}
	for {
		var view *fleet.View
		select {
		case <-ctx.Done():
			return
		case view = <-views:
		}
		orphans := slices.DeleteFunc(slices.Clone(view.Jobs), func(job ledger.Live) bool {
			return slices.ContainsFunc(view.Workers, func(o *fleet.Worker) bool { return !o.Dead && o.Refusal(&job.Header) == "" })
		})
		if len(orphans) == 0 {
			clear(resuming)
			continue
		}
		live := orphans[max(slices.IndexFunc(orphans, func(job ledger.Live) bool { return job.ID > last }), 0)]
		last = live.ID
		w.polls.ReserveN(time.Now(), 1)
		switch row, err := w.db.Job(ctx, live.ID); {
		case errors.Is(err, ledger.ErrNoJob), err == nil && (!row.State.Ended() || row.Nonce != live.Nonce):
		case err == nil && live.Epoch > max(row.Epoch, resuming[live.ID]):
			resuming[live.ID] = live.Epoch // whoever resumes it has until the next look
		default:
			if err == nil {
				err = w.db.Retire(ctx, row)
			}
			if err != nil && ctx.Err() == nil {
				w.cfg.Log.Warn("cannot look after a job that no worker runs", "job", live.ID, "error", err)
			}
		}
		pause(ctx, fleet.Lease, nil)
	}
}
