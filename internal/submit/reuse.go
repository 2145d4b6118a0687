package submit

import (
	"context"
	"io"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/whorl-mr/whorl/internal/rows"
	"github.com/whorl-mr/whorl/internal/storage"
	"github.com/whorl-mr/whorl/runtime/ledger"
)

const (
	// A local file's upload is kept for later jobs, as the shared blob uploads/HASH-TOKEN, until gc removes it.
	keptPrefix = storage.Container + "/uploads/"
	// useMark ends the name of a list of the hashes that a job needs. It is among the job's own uploads, and goes with them.
	useMark = ".uses"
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
	kept, err := ledger.New(store).ListShared(ctx, keptPrefix)
	if err != nil {
		return err
	}
	usable := map[string]storage.Blob{}
	for _, b := range kept {
		usable[hashOf(b)] = b
	}
	for _, t := range files {
		if b := usable[t.hash]; b.Size == t.file.Size {
			t.blob = b
		}
	}
	return nil
}

// GCUploads removes the kept uploads that are older than retention and that no job needs,
// and returns them. It takes the jobs of gone for removed.
func GCUploads(ctx context.Context, db *ledger.Ledger, retention time.Duration, gone []ledger.Removal, dryRun bool) ([]storage.Blob, error) {
	return db.GCShared(ctx, keptPrefix, dryRun, func(kept []storage.Blob) ([]storage.Blob, error) {
		needed, err := neededHashes(ctx, db, gone)
		if err != nil {
			return nil, err
		}
		return slices.DeleteFunc(kept, func(b storage.Blob) bool { return needed[hashOf(b)] || db.Now().Sub(b.Modified) < retention }), nil
	})
}

// neededHashes reads the use marks of all jobs but those of gone.
func neededHashes(ctx context.Context, db *ledger.Ledger, gone []ledger.Removal) (map[string]bool, error) {
	byJob, err := db.BlobsByJob(ctx, gone)
	needed := map[string]bool{}
	for _, b := range slices.Concat(slices.Collect(maps.Values(byJob))...) {
		if !strings.HasSuffix(b.Name, useMark) {
			continue
		}
		hashes, err := storage.ReadAll(ctx, db.Store.Blobs, b.Name)
		if storage.UnlessMissing(err) != nil {
			return nil, err
		}
		for hash := range strings.FieldsSeq(string(hashes)) {
			needed[hash] = true
		}
	}
	return needed, err
}
