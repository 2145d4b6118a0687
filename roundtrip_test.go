package whorl_test

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"iter"
	"math"
	"math/rand/v2"
	"net/netip"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/parquet-go/parquet-go"

	"github.com/whorl-mr/whorl"
	"github.com/whorl-mr/whorl/whorltest"
)

type place struct {
	Name   string `json:"name"`
	Height *float32
	Stops  [][]int16
}

type Stamped struct{ At time.Time }

// everything has a field of each type that a table can hold.
type everything struct {
	Serial int
	Group  *string   `json:"group name"`
	Day    time.Time `parquet:"day,date"`
	Stamped
	Tiny    int8
	Long    int64 `csv:"long, and odd"`
	Count   uint64
	Short   *uint16
	Single  float32
	Double  float64
	Maybe   *float64
	Flag    bool
	Text    string
	Note    *string
	Blob    []byte
	Cents   *int64        `parquet:",decimal(2:18)"`
	Wide    int64         `parquet:",decimal(4:30)"`
	Nanos   time.Time     `parquet:",timestamp(nanosecond:local)"`
	Clock   time.Duration `parquet:",time(microsecond)"`
	ID      [16]byte      `parquet:",uuid"`
	Address netip.Addr
	Vector  [3]float64
	Words   []*string
	Counts  map[string]int32
	Routes  map[int][]place
	Home    *place
	Laps    map[string][]*time.Duration
}

var awkward = []string{
	"", " ", "a", "NA", "null", "007", "1.5", "true", ",", ";", "\t", "\"", "'", "\\", "\n", "\r\n", "#", "%2F", "=", "/", "é", "世", "\ufeff", "{", "2026-03-01",
}

// randomize fills a value.
func randomize(r *rand.Rand, v reflect.Value) {
	t := v.Type()
	switch kind := t.Kind(); {
	case t == reflect.TypeFor[time.Time]():
		v.Set(reflect.ValueOf(time.UnixMicro(r.Int64N(8e15) - 4e15).UTC()))
	case t == reflect.TypeFor[time.Duration]():
		v.SetInt(r.Int64N(86400e6) * 1000)
	case t == reflect.TypeFor[netip.Addr]():
		v.Set(reflect.ValueOf(netip.AddrFrom4([4]byte{10, 0, 0, byte(r.Uint32())})))
	case kind == reflect.Bool:
		v.SetBool(r.IntN(2) == 0)
	case v.CanInt():
		v.SetInt(int64(r.Uint64()) >> r.IntN(64))
	case v.CanUint():
		v.SetUint(r.Uint64() >> r.IntN(64))
	case v.CanFloat():
		v.SetFloat([]float64{0, float64(r.IntN(100)), r.NormFloat64(), r.NormFloat64() * math.Pow10(r.IntN(60)-30)}[r.IntN(4)])
	case kind == reflect.String:
		for range r.IntN(4) {
			v.SetString(v.String() + awkward[r.IntN(len(awkward))])
		}
	case kind == reflect.Struct:
		for _, field := range v.Fields() {
			randomize(r, field)
		}
	case kind != reflect.Array && r.IntN(4) == 0: // nil
	case kind == reflect.Pointer:
		v.Set(reflect.New(t.Elem()))
		randomize(r, v.Elem())
	case kind == reflect.Map:
		v.Set(reflect.MakeMap(t))
		for range r.IntN(3) {
			key, value := reflect.New(t.Key()).Elem(), reflect.New(t.Elem()).Elem()
			randomize(r, key)
			randomize(r, value)
			v.SetMapIndex(key, value)
		}
	default:
		if kind == reflect.Slice {
			n := r.IntN(4)
			v.Set(reflect.MakeSlice(t, n, n))
		}
		for i := range v.Len() {
			randomize(r, v.Index(i))
		}
	}
}

func randomRows[T any](r *rand.Rand, n int) []T {
	rows := make([]T, n)
	for i := range rows {
		randomize(r, reflect.ValueOf(&rows[i]).Elem())
	}
	return rows
}

