// Package kernel owns the arithmetic of k-means: finding the nearest centre of
// each row, and summing rows by cluster.
//
// Every answer is that of comparing float64 distances, and has the same bits on
// every CPU. The speed comes from a filter. Rows and centres are rounded to a
// grid of 16-bit integers, where dot products are exact and cheap. Rounding
// moves a point by a known amount at most, so a distance on the grid gives a
// lower bound on the true one, and only centres that the bound cannot rule out
// are measured in float64.
package kernel

import "math"

// Limit is the largest magnitude of a coordinate. Below it, squared distances cannot overflow.
const Limit = 1e150

// MaxRun is the most rows that Nearest visits at once.
const MaxRun = tileRows

const (
	tileRows  = 32 // rows scanned at once
	groupSize = 8  // centres scanned at once
)

// ranking holds for each row of a tile its lowest score, the next lowest, and the number of the centre with the lowest.
type ranking = [3][tileRows]int32

// instructions is one implementation of the inner loops. The functions in
// portable.go define them. The others check no bounds.
type instructions struct {
	name       string
	scan       func(tile, centres []uint32, bias, numbers, scores []int32, top *ranking, ahead []float64, pace int)
	distances  func(dst, rows []float64, step int, centres []float64, labels []int32, dims int)
	accumulate func(sums, anchors, rows, weights []float64, slots []int32, dims int)
	quantize   func(dst []uint32, step int, row, origin []float64, scale float64) int32
	doubts     func(norms, scores []int32, squares []float64, scale, slack float64) uint32
}

var portable = instructions{"portable", scan, distances, accumulate, quantize, doubts}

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

// Accumulate adds each row's weighted offset from its slot's anchor to that
// slot's sum. Sums and anchors hold dims numbers for every slot that is named.
func Accumulate(sums, anchors, rows, weights []float64, slots []int32, dims int) {
	use.accumulate(sums, anchors[:len(sums)], rows[:len(slots)*dims], weights[:len(slots)], slots, dims)
}

var unranked = func() (top ranking) {
	for i := range tileRows {
		top[0][i], top[1][i] = math.MaxInt32, math.MaxInt32
	}
	return top
}()
