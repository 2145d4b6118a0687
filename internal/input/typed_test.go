package input

import (
	"bytes"
	"encoding/base64"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"net/netip"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/uuid"
	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/compress"
	"github.com/parquet-go/parquet-go/deprecated"
	"github.com/parquet-go/parquet-go/format"
)

func TestParquetConvertsByLogicalType(t *testing.T) {
	type stored struct {
		Spark deprecated.Int96
		Cents int64    `parquet:",decimal(2:12)"`
		Fixed [6]byte  `parquet:",decimal(2:12)"`
		Wide  [16]byte `parquet:",decimal(2:38)"`
		Big   int64
		At    int64 `parquet:",time(microsecond)"`
		Local int64 `parquet:",timestamp(millisecond:local)"`
	}
	day := time.Date(2026, 3, 1, 0, 0, 0, 0, time.UTC)
	row := stored{
		deprecated.Int96{0, 0, uint32(day.Unix()/86400 + 2440588)}, 12345, [6]byte{0xff, 0xff, 0xff, 0xff, 0xcf, 0xc7}, [16]byte{7: 1}, 5e9, 3600e6,
		day.Add(9 * time.Hour).UnixMilli(),
	}
	in := inputOf(t, parquetOf(t, []stored{row}, 9))
	got, err := readParquet[struct {
		Spark        time.Time
		Cents, Fixed *float64
		Wide         string
		At           time.Duration
		Mills        int64 `parquet:"cents,decimal(3:12)"`
	}](t, in)
	must(t, err)
	if g := got[0]; !g.Spark.Equal(day) || *g.Cents != 123.45 || *g.Fixed != -123.45 || g.Wide != "184467440737095516.16" || g.At != time.Hour || g.Mills != 123450 {
		t.Errorf("got %+v", g)
	}
	if kept, err := readNumbers(t, in, Options{Columns: "big", Keep: "at,local"}); err != nil || fmt.Sprint(kept.KeptText) != "[01:00:00 2026-03-01T09:00:00]" {
		t.Errorf("kept %q, %v", kept.KeptText, err)
	}
	_, err = readParquet[struct{ Big int32 }](t, in)
	wantBad(t, err, "row 1, column 5 (Big)", `"5000000000" is not a whole number that fits int32`)
	_, err = readParquet[struct{ Cents int64 }](t, in)
	wantBad(t, err, `"123.45" is not a whole number`)
	_, err = readParquet[struct{ Local int64 }](t, in)
	wantBad(t, err, "is not a number")
}

type lengths[T any] struct {
	S, Ms, N T
	In       struct {
		Us []T `parquet:",list"`
	}
}

// arrowSchema is pyarrow's form of: S duration[s], Ms duration[ms], N int64, In struct<Us list<duration[us]>>.
const arrowSchema = "/////1gBAAAQAAAAAAAKAAwABgAFAAgACgAAAAABBAAMAAAACAAIAAAABAAIAAAABAAAAAQAAAD4AAAAvAAAAIQAAAAEAAAAKP///wAAAQ0UAAAAGAAAAAQA" +
	"AAABAAAAEAAAAAIAAABJbgAAVP///1D///8AAAEMFAAAABgAAAAEAAAAAQAAABAAAAACAAAAVXMAAHz///94////AAABEhAAAAAYAAAABAAAAAAAAAAEAAAA" +
	"aXRlbQAAAABu////AAACAKT///8AAAECEAAAABwAAAAEAAAAAAAAAAEAAABOAAAACAAMAAgABwAIAAAAAAAAAUAAAADY////AAABEhAAAAAYAAAABAAAAAAA" +
	"AAACAAAATXMAAAQABAAEAAAAEAAUAAgABgAHAAwAAAAQABAAAAAAAAESEAAAABgAAAAEAAAAAAAAAAEAAABTAAYACAAGAAYAAAAAAAAAAAAAAA=="

