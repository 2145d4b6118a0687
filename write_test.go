package whorl_test

import (
	"compress/gzip"
	"fmt"
	"io"
	"iter"
	"maps"
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/whorl-mr/whorl"
	"github.com/whorl-mr/whorl/whorltest"
)

// writing runs a job that writes these records, from one split for each.
func writing[T any](t *testing.T, format string, records []T, options ...whorl.WriteOption) (*whorltest.Result, error) {
	t.Helper()
	return whorltest.Try(t, whorl.NewJob("write", func(p *whorl.Plan, _ whorl.NoFlags) error {
		splits := whorl.Range(func(*whorl.Task) int { return len(records) + 2 })
		whorl.Write(p, whorl.FromSplits(p, "records", splits, func(_ *whorl.Task, i int, emit func(T)) error {
			if 0 < i && i <= len(records) {
				emit(records[i-1])
			}
			return nil
		}), options...)
		return nil
	}), whorltest.Case{Format: format, Quick: true})
}

func wantOutput(t *testing.T, want string) func(*whorltest.Result, error) {
	return func(got *whorltest.Result, err error) {
		t.Helper()
		if err != nil {
			t.Error(err)
		} else if got.Output != want {
			t.Errorf("got\n%s\nwant\n%s", got.Output, want)
		}
	}
}

func wantRefusal(t *testing.T, want string) func(*whorltest.Result, error) {
	return func(_ *whorltest.Result, err error) {
		t.Helper()
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want an error with %q", err, want)
		}
	}
}

func wantFiles(t *testing.T, want map[string]string) func(*whorltest.Result, error) {
	return func(got *whorltest.Result, err error) {
		t.Helper()
		if err != nil {
			t.Error(err)
		} else if !maps.Equal(got.Files, want) {
			t.Errorf("got\n%q\nwant\n%q", got.Files, want)
		}
	}
}

func TestWriteInALoopKeepsAllRounds(t *testing.T) {
	padding := strings.Repeat(" ", 20_000) // too long to ride in a row, so each round's blobs must be kept
	job := flowJob(func(p *whorl.Plan, numbers whorl.Dataset[int]) {
		p.Loop(3, func() {
			whorl.Print(p, func(t *whorl.Task, w io.Writer) error {
				_, err := fmt.Fprintln(w, "round", t.Round())
				return err
			})
			whorl.Write(p, mapEach(p, numbers, func(t *whorl.Task, n int) string { return fmt.Sprint(10*t.Round()+n, padding) }))
		})
	})
	got := whorltest.Run(t, job, upTo(2))
	if text := strings.Join(strings.Fields(got.Output), " "); text != "round 0 0 1 round 1 10 11 round 2 20 21" {
		t.Errorf("got %q", text)
	}
	wantRefusal(t, "in each round of a loop")(whorltest.Try(t, flowJob(func(p *whorl.Plan, _ whorl.Dataset[int]) {
		p.Repeat(2, func() { whorl.WriteFile(p, "model", func(*whorl.Task, io.Writer) error { return nil }) })
	}), upTo(1)))
}

func TestPlainPairsCanBeReadBack(t *testing.T) {
	type pair = whorl.Pair[string, string]
	for _, bad := range []pair{{"a\tb", "x"}, {"a\nb", "x"}, {"a\r", "x"}, {"a", "x\ny"}} {
		wantRefusal(t, "--format")(writing(t, "", []pair{bad}))
	}
	wantRefusal(t, "--format")(writing(t, "", []whorl.Pair[pair, int]{{pair{"a", "b\tc"}, 1}}))
	wantOutput(t, "a\tb\t1\n")(writing(t, "", []whorl.Pair[pair, int]{{pair{"a", "b"}, 1}}))
	wantOutput(t, "a\tx\ty\n")(writing(t, "", []pair{{"a", "x\ty"}}))
	wantOutput(t, "key,value\n\"a\tb\",\"x\ny\"\n")(writing(t, "csv", []pair{{"a\tb", "x\ny"}}))
}

type sale struct {
	ID    int64     `json:"id"`
	Note  *string   `csv:"remark"`
	Price float64   `parquet:"price"`
	Cents int64     `parquet:"amount,decimal(2:12)"`
	Day   time.Time `parquet:"day,date"`
	Tags  []string
}

