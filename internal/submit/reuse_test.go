package submit

import (
	"context"
	"io"
	"strings"
	"testing"

	"github.com/whorl-mr/whorl/internal/input"
	"github.com/whorl-mr/whorl/internal/storage"
	"github.com/whorl-mr/whorl/internal/storage/memory"
	"github.com/whorl-mr/whorl/runtime/ledger"
)

// A submission looks for an unused upload before each of gc's requests in turn.
func TestGCNeverTakesAnUploadFromASubmission(t *testing.T) {
	const content = "input"
	ctx, reused := t.Context(), 0
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	for at := 0; ; at++ {
		account := memory.New(memory.Options{})
		store := account.Store()
		file := &transfer{file: input.File{Path: "/file", Size: int64(len(content))}}
		file.open = func(context.Context) (io.ReadCloser, error) { return io.NopCloser(strings.NewReader(content)), nil }
		hash, err := file.copyTo(ctx, io.Discard)
		must(err)
		_, err = store.Blobs.Put(ctx, keptName(hash), storage.PutOptions{}, storage.Bytes([]byte(content)))
		must(err)
		submitted := false
		db := ledger.New(account.Store(func(_ context.Context, call memory.Call, do func() error) error {
			if call.N == at {
				submitted = true
				must(new(Draft).findUploaded(ctx, store, ledger.UploadPrefix("job")+"token", []*transfer{file}))
			}
			return do()
		}))
		_, err = GCUploads(ctx, db, 0, nil, false)
		must(err)
		if !submitted {
			if left := account.Stats().Blobs; left > 0 || reused == 0 {
				t.Errorf("undisturbed, gc leaves %d blobs; %d submissions reused the upload", left, reused)
			}
			return
		}
		if file.blob.Name != "" {
			reused++
			if _, err := store.Blobs.Stat(ctx, file.blob.Name); err != nil {
				t.Errorf("at request %d: %v", at, err)
			}
		}
	}
}
