package input

import (
	"context"
	"fmt"
	"math/bits"
	"slices"
	"strings"
	"sync"

	"github.com/whorl-mr/whorl/internal/table"
)

// cutter cuts rows of delimited text into a batch's columns.
type cutter struct {
	*batch
	// texts has room for the cells of each column that is needed, and is nil for the others.
	texts [][]string
	// least is the fewest cells that a row may have.
	least int
	// header is the table's, if a row that repeats it can be told from data.
	header []string
	// body is the Source's, and numbersFirst says that its first column holds numbers.
	body         Body
	numbersFirst bool
	cells        []string
	// keepsNulls says that a row of bare separators is a row of nulls. If not, blank counts those.
	keepsNulls bool
	blank      *int
	// firstRows returns what a row with a label of totals is compared with. It is nil if all rows are data.
	firstRows func() (*firstRows, error)
}

func (r *Reader) delimitedBatches(ctx context.Context, p piece, q request, b *batch, deliver func() error) error {
	l, source := b.layout, r.Plan.Sources[p.file]
	from, err := r.rowBefore(ctx, &l.Dialect, p)
	if err != nil {
		return err
	}
	needed := q.stored(l)
	room := rowsPerBatch(len(needed))
	c := cutter{batch: b, texts: make([][]string, l.Width), least: l.Width, body: source.Body, numbersFirst: source.Body.startsWithNumbers()}
	c.keepsNulls, c.blank = r.Plan.NullRows, &r.Blank
	if !r.Plan.AllRows {
		c.firstRows = sync.OnceValues(func() (*firstRows, error) { return r.readFirstRows(ctx, p) })
	}
	if l.Graph.Edges {
		c.least = slices.Max(append(needed, 0)) + 1
	}
	if l.headerMark() >= 0 {
		c.header = l.Names[:l.Width]
	}
	var escaped []int
	if d := &l.Dialect; d.MayBeDump || d.Backslash && !d.Quotes {
		escaped = (&request{columns: slices.Concat(l.Use, l.Keep)}).stored(l)
	}
	// Most splits of numbers are read by quick alone, and a wide table's columns take long to make.
	makeColumns := sync.OnceFunc(func() {
		b.places, c.texts[0] = make([]int, room), make([]string, room)
		for _, s := range needed {
			c.texts[s], b.Columns[s] = make([]string, room), &table.Column{Type: table.Type{Kind: table.Untyped}, Style: l.Style, NullNA: l.Dialect.Quoting >= quotesText}
		}
	})
	sc, remarks := scan{frame: l.Dialect.frame, from: from, reuse: !q.keep}, source.Remarks
	if source.Foot > 0 && p.end == r.Files[p.file].Size {
		sc.foot = func(text string, offset int64) {
			remarks = slices.Concat(remarks, c.body.footnotes(l, text, offset))
		}
	}
	return r.blocks(ctx, p, sc, func(block []byte) error {
		for i := 0; i < len(block); {
			limit := room
			if q.quick != nil {
				end := len(block)
				for _, remark := range remarks { // quick would take one whose chosen cells are numbers
					if at := remark.Offset - r.base; at >= int64(i) && at < int64(end) {
						end = int(at)
					}
				}
				next, err := q.quick(block[:end], i)
				if err != nil || next == len(block) {
					return err
				}
				if next > i { // most rows are plain, so go back soon
					i, limit = next, min(room, 4)
				}
			}
			makeColumns()
			for _, s := range needed {
				b.Columns[s].Quoted = b.Columns[s].Quoted[:0]
			}
			next, err := c.cut(block, i, limit)
			if err != nil {
				return err
			}
			b.text, i = view(block[i:next]), next
			for _, remark := range remarks {
				if row := slices.Index(b.places[:b.Rows], int(remark.Offset-r.base)); row >= 0 {
					b.faults[row] = remark
				}
			}
			for _, s := range needed {
				b.Columns[s].Len, b.Columns[s].Texts = b.Rows, c.texts[s][:b.Rows]
			}
			for _, s := range escaped {
				c.unescapeDump(s)
			}
			if err := deliver(); err != nil {
				return err
			}
		}
		return nil
	})
}

// headerMark returns a column whose name tells a repeated header from data, or -1: a word, or the gap above pandas' index.
func (l *Layout) headerMark() int {
	if !l.Header || l.Width < 2 {
		return -1
	}
	if c := slices.IndexFunc(l.Names[:l.Width], isWords); c >= 0 || l.Names[0] != "" {
		return c
	}
	return 0
}

// cut fills the batch with up to limit rows from block[i:], and returns where the next starts.
func (c *cutter) cut(block []byte, i, limit int) (int, error) {
	for c.Rows = 0; ; {
		i = c.cutPlainRows(block, i, limit)
		if i == len(block) || c.Rows == limit {
			return i, nil
		}
		text := view(block[i:])
		text = text[:c.layout.Dialect.row(text, false).n]
		c.places[c.Rows], i = i, i+len(text)
		if err := c.cutRow(text); err != nil {
			return i, err
		}
	}
}

