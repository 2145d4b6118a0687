package input

import (
	"math"
	"slices"
	"strings"

	"github.com/whorl-mr/whorl/internal/table"
)

// A summary is a row at an end of a table that holds the totals or the means of all its data.
// The planner finds summaries in the files that fit in their samples. In other files, a task looks for means at the foot.

// maxSummaries is how many rows of statistics may follow each other, as Total, Average and Max do.
const maxSummaries = 8

// addSummaries adds the summaries at a table's head or foot to the totals that were found. Both are indexes of rows, in order.
// Average may also be a category of the data, so it takes the fewest rows among which one is a summary of all the others.
func (s *sample) addSummaries(rows []record, found []int, atFoot bool) ([]int, error) {
	inwards := upTo(len(rows))
	if atFoot {
		slices.Reverse(inwards)
	}
	for n := 1; n <= min(maxSummaries, len(rows)-2) && mayBeSummary(rows[inwards[n-1]]); n++ {
		var data []record
		for _, i := range slices.Sorted(slices.Values(inwards[n:])) {
			if _, isTotals := slices.BinarySearch(found, i); !isTotals {
				data = append(data, rows[i])
			}
		}
		if err := s.refuseRollUp(rows[inwards[n-1]], data); err != nil {
			return nil, err
		}
		isSummary := func(i int) bool { return s.summarizes(rows[i], data, atFoot) }
		if !slices.ContainsFunc(inwards[:n], isSummary) {
			continue
		}
		for _, i := range inwards[:n] {
			if at, known := slices.BinarySearch(found, i); !known && (namesStatistic(rows[i]) || isSummary(i)) {
				found = slices.Insert(found, at, i)
			}
		}
		if !strings.EqualFold(rows[inwards[n]].firstFilled(), "median") { // a median hardly changes the mean that is taken with it
			break
		}
	}
	return found, nil
}

// meansAtFoot returns a fault for a row of means at the end of a large file, and for the statistics beside it. The rows run from the end inwards.
// They are too few to check a mean by, so it goes by the label, which none of the others may have. A label in
// small letters may be a word that was counted, so its numbers must also lie among theirs.
func meansAtFoot(rows []record) (faults []Fault) {
	n := slices.IndexFunc(rows, func(row record) bool { return !mayBeSummary(row) })
	holdsMeans := func(row record) bool {
		label := row.firstFilled()
		return table.IsMeansLabel(label) && hasNumber(row.cells) && standsOut(row, rows[n:]) &&
			(label != strings.ToLower(label) || allNumbersFit(row, rows[n:], inRange))
	}
	if n < 0 || n > maxSummaries || len(rows) < 2*maxSummaries || !slices.ContainsFunc(rows[:n], holdsMeans) {
		return nil
	}
	for _, row := range rows[:n] {
		if namesStatistic(row) {
			faults = append(faults, Fault{Offset: int64(row.start), Why: whyTotals(table.Show(row.firstFilled())), MayBeData: true})
		}
	}
	return faults
}

func mayBeSummary(row record) bool {
	return !row.marked && (mayBeNull(row.cells[0]) || labelOf(row) != "" || slices.ContainsFunc(row.cells, table.IsTotalsLabel) || namesStatistic(row))
}

func namesStatistic(row record) bool {
	label := row.firstFilled()
	return table.IsMeansLabel(label) || table.IsStatisticLabel(label)
}

// summarizes reports whether a row holds the totals or the means of some data.
func (s *sample) summarizes(row record, data []record, atFoot bool) bool {
	// In a scale such as Average, Good and Poor, Average sorts first and often lies at the mean.
	const longestScale = 5
	clearLabel := slices.ContainsFunc(row.cells, table.IsTotalsLabel)
	switch {
	case atFoot && table.IsGrandTotalLabel(labelOf(row)):
		return true
	case len(data) < 2:
		return false
	case table.IsMeansLabel(row.firstFilled()):
		return (atFoot && len(data) > 2 || len(data) >= longestScale) && standsOut(row, data) && allNumbersFit(row, data, isMean)
	case clearLabel || labelOf(row) != "":
		return addsUp(row, data, clearLabel) || atFoot && s.isMargin(row, data)
	}
	return row.cells[0] == "" && len(data) > 2 && standsOut(row, data) && addsUp(row, data, false)
}

