package kernel

import (
	"cmp"
	"math"
	"slices"
)

// Zones divides the centres into sets of neighbours, each of which shares one
// bound for each row. Any division gives the same answers. The zero value is one zone.
type Zones struct {
	Size  int     // centres in each zone but the last; a multiple of groupSize
	Order []int32 // the centres, zone after zone, or empty for the order of their numbers
	// Origin, unless empty, is that of the grid which sets of wide rows share, and of their sketches along Axes.
	Origin []float64
	Axes   Axes
}

// minBounded is the number of coordinates in all centres below which bounds cost more than they save.
// It is far higher for rows that have Tiles, which Nearest scans with next to no work for each row.
const minBounded, minBoundedTiled = 512, 16 << 10

// PlainZones divides centres in the order of their numbers, or returns the zero value if Nearest would be quicker than Track.
func PlainZones(centres []float64, dims int) Zones {
	k := len(centres) / dims
	if k*dims < minBounded || dims <= maxTiledDims && k*dims < minBoundedTiled {
		return Zones{}
	}
	most := max(16, dims/2) // so that the bounds of a wide row take a quarter of its memory at most
	z := Zones{Size: roundUp((k+most-1)/most, groupSize)}
	if dims > maxTiledDims {
		z.Origin = medians(k, dims, func(c int) []float64 { return centres[c*dims:][:dims] }) // a stray centre would drag a mean away
		for j, x := range z.Origin {
			z.Origin[j] = float64(float32(max(min(x, math.MaxFloat32), -math.MaxFloat32))) // as the loops for float32 need it
		}
	}
	return z
}

// NewZones is PlainZones with neighbours put together, so that a row is near few of the zones, and with axes for sketches.
func NewZones(centres []float64, dims int) Zones {
	k := len(centres) / dims
	z := PlainZones(centres, dims)
	if z.Size == 0 {
		return z
	}
	z.Order = make([]int32, k)
	for c := range z.Order {
		z.Order[c] = int32(c)
	}
	z.bisect(z.Order, centres, dims, make([]float64, k))
	if len(z.Origin) > 0 {
		z.Axes = newAxes(centres, z.Origin)
	}
	return z
}

// bisect cuts some centres in two by a few rounds of 2-means, and then each side, down to single zones.
// Leaning is room for a number for each centre.
func (z Zones) bisect(order []int32, centres []float64, dims int, leaning []float64) {
	if len(order) <= z.Size {
		return
	}
	zones := (len(order) + z.Size - 1) / z.Size
	cut := zones / 2 * z.Size
	means, squares := make([]float64, 2*dims), [2]float64{}
	centre := func(c int32) []float64 { return centres[int(c)*dims:][:dims] }
	for range 4 {
		clear(means)
		for i, c := range order {
			if i < cut {
				Accumulate(means, centre(c), []float64{1 / float64(cut)}, zeros[:1], dims, nil)
			} else {
				Accumulate(means[dims:], centre(c), []float64{1 / float64(len(order)-cut)}, zeros[:1], dims, nil)
			}
		}
		left := 0
		for _, c := range order {
			Distances(squares[:], centre(c), means)
			if leaning[c] = squares[0] - squares[1]; leaning[c] < 0 {
				left++
			}
		}
		slices.SortFunc(order, func(a, b int32) int { return cmp.Compare(leaning[a], leaning[b]) })
		least := 1 + zones/8 // on each side, which bounds the depth
		cut = min(max((left+z.Size/2)/z.Size, least), zones-least) * z.Size
	}
	z.bisect(order[:cut], centres, dims, leaning)
	z.bisect(order[cut:], centres, dims, leaning)
}
