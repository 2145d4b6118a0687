package encode

import (
	"cmp"
	"slices"
	"time"

	"github.com/klauspost/compress/zstd"
	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/compress"
	"github.com/parquet-go/parquet-go/encoding/thrift"
	"github.com/parquet-go/parquet-go/format"

	"github.com/whorl-mr/whorl/internal/table"
)

// orderedGroup is a parquet.Group that keeps its fields in their order, where the library would sort them by name.
type orderedGroup struct {
	parquet.Group
	fields []parquet.Field
}

func (g orderedGroup) Fields() []parquet.Field { return slices.Clone(g.fields) }

func groupOf(nodes []node) parquet.Node {
	g := orderedGroup{Group: parquet.Group{}}
	for _, n := range nodes {
		g.Group[n.Name] = schemaOf(n)
		g.fields = append(g.fields, parquet.Group{n.Name: g.Group[n.Name]}.Fields()[0])
	}
	return g
}

func schemaOf(n node) parquet.Node {
	if n.Nullable {
		return parquet.Optional(requiredSchemaOf(n))
	}
	return requiredSchemaOf(n)
}

// appendElements lists a schema's nodes as a file's footer does.
func appendElements(elements []format.SchemaElement, name string, n parquet.Node) []format.SchemaElement {
	e := format.SchemaElement{Name: name, LogicalType: logicalTypeOf(n)}
	switch {
	case len(elements) == 0:
	case n.Optional():
		e.RepetitionType = thrift.New(format.Optional)
	case n.Repeated():
		e.RepetitionType = thrift.New(format.Repeated)
	default:
		e.RepetitionType = thrift.New(format.Required)
	}
	if converted := n.Type().ConvertedType(); converted != nil {
		e.ConvertedType = thrift.New(*converted)
	}
	if decimal, ok := e.LogicalType.Value.(*format.DecimalType); ok {
		e.Scale, e.Precision = thrift.New(decimal.Scale), thrift.New(decimal.Precision)
	}
	if n.Leaf() {
		e.Type = thrift.New(*n.Type().PhysicalType())
		if e.Type.V == format.FixedLenByteArray {
			e.TypeLength = thrift.New(int32(n.Type().Length()))
		}
		return append(elements, e)
	}
	e.NumChildren = thrift.New(int32(len(n.Fields())))
	elements = append(elements, e)
	for _, field := range n.Fields() {
		elements = appendElements(elements, field.Name(), field)
	}
	return elements
}

func logicalTypeOf(n parquet.Node) format.LogicalType {
	return *cmp.Or(n.Type().LogicalType(), &format.LogicalType{})
}

var timeUnits = map[time.Duration]parquet.TimeUnit{
	time.Millisecond: parquet.Millisecond, time.Microsecond: parquet.Microsecond, time.Nanosecond: parquet.Nanosecond,
}

func requiredSchemaOf(n node) parquet.Node {
	switch n.Kind {
	case table.List:
		return parquet.List(schemaOf(n.children[0]))
	case table.Map:
		return parquet.Map(schemaOf(n.children[0]), schemaOf(n.children[1]))
	case table.Struct:
		return groupOf(n.children)
	case table.JSON:
		return parquet.JSON()
	case table.Bytes:
		return parquet.Leaf(parquet.ByteArrayType)
	case table.UUID:
		return parquet.UUID()
	case table.Bool:
		return parquet.Leaf(parquet.BooleanType)
	case table.Int:
		return parquet.Int(n.Bits)
	case table.Uint:
		return parquet.Uint(n.Bits)
	case table.Float32:
		return parquet.Leaf(parquet.FloatType)
	case table.Float64:
		return parquet.Leaf(parquet.DoubleType)
	case table.Clock:
		return parquet.TimeAdjusted(timeUnits[n.Unit], false)
	case table.Date:
		return parquet.Date()
	case table.Timestamp:
		return parquet.TimestampAdjusted(timeUnits[n.Unit], !n.Local)
	case table.Decimal:
		stored := parquet.Int32Type
		if n.Wide() {
			stored = parquet.FixedLenByteArrayType(decimalSize(n.Precision))
		} else if n.Precision > 9 {
			stored = parquet.Int64Type
		}
		return parquet.Decimal(n.Scale, n.Precision, stored)
	}
	return parquet.Encoded(parquet.String(), &parquet.RLEDictionary)
}

func codecOf(compression string) compress.Codec {
	switch compression {
	case "gzip":
		return &parquet.Gzip
	case "zstd":
		return ownZstd{&parquet.Zstd, newZstd(nil)}
	case "none":
		return &parquet.Uncompressed
	}
	return fastSnappy{&parquet.Snappy}
}

// ownZstd has an encoder for one file. The library pools its encoders, whose channels
// would then pass from one run of whorltest to the next, which testing/synctest forbids.
type ownZstd struct {
	compress.Codec
	encoder *zstd.Encoder
}

func (z ownZstd) Encode(dst, src []byte) ([]byte, error) {
	return z.encoder.EncodeAll(src, dst[:0]), nil
}
