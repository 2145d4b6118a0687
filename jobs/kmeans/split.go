package kmeans

import (
	"errors"
	"math"
	"slices"

	"github.com/whorl-mr/whorl"
	"github.com/whorl-mr/whorl/jobs/kmeans/internal/kernel"
)

// Space says how a row becomes the point that is clustered. It is a part of model.json.
type Space struct {
	Cosine bool `json:"cosine,omitempty"`
	// Impute has what stands for a missing value in each column.
	Impute []float64 `json:"impute,omitempty"`
	// Mean and Scale are what --standardize subtracts from each column and divides it by.
	Mean  []float64 `json:"mean,omitempty"`
	Scale []float64 `json:"scale,omitempty"`
}

var errNoDirection = errors.New("a row of zeros has no direction for --cosine")

// rewrite imputes and standardizes a matrix in place, and returns the number of values that were missing.
func (s Space) rewrite(m *whorl.Matrix) (imputed int) {
	if len(s.Impute)+len(s.Mean) == 0 {
		return 0
	}
	widen(m)
	for i := range m.Rows {
		row := m.Row(i)
		for j, x := range s.Impute {
			if math.IsNaN(row[j]) {
				row[j] = x
				imputed++
			}
		}
		for j, mean := range s.Mean {
			row[j] = (row[j] - mean) / s.Scale[j]
		}
	}
	return imputed
}

// widen moves a matrix's numbers to Data if they are in Data32.
func widen(m *whorl.Matrix) {
	m.Data = slices.Grow(m.Data, len(m.Data32))
	for _, x := range m.Data32 {
		m.Data = append(m.Data, float64(x))
	}
	m.Data32 = nil
}

// checkLimit has no need to look at Data32, which cannot hold so large a value.
func checkLimit(m *whorl.Matrix) error {
	for i, x := range m.Data {
		if math.Abs(x) > kernel.Limit {
			return fail("%s: %g is too large to square: the limit is %g, so rescale its column", m.File(i/m.Cols), x, kernel.Limit)
		}
	}
	return nil
}

// split is the cached form of some rows.
type split struct {
	Points  *kernel.Points
	Weights []float64 // empty if every row counts once
	// Input says which rows were skipped, and has the cells to keep. Its numbers are in Points.
	Input whorl.Matrix
	// Zeros counts the rows that were skipped for having no direction, and Imputed the values that were missing.
	Zeros, Imputed int
}

// newSplit uses up a matrix.
func newSplit(m *whorl.Matrix, s Space, skipBadRows bool) (*split, error) {
	made := &split{Imputed: s.rewrite(m)}
	if s.Cosine {
		zeros := slices.Concat(zeroRows(m.Data, m.Cols), zeroRows(m.Data32, m.Cols))
		if len(zeros) > 0 && !skipBadRows {
			return nil, fail("%s: %w; --skip-bad-rows leaves such rows out", m.File(zeros[0]), errNoDirection)
		}
		made.Zeros = len(zeros)
		skipRows(m, zeros)
	} else if err := checkLimit(m); err != nil {
		return nil, err
	}
	if len(m.Data32) > 0 {
		made.Points = kernel.NewPoints(m.Data32, m.Cols, s.Cosine)
	} else {
		made.Points = kernel.NewPoints(m.Data, m.Cols, s.Cosine)
	}
	made.Weights = m.Weights
	made.Input = whorl.Matrix{Rows: m.Rows, Skipped: m.Skipped, KeptCols: m.KeptCols, KeptText: m.KeptText, KeptNull: m.KeptNull}
	return made, nil
}

func zeroRows[F float32 | float64](values []F, dims int) (rows []int) {
	for at := 0; at < len(values); at += dims {
		if !slices.ContainsFunc(values[at:at+dims], func(x F) bool { return x != 0 }) {
			rows = append(rows, at/dims)
		}
	}
	return rows
}

// skipRows treats some rows, given in order, as if the reader had skipped them.
func skipRows(m *whorl.Matrix, rows []int) {
	if len(rows) == 0 {
		return
	}
	var kept []int
	before, passed := m.Skipped, 0
	for row := range m.Rows {
		for passed < len(before) && before[passed] <= row+passed {
			passed++
		}
		if len(rows) > 0 && rows[0] == row {
			m.Skipped, rows = append(m.Skipped, row+passed), rows[1:]
		} else {
			kept = append(kept, row)
		}
	}
	slices.Sort(m.Skipped)
	m.Rows, m.Weights = len(kept), kernel.CopyRows(m.Weights, 1, kept)
	m.Data, m.Data32 = kernel.CopyRows(m.Data, m.Cols, kept), kernel.CopyRows(m.Data32, m.Cols, kept)
}

func weightOf(weights []float64, row int) float64 {
	if len(weights) == 0 {
		return 1
	}
	return weights[row]
}

var ones = slices.Repeat([]float64{1}, kernel.MaxRun)

// weightsOf returns the weights of a run of rows, such as a search visits.
func weightsOf(weights []float64, first, n int) []float64 {
	if len(weights) == 0 {
		return ones[:n]
	}
	return weights[first : first+n]
}
