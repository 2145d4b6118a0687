// Package codec owns the binary form of users' values: variables,
// accumulators, cached splits and shuffled records.
//
// A type is compiled once into functions that work on its memory. The form
// names no types or fields, so whoever stores it must also store the type's Layout.
// Numbers are little-endian, as on every platform that Whorl runs on.
package codec

import (
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"sync"
	"unsafe"
)

// Version changes whenever the form does. Two builds can share values only if it is equal too.
const Version = 2

// maxDepth bounds the nesting of pointers, slices and maps, which also stops cycles.
const maxDepth = 100_000

var (
	errCorrupt = errors.New("encoded value is corrupt")
	errDeep    = fmt.Errorf("value is cyclic or nested more than %d deep", maxDepth)
)

// Codec encodes values of one type exactly.
type Codec[T any] struct{ coder *coder }

// coder is the compiled form of one type.
type coder struct {
	put func(buf []byte, p unsafe.Pointer, depth int) []byte
	get func(data []byte, p unsafe.Pointer, depth int) ([]byte, error)
	// least is the length of the shortest encoding.
	least int
	// flat says that the type has no padding and that any bytes are a value of it.
	flat bool
	// refers says that a value can refer to memory outside itself.
	refers bool
	// fields lists the parts of a struct, with those of the structs within it.
	fields []field
}

var coders sync.Map // reflect.Type to *coder

// For returns the codec of T, or an error naming the field that cannot be encoded exactly.
func For[T any]() (*Codec[T], error) {
	t := reflect.TypeFor[T]()
	if c, ok := coders.Load(t); ok {
		return &Codec[T]{c.(*coder)}, nil
	}
	c, err := compiler{coders: map[reflect.Type]*coder{}}.compile(t, t.String())
	if err != nil {
		return nil, err
	}
	coders.Store(t, c)
	return &Codec[T]{c}, nil
}

// Append adds the encoding of *v to buf. Equal values give equal bytes. It
// panics on a cyclic value, or if a MarshalBinary method fails.
//
// The pointer escapes, so a loop should reuse one variable.
func (c *Codec[T]) Append(buf []byte, v *T) []byte { return c.coder.put(buf, unsafe.Pointer(v), 0) }

// Decode overwrites *v from the front of data, sharing no memory with it, and returns the rest.
func (c *Codec[T]) Decode(data []byte, v *T) ([]byte, error) {
	return c.coder.get(data, unsafe.Pointer(v), 0)
}

// Refers reports whether a value can refer to memory outside itself, as a string or slice does.
func (c *Codec[T]) Refers() bool { return c.coder.refers }

// compiler makes coders.
type compiler struct {
	// coders holds the types met so far, so that a recursive type finds itself.
	coders map[reflect.Type]*coder
	// identity asks for the coders of an Identity, and zoned for those of a field whose times keep their offset in a key.
	identity, zoned bool
}

// compile makes the coder of t, which messages call path.
func (known compiler) compile(t reflect.Type, path string) (*coder, error) {
	if c, ok := known.coders[t]; ok {
		return c, nil
	}
	// A recursive type finds this entry before it is complete. It can recur only through a pointer, slice or map.
	c := &coder{least: 1, refers: true}
	known.coders[t] = c
	if known.identity && c.asKey(t, known.zoned) {
		return c, nil
	}
	if t == timeType {
		*c = timeCoder
		return c, nil
	}
	if marshals(t) {
		c.marshaler(t)
		return c, nil
	}
	var err error
	switch t.Kind() {
	case reflect.Bool:
		*c = boolCoder
	case reflect.Int:
		*c = signed[int]()
	case reflect.Int32:
		*c = signed[int32]()
	case reflect.Int64:
		*c = signed[int64]()
	case reflect.Uint, reflect.Uintptr:
		*c = unsigned[uint]()
	case reflect.Uint32:
		*c = unsigned[uint32]()
	case reflect.Uint64:
		*c = unsigned[uint64]()
	case reflect.Int8, reflect.Int16, reflect.Uint8, reflect.Uint16,
		reflect.Float32, reflect.Float64, reflect.Complex64, reflect.Complex128:
		*c = verbatim(int(t.Size()))
	case reflect.String:
		*c = stringCoder
	case reflect.Struct:
		err = known.structOf(c, t, path)
	case reflect.Array:
		err = known.arrayOf(c, t, path)
	case reflect.Slice:
		err = known.sliceOf(c, t, path)
	case reflect.Map:
		err = known.mapOf(c, t, path)
	case reflect.Pointer:
		err = known.pointerTo(c, t, path)
	default:
		err = fmt.Errorf("cannot encode %s: its kind is %s; use numbers, strings, slices, maps, pointers and structs of them", path, t.Kind())
	}
	return c, err
}

// Layout describes a type as far as its binary form depends on it. One build can
// decode what another has encoded if their layouts are equal. A type's own name
// is left out, unless the type encodes itself.
func Layout(t reflect.Type) string { return layout(t, nil) }

func layout(t reflect.Type, within []reflect.Type) string {
	if level := slices.Index(within, t); level >= 0 {
		return fmt.Sprint("#", level)
	}
	if marshals(t) {
		return t.String()
	}
	within = append(within, t)
	switch t.Kind() {
	case reflect.Struct:
		var fields []string
		for f := range t.Fields() {
			fields = append(fields, f.Name+" "+layout(f.Type, within))
		}
		return "{" + strings.Join(fields, "; ") + "}"
	case reflect.Array:
		return fmt.Sprintf("[%d]%s", t.Len(), layout(t.Elem(), within))
	case reflect.Map:
		return "map[" + layout(t.Key(), within) + "]" + layout(t.Elem(), within)
	case reflect.Slice, reflect.Pointer:
		return t.Kind().String() + " " + layout(t.Elem(), within)
	}
	return t.Kind().String()
}
