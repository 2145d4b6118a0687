package input

import (
	"context"
	"math"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/whorl-mr/whorl/internal/table"
)

// Spreadsheets often end a table with a row of totals, which would count everything twice.
// The planner leaves out such a row where it is certain. A task refuses one that is only likely.

func whyTotals(row string) string {
	return "the row " + row + " seems to be a summary, such as totals; delete it"
}

// maxTotals is how often a label marks totals among a file's first rows. One that comes more often may be a category of its data.
const maxTotals = 2

var bothStyles = []table.Style{{Grouped: true}, {Comma: true, Grouped: true}}

// columnSum sums up the numbers in one column of some rows.
type columnSum struct {
	count                  int
	sum, least, most, last float64
	// steps counts the numbers that are one more than the last, as in an index.
	steps int
	// fractions says that some number is not whole.
	fractions bool
}

// isIndex reports whether the column numbers the rows. A few rows may count up by chance.
func (s columnSum) isIndex() bool { return s.count > 20 && s.steps >= s.count-3*maxTotals }

func sumColumns(rows []record, width int, style table.Style) []columnSum {
	sums := make([]columnSum, width)
	for _, row := range rows {
		for c, cell := range row.cells[:min(len(row.cells), width)] {
			s := &sums[c]
			if x, ok := style.Parse(cell); ok {
				if x == s.last+1 {
					s.steps++
				}
				s.fractions = s.fractions || x != math.Trunc(x)
				if s.count == 0 {
					s.least, s.most = x, x
				}
				s.count, s.sum, s.least, s.most, s.last = s.count+1, s.sum+x, min(s.least, x), max(s.most, x), x
			}
		}
	}
	return sums
}

// match is how well a row's numbers agree with the sums of other rows.
type match struct {
	// share is that of the numbers which agree, and 0 if only zeros do.
	share float64
	// telling says that they hardly agree by chance, as one sum of small whole numbers may.
	telling bool
}

// matchSums compares a row's numbers, taken so many times, with the sums of their columns in other rows.
func matchSums(row record, others []record, times float64) (best match) {
	const smallestSum = 10
	for _, style := range bothStyles {
		sums := sumColumns(others, len(row.cells), style)
		var numbers, equal, larger float64
		var nonzero, telling bool
		for c, cell := range row.cells {
			if classify(cell) < code {
				continue
			}
			numbers++
			total, ok := style.Parse(cell)
			if !ok || math.Abs(total-sums[c].sum/times) > 1e-3*math.Abs(total)+1e-9 {
				continue
			}
			equal++
			if total != 0 {
				nonzero, telling = true, telling || math.Abs(total) >= smallestSum || sums[c].fractions
			}
			if math.Abs(total) > 1 { // columns of 0 and 1 often add up to 1
				larger++
			}
		}
		if nonzero && equal/numbers > best.share {
			best = match{equal / numbers, telling || larger > 1 && 2*equal > numbers}
		}
	}
	return best
}

// endsInTotals reports whether the last row is labelled as totals, and each of its numbers is its column's sum.
func endsInTotals(rows []record) bool {
	n := len(rows) - 1
	return n >= 2 && !rows[n].marked && slices.ContainsFunc(rows[n].cells, table.IsTotalsLabel) && matchSums(rows[n], rows[:n], 1).share == 1
}

// addsUp reports whether a row holds the totals of others. Some of its numbers may be rates or means.
// Sums that may agree by chance count only if all agree and the row's label is clear.
func addsUp(row record, others []record, clearLabel bool) bool {
	m := matchSums(row, others, 1)
	return m.share == 1 && clearLabel || len(others) > 1 && 3*m.share >= 1 && m.telling
}

// labelOf returns the cell that may mark a row as totals, or "" if there is none.
func labelOf(row record) string {
	if c := slices.IndexFunc(row.cells[:min(len(row.cells), 3)], table.MayLabelTotals); c >= 0 && !row.marked {
		return row.cells[c]
	}
	return ""
}

