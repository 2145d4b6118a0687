package input

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/whorl-mr/whorl/internal/testenv"
)

func readRecords[T any](t *testing.T, in Input, opt Options) ([]T, error) {
	t.Helper()
	return readAs[T](t, in, "csv", opt)
}

func readAs[T any](t testing.TB, in Input, format string, opt Options) (rows []T, err error) {
	t.Helper()
	b, err := Bind(reflect.TypeFor[T](), format)
	must(t, err)
	b.Choose(&opt)
	p, err := PlanTable(t.Context(), in, opt)
	if err != nil {
		return nil, err
	}
	err = eachSplit(in, p, func(r *Reader) error {
		return Records(t.Context(), r, b, func(run *Run[T]) error { rows = append(rows, run.Rows...); return nil })
	})
	return rows, err
}

func TestTypedRows(t *testing.T) {
	type order struct {
		CustomerID int64
		Price      float64 `csv:"unit price"`
		Paid       bool
		Day        time.Time
		Count      *uint8
		Skip       string `csv:"-"`
	}
	three := uint8(3)
	day := time.Date(2024, 1, 31, 0, 0, 0, 0, time.UTC)
	want := []order{{9007199254740993, 1.5, true, day, &three, ""}, {2, 1000, false, day.Add(time.Hour), nil, ""}}
	const header = "Orders\nday;Unit Price;customer_id;extra;paid;count\n"
	for text, opt := range map[string]Options{
		header + "2024-01-31;1,5;9007199254740993;x;TRUE;3\n2024-01-31 01:00:00;1.000,0;2;y;no;NA\n": {},
		"9007199254740993,1.5,1,2024-01-31,3.0\n2,1e3,0,2024-01-31T01:00:00Z,\n":                     {NoHeader: true},
	} {
		if got, err := readRecords[order](t, inputOf(t, text), opt); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%q: got %v, %v", text, got, err)
		}
	}
	for text, want := range map[string]string{
		header + "01/02/2024;1;1;x;no;1\n":   "line 3, column 1 (day)",
		header + "2024-01-31;1;1;x;no;300\n": "fits uint8",
		"day,paid\n2024-01-31,no\n":          `no column "CustomerID"`,
	} {
		_, err := readRecords[order](t, inputOf(t, text), Options{})
		wantBad(t, err, want)
	}
	if _, err := Bind(reflect.TypeFor[struct{ C chan int }](), "csv"); err == nil || !strings.Contains(err.Error(), "field C") {
		t.Errorf("got %v", err)
	}
}

func TestIntegersCountTheUnitsOfTheirTags(t *testing.T) {
	type row struct {
		Cents uint64 `parquet:",decimal(2:12)"`
		Day   int32  `parquet:",date"`
	}
	got, err := readRecords[row](t, inputOf(t, "cents,day\n100.00,1970-01-03T00:30:00+02:00\n"), Options{})
	if err != nil || fmt.Sprint(got) != "[{10000 2}]" {
		t.Errorf("got %v, %v", got, err)
	}
}

func TestJSONKeysThatDifferInSignsAreAmbiguous(t *testing.T) {
	_, err := readAs[struct{ CD4 int }](t, inputOf(t, `{"CD4+":1,"CD4-":2}`+"\n"), "json", Options{})
	wantBad(t, err, "columns 1 and 2")
}

func TestANullLineIsNoRow(t *testing.T) {
	_, err := readAs[struct{ N int }](t, inputOf(t, `{"n":1}`+"\nnull\n"), "json", Options{})
	wantBad(t, err, "line 2", "not an object")
}

func TestOneColumnOfText(t *testing.T) {
	got, err := readRecords[struct{ Name string }](t, inputOf(t, "name\nAnn Lee\nBo Li\nCy Wu\n"), Options{})
	if err != nil || fmt.Sprint(got) != "[{Ann Lee} {Bo Li} {Cy Wu}]" {
		t.Errorf("got %v, %v", got, err)
	}
}

