package input

import (
	"fmt"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/whorl-mr/whorl/internal/table"
)

// A remark is a row of units or a footnote, which a reader of text would take for data. One rule finds
// both: the row lies beyond the table's first or last number, and it holds what the rows between never do.

const (
	// footSize is how much of a large file's end is searched for footnotes. One task reads all of it.
	footSize = 16 << 10
	// footColumns is how many columns that task is told of. Footnotes stand in the first few.
	footColumns = 16
	// maxNotes is how many rows with numbers a footnote may have.
	maxNotes = 10
)

// Body is what a file's rows of data have in common. The zero value finds no remarks.
type Body struct {
	// Numbers marks the columns that hold nothing but numbers.
	Numbers []bool
	// Usual has the signs that are usual in the first column, and so tell nothing.
	Usual signs
}

func (b Body) startsWithNumbers() bool { return len(b.Numbers) > 1 && b.Numbers[0] }

// signs is a set of the ways in which the start of a row can look like a remark.
type signs uint8

const (
	startsWithText signs = 1 << iota // among dates, say
	startsWithMark                   // *rounded
	hasLabel                         // Source: a survey, or 1) provisional
	isSentence                       // unlike a long name, it has mostly small letters
	belowBlankRow
	headsNote // Source, Last updated
)

func signsOf(row record) (found signs) {
	cell := row.cells[0]
	if first, _ := utf8.DecodeRuneInString(cell); strings.ContainsRune("*†‡§©※¹([", first) {
		found |= startsWithMark
	} else if !unicode.IsDigit(first) {
		found |= startsWithText
	}
	words, small := 0, 0
	for word := range strings.FieldsSeq(cell) {
		words++
		if first, _ := utf8.DecodeRuneInString(word); unicode.IsLower(first) {
			small++
		}
		if hasSuffix(word, ":") || strings.Contains(word, "：") || words == 1 && hasSuffix(word, ")") {
			found |= hasLabel
		}
	}
	if words > 2 && 2*small > words {
		found |= isSentence
	}
	if row.apart {
		found |= belowBlankRow
	}
	if table.StartsNote(row.firstFilled()) {
		found |= headsNote
	}
	return found
}

// usualSigns returns the signs that a fifth of the first cells have, or any that stands alone. One cell shows that a column holds text, or words such as Source.
func usualSigns(rows []record) (usual signs) {
	var counts [8]int
	cells := 0
	for i, row := range rows {
		alone := standsAlone(row.cells)
		if row.cells[0] == "" || i >= trialRows && !alone {
			continue
		}
		found := signsOf(row)
		cells++
		if usual |= found & (startsWithText | headsNote); alone {
			usual |= found
		}
		for bit := range counts {
			counts[bit] += int(found >> bit & 1)
		}
	}
	for bit, n := range counts {
		if 5*n >= cells || cells < 2 {
			usual |= 1 << bit
		}
	}
	return usual
}

// observeData observes the rows that are data, and notes the remarks at their ends. The file's end is left to a task unless it is in the sample.
func (s *sample) observeData(rows []record) error {
	head, foot := 0, 0
	if s.layout.Header {
		head = fringe(rows, len(rows)-2)
	}
	var below []record
	if s.whole {
		below = slices.Clone(rows[head:])
		slices.Reverse(below)
		foot = footOf(below, len(below)-2)
	}
	inner := rows[head : len(rows)-foot]
	s.observe(inner)
	body := Body{Usual: usualSigns(inner)}
	for c, t := range s.columns {
		for i := 0; c == 0 && t.numeric() && t[words] > 0 && i < len(inner); i++ {
			if len(s.columns) > 1 && isFootnote(inner[i].cells) {
				t[words]--
			}
		}
		body.Numbers = append(body.Numbers, t[words] == 0 && t.numbers() >= max(head, foot, 1) && 2*t[decorated] < t.numbers())
	}
	units := Body{body.Numbers, ^signs(0)}.remarks(rows[:head], "a row of units") // they show only in columns of numbers
	if units == nil && s.layout.Header && continuesHeader(s.layout.Names, rows) {
		units = []Fault{{Offset: int64(rows[0].start), MayBeData: true, Why: "the row seems to be a second row of the header; merge it into the first"}}
	}
	footnotes := body.remarks(below[:foot], "a footnote")
	s.observe(slices.Concat(rows[min(len(units), head):head], below[len(footnotes):foot]))
	totals, err := s.findTotals(rows[len(units) : len(rows)-len(footnotes)])
	body.Numbers = slices.Clone(body.Numbers[:min(len(body.Numbers), footColumns)])
	s.source.Body, s.source.Remarks = body, slices.Concat(units, footnotes, totals)
	if !s.whole {
		s.source.Foot = footSize
	}
	return err
}

