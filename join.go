package whorl

import (
	"fmt"
	"iter"
	"slices"
	"sync"

	"github.com/whorl-mr/whorl/internal/codec"
)

// Joined is a record of each side of a join. As a table it has the columns of both.
type Joined[L, R any] struct {
	Left  L `whorl:"inline"`
	Right R `whorl:"inline"`
}

// SmallRight makes InnerJoin or LeftJoin shuffle nothing. Each worker holds the whole right
// side in memory, up to 256 MiB, and the result keeps the order and the splits of the left side.
func SmallRight() ShuffleOption { return func(o *shuffleOptions) { o.smallRight = true } }

// InnerJoin returns each pair of a left and a right record whose keys are equal. The
// result is sorted by key, and within a key follows the left and then the right input.
func InnerJoin[L, R, K any](p *Plan, name string, left Dataset[L], right Dataset[R],
	leftKey func(L) K, rightKey func(R) K, options ...ShuffleOption,
) Dataset[Joined[L, R]] {
	return joinByKeys(p, name, left, right, leftKey, rightKey, options, func(l L, r *R, emit func(Joined[L, R])) {
		if r != nil {
			emit(Joined[L, R]{l, *r})
		}
	})
}

// LeftJoin is an InnerJoin that also returns each left record that has no match, with a nil Right.
// Records may share a Right, so do not change it.
func LeftJoin[L, R, K any](p *Plan, name string, left Dataset[L], right Dataset[R],
	leftKey func(L) K, rightKey func(R) K, options ...ShuffleOption,
) Dataset[Joined[L, *R]] {
	return joinByKeys(p, name, left, right, leftKey, rightKey, options, func(l L, r *R, emit func(Joined[L, *R])) {
		emit(Joined[L, *R]{l, r})
	})
}

// joinByKeys calls match for each left record with each of its matches, or once with nil.
func joinByKeys[L, R, K, U any](p *Plan, name string, left Dataset[L], right Dataset[R],
	leftKey func(L) K, rightKey func(R) K, options []ShuffleOption, match func(L, *R, func(U)),
) Dataset[U] {
	var o shuffleOptions
	for _, option := range options {
		option(&o)
	}
	if o.smallRight {
		if len(options) > 1 {
			p.steps.Failf("%s: with SmallRight there is no shuffle for the other options to adjust", name)
		}
		return joinSmall(p, name, left, leftKey, gatherSmall(p, name, right, rightKey), match)
	}
	return Join(p, name, KeyBy(left, leftKey), KeyBy(right, rightKey),
		func(_ *Task, _ K, lefts iter.Seq[L], rights iter.Seq[R], emit func(U)) error {
			for l := range lefts {
				matched := false
				for r := range rights {
					matched = true
					match(l, &r, emit)
				}
				if !matched {
					match(l, nil, emit)
				}
			}
			return nil
		}, options...)
}

// KeyBy pairs each record with its key, for Join or Shuffle. Key must depend on the record alone.
func KeyBy[T, K any](in Dataset[T], key func(T) K) Dataset[Pair[K, T]] {
	return derive(in, func(t *Task, emit func(Pair[K, T]) error) error {
		return in.read(t, func(record T) error { return emit(Pair[K, T]{key(record), record}) })
	})
}

func joinSmall[L, R, K, U any](p *Plan, name string, left Dataset[L], key func(L) K, right *smallSide[R, K], match func(L, *R, func(U))) Dataset[U] {
	return computed(p, name, left, func(t *Task, to func(U) error) error {
		index, keys, out := right.indexFor(t), keyEncoder[K]{codec: right.keys}, &outlet[U]{to: to}
		emit := out.emit
		return left.read(t, func(l L) error {
			at, matched := index.first[string(keys.encode(key(l)))]
			if !matched {
				match(l, nil, emit)
			}
			for ; matched; matched = at > 0 {
				match(l, &index.rows[at], emit)
				at = index.next[at]
			}
			return out.err
		})
	})
}

// keyEncoder gives keys the bytes by which a shuffle would compare them.
type keyEncoder[K any] struct {
	codec *codec.Key[K]
	held  K
	buf   []byte
}

// encode returns bytes that are valid until the next call.
func (e *keyEncoder[K]) encode(key K) []byte {
	e.held = key
	e.buf = e.codec.Append(e.buf[:0], &e.held)
	return e.buf
}

func keyCodecFor[K any](p *Plan, name string) *codec.Key[K] {
	keys, err := codec.KeyFor[K](false)
	if err != nil {
		p.steps.Failf("the keys of %s: %w", name, err)
	}
	return keys
}

// copier makes copies of records that share no memory with them.
type copier[T any] struct {
	codec *codec.Codec[T]
	held  T
	// buf is the stored form of the latest record.
	buf []byte
}

func (c *copier[T]) copy(record T) (T, error) {
	c.held = record
	c.buf = c.codec.Append(c.buf[:0], &c.held)
	_, err := c.codec.Decode(c.buf, &c.held)
	return c.held, err
}

const (
	maxSmallSide = 256 << 20
	// smallRowCost is about what a row takes in memory and in the index, beside its stored bytes.
	smallRowCost = 96
)

// smallSide is the right side of a join with SmallRight: a variable, which each worker indexes once.
type smallSide[R, K any] struct {
	rows Var[[]R]
	key  func(R) K
	keys *codec.Key[K]

	mu    sync.Mutex
	index *smallIndex[R]
}

type smallIndex[R any] struct {
	// sum identifies the variable's value, which a loop may change.
	sum  uint64
	rows []R
	// first holds each key's first row, and next each row's successor with that key, or 0.
	first map[string]int32
	next  []int32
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
			all.Rows, all.Size = append(all.Rows, row), all.Size+int64(len(own.buf))+smallRowCost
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
	index := &smallIndex[R]{sum: sum, rows: rows, first: make(map[string]int32, len(rows)), next: make([]int32, len(rows))}
	keys := keyEncoder[K]{codec: s.keys}
	for i, row := range slices.Backward(rows) {
		key := string(keys.encode(s.key(row)))
		index.first[key], index.next[i] = int32(i), index.first[key]
	}
	s.index = index
	return index
}
