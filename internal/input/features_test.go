package input

import (
	"encoding/binary"
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/parquet-go/parquet-go"

	"github.com/whorl-mr/whorl/internal/table"
)

// npyOf returns a .npy file with the given header and values.
func npyOf(t testing.TB, dtype, shape string, fortran bool, values any) string {
	t.Helper()
	header := fmt.Sprintf("%-117s\n", fmt.Sprintf("{'descr': '%s', 'fortran_order': %s, 'shape': %s, }", dtype, map[bool]string{true: "True", false: "False"}[fortran], shape))
	var order binary.ByteOrder = binary.LittleEndian
	if dtype[0] == '>' {
		order = binary.BigEndian
	}
	data, err := binary.Append(nil, order, values)
	must(t, err)
	return "\x93NUMPY\x01\x00\x76\x00" + header + string(data)
}

type sparkVector struct {
	Type    int8      `parquet:"type"`
	Size    *int32    `parquet:"size"`
	Indices []int32   `parquet:"indices,list"`
	Values  []float64 `parquet:"values,list"`
}

func TestDefaultFeatures(t *testing.T) {
	type embedding struct {
		ID int64     `parquet:"id"`
		V  []float64 `parquet:"v,list"`
	}
	type member struct {
		X      float64
		Member bool
	}
	type features struct{ Features sparkVector }
	var indexed strings.Builder
	must(t, parquet.Write(&indexed, []struct{ X, Label int64 }{{10, 5}, {20, 9}}, parquet.KeyValueMetadata("pandas", `{"index_columns":["Label"]}`)))
	for name, c := range map[string]struct {
		file, want, note string
		opt              Options
	}{
		"an id":                 {file: "customer_id,age\n1001,20\n2002,30\n", want: "[[20] [30]]", note: "customer_id (an id)"},
		"other ids":             {file: "ID,userId,movieid,Order ID,id_shop,acid,paid\n1,2,3,4,005,6,7\n", want: "[[6 7]]"},
		"ids with a point":      {file: "order_id,x\n1001.0,2.0\n1002.0,3.0\n", want: "[[2] [3]]", note: "order_id (an id)"},
		"ids as JSON's floats":  {file: `{"order_id":1001.0,"x":2.0}`, want: "[[2]]"},
		"ids as floats":         {file: parquetOf(t, []struct{ OrderID, PipeID float64 }{{1001, 2}, {1002, 2.5}}, 9), want: "[[2] [2.5]]"},
		"an id asked for":       {file: "id,x\n1,2\n", opt: Options{Columns: "id,x"}, want: "[[1 2]]"},
		"an inner diameter":     {file: "ID,OD\n1.5,2\n", want: "[[1.5 2]]"},
		"an id beside a vector": {file: parquetOf(t, []embedding{{7, []float64{1, 10}}, {8, []float64{3, 30}}}, 9), want: "[[1 10] [3 30]]"},
		"a declared index":      {file: indexed.String(), want: "[[10] [20]]", note: "Label (the row index)"},
		"excluded":              {file: "a,b,c\n1,$2,3\n", opt: Options{Exclude: "b"}, want: "[[1 3]]"},
		"excluded from a range": {file: "1,2,3\n", opt: Options{Columns: "1-3", Exclude: "2"}, want: "[[1 3]]"},
		"booleans in text":      {file: "x,member\n1.0,True\n3.0,FALSE\n", want: "[[1 1] [3 0]]"},
		"nothing but booleans":  {file: "True,False\nFalse,True\n", want: "[[1 0] [0 1]]"},
		"booleans in JSON":      {file: `{"x":1,"m":true}` + "\n" + `{"x":3,"m":false}`, want: "[[1 1] [3 0]]"},
		"booleans in Parquet":   {file: parquetOf(t, []member{{1, true}, {3, false}}, 9), want: "[[1 1] [3 0]]"},
		"labels with digits":    {file: "a,b,c,x\nStore 1,1st,12A,5\nStore 2,2nd,14C,6\n", want: "[[5] [6]]"},
		"units in a header":     {file: "400 nm,410 nm\n1,2\n", want: "[[1 2]]"},
		"# below a comment":     {file: "# colours\n# of things\nc,x\n#f00,1\n#a remark\nred,2\n", want: "[[1] [2]]"},
		"Spark's vectors": {
			file: parquetOf(t, []features{{sparkVector{Type: 1, Values: []float64{1, 2, 3}}}, {sparkVector{0, new(int32(3)), []int32{2}, []float64{7}}}}, 9),
			want: "[[1 2 3] [0 0 7]]",
		},
		"float32 array":   {file: npyOf(t, "<f4", "(2, 2)", false, []float32{1, 10, 3, 30}), want: "[[1 10] [3 30]]"},
		"float16 array":   {file: npyOf(t, "<f2", "(1, 3)", false, []uint16{0x3e00, 0xc000, 0x7bff}), want: "[[1.5 -2 65504]]"},
		"Fortran's order": {file: npyOf(t, ">i2", "(3, 2)", true, []int16{1, 2, 3, -4, 5, 6}), want: "[[1 -4] [2 5] [3 6]]"},
		"one dimension":   {file: npyOf(t, "|u1", "(2,)", false, []uint8{200, 1}), want: "[[200] [1]]"},
		"part of a row":   {file: npyOf(t, "<f8", "(2, 3)", false, []float64{1, 2, 3, 4, 5, 6}), opt: Options{Columns: "3,1-2"}, want: "[[3 1 2] [6 4 5]]"},
	} {
		for _, size := range []int64{0, 5} {
			got, err := readNumbers(t, cutAt(inputOf(t, c.file), size), c.opt)
			if err != nil || got.String() != c.want || !strings.Contains(got.notes, c.note) {
				t.Errorf("%s: got %v, %v, want %s\n%s", name, got, err, c.want, got.notes)
			}
		}
	}
}

