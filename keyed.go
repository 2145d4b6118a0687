package whorl

import (
	"bytes"
	"cmp"
	"fmt"
	"iter"
	"reflect"

	"github.com/zeebo/xxh3"

	"github.com/whorl-mr/whorl/internal/codec"
	"github.com/whorl-mr/whorl/internal/shuffle"
	"github.com/whorl-mr/whorl/runtime"
)

// ShuffleOption adjusts a step that brings records together by key. One whose
// types do not suit its step is refused when the plan is built.
type ShuffleOption func(*shuffleOptions)

// shuffleOptions holds functions of the step's own types as any.
type shuffleOptions struct {
	secondaryType                  reflect.Type
	reducers                       int
	hash, yields, smallRight       bool
	partition, secondary, combiner any
	err                            error
}

func gatherShuffleOptions(options []ShuffleOption) (o shuffleOptions) {
	for _, option := range options {
		option(&o)
	}
	return o
}

// Reducers fixes the number of partitions, whatever --reducers says. Without either, the input's size decides.
func Reducers(n int) ShuffleOption {
	return func(o *shuffleOptions) { o.reducers, o.yields = n, false }
}

// DefaultReducers sets the number of partitions unless --reducers does.
func DefaultReducers(n int) ShuffleOption {
	return func(o *shuffleOptions) { o.reducers, o.yields = n, true }
}

// HashPartition spreads keys by their hash, so that with the same number of
// reducers a key is in the same partition in any job. By default partitions are
// ranges of keys of about equal bytes, which makes the output sorted throughout.
func HashPartition() ShuffleOption { return func(o *shuffleOptions) { o.hash = true } }

// PartitionBy sends each key to the partition that f returns, from 0 to n-1.
func PartitionBy[K any](f func(key K, n int) int) ShuffleOption {
	return func(o *shuffleOptions) { o.partition = f }
}

// SortValuesBy orders the values of each key by what f returns, which may be of any key type.
func SortValuesBy[V, S any](f func(V) S) ShuffleOption {
	return func(o *shuffleOptions) {
		c, err := codec.KeyFor[S](false)
		o.err, o.secondaryType = cmp.Or(o.err, err), reflect.TypeFor[S]()
		o.secondary = func(key []byte, value V) []byte {
			rank := f(value)
			return c.Append(key, &rank)
		}
	}
}

// Combiner lets each map task replace some of a key's values by fewer. Which
// values it sees together follows from the input alone.
func Combiner[K, V any](f func(t *Task, key K, values iter.Seq[V], emit func(V)) error) ShuffleOption {
	return func(o *shuffleOptions) { o.combiner = f }
}

// RunCombiner is a Combiner that is called once for a whole sorted run of a
// map task's records. It may emit any keys, in any order.
func RunCombiner[K, V any](f func(t *Task, records iter.Seq2[K, V], emit func(K, V)) error) ShuffleOption {
	return func(o *shuffleOptions) { o.combiner = f }
}

// keyed is the stored form of a shuffle's records. A key is the partition's
// number unless partitions are ranges, then K, then what orders K's values.
type keyed[K, V any] struct {
	name      string
	keys      *codec.Key[K]
	values    *codec.Codec[V]
	partition func(key []byte, n int) (int, error)
	secondary func(key []byte, value V) []byte
	combine   func(t *Task, records shuffle.Records, emit func(K, V)) error
	reducers  int
	hashed    bool
}

func newKeyed[K, V any](p *Plan, name string, options []ShuffleOption) *keyed[K, V] {
	o := gatherShuffleOptions(options)
	if o.smallRight {
		p.steps.Failf("%s: SmallRight applies only to InnerJoin and LeftJoin", name)
	}
	if o.yields && p.spec.Reducers > 0 {
		o.reducers = p.spec.Reducers
	}
	k := &keyed[K, V]{name: name, reducers: o.reducers, values: codecFor[V](p, "the values of "+name)}
	var err error
	k.keys, err = codec.KeyFor[K](o.secondary != nil)
	if cmp.Or(err, o.err) != nil {
		p.steps.Failf("the keys of %s: %w", name, cmp.Or(err, o.err))
	}
	p.steps.Stores("the keys of "+name, reflect.TypeFor[K]())
	if o.secondary != nil {
		p.steps.Stores("the order of the values of "+name, o.secondaryType)
	}
	misfit := func(option string) {
		p.steps.Failf("%s: the function given to %s does not take keys of %s and values of %s", name, option, reflect.TypeFor[K](), reflect.TypeFor[V]())
	}
	k.secondary = as[func([]byte, V) []byte](o.secondary)
	if k.secondary == nil && o.secondary != nil {
		misfit("SortValuesBy")
	}
	if f, ok := o.partition.(func(K, int) int); ok {
		k.partition = func(data []byte, n int) (int, error) {
			var key K
			_, err := k.keys.Decode(data, &key)
			return f(key, n), err
		}
	} else if o.partition != nil {
		misfit("PartitionBy")
	} else if o.hash {
		k.hashed = true
		k.partition = func(key []byte, n int) (int, error) { return int(xxh3.Hash(key) % uint64(n)), nil }
	}
	switch f := o.combiner.(type) {
	case nil:
	case func(*Task, K, iter.Seq[V], func(V)) error:
		k.combine = func(t *Task, records shuffle.Records, emit func(K, V)) error {
			var current K
			emitValue := func(value V) { emit(current, value) }
			return k.groups(records, func(key K, values iter.Seq[V]) error {
				current = key
				return f(t, key, values, emitValue)
			})
		}
	case func(*Task, iter.Seq2[K, V], func(K, V)) error:
		k.combine = func(t *Task, records shuffle.Records, emit func(K, V)) error {
			pairs := source(nil, func(_ *Task, to func(*Pair[K, V]) error) error { return k.pairs(records, to) })
			return pairs.iterate(t, func(pairs iter.Seq[Pair[K, V]]) error {
				return f(t, func(yield func(K, V) bool) {
					pairs(func(pair Pair[K, V]) bool { return yield(pair.Key, pair.Value) })
				}, emit)
			})
		}
	default:
		misfit("the combiner")
	}
	return k
}

