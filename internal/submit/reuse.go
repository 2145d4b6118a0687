package submit

import (
	"context"
	"errors"
	"io"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/whorl-mr/whorl/internal/rows"
	"github.com/whorl-mr/whorl/internal/storage"
	"github.com/whorl-mr/whorl/runtime/ledger"
)

// A local file's upload is kept for later jobs, as the blob uploads/HASH-TOKEN, until gc removes it.
// Two kinds of mark keep gc and a submitter from crossing: each writes its own, and then looks for the other's.
const (
	keptPrefix = storage.Container + "/uploads/"
	// useMark ends the name of a list of the hashes that a job needs. It is among the job's own uploads, and goes with them.
	useMark = ".uses"
	// doomMark, after an upload's name, says that gc may be about to delete it. No new job uses it from then on.
	doomMark = ".doomed"
)

func keptName(hash string) string { return keptPrefix + hash + "-" + rows.Token() }

func hashOf(kept storage.Blob) string {
	hash, _, _ := strings.Cut(strings.TrimPrefix(kept.Name, keptPrefix), "-")
	return hash
}

// findUploaded hashes the local files among transfers, and gives a blob to each whose content the store has.
func (d *Draft) findUploaded(ctx context.Context, store *storage.Store, prefix string, transfers []*transfer) error {
	files := slices.DeleteFunc(slices.Clone(transfers), func(t *transfer) bool {
		return store.Local || t.file.Path == "" || d.spools[t.file.Path] != nil
	})
	if len(files) == 0 {
		return nil
	}
	hashes := make([]string, len(files))
	err := inParallel(ctx, files, func(ctx context.Context, i int, t *transfer) (err error) {
		t.hash, err = t.copyTo(ctx, io.Discard)
		hashes[i] = t.hash
		return err
	})
	if err != nil {
		return err
	}
	_, err = store.Blobs.Put(ctx, prefix+useMark, storage.PutOptions{Durable: true}, storage.Bytes([]byte(strings.Join(hashes, "\n"))))
	if err != nil {
		return err
	}
	kept, doomed, err := listKept(ctx, store)
	if err != nil {
		return err
	}
	usable := map[string]storage.Blob{}
	for _, b := range kept {
		if !doomed[b.Name] {
			usable[hashOf(b)] = b
		}
	}
	for _, t := range files {
		if b := usable[t.hash]; b.Size == t.file.Size {
			t.blob = b
		}
	}
	return nil
}

// listKept returns the uploads that are kept, and the names that have a doomMark.
func listKept(ctx context.Context, store *storage.Store) (kept []storage.Blob, doomed map[string]bool, err error) {
	all, err := store.Blobs.List(ctx, keptPrefix)
	doomed = map[string]bool{}
	for _, b := range all {
		if name, isMark := strings.CutSuffix(b.Name, doomMark); isMark {
			doomed[name] = true
		} else {
			kept = append(kept, b)
		}
	}
	return kept, doomed, err
}

// GCUploads removes the kept uploads that are older than retention and that no job needs,
// and returns them. In a dry run, it takes the jobs of gone for removed.
func GCUploads(ctx context.Context, db *ledger.Ledger, retention time.Duration, gone []ledger.Removal, dryRun bool) ([]storage.Blob, error) {
	blobs := db.Store.Blobs
	kept, doomed, err := listKept(ctx, db.Store)
	if err != nil {
		return nil, err
	}
	old := slices.DeleteFunc(slices.Clone(kept), func(b storage.Blob) bool { return db.Now().Sub(b.Modified) < retention })
	if dryRun {
		return unneeded(ctx, blobs, old, gone)
	}
	old, err = unneeded(ctx, blobs, old, nil)
	if err != nil {
		return nil, err
	}
	err = inParallel(ctx, old, func(ctx context.Context, _ int, b storage.Blob) error {
		_, err := blobs.Put(ctx, b.Name+doomMark, storage.PutOptions{}, storage.Bytes(nil))
		return err
	})
	if err != nil {
		return nil, err
	}
	old, err = unneeded(ctx, blobs, old, nil)
	if err != nil {
		return nil, err
	}
	// The marks of uploads that have gone were left by a gc that was killed.
	for _, b := range kept {
		delete(doomed, b.Name)
	}
	for _, b := range old {
		doomed[b.Name] = true
	}
	return old, inParallel(ctx, slices.Collect(maps.Keys(doomed)), func(ctx context.Context, _ int, name string) error {
		if err := blobs.Delete(ctx, name, ""); err != nil {
			return err
		}
		return blobs.Delete(ctx, name+doomMark, "")
	})
}

// unneeded returns those of uploads that no job's useMark names, leaving the jobs of gone aside.
func unneeded(ctx context.Context, blobs storage.Blobs, uploads []storage.Blob, gone []ledger.Removal) ([]storage.Blob, error) {
	if len(uploads) == 0 {
		return nil, nil
	}
	all, err := blobs.List(ctx, strings.TrimSuffix(ledger.JobPrefix(""), "/"))
	if err != nil {
		return nil, err
	}
	needed := map[string]bool{}
	for _, b := range all {
		ofJob := func(r ledger.Removal) bool { return strings.HasPrefix(b.Name, ledger.UploadPrefix(r.ID)) }
		if !strings.HasSuffix(b.Name, useMark) || slices.ContainsFunc(gone, ofJob) {
			continue
		}
		hashes, err := storage.ReadAll(ctx, blobs, b.Name)
		if err != nil && !errors.Is(err, storage.ErrNotFound) {
			return nil, err
		}
		for hash := range strings.FieldsSeq(string(hashes)) {
			needed[hash] = true
		}
	}
	return slices.DeleteFunc(uploads, func(b storage.Blob) bool { return needed[hashOf(b)] }), nil
}
