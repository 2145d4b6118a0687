package input

import (
	"slices"
	"strings"
	"testing"
)

const sparksPart = "part-00000-10e7ecc1-61b3-428d-b408-37d83a7c43d5-c000.csv"

// escapedCells has each value as Spark writes it by default, and with escape='"', which follows RFC 4180.
var escapedCells = []struct{ value, spark, rfc string }{
	{`12"`, `"12\""`, `"12"""`},
	{`a",b`, `"a\",b"`, `"a"",b"`},
	{`say "hi"`, `"say \"hi\""`, `"say ""hi"""`},
	{"a \"b\"\nc", "\"a \\\"b\\\"\nc\"", "\"a \"\"b\"\"\nc\""},
	{"a\"\nb", "\"a\\\"\nb\"", "\"a\"\"\nb\""},
	{`"start`, `"\"start"`, `"""start"`},
	{`"`, `"\""`, `""""`},
	{`a\"b`, `"a\\\"b"`, `"a\""b"`},
	{`q"\`, `"q\"\\"`, `"q""\"`},
	{`end,\`, `"end,\\"`, `"end,\"`},
	{`C:\dir,\`, `"C:\\dir,\\"`, `"C:\dir,\"`},
	{`\\server\share,`, `"\\\\server\\share,"`, `"\\server\share,"`},
	{`\\server\share`, `\\server\share`, `\\server\share`},
}

func TestEscapesAreReadRightOrRefused(t *testing.T) {
	for _, before := range []int{1, 1 + sampleSize/8000} {
		head := "n,text\n" + strings.Repeat("1,"+strings.Repeat("a", 7998)+"\n", before)
		for _, c := range escapedCells {
			// Without a name or a quote, nothing tells Spark's \\ from two backslashes.
			hasQuote, late := strings.Contains(c.value, `"`), before > 1
			hasEscape := strings.Contains(c.rfc, `\"`) || strings.Contains(c.rfc, `"\\`)
			for _, file := range []struct {
				name, cell, flag string
				escape           byte
				judged, refused  bool
			}{
				{sparksPart, c.spark, "backslash", '\\', true, false},
				{"a.csv", c.spark, "backslash", '\\', hasQuote, late},
				{sparksPart, c.rfc, "quote", '"', true, late && hasEscape},
				{"a.csv", c.rfc, "quote", '"', true, false},
			} {
				in := inputOf(t, head+"2,"+file.cell+"\n3,\"y,z\"\n")
				in.Files[0].Name = file.name
				check := func(opt Options) {
					rows, err := readFields(t, in, opt)
					if err != nil || len(rows) != before+2 || !slices.Equal(rows[before], []string{"2", c.value}) {
						t.Errorf("%s in %s after %d rows, escape %q: got %.40q, %v", file.cell, file.name, before, opt.Escape, rows[min(before, len(rows)):], err)
					}
				}
				switch {
				case file.judged && file.refused:
					_, err := readFields(t, in, Options{SkipBadRows: true})
					wantBad(t, err, "line 68", "--escape "+file.flag)
					check(Options{Escape: file.escape})
				case file.judged:
					check(Options{})
				default:
					check(Options{Escape: file.escape})
				}
			}
		}
	}
}

func TestSparksPartsShareOneEscape(t *testing.T) {
	in := inputOf(t, `1,"a\\b,"`+"\n", `2,"12"""`+"\n", `3,"a\\b,"`+"\n")
	in.Files[0].Name, in.Files[1].Name = sparksPart, strings.Replace(sparksPart, "00000", "00001", 1)
	in.Files[2].Name = "x=1/part-00000-3f607836-87d0-4789-a622-11542489359f.c000.csv"
	rows, err := readFields(t, in, Options{Columns: "2", NoHeader: true})
	if got := slices.Concat(rows...); err != nil || !slices.Equal(got, []string{`a\\b,`, `12"`, `a\b,`}) {
		t.Errorf("got %q, %v", got, err)
	}
}
