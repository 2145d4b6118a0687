package codec

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"math/bits"
	"reflect"
	"slices"
	"strings"
	"time"
	"unsafe"
)

// Key encodes values so that their bytes sort as they do: numbers by value,
// strings by bytes, times by instant, and structs and arrays field by field.
// Values that are equal, such as 0 and -0, get the same bytes. So do all NaNs,
// which sort first. A time is decoded in UTC, unless its field [showsClock].
type Key[K any] struct {
	parts []keyPart
	// Exact says that decoding returns the very value, not just an equal one. If K itself is a byte slice, nil may become empty.
	Exact bool
	// Text says that K is a string, whose encoding is its own bytes.
	Text bool
}

// keyPart is one number or string within a key.
type keyPart struct {
	kind   keyKind
	offset uintptr
	// size is that of a number. For a time, it is timeSize or zonedTimeSize.
	size int
}

type keyKind int

const (
	keyUnsigned keyKind = iota
	keySigned
	keyFloat
	keyBool
	keyTime
	keyString
	keyBytes
	// The last part may take all the remaining bytes, and so needs no escaping.
	keyLastString
	keyLastBytes
)

const (
	// A time is its seconds and nanoseconds. With zonedBit set in those, its zone's offset follows.
	timeSize, zonedTimeSize = 12, 16
	zonedBit                = 1 << 31
)

// showsClock reports whether a table shows a field's time as its own zone does, by the tag date or timestamp(UNIT:local).
// In UTC it could be another day. So in a key it keeps its offset, and is equal only to times with the same.
func showsClock(f reflect.StructField) bool {
	_, options, _ := strings.Cut(f.Tag.Get("parquet"), ",")
	isTime := f.Type == timeType || f.Type == reflect.PointerTo(timeType)
	return isTime && (slices.Contains(strings.Split(options, ","), "date") || strings.Contains(options, ":local)"))
}

// KeyFor returns the key encoding of K, or an error naming the field that has no order.
// With delimited, no key is a prefix of another, so more bytes may follow one.
func KeyFor[K any](delimited bool) (*Key[K], error) {
	t := reflect.TypeFor[K]()
	k := &Key[K]{Exact: true}
	if err := k.add(t, 0, t.String(), false); err != nil {
		return nil, err
	}
	if n := len(k.parts); !delimited && n > 0 && k.parts[n-1].kind >= keyString {
		k.parts[n-1].kind += keyLastString - keyString
		k.Text = t.Kind() == reflect.String
	}
	return k, nil
}

func (k *Key[K]) add(t reflect.Type, offset uintptr, path string, zoned bool) error {
	part := keyPart{offset: offset, size: int(t.Size())}
	switch kind := t.Kind(); {
	case t == timeType && zoned:
		part.kind, part.size, k.Exact = keyTime, zonedTimeSize, false
	case t == timeType:
		part.kind, part.size, k.Exact = keyTime, timeSize, false
	case kind == reflect.Bool:
		part.kind = keyBool
	case kind >= reflect.Int && kind <= reflect.Int64:
		part.kind = keySigned
	case kind >= reflect.Uint && kind <= reflect.Uintptr:
		part.kind = keyUnsigned
	case kind == reflect.Float32 || kind == reflect.Float64:
		part.kind, k.Exact = keyFloat, false
	case kind == reflect.String:
		part.kind = keyString
	case kind == reflect.Slice && t.Elem().Kind() == reflect.Uint8:
		part.kind, k.Exact = keyBytes, k.Exact && t == reflect.TypeFor[K]()
	case kind == reflect.Array:
		for i := range uintptr(t.Len()) {
			if err := k.add(t.Elem(), offset+i*t.Elem().Size(), path+"[]", false); err != nil {
				return err
			}
		}
		return nil
	case kind == reflect.Struct:
		for f := range t.Fields() {
			if !f.IsExported() {
				return fmt.Errorf("cannot use %s.%s in a key: the field is unexported", path, f.Name)
			}
			if err := k.add(f.Type, offset+f.Offset, path+"."+f.Name, showsClock(f)); err != nil {
				return err
			}
		}
		return nil
	default:
		return fmt.Errorf("cannot use %s in a key: its kind is %s; use numbers, strings, byte slices, times, and structs or arrays of them", path, kind)
	}
	k.parts = append(k.parts, part)
	return nil
}

