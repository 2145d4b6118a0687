package input

import (
	"slices"
	"strings"

	"github.com/whorl-mr/whorl/internal/table"
)

// This file parses plain rows of numbers straight into a Matrix, in one pass over
// their bytes. It declines any row that needs a decision, which then goes by way of a batch.

// The roles of a column that is not chosen; that of a chosen one is its place in a row.
const (
	unused = -1 - iota
	// watched columns were left out for having no numbers, which later rows may belie.
	watched
)

// run is some neighbouring columns: chosen ones that are neighbours in the result too, or one other.
type run struct {
	role, length int
	// mark is the column's name, if that is how a repeated header shows. Its other names may all be numbers, such as years.
	mark *string
}

// runs describes a row to quickRow, and is nil if no row can be read that way.
func (l *Layout) runs() []run {
	if l.Format != Delimited || len(l.Keep)+len(l.Weight)+len(l.Booleans) > 0 || l.Dialect.Separator == l.Style.Point() || slices.Max(l.Use) >= l.Width {
		return nil
	}
	roles := slices.Repeat([]int{unused}, l.Width)
	for _, c := range slices.Concat(l.Empty, l.Text) {
		if c >= 0 && c < l.Width {
			roles[c] = watched
		}
	}
	for i, c := range l.Use {
		if roles[c] != unused {
			return nil
		}
		roles[c] = i
	}
	var runs []run
	mark := l.headerMark()
	for c, role := range roles {
		if role > 0 && c > 0 && roles[c-1] == role-1 && !l.Padded {
			runs[len(runs)-1].length++
		} else {
			runs = append(runs, run{role: role, length: 1})
		}
		if c == mark {
			runs[len(runs)-1].mark = &l.Names[c]
		}
	}
	return runs
}

// quick takes the plain rows from block[start:], and returns where the first other row starts.
func (b *builder) quick(block []byte, start int) (int, error) {
	text := block[:len(block)+padding]
	for start < len(block) {
		if len(b.m.Data)+b.m.Cols > cap(b.m.Data) {
			b.at = start
			if err := reserve(b, &b.m.Data, 1); err != nil {
				return start, err
			}
		}
		n := len(b.m.Data)
		next := b.quickRow(text, start, b.m.Data[n:n+b.m.Cols])
		if next < 0 {
			break
		}
		start = next
		b.Rows++
		if b.sampler == nil || b.sampler.draw() {
			b.m.Data = b.m.Data[:n+b.m.Cols]
			b.m.Rows++
		}
	}
	return start, b.probeDone()
}

// quickRow returns where the next row starts, or -1 if anything in this one needs a closer look.
func (b *builder) quickRow(text []byte, i int, row []float64) int {
	separator, point, last := b.l.Dialect.Separator, b.l.Style.Point(), len(b.runs)-1
	if b.l.Style.Unsure {
		point = '0' // which follows no digits, so any mark gets a closer look
	}
	for c, run := range b.runs {
		for text[i] == ' ' {
			i++
		}
		if run.role >= 0 {
			i = table.ScanNumbers(text, i, row[run.role:run.role+run.length], separator, point)
		} else {
			i = b.passCell(text, i, run)
		}
		if i < 0 || c < last && text[i] != separator {
			return -1
		}
		i++
	}
	for i--; text[i] == separator || text[i] == ' '; {
		i++
	}
	if text[i] == '\r' {
		i++
	}
	if text[i] != '\n' {
		return -1
	}
	return i + 1
}

// passCell returns the end of a cell that is not chosen, or -1.
func (b *builder) passCell(text []byte, start int, column run) int {
	i, separator := start, b.l.Dialect.Separator
	for c := text[i]; c != separator && c != '\n' && c != '\r'; c = text[i] {
		i++
		if c == '"' || c == '\t' || c == '#' {
			return -1
		}
	}
	if i == start && separator == blanks || table.MayBeTotalsLabel(word(text, start)) && table.IsTotalsLabel(trimBlanks(view(text[start:i]))) {
		return -1
	}
	if column.mark != nil && strings.TrimRight(strings.TrimPrefix(view(text[start:i]), bom), " ") == *column.mark {
		return -1
	}
	if column.role == watched && text[start] <= '9' {
		if x := [1]float64{}; table.ScanNumbers(text, start, x[:], separator, b.l.Style.Point()) == i {
			return -1
		}
	}
	return i
}
