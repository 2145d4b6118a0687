package storage

import (
	"context"
	"sync/atomic"
)

// Usage counts storage requests and the blob bytes that they moved.
type Usage struct {
	Blob         int64 `json:",omitempty"` // all blob requests
	BlobWrites   int64 `json:",omitempty"` // those priced as writes: put, copy and list
	Table        int64 `json:",omitempty"`
	Queue        int64 `json:",omitempty"`
	BytesRead    int64 `json:",omitempty"`
	BytesWritten int64 `json:",omitempty"`
}

// Add adds v to u.
func (u *Usage) Add(v Usage) {
	u.Blob += v.Blob
	u.BlobWrites += v.BlobWrites
	u.Table += v.Table
	u.Queue += v.Queue
	u.BytesRead += v.BytesRead
	u.BytesWritten += v.BytesWritten
}

// Meter adds up the Usage of calls on a Reliable store. The zero value is
// ready, and safe for concurrent use.
type Meter struct {
	blob, blobWrites, table, queue, read, written atomic.Int64
}

// Take returns what was counted since the last Take.
func (m *Meter) Take() Usage {
	return Usage{
		Blob: m.blob.Swap(0), BlobWrites: m.blobWrites.Swap(0),
		Table: m.table.Swap(0), Queue: m.queue.Swap(0),
		BytesRead: m.read.Swap(0), BytesWritten: m.written.Swap(0),
	}
}

// Add counts u, for instance to hand back what was taken but not recorded.
func (m *Meter) Add(u Usage) {
	m.blob.Add(u.Blob)
	m.blobWrites.Add(u.BlobWrites)
	m.table.Add(u.Table)
	m.queue.Add(u.Queue)
	m.read.Add(u.BytesRead)
	m.written.Add(u.BytesWritten)
}

type meterKey struct{}

// WithMeter makes calls with the returned context count on m, in place of any
// meter that ctx has.
func WithMeter(ctx context.Context, m *Meter) context.Context {
	return context.WithValue(ctx, meterKey{}, m)
}

// Count adds u to the meter of ctx, if any. Reliable counts one request per
// try; a driver counts those that it makes beyond that.
func Count(ctx context.Context, u Usage) {
	if m, _ := ctx.Value(meterKey{}).(*Meter); m != nil {
		m.Add(u)
	}
}
