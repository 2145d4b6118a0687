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
	stopped       // the centroids are final, but sizes and inertia are not yet theirs
	done
)

// run is one descent of Lloyd's algorithm.
type run struct {
	K          int
	State      state
	Empty      int // clusters, while starved
	Iterations int
	Converged  bool
	Sizes      []int64
	Inertia    float64

	kernel.Centres // its zones are zero unless the run keeps bounds
}

func newRun(k int, centroids []float64) run {
	return run{K: k, Centres: kernel.Centres{Zones: kernel.NewZones(centroids, len(centroids)/k), Centroids: centroids}}
}

// setRuns saves the runs for the next step.
func (j *planner) setRuns(m *whorl.Merge, runs []run) {
	for i := range runs {
		runs[i].SetStamp()
	}
	j.runs.Set(m, runs)
}

// moveTo ends an iteration with new centroids, and returns the sum of their squared moves.
func (r *run) moveTo(next []float64) (total float64) {
	dims := len(next) / r.K
	r.Moves = make([]float64, r.K)
	for c := range r.Moves {
		r.Moves[c] = kernel.Move(r.Centroids[c*dims:][:dims], next[c*dims:][:dims])
		total += float64(r.Moves[c] * r.Moves[c])
	}
	r.Centroids = next
	r.Iterations++
	return total
}

func byInertia(a, b run) int { return cmp.Compare(a.Inertia, b.Inertia) }

func anyIn(runs []run, states ...state) bool {
	return slices.ContainsFunc(runs, func(r run) bool { return slices.Contains(states, r.State) })
}

// eachTally cuts a vector into the tallies of the runs that are in one of some states.
func eachTally(vector []float64, s summing, runs []run, states []state, visit func(i int, t tally)) {
	for i := range runs {
		if slices.Contains(states, runs[i].State) {
			var t tally
			t, vector = s.cut(vector, runs[i].K)
			visit(i, t)
		}
	}
}

// newVector returns zeros for eachTally to cut.
func newVector(s summing, runs []run, states []state) []float64 {
	length := 0
	for _, r := range runs {
		if slices.Contains(states, r.State) {
			length += s.length(r.K)
		}
	}
	return whorl.NewVector(length)
}

// lloyd adds the iterations, and the step that measures their outcome on all rows.
// The merge that finishes the last run calls conclude.
func (j *planner) lloyd() {
	when := func(s state, body func()) {
		j.If(func(t *whorl.Task) bool { return anyIn(j.runs.Get(t), s) }, body)
	}
	hint := whorl.NewHint[memories](j.Plan, "bounds")
	j.Loop(j.MaxIter, func() {
		j.assign(hint)
		when(starved, j.refill)
	})
	when(stopped, func() { j.measure(hint) })
}

// advance saves the runs at the end of a step of the loop.
func (j *planner) advance(m *whorl.Merge, runs []run) {
	if !anyIn(runs, moving, starved) {
		m.Break()
	}
	if anyIn(runs, moving, starved, stopped) {
		j.setRuns(m, runs)
	} else {
		j.conclude(m, runs)
	}
}

// assign adds the step that tallies and moves the runs that still move.
func (j *planner) assign(hint whorl.Hint[memories]) {
	states := []state{moving}
	task := func(t *whorl.Task, s *split) ([]float64, error) {
		runs, summing, memories := j.runs.Get(t), j.facts.Get(t).Summing, hint.Get(t)
		vector := newVector(summing, runs, states)
		eachTally(vector, summing, runs, states, func(i int, sum tally) { memories.of(i).assign(s, &runs[i], sum) })
		return vector, nil
	}
	whorl.FoldVector(j.Plan, "assign", j.training, task, func(m *whorl.Merge, vector []float64) error {
		if !finite(vector...) {
			return errOverflow
		}
		runs, facts := j.runs.Get(m.Task), j.facts.Get(m.Task)
		eachTally(vector, facts.Summing, runs, states, func(i int, t tally) {
			r := &runs[i]
			r.Sizes, r.Inertia, r.Empty = t.sizes(), *t.inertia, len(t.empty())
			if r.Empty > 0 {
				r.State = starved
			} else {
				moved := j.move(r, j.centroids(t, r.Centroids), j.Tol*facts.Variance)
				m.Converging(moved, j.Tol*facts.Variance)
			}
		})
		m.Report("inertia", slices.MinFunc(runs[:j.NInit], byInertia).Inertia)
		j.advance(m, runs)
		return nil
	})
}

