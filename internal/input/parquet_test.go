package input

import (
	"bytes"
	"fmt"
	"math"
	"math/rand/v2"
	"net/netip"
	"reflect"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/encoding/thrift"
	"github.com/parquet-go/parquet-go/format"

	"github.com/whorl-mr/whorl/internal/storage"
	"github.com/whorl-mr/whorl/internal/storage/memory"
	"github.com/whorl-mr/whorl/internal/table"
)

func parquetOf[T any](t testing.TB, rows []T, groupRows int64, more ...parquet.WriterOption) string {
	t.Helper()
	var b bytes.Buffer
	options := append(more, parquet.MaxRowsPerRowGroup(groupRows), parquet.PageBufferSize(512), parquet.Compression(&parquet.Snappy))
	must(t, parquet.Write(&b, rows, options...))
	return b.String()
}

type item struct {
	Index  int64     `parquet:"__index_level_0__"`
	Name   string    `parquet:"name,dict"`
	Size   *float64  `parquet:"size"`
	Vector []float32 `parquet:"vector,list"`
	Tags   []string  `parquet:"tags,list"`
	Cents  int64     `parquet:"price,decimal(2:10)"`
	Day    int32     `parquet:"day,date"`
	Big    uint32    `parquet:"big"`
}

func items1000() (rows []item, want []float64) {
	for i := range 1000 {
		x := float64(i)
		rows = append(rows, item{int64(i), fmt.Sprint("n", i), &x, []float32{float32(i), 0.5, -1}, []string{"a", "b"}, -150, 1, 4e9})
		want = append(want, x, x, 0.5, -1, -1.5, 4e9)
	}
	return rows, want
}

func TestParquetNumbers(t *testing.T) {
	rows, want := items1000()
	in := inputOf(t, parquetOf(t, rows, 300))
	for _, size := range []int64{0, 64} {
		got, err := readNumbers(t, cutAt(in, size), Options{Keep: "name,tags,day,price", Columns: "size,vector,price,big"})
		if err != nil || !slices.Equal(got.Data, want) || fmt.Sprint(got.KeptText[3996:]) != `[n999 ["a","b"] 1970-01-02 -1.50]` {
			t.Fatalf("split size %d: got %.80s, %v", size, got, err)
		}
	}
	_, err := readNumbers(t, in, Options{})
	wantBad(t, err, "size, vector (3 values), price, big", "--columns vector")
	got, err := readNumbers(t, in, Options{Exclude: "vector"})
	if err != nil || got.Cols != 3 || !strings.Contains(got.notes, "size, price, big; left out: __index_level_0__") {
		t.Errorf("got %v\n%s", err, got.notes)
	}
	if p, err := PlanTable(t.Context(), cutAt(in, 64), Options{}); err != nil || p.Splits() != 4 {
		t.Errorf("want a split for each row group: %v", err)
	}
	if fields, err := readFields(t, in, Options{Columns: "name,size"}); err != nil || fmt.Sprint(fields[701]) != "[n701 701]" {
		t.Errorf("got %d rows, %v", len(fields), err)
	}
}

func TestALargeRowGroupIsCut(t *testing.T) {
	type row struct {
		ID     int64     `parquet:"id"`
		Kind   *int32    `parquet:"kind,dict"`
		Vector []float32 `parquet:"vector,list"`
	}
	rows := make([]row, 70_001)
	var want []float64
	for i := range rows {
		kind := int32(i % 7)
		rows[i] = row{int64(i), &kind, slices.Repeat([]float32{float32(i)}, 62)}
		want = append(append(want, float64(i), float64(kind)), slices.Repeat([]float64{float64(i)}, 62)...)
	}
	for _, version := range []int{1, 2} {
		var file bytes.Buffer
		must(t, parquet.Write(&file, rows, parquet.DataPageVersion(version), parquet.Compression(&parquet.Snappy)))
		in := inputOf(t, file.String())
		if p, err := PlanTable(t.Context(), in, Options{}); err != nil || p.Splits() != 4 {
			t.Fatalf("want four splits: %v", err)
		}
		if got, err := readNumbers(t, in, Options{Columns: "id,kind,vector"}); err != nil || !slices.Equal(got.Data, want) {
			t.Errorf("pages of version %d: other numbers, %v", version, err)
		}
		if got, err := readParquet[row](t, in); err != nil || !reflect.DeepEqual(got, rows) {
			t.Errorf("pages of version %d: %d rows, %v", version, len(got), err)
		}
	}
}

func TestTheColumnsOfADistantFileAreReadSideBySide(t *testing.T) {
	type row struct{ A, B, C, D, E, F, G, H, I, J, K, L float64 }
	synctest.Test(t, func(t *testing.T) {
		const latency = 20 * time.Millisecond
		store := storage.Reliable(memory.New(memory.Options{Latency: memory.Latency{Blob: latency}}).Store())
		rows := []row{{A: 1, L: 2}, {B: 3}}
		blob, err := store.Blobs.Put(t.Context(), "data/rows.parquet", storage.PutOptions{}, storage.Bytes([]byte(parquetOf(t, rows, 1))))
		must(t, err)
		began := time.Now()
		got, err := readParquet[row](t, Input{Store: store, Files: []File{{Name: blob.Name, Blob: blob.Name, Size: blob.Size, Version: blob.ETag}}})
		if took := time.Since(began); err != nil || !slices.Equal(got, rows) || took > 12*latency {
			t.Errorf("read %v in %s, where 24 chunks in turn take %s: %v", got, took, 24*latency, err)
		}
	})
}

