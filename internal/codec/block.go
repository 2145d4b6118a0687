package codec

import (
	"encoding/binary"
	"math/bits"
	"reflect"
	"slices"
	"unsafe"
)

// A block holds some values of one type field by field, which is smaller than one
// value after the other, and several times as quick to write and to read. It has:
//
//  1. Value by value, the fields that have no column, as a Codec writes them.
//  2. Columns of numbers: one for each number, one for each string's length, and two for each pointer
//     to a number. A column is its least number, a width, and each number's excess in so many bytes.
//  3. The bytes of each string field in turn.
//  4. The number of values, in one byte.

// A block ends at blockValues, or once its values take blockBytes. With 256 values, its columns would compete for the same cache lines.
const blockValues, blockBytes = 248, 32 << 10

type column = [blockValues]int64

// blockField is a field that has a column, with another that is 1 where a pointer is set.
type blockField struct {
	offset        uintptr
	kind          reflect.Kind
	nullable      bool
	numbers, sets column
	text          []byte
}

// maxBlockColumns bounds the memory of a block's columns. Further fields go value by value.
const maxBlockColumns = 128

// blockFields divides a type's fields into those with columns and the others.
func blockFields[T any](c *coder) (columns []blockField, others []field) {
	fields := c.fields
	if fields == nil {
		fields = []field{fieldOf(c, reflect.StructField{Type: reflect.TypeFor[T]()})}
	}
	for _, f := range fields {
		if f.kind == reflect.Invalid || len(columns) == maxBlockColumns {
			others = append(others, f)
		} else {
			columns = append(columns, blockField{offset: f.offset, kind: f.kind, nullable: f.nullable})
		}
	}
	return columns, others
}

// BlockWriter gathers values into blocks.
type BlockWriter[T any] struct {
	columns []blockField
	others  []field
	// buf holds the other fields so far.
	buf []byte
	// count is the number of values so far, and size that of their strings' bytes.
	count, size int
}

// BlockWriter returns a writer with an empty block.
func (c *Codec[T]) BlockWriter() *BlockWriter[T] {
	w := &BlockWriter[T]{}
	w.columns, w.others = blockFields[T](c.coder)
	return w
}

// Add copies *v, and reports whether the block is now full and must be taken.
func (w *BlockWriter[T]) Add(v *T) (full bool) {
	p, n := unsafe.Pointer(v), w.count
	for i := range w.columns {
		f := &w.columns[i]
		at := unsafe.Add(p, f.offset)
		if f.nullable {
			at = *(*unsafe.Pointer)(at)
			if at == nil {
				f.numbers[n], f.sets[n] = f.numbers[max(n-1, 0)], 0 // a neighbour's number does not widen the column
				continue
			}
			f.sets[n] = 1
		}
		switch f.kind {
		case reflect.Int32:
			f.numbers[n] = int64(*(*int32)(at))
		case reflect.String:
			text := *(*string)(at)
			f.numbers[n], f.text, w.size = int64(len(text)), append(f.text, text...), w.size+len(text)
		default:
			f.numbers[n] = *(*int64)(at)
		}
	}
	if w.others != nil {
		w.buf = putFields(w.others, w.buf, p, 0)
	}
	w.count++
	return w.count == blockValues || w.size+len(w.buf)+w.count*int(unsafe.Sizeof(*v)) >= blockBytes
}

// Take returns the block and the number of its values, and starts a new one. The next Add overwrites the bytes.
func (w *BlockWriter[T]) Take() (block []byte, count int) {
	if w.count == 0 {
		return nil, 0
	}
	buf, count := w.buf, w.count
	for i := range w.columns {
		f := &w.columns[i]
		buf = packNumbers(buf, f.numbers[:w.count])
		if f.nullable {
			buf = packNumbers(buf, f.sets[:w.count])
		}
	}
	for i := range w.columns {
		f := &w.columns[i]
		buf, f.text = append(buf, f.text...), f.text[:0]
	}
	buf = append(buf, byte(w.count))
	w.buf, w.count, w.size = buf[:0], 0, 0
	return buf, count
}

func packNumbers(buf []byte, numbers []int64) []byte {
	least, most := numbers[0], numbers[0]
	for _, n := range numbers {
		least, most = min(least, n), max(most, n)
	}
	width := (bits.Len64(uint64(most-least)) + 7) / 8
	buf = append(appendVarint(buf, least), byte(width))
	if width == 0 {
		return buf
	}
	buf = slices.Grow(buf, width*len(numbers)+8)
	to := unsafe.Pointer(unsafe.SliceData(buf[len(buf):cap(buf)]))
	for i, n := range numbers { // each word overwrites the spare bytes of the last
		binary.LittleEndian.PutUint64((*[8]byte)(unsafe.Add(to, i*width))[:], uint64(n-least))
	}
	return buf[:len(buf)+width*len(numbers)]
}

