package ledger

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/whorl-mr/whorl/internal/async"
	"github.com/whorl-mr/whorl/internal/rows"
	"github.com/whorl-mr/whorl/internal/storage"
)

// Jobs share two kinds of blob: shipped binaries and uploaded input. Marks keep gc from deleting one that a
// submitter counts on. The submitter writes a use mark among its job's uploads, and then looks for doom marks.
// Gc writes a doom mark, and then looks for use marks. So at least one of them sees the other.

// doomMark, after a shared blob's name, says that gc may be about to delete it.
const doomMark = ".doomed"

// ListShared returns the shared blobs under a prefix that no gc is about to delete.
func (l *Ledger) ListShared(ctx context.Context, prefix string) ([]storage.Blob, error) {
	blobs, err := l.Store.Blobs.List(ctx, prefix)
	doomed := map[string]bool{}
	for _, b := range blobs {
		if name, _, isMark := strings.Cut(b.Name, doomMark); isMark {
			doomed[name], doomed[b.Name] = true, true
		}
	}
	return slices.DeleteFunc(blobs, func(b storage.Blob) bool { return doomed[b.Name] }), err
}

// GCShared removes the shared blobs under a prefix that unused picks by the use marks, and returns them.
func (l *Ledger) GCShared(ctx context.Context, prefix string, dryRun bool, unused func([]storage.Blob) ([]storage.Blob, error)) (_ []storage.Blob, err error) {
	store := l.Store.Blobs
	all, err := store.List(ctx, prefix)
	var blobs []storage.Blob
	var marks []string
	for _, b := range all {
		if !strings.Contains(b.Name, doomMark) {
			blobs = append(blobs, b)
		} else if l.Now().Sub(b.Modified) > uploadGrace { // its gc died
			marks = append(marks, b.Name)
		}
	}
	if err == nil && len(blobs) > 0 {
		blobs, err = unused(blobs)
	}
	if err != nil || dryRun {
		return blobs, err
	}
	defer func() { err = errors.Join(err, l.deleteBlobs(ctx, marks)) }()
	ownMark := doomMark + "-" + rows.Token()
	for _, b := range blobs {
		marks = append(marks, b.Name+ownMark)
	}
	err = async.Each(ctx, len(blobs), parallelDeletes, func(ctx context.Context, i int) error {
		_, err := store.Put(ctx, blobs[i].Name+ownMark, storage.PutOptions{}, storage.Bytes(nil))
		return err
	})
	if err == nil && len(blobs) > 0 {
		blobs, err = unused(blobs)
	}
	if err != nil {
		return nil, err
	}
	err = async.Each(ctx, len(blobs), parallelDeletes, func(ctx context.Context, i int) error {
		err := store.Delete(ctx, blobs[i].Name, blobs[i].ETag)
		if err != nil {
			blobs[i] = storage.Blob{}
		}
		if errors.Is(err, storage.ErrConflict) { // a submitter has stored it again
			return nil
		}
		return err
	})
	return slices.DeleteFunc(blobs, func(b storage.Blob) bool { return b.Name == "" }), err
}

// BlobsByJob lists the blobs of all jobs but those of gone, by the job's id.
func (l *Ledger) BlobsByJob(ctx context.Context, gone []Removal) (map[string][]storage.Blob, error) {
	root := strings.TrimSuffix(JobPrefix(""), "/")
	blobs, err := l.Store.Blobs.List(ctx, root)
	byJob := map[string][]storage.Blob{}
	for _, b := range blobs {
		id, _, _ := strings.Cut(b.Name[len(root):], "/")
		byJob[id] = append(byJob[id], b)
	}
	for _, r := range gone {
		delete(byJob, r.ID)
	}
	return byJob, err
}
