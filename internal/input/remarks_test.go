package input

import (
	"fmt"
	"strings"
	"testing"
)

func TestUnitsAndFootnotesAreNoData(t *testing.T) {
	const header, rows = "id,name,mass\n", "1,ann,2.5\n2,bo,3\n3,cy,4\n"
	for text, want := range map[string]string{
		header + ",,kg\n" + rows:                                 `line 2, column 3 (mass): "kg" stands in a column of numbers, and its row has none, so it seems to be a row of units`,
		header + "\nno.,text,[1000 t]\n" + rows:                  "line 3, column 1 (id)",
		header + "-,-,%\n" + rows + "Source: a survey,,\n":       "line 2, column 3 (mass)",
		header + rows + "Source: a survey,,\n":                   "seems to be a footnote",
		header + "0,al,unknown\n" + rows:                         "",
		header + "NA,al,unknown\n" + rows:                        "",
		header + ",,kg\n" + rows + "4,dee,none known\n5,eve,1\n": "",
	} {
		for _, opt := range []Options{{Header: true}, {Header: true, Edges: true, Columns: "2,1"}} {
			_, err := readFields(t, cutAt(inputOf(t, text), 9), opt)
			if want != "" {
				wantBad(t, err, want)
			} else if !opt.Edges {
				must(t, err)
			}
		}
	}
	got, err := readFields(t, inputOf(t, header+"-,-,%\n"+rows+"Source: a survey,,\n"), Options{SkipBadRows: true})
	if err != nil || len(got) != 3 {
		t.Errorf("skipping gave %q, %v", got, err)
	}
}

func TestFootnotesAreNoDataInFilesOfAnySize(t *testing.T) {
	const header, few = "id,name,mass\n", "1,ann,2.5\n2,bo,\n3,cy,4\n"
	for _, times := range []int{2, sampleSize/len(few) + 1} {
		rows := header + strings.Repeat(few, times)
		for end, data := range map[string]int{
			"Source: a survey,,\n1) provisional,,\n,,\n":                            0,
			"\"*rounded, mostly\",,\r\nSource:,a survey,":                           0,
			"A17,,\nnot known,dee,\nA:,eve,5\n4,fay,6\nSee the other sheet too,,\n": 4,
		} {
			for _, text := range []string{rows + end, gzipped(rows + end)} {
				in := cutAt(inputOf(t, text), int64(len(rows)))
				_, err := readFields(t, in, Options{})
				wantBad(t, err, fmt.Sprintf("line %d, column 1 (id)", 3*times+data+2), "seems to be a footnote")
				if got, err := readFields(t, in, Options{SkipBadRows: true}); err != nil || len(got) != 3*times+data {
					t.Errorf("%q: skipping left %d of %d rows, %v", end, len(got), 3*times+data, err)
				}
			}
		}
	}
}

func TestOneWordEndsALargeFile(t *testing.T) {
	rows := "id,name,mass\n" + strings.Repeat("1,ann,2.5\n", sampleSize/10+1) + "A17,,\n2,bo,3\n"
	for _, text := range []string{rows + "Provisional,,", rows + "END,,\r\n,,\r\n\r\n", gzipped(rows + "END,,\n")} {
		for _, size := range []int{len(rows) - len("2,bo,3\n"), len(rows) + 3} {
			_, err := readFields(t, cutAt(inputOf(t, text), int64(size)), Options{})
			wantBad(t, err, fmt.Sprintf("line %d, column 1 (id)", strings.Count(rows, "\n")+1), "seems to be a footnote")
		}
	}
}

// eachSize passes on a table with some rows above and below its body: small, and with its end out of the planner's sight.
func eachSize(t *testing.T, header, above, body, below string, check func(in Input, opt Options, rows int)) {
	t.Helper()
	opt := Options{Header: header != "", NoHeader: header == ""}
	body = strings.ReplaceAll(body, "\n", strings.Repeat(" ", 200)+"\n") // fewer rows fill the sample
	for _, times := range []int{1, sampleSize/len(body) + 1} {
		text, rows := header+above+strings.Repeat(body, times)+below, times*strings.Count(body, "\n")
		check(cutAt(inputOf(t, text), int64(len(text)-len(below)/2-1)), opt, rows)
		check(inputOf(t, gzipped(text)), opt, rows)
	}
}

const (
	idFirst   = "1,ann,2.5\n2,bo,\n3,cy,4\n"
	nameFirst = "Peru,1,2.5\nChile,2,\nCuba,3,4\n"
	dateFirst = "2026-01-01,1,2.5\n2026-01-02,2,3\n2026-01-03,3,4\n"
	onlyText  = "ann,Oslo,red\nbo,Rome,\ncy,Bern,blue\n"
)

