package wire

import (
	"cmp"
	"context"
	"io"
	"slices"
	"sync/atomic"

	"golang.org/x/sync/errgroup"

	"github.com/whorl-mr/whorl/internal/storage"
)

const (
	// An upload holds one more part than it sends at once.
	parallelParts = 3
)

// Parts says how a service takes a large blob.
type Parts struct {
	// Parts start at FirstSize, and double after every PerSize of them, since a service takes only so many.
	FirstSize, PerSize int
	// Send makes one try at storing a part. Parts are numbered from 0, and calls overlap, also for one part.
	Send func(ctx context.Context, number int, data []byte) error
}

// Sent is what an upload has done.
type Sent struct {
	Size  int64
	Parts int
	// Whole is the content if it fits in one part. Then nothing has been sent.
	Whole []byte
}

// Upload sends what write writes, in the background and as soon as a part is full.
func (p Parts) Upload(ctx context.Context, write func(io.Writer) error) (Sent, error) {
	u := &upload{parts: p, spare: make(chan []byte, parallelParts+1)}
	sending, abort := context.WithCancel(ctx)
	defer abort()
	u.group, u.ctx = errgroup.WithContext(sending)
	u.group.SetLimit(parallelParts)

	err := write(u)
	if err != nil && u.ctx.Err() == nil {
		abort()
		_ = u.group.Wait() // the writer's error is the cause
		return Sent{}, err
	}
	if u.sent.Parts == 0 {
		u.sent.Whole = u.part
	} else if err == nil {
		u.sendPart()
	}
	return u.sent, cmp.Or(u.group.Wait(), ctx.Err(), err)
}

type upload struct {
	parts Parts
	ctx   context.Context // it ends when a part fails
	group *errgroup.Group
	sent  Sent
	part  []byte
	spare chan []byte
}

func (u *upload) Write(p []byte) (int, error) {
	for rest := p; len(rest) > 0; {
		if u.ctx.Err() != nil {
			return len(p) - len(rest), context.Cause(u.ctx)
		}
		room := u.parts.FirstSize<<(u.sent.Parts/u.parts.PerSize) - len(u.part)
		if room == 0 {
			u.sendPart()
			continue
		}
		n := min(room, len(rest))
		if len(u.part) > u.parts.FirstSize/16 {
			u.part = slices.Grow(u.part, room)
		}
		u.part, rest = append(u.part, rest[:n]...), rest[n:]
		u.sent.Size += int64(n)
	}
	return len(p), nil
}

// sendPart sends the current part in the background and starts another.
func (u *upload) sendPart() {
	number, part := u.sent.Parts, u.part
	u.sent.Parts++
	u.group.Go(func() error {
		var tries atomic.Int64
		_, err := storage.Send(u.ctx, len(part), func(ctx context.Context) (struct{}, error) {
			tries.Add(1)
			return struct{}{}, u.parts.Send(ctx, number, part)
		})
		// After another try, net/http may still be reading the part. The first may have had to create a container.
		if err == nil && tries.Load() == 1 && number >= parallelParts {
			u.spare <- part
		}
		return err
	})
	select {
	case u.part = <-u.spare:
		u.part = u.part[:0]
	default:
		u.part = nil
	}
}
