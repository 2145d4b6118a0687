package input

import (
	"fmt"
	"math"
	"slices"

	"github.com/whorl-mr/whorl/internal/table"
)

// peakCells is about how many cells of a sample show how large a table's numbers are.
const peakCells = 4096

func isTotalsLabel(cell string) bool {
	return len(cell) >= 3 && len(cell) < 20 && mayBeTotalsLabel(uint64(cell[0])|uint64(cell[1])<<8|uint64(cell[2])<<16) &&
		slices.Contains([]string{"total", "totals", "totale", "totaal", "grandtotal", "sum", "summe"}, table.Letters(cell))
}

// mayBeTotalsLabel is a quick test of the first three bytes of a word.
func mayBeTotalsLabel(w uint64) bool {
	w &= 0xdfdfdf // upper case
	return w == 'T'|'O'<<8|'T'<<16 || w == 'S'|'U'<<8|'M'<<16 || w == 'G'|'R'<<8|'A'<<16
}

// findTotals ends a table that is all in its sample before a last row that is
// certainly one of totals. Otherwise it leaves what the reader needs to suspect one.
func (s *sample) findTotals() {
	if s.layout.Format != Delimited || s.rows < 3 {
		return
	}
	d, start := &s.layout.Dialect, int(s.source.Start)
	if s.whole && slices.ContainsFunc(s.columns, func(t tally) bool { return t[words] > 0 }) {
		if rows, _ := s.records(d, start, s.rows); addsUp(rows) {
			s.source.End = int64(rows[len(rows)-1].start)
			return
		}
	}
	rows, _ := s.records(d, start, min(s.rows-1, max(peakCells/max(s.layout.Width, 1), sampleRows)))
	s.peaks = make([][2]float64, s.layout.Width)
	for _, row := range rows {
		for c, cell := range row.cells[:min(len(row.cells), len(s.peaks))] {
			for i, style := range bothStyles {
				if x, ok := style.Parse(cell); ok {
					s.peaks[c][i] = max(s.peaks[c][i], math.Abs(x))
				}
			}
		}
	}
}

var bothStyles = [2]table.Style{{Grouped: true}, {Comma: true, Grouped: true}}

// peak returns the largest magnitude among the first rows' numbers in use.
func (s *sample) peak() (peak float64) {
	style := slices.IndexFunc(bothStyles[:], func(st table.Style) bool { return st.Comma == s.layout.Style.Comma })
	for _, c := range s.layout.Use {
		if c >= 0 && c < len(s.peaks) {
			peak = max(peak, s.peaks[c][style])
		}
	}
	return peak
}

// addsUp reports whether the last row is labelled as totals, and each of its numbers is its column's sum.
func addsUp(rows []record) bool {
	last := rows[len(rows)-1].cells
	if !slices.ContainsFunc(last, isTotalsLabel) {
		return false
	}
	return slices.ContainsFunc(bothStyles[:], func(style table.Style) bool {
		shown := false
		for c, cell := range last {
			if total, ok := style.Parse(cell); classify(cell) >= code {
				if !ok || math.Abs(total-sumOf(rows[:len(rows)-1], c, style)) > 1e-3*math.Abs(total)+1e-9 {
					return false
				}
				shown = shown || total != 0
			}
		}
		return shown
	})
}

func sumOf(rows []record, column int, style table.Style) (sum float64) {
	for _, row := range rows {
		if column < len(row.cells) {
			if x, ok := style.Parse(row.cells[column]); ok {
				sum += x
			}
		}
	}
	return sum
}

// rejectTotals is given a row with a number far above those of the first rows,
// and rejects it if it is labelled as totals. The label alone is not enough:
// "total" is also a word in a table of embeddings.
func (b *batch) rejectTotals(row int) {
	for _, column := range b.Columns {
		if cell := column.Texts[row]; isTotalsLabel(cell) {
			b.reject(row, -1, fmt.Sprintf("the row %s seems to hold totals; delete it, or relabel it if it is data", table.Show(cell)))
		}
	}
}
