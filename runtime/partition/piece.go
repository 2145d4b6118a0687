package partition

import (
	"context"
	"slices"
	"sync"

	"github.com/zeebo/xxh3"

	"github.com/whorl-mr/whorl/internal/async"
	"github.com/whorl-mr/whorl/internal/shuffle"
	"github.com/whorl-mr/whorl/internal/storage"
	"github.com/whorl-mr/whorl/runtime"
	"github.com/whorl-mr/whorl/runtime/ledger"
)

// Extent is a range of what one task wrote, with its checksum.
type Extent struct {
	Offset, Size int64
	Sum          uint64
}

// Piece is an extent of a blob or, if there is none, of Data.
type Piece struct {
	Blob string
	Data []byte
	Extent
}

// buffers holds the memory in which pieces are encoded and read, since every round needs as much again.
var buffers = sync.Pool{New: func() any { return new([]byte) }}

// writer takes the mail of one task, or the change to its state.
type writer struct {
	*shuffle.BlobWriter
	size int64
	err  error
}

func newWriter(env *shuffle.Env) *writer {
	return &writer{BlobWriter: shuffle.NewBlobWriter(env, false)}
}

// finish stores what was added.
func (w *writer) finish() (shuffle.Content, error) {
	if w.err != nil {
		return shuffle.Content{}, w.err
	}
	return w.Finish()
}

func (w *writer) add(data []byte) Extent {
	extent := Extent{w.size, int64(len(data)), xxh3.Hash(data)}
	w.size += extent.Size
	if w.err == nil {
		_, w.err = w.Write(data)
	}
	return extent
}

// read passes the piece's checked bytes to use, which must not keep them.
func (p Piece) read(ctx context.Context, store *storage.Store, use func([]byte) error) error {
	if p.Blob == "" {
		return use(p.Data[p.Offset:][:p.Size])
	}
	buf := buffers.Get().(*[]byte)
	defer buffers.Put(buf)
	*buf = slices.Grow((*buf)[:0], int(p.Size))[:p.Size]
	if err := ledger.ReadChecked(ctx, store, p.Blob, p.Offset, *buf, p.Sum); err != nil {
		return err
	}
	return use(*buf)
}

// maxAhead is the most requests that one task has in flight.
const maxAhead = 32

// inOrder passes what load returns for 0 to n-1 to use, until that returns false. From a remote
// store it loads several at once, as many of the largest size as fit half the task's memory.
func inOrder[T any](t *runtime.Task, n int, largest int64, load func(context.Context, int) (T, error), use func(T) bool) error {
	ahead := int(min(max(t.Memory/2/max(largest, 1), 1), maxAhead))
	if t.Store.Local {
		ahead = 0
	}
	return async.InOrder(t.Ctx, n, ahead, func(ctx context.Context, i int) (_ T, err error) {
		defer runtime.Recover(&err)
		return load(ctx, i)
	}, use)
}