func TestTablesAsText(t *testing.T) {
	evening := time.Date(2026, 3, 1, 23, 30, 0, 0, time.FixedZone("", -5*3600))
	sales := []sale{{1, new(`say "hi", twice`), 3, -5, evening, []string{"a"}}, {2, nil, 1e-7, 12345, evening, nil}}
	wantOutput(t, `id,remark,price,amount,day,Tags
1,"say ""hi"", twice",3.0,-0.05,2026-03-01,"[""a""]"
2,,1e-07,123.45,2026-03-01,
`)(writing(t, "csv", sales))
	wantOutput(t, `{"id":1,"remark":"say \"hi\", twice","price":3.0,"amount":-0.05,"day":"2026-03-01","Tags":["a"]}
{"id":2,"remark":null,"price":1e-07,"amount":123.45,"day":"2026-03-01","Tags":null}
`)(writing(t, "jsonl", sales))

	type point struct{ X, Y *int }
	wantOutput(t, "key,X,Y\na,1,\n")(writing(t, "csv", []whorl.Pair[string, point]{{"a", point{X: new(1)}}}))
	wantOutput(t, "X,Y\n\"\",\n")(writing(t, "csv", []point{{}}))
	wantOutput(t, "value\n\"\"\nx\n")(writing(t, "csv", []string{"", "x"}))
	wantOutput(t, "a,b\n1,2\n")(writing(t, "csv", [][]string{{"1", "2"}}, whorl.ColumnNames("a", "b")))
	wantOutput(t, "{\"a\":1}\n")(writing(t, "jsonl", []map[string]int{{"a": 1}}))
	wantFiles(t, map[string]string{"part-00000.jsonl": "", "part-00001.jsonl": "{\"a\":1}\n", "part-00002.jsonl": ""})(writing(t, "", []map[string]int{{"a": 1}}, whorl.Format("jsonl")))
	wantOutput(t, "{\"n\":7,\"x\":null,\"s\":\"007\"}\n")(writing(t, "jsonl", [][]string{{"7", "", "007"}},
		whorl.Headings(func(*whorl.Task) []whorl.Heading {
			return []whorl.Heading{whorl.HeadingOf[int]("n"), whorl.HeadingOf[*float64]("x"), whorl.HeadingOf[string]("s")}
		})))
}

func TestLengthsOfTimeCarryTheirUnit(t *testing.T) {
	type lap struct{ Time time.Duration }
	laps := []lap{{90500 * time.Millisecond}, {-1}, {100 * time.Second}, {0}}
	wantOutput(t, "Time\n90.5s\n-0.000000001s\n100s\n0s\n")(writing(t, "csv", laps))
	wantOutput(t, `{"Time":"90.5s"}`+"\n")(writing(t, "jsonl", laps[:1]))
	wantRefusal(t, "column Time is duration")(writing(t, "npy", laps))
}

// Spark and pandas write small decimals with an exponent, and a string field keeps that text.
func TestDecimalsWithExponents(t *testing.T) {
	type row struct {
		D string `parquet:",decimal(10:38)"`
	}
	wantOutput(t, "D\n0.0000000000\n-0.0000008052\n15000000000.0000000000\n")(writing(t, "csv", []row{{"0E-18"}, {"-8.052E-7"}, {"1.5e+10"}}))
	for _, text := range []string{"1E-11", "1E+28", "0x1e", "1e"} {
		wantRefusal(t, "fit decimal(38,10)")(writing(t, "csv", []row{{text}}))
	}
}

func TestJoinedHalvesHideNoColumn(t *testing.T) {
	type named struct{ Name string }
	rows := []whorl.Joined[whorl.Pair[int, named], named]{{whorl.Pair[int, named]{1, named{"Ann"}}, named{"hat"}}}
	wantRefusal(t, "used twice")(writing(t, "csv", rows))
	wantOutput(t, "id,customer,product\n1,Ann,hat\n")(writing(t, "csv", rows, whorl.ColumnNames("id", "customer", "product")))
}

func TestOnlyAnEmptyResultHasAnEmptyPart(t *testing.T) {
	wantFiles(t, map[string]string{"part-00000.csv": "value\n1\n", "part-00001.csv": "value\n2\n"})(writing(t, "csv", []int{1, 2}))
	wantFiles(t, map[string]string{"part-00000.csv": "value\n"})(writing(t, "csv", []int{}))
	wantFiles(t, map[string]string{"part-00000.csv": "value,key\n"})(writing(t, "csv", []whorl.Pair[int, int]{}, whorl.FolderPer("key")))
}

func TestTheUsersFormatComesFirst(t *testing.T) {
	options := []whorl.WriteOption{whorl.Format("csv"), whorl.Into("n")}
	wantFiles(t, map[string]string{"n/part-00000.csv": "value\n1\n"})(writing(t, "", []int{1}, options...))
	wantFiles(t, map[string]string{"n/part-00000.jsonl": "{\"value\":1}\n"})(writing(t, "jsonl", []int{1}, options...))
}