func TestCSVSpectrum(t *testing.T) {
	paths, err := filepath.Glob(filepath.Join(testenv.Shared(t, "data/csv/csv-spectrum"), "*.csv"))
	must(t, err)
	for _, path := range paths {
		data, err := os.ReadFile(strings.TrimSuffix(path, "csv") + "json")
		must(t, err)
		var want []map[string]string
		must(t, json.Unmarshal(data, &want))
		for size := range int64(20) {
			if got, err := readRecords[map[string]string](t, cutAt(inputAt(t, path), size), Options{}); err != nil || !reflect.DeepEqual(got, want) {
				t.Fatalf("%s, split size %d: got %q, %v", path, size, got, err)
			}
		}
	}
}

func TestNoReaderTakesTotalsForData(t *testing.T) {
	type sale struct {
		Shop  string
		Units int
	}
	small := inputOf(t, "shop,units\na,2\nb,3\nTotal,5\n")
	if got, err := readRecords[sale](t, small, Options{}); err != nil || len(got) != 2 {
		t.Errorf("got %v, %v", got, err)
	}
	if got, err := readFields(t, small, Options{Header: true}); err != nil || len(got) != 2 {
		t.Errorf("got %v, %v", got, err)
	}
	large := "id,shop,units\n" + strings.Repeat("900000001,a,2\n", 50_000)
	for _, last := range []string{"Total,,100000", "900000002,TOTAL:,100000", ",Sum,100000", "Total,a,1"} {
		in := cutAt(inputOf(t, large+last), 200_000)
		_, err := readRecords[sale](t, in, Options{})
		wantBad(t, err, "line 50002", "totals")
		_, err = readFields(t, in, Options{Columns: "units"})
		wantBad(t, err, "line 50002", "totals")
	}
	_, err := readFields(t, inputOf(t, "1 2\n2 3\n3 1\nTotal 3\n"), Options{Edges: true})
	wantBad(t, err, "line 4", "totals")
	for _, text := range []string{large + "900000002,total,3\n", "shop,units\n" + strings.Repeat("a,1\nb,1\nc,1\nTotal,3\n", 9)} {
		if got, err := readRecords[sale](t, inputOf(t, text), Options{}); err != nil || len(got) != strings.Count(text, "\n")-1 {
			t.Errorf("where total is data: got %d rows, %v", len(got), err)
		}
	}
}

func TestEachJSONFileMustHaveARequiredKey(t *testing.T) {
	full, renamed := `{"id":1,"amount":5}`+"\n", `{"id":2,"amt":7}`+"\n"
	for _, in := range []Input{inputOf(t, full, renamed), inputOf(t, renamed, full)} {
		_, err := readAs[struct{ ID, Amount int }](t, in, "json", Options{})
		wantBad(t, err, "lack the key amount", "omitempty")
		if got, err := readAs[struct{ Amount *int }](t, in, "json", Options{}); err != nil || len(got) != 2 {
			t.Errorf("got %v, %v", got, err)
		}
	}
}

func TestTimesAreNeverRoundedToTheirUnit(t *testing.T) {
	type row struct {
		At    int64 `parquet:",timestamp(millisecond)"`
		Clock int32 `parquet:",time(millisecond)"`
	}
	if got, err := readRecords[row](t, inputOf(t, "at,clock\n1969-12-31 23:59:59.123,00:00:01.5\n-7,8\n"), Options{}); err != nil || fmt.Sprint(got) != "[{-877 1500} {-7 8}]" {
		t.Errorf("got %v, %v", got, err)
	}
	type stored struct {
		At    int64 `parquet:",timestamp(microsecond)"`
		Clock int64 `parquet:",time(microsecond)"`
	}
	for _, content := range []string{
		"at,clock\n2026-03-01 09:00:00.123456,09:00:00\n", "at,clock\n2026-03-01,09:00:00.000001\n",
		parquetOf(t, []stored{{1001, 0}}, 9), parquetOf(t, []stored{{0, 1001}}, 9),
	} {
		_, err := readRecords[row](t, inputOf(t, content), Options{})
		wantBad(t, err, "finer than 1ms")
	}
}

