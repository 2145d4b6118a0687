package whorl

import (
	"iter"
	"reflect"
	"slices"

	"github.com/whorl-mr/whorl/internal/codec"
)

// Top returns the n records that come first by compare, in that order and in one
// split. Of records that compare as equal, those earlier in the input win.
// To get the largest, compare b with a. Tasks hold up to 2n records in memory.
func Top[T any](p *Plan, name string, in Dataset[T], n int, compare func(a, b T) int) Dataset[T] {
	return TopPerKey(p, name, in, n, func(T) bool { return true }, compare, Reducers(1))
}

// TopPerKey returns the Top n records of each key, in the keys' order. With an n of 1 it
// keeps one record of each key, such as the latest version of each order.
func TopPerKey[T, K any](p *Plan, name string, in Dataset[T], n int, key func(T) K, compare func(a, b T) int, options ...ShuffleOption) Dataset[T] {
	if n < 1 {
		p.steps.Failf("%s: n must be at least 1, not %d", name, n)
	}
	if o := gatherShuffleOptions(options); n == 1 && o.combiner == nil && o.secondary == nil {
		return firstPerKey(p, name, in, key, compare, options)
	}
	order := ranking[T]{n, compare}
	keys, records := keyCodecFor[K](p, name), codecFor[T](p, "the records of "+name)
	candidates := derive(in, func(t *Task, emit func(*T) error) error {
		f := &topFilter[T, K]{
			ranking: order, key: key, emit: emit, byKey: map[string]*best[T]{},
			keys: keyEncoder[K]{codec: keys}, own: copier[T]{codec: records},
		}
		if err := in.lend(t, f.add); err != nil {
			return err
		}
		return f.flush()
	})
	return MapReduce(p, name, candidates,
		func(_ *Task, record T, emit func(K, T)) error {
			emit(key(record), record)
			return nil
		},
		func(_ *Task, _ K, records iter.Seq[T], emit func(T)) error {
			var b best[T]
			for record := range records {
				if b.admits(order, record) {
					b.add(order, record)
				}
			}
			for _, record := range b.cut(order) {
				emit(record)
			}
			return nil
		}, options...)
}

// firstPerKey is TopPerKey for an n of 1, which needs no lists.
func firstPerKey[T, K any](p *Plan, name string, in Dataset[T], key func(T) K, compare func(a, b T) int, options []ShuffleOption) Dataset[T] {
	return valuesOf(Aggregate(p, name, in,
		func(_ *Task, record T, emit func(K, T)) error {
			emit(key(record), record)
			return nil
		},
		func(a, b T) T {
			if compare(b, a) < 0 {
				return b
			}
			return a
		}, options...))
}

// valuesOf drops the keys of an Aggregate's result.
func valuesOf[K, T any](pairs Dataset[Pair[K, T]]) Dataset[T] {
	values := derive(pairs, func(t *Task, emit func(*T) error) error {
		return pairs.read(t, func(pair *Pair[K, T]) error { return emit(&pair.Value) })
	})
	values.fromShuffle = true
	return values
}

// ranking says which records are wanted: the first n by compare.
type ranking[T any] struct {
	n       int
	compare func(a, b T) int
}

// best holds the records that may yet be among a ranking's first.
type best[T any] struct {
	records []T
	// full says that the first n records are sorted, so that a newcomer must beat the last of them.
	full bool
}

func (b *best[T]) admits(r ranking[T], record T) bool {
	return !b.full || r.compare(record, b.records[r.n-1]) < 0
}

func (b *best[T]) add(r ranking[T], record T) {
	b.records = append(b.records, record)
	if len(b.records)/2 >= r.n {
		b.cut(r)
	}
}

// cut sorts the records, and keeps and returns the first n.
func (b *best[T]) cut(r ranking[T]) []T {
	slices.SortStableFunc(b.records, r.compare)
	b.records, b.full = b.records[:min(r.n, len(b.records))], len(b.records) >= r.n
	return b.records
}

// topFilterMemory is about the most that a topFilter holds, unless one key needs more.
const topFilterMemory = 8 << 20

// topFilter drops, before the shuffle, the records that others of the same split beat. No result depends on it.
type topFilter[T, K any] struct {
	ranking[T]
	key  func(T) K
	emit func(*T) error
	keys keyEncoder[K]
	own  copier[T]

	byKey map[string]*best[T]
	// seen counts the records since the last flush, and held those that are in byKey.
	seen, held int
	// idle says that the keys repeat too seldom for the filter to pay.
	idle bool
}

func (f *topFilter[T, K]) add(record *T) error {
	if f.idle {
		return f.emit(record)
	}
	f.seen++
	key := f.keys.encode(f.key(*record))
	b := f.byKey[string(key)]
	if b == nil {
		b = &best[T]{}
		f.byKey[string(key)] = b
	}
	if !b.admits(f.ranking, *record) {
		return nil
	}
	own, err := f.own.copy(record)
	if err != nil {
		return err
	}
	f.held -= len(b.records)
	b.add(f.ranking, own)
	f.held += len(b.records)
	if f.held*(len(f.own.buf)+smallRowCost) < topFilterMemory {
		return nil
	}
	f.idle = f.held > f.seen/2
	return f.flush()
}

func (f *topFilter[T, K]) flush() error {
	for _, b := range f.byKey { // in any order, since the shuffle sorts by key
		for i := range b.cut(f.ranking) {
			if err := f.emit(&b.records[i]); err != nil {
				return err
			}
		}
	}
	clear(f.byKey)
	f.seen, f.held = 0, 0
	return nil
}

// Distinct returns the first of each set of equal records, unchanged. Numbers, strings and times
// are equal as keys are: 0 equals -0, all NaNs are equal, and times are compared by their instant.
// Pointers, slices and maps are equal if what they hold is, but nil differs from empty.
// If the records can be keys, the result is sorted.
func Distinct[T any](p *Plan, name string, in Dataset[T], options ...ShuffleOption) Dataset[T] {
	if keys, err := codec.KeyFor[T](false); err == nil && keys.Exact && reflect.TypeFor[T]().Kind() != reflect.Slice {
		return distinctKeys(p, name, in, options)
	}
	identify, err := codec.Identity[T]()
	if err != nil {
		p.steps.Failf("the records of %s: %w", name, err)
	}
	identified := derive(in, func(t *Task, emit func(*Pair[[]byte, T]) error) error {
		var pair Pair[[]byte, T]
		return in.read(t, func(record *T) error {
			pair.Key, pair.Value = identify(pair.Key[:0], record), *record
			return emit(&pair)
		})
	})
	return valuesOf(Aggregate(p, name, identified,
		func(_ *Task, pair Pair[[]byte, T], emit func([]byte, T)) error {
			emit(pair.Key, pair.Value)
			return nil
		},
		func(first, _ T) T { return first }, options...))
}

// distinctKeys is Distinct for records that their keys restore, so that nothing else is stored.
func distinctKeys[K any](p *Plan, name string, in Dataset[K], options []ShuffleOption) Dataset[K] {
	pairs := Aggregate(p, name, in,
		func(_ *Task, key K, emit func(K, struct{})) error {
			emit(key, struct{}{})
			return nil
		},
		func(struct{}, struct{}) struct{} { return struct{}{} }, options...)
	return derive(pairs, func(t *Task, emit func(*K) error) error {
		return pairs.read(t, func(pair *Pair[K, struct{}]) error { return emit(&pair.Key) })
	})
}
