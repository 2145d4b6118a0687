package table

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
)

// MaxColumns bounds the columns of a table, and with them the length of a vector.
const MaxColumns = 1 << 17

// Bad is told of a row whose value cannot be converted.
type Bad func(row int, err error)

// Absent returns n rows of a column that a file lacks.
func Absent(n int) *Column { return JSONColumn(make([]string, n)) }

// JSONColumn returns a column of JSON values, in which "" is an absent one.
func JSONColumn(values []string) *Column {
	c := &Column{Type: Type{Kind: JSON}, Len: len(values), Texts: values}
	for i, value := range values {
		if value == "" || value == "null" {
			c.SetNull(i)
		}
	}
	return c
}

// SetNull marks row i as null.
func (c *Column) SetNull(i int) {
	if len(c.Null) == 0 {
		c.Null = append(c.Null, make([]bool, c.Len)...)
	}
	c.Null[i] = true
}

// json returns a value as JSON. Text is taken to be JSON already.
func (c *Column) json(i int) string {
	if c.spelled() || c.Kind == Bytes {
		return c.Texts[i]
	}
	return string(c.AppendJSON(nil, i))
}

// eachItem passes on the items of row i, which must be an object or an array, as open says. It reports whether it was one.
func (c *Column) eachItem(i int, open byte, bad Bad, visit func(key, value string)) bool {
	if c.IsNull(i) {
		return false
	}
	text := c.json(i)
	if byteAt(text, skipSpace(text, 0)) == open && EachItem(text, visit) {
		return true
	}
	if dense, ok := SparkJSON(text); ok && open == '[' {
		return EachItem(dense, visit)
	}
	switch {
	case !EachItem(text, nil):
		bad(i, NotJSON(text))
	case open == '[':
		bad(i, c.misfit(i, "a list"))
	default:
		bad(i, c.misfit(i, "an object"))
	}
	return false
}

// ErrNotJSON is the fault of text that should be JSON.
var ErrNotJSON = errors.New("not valid JSON")

// NotJSON returns that fault, with the place where the text goes wrong.
func NotJSON(text string) error {
	if syntax, ok := errors.AsType[*json.SyntaxError](json.Unmarshal([]byte(text), new(struct{}))); ok {
		return fmt.Errorf("%w: %w, near %s", ErrNotJSON, syntax, Show(strings.ToValidUTF8(text[max(syntax.Offset-30, 0):], "")))
	}
	return fmt.Errorf("%w: %s", ErrNotJSON, Show(text))
}

// AsList returns the column as a List. It opens JSON arrays and Spark's vectors.
func (c *Column) AsList(bad Bad) *Column {
	switch {
	case c.Kind == List, c.Kind == Map:
		return c
	case c.IsSparkVector():
		return c.denseVectors(bad)
	}
	return c.openItems('[', bad)
}

// openItems turns JSON arrays into a List, or objects into a Map.
func (c *Column) openItems(open byte, bad Bad) *Column {
	out := &Column{Type: Type{Kind: List}, Len: c.Len, Null: c.Null, Offsets: make([]int, c.Len+1)}
	var keys, values []string
	for i := range c.Len {
		c.eachItem(i, open, bad, func(key, value string) {
			values = append(values, value)
			if open == '{' {
				keys = append(keys, Unquote(key))
			}
		})
		out.Offsets[i+1] = len(values)
		if i == 0 { // the other rows are probably as long
			values = slices.Grow(values, min(len(values)*(c.Len-1), MaxColumns))
		}
	}
	out.Children = []*Column{JSONColumn(values)}
	if open == '{' {
		entries := &Column{Type: Type{Kind: Struct}, Len: len(keys), Children: []*Column{{Len: len(keys), Texts: keys}, out.Children[0]}}
		out.Kind, out.Children[0] = Map, entries
	}
	return out
}

// IsSparkVector reports whether this is the struct in which Spark ML stores a dense or sparse vector.
func (t *Type) IsSparkVector() bool {
	want := []Field{{Name: "type", Type: Type{Kind: Int}}, {Name: "size", Type: Type{Kind: Int}}, {Name: "indices", Type: Type{Kind: List}}, {Name: "values", Type: Type{Kind: List}}}
	return slices.EqualFunc(t.Fields, want, func(a, b Field) bool { return a.Name == b.Name && a.Kind == b.Kind }) &&
		t.Fields[2].Fields[0].Kind == Int && t.Fields[3].Fields[0].Kind == Float64
}

