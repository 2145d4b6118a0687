package shuffle

import (
	"encoding/binary"
	"math/bits"
	"math/rand/v2"
	"unsafe"

	"github.com/zeebo/xxh3"
)

// TableMemory is the most that a Table takes. It is fixed, because the points
// at which a table is flushed show in sums of floats.
const TableMemory = 24 << 20

const (
	// Short keys wait in a ring of batches.
	batchSize = 16
	batches   = 4
	pageSize  = 4096
	// A table of fewer items stays in the cache, so that the pipeline would only cost time.
	cachedItems = 1024
	// A slot of the index holds 12 bits of the hash, and an item's position plus one.
	itemBits = 20
	itemMask = 1<<itemBits - 1
	// shortKey is the longest key that lies within its item.
	shortKey = 15
	// An item with a longer key holds its hash, and this flag, its length (31 bits) and its offset (25 bits).
	longFlag   = 0xFF << 56
	offsetBits = 25
)

// item is a key and its value so far. A short key fills a and b, with its length in the last byte.
type item[V any] struct {
	a, b  uint64
	value V
}

// Table combines the values of equal keys, in the order in which they are added.
//
// Items lie in order of arrival, so the frequent ones share cache lines. Short
// keys go through a pipeline, so that their cache misses overlap the mapper's work.
type Table[V any] struct {
	// Flush gets every item whenever the table is full, and on Finish.
	Flush   func(key []byte, value *V) error
	combine func(a, b V) V

	pending         [batches * batchSize]item[V]
	hashes, guesses [batches][batchSize]uint32
	// added counts the short keys since the ring was last empty.
	added  uint
	padded [16]byte

	index    []uint32
	items    []item[V]
	keys     []byte
	maxItems int
	extra    int // bytes of long keys, and those that values refer to
	seeds    [2]uint64
	// Err is the first error of Flush.
	Err error
}

// NewTable returns an empty table.
func NewTable[V any](combine func(a, b V) V) *Table[V] {
	const indexBytes = 4 << itemBits
	return &Table[V]{
		combine:  combine,
		index:    make([]uint32, 1<<10),
		maxItems: max(1, min(3<<itemBits/4, (TableMemory-indexBytes)/int(unsafe.Sizeof(item[V]{})))),
		seeds:    [2]uint64{rand.Uint64(), rand.Uint64()}, // no result depends on them
	}
}

// Adder returns the function that combines a value into that of its key. It
// keeps no reference to the key. A method value would cost a second call.
func (t *Table[V]) Adder() func(key string, value V) {
	return func(key string, value V) {
		if uint(len(key)-1) >= shortKey || uintptr(unsafe.Pointer(unsafe.StringData(key)))%pageSize > pageSize-16 {
			if len(key) > shortKey {
				t.addLong(key, value)
				return
			}
			key = t.pad(key)
		}
		p := &t.pending[t.added%(batches*batchSize)]
		p.a, p.b = loadShort(key)
		p.value = value
		if t.added++; t.added%batchSize == 0 {
			t.advance()
		}
	}
}

// AddShort is the Adder for a key of up to 15 bytes, which fill two words from their low ends.
func (t *Table[V]) AddShort(low, high uint64, size int, value V) {
	p := &t.pending[t.added%(batches*batchSize)]
	p.a, p.b, p.value = low, high|uint64(size)<<56, value
	if t.added++; t.added%batchSize == 0 {
		t.advance()
	}
}

// Len returns the number of keys in the table, which must be settled.
func (t *Table[V]) Len() int { return len(t.items) }

// keepMasks[n] keeps the first n of 16 bytes.
var keepMasks = func() (masks [shortKey + 1][2]uint64) {
	for n := range masks {
		masks[n] = [2]uint64{1<<(8*min(n, 8)) - 1, 1<<(8*max(n-8, 0)) - 1}
	}
	return masks
}()

// pad moves a short key to where loadShort may read it.
func (t *Table[V]) pad(key string) string {
	return unsafe.String(&t.padded[0], copy(t.padded[:], key))
}

// loadShort packs a short key into two words without branching on its length.
// It reads 16 bytes, which must not reach into a page that the key is not in.
//
//go:nocheckptr
//go:norace
func loadShort(key string) (a, b uint64) {
	p, mask := (*[2]uint64)(unsafe.Pointer(unsafe.StringData(key))), &keepMasks[len(key)&shortKey]
	return p[0] & mask[0], p[1]&mask[1] | uint64(len(key))<<56
}

func (t *Table[V]) hashShort(a, b uint64) uint32 {
	hi, lo := bits.Mul64(a^t.seeds[0], b^t.seeds[1])
	return uint32((hi ^ lo) * 0x9E3779B97F4A7C15 >> 32)
}

func (t *Table[V]) batch(n uint) *[batchSize]item[V] {
	return (*[batchSize]item[V])(t.pending[n%batches*batchSize:])
}