// Append adds the encoding of *v to buf.
func (k *Key[K]) Append(buf []byte, v *K) []byte {
	for _, part := range k.parts {
		p := unsafe.Add(unsafe.Pointer(v), part.offset)
		switch part.kind {
		case keyLastString, keyLastBytes: // a slice's header starts with the same pointer and length as a string's
			buf = append(buf, *(*string)(p)...)
		case keyString, keyBytes:
			buf = putEscaped(buf, *(*string)(p))
		case keyTime:
			buf = putKeyTime(buf, (*time.Time)(p), part.size == zonedTimeSize)
		case keyUnsigned, keySigned, keyFloat, keyBool:
			buf = binary.BigEndian.AppendUint64(buf, part.load(p))[:len(buf)+part.size]
		}
	}
	return buf
}

// Short returns the encoding of *v as two little-endian words and its size, which spares a hash table the
// way through memory. It gives up past 15 bytes, and at a time or a zero byte in a string.
func (k *Key[K]) Short(v *K) (low, high uint64, size int, ok bool) {
	parts := k.parts
	for i := len(parts) - 1; i >= 0; i-- { // each part pushes the later ones up, mostly by a constant shift
		part := &parts[i]
		switch p := unsafe.Add(unsafe.Pointer(v), part.offset); {
		case part.kind > keyTime:
			text := *(*string)(p)
			if part.kind < keyLastString {
				low, high, size = low<<16, high<<16|low>>48, size+2
			}
			if size += len(text); size > 15 {
				return 0, 0, 0, false
			}
			for j := len(text) - 1; j >= 0; j-- {
				if text[j] == 0 { // it may need escaping
					return 0, 0, 0, false
				}
				low, high = low<<8|uint64(text[j]), high<<8|low>>56
			}
		case part.kind == keySigned && part.size == 8:
			low, high, size = bits.ReverseBytes64(*(*uint64)(p)^signBit), low, size+8
		case part.kind == keySigned && part.size == 4:
			low, high, size = low<<32|uint64(bits.ReverseBytes32(*(*uint32)(p)^1<<31)), high<<32|low>>32, size+4
		case part.kind == keyTime:
			return 0, 0, 0, false
		default:
			shift := uint(8 * part.size)
			word := bits.ReverseBytes64(part.order(part.bits(p))) & (1<<shift - 1)
			low, high, size = low<<shift|word, high<<shift|low>>(64-shift), size+part.size
		}
	}
	return low, high, size, size < 16
}

// Number returns a number that is ordered as *v is, if K is one number or a struct of one.
func (k *Key[K]) Number(v *K) (uint64, bool) {
	if len(k.parts) != 1 || k.parts[0].kind >= keyTime {
		return 0, false
	}
	part := k.parts[0]
	p := unsafe.Add(unsafe.Pointer(v), part.offset)
	if part.kind == keySigned && part.size == 8 {
		return *(*uint64)(p) ^ signBit, true
	}
	return part.load(p) >> uint(64-8*part.size), true
}

const signBit = 1 << 63

// load returns the ordered bits of a number, at the top of a word.
func (part keyPart) load(p unsafe.Pointer) uint64 { return part.order(part.bits(p)) }

// bits and order are each small enough to be inlined. A call would make a loop keep its variables in memory.
func (part keyPart) bits(p unsafe.Pointer) uint64 {
	switch part.size {
	case 1:
		return uint64(*(*uint8)(p)) << 56
	case 2:
		return uint64(*(*uint16)(p)) << 48
	case 4:
		return uint64(*(*uint32)(p)) << 32
	}
	return *(*uint64)(p)
}

func (part keyPart) order(x uint64) uint64 {
	const infinity32, infinity64 = 0xFF << 55, 0x7FF << 52
	switch {
	case part.kind == keySigned:
		return x ^ signBit
	case part.kind != keyFloat:
		return x
	case x&^signBit > infinity64, part.size == 4 && x&^signBit > infinity32: // NaN
		return 0
	case x > signBit:
		return ^x
	}
	return x | signBit
}