// A damaged copy of Arrow's schema must stop the reader with a message, or leave the stored counts as they are.
func FuzzArrowSchema(f *testing.F) {
	sound, err := base64.StdEncoding.DecodeString(arrowSchema)
	must(f, err)
	random := rand.New(rand.NewPCG(1, 2))
	for range 100 {
		damaged := slices.Clone(sound)
		damaged[random.IntN(len(damaged))] = byte(random.Uint32())
		f.Add(damaged)
	}
	f.Fuzz(func(t *testing.T, schema []byte) {
		note := parquet.KeyValueMetadata("ARROW:schema", base64.StdEncoding.EncodeToString(schema))
		got, err := readParquet[lengths[int64]](t, inputOf(t, parquetOf(t, []lengths[int64]{{S: 1, Ms: 2, N: 3}}, 9, note)))
		if err != nil {
			wantBad(t, err, "damaged")
		} else if fmt.Sprint(got) != "[{1 2 3 {[]}}]" {
			t.Errorf("got %v", got)
		}
	})
}

func TestLengthsOfTimeKeepTheirUnit(t *testing.T) {
	note := parquet.KeyValueMetadata("ARROW:schema", arrowSchema)
	stored := lengths[int64]{S: 90, Ms: 90e3, N: 90e9}
	stored.In.Us = []int64{90e6}
	in := inputOf(t, parquetOf(t, []lengths[int64]{stored}, 9, note))
	if got, err := readParquet[lengths[time.Duration]](t, in); err != nil || fmt.Sprint(got) != "[{1m30s 1m30s 1m30s {[1m30s]}}]" {
		t.Errorf("got %v, %v", got, err)
	}
	if got, err := readParquet[lengths[int64]](t, in); err != nil || !reflect.DeepEqual(got[0], stored) {
		t.Errorf("as counts, got %v, %v", got, err)
	}
	if kept, err := readNumbers(t, in, Options{Columns: "n", Keep: "s,ms"}); err != nil || fmt.Sprint(kept.KeptText) != "[90s 90s]" {
		t.Errorf("kept %q, %v", kept.KeptText, err)
	}
	one := []lengths[int64]{stored}
	_, err := readNumbers(t, inputOf(t, parquetOf(t, one, 9, note), parquetOf(t, one, 9)), Options{Columns: "n,ms"})
	wantBad(t, err, "f1", "column Ms", "another unit")
}

// fastparquet ends each page with eight bytes of zeros.
func TestPaddingAfterFixedValuesIsIgnored(t *testing.T) {
	for physical, value := range map[format.Type]string{format.Int96: "twelve bytes", format.FixedLenByteArray: "abc"} {
		element := &format.SchemaElement{}
		element.Type.V, element.TypeLength.V = physical, 3
		p := pageReader{node: &node{element: element}}
		got, err := p.decode(format.Plain, append([]byte(value+value), make([]byte, 8)...), 2)
		if err != nil || !slices.Equal(got.Texts, []string{value, value}) {
			t.Errorf("%v: got %q, %v", physical, got.Texts, err)
		}
	}
}

func TestAWholeNumberIsNoDecimal(t *testing.T) {
	type price struct {
		Cents int64 `parquet:",decimal(2:12)"`
	}
	got, err := readAs[price](t, inputOf(t, "cents\n123.45\n5.0\n0\n"), "csv", Options{})
	if err != nil || !slices.Equal(got, []price{{12345}, {500}, {0}}) {
		t.Errorf("got %v, %v", got, err)
	}
	_, err = readAs[price](t, inputOf(t, `{"Cents":12345}`), "json", Options{})
	wantBad(t, err, "could be an amount or a count of units")
}

// hadoopLZ4 frames blocks as Spark's compression="lz4" does.
type hadoopLZ4 struct{ compress.Codec }

func (hadoopLZ4) CompressionCodec() format.CompressionCodec { return format.Lz4 }

func (h hadoopLZ4) Encode(dst, src []byte) ([]byte, error) {
	dst = binary.BigEndian.AppendUint32(dst[:0], uint32(len(src)))
	for part := range slices.Chunk(src, 300) {
		block, err := h.Codec.Encode(nil, part)
		if err != nil {
			return nil, err
		}
		dst = append(binary.BigEndian.AppendUint32(dst, uint32(len(block))), block...)
	}
	return dst, nil
}

