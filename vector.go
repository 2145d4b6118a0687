package whorl

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math"

	"github.com/zeebo/xxh3"
	"golang.org/x/sync/errgroup"
	"gonum.org/v1/gonum/floats"

	"github.com/whorl-mr/whorl/internal/storage"
	"github.com/whorl-mr/whorl/runtime"
	"github.com/whorl-mr/whorl/runtime/ledger"
)

const (
	// A vector is added up in slices of at least sliceLength numbers, and at most mostSlices of them.
	// Their number does not grow with the fleet, so neither does the number of reads for each worker.
	sliceLength, mostSlices = 32 << 10, 64
	// That pays once the workers' sums come to scatterBytes, and each has at least leastSlices.
	scatterBytes, leastSlices = 32 << 20, 8
	// readAhead is how many workers' slices a task fetches at once.
	readAhead = 16
)

// FoldVector is a Fold whose accumulators are vectors that add element by element, such as
// gradients. Run returns a new vector of the same length for each split, or else an empty one.
// Run must not keep that vector, since Whorl clears and reuses it.
//
// Large vectors do not meet on one machine: each worker stores the sum of its own, and then
// adds up one slice of all those sums, so that merge receives only the total. Each element is
// added in the same order either way, and gives the bytes that a Fold with + would.
func FoldVector[T any](p *Plan, name string, in Splits[T], run func(*Task, T) ([]float64, error), merge func(*Merge, []float64) error) {
	scattered := newVar(p, "terms:"+name, scatteredSum{})
	gather := splitStep(p, name, in,
		func(t *Task, split T) (vectorSum, error) {
			values, err := run(t, split)
			return vectorSum{{Values: values, Length: len(values)}}, err
		},
		vectorSum.plus,
		func(m *Merge, sum vectorSum) error {
			if len(sum) == 1 && sum[0].Blob == "" {
				return merge(m, sum[0].Values)
			}
			scattered.Set(m, scatteredSum{sum, m.Tasks()})
			m.merge.Keep(scattered.rt)
			return nil
		})
	gather.Step.Offload = func(t *runtime.Task, acc any, workers int) (any, error) {
		return as[vectorSum](acc).offload(t, workers)
	}
	p.steps.Add(gather)

	slices := Range(func(t *Task) int { return sliceCount(scattered.Get(t).Sum.length()) })
	slices.parser = "slices"
	add := splitStep(p, name+"-slices", slices,
		func(t *Task, i int) ([]float64, error) { return scattered.Get(t).Sum.slice(t, i) },
		concat,
		func(m *Merge, sum []float64) error {
			m.rt.Count = scattered.Get(m.Task).Splits // what m.Tasks gives must not depend on which step runs merge
			return merge(m, sum)
		})
	add.When = func(t *runtime.Task) (bool, error) { return len(scattered.Get(&Task{t}).Sum) > 0, nil }
	add.Step.Continues, add.Step.Drops = true, []string{scattered.rt.Name}
	p.steps.Add(add)
	p.steps.MaySetVars()
}

// scatteredSum is what the step over the splits leaves to the step over the slices.
type scatteredSum struct {
	Sum    vectorSum
	Splits int
}

// vectorSum is a sum that may still have to be carried out. Its terms stand in postfix order, which keeps the fold tree's.
type vectorSum []term

// term is a vector, in Values or in Blob. There each slice is followed by its checksum.
type term struct {
	Values []float64
	Blob   string
	Length int
	// Additions is how often the last two sums are added after this term.
	Additions int
}

func (s vectorSum) length() int {
	if len(s) == 0 {
		return 0
	}
	return s[0].Length
}

func (s vectorSum) plus(o vectorSum) vectorSum {
	switch {
	case s.length() == 0:
		return o
	case o.length() == 0:
		return s
	case s.length() != o.length():
		runtime.Abort(Permanent(fmt.Errorf("vectors of %d and %d numbers cannot be added", s.length(), o.length())))
	case len(s) == 1 && len(o) == 1 && s[0].Blob == "" && o[0].Blob == "":
		moveTo(s[0].Values, o[0].Values)
		return s
	}
	o[len(o)-1].Additions++
	return append(s, o...)
}

func sliceCount(length int) int { return min(max(length/sliceLength, 1), mostSlices) }

// sliceBounds returns where slice i of a vector starts and ends.
func sliceBounds(length, i int) (lo, hi int) {
	n := sliceCount(length)
	return length * i / n, length * (i + 1) / n
}

// offload moves a worker's own sum into a blob, if it is large.
func (s vectorSum) offload(t *runtime.Task, workers int) (vectorSum, error) {
	v := s[0]
	if workers < 2 || sliceCount(v.Length) < leastSlices || 8*v.Length*workers < scatterBytes {
		return s, nil
	}
	stored := term{Blob: t.NewBlob(), Length: v.Length}
	_, err := t.Store.Blobs.Put(t.Ctx, stored.Blob, storage.PutOptions{}, func(w io.Writer) error {
		var buf []byte
		for i := range sliceCount(v.Length) {
			lo, hi := sliceBounds(v.Length, i)
			buf = buf[:0]
			for _, x := range v.Values[lo:hi] {
				buf = binary.LittleEndian.AppendUint64(buf, math.Float64bits(x))
			}
			if _, err := w.Write(binary.LittleEndian.AppendUint64(buf, xxh3.Hash(buf))); err != nil {
				return err
			}
		}
		return nil
	})
	return vectorSum{stored}, err
}

// slice carries out the sum for one slice of the vector.
func (s vectorSum) slice(t *Task, i int) ([]float64, error) {
	var stack [][]float64
	for start := 0; start < len(s); start += readAhead {
		terms := s[start:min(start+readAhead, len(s))]
		values := make([][]float64, len(terms))
		var reads errgroup.Group
		for k, v := range terms {
			reads.Go(func() (err error) { values[k], err = v.slice(t, i); return err })
		}
		if err := reads.Wait(); err != nil {
			return nil, err
		}
		for k, v := range terms {
			stack = append(stack, values[k])
			for range v.Additions {
				floats.Add(stack[len(stack)-2], stack[len(stack)-1])
				stack = stack[:len(stack)-1]
			}
		}
	}
	return stack[0], nil
}

// slice returns a copy of one slice of a term.
func (v term) slice(t *Task, i int) ([]float64, error) {
	lo, hi := sliceBounds(v.Length, i)
	if v.Blob == "" {
		return append([]float64(nil), v.Values[lo:hi]...), nil
	}
	size := 8 * (hi - lo)
	data := make([]byte, size+8)
	body, err := t.rt.Store.Blobs.Get(t.Context(), v.Blob, "", int64(8*(lo+i)), int64(len(data)))
	if err == nil {
		defer body.Close()
		_, err = io.ReadFull(body, data)
	}
	switch {
	case errors.Is(err, storage.ErrNotFound), errors.Is(err, io.EOF), errors.Is(err, io.ErrUnexpectedEOF):
		return nil, ledger.Lost(v.Blob, err)
	case err != nil:
		return nil, err
	case xxh3.Hash(data[:size]) != binary.LittleEndian.Uint64(data[size:]):
		return nil, ledger.Lost(v.Blob, errors.New("wrong checksum"))
	}
	values := make([]float64, hi-lo)
	for k := range values {
		values[k] = math.Float64frombits(binary.LittleEndian.Uint64(data[8*k:]))
	}
	return values, nil
}
