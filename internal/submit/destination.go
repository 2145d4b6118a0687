package submit

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/cenkalti/backoff/v4"

	"github.com/whorl-mr/whorl/internal/output"
	"github.com/whorl-mr/whorl/internal/rows"
	"github.com/whorl-mr/whorl/internal/storage"
	"github.com/whorl-mr/whorl/runtime/fleet"
	"github.com/whorl-mr/whorl/runtime/ledger"
)

// lockLease is how long a submitter that has died holds up the others who name its destination.
const lockLease = 30 * time.Second

// lockRows has a row for each submitter that is between checking its destination and listing its job as live.
var lockRows = storage.Partition{Table: "fleet", Key: "destinations"}

// lockDestination waits until no other submitter holds a destination that overlaps dest.
//
// A submitter writes its row and then reads all rows, so of two that race at
// least one sees the other. That one withdraws, and tries again after a random pause.
func lockDestination(ctx context.Context, tables storage.Tables, dest string) (unlock func(), err error) {
	if dest == "" {
		return func() {}, nil
	}
	key := rows.Token()
	unlock = func() {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), tidyLimit)
		defer cancel()
		_ = tables.Delete(ctx, lockRows, key) // else its lease runs out
	}
	pauses := backoff.NewExponentialBackOff(backoff.WithInitialInterval(20*time.Millisecond), backoff.WithMaxInterval(time.Second))
	return unlock, backoff.Retry(func() error {
		held, err := tryLock(ctx, tables, key, dest)
		if held {
			return nil
		}
		unlock()
		if err != nil {
			return backoff.Permanent(err)
		}
		return fmt.Errorf("other jobs are being submitted with the destination %s; choose another, or try again", dest)
	}, backoff.WithContext(pauses, ctx))
}

func tryLock(ctx context.Context, tables storage.Tables, key, dest string) (held bool, err error) {
	if _, err := tables.Put(ctx, lockRows, key, []byte(dest), storage.Condition{}); err != nil {
		return false, err
	}
	locks, err := tables.Query(ctx, lockRows, "", "")
	own := slices.IndexFunc(locks, func(row storage.Row) bool { return row.Key == key })
	if err != nil || own < 0 {
		return false, err
	}
	var expired []string
	for i, lock := range locks {
		switch {
		case locks[own].Modified.Sub(lock.Modified) > lockLease: // both times are the store's
			expired = append(expired, lock.Key)
		case i != own && output.Overlap(dest, string(lock.Value)):
			return false, nil
		}
	}
	err = rows.Delete(ctx, tables, lockRows, expired)
	return err == nil, err
}

// BusyError reports a destination that overlaps that of a job which has not ended.
type BusyError struct{ Dest, Job string }

func (e *BusyError) Error() string {
	return fmt.Sprintf("the destination %s is in use by job %s, which has not ended", e.Dest, e.Job)
}

// checkFree returns a *BusyError if a live job other than id publishes at, above or below dest.
func checkFree(ctx context.Context, db *ledger.Ledger, dest, id string) error {
	view, err := fleet.Read(ctx, db)
	if err != nil {
		return err
	}
	for _, live := range view.Jobs {
		if live.ID == id || live.Output == "" || !output.Overlap(dest, live.Output) {
			continue
		}
		// A job stays listed for a moment after it has ended.
		switch job, err := db.Job(ctx, live.ID); {
		case err != nil && !errors.Is(err, ledger.ErrNoJob):
			return err
		case err != nil || !job.State.Ended():
			return &BusyError{dest, live.ID}
		}
	}
	return nil
}

// ErrBusy matches every BusyError.
var ErrBusy = errors.New("the destination belongs to a job that has not ended")

// Is makes the error an ErrBusy.
func (*BusyError) Is(target error) bool { return target == ErrBusy }
