package input

import (
	"slices"
	"strconv"
	"strings"

	"github.com/whorl-mr/whorl/internal/table"
)

// heading finds where a table starts in its sample.
type heading struct {
	*sample
	opt   *Options
	all   []record
	width int
	// filled is the width without the cells that are usually empty at the end of a row. A title is shorter than that.
	filled int
	// numeric lists the columns in use whose later rows hold numbers.
	numeric []int
	later   []tally
}

// findHeader settles the header, the width and the first row of data, and observes the data.
func (s *sample) findHeader(rows []record, opt *Options) error {
	if len(rows) == 0 {
		return nil
	}
	h := heading{sample: s, opt: opt, all: rows}
	h.survey()
	if names, n := h.stackedHeader(); n > 0 {
		s.headerRows = n
		rows = slices.Replace(rows, 0, n, record{cells: names, start: rows[0].start, end: rows[n-1].end})
		h.all, h.opt = rows, &Options{Header: true, known: slices.DeleteFunc(slices.Clone(names), isEmpty)}
	}
	first, header, err := h.locate()
	if err != nil {
		return err
	}
	s.titles = first
	top := rows[first]
	s.source.Start, s.layout.Width = int64(top.start), len(top.cells)
	if opt.Edges {
		s.layout.Width = max(s.layout.Width, h.width)
	}
	if _, texts := h.over(top); texts == 0 && first == 1 && h.mayHeadLists() {
		return badf("%s, line %d: %s may be a title, or the header of one column of lists; pass --separator '%c' for a title, or else --separator ,",
			s.name, s.line(rows[0].start), table.Show(rows[0].cells[0]), s.layout.Dialect.Separator)
	}
	if header {
		s.source.Start, first = int64(top.end), first+1
	}
	data := rows[first:]
	if err := h.refuseSecondHeader(top, data); err != nil {
		return err
	}
	if s.whole && !opt.AllRows && endsInTotals(data) && holdsOnlyTotals(data[len(data)-1].cells) {
		s.source.End, data = int64(data[len(data)-1].start), data[:len(data)-1]
	}
	s.counting = counts(data)
	used, longer := len(trimEmpty(top.cells)), 0
	for _, row := range data {
		filled := len(trimEmpty(row.cells))
		if len(row.cells) <= h.width || opt.Edges { // a bad row must not widen the table
			used = max(used, filled)
		}
		if filled > len(top.cells) {
			longer++
		}
	}
	s.layout.Header, s.layout.Names = header, make([]string, s.layout.Width)
	if header {
		s.layout.Names = nil
		for _, name := range top.cells {
			s.layout.Names = append(s.layout.Names, strings.Clone(strings.TrimSpace(name)))
		}
		if 2*longer > len(data) && h.labelled(top) {
			if h.mayHaveStrayCommas(top, data) {
				return badf("%s, line %d: the rows have one more cell than the header. If the first is a row's label, pass --header; if a cell holds a comma, put it in quotes",
					s.name, s.line(data[0].start))
			}
			s.layout.Names = slices.Insert(s.layout.Names, 0, "")
		}
		s.layout.Width = len(s.layout.Names)
	}
	// Columns past the last that holds anything come from trailing separators.
	s.cells, s.layout.Width = s.layout.Width, max(min(s.layout.Width, used), 1)
	if s.layout.Width > table.MaxColumns {
		return tooWide(s.name)
	}
	if h.mayBeOneColumnOfDecimals(data) {
		return badf("%s, line %d: %s may be one number or two; pass --separator , for two, or for one --separator ';' and its decimal mark with --decimal",
			s.name, s.line(top.start), table.Show(s.lineAt(top.start)))
	}
	s.layout.Names = s.layout.Names[:s.layout.Width]
	s.columns, s.doubtful = make([]tally, s.layout.Width), map[int]string{}
	if opt.AllRows {
		s.observe(data)
	} else if err := s.observeData(data); err != nil {
		return err
	}
	if opt.Edges {
		return s.checkEdges(data, opt)
	}
	return nil
}

// survey finds the numeric columns from the rows that are surely data.
func (h *heading) survey() {
	h.width, _ = commonWidth(h.all)
	h.later = make([]tally, h.width)
	rows := slices.DeleteFunc(slices.Clone(h.all), func(r record) bool { return len(r.cells) != h.width })
	rows = rows[min(len(rows)/2, maxTitles):]
	var lengths []int
	for _, row := range rows[:min(len(rows), 200)] {
		lengths = append(lengths, len(trimEmpty(row.cells)))
		for c, cell := range row.cells {
			h.later[c][classify(cell)]++
		}
	}
	slices.Sort(lengths)
	h.filled = lengths[(len(lengths)-1)/2]
	chosen, err := (&Layout{Width: h.width, Names: make([]string, h.width)}).find(h.opt.Columns)
	inUse := setOf(chosen)
	for c := range h.later {
		if h.later[c].numeric() && (err != nil || len(chosen) == 0 || !h.opt.Numbers || inUse[c]) {
			h.numeric = append(h.numeric, c)
		}
	}
}

