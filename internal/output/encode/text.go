package encode

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"math"
	"reflect"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"

	"github.com/whorl-mr/whorl/internal/output"
	"github.com/whorl-mr/whorl/internal/table"
)

// bufferSize is how much text gathers before it is written. Whole pages are written faster.
const bufferSize = 256 << 10

type buffer = [bufferSize + 64<<10]byte

var buffers = sync.Pool{New: func() any { return new(buffer) }}

// Text buffers the bytes of a file, and may compress them. Append to Buf and call Drain, or use it as an io.Writer.
type Text struct {
	Buf []byte
	// Lines counts the line breaks that have been written, if CountsLines is set.
	CountsLines bool
	Lines       int64

	array      *buffer
	file       counter
	to         io.Writer
	compressor interface {
		io.WriteCloser
		Reset(io.Writer)
	}
}

// counter counts the bytes that are written through it.
type counter struct {
	io.Writer
	size int64
}

func (c *counter) Write(data []byte) (int, error) {
	c.size += int64(len(data))
	return c.Writer.Write(data)
}

// NewText returns a Text that the caller must Close. The compression is "gzip", "zstd" or else none.
func NewText(w io.Writer, compression string) *Text {
	t := &Text{array: buffers.Get().(*buffer), file: counter{Writer: w}}
	t.Buf, t.to = t.array[:0], &t.file
	switch compression {
	case "gzip":
		t.compressor = gzip.NewWriter(t.to)
	case "zstd":
		t.compressor = newZstd(t.to)
	default:
		return t
	}
	t.to = t.compressor
	return t
}

func newZstd(w io.Writer) *zstd.Encoder {
	encoder, _ := zstd.NewWriter(w, zstd.WithEncoderConcurrency(1), zstd.WithWindowSize(1<<20), zstd.WithZeroFrames(true)) // these options are valid
	return encoder
}

// Drain writes the buffer if it is full.
func (t *Text) Drain() error {
	if len(t.Buf) < bufferSize {
		return nil
	}
	return t.write(len(t.Buf) - len(t.Buf)%bufferSize)
}

func (t *Text) write(n int) error {
	if t.CountsLines {
		t.Lines += int64(bytes.Count(t.Buf[:n], []byte("\n")))
	}
	_, err := t.to.Write(t.Buf[:n])
	t.Buf = t.Buf[:copy(t.Buf, t.Buf[n:])]
	return err
}

func (t *Text) Write(data []byte) (int, error) {
	for rest := data; len(rest) > 0; {
		n := min(len(rest), bufferSize-len(t.Buf)%bufferSize)
		t.Buf, rest = append(t.Buf, rest[:n]...), rest[n:]
		if err := t.Drain(); err != nil {
			return 0, err
		}
	}
	return len(data), nil
}

// flush ends a piece of the file that can be cut off without decompressing anything.
func (t *Text) flush() error {
	if err := t.write(len(t.Buf)); err != nil || t.compressor == nil {
		return err
	}
	defer t.compressor.Reset(&t.file)
	return t.compressor.Close()
}

// Close writes what is left.
func (t *Text) Close() error {
	defer buffers.Put(t.array)
	return t.flush()
}

// lineWriter writes a line for each row, of CSV or JSON.
type lineWriter struct {
	text    *Text
	columns []Column
	// before holds what precedes each column's value, and end what follows the last.
	before []string
	end    string
	cell   func(buf []byte, c *Column) ([]byte, error)
	value  scalar
	frame  output.Frame
}

func (w *lineWriter) Write() (err error) {
	buf := w.text.Buf
	for i := range w.columns {
		if buf, err = w.cell(append(buf, w.before[i]...), &w.columns[i]); err != nil {
			return w.columns[i].blame(err)
		}
	}
	// Readers skip a row of bare commas as blank, so a row of nulls starts with "".
	switch start := len(w.text.Buf); len(buf) - start - (len(w.columns) - 1) {
	case 0:
		buf = slices.Insert(buf, start, '"', '"')
	case len(`""`):
		if first := &w.columns[0]; first.isPointer && bytes.HasPrefix(buf[start:], []byte(`""`)) {
			return first.blame(errors.New("CSV cannot tell a row that holds only empty text here from a row of nulls; choose jsonl or parquet"))
		}
	}
	if start := len(w.text.Buf); len(buf) > start && buf[len(buf)-1] == ',' {
		buf = markAsData(buf, start)
	}
	w.text.Buf = append(buf, w.end...)
	w.frame.Rows++
	return w.text.Drain()
}

