package input

import (
	"math"
	"slices"
	"strings"

	"github.com/whorl-mr/whorl/internal/table"
)

// A summary is a row at an end of a table that holds the totals or the means of all its data.
// The planner finds summaries in the files that fit in their samples.

// maxSummaries is how many rows of statistics may follow each other, as Total, Average and Max do.
const maxSummaries = 8

// addSummaries adds the summaries to the subtotals that were found. Both are indexes of rows, in order.
func (s *sample) addSummaries(rows []record, subtotals []int) ([]int, error) {
	found, last := slices.Clone(subtotals), len(rows)-1
	dataIn := func(from, to int) (data []record) {
		for i := from; i < to; i++ {
			if _, isTotals := slices.BinarySearch(found, i); !isTotals {
				data = append(data, rows[i])
			}
		}
		return data
	}
	// Average may also be a category of the data, so the foot is the shortest run of rows that holds a summary.
	for foot := last; foot >= max(len(rows)-maxSummaries, 2) && mayBeSummary(rows[foot]); foot-- {
		data := dataIn(0, foot)
		if err := s.refuseRollUp(rows[foot], data); err != nil {
			return nil, err
		}
		isSummary := func(row record) bool { return table.IsGrandTotalLabel(labelOf(row)) || summarizes(row, data) }
		if slices.ContainsFunc(rows[foot:], isSummary) || s.isMargin(rows[foot], data) {
			found = slices.Compact(slices.Sorted(slices.Values(append(found, upTo(len(rows))[foot:]...))))
			break
		} else if labelOf(rows[foot]) == "" && rows[foot].cells[0] == "" {
			break
		}
	}
	if !mayBeSummary(rows[0]) || slices.Contains(found, 0) {
		return found, nil
	}
	data := dataIn(1, len(rows))
	if summarizes(rows[0], data) {
		return slices.Insert(found, 0, 0), nil
	}
	return found, s.refuseRollUp(rows[0], data)
}

func mayBeSummary(row record) bool {
	first := row.cells[0]
	return !row.marked && (first == "" || labelOf(row) != "" || slices.ContainsFunc(row.cells, table.IsTotalsLabel) || table.IsMeansLabel(first) || table.IsStatisticLabel(first))
}

// summarizes reports whether a row holds the totals or the means of some data.
// In place of a label, a row of totals may have the only empty cell of the first column.
func summarizes(row record, data []record) bool {
	if len(data) < 2 {
		return false
	} else if table.IsMeansLabel(row.cells[0]) {
		return standsOut(row, data) && allNumbersFit(row, data, isMean)
	}
	clearLabel := slices.ContainsFunc(row.cells, table.IsTotalsLabel)
	return (clearLabel || labelOf(row) != "" || row.cells[0] == "" && len(data) > 2 && standsOut(row, data)) && addsUp(row, data, clearLabel)
}

// isMargin reports whether a row is the last one of a pivot table of pandas, whatever statistic that holds.
// Either the last column has the same label, or the label is All and each number lies within its column's range.
func (s *sample) isMargin(row record, data []record) bool {
	label, names := row.cells[0], s.layout.Names
	if !table.MayLabelTotals(label) || !standsOut(row, data) {
		return false
	}
	inRange := func(x float64, _ string, column columnSum) bool { return column.least <= x && x <= column.most }
	return len(names) > 2 && label == names[len(names)-1] || label == "All" && allNumbersFit(row, data, inRange)
}

// refuseRollUp stops at a grand total that is a half or a third of what the other rows add up to, as in the result of SQL's ROLLUP.
func (s *sample) refuseRollUp(row record, data []record) error {
	const fewestRows = 6 // two groups of two, and their subtotals
	grand := table.IsGrandTotalLabel(labelOf(row))
	likely := len(data) >= fewestRows && (table.IsTotalsLabel(row.cells[0]) || row.cells[0] == "All" || row.cells[0] == "") && standsOut(row, data)
	for _, times := range []float64{2, 3} {
		if m := matchSums(row, data, times); grand && m.share > 0 || likely && m.telling && 2*m.share > 1 {
			return badf("%s, line %d: the other rows add up to a multiple of the grand total, so some of them are subtotals; "+
				"delete it and all such rows; --all-rows reads them as data", s.name, s.line(row.start))
		}
	}
	return nil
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

// isMean reports whether a number is its column's mean, to about the last digit that its cell shows.
func isMean(x float64, cell string, column columnSum) bool {
	lastDigit := 1.0
	if mark := strings.LastIndexAny(cell, ".,"); mark >= 0 {
		lastDigit = math.Pow10(mark + 1 - len(cell))
	}
	return math.Abs(x-column.sum/float64(column.count)) <= max(0.75*lastDigit, 1e-3*math.Abs(x))
}
