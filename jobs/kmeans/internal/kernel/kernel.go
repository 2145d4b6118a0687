// Package kernel owns the arithmetic of k-means: finding the nearest centre of
// each row, and summing rows by cluster.
//
// Every answer is that of comparing float64 distances, and has the same bits on
// every CPU. The speed comes from a filter. Rows and centres are rounded to a
// grid of 16-bit integers, where dot products are exact and cheap. Rounding
// moves a point by a known amount at most, so a distance on the grid gives a
// lower bound on the true one, and only centres that the bound cannot rule out
// are measured in float64. Track keeps those bounds for the next iteration, and Revise
// keeps only the labels, which let it use a filter of bytes.
package kernel

import (
	"math"
	"slices"
)

// Limit is the largest magnitude of a coordinate. Below it, squared distances cannot overflow.
const Limit = 1e150

// MaxRun is the most rows that a Visitor is given at once.
const MaxRun = tileRows

const (
	tileRows  = 32 // rows scanned at once
	groupSize = 8  // centres scanned at once
)

// ranking holds for each row of a tile its lowest score, the next lowest, and the number of the centre with the lowest.
type ranking = [3][tileRows]int32

var unranked = func() (top ranking) {
	for i := range tileRows {
		top[0][i], top[1][i] = math.MaxInt32, math.MaxInt32
	}
	return top
}()

// instructions is one implementation of the inner loops. The functions in
// portable.go define them. The others check no bounds.
type instructions struct {
	name       string
	scan       func(tile, centres []uint32, bias, numbers, scores []int32, top *ranking, ahead []float64, pace int)
	distances  func(dst, rows []float64, step int, centres []float64, labels []int32, dims int)
	accumulate func(sums, rows, weights []float64, labels []int32, dims int)
	compensate func(sums, rows, weights []float64, labels []int32, rounders []float64)
	quantize   func(dst []uint32, step int, row, origin []float64, scale float64) int32
	doubts     func(norms, scores []int32, squares []float64, scale, slack float64) uint32
	moments    func(sums, rows, weights, anchors []float64)
	widen      func(dst []float64, src []float32)
	rescale    func(row []float64, divisor, factor float64)
	float32s   []*float32Loops // fastest first
	screen     *screenLoops

	// The rest serve Track.
	reaches func(reach []uint16, squares []float64, scale float64)
	sift    func(suspects []int32, lower, reach []uint16, drift uint16) int
	renew   func(lower []uint16, rows, norms, labels []int32, reach []uint16, top *ranking, slack float32) uint32
	// scanRows, unless nil, does the work of gather and scan at once for the chosen rows.
	scanRows func(rows []uint32, step, pairs int, starts, chosen []int32, centres []uint32, bias, numbers, scores []int32, top *ranking)
	// onlyWide says that scanRows needs wide rows. Short ones are then quicker to gather.
	onlyWide bool
	// zoneUnit is what the size of a zone is rounded up to. Larger ones spread the cost of fetching a row.
	zoneUnit int
}

var portable = instructions{
	name: "portable", scan: scan, distances: distances, accumulate: accumulate, compensate: compensate,
	quantize: quantize, doubts: doubts, moments: moments, widen: widen, rescale: rescale,
	reaches: reaches, sift: sift, renew: renew, zoneUnit: 2 * groupSize,
}

// use is the fastest implementation that this CPU runs.
var use = supported()[0]

// Distance returns the squared distance between two points.
func Distance(a, b []float64) float64 {
	var s [8]float64
	for j, x := range a {
		d := x - b[j]
		s[j%8] += float64(d * d) // the conversion forbids a fused multiply-add
	}
	return ((s[0] + s[4]) + (s[2] + s[6])) + ((s[1] + s[5]) + (s[3] + s[7]))
}

var zeros [tileRows]int32

// Distances stores the squared distance from a point to each of the rows.
func Distances(dst, point, rows []float64) {
	dims := len(point)
	for i, n := 0, len(rows)/dims; i < n; i += tileRows {
		count := min(tileRows, n-i)
		use.distances(dst[i:i+count], rows[i*dims:], dims, point, zeros[:count], dims)
	}
}

// Move returns the distance between two points, which is 0 only if they are equal, however small their squares.
func Move(from, to []float64) float64 {
	if slices.Equal(from, to) {
		return 0
	}
	var square [1]float64
	Distances(square[:], from, to)
	return max(math.Sqrt(square[0]), math.SmallestNonzeroFloat64)
}

// Accumulate adds each row, times its weight, to the sum that its label names.
//
// Without rounders a sum has dims numbers. With a Rounder for each column it has
// twice as many: first the terms' high parts, which add up without any error,
// and then the rest of them. So sums still add element by element, and have
// about twice float64's digits.
func Accumulate(sums, rows, weights []float64, labels []int32, dims int, rounders []float64) {
	rows, weights = rows[:len(labels)*dims], weights[:len(labels)]
	if len(rounders) == 0 {
		use.accumulate(sums, rows, weights, labels, dims)
	} else {
		use.compensate(sums, rows, weights, labels, rounders[:dims])
	}
}

// Moments adds rows to four lines of sums, each with a number for each column: the weights, the weighted offsets from
// the column's anchor, their weighted squares, and the largest offset. It leaves out NaNs and rows without weight.
func Moments(sums, rows, weights, anchors []float64) {
	use.moments(sums[:4*len(anchors)], rows[:len(weights)*len(anchors)], weights, anchors)
}

// Rounder returns the number that splits terms for Accumulate, if their magnitudes sum to at most total.
// Adding and subtracting it rounds a term to a multiple of 2^-51 of the next power of two above total.
func Rounder(total float64) float64 {
	_, exponent := math.Frexp(total)
	return math.Ldexp(3, exponent)
}

// Divide divides each number of v.
func Divide(v []float64, divisor float64) { use.rescale(v, divisor, 1) }

// Normalize gives v length 1, and reports false if it is all zeros.
func Normalize(v []float64) bool {
	divisor, _ := normalize(v, make([]float64, len(v)))
	return divisor > 0
}

// normalize returns what it rescaled v by. Origin is all zeros. Dividing by the
// largest magnitude first keeps the squares in range, and makes multiples of a row equal.
func normalize(v, origin []float64) (divisor, factor float64) {
	for _, x := range v {
		if a := math.Abs(x); a > divisor {
			divisor = a
		}
	}
	if divisor == 0 {
		return 0, 0
	}
	Divide(v, divisor)
	var square [1]float64
	Distances(square[:], origin, v)
	factor = 1 / math.Sqrt(square[0])
	use.rescale(v, 1, factor)
	return divisor, factor
}
