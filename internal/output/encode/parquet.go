package encode

import (
	"encoding/binary"
	"io"
	"math"
	"math/big"
	"reflect"
	"slices"
	"strings"
	"time"
	"unsafe"

	"github.com/google/uuid"
	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/format"

	"github.com/whorl-mr/whorl/internal/output"
	"github.com/whorl-mr/whorl/internal/table"
)

const (
	// groupRows bounds a row group, which is the least that a task of the next job can read.
	groupRows = 128 << 10
	// checkBytes is about how much is written between two looks at the sizes of the pages and of the row group.
	checkBytes = 32 << 10
	magic      = "PAR1"
)

// parquetWriter takes each record apart into the values of Parquet's leaf columns. The library gives
// the schema, the encodings and the footer's form. Its own writer takes each value boxed, which tripled the time.
type parquetWriter struct {
	file    counter
	footer  format.FileMetaData
	pages   pageEncoder
	columns []Column
	leaves  []*leafWriter
	// firstLeaves has each column's first.
	firstLeaves []*leafWriter
	value       scalar

	// unchecked is about the bytes since the last look, and rows counts those of the open row group.
	unchecked       int
	rows, groupSize int64
}

// position is where a value goes: its leaf column, and its levels as in Parquet's record shredding.
type position struct {
	leaf, repetition, definition int
	// depth counts the lists and maps around it.
	depth int
}

func newParquet(to io.Writer, columns []Column, o Options) (*parquetWriter, error) {
	w := &parquetWriter{file: counter{Writer: to}, pages: pageEncoder{codec: codecOf(o.Compression)}, columns: columns, groupSize: o.GroupSize}
	nodes, fields := make([]node, len(columns)), make([]table.Field, len(columns))
	for i, c := range columns {
		nodes[i], fields[i] = c.node, c.declared()
	}
	schema := parquet.NewSchema("schema", groupOf(nodes))
	w.footer = format.FileMetaData{Version: 1, Schema: appendElements(nil, "schema", schema), KeyValueMetadata: arrowNotes(fields), CreatedBy: "whorl"}
	for _, path := range schema.Columns() {
		leaf, _ := schema.Lookup(path...)
		leaf.Path = path // Lookup gives only its last part
		w.leaves = append(w.leaves, newLeafWriter(leaf))
		w.footer.ColumnOrders = append(w.footer.ColumnOrders, format.ColumnOrder{Value: &format.TypeDefinedOrder{}})
	}
	for i, leaf := range w.leaves {
		if i == 0 || leaf.Path[0] != w.leaves[i-1].Path[0] {
			w.firstLeaves = append(w.firstLeaves, leaf)
		}
	}
	_, err := io.WriteString(&w.file, magic)
	return w, err
}

func (w *parquetWriter) Write() error {
	for i := range w.columns {
		c := &w.columns[i]
		p, to := &c.plain, w.firstLeaves[i]
		at := p.at
		if at != nil && p.isPointer {
			at = *(*unsafe.Pointer)(at)
		}
		// Most values go straight from the record's memory. The others need converting or refusing.
		switch {
		case at != nil && p.size == 8 && *(*int64)(at) <= p.most && *(*int64)(at) >= -p.most:
			to.values = binary.LittleEndian.AppendUint64(to.values, *(*uint64)(at))
		case at != nil && p.size == 4:
			to.values = binary.LittleEndian.AppendUint32(to.values, *(*uint32)(at))
		case at != nil && p.size == 0 && to.addKnown(*(*string)(at)):
		default:
			if _, err := w.add(&c.node, c.value(), position{leaf: to.ColumnIndex}); err != nil {
				return c.blame(err)
			}
			continue
		}
		to.addLevels(0, to.MaxDefinitionLevel)
	}
	w.rows++
	w.unchecked += 8 * len(w.columns)
	if w.unchecked < checkBytes && w.rows < groupRows {
		return nil
	}
	return w.check()
}

