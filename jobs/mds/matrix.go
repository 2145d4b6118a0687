package mds

import (
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"

	"github.com/whorl-mr/whorl"
)

// matrix is the cached distance matrix.
type matrix struct {
	rows      whorl.Splits[*whorl.Matrix]
	firstRows whorl.Var[[]int]
	facts     whorl.Var[facts]
}

// facts is what the first look at the matrix finds.
type facts struct {
	N       int
	Largest float64
	// Suspect is the point whose row and column differ most.
	Suspect int
}

// shape is the size of the table of numbers. If it has one row or column too
// many, the first is taken for labels: the checks of the diagonal and of
// symmetry then show whether it was.
type shape struct{ Rows, Columns int }

func (s shape) n() int { return min(s.Rows, s.Columns) }

// refuse returns the error for a fault of the matrix.
func (s shape) refuse(format string, args ...any) error {
	if s.Rows != s.Columns {
		format, args = "is not square: it has %d rows of %d numbers. For a list of pairs, give --columns ID,ID,DISTANCE", []any{s.Rows, s.Columns}
	}
	return whorl.Permanent(fmt.Errorf("the distance matrix "+format, args...))
}

func (x matrix) shape(t *whorl.Task, m *whorl.Matrix) shape {
	return shape{Rows: x.firstRows.Get(t)[t.Tasks()], Columns: m.Cols}
}

func (x matrix) band(t *whorl.Task, m *whorl.Matrix) band {
	s := x.shape(t, m)
	b := band{first: x.firstRows.Get(t)[t.Index()] - (s.Rows - s.n()), n: s.n(), stride: max(m.Cols, 1), values: m.Data}
	if b.first < 0 && m.Rows > 0 {
		b.first, b.values = 0, b.values[b.stride:]
	}
	return b
}

// foldBands is whorl.Fold over the bands of the matrix.
func foldBands[A any](p *whorl.Plan, name string, x matrix,
	run func(*whorl.Task, band) (A, error), combine func(a, b A) A, merge func(*whorl.Merge, A) error,
) {
	whorl.Fold(p, name, x.rows, func(t *whorl.Task, m *whorl.Matrix) (A, error) { return run(t, x.band(t, m)) }, combine, merge)
}

const (
	// The squares and cubes of distances stay well within floating point if the largest lies in this range.
	minScale, maxScale = 1e-30, 1e30
	// Programs that make distance matrices leave errors of rounding. These shares of the largest distance pass as such.
	roundoff, diagonalRoundoff = 1e-7, 1e-3
	// asymmetry is the share of a distance by which its mirror image may differ.
	asymmetry = 1e-5
)

// readMatrix adds the steps that load a square table. If the result is to have the points' names, they set names.
func readMatrix(p *whorl.Plan, flags whorl.TableFlags, names whorl.Var[[]string]) matrix {
	table := whorl.NewTable(p, flags, whorl.Deferred())
	x := checkMatrix(p, table.Rows, whorl.FirstRows(p, table.Rows))
	if p.Format() != "" {
		x.readNames(p, table, flags, names)
	}
	return x
}

// checkMatrix adds the steps that check that the rows hold distances.
func checkMatrix(p *whorl.Plan, rows whorl.Splits[*whorl.Matrix], firstRows whorl.Var[[]int]) matrix {
	x := matrix{rows: rows, firstRows: firstRows, facts: whorl.NewVar(p, "facts", facts{})}
	whorl.Fold(p, "check", rows,
		func(t *whorl.Task, m *whorl.Matrix) (survey, error) {
			if m.Rows == 0 {
				return survey{}, nil
			}
			return surveyOf(x.shape(t, m), x.band(t, m))
		},
		survey.add,
		func(m *whorl.Merge, s survey) error {
			switch {
			case s.Shape.Rows == 0:
				return whorl.Permanent(errors.New("the distance matrix has no rows"))
			case s.Largest > maxScale || 0 < s.Largest && s.Largest < minScale:
				return s.Shape.refuse("must have its largest value between %g and %g, not %g", minScale, maxScale, s.Largest)
			}
			x.facts.Set(m, facts{N: s.Shape.n(), Largest: s.Largest, Suspect: s.suspect()})
			return nil
		})
	whorl.Fold(p, "symmetry", rows,
		func(t *whorl.Task, m *whorl.Matrix) (cross, error) {
			return crossOf(x.shape(t, m), x.band(t, m), x.facts.Get(t).Suspect), nil
		},
		cross.add,
		func(m *whorl.Merge, c cross) error { return c.check(m, x.facts.Get(m.Task)) })
	return x
}

// survey sums up some rows.
type survey struct {
	Shape   shape
	Largest float64
	// Skew is the matrix less its transpose, times a random vector. It shows
	// where the matrix is not symmetric without bringing rows and columns together.
	Skew []float64
}

func surveyOf(size shape, b band) (survey, error) {
	if max(size.Rows, size.Columns) > size.n()+1 || size.Rows != size.Columns && size.n() < 2 {
		return survey{}, size.refuse("is not square")
	}
	s := survey{Shape: size, Skew: make([]float64, b.n)}
	probe := make([]float64, b.n)
	random := rand.New(rand.NewPCG(1, 1)) //nolint:gosec // the same in every task
	for j := range probe {
		probe[j] = 1 + random.Float64()
	}
	for i, row := range b.rows {
		var least, largest, sum float64
		for j, d := range row {
			if d < least {
				least = d
			} else if d > largest {
				largest = d
			}
			sum += d * probe[j]
			s.Skew[j] -= d * probe[i]
		}
		s.Skew[i] += sum
		s.Largest = max(s.Largest, largest)
		if least < -roundoff*largest {
			return s, size.refuse("has the negative value %g in row %d, column %d", least, i+1, slices.Index(row, least)+1)
		}
		if row[i] > diagonalRoundoff*largest {
			return s, size.refuse("has %g on its diagonal in row %d, but a point's distance to itself is 0: are these similarities, or the columns in another order than the rows?", row[i], i+1)
		}
	}
	return s, nil
}

func (s survey) add(next survey) survey {
	if len(s.Skew) == 0 {
		return next
	}
	for i, x := range next.Skew {
		s.Skew[i] += x
	}
	s.Largest = max(s.Largest, next.Largest)
	return s
}

func (s survey) suspect() int {
	worst := 0
	for i, x := range s.Skew {
		if math.Abs(x) > math.Abs(s.Skew[worst]) {
			worst = i
		}
	}
	return worst
}

// cross is the row and the column of one point.
type cross struct {
	Shape       shape
	Row, Column []float64
}

func crossOf(size shape, b band, point int) cross {
	c := cross{Shape: size}
	for i, row := range b.rows {
		if c.Column = append(c.Column, row[point]); i == point {
			c.Row = slices.Clone(row)
		}
	}
	return c
}

func (c cross) add(next cross) cross {
	if len(c.Column) == 0 {
		return next
	}
	return cross{c.Shape, gather(c.Row, next.Row), gather(c.Column, next.Column)}
}

func (c cross) check(m *whorl.Merge, f facts) error {
	for j, d := range c.Row {
		if mirror := c.Column[j]; math.Abs(d-mirror) > asymmetry*d+roundoff*f.Largest {
			return c.Shape.refuse("is not symmetric: row %[1]d, column %[2]d holds %[3]g, but row %[2]d, column %[1]d holds %[4]g", f.Suspect+1, j+1, d, mirror)
		}
	}
	if c.Shape.Rows > f.N {
		m.Notef("took the first row for labels")
	} else if c.Shape.Columns > f.N {
		m.Notef("took the first column for labels")
	}
	return nil
}
