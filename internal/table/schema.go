// Package table owns what a table means, whatever file holds it: the types of
// columns, batches of values, how names match, and how values convert to the
// fields of a Go struct. Readers and writers share it, so that they agree.
package table

import (
	"slices"
	"time"
)

// Kind is the kind of a column's values. Each comment says which slice of a Column holds them.
type Kind uint8

// The kinds of columns.
const (
	Text      Kind = iota // Texts
	Untyped               // Texts: cells of delimited text, which may spell any other kind
	JSON                  // Texts: JSON values as they are written, or "" where a key is absent
	Bytes                 // Texts
	UUID                  // Texts, with hyphens
	Bool                  // Ints, 0 or 1
	Int                   // Ints
	Uint                  // Ints, to be converted to uint64
	Float32               // Float32s
	Float64               // Float64s
	Decimal               // Ints, which count units of 10^-Scale; Texts, such as "1.50", if the type is Wide
	Clock                 // Ints: a time of day, in nanoseconds
	Date                  // Ints, which count days since 1970
	Timestamp             // Ints, which count the Unit since 1970; Texts for the 12 bytes of Parquet's INT96
	List                  // Offsets into the one child
	Map                   // Offsets into the one child, a Struct of key and value
	Struct                // Children, each as long as the column
)

// Type is the type of a column.
type Type struct {
	Kind Kind
	// Bits is the size of an Int or Uint.
	Bits int
	// Precision and Scale count a Decimal's digits: all of them, and those after the point.
	Precision, Scale int
	// Unit is the resolution at which a Timestamp or Clock is stored, and what an Int counts if it is a length of time.
	Unit time.Duration
	// Local marks a Timestamp without a zone. It shows the wall clock as if that were UTC.
	Local bool
	// Fields describes the children of a List, Map or Struct.
	Fields []Field
}

// Wide reports whether a Decimal has too many digits for an int64.
func (t *Type) Wide() bool { return t.Kind == Decimal && t.Precision > 18 }

// IsDuration reports whether the type is a length of time.
func (t *Type) IsDuration() bool { return t.Kind == Int && t.Unit != 0 }

// Field is a named column.
type Field struct {
	Name string
	Type
	Nullable bool
}

// Column holds the values of one column in consecutive rows. A null keeps its
// place in the slice of values, where it is the zero value.
type Column struct {
	Type
	Len int
	// Null marks the null rows. It is empty if there are none.
	Null []bool

	Ints     []int64
	Float32s []float32
	Float64s []float64
	Texts    []string
	// Row i of a List or Map holds the child's rows from Offsets[i] to Offsets[i+1].
	Offsets  []int
	Children []*Column
	// With a Dictionary, row i is its row Indices[i], and the slices above are empty. Only a Filler takes such a column.
	Dictionary *Column
	Indices    []int32

	// Style says how an Untyped column writes numbers.
	Style Style
	// Quoted lists, in order, the rows in which an Untyped column has text that only looks like a null.
	Quoted []int
	// NullNA says that its file quotes text, so that a bare NA is a null and no country's code.
	NullNA bool
	// Interned says that Texts come from a dictionary, so they can be kept without a copy.
	Interned bool
	// Constant says that all rows hold the same value, which need be converted only once.
	Constant bool
}

// IsNull reports whether row i is null.
func (c *Column) IsNull(i int) bool { return i < len(c.Null) && c.Null[i] }

// IsMissing reports whether row i is null or, in an Untyped column, spells a null. In text, fewer cells do.
func (c *Column) IsMissing(i int, isText bool) bool {
	switch {
	case c.Kind != Untyped:
		return c.IsNull(i)
	case !isText:
		return IsMissing(c.Texts[i])
	}
	if cell := c.Texts[i]; cell != "" && (!IsNullWord(cell) || cell == "NA" && !c.NullNA) {
		return false
	}
	_, quoted := slices.BinarySearch(c.Quoted, i)
	return !quoted
}

// NullFolder is the value by which Hive names the partition of nulls. It takes empty text too, for which Spark allows no folder.
const NullFolder = "__HIVE_DEFAULT_PARTITION__"
