package submit

import (
	"context"
	"fmt"
	"io"
	"sync/atomic"
	"time"
	"unicode/utf8"

	"golang.org/x/sync/errgroup"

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

// upload copies to the store what workers cannot reach, and points the spec at the copies. Undo removes them.
func (d *Draft) upload(ctx context.Context, store *storage.Store) (undo func(), err error) {
	var files []input.File
	var total int64
	eachFile(d.Spec, func(f *input.File) {
		if d.needsCopy(store, f) {
			files, total = append(files, *f), total+f.Size
		}
	})
	// The token keeps two submissions of one id apart.
	prefix, blobs := ledger.UploadPrefix(d.Spec.ID)+rows.Token(), make([]storage.Blob, len(files))
	undo = func() {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), tidyLimit)
		defer cancel()
		for _, blob := range blobs {
			if blob.Name != "" && store.Blobs.Delete(ctx, blob.Name, "") != nil {
				return
			}
		}
	}
	var done atomic.Int64
	group, uploading := errgroup.WithContext(ctx)
	group.SetLimit(parallelUploads)
	for i, f := range files {
		group.Go(func() (err error) {
			blobs[i], err = d.uploadFile(uploading, store, f, fmt.Sprintf("%s-%06d", prefix, i), func(n int64) {
				if d.OnUpload != nil {
					d.OnUpload(done.Add(n), total)
				}
			})
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return undo, err
	}
	next := 0
	eachFile(d.Spec, func(f *input.File) {
		if d.needsCopy(store, f) {
			*f = input.File{Name: f.Name, Blob: blobs[next].Name, Size: f.Size, Version: blobs[next].ETag}
			next++
		}
	})
	return undo, nil
}

func (d *Draft) uploadFile(ctx context.Context, store *storage.Store, f input.File, name string, advance func(int64)) (storage.Blob, error) {
	counter := &countingWriter{advance: advance}
	blob, err := store.Blobs.Put(ctx, name, storage.PutOptions{Durable: true}, func(w io.Writer) error {
		advance(-counter.written) // this may be a second try
		counter.w, counter.written = w, 0
		r, err := d.open(ctx, store, f)
		if err != nil {
			return err
		}
		defer r.Close()
		_, err = io.CopyBuffer(counter, r, make([]byte, min(f.Size+1, copyBuffer)))
		return err
	})
	if err != nil {
		return storage.Blob{}, fmt.Errorf("uploading %s: %w", f.Name, err)
	}
	blob.Name = name
	return blob, nil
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
