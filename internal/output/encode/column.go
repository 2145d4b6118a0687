// Package encode writes Go values as the rows of a table: CSV with a header, JSON Lines,
// Parquet or .npy. Package table gives the columns their names and types, as it does for the readers.
//
// Columns are bound to one variable. The caller stores each record in it and
// calls Write, which copies what it needs.
package encode

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"reflect"
	"strings"
	"unsafe"

	"github.com/whorl-mr/whorl/internal/output"
	"github.com/whorl-mr/whorl/internal/table"
)

// Column is one column of the record in hand.
type Column struct {
	node
	// value returns its Go value, which is not valid if a nil pointer is in the way.
	value func() reflect.Value
	plain plainValue
	// isLine says that the value is a whole line of JSON Lines, since its type reads that with UnmarshalJSON.
	isLine bool
}

// plainValue finds a column's value without reflection, if Go holds it just as a file stores it.
type plainValue struct {
	// at is its address, or with isPointer that of a pointer to it. It is nil for other columns.
	at        unsafe.Pointer
	isPointer bool
	// size is a number's, and 0 for a string. Most bounds one of 8 bytes.
	size int
	most int64
}

// plainValueOf is given the column's field in a record that is still zero.
func plainValueOf(n *node, field reflect.Value) plainValue {
	if !field.IsValid() || n.isPointer && field.Type().Elem() != n.goType {
		return plainValue{}
	}
	p := plainValue{at: field.Addr().UnsafePointer(), isPointer: n.isPointer, size: int(n.goType.Size()), most: math.MaxInt64}
	isInt := reflect.Zero(n.goType).CanInt() && reflect.PointerTo(n.goType).NumMethod() == 0
	switch {
	case n.goType == reflect.TypeFor[string]() && n.Kind == table.Text:
		p.size = 0
	case isInt && p.size == 8 && n.Kind == table.Decimal && n.Precision > 9 && !n.Wide():
		p.most = int64(math.Pow10(n.Precision)) - 1
	case isInt && p.size == 8 && n.Kind == table.Timestamp, isInt && p.size == 4 && n.Kind == table.Date:
	case isInt && p.size >= 4 && n.Kind == table.Int, n.Kind == table.Float32, n.Kind == table.Float64:
	default:
		return plainValue{}
	}
	return p
}

// node says how the values of one Go type are written.
type node struct {
	table.Field
	goType reflect.Type // without pointers
	// isPointer says that the values are behind one, so that nil and empty text differ.
	isPointer bool
	// get is nil for a list, a map or a struct, which has children instead: the element, the key and value, or the fields.
	get      getter
	children []node
	// index leads to a struct's field.
	index []int
	// emptyIsNull marks text that spells a value of the column's type, as a cell of CSV does.
	emptyIsNull bool
}

// tagOf returns the key of the struct tags that name a format's columns.
func tagOf(format string) string {
	switch format {
	case output.JSONLines:
		return "json"
	case output.CSV:
		return "csv"
	}
	return "parquet"
}

// Columns returns the columns of the variable record, which must be zero: a struct's fields, or else one that is named value.
func Columns(record reflect.Value, format string) ([]Column, error) {
	row, tag := table.Indirect(record.Type()), tagOf(format)
	columns, err := columnsOf(record.Type(), table.IsRow(row, tag), func() reflect.Value { return record }, "value", tag)
	if err != nil {
		return nil, err
	}
	for i := range columns {
		columns[i].plain = plainValueOf(&columns[i].node, columns[i].value())
		columns[i].isLine = table.IsLine(row)
	}
	return columns, nil
}

func columnsOf(t reflect.Type, hasColumns bool, value func() reflect.Value, name, tag string) ([]Column, error) {
	inner := table.Indirect(t)
	if !hasColumns {
		field, err := table.FieldOf(t, tag)
		if err != nil {
			return nil, err
		}
		field.Name = name
		n, err := newNode(t, field, tag)
		return []Column{{node: n, value: value}}, err
	}
	members, err := table.Members(inner, tag)
	if err != nil {
		return nil, err
	}
	var columns []Column
	for _, m := range members {
		field := fieldValue(value, t, m.Go.Index)
		var more []Column
		if m.Go.Tag.Get("whorl") == "inline" { // a half of a Pair, which may be a struct itself
			more, err = columnsOf(m.Go.Type, table.IsRecord(table.Indirect(m.Go.Type)), field, strings.ToLower(m.Name), tag)
		} else {
			more = []Column{{value: field}}
			more[0].node, err = memberNode(m, m.Field, tag)
		}
		if err != nil {
			return nil, err
		}
		columns = append(columns, more...)
	}
	for i := range columns {
		columns[i].Nullable = columns[i].Nullable || inner != t
	}
	return columns, nil
}