func TestWhatWouldBeMisreadIsRefused(t *testing.T) {
	many := func(row string) string { return strings.Repeat(row, sampleSize/len(row)+10) }
	for name, c := range map[string]struct {
		files []string
		opt   Options
		want  string
	}{
		"names that differ in a sign":  {files: []string{"CD4+,x\n1,1\n", "CD4-,x\n9,1\n"}, want: "CD4"},
		"a sign in a name asked for":   {files: []string{"key,x\n1,1\n"}, opt: Options{Columns: "!key"}, want: `no column "!key"`},
		"a model's name with a sign":   {files: []string{"CD4-,x\n1,1\n"}, opt: Options{Same: []Column{{"CD4", 1}}}, want: "CD4-"},
		"a currency's code":            {files: []string{"qty;price\n1;CHF 12.50\n3;CHF 30.00\n"}, want: "(price): \"CHF 12.50\" is not a number; most rows are bad"},
		"a currency's name":            {files: []string{"qty;price\n1;12,50 zł\n3;30,00 zł\n"}, want: "--exclude"},
		"a unit":                       {files: []string{"qty,mass\n1,12kg\n3,30 kg\n"}, want: "(mass)"},
		"a late key":                   {files: []string{many(`{"x":1}`+"\n") + `{"x":1,"depth":500}`}, want: `key "depth"`},
		"a late nested key":            {files: []string{many(`{"p":{"x":1}}`+"\n") + `{"p":{"x":1,"y":[5]}}`}, want: `key "y"`},
		"a column of a later file":     {files: []string{"x\n1\n", "x,y\n1,2\n"}, want: "column y, which holds numbers in f1"},
		"numbers beside a vector":      {files: []string{`{"year":2020,"v":[1,2]}`}, want: "--columns v"},
		"LIBSVM":                       {files: []string{"0 1:1.0 2:10.0\n1 1:2.0 2:20.0\n"}, want: "LIBSVM"},
		"skipping most rows":           {files: []string{"3 2\ncat 1.0 2.0\ndog 2.0 3.0\nowl 3.0 4.0\n"}, opt: Options{SkipBadRows: true}, want: "3 of 4 rows"},
		"pandas' to_json":              {files: []string{`{"x":{"0":1,"1":2},"y":{"0":3,"1":4}}`}, want: "one JSON document"},
		"a second header":              {files: []string{"x,y\n1,2\n" + bom + "x,y\n3,4\n"}, want: "line 3: the row repeats the header"},
		"too many columns":             {files: []string{strings.Repeat("1,", table.MaxColumns) + "1\n"}, want: "more than 131072 columns"},
		"a row of commas":              {files: []string{many("1,2\n") + strings.Repeat(",", 1<<20) + "1\n"}, want: "more than 131072 columns"},
		"a short array":                {files: []string{npyOf(t, "<f4", "(2, 2)", false, []float32{1, 2, 3})}, want: "truncated"},
		"an array of three dimensions": {files: []string{npyOf(t, "<f4", "(1, 1, 1)", false, []float32{1})}, want: "reshape"},
		"an array of strings":          {files: []string{npyOf(t, "<U1", "(1,)", false, []int32{65})}, want: "not plain numbers"},
	} {
		t.Run(name, func(t *testing.T) {
			_, err := readNumbers(t, inputOf(t, c.files...), c.opt)
			wantBad(t, err, c.want)
		})
	}
}

