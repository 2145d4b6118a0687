package codec

import (
	"encoding/binary"
	"fmt"
	"reflect"
	"slices"
	"unsafe"
)

// field is a part of a struct that is no struct itself.
type field struct {
	*coder
	offset uintptr
	// kind is Invalid unless the struct's coder handles the field itself, as it does the usual columns of a table.
	kind reflect.Kind
	// nullable says that the field is a pointer to that kind.
	nullable bool
}

func fieldOf(c *coder, f reflect.StructField) field {
	t, nullable := f.Type, f.Type.Kind() == reflect.Pointer
	if nullable {
		t = t.Elem()
	}
	switch kind := t.Kind(); {
	case marshals(t):
	case kind == reflect.Int && t.Size() == 8:
		return field{c, f.Offset, reflect.Int64, nullable}
	case kind == reflect.Int64, kind == reflect.Int32, kind == reflect.Float64, kind == reflect.String && !nullable:
		return field{c, f.Offset, kind, nullable}
	}
	return field{coder: c, offset: f.Offset}
}

func (known compiler) structOf(c *coder, t reflect.Type, path string) error {
	whole := coder{flat: !known.identity}
	var filled uintptr
	for f := range t.Fields() {
		if f.Name == "_" {
			continue
		}
		if !f.IsExported() && (!f.Anonymous || f.Type.Kind() != reflect.Struct) {
			return fmt.Errorf("cannot encode %s.%s: the field is unexported; export it, or give the type MarshalBinary and UnmarshalBinary methods", path, f.Name)
		}
		fc, err := known.forField(f).compile(f.Type, path+"."+f.Name)
		if err != nil {
			return err
		}
		if known.identity { // putFields would write a float as it is
			whole.fields = append(whole.fields, field{coder: fc, offset: f.Offset})
			continue
		}
		if fc.fields == nil {
			whole.fields = append(whole.fields, fieldOf(fc, f))
		}
		for _, inner := range fc.fields {
			inner.offset += f.Offset
			whole.fields = append(whole.fields, inner)
		}
		whole.least += fc.least
		whole.flat = whole.flat && fc.flat
		whole.refers = whole.refers || fc.refers
		filled += f.Type.Size()
	}
	fields := whole.fields
	whole.flat = whole.flat && filled == t.Size()
	whole.put = func(buf []byte, p unsafe.Pointer, depth int) []byte { return putFields(fields, buf, p, depth) }
	whole.get = func(data []byte, p unsafe.Pointer, depth int) ([]byte, error) {
		return getFields(fields, data, p, depth, nil)
	}
	*c = whole
	return nil
}

// These are what putCount writes for nil, and for a pointer that is not: the varints of 0 and 2.
const nilMark, pointerMark = 1, 5

func putFields(fields []field, buf []byte, p unsafe.Pointer, depth int) []byte {
	for i := range fields {
		f := &fields[i]
		at := unsafe.Add(p, f.offset)
		if f.nullable {
			at = *(*unsafe.Pointer)(at)
			if at == nil {
				buf = append(buf, nilMark)
				continue
			}
			buf = append(buf, pointerMark)
		}
		var n int64
		switch f.kind {
		case reflect.Int64:
			n = *(*int64)(at)
		case reflect.Int32:
			n = int64(*(*int32)(at))
		case reflect.Float64:
			buf = binary.LittleEndian.AppendUint64(buf, *(*uint64)(at))
			continue
		default:
			buf = f.put(buf, at, depth)
			continue
		}
		if x := zigzag(n); x < 1<<56 && cap(buf)-len(buf) >= 8 {
			word, size := packVarint(x)
			buf = binary.LittleEndian.AppendUint64(buf, word)[:len(buf)+size]
		} else {
			buf = appendUvarint(slices.Grow(buf, 16), x)
		}
	}
	return buf
}

