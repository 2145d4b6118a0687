package whorl

import (
	"unsafe"

	"github.com/whorl-mr/whorl/internal/plan"
	"github.com/whorl-mr/whorl/internal/shuffle"
)

// Sort returns the records in order, across all splits: numbers by value,
// strings by bytes, structs field by field. The splits are of about equal size,
// however often one record repeats. Of the options, only Reducers applies.
func Sort[T any](p *Plan, name string, in Dataset[T], options ...ShuffleOption) Dataset[T] {
	k := newKeyed[T, struct{}](p, name, options)
	if k.keys != nil && !k.keys.Exact {
		return SortBy(p, name, in, func(record T) T { return record }, options...)
	}
	// The record is its key, so nothing else is stored.
	s, f := addSort(p, in, k, func(t *Task, _ int, to *shuffle.Sorter) error {
		if k.keys.Text {
			return in.lend(t, func(record *T) error {
				text := *(*string)(unsafe.Pointer(record))
				return to.Add(unsafe.Slice(unsafe.StringData(text), len(text)), nil)
			})
		}
		var key []byte
		return in.lend(t, func(record *T) error {
			key = k.keys.Append(key[:0], record)
			return to.Add(key, nil)
		})
	})
	d := Dataset[T]{tasks: s.tasks, flow: f, read: func(t *Task, emit func(*T) error) error {
		var record T
		return s.each(t, func(key, _ []byte) error {
			if _, err := k.keys.Decode(key, &record); err != nil {
				return err
			}
			return emit(&record)
		})
	}}
	if k.keys != nil && k.keys.Text {
		d.borrow = func(t *Task, emit func(*T) error) error {
			var text string
			return s.each(t, func(key, _ []byte) error {
				text = unsafe.String(unsafe.SliceData(key), len(key))
				return emit((*T)(unsafe.Pointer(&text)))
			})
		}
	}
	return d
}

// SortBy is a Sort by what key returns. Records with equal keys stay in the order of the input.
func SortBy[T, K any](p *Plan, name string, in Dataset[T], key func(T) K, options ...ShuffleOption) Dataset[T] {
	k := newKeyed[K, T](p, name, options)
	s, f := addSort(p, in, k, func(t *Task, partitions int, to *shuffle.Sorter) error {
		return KeyBy(in, key).read(t, k.encoder(partitions, to.Add))
	})
	return shuffledValues(s, f, k.values)
}

func addSort[T, K, V any](p *Plan, in Dataset[T], k *keyed[K, V], fill func(*Task, int, *shuffle.Sorter) error) (*stored, *plan.Flow) {
	k.refuse(p, "sorting", true)
	x := k.exchange()
	x.layout.Ties, x.fill = true, fill
	return addShuffle(p, in, x)
}
