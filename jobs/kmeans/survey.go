package kmeans

import (
	"encoding/binary"
	"maps"
	"math"
	"slices"

	"github.com/zeebo/xxh3"

	"github.com/whorl-mr/whorl"
)

// minSpread is the least that rows may differ by. Squares of much less vanish in float64.
const minSpread = 1e-140

// moments describes each column of the rows that have weight.
type moments struct {
	Weight        float64
	Mean, Squares []float64 // Squares sums the squared offsets from the mean
	Spread        []float64 // the column's range, within a small factor
}

func momentsOf(s *split) moments {
	var m moments
	var anchor []float64
	dims := s.Points.Dims
	sum, squares, spread := make([]float64, dims), make([]float64, dims), make([]float64, dims)
	for i := range s.Points.Len() {
		weight, row := s.weight(i), s.Points.Row(i)[:dims]
		if weight == 0 {
			continue
		}
		if anchor == nil {
			anchor = row
		}
		m.Weight += weight
		for j, x := range row {
			offset := x - anchor[j]
			weighted := float64(weight * offset)
			sum[j] += weighted
			squares[j] += float64(weighted * offset)
			if a := math.Abs(offset); a > spread[j] {
				spread[j] = a
			}
		}
	}
	for j, a := range anchor {
		offset := sum[j] / m.Weight
		sum[j], squares[j] = a+offset, max(0, squares[j]-float64(offset*sum[j]))
	}
	m.Mean, m.Squares, m.Spread = sum, squares, spread
	return m
}

func (m moments) add(other moments) moments {
	if m.Weight == 0 {
		return other
	} else if other.Weight == 0 {
		return m
	}
	share := other.Weight / (m.Weight + other.Weight)
	for j := range m.Mean {
		gap := other.Mean[j] - m.Mean[j]
		m.Mean[j] += float64(gap * share)
		m.Squares[j] += other.Squares[j] + float64(gap*gap*share*m.Weight)
		m.Spread[j] = max(m.Spread[j], other.Spread[j], math.Abs(gap))
	}
	m.Weight += other.Weight
	return m
}

func (m moments) check() error {
	if m.Weight == 0 {
		return fail("there is nothing to cluster: no row is left, or every weight is 0")
	}
	if !finite(m.Weight) || !finite(m.Squares...) {
		return errOverflow
	}
	return checkSpread(slices.Max(m.Spread))
}

func checkSpread(spread float64) error {
	if 0 < spread && spread < minSpread {
		return fail("values differ by about %.0e, too little to square: the limit is %g, so rescale them", spread, minSpread)
	}
	return nil
}

// standardize adds the step that sets the scaling, after which the splits are made again.
func (j *planner) standardize() {
	whorl.Fold(j.Plan, "standardize", j.splits,
		func(_ *whorl.Task, s *split) (moments, error) { return momentsOf(s), nil },
		moments.add,
		func(m *whorl.Merge, all moments) error {
			if err := all.check(); err != nil {
				return err
			}
			scale := make([]float64, len(all.Mean))
			for c, squares := range all.Squares {
				if err := checkSpread(all.Spread[c]); err != nil {
					return err
				}
				if scale[c] = math.Sqrt(squares / all.Weight); scale[c] == 0 {
					scale[c] = 1
				}
			}
			j.scaling.Set(m, scaling{all.Mean, scale})
			return nil
		})
}

// findings is what a first look at the points gives.
type findings struct {
	Moments  moments
	Distinct []uint64  // hashes of k different points, or of all if there are fewer
	Start    []float64 // --init, which the first task reads so that a wrong one fails early
	Sample   picks     // else the first candidates
	Zeros    int
}

// survey adds the step that checks the data and sets where to start.
func (j *planner) survey() {
	k := slices.Max(j.K)
	look := func(t *whorl.Task, s *split) (f findings, err error) {
		f = findings{Moments: momentsOf(s), Distinct: distinct(s, k), Zeros: s.Zeros}
		if j.Init == "" {
			d := j.newDraw(t, s, 0)
			for row := range s.Points.Len() {
				d.consider(row, 1)
			}
			f.Sample = d.own()
		} else if t.Index() == 0 {
			f.Start, err = j.readInit(t)
		}
		return f, err
	}
	combine := func(a, b findings) findings {
		hashes := slices.Concat(a.Distinct, b.Distinct)
		slices.Sort(hashes)
		hashes = slices.Compact(hashes)
		return findings{a.Moments.add(b.Moments), hashes[:min(k, len(hashes))], a.Start, a.Sample.add(b.Sample), a.Zeros + b.Zeros}
	}
	whorl.Fold(j.Plan, "survey", j.splits, look, combine, func(m *whorl.Merge, f findings) error {
		if err := f.Moments.check(); err != nil {
			return err
		}
		if n := len(f.Distinct); n == 1 && k > 1 {
			return fail("-k is %d, but only 1 point is distinct", k)
		} else if n < k {
			return fail("-k is %d, but only %d points are distinct", k, n)
		}
		if f.Zeros > 0 {
			m.Notef("rows of zeros have no direction for --cosine; skipped: %d", f.Zeros)
		}
		var variance float64
		for _, squares := range f.Moments.Squares {
			variance += squares / f.Moments.Weight / float64(len(f.Moments.Squares))
		}
		j.variance.Set(m, variance)
		if j.Init == "" {
			j.candidates.Set(m, candidates{Points: f.Sample.appendTo(nil), Inertia: math.Inf(1)})
		} else {
			j.runs.Set(m, []run{{Centroids: f.Start}})
		}
		return nil
	})
}

// distinct returns the hashes of up to k different points that have weight.
func distinct(s *split, k int) []uint64 {
	seen := map[uint64]struct{}{}
	var buf []byte
	for i := 0; i < s.Points.Len() && len(seen) < k; i++ {
		if s.weight(i) == 0 {
			continue
		}
		buf = buf[:0]
		for _, x := range s.Points.Row(i) {
			if x == 0 {
				x = 0 // not -0
			}
			buf = binary.LittleEndian.AppendUint64(buf, math.Float64bits(x))
		}
		seen[xxh3.Hash(buf)] = struct{}{}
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
	points, s := make([]float64, 0, m.Rows*len(order)), j.space(t)
	for i := range m.Rows {
		for _, c := range order {
			points = append(points, m.Row(i)[c])
		}
		if err := s.enter(points[i*len(order):]); err != nil {
			return nil, fail("--init %s, row %d: %w", j.Init, i+1, err)
		}
	}
	return points, nil
}
