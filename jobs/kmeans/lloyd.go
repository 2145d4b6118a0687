package kmeans

import (
	"cmp"
	"slices"

	"github.com/whorl-mr/whorl"
	"github.com/whorl-mr/whorl/jobs/kmeans/internal/kernel"
)

type state uint8

const (
	moving  state = iota
	starved       // this iteration found empty clusters, and waits for points to give them
	stopped       // the centroids are final, but sizes and inertia are those of the ones before
	done
)

// run is one descent of Lloyd's algorithm.
type run struct {
	Centroids  []float64
	State      state
	Empty      int // clusters, while starved
	Iterations int
	Sizes      []int64
	Inertia    float64
}

func byInertia(a, b run) int { return cmp.Compare(a.Inertia, b.Inertia) }

func anyIn(runs []run, states ...state) bool {
	return slices.ContainsFunc(runs, func(r run) bool { return slices.Contains(states, r.State) })
}

// lloyd adds the iterations. The merge that finishes the last run calls conclude.
func (j *planner) lloyd(conclude func(*whorl.Merge, []run)) {
	save := func(m *whorl.Merge, runs []run) {
		j.runs.Set(m, runs)
		if !anyIn(runs, moving, starved, stopped) {
			conclude(m, runs)
		}
	}
	advance := func(m *whorl.Merge, runs []run) {
		if save(m, runs); !anyIn(runs, moving, starved) {
			m.Break()
		}
	}
	when := func(s state, body func()) {
		j.If(func(t *whorl.Task) bool { return anyIn(j.runs.Get(t), s) }, body)
	}
	j.Loop(j.MaxIter, func() {
		j.iterate("assign", advance)
		when(starved, func() { j.refill(advance) })
	})
	when(stopped, func() { j.iterate("measure", save) })
}

// iterate adds a step that tallies every unfinished run, and moves those that still move.
func (j *planner) iterate(name string, then func(*whorl.Merge, []run)) {
	task := func(t *whorl.Task, s *split) ([]tally, error) {
		runs := j.runs.Get(t)
		tallies := make([]tally, len(runs))
		for i, r := range runs {
			if r.State != done {
				tallies[i] = assign(s, r.Centroids, nil)
			}
		}
		return tallies, nil
	}
	whorl.Fold(j.Plan, name, j.splits, task, pairwise(tally.add), func(m *whorl.Merge, tallies []tally) error {
		runs := j.runs.Get(m.Task)
		for i, t := range tallies {
			r := &runs[i]
			if r.State == done {
				continue
			}
			if err := t.check(); err != nil {
				return err
			}
			r.Sizes, r.Inertia, r.Empty = t.sizes(), t.Inertia, len(t.empty())
			switch {
			case r.State == stopped:
				r.State = done
			case r.Empty > 0:
				r.State = starved
			default:
				j.move(r, j.centroids(t, r.Centroids), j.Tol*j.variance.Get(m.Task))
			}
		}
		m.Report("inertia", slices.MinFunc(runs[:j.NInit], byInertia).Inertia)
		then(m, runs)
		return nil
	})
}

// centroids returns where a tally puts the centres that it was made with.
func (j *planner) centroids(t tally, centres []float64) []float64 {
	next := t.means(centres)
	for at := 0; j.Cosine && at < len(next); at += t.Dims {
		if !normalize(next[at : at+t.Dims]) { // directions that cancel out leave the centroid where it is
			copy(next[at:at+t.Dims], centres[at:])
		}
	}
	return next
}

// move ends a run's iteration. It stops the run if the squared moves sum to less than tolerance.
func (j *planner) move(r *run, next []float64, tolerance float64) {
	switch r.Iterations++; {
	case slices.Equal(next, r.Centroids):
		r.State = done
	case r.Iterations == j.MaxIter || tolerance > 0 && kernel.Distance(next, r.Centroids) <= tolerance:
		r.State = stopped
	default:
		r.State = moving
	}
	r.Centroids = next
}

// relief is a starved run's tally again, with the points that are farthest from their centroids.
type relief struct {
	Tally    tally
	Farthest picks
}

// refill adds the step that ends the iteration of starved runs. Having a step
// of its own keeps far points out of the accumulators of all other iterations.
func (j *planner) refill(then func(*whorl.Merge, []run)) {
	task := func(t *whorl.Task, s *split) ([]relief, error) {
		runs := j.runs.Get(t)
		reliefs := make([]relief, len(runs))
		for i, r := range runs {
			if r.State != starved {
				continue
			}
			farthest := picks{Want: r.Empty}
			reliefs[i].Tally = assign(s, r.Centroids, func(row int, square float64) {
				if weight := s.weight(row); weight > 0 && square > 0 {
					farthest.offer(-square, weight, s.Points.Row(row))
				}
			})
			reliefs[i].Farthest = farthest.own()
		}
		return reliefs, nil
	}
	combine := func(a, b relief) relief { return relief{a.Tally.add(b.Tally), a.Farthest.add(b.Farthest)} }
	whorl.Fold(j.Plan, "refill", j.splits, task, pairwise(combine), func(m *whorl.Merge, reliefs []relief) error {
		runs := j.runs.Get(m.Task)
		for i, relief := range reliefs {
			if r := &runs[i]; r.State == starved {
				if len(relief.Farthest.List) < r.Empty {
					return fail("-k is %d, but the points differ too little for float64 to tell so many apart: rescale them", relief.Tally.K)
				}
				j.move(r, j.relocate(relief, r.Centroids), 0)
			}
		}
		then(m, runs)
		return nil
	})
}

// relocate returns the next centroids, with the farthest points taken out of their clusters and given to the empty ones.
func (j *planner) relocate(r relief, centres []float64) []float64 {
	t, far := r.Tally, r.Farthest.List
	empty, slots := t.empty(), t.slots()
	kernel.NewPoints(r.Farthest.appendTo(nil), t.Dims).Nearest(centres, func(first int, labels []int32, _ []float64) {
		for i, label := range labels {
			t.remove(int(slots[label]), far[first+i].Point, far[first+i].Weight)
		}
	})
	next := j.centroids(t, centres)
	for i, cluster := range empty {
		copy(next[cluster*t.Dims:], far[i].Point)
	}
	return next
}