// advance moves the pipeline on: the newest batch asks for its slots of the index,
// the one before it for the items that those name, and the third is combined.
func (t *Table[V]) advance() {
	n, index, mask := t.added/batchSize, t.index, uint32(len(t.index)-1)
	if n == 1 && len(t.items) < cachedItems {
		t.combineCached()
		return
	}
	var offsets [batchSize]uintptr
	newest, hashes := t.batch(n-1), &t.hashes[(n-1)%batches]
	for i := range newest {
		hashes[i] = t.hashShort(newest[i].a, newest[i].b)
		offsets[i] = uintptr(hashes[i]&mask) * 4
	}
	prefetch(uintptr(unsafe.Pointer(unsafe.SliceData(index))), &offsets)

	hashes, guesses := &t.hashes[(n-2)%batches], &t.guesses[(n-2)%batches]
	for i, hash := range hashes { // guess the next slot if this one's tag is wrong
		slot, next := index[hash&mask], index[(hash+1)&mask]
		wrong := uint32(int32(-((slot ^ hash) >> itemBits)) >> 31)
		guesses[i] = (slot^(slot^next)&wrong)&itemMask - 1
		offsets[i] = uintptr(guesses[i]&itemMask)*unsafe.Sizeof(item[V]{}) + 8
	}
	prefetch(uintptr(unsafe.Pointer(unsafe.SliceData(t.items))), &offsets)
	if n < 3 {
		return
	}

	oldest, hashes, guesses := t.batch(n-3), &t.hashes[(n-3)%batches], &t.guesses[(n-3)%batches]
	for i := range oldest {
		p := &oldest[i]
		if at := uint(guesses[i]); at < uint(len(t.items)) {
			if it := &t.items[at]; (it.a^p.a)|(it.b^p.b) == 0 {
				it.value = t.combine(it.value, p.value)
				continue
			}
		}
		t.upsert(hashes[i], p, "")
	}
}

// combineCached takes the first batch straight into a small table.
func (t *Table[V]) combineCached() {
	var places [batchSize]uint32
	index, batch := t.index, t.batch(0)
	for i := range batch {
		places[i] = index[t.hashShort(batch[i].a, batch[i].b)&uint32(len(index)-1)]&itemMask - 1
	}
	for i := range batch {
		p := &batch[i]
		if at := uint(places[i]); at < uint(len(t.items)) {
			if it := &t.items[at]; (it.a^p.a)|(it.b^p.b) == 0 {
				it.value = t.combine(it.value, p.value)
				continue
			}
		}
		t.upsert(t.hashShort(p.a, p.b), p, "")
	}
	t.added = 0
}

// Settle empties the pipeline.
func (t *Table[V]) Settle() {
	for i := (max(t.added/batchSize, 2) - 2) * batchSize; i < t.added; i++ {
		p := &t.pending[i%(batches*batchSize)]
		t.upsert(t.hashShort(p.a, p.b), p, "")
	}
	t.added = 0
}

func (t *Table[V]) addLong(key string, value V) {
	if len(key) > maxRecord {
		t.Err = tooLargeError(len(key))
		return
	}
	it := item[V]{xxh3.HashStringSeed(key, t.seeds[0]), longFlag | uint64(len(t.keys))<<31 | uint64(len(key)), value}
	t.upsert(uint32(it.a), &it, key)
}

func (t *Table[V]) longKey(it *item[V]) []byte {
	return t.keys[it.b>>31&(1<<offsetBits-1):][:it.b&(1<<31-1)]
}

// upsert combines p into the item with its key, or else appends it.
func (t *Table[V]) upsert(hash uint32, p *item[V], long string) {
	tag, mask := hash&^itemMask, uint32(len(t.index)-1)
	at := hash & mask
	for ; t.index[at] != 0; at = (at + 1) & mask {
		if t.index[at]&^itemMask != tag {
			continue
		}
		it := &t.items[t.index[at]&itemMask-1]
		if it.a == p.a && (long == "" && it.b == p.b || long != "" && it.b >= longFlag && string(t.longKey(it)) == long) {
			it.value = t.combine(it.value, p.value)
			return
		}
	}
	if len(t.items) == cap(t.items) {
		t.items = append(scattered[item[V]](0, min(max(192, 8*len(t.items)), t.maxItems)), t.items...)
	}
	t.items = append(t.items, *p)
	t.index[at] = tag | uint32(len(t.items))
	if long != "" {
		t.keys = append(t.keys, long...)
		t.extra += len(long)
	}
	if t.full() {
		t.flush()
	} else if len(t.index) < 1<<itemBits && 2*len(t.items) > len(t.index) {
		t.grow()
	}
}

func (t *Table[V]) full() bool {
	return len(t.items) >= t.maxItems || t.extra > TableMemory/4
}

// Hold counts the memory that the next value refers to.
func (t *Table[V]) Hold(bytes int) {
	if t.extra += bytes; t.full() {
		t.Finish()
	}
}

func (t *Table[V]) grow() {
	t.index = scattered[uint32](4*len(t.index), 4*len(t.index))
	mask := uint32(len(t.index) - 1)
	for i := range t.items {
		hash := uint32(t.items[i].a)
		if t.items[i].b < longFlag {
			hash = t.hashShort(t.items[i].a, t.items[i].b)
		}
		at := hash & mask
		for t.index[at] != 0 {
			at = (at + 1) & mask
		}
		t.index[at] = hash&^itemMask | uint32(i+1)
	}
}

func (t *Table[V]) flush() {
	short := make([]byte, 16)
	for i := 0; i < len(t.items) && t.Err == nil; i++ {
		it := &t.items[i]
		if it.b >= longFlag {
			t.Err = t.Flush(t.longKey(it), &it.value)
			continue
		}
		binary.LittleEndian.PutUint64(short, it.a)
		binary.LittleEndian.PutUint64(short[8:], it.b)
		t.Err = t.Flush(short[:it.b>>56], &it.value)
	}
	clear(t.index)
	clear(t.items)
	t.items, t.keys, t.extra = t.items[:0], t.keys[:0], 0
}

// Finish flushes all that was added, and leaves the table empty.
func (t *Table[V]) Finish() {
	t.Settle()
	clear(t.pending[:])
	t.flush()
}