type (
	stop struct {
		Name  string   `parquet:"name,dict"`
		Delay *float32 `parquet:"delay"`
		Tags  []string `parquet:"tags,list"`
	}
	Audit struct {
		Version uint16 `parquet:"version"`
	}
	trip struct {
		Audit
		ID     int64            `parquet:"id,delta"`
		Key    uuid.UUID        `parquet:"key"`
		Paid   bool             `parquet:"paid"`
		Start  time.Time        `parquet:"start,timestamp(microsecond)"`
		Day    int32            `parquet:"day,date"`
		Fare   int64            `parquet:"fare,decimal(2:12)"`
		Speed  float64          `parquet:"speed,split"`
		Note   string           `parquet:"note,optional,delta"`
		Raw    []byte           `parquet:"raw"`
		Last   *stop            `parquet:"last"`
		Stops  []stop           `parquet:"stops,list"`
		Grid   [][]int32        `parquet:"grid,list"`
		Seats  []int64          `parquet:"seats"`
		Counts map[string]int32 `parquet:"counts"`
	}
)

func randomTrips(random *rand.Rand, n int) []trip {
	word := func() string { return soup(random, 4, "a", "é", `"`, "\n", "<b>", `\`) }
	newStop := func() stop {
		s := stop{Name: word(), Tags: []string{word(), word()}[:random.IntN(3)]}
		if random.IntN(2) == 0 {
			s.Delay = new(random.Float32())
		}
		return s
	}
	trips := make([]trip, n)
	for i := range trips {
		trips[i] = trip{
			Audit{uint16(random.Uint32())}, random.Int64(), uuid.UUID{3: byte(i)}, i%3 == 0, time.UnixMicro(random.Int64N(4e15) - 1e15).UTC(),
			random.Int32N(9999), random.Int64N(1e9), random.NormFloat64(), word(), []byte(word() + "x"), nil,
			[]stop{newStop(), newStop(), newStop()}[:random.IntN(4)], [][]int32{{1, int32(i)}, {}, {2}}[:random.IntN(4)],
			slices.Repeat([]int64{int64(i)}, random.IntN(90)), map[string]int32{},
		}
		for range random.IntN(3) {
			trips[i].Counts[word()], trips[i].Last = random.Int32(), new(newStop())
		}
	}
	return trips
}

func TestRandomRowsComeBackFromParquet(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	for i, codec := range []compress.Codec{&parquet.Uncompressed, &parquet.Snappy, &parquet.Zstd, &parquet.Gzip, &parquet.Lz4Raw, hadoopLZ4{&parquet.Lz4Raw}} {
		want := randomTrips(random, 1500)
		var file bytes.Buffer
		must(t, parquet.Write(&file, want, parquet.Compression(codec), parquet.DataPageVersion(1+i%2), parquet.PageBufferSize(1000<<i), parquet.MaxRowsPerRowGroup(1100)))
		in := inputOf(t, file.String())
		if got, err := readParquet[trip](t, in); err != nil || !reflect.DeepEqual(got, want) {
			t.Fatalf("%v: got %d other rows, %v", codec.CompressionCodec(), len(got), err)
		}
		names, err := readParquet[struct{ Stops []struct{ Name string } }](t, in)
		must(t, err)
		for row := range want {
			if !slices.EqualFunc(names[row].Stops, want[row].Stops, func(a struct{ Name string }, b stop) bool { return a.Name == b.Name }) {
				t.Fatalf("row %d: got the stops %v", row, names[row])
			}
		}
	}
}

type celsius float64

func (c *celsius) UnmarshalJSON(text []byte) error {
	_, err := fmt.Sscanf(string(text), `"%fC"`, (*float64)(c))
	return err
}

// sameAsEncodingJSON checks that the lines give what the standard library makes of them.
func sameAsEncodingJSON[T any](t *testing.T, lines ...string) {
	t.Helper()
	want := make([]T, len(lines))
	for i, line := range lines {
		must(t, json.Unmarshal([]byte(line), &want[i]))
	}
	if got, err := readAs[T](t, inputOf(t, strings.Join(lines, "\n")), "json", Options{}); err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("%.80s: got %.200s, %v", lines[0], fmt.Sprintf("%+v", got), err)
	}
}

func TestJSONLinesAgreeWithTheStandardLibrary(t *testing.T) {
	var lines []string
	for _, row := range randomTrips(rand.New(rand.NewPCG(2, 2)), 1500) {
		line, err := json.Marshal(row)
		must(t, err)
		lines = append(lines, string(line))
	}
	sameAsEncodingJSON[struct {
		ID     int64
		Key    uuid.UUID
		Start  time.Time
		Raw    []byte
		Last   *stop
		Stops  []stop
		Grid   [][]int32
		Counts map[string]int32
	}](t, lines...)
	sameAsEncodingJSON[map[string]any](t, lines[:9]...)
	type tree struct {
		*Audit
		Heat     celsius    `json:"temp"`
		Addr     netip.Addr `json:",omitzero"`
		N        int        `json:"n,string"`
		Extra    json.RawMessage
		Any      any
		Pair     [2]uint8
		ByNumber map[int]bool
		Left     *tree
		Children []tree
	}
	sameAsEncodingJSON[*tree](t, `{"temp":"21.5C", "n":"7", "extra": [1, {}], "any":{"a":[1]}, "pair":[1,2], "left":{"left":{"Version":3}}, "bynumber":{"4":true}}`,
		`{"ADDR":"10.0.0.1","extra":null,"children":[{"children":[]},{"n":"1"}],"any":null}`)
	sameAsEncodingJSON[[][]float32](t, "[[1,2],[]]", " [ ] ")
	sameAsEncodingJSON[string](t, `"a\u00e9\ud83d\ude00"`, `""`)
}

func TestOneRuleForAllFormats(t *testing.T) {
	type stored struct {
		OrderID int64    `parquet:"order_id"`
		Price   *float64 `parquet:"price"`
	}
	for format, content := range map[string]string{
		"csv":     "order_id,price\n7,1.5\n8,\n",
		"json":    `{"order_id":7,"price":1.5}` + "\n" + `{"order_id":8,"price":null}`,
		"parquet": parquetOf(t, []stored{{7, new(1.5)}, {8, nil}}, 9),
	} {
		in := inputOf(t, content)
		got, err := readAs[struct {
			OrderID int32
			Price   *float32
		}](t, in, format, Options{})
		if err != nil || got[0].OrderID != 7 || *got[0].Price != 1.5 || got[1].Price != nil {
			t.Errorf("%s: got %v, %v", format, got, err)
		}
		_, err = readAs[struct{ Price float64 }](t, in, format, Options{})
		wantBad(t, err, "column 2 (price)")
		_, err = readAs[struct{ Price *int }](t, in, format, Options{})
		wantBad(t, err, `"1.5" is not a whole number`)
		_, err = readAs[struct{ Prize float64 }](t, in, format, Options{})
		wantBad(t, err, `no column "Prize"`)
	}
}

func TestSparksIntervalsCountMicroseconds(t *testing.T) {
	note := parquet.KeyValueMetadata("org.apache.spark.sql.parquet.row.metadata", `{"type":"struct","fields":[
		{"name":"S","type":"interval day to second"},{"name":"Ms","type":"interval hour"},{"name":"N","type":"long"},
		{"name":"In","type":{"type":"struct","fields":[{"name":"Us","type":{"type":"array","elementType":"interval second"}}]}}]}`)
	stored := lengths[int64]{S: 90e6, Ms: 3600e6, N: 5}
	stored.In.Us = []int64{-1}
	got, err := readParquet[lengths[time.Duration]](t, inputOf(t, parquetOf(t, []lengths[int64]{stored}, 9, note)))
	if err != nil || fmt.Sprint(got) != "[{1m30s 1h0m0s 5ns {[-1µs]}}]" {
		t.Errorf("got %v, %v", got, err)
	}
}

func TestDuckDBsIntervals(t *testing.T) {
	type stored struct {
		Span [12]byte `parquet:",interval"`
	}
	interval := func(months, days, milliseconds uint32) (in Input) {
		var row stored
		_, err := binary.Encode(row.Span[:], binary.LittleEndian, []uint32{months, days, milliseconds})
		must(t, err)
		return inputOf(t, parquetOf(t, []stored{row}, 9))
	}
	type row struct{ Span time.Duration }
	if got, err := readParquet[row](t, interval(0, 1, 90500)); err != nil || fmt.Sprint(got) != "[{24h1m30.5s}]" {
		t.Errorf("got %v, %v", got, err)
	}
	_, err := readParquet[row](t, interval(14, 0, 3000))
	wantBad(t, err, "row 1", `"14 months 3s" is not a fixed length of time`)
}

// fastparquet stores a length of time as a time of day, and DuckDB has the time 24:00:00.
func TestATimeBeyondTheDayDoesNotWrapAround(t *testing.T) {
	type stored struct {
		At int64 `parquet:",time(microsecond)"`
	}
	got, err := readFields(t, inputOf(t, parquetOf(t, []stored{{90000e6}, {-1e6}, {1e6}}, 9)), Options{})
	if err != nil || fmt.Sprint(got) != "[[90000s] [-1s] [00:00:01]]" {
		t.Errorf("got %v, %v", got, err)
	}
}

func TestLengthsOfTimeAsText(t *testing.T) {
	type row struct{ Span time.Duration }
	got, err := readRecords[row](t, inputOf(t, "n,span\n1,90.5s\n2,-1h2m\n3,7\n4,01:00:00\n5,2 days 00:00:01.5\n6,-1 days +23:59:00\n7,1 day\n"), Options{})
	if err != nil || fmt.Sprint(got) != "[{1m30.5s} {-1h2m0s} {7ns} {1h0m0s} {48h0m1.5s} {-1m0s} {24h0m0s}]" {
		t.Errorf("got %v, %v", got, err)
	}
	got, err = readRecords[row](t, inputOf(t, "n,span\n1,24:00:11\n2,-01:30:00.5\n3,1 day -00:30:00\n4,P0DT0H0M13.5S\n5,P-1DT23H59M47S\n6,PT1M\n"), Options{})
	if err != nil || fmt.Sprint(got) != "[{24h0m11s} {-1h30m0.5s} {23h30m0s} {13.5s} {-13s} {1m0s}]" {
		t.Errorf("got %v, %v", got, err)
	}
	for _, cell := range []string{"106752 days", "106000 days 99999:00:00", "soon", "1 days 2", "P1M", "P", "1:60:00"} {
		_, err = readRecords[row](t, inputOf(t, "n,span\n1,"+cell+"\n"), Options{})
		wantBad(t, err, "line 2", "length of time")
	}
}

func TestListsOfSeveralLengthsAreOneCell(t *testing.T) {
	type stored struct {
		X    float64
		Same []int64 `parquet:",list"`
		Vary []int64 `parquet:",list"`
		In   struct{ A, B string }
	}
	in := inputOf(t, parquetOf(t, []stored{{X: 1, Same: []int64{1, 2}, Vary: []int64{3}}, {X: 2, Same: []int64{4, 5}}}, 9))
	maps, err := readParquet[map[string]string](t, in)
	if err != nil || fmt.Sprint(maps) != "[map[In.A: In.B: Same:[1,2] Vary:[3] X:1] map[In.A: In.B: Same:[4,5] Vary:[] X:2]]" {
		t.Errorf("got %v, %v", maps, err)
	}
	lines := `{"X":1,"Same":[1,2],"Vary":[3],"In":{"A":"","B":""}}` + "\n" + `{"X":2,"Same":[4,5],"Vary":[],"In":{"A":"","B":""}}` + "\n"
	for _, in := range []Input{in, inputOf(t, lines)} {
		if got, err := readFields(t, in, Options{Columns: "same,vary"}); err != nil || fmt.Sprint(got) != "[[1 2 [3]] [4 5 []]]" {
			t.Errorf("got %v, %v", got, err)
		}
		if got, err := readNumbers(t, in, Options{Columns: "x", Keep: "vary,in"}); err != nil || strings.Join(got.KeptText, "|") != "[3]|||[]||" {
			t.Errorf("kept %q, %v", got.KeptText, err)
		}
		_, err := readNumbers(t, in, Options{Columns: "vary"})
		wantBad(t, err, "the vector has 0 values, not 1")
	}
	even := `{"X":0,"Vary":[1,2]}` + "\n"
	if got, err := readNumbers(t, inputOf(t, even, lines, even), Options{Columns: "x", Keep: "vary"}); err != nil || fmt.Sprint(got.KeptText) != "[[1,2] [3] [] [1,2]]" {
		t.Errorf("where only one file's lengths vary, kept %q, %v", got.KeptText, err)
	}
}
