package input

import (
	"bytes"
	"context"
	"errors"
	"io"
	"slices"
	"strconv"
	"strings"

	"codeberg.org/sbinet/npyio/npy"
	"github.com/x448/float16"

	"github.com/whorl-mr/whorl/internal/table"
)

// numPyFile is a .npy file with one or two dimensions.
type numPyFile struct {
	io.ReaderAt
	start, rows int64
	columns     int
	element     table.Type
	// size is an element's, in bytes.
	size                int
	bigEndian, byColumn bool
}

func openNumPy(ctx context.Context, in Input, file File) (*numPyFile, error) {
	f := &numPyFile{ReaderAt: in.readerAt(ctx, file), columns: 1}
	return f, guard(file.Name, "a NumPy array", func() error {
		head, err := file.readAt(ctx, in.Store, make([]byte, peekSize), 0)
		if err != nil {
			return err
		} else if head[6] > 1 && head[10]|head[11] != 0 { // the library would allocate what the file claims
			return errors.New("its header is too long")
		}
		src := bytes.NewReader(head)
		r, err := npy.NewReader(src)
		if err != nil {
			return err
		}
		f.start = int64(len(head) - src.Len())
		shape, dtype := r.Header.Descr.Shape, strings.Trim(r.Header.Descr.Type, "'")
		if len(shape) != 1 && len(shape) != 2 {
			return badf("%s has %d dimensions, and a table has two; save array.reshape(len(array), -1)", file.Name, len(shape))
		}
		if !slices.Contains([]string{"f2", "f4", "f8", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "b1"}, dtype[1:]) {
			return badf("%s holds values of type %s, not plain numbers; save it as CSV or Parquet", file.Name, table.Show(dtype))
		}
		f.size, _ = strconv.Atoi(dtype[2:])
		f.element = table.Type{Kind: map[byte]table.Kind{'f': table.Float32, 'i': table.Int, 'u': table.Uint, 'b': table.Bool}[dtype[1]], Bits: 8 * f.size}
		if dtype[1:] == "f8" {
			f.element.Kind = table.Float64
		}
		f.rows, f.bigEndian, f.byColumn = int64(shape[0]), dtype[0] == '>', r.Header.Descr.Fortran
		if len(shape) == 2 {
			f.columns = shape[1]
		}
		if f.columns > table.MaxColumns {
			return tooWide(file.Name)
		} else if f.columns < 1 || f.rows < 0 || f.rows > file.Size || f.start+f.rows*f.rowSize() != file.Size {
			return errors.New("its size is not the one that its header gives")
		}
		return nil
	})
}

func (f *numPyFile) rowSize() int64 { return int64(f.columns * f.size) }

// detectNumPy makes a table without a header, which is stored as one vector.
func (s *sample) detectNumPy(ctx context.Context, in Input, file File, opt *Options) error {
	f, err := openNumPy(ctx, in, file)
	if err != nil {
		return err
	}
	s.layout.Format, s.whole, s.rows = NumPy, true, int(f.rows)
	s.source = Source{Plain: true, Start: f.start, Length: file.Size, Rows: f.rows}
	stored := Stored{Length: f.columns, Type: f.element}
	if len(opt.Members) == 1 && opt.Members[0].Kind == table.List {
		stored = Stored{}
	}
	err = s.addStored("", stored, declared(f.element.Kind))
	clear(s.layout.Names)
	return err
}

func (r *Reader) numPyBatches(ctx context.Context, p piece, b *batch, deliver func() error) error {
	f, err := openNumPy(ctx, r.Input, r.fileOf(p))
	if err != nil {
		return err
	}
	rowAt := func(offset int64) int64 { return (max(offset-f.start, 0) + f.rowSize() - 1) / f.rowSize() }
	first, end, room := rowAt(p.start), rowAt(p.end), rowsPerBatch(f.columns)
	offsets := upTo(room + 1)
	for i := range offsets {
		offsets[i] *= f.columns
	}
	b.places = upTo(room)
	var window, data []byte
	for row := first; row < end; row += int64(b.Rows) {
		r.inside = false
		if len(data) == 0 {
			if window, err = f.readRows(window, row, end); err != nil {
				return err
			}
			data = window
		}
		r.base, r.at, b.Rows = row, 0, min(room, len(data)/int(f.rowSize()))
		size := b.Rows * int(f.rowSize())
		b.Columns[0] = &table.Column{Type: table.Type{Kind: table.List}, Len: b.Rows, Offsets: offsets[:b.Rows+1], Children: []*table.Column{f.decode(data[:size])}}
		data = data[size:]
		r.advance((row - first) * f.rowSize())
		if err := deliver(); err != nil {
			return err
		}
	}
	return nil
}

// readRows reads some of the rows before end, in row order and little-endian.
func (f *numPyFile) readRows(buf []byte, row, end int64) ([]byte, error) {
	window, strips := int64(2<<20), 1
	if f.byColumn { // each column takes a request, so read more at a time
		window, strips = 16<<20, f.columns
	}
	size := int(min(max(window/f.rowSize(), 1), end-row) * f.rowSize())
	buf = slices.Grow(buf[:0], size)[:size]
	strip := buf
	if strips > 1 {
		strip = make([]byte, size/strips)
	}
	for c := range strips {
		if _, err := f.ReadAt(strip, f.start+(int64(c)*f.rows+row)*f.rowSize()/int64(strips)); err != nil {
			return nil, err
		}
		for i := 0; i < len(strip) && strips > 1; i += f.size {
			copy(buf[i*strips+c*f.size:], strip[i:i+f.size])
		}
	}
	for i := 0; i < size && f.bigEndian; i += f.size {
		slices.Reverse(buf[i : i+f.size])
	}
	return buf, nil
}

// decode views bytes as a column. It copies only types that no column holds as they are.
func (f *numPyFile) decode(data []byte) *table.Column {
	c := &table.Column{Type: f.element, Len: len(data) / f.size}
	switch signed := c.Kind == table.Int; {
	case c.Kind == table.Float64:
		c.Float64s = cast[float64](data)
	case c.Kind == table.Float32 && f.size == 4:
		c.Float32s = cast[float32](data)
	case c.Kind == table.Float32:
		c.Float32s = make([]float32, c.Len)
		for i, half := range cast[float16.Float16](data) {
			c.Float32s[i] = half.Float32()
		}
	case f.size == 8:
		c.Ints = cast[int64](data)
	case f.size == 4 && signed:
		c.Ints = widen(nil, cast[int32](data))
	case f.size == 4:
		c.Ints = widen(nil, cast[uint32](data))
	case f.size == 2 && signed:
		c.Ints = widen(nil, cast[int16](data))
	case f.size == 2:
		c.Ints = widen(nil, cast[uint16](data))
	case signed:
		c.Ints = widen(nil, cast[int8](data))
	default:
		c.Ints = widen(nil, data)
	}
	return c
}
