package whorl

import (
	"fmt"
	"math"
	"math/bits"
	"slices"
	"sync"
	"unsafe"

	"github.com/whorl-mr/whorl/internal/codec"
)

// joinSmall is InnerJoin or LeftJoin with SmallRight.
func joinSmall[L, R, K, M any](p *Plan, name string, left Dataset[L], key func(L) K, right *smallSide[R, K], j joiner[R, M]) Dataset[Joined[L, M]] {
	return computed(p, name, left, func(t *Task, emit func(*Joined[L, M]) error) error {
		index, err := right.indexFor(t)
		if err != nil {
			return err
		}
		probe := &prober[L, R, K, M]{joiner: j, index: index, key: key, keys: keyEncoder[K]{codec: right.keys}, emit: emit}
		if !left.fromShuffle {
			return left.read(t, func(l *L) error {
				at := probe.find(l)
				if at == 0 && !j.keepsUnmatched {
					return nil
				}
				probe.results[0].Left = *l
				return probe.emitMatches(&probe.results[0], at)
			})
		}
		err = left.read(t, func(l *L) error {
			probe.results[probe.waiting].Left = *l
			probe.waiting++
			if probe.waiting < probeBatch {
				return nil
			}
			return probe.flush()
		})
		if err != nil {
			return err
		}
		return probe.flush()
	})
}

// prober looks up one task's left records.
type prober[L, R, K, M any] struct {
	joiner[R, M]
	index *smallIndex[R]
	key   func(L) K
	keys  keyEncoder[K]
	emit  func(*Joined[L, M]) error

	// The first so many results are waiting for their Right. They are looked up together, so that their cache misses overlap.
	results [probeBatch]Joined[L, M]
	waiting int
	// touched keeps the compiler from dropping the loads that fetch their matches.
	touched byte
}

func (p *prober[L, R, K, M]) find(l *L) rowNumber {
	key := p.key(*l)
	switch number, ok := p.keys.codec.Number(&key); {
	case !ok:
		return p.index.texts[string(p.keys.encode(key))]
	case p.index.bitmap == nil:
		return p.index.numbers[number]
	default:
		if first := p.index.first(number); first != nil {
			return *first
		}
		return 0
	}
}

// emitMatches completes a result with each match in turn.
func (p *prober[L, R, K, M]) emitMatches(result *Joined[L, M], at rowNumber) error {
	if at == 0 && p.keepsUnmatched {
		result.Right = *new(M)
		return p.emit(result)
	}
	for ; at != 0; at = p.index.after(at) {
		result.Right = p.match(&p.index.rows[at-1])
		if err := p.emit(result); err != nil {
			return err
		}
	}
	return nil
}

func (p *prober[L, R, K, M]) flush() error {
	var firsts [probeBatch]rowNumber
	n, rows := p.waiting, p.index.rows
	p.waiting = 0
	for i := range n {
		firsts[i] = p.find(&p.results[i].Left)
	}
	for _, at := range firsts[:n] {
		if size := unsafe.Sizeof(rows[0]); at != 0 && size > 0 {
			row := unsafe.Pointer(&rows[at-1])
			p.touched += *(*byte)(row) + *(*byte)(unsafe.Add(row, size-1))
		}
	}
	for i, at := range firsts[:n] {
		if err := p.emitMatches(&p.results[i], at); err != nil {
			return err
		}
	}
	return nil
}

const (
	maxSmallSide = 256 << 20
	probeBatch   = 64
	// smallRowCost is about what a row takes in an index, beside the row itself.
	smallRowCost = 64
)

// smallSide is the right side of a join with SmallRight: a variable, which each worker indexes once.
type smallSide[R, K any] struct {
	blocks Var[[]smallBlock]
	key    func(R) K
	keys   *codec.Key[K]
	rows   *codec.Codec[R]

	mu    sync.Mutex
	index *smallIndex[R]
}

// smallBlock is some encoded rows.
type smallBlock struct {
	Data []byte
	Rows int
}

// gathered is some of a small side's rows. Past the limit it only counts their size.
type gathered struct {
	Blocks []smallBlock
	Size   int64
}

func (g gathered) add(more gathered) gathered {
	if g.Size+more.Size > maxSmallSide {
		return gathered{Size: g.Size + more.Size}
	}
	return gathered{append(g.Blocks, more.Blocks...), g.Size + more.Size}
}

func (g gathered) check(t *Task, name string) error {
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
	side := &smallSide[R, K]{
		blocks: newVar(p, "small:"+name, []smallBlock(nil)), key: key,
		keys: keyCodecFor[K](p, name), rows: codecFor[R](p, "the blocks of the right side of "+name),
	}
	read := func(t *Task) (all gathered, _ error) {
		err := writeBlocks(t, in.lend, side.rows, func(block []byte, rows int) error {
			size := 2*len(block) + rows*(smallRowCost+int(unsafe.Sizeof(*new(R))))
			all = all.add(gathered{[]smallBlock{{slices.Clone(block), rows}}, int64(size)})
			return all.check(t, name)
		})
		return all, err
	}
	p.steps.AddReader(in.flow, newStep(p, name+"-right", in.tasks, read, gathered.add, func(m *Merge, all gathered) error {
		side.blocks.Set(m, all.Blocks)
		return all.check(m.Task, name)
	}))
	return side
}

