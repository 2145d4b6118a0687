package input

import (
	"encoding/json"
	"fmt"
	"math"
	"strings"
	"testing"
)

// reading is some files, and either their rows as JSON or a part of the error.
type reading struct {
	files     []string
	opt       Options
	want, bad string
}

func files(contents ...string) []string { return contents }

// checkReadings compares the last rows, so that a case can start with more than a sample's worth.
func checkReadings[T any](t *testing.T, cases []reading) {
	t.Helper()
	for _, c := range cases {
		c.opt.HasFlags = true
		rows, err := readRecords[T](t, inputOf(t, c.files...), c.opt)
		got, _ := json.Marshal(rows)
		if c.bad == "" && (err != nil || !strings.HasSuffix(string(got), c.want+"]")) || c.bad != "" && !strings.Contains(fmt.Sprint(err), c.bad) {
			t.Errorf("%.90q: got %s, %v; want %s%s", c.files, got[max(len(got)-200, 0):], err, c.want, c.bad)
		}
	}
}

// pastSample repeats a row, which it pads so that few are needed, until the planner cannot see what follows.
func pastSample(row string) string {
	return strings.Repeat(row+strings.Repeat(" ", 500)+"\n", sampleSize/500)
}

func TestOneLongRowShiftsNoColumn(t *testing.T) {
	const rows = "a,Rome,1,\nb,Oslo,2,\nc,Bern,3,\n"
	checkReadings[map[string]string](t, []reading{
		{files: files("n,c,x\n" + rows + "d,Paris, TX,4\n"), bad: "line 5: the row has 4 columns, not 3"},
		{files: files("n,c,x\n1,Rome,1,\n2,Oslo,2,\n3,Paris, TX,4\n"), bad: "line 4: the row has 4 columns, not 3"},
		{files: files("n,c,x,\n" + rows + "d,Paris, TX,4,\n"), bad: "line 5: the row has 5 columns, not 3"},
		{files: files("n,c,x,\n" + rows + "d,Paris,4,see\n"), want: `{"4":"see","c":"Paris","n":"d","x":"4"}`},
		{files: files("n\tx\nr1\ta\t1\nr2\tb\t\nr3\tc\t3\n"), want: `{"1":"r3","n":"c","x":"3"}`},
	})
}

func TestAListInACellIsNotSplit(t *testing.T) {
	for _, mark := range []string{";", "|", "\t", " "} {
		list := strings.Join([]string{"1", "2", "3"}, mark)
		for _, title := range []string{"", "Orders\n"} {
			text := title + "user,items,amount\n" + strings.Repeat("100,"+list+",5\n", 40)
			if got, err := readNumbers(t, inputOf(t, text), Options{Columns: "1,3"}); err != nil || fmt.Sprint(got.Data[:2]) != "[100 5]" {
				t.Errorf("lists with %q: got %.30s, %v", mark, got, err)
			}
		}
	}
	checkReadings[map[string]string](t, []reading{
		{files: files("n,tags\n" + strings.Repeat("a,x;y;z\n", 30)), want: `{"n":"a","tags":"x;y;z"}`},
		{files: files("Sales, 2024\nBy Ann, Bo\nn;x\n" + strings.Repeat("a;1,5\n", 30)), want: `{"n":"a","x":"1,5"}`},
		{files: files("tags\nx;y\nz;w\n"), bad: "--separator"},
		{files: files("ids\n1|2\n3|4\n"), bad: "--separator"},
		{files: files("tags\nx;y\nz;w\n"), opt: Options{Separator: ','}, want: `{"tags":"z;w"}`},
		{files: files("Report\nn;x\na;1\nb;2\n"), want: `{"n":"b","x":"2"}`},
	})
	checkReadings[struct{ Tags *string }](t, []reading{{files: files("tags\nx;y\nz;w\n"), want: `{"Tags":"x;y"},{"Tags":"z;w"}`}})
}

