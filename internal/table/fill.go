package table

import (
	"encoding"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"unsafe"
)

// Filler converts columns to Go values, a column at a time. The values share no memory that a reader reuses.
type Filler struct {
	// Format is the key of the tags that name fields; see Members.
	Format  string
	records map[reflect.Type]*record
	parsers map[reflect.Type]parser
	// dictionaries has the one last converted for each member, by its declared type.
	dictionaries map[*Type]dictionary
	arena        []byte
	known        [256]knownText
	// integers is room for a column on its way to an integer field.
	integers []int64
}

// record is what a Filler knows of a struct type.
type record struct {
	members []Member
	keys    *Keys
	// places has each member's place among fields, those of the Struct last seen, or -1.
	fields []Field
	places []int
}

// slots is where the rows' values go: row i's lies i strides past base, and is zero at first.
type slots struct {
	typ    reflect.Type
	base   unsafe.Pointer
	stride uintptr
	// declared is the type that the field's tags give it.
	declared *Type
	// optional says that a null leaves the zero value.
	optional bool
}

func (s *slots) at(i int) unsafe.Pointer   { return unsafe.Add(s.base, uintptr(i)*s.stride) }
func (s *slots) value(i int) reflect.Value { return reflect.NewAt(s.typ, s.at(i)).Elem() }

// newSlots makes a slice of n values.
func newSlots(t reflect.Type, n int, declared *Type) (reflect.Value, slots) {
	slice := reflect.MakeSlice(reflect.SliceOf(t), n, n)
	return slice, slots{typ: t, base: slice.UnsafePointer(), stride: t.Size(), declared: declared}
}

// child returns the declared type of a List's elements or of a Map's entries, keys and values.
func (t *Type) child(i int) *Type {
	if i < len(t.Fields) {
		return &t.Fields[i].Type
	}
	return &Type{}
}

// MemberError is the fault of one member of a struct.
type MemberError struct {
	// Member indexes the result of Members.
	Member int
	Name   string
	Err    error
}

func (e MemberError) Error() string { return e.Name + ": " + e.Err.Error() }

// NullAdvice ends a message about a missing value in a field that takes none.
const NullAdvice = "; to allow that, make the struct's field a pointer"

var (
	errNull    = errors.New("the value is null" + NullAdvice)
	errNoField = errors.New("the file has no such field" + NullAdvice)
)

// Fill stores a column's rows in the first elements of a slice, which must be zero.
func Fill[T any](f *Filler, c *Column, rows []T, bad Bad) {
	t := reflect.TypeFor[T]()
	if f.records == nil {
		f.records, f.parsers, f.dictionaries = map[reflect.Type]*record{}, map[reflect.Type]parser{}, map[*Type]dictionary{}
		if row := Indirect(t); IsRow(row, f.Format) {
			f.parsers[row] = parser{} // it takes columns, whatever methods it has
		}
	}
	f.fill(c, slots{typ: t, base: unsafe.Pointer(unsafe.SliceData(rows[:c.Len])), stride: t.Size(), declared: &Type{}}, bad)
}

func (f *Filler) fill(c *Column, to slots, bad Bad) {
	t, kind := to.typ, to.typ.Kind()
	parses := f.parserOf(t)
	if c.Dictionary != nil && kind != reflect.Pointer {
		if parses == (parser{}) && f.fillFromDictionary(c, to) {
			return
		}
		c = c.lookedUp(bad)
	}
	if to.optional || kind == reflect.Pointer || kind == reflect.Interface || kind == reflect.Slice || kind == reflect.Map {
		c = c.withMissing(t)
	} else if !parses.json || c.Kind != JSON {
		for i, null := range c.Null {
			if null && (c.Kind != JSON || c.Texts[i] != "") { // as in encoding/json, an absent key stands for zero
				bad(i, errNull)
			}
		}
	}
	switch {
	case kind == reflect.Pointer:
		f.fillPointers(c, to, bad)
	case parses.json && (c.Kind == JSON || !parses.text && (kind == reflect.Interface || kind == reflect.Struct || kind == reflect.Slice)):
		fillFromJSON(c, to, bad)
	case parses.text && (c.spelled() || c.Kind == UUID || kind == reflect.Struct && c.Kind != Struct):
		c.eachValue(bad, func(i int) error {
			u, _ := reflect.TypeAssert[encoding.TextUnmarshaler](to.value(i).Addr())
			return u.UnmarshalText([]byte(c.Text(i)))
		})
	case isBytes(t) && c.Kind != List && (c.Kind != JSON || kind == reflect.Slice || to.declared.Kind == UUID):
		c.eachValue(bad, func(i int) error { return setBytes(c, i, to) })
	case kind == reflect.Slice, kind == reflect.Array:
		f.fillLists(c.AsList(bad), to, bad)
	case kind == reflect.Map:
		f.fillMaps(c, to, bad)
	case kind == reflect.Struct && t != timeType:
		f.fillStructs(c, to, bad)
	default:
		f.fillScalars(c, to, bad)
	}
}

