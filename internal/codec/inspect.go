package codec

import (
	"cmp"
	"encoding/binary"
	"reflect"
	"slices"
	"time"
	"unsafe"

	"github.com/zeebo/xxh3"
)

// The functions of this file take a value of any type, with unexported fields and cycles too.

// Footprint estimates the bytes of memory that v keeps alive, counting what is
// shared once. Its time follows the number of pointers in v, not its size.
func Footprint(v any) int64 { return new(walker).walk(v).bytes }

// Checksum sums up the content of v, and which of its pointers are equal. It
// depends neither on addresses nor on the order of a map, so equal values get
// the same sum in every process. Functions, channels and locks count for nothing.
func Checksum(v any) uint64 { return (&walker{hashing: true}).walk(v).sum }

// Aliased reports whether v reaches some memory along two paths, as a cycle or
// a pointer into a slice does. Decoding such a value would turn one thing into two.
func Aliased(v any) bool {
	w := (&walker{listing: true}).walk(v)
	slices.SortFunc(w.spans, func(a, b [2]uintptr) int { return cmp.Compare(a[0], b[0]) })
	for i := 1; i < len(w.spans); i++ {
		if w.spans[i][0] < w.spans[i-1][1] {
			return true
		}
	}
	return w.aliased
}

// walker visits all that a value reaches, breadth first, since a linked list may be too long to recurse into.
type walker struct {
	bytes int64
	// sizes holds the bytes counted so far by end address, which the slices of one array share.
	sizes map[uintptr]int64

	// With hashing, sum is the checksum, and long holds the sums of long strings and slices, which may recur.
	hashing bool
	sum     uint64
	long    map[target]uint64

	// With listing, spans holds the memory that pointers and slices refer to.
	listing, aliased bool
	spans            [][2]uintptr

	next []reference
}

// target is n values of one type at an address, or a map.
type target struct {
	at unsafe.Pointer
	n  int
	of *shape
}

// reference is a pointer, slice or map that is yet to be followed.
type reference struct {
	target
	// room is the capacity of a slice.
	room int
	// table is valid if it is a map.
	table reflect.Value
	// path sums up the way from the root to this reference.
	path uint64
}

func (w *walker) walk(v any) *walker {
	w.sizes, w.long = map[uintptr]int64{}, map[target]uint64{}
	w.sum = w.boxed(0, reflect.ValueOf(v))
	firstPath := map[target]uint64{}
	for len(w.next) > 0 {
		level := w.next
		w.next = nil
		if w.hashing { // so that the order of a map does not decide which path comes first
			slices.SortFunc(level, func(a, b reference) int { return cmp.Compare(a.path, b.path) })
		}
		for _, ref := range level {
			if first, seen := firstPath[ref.target]; seen {
				w.sum += w.mix(ref.path, first)
				w.aliased = true
				continue
			}
			firstPath[ref.target] = ref.path
			if ref.table.IsValid() {
				w.sum += w.entries(ref.path, ref.table)
			} else {
				w.claim(ref)
				w.sum += w.values(ref.path, ref.target)
			}
		}
	}
	return w
}

// values visits values in place, and returns sum with their content mixed in.
func (w *walker) values(sum uint64, t target) uint64 {
	if t.of.plain {
		return w.hash(sum, t.at, t.n*t.of.size)
	}
	for i := 0; i < t.n && (w.hashing || t.of.refers); i++ {
		for _, part := range t.of.parts {
			sum = w.part(sum, unsafe.Add(t.at, i*t.of.size+part.offset), part)
		}
	}
	return sum
}

func (w *walker) part(sum uint64, p unsafe.Pointer, part shapePart) uint64 {
	if part.of == nil {
		return w.hash(sum, p, part.size)
	}
	switch part.of.Kind() {
	case reflect.String:
		text := *(*string)(p)
		at := unsafe.Pointer(unsafe.StringData(text))
		w.count(at, len(text))
		return w.content(sum, at, len(text))
	case reflect.Array:
		return w.values(sum, target{p, part.of.Len(), shapeOf(part.of.Elem())})
	case reflect.Interface:
		return w.boxed(sum, reflect.NewAt(part.of, p).Elem().Elem())
	case reflect.Struct:
		return w.instant(sum, *(*time.Time)(p))
	}
	// What remains are pointers, slices and maps, which all begin with an address.
	at := *(*unsafe.Pointer)(p)
	if at == nil {
		return w.mix(sum, 0)
	}
	ref := reference{target: target{at, 1, shapeOf(part.of.Elem())}, room: 1}
	switch part.of.Kind() {
	case reflect.Map:
		ref.table = reflect.ValueOf(reflect.NewAt(part.of, p).Elem().Interface())
	case reflect.Slice:
		slice := (*sliceHeader)(p)
		ref.n, ref.room = slice.len, slice.cap
		if ref.of.plain || ref.n == 0 {
			w.claim(ref)
			return w.content(w.mix(sum, uint64(ref.n)), at, ref.n*ref.of.size)
		}
	}
	ref.path = w.mix(sum, uint64(ref.n))
	if ref.table.IsValid() || ref.of.size > 0 { // values of no size may or may not share an address
		w.next = append(w.next, ref)
	}
	return ref.path
}

