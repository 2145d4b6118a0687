package cache

import (
	"strings"

	"github.com/whorl-mr/whorl/internal/codec"
)

// A value that tasks change, such as a partition's state, shares both tiers with the splits.
// A task takes it out of the cache and puts it back, so no two attempts ever hold the same one.

// Take removes a value from memory, or restores it from disk. It returns nil
// unless src.Current accepts the value's origin, and never calls src.Parse.
func (c *Cache) Take(key Key, src Source) *Split {
	c.mu.Lock()
	s, held := c.lru.Peek(key)
	c.remove(key)
	c.mu.Unlock()
	if held && src.Current(s.Origin) {
		return s
	}
	s = c.restore(key, src)
	if s != nil {
		s.Size = codec.Footprint(s.Value)
	}
	return s
}

// Put adds a value, whose origin must be comparable. Encode gives the form in which it goes to disk.
func (c *Cache) Put(key Key, s Split, encode func(buf []byte, value any) []byte) {
	c.changeDisk(func() {
		if f, ok := c.disk.files.Peek(key); ok && f.origin != s.Origin {
			c.forgetFile(key)
		}
	})
	s.encode = encode
	c.Shrink(c.add(key, &s))
}

// Drop frees, in both tiers, all data whose name starts with prefix.
func (c *Cache) Drop(prefix string) {
	c.changeDisk(func() {
		for _, key := range append(c.lru.Keys(), c.disk.files.Keys()...) {
			if strings.HasPrefix(key.Data, prefix) {
				c.remove(key)
				c.forgetFile(key)
			}
		}
	})
}
