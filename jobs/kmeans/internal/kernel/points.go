package kernel

import (
	"math"
	"slices"
)

// Points is a set of rows, ready to be searched. Its fields are exported so
// that it can be stored; only NewPoints sets them.
type Points struct {
	Dims   int
	Values []float64 // row after row

	// The grid covers the rows within Radius of Origin.
	Origin []float64
	Radius float64
	Tiles  []uint32 // the rows on the grid, as scan reads them
	Norms  []int32  // their squared norms there, or offGrid
}

const (
	offGrid = -1
	// minRadius keeps a step of the grid far above distances whose squares underflow.
	minRadius = 1e-140
	// margin is how much further than its rows the grid reaches, for centres.
	margin = 1.25
)

// NewPoints indexes rows of dims coordinates, none beyond Limit. It keeps values.
func NewPoints(values []float64, dims int) *Points {
	p := &Points{Dims: dims, Values: values}
	n := len(values) / dims
	if n == 0 {
		return p
	}
	// Medians and a quantile place the grid, so that a few wild rows do not make it coarse.
	p.Origin = make([]float64, dims)
	for j := range p.Origin {
		p.Origin[j] = quantile(values[j:], n, dims, 31, 0.5)
	}
	squares := p.fromOrigin(values)
	reach := min(slices.Max(squares), 16*quantile(squares, n, 1, 256, 0.99))
	p.Radius = max(math.Sqrt(reach), minRadius)

	p.Tiles, p.Norms = make([]uint32, roundUp(n, tileRows)*p.pairs()), make([]int32, n)
	scale := p.scale()
	for i, square := range squares {
		p.Norms[i] = offGrid
		if square <= reach {
			p.Norms[i] = use.quantize(p.Tiles[place(i, tileRows, p.pairs()):], tileRows, p.Row(i), p.Origin, scale)
		}
	}
	return p
}

// Len is the number of rows.
func (p *Points) Len() int { return len(p.Norms) }

// Row returns the coordinates of row i.
func (p *Points) Row(i int) []float64 { return p.Values[i*p.Dims:][:p.Dims:p.Dims] }

func (p *Points) pairs() int { return (p.Dims + 1) / 2 }

// slack bounds how much longer a distance is on the grid than in truth, in steps of the grid.
// Each end moves by half a step per coordinate at most; the constant covers float64's rounding.
func (p *Points) slack() float64 { return math.Sqrt(float64(p.Dims)) + 0.01 }

// scale is the number of steps per unit. Norms stay below 2^15, and so scores below 2^31.
func (p *Points) scale() float64 { return (math.MaxInt16 - p.slack()) / (margin * p.Radius) }

// fromOrigin returns the squared distance of each of the points from the origin.
func (p *Points) fromOrigin(points []float64) []float64 {
	squares := make([]float64, len(points)/p.Dims)
	var origin [tileRows]int32
	for i := 0; i < len(squares); i += tileRows {
		use.distances(squares[i:], points[i*p.Dims:], p.Dims, p.Origin, origin[:min(tileRows, len(squares)-i)], p.Dims)
	}
	return squares
}

// quantile estimates a quantile of n values that lie step apart from an evenly spaced sample.
func quantile(values []float64, n, step, size int, q float64) float64 {
	sample := make([]float64, min(n, size))
	for i := range sample {
		sample[i] = values[i*n/len(sample)*step]
	}
	slices.Sort(sample)
	return sample[int(q*float64(len(sample)))]
}

func roundUp(n, unit int) int { return (n + unit - 1) / unit * unit }