func TestSpacesSeparateCellsOrWords(t *testing.T) {
	const names = "full name\nAnn Lee\nBo Ek\n"
	checkReadings[map[string]string](t, []reading{
		{files: files(names), bad: "--separator space"},
		{files: files("n x\na 1\nb 2\n"), want: `{"n":"b","x":"2"}`},
		{files: files("n x\na 1\nb 2\nc\n"), bad: "--separator space"},
		{files: files("\"n\" \"x\"\n\"1\" \"Lee, Ann\" 1.5\n\"2\" \"Ek, Bo\" 2\n"), want: `{"1":"2","n":"Ek, Bo","x":"2"}`},
		{files: files("\"x\"\n\"1\" 1.5\n\"2\" 2\n"), want: `{"1":"2","x":"2"}`},
	})
	checkReadings[struct{ FullName string }](t, []reading{{files: files(names), want: `{"FullName":"Bo Ek"}`}})
	checkReadings[struct{ N, C string }](t, []reading{
		{files: files("n c\nann Rome\n"), want: `{"N":"ann","C":"Rome"}`},
		{files: files("n c\n1 ann Rome\n2 bo Oslo\n"), want: `{"N":"bo","C":"Oslo"}`},
	})
	in := inputOf(t, names)
	in.Files[0].Name = "names.csv"
	if got, err := readRecords[map[string]string](t, in, Options{}); err != nil || fmt.Sprint(got) != "[map[full name:Ann Lee] map[full name:Bo Ek]]" {
		t.Errorf("got %v, %v", got, err)
	}
}

func TestTheDecimalMarkIsShownOrAskedFor(t *testing.T) {
	whole := "n;x\n" + pastSample("a;1")
	cases := []reading{
		{files: files(whole + "b;1.234\n"), bad: "--decimal"},
		{files: files(whole + "b;1,234\n"), bad: "--decimal"},
		{files: files(whole + "b;1.25\n"), want: `{"X":1.25}`},
		{files: files(whole + "b;1.234\n"), opt: Options{Decimal: ','}, want: `{"X":1234}`},
		{files: files("n;x\na;12,5\nb;1.234,5\n", whole+"b;1.234\n"), bad: "--decimal"},
		{files: files("n\tx\na\t12,5\n", "n\tx\nb\t1.234\nc\t2.345\n"), want: `{"X":2345}`},
		{files: files("n\tx\nb\t1.234\nc\t2.345\n", "n\tx\na\t12,5\n"), want: `{"X":2345},{"X":12.5}`},
		{files: files("n;x\na;12,5\n", "n;x\nb;1,234\n"), want: `{"X":1.234}`},
		{files: files("n;x\na;12,5\n", "n,x\nb,1.234\n"), want: `{"X":1.234}`},
		{files: files("n\tx\na\t12,5\nb\t1,5\n", "n\tx\na\t12.5\n", "n\tx\nb\t1.234\n"), bad: "--decimal"},
	}
	checkReadings[struct{ X float64 }](t, cases)
	for _, c := range cases {
		got, err := readNumbers(t, inputOf(t, c.files...), c.opt)
		if c.bad != "" {
			wantBad(t, err, c.bad)
		} else if err != nil || !strings.HasSuffix(c.want, fmt.Sprintf(":%g}", got.Data[got.Rows-1])) {
			t.Errorf("%.60q as numbers: %v", c.files, err)
		}
	}
}

