package input

import (
	"bufio"
	"bytes"
	"io"
	"math/big"
	"slices"
	"strconv"

	"github.com/google/uuid"
	"github.com/parquet-go/parquet-go/deprecated"
	"github.com/parquet-go/parquet-go/format"
	"github.com/x448/float16"

	"github.com/whorl-mr/whorl/internal/table"
)

// leafReader reads whole rows of one column chunk, wherever its pages end.
type leafReader struct {
	pageReader
	// at is the next entry of the page, and value the next of its values.
	at, value int

	// The rows in hand have so many entries, with these levels. Starts has each row's first, if the leaf is repeated.
	entries    int
	reps, defs []byte
	starts     []int
	// out holds their values, without gaps for nulls until column is called.
	out table.Column
}

// open starts on a chunk, with the buffers of the last one.
func (l *leafReader) open(f *parquetFile, n *node, chunk *format.ColumnMetaData, buffer int) {
	start := chunk.DataPageOffset
	if at := chunk.DictionaryPageOffset; at > 0 && at < start {
		start = at
	}
	buffer = int(min(int64(buffer), chunk.TotalCompressedSize))
	if l.src == nil || l.src.Size() < buffer {
		l.src = bufio.NewReaderSize(nil, buffer+buffer/8) // the next chunk may be a little larger
	}
	l.chunk = chunkReader{SectionReader: io.NewSectionReader(f, start, chunk.TotalCompressedSize)}
	l.src.Reset(&l.chunk)
	l.file, l.node, l.codec, l.left, l.count, l.at = f, n, chunk.Codec, chunk.NumValues, 0, 0
}

// skip passes over the first rows, without decoding the pages that it can count.
func (l *leafReader) skip(rows int64, step int) error {
	if entries := rows * int64(l.node.perRow); entries > 0 {
		passed, err := l.nextPage(entries)
		if err == nil {
			l.at = int(entries - passed)
			l.value = l.present(0, l.at)
		}
		return err
	}
	for ; rows > 0; rows -= int64(step) {
		if err := l.read(int(min(rows, int64(step)))); err != nil {
			return err
		}
	}
	return nil
}

// read takes the next rows in hand.
func (l *leafReader) read(rows int) error {
	o := &l.out
	*o = table.Column{Ints: o.Ints[:0], Float32s: o.Float32s[:0], Float64s: o.Float64s[:0], Texts: o.Texts[:0], Null: o.Null[:0]}
	o.Interned, l.entries, l.reps, l.defs, l.starts = l.node.Kind == table.Text, 0, l.reps[:0], l.defs[:0], l.starts[:0]
	for {
		end := min(l.at+rows, l.count)
		if l.node.rep > 0 {
			end, rows = l.findRows(rows)
		} else {
			rows -= end - l.at
		}
		l.take(end, rows == 0 && l.entries == 0)
		if rows == 0 && (end < l.count || l.node.rep == 0 || l.left == 0) { // a list may go on in the next page
			return nil
		}
		if _, err := l.nextPage(0); err != nil {
			return err
		}
		l.at, l.value = 0, 0
	}
}

// findRows returns where some rows of a repeated leaf end in this page, and how many of them start later.
func (l *leafReader) findRows(rows int) (end, later int) {
	for end = l.at; ; rows, end = rows-1, end+1 {
		n := bytes.IndexByte(l.pageReps[end:l.count], 0)
		if n < 0 {
			return l.count, rows
		}
		end += n
		if rows == 0 {
			return end, 0
		}
		l.starts = append(l.starts, l.entries+end-l.at)
		if l.starts[0] > 0 {
			panic("a column starts inside a row")
		}
	}
}

// take moves the page's entries up to end into the rows in hand. Whole says that they are all of those.
func (l *leafReader) take(end int, whole bool) {
	if l.node.rep > 0 {
		l.reps = append(l.reps, l.pageReps[l.at:end]...)
	}
	if l.node.def > 0 {
		l.defs = append(l.defs, l.pageDefs[l.at:end]...)
	}
	from, to, o := l.value, l.value+l.present(l.at, end), &l.out
	l.entries, l.at, l.value, o.Len = l.entries+end-l.at, end, to, o.Len+to-from
	switch {
	case from == to:
	case l.indexed && whole && l.node.forFiller && o.Len == l.entries:
		o.Dictionary, o.Indices = l.dictionary, l.indices[from:to]
	case l.indexed:
		o.AppendAt(l.dictionary, l.indices[from:to])
	default:
		o.Ints, o.Texts = appendRange(o.Ints, l.plain.Ints, from, to), appendRange(o.Texts, l.plain.Texts, from, to)
		o.Float32s, o.Float64s = appendRange(o.Float32s, l.plain.Float32s, from, to), appendRange(o.Float64s, l.plain.Float64s, from, to)
		o.Interned = false
	}
}

