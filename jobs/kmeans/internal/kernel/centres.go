package kernel

import (
	"slices"
	"unsafe"

	"github.com/zeebo/xxh3"
)

// Centres is what Track searches.
type Centres struct {
	Zones Zones
	// Moves has how far each centre has moved since the bounds were last used, which is 0 only
	// if it is the very same. It is empty if the zones have changed.
	Moves []float64
	// Stamp, unless 0, tells that two calls have the same centres and zones, so that those are rounded only once.
	Stamp uint64

	Centroids []float64 // last, so that a buffer which encodes them need not grow again
}

// SetStamp makes the stamp fit the centres as they are now.
func (c *Centres) SetStamp() {
	c.Stamp = 0
	for _, part := range [][]byte{bytesOf(c.Zones.Order), bytesOf(c.Zones.Origin), bytesOf(c.Zones.Axes.Grid), bytesOf(c.Centroids)} {
		c.Stamp = xxh3.HashSeed(part, c.Stamp)
	}
}

// Hash returns the same for equal points, whatever the signs of their zeros.
func Hash(point []float64) uint64 {
	if slices.Contains(point, 0) {
		point = slices.Clone(point)
		for j := range point {
			if point[j] == 0 {
				point[j] = 0 // turns -0 into 0
			}
		}
	}
	return xxh3.Hash(bytesOf(point))
}

func bytesOf[T any](s []T) []byte {
	return unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(s))), len(s)*int(unsafe.Sizeof(*new(T))))
}