// parser says which forms a type parses itself.
type parser struct{ json, text bool }

func (f *Filler) parserOf(t reflect.Type) parser {
	p, known := f.parsers[t]
	if !known && t != timeType {
		p = parser{t.Kind() == reflect.Interface || implements[json.Unmarshaler](t), implements[encoding.TextUnmarshaler](t)}
		f.parsers[t] = p
	}
	return p
}

// withMissing makes nulls of an Untyped column's cells that stand for no value of a type. To a float, NaN is a value.
func (c *Column) withMissing(t reflect.Type) *Column {
	if c.Kind != Untyped {
		return c
	}
	marked, kind := *c, Indirect(t).Kind()
	asText, asFloat := kind == reflect.String || isBytes(t), kind == reflect.Float64 || kind == reflect.Float32
	marked.Null = slices.Clone(c.Null)
	for i := range c.Texts {
		if c.IsMissing(i, asText) && (!asFloat || !strings.EqualFold(c.Texts[i], "NaN")) {
			marked.SetNull(i)
		}
	}
	return &marked
}

// eachValue calls set for the rows that are not null.
func (c *Column) eachValue(bad Bad, set func(i int) error) {
	for i := range c.Len {
		if c.IsNull(i) {
			continue
		}
		if err := set(i); err != nil {
			bad(i, err)
		}
	}
}

func (f *Filler) fillPointers(c *Column, to slots, bad Bad) {
	_, values := newSlots(to.typ.Elem(), c.Len, to.declared)
	values.optional = true
	f.fill(c, values, bad)
	pointer, value, nulls := to.base, values.base, c.Null
	for i := range uintptr(c.Len) {
		if i >= uintptr(len(nulls)) || !nulls[i] {
			*(*unsafe.Pointer)(unsafe.Add(pointer, i*to.stride)) = unsafe.Add(value, i*values.stride)
		}
	}
}

func fillFromJSON(c *Column, to slots, bad Bad) {
	for i := range c.Len {
		if c.IsNull(i) && (c.Kind != JSON || c.Texts[i] == "") {
			continue
		}
		text := c.json(i)
		if c.Kind != JSON && !EachItem(text, nil) {
			text = string(c.AppendJSON(nil, i))
		}
		if err := json.Unmarshal([]byte(text), to.value(i).Addr().Interface()); err != nil {
			bad(i, err)
		}
	}
}

// inRow returns a Bad for the child of a List or Map.
func (c *Column) inRow(bad Bad) Bad {
	return func(item int, err error) {
		after, _ := slices.BinarySearch(c.Offsets, item+1)
		bad(after-1, fmt.Errorf("item %d: %w", item-c.Offsets[after-1]+1, err))
	}
}

func (f *Filler) fillLists(c *Column, to slots, bad Bad) {
	all, elements := newSlots(to.typ.Elem(), c.Children[0].Len, to.declared.child(0))
	f.fill(c.Children[0], elements, c.inRow(bad))
	c.eachValue(bad, func(i int) error {
		own, field := all.Slice(c.Offsets[i], c.Offsets[i+1]), to.value(i)
		if field.Kind() == reflect.Slice {
			field.Set(reflect.MakeSlice(to.typ, own.Len(), own.Len()))
		} else if own.Len() != field.Len() {
			return fmt.Errorf("the list has %d values, not %d", own.Len(), field.Len())
		}
		reflect.Copy(field, own)
		return nil
	})
}

