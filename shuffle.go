package whorl

import (
	"cmp"
	"iter"

	"github.com/whorl-mr/whorl/internal/codec"
	"github.com/whorl-mr/whorl/internal/plan"
	"github.com/whorl-mr/whorl/internal/shuffle"
	"github.com/whorl-mr/whorl/runtime/ledger"
)

// combinerMemory is the size of the runs that a combiner sees. It is fixed, since results may depend on it.
const combinerMemory = 16 << 20

// MapReduce calls mapper for each record, and then reducer for each key that
// was emitted, in the keys' order. A key is a number, string, byte slice or
// time, or a struct or array of them.
//
// The values come in the order of the input. They need not fit in memory, and
// can be ranged over once.
func MapReduce[T, K, V, U any](p *Plan, name string, in Dataset[T],
	mapper func(t *Task, record T, emit func(K, V)) error,
	reducer func(t *Task, key K, values iter.Seq[V], emit func(U)) error,
	options ...ShuffleOption,
) Dataset[U] {
	pairs := derive(in, func(t *Task, to func(*Pair[K, V]) error) error {
		out := &outlet[Pair[K, V]]{to: to}
		return mapRecords(t, in, mapper, pairEmitter(out), &out.err)
	})
	k := newKeyed[K, V](p, name, options)
	s, f := shufflePairs(p, pairs, k)
	return computed(p, name+"-reduce", Dataset[V]{tasks: s.tasks, flow: f}, func(t *Task, to func(*U) error) error {
		out := &outlet[U]{to: to}
		emit := out.emitter()
		return s.open(t, func(records *shuffle.Reader) error {
			return k.groups(records, func(key K, values iter.Seq[V]) error { return out.or(reducer(t, key, values, emit)) })
		})
	})
}

// Shuffle returns the same pairs in partitions, one to a split, each sorted by
// key and then in the order of the input. MapSplit then sees a whole partition.
func Shuffle[K, V any](p *Plan, name string, in Dataset[Pair[K, V]], options ...ShuffleOption) Dataset[Pair[K, V]] {
	k := newKeyed[K, V](p, name, options)
	s, f := shufflePairs(p, in, k)
	return Dataset[Pair[K, V]]{tasks: s.tasks, flow: f, fromShuffle: true, read: func(t *Task, emit func(*Pair[K, V]) error) error {
		return s.open(t, func(records *shuffle.Reader) error { return k.pairs(records, emit) })
	}}
}

func shufflePairs[K, V any](p *Plan, in Dataset[Pair[K, V]], k *keyed[K, V]) (*stored, *plan.Flow) {
	x := k.exchange()
	x.fill = func(t *Task, partitions int, to *shuffle.Sorter) error {
		return in.lend(t, k.encoder(partitions, to.Add))
	}
	if k.combine == nil {
		return addShuffle(p, in, x)
	}
	x.held = combinerMemory
	x.fill = func(t *Task, partitions int, to *shuffle.Sorter) error {
		var run shuffle.Buffer
		defer run.Reset()
		out := &outlet[Pair[K, V]]{to: k.encoder(partitions, to.Add)}
		combine := func() error {
			defer run.Reset()
			run.Sort()
			return out.or(k.combine(t, &run, pairEmitter(out)))
		}
		err := in.lend(t, k.encoder(partitions, func(key, value []byte) error {
			if err := run.Add(key, value); err != nil || run.Size() < combinerMemory {
				return err
			}
			return combine()
		}))
		if err != nil || run.Size() == 0 {
			return err
		}
		return combine()
	}
	return addShuffle(p, in, x)
}

