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

// Presence is one worker's place in the fleet. One goroutine uses it.
//
// Liveness compares the store's timestamps with each other, never with a worker's clock.
type Presence struct {
	db   *ledger.Ledger
	id   string
	size int
	// sent and landed bracket the last heartbeat, by this machine's clock.
	sent, landed time.Time
	// patient is until when nobody is taken for dead.
	patient time.Time
	digest  digest
	// reporting says that this worker writes the digest, should the fleet be large.
	reporting bool
}

// Join returns the presence of a worker that has not beaten yet.
func Join(l *ledger.Ledger, id string) *Presence { return &Presence{db: l, id: id} }

// Period returns the time between heartbeats.
func (p *Presence) Period() time.Duration { return beatOf(p.size) }

// Beat writes the worker's heartbeat.
func (p *Presence) Beat(ctx context.Context, w *Worker) error {
	sent := time.Now()
	if err := rows.Put(ctx, p.db.Store.Tables, ledger.FleetRows, workerKey+p.id, w, storage.Condition{}); err != nil {
		return err
	}
	if w.Only != "" { // it leaves if its first view lacks its job, so that must not be the digest
		p.size = max(p.size, 1)
	}
	now := time.Now()
	// What kept this worker from beating, an outage say, may have kept the others too.
	if !p.landed.IsZero() && now.Sub(p.landed) > leaseOf(p.size)*2/3 {
		p.patient = now.Add(leaseOf(p.size))
	}
	p.sent, p.landed = sent, now
	return nil
}

// Look returns a view of the fleet.
func (p *Presence) Look(ctx context.Context) (*View, error) {
	view, err := p.readDigest(ctx)
	if err != nil {
		return nil, err
	} else if view != nil {
		p.size = len(view.Workers)
		return view, nil
	}
	if view, err = readRows(ctx, p.db); err != nil {
		return nil, err
	}
	wasLarge := p.size > largeFleet
	p.size = len(view.Workers)
	lease := leaseOf(p.size)
	if self := view.Worker(p.id); self != nil {
		p.calibrate(view.Now.Add(-self.Age))
		if time.Now().Before(p.patient) || self.Age > lease*2/3 {
			lease += forgetAfter
		}
	}
	view.age(view.Now, lease)
	return view, errors.Join(p.writeDigest(ctx, view, wasLarge), p.forget(ctx, view))
}

// calibrate compares the store's stamp on the last heartbeat with when it was written.
func (p *Presence) calibrate(stamp time.Time) {
	trip := p.landed.Sub(p.sent)
	skew := stamp.Sub(p.sent.Add(trip / 2).Round(0))
	if trip > noticeableSkew && (skew-p.db.Skew()).Abs() < trip { // too vague to improve on what is known
		return
	}
	if skew.Abs() < noticeableSkew {
		skew = 0
	}
	if (skew - p.db.Skew()).Abs() > noticeableSkew/2 {
		p.db.SetSkew(skew)
	}
}

// forget lets the first live worker remove the rows of those long dead.
func (p *Presence) forget(ctx context.Context, view *View) error {
	gone := map[string]bool{}
	var keys []string
	for _, w := range view.Workers {
		if w.Dead && w.Age > forgetAfter {
			gone[w.ID], keys = true, append(keys, workerKey+w.ID)
		}
	}
	if !p.reporting || len(keys) == 0 {
		return nil
	}
	if err := p.db.CacheTable().Sweep(ctx, func(id string) bool { return gone[id] }); err != nil {
		return err
	}
	return rows.Delete(ctx, p.db.Store.Tables, ledger.FleetRows, keys)
}

// Leave removes the heartbeat, which hands the worker's claims back at once.
func (p *Presence) Leave(ctx context.Context) error {
	return p.db.Store.Tables.Delete(ctx, ledger.FleetRows, workerKey+p.id)
}
