package shuffle

import (
	"bytes"
	"sync"
	"unsafe"
)

const (
	chunkSize = 1 << 20
	// entryCost is what a record takes beside its bytes: an entry, room for the list to grow, and a copy while sorting.
	entryCost = 48
)

// entry stands for a record while it is sorted.
type entry struct {
	prefix        uint64
	chunk, offset uint32
}

var (
	chunks  = sync.Pool{New: func() any { return new([chunkSize]byte) }}
	buffers = sync.Pool{New: func() any { return new(Buffer) }}
)

// Buffer sorts records in memory. The zero value is empty.
type Buffer struct {
	chunks         [][]byte
	entries, spare []entry
	bytes          int64
	read           int
	// common is a start that all keys share, as integers and URLs do. The entries' prefixes
	// hold what follows it, except for the first stale ones, which came while it was longer.
	common []byte
	stale  int
}

// Add copies a record.
func (b *Buffer) Add(key, value []byte) error {
	size := len(key) + len(value)
	last := len(b.chunks) - 1
	if last < 0 || size+maxFraming > cap(b.chunks[last])-len(b.chunks[last]) {
		if size > maxRecord {
			return tooLargeError(size)
		}
		if last++; size > chunkSize/8 {
			b.chunks = append(b.chunks, make([]byte, 0, size+maxFraming))
		} else {
			b.chunks = append(b.chunks, chunks.Get().(*[chunkSize]byte)[:0])
		}
	}
	if len(b.entries) == cap(b.entries) {
		b.entries = append(make([]entry, 0, max(256, 2*len(b.entries))), b.entries...)
	}
	offset := len(b.chunks[last])
	chunk := appendRecord(b.chunks[last], key, value)
	b.chunks[last] = b.chunks[last][:len(chunk)]
	if len(b.entries) == 0 {
		b.common = append(b.common, key[:min(len(key), markBytes)]...)
	} else if len(b.common) > 0 && !bytes.HasPrefix(key, b.common) {
		b.common, b.stale = b.common[:shared(b.common, key)], len(b.entries)
	}
	b.entries = append(b.entries, entry{prefixOf(key[len(b.common):]), uint32(last), uint32(offset)})
	b.bytes += int64(len(chunk) - offset)
	return nil
}

// Size is about the memory in use. It follows from the records alone.
func (b *Buffer) Size() int64 { return b.bytes + int64(len(b.entries))*entryCost }

// Sort orders the records by key for Next, equal ones as they were added.
func (b *Buffer) Sort() {
	if cap(b.spare) < len(b.entries) {
		b.spare = make([]entry, min(cap(b.entries), len(b.entries)*9/8))
	}
	for i, e := range b.entries[:b.stale] {
		key, _ := b.record(e)
		b.entries[i].prefix = prefixOf(key[len(b.common):])
	}
	b.sort(b.entries, b.spare[:len(b.entries)], len(b.common))
}

func (b *Buffer) record(e entry) (key, value []byte) {
	key, value, _ = cutRecord(b.chunks[e.chunk][e.offset:])
	return key, value
}

// touch asks for the start of a batch of records, so that their cache misses overlap the work on those before.
func (b *Buffer) touch(entries *[batchSize]entry) {
	var addresses [batchSize]uintptr
	for i, e := range entries {
		addresses[i] = uintptr(unsafe.Pointer(unsafe.SliceData(b.chunks[e.chunk]))) + uintptr(e.offset)
	}
	size := min(uintptr(b.bytes)/uintptr(len(b.entries)), 128)
	for at := uintptr(0); at+cacheLine/4 < size || at == 0; at += cacheLine {
		prefetch(at, &addresses)
	}
	if size > cacheLine/4 {
		prefetch(size-1, &addresses)
	}
}

const cacheLine = 64

// Next returns the next record.
func (b *Buffer) Next() (key, value []byte, ok bool) {
	if b.read == len(b.entries) {
		return nil, nil, false
	}
	if b.read%batchSize == 0 && b.read+2*batchSize <= len(b.entries) {
		b.touch((*[batchSize]entry)(b.entries[b.read+batchSize:]))
	}
	key, value = b.record(b.entries[b.read])
	b.read++
	return key, value, true
}

// Err returns nil, since memory cannot fail.
func (*Buffer) Err() error { return nil }

// Reset empties the buffer.
func (b *Buffer) Reset() {
	for _, chunk := range b.chunks {
		if cap(chunk) == chunkSize {
			chunks.Put((*[chunkSize]byte)(chunk[:chunkSize]))
		}
	}
	*b = Buffer{entries: b.entries[:0], spare: b.spare, common: b.common[:0]}
}

// Sorter makes a task's run, spilling to local disk what does not fit in memory.
type Sorter struct {
	env    *Env
	buffer *Buffer
	spills []piece
	size   int64 // of the spills' records
}

// NewSorter returns a sorter that the caller must Close.
func NewSorter(env *Env) *Sorter { return &Sorter{env: env, buffer: buffers.Get().(*Buffer)} }

// Add copies a record.
func (s *Sorter) Add(key, value []byte) error {
	if s.buffer.Size() >= s.env.Memory/2 {
		if err := s.spill(); err != nil {
			return err
		}
	}
	return s.buffer.Add(key, value)
}

func (s *Sorter) spill() error {
	if err := s.env.Ctx.Err(); err != nil {
		return err
	}
	s.buffer.Sort()
	p, err := spill(s.env, s.buffer)
	s.spills, s.size = append(s.spills, p), s.size+s.buffer.bytes
	s.buffer.Reset()
	return err
}

// Finish stores the run.
func (s *Sorter) Finish(layout Layout) (run Run, err error) {
	err = s.sorted(func(size int64, records Records) (err error) {
		run, err = writeSorted(s.env, layout, size, records)
		return err
	})
	return run, err
}

// Each passes the sorted records to f, in place of Finish.
func (s *Sorter) Each(f func(key, value []byte) error) error {
	return s.sorted(func(_ int64, records Records) error {
		for key, value, ok := records.Next(); ok; key, value, ok = records.Next() {
			if err := f(key, value); err != nil {
				return err
			}
		}
		return records.Err()
	})
}

// sorted gives use all records in order, and their size.
func (s *Sorter) sorted(use func(size int64, records Records) error) error {
	if len(s.spills) == 0 {
		s.buffer.Sort()
		return use(s.buffer.bytes, s.buffer)
	}
	if err := s.spill(); err != nil {
		return err
	}
	r, err := merge(s.env, s.spills, 0)
	if err != nil {
		return err
	}
	defer r.Close()
	return use(s.size, r)
}

// Close releases the sorter's memory.
func (s *Sorter) Close() {
	s.buffer.Reset()
	buffers.Put(s.buffer)
	s.buffer = nil
}
