package kmeans

import (
	"math"
	"slices"

	"github.com/whorl-mr/whorl/jobs/kmeans/internal/kernel"
)

// tally sums rows by their nearest centre. It has a slot for each cluster that has rows.
//
// A cluster's sum is of offsets from its first row, the anchor. So it loses no
// precision far from the origin, and depends on the cluster's rows alone: when
// no row changes cluster, no centroid moves by even a bit.
type tally struct {
	K, Dims int
	Inertia float64

	Cluster     []int32
	Rows        []int64
	Weight      []float64
	Anchor, Sum []float64 // Dims for each slot
}

// assign tallies a split. If each is not nil, it is given every row's squared distance.
func assign(s *split, centres []float64, each func(row int, square float64)) tally {
	dims := s.Points.Dims
	k := len(centres) / dims
	room := min(k, s.Points.Len())
	t := tally{
		K: k, Dims: dims, Rows: make([]int64, room), Weight: make([]float64, room),
		Anchor: make([]float64, room*dims), Sum: make([]float64, room*dims),
	}
	slots := t.slots()
	s.Points.Nearest(centres, func(first int, labels []int32, squares []float64) {
		weights, rows, totals, inertia := s.weights(first, len(labels)), t.Rows, t.Weight, 0.0
		for i, label := range labels {
			slot := slots[label]
			if slot < 0 {
				slot = int32(len(t.Cluster))
				slots[label], t.Cluster = slot, append(t.Cluster, label)
			}
			if totals[slot] == 0 {
				copy(t.Anchor[int(slot)*dims:], s.Points.Row(first+i))
			}
			labels[i] = slot
			rows[slot]++
			totals[slot] += weights[i]
			inertia += float64(weights[i] * squares[i]) // here and elsewhere, float64() forbids a fused multiply-add
		}
		t.Inertia += inertia
		kernel.Accumulate(t.Sum, t.Anchor, s.Points.Values[first*dims:], weights, labels, dims)
		if each != nil {
			for i, square := range squares {
				each(first+i, square)
			}
		}
	})
	n := len(t.Cluster)
	t.Rows, t.Weight, t.Anchor, t.Sum = t.Rows[:n], t.Weight[:n], t.Anchor[:n*dims], t.Sum[:n*dims]
	return t
}

// slots returns each cluster's slot, or -1.
func (t *tally) slots() []int32 {
	slots := slices.Repeat([]int32{-1}, t.K)
	for slot, cluster := range t.Cluster {
		slots[cluster] = int32(slot)
	}
	return slots
}

func (t *tally) vectors(slot int) (anchor, sum []float64) {
	return t.Anchor[slot*t.Dims:][:t.Dims], t.Sum[slot*t.Dims:][:t.Dims]
}

func (t tally) add(other tally) tally {
	slots := t.slots()
	t.Inertia += other.Inertia
	room := min(t.K-len(t.Cluster), len(other.Cluster)) * t.Dims
	t.Anchor, t.Sum = slices.Grow(t.Anchor, room), slices.Grow(t.Sum, room)
	for from, cluster := range other.Cluster {
		slot, weight := int(slots[cluster]), other.Weight[from]
		otherAnchor, otherSum := other.vectors(from)
		if slot < 0 {
			t.Cluster, t.Rows, t.Weight = append(t.Cluster, cluster), append(t.Rows, other.Rows[from]), append(t.Weight, weight)
			t.Anchor, t.Sum = append(t.Anchor, otherAnchor...), append(t.Sum, otherSum...)
			continue
		}
		anchor, sum := t.vectors(slot)
		if t.Weight[slot] == 0 {
			copy(anchor, otherAnchor)
		}
		anchor, otherAnchor, otherSum = anchor[:len(sum)], otherAnchor[:len(sum)], otherSum[:len(sum)] // spares bounds checks
		for j := range sum {
			sum[j] += otherSum[j] + float64(weight*(otherAnchor[j]-anchor[j]))
		}
		t.Rows[slot] += other.Rows[from]
		t.Weight[slot] += weight
	}
	return t
}

// remove takes a point out of a slot's mean, unless next to nothing would be left.
func (t *tally) remove(slot int, point []float64, weight float64) {
	if weight > t.Weight[slot]*(1-1e-9) {
		return
	}
	anchor, sum := t.vectors(slot)
	for j := range sum {
		sum[j] -= float64(weight * (point[j] - anchor[j]))
	}
	t.Weight[slot] -= weight
}

// mean stores the mean of a slot that has weight.
func (t *tally) mean(dst []float64, slot int) {
	anchor, sum := t.vectors(slot)
	weight := t.Weight[slot]
	for j, a := range anchor {
		// What the division and the addition round away is added back, so that an exact sum gives the nearest float64.
		offset := sum[j] / weight
		mean := a + offset
		added := mean - a
		dst[j] = mean + (((a - (mean - added)) + (offset - added)) + math.FMA(-offset, weight, sum[j])/weight)
	}
}

// means returns the centres with each moved to the mean of its rows, if they have weight.
func (t *tally) means(centres []float64) []float64 {
	means := slices.Clone(centres)
	for slot, cluster := range t.Cluster {
		if t.Weight[slot] > 0 {
			t.mean(means[int(cluster)*t.Dims:], slot)
		}
	}
	return means
}

// empty lists the clusters that have no weight.
func (t *tally) empty() []int {
	var clusters []int
	for cluster, slot := range t.slots() {
		if slot < 0 || t.Weight[slot] == 0 {
			clusters = append(clusters, cluster)
		}
	}
	return clusters
}

func (t *tally) sizes() []int64 {
	sizes := make([]int64, t.K)
	for slot, cluster := range t.Cluster {
		sizes[cluster] = t.Rows[slot]
	}
	return sizes
}

// check refuses a tally that has overflowed.
func (t *tally) check() error {
	if !finite(t.Inertia) || !finite(t.Weight...) || !finite(t.Sum...) {
		return errOverflow
	}
	return nil
}

var errOverflow = fail("the sum of squared distances is too large for float64: rescale the columns or the weights")

func finite(values ...float64) bool {
	return !slices.ContainsFunc(values, func(x float64) bool { return x-x != 0 })
}

// pairwise turns a way to combine accumulators into one for lists of them.
func pairwise[A any](combine func(a, b A) A) func(a, b []A) []A {
	return func(a, b []A) []A {
		for i := range a {
			a[i] = combine(a[i], b[i])
		}
		return a
	}
}
