package input

import (
	"bytes"
	"slices"
	"time"

	"github.com/parquet-go/parquet-go/deprecated"
	"github.com/parquet-go/parquet-go/format"

	"github.com/whorl-mr/whorl/internal/table"
)

// levels place a node among the definition and repetition levels of a leaf below it.
// An entry of the leaf starts a value of the node if its repetition level is at
// most rep and its definition level at least slot. That value is null below def.
type levels struct{ rep, slot, def byte }

// node is a field of a Parquet schema, without the groups that only wrap a list's elements.
type node struct {
	table.Field
	levels
	id       int
	element  *format.SchemaElement
	children []*node
	// leaf numbers a leaf's column chunk, and reader is open on it while a row group is read.
	leaf   int
	reader *leafReader
	// perRow is how many entries each row has in a leaf, or 0 if that varies.
	perRow int
	// forFiller says that a leaf's batches go to a table.Filler, which takes a dictionary as it is.
	forFiller bool
}

// parseNode turns the next element of the schema, with those below it, into a node.
func (f *parquetFile) parseNode(parent levels, depth int) *node {
	if depth > 100 {
		panic("its schema is nested over 100 deep")
	}
	e := &f.Schema[len(f.nodes)]
	n := &node{Field: table.Field{Name: e.Name}, levels: parent, id: len(f.nodes), element: e}
	f.nodes = append(f.nodes, n)
	repeated := depth > 0 && e.RepetitionType.V == format.Repeated
	if repeated {
		n.levels = levels{rep: parent.rep + 1, slot: parent.def + 1, def: parent.def + 1}
	} else if depth > 0 && e.RepetitionType.V == format.Optional {
		n.Nullable, n.def = true, parent.def+1
	}
	if e.NumChildren.V == 0 && e.Type.Valid {
		n.Type, n.leaf = leafType(e), f.leaves
		f.leaves++
	} else {
		var children []*node
		for range e.NumChildren.V {
			children = append(children, f.parseNode(n.levels, depth+1))
		}
		n.adopt(table.Struct, children...)
		n.unwrap()
	}
	if repeated {
		list := &node{Field: table.Field{Name: e.Name}, levels: parent, id: n.id}
		list.adopt(table.List, n)
		f.nodes[n.id] = list
		return list
	}
	return n
}

func (n *node) adopt(kind table.Kind, children ...*node) {
	n.Type, n.children = table.Type{Kind: kind}, children
	for _, child := range children {
		n.Fields = append(n.Fields, child.Field)
	}
}

// unwrap turns a group that is marked as a list or map into one, by the format's rules for older writers too.
func (n *node) unwrap() {
	if len(n.children) != 1 || n.children[0].element != nil { // its one field must be repeated
		return
	}
	item, marked := n.children[0].children[0], n.element.ConvertedType
	_, isList := n.element.LogicalType.Value.(*format.ListType)
	_, isMap := n.element.LogicalType.Value.(*format.MapType)
	switch {
	case isList || marked.Valid && marked.V == deprecated.List:
		if item.Kind == table.Struct && len(item.children) == 1 && item.Name != "array" && item.Name != n.Name+"_tuple" {
			item = item.children[0]
		}
		n.adopt(table.List, item)
	case (isMap || marked.Valid && (marked.V == deprecated.Map || marked.V == deprecated.MapKeyValue)) && len(item.children) == 2:
		n.adopt(table.Map, item)
	}
}

