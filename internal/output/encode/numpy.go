package encode

import (
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math"
	"reflect"
	"strconv"

	"github.com/whorl-mr/whorl/internal/output"
	"github.com/whorl-mr/whorl/internal/shuffle"
	"github.com/whorl-mr/whorl/internal/table"
)

// The element types of the arrays that are written.
const numPyInt64, numPyFloat32, numPyFloat64 = "<i8", "<f4", "<f8"

// numPyElement returns the one type that holds all columns: int64 or float32 if
// that is enough, and else float64, in which a null is NaN. A list gives a column for each of its numbers.
func numPyElement(columns []Column) (string, error) {
	element := ""
	for _, c := range columns {
		n, own := c.node, numPyFloat64
		if n.Kind == table.List {
			n = n.children[0]
		}
		switch kind := n.Kind; {
		case kind == table.Int && !n.IsDuration(), kind == table.Uint, kind == table.Bool:
			if !n.Nullable {
				own = numPyInt64
			}
		case kind == table.Float32:
			own = numPyFloat32
		case kind == table.Float64, kind == table.Decimal:
		default:
			return "", fmt.Errorf(".npy holds only numbers, and column %s is %s; choose csv, jsonl or parquet", c.Name, typeName(c.Type))
		}
		if element != "" && element != own {
			own = numPyFloat64
		}
		element = own
	}
	return element, nil
}

// numPyWriter keeps the rows until it knows their number, which the header gives.
type numPyWriter struct {
	to      io.Writer
	columns []Column
	element string
	rows    *shuffle.Spool
	row     []byte
	value   scalar
	// count is the number of rows, and width that of the numbers in each.
	count, width int
}

func newNumPy(w io.Writer, columns []Column, env *shuffle.Env) (*numPyWriter, error) {
	element, err := numPyElement(columns)
	return &numPyWriter{to: w, columns: columns, element: element, rows: shuffle.NewSpool(env), width: len(columns)}, err
}

func (w *numPyWriter) Write() error {
	w.row = w.row[:0]
	width := 0
	for i := range w.columns {
		c := &w.columns[i]
		var err error
		if c.Kind != table.List {
			err = w.add(&c.node, c.value())
			width++
		} else if list, present := c.present(c.value()); present {
			for j := range list.Len() {
				err = cmp.Or(err, w.add(&c.children[0], list.Index(j)))
			}
			width += list.Len()
		}
		if err != nil {
			return c.blame(err)
		}
	}
	if w.count > 0 && width != w.width {
		return w.columns[len(w.columns)-1].blame(fmt.Errorf(".npy needs rows of one length, and these have %d and %d numbers", w.width, width))
	}
	w.count, w.width = w.count+1, width
	return w.rows.Add(w.row)
}

func (w *numPyWriter) add(n *node, v reflect.Value) error {
	s := &w.value
	v, present := n.present(v)
	if !present && !n.Nullable {
		return errNull
	} else if !present {
		s.float = math.NaN()
	} else if err := n.get(v, s); err != nil {
		return err
	} else if err := w.convert(n); err != nil {
		return err
	}
	switch w.element {
	case numPyInt64:
		w.row = binary.LittleEndian.AppendUint64(w.row, uint64(s.whole))
	case numPyFloat32:
		w.row = binary.LittleEndian.AppendUint32(w.row, math.Float32bits(float32(s.float)))
	default:
		w.row = binary.LittleEndian.AppendUint64(w.row, math.Float64bits(s.float))
	}
	return nil
}

// convert gives the value in hand its form as a float, and refuses an integer that the array would change.
func (w *numPyWriter) convert(n *node) (err error) {
	s := &w.value
	switch n.Kind {
	case table.Decimal:
		s.float, err = strconv.ParseFloat(string(s.appendTo(nil, &n.Type)), 64)
	case table.Int, table.Uint, table.Bool:
		s.float = float64(s.whole)
		if n.Kind == table.Uint && s.whole < 0 || w.element != numPyInt64 && (s.float >= 1<<63 || int64(s.float) != s.whole) {
			return errors.New(string(s.appendTo(nil, &n.Type)) + " does not fit the array's type exactly; choose parquet")
		}
	}
	return err
}

func (w *numPyWriter) Close() (output.Frame, error) {
	defer w.rows.Close()
	out := NewText(w.to, "")
	out.Buf = append(out.Buf, output.NumPyHeader(w.element, int64(w.count), w.width)...)
	frame := output.Frame{Rows: int64(w.count), Head: int64(len(out.Buf)), Width: w.width}
	var writeErr error
	readErr := w.rows.Each(func(row []byte) bool {
		_, writeErr = out.Write(row)
		return writeErr == nil
	})
	return frame, cmp.Or(readErr, writeErr, out.Close())
}