// fieldValue returns the function that finds a field of the struct that parent gives.
func fieldValue(parent func() reflect.Value, t reflect.Type, index []int) func() reflect.Value {
	// A field that lies within the variable itself never moves.
	if v := parent(); v.IsValid() && t.Kind() == reflect.Struct && len(index) == 1 {
		field := v.Field(index[0])
		return func() reflect.Value { return field }
	}
	return func() reflect.Value { return fieldOf(indirect(parent()), index) }
}

// fieldOf returns a struct's field, which is not valid if the struct or an embedded one is absent.
func fieldOf(v reflect.Value, index []int) reflect.Value {
	if v.IsValid() {
		v, _ = v.FieldByIndexErr(index)
	}
	return v
}

// indirect follows pointers. The result is not valid if one is nil.
func indirect(v reflect.Value) reflect.Value {
	for v.Kind() == reflect.Pointer {
		v = v.Elem()
	}
	return v
}

// errNull reports a nil *string in a column whose heading allows none.
var errNull = errors.New("a value is nil, but the column's heading is not of a pointer type")

// present returns v without pointers, and whether it is a value and not a null.
func (n *node) present(v reflect.Value) (reflect.Value, bool) {
	v = indirect(v)
	switch v.Kind() {
	case reflect.Invalid:
		return v, false
	case reflect.Slice, reflect.Map, reflect.Interface:
		return v, !v.IsNil()
	case reflect.String:
		return v, !n.emptyIsNull || v.Len() > 0
	}
	return v, true
}

// declared returns the node's field as it is written. A tag such as optional may have let its children be null.
func (n *node) declared() table.Field {
	f := n.Field
	f.Fields = nil
	for i := range n.children {
		f.Fields = append(f.Fields, n.children[i].declared())
	}
	if f.Kind == table.Map {
		f.Fields = []table.Field{{Type: table.Type{Kind: table.Struct, Fields: f.Fields}}}
	}
	return f
}

func memberNode(m table.Member, field table.Field, tag string) (node, error) {
	field.Nullable = field.Nullable || m.Optional
	n, err := newNode(m.Go.Type, field, tag)
	if err != nil {
		return n, fmt.Errorf("field %s: %w", m.Go.Name, err)
	}
	n.index = m.Go.Index
	return n, nil
}

func newNode(t reflect.Type, field table.Field, tag string) (n node, err error) {
	n = node{Field: field, goType: table.Indirect(t), isPointer: t.Kind() == reflect.Pointer}
	t = n.goType
	add := func(child node, childErr error) {
		n.children, err = append(n.children, child), cmp.Or(err, childErr)
	}
	switch field.Kind {
	case table.List:
		add(newNode(t.Elem(), field.Fields[0], tag))
	case table.Map:
		entry := field.Fields[0].Fields
		add(newNode(t.Key(), entry[0], tag))
		add(newNode(t.Elem(), entry[1], tag))
		if key := n.children[0]; key.get == nil || key.Nullable {
			return n, fmt.Errorf("the keys of %s are neither numbers nor text", t)
		}
	case table.Struct:
		members, _ := table.NestedMembers(t, tag) // field.Fields came from the same call
		for i, m := range members {
			add(memberNode(m, field.Fields[i], tag))
		}
		if len(members) == 0 {
			return n, fmt.Errorf("%s has no exported fields", t)
		}
	default:
		n.get, err = getterOf(t, field.Type)
		err = cmp.Or(checkEmbedding(t), err)
	}
	return n, err
}

// checkEmbedding refuses a struct that would be written by the methods of one of several fields.
func checkEmbedding(t reflect.Type) error {
	if t.Kind() != reflect.Struct || table.EmbeddedParser(t) == nil {
		return nil
	}
	inner := table.EmbeddedParser(t)
	if t.NumField() > 1 {
		return fmt.Errorf("%s embeds %s, whose methods would write that field alone; give the field a name", t, inner)
	}
	return checkEmbedding(inner)
}

// getForText is get for a value that will be written as text, in which readers expect a year of four digits.
func (n *node) getForText(v reflect.Value, to *scalar) error {
	err := n.get(v, to)
	if err == nil && (n.Kind == table.Date || n.Kind == table.Timestamp) && (to.time.Year() < 0 || to.time.Year() > 9999) {
		return fmt.Errorf("the year %d could not be read back from text; only a column of Parquet holds it", to.time.Year())
	}
	return err
}

