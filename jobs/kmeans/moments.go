package kmeans

import (
	"math"

	"github.com/whorl-mr/whorl"
	"github.com/whorl-mr/whorl/jobs/kmeans/internal/kernel"
)

// minSpread is the least that rows may differ by. Squares of much less vanish in float64.
const minSpread = 1e-140

// moments describes the rows that have weight.
type moments struct {
	Weight  float64
	Columns []moment
}

// moment describes the values of one column that are not missing.
type moment struct {
	Weight, Mean float64
	Squares      float64 // sums the squared offsets from the mean
	Spread       float64 // the column's range, within a small factor
}

// momentsOf sums offsets from each column's first value, so that it loses nothing far from the origin.
// It calls values for n rows from first on. Weights is empty if every row counts once.
func momentsOf(rows, dims int, weights []float64, values func(first, n int) []float64) moments {
	m := moments{Columns: make([]moment, dims)}
	anchors, sums := make([]float64, dims), make([]float64, 4*dims)
	for first := 0; first < rows; first += kernel.MaxRun {
		n := min(kernel.MaxRun, rows-first)
		run, runWeights := values(first, n), weightsOf(weights, first, n)
		for j, total := range sums[:dims] {
			for i := 0; total == 0 && i < n; i++ {
				if x := run[i*dims+j]; !math.IsNaN(x) {
					anchors[j], total = x, runWeights[i]
				}
			}
		}
		kernel.Moments(sums, run, runWeights, anchors)
		for _, weight := range runWeights {
			m.Weight += weight
		}
	}
	for j, anchor := range anchors {
		if weight, offsets, squares := sums[j], sums[dims+j], sums[2*dims+j]; weight > 0 {
			offset := offsets / weight
			m.Columns[j] = moment{weight, anchor + offset, max(0, squares-float64(offset*offsets)), sums[3*dims+j]}
		}
	}
	return m
}

func (m moments) add(other moments) moments {
	if m.Weight == 0 {
		return other
	}
	m.Weight += other.Weight
	for j, c := range other.Columns {
		m.Columns[j] = m.Columns[j].add(c)
	}
	return m
}

func (c moment) add(other moment) moment {
	if c.Weight == 0 {
		return other
	} else if other.Weight == 0 {
		return c
	}
	share, gap := other.Weight/(c.Weight+other.Weight), other.Mean-c.Mean
	return moment{
		Weight: c.Weight + other.Weight, Mean: c.Mean + float64(gap*share),
		Squares: c.Squares + (other.Squares + float64(gap*gap*share*c.Weight)),
		Spread:  max(c.Spread, other.Spread, math.Abs(gap)),
	}
}

func (m moments) check() error {
	if m.Weight == 0 {
		return fail("there is nothing to cluster: no row is left, or every weight is 0")
	}
	spread := 0.0
	for _, c := range m.Columns {
		if spread = max(spread, c.Spread); !finite(m.Weight, c.Squares) {
			return errOverflow
		}
	}
	return checkSpread(spread)
}

func checkSpread(spread float64) error {
	if 0 < spread && spread < minSpread {
		return fail("values differ by about %.0e, too little to square: the limit is %g, so rescale them", spread, minSpread)
	}
	return nil
}

// rounder returns the kernel's rounder for a column, whose weighted magnitudes sum to no more than this bound.
func (c moment) rounder() float64 {
	return kernel.Rounder(float64(c.Weight*math.Abs(c.Mean)) + float64(math.Sqrt(c.Weight)*math.Sqrt(c.Squares)))
}

// describe adds the step that learns what --standardize and --impute need. Its
// splits are only the moments, so a standing worker keeps them beside the points.
func (j *planner) describe() {
	described := whorl.Derive(j.Plan, "moments", j.table.Rows, func(_ *whorl.Task, m *whorl.Matrix) (moments, error) {
		widen(m)
		if err := checkLimit(m); err != nil {
			return moments{}, err
		}
		return momentsOf(m.Rows, m.Cols, m.Weights, func(first, _ int) []float64 { return m.Data[first*m.Cols:] }), nil
	}).DependsOn()
	task := func(_ *whorl.Task, m moments) (moments, error) {
		return moments{m.Weight, append([]moment(nil), m.Columns...)}, nil
	}
	whorl.Fold(j.Plan, "describe", described, task, moments.add, func(m *whorl.Merge, all moments) error {
		if err := all.check(); err != nil {
			return err
		}
		s := Space{Cosine: j.Cosine}
		for i, c := range all.Columns {
			if c.Weight == 0 {
				return fail("column %s has no value to take a mean of; leave it out with --exclude", nameOf(j.table.Columns(m.Task)[i]))
			}
			if j.Impute != "" {
				s.Impute = append(s.Impute, c.Mean)
			}
			if !j.Standardize {
				continue
			}
			if err := checkSpread(c.Spread); err != nil {
				return err
			}
			scale := math.Sqrt(c.Squares / all.Weight) // imputed values count, and lie at the mean
			if scale == 0 {
				scale = 1
			}
			s.Mean, s.Scale = append(s.Mean, c.Mean), append(s.Scale, scale)
		}
		j.space.Set(m, s)
		return nil
	})
}
