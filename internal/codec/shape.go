package codec

import (
	"hash/maphash"
	"reflect"
	"sync"
	"time"

	"github.com/zeebo/xxh3"
)

// shape is a type's memory as a walker sees it, with nested structs flattened.
type shape struct {
	size int
	// name is a hash of the type's name.
	name  uint64
	parts []shapePart
	// plain says that all of its bytes are numbers, and refers that some part is not.
	plain, refers bool
}

// shapePart is a run of numbers, or one value that needs a closer look.
type shapePart struct {
	offset, size int
	// of is nil for numbers.
	of reflect.Type
}

var shapes sync.Map // reflect.Type to *shape

func shapeOf(t reflect.Type) *shape {
	known, ok := shapes.Load(t)
	if !ok {
		s := &shape{size: int(t.Size()), name: xxh3.HashString(t.String())}
		s.add(t, 0)
		s.plain = s.size == 0 || !s.refers && len(s.parts) == 1 && s.parts[0].size == s.size
		known, _ = shapes.LoadOrStore(t, s)
	}
	return known.(*shape)
}

// add lists the parts of a value at an offset. It leaves out padding, whose bytes may be anything.
func (s *shape) add(t reflect.Type, offset int) {
	size, last := int(t.Size()), len(s.parts)-1
	switch kind := t.Kind(); {
	case size == 0 || opaque(t):
	case kind == reflect.Struct && t != timeType:
		for f := range t.Fields() {
			if f.Name != "_" {
				s.add(f.Type, offset+int(f.Offset))
			}
		}
	case kind > reflect.Complex128 && (kind != reflect.Array || !shapeOf(t.Elem()).plain):
		s.parts, s.refers = append(s.parts, shapePart{offset, size, t}), true
	case last >= 0 && s.parts[last].of == nil && s.parts[last].offset+s.parts[last].size == offset:
		s.parts[last].size += size
	default:
		s.parts = append(s.parts, shapePart{offset: offset, size: size})
	}
}

// opaque reports whether a type's memory may differ between values that behave alike.
func opaque(t reflect.Type) bool {
	switch t.Kind() {
	case reflect.Func, reflect.Chan, reflect.UnsafePointer:
		return true
	}
	return t.PkgPath() == "sync" || t == reflect.TypeFor[time.Location]() || t == reflect.TypeFor[maphash.Seed]()
}
