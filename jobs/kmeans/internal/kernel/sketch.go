package kernel

import (
	"math"
	"slices"
)

// The sketch of a wide point is its coordinates along the few axes in which the centres differ most, and then
// the length of the rest of it. Two sketches are never further apart than their points, so a scan of
// sketches rules out most zones at a fraction of the cost, and without reading the row.
//
// That holds even if the axes are not at right angles. Let the matrix A be the axes, scaled so that it lengthens
// no vector, and let B be √(I - AᵀA). Then x → (Ax, Bx) keeps all distances. The sketch is (Ax, |Bx|),
// and |Bx| and |By| differ by no more than |Bx - By|.

// A sketch is narrower than the centres are many, so a search has room to score the axes as if they were centres.
const maxSketchWidth, minSketchedCentres = 96, 128

// sketchWidth returns how many numbers a sketch has, or 0 if there are too few centres or columns for it to pay.
func sketchWidth(k, dims int) int {
	if k < minSketchedCentres || dims < 192 {
		return 0
	}
	return min(roundUp(dims/6, 2*groupSize), maxSketchWidth)
}

// Axes is what points are sketched along. The zero value makes no sketches.
type Axes struct {
	// Grid holds the axes on the grid, in the layout of centres. The last is all zeros, and stands for the rest.
	Grid []uint32
	// Stretch is at least the factor by which multiplying by Grid lengthens a vector.
	Stretch float64
}

// newAxes estimates the principal axes of some centres around an origin, by one round of subspace iteration.
func newAxes(centres, origin []float64) Axes {
	const mostCentres = 1024
	dims := len(origin)
	k := len(centres) / dims
	width := sketchWidth(k, dims)
	if width == 0 {
		return Axes{}
	}
	// Offsets of length 1 stay within float64's range, and keep a stray centre from taking all the weight.
	offset := func(dst []float64, c int) []float64 {
		dst = append(dst[:0], centres[c*dims:][:dims]...)
		Accumulate(dst, origin, []float64{-1}, zeros[:1], dims, nil)
		Normalize(dst)
		return dst
	}
	starts, axes := make([]float64, (width-1)*dims), make([]float64, (width-1)*dims)
	for i := range width - 1 {
		offset(starts[i*dims:], i*k/width)
	}
	var point []float64
	for i, n := 0, min(k, mostCentres); i < n; i++ {
		point = offset(point, i*k/n)
		for a, cosine := range cosines(point, starts) {
			Accumulate(axes[a*dims:], point, []float64{cosine}, zeros[:1], dims, nil)
		}
	}
	orthonormalize(axes, dims)
	return roundAxes(axes, dims)
}

// cosines returns the dot products of a vector with some others, all of length 1.
func cosines(v, others []float64) []float64 {
	products := make([]float64, len(others)/len(v))
	Distances(products, v, others)
	for i, square := range products {
		products[i] = 1 - square/2
	}
	return products
}

// orthonormalize is the Gram-Schmidt process. A vector that the earlier ones span is replaced by a coordinate axis.
func orthonormalize(vectors []float64, dims int) {
	spare := 0
	for at := 0; at < len(vectors); {
		v, earlier := vectors[at:at+dims], vectors[:at]
		if Normalize(v) {
			for i, cosine := range cosines(v, earlier) {
				Accumulate(v, earlier[i*dims:], []float64{-cosine}, zeros[:1], dims, nil)
			}
		}
		if max(slices.Max(v), -slices.Min(v)) < 1e-6 {
			clear(v)
			v[spare%dims] = 1
			spare++
			continue
		}
		Normalize(v)
		at += dims
	}
}