// findTotals returns a fault for each row of the sample that adds up the rows of its group, or all the others.
func (s *sample) findTotals(rows []record) (faults []Fault, err error) {
	found, labels := subtotals(rows)
	if s.whole && len(rows) > 2 {
		for _, atFoot := range []bool{true, false} {
			if found, err = s.addSummaries(rows, found, atFoot); err != nil {
				return nil, err
			}
		}
	}
	for _, i := range found {
		label, why := labelOf(rows[i]), whyTotals(table.Show(s.lineAt(rows[i].start)))
		if !s.whole && (!table.IsTotalsLabel(label) || labels[label] > maxTotals) { // tasks would not find the later ones, so none can be skipped
			return nil, badf("%s, line %d: %s, and all like it; --all-rows reads them as data", s.name, s.line(rows[i].start), why)
		}
		faults = append(faults, Fault{Offset: int64(rows[i].start), Why: why, MayBeData: true})
	}
	return faults, nil
}

// subtotals returns the labelled rows that add up their group: the rows up to the next label, above or below. It also counts each label.
// One such row may be chance, as for a shop called Total Wine, unless its label says more.
func subtotals(rows []record) (found []int, labels map[string]int) {
	borders, labels := []int{-1}, map[string]int{}
	for i, row := range rows {
		if label := labelOf(row); label != "" {
			borders = append(borders, i)
			labels[label]++
		}
	}
	categories := findCategories(rows, borders[1:], labels)
	borders = append(borders, len(rows))
	tried, sure := 0, false
	for b := 1; b < len(borders)-1; b++ {
		i := borders[b]
		label, above, below := labelOf(rows[i]), rows[borders[b-1]+1:i], rows[i+1:borders[b+1]]
		if categories[label] {
			continue
		}
		tried++
		clearLabel := table.IsTotalsLabel(label)
		named := (table.IsSubtotalLabel(label) || namesGroup(label, above)) && addsUp(rows[i], above, true) || namesGroup(label, below) && addsUp(rows[i], below, true)
		if named || (len(above) > 1 || clearLabel && labels[label] > maxTotals) && addsUp(rows[i], above, clearLabel) {
			found, sure = append(found, i), sure || named || clearLabel && labels[label] <= maxTotals
		}
	}
	if !sure && (len(found) < 2 || 2*len(found) < tried) {
		return nil, labels
	}
	return found, labels
}

// findCategories returns the labels that are values of their columns, as Total is among Male and Female.
// Such a label comes often, mostly below the same value, and in rows that have no more gaps than those above them.
func findCategories(rows []record, labelled []int, labels map[string]int) map[string]bool {
	categories, pairs := map[string]bool{}, map[[2]string]int{}
	for _, i := range labelled {
		label := labelOf(rows[i])
		if i == 0 || labels[label] <= maxTotals || table.IsSubtotalLabel(label) {
			continue
		}
		cells, above := rows[i].cells, rows[i-1].cells
		if len(cells) != len(above) || countFilled(cells) < countFilled(above) {
			continue
		}
		pair := [2]string{label, above[slices.Index(cells, label)]}
		if pairs[pair]++; 2*pairs[pair] > labels[label] {
			categories[label] = true
		}
	}
	return categories
}

func countFilled(cells []string) (n int) {
	for _, cell := range cells {
		if cell != "" {
			n++
		}
	}
	return n
}

// namesGroup reports whether a label such as East Total has the name that a group's first row has.
func namesGroup(label string, group []record) bool {
	return len(group) > 0 && slices.ContainsFunc(group[0].cells, func(cell string) bool {
		return cell != "" && (strings.HasPrefix(label, cell+" ") || strings.HasSuffix(label, " "+cell))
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
			if math.Abs(x) > max(2*column.most, -2*column.least, math.Abs(column.sum)/10) {
				large++
			}
		}
	}
	return large > 0 && 3*large >= numbers
}
