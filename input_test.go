package whorl_test

import (
	"errors"
	"fmt"
	"iter"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/whorl-mr/whorl"
	"github.com/whorl-mr/whorl/whorltest"
)

type readerFlags struct{ whorl.TableFlags }

// readerJob prints the records of a reader, after keeping all those of a split.
func readerJob[T any](read func(*whorl.Plan, ...whorl.ReadOption) whorl.Dataset[T]) *whorl.Job {
	return whorl.NewJob("read", func(p *whorl.Plan, f readerFlags) error {
		shown := whorl.MapSplit(p, "show", read(p, f), func(_ *whorl.Task, records iter.Seq[T], emit func(string)) error {
			for _, record := range slices.Collect(records) {
				emit(fmt.Sprint(record))
			}
			return nil
		})
		whorl.Write(p, shown)
		return nil
	})
}

func TestReaders(t *testing.T) {
	type pet struct {
		Name string
		Legs int
	}
	fields := func(p *whorl.Plan, opts ...whorl.ReadOption) whorl.Dataset[[]string] {
		return whorl.Fields(p, "name,legs", opts...)
	}
	for name, c := range map[string]struct {
		job        *whorl.Job
		text, want string
		args       []string
	}{
		"lines":  {job: readerJob(whorl.Lines), text: "\ufeffa\r\n\r\nb c", want: "a\n\nb c\n"},
		"fasta":  {job: readerJob(whorl.FASTA), text: ">a one\nAC\nGT\n>b\nTT\n", want: "{a one ACGT}\n{b  TT}\n"},
		"fields": {job: readerJob(fields), text: "name,legs\n" + strings.Repeat("cat,4\nhen,2\n", 20), want: strings.Repeat("[cat 4]\n[hen 2]\n", 20)},
		"csv":    {job: readerJob(whorl.CSV[pet]), text: "legs^name\n4^cat\n2^hen\n", want: "{cat 4}\n{hen 2}\n", args: []string{"--separator", "^"}},
		"json": {
			job: readerJob(whorl.JSONLines[pet]), args: []string{"--skip-bad-rows"},
			text: `{"name":"cat","legs":4}` + "\n{\n\n" + `{"name":"eel"}`, want: "{cat 4}\n{eel 0}\n",
		},
	} {
		t.Run(name, func(t *testing.T) {
			if r := whorltest.Run(t, c.job, whorltest.Case{Files: map[string]string{"in": c.text}, Args: c.args}); r.Output != c.want {
				t.Errorf("got %q, want %q", r.Output, c.want)
			}
		})
	}
}

func TestFailuresNameTheRecord(t *testing.T) {
	for want, fail := range map[string]func() error{
		"in.txt, line 3: no good":   func() error { return whorl.Permanent(errors.New("no good")) },
		"in.txt, line 3: panic: oh": func() error { panic("oh") },
	} {
		job := whorl.NewJob("fail", func(p *whorl.Plan, _ whorl.NoFlags) error {
			whorl.Write(p, whorl.Map(p, "check", whorl.Lines(p), func(_ *whorl.Task, line string, _ func(string)) error {
				if line == "bad" {
					return fail()
				}
				return nil
			}))
			return nil
		})
		_, err := whorltest.Try(t, job, whorltest.Case{Files: map[string]string{"in.txt": "a\nb\nbad\nc\n"}})
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestFailuresNameTheRowOfATable(t *testing.T) {
	type row struct{ N int }
	for _, bad := range []int{0, 1, 2, 700} {
		job := whorl.NewJob("fail", func(p *whorl.Plan, _ whorl.NoFlags) error {
			whorl.Write(p, whorl.Map(p, "check", whorl.CSV[row](p), func(_ *whorl.Task, r row, _ func(string)) error {
				if r.N == bad && bad%2 == 0 {
					panic("oh")
				} else if r.N == bad {
					return whorl.Permanent(errors.New("oh"))
				}
				return nil
			}))
			return nil
		})
		_, err := whorltest.Try(t, job, whorltest.Case{Files: map[string]string{"in": "n\n" + upTo(701).Files["in"]}, SplitSize: 1 << 20, Quick: true})
		if want := fmt.Sprintf("in, line %d: ", bad+2); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestTableJob(t *testing.T) {
	type flags struct {
		whorl.TableFlags
		Scale whorl.File
	}
	job := whorl.NewJob("table", func(p *whorl.Plan, f flags) error {
		table := whorl.NewTable(p, f, whorl.Keep("id"))
		first := whorl.FirstRows(p, table.Rows)
		whorl.Write(p, whorl.FromSplits(p, "show", table.Rows, func(t *whorl.Task, m *whorl.Matrix, emit func(string)) error {
			scale, _, err := f.Scale.Matrix(t)
			if err != nil {
				return err
			}
			path, err := f.Scale.Path(t)
			if _, statErr := os.Stat(path); err != nil || statErr != nil {
				return errors.Join(err, statErr)
			}
			for in, row := 0, 0; in < m.InputRows(); in++ {
				if slices.Contains(m.Skipped, in) {
					emit(fmt.Sprint(m.Kept(in)))
					continue
				}
				emit(fmt.Sprint(m.Kept(in), " ", first.Get(t)[t.Index()]+row, m.Row(row)[0]*scale.Data[0], table.Columns(t),
					" ", filepath.Base(m.File(row)), " ", filepath.Base(path)))
				row++
			}
			return nil
		}))
		return nil
	})
	r := whorltest.Run(t, job, whorltest.Case{
		Files: map[string]string{"a.csv": "id,x\n7,1\n8,NA\n9,2\n", "b.csv": "x;id\n3,5;10\n", "scale.csv": "10\n"},
		Args:  []string{"--skip-bad-rows", "--scale", "scale.csv"},
	})
	if want := "[7] 0 10 [{x 2}] a.csv scale.csv\n[8]\n[9] 1 20 [{x 2}] a.csv scale.csv\n[10] 2 35 [{x 2}] b.csv scale.csv\n"; r.Output != want {
		t.Errorf("got\n%swant\n%s", r.Output, want)
	}
	if notes := strings.Join(r.Notes, "\n"); r.Counters["skipped rows"] != 1 || !strings.Contains(notes, "a.csv, line 3, column 2 (x)") {
		t.Errorf("counters %v, notes:\n%s", r.Counters, notes)
	}
}

func TestWrongTableFlags(t *testing.T) {
	for _, args := range [][]string{{"--header", "--no-header"}, {"--separator", "::"}, {"--decimal", "x"}} {
		_, err := whorltest.Try(t, readerJob(whorl.CSV[map[string]string]), whorltest.Case{Files: map[string]string{"in": "a\n"}, Args: args})
		if err == nil || !strings.Contains(err.Error(), args[0]) {
			t.Errorf("%q: got %v", args, err)
		}
	}
}