func TestBadParquet(t *testing.T) {
	rows, _ := items1000()
	rows[400].Size, rows[401].Vector, rows[700].Vector = nil, nil, []float32{1, 2}
	content := parquetOf(t, rows, 300)
	_, err := readNumbers(t, inputOf(t, content), Options{Columns: "size,vector"})
	wantBad(t, err, "f0, row 401, column 3 (size)", "--skip-bad-rows")
	got, err := readNumbers(t, inputOf(t, content), Options{Columns: "size,vector", SkipBadRows: true})
	if err != nil || !slices.Equal(got.Skipped, []int{400, 401, 700}) || !strings.Contains(got.notes, "2 values, not 3") {
		t.Errorf("skipped %v, %v\n%s", got.Skipped, err, got.notes)
	}
	_, err = readNumbers(t, inputOf(t, content[:len(content)-20]), Options{})
	wantBad(t, err, "f0", "truncated")
	_, err = readLines(t, inputOf(t, content))
	wantBad(t, err, "f0 is a Parquet file")
}

func readParquet[T any](t *testing.T, in Input) ([]T, error) {
	t.Helper()
	return readAs[T](t, in, "parquet", Options{})
}

func TestTypedParquet(t *testing.T) {
	rows, _ := items1000()
	rows[400].Size = nil
	in := cutAt(inputOf(t, parquetOf(t, rows, 300)), 64)
	if got, err := readParquet[item](t, in); err != nil || !reflect.DeepEqual(got, rows) {
		t.Errorf("got %d rows, %v", len(got), err)
	}
	_, err := readParquet[struct{ Title string }](t, in)
	wantBad(t, err, `no column "Title"`)
	_, err = readParquet[struct {
		Size float64 `parquet:"size"`
	}](t, in)
	wantBad(t, err, "row 401, column 3 (size)", "null")
}

// Each row group has dictionaries of its own, and a value that does not fit fails only its rows.
func TestParquetDictionaries(t *testing.T) {
	type row struct {
		Count int64     `parquet:"count,dict"`
		Price float64   `parquet:"price,dict"`
		At    time.Time `parquet:"at,dict"`
		Host  string    `parquet:"host,dict"`
		Level *int32    `parquet:"level,dict"`
	}
	rows := make([]row, 3000)
	for i := range rows {
		n := i/1000*10 + i%7
		rows[i] = row{int64(n), float64(n) / 4, time.Unix(int64(n), 0).UTC(), fmt.Sprint("10.0.0.", n), new(int32(n))}
	}
	rows[1700].Level, rows[2500].Count = nil, 1<<40
	var file bytes.Buffer
	must(t, parquet.Write(&file, rows, parquet.MaxRowsPerRowGroup(1000)))
	in := inputOf(t, file.String())
	if got, err := readParquet[row](t, in); err != nil || !reflect.DeepEqual(got, rows) {
		t.Errorf("got %d rows, %v", len(got), err)
	}
	converted, err := readParquet[struct {
		Count string
		Host  netip.Addr
		Level *int8
	}](t, in)
	must(t, err)
	if got := converted[2001]; got.Count != "26" || got.Host.String() != "10.0.0.26" || *got.Level != 26 {
		t.Errorf("got %+v", got)
	}
	_, err = readParquet[struct{ Count int32 }](t, in)
	wantBad(t, err, "row 2501, column 1 (count)", "fits int32")
}

// DuckDB takes the differences of 32-bit integers in 64 bits, so that they may be 33 bits wide.
func TestWideDeltasOfNarrowIntegers(t *testing.T) {
	want := slices.Repeat([]int64{math.MinInt32, math.MaxInt32, -7, 0, 123456789}, 40)
	page, err := parquet.DeltaBinaryPacked.EncodeInt64(nil, want)
	must(t, err)
	wrapped := make([]int32, len(want)) // other writers let them wrap around
	for i, n := range want {
		wrapped[i] = int32(n)
	}
	wrappedPage, err := parquet.DeltaBinaryPacked.EncodeInt32(nil, wrapped)
	must(t, err)
	element := &format.SchemaElement{Type: thrift.New(format.Int32)}
	p := pageReader{node: &node{Field: table.Field{Type: leafType(element)}, element: element}}
	for _, page := range [][]byte{page, wrappedPage} {
		if got, err := p.decode(format.DeltaBinaryPacked, page, len(want)); err != nil || !slices.Equal(got.Ints, want) {
			t.Errorf("got %v, %v", got.Ints, err)
		}
	}
}

func BenchmarkParquetNumbers(b *testing.B) {
	type row struct {
		A, B, C, D float64
		V          []float32 `parquet:"v,list"`
	}
	var file bytes.Buffer
	must(b, parquet.Write(&file, slices.Repeat([]row{{1, 2, 3, 4, make([]float32, 16)}}, 100_000)))
	in := inputOf(b, file.String())
	p, err := PlanTable(b.Context(), in, Options{Numbers: true, Columns: "1-"})
	must(b, err)
	b.SetBytes(100_000 * 20 * 8)
	for b.Loop() {
		must(b, eachSplit(in, p, func(r *Reader) error { _, err := r.Matrix(b.Context(), 1<<30); return err }))
	}
}

// No damage to a file makes a reader panic, or look like a passing fault.
func TestDamagedParquet(t *testing.T) {
	rows, _ := items1000()
	content, random := parquetOf(t, rows[:20], 10), rand.New(rand.NewPCG(1, 1))
	for range 300 {
		damaged := []byte(content)
		damaged[random.IntN(len(damaged))] ^= 1 << random.IntN(8)
		if _, err := readNumbers(t, inputOf(t, string(damaged)), Options{Columns: "size,vector,price", Keep: "name,tags"}); err != nil {
			wantBad(t, err)
		}
		if _, err := readParquet[item](t, inputOf(t, string(damaged))); err != nil {
			wantBad(t, err)
		}
	}
}
