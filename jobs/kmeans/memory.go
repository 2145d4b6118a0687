package kmeans

import (
	"slices"

	"github.com/whorl-mr/whorl/jobs/kmeans/internal/kernel"
)

// rowsPerKeptSum is how many rows a split needs for each cluster to keep its sums, which then take a third of its memory at most.
const rowsPerKeptSum = 6

// memory is a hint: what a split's task learnt of one run in the iteration before.
type memory struct {
	bounds kernel.Bounds
	sums   []float64
}

// assign tallies a split. Where reading a row is dear, it sums only the clusters that gained or lost one of them.
func (m *memory) assign(s *split, r *run, t tally) {
	if r.Zones.Size == 0 || !s.Points.Wide() || s.Points.Len()*t.Dims < rowsPerKeptSum*len(t.sums) {
		r.search(s.Points, &m.bounds, t.counter(s))
		return
	}
	counts, labels := t, make([]int32, 0, s.Points.Len())
	counts.Dims = 0
	count := counts.counter(s)
	r.search(s.Points, &m.bounds, func(first int, nearest []int32, squares []float64) {
		count(first, nearest, squares)
		labels = append(labels, nearest...)
	})
	stale := m.bounds.Changed
	if m.sums == nil {
		m.sums, stale = make([]float64, len(t.sums)), slices.Repeat([]bool{true}, r.K)
	}
	for c := range stale {
		if stale[c] {
			clear(m.sums[c*t.width():][:t.width()])
		}
	}
	var buf []float64
	for row, label := range labels {
		if stale[label] {
			s.Points.Accumulate(m.sums, &buf, row, s.weights(row, 1), labels[row:row+1], t.Rounders)
		}
	}
	copy(t.sums, m.sums)
}
