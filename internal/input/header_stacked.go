package input

import (
	"slices"
	"strings"
)

// maxLevels is how many rows a header may have.
const maxLevels = 8

// stackedHeader finds a header of n rows, as pandas writes one for a MultiIndex of columns.
// A column's name is its levels, joined by dots. A last row may name the index:
//
//	,price,price
//	,mean,sum
//	city,,
func (h *heading) stackedHeader() (names []string, n int) {
	rows := h.all[:min(len(h.all)-1, maxLevels)]
	if h.opt.NoHeader || h.opt.Edges || len(rows) < 2 || !h.isTopLevel(rows[0], rows[1]) {
		return nil, 0
	}
	levels, index := 1, []string(nil)
	for levels < len(rows) && h.isLevel(levels) {
		levels++
	}
	n = levels
	if levels > 1 && h.namesIndex(levels) {
		index, n = trimEmpty(h.all[levels].cells), levels+1
	}
	if levels == 1 || index == nil && h.byNames(rows[:levels], -1) == levels-1 { // the job wants only the last level
		return nil, 0
	}
	names = make([]string, h.width)
	for _, name := range index {
		h.declaredIndex = append(h.declaredIndex, strings.Clone(name))
	}
	for c := copy(names, index); c < h.width; c++ {
		var parts []string
		for _, row := range rows[:levels] {
			parts = append(parts, row.cells[c])
		}
		names[c] = strings.Join(slices.DeleteFunc(parts, isEmpty), ".")
	}
	return names, n
}

// isTopLevel reports whether a row names every column past the index, but cannot be all of the header:
// it repeats a name, or the next row has no label either. A title in merged cells is one name throughout.
func (h *heading) isTopLevel(row, next record) bool {
	named := row.cells[max(slices.IndexFunc(row.cells, isWords), 0):]
	if numbers, texts := h.over(row); len(row.cells) != h.width || numbers > 0 || texts == 0 || slices.Contains(named, "") {
		return false
	}
	repeats := repeatsName(named) && (distinct(named) > 1 || row.cells[0] == "")
	return repeats || row.cells[0] == "" && next.cells[0] == ""
}

// isLevel reports whether row i goes on with the header. A row of numbers is data, unless it has
// no gap, its label or the row below marks it, and it holds years or tells repeated names apart.
func (h *heading) isLevel(i int) bool {
	top, row := h.all[0].cells, h.all[i].cells
	if len(row) != h.width || h.namesIndex(i) {
		return false
	}
	numbers, texts := h.over(h.all[i])
	if numbers == 0 {
		return texts > 0
	}
	marked := h.namesIndex(i+1) && (i == 1 || row[0] == "") || top[0] == "" && row[0] == "" && h.all[i+1].cells[0] != ""
	holdsYears := !slices.ContainsFunc(h.numeric, func(c int) bool { return top[c] != "" && !isYear(row[c]) })
	return marked && !slices.Contains(row[max(slices.IndexFunc(top, isWords), 1):], "") && (holdsYears || repeatsName(top))
}

func repeatsName(cells []string) bool {
	return distinct(cells) < countFilled(cells)
}

// namesIndex reports whether row i has names only for the first columns, which the top level leaves empty.
func (h *heading) namesIndex(i int) bool {
	names := trimEmpty(h.all[i].cells)
	return i < len(h.all)-1 && len(h.all[i].cells) == h.width && len(names) > 0 && len(names) < h.width &&
		isWords(names[0]) && !slices.Contains(names, "") && distinct(h.all[0].cells[1:len(names)]) == 0
}

// continuesHeader reports whether the first row below a header holds more names, where no column of numbers would show that.
// It leaves empty a first column that all other rows fill. And it has the words that SurveyMonkey puts below its questions,
// or names the parts of a merged cell.
func continuesHeader(names []string, rows []record) bool {
	unlabelled := func(row record) bool { return row.cells[0] == "" }
	if len(rows) < 2 || names[0] == "" || rows[0].marked || !unlabelled(rows[0]) || slices.ContainsFunc(rows[1:], unlabelled) {
		return false
	}
	cells := rows[0].cells
	onlyNames := !slices.ContainsFunc(cells, func(cell string) bool { return classify(cell) >= code }) // "> 60" may name a choice
	for c, cell := range cells[:min(len(cells), len(names))] {
		isSurvey := cell == "Open-Ended Response" || cell == "Response" && (onlyNames || slices.Contains(names, ""))
		if isSurvey || onlyNames && names[c] == "" && isName(cell) && isName(cells[c-1]) {
			return true
		}
	}
	return false
}
