package cache

import "github.com/whorl-mr/whorl/internal/codec"

// HintKey names what one step of one job keeps beside a split.
type HintKey struct {
	Job, Step string
	Split     int
}

type hint struct {
	value any
	size  int64
}

// TakeHint removes a hint and returns it, or nil. So no two attempts ever hold the same one.
func (c *Cache) TakeHint(key HintKey) any {
	c.mu.Lock()
	defer c.mu.Unlock()
	h := c.hints[key]
	delete(c.hints, key)
	c.used -= h.size
	return h.value
}

// KeepHint keeps a value if there is room for it. It never evicts a split.
func (c *Cache) KeepHint(key HintKey, value any) {
	size := codec.Footprint(value)
	c.mu.Lock()
	defer c.mu.Unlock()
	if used := c.used - c.hints[key].size + size; used <= c.limit {
		c.hints[key], c.used = hint{value, size}, used
	}
}

// DropHints frees the hints of a job.
func (c *Cache) DropHints(job string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.dropHints(func(key HintKey) bool { return key.Job == job })
}

func (c *Cache) dropHints(drop func(HintKey) bool) {
	for key, h := range c.hints {
		if drop(key) {
			delete(c.hints, key)
			c.used -= h.size
		}
	}
}