// markAsData quotes the first cell of the row at buf[start:], which ends in a null, if a reader could take the row for a footnote.
func markAsData(buf []byte, start int) []byte {
	cell, rest, _ := bytes.Cut(buf[start:], []byte(","))
	alone := len(bytes.TrimLeft(rest, ",")) == 0 || bytes.HasSuffix(cell, []byte(":"))
	if len(cell) == 0 || cell[0] == '"' || cell[0] >= '+' && cell[0] <= '9' || !alone && !table.StartsNote(string(cell)) {
		return buf
	}
	return slices.Insert(slices.Insert(buf, start+len(cell), '"'), start, '"')
}

func (w *lineWriter) Close() (output.Frame, error) { return w.frame, w.text.Close() }

func newCSV(text *Text, columns []Column) (*lineWriter, error) {
	w := &lineWriter{text: text, columns: columns, end: "\n"}
	w.cell = w.appendCSV
	separator := ""
	for _, c := range columns {
		w.before = append(w.before, separator)
		text.Buf = appendCSVText(append(text.Buf, separator...), c.Name)
		separator = ","
	}
	text.Buf = append(text.Buf, '\n')
	err := text.flush()
	w.frame.Head = text.file.size
	return w, err
}

// appendCSV writes a null as nothing, and what is nested as JSON.
func (w *lineWriter) appendCSV(buf []byte, c *Column) ([]byte, error) {
	v, present := c.present(c.value())
	if !present {
		return buf, nil
	}
	if c.get == nil {
		text, err := w.appendJSONValue(nil, &c.node, v)
		return AppendQuoted(buf, string(text)), err
	}
	if err := c.getForText(v, &w.value); err != nil {
		return buf, err
	}
	switch c.Kind {
	case table.Text, table.Untyped, table.JSON:
		if table.IsReserved(w.value.text) {
			return AppendQuoted(buf, w.value.text), nil
		}
		return appendCSVText(buf, w.value.text), nil
	case table.Bytes:
		if w.value.text == "" {
			return append(buf, `""`...), nil
		}
	case table.Timestamp: // pandas parses a column of times only if all have a fraction or none has
		if w.value.time.Nanosecond() == 0 {
			secondsEnd := len(buf) + len(time.DateTime)
			return slices.Insert(w.value.appendTo(buf, &c.Type), secondsEnd, '.', '0', '0', '0'), nil
		}
	}
	return w.value.appendTo(buf, &c.Type), nil
}

// needsQuotes marks the bytes that a reader, which guesses the dialect, could take for a separator, a quote or a comment.
var needsQuotes = [256]bool{',': true, '"': true, '\r': true, '\n': true, '\t': true, ';': true, '|': true, '#': true, '\'': true}

// appendCSVText also quotes the empty string, to tell it from a null.
func appendCSVText(buf []byte, text string) []byte {
	quote := text == "" || len(strings.TrimSpace(text)) < len(text) || strings.HasPrefix(text, "\ufeff")
	for i := range len(text) {
		quote = quote || needsQuotes[text[i]] || text[i] < ' '
	}
	if quote {
		return AppendQuoted(buf, text)
	}
	return append(buf, text...)
}

// AppendQuoted appends a field of CSV in quotes.
func AppendQuoted(buf []byte, text string) []byte {
	buf = append(buf, '"')
	buf = append(buf, strings.ReplaceAll(text, `"`, `""`)...)
	return append(buf, '"')
}

func newJSONLines(text *Text, columns []Column) *lineWriter {
	w := &lineWriter{text: text, columns: columns, end: "}\n"}
	w.cell = w.appendJSON
	if columns[0].isLine && columns[0].Name == "value" { // unless the job has named it
		w.before, w.end = []string{""}, "\n"
		return w
	}
	separator := "{"
	for _, c := range columns {
		w.before = append(w.before, separator+string(appendJSONString(nil, c.Name))+":")
		separator = ","
	}
	return w
}