// saved runs a job that writes rows, and returns its folder, and its main output as one file.
func saved[T any](t *testing.T, rows []T, format string, options ...whorl.WriteOption) (folder, file string) {
	t.Helper()
	got := whorltest.Run(t, whorl.NewJob("write", func(p *whorl.Plan, _ whorl.NoFlags) error {
		whorl.Write(p, inSplits(p, rows), options...)
		return nil
	}), whorltest.Case{Format: format, Quick: true})
	dir := t.TempDir()
	files := map[string]string{"file." + format: got.Output}
	for name, text := range got.Files {
		files["folder/"+name] = text
	}
	for name, text := range files {
		name = filepath.Join(dir, name)
		if err := cmp.Or(os.MkdirAll(filepath.Dir(name), 0o700), os.WriteFile(name, []byte(text), 0o600)); err != nil {
			t.Fatal(err)
		}
	}
	return filepath.Join(dir, "folder"), filepath.Join(dir, "file."+format)
}

// loaded runs a job that reads rows.
func loaded[T any](t *testing.T, path, format string) (rows []T) {
	t.Helper()
	read := map[string]func(*whorl.Plan, ...whorl.ReadOption) whorl.Dataset[T]{"csv": whorl.CSV[T], "jsonl": whorl.JSONLines[T], "parquet": whorl.Parquet[T]}
	whorltest.Run(t, whorl.NewJob("read", func(p *whorl.Plan, _ whorl.NoFlags) error {
		whorl.FoldRecords(p, "collect", read[format](p),
			func(_ *whorl.Task, records iter.Seq[T]) ([]T, error) { return slices.Collect(records), nil },
			func(a, b []T) []T { return append(a, b...) },
			func(_ *whorl.Merge, all []T) error {
				rows = all
				return nil
			})
		return nil
	}), whorltest.Case{Inputs: []string{path}, SplitSize: 1 << 20, Quick: true})
	return rows
}

func wantSameRows[T any](t *testing.T, got, want []T) {
	t.Helper()
	if len(got) != len(want) {
		t.Fatalf("%d rows came back, of %d", len(got), len(want))
	}
	for i := range want {
		for field, value := range reflect.ValueOf(want[i]).Fields() {
			if back := reflect.ValueOf(got[i]).FieldByIndex(field.Index); !reflect.DeepEqual(back.Interface(), value.Interface()) {
				t.Fatalf("row %d, %s: wrote %#v, read %#v", i, field.Name, reflect.Indirect(value), reflect.Indirect(back))
			}
		}
	}
}

func roundTrip[T any](t *testing.T, rows []T, format string, options ...whorl.WriteOption) {
	t.Helper()
	folder, file := saved(t, rows, format, options...)
	wantSameRows(t, loaded[T](t, folder, format), rows)
	wantSameRows(t, loaded[T](t, file, format), rows)
}

func eachFormatAndSeed(t *testing.T, test func(t *testing.T, r *rand.Rand, format string, rows int)) {
	for _, format := range []string{"csv", "jsonl", "parquet"} {
		for seed, rows := range []int{0, 1, 2, 7, 40, 500} {
			t.Run(fmt.Sprint(format, "/seed", seed), func(t *testing.T) { test(t, rand.New(rand.NewPCG(uint64(seed), 0)), format, rows) })
		}
	}
}

func randomTable(r *rand.Rand, n int) []everything {
	rows := randomRows[everything](r, n)
	for i := range rows {
		row := &rows[i]
		row.Serial, row.Day, row.Nanos = i, row.Day.Truncate(24*time.Hour), row.Nanos.Add(time.Duration(i))
		if row.Cents != nil {
			*row.Cents %= 1e18
		}
	}
	return rows
}

func TestTablesReadBackAsWritten(t *testing.T) {
	eachFormatAndSeed(t, func(t *testing.T, r *rand.Rand, format string, n int) {
		roundTrip(t, randomTable(r, n), format, whorl.Compress([]string{"none", "gzip", "zstd"}[n%3]))
	})
}

// With few columns, a reader has the least to go on when it guesses a file's dialect.
func TestNarrowTablesReadBackAsWritten(t *testing.T) {
	eachFormatAndSeed(t, func(t *testing.T, r *rand.Rand, format string, n int) {
		roundTrip(t, randomRows[struct{ Text string }](r, n), format)
		roundTrip(t, randomRows[struct{ A, B string }](r, n), format)
		roundTrip(t, randomRows[struct{ A, B *int8 }](r, n), format)
		roundTrip(t, randomRows[whorl.Pair[string, float64]](r, n), format)
		roundTrip(t, randomRows[whorl.Pair[Stamped, place]](r, n), format)
	})
}

