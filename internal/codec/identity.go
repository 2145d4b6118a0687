package codec

import (
	"reflect"
	"slices"
	"unsafe"
)

// Identity returns a function that appends the same bytes for values that are equal. It extends the
// equality and the order of a Key to any type that has a Codec: pointers, slices and maps are equal
// if what they hold is. Nil differs from empty, as a null does in a table. The bytes cannot be decoded.
func Identity[T any]() (func(buf []byte, v *T) []byte, error) {
	t := reflect.TypeFor[T]()
	c, err := compiler{coders: map[reflect.Type]*coder{}, identity: true}.compile(t, t.String())
	return (&Codec[T]{c}).Append, err
}

// forField returns the compiler of a struct's field.
func (known compiler) forField(f reflect.StructField) compiler {
	if known.identity && showsClock(f) {
		return compiler{coders: map[reflect.Type]*coder{}, identity: true, zoned: true}
	}
	return known
}

// asKey makes c write values of t as a Key does, and reports whether it can.
func (c *coder) asKey(t reflect.Type, zoned bool) bool {
	var key Key[byte] // its parts find their values by offsets alone
	isBytes := t.Kind() == reflect.Slice
	if key.add(t, 0, "", zoned) != nil {
		return false
	}
	if !isBytes && slices.ContainsFunc(key.parts, func(part keyPart) bool { return part.kind == keyBytes }) {
		return false // each slice needs its own mark for nil
	}
	c.put = func(buf []byte, p unsafe.Pointer, depth int) []byte {
		buf = key.Append(buf, (*byte)(p))
		if isBytes {
			return putCount(buf, 0, (*sliceHeader)(p).data == nil, depth)
		}
		return buf
	}
	return true
}