func (w *lineWriter) appendJSON(buf []byte, c *Column) ([]byte, error) {
	return w.appendJSONValue(buf, &c.node, c.value())
}

// appendJSONValue writes what is nested by the same names and types as a column, since the readers expect those.
func (w *lineWriter) appendJSONValue(buf []byte, c *node, v reflect.Value) ([]byte, error) {
	v, present := c.present(v)
	switch {
	case !present:
		return append(buf, "null"...), nil
	case c.Kind == table.Text && marshalsJSON(c.goType), c.Kind == table.Bytes && v.Kind() == reflect.Array:
		return appendMarshaled(buf, v)
	case c.Kind == table.List:
		return appendItems(buf, "[]", v.Len(), func(buf []byte, i int) ([]byte, error) {
			return w.appendJSONValue(buf, &c.children[0], v.Index(i))
		})
	case c.Kind == table.Struct:
		return appendItems(buf, "{}", len(c.children), func(buf []byte, i int) ([]byte, error) {
			field := &c.children[i]
			return w.appendJSONValue(append(appendJSONString(buf, field.Name), ':'), field, fieldOf(v, field.index))
		})
	case c.Kind == table.Map:
		return w.appendJSONMap(buf, c, v)
	}
	if err := c.getForText(v, &w.value); err != nil {
		return buf, err
	}
	switch c.Kind {
	case table.Decimal:
		if c.Wide() { // as a number, it would be rounded by most readers and refused by pandas
			return appendJSONString(buf, string(w.value.appendTo(nil, &c.Type))), nil
		}
	case table.Text, table.Untyped, table.UUID:
		return appendJSONString(buf, w.value.text), nil
	case table.Int, table.Date, table.Timestamp, table.Clock, table.Bytes:
		if c.Kind != table.Int || c.IsDuration() {
			return append(w.value.appendTo(append(buf, '"'), &c.Type), '"'), nil
		}
	case table.JSON: // on one line
		out := bytes.NewBuffer(buf)
		err := json.Compact(out, []byte(w.value.text))
		return out.Bytes(), err
	case table.Float32, table.Float64:
		if x := w.value.float; math.IsNaN(x) || math.IsInf(x, 0) {
			return buf, fmt.Errorf("JSON cannot hold %v; choose csv or parquet", x)
		}
	}
	return w.value.appendTo(buf, &c.Type), nil
}

// appendJSONMap sorts the keys, so that equal maps give equal text.
func (w *lineWriter) appendJSONMap(buf []byte, c *node, v reflect.Value) ([]byte, error) {
	keyNode, values := &c.children[0], make(map[string]reflect.Value, v.Len())
	for key, value := range v.Seq2() {
		if err := keyNode.getForText(key, &w.value); err != nil {
			return buf, err
		}
		values[string(w.value.appendTo(nil, &keyNode.Type))] = value
	}
	keys := slices.Sorted(maps.Keys(values))
	if len(keys) < v.Len() {
		return buf, errors.New("two keys of a map have the same text")
	}
	return appendItems(buf, "{}", len(keys), func(buf []byte, i int) ([]byte, error) {
		return w.appendJSONValue(append(appendJSONString(buf, keys[i]), ':'), &c.children[1], values[keys[i]])
	})
}

// appendItems appends n items between brackets, with commas between them.
func appendItems(buf []byte, brackets string, n int, item func([]byte, int) ([]byte, error)) (_ []byte, err error) {
	buf = append(buf, brackets[0])
	for i := 0; i < n && err == nil; i++ {
		if i > 0 {
			buf = append(buf, ',')
		}
		buf, err = item(buf, i)
	}
	return append(buf, brackets[1]), err
}

// marshalsJSON reports whether a type writes its own JSON, and can read that back.
func marshalsJSON(t reflect.Type) bool {
	type both interface {
		json.Marshaler
		json.Unmarshaler
	}
	return t != reflect.TypeFor[string]() && reflect.PointerTo(t).Implements(reflect.TypeFor[both]())
}

func appendJSONString(buf []byte, text string) []byte {
	for i := range len(text) {
		if c := text[i]; c < ' ' || c == '"' || c == '\\' {
			buf, _ = AppendJSON(buf, text) // a string cannot fail
			return buf
		}
	}
	return append(append(append(buf, '"'), text...), '"')
}
