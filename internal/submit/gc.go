package submit

import (
	"context"
	"time"

	"github.com/whorl-mr/whorl/internal/storage"
	"github.com/whorl-mr/whorl/runtime/figures"
	"github.com/whorl-mr/whorl/runtime/fleet"
	"github.com/whorl-mr/whorl/runtime/ledger"
)

// GCOptions holds the flags of the gc command.
type GCOptions struct {
	// Retention keeps the jobs that ended less than this long ago.
	Retention time.Duration
	// Abandoned also removes the jobs that have no worker, and have not moved for as long as the retention.
	Abandoned bool
	// DryRun lists what would be removed, and removes nothing.
	DryRun bool
}

// Removed is what GC removed, or would.
type Removed struct {
	Jobs     []ledger.Removal
	Binaries []ledger.StoredBinary
	Uploads  []storage.Blob
	// Bytes is the size of them all.
	Bytes int64
}

// GC removes old jobs, and the binaries and uploads that no job needs. It says what it removed also beside an error.
func GC(ctx context.Context, db *ledger.Ledger, o GCOptions) (r Removed, err error) {
	options := ledger.GCOptions{Retention: o.Retention, DryRun: o.DryRun}
	if o.Abandoned {
		view, err := fleet.Read(ctx, db)
		if err != nil {
			return r, err
		}
		options.Abandoned = func(job *ledger.Summary) bool {
			return figures.Snapshot{Job: &ledger.Job{Summary: *job}, Fleet: view}.Waiting() != ""
		}
	}
	r.Jobs, err = db.GC(ctx, options)
	var gone []ledger.Removal
	if o.DryRun { // after a real removal, an id may have been taken again
		gone = r.Jobs
	}
	if err == nil {
		r.Binaries, err = db.GCBinaries(ctx, gone, o.DryRun)
	}
	if err == nil {
		r.Uploads, err = GCUploads(ctx, db, o.Retention, gone, o.DryRun)
	}
	if err == nil && !o.DryRun && db.Store.Sweep != nil {
		err = db.Store.Sweep(ctx)
	}
	for _, job := range r.Jobs {
		r.Bytes += job.Bytes
	}
	for _, binary := range r.Binaries {
		r.Bytes += binary.Bytes
	}
	for _, upload := range r.Uploads {
		r.Bytes += upload.Size
	}
	return r, err
}