// Join calls f for each key of either dataset, in the keys' order, with its
// values on both sides. Either side may be empty, which allows outer joins.
// Neither need fit in memory, and both can be ranged over many times.
func Join[K, A, B, U any](p *Plan, name string, left Dataset[Pair[K, A]], right Dataset[Pair[K, B]],
	f func(t *Task, key K, left iter.Seq[A], right iter.Seq[B], emit func(U)) error, options ...ShuffleOption,
) Dataset[U] {
	a, b := codecFor[A](p, "the left values of "+name), codecFor[B](p, "the right values of "+name)
	k := newKeyed[K, []byte](p, name, options)
	k.refuse(p, "Join", false)
	both, x := Union(p, tagged(left, a, 0), tagged(right, b, 1)), k.exchange()
	x.fill = func(t *Task, partitions int, to *shuffle.Sorter) error {
		var key []byte
		return both.read(t, func(pair *Pair[K, []byte]) error {
			key = k.keys.Append(k.start(key), &pair.Key)
			if err := k.number(key, partitions); err != nil {
				return err
			}
			return to.Add(key, pair.Value)
		})
	}
	s, lineage := addShuffle(p, both, x)
	return computed(p, name+"-reduce", Dataset[K]{tasks: s.tasks, flow: lineage}, func(t *Task, to func(*U) error) error {
		sides := [2]*shuffle.Spool{shuffle.NewSpool(t.env(0)), shuffle.NewSpool(t.env(0))}
		defer sides[0].Close()
		defer sides[1].Close()
		var failed error
		lefts, rights := spooled(sides[0], a, &failed), spooled(sides[1], b, &failed)
		out := &outlet[U]{to: to}
		emit := out.emitter()
		return s.open(t, func(records *shuffle.Reader) error {
			var key K
			var group []byte
			return namingKey(&key, func() error {
				for stored, value, ok := records.Next(); ok; {
					if _, err := k.decodeKey(stored, &key); err != nil {
						return err
					}
					group = append(group[:0], stored...)
					sides[0].Reset()
					sides[1].Reset()
					for ; ok && string(stored) == string(group); stored, value, ok = records.Next() {
						if err := sides[value[0]].Add(value[1:]); err != nil {
							return err
						}
					}
					if err := out.or(f(t, key, lefts, rights, emit)); failed != nil || err != nil {
						return cmp.Or(failed, err)
					}
				}
				return nil
			})
		})
	})
}

// tagged encodes each value after the number of its side.
func tagged[K, V any](in Dataset[Pair[K, V]], c *codec.Codec[V], side byte) Dataset[Pair[K, []byte]] {
	return derive(in, func(t *Task, emit func(*Pair[K, []byte]) error) error {
		out := &Pair[K, []byte]{Value: []byte{side}}
		return in.read(t, func(pair *Pair[K, V]) error {
			out.Key, out.Value = pair.Key, c.Append(out.Value[:1], &pair.Value)
			return emit(out)
		})
	})
}

// derive returns a view of in for a step's own use, which is never stored.
func derive[T, U any](in Dataset[T], read readFunc[U]) Dataset[U] {
	return Dataset[U]{tasks: in.tasks, coarsen: in.coarsen, flow: in.flow, read: read}
}

// shuffledValues returns the dataset of a shuffle's values.
func shuffledValues[T any](s *stored, f *plan.Flow, c *codec.Codec[T]) Dataset[T] {
	return Dataset[T]{tasks: s.tasks, flow: f, fromShuffle: true, read: func(t *Task, emit func(*T) error) error {
		var record T
		decoder := c.Decoder()
		return s.each(t, func(_, value []byte) error {
			if _, err := decoder.Decode(value, &record); err != nil {
				return err
			}
			return emit(&record)
		})
	}}
}

func spooled[V any](s *shuffle.Spool, c *codec.Codec[V], failed *error) iter.Seq[V] {
	var value V
	return func(yield func(V) bool) {
		err := s.Each(func(data []byte) bool {
			_, err := c.Decode(data, &value)
			*failed = cmp.Or(*failed, err)
			return err == nil && yield(value)
		})
		*failed = cmp.Or(*failed, err)
	}
}

// Batch is a record of Exchange, or a message between partitions, that holds many records.
// A step's figures count those, and not the batch.
type Batch interface{ Records() int }

// recordsIn returns what a record counts as in a step's figures.
func recordsIn[T any](record *T) int64 {
	if batch, ok := any(record).(Batch); ok {
		return int64(batch.Records())
	}
	return 1
}

// Exchange sends each value to the partition that its key names, and sorts
// nothing: split i of the result holds partition i in the order of the input.
// Partitions gives their number, and may read variables.
func Exchange[T any](p *Plan, name string, in Dataset[Pair[int, T]], partitions func(*Task) int) Dataset[T] {
	c := codecFor[T](p, "the records of "+name)
	s, f := addShuffle(p, in, &exchange{
		name: name, layout: shuffle.Layout{Numbered: true}, partitions: partitions,
		fill: func(t *Task, partitions int, to *shuffle.Sorter) error {
			var key, value []byte
			var more ledger.Volume // the shuffle counts a batch as one
			defer func() { t.rt.Measure(more) }()
			return in.lend(t, func(pair *Pair[int, T]) error {
				if err := checkPartition(name, pair.Key, partitions); err != nil {
					return err
				}
				more.RecordsOut += recordsIn(&pair.Value) - 1
				key, value = shuffle.AppendNumber(key[:0], pair.Key), c.Append(value[:0], &pair.Value)
				return to.Add(key, value)
			})
		},
	})
	values := shuffledValues(s, f, c)
	counted := values
	counted.read = func(t *Task, emit func(*T) error) error {
		var more ledger.Volume
		defer func() { t.rt.Measure(more) }()
		return values.read(t, func(record *T) error {
			more.RecordsIn += recordsIn(record) - 1
			return emit(record)
		})
	}
	return counted
}