// check ends the pages that are full, and the row group if it is.
func (w *parquetWriter) check() error {
	w.unchecked = 0
	var size int64
	for _, leaf := range w.leaves {
		if leaf.isFull() {
			if err := leaf.endPage(&w.pages); err != nil {
				return err
			}
		}
		size += leaf.size()
	}
	if w.rows < groupRows && size < w.groupSize {
		return nil
	}
	return w.endGroup()
}

func (w *parquetWriter) endGroup() error {
	if w.rows == 0 {
		return nil
	}
	group := format.RowGroup{NumRows: w.rows, FileOffset: w.file.size, Ordinal: int16(len(w.footer.RowGroups))}
	for i := range w.leaves {
		chunk, err := w.leaves[i].endChunk(&w.pages, &w.file)
		if err != nil {
			return err
		}
		group.Columns = append(group.Columns, format.ColumnChunk{MetaData: chunk})
		group.TotalByteSize += chunk.TotalUncompressedSize
		group.TotalCompressedSize += chunk.TotalCompressedSize
	}
	w.footer.RowGroups = append(w.footer.RowGroups, group)
	w.footer.NumRows, w.rows = w.footer.NumRows+w.rows, 0
	return nil
}

func (w *parquetWriter) Close() (output.Frame, error) {
	if err := w.endGroup(); err != nil {
		return output.Frame{}, err
	}
	for _, leaf := range w.leaves {
		idleLeaves.Put(leaf)
	}
	w.leaves, w.firstLeaves = nil, nil
	rowsEnd := w.file.size
	err := output.WriteParquetFooter(&w.file, &w.footer)
	return output.Frame{Rows: w.footer.NumRows, Head: int64(len(magic)), Tail: w.file.size - rowsEnd}, err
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
	w.value.text = ""
	if err := n.get(v, &w.value); err != nil {
		return 0, err
	}
	w.leaves[at.leaf].addLevels(at.repetition, at.definition)
	w.unchecked += 8 + len(w.value.text)
	return at.leaf + 1, w.addScalar(&n.Type, w.leaves[at.leaf])
}

// addNull gives each leaf below a node a null, whose definition level tells how far the record goes.
func (w *parquetWriter) addNull(n *node, at position) (next int) {
	if n.get != nil {
		w.leaves[at.leaf].addLevels(at.repetition, at.definition)
		w.unchecked++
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

// addScalar adds the scalar in hand as Parquet stores it.
func (w *parquetWriter) addScalar(t *table.Type, to *leafWriter) (err error) {
	s := &w.value
	number := s.whole
	switch t.Kind {
	case table.Text, table.Untyped, table.JSON, table.Bytes:
		to.addText(s.text)
		return nil
	case table.UUID:
		id, err := uuid.Parse(s.text)
		to.values = append(to.values, id[:]...)
		return err
	case table.Decimal:
		if t.Wide() {
			to.values = append(to.values, wideDecimal(s.text, t.Precision)...)
			return nil
		}
	case table.Float32:
		number = int64(math.Float32bits(float32(s.float)))
	case table.Float64:
		number = int64(math.Float64bits(s.float))
	case table.Clock:
		number, err = table.UnitsOf(time.Duration(s.whole), t.Unit)
	case table.Date, table.Timestamp:
		number, err = table.CountOf(s.time, t.Unit)
	}
	to.values = binary.LittleEndian.AppendUint64(to.values, uint64(number))[:len(to.values)+to.width]
	return err
}

// decimalSize returns the bytes that hold so many digits and a sign.
func decimalSize(precision int) int {
	return int(math.Ceil((float64(precision)*math.Log2(10) + 1) / 8))
}

// wideDecimal returns digits as a big-endian number in two's complement.
func wideDecimal(digits string, precision int) []byte {
	size := decimalSize(precision)
	units, _ := new(big.Int).SetString(digits, 10) // setDigits has checked them
	units.Mod(units, new(big.Int).Lsh(big.NewInt(1), uint(8*size)))
	return units.FillBytes(make([]byte, size))
}
