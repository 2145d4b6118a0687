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
	// State is empty for the leavings of a submission that never became a job.
	State State `json:"state,omitempty"`
	Blobs int   `json:"blobs"`
	Bytes int64 `json:"bytes"`
}

// GC removes the jobs that ended more than retention ago, with their history and
// stored results. It touches no live job, no published output, and nothing outside Whorl's own names.
func (l *Ledger) GC(ctx context.Context, retention time.Duration, dryRun bool) ([]Removal, error) {
	root := strings.TrimSuffix(JobPrefix(""), "/")
	blobs, err := l.Store.Blobs.List(ctx, root)
	if err != nil {
		return nil, err
	}
	jobs, err := l.List(ctx)
	if err != nil {
		return nil, err
	}
	byJob := map[string][]storage.Blob{}
	for _, b := range blobs {
		id, _, _ := strings.Cut(b.Name[len(root):], "/")
		if _, _, staged := parseBlob(id, b.Name); staged || strings.HasPrefix(b.Name, UploadPrefix(id)) ||
			strings.HasPrefix(b.Name, JobPrefix(id)+"spec-") {
			byJob[id] = append(byJob[id], b)
		}
	}
	for _, j := range jobs {
		if !j.State.Ended() || l.Now().Sub(j.Changed) < retention {
			delete(byJob, j.ID)
		} else if byJob[j.ID] == nil {
			byJob[j.ID] = []storage.Blob{}
		}
	}
	var removals []Removal
	for _, id := range slices.Sorted(maps.Keys(byJob)) {
		r, err := l.remove(ctx, id, byJob[id], retention, dryRun)
		if err != nil {
			return removals, fmt.Errorf("removing %s: %w", id, err)
		}
		if r != nil {
			removals = append(removals, *r)
		}
	}
	return removals, nil
}

func (l *Ledger) remove(ctx context.Context, id string, blobs []storage.Blob, retention time.Duration, dryRun bool) (*Removal, error) {
	r := &Removal{ID: id, Blobs: len(blobs)}
	names := make([]string, len(blobs))
	var newest time.Time
	for i, b := range blobs {
		if names[i], r.Bytes = b.Name, r.Bytes+b.Size; b.Modified.After(newest) {
			newest = b.Modified
		}
	}
	job, err := l.Job(ctx, id)
	switch {
	case errors.Is(err, ErrNoJob) && l.Now().Sub(newest) < max(retention, uploadGrace):
		return nil, nil
	case errors.Is(err, ErrNoJob):
	case err != nil:
		return nil, err
	case !job.State.Ended() || l.Now().Sub(job.Changed) < retention && !job.Removed:
		return nil, nil
	default:
		r.State = job.State
	}
	if dryRun {
		return r, nil
	}
	if job != nil {
		// This swap is what a concurrent resume either beats or loses to.
		doomed := *job
		doomed.Removed = true
		if err := l.Swap(ctx, job, &doomed); errors.Is(err, ErrStale) {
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
		func() error { return l.Store.Tables.Delete(ctx, FleetRows, LiveKey+id) },
		func() error { return rows.DeleteRange(ctx, l.Store.Tables, jobRows(id), "", "") },
		func() error { return l.Store.Tables.Delete(ctx, indexRows, id) },
	} {
		if err := remove(); err != nil {
			return nil, err
		}
	}
	return r, nil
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
