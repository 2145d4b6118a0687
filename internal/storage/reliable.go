package storage

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"math/bits"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/cenkalti/backoff/v4"

	"github.com/whorl-mr/whorl/internal/async"
)

const (
	firstPause = 20 * time.Millisecond
	lastPause  = 1500 * time.Millisecond // with jitter, 0.75 to 2.25 s
	warnAfter  = 3 * time.Second
	warnEvery  = 30 * time.Second
	// stallLimit is how long a download may stand still before the rest is asked for again. It doubles each time.
	stallLimit = 1200 * time.Millisecond
)

// Reliable returns s with ErrTransient retried until the call's context ends, late
// requests sent again unless the store is local, and every try counted on the context's Meter.
//
// A conditional write that lost its reply succeeds if the store still holds
// what it wrote. If someone has replaced that since, it gives ErrConflict
// although it was applied. A retried Send may send twice.
func Reliable(s *Store) *Store {
	if _, ok := s.Blobs.(reliableBlobs); ok {
		return s
	}
	return wrap(s, &retrier{name: s.Name})
}

// Prompt returns s with late requests sent again, but none retried: for a check that should fail at once if the store is not there.
func Prompt(s *Store) *Store { return wrap(s, &retrier{name: s.Name, once: true}) }

func wrap(s *Store, r *retrier) *Store {
	out := *s
	if !s.Local {
		r.resender = &resender{samples: map[string][]sample{}, budget: savedCopies}
	}
	out.Blobs, out.Tables, out.Queues = reliableBlobs{r, s.Blobs}, reliableTables{r, s.Tables}, reliableQueues{r, s.Queues}
	return &out
}

type retryKey struct{}

// OnRetry returns a context whose requests call notify whenever they must wait and try again.
func OnRetry(ctx context.Context, notify func()) context.Context {
	return context.WithValue(ctx, retryKey{}, notify)
}

type retrier struct {
	name   string
	warned atomic.Int64 // when, in Unix nanoseconds
	// resender is nil for a local store.
	resender *resender
	once     bool
}

// retry makes a request until its error is not transient. unsure reports that
// another try or copy of it was sent, and so may have been applied.
func retry[T any](ctx context.Context, r *retrier, req request[T]) (v T, unsure bool, err error) {
	var pauses *backoff.ExponentialBackOff
	var last error
	for {
		Count(ctx, req.cost)
		if r.resender == nil || req.kind == "" {
			v, err = req.try(ctx)
		} else {
			v, unsure, err = race(ctx, r.resender, req)
		}
		switch {
		case errors.Is(err, ErrTransient) && !r.once:
			last = err
		case last != nil && ctx.Err() != nil && errors.Is(err, ctx.Err()):
			// The outage is the cause to report, not only the deadline.
		default:
			return v, unsure || last != nil, err
		}
		if pauses == nil {
			pauses = newPauses()
		}
		if err := r.pause(ctx, pauses, last); err != nil {
			return v, true, err
		}
	}
}

func newPauses() *backoff.ExponentialBackOff {
	return backoff.NewExponentialBackOff(backoff.WithInitialInterval(firstPause),
		backoff.WithMultiplier(2), backoff.WithMaxInterval(lastPause), backoff.WithMaxElapsedTime(0))
}

func (r *retrier) pause(ctx context.Context, pauses *backoff.ExponentialBackOff, cause error) error {
	if ctx.Err() == nil {
		if notify, ok := ctx.Value(retryKey{}).(func()); ok {
			notify()
		}
		now, warned := time.Now().UnixNano(), r.warned.Load()
		if pauses.GetElapsedTime() >= warnAfter && now-warned >= int64(warnEvery) && r.warned.CompareAndSwap(warned, now) {
			slog.WarnContext(ctx, "waiting for storage", "store", r.name, "error", Redact(cause.Error()))
		}
		if async.Sleep(ctx, pauses.NextBackOff()) {
			return nil
		}
	}
	return fmt.Errorf("%w: %w", ctx.Err(), cause)
}

// ask is retry for a plain request.
func ask[T any](ctx context.Context, r *retrier, kind string, cost Usage, try func(context.Context) (T, error)) (T, bool, error) {
	return retry(ctx, r, request[T]{kind: kind, cost: cost, try: try})
}

