package storage

import (
	"context"
	"sync"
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

// The Usage of one request of each kind.
var (
	BlobRead  = Usage{Blob: 1}
	BlobWrite = Usage{Blob: 1, BlobWrites: 1}
	TableCall = Usage{Table: 1}
	QueueCall = Usage{Queue: 1}
)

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
	mu   sync.Mutex
	used Usage
}

// Take returns what was counted since the last Take.
func (m *Meter) Take() (used Usage) {
	m.mu.Lock()
	defer m.mu.Unlock()
	used, m.used = m.used, Usage{}
	return used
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
		m.mu.Lock()
		defer m.mu.Unlock()
		m.used.Add(u)
	}
}