// cutRow adds any row, unless it is blank or a comment.
func (c *cutter) cutRow(text string) error {
	l, d := c.layout, &c.layout.Dialect
	if d.isComment(text) {
		return nil
	}
	c.cells = d.split(c.cells[:0], text)
	blank := d.isBlank(c.cells, text)
	switch filled := len(trimEmpty(c.cells)); {
	case blank && len(c.cells) != l.Width:
		return nil
	case blank && !c.keepsNulls:
		*c.blank++
		return nil
	case filled > table.MaxColumns:
		c.reject(c.Rows, -1, fmt.Sprintf("the row has more than %d columns, which is the limit; check that it has its line breaks", table.MaxColumns))
	case l.Width == 1 && filled == 2 && d.Separator == ',' && classify(trimBlanks(text)).numeric():
		c.reject(c.Rows, -1, fmt.Sprintf("the row has 2 columns, not 1: %s; if that is one number, pass --decimal ','", table.Show(trimBlanks(text))))
	case len(c.cells) < c.least || filled > l.Width && !l.Graph.Ragged:
		c.reject(c.Rows, -1, fmt.Sprintf("the row has %s, not %d: %s", plural(len(c.cells), "column"), l.Width, table.Show(trimBlanks(text))))
	case c.header != nil && (c.cells[0] == c.header[0] || hasPrefix(text, bom)) && len(c.cells) >= l.Width && slices.Equal(c.cells[1:l.Width], c.header[1:]):
		c.reject(c.Rows, -1, "the row repeats the header, as when files are joined with cat; delete it, or give the files one by one")
	case c.numbersFirst && isFootnote(c.cells) && !d.marksData(text):
		c.faults[c.Rows] = c.body.remark(c.cells, 0, "a footnote")
	case d.Quotes && strings.Contains(text, `"`) && slices.ContainsFunc(c.cells, mayBeNull):
		c.markQuoted(d.fields(nil, text))
	}
	c.cells = append(c.cells, make([]string, max(l.Width-len(c.cells), 0))...)
	if label := slices.IndexFunc(c.cells[:l.Width], table.IsTotalsLabel); label >= 0 && c.firstRows != nil && !d.marksData(text) {
		first, err := c.firstRows()
		if err != nil {
			return err
		}
		if _, bad := c.faults[c.Rows]; !bad && first.dwarfedBy(c.cells, label) {
			c.faults[c.Rows] = Fault{Why: whyTotals(table.Show(c.cells[label])), MayBeData: true}
		}
	}
	for column, out := range c.texts {
		if out != nil {
			out[c.Rows] = c.cells[column]
		}
	}
	c.Rows++
	return nil
}

func mayBeNull(cell string) bool { return cell == "" || table.IsNullWord(cell) }

// markQuoted notes the cells whose quotes make them text and no null, such as "" and "NA". But writers
// also put "" in the first cell of a row of nulls, since readers would skip such a row as blank.
func (c *cutter) markQuoted(fields []string) {
	emptyIsNull := c.layout.Dialect.Quoting == quotesAll || len(trimEmpty(fields)) == 1
	for i, column := range c.Columns[:min(len(fields), len(c.Columns))] {
		if column != nil && hasPrefix(fields[i], `"`) && (table.IsNullWord(c.cells[i]) || c.cells[i] == "" && !emptyIsNull) {
			column.Quoted = append(column.Quoted, c.Rows)
		}
	}
}

// cutPlainRows is cut for rows of the table's width whose cells need no trimming or unescaping.
func (c *cutter) cutPlainRows(block []byte, start, limit int) int {
	b, text, d := block[:len(block)+padding], view(block), &c.layout.Dialect
	separator, other, lowest := d.Separator, d.Separator, uint64('\r'+1)*each
	if separator == blanks {
		other, lowest = '\t', (' '+1)*each
	}
	separators, last, firstName := uint64(separator)*each, len(c.texts)-1, ""
	if c.header != nil {
		firstName = c.header[0]
	}
	for row := c.Rows; row < limit && start < len(text); row++ {
		i := start
		if b[i] == '#' || b[i] == '%' || b[i] == bom[0] {
			break
		}
		for column, out := range c.texts {
			from, to := i, i
			if b[i] == '"' {
				n := strings.IndexByte(text[i+1:], '"')
				from, to = i+1, i+1+n
				if n < 0 || n == 0 && d.Quoting != quotesAll || !d.Quotes || table.IsNullWord(text[from:to]) || strings.IndexByte(text[from:to], '\n') >= 0 {
					return start
				} else if d.Backslash && strings.IndexByte(text[from:to], '\\') >= 0 {
					return start
				}
				i = to + 1
			} else {
				for n := 8; n == 8; to += n { // find a separator or a control character, eight bytes at a time
					w := word(b, to)
					n = bits.TrailingZeros64(((w-lowest)|(w^separators-each))&^w&(0x80*each)) >> 3
				}
				i = to
				if to == from && separator == blanks || to > from && (b[from] == ' ' || b[to-1] == ' ') {
					return start
				}
			}
			if table.MayBeTotalsLabel(word(b, from)) && table.IsTotalsLabel(text[from:to]) {
				return start
			}
			if out != nil {
				out[row] = text[from:to]
			}
			if column == last && b[i] == '\r' {
				i++
			}
			if stop := b[i]; column == last && stop != '\n' || column < last && stop != separator && stop != other {
				return start
			}
			i++
		}
		first := c.texts[0][row]
		if first == "" || first == firstName {
			break
		}
		// A footnote's label ends in a colon, or else its row ends in an empty cell.
		if c.numbersFirst && (first[len(first)-1] == ':' || b[i-2] == separator || b[i-2] <= '"') && mayBePhrase(first) {
			break
		}
		c.places[row], c.Rows, start = start, row+1, i
	}
	return start
}
