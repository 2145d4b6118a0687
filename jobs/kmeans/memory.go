package kmeans

import (
	"github.com/whorl-mr/whorl/jobs/kmeans/internal/kernel"
)

// rowsPerKeptSum is how many rows a split needs for each cluster to keep its sums, which then take a third of its memory at most.
const rowsPerKeptSum = 6

// memory is what a split's task learnt of one run, when that run had made so many iterations.
type memory struct {
	iterations int
	bounds     kernel.Bounds
	sums       []float64
}

// memories is the hint of Lloyd's iterations. Only the first runs have one, since each takes some bytes for every row.
type memories [8]memory

// of returns a run's memory, or nil if it has none.
func (m *memories) of(run int) *memory {
	if run >= len(m) {
		return nil
	}
	return &m[run]
}

// assign tallies a split by its nearest centroids. It uses the memory if that is of the iteration before, and updates it.
func (m *memory) assign(s *split, r *run, t tally) {
	if m == nil {
		s.Points.Nearest(r.Centroids, t.counter(s))
		return
	}
	if r.Zones.Size == 0 {
		s.Points.Revise(r.Centroids, &m.bounds, t.counter(s))
		return
	}
	if m.iterations != r.Iterations-1 {
		*m = memory{}
	}
	m.iterations = r.Iterations
	if t.Dims == 0 || !s.Points.Wide() || s.Points.Len()*t.Dims < rowsPerKeptSum*len(t.sums) {
		s.Points.Track(&r.Centres, &m.bounds, t.counter(s))
		return
	}
	counts := t
	counts.Dims = 0
	s.Points.Track(&r.Centres, &m.bounds, counts.counter(s))
	m.updateSums(s, t)
	copy(t.sums, m.sums)
}

// updateSums sums again the clusters that gained or lost a row, which spares reading the rows of the others.
func (m *memory) updateSums(s *split, t tally) {
	stale := m.bounds.Changed
	if m.sums == nil {
		m.sums, stale = make([]float64, len(t.sums)), t.allClusters()
	}
	for c := range stale {
		if stale[c] {
			clear(m.sums[c*t.width():][:t.width()])
		}
	}
	s.Points.AddClusters(m.sums, stale, m.bounds.Labels, s.Weights, t.Rounders)
}