// isMargin reports whether a row is the last one of a pivot table of pandas, whatever statistic that holds.
func (s *sample) isMargin(row record, data []record) bool {
	label, names := row.cells[0], s.layout.Names
	if !table.MayLabelTotals(label) || !standsOut(row, data) {
		return false
	}
	if len(names) > 2 && label == names[len(names)-1] {
		return label == "All" || data[0].cells[0] != names[1] // a matrix of correlations has all its labels both ways
	}
	// A mean over groups of unequal size can lie anywhere between theirs. By default pandas sorts the groups, and writes every digit.
	sorted := slices.IsSortedFunc(data, func(a, b record) int { return strings.Compare(a.cells[0], b.cells[0]) })
	unrounded := slices.ContainsFunc(row.cells, func(cell string) bool { return decimalPlaces(cell) > 3 })
	return label == "All" && (sorted || unrounded) && allNumbersFit(row, data, inRange)
}

// refuseRollUp stops at a grand total that is a half or a third of what the other rows add up to, as in the result of SQL's ROLLUP.
func (s *sample) refuseRollUp(row record, data []record) error {
	const fewestRows = 6                 // two groups of two, and their subtotals
	if matchSums(row, data, 1).telling { // it is the sum of the data as it stands
		return nil
	}
	label, grand := row.cells[0], table.IsGrandTotalLabel(labelOf(row))
	likely := (table.IsTotalsLabel(label) || label == "All" || mayBeNull(label)) && countSubtotals(label, data) > 1 ||
		table.IsTotalsLabel(label) && len(data) >= fewestRows && standsOut(row, data)
	for _, times := range []float64{2, 3} {
		if m := matchSums(row, data, times); grand && m.share > 0 || likely && m.telling && 3*m.share >= 1 {
			return badf("%s, line %d: the other rows add up to a multiple of this grand total, so some of them are subtotals; "+
				"delete the grand total and the subtotals; --all-rows reads them as data", s.name, s.line(row.start))
		}
	}
	return nil
}

// countSubtotals counts the rows that have a grand total's label, which may be empty, in place of a later key.
func countSubtotals(label string, data []record) (count int) {
	for _, row := range data {
		if cells := trimEmpty(row.cells); len(cells) > 1 && cells[0] != label && slices.Contains(cells[1:], label) {
			count++
		}
	}
	return count
}

// standsOut reports whether no row of data starts as a row does, and the row has no other text than that label.
func standsOut(row record, data []record) bool {
	label := row.cells[0]
	return !slices.ContainsFunc(data, func(other record) bool { return other.cells[0] == label }) &&
		(label == "" || !slices.ContainsFunc(row.cells, func(cell string) bool { return cell != label && isName(cell) }))
}

// allNumbersFit reports whether a row has numbers, and each passes a test against its column in the data.
func allNumbersFit(row record, data []record, fits func(x float64, cell string, column columnSum) bool) bool {
	return slices.ContainsFunc(bothStyles, func(style table.Style) bool {
		numbers := 0
		for c, column := range sumColumns(data, len(row.cells), style) {
			if x, ok := style.Parse(row.cells[c]); ok && column.count > 0 {
				if numbers++; !fits(x, row.cells[c], column) {
					return false
				}
			}
		}
		return numbers > 0
	})
}

func inRange(x float64, _ string, column columnSum) bool {
	return column.least <= x && x <= column.most
}

// isMean reports whether a number is its column's mean, to about the last digit that its cell shows.
func isMean(x float64, cell string, column columnSum) bool {
	return math.Abs(x-column.sum/float64(column.count)) <= max(0.75*math.Pow10(-decimalPlaces(cell)), 1e-3*math.Abs(x))
}

func decimalPlaces(cell string) int {
	if mark := strings.LastIndexAny(cell, ".,"); mark >= 0 {
		return len(cell) - mark - 1
	}
	return 0
}