func TestNullsInText(t *testing.T) {
	checkReadings[struct{ S *string }](t, []reading{
		{files: files("\"\",\"s\",\"x\"\n\"1\",\"a\",1\n\"2\",NA,NA\n\"3\",\"\",2\n\"4\",\"NA\",Inf\n"), want: `{"S":null},{"S":""},{"S":"NA"}`},
		{files: files("\"s\",\"x\"\n\"\",\"1\"\n\"a\",\"2\"\n"), want: `{"S":null},{"S":"a"}`},
		{files: files("\"s\",\"x\"\n\"\",1\n\"a\",\"\"\n"), want: `{"S":null},{"S":"a"}`},
		{files: files("\"s\",\"x\"\n\\N,\\N\n\"\",\"1\"\n\"\\N\",\"2\"\n"), want: `{"S":null},{"S":""},{"S":"\\N"}`},
		{files: files("\"n\",\"s\"\n\"a\",\"\"\n\"b\",\n"), want: `{"S":""},{"S":null}`},
		{files: files("s\tx\n\\N\t1\n\t2\n"), opt: Options{Escape: '\\', NoQuotes: true}, want: `{"S":null},{"S":""}`},
		{files: files("s,x\nFR,NA\nNA,2\n"), want: `{"S":"NA"}`},
		{files: files("s,n\nFR,\"France\"\nNA,\"Namibia\"\n"), want: `{"S":"NA"}`},
		{files: files("s\tx\n\\N\t1\nNULL\tNULL\nNull\t2\n"), want: `{"S":null},{"S":null},{"S":"Null"}`},
		{files: files("s\tx\n\\N\t1\na\\tb\t2\n"), bad: "--escape backslash --no-quotes"},
		{files: files("s\tx\n\\N\t1\nC:\\temp\t2\n"), opt: Options{Escape: '"'}, want: `{"S":"C:\\temp"}`},
		{files: files("s\tx\nC:\\temp\t2\n"), want: `{"S":"C:\\temp"}`},
		{files: files("s\tx\n\\N\t1\n\"a\\tb\\n\\\\t\t2\n\\\\N\t3\n"), opt: Options{Escape: '\\', NoQuotes: true}, want: `{"S":null},{"S":"\"a\tb\n\\t"},{"S":"\\N"}`},
		{files: files("\"s\",\"x\"\n\\N,\"1\"\n\"a\\\nb\",\"2\"\n"), bad: "--escape backslash"},
		{files: files("\"s\",\"x\"\n\\N,\"1\"\n\"a\\\nb\",\"2\"\n"), opt: Options{Escape: '\\'}, want: `{"S":"a\nb"}`},
	})
}

func TestRowsOfNulls(t *testing.T) {
	checkReadings[struct{ X *int }](t, []reading{
		{files: files("x,y\n1,a\n,\n3,b\n"), want: `[{"X":1},{"X":3}`},
		{files: files("x,y\n1,a\n,\n\n3,b\n"), opt: Options{AllRows: true}, want: `[{"X":1},{"X":null},{"X":3}`},
		{files: files("x\n\n1\n\n3\n"), opt: Options{AllRows: true}, want: `[{"X":null},{"X":1},{"X":null},{"X":3}`},
	})
}

func TestAStructOfNullsIsNil(t *testing.T) {
	type Extra struct {
		City string
		N    int
	}
	checkReadings[struct {
		ID int
		*Extra
	}](t, []reading{{files: files("id,city,n\n1,,\n2,\"\",0\n3,,NA\n"), want: `{"ID":1},{"ID":2,"City":"","N":0},{"ID":3}`}})
}

func TestAFileOfAnotherTableIsRefused(t *testing.T) {
	const rows = "id,x\n1,1\n"
	checkReadings[struct{ X *int }](t, []reading{
		{files: files(rows, "2,2\n3,3\n"), bad: "f1: it shares no column with f0"},
		{files: files("Read me\nDo not edit this\n", rows), bad: "f0: it shares no column with f1"},
		{files: files(rows, `{"version":2}`), bad: "f1: it shares no column with f0"},
		{files: files(rows, "id\n2\n"), want: `{"X":1},{"X":null}`},
	})
}

