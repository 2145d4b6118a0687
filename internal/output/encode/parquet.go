package encode

import (
	"errors"
	"io"
	"math"
	"math/big"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/google/uuid"
	"github.com/parquet-go/parquet-go"

	"github.com/whorl-mr/whorl/internal/output"
	"github.com/whorl-mr/whorl/internal/table"
)

const (
	// groupRows bounds a row group, which is the least that a task of the next job can read.
	groupRows = 128 << 10
	// The library is handed the values once this many have gathered, or this many bytes of text.
	batchValues, batchText = 1024, 256 << 10
	// maxDictionary is the size past which a column's texts are written plainly.
	maxDictionary = 256 << 10
)

// parquetWriter takes each record apart into the values of Parquet's leaf columns.
type parquetWriter struct {
	file    counter
	writer  *parquet.GenericWriter[any]
	columns []Column
	// plain has a shortcut for each column that Parquet stores as Go does, and nil for the others.
	plain []func(reflect.Value) parquet.Value
	// leaves holds each leaf column's values, which number gathered, and text the bytes that they refer to.
	leaves   [][]parquet.Value
	gathered int
	text     []byte
	value    scalar

	rows, groupSize int64
	// groupStart and groupOffset are the rows and the bytes before the open row group.
	groupStart, groupOffset int64
}

// position is where a value goes: its leaf column, and its levels as in Parquet's record shredding.
type position struct {
	leaf, repetition, definition int
	// depth counts the lists and maps around it.
	depth int
}

func newParquet(to io.Writer, columns []Column, o Options) *parquetWriter {
	w := &parquetWriter{file: counter{Writer: to}, columns: columns, groupSize: o.GroupSize}
	nodes := make([]node, len(columns))
	for i, c := range columns {
		nodes[i] = c.node
		w.plain = append(w.plain, plainValueOf(&c.node))
	}
	// Version 1 pages and plain or dictionary values are what every reader takes.
	w.writer = parquet.NewGenericWriter[any](&w.file, parquet.NewSchema("schema", groupOf(nodes)), parquet.Compression(codecOf(o.Compression)),
		parquet.DataPageVersion(1), parquet.DefaultEncoding(&parquet.Plain), parquet.DictionaryMaxBytes(maxDictionary),
		parquet.DataPageStatistics(false), parquet.WriteBufferSize(0))
	w.leaves = make([][]parquet.Value, len(w.writer.ColumnWriters()))
	return w
}

// plainValueOf returns the conversion of a number that is never null and needs no check, or nil.
func plainValueOf(n *node) func(reflect.Value) parquet.Value {
	switch kind := n.goType.Kind(); {
	case n.Nullable:
	case kind == reflect.Float64 && n.Kind == table.Float64:
		return func(v reflect.Value) parquet.Value { return parquet.DoubleValue(v.Float()) }
	case (kind == reflect.Int64 || kind == reflect.Int) && (n.Kind == table.Int && n.Bits == 64 || n.Kind == table.Timestamp):
		return func(v reflect.Value) parquet.Value { return parquet.Int64Value(v.Int()) }
	case kind == reflect.Int32 && (n.Kind == table.Int || n.Kind == table.Date):
		return func(v reflect.Value) parquet.Value { return parquet.Int32Value(int32(v.Int())) }
	}
	return nil
}

func (w *parquetWriter) Write() (err error) {
	leaf := 0
	for i := range w.columns {
		c := &w.columns[i]
		if plain := w.plain[i]; plain != nil {
			w.leaves[leaf] = append(w.leaves[leaf], plain(c.value()))
			w.gathered++
			leaf++
		} else if leaf, err = w.add(&c.node, c.value(), position{leaf: leaf}); err != nil {
			return c.blame(err)
		}
	}
	w.rows++
	if w.gathered < batchValues && len(w.text) < batchText {
		return nil
	}
	if err := w.handOver(); err != nil {
		return err
	}
	if w.rows-w.groupStart < groupRows && w.writer.Size()-w.groupOffset < w.groupSize {
		return nil
	}
	err = w.writer.Flush()
	w.groupStart, w.groupOffset = w.rows, w.file.size
	return err
}

func (w *parquetWriter) handOver() error {
	for i, column := range w.writer.ColumnWriters() {
		if _, err := column.WriteRowValues(w.leaves[i]); err != nil {
			return err
		}
		w.leaves[i] = w.leaves[i][:0]
	}
	w.gathered, w.text = 0, w.text[:0]
	return nil
}

func (w *parquetWriter) Close() (output.Frame, error) {
	if err := errors.Join(w.handOver(), w.writer.Flush()); err != nil {
		return output.Frame{}, err
	}
	const head = int64(len("PAR1"))
	rowsEnd := max(w.file.size, head)
	err := w.writer.Close()
	return output.Frame{Rows: w.rows, Head: head, Tail: w.file.size - rowsEnd}, err
}

