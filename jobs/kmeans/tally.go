package kmeans

import (
	"math"
	"slices"

	"github.com/whorl-mr/whorl/jobs/kmeans/internal/kernel"
)

// summing says how rows are summed. The zero value only counts them.
type summing struct {
	Dims int
	// Rounders, one for each column, give sums twice the digits, so that nothing is lost far
	// from the origin. They are left out where float64 has digits to spare anyway.
	Rounders      []float64
	WeightRounder float64
}

// width is how many numbers a cluster's sum takes.
func (s summing) width() int { return s.Dims + len(s.Rounders) }

// length is that of the vector behind a tally of k clusters.
func (s summing) length(k int) int { return k*(s.width()+3) + 1 }

// tally sums rows by their nearest centre. It is a view of a vector that adds element by element.
//
// A cluster's sum depends on its rows alone: when no row changes cluster, no centroid moves by even a bit.
type tally struct {
	summing
	sums, rows []float64
	weights    []float64 // a high and a low part for each cluster
	inertia    *float64
}

// cut returns the tally of k clusters at the start of a vector, and the rest of the vector.
func (s summing) cut(vector []float64, k int) (tally, []float64) {
	n, end := k*s.width(), s.length(k)
	return tally{s, vector[:n], vector[n : n+k], vector[n+k : end-1], &vector[end-1]}, vector[end:]
}

func (s summing) newTally(k int) (tally, []float64) {
	vector := make([]float64, s.length(k))
	t, _ := s.cut(vector, k)
	return t, vector
}

func addVectors(a, b []float64) []float64 {
	b = b[:len(a)]
	for i := range a {
		a[i] += b[i]
	}
	return a
}

// counter returns the visitor that adds a split's rows to the tally. It must be given every row once, in order, since it finishes at the last.
func (t tally) counter(s *split) kernel.Visitor {
	var buf []float64
	var all []int32
	weighted, rounder := len(s.Weights) > 0, []float64{t.WeightRounder}
	return func(first int, labels []int32, squares []float64) {
		weights, sizes, totals := weightsOf(s.Weights, first, len(labels)), t.rows, t.weights
		*t.inertia += count(sizes, labels, weights, squares)
		if weighted {
			kernel.Accumulate(totals, ones, weights, labels, 1, rounder)
		} else if first+len(labels) == s.Points.Len() {
			for cluster, size := range sizes {
				totals[2*cluster] = size
			}
		}
		switch {
		case t.Dims == 0:
		case !s.Points.Wide():
			kernel.Accumulate(t.sums, s.Points.Rows(&buf, first, len(labels)), weights, labels, t.Dims, t.Rounders)
		default: // wide rows are summed at the end, cluster by cluster
			if all = append(all, labels...); len(all) == s.Points.Len() {
				s.Points.AddClusters(t.sums, t.allClusters(), all, s.Weights, t.Rounders)
			}
		}
	}
}

// count adds some rows to the sizes of their clusters, and returns their inertia.
func count(sizes []float64, labels []int32, weights, squares []float64) (inertia float64) {
	weights, squares = weights[:len(labels)], squares[:len(labels)]
	for i, label := range labels {
		sizes[label]++
		inertia += float64(weights[i] * squares[i]) // here and elsewhere, float64() forbids a fused multiply-add
	}
	return inertia
}

func (t tally) allClusters() []bool { return slices.Repeat([]bool{true}, len(t.rows)) }

func (t tally) weight(cluster int) float64 { return t.weights[2*cluster] + t.weights[2*cluster+1] }

// remove takes a point out of a cluster's mean, unless next to nothing would be left.
func (t tally) remove(cluster int32, point []float64, weight float64) {
	if weight <= t.weight(int(cluster))*(1-1e-9) {
		kernel.Accumulate(t.sums, point, []float64{-weight}, []int32{cluster}, t.Dims, t.Rounders)
		kernel.Accumulate(t.weights, ones, []float64{-weight}, []int32{cluster}, 1, []float64{t.WeightRounder})
	}
}

// mean stores the mean of a cluster that has weight.
func (t tally) mean(dst []float64, cluster int) {
	sum, weight := t.sums[cluster*t.width():][:t.width()], t.weight(cluster)
	if len(t.Rounders) == 0 {
		kernel.Divide(dst[:copy(dst, sum)], weight)
		return
	}
	for j, high := range sum[:t.Dims] {
		// What the additions and the division round away is added back, so that an exact sum gives the nearest float64.
		low := sum[t.Dims+j]
		mean := (high + low) / weight
		dst[j] = mean + math.FMA(-mean, t.weights[2*cluster+1], math.FMA(-mean, t.weights[2*cluster], high)+low)/weight
	}
}

// empty lists the clusters that have no weight.
func (t tally) empty() (clusters []int) {
	for cluster := range t.rows {
		if t.weight(cluster) == 0 {
			clusters = append(clusters, cluster)
		}
	}
	return clusters
}

func (t tally) sizes() []int64 {
	sizes := make([]int64, len(t.rows))
	for cluster, n := range t.rows {
		sizes[cluster] = int64(n)
	}
	return sizes
}

var errOverflow = fail("the sum of squared distances is too large for float64: rescale the columns or the weights")

func finite(values ...float64) bool {
	return !slices.ContainsFunc(values, func(x float64) bool { return math.IsNaN(x - x) }) // as it is for infinities too
}