// roundAxes puts vectors of length 1 on the grid.
func roundAxes(axes []float64, dims int) Axes {
	count, pairs, scale := len(axes)/dims, roundUp(dims, 4)/2, math.MaxInt16-math.Sqrt(float64(dims))
	grid, origin := make([]uint32, (count+1)*pairs), make([]float64, dims)
	for a := range count {
		axis := axes[a*dims:][:dims]
		use.quantize(grid[place(a, groupSize, pairs):], groupSize, axis, origin, scale)
		for j, x := range axis {
			axis[j] = math.RoundToEven(x * scale)
		}
	}
	// No eigenvalue of the matrix of dot products exceeds its largest sum of a row's magnitudes (Gershgorin).
	// The dot products follow exactly from the distances, since all are integers below 2^53.
	var eigenvalue float64
	norms, squares := make([]float64, count), make([]float64, count)
	Distances(norms, origin, axes)
	for a := range count {
		Distances(squares, axes[a*dims:][:dims], axes)
		var sum float64
		for b, square := range squares {
			sum += math.Abs(norms[a]+norms[b]-square) / 2
		}
		eigenvalue = max(eigenvalue, sum)
	}
	return Axes{grid, math.Sqrt(eigenvalue + 1)} // the 1 covers the rounding of the root
}

// sketches is what Bounds keeps of the rows' sketches.
type sketches struct {
	words []uint32
	norms []int32
	// useless says that they ruled out too little to be worth their cost.
	useless bool
}

// sketch calls store with the sketch of each of the chosen rows, of which there are at most tileRows.
func (s *search) sketch(rows *gridRows, chosen []int32, store func(row int32, sketch []float64)) {
	width := 2 * s.sketched.pairs
	s.scanRows(rows, chosen, &s.axes, 0, width)
	s.buf = resize(s.buf, width)
	for lane, row := range chosen {
		rest := float64(rows.norms[row])
		for a := range s.buf {
			x := float64(s.scores[a*tileRows+lane]) * s.perStretch
			s.buf[a], rest = x, rest-x*x
		}
		s.buf[width-1] = math.Sqrt(max(rest, 0))
		store(row, s.buf)
	}
}

// noOffset is the origin of sketches, and noBias the bias of axes.
var (
	noOffset [maxSketchWidth]float64
	noBias   [maxSketchWidth]int32
)

// placeSketches sketches the centres, which are on the grid already.
func (s *search) placeSketches(axes Axes) {
	pairs := s.placed.pairs
	width := len(axes.Grid) / pairs
	s.axes, s.perStretch = gridCentres{pairs: pairs, words: axes.Grid, bias: noBias[:width]}, 1/axes.Stretch
	s.sketched.reset(width/2, len(s.kept))
	// Both sketches are rounded again, by half a step in each number.
	s.sketched.slack = s.placed.slack + math.Sqrt(float64(width)) + roundingMargin

	rows := gridRows{words: make([]uint32, tileRows*pairs), norms: make([]int32, tileRows)}
	rows.layOut(tileRows, 1, pairs)
	for first := 0; first < len(s.kept); first += tileRows {
		some := s.kept[first:min(first+tileRows, len(s.kept))]
		for i, c := range some {
			rows.norms[i] = use.quantize(rows.words[rows.starts[i]:], 1, s.centre(c), s.origin, s.scale*s.shrink(c))
		}
		s.sketch(&rows, s.all[:len(some)], func(i int32, sketch []float64) {
			s.sketched.store(first+int(i), sketch, noOffset[:width], 1)
		})
	}
}

// sketchBlock sketches the block's rows, which must all have been read.
func (t *tracker) sketchBlock() {
	to := &t.rowSketches
	for some := range slices.Chunk(t.toRead, tileRows) {
		t.sketch(&t.rows, some, func(row int32, sketch []float64) {
			to.norms[row] = use.quantize(to.words[to.starts[row]:], 1, sketch, noOffset[:len(sketch)], 1)
		})
	}
}

// guessLabels gives each row of the block the centre with the nearest sketch. Sketches rule out nothing until a row has a good centre to compare with.
func (t *tracker) guessLabels() {
	for some := range slices.Chunk(t.toRead, tileRows) {
		t.scanRows(&t.rowSketches, some, &t.sketched, 0, len(t.kept))
		for lane, row := range some {
			if at := t.first + int(row); t.points.Norms[at] != offGrid {
				t.labels[row] = t.top[2][lane]
				t.squares[row] = t.measure(at, t.labels[row:row+1])[0]
			}
		}
	}
}