func TestHeadersOfSeveralRows(t *testing.T) {
	for text, want := range map[string]string{
		",price,price,qty\n,mean,sum,sum\ncity,,,\nA,1.5,3,4\nB,2.5,5,6\n":                  "price.mean, price.sum, qty.sum",
		",,price,price,qty\n,,mean,sum,sum\ncity,year,,,\nA,2020,1.5,3,4\nB,2021,2.5,5,6\n": "price.mean, price.sum, qty.sum",
		",a,b,c\n,x,x,x\n0,1.5,3,4\n1,2.5,5,6\n":                                            "a.x, b.x, c.x",
		"a,a,b\nx,y,x\n1.5,3,4\n2.5,5,6\n":                                                  "a.x, a.y, b.x",
		",sales,sales,sales\nyear,2023,2024,2025\ncity,,,\nA,1.5,3,4\nB,2.5,5,6\n":          "sales.2023, sales.2024, sales.2025",
		"one,a,a,b\ntwo,x,y,x\nid,,,\n7,1.5,3,4\n8,2.5,5,6\n":                               "a.x, a.y, b.x",
	} {
		got, err := readNumbers(t, inputOf(t, text, text), Options{})
		if err != nil || got.String() != "[[1.5 3 4] [2.5 5 6] [1.5 3 4] [2.5 5 6]]" || !strings.Contains(got.notes, want) || !strings.Contains(got.notes, "with a header of") {
			t.Errorf("%q: got %v, %v\n%s", text, got, err, got.notes)
		}
	}
	type row struct {
		City     string
		PriceSum int
	}
	got, err := readRecords[row](t, inputOf(t, ",price,price\n,mean,sum\ncity,,\nA,1.5,3\nB,2.5,5\n"), Options{})
	if err != nil || fmt.Sprint(got) != "[{A 3} {B 5}]" {
		t.Errorf("got %v, %v", got, err)
	}
}

func TestASecondRowWithoutALabelIsData(t *testing.T) {
	for top, want := range map[string]int{
		",mass,size\n,150,2.5\n":         3, // pandas writes a null in the index so
		",mass,size\n,NA,NA\n":           3,
		",mass,size\n,150,2\nFiji,,\n":   4,
		",mass,mass\n,,2.5\n":            3,
		",mass,size\n,2024,2024\n":       2,
		",mass,mass\n,0.25,0.75\nid,,\n": 2,
	} {
		if got, err := readFields(t, inputOf(t, top+"Peru,1.5,3\nCuba,2.5,5\n"), Options{Header: true}); err != nil || len(got) != want {
			t.Errorf("%q: got %q, %v", top, got, err)
		}
	}
	_, err := readFields(t, inputOf(t, ",mass,mass\nPeru,1.5,3\nCuba,2.5,5\n"), Options{})
	wantBad(t, err, "line 1", "--header")
}

func TestQuotesTellEmptyTextFromNull(t *testing.T) {
	type row struct{ A, B *string }
	empty, x := new(""), new("x")
	for text, want := range map[string][]row{
		"a,b\nx,\"\"\nx,\n\"\",\"\"\n,\"\"\n\"\",\n,\n": {{x, empty}, {x, nil}, {empty, empty}, {nil, empty}, {nil, nil}},
		"\"a\",\"b\"\n\"x\",\"\"\n\"\",\"\"\n":          {{x, nil}}, // as pandas' QUOTE_ALL writes nulls
	} {
		if got, err := readRecords[row](t, inputOf(t, text), Options{}); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%q: got %v, %v", text, got, err)
		}
	}
}
