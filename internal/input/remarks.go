package input

import (
	"fmt"
	"slices"
	"strings"

	"github.com/whorl-mr/whorl/internal/table"
)

// findRemarks notes a row of units below the header, and a footnote at the end. A reader of text would take either for data.
func (s *sample) findRemarks(data []record) {
	if len(data) < 3 {
		return
	}
	footnotes := 0
	for _, row := range data {
		if isFootnote(row.cells) {
			footnotes++
		}
	}
	s.source.NumbersFirst = len(s.columns) > 1 && s.columns[0].numeric() && s.columns[0][words] == footnotes
	ends, names := []record{data[0]}, []string{"a row of units", "a footnote"}
	if s.whole && (!s.source.NumbersFirst || !isFootnote(data[len(data)-1].cells)) {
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
			why := whyNoData(row.cells[c], names[i], "move it among the others")
			s.source.Remarks = append(s.source.Remarks, Fault{Offset: int64(row.start), Column: c + 1, Why: why})
		}
	}
}

func whyNoData(cell, what, advice string) string {
	return fmt.Sprintf("%s stands in a column of numbers, and its row has none, so it seems to be %s; delete it, or if it is data %s", table.Show(cell), what, advice)
}

// isFootnote reports whether a row can only be a footnote, wherever it stands, given that the first column holds numbers.
// It has a phrase there and nothing else, or a label such as "Source:" and no number. A code such as A17 is no phrase.
func isFootnote(cells []string) bool {
	first, rest := cells[0], trimEmpty(cells[1:])
	return (len(rest) == 0 || strings.HasSuffix(first, ":")) && mayBePhrase(first) && classifyValue(first) == words &&
		!slices.ContainsFunc(rest, func(cell string) bool { return classifyValue(cell).numeric() })
}

func mayBePhrase(cell string) bool {
	for _, c := range []byte(cell) {
		if c == ' ' || c == ':' || c == '*' {
			return true
		}
	}
	return false
}

// checkLastRow rejects the file's last row, with which text starts, if it has a word in the first column and nothing else.
func (c *cutter) checkLastRow(text string) {
	d := &c.layout.Dialect
	if cells := trimEmpty(d.split(nil, text[:d.row(text, false).n])); len(cells) == 1 && classifyValue(cells[0]) == words {
		c.reject(c.Rows-1, 0, whyNoData(cells[0], "a footnote", "move it among the others"))
	}
}

func holdsNoCells(text []byte) bool { return strings.TrimLeft(view(text), ",;|\t\r\n ") == "" }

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