// refuse fails the plan if it gave options that the step has no use for.
func (k *keyed[K, V]) refuse(p *Plan, step string, partitioner bool) {
	if k.combine != nil || k.secondary != nil || partitioner && k.partition != nil {
		p.steps.Failf("%s: one of the options does not apply to %s", k.name, step)
	}
}

func (k *keyed[K, V]) exchange() *exchange {
	x := &exchange{name: k.name, partitions: func(*Task) int { return k.reducers }}
	x.layout.Numbered = k.partition != nil
	if k.secondary != nil {
		x.layout.GroupLen = func(data []byte) int {
			var key K
			rest, _ := k.keys.Decode(data, &key) // just encoded, or checked by its sum
			return len(data) - len(rest)
		}
	}
	return x
}

// start returns an empty key, with room for a partition's number if that is needed.
func (k *keyed[K, V]) start(buf []byte) []byte {
	if k.partition == nil {
		return buf[:0]
	}
	return shuffle.AppendNumber(buf[:0], 0)
}

// number fills in the partition's number.
func (k *keyed[K, V]) number(key []byte, partitions int) error {
	if k.partition == nil || k.hashed && partitions == 1 {
		return nil
	}
	i, err := k.partition(key[shuffle.NumberSize:], partitions)
	shuffle.AppendNumber(key[:0], i)
	return cmp.Or(err, checkPartition(k.name, i, partitions))
}

func checkPartition(name string, i, n int) error {
	if i < 0 || i >= n {
		return Permanent(fmt.Errorf("%s: partition %d is not between 0 and %d", name, i, n-1))
	}
	return nil
}

// encoder returns a function that passes the stored form of each pair to add.
func (k *keyed[K, V]) encoder(partitions int, add func(key, value []byte) error) func(*Pair[K, V]) error {
	var key, value []byte
	return func(pair *Pair[K, V]) error {
		key = k.keys.Append(k.start(key), &pair.Key)
		if err := k.number(key, partitions); err != nil {
			return err
		}
		if k.secondary != nil {
			key = k.secondary(key, pair.Value)
		}
		value = k.values.Append(value[:0], &pair.Value)
		return add(key, value)
	}
}

// decodeKey returns the length of the part of a stored key that all values of its K share.
func (k *keyed[K, V]) decodeKey(data []byte, key *K) (int, error) {
	own := data
	if k.partition != nil {
		own = data[shuffle.NumberSize:]
	}
	rest, err := k.keys.Decode(own, key)
	return len(data) - len(rest), err
}

// pairs decodes records for emit.
func (k *keyed[K, V]) pairs(records shuffle.Records, emit func(*Pair[K, V]) error) error {
	var pair Pair[K, V]
	values := k.values.Decoder()
	for key, value, ok := records.Next(); ok; key, value, ok = records.Next() {
		_, err := k.decodeKey(key, &pair.Key)
		if err == nil {
			_, err = values.Decode(value, &pair.Value)
		}
		if err == nil {
			err = emit(&pair)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// groups calls f for each key, with an iterator over its values.
func (k *keyed[K, V]) groups(records shuffle.Records, f func(K, iter.Seq[V]) error) error {
	var (
		pair   Pair[K, V]
		group  []byte
		used   bool
		failed error
	)
	decoder := k.values.Decoder()
	key, value, ok := records.Next()
	within := func() bool {
		return ok && (len(key) == len(group) || k.secondary != nil) && bytes.HasPrefix(key, group)
	}
	values := func(yield func(V) bool) {
		if used {
			failed = errTwice
		}
		for used = true; failed == nil && within(); key, value, ok = records.Next() {
			_, failed = decoder.Decode(value, &pair.Value)
			if failed != nil || !yield(pair.Value) {
				return
			}
		}
	}
	return namingKey(&pair.Key, func() error {
		for ok {
			n, err := k.decodeKey(key, &pair.Key)
			if err != nil {
				return err
			}
			group, used = append(group[:0], key[:n]...), false
			if err := f(pair.Key, values); failed != nil || err != nil {
				return cmp.Or(failed, err)
			}
			for within() {
				key, value, ok = records.Next()
			}
		}
		return nil
	})
}

// Reducers returns the job's --reducers, which is 0 if none was given.
func (t *Task) Reducers() int { return t.rt.Spec.Reducers }

// keyError is the failure of a reducer, or of what takes its records.
type keyError struct {
	err error
	key string
}

func (e keyError) Error() string { return "key " + e.key + ": " + e.err.Error() }
func (e keyError) Unwrap() error { return e.err }

// namingKey calls reduce, and adds to its error or panic the key that reduce has put in *key by then.
func namingKey[K any](key *K, reduce func() error) error {
	returned := false
	err := runtime.Protect(func() error {
		err := reduce()
		returned = true
		return err
	})
	if err == nil {
		return nil
	}
	text := fmt.Sprintf("%.200s", fmt.Sprintf("%+v", *key))
	if v := reflect.ValueOf(*key); v.Kind() == reflect.String || v.Type() == reflect.TypeFor[[]byte]() {
		text = fmt.Sprintf("%.200q", v.Interface())
	}
	if !returned { // reduce may have called the body of a range loop, whose panic must go on
		runtime.Abort(keyError{err, text})
	}
	return keyError{err, text}
}
