package input

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/whorl-mr/whorl/internal/table"
)

const (
	// blanks as a separator stands for any run of spaces and tabs.
	blanks = ' '
	// A row that spans several lines is bounded, which lets a task tell whether its
	// split starts inside quotes. The bound is wider where a file's start shows such rows.
	maxSpan, maxSeenSpan = 1 << 20, 16 << 20
)

// Dialect is how a table's text is cut into rows and cells.
//
// A quote opens a field only at the field's start; elsewhere it is text. So
// every text can be framed, and two framings that reach the same row agree from there on.
type Dialect struct {
	Separator byte
	// Quotes lets fields be quoted, and Backslash lets \" stand for a quote inside them, as "" does.
	// Without Quotes, a backslash escapes in every cell, as in the dumps of PostgreSQL and MySQL.
	Quotes, Backslash bool
	// Guessed says that neither the user nor the file's first rows have settled Backslash, so later rows must bear it out.
	Guessed bool
	// MayBeDump says that the file writes nulls as such dumps do, so that only the user can say what a backslash means.
	MayBeDump bool
	Quoting   Quoting
	// Width, unless 0, is the table's. Quotes must not join lines that each have so many cells.
	Width int
	// Span is the most bytes of a row with quoted line breaks. With 0, every line is a row.
	Span int
	// Marks lists the characters that may start a comment.
	Marks string
	// Fits, unless 0, makes a row of a line such as "#go,bob", which has a word right after its mark and so many cells.
	Fits int
}

func (d *Dialect) isComment(text string) bool {
	emptyFirst := d.Separator == '\t' && hasPrefix(text, "\t")
	text = strings.TrimLeft(text, " \t")
	switch {
	case text == "" || strings.IndexByte(d.Marks, text[0]) < 0 || table.IsSpreadsheetError(text) || isPercentEncoded(text):
		return false
	case emptyFirst: // as in pandas' header above an index, unless it is an indented phrase
		line, _, _ := strings.Cut(text, "\n")
		return strings.HasPrefix(line[1:], " ") && !strings.Contains(line, "\t")
	case d.Fits == 0 || len(text) == 1 || d.pads(text[1]) || text[1] == text[0] || text[1] == '\r' || text[1] == '\n':
		return true
	}
	line, _, _ := strings.Cut(text, "\n")
	cells := d.split(nil, line)
	goesOn := d.Span > 0 && len(cells) > 1 && hasPrefix(cells[len(cells)-1], `"`) // in quotes, on the next line
	return !goesOn && (len(cells) < d.Fits || len(trimEmpty(cells)) > d.Fits)
}

func isPercentEncoded(text string) bool {
	return len(text) >= 3 && text[0] == '%' && strings.Trim(text[1:3], "0123456789ABCDEF") == ""
}

// pads reports whether c may stand around a field without being part of it.
func (d *Dialect) pads(c byte) bool { return c == ' ' || c == '\t' && d.Separator != '\t' }

// opens reports whether the quote after this much of a row starts a field.
func (d *Dialect) opens(before string) bool {
	i := len(before)
	for i > 0 && d.pads(before[i-1]) {
		i--
	}
	return i == 0 || before[i-1] == d.Separator || d.Separator == blanks && i < len(before)
}

// closes reports whether a field may end where rest begins.
func (d *Dialect) closes(rest string) bool {
	i := 0
	for i < len(rest) && d.pads(rest[i]) {
		i++
	}
	return i == len(rest) || rest[i] == d.Separator || rest[i] == '\r' || rest[i] == '\n' || d.Separator == blanks && i > 0
}