func TestAStrayQuoteSwallowsNoRows(t *testing.T) {
	const stray = "1\t\"a\t1\n2\tb\t2\n3\t12\"\t3\n"
	checkReadings[map[string]string](t, []reading{
		{files: files("i\tn\tx\n0\tz\t0\n" + stray), bad: "line 3: a quoted cell"},
		{files: files("i\tn\tx\n" + pastSample("0\tz\t0") + stray), opt: Options{SkipBadRows: true}, bad: "--no-quotes"},
		{files: files("i|n|x\n0|z|0\n" + strings.ReplaceAll(stray, "\t", "|")), bad: "--no-quotes"},
		{files: files("i\tn\tx\n" + stray), opt: Options{NoQuotes: true}, want: `{"i":"3","n":"12\"","x":"3"}`},
		{files: files("i\tn\tx\n" + stray), opt: Options{Escape: '"'}, want: `{"i":"1","n":"a\t1\n2\tb\t2\n3\t12","x":"3"}`},
		{files: files("i\tn\tx\n1\t\"a\nb\"\t3\n"), want: `{"i":"1","n":"a\nb","x":"3"}`},
		{files: files("i,n\n1,\"Main St\nParis, TX\"\n"), want: `{"i":"1","n":"Main St\nParis, TX"}`},
	})
}

func TestNumbersKeepTheirValues(t *testing.T) {
	got, err := readRecords[struct {
		F float32
		P *float64
	}](t, inputOf(t, "f,p\n7.038531e-26,NaN\n1,NA\n"), Options{})
	if err != nil || got[0].F != 7.038531e-26 || got[0].P == nil || !math.IsNaN(*got[0].P) || got[1].P != nil {
		t.Errorf("got %v, %v", got, err)
	}
	checkReadings[struct{ N int64 }](t, []reading{
		{files: files("n\n1.23457E+15\n"), bad: "lost its last digits"},
		{files: files("n\n1E+11\n"), bad: "lost its last digits"},
		{files: files("n\n1E+05\n1.2E7\n1.25E+02\n"), want: `{"N":100000},{"N":12000000},{"N":125}`},
	})
}

func TestOneNameFindsItsColumnBesideUnnamedOnes(t *testing.T) {
	var cases []reading
	for _, text := range []string{
		"\tname\n0\tAnn\n1\tBo\n", ";name\n0;Ann\n1;Bo\n", "|name\n0|Ann\n1|Bo\n", "name;;\nAnn;;\nBo;;\n", "name;\nAnn;\nBo;left in May\n",
		"\"\";\"name\"\n\"1\";\"Ann\"\n\"2\";\"Bo\"\n", "\"name\"\n\"x\";\"Ann\"\n\"y\";\"Bo\"\n", "name\nx\tAnn\ny\tBo\n", "name\n1;Ann\n2;Bo\n",
		"#;name\n1;Ann\n2;Bo\n", "name\t%\nAnn\t40\nBo\t60\n", "Name;€\nAnn;40\nBo;60\n", "name %\nAnn 40\nBo 60\n",
	} {
		cases = append(cases, reading{files: files(text), want: `[{"Name":"Ann"},{"Name":"Bo"}`})
	}
	checkReadings[struct{ Name string }](t, cases)
}

func TestRowLabelsWithoutANameBetweenCommas(t *testing.T) {
	checkReadings[map[string]string](t, []reading{
		{files: files("n,x\nr,a,1.5\ns,b,2.5\n"), want: `{"1":"s","n":"b","x":"2.5"}`},
		{files: files("n,x\nr,a,1\ns,b,2\n"), want: `{"1":"s","n":"b","x":"2"}`},
		{files: files("mpg,cyl\nMazda,21,6\nDatsun,22.8,4\n"), want: `{"1":"Datsun","cyl":"4","mpg":"22.8"}`},
		{files: files("n,x\nLee, Ann,1\nEk, Bo,2\n"), bad: "--header"},
		{files: files("n,x\na,1,5\nb,2,5\n"), bad: "--header"},
		{files: files("n,x\na,1,5\nb,2,5\n"), opt: Options{Header: true}, want: `{"1":"b","n":"2","x":"5"}`},
	})
}

