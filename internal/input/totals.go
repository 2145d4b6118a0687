package input

import (
	"context"
	"math"
	"slices"
	"unicode"
	"unicode/utf8"

	"github.com/whorl-mr/whorl/internal/table"
)

// Spreadsheets often end a table with a row of totals, which would count everything twice.
// The planner leaves out such a row where it is certain. A task refuses one that is only likely.

func whyTotals(row string) string { return "the row " + row + " seems to hold totals; delete it" }

// maxTotals is how often a label may mark totals among a file's first rows. One that comes more often is a category of its data.
const maxTotals = 2

var bothStyles = []table.Style{{Grouped: true}, {Comma: true, Grouped: true}}

// columnSum sums up the numbers in one column of some rows.
type columnSum struct {
	count           int
	sum, peak, last float64
	// steps counts the numbers that are one more than the last, as in an index.
	steps int
}

// isIndex reports whether the column numbers the rows. A few rows may count up by chance.
func (s columnSum) isIndex() bool { return s.count > 20 && 10*s.steps >= 9*s.count }

func sumColumns(rows []record, width int, style table.Style) []columnSum {
	sums := make([]columnSum, width)
	for _, row := range rows {
		for c, cell := range row.cells[:min(len(row.cells), width)] {
			s := &sums[c]
			if x, ok := style.Parse(cell); ok {
				if x == s.last+1 {
					s.steps++
				}
				s.count, s.sum, s.peak, s.last = s.count+1, s.sum+x, max(s.peak, math.Abs(x)), x
			}
		}
	}
	return sums
}

// endsInTotals reports whether the last row is labelled as totals, and each of its numbers is its column's sum.
func endsInTotals(rows []record) bool {
	if len(rows) < 3 || rows[len(rows)-1].marked || !slices.ContainsFunc(rows[len(rows)-1].cells, table.IsTotalsLabel) {
		return false
	}
	last := rows[len(rows)-1].cells
	return slices.ContainsFunc(bothStyles, func(style table.Style) bool {
		sums, shown := sumColumns(rows[:len(rows)-1], len(last), style), false
		for c, cell := range last {
			if total, ok := style.Parse(cell); classify(cell) >= code {
				if !ok || math.Abs(total-sums[c].sum) > 1e-3*math.Abs(total)+1e-9 {
					return false
				}
				shown = shown || total != 0
			}
		}
		return shown
	})
}

// holdsOnlyTotals reports whether a row starts with its label and has no other text. A label in small letters is likelier a word that was counted.
func holdsOnlyTotals(cells []string) bool {
	label := slices.IndexFunc(cells, table.IsTotalsLabel)
	first, _ := utf8.DecodeRuneInString(cells[label])
	return !unicode.IsLower(first) && len(trimEmpty(cells[:label])) == 0 && !slices.ContainsFunc(cells[label+1:], isName)
}

// firstRows sums up the rows at the start of a file, which show what its data looks like.
type firstRows struct {
	count int
	style table.Style
	sums  []columnSum
	// labels counts how often each label of totals comes.
	labels map[string]int
}

// readFirstRows runs only once a task meets a label of totals, which most never do.
func (r *Reader) readFirstRows(ctx context.Context, p piece) (*firstRows, error) {
	l, start := r.layout(p), r.Plan.Sources[p.file].Start
	head, _, err := readHead(ctx, r.Input, r.fileOf(p), int(start)+max(peekSize, 256*l.Width))
	if err != nil {
		return nil, err
	}
	rows, _ := l.Dialect.records(head, int(start), len(head))
	first := &firstRows{style: table.Style{Comma: l.Style.Comma, Grouped: true}, labels: map[string]int{}}
	rows = slices.DeleteFunc(rows, func(row record) bool {
		label := slices.IndexFunc(row.cells, table.IsTotalsLabel)
		if label >= 0 {
			first.labels[row.cells[label]]++
		}
		return label >= 0 && first.labels[row.cells[label]] <= maxTotals
	})
	first.count, first.sums = len(rows), sumColumns(rows, l.Width, first.style)
	return first, nil
}

// dwarfedBy reports whether a row that has a label of totals is unlike the first rows: the label stands in
// a column of numbers, or a third of the row's numbers are far above their columns'. The label alone is not
// enough, since "total" is also a word in a table of embeddings, and a category in a table of statistics.
func (f *firstRows) dwarfedBy(cells []string, label int) bool {
	if f.count > 1 && f.sums[label].count == f.count {
		return true
	} else if f.labels[cells[label]] > maxTotals {
		return false
	}
	numbers, large := 0, 0
	for c, column := range f.sums {
		if x, ok := f.style.Parse(cells[c]); ok && column.count > 1 && !column.isIndex() {
			numbers++
			if math.Abs(x) > max(2*column.peak, math.Abs(column.sum)/10) {
				large++
			}
		}
	}
	return large > 0 && 3*large >= numbers
}
