package ledger

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/whorl-mr/whorl/internal/rows"
	"github.com/whorl-mr/whorl/internal/storage"
)

// Live is a job's listing: the row by which workers find it. It stands until the job is retired.
//
// Every listing is written once, under a key of its own, so a job may have several. With one key for
// each job, a delete or a write that reached the store late could hide a job that had been resumed since.
type Live struct {
	Header
	Nonce     string    `json:"nonce"`
	Submitted time.Time `json:"submitted"`
	// Output is the job's destination, which no other live job may overlap.
	Output string `json:"output,omitempty"`
	// Cancel asks the workers to cancel the job, if it is still in this Epoch.
	Cancel bool `json:"cancel,omitempty"`
	Epoch  int  `json:"epoch,omitempty"`
}

// listingMark stands between the job's id and a token in a listing's key. It sorts before every character of an id.
const listingMark = "!"

// LatestListings keeps the latest listing of each job, and sorts them by id.
func LatestListings(listings []Live) []Live {
	slices.SortFunc(listings, func(a, b Live) int {
		order := cmp.Or(cmp.Compare(a.ID, b.ID), b.Submitted.Compare(a.Submitted), b.Epoch-a.Epoch)
		if order == 0 && a.Cancel != b.Cancel {
			if a.Cancel {
				return -1
			}
			return 1
		}
		return order
	})
	return slices.CompactFunc(listings, func(a, b Live) bool { return a.ID == b.ID })
}

// listings returns the latest listing of each live job.
func (l *Ledger) listings(ctx context.Context) ([]Live, error) {
	found, err := rows.Query[Live](ctx, l.Store.Tables, FleetRows, LiveKey, LiveKey+"~")
	return LatestListings(found), err
}

// listingsOf returns the bounds of the keys of one job's listings.
func listingsOf(id string) (from, to string) { return LiveKey + id, LiveKey + id + listingMark + "~" }

func (l *Ledger) list(ctx context.Context, live Live) error {
	return rows.Put(storage.Notifying(ctx), l.Store.Tables, FleetRows, LiveKey+live.ID+listingMark+rows.Token(), live, storage.Condition{})
}

// listAgain lists a job as its row has it.
func (l *Ledger) listAgain(ctx context.Context, job *Job, cancel bool) error {
	var sub submission
	if err := rows.Get(ctx, l.Store.Tables, jobRows(job.ID), specKey, &sub); err != nil {
		return err
	}
	sub.Header, sub.Epoch, sub.Cancel = job.Header, job.Epoch, cancel
	return l.list(ctx, sub.Live)
}

// unlist removes the listings of one submission.
func (l *Ledger) unlist(ctx context.Context, id, nonce string) error {
	return l.unlistIf(ctx, id, func(live Live) (bool, error) { return live.Nonce == nonce, nil })
}

// unlistIf removes the job's listings that are stale. It reads them before it asks, so a listing that is written meanwhile stays.
func (l *Ledger) unlistIf(ctx context.Context, id string, isStale func(Live) (bool, error)) error {
	from, to := listingsOf(id)
	found, err := l.Store.Tables.Query(ctx, FleetRows, from, to)
	if err != nil {
		return err
	}
	var keys []string
	for _, row := range found {
		var live Live
		if _, err := rows.Decode(row.Value, &live); err != nil {
			return err
		}
		stale, err := isStale(live)
		if err != nil {
			return err
		}
		if stale {
			keys = append(keys, row.Key)
		}
	}
	return rows.Delete(ctx, l.Store.Tables, FleetRows, keys)
}

// unlistEnded removes the listings of a job that has ended. One of a later run stays if the job row has changed too.
func (l *Ledger) unlistEnded(ctx context.Context, job *Job) error {
	return l.unlistIf(ctx, job.ID, func(live Live) (bool, error) {
		if live.Nonce == job.Nonce && live.Epoch <= job.Epoch {
			return true, nil
		}
		now, err := l.Refresh(ctx, job)
		if errors.Is(err, ErrNoJob) { // it may be a new submission that has no row yet
			return false, nil
		}
		return now == job, err
	})
}

// Relist lists a job that has not ended, should its listing be missing.
func (l *Ledger) Relist(ctx context.Context, job *Job) error {
	if job == nil || job.State.Ended() {
		return nil
	}
	from, to := listingsOf(job.ID)
	found, err := rows.Query[Live](ctx, l.Store.Tables, FleetRows, from, to)
	if err != nil || slices.ContainsFunc(found, func(live Live) bool { return live.Nonce == job.Nonce && live.Epoch >= job.Epoch }) {
		return err
	}
	return l.listAgain(ctx, job, false)
}