// boxed visits the content of an interface.
func (w *walker) boxed(sum uint64, v reflect.Value) uint64 {
	if !v.IsValid() {
		return w.mix(sum, 0)
	}
	addressable, of := reflect.New(v.Type()), shapeOf(v.Type())
	addressable.Elem().Set(v)
	w.bytes += int64(of.size)
	return w.values(w.mix(sum, of.name), target{addressable.UnsafePointer(), 1, of})
}

// entries visits a map. It adds up the entries' sums, so that their order does not matter.
func (w *walker) entries(path uint64, table reflect.Value) (sum uint64) {
	const header = 48
	key, value := reflect.New(table.Type().Key()), reflect.New(table.Type().Elem())
	keyAt := target{key.UnsafePointer(), 1, shapeOf(table.Type().Key())}
	valueAt := target{value.UnsafePointer(), 1, shapeOf(table.Type().Elem())}
	w.bytes += header + int64(table.Len()*(keyAt.of.size+valueAt.of.size+1))*3/2 // tables are about two thirds full
	if !w.hashing && !keyAt.of.refers && !valueAt.of.refers {
		return 0
	}
	for entry := table.MapRange(); entry.Next(); {
		key.Elem().SetIterKey(entry)
		value.Elem().SetIterValue(entry)
		sum += w.values(w.values(path, keyAt), valueAt)
	}
	return sum
}

// instant visits a time. Its memory will not do, since a zone caches what it was last asked.
func (w *walker) instant(sum uint64, t time.Time) uint64 {
	// Any other zone comes back as another *Location, and the time is then not == to what it was.
	if zone := t.Location(); zone != time.UTC && zone != time.Local || t != t.Round(0) {
		w.aliased = true
	}
	return w.mix(w.mix(sum, uint64(t.Unix())), uint64(t.Nanosecond()))
}

// claim accounts for the memory that a pointer or slice refers to.
func (w *walker) claim(ref reference) {
	w.count(ref.at, ref.room*ref.of.size)
	if start, size := uintptr(ref.at), uintptr(ref.n*ref.of.size); w.listing && size > 0 {
		w.spans = append(w.spans, [2]uintptr{start, start + size})
	}
}

// count adds to the footprint what is new of some memory.
func (w *walker) count(at unsafe.Pointer, size int) {
	// Short strings and arrays are cheaper to count twice than to remember.
	const short = 64
	if size <= short || w.hashing || w.listing {
		w.bytes += int64(size)
		return
	}
	end := uintptr(at) + uintptr(size)
	if more := int64(size) - w.sizes[end]; more > 0 {
		w.bytes += more
		w.sizes[end] = int64(size)
	}
}

// content is hash for a string or slice. It reads a long one only once, however many refer to it.
func (w *walker) content(sum uint64, at unsafe.Pointer, size int) uint64 {
	const long = 4 << 10
	if size < long || !w.hashing {
		return w.hash(sum, at, size)
	}
	key := target{at: at, n: size}
	if w.long[key] == 0 {
		w.long[key] = xxh3.Hash(bytesAt(at, size))
	}
	return w.mix(sum, w.long[key])
}

// hash returns sum with some bytes mixed in.
func (w *walker) hash(sum uint64, at unsafe.Pointer, size int) uint64 {
	if !w.hashing {
		return 0
	}
	return w.mix(sum, xxh3.Hash(bytesAt(at, size)))
}

func (w *walker) mix(sum, x uint64) uint64 {
	if !w.hashing {
		return 0
	}
	var words [16]byte
	binary.LittleEndian.PutUint64(words[:], sum)
	binary.LittleEndian.PutUint64(words[8:], x)
	return xxh3.Hash(words[:])
}