// counts reports whether the rows' first cells count up from 0 or 1.
func counts(rows []record) bool {
	for i, row := range rows {
		if n, err := strconv.Atoi(row.cells[0]); err != nil || n != i && n != i+1 {
			return false
		}
	}
	return len(rows) > 1
}

// labelled reports whether a header lacks only a name for the rows' labels, as R writes it.
func (h *heading) labelled(header record) bool {
	quoted := h.text[header.start] == '"' && h.text[h.all[len(h.all)-1].start] == '"'
	if len(header.cells) != h.width-1 || h.width == 2 && h.layout.Dialect.Separator == ',' && !quoted {
		return false
	}
	i := slices.IndexFunc(h.all, func(r record) bool { return r.start == header.start })
	return !h.later[0].numeric() || counts(h.all[i+1:]) || quoted
}

// mayHaveStrayCommas reports whether the rows' extra cell may come from a comma within a cell, as in 1,5 or 1,200.50 or Lee, Ann.
func (h *heading) mayHaveStrayCommas(header record, data []record) bool {
	const manyNumbers = 6 // of so many columns, hardly just one has commas
	last := data[len(data)-1]
	if h.layout.Dialect.Separator != ',' || h.opt.Header && !h.opt.assumesHeader || h.opt.Edges {
		return false
	}
	isMatrix := data[0].cells[0] == header.cells[0] || len(h.numeric) > manyNumbers
	if isMatrix || h.text[last.start] == '"' {
		return false
	}
	hasPoints := slices.ContainsFunc(h.later, func(t tally) bool { return t[withPoint]+t[maybePoint] > 0 })
	endsNumber := func(c int) bool {
		return c > 1 && !slices.ContainsFunc(data, func(row record) bool {
			if len(row.cells) != h.width {
				return false
			}
			before, cell := strings.TrimPrefix(row.cells[c-1], "-"), row.cells[c]
			thousands, _, _ := strings.Cut(cell, ".")
			return !table.AllDigits(before) || !table.AllDigits(thousands) || hasPoints && (len(before) > 3 || len(thousands) != 3)
		})
	}
	return slices.ContainsFunc(h.numeric, endsNumber) || strings.Contains(h.lineAt(last.start), ", ") && !strings.Contains(h.lineAt(header.start), ", ")
}

// mayBeOneColumnOfDecimals reports whether all rows are like 3,25 and one is like 3,05 or -0,5, which hardly holds two whole numbers.
func (h *heading) mayBeOneColumnOfDecimals(data []record) bool {
	if h.layout.Header || h.layout.Dialect.Separator != ',' || !h.opt.Numbers || h.opt.Separator != 0 || h.opt.Columns != "" {
		return false
	}
	telling := false
	for _, row := range data {
		whole, fraction, _ := strings.Cut(h.lineAt(row.start), ",")
		if !table.AllDigits(strings.TrimPrefix(whole, "-")) || fraction != "" && !table.AllDigits(fraction) {
			return false
		}
		telling = telling || whole == "-0" || len(fraction) > 1 && fraction[0] == '0'
	}
	return telling
}

// mayHeadLists reports whether the first row may be the header of one column, whose lists were taken for rows. Writers of CSV quote only lists with commas.
func (h *heading) mayHeadLists() bool {
	separator := h.layout.Dialect.Separator
	return len(h.all[0].cells) == 1 && !h.all[1].apart && (separator == ';' || separator == '|') &&
		h.opt.Separator == 0 && !h.opt.Numbers && !h.opt.Edges && len(h.opt.names()) == 0
}

// over counts the numbers and words that a row has in the numeric columns.
func (h *heading) over(row record) (numbers, texts int) {
	for _, c := range h.numeric {
		if c >= len(row.cells) {
			break
		}
		if k := classify(row.cells[c]); k.numeric() {
			numbers++
		} else if k == words {
			texts++
		}
	}
	return numbers, texts
}

func distinct(cells []string) int {
	set := slices.Compact(slices.Sorted(slices.Values(cells)))
	return len(slices.DeleteFunc(set, isEmpty))
}

