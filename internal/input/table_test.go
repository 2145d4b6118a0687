package input

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/whorl-mr/whorl/internal/table"
	"github.com/whorl-mr/whorl/internal/testenv"
)

func TestTablesAsPeopleSaveThem(t *testing.T) {
	const clean, want = "name,x,y\nann,1.5,2\nbo,-3,4.25\ncy,5,6\n", "[[1.5 2] [-3 4.25] [5 6]]"
	swap := func(pairs ...string) string { return strings.NewReplacer(pairs...).Replace(clean) }
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(swap(",", "\t", "\n", "\r\n"))
	must(t, err)
	body := strings.TrimPrefix(clean, "name,x,y\n")
	for name, text := range map[string]string{
		"clean":                    clean,
		"no header":                body,
		"byte-order mark":          bom + "1.5,2\n-3,4.25\n5,6",
		"semicolons":               swap(",", ";"),
		"tabs":                     swap(",", "\t"),
		"bars":                     swap(",", "|"),
		"padded with spaces":       swap(",", "   ", "\n", " \n "),
		"spaces and tabs":          "1.5 2\n-3\t4.25\n5 \t 6\n",
		"decimal comma":            swap(",", ";", ".", ","),
		"decimal comma, spaces":    "1,5 2,0\n-3,0 4,25\n5,0 6,0\n",
		"quoted decimal comma":     "x,y\n\"1,5\",2\n-3,\"4,25\"\n5,6\n",
		"space after separator":    swap(",", ", "),
		"all quoted":               `"` + strings.TrimSuffix(swap(",", `","`, "\n", "\"\n\""), `"`),
		"CRLF":                     swap("\n", "\r\n"),
		"CR":                       swap("\n", "\r"),
		"CR, then a last LF":       swap("\n", "\r") + "\n",
		"CR CR LF":                 swap("\n", "\r\r\n"),
		"CR around a quoted LF":    swap("\n", "\r", "bo", "\"b\no\""),
		"UTF-16":                   utf16,
		"gzip":                     gzipped(clean),
		"blank rows":               swap("\nbo", "\n\n  \n,,\nbo") + ",,\n\n",
		"title":                    "Report 2024\n\n" + clean,
		"padded title":             "Report,,\n,,\n" + clean,
		"title without header":     "Report\n" + body,
		"export details":           "Exported,2024-01-02\nRows,3\n" + clean,
		"comments":                 "# by \"me, today\n# rows: 3\n" + swap("\nbo", "\n# note\nbo"),
		"comment as wide as a row": "# Jan 1, noon, UTC\n" + clean,
		"colours":                  "#f00,1.5,2\n#0f0,-3,4.25\n#00f,5,6\n",
		"group names":              ",size,size\n" + clean,
		"NumPy's header":           "# x y\n1.5e+00 2.0e+00\n-3.0e+00 4.25e+00\n5e0 +6E0\n",
		"# as a name":              "#,x,y\na,1.5,2\nb,-3,4.25\nc,5,6\n",
		"row of totals":            clean + "Total,3.5,12.25\n,,\n",
		"a row called Total":       swap("cy", "Total"),
		"sep line":                 "sep=;\r\n" + swap(",", ";"),
		"trailing separators":      swap("\n", ",\n"),
		"trailing ones in rows":    "name,x,y\n" + strings.ReplaceAll(body, "\n", ",\n"),
		"pandas index":             ",x,y\n0,1.5,2\n1,-3,4.25\n2,5,6\n",
		"pandas index, read back":  "Unnamed: 0,x,y\n7,1.5,2\n3,-3,4.25\n9,5,6\n",
		"pandas numbers":           "0,1\n1.5,2.0\n-3.0,4.25\n5.0,6.0\n",
		"pandas numbers, index":    ",0,1\n0,1.5,2\n1,-3,4.25\n2,5,6\n",
		"pandas numbers, label":    "0,1,kind\n1.5,2.0,a\n-3.0,4.25,b\n5.0,6.0,c\n",
		"R's write.table":          "\"x\" \"y\"\n\"4\" 1.5 2\n\"9\" -3 4.25\n\"2\" 5 6\n",
		"R's numbered names":       "\"1\" \"2\"\n\"1\" 1.5 2\n\"2\" -3 4.25\n\"3\" 5 6\n",
		"R's write.csv":            "\"\",\"1\",\"2\"\n\"1\",1.5,2\n\"2\",-3,4.25\n\"3\",5,6\n",
		"empty column":             "x,z,y\n1.5,,2\n-3,NA,4.25\n5,,6\n",
		"stray quotes":             swap("ann", `5" disk`, "bo", `"b" o`),
		"Spark's escapes":          swap("ann", `"a \"n\", n"`, "bo", `"\""`),
		"text with spaces":         swap("ann", "a 1 n", "bo", "b 2 o", "cy", "c 3 y"),
		"text with commas":         swap(",", "\t", "ann", "a,1", "bo", "b,2", "cy", "c,3"),
		"typographic minus":        swap("-", "\u2212"),
		"JSON objects":             `{"n":"a","x":1.5,"p":{"y":2}}` + "\n\n" + `{"p":{"y":4.25},"x":-3}` + "\n" + `{"x":5,"p":{"y":6},"n":null}`,
		"JSON vectors":             `{"id":"a","v":[1.5,2]}` + "\n" + `{"id":"b","v":[-3,4.25]}` + "\n" + `{"id":"c","v":[5,6]}`,
		"JSON numbers as text":     `{"v":["1.5","2"]}` + "\n" + `{"v":["-3","4.25"]}` + "\n" + `{"v":[5,6]}`,
		"JSON arrays":              "[1.5,2]\n[-3, 4.25]\n[5,6]\n",
	} {
		t.Run(name, func(t *testing.T) {
			in := inputOf(t, text)
			for _, size := range []int64{0, 1, 7} {
				if got, err := readNumbers(t, cutAt(in, size), Options{}); err != nil || got.String() != want {
					t.Fatalf("split size %d: got %v, %v\n%s", size, got, err, got.notes)
				}
			}
		})
	}
}

