package table

import (
	"cmp"
	"encoding"
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"time"
)

// Member is a field of a Go struct, seen as a column.
type Member struct {
	// Field has the name and type under which the member is written.
	Field
	// Names lists the names under which it is read, the best first.
	Names []string
	// Optional says that a null or an absent column leaves the zero value.
	Optional bool
	// Go is the struct's field. Its Index leads through embedded structs.
	Go reflect.StructField
	// BehindPointer says that one of those is embedded by pointer, so that Go.Offset means nothing.
	BehindPointer bool
}

// Members lists the columns of a struct type for a format: "csv", "json" or "parquet".
//
// The format's own tag names a field, or with "-" leaves it out. Without one,
// another format's tag names it, and failing that its Go name does. The fields
// of an embedded struct count as the outer struct's. So do those of a struct
// that is tagged whorl:"inline", as a Pair's halves are, unless it is nested in a column.
func Members(t reflect.Type, format string) ([]Member, error) { return members(t, format, true, nil) }

// NestedMembers is Members for a struct that is nested in a column.
func NestedMembers(t reflect.Type, format string) ([]Member, error) {
	return members(t, format, false, nil)
}

func members(t reflect.Type, format string, isRow bool, outer []reflect.Type) ([]Member, error) {
	var all []Member
	hasHalves := false
	outer = append(outer, t)
	for f := range t.Fields() {
		own, _, _ := strings.Cut(f.Tag.Get(format), ",")
		inner, isHalf := Indirect(f.Type), isRow && f.Tag.Get("whorl") == "inline"
		hasHalves = hasHalves || isHalf
		switch {
		case f.Tag.Get(format) == "-":
		case (f.Anonymous || isHalf) && own == "" && IsRecord(inner) && (f.IsExported() || inner == f.Type):
			if slices.Contains(outer, inner) {
				continue
			}
			promoted, err := members(inner, format, isRow, outer)
			if err != nil {
				return nil, err
			}
			for _, m := range promoted {
				m.Go.Index, m.Go.Offset = slices.Concat(f.Index, m.Go.Index), f.Offset+m.Go.Offset
				m.BehindPointer = m.BehindPointer || inner != f.Type
				m.Optional = m.Optional || m.BehindPointer
				all = append(all, m)
			}
		case f.IsExported():
			m, err := memberOf(f, format, outer)
			if err != nil {
				return nil, fmt.Errorf("field %s of %s: %w", f.Name, t, err)
			}
			all = append(all, m)
		}
	}
	if hasHalves { // a column of one half must not hide the other's
		return all, nil
	}
	return slices.DeleteFunc(slices.Clone(all), func(m Member) bool { // as in Go, an outer field hides an embedded one
		return slices.ContainsFunc(all, func(o Member) bool { return o.Name == m.Name && len(o.Go.Index) < len(m.Go.Index) })
	}), nil
}

func memberOf(f reflect.StructField, format string, outer []reflect.Type) (m Member, err error) {
	m.Go = f
	m.Field, err = fieldOf(f.Type, f.Tag, "parquet", format, outer)
	m.Optional = m.Nullable
	for _, key := range []string{"csv", "json", "parquet"} {
		options := strings.Split(f.Tag.Get(key), ",")
		if name := options[0]; name != "" && name != "-" {
			m.Name, m.Names = cmp.Or(m.Name, name), append(m.Names, name)
		}
		if key == format {
			m.Optional = m.Optional || slices.ContainsFunc(options[1:], func(option string) bool {
				return option == "optional" || option == "omitempty" || option == "omitzero"
			})
		}
	}
	m.Name, m.Names = cmp.Or(m.Name, f.Name), slices.Insert(m.Names, 0, f.Name)
	if own, _, _ := strings.Cut(f.Tag.Get(format), ","); own != "" {
		m.Name, m.Names = own, []string{own}
	}
	return m, err
}

// FieldOf returns the column, without a name, that holds values of a Go type.
func FieldOf(t reflect.Type, format string) (Field, error) { return fieldOf(t, "", "", format, nil) }