// locate returns the table's first row, and whether that is a header.
func (h *heading) locate() (first int, header bool, err error) {
	top := h.all[:min(len(h.all), maxTitles)]
	data := slices.IndexFunc(top, func(row record) bool {
		numbers, _ := h.over(row)
		return numbers > 0 && !h.isTitle(row)
	})
	if h.opt.FirstLine > 0 { // the user has said that no title stands there
		top, data = top[:1], min(data, 1)
	}
	if i := h.byNames(top, data); i >= 0 {
		return i, true, nil
	}
	if h.opt.Edges {
		return h.locateEdges(top)
	}
	if !h.opt.NoHeader && len(top) > 2 && top[1].apart && len(trimEmpty(top[0].cells)) == 1 && h.isWiderHeader(top[1], true) && allNames(top[1].cells) {
		return 1, true, nil
	}
	if data < 0 {
		return h.locateInText(top)
	}
	if i := h.bestHeader(top[:data]); i >= 0 {
		return i, !h.opt.NoHeader, nil
	}
	for first < data && h.opt.FirstLine == 0 && h.aboveData(top[first]) {
		first++
	}
	switch short := first > 0 && first == data && h.isShortHeader(top[first-1], top[first]); {
	case short && !h.opt.NoHeader && (!h.opt.Header || !hasNumber(top[first-1].cells) && !years(top[first].cells)):
		return first - 1, true, nil // each row is then reported as ragged
	case h.opt.Header || h.opt.NoHeader:
		return first, h.opt.Header, nil
	case first < data:
		if _, texts := h.over(top[first]); texts == len(h.numeric) && texts > 1 { // one name, repeated
			return first, false, h.doubt(top[first])
		}
		return first, false, nil
	}
	header, err = h.numericHeader(first)
	return first, header, err
}

// byNames finds the row that holds the names asked for. Below the first row of data, only one that follows a blank row counts.
// If the job asks only for optional fields, it finds the row that holds the most of them.
func (h *heading) byNames(top []record, data int) int {
	best, most := -1, -1
	for i, row := range top {
		if h.opt.NoHeader || data >= 0 && i > data && (best >= 0 || !row.apart) || !h.holdsNames(row) {
			continue
		} else if len(h.opt.names()) > 0 {
			return i
		}
		if n := h.opt.membersAmong(row.cells); n > most {
			best, most = i, n
		}
	}
	return best
}

// bestHeader picks, of the rows above the data, the first with the most names.
func (h *heading) bestHeader(above []record) int {
	best, most := -1, min(h.filled/2, len(h.numeric)/2+1, max(h.filled-2, 0))
	for i, row := range above {
		numbers, texts := h.over(row)
		fits := len(row.cells) == h.width || h.labelled(row) ||
			len(row.cells) == h.width-1 && h.later[h.width-1].numbers()+h.later[h.width-1][words] == 0 ||
			len(trimEmpty(row.cells)) == h.width && h.layout.Dialect.Separator != blanks
		if h.labelled(row) && len(row.cells) > 1 && texts == 0 {
			texts = 1 // its names stand one column to the left
		}
		belowTitle := best >= 0 && (hasPrefix(above[best].cells[0], "#") || row.apart && h.filled == 1)
		if n := distinct(row.cells); fits && numbers == 0 && texts > 0 && (n > most || n == most && belowTitle) {
			best, most = i, n
		}
	}
	return best
}

// isShortHeader reports whether a row above the data looks like a header with the wrong number of names.
func (h *heading) isShortHeader(row, data record) bool {
	n := len(trimEmpty(row.cells))
	if h.layout.Dialect.Separator == blanks || row.end != data.start || hasPrefix(row.cells[0], "%", "//", "```") {
		return false
	}
	return n > 1 || len(row.cells) == 1 && h.width == 2 && h.layout.Dialect.Separator == ','
}

func (h *heading) doubt(row record) error {
	if h.opt.headless {
		return nil
	}
	return badf("%s, line %d: %s may be a header or a row of data; pass --header or --no-header",
		h.name, h.line(row.start), table.Show(trimBlanks(h.text[row.start:row.end])))
}

// locateInText handles a table with no numbers to go by.
func (h *heading) locateInText(top []record) (first int, header bool, err error) {
	for first < len(top)-1 && h.isTitle(top[first]) && len(trimEmpty(top[first].cells)) == 1 && !h.opt.NoHeader {
		first++
	}
	if h.opt.Header || h.opt.NoHeader || h.opt.Numbers || len(h.opt.names()) > 0 {
		_, texts := h.over(top[first])
		return first, !h.opt.NoHeader && (h.opt.Header || texts > 0 || slices.ContainsFunc(top[first].cells, isWords)), nil
	}
	return first, false, h.doubt(top[first])
}