func TestTableReadings(t *testing.T) {
	for _, c := range []struct {
		files      []string
		opt        Options
		want, note string
	}{
		{files: []string{"1\n1\n5\n"}, want: "[[1] [1] [5]]", note: "one column, with no header"},
		{files: []string{"id, a, b, c\np, 43, 5, 7.5\nq, 66, 10, 3.5\n"}, want: "[[43 5 7.5] [66 10 3.5]]", note: "by commas"},
		{files: []string{"1, 2, 3\n4, 5, 6\n"}, want: "[[1 2 3] [4 5 6]]", note: "by commas"},
		{files: []string{"x\n7"}, want: "[[7]]", note: "with a header"},
		{files: []string{strings.Repeat("# remark\n", sampleSize/8) + "1,2\n"}, want: "[[1 2]]"},
		{files: []string{"n,x\n\"" + strings.Repeat("1,1\n", maxSpan/2) + "\",2\nb,3\n"}, opt: Options{Columns: "x"}, want: "[[2] [3]]"},
		{files: []string{"1,2"}, want: "[[1 2]]"},
		{files: []string{"0,1\n2,3\n"}, want: "[[0 1] [2 3]]"},
		{files: []string{"0,0\n0.5,1.5\n"}, want: "[[0 0] [0.5 1.5]]"},
		{files: []string{"0,1,2\n1,0,1.5\n2,1.5,0\n"}, want: "[[0 1 2] [1 0 1.5] [2 1.5 0]]"},
		{files: []string{"a,b\na,0,3\nb,3,0\n"}, want: "[[0 3] [3 0]]"},
		{files: []string{"0,1,2\n3,4,5\n"}, opt: Options{Header: true}, want: "[[3 4 5]]"},
		{files: []string{"0,1\n3.5,4.5\n"}, opt: Options{NoHeader: true}, want: "[[0 1] [3.5 4.5]]"},
		{files: []string{"a,b\n\"1,234.5\",\"2,000\"\n\"3,000\",1 000\n"}, want: "[[1234.5 2000] [3000 1000]]", note: "thousands"},
		{files: []string{"a;b\n1.234,5;2\n1,250;3\n"}, want: "[[1234.5 2] [1.25 3]]", note: "decimal commas"},
		{files: []string{"a;b\n1,234;2\n"}, opt: Options{Decimal: '.'}, want: "[[1234 2]]"},
		{files: []string{"x\n1,5\n2,5\n"}, opt: Options{Separator: ';'}, want: "[[1.5] [2.5]]"},
		{files: []string{",x,kind\n0,1,a\n1,2,b\n"}, want: "[[1] [2]]", note: "left out: 1 (the row index); kind (text)"},
		{files: []string{"a,b,c,d\n1,x,3,4\n"}, opt: Options{Columns: "4,1,3-"}, want: "[[4 1 3 4]]"},
		{files: []string{"Body Mass ,b\n1,NaN\n"}, opt: Options{Columns: "body_mass"}, want: "[[1]]"},
		{files: []string{"id,2019,2020\na,1,2\n"}, opt: Options{Columns: "2020", Header: true}, want: "[[2]]"},
		{files: []string{"x,y\n1,2\n", "", "x,y\n", "Y;z;X\n4;a;3\n", gzipped("y,x\n6,5\n")}, want: "[[1 2] [3 4] [5 6]]"},
		{files: []string{"x,y\n1,2\n", "3,4\n"}, want: "[[1 2] [3 4]]"},
		{files: []string{"y,q,x\n2,9,1\n"}, opt: Options{Same: []Column{{"x", 1}, {"y", 2}}}, want: "[[1 2]]"},
		{files: []string{"1,2,3\n"}, opt: Options{Same: []Column{{"", 3}, {"", 1}}}, want: "[[3 1]]"},
		{files: []string{"1,2\n"}, opt: Options{Same: []Column{{"x", 4}, {"y", 5}}}, want: "[[1 2]]"},
		{files: []string{"\"a\t1\nb\t2\n"}, opt: Options{NoQuotes: true}, want: "[[1] [2]]"},
	} {
		got, err := readNumbers(t, inputOf(t, c.files...), c.opt)
		if err != nil || got.String() != c.want || !strings.Contains(got.notes, c.note) {
			t.Errorf("%.80q: got %.80s, %v, want %s\n%s", c.files, got, err, c.want, got.notes)
		}
	}
}