// rowNumber is a place in a smallIndex, counted from 1. The value 0 means none.
type rowNumber = int32

// smallIndex finds the first row with a key, and from each row the next.
type smallIndex[R any] struct {
	// sum identifies the variable's value, which a loop may change.
	sum  uint64
	rows []R
	// next is nil if no two rows have the same key.
	next []rowNumber

	// Keys that are numbers are in a bitmap, from least on, if they lie as close together as ids mostly do.
	// It is small enough to stay in a core's cache. Firsts has the first row for each bit that is set.
	bitmap  []bitmapWord
	firsts  []rowNumber
	least   uint64
	numbers map[uint64]rowNumber
	texts   map[string]rowNumber
}

// bitmapWord stands for 64 keys, and counts the bits that are set before it.
type bitmapWord struct {
	bits   uint64
	before int
}

// first returns where the first row with a key is noted, or nil if the bitmap lacks that key.
func (x *smallIndex[R]) first(key uint64) *rowNumber {
	key -= x.least
	if key/64 >= uint64(len(x.bitmap)) {
		return nil
	}
	word := x.bitmap[key/64]
	upToKey := word.bits << (63 - key%64)
	if upToKey>>63 == 0 {
		return nil
	}
	return &x.firsts[word.before+bits.OnesCount64(upToKey)-1]
}

func (x *smallIndex[R]) after(at rowNumber) rowNumber {
	if x.next == nil {
		return 0
	}
	return x.next[at-1]
}

// link puts row i before the row that was first for its key, and returns the new first.
func (x *smallIndex[R]) link(i int, first rowNumber) rowNumber {
	if first != 0 {
		if x.next == nil {
			x.next = make([]rowNumber, len(x.rows))
		}
		x.next[i] = first
	}
	return rowNumber(i + 1)
}

func (s *smallSide[R, K]) indexFor(t *Task) (*smallIndex[R], error) {
	blocks, sum := s.blocks.Get(t), t.rt.Sum(s.blocks.rt)
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.index != nil && s.index.sum == sum {
		return s.index, nil
	}
	rows, err := s.decode(blocks)
	if err != nil {
		return nil, err
	}
	index := &smallIndex[R]{sum: sum, rows: rows}
	if _, ok := s.keys.Number(new(K)); ok {
		s.indexNumbers(index)
	} else {
		s.indexTexts(index)
	}
	s.index = index
	return index, nil
}

func (s *smallSide[R, K]) decode(blocks []smallBlock) ([]R, error) {
	count := 0
	for _, block := range blocks {
		count += block.Rows
	}
	rows, reader := make([]R, 0, count), s.rows.BlockReader()
	for _, block := range blocks {
		more, err := reader.Read(block.Data)
		if err != nil {
			return nil, err
		}
		rows = append(rows, more...)
	}
	return rows, nil
}

func (s *smallSide[R, K]) indexNumbers(x *smallIndex[R]) {
	numbers, least, most := make([]uint64, len(x.rows)), uint64(math.MaxUint64), uint64(0)
	for i := range x.rows {
		key := s.key(x.rows[i])
		numbers[i], _ = s.keys.Number(&key)
		least, most = min(least, numbers[i]), max(most, numbers[i])
	}
	if (most-least)/64 >= uint64(2*len(numbers)) { // a map takes less memory
		x.numbers = make(map[uint64]rowNumber, len(numbers))
		for i, number := range slices.Backward(numbers) {
			x.numbers[number] = x.link(i, x.numbers[number])
		}
		return
	}
	x.bitmap, x.firsts, x.least = make([]bitmapWord, (most-least)/64+1), make([]rowNumber, len(numbers)), least
	for _, number := range numbers {
		x.bitmap[(number-least)/64].bits |= 1 << ((number - least) % 64)
	}
	for i, word := range x.bitmap[:len(x.bitmap)-1] {
		x.bitmap[i+1].before = x.bitmap[i].before + bits.OnesCount64(word.bits)
	}
	for i, number := range slices.Backward(numbers) {
		first := x.first(number)
		*first = x.link(i, *first)
	}
}

func (s *smallSide[R, K]) indexTexts(x *smallIndex[R]) {
	keys := keyEncoder[K]{codec: s.keys}
	x.texts = make(map[string]rowNumber, len(x.rows))
	for i, row := range slices.Backward(x.rows) {
		key := string(keys.encode(s.key(row)))
		x.texts[key] = x.link(i, x.texts[key])
	}
}