// packed is a column as it lies in a block.
type packed struct {
	data        unsafe.Pointer
	width       int
	mask, least uint64
}

// cutPacked takes a column of n numbers off the front of data, which has room for a word past its end.
func cutPacked(data []byte, n int) (_ packed, rest []byte, err error) {
	least, size := varint(data)
	if size <= 0 || size == len(data) || data[size] > 8 || int(data[size])*n >= len(data)-size {
		return packed{}, nil, errCorrupt
	}
	width, data := int(data[size]), data[size+1:]
	return packed{unsafe.Pointer(unsafe.SliceData(data)), width, 1<<(8*width) - 1, uint64(least)}, data[width*n:], nil
}

func (p packed) at(i int) uint64 {
	return binary.LittleEndian.Uint64((*[8]byte)(unsafe.Add(p.data, i*p.width))[:])&p.mask + p.least
}

// BlockReader decodes blocks. It serves one goroutine.
type BlockReader[T any] struct {
	columns []blockField
	others  []field
	values  []T
	lengths []packed
	slabs   slabs
}

// BlockReader returns a new BlockReader.
func (c *Codec[T]) BlockReader() *BlockReader[T] {
	r := &BlockReader[T]{}
	r.columns, r.others = blockFields[T](c.coder)
	r.lengths = make([]packed, len(r.columns))
	return r
}

// Read returns the values of a block, which share no memory with it. The next call overwrites the slice.
func (r *BlockReader[T]) Read(data []byte) (_ []T, err error) {
	if len(data) == 0 || data[len(data)-1] == 0 {
		return nil, errCorrupt
	} else if r.columns != nil {
		data = slices.Grow(data, 8)
	}
	count := int(data[len(data)-1])
	data, r.values = data[:len(data)-1], slices.Grow(r.values[:0], count)[:count]
	for i := 0; i < count && r.others != nil && err == nil; i++ {
		data, err = getFields(r.others, data, unsafe.Pointer(&r.values[i]), 0, &r.slabs)
	}
	for i := 0; i < len(r.columns) && err == nil; i++ {
		data, err = r.readNumbers(i, data)
	}
	for i := 0; i < len(r.columns) && err == nil; i++ {
		if r.columns[i].kind == reflect.String {
			data, err = r.readTexts(i, data)
		}
	}
	return r.values, err
}

func (r *BlockReader[T]) readNumbers(column int, data []byte) ([]byte, error) {
	f, n := &r.columns[column], len(r.values)
	numbers, data, err := cutPacked(data, n)
	switch to, stride := unsafe.Add(unsafe.Pointer(&r.values[0]), f.offset), unsafe.Sizeof(r.values[0]); {
	case err != nil:
	case f.nullable:
		var sets packed
		if sets, data, err = cutPacked(data, n); err == nil {
			unpackPointers(numbers, sets, to, stride, n)
		}
	case f.kind == reflect.String:
		r.lengths[column] = numbers
	case f.kind == reflect.Int32:
		unpack[uint32](numbers, to, stride, n)
	default:
		unpack[uint64](numbers, to, stride, n)
	}
	return data, err
}

// unpack stores n numbers a stride apart. Within a larger function, the loop would run out of registers.
//
//go:noinline
func unpack[N uint32 | uint64](numbers packed, to unsafe.Pointer, stride uintptr, n int) {
	for i := range n {
		*(*N)(unsafe.Add(to, uintptr(i)*stride)) = N(numbers.at(i))
	}
}

// unpackPointers stores pointers to the numbers that are set, and else nil. An int32 is the low half of a word.
func unpackPointers(numbers, sets packed, to unsafe.Pointer, stride uintptr, n int) {
	for first := 0; first < n; first += slabNumbers {
		slab := new([slabNumbers]uint64)
		for i := first; i < min(first+slabNumbers, n); i++ {
			number := &slab[i-first]
			*number = numbers.at(i)
			if sets.at(i) == 0 {
				number = nil
			}
			*(**uint64)(unsafe.Add(to, uintptr(i)*stride)) = number
		}
	}
}

func (r *BlockReader[T]) readTexts(column int, data []byte) ([]byte, error) {
	values, lengths, offset, next := r.values, r.lengths[column], r.columns[column].offset, uint64(0)
	for i := range values {
		n := lengths.at(i)
		if n > uint64(len(data))-next {
			return nil, errCorrupt
		}
		*(*string)(unsafe.Add(unsafe.Pointer(&values[i]), offset)) = r.slabs.text(data[next:][:n])
		next += n
	}
	return data[next:], nil
}