// Cells returns n columns of text for a variable of type []string or []*string, which the caller must keep at that length.
func Cells(record reflect.Value, n int) []Column {
	cell := record.Type().Elem()
	field := table.Field{Nullable: cell.Kind() == reflect.Pointer}
	columns := make([]Column, n)
	for i := range columns {
		columns[i].node = node{Field: field, goType: table.Indirect(cell), get: parsing(getString, field.Type)}
		columns[i].value = func() reflect.Value { return record.Index(i) }
	}
	return columns
}

// Declare gives a column another name and, if it holds strings, the type that those spell.
func (c *Column) Declare(field table.Field) error {
	if c.goType.Kind() != reflect.String {
		if field.Kind != c.Kind {
			return fmt.Errorf("column %s holds %s and not text, so it cannot be declared as %s", field.Name, c.goType, typeName(field.Type))
		}
		c.Name = field.Name
		return nil
	}
	if len(field.Fields) > 0 {
		field.Type = table.Type{Kind: table.JSON}
	}
	// Pointers can tell empty text from a null.
	c.emptyIsNull = field.Nullable && (!c.Nullable || field.Kind != table.Text && field.Kind != table.Bytes)
	c.Field, c.get, c.plain = field, parsing(getString, field.Type), plainValue{}
	return nil
}

// Check refuses columns that a format cannot hold, or that readers could not tell apart.
func Check(columns []Column, format string) error {
	if len(columns) == 0 {
		return errors.New("the table has no columns")
	}
	seen := map[string]bool{}
	for _, c := range columns {
		name := strings.ToLower(c.Name) // Spark and DuckDB ignore the case
		if name == "" || seen[name] {
			return fmt.Errorf("the column name %q is empty or is used twice; rename a field, or name the columns with ColumnNames", c.Name)
		}
		seen[name] = true
	}
	if format == output.Parquet && len(columns) > math.MaxUint16 { // the limit of the library that writes it
		return fmt.Errorf("the table has %d columns, and the limit for Parquet is %d; choose csv or npy", len(columns), math.MaxUint16)
	}
	if format == output.NumPy {
		_, err := numPyElement(columns)
		return err
	}
	return nil
}

// Describe lists columns with their types, as in "word text, count int64".
func Describe(columns []Column) string {
	fields := make([]table.Field, len(columns))
	for i, c := range columns {
		fields[i] = c.Field
	}
	return describe(fields)
}

func describe(fields []table.Field) string {
	var all []string
	for _, f := range fields {
		text := strings.TrimSpace(f.Name + " " + typeName(f.Type))
		if f.Nullable {
			text += " or null"
		}
		all = append(all, text)
	}
	return strings.Join(all, ", ")
}

var kindNames = map[table.Kind]string{
	table.Text: "text", table.Untyped: "text", table.JSON: "JSON", table.Bytes: "bytes", table.UUID: "UUID", table.Bool: "bool",
	table.Int: "int", table.Uint: "uint", table.Float32: "float32", table.Float64: "float64", table.Clock: "time of day",
	table.Date: "date", table.Timestamp: "timestamp", table.List: "list", table.Map: "map", table.Struct: "struct",
}

func typeName(t table.Type) string {
	name := kindNames[t.Kind]
	switch {
	case t.Kind == table.Decimal:
		return fmt.Sprintf("decimal(%d,%d)", t.Precision, t.Scale)
	case t.IsDuration():
		return fmt.Sprintf("duration(%s)", t.Unit)
	case t.Bits > 0:
		return fmt.Sprint(name, t.Bits)
	case t.Local:
		return fmt.Sprintf("local %s(%s)", name, t.Unit)
	case t.Unit > 0:
		return fmt.Sprintf("%s(%s)", name, t.Unit)
	case len(t.Fields) > 0:
		return fmt.Sprintf("%s(%s)", name, describe(t.Fields))
	}
	return name
}

// misfit is a value that its column cannot hold. No retry mends it.
type misfit struct {
	column string
	err    error
}

func (m misfit) Error() string   { return fmt.Sprintf("column %s: %v", m.column, m.err) }
func (m misfit) Unwrap() error   { return m.err }
func (m misfit) Permanent() bool { return true }

func (c *Column) blame(err error) error {
	if err == nil {
		return nil
	}
	return misfit{c.Name, err}
}
