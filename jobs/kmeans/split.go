package kmeans

import (
	"errors"
	"math"
	"slices"

	"github.com/whorl-mr/whorl"
	"github.com/whorl-mr/whorl/jobs/kmeans/internal/kernel"
)

// scaling is what --standardize does to each column. The zero value does nothing.
type scaling struct{ Mean, Scale []float64 }

// space says how a row becomes the point that is clustered.
type space struct {
	Scaling scaling
	Cosine  bool
}

var errNoDirection = errors.New("a row of zeros has no direction for --cosine")

// enter turns a row into its point, in place.
func (s space) enter(row []float64) error {
	if s.Cosine && !normalize(row) {
		return errNoDirection
	}
	for j, mean := range s.Scaling.Mean {
		row[j] = (row[j] - mean) / s.Scaling.Scale[j]
	}
	for _, x := range row {
		if math.Abs(x) > kernel.Limit {
			return fail("%g is too large to square: the limit is %g, so rescale its column", x, kernel.Limit)
		}
	}
	return nil
}

// normalize gives v length 1, and reports false if it is all zeros.
func normalize(v []float64) bool {
	var largest, square float64
	for _, x := range v {
		if a := math.Abs(x); a > largest {
			largest = a
		}
	}
	if largest == 0 {
		return false
	}
	for j := range v {
		v[j] /= largest // so that no square overflows or vanishes
		square += float64(v[j] * v[j])
	}
	length := math.Sqrt(square)
	for j := range v {
		v[j] /= length
	}
	return true
}

// split is the cached form of some rows.
type split struct {
	Points  *kernel.Points
	Weights []float64 // nil if every row counts once
	// Input says which rows were skipped, and has the cells to keep. Its numbers are in Points.
	Input whorl.Matrix
	// Zeros counts the rows that were skipped for having no direction.
	Zeros int
}

func newSplit(m *whorl.Matrix, s space, skipBadRows bool) (*split, error) {
	rows, passed, skipped := 0, 0, slices.Clone(m.Skipped)
	for i := range m.Rows {
		if err := s.enter(m.Row(i)); errors.Is(err, errNoDirection) {
			if !skipBadRows {
				return nil, fail("%s: %w; --skip-bad-rows leaves such rows out", m.File(i), err)
			}
			for passed < len(m.Skipped) && m.Skipped[passed] <= i+passed {
				passed++
			}
			skipped = append(skipped, i+passed)
			continue
		} else if err != nil {
			return nil, fail("%s: %w", m.File(i), err)
		}
		if rows < i {
			copy(m.Row(rows), m.Row(i))
			if len(m.Weights) > 0 {
				m.Weights[rows] = m.Weights[i]
			}
		}
		rows++
	}
	slices.Sort(skipped)
	return &split{
		Points:  kernel.NewPoints(m.Data[:rows*m.Cols], m.Cols),
		Weights: m.Weights[:min(rows, len(m.Weights))],
		Input:   whorl.Matrix{Rows: rows, Skipped: skipped, KeptCols: m.KeptCols, KeptText: m.KeptText, KeptNull: m.KeptNull},
		Zeros:   m.Rows - rows,
	}, nil
}

func (s *split) weight(row int) float64 {
	if len(s.Weights) == 0 {
		return 1
	}
	return s.Weights[row]
}

var ones = slices.Repeat([]float64{1}, kernel.MaxRun)

// weights returns those of a run of rows that Nearest visits.
func (s *split) weights(first, n int) []float64 {
	if len(s.Weights) == 0 {
		return ones[:n]
	}
	return s.Weights[first : first+n]
}