func (c *Column) denseVectors(bad Bad) *Column {
	forms, sizes, indices, values := c.Children[0].Ints, c.Children[1].Ints, c.Children[2], c.Children[3]
	offsets := make([]int, c.Len+1)
	var dense []float64
	for i := range c.Len {
		stored := values.Children[0].Float64s[values.Offsets[i]:values.Offsets[i+1]]
		places := indices.Children[0].Ints[indices.Offsets[i]:indices.Offsets[i+1]]
		switch {
		case c.IsNull(i):
		case forms[i] == 1:
			dense = append(dense, stored...)
		case !isSparseVector(sizes[i], places, len(stored)):
			bad(i, fmt.Errorf("the sparse vector's indices do not fit its size, %d, or that is over %d", sizes[i], MaxColumns))
		default:
			dense = append(dense, make([]float64, sizes[i])...)
			for j, place := range places {
				dense[offsets[i]+int(place)] = stored[j]
			}
		}
		offsets[i+1] = len(dense)
	}
	child := &Column{Type: Type{Kind: Float64}, Len: len(dense), Float64s: dense}
	return &Column{Type: Type{Kind: List}, Len: c.Len, Null: c.Null, Offsets: offsets, Children: []*Column{child}}
}

// isSparseVector reports whether each of so many values has an index within a size that a table can have.
func isSparseVector(size int64, indices []int64, values int) bool {
	return size >= 0 && size <= MaxColumns && len(indices) == values && !slices.ContainsFunc(indices, func(i int64) bool { return i < 0 || i >= size })
}

// SparkJSON returns the array of a vector as Spark writes it in JSON, or false if the text is no valid one.
func SparkJSON(text string) (array string, ok bool) {
	var vector struct {
		Size    int64
		Indices []int64
		Values  []json.Number
	}
	dense := strings.HasPrefix(text, `{"type":1,"values":[`)
	if !dense && !strings.HasPrefix(text, `{"type":0,"size":`) || json.Unmarshal([]byte(text), &vector) != nil || vector.Values == nil {
		return "", false
	}
	if len(vector.Values) > 0 && !strings.Contains(vector.Values[0].String(), ".") { // Spark writes 1 as 1.0
		return "", false
	} else if dense {
		return strings.TrimSuffix(text[strings.IndexByte(text, '['):], "}"), strings.Count(text, ":") == 2
	}
	if !isSparseVector(vector.Size, vector.Indices, len(vector.Values)) {
		return "", false
	}
	elements := slices.Repeat([]string{"0"}, int(vector.Size))
	for i, place := range vector.Indices {
		elements[place] = vector.Values[i].String()
	}
	return "[" + strings.Join(elements, ",") + "]", true
}

// Element returns element n of each row of a List of flat values, and null where a row is shorter.
func (c *Column) Element(n int) *Column {
	from := c.Children[0]
	out := &Column{Type: from.Type, Len: c.Len}
	places := make([]int32, c.Len)
	for i := range places {
		if at := c.Offsets[i] + n; at < c.Offsets[i+1] && !from.IsNull(at) {
			places[i] = int32(at)
		} else {
			places[i] = -1
			out.SetNull(i)
		}
	}
	if from.Len == 0 {
		return JSONColumn(slices.Repeat([]string{"null"}, c.Len))
	}
	out.AppendAt(from, places)
	return out
}

// AppendAt appends the values that a flat column has at some places, and zeros for negative places.
func (c *Column) AppendAt(from *Column, places []int32) {
	c.Ints, c.Texts = gather(c.Ints, from.Ints, places), gather(c.Texts, from.Texts, places)
	c.Float32s, c.Float64s = gather(c.Float32s, from.Float32s, places), gather(c.Float64s, from.Float64s, places)
}

func gather[T any](to, from []T, places []int32) []T {
	if len(from) == 0 {
		return to
	}
	to = slices.Grow(to, len(places))[:len(to)+len(places)]
	out := to[len(to)-len(places):][:len(places)]
	for i, place := range places {
		if place >= 0 {
			out[i] = from[place]
		} else {
			clear(out[i : i+1])
		}
	}
	return to
}

// SoleValues returns a JSON column in which each object with one key has given way to its value, as in a table of one column.
func (c *Column) SoleValues() *Column {
	if c.Kind != JSON {
		return c
	}
	sole := &Column{Type: c.Type, Len: c.Len, Null: slices.Clone(c.Null), Texts: slices.Clone(c.Texts)}
	for i, text := range c.Texts {
		keys, last := 0, ""
		if strings.HasPrefix(text, "{") && EachItem(text, func(_, value string) { keys, last = keys+1, value }) && keys == 1 {
			if sole.Texts[i] = last; last == "null" {
				sole.SetNull(i)
			}
		}
	}
	return sole
}
