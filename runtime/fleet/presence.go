package fleet

import (
	"context"
	"errors"
	"time"

	"github.com/whorl-mr/whorl/internal/rows"
	"github.com/whorl-mr/whorl/internal/storage"
	"github.com/whorl-mr/whorl/runtime/ledger"
)

const (
	// forgetAfter is when a dead worker's rows are removed.
	forgetAfter = time.Minute
	// noticeableSkew is the least difference from the store's clock that is corrected.
	noticeableSkew = 250 * time.Millisecond
)

// beatOf returns the time between heartbeats in a fleet of n, which shares one partition's 2,000 rows a second.
func beatOf(n int) time.Duration { return max(BeatEvery, time.Duration(n)*time.Second/400) }

func leaseOf(n int) time.Duration {
	return time.Duration(float64(beatOf(n)) * float64(Lease/BeatEvery))
}

// Beat writes a worker's heartbeat.
func Beat(ctx context.Context, db *ledger.Ledger, w *Worker) error {
	return rows.Put(ctx, db.Store.Tables, ledger.FleetRows, workerKey+w.ID, w, storage.Condition{})
}

// Beats is what a worker knows of its own heartbeats, by its own clock.
type Beats struct {
	// sent and landed bracket the last one.
	sent, landed time.Time
	// Before forgivesUntil, this worker takes no other for dead.
	forgivesUntil time.Time
}

// Next adds a heartbeat. What kept this worker from beating for long, an outage say, may have kept the others too.
func (b Beats) Next(sent, landed time.Time, view *View) Beats {
	lease := leaseOf(len(view.Workers))
	if !b.landed.IsZero() && landed.Sub(b.landed) > lease*2/3 {
		b.forgivesUntil = landed.Add(lease)
	}
	return Beats{sent, landed, b.forgivesUntil}
}

// Reader reads views for one worker, one at a time.
// Liveness compares the store's timestamps with each other, never with a worker's clock.
type Reader struct {
	db *ledger.Ledger
	id string
	// size is the number of workers in the last view.
	size   int
	digest digest
	// reporting says that this worker writes the digest, should the fleet be large.
	reporting bool
	// wroteLarge says that the last view which it read itself was large enough for one.
	wroteLarge bool
}

// NewReader returns the reader of a worker.
func NewReader(db *ledger.Ledger, w *Worker) *Reader {
	r := &Reader{db: db, id: w.ID}
	if w.Only != "" { // it leaves if its first view lacks its job, so that must not be the digest
		r.size = 1
	}
	return r
}

// Look returns a view of the fleet.
func (r *Reader) Look(ctx context.Context, last Beats) (*View, error) {
	view, err := r.readDigest(ctx)
	if err != nil {
		return nil, err
	} else if view != nil {
		r.size = len(view.Workers)
		return view, nil
	}
	if view, err = readRows(ctx, r.db); err != nil {
		return nil, err
	}
	r.size = len(view.Workers)
	lease := leaseOf(r.size)
	if self := view.Worker(r.id); self != nil {
		if self.Sent.Equal(last.sent) {
			r.calibrate(view.Now.Add(-self.Age), last)
		}
		if time.Now().Before(last.forgivesUntil) || self.Age > lease*2/3 {
			lease += forgetAfter
		}
	}
	view.age(view.Now, lease)
	return view, errors.Join(r.writeDigest(ctx, view), r.forget(ctx, view))
}

// calibrate compares the store's stamp on the last heartbeat with when it was written.
func (r *Reader) calibrate(stamp time.Time, last Beats) {
	trip := last.landed.Sub(last.sent)
	skew := stamp.Sub(last.sent.Add(trip / 2).Round(0))
	if trip > noticeableSkew && (skew-r.db.Skew()).Abs() < trip { // too vague to improve on what is known
		return
	}
	if skew.Abs() < noticeableSkew {
		skew = 0
	}
	if (skew - r.db.Skew()).Abs() > noticeableSkew/2 {
		r.db.SetSkew(skew)
	}
}

// forget lets the first live worker remove the rows of those long dead.
func (r *Reader) forget(ctx context.Context, view *View) error {
	gone := map[string]bool{}
	var keys []string
	for _, w := range view.Workers {
		if w.Dead && w.Age > forgetAfter {
			gone[w.ID], keys = true, append(keys, workerKey+w.ID)
		}
	}
	if !r.reporting || len(keys) == 0 {
		return nil
	}
	if err := r.db.CacheTable().Sweep(ctx, func(id string) bool { return gone[id] }); err != nil {
		return err
	}
	return rows.Delete(ctx, r.db.Store.Tables, ledger.FleetRows, keys)
}

// Leave removes a worker's heartbeat, which hands its claims back at once.
func Leave(ctx context.Context, db *ledger.Ledger, id string) error {
	return db.Store.Tables.Delete(ctx, ledger.FleetRows, workerKey+id)
}