func TestPartitionsReadBackAsWritten(t *testing.T) {
	eachFormatAndSeed(t, func(t *testing.T, r *rand.Rand, format string, n int) {
		rows := randomTable(r, min(n, 60))
		for i, row := range rows {
			if row.Group != nil && *row.Group == "" { // which no folder can hold
				rows[i].Group = nil
			}
		}
		folder, _ := saved(t, rows, format, whorl.FolderPer("group name", "day"))
		got := loaded[everything](t, folder, format)
		slices.SortFunc(got, func(a, b everything) int { return a.Serial - b.Serial })
		wantSameRows(t, got, rows)
	})
}

func TestLargeParquetReadsBackAsWritten(t *testing.T) {
	rows := make([]whorl.Pair[string, *int], 400_000) // several row groups in a part, and too many texts for a dictionary
	for i := range rows {
		rows[i].Key = fmt.Sprint("key", i)
		if i%3 > 0 {
			rows[i].Value = &i
		}
	}
	_, file := saved(t, rows, "parquet")
	if got := loaded[whorl.Pair[string, *int]](t, file, "parquet"); !reflect.DeepEqual(got, rows) {
		t.Errorf("%d rows came back, and not all as they were written", len(got))
	}
}

func TestNumbersReadBackFromEachFormat(t *testing.T) {
	type point struct{ X, Y float64 }
	points := randomRows[point](rand.New(rand.NewPCG(1, 0)), 300)
	var want strings.Builder
	for _, p := range points {
		fmt.Fprintln(&want, []float64{p.X, p.Y})
	}
	job := whorl.NewJob("numbers", func(p *whorl.Plan, _ whorl.NoFlags) error {
		whorl.Write(p, whorl.FromSplits(p, "rows", whorl.Numbers(p), func(_ *whorl.Task, m *whorl.Matrix, emit func(string)) error {
			for i := range m.Rows {
				emit(fmt.Sprint(m.Row(i)))
			}
			return nil
		}))
		return nil
	})
	for _, format := range []string{"csv", "jsonl", "parquet", "npy"} {
		folder, file := saved(t, points, format)
		for _, path := range []string{folder, file} {
			if got := whorltest.Run(t, job, whorltest.Case{Inputs: []string{path}, Quick: true}); got.Output != want.String() {
				t.Errorf("%s gave %.200s", path, got.Output)
			}
		}
	}
}

func TestNestedValuesKeepTheirTags(t *testing.T) {
	type line struct {
		Cents    int64  `parquet:",decimal(2:12)"`
		PostCode string `csv:"zip"`
		Digest   [2]byte
	}
	type invoice struct {
		First  line
		Lines  map[string][]line
		Fees   []int64 `parquet-element:",decimal(2:12)"`
		Digest [2]byte
	}
	first := line{12345, "02134", [2]byte{1, 2}}
	for _, format := range []string{"csv", "jsonl", "parquet"} {
		roundTrip(t, []invoice{{first, map[string][]line{"a": {first}, "b": nil}, []int64{250}, first.Digest}}, format)
	}
}

func TestNestedPairsReadBackAsWritten(t *testing.T) {
	type ranking struct{ Best []whorl.Pair[string, place] }
	for _, format := range []string{"csv", "jsonl", "parquet"} {
		roundTrip(t, []ranking{{[]whorl.Pair[string, place]{{"a", place{Name: "Oslo"}}}}}, format)
	}
}

func TestDataThatLooksLikeMoreReadsBack(t *testing.T) {
	type row struct {
		Name, Note *string
		N          *int
	}
	for _, last := range []string{"NA", "NULL", `\N`, "Total", "sum", "All", "b Total", "Subtotal", "Grand Total", "Source: a survey", "*rounded", "a\x00b"} {
		first := []row{{new("a"), new(last), new(1)}, {new("b"), nil, new(2)}}
		roundTrip(t, append(first, row{new(last), nil, new(3)}), "csv")
		roundTrip(t, append(first, row{Name: new(last)}), "csv")
	}
	named := []row{{new("NULL"), nil, new(1)}}
	folder, _ := saved(t, named, "csv", whorl.FolderPer("Name"))
	wantSameRows(t, loaded[row](t, folder, "csv"), named)
}