func TestBadTables(t *testing.T) {
	const skip = "--skip-bad-rows"
	many := func(row string) string { return strings.Repeat(row, sampleSize/len(row)+10) }
	for _, c := range []struct {
		files []string
		opt   Options
		want  []string
	}{
		{files: []string{"1,2\n3,NaN\n5,6\n"}, want: []string{"f0, line 2, column 2", "finite", skip}},
		{files: []string{"1,2\n3,Inf\n5,6\n"}, want: []string{"f0, line 2, column 2", skip}},
		{files: []string{"1,2\n3,1e999\n5,6\n"}, want: []string{"f0, line 2, column 2", skip}},
		{files: []string{"1,2\n3,\n5,6\n"}, want: []string{"f0, line 2, column 2", "empty", skip}},
		{files: []string{"1,NaN\n3,4\n"}, want: []string{"line 1, column 2", skip}},
		{files: []string{"NA,NA\n3,4\n5,6\n"}, want: []string{"line 1, column 1", skip}},
		{files: []string{"1\t2\t3\n4\t\t6\n"}, want: []string{"line 2, column 2", skip}},
		{files: []string{"x,y\n1,2\n3,0x10\n5,6\n"}, want: []string{"line 3, column 2 (y)", `"0x10"`}},
		{files: []string{"x,y\n1,NA\n2,NA\n3,NA\n4,5\n"}, want: []string{"line 2, column 2 (y)"}},
		{files: []string{"x,y\n1,$5\n2,$6\n"}, want: []string{"line 2, column 2 (y)"}},
		{files: []string{"x,y\n#N/A,2\n3,4\n"}, want: []string{"line 2, column 1"}},
		{files: []string{"x,y\ncm,kg\n1,2\n3,4\n"}, want: []string{"line 2, column 1", `"cm"`}},
		{files: []string{"1,2\n3\n5,6\n"}, want: []string{"line 2", "1 column, not 2", skip}},
		{files: []string{"1,2\n3,4,5\n6,7,8\n"}, want: []string{"line 2", "3 columns, not 2"}},
		{files: []string{"1 2\n3 4 5\n6 7\n"}, want: []string{"line 2", "3 columns, not 2"}},
		{files: []string{"1\n2,3\n4,5\n"}, want: []string{"line 2"}},
		{files: []string{"a,1\nb,2,3\nc,4,5\n"}, want: []string{"line 2"}},
		{files: []string{"x,y\n1,5,2,5\n3,5,4,5\n"}, want: []string{"line 2", "4 columns, not 2"}},
		{files: []string{"x\n1,5\n2,5\n"}, want: []string{"line 2", "2 columns, not 1"}},
		{files: []string{"n,x\n\"a\nb\",1\nc,2\nd,oops\n"}, want: []string{"line 5, column 2"}},
		{files: []string{"n,x\na,1\n\"b,2\nc,3\n"}, opt: Options{SkipBadRows: true}, want: []string{"line 3", "not closed"}},
		{files: []string{"n,x\n\"a,1\nb,2\n\"c\",3\n"}, want: []string{"line 2", "not closed"}},
		{files: []string{"x,5\n1,2\n3,4\n"}, want: []string{"line 1", "--header", "--no-header"}},
		{files: []string{"0,1,2\n5,3,8\n4,4,4\n7,1,2\n"}, want: []string{"--header", "--no-header"}},
		{files: []string{"400,410,420\n" + strings.Repeat("0.5,1.5,2.0\n", 9)}, want: []string{"line 1", "--header"}},
		{files: []string{",7,9\n7,0,4\n9,4,0\n"}, want: []string{"--header"}},
		{files: []string{"```\n{\"x\":1}\n"}, want: []string{"line 1", "not valid JSON"}},
		{files: []string{"place,2019,2020\na,1,2\nb,3,4\n"}, want: []string{"--header"}},
		{files: []string{"a,b\n\"1,234\",2\n"}, want: []string{`"1,234"`, "--decimal"}},
		{files: []string{"a;b\n1.234;2\n"}, want: []string{`"1.234"`, "--decimal"}},
		{files: []string{""}, want: []string{"f0 is empty"}},
		{files: []string{"x,y\n"}, want: []string{"no rows"}},
		{files: []string{"a,b\nc,d\n"}, want: []string{"no column", "numbers"}},
		{files: []string{"x,y\n1,2\n"}, opt: Options{Columns: "z"}, want: []string{`"z"`, "x, y"}},
		{files: []string{"x,y\n1,2\n"}, opt: Options{Columns: "0"}, want: []string{"from 1 to 2"}},
		{files: []string{"x,x\n1,2\n"}, opt: Options{Columns: "x"}, want: []string{"both named"}},
		{files: []string{"x,w\n1,-2\n"}, opt: Options{Weights: "w"}, want: []string{"line 2, column 2", "negative"}},
		{files: []string{"x,y\n1,2\n", "x\n1\n"}, want: []string{"f1", "lacks the column y"}},
		{files: []string{"1,2\n", "a,b\n"}, want: []string{"f1", "neither"}},
		{files: []string{"1,2\n", "1,2,3\n"}, want: []string{"f1", "3 columns"}},
		{files: []string{"x,y,n\n" + many("1,,a\n") + "2,3,b\n"}, want: []string{"column 2 (y)", "--columns"}},
		{files: []string{"x,y\n" + many("1,unknown\n") + many("2,3\n")}, want: []string{"column y", "--columns"}},
		{files: []string{gzipped("x,y\n" + many("1,2\n") + "3,?\n")}, want: []string{fmt.Sprint("line ", sampleSize/4+12, ",")}},
		{files: []string{"{\"v\":[1,2]}\n{\"v\":[1,2,3]}\n{\"v\":[3,4]}\n"}, want: []string{"line 2", "3 values, not 2"}},
		{files: []string{"{\"x\":1}\n{\"x\":2\n"}, want: []string{"line 2", "not valid JSON"}},
		{files: []string{"{\"x\":1}\n{\"x\":null}\n"}, want: []string{"line 2, column 1 (x)"}},
		{files: []string{"[\n{\"x\":1},\n{\"x\":2}\n]\n"}, want: []string{"one JSON document"}},
		{files: []string{"PK\x03\x04..."}, want: []string{"not text", "zip"}},
		{files: []string{"1\x00,\x002\x00\n\x00"}, want: []string{"UTF-16"}},
	} {
		t.Run(table.Show(c.files[0]), func(t *testing.T) {
			got, err := readNumbers(t, inputOf(t, c.files...), c.opt)
			if err == nil {
				t.Fatalf("read %.80s\n%s", got, got.notes)
			}
			wantBad(t, err, c.want...)
		})
	}
}

