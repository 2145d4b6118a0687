package cache

import (
	"os"
	"path/filepath"

	"github.com/hashicorp/golang-lru/v2/simplelru"

	"github.com/whorl-mr/whorl/internal/codec"
	"github.com/whorl-mr/whorl/internal/rows"
	"github.com/whorl-mr/whorl/internal/span"
)

// disk is the second tier. Its files live no longer than the worker. Cache.mu guards it.
type disk struct {
	dir         string
	limit, used int64
	files       *simplelru.LRU[Key, file]
	// stale holds the paths of files that are no longer listed.
	stale []string
}

type file struct {
	path   string
	size   int64
	origin any
	// sum is that of the value, not of the file, so it also shows what encoding has lost.
	sum uint64
}

// spill keeps an evicted split on disk, if it can be restored exactly. Otherwise it will be parsed again.
func (c *Cache) spill(key Key, s *Split) {
	defer func() { _ = recover() }() // encoding panics on a value that is nested too deep, or in a user's method
	if codec.Aliased(s.Value) || os.MkdirAll(c.disk.dir, 0o700) != nil {
		return
	}
	f := file{filepath.Join(c.disk.dir, "split-"+rows.Token()), s.Size, s.Origin, codec.Checksum(s.Value)}
	if err := os.WriteFile(f.path, s.encode(nil, s.Value), 0o600); err != nil {
		_ = os.Remove(f.path) // the folder goes with the worker in any case
		return
	}
	c.changeDisk(func() {
		c.forgetFile(key)
		c.disk.files.Add(key, f)
		c.disk.used += f.size
		h := c.holding(key.Data)
		h.Disk = h.Disk.Union(span.One(key.Split))
	})
}

// restore reads a split from disk. It returns nil if the file is missing, outdated or not the value that was spilled.
func (c *Cache) restore(key Key, src Source) *Split {
	c.mu.Lock()
	f, ok := c.disk.files.Get(key)
	c.mu.Unlock()
	if ok && src.Decode != nil && src.Current(f.origin) {
		data, _ := os.ReadFile(f.path) // the checksum shows any failure
		if value, err := src.Decode(data); err == nil && codec.Checksum(value) == f.sum {
			return &Split{Value: value, Origin: f.origin, encode: src.Append}
		}
	}
	c.changeDisk(func() { c.forgetFile(key) })
	return nil
}

// changeDisk makes a change under the lock. Then it removes the files that this has made stale, or that exceed the limit.
func (c *Cache) changeDisk(change func()) {
	c.mu.Lock()
	change()
	for c.disk.used > max(c.disk.limit, 0) {
		oldest, _, _ := c.disk.files.GetOldest()
		c.forgetFile(oldest)
	}
	stale := c.disk.stale
	c.disk.stale = nil
	c.mu.Unlock()
	for _, path := range stale {
		_ = os.Remove(path) // the folder goes with the worker in any case
	}
}

func (c *Cache) forgetFile(key Key) {
	if f, ok := c.disk.files.Peek(key); ok {
		c.disk.files.Remove(key)
		c.disk.used -= f.size
		c.disk.stale = append(c.disk.stale, f.path)
		h := c.holding(key.Data)
		h.Disk = h.Disk.Minus(span.One(key.Split))
	}
}