// store undoes load.
func (part keyPart) store(p unsafe.Pointer, x uint64) {
	if part.kind == keyFloat && x < signBit {
		x = ^x
	} else if part.kind == keyFloat || part.kind == keySigned {
		x ^= signBit
	}
	switch part.size {
	case 1:
		*(*uint8)(p) = uint8(x >> 56)
	case 2:
		*(*uint16)(p) = uint16(x >> 48)
	case 4:
		*(*uint32)(p) = uint32(x >> 32)
	default:
		*(*uint64)(p) = x
	}
}

func putKeyTime(buf []byte, t *time.Time, zoned bool) []byte {
	buf = binary.BigEndian.AppendUint64(buf, uint64(t.Unix())^signBit)
	if zoned {
		if _, offset := t.Zone(); offset != 0 {
			return binary.BigEndian.AppendUint32(binary.BigEndian.AppendUint32(buf, uint32(t.Nanosecond())|zonedBit), uint32(offset))
		}
	}
	return binary.BigEndian.AppendUint32(buf, uint32(t.Nanosecond()))
}

func getKeyTime(data []byte) (_ time.Time, rest []byte, _ error) {
	if len(data) < timeSize {
		return time.Time{}, nil, errCorrupt
	}
	seconds, nanoseconds := binary.BigEndian.Uint64(data)^signBit, binary.BigEndian.Uint32(data[8:])
	t := time.Unix(int64(seconds), int64(nanoseconds&^zonedBit))
	switch {
	case nanoseconds&zonedBit == 0:
		return t.UTC(), data[timeSize:], nil
	case len(data) < zonedTimeSize:
		return time.Time{}, nil, errCorrupt
	}
	offset := int32(binary.BigEndian.Uint32(data[timeSize:]))
	return t.In(time.FixedZone("", int(offset))), data[zonedTimeSize:], nil
}

// putEscaped writes a zero byte as 00 FF, and ends with 00 00.
func putEscaped(buf []byte, s string) []byte {
	for {
		before, after, found := strings.Cut(s, "\x00")
		buf = append(buf, before...)
		if !found {
			return append(buf, 0, 0)
		}
		buf, s = append(buf, 0, 0xFF), after
	}
}

func getEscaped(data []byte) (text, rest []byte, err error) {
	for {
		i := bytes.IndexByte(data, 0)
		if i < 0 || i+1 == len(data) {
			return nil, nil, errCorrupt
		}
		if data[i+1] == 0 {
			return append(text, data[:i]...), data[i+2:], nil
		}
		text, data = append(text, data[:i+1]...), data[i+2:]
	}
}

// Decode overwrites *v from the front of data, sharing no memory with it, and returns the rest.
func (k *Key[K]) Decode(data []byte, v *K) (_ []byte, err error) {
	for _, part := range k.parts {
		p := unsafe.Add(unsafe.Pointer(v), part.offset)
		switch part.kind {
		case keyLastString:
			*(*string)(p), data = string(data), nil
		case keyLastBytes:
			*(*[]byte)(p), data = bytes.Clone(data), nil
		case keyString:
			var text []byte
			text, data, err = getEscaped(data)
			*(*string)(p) = unsafe.String(unsafe.SliceData(text), len(text))
		case keyBytes:
			*(*[]byte)(p), data, err = getEscaped(data)
		case keyTime:
			*(*time.Time)(p), data, err = getKeyTime(data)
		case keyUnsigned, keySigned, keyFloat, keyBool:
			if len(data) < part.size || part.kind == keyBool && data[0] > 1 {
				return nil, errCorrupt
			}
			part.store(p, topBytes(data[:part.size]))
			data = data[part.size:]
		}
		if err != nil {
			return nil, err
		}
	}
	return data, nil
}

// topBytes returns up to 8 bytes at the top of a word.
func topBytes(data []byte) (x uint64) {
	if len(data) == 8 {
		return binary.BigEndian.Uint64(data)
	}
	for i, b := range data {
		x |= uint64(b) << uint(56-8*i)
	}
	return x
}
