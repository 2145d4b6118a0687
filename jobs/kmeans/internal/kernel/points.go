package kernel

import (
	"math"
	"slices"
)

// Points is a set of rows, ready to be searched. Its fields are exported so
// that it can be stored; only this package sets them.
type Points struct {
	Dims int
	// One of these holds the rows, one after another.
	Float64s []float64
	Float32s []float32
	// Directions, unless empty, has a divisor and a factor for each row of
	// Float32s, which give it length 1. Applying them on every read keeps all the digits in half the memory.
	Directions []float64

	// The grid covers the rows within Radius of Origin.
	Origin []float64
	Radius float64
	Tiles  []uint32 // the rows on the grid, as scan reads them; see Tile
	Norms  []int32  // their squared norms in Tiles, or offGrid
}

const (
	offGrid = -1
	// minRadius keeps a step of the grid far above distances whose squares underflow.
	minRadius = 1e-140
	// roundingMargin is more than rounding in float32 changes a distance on the grid, in steps.
	roundingMargin = 0.02
	// maxTiledDims is the widest row for which Tiles save enough time to be worth their memory.
	maxTiledDims = 64
)

// NewPoints indexes rows of dims coordinates, none beyond Limit. It may keep and change values.
// With unit the points are the rows at length 1, and no row may be all zeros.
func NewPoints[F float32 | float64](values []F, dims int, unit bool) *Points {
	p := &Points{Dims: dims, Norms: make([]int32, len(values)/dims)}
	switch values := any(values).(type) {
	case []float32:
		p.Float32s = values
	case []float64:
		if p.Float32s = narrow(values); p.Float32s == nil {
			p.Float64s = values
		}
	}
	if unit {
		p.normalize()
	}
	p.index()
	return p
}

// Subset returns a copy of some of the points.
func (p *Points) Subset(rows []int) *Points {
	some := &Points{
		Dims: p.Dims, Norms: make([]int32, len(rows)), Directions: CopyRows(p.Directions, 2, rows),
		Float64s: CopyRows(p.Float64s, p.Dims, rows), Float32s: CopyRows(p.Float32s, p.Dims, rows),
	}
	some.index()
	return some
}

// CopyRows returns some rows of a matrix, or nil if that is empty.
func CopyRows[F any](values []F, dims int, rows []int) []F {
	if len(values) == 0 {
		return nil
	}
	copied := make([]F, 0, len(rows)*dims)
	for _, row := range rows {
		copied = append(copied, values[row*dims:][:dims]...)
	}
	return copied
}

func (p *Points) index() {
	if p.Len() == 0 {
		return
	}
	p.placeGrid()
	if !p.Wide() {
		p.Tile()
	}
}

// narrow returns the values as float32, or nil if that would change one.
func narrow(values []float64) []float32 {
	if slices.ContainsFunc(values, func(x float64) bool { return float64(float32(x)) != x }) {
		return nil
	}
	narrowed := make([]float32, len(values))
	for i, x := range values {
		narrowed[i] = float32(x)
	}
	return narrowed
}

func (p *Points) normalize() {
	var directions, buf []float64
	origin := make([]float64, p.Dims)
	for i := range p.Len() {
		if divisor, factor := normalize(p.Rows(&buf, i, 1), origin); len(p.Float32s) > 0 {
			directions = append(directions, divisor, factor)
		}
	}
	p.Directions = directions
}

// placeGrid goes by medians and a quantile, so that a few wild rows do not make the grid coarse.
func (p *Points) placeGrid() {
	var buf []float64
	n := p.Len()
	p.Origin = medians(n, p.Dims, func(i int) []float64 { return p.Rows(&buf, i, 1) })
	squares := make([]float64, n)
	for first := 0; first < n; first += tileRows {
		Distances(squares[first:], p.Origin, p.Rows(&buf, first, tileRows))
	}
	reach := min(slices.Max(squares), 16*quantile(squares, n, 1, 0.99))
	p.Radius = max(math.Sqrt(reach), minRadius)
	for i, square := range squares {
		if square > reach {
			p.Norms[i] = offGrid
		}
	}
}

