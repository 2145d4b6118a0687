package encode

import (
	"encoding/base64"
	"encoding/binary"
	"slices"
	"time"

	"github.com/parquet-go/parquet-go/format"

	"github.com/whorl-mr/whorl/internal/table"
)

// Parquet has no type for a length of time. Readers that use Arrow, such as pandas and Polars,
// take one for a plain integer unless the footer has Arrow's schema too.

// arrowNotes returns that schema as notes for the footer, if a column needs it.
func arrowNotes(columns []table.Field) []format.KeyValue {
	if !slices.ContainsFunc(columns, hasDuration) {
		return nil
	}
	const version5, schemaHeader = 4, 1
	message := flatBuffer("\xff\xff\xff\xff" + "size" + "root")
	message.link(8, flatTable{version5, schemaHeader, flatTable{nil, arrowFields(columns)}})
	message.pad(8)
	binary.LittleEndian.PutUint32(message[4:], uint32(len(message)-8))
	return []format.KeyValue{{Key: "ARROW:schema", Value: base64.StdEncoding.EncodeToString(message)}}
}

func hasDuration(f table.Field) bool {
	return f.IsDuration() || slices.ContainsFunc(f.Fields, hasDuration)
}

func arrowFields(fields []table.Field) []flatTable {
	extensions := map[table.Kind]string{table.UUID: "arrow.uuid", table.JSON: "arrow.json"}
	items := map[table.Kind]string{table.List: "element", table.Map: "key_value"}
	var tables []flatTable
	for _, f := range fields {
		var notes []flatTable
		if name, ok := extensions[f.Kind]; ok {
			notes = []flatTable{{"ARROW:extension:name", name}, {"ARROW:extension:metadata", ""}}
		}
		tag, details := arrowType(f.Type)
		children := arrowFields(f.Fields)
		if name, ok := items[f.Kind]; ok {
			children[0][0] = name
		}
		tables = append(tables, flatTable{f.Name, f.Nullable, tag, details, nil, children, notes})
	}
	return tables
}

// arrowType returns a type's number in the union Type of Arrow's Schema.fbs, and its table.
func arrowType(t table.Type) (tag int, details flatTable) {
	unit := slices.Index([]time.Duration{time.Second, time.Millisecond, time.Microsecond, time.Nanosecond}, t.Unit)
	switch {
	case t.IsDuration():
		return 18, flatTable{unit}
	case t.Kind == table.Int, t.Kind == table.Uint:
		return 2, flatTable{t.Bits, t.Kind == table.Int}
	case t.Kind == table.Float32:
		return 3, flatTable{1}
	case t.Kind == table.Float64:
		return 3, flatTable{2}
	case t.Kind == table.Decimal && t.Precision > 38:
		return 7, flatTable{t.Precision, t.Scale, 256}
	case t.Kind == table.Decimal:
		return 7, flatTable{t.Precision, t.Scale, 128}
	case t.Kind == table.Date:
		return 8, flatTable{0} // in days
	case t.Kind == table.Clock && t.Unit == time.Millisecond:
		return 9, flatTable{unit, 32}
	case t.Kind == table.Clock:
		return 9, flatTable{unit, 64}
	case t.Kind == table.Timestamp && t.Local:
		return 10, flatTable{unit}
	case t.Kind == table.Timestamp:
		return 10, flatTable{unit, "UTC"}
	case t.Kind == table.UUID:
		return 15, flatTable{16}
	}
	return map[table.Kind]int{
		table.Bytes: 4, table.Text: 5, table.Untyped: 5, table.JSON: 5, table.Bool: 6, table.List: 12, table.Struct: 13, table.Map: 17,
	}[t.Kind], flatTable{}
}

// flatTable is a table of FlatBuffers. Each slot holds nil, a bool, an int, a string, a flatTable or a slice of those tables.
type flatTable []any

// flatBuffer is FlatBuffers data that grows at its end. Each slot takes four bytes,
// which serves smaller numbers too, since their low byte comes first.
type flatBuffer []byte

func (b *flatBuffer) add16(n int) { *b = binary.LittleEndian.AppendUint16(*b, uint16(n)) }
func (b *flatBuffer) add32(n int) { *b = binary.LittleEndian.AppendUint32(*b, uint32(n)) }
func (b *flatBuffer) pad(to int)  { *b = append(*b, make([]byte, -len(*b)&(to-1))...) }

// link fills the slot at an offset. What does not fit a slot goes to the end of the data.
func (b *flatBuffer) link(slot int, value any) {
	set := func(n int) { binary.LittleEndian.PutUint32((*b)[slot:], uint32(n)) }
	start := func(first int) {
		set(len(*b) - slot)
		b.add32(first)
	}
	switch v := value.(type) {
	case bool:
		if v {
			set(1)
		}
	case int:
		set(v)
	case string:
		start(len(v))
		*b = append(append(*b, v...), 0)
		b.pad(4)
	case []flatTable:
		start(len(v))
		addSlots(b, v)
	case flatTable:
		offsets := len(*b)
		b.add16(4 + 2*len(v))
		b.add16(4 + 4*len(v))
		for i, item := range v {
			if item == nil {
				b.add16(0)
			} else {
				b.add16(4 + 4*i)
			}
		}
		b.pad(4)
		start(len(*b) - offsets)
		addSlots(b, v)
	}
}

func addSlots[T any](b *flatBuffer, values []T) {
	first := len(*b)
	*b = append(*b, make([]byte, 4*len(values))...)
	for i, value := range values {
		b.link(first+4*i, value)
	}
}
