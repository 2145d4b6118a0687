package input

import (
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/whorl-mr/whorl/internal/table"
)

// Quoting is which cells a file's writer puts in quotes. It decides what quotes, or their absence, say about a cell.
type Quoting uint8

// The habits of writers.
const (
	_ Quoting = iota // no habit that tells anything
	// quotesFew is only where quotes are needed, so any others say that a row is data.
	quotesFew
	// quotesText is all text, as in R, so a bare NA is a null.
	quotesText
	// quotesAll is nulls too, so "" may be one.
	quotesAll
)

// chooseQuoting tells the writer's habit from a file's first rows.
func (s *sample) chooseQuoting(start int) {
	d := &s.layout.Dialect
	if !d.Quotes || !strings.Contains(s.text, `"`) {
		d.Quoting = quotesFew
		return
	}
	rows, _ := d.records(s.text, start, trialRows)
	var needless, marked, bareText, bareNull, bareEmpty bool
	bareIn, emptyIn := map[int]bool{}, map[int]bool{}
	width, _ := commonWidth(rows)
	for i, row := range rows {
		fields := d.fields(nil, s.text[row.start:row.end])
		for c, field := range fields {
			first, _ := utf8.DecodeRuneInString(field)
			switch {
			case field == `""`:
				emptyIn[c] = true
			case field == "":
				bareEmpty = bareEmpty || c < len(rows[0].cells) && rows[0].cells[c] != "" && len(fields) == width
			case first == '"' && i > 0 && c == 0 && fields[len(fields)-1] == "": // Whorl marks such a row as no footnote
				marked = marked || needsNoQuotes(row.cells[c])
			case first == '"':
				needless = needless || needsNoQuotes(row.cells[c])
			case i > 0 && len(fields) == width:
				bareIn[c], bareNull = true, bareNull || table.IsNullWord(field)
				bareText = bareText || unicode.IsLetter(first) && isWords(field)
			}
		}
	}
	emptyIsNull := len(bareIn) == 0 && !bareEmpty
	for c := range emptyIn { // pandas quotes the gaps in a column of numbers
		emptyIsNull = emptyIsNull || bareIn[c] && !bareNull
	}
	switch {
	case bareText && !needless:
		d.Quoting = quotesFew
	case bareText, !needless && !marked:
	case emptyIsNull && s.text[rows[0].start] == '"':
		d.Quoting = quotesAll
	default:
		d.Quoting = quotesText
	}
}

// needsNoQuotes reports whether even a careful writer would leave a cell bare.
func needsNoQuotes(cell string) bool {
	return strings.TrimSpace(cell) == cell && !table.IsReserved(cell) && !hasPrefix(cell, bom, "[", "{") &&
		!strings.ContainsFunc(cell, func(r rune) bool { return r < ' ' || strings.ContainsRune(`,;|#'"`, r) })
}

// marksData reports whether a row has quotes that no spreadsheet would write. By those, Whorl's writer tells data from totals and footnotes.
func (d *Dialect) marksData(row string) bool {
	if d.Quoting != quotesFew || !d.Quotes || d.Separator != ',' || !strings.Contains(row, `"`) {
		return false
	}
	fields := d.fields(nil, row)
	return hasPrefix(fields[0], `"`) && !strings.ContainsAny(d.unquote(fields[0]), ",\"\r\n") ||
		slices.ContainsFunc(fields, func(field string) bool { return hasPrefix(field, `"`) && table.MayLabelSummary(d.unquote(field)) })
}

// swallowsRows reports whether each line of a row with quoted line breaks would be a whole row without the quotes.
func (d *Dialect) swallowsRows(row string) bool {
	if d.Width < 2 {
		return false
	}
	bare := Dialect{Separator: d.Separator}
	for line := range strings.Lines(row) {
		if trimBlanks(line) != "" && len(bare.fields(nil, line)) != d.Width {
			return false
		}
	}
	return true
}