func TestSkippedRowsKeepTheirPlaces(t *testing.T) {
	in := inputOf(t, "id,x,w\n7,1,2\n8,NA,1\n\n9,3,0.5\n10\n11,5,1\n")
	for _, size := range []int64{0, 5, 16} {
		got, err := readNumbers(t, cutAt(in, size), Options{Keep: "id", Weights: "3", SkipBadRows: true})
		must(t, err)
		if text := fmt.Sprint(got, got.Weights, got.Skipped, got.KeptText); text != "[[1] [3] [5]] [2 0.5 1] [1 3] [7 8 9 10 11]" {
			t.Errorf("split size %d: got %s", size, text)
		}
		for _, want := range []string{"skipped 2 bad rows", `f0, line 3, column 2 (x): "NA"`, "f0, line 6: the row has 1 column"} {
			if !strings.Contains(got.notes, want) {
				t.Errorf("notes lack %q:\n%s", want, got.notes)
			}
		}
	}
}

func TestMatrixMemory(t *testing.T) {
	text := strings.Repeat("1.25,2.5,3\n", 100_000)
	for _, content := range []string{text, gzipped(text)} {
		in := cutAt(inputOf(t, content), 1<<30)
		p, err := PlanTable(t.Context(), in, Options{Numbers: true})
		must(t, err)
		in.Budget = p.Memory
		m, err := (&Reader{Input: in, Plan: p}).Matrix(t.Context(), p.Memory)
		must(t, err)
		if m.Rows != 100_000 || cap(m.Data) > len(m.Data)*9/8 {
			t.Errorf("%d rows in room for %d", m.Rows, cap(m.Data)/3)
		}
		_, err = (&Reader{Input: in, Plan: p}).Matrix(t.Context(), 1<<20)
		wantBad(t, err, "f0", "--memory")
	}
}

