package input

import (
	"fmt"
	"slices"

	"github.com/whorl-mr/whorl/internal/table"
)

// findRemarks notes a row of units below the header, and a footnote at the end. A reader of text would take either for data.
func (s *sample) findRemarks(data []record) {
	if len(data) < 3 {
		return
	}
	ends, names := []record{data[0]}, []string{"a row of units", "a footnote"}
	if s.whole {
		ends = append(ends, data[len(data)-1])
	}
	inner := slices.Clone(s.columns)
	for _, row := range ends {
		for c, cell := range row.cells[:min(len(row.cells), len(inner))] {
			inner[c][classifyValue(cell)]--
		}
	}
	for i, row := range ends {
		if c := wordAmongNumbers(row.cells, inner); c >= 0 {
			why := fmt.Sprintf("%s stands in a column of numbers, and its row has none, so it seems to be %s; delete it, or if it is data move it among the others",
				table.Show(row.cells[c]), names[i])
			s.source.Remarks = append(s.source.Remarks, Fault{Offset: int64(row.start), Column: c + 1, Why: why})
		}
	}
}

// wordAmongNumbers returns a column of numbers in which a row has a word, if the row is no data, and else -1.
// One word, such as "unknown", beside a name or a date is not enough to tell.
func wordAmongNumbers(cells []string, columns []tally) int {
	var found []int
	hasText := false
	for c, cell := range cells[:min(len(cells), len(columns))] {
		switch k, t := classifyValue(cell), &columns[c]; {
		case k <= missing:
		case t.numbers() == 0 || t[words] > 0:
			hasText = true
		case k >= boolean:
			return -1
		default:
			found = append(found, c)
		}
	}
	if len(found) == 0 || len(found) == 1 && (hasText || len(columns) == 1) {
		return -1
	}
	return found[0]
}
