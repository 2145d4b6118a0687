package storage

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/cenkalti/backoff/v4"
)

// resumer reads a range of a blob, asking again for the rest when a body breaks or stands still.
type resumer struct {
	ctx            context.Context
	blobs          reliableBlobs
	name, etag     string
	offset, length int64 // what is still to read
	body           io.ReadCloser
	// cancel ends the body's request, and is nil for a local store. stalls counts how often that was needed.
	cancel func()
	stalls int
	pauses *backoff.ExponentialBackOff // since the last byte arrived
	err    error
}

func (r *resumer) open() (err error) {
	name, etag, offset, length := r.name, r.etag, r.offset, r.length
	r.body, _, err = retry(r.ctx, r.blobs.retrier, request[io.ReadCloser]{
		kind: "download", cost: BlobRead,
		try: func(ctx context.Context) (io.ReadCloser, error) {
			return r.blobs.next.Get(ctx, name, etag, offset, length)
		},
		keep:    func(cancel func()) { r.cancel = cancel },
		discard: func(late io.ReadCloser) { _ = late.Close() }, // it was only opened
	})
	if body, ok := r.body.(Body); ok {
		r.etag = body.ETag
	}
	return err
}

func (r *resumer) Read(p []byte) (int, error) {
	for r.err == nil {
		n, err := r.readBody(p)
		if n > 0 {
			Count(r.ctx, Usage{BytesRead: int64(n)})
			r.offset, r.length, r.pauses = r.offset+int64(n), r.length-int64(n), nil
		}
		if !errors.Is(err, ErrTransient) || r.etag == "" {
			return n, err
		}
		r.err = r.reopen(err)
		if n > 0 {
			return n, nil
		}
	}
	return 0, r.err
}

func (r *resumer) readBody(p []byte) (int, error) {
	if r.cancel == nil || r.etag == "" {
		return r.body.Read(p)
	}
	watchdog := time.AfterFunc(stallLimit<<r.stalls, r.cancel)
	n, err := r.body.Read(p)
	if !watchdog.Stop() && !errors.Is(err, io.EOF) {
		r.stalls++
		err = fmt.Errorf("%w: the download of %s stood still", ErrTransient, r.name)
	}
	return n, err
}

func (r *resumer) reopen(cause error) error {
	_ = r.Close() // it is broken already
	if r.length == 0 {
		return io.EOF
	}
	if r.pauses == nil {
		r.pauses = newPauses()
	}
	if err := r.blobs.pause(r.ctx, r.pauses, cause); err != nil {
		return err
	}
	return r.open()
}

func (r *resumer) Close() error {
	body := r.body
	if body == nil {
		return nil
	}
	r.body, r.err = nil, io.ErrClosedPipe
	if r.cancel != nil {
		defer r.cancel()
	}
	return body.Close()
}
