package cli_test

import (
	"compress/gzip"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/whorl-mr/whorl"
)

func squaresJob() *whorl.Job {
	type square struct{ N, Square int }
	return whorl.NewJob("squares", func(p *whorl.Plan, _ whorl.NoFlags) error {
		whorl.Write(p, whorl.Map(p, "square", whorl.Lines(p), func(_ *whorl.Task, line string, emit func(square)) error {
			n, err := strconv.Atoi(line)
			emit(square{n, n * n})
			return err
		}))
		whorl.WriteFile(p, "model.json", func(_ *whorl.Task, w io.Writer) error {
			_, err := io.WriteString(w, "{}")
			return err
		})
		return nil
	})
}

func ownFormatJob() *whorl.Job {
	return whorl.NewJob("own", func(p *whorl.Plan, f struct{ Format string }) error {
		whorl.Return(p, whorl.NewVar(p, "format", f.Format))
		return nil
	})
}

func (p *place) read(name string) string {
	p.t.Helper()
	data, err := os.ReadFile(p.path(name))
	if err != nil {
		p.t.Fatal(err)
	}
	return string(data)
}

func (p *place) holds(name, want string) {
	p.t.Helper()
	if got := p.read(name); got != want {
		p.t.Errorf("%s holds %.100q, want %.100q", name, got, want)
	}
}

func squaresCSV(n int) string {
	text := "N,Square\n"
	for i := 1; i <= n; i++ {
		text += fmt.Sprintf("%d,%d\n", i, i*i)
	}
	return text
}

func TestFormatsAndFiles(t *testing.T) {
	p := newPlace(t).with(programEnv + "=tables")
	p.ok(words("squares n.txt --split-size 64 --format csv")...).prints(squaresCSV(100))

	p.ok(words("squares n.txt --split-size 64 -o new/x.CSV")...)
	p.holds("new/x.CSV", squaresCSV(100))
	p.holds("new/x.model.json", "{}")
	p.start(words("squares n.txt -o new/x.CSV")...).exits(1).says("--overwrite")

	p.ok(words("squares n.txt --split-size 64 -o x.csv.gz")...)
	unzipped, err := gzip.NewReader(strings.NewReader(p.read("x.csv.gz")))
	if err != nil {
		t.Fatal(err)
	}
	if text, err := io.ReadAll(unzipped); string(text) != squaresCSV(100) {
		t.Errorf("x.csv.gz holds %.50q: %v", text, err)
	}

	p.ok(words("squares n.txt --split-size 200 --format parquet -o folder.parquet/")...)
	names, _ := filepath.Glob(p.path("folder.parquet/*"))
	for i := range names {
		names[i] = filepath.Base(names[i])
	}
	if want := []string{"_SUCCESS", "_model.json", "part-00000.parquet", "part-00001.parquet"}; !slices.Equal(names, want) {
		t.Errorf("the folder holds %q", names)
	}

	p.ok(words("copy n.txt --split-size 64 -o lines.csv")...)
	p.holds("lines.csv", sequence(100))
	p.ok(words("sum n.txt -o sum.jsonl")...)
	p.holds("sum.jsonl", sumOutput)
	p.ok(words("own --format mine")...).prints("\"mine\"\n")
}

func TestAFolderThatIsNamedLikeAFileGetsANote(t *testing.T) {
	p := newDebugPlace(t)
	p.ok(words("wordcount n.txt -o x.tsv")...).says("-o x.tsv will be a folder")
	for _, name := range []string{"y.tsv/", "y.csv.gz", "v1.2"} {
		if said := p.ok("wordcount", "n.txt", "-o", name).said(); strings.Contains(said, "will be a folder") {
			t.Errorf("-o %s: %s", name, said)
		}
	}
}

func TestFormatsThatDoNotApply(t *testing.T) {
	p := newPlace(t).with(programEnv + "=tables")
	for line, want := range map[string]string{
		"squares n.txt --format xml":              "choose one of csv, jsonl, parquet",
		"squares n.txt --format csv -o x.parquet": "contradicts",
		"sum n.txt --format csv":                  "writes no table",
		"sum n.txt -o x.parquet":                  "writes no table",
		"copy n.txt -o x.npy":                     "holds only numbers",
		"copy n.txt side=n.txt --side -o x.csv":   "must name a folder",
	} {
		p.start(words(line)...).exits(2).says(want)
	}
	p.write("in.csv", "1\n")
	p.start(words("copy in.csv -o in.csv --overwrite")...).exits(1).says("overlaps the input")
}

func TestWaitDeliversOneFile(t *testing.T) {
	p := newPlace(t).with(programEnv + "=tables")
	p.ok(words("squares n.txt --split-size 64 --format csv --id h -o folder")...)
	p.ok(words("wait h -o x.csv")...)
	p.holds("x.csv", squaresCSV(100))
	p.holds("x.model.json", "{}")
	p.start(words("wait h -o x.parquet")...).exits(1).says("was stored as csv")
}

func TestEditingOneDeliveryChangesNoOther(t *testing.T) {
	p, text := newPlace(t), sequence(20_000)
	p.write("big.txt", text)
	p.ok(words("copy big.txt --id h -o a")...)
	p.ok(words("wait h -o b")...)
	p.write("a/part-00000", "edited in place")
	p.ok(words("wait h -o c")...)
	p.write("c/part-00000", "edited in place")
	p.ok(words("wait h -o d")...)
	if p.parts("b") != text || p.parts("d") != text {
		t.Error("a delivery has changed with another")
	}
}
