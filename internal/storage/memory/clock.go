package memory

import (
	"context"
	"sync"
	"time"
)

// Clock wakes its sleepers one at a time. Under testing/synctest, goroutines that wake at the same
// instant run in an order that Go picks at random, and a seed would not replay. The zero value is ready.
type Clock struct {
	mu sync.Mutex
	// taken holds the instants, in Unix nanoseconds, at which a sleeper will wake.
	taken map[int64]bool
}

// Sleep waits for d, and for a few nanoseconds more if another sleeper wakes then.
func (c *Clock) Sleep(ctx context.Context, d time.Duration) error {
	if d <= 0 || ctx.Err() != nil {
		return ctx.Err()
	}
	instant := c.reserve(time.Now().Add(d).UnixNano())
	defer c.release(instant)
	timer := time.NewTimer(time.Until(time.Unix(0, instant)))
	defer timer.Stop()
	select {
	case <-timer.C:
	case <-ctx.Done():
		// A context wakes all its sleepers at once. Their own instants give them an order.
		_ = c.Sleep(context.Background(), time.Duration(1+instant%9973))
	}
	return ctx.Err()
}

func (c *Clock) reserve(instant int64) int64 {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.taken == nil {
		c.taken = map[int64]bool{}
	}
	for c.taken[instant] {
		instant++
	}
	c.taken[instant] = true
	return instant
}

func (c *Clock) release(instant int64) {
	c.mu.Lock()
	defer c.mu.Unlock()
	delete(c.taken, instant)
}
