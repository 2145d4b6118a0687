package python

import "unsafe"

// total is what step returned for a split, or the sum of that over neighbouring splits.
//
// Plain numbers, in arrays, tuples and dicts, come flattened, and Layout says how to put them together
// again. They are added here, on their way up the fold's tree, with no interpreter. All else, and all
// values of a script that defines combine, come as a Pickle, and wait for the merge to combine them.
type total struct {
	Layout string
	Pickle []byte
	Floats []float64
	Ints   []int64
}

// addTotals joins two runs of totals, and adds those that meet if they have one layout.
func addTotals(a, b []total) []total {
	if len(a) == 0 || len(b) == 0 || b[0].Layout == "" || a[len(a)-1].Layout != b[0].Layout {
		return append(a, b...)
	}
	add(a[len(a)-1].Floats, b[0].Floats)
	add(a[len(a)-1].Ints, b[0].Ints)
	return append(a, b[1:]...)
}

type number interface{ float64 | int64 }

func add[T number](to, from []T) {
	for i, x := range from {
		to[i] += x
	}
}

// bytesOf returns the numbers' own memory. NumPy reads it on the same machine, and so in the same byte order.
func bytesOf[T number](numbers []T) []byte {
	return unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(numbers))), 8*len(numbers))
}

func numbersOf[T number](data []byte) []T {
	numbers := make([]T, len(data)/8)
	copy(bytesOf(numbers), data)
	return numbers
}