// footnotes finds those, and rows of means, among the rows that start in a file's last footSize bytes. The text runs from a row at the offset to the file's end.
func (b Body) footnotes(l *Layout, text string, offset int64) []Fault {
	d, start := &l.Dialect, 0
	if len(text) > footSize {
		start, _ = d.frame(text, len(text)-footSize, true) // a fault is met again, and reported, in reading
	}
	rows, _ := d.records(text, start, len(text))
	slices.Reverse(rows)
	found := b.remarks(rows[:footOf(rows, len(rows))], "a footnote")
	if !l.Graph.Edges { // a node may have any name
		found = append(found, meansAtFoot(rows[len(found):])...)
	}
	for i := range found {
		found[i].Offset += offset
	}
	return found
}

// fringe returns how many rows, at most so many, lie beyond the first number. They run from one end of a table inwards.
// In a table of text, it counts the rows that stand alone.
func fringe(rows []record, most int) int {
	most = max(min(most, maxTitles), 0)
	if n := slices.IndexFunc(rows[:min(most+1, len(rows))], func(row record) bool { return hasNumber(row.cells) }); n >= 0 {
		return n
	}
	n := 0
	for n < most && standsAlone(rows[n].cells) {
		n++
	}
	return n
}

// footOf is fringe for a table's end. A note may hold a number, such as a year or its own, so the
// foot also takes in the short rows up to a note's heading.
func footOf(rows []record, most int) int {
	foot := fringe(rows, most)
	for i, end := foot, min(most, foot+maxNotes); i < end && rows[i].cells[len(rows[i].cells)-1] == ""; i++ {
		if table.StartsNote(rows[i].firstFilled()) {
			foot = i + 1
		}
	}
	return foot
}

// remarks returns a fault for each row of a fringe up to the innermost remark, since no data lies beyond one.
func (b Body) remarks(fringe []record, what string) (faults []Fault) {
	for _, row := range slices.Backward(fringe) {
		c := b.strangeCell(row)
		if row.marked {
			faults = nil
		} else if c >= 0 || faults != nil {
			fault := b.remark(row.cells, max(c, 0), what)
			fault.Offset = int64(row.start)
			faults = append(faults, fault)
		}
	}
	return faults
}

// strangeCell returns the column that shows a row to be a remark, or -1.
func (b Body) strangeCell(row record) int {
	var found []int
	hasName, hasGap := slices.ContainsFunc(row.cells, isName), false
	for c, cell := range row.cells[:min(len(row.cells), len(b.Numbers))] {
		if b.Numbers[c] && (isName(cell) || cell == "-" && !hasName) { // beside a name, a dash is a missing value and not "no unit"
			found = append(found, c)
		}
		hasGap = hasGap || b.Numbers[c] && !classifyValue(cell).numeric()
	}
	switch {
	case hasGap && len(b.Numbers) > 1 && signsOf(row)&^b.Usual&headsNote != 0:
		return min(slices.Index(row.cells, row.firstFilled()), len(b.Numbers)-1)
	case hasNumber(row.cells):
	case len(found) > 1, len(found) == 1 && strings.Contains(row.cells[found[0]], " "):
		return found[0]
	case len(b.Numbers) < 2:
	case len(found) == 1: // one word may be data: "unknown" after a name, or a code such as X or A17 before one
		before, cell, after := row.cells[:found[0]], row.cells[found[0]], row.cells[found[0]+1:]
		isCode := len(cell) < 3 || strings.ContainsFunc(cell, unicode.IsDigit)
		if row.cells[0] == "" && b.Numbers[0] || !slices.ContainsFunc(before, isWords) && (!isCode || !slices.ContainsFunc(after, isWords)) {
			return found[0]
		}
	case standsAlone(row.cells) && isWords(row.cells[0]) && signsOf(row)&^b.Usual != 0:
		return 0
	}
	return -1
}

func (b Body) remark(cells []string, c int, what string) Fault {
	why := "is unlike the cells of the other rows, and its row has no number"
	if hasNumber(cells) {
		why = "is in or below a note at the table's end"
	} else if b.Numbers[c] {
		why = "stands in a column of numbers, and its row has none"
	}
	return Fault{Column: c + 1, MayBeData: true, Why: fmt.Sprintf("%s %s, so it seems to be %s; delete it", table.Show(cells[c]), why, what)}
}

// standsAlone reports whether a row has nothing but its first cell, or that is a label such as "Source:".
func standsAlone(cells []string) bool {
	return len(trimEmpty(cells)) == 1 || strings.HasSuffix(cells[0], ":")
}

// isName reports whether a cell holds words, and not just the marks by which statistical offices show a gap, such as ".." or ":".
func isName(cell string) bool { return isWords(cell) && strings.Trim(cell, ".:*…–—") != "" }

func hasNumber(cells []string) bool {
	return slices.ContainsFunc(cells, func(cell string) bool { return classify(cell) > missing && !isWords(cell) })
}

// isFootnote reports whether a row can only be a footnote, wherever it stands, given that the first column holds numbers.
// A code such as A17 is no phrase.
func isFootnote(cells []string) bool {
	return standsAlone(cells) && mayBePhrase(cells[0]) && classifyValue(cells[0]) == words && !hasNumber(cells[1:])
}

func mayBePhrase(cell string) bool {
	for _, c := range []byte(cell) {
		if c == ' ' || c == ':' || c == '*' {
			return true
		}
	}
	return false
}
