package input

import (
	"math"
	"slices"
	"strings"

	"github.com/whorl-mr/whorl/internal/table"
)

// convert stores the chosen columns in out, row after row, with NaN for what is no number.
func (b *builder) convert(rows *batch, out []float64) {
	use, cols := b.l.Use, b.m.Cols
	for i := 0; i < cols; {
		vector, n := b.l.vectorAt(use[i]), 1
		switch {
		case vector != nil:
			for i+n < cols && use[i+n] == use[i]+n && use[i+n] < vector.First+vector.Length {
				n++
			}
			b.convertElements(rows.Columns[b.l.storedAt(use[i])], use[i]-vector.First, n, out[i:])
		case slices.Contains(b.l.Booleans, use[i]):
			storeBooleans(rows.column(use[i]), out[i:], cols)
		default:
			storeNumbers(rows.column(use[i]), out[i:], cols)
		}
		i += n
	}
}

// convertElements stores n elements of each vector, from the given one on.
func (b *builder) convertElements(list *table.Column, first, n int, out []float64) {
	all, cols := list.Children[0], b.m.Cols
	if n == cols && first == 0 && isRun(list.Offsets, 0, n) {
		storeNumbers(all, out, 1)
		return
	}
	b.elements = slices.Grow(b.elements[:0], all.Len)[:all.Len]
	storeNumbers(all, b.elements, 1)
	for row := range list.Len {
		if from := list.Offsets[row] + first; from+n <= list.Offsets[row+1] {
			copy(out[row*cols:], b.elements[from:from+n])
		} else {
			copy(out[row*cols:], slices.Repeat([]float64{math.NaN()}, n))
		}
	}
}

// isRun reports whether values rise from first in equal steps.
func isRun(values []int, first, step int) bool {
	for i, value := range values {
		if value != first+i*step {
			return false
		}
	}
	return true
}

// storeBooleans is storeNumbers for a column that may also spell true and false.
func storeBooleans(c *table.Column, out []float64, stride int) {
	for row := range c.Len {
		x, err := 0.0, error(nil)
		if text := c.Text(row); strings.EqualFold(text, "true") {
			x = 1
		} else if !strings.EqualFold(text, "false") {
			x, err = c.Float(row)
		}
		out[row*stride] = x
		if err != nil || c.IsNull(row) {
			out[row*stride] = math.NaN()
		}
	}
}

// check rejects the rows with a number that is not finite.
func (b *builder) check(rows *batch, out []float64) {
	for i, x := range out {
		if math.Abs(x) <= math.MaxFloat64 {
			continue
		}
		row, c := i/b.m.Cols, b.l.Use[i%b.m.Cols]
		if _, bad := rows.faults[row]; bad {
			continue
		}
		column := rows.column(c)
		if missing := table.IsMissing(column.Text(row)); !missing || !b.Plan.KeepMissing {
			rows.faults[row] = Fault{Column: c + 1, Why: whyNoNumber(column, row), Missing: missing}
		}
	}
}