// measure adds the step that finds the sizes and inertia of the stopped runs.
func (j *planner) measure(hint whorl.Hint[memories]) {
	states := []state{stopped}
	task := func(t *whorl.Task, s *split) ([]float64, error) {
		runs, memories := j.runs.Get(t), hint.LeftBy(t, "assign")
		vector := newVector(summing{}, runs, states)
		eachTally(vector, summing{}, runs, states, func(i int, sum tally) { memories.of(i).assign(s, &runs[i], sum) })
		return vector, nil
	}
	whorl.FoldVector(j.Plan, "measure", j.splits, task, func(m *whorl.Merge, vector []float64) error {
		if !finite(vector...) {
			return errOverflow
		}
		runs := j.runs.Get(m.Task)
		eachTally(vector, summing{}, runs, states, func(i int, t tally) { runs[i].Sizes, runs[i].Inertia = t.sizes(), *t.inertia })
		m.Report("inertia", slices.MinFunc(runs[:j.NInit], byInertia).Inertia)
		j.conclude(m, runs)
		return nil
	})
}

// centroids returns where a tally puts the centres that it was made with. It uses up the tally's sums.
func (j *planner) centroids(t tally, centres []float64) []float64 {
	for c := range t.rows {
		// A cluster with no weight stays where it is, as does one whose directions cancel out.
		next := t.sums[c*t.Dims:][:t.Dims]
		if t.weight(c) > 0 {
			t.mean(next, c)
		}
		if t.weight(c) == 0 || j.Cosine && !kernel.Normalize(next) {
			copy(next, centres[c*t.Dims:])
		}
	}
	return t.sums[:len(centres):len(centres)]
}

// move ends a run's iteration, and returns the sum of the squared moves. It stops the run if that is at most a positive tolerance.
func (j *planner) move(r *run, next []float64, tolerance float64) (moved float64) {
	still := slices.Equal(next, r.Centroids)
	moved = r.moveTo(next)
	r.Converged = still || tolerance > 0 && moved <= tolerance
	switch {
	case still && j.TrainRows == 0:
		r.State = done
	case r.Converged || r.Iterations == j.MaxIter:
		r.State = stopped
	default:
		r.State = moving
	}
	// --init often holds single rows. Their first move spoils the bounds anyway, and shows better which are neighbours.
	if j.Init != "" && r.Iterations == 1 && r.State == moving {
		r.Zones, r.Moves = kernel.NewZones(next, len(next)/r.K), nil
	}
	return moved
}

// relief holds the starved runs' tallies again, and for each run the points that are farthest from their centroids.
type relief struct {
	Vector   []float64
	Farthest []picks
}

// refill adds the step that ends the iteration of starved runs. Having a step
// of its own keeps far points out of the accumulators of all other iterations.
func (j *planner) refill() {
	states := []state{starved}
	task := func(t *whorl.Task, s *split) (relief, error) {
		runs, summing := j.runs.Get(t), j.facts.Get(t).Summing
		r := relief{newVector(summing, runs, states), make([]picks, len(runs))}
		eachTally(r.Vector, summing, runs, states, func(i int, sum tally) {
			farthest, count := picker{want: runs[i].Empty, split: s}, sum.counter(s)
			s.Points.Nearest(runs[i].Centroids, func(first int, labels []int32, squares []float64) {
				count(first, labels, squares)
				for at, square := range squares {
					if square > 0 {
						farthest.offer(-square, first+at)
					}
				}
			})
			r.Farthest[i] = farthest.picks()
		})
		return r, nil
	}
	combine := func(a, b relief) relief {
		for i := range a.Farthest {
			a.Farthest[i] = a.Farthest[i].add(b.Farthest[i])
		}
		return relief{addVectors(a.Vector, b.Vector), a.Farthest}
	}
	whorl.Fold(j.Plan, "refill", j.training, task, combine, func(m *whorl.Merge, relief relief) error {
		runs := j.runs.Get(m.Task)
		for i, r := range runs {
			if r.State == starved && len(relief.Farthest[i].List) < r.Empty {
				return fail("-k is %d, but the points differ too little for float64 to tell so many apart: rescale them", r.K)
			}
		}
		eachTally(relief.Vector, j.facts.Get(m.Task).Summing, runs, states, func(i int, t tally) {
			j.move(&runs[i], j.relocate(t, relief.Farthest[i], runs[i].Centroids), 0)
		})
		j.advance(m, runs)
		return nil
	})
}

// relocate returns the next centroids, with the farthest points taken out of their clusters and given to the empty ones.
func (j *planner) relocate(t tally, farthest picks, centres []float64) []float64 {
	empty, far := t.empty(), farthest.List
	farthest.split().Points.Nearest(centres, func(first int, labels []int32, _ []float64) {
		for i, label := range labels {
			t.remove(label, far[first+i].Point, far[first+i].Weight)
		}
	})
	next := j.centroids(t, centres)
	for i, cluster := range empty {
		copy(next[cluster*t.Dims:], far[i].Point)
	}
	return next
}
