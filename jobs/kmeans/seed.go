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
// draws more candidates, preferring rows far from those drawn so far. It also
// tallies the rows by candidate, so the last pass leaves a small weighted
// summary of the data, which the merge clusters in memory.
const (
	minSeedPasses = 3
	maxSeedPasses = 12
	minDraw       = 32 // candidates drawn in a pass, however small k is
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
)

// draw samples rows in proportion to their weight times their squared distance.
type draw struct {
	picks
	split *split
	rand  *rand.Rand
}

func (j *planner) newDraw(t *whorl.Task, s *split, pass int) *draw {
	return &draw{picks{Want: max(minDraw, slices.Max(j.K)*3/2)}, s, j.random(forDrawing, pass, t.Index())}
}

func (d *draw) consider(row int, square float64) {
	if weight := d.split.weight(row); weight > 0 && square > 0 {
		d.offer(d.rand.Float64()/(weight*square), weight, d.split.Points.Row(row))
	}
}

// seedPass is the accumulator of one pass.
type seedPass struct {
	Cells tally
	Drawn picks
}

// seed adds the passes that set the runs' first centroids.
func (j *planner) seed() {
	pass := func(t *whorl.Task, s *split) (seedPass, error) {
		d := j.newDraw(t, s, t.Round()+1)
		cells := assign(s, j.candidates.Get(t).Points, d.consider)
		return seedPass{cells, d.own()}, nil
	}
	combine := func(a, b seedPass) seedPass { return seedPass{a.Cells.add(b.Cells), a.Drawn.add(b.Drawn)} }
	merge := func(m *whorl.Merge, p seedPass) error {
		if err := p.Cells.check(); err != nil {
			return err
		}
		c, passes := j.candidates.Get(m.Task), m.Round()+1
		// While a pass halves the inertia, whole groups of rows still lack a candidate.
		improving := p.Cells.Inertia < c.Inertia/2 || p.Cells.K-len(p.Cells.empty()) < slices.Max(j.K)
		if len(p.Drawn.List) > 0 && passes < maxSeedPasses && (passes < minSeedPasses || improving) {
			j.candidates.Set(m, candidates{p.Drawn.appendTo(c.Points), p.Cells.Inertia})
			return nil
		}
		j.runs.Set(m, j.starts(summarize(p.Cells)))
		j.candidates.Set(m, candidates{})
		m.Break()
		return nil
	}
	j.Repeat(maxSeedPasses, func() { whorl.Fold(j.Plan, "seed", j.splits, pass, combine, merge) })
}

// summarize returns the means of a tally's clusters, with their weights.
func summarize(cells tally) *split {
	var means, weights []float64
	mean := make([]float64, cells.Dims)
	for slot, weight := range cells.Weight {
		if weight > 0 {
			cells.mean(mean, slot)
			means, weights = append(means, mean...), append(weights, weight)
		}
	}
	return &split{Points: kernel.NewPoints(means, cells.Dims), Weights: weights}
}

// starts clusters the summary once for each run.
func (j *planner) starts(summary *split) []run {
	var runs []run
	for _, k := range j.K {
		attempts := min(maxAttempts, 1+attemptBudget/(k*len(summary.Points.Values)))
		for restart := range j.NInit {
			r := j.random(forClustering, k, restart)
			var tried []run
			for range attempts {
				tried = append(tried, j.polish(summary, plusPlus(summary, k, r)))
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
func (j *planner) polish(summary *split, centres []float64) run {
	r := run{Centroids: centres}
	for range polishRounds {
		t := assign(summary, r.Centroids, nil)
		next := j.centroids(t, r.Centroids)
		if r.Inertia = t.Inertia; slices.Equal(next, r.Centroids) {
			break
		}
		r.Centroids = next
	}
	return r
}