func TestOptionalFieldsFindTheHeader(t *testing.T) {
	checkReadings[struct{ Name *string }](t, []reading{
		{files: files("Customers,March 2026,\n,,\nname,city,zip\nAnn,Rome,x\nBo,Oslo,y\n"), want: `[{"Name":"Ann"},{"Name":"Bo"}`},
		{files: files("name\nr\tAnn\ns\tBo\n"), want: `[{"Name":"Ann"},{"Name":"Bo"}`},
		{files: files("\"name\"\n\"Mazda RX4\" \"Ann\"\n\"Valiant\" \"Bo\"\n"), want: `[{"Name":"Ann"},{"Name":"Bo"}`},
		{files: files("\"name\"\n\"1\",\"Ann\"\n\"2\",\"Bo\"\n"), want: `[{"Name":"Ann"},{"Name":"Bo"}`},
	})
	checkReadings[struct{ Qty *int }](t, []reading{{files: files(",Sales,Sales\nname,qty,price\nAnn,1,2\nBo,3,4\n"), want: `[{"Qty":1},{"Qty":3}`}})
}

func TestACommaInEveryRowShiftsNoColumn(t *testing.T) {
	for _, text := range []string{
		"id,name,price\n1,Ann,2,5\n2,Bo,3,5\n3,Cy,4,25\n", "id,name,price\n1,Lee, Ann,2.5\n2,Ek, Bo,3.5\n", "name,qty,price\nAnn,1,1,200.50\nBo,2,3,100.25\n",
	} {
		checkReadings[map[string]string](t, []reading{{files: files(text), bad: "one more cell"}})
		_, err := readNumbers(t, inputOf(t, text), Options{})
		wantBad(t, err, "one more cell")
	}
	checkReadings[struct{ Price float64 }](t, []reading{
		{files: files("price\n1,5\n2,25\n"), bad: "--decimal ','"},
		{files: files("price\n1,5\n2,25\n"), opt: Options{Decimal: ','}, want: `[{"Price":1.5},{"Price":2.25}`},
	})
}

func TestADocumentIsNoRowOfNulls(t *testing.T) {
	type row struct{ Name *string }
	_, err := readAs[row](t, inputOf(t, `{"columns":["name"],"index":[0],"data":[["Ann"]]}`), "json", Options{})
	wantBad(t, err, "one JSON document")
	if got, err := readAs[struct{ A, B []int }](t, inputOf(t, `{"a":[1],"b":[2]}`), "json", Options{}); err != nil || fmt.Sprint(got) != "[{[1] [2]}]" {
		t.Errorf("got %v, %v", got, err)
	}
}

func TestSparksVectorsInJSON(t *testing.T) {
	const text = `{"v":{"type":0,"size":3,"indices":[2],"values":[1.5]}}` + "\n" + `{"v":{"type":1,"values":[1.0,2.0,3.0]}}` + "\n"
	if got, err := readNumbers(t, inputOf(t, text), Options{}); err != nil || fmt.Sprint(got.Data) != "[0 0 1.5 1 2 3]" {
		t.Errorf("got %v, %v", got.Data, err)
	}
	if got, err := readAs[struct{ V []float64 }](t, inputOf(t, text), "json", Options{}); err != nil || fmt.Sprint(got) != "[{[0 0 1.5]} {[1 2 3]}]" {
		t.Errorf("got %v, %v", got, err)
	}
	if got, err := readNumbers(t, inputOf(t, `{"v":{"type":1,"values":[1,2]}}`), Options{Columns: "v.type"}); err != nil || fmt.Sprint(got.Data) != "[1]" {
		t.Errorf("got %v, %v", got.Data, err)
	}
	_, err := readNumbers(t, inputOf(t, text+`{"v":{"type":0,"size":3,"indices":[3],"values":[1.5]}}`), Options{})
	wantBad(t, err, "line 3")
}
