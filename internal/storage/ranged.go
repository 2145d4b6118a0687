package storage

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"io"
)

// One connection to a distant store carries about 60 MB/s, so a large range is read in pieces, several at once.
const (
	// GetRange makes small pieces, since its caller waits for them all.
	parallelPieces        = 8
	leastPiece, mostPiece = 1 << 20, 4 << 20
	// Stream makes large ones, since each request costs money and the store's time.
	streamPiece   = 8 << 20
	mostReadAhead = 4 * streamPiece
)

type readAheadKey struct{}

// WithReadAhead returns a context in which Stream holds at most so many bytes that it has read ahead.
func WithReadAhead(ctx context.Context, bytes int64) context.Context {
	return context.WithValue(ctx, readAheadKey{}, min(bytes, mostReadAhead))
}

// ReadAhead returns how many bytes Stream may read ahead.
func ReadAhead(ctx context.Context) int64 {
	if bytes, ok := ctx.Value(readAheadKey{}).(int64); ok {
		return bytes
	}
	return mostReadAhead
}

// GetRange is Blobs.Get for a range that the caller will hold whole, of a blob that never changes.
func GetRange(ctx context.Context, blobs Blobs, name string, offset, length int64) (io.ReadCloser, error) {
	size := min(max(length/parallelPieces+1, leastPiece), mostPiece)
	return getPieces(ctx, blobs, name, "", offset, length, size, parallelPieces)
}

// Stream is Blobs.Get for a range of any known length. Give it the ETag unless
// the blob never changes, or its pieces may be of different versions.
func Stream(ctx context.Context, blobs Blobs, name, etag string, offset, length int64) (io.ReadCloser, error) {
	return getPieces(ctx, blobs, name, etag, offset, length, streamPiece, ReadAhead(ctx)/streamPiece)
}

// getPieces reads a range in pieces of some size, so many at once.
func getPieces(ctx context.Context, blobs Blobs, name, etag string, offset, length, size, atOnce int64) (io.ReadCloser, error) {
	if b, ok := blobs.(reliableBlobs); !ok || b.resender == nil || length <= 2*size || atOnce < 2 {
		return blobs.Get(ctx, name, etag, offset, length)
	}
	ctx, cancel := context.WithCancel(ctx)
	r := &pieces{next: make(chan chan piece, atOnce-1), cancel: cancel}
	go func() {
		defer close(r.next)
		for at, end := offset, offset+length; at < end && ctx.Err() == nil; at += size {
			arrived := make(chan piece, 1)
			r.next <- arrived
			go func() { arrived <- readPiece(ctx, blobs, name, etag, at, min(size, end-at)) }()
		}
		r.end = cmp.Or(ctx.Err(), io.EOF)
	}()
	// As with Get, a blob that is missing is an error here and now.
	if _, err := r.Read(nil); err != nil && !errors.Is(err, io.EOF) {
		return nil, errors.Join(err, r.Close())
	}
	return r, nil
}

// piece is some bytes of a blob, and the error that follows them: io.EOF if the blob ends there.
type piece struct {
	data []byte
	err  error
}

func readPiece(ctx context.Context, blobs Blobs, name, etag string, offset, length int64) piece {
	body, err := blobs.Get(ctx, name, etag, offset, length)
	if err != nil {
		return piece{nil, err}
	}
	defer body.Close()
	data := bytes.NewBuffer(make([]byte, 0, length+bytes.MinRead))
	n, err := data.ReadFrom(body)
	if err == nil && n < length {
		err = io.EOF
	}
	return piece{data.Bytes(), err}
}

// pieces reads them in order.
type pieces struct {
	piece
	next   chan chan piece
	cancel context.CancelFunc
	// end is why next has been closed.
	end error
}

func (r *pieces) Read(p []byte) (int, error) {
	for len(r.data) == 0 && r.err == nil {
		if arrived, ok := <-r.next; ok {
			r.piece = <-arrived
		} else {
			r.err = r.end
		}
	}
	if len(r.data) == 0 {
		return 0, r.err
	}
	n := copy(p, r.data)
	r.data = r.data[n:]
	return n, nil
}

func (r *pieces) Close() error {
	r.cancel()
	for range r.next { // lets the goroutine that fills it end
	}
	return nil
}
