package ledger

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/whorl-mr/whorl/internal/rows"
	"github.com/whorl-mr/whorl/internal/storage"
)

// uploadGrace protects the uploads of a submission that has no job row yet.
const uploadGrace = 24 * time.Hour

// Removal is a job that gc removes, or would.
type Removal struct {
	ID string `json:"id"`
	// State is empty for the uploads of a submission that never became a job.
	State State `json:"state,omitempty"`
	Blobs int   `json:"blobs"`
	Bytes int64 `json:"bytes"`
}

// GCOptions says what GC removes.
type GCOptions struct {
	// Retention is how long a job stays after its last change.
	Retention time.Duration
	// Abandoned, if set, picks jobs that are removed although they have not ended.
	Abandoned func(*Summary) bool
	DryRun    bool
}

func (o GCOptions) due(job *Summary, now time.Time) bool {
	return (job.State.Ended() || o.Abandoned != nil && o.Abandoned(job)) && now.Sub(job.Changed) >= o.Retention
}

// GC removes the jobs that ended long enough ago, with their history and
// stored results. It touches no published output, and nothing outside Whorl's own names.
func (l *Ledger) GC(ctx context.Context, o GCOptions) ([]Removal, error) {
	byJob, err := l.BlobsByJob(ctx, nil)
	if err != nil {
		return nil, err
	}
	jobs, err := l.List(ctx)
	if err != nil {
		return nil, err
	}
	for id, blobs := range byJob {
		byJob[id] = slices.DeleteFunc(blobs, func(b storage.Blob) bool {
			_, _, staged := parseBlob(id, b.Name)
			return !staged && !strings.HasPrefix(b.Name, UploadPrefix(id)) && !strings.HasPrefix(b.Name, JobPrefix(id)+"spec-")
		})
		if len(byJob[id]) == 0 {
			delete(byJob, id)
		}
	}
	for _, j := range jobs {
		if !o.due(&j, l.Now()) {
			delete(byJob, j.ID)
		} else if byJob[j.ID] == nil {
			byJob[j.ID] = []storage.Blob{}
		}
	}
	var removals []Removal
	for _, id := range slices.Sorted(maps.Keys(byJob)) {
		r, err := l.remove(ctx, id, byJob[id], o)
		if err != nil {
			return removals, fmt.Errorf("removing %s: %w", id, err)
		}
		if r != nil {
			removals = append(removals, *r)
		}
	}
	if o.DryRun || len(removals) == 0 {
		return removals, nil
	}
	return removals, l.logRemovals(ctx)
}

func (l *Ledger) remove(ctx context.Context, id string, blobs []storage.Blob, o GCOptions) (*Removal, error) {
	r := &Removal{ID: id, Blobs: len(blobs)}
	names := make([]string, len(blobs))
	var newest time.Time
	for i, b := range blobs {
		names[i], r.Bytes = b.Name, r.Bytes+b.Size
		if b.Modified.After(newest) {
			newest = b.Modified
		}
	}
	job, err := l.Job(ctx, id)
	switch {
	case errors.Is(err, ErrNoJob) && l.Now().Sub(newest) < max(o.Retention, uploadGrace):
		return nil, nil
	case errors.Is(err, ErrNoJob):
	case err != nil:
		return nil, err
	case !o.due(&job.Summary, l.Now()) && !job.Removed:
		return nil, nil
	default:
		r.State = job.State
	}
	if o.DryRun {
		return r, nil
	}
	if job != nil {
		if err := l.markRemoved(ctx, job); errors.Is(err, ErrStale) {
			return nil, nil
		} else if err != nil {
			return nil, err
		}
		partitions := []storage.Partition{job.historyRows(), job.attemptRows()}
		for group := range job.Groups + 1 {
			partitions = append(partitions, job.CommitRows(group))
		}
		for _, p := range partitions {
			if err := rows.DeleteRange(ctx, l.Store.Tables, p, "", ""); err != nil {
				return nil, err
			}
		}
	}
	if err := l.deleteBlobs(ctx, names); err != nil {
		return nil, err
	}
	for _, remove := range []func() error{
		func() error { return l.unlistIf(ctx, id, func(Live) (bool, error) { return true, nil }) },
		func() error { return rows.DeleteRange(ctx, l.Store.Tables, jobRows(id), "", "") },
		func() error { return l.Store.Tables.Delete(ctx, indexRows, id) },
	} {
		if err := remove(); err != nil {
			return nil, err
		}
	}
	return r, nil
}

// markRemoved swaps the job row, so that a resume or a worker's progress at the same time either wins or comes too late.
func (l *Ledger) markRemoved(ctx context.Context, job *Job) error {
	next := *job
	next.Removed = true
	if !job.State.Ended() {
		next.State = Cancelled
	}
	if err := l.Swap(ctx, job, &next); err != nil || job.State.Ended() {
		return err
	}
	return l.Retire(ctx, &next)
}

// DropResult deletes the blobs of a succeeded job's result once it has been delivered. The history stays.
func (l *Ledger) DropResult(ctx context.Context, job *Job) error {
	if job.State != Succeeded {
		return nil
	}
	next := *job
	next.Vars, next.Delivered = maps.Clone(job.Vars), true
	delete(next.Vars, FilesVar)
	if err := l.Swap(ctx, job, &next); errors.Is(err, ErrStale) {
		return nil
	} else if err != nil {
		return err
	}
	return l.sweep(ctx, &next)
}
