package submit

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/whorl-mr/whorl/internal/output"
	"github.com/whorl-mr/whorl/runtime/fleet"
	"github.com/whorl-mr/whorl/runtime/ledger"
)

// BusyError reports a destination that overlaps that of a job which has not ended.
type BusyError struct{ Dest, Job string }

func (e *BusyError) Error() string {
	return fmt.Sprintf("the destination %s is in use by job %s, which has not ended", e.Dest, e.Job)
}

// Submit uploads what Find found and stores the job. It attaches instead to
// the same job under the same id or, given no id, to the same job that is
// still on its way to the same destination.
func (d *Draft) Submit(ctx context.Context, db *ledger.Ledger) (job *ledger.Job, attached bool, err error) {
	if attached, err = d.Check(ctx, db); err != nil {
		return nil, false, err
	}
	if err := d.storeBinary(ctx, db); err != nil {
		return nil, false, err
	}
	if noteDownload(d.Spec); attached {
		return db.Submit(ctx, d.Spec)
	}
	undo, err := d.upload(ctx, db.Store)
	if err != nil {
		undo()
		return nil, false, err
	}
	// After an error the job may exist all the same, and need its uploads.
	d.sent = true
	if job, attached, err = db.Submit(ctx, d.Spec); attached {
		undo()
	}
	return job, attached, err
}

// Sent reports whether the job may exist although Submit failed.
func (d *Draft) Sent() bool { return d.sent }

// Check says why the job cannot be submitted, or else whether it already has been. It changes nothing in the store.
func (d *Draft) Check(ctx context.Context, db *ledger.Ledger) (exists bool, err error) {
	if d.options.ID != "" {
		switch old, err := db.Spec(ctx, d.Spec.ID); {
		case errors.Is(err, ledger.ErrNoJob):
		case err != nil:
			return false, err
		case old.Fingerprint != d.Spec.Fingerprint:
			return false, fmt.Errorf("%s: %w", d.Spec.ID, ledger.ErrOtherJob)
		default:
			return true, nil
		}
	}
	dest := cmp.Or(d.Spec.Output, d.Spec.Download)
	if dest == "" {
		return false, nil
	}
	err = checkFree(ctx, db, dest, d.Spec.ID)
	if busy, ok := errors.AsType[*BusyError](err); ok && d.options.ID == "" {
		if old, err := db.Spec(ctx, busy.Job); err == nil && old.Fingerprint == d.Spec.Fingerprint {
			d.Spec.ID = old.ID
			return true, nil
		}
	}
	if err != nil {
		return false, err
	}
	return false, output.Check(ctx, db.Store, dest, d.Spec.Overwrite)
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

// Resume continues a failed or cancelled job, unless another has taken its destination meanwhile.
func Resume(ctx context.Context, db *ledger.Ledger, id string) (*ledger.Job, error) {
	job, err := db.Job(ctx, id)
	if err != nil || job.State == ledger.Succeeded {
		return job, err
	}
	spec, err := db.Spec(ctx, id)
	if err != nil {
		return nil, err
	}
	if dest := cmp.Or(spec.Output, spec.Download); dest != "" {
		if err := checkFree(ctx, db, dest, id); err != nil {
			return nil, err
		}
	}
	return db.Resume(ctx, id)
}
