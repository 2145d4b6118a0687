package submit

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/whorl-mr/whorl/internal/input"
	"github.com/whorl-mr/whorl/internal/output"
	"github.com/whorl-mr/whorl/internal/storage"
	"github.com/whorl-mr/whorl/runtime/ledger"
)

// Submit uploads what Find found and stores the job. It attaches instead to
// the same job under the same id or, given no id, to the same job that is
// still on its way to the same destination.
func (d *Draft) Submit(ctx context.Context, db *ledger.Ledger) (job *ledger.Job, attached bool, err error) {
	undo := func() {}
	if d.hasUploads(db.Store) {
		// The job is checked here too, so that a refusal comes before a long upload.
		attached, err = d.Check(ctx, db)
		if err == nil {
			err = d.storeBinary(ctx, db)
		}
		if err == nil && !attached {
			undo, err = d.upload(ctx, db.Store)
		}
	}
	if err == nil {
		job, attached, err = d.store(ctx, db, attached)
	}
	// After an error the job may exist all the same, and need its uploads.
	if attached || !d.sent {
		undo()
	}
	return job, attached, err
}

func (d *Draft) hasUploads(store *storage.Store) bool {
	has := d.binary != nil
	eachFile(d.Spec, func(f *input.File) { has = has || d.needsCopy(store, f) })
	return has
}

// store stores the job. Unless that is known to exist, it checks the job under
// its destination's lock, so that no other job can pass the same check meanwhile.
func (d *Draft) store(ctx context.Context, db *ledger.Ledger, exists bool) (job *ledger.Job, attached bool, err error) {
	if !exists {
		unlock, err := lockDestination(ctx, db.Store.Tables, d.Spec.Destination())
		if err != nil {
			return nil, false, err
		}
		defer unlock()
		exists, err = d.Check(ctx, db)
		if err != nil {
			return nil, false, err
		}
	}
	noteDownload(d.Spec)
	d.sent = !exists
	return db.Submit(ctx, d.Spec)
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
	dest := d.Spec.Destination()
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
	err = output.Check(ctx, db.Store, dest, d.Spec.Overwrite)
	for _, folder := range d.Program.Outputs { // another tool's parts may lie in these too
		if err == nil && folder != "" && d.Spec.Overwrite {
			err = output.Check(ctx, db.Store, strings.TrimSuffix(dest, "/")+"/"+folder+"/", true)
		}
	}
	return false, err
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
	if dest := spec.Destination(); dest != "" {
		unlock, err := lockDestination(ctx, db.Store.Tables, dest)
		if err != nil {
			return nil, err
		}
		defer unlock()
		if err := checkFree(ctx, db, dest, id); err != nil {
			return nil, err
		}
	}
	return db.Resume(ctx, id)
}