// do is ask for a request that has no value.
func (r *retrier) do(ctx context.Context, kind string, cost Usage, try func(context.Context) error) (unsure bool, err error) {
	_, unsure, err = ask(ctx, r, kind, cost, func(ctx context.Context) (struct{}, error) { return struct{}{}, try(ctx) })
	return unsure, err
}

// sized names a kind of request by the bytes that it carries, in steps of four times.
func sized(kind string, bytes int) string { return kind + strconv.Itoa(bits.Len(uint(bytes>>15))/2) }

// upload is what the requests of one Put share.
type upload struct {
	*retrier
	// sent says that the driver uses Send, which has counted its requests.
	sent, unsure atomic.Bool
}

type uploadKey struct{}

// Send makes one of the requests of a driver's Blobs.Put, which carries so many bytes. Under Reliable it is
// retried and sent again by itself, so that no upload starts over for one part. Calls of try may overlap, and outlast Send.
func Send[T any](ctx context.Context, bytes int, try func(context.Context) (T, error)) (T, error) {
	u, ok := ctx.Value(uploadKey{}).(*upload)
	if !ok {
		return try(ctx)
	}
	v, unsure, err := ask(ctx, u.retrier, sized("upload", bytes), BlobWrite, try)
	u.sent.Store(true)
	if unsure {
		u.unsure.Store(true)
	}
	return v, err
}

type reliableBlobs struct {
	*retrier
	next Blobs
}

func (b reliableBlobs) Put(ctx context.Context, name string, opt PutOptions, write func(io.Writer) error) (Blob, error) {
	u, opt := &upload{retrier: b.retrier}, tagged(opt)
	blob, unsure, err := ask(context.WithValue(ctx, uploadKey{}, u), b.retrier, "", Usage{}, func(ctx context.Context) (Blob, error) {
		blob, err := b.next.Put(ctx, name, opt, write)
		if !u.sent.Load() {
			Count(ctx, BlobWrite)
		}
		return blob, err
	})
	blob, err = b.recognise(ctx, name, opt, blob, unsure || u.unsure.Load(), err)
	Count(ctx, Usage{BytesWritten: blob.Size})
	return blob, err
}

func (b reliableBlobs) Copy(ctx context.Context, name, from string, opt PutOptions) (Blob, error) {
	opt = tagged(opt)
	blob, unsure, err := ask(ctx, b.retrier, "copy", BlobWrite, func(ctx context.Context) (Blob, error) { return b.next.Copy(ctx, name, from, opt) })
	return b.recognise(ctx, name, opt, blob, unsure, err)
}

// tagged gives a conditional write a tag by which to recognise it.
func tagged(opt PutOptions) PutOptions {
	if opt.Tag == "" && opt.If != (Condition{}) {
		opt.Tag = rand.Text()
	}
	return opt
}

// recognise turns a conflict into a success if the write has only met itself.
func (b reliableBlobs) recognise(ctx context.Context, name string, opt PutOptions, blob Blob, unsure bool, err error) (Blob, error) {
	if !unsure || !errors.Is(err, ErrConflict) || opt.Tag == "" {
		return blob, err
	}
	switch found, statErr := b.Stat(ctx, name); {
	case statErr == nil && found.Tag == opt.Tag:
		return found, nil
	case statErr != nil && !errors.Is(statErr, ErrNotFound):
		return Blob{}, statErr
	}
	return Blob{}, err
}

func (b reliableBlobs) Get(ctx context.Context, name, etag string, offset, length int64) (io.ReadCloser, error) {
	r := &resumer{ctx: ctx, blobs: b, name: name, etag: etag, offset: offset, length: length}
	if err := r.open(); err != nil {
		return nil, err
	}
	return r, nil
}

func (b reliableBlobs) Stat(ctx context.Context, name string) (Blob, error) {
	blob, _, err := ask(ctx, b.retrier, "blob", BlobRead, func(ctx context.Context) (Blob, error) { return b.next.Stat(ctx, name) })
	return blob, err
}

