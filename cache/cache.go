// Package cache owns parsed splits: a worker's byte-bounded LRU with its disk
// tier, and the cache table that says who holds what. It is part of the engine, and promises no stability.
package cache

import (
	"context"
	"maps"
	"math"
	"sync"

	"github.com/hashicorp/golang-lru/v2/simplelru"

	"github.com/whorl-mr/whorl/internal/codec"
	"github.com/whorl-mr/whorl/internal/span"
)

// Key names one parsed split. Data covers the files' versions, the parser and its options.
type Key struct {
	Data  string
	Split int
}

// Tier says where a split was found.
type Tier int

// The tiers, nearest first.
const (
	Memory Tier = iota
	Disk
	Parsed
)

// Source makes a split that the cache lacks.
type Source struct {
	// Parse returns the value, and the caller's note of how it was made.
	Parse func() (value, origin any, err error)
	// Current reports whether a value of that origin is still what Parse would return.
	Current func(origin any) bool
	// Append and Decode are nil for a value that cannot go to disk.
	Append func(buf []byte, value any) []byte
	Decode func(data []byte) (any, error)
}

// Split is a cached value.
type Split struct {
	Value, Origin any
	Size          int64

	encode func([]byte, any) []byte
}

// Cache is safe for concurrent use.
type Cache struct {
	mu sync.Mutex
	// used counts the bytes of splits and hints in memory.
	limit, used int64
	lru         *simplelru.LRU[Key, *Split]
	hints       map[HintKey]hint
	loading     map[Key]*load
	held        map[string]*Holding
	disk        disk
}

// load is a split on its way into memory, for which other callers wait.
type load struct {
	// The context ends with the load, or with its caller's, which a parser may ignore.
	context.Context
	end context.CancelFunc
}

// New returns a cache of limit bytes, whose evicted splits fill up to diskLimit bytes in dir.
func New(limit int64, dir string, diskLimit int64) *Cache {
	return &Cache{
		limit:   limit,
		lru:     unbounded[*Split](),
		hints:   map[HintKey]hint{},
		loading: map[Key]*load{},
		held:    map[string]*Holding{},
		disk:    disk{dir: dir, limit: diskLimit, files: unbounded[file]()},
	}
}

// unbounded returns an LRU order with no limit on entries; the caller evicts by bytes.
func unbounded[V any]() *simplelru.LRU[Key, V] {
	lru, _ := simplelru.NewLRU[Key, V](math.MaxInt, nil) // fails only on a size below 1
	return lru
}

// Get returns a split from the nearest tier that has it. Callers that want the same split share one load.
func (c *Cache) Get(ctx context.Context, key Key, src Source) (*Split, Tier, error) {
	for {
		c.mu.Lock()
		if s, ok := c.lru.Get(key); ok && src.Current(s.Origin) {
			c.mu.Unlock()
			return s, Memory, nil
		}
		other := c.loading[key]
		if other == nil || other.Err() != nil {
			break
		}
		c.mu.Unlock()
		select {
		case <-other.Done():
		case <-ctx.Done():
			other.end() // its parser may hang, so the next caller starts a new one
			return nil, Parsed, context.Cause(ctx)
		}
	}
	own := &load{}
	own.Context, own.end = context.WithCancel(ctx)
	c.loading[key] = own
	c.remove(key)
	c.mu.Unlock()
	defer c.endLoad(key, own)

	s, tier := c.restore(key, src), Disk
	if s == nil {
		value, origin, err := src.Parse()
		if err != nil {
			return nil, Parsed, err
		}
		s, tier = &Split{Value: value, Origin: origin, encode: src.Append}, Parsed
	}
	s.Size = codec.Footprint(s.Value)
	c.Shrink(c.add(key, s))
	return s, tier, nil
}

// Peek returns a split if it is in memory, and else nil. That does not count as a use.
func (c *Cache) Peek(key Key) *Split {
	c.mu.Lock()
	defer c.mu.Unlock()
	s, _ := c.lru.Peek(key)
	return s
}

func (c *Cache) endLoad(key Key, own *load) {
	c.mu.Lock()
	defer c.mu.Unlock()
	own.end()
	if c.loading[key] == own {
		delete(c.loading, key)
	}
}

// add puts a split in memory, and returns the limit that the caller must shrink to.
func (c *Cache) add(key Key, s *Split) (limit int64) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.remove(key) // a load that was given up may have ended after all
	h := c.holding(key.Data)
	h.Memory, h.Seen = h.Memory.Union(span.One(key.Split)), h.Seen.Union(span.One(key.Split))
	c.lru.Add(key, s)
	c.used += s.Size
	return c.limit
}

// Resize changes the limits of both tiers, and evicts what no longer fits.
func (c *Cache) Resize(limit, diskLimit int64) {
	c.changeDisk(func() { c.limit, c.disk.limit = limit, diskLimit })
	c.Shrink(limit)
}

// Shrink evicts until at most limit bytes remain: hints first, since they cost
// least to lose, and then the least recently used splits.
func (c *Cache) Shrink(limit int64) {
	for {
		c.mu.Lock()
		if c.used > limit {
			c.dropHints(func(HintKey) bool { return c.used > limit })
		}
		key, s, ok := c.lru.GetOldest()
		if !ok || c.used <= limit {
			c.mu.Unlock()
			return
		}
		c.remove(key)
		wanted := s.encode != nil && c.disk.dir != "" && s.Size <= c.disk.limit && !c.disk.files.Contains(key)
		c.mu.Unlock()
		if wanted {
			c.spill(key, s)
		}
	}
}

func (c *Cache) remove(key Key) {
	if s, ok := c.lru.Peek(key); ok {
		c.lru.Remove(key)
		c.used -= s.Size
		h := c.holding(key.Data)
		h.Memory = h.Memory.Minus(span.One(key.Split))
	}
}

func (c *Cache) holding(data string) *Holding {
	if c.held[data] == nil {
		c.held[data] = &Holding{}
	}
	return c.held[data]
}

// Holding returns which splits of some data this cache has.
func (c *Cache) Holding(data string) Holding {
	c.mu.Lock()
	defer c.mu.Unlock()
	if h := c.held[data]; h != nil {
		return *h
	}
	return Holding{}
}

// Tidy forgets data of which no split is left, unless a job uses it.
func (c *Cache) Tidy(inUse func(data string) bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	maps.DeleteFunc(c.held, func(data string, h *Holding) bool {
		return h.Memory.Empty() && h.Disk.Empty() && !inUse(data)
	})
}

// Used returns the bytes held in memory.
func (c *Cache) Used() int64 {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.used
}