func TestPlainCSVMarksARowCalledTotalAsData(t *testing.T) {
	copyRows := whorl.NewJob("copy", func(p *whorl.Plan, _ whorl.NoFlags) error {
		whorl.WriteCSV(p, whorl.Fields(p, ""))
		return nil
	})
	const rows = "a,1\nb,2\n\"Total\",3\n"
	if got := whorltest.Run(t, copyRows, whorltest.Case{Files: map[string]string{"in.csv": rows}, Quick: true}).Output; got != rows {
		t.Errorf("got %q", got)
	}
}

func TestEmptyTextNamesAPartition(t *testing.T) {
	type row struct{ Group, Name string }
	rows := []row{{"", "a"}, {"x", "b"}}
	folder, _ := saved(t, rows, "parquet", whorl.FolderPer("group"))
	wantSameRows(t, loaded[row](t, folder, "parquet"), rows)
}

func wantWriteRefused[T any](t *testing.T, row T, format, want string, options ...whorl.WriteOption) {
	t.Helper()
	_, err := whorltest.Try(t, whorl.NewJob("write", func(p *whorl.Plan, _ whorl.NoFlags) error {
		whorl.Write(p, inSplits(p, []T{row}), options...)
		return nil
	}), whorltest.Case{Format: format, Quick: true})
	if err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("%+v as %s: got %v, want %q", row, format, err, want)
	}
}

func TestWhatWouldNotReadBackIsRefused(t *testing.T) {
	type texts struct{ A, B *string }
	wantWriteRefused(t, texts{A: new("")}, "parquet", "empty text from nil", whorl.FolderPer("a"))
	wantWriteRefused(t, texts{A: new("")}, "csv", "a row of nulls")
	type times struct {
		At    time.Time     `parquet:",timestamp(millisecond)"`
		Clock time.Duration `parquet:",time(millisecond)"`
	}
	wantWriteRefused(t, times{At: time.UnixMicro(1)}, "parquet", "finer than 1ms")
	wantWriteRefused(t, times{Clock: time.Microsecond}, "parquet", "finer than 1ms")
	type counts struct {
		Clock int64 `parquet:",time(millisecond)"`
		Day   int64 `parquet:",date"`
	}
	type event struct {
		time.Time
		User string
	}
	for _, format := range []string{"csv", "jsonl", "parquet"} {
		wantWriteRefused(t, times{Clock: 24 * time.Hour}, format, "not a time of day")
		wantWriteRefused(t, times{Clock: -time.Hour}, format, "not a time of day")
		wantWriteRefused(t, counts{Clock: 1 << 58}, format, "not a time of day") // 0, if it were multiplied first
		wantWriteRefused(t, counts{Day: 1 << 57}, format, "too far from 1970")
		wantWriteRefused(t, event{}, format, "embeds time.Time")
		wantWriteRefused(t, struct{ Events []*event }{}, format, "embeds time.Time")
	}
	far := times{At: time.Date(10000, 1, 1, 0, 0, 0, 0, time.UTC)}
	wantWriteRefused(t, far, "csv", "the year 10000")
	wantWriteRefused(t, far, "jsonl", "the year 10000")
	wantWriteRefused(t, far, "parquet", "the year 10000", whorl.FolderPer("at"))
	wantWriteRefused(t, texts{}, "parquet", "readers skip", whorl.ColumnNames("_a", "b"), whorl.FolderPer("_a"))
	wantWriteRefused(t, texts{}, "parquet", "readers skip", whorl.ColumnNames(".a", "b"), whorl.FolderPer(".a"))
}

// checked parses its own JSON, as a type does that validates its fields.
type checked struct {
	ID   int
	Name string
}

func (c *checked) UnmarshalJSON(text []byte) error {
	type plain checked
	return json.Unmarshal(text, (*plain)(c))
}

// shown writes JSON that it cannot read.
type shown struct{ N int }

func (shown) MarshalJSON() ([]byte, error) { return []byte(`"shown"`), nil }

func wantBack[T any](t *testing.T, rows ...T) {
	t.Helper()
	for _, format := range []string{"csv", "jsonl", "parquet"} {
		if _, file := saved(t, rows, format); !reflect.DeepEqual(loaded[T](t, file, format), rows) {
			t.Errorf("%s: wrote %v, read %v", format, rows, loaded[T](t, file, format))
		}
	}
}