// getFields decodes a struct. With slabs, its pointers and strings share allocations with those of earlier ones.
func getFields(fields []field, data []byte, p unsafe.Pointer, depth int, s *slabs) ([]byte, error) {
	next := 0
	for i := range fields {
		f := &fields[i]
		at := unsafe.Add(p, f.offset)
		if f.kind == reflect.Invalid {
			rest, err := f.get(data[next:], at, depth)
			if err != nil {
				return nil, err
			}
			next = len(data) - len(rest)
			continue
		}
		if f.nullable {
			if next == len(data) || data[next] != nilMark && data[next] != pointerMark {
				return nil, errCorrupt
			}
			next++
			if data[next-1] == nilMark {
				*(*unsafe.Pointer)(at) = nil
				continue
			}
			number := s.number()
			*(*unsafe.Pointer)(at), at = number, number
		}
		x, size := wordAt(data, next), 8
		switch {
		case f.kind == reflect.Float64:
		case byte(x) != 0:
			x, size = unpackVarint(x)
		default:
			x, size = uvarint(data[next:])
		}
		next += size
		if size <= 0 || next > len(data) {
			return nil, errCorrupt
		}
		switch {
		case f.kind == reflect.Int64:
			*(*int64)(at) = unzigzag(x)
		case f.kind == reflect.Int32 && x>>32 == 0:
			*(*int32)(at) = int32(unzigzag(x))
		case f.kind == reflect.Float64:
			*(*uint64)(at) = x
		case f.kind == reflect.String && x <= uint64(len(data)-next):
			*(*string)(at) = s.text(data[next:][:x])
			next += int(x)
		default:
			return nil, errCorrupt
		}
	}
	return data[next:], nil
}

// slabSize is small, so that a value which is kept holds little else in memory.
const slabSize, slabNumbers = 256, 32

// slabs hands out the memory of many small values from one allocation. If it is nil, each gets its own.
type slabs struct {
	numbers *[slabNumbers]uint64
	bytes   []byte
	// left counts the numbers that are still free.
	left int
	// recent holds short strings by their hash. A column with few values then stays in a few cache lines.
	recent [256]shortText
}

type shortText struct {
	// word is its bytes below a bit that marks its end.
	word uint64
	text string
}

func (s *slabs) number() unsafe.Pointer {
	if s == nil {
		return unsafe.Pointer(new(uint64))
	}
	if s.left == 0 {
		s.numbers, s.left = new([slabNumbers]uint64), slabNumbers
	}
	s.left--
	return unsafe.Pointer(&s.numbers[s.left])
}

func (s *slabs) text(data []byte) string {
	if s == nil || len(data) == 0 || len(data) > slabSize/8 {
		return string(data)
	}
	if len(data) >= 8 || cap(data) < 8 {
		return s.copy(data)
	}
	end := uint64(1) << (8 * len(data) & 63)
	word := binary.LittleEndian.Uint64(data[:8])&(end-1) | end
	known := &s.recent[word*0x9E3779B97F4A7C15>>56]
	if known.word != word {
		*known = shortText{word, s.copy(data)}
	}
	return known.text
}

func (s *slabs) copy(data []byte) string {
	if len(data) > cap(s.bytes)-len(s.bytes) {
		s.bytes = make([]byte, 0, slabSize)
	}
	s.bytes = append(s.bytes, data...)
	return unsafe.String(&s.bytes[len(s.bytes)-len(data)], len(data))
}

// Decoder decodes a stream of values with fewer allocations than a Codec. It serves one goroutine.
type Decoder[T any] struct {
	coder *coder
	slabs slabs
}

// Decoder returns a new Decoder.
func (c *Codec[T]) Decoder() *Decoder[T] { return &Decoder[T]{coder: c.coder} }

// Decode is as for a Codec.
func (d *Decoder[T]) Decode(data []byte, v *T) ([]byte, error) {
	if d.coder.fields == nil {
		return d.coder.get(data, unsafe.Pointer(v), 0)
	}
	return getFields(d.coder.fields, data, unsafe.Pointer(v), 0, &d.slabs)
}