func TestEdgeLists(t *testing.T) {
	const want = "[[1 2] [2 3] [3 1]]"
	for text, want := range map[string]string{
		"1 2\n2 3\n3 1\n": want,
		"# a \"graph\n# From\tTo\n1\t2\r\n2\t3\r\n3\t1":     want,
		"% asym\n1 2 0.5\n  2   3\n# x y\n3\t1 {'w': 2}\n":  want,
		"source,target\n1,2\n2,3\n3,1\n":                    want,
		"My graph\n\nFrom;To\n1;2\n2;3\n3;1\n":              want,
		"user friend\n1 2\n2 3\n3 1\n":                      want,
		"weight,target,source\n9,2,1\n9,3,2\n9,1,3\n":       want,
		",0,1\n0,1,2\n1,2,3\n2,3,1\n":                       want,
		"Values,\nsrc,dst\n1,2\n2,3\n3,1\n":                 want,
		"a b":                                               "[[a b]]",
		"0 1\n1 2\n":                                        "[[0 1] [1 2]]",
		"0,1\n1.5,2.5\n":                                    "[[0 1] [1.5 2.5]]",
		"a b\nb 1\n":                                        "[[a b] [b 1]]",
		"Source,Target\nann,bo\n":                           "[[ann bo]]",
		"p,q,weight\nann,bo,1\nbo,cy,2\n":                   "[[ann bo] [bo cy]]",
		"New York\tLos Angeles\nRome\tSan José\n":           "[[New York Los Angeles] [Rome San José]]",
		"user 1,user 2\nuser 2,user 3\n":                    "[[user 1 user 2] [user 2 user 3]]",
		"x/a,b y#c\ny#c z\nz x/a,b\n":                       "[[x/a,b y#c] [y#c z] [z x/a,b]]",
		"x y\na b\nb c\nc a\n":                              "[[x y] [a b] [b c] [c a]]",
		"n1 n2\nn3 n4\nn4 n3\n":                             "[[n1 n2] [n3 n4] [n4 n3]]",
		"1 2\n% part\n%\n%% x\n%the last part\n%end\n2 3\n": "[[1 2] [2 3]]",
		"1,2\r\n% a,b\r\n2,3\r\n":                           "[[1 2] [2 3]]",
		"a\tb\nb\ta\n%\ta\n%x\tb\n% c\td\n":                 "[[a b] [b a] [% a] [%x b]]",
		"a b\nb a\n\"%\" a\n":                               "[[a b] [b a] [% a]]",
		"%C3%A9 a\na b\n":                                   "[[%C3%A9 a] [a b]]",
		"ann bo\ncy dee\n":                                  "[[ann bo] [cy dee]]",
		"# nothing\n":                                       "[]",
	} {
		for _, size := range []int64{0, 3} {
			if got, err := readFields(t, cutAt(inputOf(t, text), size), Options{Edges: true}); err != nil || fmt.Sprint(got) != want {
				t.Errorf("%q: got %q, %v, want %s", text, got, err, want)
			}
		}
	}
	for text, want := range map[string]string{
		"a b\nc\nd e\n": "line 2", "a,b\nc,\n": "line 2, column 2", "a\nb\n": "two columns", "```\na,b\nb,c\n": "line 1", "from to\nto be\n": "--no-header",
		"a -> b\nb -> c\n": "--columns", "1: 2 3\n2: 1\n": "adjacency", "c roads\np sp 2 1\na 1 2 7\n": "DIMACS",
	} {
		_, err := readFields(t, inputOf(t, text), Options{Edges: true})
		wantBad(t, err, want)
	}
}