func appendRange[T any](out, values []T, from, to int) []T {
	if len(values) == 0 {
		return out
	}
	return append(out, values[from:to]...)
}

// column returns the rows in hand, with room for their nulls.
func (l *leafReader) column() *table.Column {
	c, n := &l.out, l.node
	c.Type = n.Type
	values := c.Len
	if values < l.entries && n.rep == 0 { // every entry is a row
		null, full := slices.Grow(c.Null, l.entries)[:len(l.defs)], n.def
		for i, def := range l.defs {
			null[i] = def != full
		}
		c.Len, c.Null = len(null), null
	} else if values < l.entries {
		for _, def := range l.defs {
			if def >= n.slot {
				c.Null = append(c.Null, def != n.def)
			}
		}
		c.Len = len(c.Null)
	}
	switch {
	case c.Dictionary != nil:
	case c.Kind == table.Float32:
		c.Float32s = spread(c.Float32s, values, c.Null)
	case c.Kind == table.Float64:
		c.Float64s = spread(c.Float64s, values, c.Null)
	case c.Kind <= table.UUID, c.Wide(), n.element.Type.V == format.Int96:
		c.Texts = spread(c.Texts, values, c.Null)
	default:
		c.Ints = spread(c.Ints, values, c.Null)
	}
	return c
}

// spread moves n values to the places that are not null.
func spread[T any](values []T, n int, null []bool) []T {
	if len(values) != n {
		panic("a column's values are not of its type")
	}
	values = append(values, make([]T, max(len(null)-n, 0))...)
	for i := len(null) - 1; i >= n; i-- {
		var value T
		if !null[i] {
			n--
			value = values[n]
		}
		values[i] = value
	}
	return values
}

// toLogical converts a column's values from their physical type to the one that its kind calls for.
func toLogical(c *table.Column, e *format.SchemaElement) {
	ints, texts := c.Ints, c.Texts
	switch {
	case c.Kind == table.Uint && e.Type.V == format.Int32:
		for i, n := range ints {
			ints[i] = int64(uint32(n))
		}
	case c.Kind == table.Clock:
		for i := range ints {
			ints[i] *= int64(c.Unit)
		}
	case c.Kind == table.Float32:
		c.Texts = texts[:0]
		for _, text := range texts {
			c.Float32s = append(c.Float32s, float16.Frombits(uint16(text[0])|uint16(text[1])<<8).Float32())
		}
	case c.Kind == table.UUID:
		for i, text := range texts {
			texts[i] = uuid.UUID([]byte(text)).String()
		}
	case c.Kind == table.Text && e.ConvertedType.V == deprecated.Interval:
		for i, text := range texts {
			texts[i] = intervalText(text)
		}
	case c.Wide():
		for i, text := range texts {
			texts[i] = table.PlacePoint(decimalDigits(text), c.Scale)
		}
	case c.Kind == table.Decimal:
		c.Texts = texts[:0]
		for _, text := range texts {
			c.Ints = append(c.Ints, lowBits(text))
		}
	}
}

// lowBits returns the low 64 bits of an integer in two's complement, high byte first.
func lowBits(text string) (n int64) {
	if text != "" && text[0] >= 0x80 {
		n = -1
	}
	for _, b := range []byte(text) {
		n = n<<8 | int64(b)
	}
	return n
}

// decimalDigits writes out such an integer of any size.
func decimalDigits(text string) string {
	low, high := lowBits(text), text[:max(len(text)-8, 0)]
	if bytes.Count([]byte(high), []byte{byte(low >> 63)}) == len(high) {
		return strconv.FormatInt(low, 10)
	}
	n := new(big.Int).SetBytes([]byte(text))
	if text[0] >= 0x80 {
		n.Sub(n, new(big.Int).Lsh(big.NewInt(1), uint(8*len(text))))
	}
	return n.String()
}
