package input

import (
	"slices"
	"strconv"
	"strings"

	"github.com/whorl-mr/whorl/internal/table"
)

// A header may hold numbers: pandas' 0,1,2, years or wavelengths. These rules tell it from a row of data, or ask.

// numericHeader decides on a first row that has numbers in it.
func (h *heading) numericHeader(first int) (bool, error) {
	row := h.all[first]
	cells := trimEmpty(row.cells)
	if len(h.all) == first+1 {
		return false, nil
	}
	if next := h.all[first+1].cells; len(cells) > 1 && cells[0] == "" && next[0] != "" {
		// The corner above row labels: pandas' 0,1,2 or R's 1,2,3.
		if labels(cells[1:], 0) || labels(cells[1:], 1) && (next[0] == "1" || isWords(next[0])) {
			return true, nil
		}
		if next[0] == cells[1] && len(h.all) == first+len(cells) { // labels both ways, or a symmetric matrix with a gap
			return false, h.doubt(row)
		}
	}
	if len(cells) == h.width-1 && labels(cells, 1) && h.labelled(row) && h.text[row.start] == '"' {
		return true, nil
	}
	if labels(cells, 0) && len(cells) == h.width && (h.width == 1 || cells[1] == "1") && !h.symmetric(first) {
		switch decimals := h.decimalsBelow(first); {
		case decimals && h.width > 1:
			return true, nil
		case decimals || h.width > 2 && cells[2] == "2":
			return false, h.doubt(row)
		}
	}
	if _, texts := h.over(row); texts > 0 || years(cells) && !years(h.all[first+1].cells) || h.isLoneYear(first) || h.isScale(first) {
		return false, h.doubt(row)
	}
	return false, nil
}

// labels reports whether cells count up from a number, and then are all words.
func labels(cells []string, from int) bool {
	n := 0
	for n < len(cells) && cells[n] == strconv.Itoa(from+n) {
		n++
	}
	return n > 0 && !slices.ContainsFunc(cells[n:], func(cell string) bool { return !isWords(cell) })
}

// years reports whether a row's numbers, at least two, are rising years.
func years(cells []string) bool {
	last, n := "", 0
	for _, cell := range cells {
		if classify(cell).numeric() {
			if !isYear(cell) || cell <= last {
				return false
			}
			last, n = cell, n+1
		}
	}
	return n >= 2
}

func isYear(cell string) bool {
	year, err := strconv.Atoi(cell)
	return err == nil && year >= 1800 && year <= 2100
}

// isLoneYear reports whether a row holds words and one year, above numbers of which few are years.
func (h *heading) isLoneYear(first int) bool {
	cells, rows := h.all[first].cells, h.all[first+1:]
	c := slices.IndexFunc(cells, isYear)
	if c < 0 || !slices.Equal(h.numeric, []int{c}) || !slices.ContainsFunc(cells, isWords) {
		return false
	}
	years := 0
	for _, row := range rows {
		if c < len(row.cells) && isYear(row.cells[c]) {
			years++
		}
	}
	return 5*years < len(rows)
}

// isScale reports whether a row holds rising integers, such as wavelengths, above
// many rows that write every number with decimals. Labels above a zero diagonal are left to the job.
func (h *heading) isScale(first int) bool {
	cells, rows := h.all[first].cells, h.all[first+1:]
	if len(h.numeric) < 3 || len(rows) < sampleRows || len(cells) != h.width {
		return false
	}
	last := -1
	for _, c := range h.numeric {
		n, err := strconv.Atoi(cells[c])
		if err != nil || n <= last || slices.ContainsFunc(rows, func(r record) bool { return len(r.cells) <= c || !strings.ContainsAny(r.cells[c], ".,") }) {
			return false
		}
		last = n
	}
	corner, ok := (table.Style{}).Parse(rows[0].cells[h.numeric[0]])
	return !ok || corner != 0
}

// symmetric reports whether the table from first on starts like a matrix of distances.
func (h *heading) symmetric(first int) bool {
	rows := h.all[first:]
	if h.width < 2 || len(rows) != h.width && h.whole || len(rows[1].cells) < 2 {
		return false
	}
	below, _ := (table.Style{}).Parse(rows[1].cells[0])
	diagonal, ok := (table.Style{}).Parse(rows[1].cells[1])
	return below == 1 && diagonal == 0 && ok
}

// decimalsBelow reports whether some column under a row writes every number with decimals.
func (h *heading) decimalsBelow(first int) bool {
	rows := h.all[first+1:]
	return slices.ContainsFunc(h.numeric, func(c int) bool {
		return !slices.ContainsFunc(rows, func(row record) bool {
			return c < len(row.cells) && table.AllDigits(strings.TrimPrefix(row.cells[c], "-"))
		})
	})
}