func TestTotalsAreLeftOutOnlyIfCertain(t *testing.T) {
	const rows = 140_000
	large := "n,x\n" + strings.Repeat("a,2\n", rows)
	for text, line := range map[string]int{
		large + "TOTAL:,280000\n":                     rows + 2,
		large + "Sum,280000\nb,2\n":                   rows + 2,
		"n,x,y\na,2,1\nb,2,1\nc,2,1\nTotal,6,2.5\n":   5,
		"n;x\na;2,5\nb;2\nc;2\n\"Grand total\";7,5\n": 5,
	} {
		for _, content := range []string{text, gzipped(text)} {
			in := cutAt(inputOf(t, content), 100_000)
			_, err := readNumbers(t, in, Options{})
			wantBad(t, err, fmt.Sprint("line ", line, ":"), "totals", "--skip-bad-rows")
			if got, err := readNumbers(t, in, Options{SkipBadRows: true}); err != nil || !slices.Equal(got.Skipped, []int{line - 2}) {
				t.Errorf("skipped %v: %v", got.Skipped, err)
			}
		}
	}
	if got, err := readNumbers(t, inputOf(t, large+"total,3\n"), Options{}); err != nil || got.Rows != rows+1 {
		t.Errorf("with an ordinary row called total: %d rows, %v", got.Rows, err)
	}
	if got, err := readNumbers(t, inputOf(t, gzipped("n,x\na,2\nb,3\nTotal,5\n")), Options{}); err != nil || got.Rows != 2 || !strings.Contains(got.notes, "totals") {
		t.Errorf("got %d rows, %v\n%s", got.Rows, err, got.notes)
	}
}