func TestValuesThatAFormatCannotHold(t *testing.T) {
	type small struct {
		N int64 `parquet:",decimal(2:4)"`
	}
	type mixed struct {
		ID int64
		X  float64
	}
	wantRefusal(t, "not UTF-8")(writing(t, "parquet", []string{"caf\xe9"}))
	wantRefusal(t, "JSON cannot hold NaN")(writing(t, "jsonl", []float64{math.NaN()}))
	wantRefusal(t, "finer than 1µs")(writing(t, "parquet", []time.Time{time.Unix(0, 1)}))
	wantRefusal(t, "column N: the digits 10000 do not fit decimal(4,2)")(writing(t, "parquet", []small{{10000}}))
	wantRefusal(t, "9007199254740993 does not fit")(writing(t, "npy", []mixed{{1<<53 + 1, 0}}))
	wantRefusal(t, "rows of 2 numbers")(writing(t, "npy", [][]float32{{1}, {1, 2}}))
	wantRefusal(t, "a row has 1 cells")(writing(t, "csv", [][]string{{"1"}}, whorl.ColumnNames("a", "b")))
	wantRefusal(t, "used twice")(writing(t, "csv", []whorl.Pair[mixed, mixed]{}))
	wantRefusal(t, "no named columns")(writing(t, "csv", []map[string]int{}))
	wantRefusal(t, "FolderPer needs a table")(writing(t, "", []mixed{}, whorl.FolderPer("ID")))
	wantRefusal(t, `"day" is not one`)(writing(t, "csv", []mixed{}, whorl.FolderPer("day")))
	wantRefusal(t, "Compress takes")(writing(t, "csv", []mixed{}, whorl.Compress("rar")))
	wantRefusal(t, "cannot hold both")(whorltest.Try(t, flowJob(func(p *whorl.Plan, numbers whorl.Dataset[int]) {
		whorl.Write(p, numbers, whorl.Format("csv"))
		whorl.Write(p, numbers, whorl.Format("csv"), whorl.ColumnNames("other"))
	}), upTo(1)))
}

func TestFoldersAreNamedAsHiveNamesThem(t *testing.T) {
	type row struct {
		Name *string
		N    int
	}
	wantFiles(t, map[string]string{
		"Name=..%2F%3D%2E/part-00000.csv":                  "N\n1\n",
		"Name=__HIVE_DEFAULT_PARTITION__/part-00000.csv":   "N\n2\n",
		"Name=%4Eull/part-00000.csv":                       "N\n3\n",
		"Name=%5F_HIVE_DEFAULT_PARTITION__/part-00000.csv": "N\n4\n",
	})(writing(t, "csv", []row{{new("../=."), 1}, {nil, 2}, {new("Null"), 3}, {new("__HIVE_DEFAULT_PARTITION__"), 4}}, whorl.FolderPer("name")))
}

func TestAnIdlePartMakesWayAndKeepsTheOrder(t *testing.T) {
	const run = 30_000
	job := whorl.NewJob("days", func(p *whorl.Plan, _ whorl.NoFlags) error {
		whorl.Write(p, whorl.Generate(p, "days", func(_ *whorl.Task, emit func(intPair)) error {
			for n := range 6 * run {
				emit(intPair{Key: n / run % 5, Value: n / run})
			}
			return nil
		}), whorl.Format("csv"), whorl.FolderPer("key"))
		return nil
	})
	want := map[string]string{}
	for day := range 6 {
		want[fmt.Sprintf("key=%d/part-0000%d.csv", day%5, day/5)] = "value\n" + strings.Repeat(fmt.Sprintln(day), run)
	}
	wantFiles(t, want)(whorltest.Try(t, job, whorltest.Case{Quick: true}))
}

func TestATaskWritesOnePartForEachPartition(t *testing.T) {
	job := flowJob(func(p *whorl.Plan, numbers whorl.Dataset[int]) {
		pairs := mapEach(p, numbers, func(_ *whorl.Task, n int) intPair { return intPair{Key: n % 11, Value: n} })
		whorl.Write(p, pairs, whorl.Format("csv"), whorl.FolderPer("key"))
	})
	c := upTo(100)
	c.SplitSize = 1 << 20
	want := map[string]string{}
	for n := range 100 {
		name := fmt.Sprintf("key=%d/part-00000.csv", n%11)
		want[name] = "value\n" + strings.TrimPrefix(want[name], "value\n") + fmt.Sprintln(n)
	}
	wantFiles(t, want)(whorltest.Try(t, job, c))
}

func TestWriteSplitWithCompression(t *testing.T) {
	got := whorltest.Run(t, flowJob(func(p *whorl.Plan, numbers whorl.Dataset[int]) {
		whorl.WriteSplit(p, numbers, func(_ *whorl.Task, records iter.Seq[int], w io.Writer) error {
			_, err := fmt.Fprint(w, slices.Collect(records), strings.Repeat(" ", 300_000))
			return err
		}, whorl.Extension(".list"), whorl.Compress("gzip"))
	}), upTo(3))
	unzipped, err := gzip.NewReader(strings.NewReader(got.Output))
	if err != nil {
		t.Fatal(err)
	}
	text, err := io.ReadAll(unzipped)
	if lists := strings.NewReplacer(" ", "", "[]", "").Replace(string(text)); lists != "[0][1][2]" || got.Files["part-00000.list.gz"] == "" {
		t.Errorf("got %q in %q: %v", lists, slices.Collect(maps.Keys(got.Files)), err)
	}
}

func TestParquetRefusesTooManyColumns(t *testing.T) {
	names := make([]string, 1<<16)
	for i := range names {
		names[i] = fmt.Sprint("x", i)
	}
	wantRefusal(t, "the limit for Parquet is 65535")(writing(t, "parquet", [][]string{names}, whorl.ColumnNames(names...)))
}