// add gathers the values of one node, and returns the leaf that follows the node's own.
func (w *parquetWriter) add(n *node, v reflect.Value, at position) (next int, err error) {
	v, present := n.present(v)
	if !present && !n.Nullable {
		return 0, errNull
	} else if !present {
		return w.addNull(n, at), nil
	}
	if n.Nullable {
		at.definition++
	}
	switch n.Kind {
	case table.List, table.Map:
		return w.addEntries(n, v, at)
	case table.Struct:
		for i := 0; i < len(n.children) && err == nil; i++ {
			at.leaf, err = w.add(&n.children[i], fieldOf(v, n.children[i].index), at)
		}
		return at.leaf, err
	}
	if err := n.get(v, &w.value); err != nil {
		return 0, err
	}
	value, err := w.physical(&n.Type)
	if at.definition > 0 {
		value = value.Level(at.repetition, at.definition, at.leaf)
	}
	w.leaves[at.leaf] = append(w.leaves[at.leaf], value)
	w.gathered++
	return at.leaf + 1, err
}

// addNull gives each leaf below a node a null, whose definition level tells how far the record goes.
func (w *parquetWriter) addNull(n *node, at position) (next int) {
	if n.get != nil {
		w.leaves[at.leaf] = append(w.leaves[at.leaf], parquet.NullValue().Level(at.repetition, at.definition, at.leaf))
		w.gathered++
		return at.leaf + 1
	}
	for i := range n.children {
		at.leaf = w.addNull(&n.children[i], at)
	}
	return at.leaf
}

// addEntries gathers the elements of a list, or the keys and values of a map.
func (w *parquetWriter) addEntries(n *node, v reflect.Value, at position) (next int, err error) {
	if v.Len() == 0 {
		return w.addNull(n, at), nil
	}
	var keys []reflect.Value
	if n.Kind == table.Map { // in a fixed order, so that each attempt writes the same bytes
		keys = v.MapKeys()
		slices.SortFunc(keys, func(a, b reflect.Value) int { return strings.Compare(w.keyText(n, a), w.keyText(n, b)) })
	}
	at.definition++
	at.depth++
	for i := 0; i < v.Len() && err == nil; i++ {
		if n.Kind == table.List {
			next, err = w.add(&n.children[0], v.Index(i), at)
		} else if next, err = w.add(&n.children[0], keys[i], at); err == nil {
			next, err = w.add(&n.children[1], v.MapIndex(keys[i]), position{next, at.repetition, at.definition, at.depth})
		}
		at.repetition = at.depth
	}
	return next, err
}

func (w *parquetWriter) keyText(n *node, key reflect.Value) string {
	if key.Kind() == reflect.String {
		return key.String()
	}
	_ = n.children[0].get(key, &w.value) // add reports the error
	return string(w.value.appendTo(nil, &n.children[0].Type))
}

// physical returns the scalar in hand as Parquet stores it.
func (w *parquetWriter) physical(t *table.Type) (parquet.Value, error) {
	s := &w.value
	switch t.Kind {
	case table.Bool:
		return parquet.BooleanValue(s.whole == 1), nil
	case table.Int, table.Uint:
		return integer(s.whole, t.Bits <= 32), nil
	case table.Float32:
		return parquet.FloatValue(float32(s.float)), nil
	case table.Float64:
		return parquet.DoubleValue(s.float), nil
	case table.Clock:
		n, err := table.UnitsOf(time.Duration(s.whole), t.Unit)
		return integer(n, t.Unit == time.Millisecond), err
	case table.Date:
		return integer(s.time.Unix()/table.SecondsPerDay, true), nil
	case table.Timestamp:
		n, err := table.CountOf(s.time, t.Unit)
		return parquet.Int64Value(n), err
	case table.UUID:
		id, err := uuid.Parse(s.text)
		return parquet.FixedLenByteArrayValue(id[:]), err
	case table.Decimal:
		if t.Wide() {
			return wideDecimal(s.text, t.Precision), nil
		}
		return integer(s.whole, t.Precision <= 9), nil
	}
	w.text = append(w.text, s.text...)
	return parquet.ByteArrayValue(w.text[len(w.text)-len(s.text):]), nil
}

func integer(n int64, narrow bool) parquet.Value {
	if narrow {
		return parquet.Int32Value(int32(n))
	}
	return parquet.Int64Value(n)
}

// decimalSize returns the bytes that hold so many digits and a sign.
func decimalSize(precision int) int {
	return int(math.Ceil((float64(precision)*math.Log2(10) + 1) / 8))
}

// wideDecimal returns digits as a big-endian number in two's complement.
func wideDecimal(digits string, precision int) parquet.Value {
	size := decimalSize(precision)
	units, _ := new(big.Int).SetString(digits, 10) // setDigits has checked them
	units.Mod(units, new(big.Int).Lsh(big.NewInt(1), uint(8*size)))
	return parquet.FixedLenByteArrayValue(units.FillBytes(make([]byte, size)))
}
