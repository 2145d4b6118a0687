package kmeans

import (
	"encoding/binary"
	"math"
	"math/rand/v2"
	"slices"

	"github.com/whorl-mr/whorl"
	"github.com/whorl-mr/whorl/jobs/kmeans/internal/kernel"
)

// Seeding is k-means|| (Bahmani et al., "Scalable K-Means++", 2012). Each pass
// draws more candidates, preferring rows far from those drawn so far. From the
// third on it also tallies the rows by candidate, so the last pass leaves a small
// weighted summary of the data, which the merge clusters in memory.
const (
	minSeedPasses = 3
	maxSeedPasses = 12
	trials        = 8  // candidates compared for each choice of k-means++
	polishRounds  = 10 // Lloyd's iterations on the summary
	maxAttempts   = 10 // clusterings of the summary, of which the best is kept
	// attemptBudget is how many coordinates may be compared for the sake of further attempts.
	attemptBudget = 2e6
)

// candidates are the points drawn so far, and the inertia before the last of them were.
type candidates struct {
	Points  []float64
	Inertia float64
	Known   int // how many coordinates the pass before had
}

// random returns the generator of --seed for one purpose. Unlike Task.Rand, it
// does not depend on which other steps the job has.
func (j *planner) random(purpose, a, b int) *rand.Rand {
	var key [32]byte
	for i, word := range []int64{j.Seed, int64(purpose), int64(a), int64(b)} {
		binary.LittleEndian.PutUint64(key[8*i:], uint64(word))
	}
	return rand.New(rand.NewChaCha8(key))
}

const (
	forDrawing = iota
	forClustering
	forQuotas
	forTraining
	forSilhouette
)

// draw samples rows in proportion to their weight times their squared distance.
type draw struct {
	picker
	rand *rand.Rand
}

// newDraw draws 1.5 times k in a pass, but for a large k only about half as many
// as k: there chance evens out, and the candidates decide what seeding costs.
func (j *planner) newDraw(t *whorl.Task, s *split, pass int) *draw {
	k := slices.Max(j.K)
	return &draw{picker{want: max(32, min(k*3/2, k/2+64)), split: s}, j.random(forDrawing, pass, t.Index())}
}

func (d *draw) consider(row int, square float64) {
	if weight := weightOf(d.split.Weights, row); weight > 0 && square > 0 {
		d.offer(d.rand.Float64()/(weight*square), row)
	}
}

// nearestSoFar is a hint: each row's nearest candidate in the pass before.
type nearestSoFar struct {
	labels  []int32
	squares []float64
}

// update finds each row's nearest candidate. With the hint it need look only at the new ones.
func (h *nearestSoFar) update(p *kernel.Points, c candidates, visit kernel.Visitor) {
	known := c.Known
	if len(h.labels) == 0 {
		known, h.labels, h.squares = 0, make([]int32, p.Len()), slices.Repeat([]float64{math.Inf(1)}, p.Len())
	}
	firstNew := int32(known / p.Dims)
	p.Nearest(c.Points[known:], func(first int, labels []int32, squares []float64) {
		for i, square := range squares {
			if square < h.squares[first+i] {
				h.labels[first+i], h.squares[first+i] = firstNew+labels[i], square
			}
		}
		visit(first, h.labels[first:][:len(labels)], h.squares[first:][:len(labels)])
	})
}

// seedPass is the accumulator of one pass.
type seedPass struct {
	Cells []float64 // a tally by candidate
	Drawn picks
}

// cells returns how a pass sums the rows by candidate, and the number of candidates.
func (j *planner) cells(t *whorl.Task, c candidates) (summing, int) {
	s := j.facts.Get(t).Summing
	if t.Round()+1 < minSeedPasses {
		return summing{}, len(c.Points) / s.Dims
	}
	return s, len(c.Points) / s.Dims
}

