package whorl

import (
	"encoding/binary"
	"math/bits"
	"sync"
	"unsafe"

	"github.com/whorl-mr/whorl/internal/shuffle"
)

// Aggregate calls mapper for each record, and folds the values of each key into
// one. Combine must be associative; it gets values in the order of the input, a
// before b, and may change or return either. The result is sorted by key.
func Aggregate[T, K, V any](p *Plan, name string, in Dataset[T],
	mapper func(t *Task, record T, emit func(K, V)) error, combine func(a, b V) V, options ...ShuffleOption,
) Dataset[Pair[K, V]] {
	k := newKeyed[K, V](p, name, options)
	k.refuse(p, "Aggregate", false)
	in.preferLargeSplits()
	var tables sync.Pool
	x := k.exchange()
	x.held = shuffle.TableMemory
	x.fill = func(t *Task, partitions int, to *shuffle.Sorter) error {
		table, ok := tables.Get().(*shuffle.Table[V])
		if !ok {
			table = shuffle.NewTable(combine)
		}
		c := &combiner[K, V]{keyed: k, table: table, add: table.Adder(), to: to, partitions: partitions}
		table.Flush = c.flush
		if err := mapRecords(t, in, mapper, c.emitter(), &table.Err); err != nil {
			return err
		}
		table.Finish()
		if table.Err != nil {
			return table.Err
		}
		table.Flush = nil
		tables.Put(table)
		return nil
	}
	s, f := addShuffle(p, in, x)
	totals := computed(p, name+"-reduce", Dataset[V]{tasks: s.tasks, flow: f}, func(t *Task, emit func(*Pair[K, V]) error) error {
		return s.open(t, func(records *shuffle.Reader) error { return k.fold(records, combine, emit) })
	})
	totals.fromShuffle = true
	return totals
}

// fold combines the values of each key.
func (k *keyed[K, V]) fold(records *shuffle.Reader, combine func(a, b V) V, emit func(*Pair[K, V]) error) error {
	var total, next Pair[K, V]
	var group []byte
	values := k.values.Decoder()
	return namingKey(&total.Key, func() error {
		for key, value, ok := records.Next(); ok; {
			group = append(group[:0], key...)
			_, err := k.decodeKey(key, &total.Key)
			if err == nil {
				_, err = values.Decode(value, &total.Value)
			}
			for err == nil {
				key, value, ok = records.Next()
				if !ok || string(key) != string(group) {
					break
				}
				if _, err = values.Decode(value, &next.Value); err == nil {
					total.Value = combine(total.Value, next.Value)
				}
			}
			if err == nil {
				err = emit(&total)
			}
			if err != nil {
				return err
			}
		}
		return nil
	})
}

const (
	// trialRecords is how many records show whether their keys repeat.
	trialRecords = 16 << 10
	// While a combiner is bypassed, one key in sampledKeys still goes through its table, in trials of sampledRecords.
	sampledKeys, sampledRecords = 64, 256
)

// combiner is the map side of an Aggregate. It folds the values of equal keys in a table. While hardly a key repeats,
// the table only costs time, so records bypass it. When that happens follows from the records alone.
type combiner[K, V any] struct {
	*keyed[K, V]
	table      *shuffle.Table[V]
	add        func(key string, value V)
	to         *shuffle.Sorter
	partitions int

	// bypassed holds until tried says that the trials are over, and all records go through the table.
	bypassed, tried bool
	// The table has had so many records in this trial, and held so many keys before it.
	records, keysBefore int

	held                       Pair[K, V]
	keyBuf, valueBuf, flushBuf []byte
}

// emitter returns the mapper's emit function.
func (c *combiner[K, V]) emitter() func(K, V) {
	refers := c.values.Refers()
	if direct, ok := any(c.add).(func(K, V)); ok && !refers {
		return direct
	}
	return func(key K, value V) {
		low, high, size, short := c.keys.Short(&key)
		switch {
		case c.tried && short && !refers:
			c.table.AddShort(low, high, size, value)
			return
		case c.bypassed && short && !isSampled(low, high):
			c.held.Value = value
			c.keyBuf = binary.LittleEndian.AppendUint64(binary.LittleEndian.AppendUint64(c.start(c.keyBuf), low), high)
			c.fail(c.store(c.keyBuf[:len(c.keyBuf)-16+size], &c.held.Value))
			return
		case refers:
			value = c.own(value)
		}
		if !short {
			c.held.Key = key
			c.keyBuf = c.keys.Append(c.keyBuf[:0], &c.held.Key)
			c.add(unsafe.String(unsafe.SliceData(c.keyBuf), len(c.keyBuf)), value)
			return
		}
		c.table.AddShort(low, high, size, value)
		c.records++
		if c.records == trialRecords || c.bypassed && c.records == sampledRecords {
			c.endTrial()
		}
	}
}

func isSampled(low, high uint64) bool {
	const odd = 0x9E3779B97F4A7C15
	upper, lower := bits.Mul64(low^high*odd, odd)
	return (upper^lower)*odd>>32%sampledKeys == 0
}

// endTrial starts a bypass if the first trial shows almost no repeats, and ends it for good once a quarter of the samples repeat.
func (c *combiner[K, V]) endTrial() {
	c.table.Settle()
	repeats := c.records - (c.table.Len() - c.keysBefore)
	switch {
	case !c.bypassed && repeats < trialRecords/512:
		c.table.Finish() // so that each key's values stay in order
		c.bypassed = true
	case c.bypassed && repeats < sampledRecords/4:
	default:
		c.bypassed, c.tried, c.records = false, true, trialRecords
		return
	}
	c.records, c.keysBefore = 0, c.table.Len()
}

// own returns a copy of a value that refers to other memory, and tells the table its size.
func (c *combiner[K, V]) own(value V) V {
	c.held.Value = value
	c.valueBuf = c.values.Append(c.valueBuf[:0], &c.held.Value)
	_, err := c.values.Decode(c.valueBuf, &c.held.Value)
	c.fail(err)
	c.table.Hold(len(c.valueBuf) + 32)
	return c.held.Value
}

func (c *combiner[K, V]) fail(err error) {
	if err != nil && c.table.Err == nil {
		c.table.Err = err
	}
}

func (c *combiner[K, V]) flush(key []byte, value *V) error {
	c.flushBuf = append(c.start(c.flushBuf), key...)
	return c.store(c.flushBuf, value)
}

// store passes a record on to the shuffle.
func (c *combiner[K, V]) store(key []byte, value *V) error {
	if err := c.number(key, c.partitions); err != nil {
		return err
	}
	c.valueBuf = c.values.Append(c.valueBuf[:0], value)
	return c.to.Add(key, c.valueBuf)
}
