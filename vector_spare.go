package whorl

import (
	"sync"
	"weak"

	"gonum.org/v1/gonum/floats"
)

// spares holds the latest large vectors that FoldVector has added to others and then cleared. The pointers are weak, so that they keep no memory alive.
var spares struct {
	sync.Mutex
	vectors []weak.Pointer[[]float64]
}

const leastSpareLength, mostSpares = 8 << 10, 64

// NewVector returns zeros for a task of FoldVector to fill and return. It is quicker than make
// for a large vector, since it reuses the memory of those that have been added up.
func NewVector(length int) []float64 {
	for length >= leastSpareLength {
		spare, more := takeSpare()
		if !more {
			break
		}
		if len(spare) == length {
			return spare
		}
	}
	return make([]float64, length)
}

// takeSpare returns the latest spare, which is nil if it has been collected, and whether there was one.
func takeSpare() (vector []float64, ok bool) {
	spares.Lock()
	defer spares.Unlock()
	last := len(spares.vectors) - 1
	if last < 0 {
		return nil, false
	}
	if alive := spares.vectors[last].Value(); alive != nil {
		vector = *alive
	}
	spares.vectors = spares.vectors[:last]
	return vector, true
}

// moveTo adds a vector to a sum, and keeps it as a spare. It clears each piece while that is still in the processor's cache.
func moveTo(sum, vector []float64) {
	const piece = 512
	for at := 0; at < len(sum); at += piece {
		end := min(at+piece, len(sum))
		floats.Add(sum[at:end], vector[at:end])
		clear(vector[at:end])
	}
	spares.Lock()
	defer spares.Unlock()
	if len(vector) >= leastSpareLength && len(spares.vectors) < mostSpares {
		spares.vectors = append(spares.vectors, weak.Make(&vector))
	}
}
