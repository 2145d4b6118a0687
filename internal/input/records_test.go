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
		return Records(t.Context(), r, b, func(row T) error { rows = append(rows, row); return nil })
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