func TestTypesWithTheirOwnJSONReadBackAsWritten(t *testing.T) {
	rows := []checked{{1, "a"}, {2, "b"}}
	wantOutput(t, "ID,Name\n1,a\n")(writing(t, "csv", rows[:1]))
	wantOutput(t, `{"ID":1,"Name":"a"}`+"\n")(writing(t, "jsonl", rows[:1]))
	wantBack(t, rows...)
	wantBack(t, &rows[0])
	wantBack(t, whorl.Pair[int, checked]{7, rows[0]})
	wantBack(t, json.RawMessage(`{"value":1}`))
	wantBack(t, struct{ S shown }{shown{3}})
}

func TestSingleValuesReadBackAsWritten(t *testing.T) {
	wantBack(t, "a", "", "b c", "007", `{"value":1}`)
	wantBack(t, 1, -2, 3)
	wantBack(t, new(1.5), nil, new(2.0))
	wantBack(t, time.Unix(1e9, 0).UTC())
	wantBack(t, 90*time.Second)
	wantBack(t, []byte{0, 255})
	wantBack(t, []float64{1, 2}, []float64{3, 4})
	wantBack(t, []string{"a", "b"}, []string{})

	_, file := saved(t, []checked{{1, "a"}}, "csv")
	_, err := whorltest.Try(t, whorl.NewJob("read", func(p *whorl.Plan, _ whorl.NoFlags) error {
		whorl.Write(p, whorl.CSV[string](p))
		return nil
	}), whorltest.Case{Inputs: []string{file}, Quick: true})
	wantRefusal(t, "has 2 columns")(nil, err)
}

// A string field shows the unit, which a time.Duration that took bare nanoseconds would hide.
func TestParquetSaysWhichIntegersAreLengthsOfTime(t *testing.T) {
	type lap[T any] struct {
		N     int64
		Time  T
		Split map[string][]T
	}
	_, file := saved(t, []lap[time.Duration]{{1, time.Minute, map[string][]time.Duration{"a": {time.Second}}}}, "parquet")
	got := whorltest.Run(t, whorl.NewJob("read", func(p *whorl.Plan, _ whorl.NoFlags) error {
		whorl.Write(p, whorl.Parquet[lap[string]](p))
		return nil
	}), whorltest.Case{Inputs: []string{file}, Format: "jsonl", Quick: true})
	if want := `{"N":1,"Time":"60s","Split":{"a":["1s"]}}` + "\n"; got.Output != want {
		t.Errorf("got %s, want %s", got.Output, want)
	}
}

// Other tools skip row groups by their statistics, so wrong ones would lose rows in silence.
func TestParquetStatisticsBoundTheirColumns(t *testing.T) {
	_, name := saved(t, randomTable(rand.New(rand.NewPCG(1, 0)), 300), "parquet")
	data, err := os.ReadFile(name)
	if err != nil {
		t.Fatal(err)
	}
	file, err := parquet.OpenFile(bytes.NewReader(data), int64(len(data)))
	if err != nil {
		t.Fatal(err)
	}
	for i, chunk := range file.Metadata().RowGroups[0].Columns { // Spark finds a chunk by its path
		if want := file.Schema().Columns()[i]; !slices.Equal(chunk.MetaData.PathInSchema, want) {
			t.Errorf("the chunk of %q has the path %q", want, chunk.MetaData.PathInSchema)
		}
	}
	bounded := 0
	for _, group := range file.RowGroups() {
		for _, chunk := range group.ColumnChunks() {
			column := chunk.(*parquet.FileColumnChunk)
			values := make([]parquet.Value, column.NumValues())
			reader := parquet.NewColumnChunkValueReader(column)
			if n, _ := reader.ReadValues(values); n != len(values) || reader.Close() != nil {
				t.Fatalf("column %d: the library read %d of %d values", column.Column(), n, len(values))
			}
			values = slices.DeleteFunc(values, parquet.Value.IsNull)
			if nulls := column.NumValues() - int64(len(values)); nulls != column.NullCount() {
				t.Errorf("column %d has %d nulls, not %d", column.Column(), nulls, column.NullCount())
			}
			least, most, ok := column.Bounds()
			if compare := column.Type().Compare; ok {
				bounded++
				if compare(least, slices.MinFunc(values, compare)) != 0 || compare(most, slices.MaxFunc(values, compare)) != 0 {
					t.Errorf("column %d does not run from %v to %v", column.Column(), least, most)
				}
			}
		}
	}
	if bounded < 15 {
		t.Errorf("only %d columns have bounds", bounded)
	}
}