func TestMatrixMarket(t *testing.T) {
	const banner = "%%MatrixMarket matrix coordinate "
	for text, want := range map[string]string{
		banner + "pattern general\n" + strings.Repeat("% remark\n", 200) + "3 3 2\n1 2\n2 3\n": "[[1 2] [2 3]]",
		banner + "real general\r\n\r\n 3 3 2\r\n1 2 0.5\r\n2 3 1\r\n":                          "[[1 2] [2 3]]",
		banner + "pattern symmetric\n3 3 2\n2 1\n3 3\n":                                        "[[1 2] [2 1] [3 3]]",
	} {
		for _, size := range []int64{0, 3} {
			if got, err := readFields(t, cutAt(inputOf(t, text), size), Options{Edges: true}); err != nil || fmt.Sprint(got) != want {
				t.Errorf("%.60q: got %q, %v, want %s", text, got, err, want)
			}
		}
		_, err := readNumbers(t, inputOf(t, text), Options{})
		wantBad(t, err, "Matrix Market")
	}
	for text, want := range map[string]string{
		banner + "real general\n2 3 1\n1 3 1\n":                    "line 2",
		"%%MatrixMarket matrix array real general\n2 2\n1\n2\n3\n": "coordinate",
	} {
		_, err := readFields(t, inputOf(t, text), Options{Edges: true})
		wantBad(t, err, want)
	}
}

func TestUnusualHeaderAboveTextNodes(t *testing.T) {
	for _, text := range []string{
		"giver,taker\nann,bo\nbo,cy\ncy,ann\n",
		"u,v\nann,bo\ncy,dee\n",
		"payer,payee\nann,bo\n",
		"protein1 protein2\n96.EN1 96.EN7\n",
		"seen,cites\nhttp://a.example/,http://b.example/\n",
		"visitor,article\n1,home\n2,about\n",
	} {
		in, edges := inputOf(t, text), strings.Count(text, "\n")-1
		_, err := readFields(t, in, Options{Edges: true})
		wantBad(t, err, "line 1", "--header", "--no-header")
		with, err := readFields(t, in, Options{Edges: true, Header: true})
		must(t, err)
		if without, err := readFields(t, in, Options{Edges: true, NoHeader: true}); err != nil || len(with) != edges || len(without) != edges+1 {
			t.Errorf("%q: got %q and %q, %v", text, with, without, err)
		}
	}
}

func TestEdgeWeights(t *testing.T) {
	in, opt := inputOf(t, "from;to;w\na;b;0,5\nb;c\nc;a;-1\nc;b;2\n"), Options{Columns: "1,2", Weights: "w", Edges: true}
	_, err := readFields(t, in, opt)
	wantBad(t, err, "line 3", "--skip-bad-rows")
	opt.SkipBadRows = true
	if got, err := readFields(t, in, opt); err != nil || fmt.Sprint(got) != "[[a b 0.5] [c b 2]]" {
		t.Errorf("got %q, %v", got, err)
	}
}

func TestReferenceTables(t *testing.T) {
	cases, err := filepath.Glob(filepath.Join(testenv.Shared(t, "data/kmeans"), "*", "expected.json"))
	must(t, err)
	for _, path := range cases {
		t.Run(filepath.Base(filepath.Dir(path)), func(t *testing.T) {
			var want struct {
				Input, Columns string
				Rows           int
				Skipped        int `json:"skipped_rows"`
				Sizes          []float64
				Centroids      [][]float64
			}
			data, err := os.ReadFile(path)
			must(t, err)
			must(t, json.Unmarshal(data, &want))
			in, opt := inputAt(t, filepath.Join(filepath.Dir(path), want.Input)), Options{Columns: want.Columns, SkipBadRows: want.Skipped > 0}
			got, err := readNumbers(t, in, opt)
			must(t, err)
			if got.Rows != want.Rows || len(got.Skipped) != want.Skipped || got.Cols != len(want.Centroids[0]) {
				t.Fatalf("%d x %d, %d skipped\n%s", got.Rows, got.Cols, len(got.Skipped), got.notes)
			}
			var sum, wantSum float64 // the centroids, weighted by size, add up to the points
			for _, x := range got.Data {
				sum += x
			}
			for i, centroid := range want.Centroids {
				for _, x := range centroid {
					wantSum += x * want.Sizes[i]
				}
			}
			if ratio := sum / wantSum; ratio < 1-1e-9 || ratio > 1+1e-9 {
				t.Errorf("the numbers add up to %v, want %v", sum, wantSum)
			}
			if small, err := readNumbers(t, cutAt(in, 64), opt); err != nil || !slices.Equal(small.Data, got.Data) {
				t.Errorf("small splits give other numbers: %v", err)
			}
		})
	}
}