// seed adds the passes that set the runs' first centroids.
func (j *planner) seed() {
	hint := whorl.NewHint[nearestSoFar](j.Plan, "nearest")
	pass := func(t *whorl.Task, s *split) (seedPass, error) {
		c, d := j.candidates.Get(t), j.newDraw(t, s, t.Round()+1)
		summing, n := j.cells(t, c)
		cells, vector := summing.newTally(n)
		nearest := hint.Get(t)
		nearest.update(s.Points, c, cells.counter(s))
		for row, square := range nearest.squares {
			d.consider(row, square)
		}
		return seedPass{vector, d.picks()}, nil
	}
	combine := func(a, b seedPass) seedPass { return seedPass{addVectors(a.Cells, b.Cells), a.Drawn.add(b.Drawn)} }
	merge := func(m *whorl.Merge, p seedPass) error {
		if !finite(p.Cells...) {
			return errOverflow
		}
		c, passes := j.candidates.Get(m.Task), m.Round()+1
		summing, n := j.cells(m.Task, c)
		cells, _ := summing.cut(p.Cells, n)
		// While a pass halves the inertia, whole groups of rows still lack a candidate.
		improving := *cells.inertia < c.Inertia/2 || n-len(cells.empty()) < slices.Max(j.K)
		if len(p.Drawn.List) > 0 && passes < maxSeedPasses && (passes < minSeedPasses || improving) {
			j.candidates.Set(m, candidates{p.Drawn.appendTo(c.Points), *cells.inertia, len(c.Points)})
			return nil
		}
		summing = j.facts.Get(m.Task).Summing
		j.setRuns(m, j.starts(summarize(cells, c.Points, summing.Dims), summing))
		j.candidates.Set(m, candidates{})
		m.Break()
		return nil
	}
	j.Repeat(maxSeedPasses, func() { whorl.Fold(j.Plan, "seed", j.training, pass, combine, merge) })
}

// summarize returns the means of the rows around each candidate, with their weights. It uses up the candidates.
// A pass that only counts is the last only if every row is a candidate, which is then that mean.
func summarize(cells tally, candidates []float64, dims int) *split {
	means, weights := candidates[:0], []float64(nil)
	for c := range cells.rows {
		if weight := cells.weight(c); weight > 0 {
			mean := candidates[c*dims:][:dims]
			cells.mean(mean, c)
			means, weights = append(means, mean...), append(weights, weight)
		}
	}
	points := kernel.NewPoints(means, dims, false)
	points.Tile()
	return &split{Points: points, Weights: weights}
}

// starts clusters the summary once for each run.
func (j *planner) starts(summary *split, s summing) []run {
	var runs []run
	for _, k := range j.K {
		attempts := min(maxAttempts, 1+attemptBudget/(k*summary.Points.Len()*s.Dims))
		for restart := range j.NInit {
			r := j.random(forClustering, k, restart)
			var tried []run
			for range attempts {
				tried = append(tried, j.polish(summary, s, newRun(k, plusPlus(summary, k, r))))
			}
			runs = append(runs, slices.MinFunc(tried, byInertia))
			attempts = 1 // the best of many is much the same each time, and restarts should differ
		}
	}
	return runs
}

// plusPlus chooses k of the points by greedy k-means++.
func plusPlus(s *split, k int, r *rand.Rand) []float64 {
	type nearer struct {
		row    int
		square float64
	}
	var centres, tried []float64
	var changes [trials][]nearer
	squares := slices.Repeat([]float64{1}, s.Points.Len()) // the first choice goes by weight alone
	odds := make([]float64, len(squares))
	sample := func() []float64 {
		row, _ := slices.BinarySearch(odds, (1-r.Float64())*odds[len(odds)-1])
		return s.Points.Row(min(row, len(odds)-1))
	}
	for chosen := range k {
		var total float64
		for i, square := range squares {
			total += float64(s.Weights[i] * square)
			odds[i] = total
		}
		if chosen == 0 {
			centres = append(centres, sample()...)
			squares = slices.Repeat([]float64{math.Inf(1)}, len(squares))
			s.Points.Within(centres, squares, func(row, _ int, square float64) { squares[row] = square })
			continue
		}
		tried = tried[:0]
		for trial := range trials {
			tried, changes[trial] = append(tried, sample()...), changes[trial][:0]
		}
		var gains [trials]float64
		s.Points.Within(tried, squares, func(row, trial int, square float64) {
			gains[trial] += float64(s.Weights[row] * (squares[row] - square))
			changes[trial] = append(changes[trial], nearer{row, square})
		})
		best := slices.Index(gains[:], slices.Max(gains[:]))
		centres = append(centres, tried[best*s.Points.Dims:][:s.Points.Dims]...)
		for _, change := range changes[best] {
			squares[change.row] = change.square
		}
	}
	return centres
}

// polish runs a few of Lloyd's iterations on the summary.
func (j *planner) polish(summary *split, s summing, r run) run {
	var m memory
	for range polishRounds {
		t, _ := s.newTally(r.K)
		m.assign(summary, &r, t)
		r.Inertia = *t.inertia
		if r.moveTo(j.centroids(t, r.Centroids)) == 0 {
			break
		}
	}
	r.Iterations = 0
	return r
}
