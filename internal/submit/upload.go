package submit

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"sync/atomic"
	"time"
	"unicode/utf8"

	"github.com/zeebo/xxh3"

	"github.com/whorl-mr/whorl/internal/async"
	"github.com/whorl-mr/whorl/internal/input"
	"github.com/whorl-mr/whorl/internal/rows"
	"github.com/whorl-mr/whorl/internal/storage"
	"github.com/whorl-mr/whorl/runtime/ledger"
)

const (
	// parallelUploads bounds the files in flight; a large file's blocks go in parallel too.
	parallelUploads = 8
	// tidyLimit bounds the removal of uploads that no job will read. What it leaves, gc takes.
	tidyLimit  = 2 * time.Second
	copyBuffer = 256 << 10
)

// needsCopy reports whether workers cannot read a file where it is. A spec holds only UTF-8.
func (d *Draft) needsCopy(store *storage.Store, f *input.File) bool {
	return f.Private(store) || f.Path != "" && (d.spools[f.Path] != nil || !utf8.ValidString(f.Path))
}

// transfer is a file that workers need a copy of.
type transfer struct {
	file input.File
	open func(context.Context) (io.ReadCloser, error)
	// hash is that of the content, if the copy may serve later jobs too.
	hash string
	blob storage.Blob
}

// upload copies to the store what workers cannot reach, and points the spec at the copies.
// Undo removes those that are this job's alone.
func (d *Draft) upload(ctx context.Context, store *storage.Store) (undo func(), err error) {
	var transfers []*transfer
	eachFile(d.Spec, func(f *input.File) {
		if d.needsCopy(store, f) {
			t := &transfer{file: *f}
			t.open = func(ctx context.Context) (io.ReadCloser, error) { return d.open(ctx, store, t.file) }
			transfers = append(transfers, t)
		}
	})
	// The token keeps two submissions of one id apart.
	prefix := ledger.UploadPrefix(d.Spec.ID) + rows.Token()
	undo = func() {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), tidyLimit)
		defer cancel()
		if len(transfers) > 0 {
			own, _ := store.Blobs.List(ctx, prefix)
			_ = inParallel(ctx, own, func(ctx context.Context, _ int, b storage.Blob) error { return store.Blobs.Delete(ctx, b.Name, "") })
		}
	}
	if err := d.findUploaded(ctx, store, prefix, transfers); err != nil {
		return undo, err
	}
	missing := slices.DeleteFunc(slices.Clone(transfers), func(t *transfer) bool { return t.blob.Name != "" })
	var total int64
	for _, t := range missing {
		total += t.file.Size
	}
	var done atomic.Int64
	advance := func(n int64) {
		if d.OnUpload != nil {
			d.OnUpload(done.Add(n), total)
		}
	}
	err = inParallel(ctx, missing, func(ctx context.Context, i int, t *transfer) error {
		if t.hash != "" {
			return t.upload(ctx, store, keptName(t.hash), advance)
		}
		return t.upload(ctx, store, fmt.Sprintf("%s-%06d", prefix, i), advance)
	})
	if err != nil {
		return undo, err
	}
	next := 0
	eachFile(d.Spec, func(f *input.File) {
		if d.needsCopy(store, f) {
			blob := transfers[next].blob
			*f = input.File{Name: f.Name, Blob: blob.Name, Size: f.Size, Version: blob.ETag}
			next++
		}
	})
	return undo, nil
}

func inParallel[T any](ctx context.Context, items []T, do func(context.Context, int, T) error) error {
	return async.Each(ctx, len(items), parallelUploads, func(ctx context.Context, i int) error { return do(ctx, i, items[i]) })
}

// copyTo writes the file to w, and returns the hash of its content.
func (t *transfer) copyTo(ctx context.Context, w io.Writer) (string, error) {
	r, err := t.open(ctx)
	if err != nil {
		return "", err
	}
	defer r.Close()
	hash := xxh3.New()
	_, err = io.CopyBuffer(io.MultiWriter(hash, w), r, make([]byte, min(t.file.Size+1, copyBuffer)))
	return fmt.Sprintf("%x", hash.Sum128().Bytes()), err
}

func (t *transfer) upload(ctx context.Context, store *storage.Store, name string, advance func(int64)) (err error) {
	counter := &countingWriter{advance: advance}
	// The job pins the ETag, so a copy of this request that lands late must not write the blob again.
	t.blob, err = store.Blobs.Put(ctx, name, storage.PutOptions{If: storage.Condition{Absent: true}, Durable: true}, func(w io.Writer) error {
		advance(-counter.written) // this may be a second try
		counter.w, counter.written = w, 0
		hash, err := t.copyTo(ctx, counter)
		if err == nil && t.hash != "" && hash != t.hash {
			return errors.New("it changed while it was being read; submit the job again once the file is complete")
		}
		return err
	})
	if errors.Is(err, storage.ErrConflict) { // the name is this upload's alone, so such a copy came first
		t.blob, err = store.Blobs.Stat(ctx, name)
	}
	if err != nil {
		return fmt.Errorf("uploading %s: %w", t.file.Name, err)
	}
	t.blob.Name = name
	return nil
}

type countingWriter struct {
	w       io.Writer
	written int64
	advance func(int64)
}

func (c *countingWriter) Write(p []byte) (int, error) {
	n, err := c.w.Write(p)
	c.written += int64(n)
	c.advance(int64(n))
	return n, err
}