// closing returns the index of the quote that ends the field whose content starts at i, or -1.
func (d *Dialect) closing(text string, i int) int {
	for {
		n := strings.IndexByte(text[i:], '"')
		if n < 0 {
			return -1
		}
		escaped := d.Backslash && (n-len(strings.TrimRight(text[i:i+n], `\`)))%2 == 1
		i += n + 1
		switch {
		case escaped:
		case i < len(text) && text[i] == '"':
			i++
		default:
			return i - 1
		}
	}
}

// rowEnd describes the row that starts a text.
type rowEnd struct {
	// n is the row's length with its line break, and 0 if the text ends first.
	n int
	// spans says that it holds a quoted line break, and stray that text follows that field's quote.
	spans, stray bool
}

// row finds the end of text's first row. With quoted, the text starts after a line break inside quotes.
func (d *Dialect) row(text string, quoted bool) rowEnd {
	end := rowEnd{spans: quoted}
	i, eol := 0, strings.IndexByte(text, '\n')
	if !quoted && (d.Span == 0 || d.isComment(text)) {
		return rowEnd{n: eol + 1}
	}
	for eol >= 0 {
		if !quoted {
			n := strings.IndexByte(text[i:eol], '"')
			if n < 0 {
				end.n = eol + 1
				break
			}
			i += n + 1
			if !d.opens(text[:i-1]) {
				continue
			}
		}
		quoted, i = false, d.closing(text, i)+1
		if i == 0 {
			end.spans = true
			break
		}
		if i > eol {
			end.spans, end.stray = true, end.stray || !d.closes(text[i:])
			eol = strings.IndexByte(text[i:], '\n')
			if eol >= 0 {
				eol += i
			}
		}
	}
	return end
}

// tooLong reports whether the row that starts a text of the given length is past the bound.
func (d *Dialect) tooLong(end rowEnd, length int) bool {
	return end.spans && (end.n > d.Span || end.n == 0 && length > d.Span)
}

const quoteAdvice = "; if quotes in this file are ordinary text, pass --no-quotes"

func (d *Dialect) frame(text string, limit int, eof bool) (int, *framingError) {
	quoted := strings.IndexByte(text, '"') >= 0
	doubtful := quoted && d.Guessed && strings.IndexByte(text, '\\') >= 0
	if !quoted || d.Span == 0 && !doubtful {
		return frameLines(text, limit, eof)
	}
	i := 0
	for i < limit && i < len(text) {
		switch end := d.row(text[i:], false); {
		case end.n == 0 && !eof && !d.tooLong(end, len(text)-i) && !end.stray:
			return i, nil
		case doubtful && d.beliesGuess(text[i:], end.n):
			return 0, &framingError{i, d.escapeAdvice()}
		case d.tooLong(end, len(text)-i):
			return 0, &framingError{i, fmt.Sprintf("a quote is not closed within %d MiB, the limit of a row with line breaks", d.Span>>20) + quoteAdvice}
		case end.stray, end.n == 0:
			return 0, &framingError{i, "a quote is not closed" + quoteAdvice}
		case end.spans && d.swallowsRows(text[i:i+end.n]):
			return 0, &framingError{i, "a quoted cell runs over lines that each look like a whole row" + quoteAdvice + ", or else --escape quote"}
		default:
			i += end.n
		}
	}
	return i, nil
}

// settle returns the start of a row in text, which starts anywhere in a file,
// or -1 if the text does not show one for certain.
//
// After a line break a row starts, or a quoted field goes on. Both readings are
// followed until they meet, or one has a row past the bound. If the true reading
// is the one past it, the task that owns that row fails the job.
func (d *Dialect) settle(text string) int {
	start := strings.IndexByte(text, '\n') + 1
	if start == 0 {
		return -1
	}
	at, ended := [2]int{start, start}, [2]bool{}
	for h, quoted := 1, true; ; quoted = false {
		end := d.row(text[at[h]:], quoted)
		if d.tooLong(end, len(text)-at[h]) {
			if other := at[1-h]; h == 1 || other > start {
				return other
			}
			return -1
		}
		at[h], ended[h] = at[h]+end.n, end.n == 0
		if at[0] == at[1] && at[1] > start {
			return at[0]
		}
		if ended[0] && ended[1] {
			return -1
		}
		h = 0
		if ended[0] || !ended[1] && at[1] < at[0] {
			h = 1
		}
	}
}

// lookBacks holds rowBefore's buffers. Without quotes it reads a megabyte, and clearing a fresh one costs as much again.
var lookBacks = sync.Pool{New: func() any { return new([]byte) }}

// rowBefore returns an offset from which framing is right by the piece's start.
// It looks back only as far as it must.
func (r *Reader) rowBefore(ctx context.Context, d *Dialect, p piece) (int64, error) {
	if d.Span == 0 {
		return p.start - 1, nil
	}
	first := r.Plan.Sources[p.file].Start
	buf := lookBacks.Get().(*[]byte)
	defer lookBacks.Put(buf)
	quotes := true
	for _, back := range []int{overrun, peekSize, d.Span + peekSize, 2*d.Span + maxSeenSpan} {
		from := p.start - int64(back)
		if !quotes && back < d.Span { // most likely only the bound will settle it
			continue
		} else if from <= first {
			break
		}
		*buf = slices.Grow((*buf)[:0], back)
		window, err := r.Files[p.file].readAt(ctx, r.Store, (*buf)[:back], from)
		if err != nil {
			return 0, err
		}
		if i := d.settle(view(window)); i >= 0 {
			n, _ := d.frame(view(window[i:]), back, false) // a fault is met again, and reported, in reading
			return from + int64(i+n), nil
		}
		quotes = strings.Contains(view(window), `"`)
	}
	return first, nil
}

// split appends the cells of a row.
func (d *Dialect) split(cells []string, row string) []string {
	cells = d.fields(cells, row)
	for i, field := range cells {
		cells[i] = d.unquote(field)
	}
	return cells
}

// fields appends the cells of a row with their quotes, but without the blanks around them.
// What lies past the limit on columns is one cell, so that a row of commas takes no more memory than any other.
func (d *Dialect) fields(cells []string, row string) []string {
	row = strings.TrimRight(row, "\r\n")
	for {
		for row != "" && d.pads(row[0]) {
			row = row[1:]
		}
		if row == "" && d.Separator == blanks {
			return cells
		}
		closing := -1
		if d.Quotes && row != "" && row[0] == '"' {
			closing = d.closing(row, 1)
		}
		end := closing + 1
		if n := d.separator(row[end:]); n >= 0 {
			end += n
		} else {
			end = len(row)
		}
		cells = append(cells, trimBlanks(row[:end]))
		if end == len(row) {
			return cells
		}
		row = row[end+1:]
		if len(cells) == table.MaxColumns {
			return append(cells, strings.Trim(row, " \t"+string(rune(d.Separator))))
		}
	}
}

func (d *Dialect) separator(text string) int {
	if d.Separator != blanks {
		return strings.IndexByte(text, d.Separator)
	}
	for i := range len(text) {
		if text[i] == ' ' || text[i] == '\t' {
			return i
		}
	}
	return -1
}

var unescaper = strings.NewReplacer(`""`, `"`, `\"`, `"`, `\\`, `\`, "\\\n", "\n")

func (d *Dialect) unquote(field string) string {
	last := len(field) - 1
	switch {
	case !d.Quotes || last < 1 || field[0] != '"' || d.closing(field, 1) != last:
		return field
	case d.Backslash:
		return unescaper.Replace(field[1:last])
	}
	return strings.ReplaceAll(field[1:last], `""`, `"`)
}

// isBlank reports whether a row is no data. Quotes mark a row of empty cells as data, unless all cells have them.
func (d *Dialect) isBlank(cells []string, row string) bool {
	if len(trimEmpty(cells)) > 0 {
		return false
	}
	quotes := strings.Count(row, `"`)
	return quotes == 0 || d.Quoting == quotesAll && quotes > 2
}

// trimEmpty drops a row's trailing empty cells; nothing is left of a blank row.
func trimEmpty(cells []string) []string {
	for len(cells) > 0 && cells[len(cells)-1] == "" {
		cells = cells[:len(cells)-1]
	}
	return cells
}
