package memory

import (
	"bytes"
	"cmp"
	"context"
	"io"
	"slices"
	"strconv"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/whorl-mr/whorl/internal/storage"
)

// A blob's data is never changed in place, so readers and copies share it.
type blob struct {
	storage.Blob
	data []byte
}

// Drop loses a blob without making a call, and reports whether there was one.
func (a *Account) Drop(name string) bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.blobs.remove(name)
}

// Corrupt flips one bit of a blob, keeping its ETag, and reports whether it had any.
func (a *Account) Corrupt(name string) bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	b := a.blobs.values[name]
	if len(b.data) == 0 {
		return false
	}
	b.data = bytes.Clone(b.data)
	b.data[a.rand.IntN(len(b.data))] ^= 1 << a.rand.IntN(8)
	a.blobs.set(name, b)
	return true
}

// BlobNames lists blobs without making a call.
func (a *Account) BlobNames(prefix string) []string {
	a.mu.Lock()
	defer a.mu.Unlock()
	return slices.Clone(a.blobs.between(prefix, prefix+"\xff"))
}

type blobs struct{ *client }

func (b blobs) Put(ctx context.Context, name string, opt storage.PutOptions, write func(io.Writer) error) (storage.Blob, error) {
	var buf bytes.Buffer
	if err := write(&buf); err != nil {
		return storage.Blob{}, err
	}
	size := int64(buf.Len()) * b.weight(name)
	if size > pieceBytes {
		if err := b.putBlocks(ctx, name, size); err != nil {
			return storage.Blob{}, err
		}
		size = 0
	}
	return storage.Send(ctx, int(size), func(ctx context.Context) (storage.Blob, error) {
		return result(ctx, b.client, Call{Kind: Blob, Op: "Put", Name: name, Write: true}, size, func(*load) (storage.Blob, error) {
			return b.save(name, opt, buf.Bytes())
		})
	})
}

// putBlocks takes the time that a large blob's blocks take. As with Azure, each is a request of its own, and none is visible.
func (b blobs) putBlocks(ctx context.Context, name string, size int64) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(uploadConnections)
	for at := int64(0); at < size && ctx.Err() == nil; at += pieceBytes {
		call, block := Call{Kind: Blob, Op: "PutBlock", Name: name, Key: strconv.FormatInt(at, 10)}, min(pieceBytes, size-at)
		group.Go(func() error {
			_, err := storage.Send(ctx, int(block), func(ctx context.Context) (struct{}, error) {
				return struct{}{}, b.call(ctx, call, block, func(*load) error { return nil })
			})
			return err
		})
	}
	stopped := context.Cause(ctx)
	return cmp.Or(group.Wait(), stopped)
}

func (b blobs) Copy(ctx context.Context, name, from string, opt storage.PutOptions) (storage.Blob, error) {
	return result(ctx, b.client, Call{Kind: Blob, Op: "Copy", Name: name, Key: from, Write: true}, 0, func(*load) (storage.Blob, error) {
		source, ok := b.blobs.values[from]
		if !ok {
			return storage.Blob{}, storage.ErrNotFound
		}
		return b.save(name, opt, source.data)
	})
}

func (b blobs) save(name string, opt storage.PutOptions, data []byte) (storage.Blob, error) {
	if !opt.If.Holds(b.blobs.values[name].ETag) {
		return storage.Blob{}, storage.ErrConflict
	}
	info := storage.Blob{Name: name, Size: int64(len(data)), ETag: b.unique(), Modified: time.Now(), Tag: opt.Tag}
	b.blobs.set(name, blob{info, data})
	return info, nil
}

func (b blobs) Get(ctx context.Context, name, etag string, offset, length int64) (io.ReadCloser, error) {
	body := &download{ctx: ctx, client: b.client, weight: b.weight(name), end: io.EOF}
	version, err := result(ctx, b.client, Call{Kind: Blob, Op: "Get", Name: name}, 0, func(l *load) (string, error) {
		found, ok := b.blobs.values[name]
		if !ok {
			return "", storage.ErrNotFound
		}
		if etag != "" && etag != found.ETag {
			return "", storage.ErrConflict
		}
		data := found.data[min(offset, found.Size):]
		if length >= 0 && length < int64(len(data)) {
			data = data[:length]
		}
		body.data = data
		l.bytes = body.nextPiece()
		l.breaks = func() {
			body.data, body.end = data[:b.rand.IntN(len(data)+1)], ErrInjected
			body.nextPiece()
		}
		return found.ETag, nil
	})
	if err != nil {
		return nil, err
	}
	return storage.Body{ReadCloser: io.NopCloser(body), ETag: version}, nil
}

func (b blobs) Stat(ctx context.Context, name string) (storage.Blob, error) {
	return result(ctx, b.client, Call{Kind: Blob, Op: "Stat", Name: name}, 0, func(*load) (storage.Blob, error) {
		found, ok := b.blobs.values[name]
		if !ok {
			return storage.Blob{}, storage.ErrNotFound
		}
		return found.Blob, nil
	})
}

func (b blobs) List(ctx context.Context, prefix string) ([]storage.Blob, error) {
	return result(ctx, b.client, Call{Kind: Blob, Op: "List", Name: prefix}, 0, func(*load) (list []storage.Blob, _ error) {
		for _, name := range b.blobs.between(prefix, prefix+"\xff") {
			list = append(list, b.blobs.values[name].Blob)
		}
		return list, nil
	})
}

func (b blobs) Delete(ctx context.Context, name, etag string) error {
	return b.call(ctx, Call{Kind: Blob, Op: "Delete", Name: name, Write: true}, 0, func(*load) error {
		if found, ok := b.blobs.values[name]; ok && etag != "" && etag != found.ETag {
			return storage.ErrConflict
		}
		b.blobs.remove(name)
		return nil
	})
}
