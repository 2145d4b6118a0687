package whorl

import (
	"encoding/binary"
	"fmt"
	"math/bits"
	"slices"
	"sync"
	"unsafe"

	"github.com/zeebo/xxh3"

	"github.com/whorl-mr/whorl/internal/codec"
)

func joinSmall[L, R, K, U any](p *Plan, name string, left Dataset[L], key func(L) K, right *smallSide[R, K], match func(L, *R, func(U))) Dataset[U] {
	return computed(p, name, left, func(t *Task, to func(U) error) error {
		index, keys, out := right.indexFor(t), keyEncoder[K]{codec: right.keys}, &outlet[U]{to: to}
		emit := out.emit
		return left.read(t, func(l L) error {
			slot := &index.slots[index.place(keys.encode(key(l)))]
			if !slot.used {
				match(l, nil, emit)
				return out.err
			}
			for found := &slot.smallRow; found != nil; found = found.next {
				match(l, &found.row, emit)
			}
			return out.err
		})
	})
}

const (
	maxSmallSide = 256 << 20
	// smallRowCost is about what a row takes in an index, beside the row itself.
	smallRowCost = 64
)

// smallSide is the right side of a join with SmallRight: a variable, which each worker indexes once.
type smallSide[R, K any] struct {
	rows Var[[]R]
	key  func(R) K
	keys *codec.Key[K]

	mu    sync.Mutex
	index *smallIndex[R]
}

// smallIndex is a hash table with open addressing. A lookup costs one cache miss, where Go's map of strings costs four.
type smallIndex[R any] struct {
	// sum identifies the variable's value, which a loop may change.
	sum   uint64
	slots []smallSlot[R]
	// longKeys holds, by slot, the keys of over 8 bytes.
	longKeys []string
}

type smallSlot[R any] struct {
	// short is the key itself if that has up to 8 bytes, and else its hash.
	short uint64
	size  int32
	used  bool
	smallRow[R]
}

// smallRow is a row, and the next one with the same key.
type smallRow[R any] struct {
	row  R
	next *smallRow[R]
}

// place returns a key's slot, which is not used if no row has that key.
func (x *smallIndex[R]) place(key []byte) int {
	const odd = 0x9E3779B97F4A7C15
	short := shortForm(key)
	high, low := bits.Mul64(short, odd)
	first, _ := bits.Mul64((high^low)*odd, uint64(len(x.slots)))
	for at := int(first); ; at++ {
		if at == len(x.slots) {
			at = 0
		}
		slot := &x.slots[at]
		if !slot.used || slot.short == short && int(slot.size) == len(key) && (len(key) <= 8 || x.longKeys[at] == string(key)) {
			return at
		}
	}
}

// add puts a row before the others with its key.
func (x *smallIndex[R]) add(key []byte, row R) {
	at := x.place(key)
	first := smallRow[R]{row: row}
	if x.slots[at].used {
		first.next = new(x.slots[at].smallRow)
	}
	x.slots[at] = smallSlot[R]{shortForm(key), int32(len(key)), true, first}
	if len(key) > 8 {
		x.longKeys[at] = string(key)
	}
}

func shortForm(key []byte) uint64 {
	if len(key) > 8 {
		return xxh3.Hash(key)
	}
	if len(key) == 8 {
		return binary.LittleEndian.Uint64(key)
	}
	var word [8]byte
	copy(word[:], key)
	return binary.LittleEndian.Uint64(word[:])
}

// gathered is some of a small side's rows. Past the limit it only counts their size.
type gathered[R any] struct {
	Rows []R
	Size int64
}

func (g gathered[R]) add(more gathered[R]) gathered[R] {
	if g.Size+more.Size > maxSmallSide {
		return gathered[R]{Size: g.Size + more.Size}
	}
	return gathered[R]{append(g.Rows, more.Rows...), g.Size + more.Size}
}

func (g gathered[R]) check(t *Task, name string) error {
	if g.Size > maxSmallSide {
		return Permanent(fmt.Errorf("%s: the right side takes over %d MiB, which is too much for SmallRight; join without that option", name, maxSmallSide>>20))
	}
	if t.rt.Budget > 0 && g.Size > t.rt.Budget/2 {
		return Permanent(fmt.Errorf("%s: the right side takes over half of the worker's memory; raise --memory, or join without SmallRight", name))
	}
	return nil
}

// gatherSmall adds the step that reads a small side.
func gatherSmall[R, K any](p *Plan, name string, in Dataset[R], key func(R) K) *smallSide[R, K] {
	side := &smallSide[R, K]{rows: newVar(p, "small:"+name, []R(nil)), key: key, keys: keyCodecFor[K](p, name)}
	rows := codecFor[R](p, "the right side of "+name)
	read := func(t *Task) (all gathered[R], _ error) {
		own := copier[R]{codec: rows}
		err := in.lend(t, func(row R) (err error) {
			if row, err = own.copy(row); err != nil {
				return err
			}
			all.Rows, all.Size = append(all.Rows, row), all.Size+int64(len(own.buf))+smallRowCost+2*int64(unsafe.Sizeof(row))
			return all.check(t, name)
		})
		return all, err
	}
	p.steps.AddReader(in.flow, newStep(p, name+"-right", in.tasks, read, gathered[R].add, func(m *Merge, all gathered[R]) error {
		side.rows.Set(m, all.Rows)
		return all.check(m.Task, name)
	}))
	return side
}

func (s *smallSide[R, K]) indexFor(t *Task) *smallIndex[R] {
	rows, sum := s.rows.Get(t), t.rt.Sum(s.rows.rt)
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.index != nil && s.index.sum == sum {
		return s.index
	}
	slots := 3*len(rows)/2 + 1
	index, keys := &smallIndex[R]{sum, make([]smallSlot[R], slots), make([]string, slots)}, keyEncoder[K]{codec: s.keys}
	for _, row := range slices.Backward(rows) {
		index.add(keys.encode(s.key(row)), row)
	}
	s.index = index
	return index
}
