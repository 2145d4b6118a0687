package table

import (
	"errors"
	"reflect"
	"slices"
	"time"
	"unsafe"
)

// dictionary is a column's dictionary, converted to a member's type.
type dictionary struct {
	source *Column
	values slots
	// fits says that all of its values do.
	fits bool
}

// fillFromDictionary converts a dictionary once, and copies its values to the rows.
// It reports false if rows may not share a value of the type, or if one might be bad.
func (f *Filler) fillFromDictionary(c *Column, to slots) bool {
	var copyValues func(from slots, n int, indices []int32, to slots) bool
	switch kind := to.typ.Kind(); {
	case kind == reflect.String:
		copyValues = lookUp[string]
	case to.typ == timeType:
		copyValues = lookUp[time.Time]
	case kind <= reflect.Float64 && to.typ.Size() == 8:
		copyValues = lookUp[uint64]
	case kind <= reflect.Float64 && to.typ.Size() == 4:
		copyValues = lookUp[uint32]
	default:
		return false
	}
	d := f.dictionaries[to.declared]
	if d.source != c.Dictionary {
		fits := true
		_, d.values = newSlots(to.typ, c.Dictionary.Len, to.declared)
		f.fillScalars(c.Dictionary, d.values, func(int, error) { fits = false })
		d.source, d.fits = c.Dictionary, fits
		f.dictionaries[to.declared] = d
	}
	return d.fits && copyValues(d.values, d.source.Len, c.Indices, to)
}

// lookUp reports false at an index that is not among the n values.
func lookUp[T any](from slots, n int, indices []int32, to slots) bool {
	values, base, stride := unsafe.Slice((*T)(from.base), n), to.base, to.stride
	for i, index := range indices {
		if uint(index) >= uint(len(values)) {
			return false
		}
		*(*T)(unsafe.Add(base, uintptr(i)*stride)) = values[index]
	}
	return true
}

var errIndex = errors.New("the column's dictionary has no such value, so the file is damaged; copy or write it again")

// lookedUp returns the column with its values in place of a dictionary.
func (c *Column) lookedUp(bad Bad) *Column {
	out, indices := &Column{Type: c.Type, Len: c.Len, Interned: c.Interned}, slices.Clone(c.Indices)
	for i, index := range indices {
		if uint(index) >= uint(c.Dictionary.Len) {
			bad(i, errIndex)
			out.SetNull(i)
			indices[i] = -1
		}
	}
	out.AppendAt(c.Dictionary, indices)
	return out
}
