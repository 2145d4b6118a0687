package memory

import (
	"context"
	"time"

	"github.com/whorl-mr/whorl/internal/storage"
)

const (
	// pieceBytes is how much of a transfer passes before others get their turn on a link.
	pieceBytes = 4 << 20
	// smallBytes is the most that passes without waiting behind large transfers, as a few packets do.
	smallBytes = 64 << 10
	// uploadConnections is how many blocks of pieceBytes the Azure driver uploads at once.
	uploadConnections = 3
)

// link is a wire that transfers share. It carries their pieces in turn.
type link struct {
	bytesPerSecond float64
	busyUntil      time.Time
	carried        int64
}

// carry queues some bytes, and returns how long it is until they have passed.
func (l *link) carry(now time.Time, bytes int64) time.Duration {
	if l.busyUntil.Before(now) {
		l.busyUntil = now
	}
	own := timeFor(bytes, l.bytesPerSecond)
	l.busyUntil, l.carried = l.busyUntil.Add(own), l.carried+bytes
	if bytes <= smallBytes {
		return own
	}
	return l.busyUntil.Sub(now)
}

func timeFor(bytes int64, bytesPerSecond float64) time.Duration {
	if bytesPerSecond <= 0 {
		return 0
	}
	return time.Duration(float64(bytes) / bytesPerSecond * float64(time.Second))
}

// route is one direction between a store's machine and the account.
type route struct {
	machine link
	account *link
}

// transfer waits while bytes pass along a route, on one connection.
func (c *client) transfer(ctx context.Context, r *route, bytes int64) error {
	for bytes > 0 && !c.direct {
		now, piece := time.Now(), min(bytes, pieceBytes)
		c.mu.Lock()
		wait := max(timeFor(piece, c.opt.Bandwidth.Connection), r.machine.carry(now, piece), r.account.carry(now, piece))
		c.mu.Unlock()
		if err := c.Sleep(ctx, wait); err != nil {
			return err
		}
		bytes -= piece
		storage.Progress(ctx)
	}
	return nil
}

// weight returns how many bytes each byte of a blob stands for.
func (a *Account) weight(blob string) int64 {
	if a.opt.Bandwidth.Weight == nil {
		return 1
	}
	return a.opt.Bandwidth.Weight(blob)
}

// download is the body of a blob, which arrives piece by piece as its caller reads it.
type download struct {
	ctx    context.Context
	client *client
	weight int64
	// data is all that is unread, and its first so many bytes have arrived.
	data    []byte
	arrived int
	// end is io.EOF, or the error of a body that breaks.
	end error
}

// nextPiece marks more bytes as arrived, and returns what they weigh.
func (d *download) nextPiece() int64 {
	d.arrived = min(len(d.data), int(max(pieceBytes/d.weight, 1)))
	return int64(d.arrived) * d.weight
}

func (d *download) Read(p []byte) (int, error) {
	if len(d.data) == 0 {
		return 0, d.end
	}
	if d.arrived == 0 {
		if err := d.client.transfer(d.ctx, &d.client.down, d.nextPiece()); err != nil {
			return 0, err
		}
	}
	n := copy(p, d.data[:d.arrived])
	d.data, d.arrived = d.data[n:], d.arrived-n
	return n, nil
}
