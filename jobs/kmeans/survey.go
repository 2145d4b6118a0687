package kmeans

import (
	"maps"
	"math"
	"slices"
	"strconv"

	"github.com/whorl-mr/whorl"
	"github.com/whorl-mr/whorl/jobs/kmeans/internal/kernel"
)

// dominant is the share of the variance from which one column all but decides the clusters.
const dominant = 0.9

// facts is what the iterations need to know of the points.
type facts struct {
	Variance float64 // the mean over the columns
	Summing  summing
}

// findings is what a first look at the points gives.
type findings struct {
	Moments  moments
	Distinct []uint64  // hashes of k different points, or of all if there are fewer
	Start    []float64 // --init, which the first task reads so that a wrong one fails early
	Sample   picks     // else the first candidates
	// Float64s counts the values in splits that float32 cannot hold.
	Float64s, Zeros, Imputed int
}

// survey adds the step that checks the data and sets where to start.
func (j *planner) survey() {
	k := slices.Max(j.K)
	look := func(t *whorl.Task, s *split) (f findings, err error) {
		f = findings{Distinct: distinct(s, k), Float64s: len(s.Points.Float64s), Zeros: s.Zeros, Imputed: s.Imputed}
		var buf []float64
		f.Moments = momentsOf(s.Points.Len(), s.Points.Dims, s.Weights, func(first, n int) []float64 { return s.Points.Rows(&buf, first, n) })
		if j.Init == "" {
			d := j.newDraw(t, s, 0)
			for row := range s.Points.Len() {
				d.consider(row, 1)
			}
			f.Sample = d.picks()
		} else if t.Index() == 0 {
			f.Start, err = j.readInit(t)
		}
		return f, err
	}
	combine := func(a, b findings) findings {
		hashes := slices.Concat(a.Distinct, b.Distinct)
		slices.Sort(hashes)
		hashes = slices.Compact(hashes)
		return findings{
			a.Moments.add(b.Moments), hashes[:min(k, len(hashes))], a.Start, a.Sample.add(b.Sample),
			a.Float64s + b.Float64s, a.Zeros + b.Zeros, a.Imputed + b.Imputed,
		}
	}
	whorl.Fold(j.Plan, "survey", j.training, look, combine, func(m *whorl.Merge, f findings) error {
		if err := f.Moments.check(); err != nil {
			return err
		}
		among := ""
		if j.TrainRows > 0 {
			among = " among the --train-rows"
		}
		if n := len(f.Distinct); n == 1 && k > 1 {
			return fail("-k is %d, but only 1 point is distinct%s", k, among)
		} else if n < k {
			return fail("-k is %d, but only %d points are distinct%s", k, n, among)
		}
		j.facts.Set(m, j.learn(m, f))
		if j.Init == "" {
			j.candidates.Set(m, candidates{Points: f.Sample.appendTo(nil), Inertia: math.Inf(1)})
		} else {
			j.setRuns(m, []run{{K: k, Centres: kernel.Centres{Zones: kernel.PlainZones(f.Start, len(f.Moments.Columns)), Centroids: f.Start}}})
		}
		return nil
	})
}

// learn returns the facts in the findings, and tells the user what stands out.
func (j *planner) learn(m *whorl.Merge, f findings) facts {
	if f.Zeros > 0 {
		m.Notef("rows of zeros have no direction for --cosine; skipped: %d", f.Zeros)
	}
	if f.Imputed > 0 {
		m.Notef("missing values replaced by their column's mean: %d", f.Imputed)
	}
	columns := f.Moments.Columns
	learnt := facts{Summing: summing{Dims: len(columns), WeightRounder: kernel.Rounder(f.Moments.Weight)}}
	for _, c := range columns {
		learnt.Variance += c.Squares / c.Weight / float64(len(columns))
		// Plain sums have digits to spare for float32, and for directions, which are never far from the origin.
		if !j.Cosine && (f.Float64s > 0 || j.Weights != "") {
			learnt.Summing.Rounders = append(learnt.Summing.Rounders, c.rounder())
		}
	}
	for i, c := range columns {
		share := c.Squares / c.Weight / float64(len(columns)) / learnt.Variance
		if share >= dominant && len(columns) > 1 && !j.Standardize && !j.Cosine {
			m.Notef("column %s holds %.1f%% of the variance, so the others hardly count; --standardize gives each column the same weight",
				nameOf(j.table.Columns(m.Task)[i]), 100*share)
		}
	}
	return learnt
}

// nameOf names a column in a message.
func nameOf(c whorl.Column) string {
	if c.Name == "" {
		return strconv.Itoa(c.Number)
	}
	return strconv.Quote(c.Name)
}

// distinct returns the hashes of up to k different points that have weight.
func distinct(s *split, k int) []uint64 {
	var buf []float64
	seen := map[uint64]struct{}{}
	for i := 0; i < s.Points.Len() && len(seen) < k; i++ {
		if weightOf(s.Weights, i) > 0 {
			seen[kernel.Hash(s.Points.Rows(&buf, i, 1))] = struct{}{}
		}
	}
	return slices.Sorted(maps.Keys(seen))
}

// readInit returns the points of --init. Its columns go by name if it shares any with the input.
func (j *planner) readInit(t *whorl.Task) ([]float64, error) {
	m, has, err := j.Init.Matrix(t)
	if err != nil {
		return nil, err
	}
	wanted, order := j.table.Columns(t), []int(nil)
	for _, column := range wanted {
		order = append(order, slices.IndexFunc(has, func(c whorl.Column) bool { return c.Name != "" && c.Name == column.Name }))
	}
	switch missing := slices.Index(order, -1); {
	case m.Rows != j.K[0]:
		return nil, fail("--init %s needs one row for each cluster: it has %d, but -k is %d", j.Init, m.Rows, j.K[0])
	case missing >= 0 && slices.Max(order) >= 0:
		return nil, fail("--init %s has no column %q", j.Init, wanted[missing].Name)
	case missing >= 0 && m.Cols != len(wanted):
		return nil, fail("--init %s needs as many numeric columns as are used of the input: it has %d, not %d", j.Init, m.Cols, len(wanted))
	case m.Cols == len(wanted) && len(slices.Compact(slices.Sorted(slices.Values(order)))) < len(order) || missing >= 0:
		for c := range order { // no names, or a name that repeats
			order[c] = c
		}
	}
	start := &whorl.Matrix{Rows: m.Rows, Cols: len(order), Files: []string{"--init " + string(j.Init)}, FileRows: []int{0}}
	for i := range m.Rows {
		for _, c := range order {
			start.Data = append(start.Data, m.Row(i)[c])
		}
	}
	s := j.space.Get(t)
	s.rewrite(start)
	for i := 0; i < start.Rows && s.Cosine; i++ {
		if !kernel.Normalize(start.Row(i)) {
			return nil, fail("--init %s, row %d: %w", j.Init, i+1, errNoDirection)
		}
	}
	return start.Data, checkLimit(start)
}
