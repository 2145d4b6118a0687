package ledger

import (
	"context"
	"io"
	"path/filepath"
	"strings"
	"testing"

	"github.com/whorl-mr/whorl/internal/storage"
	"github.com/whorl-mr/whorl/internal/storage/memory"
)

// A submission finds an unused binary before each of gc's requests in turn.
func TestGCNeverTakesABinaryFromASubmission(t *testing.T) {
	const content = "program"
	ctx := t.Context()
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	hash, err := HashBinary(strings.NewReader(content))
	must(err)
	job := &Header{ID: "job", Binary: &Binary{SHA256: hash}}
	for at := 0; ; at++ {
		account := memory.New(memory.Options{})
		submitter, calls := New(account.Store()), 0
		_, err := submitter.Store.Blobs.Put(ctx, job.Binary.blob(), storage.PutOptions{Tag: hash}, storage.Bytes([]byte(content)))
		must(err)
		collector := New(account.Store(func(_ context.Context, _ memory.Call, do func() error) error {
			if calls++; calls == at+1 {
				if err := submitter.StoreBinary(ctx, job, io.NewSectionReader(strings.NewReader(content), 0, int64(len(content)))); err != nil {
					return err
				}
			}
			return do()
		}))
		removed, err := collector.GCBinaries(ctx, nil, false)
		must(err)
		if calls <= at {
			if left := account.BlobNames(""); len(removed) != 1 || len(left) != 0 {
				t.Errorf("undisturbed, gc removes %v and leaves %v", removed, left)
			}
			return
		}
		if err := submitter.FetchBinary(ctx, job.Binary, filepath.Join(t.TempDir(), "program")); err != nil {
			t.Errorf("submitting before request %d: %v", at, err)
		}
	}
}