func (b reliableBlobs) List(ctx context.Context, prefix string) ([]Blob, error) {
	blobs, _, err := ask(ctx, b.retrier, "list", BlobWrite, func(ctx context.Context) ([]Blob, error) { return b.next.List(ctx, prefix) })
	return blobs, err
}

func (b reliableBlobs) Delete(ctx context.Context, name, etag string) error {
	_, err := b.do(ctx, "blob", BlobRead, func(ctx context.Context) error { return b.next.Delete(ctx, name, etag) })
	return err
}

type reliableTables struct {
	*retrier
	next Tables
}

func (t reliableTables) Get(ctx context.Context, p Partition, key string) (Row, error) {
	row, _, err := ask(ctx, t.retrier, "row", TableCall, func(ctx context.Context) (Row, error) { return t.next.Get(ctx, p, key) })
	return row, err
}

func (t reliableTables) Query(ctx context.Context, p Partition, from, to string) ([]Row, error) {
	rows, _, err := ask(ctx, t.retrier, "query "+p.Table, TableCall, func(ctx context.Context) ([]Row, error) { return t.next.Query(ctx, p, from, to) })
	return rows, err
}

func (t reliableTables) Put(ctx context.Context, p Partition, key string, value []byte, cond Condition) (string, error) {
	etag, unsure, err := ask(ctx, t.retrier, sized("put", len(value)), TableCall, func(ctx context.Context) (string, error) { return t.next.Put(ctx, p, key, value, cond) })
	if !unsure || !errors.Is(err, ErrConflict) {
		return etag, err
	}
	switch row, getErr := t.Get(ctx, p, key); {
	case getErr == nil && bytes.Equal(row.Value, value):
		return row.ETag, nil
	case getErr != nil && !errors.Is(getErr, ErrNotFound):
		return "", getErr
	}
	return "", err
}

func (t reliableTables) Delete(ctx context.Context, p Partition, keys ...string) error {
	if len(keys) == 0 {
		return nil
	}
	_, err := t.do(ctx, "delete", TableCall, func(ctx context.Context) error { return t.next.Delete(ctx, p, keys...) })
	return err
}

type reliableQueues struct {
	*retrier
	next Queues
}

func (q reliableQueues) Send(ctx context.Context, queue string, body []byte) error {
	// A copy is a second message, whose tasks another worker may run too, so a reply that is only a little late gets none.
	_, _, err := retry(ctx, q.retrier, request[struct{}]{
		kind: "queue", cost: QueueCall, soonest: firstCopy,
		try: func(ctx context.Context) (struct{}, error) { return struct{}{}, q.next.Send(ctx, queue, body) },
	})
	return err
}

func (q reliableQueues) Receive(ctx context.Context, queue string, n int, hide time.Duration) ([]Message, error) {
	messages, _, err := retry(ctx, q.retrier, request[[]Message]{
		kind: "queue", cost: QueueCall,
		try: func(ctx context.Context) ([]Message, error) { return q.next.Receive(ctx, queue, n, hide) },
		discard: func(late []Message) {
			for _, m := range late {
				_ = q.next.Release(ctx, queue, m) // else it shows again after hide
			}
		},
	})
	return messages, err
}

func (q reliableQueues) Release(ctx context.Context, queue string, m Message) error {
	return q.spend(ctx, func(ctx context.Context) error { return q.next.Release(ctx, queue, m) })
}

func (q reliableQueues) Delete(ctx context.Context, queue string, m Message) error {
	return q.spend(ctx, func(ctx context.Context) error { return q.next.Delete(ctx, queue, m) })
}

// spend retries a call that uses up a receipt, which an earlier try may have done.
func (q reliableQueues) spend(ctx context.Context, try func(context.Context) error) error {
	unsure, err := q.do(ctx, "queue", QueueCall, try)
	if unsure && errors.Is(err, ErrNotFound) {
		return nil
	}
	return err
}

func (q reliableQueues) Length(ctx context.Context, queue string) (int, error) {
	n, _, err := ask(ctx, q.retrier, "queue", QueueCall, func(ctx context.Context) (int, error) { return q.next.Length(ctx, queue) })
	return n, err
}