// Tile stores the rows on the grid. Without that, each search rounds the rows that it scans.
func (p *Points) Tile() {
	p.Tiles = make([]uint32, roundUp(p.Len(), tileRows)*p.pairs())
	var buf []float64
	scale := p.scaleFor(p.edge())
	for i, norm := range p.Norms {
		if norm != offGrid {
			p.Norms[i] = use.quantize(p.Tiles[place(i, tileRows, p.pairs()):], tileRows, p.Rows(&buf, i, 1), p.Origin, scale)
		}
	}
}

// Len is the number of rows.
func (p *Points) Len() int { return len(p.Norms) }

// Rows returns n points from first on, or as many as there are. It makes them in *buf if they are not stored as float64.
func (p *Points) Rows(buf *[]float64, first, n int) []float64 {
	end := min(first+n, p.Len())
	if len(p.Float32s) == 0 {
		return p.Float64s[first*p.Dims : end*p.Dims]
	}
	rows := resize(*buf, (end-first)*p.Dims)
	use.widen(rows, p.Float32s[first*p.Dims:end*p.Dims])
	for i := first; i < end && len(p.Directions) > 0; i++ {
		use.rescale(rows[(i-first)*p.Dims:][:p.Dims], p.Directions[2*i], p.Directions[2*i+1])
	}
	*buf = rows
	return rows
}

// Row returns a copy of point i.
func (p *Points) Row(i int) []float64 {
	row := make([]float64, p.Dims)
	copy(row, p.Rows(&row, i, 1))
	return row
}

// pairs is the room that a point takes on the grid. Some kernels take a wide row's pairs two at a time.
func (p *Points) pairs() int {
	if p.Wide() {
		return roundUp(p.Dims, 4) / 2
	}
	return (p.Dims + 1) / 2
}

// edge is how far from its origin the grid reaches, which leaves room for centres.
func (p *Points) edge() float64 { return 1.25 * p.Radius }

// edgeAround returns the edge of a grid with another origin, and whether wide rows should use it, which they do unless it is much coarser.
// It is a power of two, so that similar sets of points share one grid.
func (p *Points) edgeAround(origin []float64) (edge float64, suits bool) {
	if !p.Wide() || len(origin) == 0 {
		return 0, false
	}
	_, exponent := math.Frexp(1.01 * (Move(origin, p.Origin) + p.Radius))
	edge = math.Ldexp(1, exponent)
	return edge, edge < 8*p.Radius
}

// slack bounds how much longer or shorter a distance is on the grid than in truth, in steps of the grid.
// Each end moves by half a step per coordinate at most, and the arithmetic that puts it there rounds too.
func (p *Points) slack() float64 { return math.Sqrt(float64(p.Dims)) + roundingMargin }

// scaleFor returns the number of steps per unit on a grid with some edge. Norms stay below 2^15, and so scores below 2^31.
func (p *Points) scaleFor(edge float64) float64 { return (math.MaxInt16 - p.slack()) / edge }

// medians estimates each column's median from a few of n points.
func medians(n, dims int, point func(i int) []float64) []float64 {
	size := min(n, max(31, 4096/dims))
	sample, middle := make([]float64, 0, size*dims), make([]float64, dims)
	for i := range size {
		sample = append(sample, point(i*n/size)...)
	}
	for j := range middle {
		middle[j] = quantile(sample[j:], size, dims, 0.5)
	}
	return middle
}

// quantile estimates a quantile of n values that lie step apart from an evenly spaced sample.
func quantile(values []float64, n, step int, q float64) float64 {
	sample := make([]float64, min(n, 256))
	for i := range sample {
		sample[i] = values[i*n/len(sample)*step]
	}
	slices.Sort(sample)
	return sample[int(q*float64(len(sample)))]
}

func roundUp(n, unit int) int { return (n + unit - 1) / unit * unit }

func resize[T any](s []T, n int) []T { return slices.Grow(s[:0], n)[:n] }