func TestRemarksAtEitherEnd(t *testing.T) {
	type anyRow struct{ A, B, C *string }
	for _, c := range []struct{ header, above, body, below string }{
		{"a,b,c\n", "", nameFirst, "Source: a survey,,\n"},
		{"a,b,c\n", "", nameFirst, "Data from the 2020 census,,\nProvisional,,\n"},
		{"a,b,c\n", "", nameFirst, ",,\nNotes,,\n*rounded,,"},
		{"a,b,c\n", "", nameFirst, "Source,a survey,\n"},
		{"a,b,c\n", "", nameFirst, "\"1) rounded,\nmostly\",,\n"},
		{"a,b,c\n", "", dateFirst, "Provisional,,\n"},
		{"a,b,c\n", "", onlyText, "Source:,a survey,\n"},
		{"a,b,c\n", "", idFirst, "Source,a survey,\n"},
		{"a,b,c\n", "", idFirst, "Source,census,\nUpdated,2026-01-02,\n"},
		{"", "", idFirst, "Source: a survey,,\n"},
		{"", "", nameFirst, "Figures are provisional,,\n"},
		{"a,b,c\n", ",length,mass\n,cm,kg\n", nameFirst, ""},
		{"a,b,c\n", ",-,-\n", nameFirst, ""},
		{"a,b,c\n", "no.,text,kg\n-,-,(dry)\n", idFirst, ""},
	} {
		t.Run(c.header+c.above+c.below, func(t *testing.T) {
			eachSize(t, c.header, c.above, c.body, c.below, func(in Input, opt Options, rows int) {
				line := 2
				if c.above == "" {
					line = strings.Count(c.header, "\n") + rows + 1 + strings.Count(c.below[:min(3, len(c.below))], ",,\n")
				}
				_, err := readFields(t, in, opt)
				wantBad(t, err, fmt.Sprintf("f0, line %d,", line), "seems to be a", "--skip-bad-rows", "--all-rows")
				_, err = readRecords[anyRow](t, in, opt)
				wantBad(t, err, fmt.Sprintf("f0, line %d,", line))
				opt.SkipBadRows = true
				if got, err := readFields(t, in, opt); err != nil || len(got) != rows {
					t.Errorf("skipping left %d of %d rows, %v", len(got), rows, err)
				}
				opt.KeepMissing = true
				if got, err := readNumbers(t, in, opt); c.body != onlyText && (err != nil || got.Rows != rows || got.Cols != 2) {
					t.Errorf("got %d x %d numbers, want %d x 2, %v", got.Rows, got.Cols, rows, err)
				}
				opt.AllRows = true
				if got, err := readFields(t, in, opt); err != nil || len(got) <= rows {
					t.Errorf("--all-rows gave %d rows, %v", len(got), err)
				}
			})
		})
	}
}

func TestRowsWithoutNumbersMayBeData(t *testing.T) {
	for _, c := range []struct{ body, rows string }{
		{nameFirst, "Isle of Man,,\nSaint Vincent and the Grenadines,NA,\nTogo,,\n"},
		{nameFirst, "Togo,unknown,\nFiji,-,-\n"},
		{dateFirst, "2026-01-04 10:00,,\n"},
		{idFirst, "X,dee,\nA17,eve,\n"},
		{onlyText, "Dune: Part Two,Oslo,red\nNew York,,\n"},
		{"it was very good,1,2\nnot for me,2,3\nfine,3,4\n", "could not say yet,,\n"},
		{"a,$5,<1\nb,$6,2\nc,$7,3\n", ",$8,\n"},
	} {
		eachSize(t, "a,b,c\n", c.rows, c.body, c.rows, func(in Input, opt Options, rows int) {
			if got, err := readFields(t, in, opt); err != nil || len(got) != rows+2*strings.Count(c.rows, "\n") {
				t.Errorf("%q: got %d rows, %v", c.rows, len(got), err)
			}
		})
	}
}

func TestTotalsAboveAFootnote(t *testing.T) {
	const table = "n,x\na,2\nb,3\nc,1\nd,0\nTotal,6\n"
	if got, err := readNumbers(t, inputOf(t, table+"Source: a survey,\n"), Options{SkipBadRows: true}); err != nil || got.Rows != 4 {
		t.Errorf("got %v, %v", got, err)
	}
	if got, err := readNumbers(t, inputOf(t, table+"Total,60\n"), Options{AllRows: true}); err != nil || got.Rows != 6 {
		t.Errorf("--all-rows gave %v, %v", got, err)
	}
}
