package fleet

import (
	"cmp"
	"context"
	"errors"
	"math"
	"slices"
	"time"

	"github.com/klauspost/compress/s2"

	"github.com/whorl-mr/whorl/internal/rows"
	"github.com/whorl-mr/whorl/internal/storage"
)

// LargeFleet is the size past which not every worker can read every heartbeat:
// that costs the partition the square of the size in rows a second. The first
// live worker then reads them for all and writes the view as one row, the
// digest. It decides nothing. Of those who find it stale, only one at a time reads the heartbeats, since
// a crowd of readers would have the partition throttled, and so keep the digest stale for good.
const LargeFleet = 24

var digestRows = storage.Partition{Table: "fleet", Key: "digest"}

const digestKey = "view"

// digest is the last such row that a worker read.
type digest struct {
	etag string
	view *View
	// changed is when the row was first seen, by this machine's clock.
	changed time.Time
}

// readDigest returns the view in the digest, or nil if this worker should read the heartbeats itself.
func (r *Reader) readDigest(ctx context.Context) (*View, error) {
	if r.size > 0 && (r.size <= LargeFleet || r.reporting) || r.db.Store.Local {
		return nil, nil
	}
	row, err := r.db.Store.Tables.Get(ctx, digestRows, digestKey)
	if errors.Is(err, storage.ErrNotFound) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	if row.ETag != r.digest.etag {
		view := &View{}
		text, err := s2.Decode(nil, row.Value)
		if err == nil {
			_, err = rows.Decode(text, view)
		}
		if err != nil {
			return nil, nil
		}
		r.digest = digest{row.ETag, view, time.Now()}
	}
	view, age := r.digest.view, time.Since(r.digest.changed)
	if r.size == 0 { // a newcomer cannot wait to see the row change. A wrong clock costs it one query, or one lease
		age = r.db.Now().Sub(row.Modified)
	}
	switch {
	case len(view.Workers) <= LargeFleet, view.Leads(r.id):
		return nil, nil
	case age <= 2*view.Period():
		return view, nil
	}
	// Writing the row again shows the others that someone has taken the job on.
	_, err = r.db.Store.Tables.Put(ctx, digestRows, digestKey, row.Value, storage.Condition{ETag: row.ETag})
	if errors.Is(err, storage.ErrConflict) {
		return view, nil
	}
	return nil, err
}

// writeDigest shares a view that this worker has read itself, if the fleet is large or the digest still says that it is.
func (r *Reader) writeDigest(ctx context.Context, view *View) error {
	r.reporting = view.Leads(r.id)
	wasLarge := r.wroteLarge || r.digest.view != nil && len(r.digest.view.Workers) > LargeFleet
	r.wroteLarge, r.digest = len(view.Workers) > LargeFleet, digest{}
	if r.db.Store.Local || !wasLarge && !r.wroteLarge {
		return nil
	}
	err := r.putDigest(ctx, view, math.MaxInt)
	if errors.Is(err, storage.ErrLimit) {
		err = r.putDigest(ctx, view, 1)
	}
	if errors.Is(err, storage.ErrLimit) { // the others then read for themselves
		return r.db.Store.Tables.Delete(ctx, digestRows, digestKey)
	}
	return err
}

// putDigest writes a view without what is only for display, and with so many of each worker's longest-running tasks.
func (r *Reader) putDigest(ctx context.Context, view *View, running int) error {
	brief := *view
	brief.Workers = make([]*Worker, len(view.Workers))
	for i, w := range view.Workers {
		c := *w
		c.Host, c.Started, c.Sent, c.Cached, c.CacheLimit, c.Completed, c.Jobs = "", time.Time{}, time.Time{}, 0, 0, 0, slices.Clone(w.Jobs)
		for k, a := range c.Jobs {
			if len(a.Running) > 0 && a.Running[0].Input != "" {
				a.Running = slices.Clone(a.Running)
				a.Running[0].Input, c.Jobs[k].Running = "", a.Running
			}
			if len(a.Running) > running {
				longestFirst := func(a, b RunningTask) int { return cmp.Compare(b.Elapsed, a.Elapsed) }
				c.Jobs[k].Running = slices.SortedFunc(slices.Values(a.Running), longestFirst)[:running]
			}
		}
		brief.Workers[i] = &c
	}
	row, err := rows.Encode(brief)
	if err == nil {
		_, err = r.db.Store.Tables.Put(ctx, digestRows, digestKey, s2.EncodeBetter(nil, row), storage.Condition{})
	}
	return err
}
