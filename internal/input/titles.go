package input

import (
	"slices"
	"strings"

	"github.com/whorl-mr/whorl/internal/table"
)

// Titles, comments and summaries may stand above a table. The reader passes over those that are unlike
// its rows. Where a later row may be the true header, it asks for --first-line.

// maxTitles is how many rows may stand above a header.
const maxTitles = 100

// skipLines returns where the line with a number starts, or the end of the text.
func (s *sample) skipLines(start, number int) int {
	for ; number > 1 && start < len(s.text); number-- {
		start += strings.IndexByte(s.text[start:], '\n') + 1
	}
	return start
}

// isComment reports whether a row starts as comments do in MATLAB or C, and is not like the rows of data.
func (h *heading) isComment(row record) bool {
	if !hasPrefix(row.cells[0], "%", "//") {
		return false
	}
	numbers, texts := h.over(row)
	return len(row.cells) != h.width || h.later[0].numeric() || numbers == 0 || texts > 0 || strings.Trim(row.cells[0], "%/") == ""
}

// isTitle reports whether a row may be a title or a remark such as "Rows: 150".
func (h *heading) isTitle(row record) bool {
	cells := row.cells[:max(len(trimEmpty(row.cells)), 1)]
	if h.isComment(row) {
		return true
	}
	if h.layout.Dialect.Separator == blanks {
		return classify(cells[0]) == words && len(cells) != h.width
	}
	return classify(cells[0]) == words && len(cells) <= 2 && len(cells) < h.filled
}

// aboveData reports whether a row that is no header is surely no row of data either.
func (h *heading) aboveData(row record) bool {
	numbers, _ := h.over(row)
	if h.isComment(row) || h.isTitle(row) && h.later[0].numeric() && numbers == 0 {
		return true
	}
	return len(row.cells) != h.width && classify(row.cells[0]) == words && (numbers == 0 || h.later[0].numeric() && h.layout.Dialect.Separator == blanks)
}

// refuseSecondHeader stops at a row of data that looks like the header of the table, or of another one.
func (h *heading) refuseSecondHeader(top record, data []record) error {
	apart := 0
	for _, row := range data {
		if row.apart {
			apart++
		}
	}
	if h.opt.AllRows || h.opt.Edges || apart > max(len(data)/10, 3) { // some files have blank rows throughout
		return nil
	}
	short := h.opt.FirstLine == 0 && !h.opt.NoHeader && len(trimEmpty(top.cells)) <= 2 && !h.holdsNames(top)
	for i, row := range data[:max(len(data)-1, 0)] {
		mayBeUnits := i == 0 && !h.holdsNames(row)
		startsTable := row.apart && !mayBeUnits && !slices.Equal(row.cells, top.cells) && h.headsTable(row, data[i+1])
		belowTitle := i < maxTitles && short && len(trimEmpty(row.cells)) > len(trimEmpty(top.cells))
		if startsTable || belowTitle && h.isWiderHeader(row, row.apart || i == 0) {
			line := h.line(row.start)
			return badf("%s, line %d: the row %s looks like a header; pass --first-line %d if the table starts there, or --all-rows if the row is data. "+
				"If the file holds several tables, save each on its own", h.name, line, table.Show(h.lineAt(row.start)), line)
		}
	}
	return nil
}

// isWiderHeader reports whether a row has words in columns that the rows usually leave empty.
// One more cell may be a mere remark, unless the row stands where a header would.
func (h *heading) isWiderHeader(row record, likely bool) bool {
	names := countFilled(row.cells)
	return len(row.cells) == h.width && !hasNumber(row.cells) && (names > h.filled+1 || names > h.filled && likely && allNames(row.cells))
}

// headsTable reports whether a row has the names that the job asks for, or only words where the next row has numbers.
func (h *heading) headsTable(row, next record) bool {
	cells := trimEmpty(row.cells)
	if len(cells) < 2 {
		return false
	}
	_, texts := h.over(row)
	return h.holdsNames(row) || allNames(cells) && cells[0] != next.cells[0] && texts > 0 && len(cells) >= h.filled && hasNumber(next.cells)
}

// holdsNames reports whether a row has all the names that the job needs or, if it needs none, one that it can use.
func (h *heading) holdsNames(row record) bool {
	if names := h.opt.names(); len(names) > 0 {
		return holdsAll(row.cells, names)
	}
	return h.opt.membersAmong(row.cells) > 0
}

func allNames(cells []string) bool {
	return !slices.ContainsFunc(cells, func(cell string) bool { return !isName(cell) }) && !repeatsName(cells)
}