func TestEveryTaskNamesTheFirstBadRow(t *testing.T) {
	in := cutAt(inputOf(t, "x,y\n"+strings.Repeat(strings.Repeat("1,2\n", 50)+"3,oops\n", 4)), 100)
	for hasFlags, advice := range map[bool]string{true: "; --skip-bad-rows leaves such rows out", false: "; correct the file"} {
		p, err := PlanTable(t.Context(), in, Options{Numbers: true, HasFlags: hasFlags})
		must(t, err)
		failures := 0
		for split := range p.Splits() {
			if _, err := (&Reader{Input: in, Plan: p, Split: split}).Matrix(t.Context(), 1<<20); err != nil {
				if failures++; err.Error() != `f0, line 52, column 2 (y): "oops" is not a number`+advice {
					t.Errorf("split %d: %v", split, err)
				}
			}
		}
		if failures != 4 {
			t.Errorf("%d splits failed, want 4", failures)
		}
	}
}

func TestASampleKeepsCellsBesideTheirRows(t *testing.T) {
	text := "x,y\n"
	for i := range 1000 {
		text += fmt.Sprintf("%d,%s\n", i, []string{"1", "2", "3", "oops"}[i%4])
	}
	in := inputOf(t, text)
	var drawn []string
	for _, keep := range []string{"", "x"} { // without kept cells, most rows take the quick way
		p, err := PlanTable(t.Context(), in, Options{Numbers: true, Columns: "x,y", Keep: keep, SkipBadRows: true})
		must(t, err)
		m, err := (&Reader{Input: in, Plan: p, Sample: Sample{Fraction: 0.2, Seed: 1}}).Matrix(t.Context(), 1<<20)
		must(t, err)
		if m.Rows < 100 || m.Rows > 200 || len(m.Skipped) < 25 || len(m.Skipped) > 75 || len(m.KeptText) != m.KeptCols*(m.Rows+len(m.Skipped)) {
			t.Fatalf("drew %d good and %d bad rows, with %d kept cells", m.Rows, len(m.Skipped), len(m.KeptText))
		}
		drawn = append(drawn, fmt.Sprint(m.Data, m.Skipped))
		row := 0
		for i, cell := range m.KeptText {
			if !slices.Contains(m.Skipped, i) {
				if x := fmt.Sprint(m.Data[2*row]); x != cell {
					t.Fatalf("row %d is %s, and its kept cell %s", row, x, cell)
				}
				row++
			}
		}
	}
	if drawn[0] != drawn[1] {
		t.Error("keeping a column changed the sample")
	}
}

func TestKeptColumnsHaveTypes(t *testing.T) {
	in := inputOf(t, "id,zip,score,ok,x\n1,01234,1.5,true,1\nNA,,2,false,2\n")
	p, err := PlanTable(t.Context(), in, Options{Numbers: true, Keep: "1-4"})
	must(t, err)
	m, err := (&Reader{Input: in, Plan: p}).Matrix(t.Context(), 1<<20)
	must(t, err)
	got := fmt.Sprint(p.Kept[0].Kind, p.Kept[1].Kind, p.Kept[2].Kind, p.Kept[3].Kind, m.KeptNull[4:])
	if want := fmt.Sprint(table.Int, table.Text, table.Float64, table.Bool, []bool{true, true, false, false}); got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestFloat32AndMissingValues(t *testing.T) {
	type row struct {
		V []float32 `parquet:"v,list"`
	}
	gap := parquetOf(t, []row{{[]float32{1, 2}}, {[]float32{3, float32(math.NaN())}}}, 1)
	for _, c := range []struct {
		files []string
		want  string
	}{
		{[]string{gap}, "[] [1 2 3 NaN]"},
		{[]string{npyOf(t, "<f2", "(1, 2)", false, []uint16{0x3e00, 0xc000})}, "[] [1.5 -2]"},
		{[]string{gap, "5,NA\n,6\n7,8\n"}, "[1 2 3 NaN 5 NaN NaN 6 7 8] []"},
	} {
		in := inputOf(t, c.files...)
		p, err := PlanTable(t.Context(), in, Options{Numbers: true, Float32: true, KeepMissing: true})
		must(t, err)
		if m, err := (&Reader{Input: in, Plan: p}).Matrix(t.Context(), 1<<20); err != nil || fmt.Sprint(m.Data, m.Data32) != c.want {
			t.Errorf("got %v, %v, want %s", m, err, c.want)
		}
	}
	_, err := readNumbers(t, inputOf(t, "1,2\n3,Inf\n"), Options{KeepMissing: true})
	wantBad(t, err, "line 2", "finite")
}

func TestAllFinite(t *testing.T) {
	for at := range 3 {
		for x, want := range map[float64]bool{math.NaN(): false, math.Inf(1): false, math.Inf(-1): false, -math.MaxFloat32: true} {
			values := []float32{-1, math.MaxFloat32, 0}
			if values[at] = float32(x); allFinite(values) != want {
				t.Errorf("%v: want %t", values, want)
			}
		}
	}
}
