package input

import (
	"bytes"
	"encoding/base64"
	"encoding/binary"
	"time"

	"github.com/whorl-mr/whorl/internal/table"
)

// Parquet has no type for a length of time. Writers that use Arrow, such as pandas and Polars,
// store plain integers, and give their unit only in a copy of Arrow's schema in the footer.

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
