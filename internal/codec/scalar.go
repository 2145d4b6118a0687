package codec

import (
	"encoding"
	"encoding/binary"
	"fmt"
	"math/bits"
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
		put: func(buf []byte, p unsafe.Pointer, _ int) []byte { return binary.AppendUvarint(buf, uint64(*(*U)(p))) },
		get: func(data []byte, p unsafe.Pointer, _ int) ([]byte, error) {
			x, n := binary.Uvarint(data)
			if n <= 0 || uint64(U(x)) != x {
				return nil, errCorrupt
			}
			*(*U)(p) = U(x)
			return data[n:], nil
		},
	}
}

func zigzag(n int64) uint64   { return uint64(n<<1 ^ n>>63) }
func unzigzag(x uint64) int64 { return int64(x>>1) ^ -int64(x&1) }

// moreBytes has the bit of each byte by which a varint says that another byte follows.
const moreBytes = 0x8080808080808080

// spreadVarint returns the varint of up to 56 bits as a word. It has no branch for each byte, which lengths that vary would mispredict.
func spreadVarint(x uint64) (word uint64, size int) {
	size = (bits.Len64(x|1) + 6) * 37 >> 8 // divides by 7
	x = x&0xFFFFFFF | x>>28<<32
	x = x&0x00003FFF00003FFF | x&0x0FFFC0000FFFC000<<2
	return x&0x007F007F007F007F | x&0x3F803F803F803F80<<1 | moreBytes&(1<<((8*size-8)&63)-1), size
}

// gatherVarint undoes spreadVarint.
func gatherVarint(x uint64, size int) uint64 {
	x &= ^uint64(0) >> (-8 * size & 63)
	x = x&0x007F007F007F007F | x&0x7F007F007F007F00>>1
	x = x&0x00003FFF00003FFF | x&0x3FFF00003FFF0000>>2
	return x&0xFFFFFFF | x>>32<<28
}

// appendVarint is binary.AppendVarint, but quicker.
func appendVarint(buf []byte, signed int64) []byte {
	x := zigzag(signed)
	if x < 0x80 || x >= 1<<56 || cap(buf)-len(buf) < 8 {
		return binary.AppendUvarint(buf, x)
	}
	word, size := spreadVarint(x)
	return binary.LittleEndian.AppendUint64(buf, word)[:len(buf)+size]
}

// varint is binary.Varint, but quicker.
func varint(data []byte) (value int64, size int) {
	if len(data) < 8 {
		return binary.Varint(data)
	}
	word := binary.LittleEndian.Uint64(data)
	size = bits.TrailingZeros64(^word&moreBytes)/8 + 1
	if size > 8 {
		return binary.Varint(data)
	}
	return unzigzag(gatherVarint(word, size)), size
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
	return append(binary.AppendUvarint(buf, uint64(len(s))), s...)
}

func getSized(data []byte) (content, rest []byte, err error) {
	size, n := binary.Uvarint(data)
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
