package input

import (
	"bytes"
	"encoding/base64"
	"encoding/binary"
	"fmt"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"github.com/whorl-mr/whorl/internal/table"
)

// Parquet has no type for a length of time. Writers that use Arrow, such as pandas and Polars,
// store plain integers, and give their unit only in a copy of Arrow's schema in the footer.
// Spark does the same with its own schema.

// These numbers come from Arrow's Message.fbs and Schema.fbs. All but the last are slots of tables.
const (
	messageHeader = 2
	schemaFields  = 1
	fieldName     = 0
	fieldTypeTag  = 2
	fieldType     = 3
	fieldChildren = 5
	durationUnit  = 0
	durationTag   = 18
)

// markDurations gives each length of time its unit.
func (f *parquetFile) markDurations() {
	message, err := base64.StdEncoding.DecodeString(f.note("ARROW:schema"))
	if err == nil && bytes.HasPrefix(message, []byte("\xff\xff\xff\xff")) { // the message's size follows that mark
		schema := flatBuffer{message, 8}.follow().slot(messageHeader).follow()
		f.nodes[0].markDurations(schema.slot(schemaFields))
	}
	f.nodes[0].markSparksIntervals(gjson.Parse(f.note("org.apache.spark.sql.parquet.row.metadata")))
}

// markSparksIntervals does so for a node of one of Spark's types. Its intervals of days to seconds are its only ones of 64 bits.
func (n *node) markSparksIntervals(sparkType gjson.Result) {
	switch {
	case !sparkType.Exists():
	case n.Kind == table.Int && n.Bits == 64 && hasPrefix(sparkType.Str, "interval "):
		n.Unit = time.Microsecond
	case n.Kind == table.List:
		n.children[0].markSparksIntervals(sparkType.Get("elementType"))
	case n.Kind == table.Map:
		n.children[0].children[0].markSparksIntervals(sparkType.Get("keyType"))
		n.children[0].children[1].markSparksIntervals(sparkType.Get("valueType"))
	case n.Kind == table.Struct && strings.Contains(sparkType.Raw, `"interval `):
		byName := map[string]gjson.Result{}
		for _, field := range sparkType.Get("fields").Array() {
			byName[field.Get("name").Str] = field.Get("type")
		}
		for _, child := range n.children {
			child.markSparksIntervals(byName[child.Name])
		}
	}
}

// intervalText spells Parquet's old INTERVAL, which DuckDB writes. It is text, since months have no fixed length.
func intervalText(stored string) string {
	part := func(i int) int64 { return int64(binary.LittleEndian.Uint32([]byte(stored[4*i:]))) }
	months, days, milliseconds := part(0), part(1), part(2)
	var text []byte
	if months > 0 {
		text = fmt.Append(nil, plural(int(months), "month"), " ")
	}
	return string(table.AppendDuration(text, days*24*time.Hour.Milliseconds()+milliseconds, time.Millisecond))
}

// markDurations does so below a node, whose children are the fields in one of Arrow's vectors.
func (n *node) markDurations(vector flatBuffer) {
	if vector.at == 0 || len(n.children) == 0 {
		return
	}
	vector = vector.follow()
	byName := map[string]flatBuffer{}
	for i := range vector.uint32() {
		field, name := vector.plus(4+4*i).follow(), n.children[0].Name // writers differ in what they call a list's element
		if n.Kind == table.Struct {
			name = field.slot(fieldName).text()
		}
		byName[name] = field
	}
	for _, child := range n.children {
		field, ok := byName[child.Name]
		if !ok {
			continue
		}
		child.markDurations(field.slot(fieldChildren))
		if child.Kind == table.Int && field.slot(fieldTypeTag).byteOr(0) == durationTag {
			units := [...]time.Duration{time.Second, time.Millisecond, time.Microsecond, time.Nanosecond}
			child.Unit = units[field.slot(fieldType).follow().slot(durationUnit).byteOr(1)]
		}
	}
}

// flatBuffer is a place in FlatBuffers data, or 0 for a value that is absent. Its methods panic on damaged data.
type flatBuffer struct {
	data []byte
	at   int
}

func (b flatBuffer) plus(n int) flatBuffer { return flatBuffer{b.data, b.at + n} }
func (b flatBuffer) uint16() int           { return int(binary.LittleEndian.Uint16(b.data[b.at:])) }
func (b flatBuffer) uint32() int           { return int(binary.LittleEndian.Uint32(b.data[b.at:])) }
func (b flatBuffer) follow() flatBuffer    { return b.plus(b.uint32()) }

// slot returns where a table keeps one of its values.
func (b flatBuffer) slot(n int) flatBuffer {
	offsets := b.plus(-int(int32(b.uint32())))
	if entry := 4 + 2*n; entry < offsets.uint16() && offsets.plus(entry).uint16() > 0 {
		return b.plus(offsets.plus(entry).uint16())
	}
	return flatBuffer{}
}

func (b flatBuffer) byteOr(absent byte) byte {
	if b.at == 0 {
		return absent
	}
	return b.data[b.at]
}

func (b flatBuffer) text() string {
	if b.at == 0 {
		return ""
	}
	b = b.follow()
	return string(b.data[b.at+4:][:b.uint32()])
}