// leafType reads a leaf's logical type, or else the converted type that older writers give.
func leafType(e *format.SchemaElement) table.Type {
	t := map[format.Type]table.Type{
		format.Boolean: {Kind: table.Bool}, format.Int32: {Kind: table.Int, Bits: 32}, format.Int64: {Kind: table.Int, Bits: 64},
		format.Float: {Kind: table.Float32}, format.Double: {Kind: table.Float64}, format.Int96: {Kind: table.Timestamp, Unit: time.Microsecond},
		format.ByteArray: {Kind: table.Bytes}, format.FixedLenByteArray: {Kind: table.Bytes},
	}[e.Type.V]
	units := map[string]time.Duration{"MILLIS": time.Millisecond, "MICROS": time.Microsecond, "NANOS": time.Nanosecond}
	switch logical := e.LogicalType.Value.(type) {
	case *format.StringType, *format.EnumType, *format.JsonType, *format.NullType:
		return table.Type{Kind: table.Text}
	case *format.UUIDType:
		return table.Type{Kind: table.UUID}
	case *format.Float16Type:
		return table.Type{Kind: table.Float32}
	case *format.DateType:
		return table.Type{Kind: table.Date}
	case *format.DecimalType:
		return decimalType(logical.Precision, logical.Scale)
	case *format.TimeType:
		return table.Type{Kind: table.Clock, Unit: units[logical.Unit.String()]}
	case *format.TimestampType:
		return table.Type{Kind: table.Timestamp, Unit: units[logical.Unit.String()], Local: !logical.IsAdjustedToUTC}
	case *format.IntType:
		t.Bits = int(logical.BitWidth)
		if !logical.IsSigned {
			t.Kind = table.Uint
		}
		return t
	}
	switch old := e.ConvertedType.V; {
	case !e.ConvertedType.Valid:
	case old == deprecated.UTF8, old == deprecated.Enum, old == deprecated.Json, old == deprecated.Interval:
		return table.Type{Kind: table.Text}
	case old == deprecated.Date:
		return table.Type{Kind: table.Date}
	case old == deprecated.Decimal:
		return decimalType(e.Precision.V, e.Scale.V)
	case old == deprecated.TimeMillis:
		return table.Type{Kind: table.Clock, Unit: time.Millisecond}
	case old == deprecated.TimeMicros:
		return table.Type{Kind: table.Clock, Unit: time.Microsecond}
	case old == deprecated.TimestampMillis:
		return table.Type{Kind: table.Timestamp, Unit: time.Millisecond}
	case old == deprecated.TimestampMicros:
		return table.Type{Kind: table.Timestamp, Unit: time.Microsecond}
	case old >= deprecated.Uint8 && old <= deprecated.Uint64:
		return table.Type{Kind: table.Uint, Bits: 8 << (old - deprecated.Uint8)}
	case old >= deprecated.Int8 && old <= deprecated.Int64:
		return table.Type{Kind: table.Int, Bits: 8 << (old - deprecated.Int8)}
	}
	return t
}

func decimalType(precision, scale int32) table.Type {
	if scale < 0 || scale > 400 {
		panic("a decimal's scale is out of range")
	}
	return table.Type{Kind: table.Decimal, Precision: int(max(precision, scale)), Scale: int(scale)}
}

// prune drops the fields of a struct that the wanted type lacks, so that their pages are never read.
func (n *node) prune(want *table.Type) {
	if n.Kind != want.Kind || len(want.Fields) == 0 {
		return
	}
	if n.Kind != table.Struct {
		n.children[0].prune(&want.Fields[0].Type)
		n.adopt(n.Kind, n.children...)
		return
	}
	var kept []*node
	for _, f := range want.Fields {
		same := slices.DeleteFunc(slices.Clone(n.children), func(c *node) bool { return table.Letters(c.Name) != table.Letters(f.Name) })
		if len(same) != 1 || slices.Contains(kept, same[0]) { // leave any doubt to the rule for names
			return
		}
		same[0].prune(&f.Type)
		kept = append(kept, same[0])
	}
	n.adopt(table.Struct, kept...)
}

func (n *node) appendLeaves(leaves []*node) []*node {
	if n.Kind < table.List {
		return append(leaves, n)
	}
	for _, child := range n.children {
		leaves = child.appendLeaves(leaves)
	}
	return leaves
}

// assemble returns the rows that the leaves below a node have just read.
func (n *node) assemble() *table.Column {
	if n.Kind < table.List {
		return n.reader.column()
	}
	leaf, item := n.appendLeaves(nil)[0].reader, n.children[0]
	c := &table.Column{Type: n.Type}
	items := 0
	if item.reader != nil && item.rep == 1 && n.rep == 0 && bytes.Count(leaf.defs, []byte{item.def}) == len(leaf.defs) {
		c.Len, c.Offsets, items = len(leaf.starts), leaf.starts, len(leaf.defs) // as in a column of embeddings
	} else {
		for j := range leaf.entries {
			rep, def := levelAt(leaf.reps, j), levelAt(leaf.defs, j)
			if rep <= n.rep && def >= n.slot {
				c.Len, c.Null, c.Offsets = c.Len+1, append(c.Null, def < n.def), append(c.Offsets, items)
			}
			if rep <= item.rep && def >= item.slot {
				items++
			}
		}
	}
	c.Offsets = append(c.Offsets, items)
	for _, child := range n.children {
		c.Children = append(c.Children, child.assemble())
		if c.Children[len(c.Children)-1].Len != items {
			panic("the fields of a group do not line up")
		}
	}
	return c
}

// levelAt returns 0 for the levels that a file leaves out because they are all 0.
func levelAt(levels []byte, j int) byte {
	if len(levels) == 0 {
		return 0
	}
	return levels[j]
}