func (f *Filler) fillMaps(c *Column, to slots, bad Bad) {
	if c.Kind != Map {
		c = c.openItems('{', bad)
	}
	entries, declared := c.Children[0], to.declared.child(0)
	_, keys := newSlots(to.typ.Key(), entries.Len, declared.child(0))
	_, values := newSlots(to.typ.Elem(), entries.Len, declared.child(1))
	f.fill(entries.Children[0], keys, c.inRow(bad))
	f.fill(entries.Children[1], values, c.inRow(bad))
	c.eachValue(bad, func(i int) error {
		m := reflect.MakeMapWithSize(to.typ, c.Offsets[i+1]-c.Offsets[i])
		for j := c.Offsets[i]; j < c.Offsets[i+1]; j++ {
			m.SetMapIndex(keys.value(j), values.value(j))
		}
		to.value(i).Set(m)
		return nil
	})
}

func (f *Filler) fillStructs(c *Column, to slots, bad Bad) {
	if !slices.Contains(c.Null, false) && len(c.Null) == c.Len { // this also ends a recursive type
		return
	}
	r := f.recordOf(to.typ)
	for place, column := range r.columns(c, bad) {
		m := &r.members[place]
		report := func(i int, err error) {
			if !c.IsNull(i) {
				bad(i, MemberError{place, m.Name, err})
			}
		}
		if column == nil && !m.Optional {
			c.eachValue(report, func(int) error { return errNoField })
		} else if column != nil {
			f.fillMember(column, m, to, report)
		}
	}
}

func (f *Filler) fillMember(c *Column, m *Member, structs slots, bad Bad) {
	if !m.BehindPointer {
		f.fill(c, slots{m.Go.Type, unsafe.Add(structs.base, m.Go.Offset), structs.stride, &m.Type, m.Optional}, bad)
		return
	}
	_, values := newSlots(m.Go.Type, c.Len, &m.Type)
	values.optional = true
	f.fill(c, values, bad)
	c.withMissing(m.Go.Type).eachValue(bad, func(i int) error {
		field := structs.value(i)
		for _, step := range m.Go.Index {
			if field.Kind() == reflect.Pointer && field.IsNil() {
				field.Set(reflect.New(field.Type().Elem()))
			}
			field = reflect.Indirect(field).Field(step)
		}
		field.Set(values.value(i))
		return nil
	})
}

func (f *Filler) recordOf(t reflect.Type) *record {
	if f.records[t] == nil {
		members, _ := members(t, f.Format, len(f.records) == 0, nil) // the first is the row, whose type was checked when the job was planned
		names := make([][]string, len(members))
		for i, m := range members {
			names[i] = m.Names
		}
		f.records[t] = &record{members: members, keys: NewKeys(names)}
	}
	return f.records[t]
}

// columns returns each member's column, or nil if a Struct has none for it.
func (r *record) columns(c *Column, bad Bad) []*Column {
	if c.Kind != Struct {
		return r.keys.Split(c, bad)
	}
	if !slices.EqualFunc(r.fields, c.Fields, func(a, b Field) bool { return a.Name == b.Name }) || r.places == nil {
		r.fields, r.places = c.Fields, Places(r.members, c.Fields)
	}
	columns := make([]*Column, len(r.members))
	for i, place := range r.places {
		if place >= 0 {
			columns[i] = c.Children[place]
		}
	}
	return columns
}

// Places returns each member's place among the fields of a Struct, or -1.
func Places(members []Member, fields []Field) []int {
	names := make([]string, len(fields))
	for i, f := range fields {
		names[i] = f.Name
	}
	index, places := NewIndex(names), slices.Repeat([]int{-1}, len(members))
	for i, m := range members {
		if found := index.Find(m.Names...); found != nil {
			places[i] = found[0]
		}
	}
	return places
}