// fieldOf takes the options that refine a type, such as date, from the tag with the given key.
func fieldOf(t reflect.Type, tag reflect.StructTag, key, format string, outer []reflect.Type) (Field, error) {
	kind := t.Kind()
	f := Field{Nullable: kind == reflect.Pointer || kind == reflect.Interface || kind == reflect.Slice || kind == reflect.Map}
	t = Indirect(t)
	var err error
	switch zero := reflect.Zero(t); {
	case t == timeType:
		f.Type = Type{Kind: Timestamp, Unit: time.Microsecond}
	case t == durationType:
		f.Type = Type{Kind: Int, Bits: 64, Unit: time.Nanosecond}
	case implements[encoding.TextUnmarshaler](t):
	case implements[json.Unmarshaler](t), t.Kind() == reflect.Interface, slices.Contains(outer, t):
		f.Kind = JSON
	case t.Kind() == reflect.String:
	case t.Kind() == reflect.Bool:
		f.Kind = Bool
	case zero.CanInt():
		f.Type = Type{Kind: Int, Bits: t.Bits()}
	case zero.CanUint():
		f.Type = Type{Kind: Uint, Bits: t.Bits()}
	case t.Kind() == reflect.Float32:
		f.Kind = Float32
	case t.Kind() == reflect.Float64:
		f.Kind = Float64
	case isBytes(t):
		f.Kind = Bytes
	case t.Kind() == reflect.Slice, t.Kind() == reflect.Array:
		f.Type = Type{Kind: List, Fields: make([]Field, 1)}
		f.Fields[0], err = fieldOf(t.Elem(), tag, "parquet-element", format, append(outer, t))
		return f, err
	case t.Kind() == reflect.Map:
		k, keyErr := fieldOf(t.Key(), tag, "parquet-key", format, append(outer, t))
		v, err := fieldOf(t.Elem(), tag, "parquet-value", format, append(outer, t))
		k.Name, v.Name = "key", "value"
		f.Type = Type{Kind: Map, Fields: []Field{{Type: Type{Kind: Struct, Fields: []Field{k, v}}}}}
		return f, cmp.Or(keyErr, err)
	case t.Kind() == reflect.Struct:
		inner, err := members(t, format, false, outer)
		f.Kind = Struct
		for _, m := range inner {
			f.Fields = append(f.Fields, m.Field)
		}
		return f, err
	default:
		return f, fmt.Errorf("no column can hold a %s; change the type, or leave the field out with the tag \"-\"", t)
	}
	for _, option := range strings.Split(tag.Get(key), ",")[1:] {
		err = cmp.Or(err, f.refine(option))
	}
	return f, err
}

// refine applies an option of a parquet tag. It ignores those that only say how values are stored.
func (t *Type) refine(option string) error {
	name, arguments, _ := strings.Cut(strings.TrimSuffix(option, ")"), "(")
	switch name {
	case "date":
		*t = Type{Kind: Date}
	case "uuid":
		*t = Type{Kind: UUID}
	case "decimal":
		*t = Type{Kind: Decimal}
		if _, err := fmt.Sscanf(arguments, "%d:%d", &t.Scale, &t.Precision); err != nil || t.Scale < 0 || t.Scale > t.Precision {
			return fmt.Errorf("the option %s is not decimal(SCALE:PRECISION)", option)
		}
	case "timestamp", "time":
		unit, zone, _ := strings.Cut(arguments, ":")
		units := map[string]time.Duration{"": time.Millisecond, "millisecond": time.Millisecond, "microsecond": time.Microsecond, "nanosecond": 1}
		*t = Type{Kind: Timestamp, Unit: units[unit], Local: zone == "local"}
		if name == "time" {
			t.Kind = Clock
		}
		if t.Unit == 0 {
			return fmt.Errorf("the unit in %s is not millisecond, microsecond or nanosecond", option)
		}
	}
	return nil
}

var timeType, durationType = reflect.TypeFor[time.Time](), reflect.TypeFor[time.Duration]()

// Indirect returns the type that t points to, or t if it is no pointer.
func Indirect(t reflect.Type) reflect.Type {
	for t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	return t
}

// IsRecord reports whether t is a struct whose fields are columns, and not one that parses itself.
func IsRecord(t reflect.Type) bool {
	return t.Kind() == reflect.Struct && !implements[encoding.TextUnmarshaler](t) && !implements[json.Unmarshaler](t)
}

// IsRow reports whether t's fields are columns when it is a whole row. A struct that parses itself
// is such a row too, unless the format is JSON or its methods may stand for more than its exported fields.
func IsRow(t reflect.Type, format string) bool {
	return IsRecord(t) || format != "json" && hasPlainFields(t)
}

// IsLine reports whether a row of type t is a whole line of JSON Lines, and not the one column of an object.
func IsLine(t reflect.Type) bool {
	parsesJSON := implements[json.Unmarshaler](t) && (hasPlainFields(t) || !implements[encoding.TextUnmarshaler](t))
	return parsesJSON || t.Kind() == reflect.Interface || t.Kind() == reflect.Map
}

func hasPlainFields(t reflect.Type) bool {
	return t.Kind() == reflect.Struct && t.NumField() > 0 && EmbeddedParser(t) == nil &&
		!slices.ContainsFunc(slices.Collect(t.Fields()), func(f reflect.StructField) bool { return !f.IsExported() })
}

// EmbeddedParser returns the type that a struct embeds and that parses itself, or nil. Go gives the struct that type's methods.
func EmbeddedParser(t reflect.Type) reflect.Type {
	for f := range t.Fields() {
		if inner := Indirect(f.Type); f.Anonymous && (implements[encoding.TextUnmarshaler](inner) || implements[json.Unmarshaler](inner)) {
			return inner
		}
	}
	return nil
}

func implements[I any](t reflect.Type) bool {
	return reflect.PointerTo(t).Implements(reflect.TypeFor[I]())
}

func isBytes(t reflect.Type) bool {
	return (t.Kind() == reflect.Slice || t.Kind() == reflect.Array) && t.Elem().Kind() == reflect.Uint8
}
