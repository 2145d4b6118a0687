package codec

import (
	"encoding"
	"fmt"
	"reflect"
	"unsafe"
)

func bytesAt(p unsafe.Pointer, n int) []byte { return unsafe.Slice((*byte)(p), n) }

// verbatim copies size bytes of memory.
func verbatim(size int) coder {
	return coder{
		least: size, flat: true,
		put: func(buf []byte, p unsafe.Pointer, _ int) []byte { return append(buf, bytesAt(p, size)...) },
		get: func(data []byte, p unsafe.Pointer, _ int) ([]byte, error) {
			if len(data) < size {
				return nil, errCorrupt
			}
			return data[copy(bytesAt(p, size), data):], nil
		},
	}
}

func signed[I int | int32 | int64]() coder {
	return coder{
		least: 1, flat: true,
		put: func(buf []byte, p unsafe.Pointer, _ int) []byte { return appendVarint(buf, int64(*(*I)(p))) },
		get: func(data []byte, p unsafe.Pointer, _ int) ([]byte, error) {
			x, n := varint(data)
			if n <= 0 || int64(I(x)) != x {
				return nil, errCorrupt
			}
			*(*I)(p) = I(x)
			return data[n:], nil
		},
	}
}

func unsigned[U uint | uint32 | uint64]() coder {
	return coder{
		least: 1, flat: true,
		put: func(buf []byte, p unsafe.Pointer, _ int) []byte { return appendUvarint(buf, uint64(*(*U)(p))) },
		get: func(data []byte, p unsafe.Pointer, _ int) ([]byte, error) {
			x, n := uvarint(data)
			if n <= 0 || uint64(U(x)) != x {
				return nil, errCorrupt
			}
			*(*U)(p) = U(x)
			return data[n:], nil
		},
	}
}

var boolCoder = coder{
	least: 1,
	put:   func(buf []byte, p unsafe.Pointer, _ int) []byte { return append(buf, *(*byte)(p)) },
	get: func(data []byte, p unsafe.Pointer, _ int) ([]byte, error) {
		if len(data) == 0 || data[0] > 1 {
			return nil, errCorrupt
		}
		*(*bool)(p) = data[0] == 1
		return data[1:], nil
	},
}

var stringCoder = coder{
	least: 1, refers: true,
	put: func(buf []byte, p unsafe.Pointer, _ int) []byte { return putSized(buf, *(*string)(p)) },
	get: func(data []byte, p unsafe.Pointer, _ int) ([]byte, error) {
		text, rest, err := getSized(data)
		*(*string)(p) = string(text)
		return rest, err
	},
}

func putSized[S string | []byte](buf []byte, s S) []byte {
	return append(appendUvarint(buf, uint64(len(s))), s...)
}

func getSized(data []byte) (content, rest []byte, err error) {
	size, n := uvarint(data)
	if n <= 0 || size > uint64(len(data[n:])) {
		return nil, nil, errCorrupt
	}
	return data[n:][:size], data[n:][size:], nil
}

type marshaler interface {
	encoding.BinaryMarshaler
	encoding.BinaryUnmarshaler
}

// marshals reports whether t encodes itself. Methods that a struct may have from
// an embedded field do not count, since they would leave its other fields out.
func marshals(t reflect.Type) bool {
	if t.Kind() == reflect.Struct {
		for f := range t.Fields() {
			if f.Anonymous && (f.Type.Implements(marshalerType) || reflect.PointerTo(f.Type).Implements(marshalerType)) {
				return false
			}
		}
	}
	return reflect.PointerTo(t).Implements(marshalerType)
}

var marshalerType = reflect.TypeFor[marshaler]()

func (c *coder) marshaler(t reflect.Type) {
	c.put = func(buf []byte, p unsafe.Pointer, _ int) []byte {
		m, _ := reflect.TypeAssert[marshaler](reflect.NewAt(t, p))
		data, err := m.MarshalBinary()
		if err != nil {
			panic(fmt.Errorf("encoding %s: %w", t, err))
		}
		return putSized(buf, data)
	}
	c.get = func(data []byte, p unsafe.Pointer, _ int) ([]byte, error) {
		content, rest, err := getSized(data)
		if err != nil {
			return nil, err
		}
		v := reflect.NewAt(t, p)
		v.Elem().SetZero()
		m, _ := reflect.TypeAssert[marshaler](v)
		return rest, m.UnmarshalBinary(content)
	}
}
