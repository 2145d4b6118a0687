package input

import (
	"bytes"
	"compress/zlib"
	"encoding/base64"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/klauspost/compress/zstd"
)

func TestFoldersAreColumns(t *testing.T) {
	type old struct{ X float64 }
	type recent struct {
		X    float64
		Note string
	}
	folderOf(t, map[string]string{
		"t/_day=2026-03-01/shop=a%2Fb/p":                      parquetOf(t, []old{{1}, {2}}, 9),
		"t/_day=2026-03-02/shop=__HIVE_DEFAULT_PARTITION__/p": parquetOf(t, []recent{{3, "new"}}, 9),
		"t/_day=2026-03-03/shop=c/p":                          "never opened\x00",
		"t/_day=2026-03-02/shop=c/p._COPYING_":                "PAR1",
	})
	in := inputAt(t, "t")
	in.Partitions = []PartitionFilter{{"day", func(day string) bool { return day < "2026-03-03" }}}
	rows, err := readParquet[struct {
		X          float64
		Day        time.Time
		Shop, Note *string
	}](t, in)
	must(t, err)
	if len(rows) != 3 || rows[1].Day.Day() != 1 || *rows[1].Shop != "a/b" || rows[1].Note != nil || rows[2].Shop != nil || *rows[2].Note != "new" {
		t.Errorf("got %+v", rows)
	}
	if got, err := readNumbers(t, in, Options{Keep: "shop,note"}); err != nil || fmt.Sprint(got, got.KeptText) != "[[1] [2] [3]] [a/b  a/b   new]" {
		t.Errorf("got %v %q, %v", got, got.KeptText, err)
	}
	_, err = readParquet[recent](t, in)
	wantBad(t, err, "2026-03-01", "lacks the column Note")
	in.Partitions[0].Name = "month"
	_, err = readParquet[old](t, in)
	wantBad(t, err, "month=VALUE")

	folderOf(t, map[string]string{"u/k=1/a": "10\n", "u/k=2/a": "20\n"})
	for columns, want := range map[string]string{"": "[[10] [20]]", "1,k": "[[10 1] [20 2]]"} {
		if got, err := readNumbers(t, inputAt(t, "u"), Options{Columns: columns, NoHeader: true}); err != nil || got.String() != want {
			t.Errorf("columns %q: got %v, %v", columns, got, err)
		}
	}
}

func TestFoldersWithALogAreRefused(t *testing.T) {
	for log, want := range map[string]string{
		"_delta_log/0.json": "Delta", ".hoodie/hoodie.properties": "Hudi", "_spark_metadata/0": "Spark stream", "metadata/v1.metadata.json": "Iceberg",
	} {
		files := map[string]string{"box/lake/t/" + log: "{}", "box/lake/t/data/day=1/a.parquet": "x"}
		folderOf(t, files)
		store := memoryStore(t, slices.Collect(maps.Keys(files))...)
		for _, prefix := range []string{"", "az://"} {
			for _, arg := range []string{"box/lake", "box/lake/t", "box/lake/t/data/day=1", "box/lake/t/data/*/*.parquet"} {
				_, err := Find(t.Context(), store, []string{prefix + arg})
				wantBad(t, err, want, "one by one")
			}
			_, err := Find(t.Context(), store, []string{prefix + "box/lake/t/data/day=1/a.parquet"})
			must(t, err)
		}
	}
}

func TestUnfinishedCopiesAreNotData(t *testing.T) {
	files := map[string]string{"box/t/a.csv": "1", "box/t/b.csv._COPYING_": "1", "box/t/c.csv.crdownload": "1", "box/u/a.csv": "1", "box/u/b.csv.part": "1"}
	folderOf(t, files)
	store := memoryStore(t, slices.Collect(maps.Keys(files))...)
	for _, prefix := range []string{"box/", "az://box/"} {
		for _, arg := range []string{"t", "t/*", "u/*.part"} {
			if found, err := Find(t.Context(), store, []string{prefix + arg}); err != nil || len(found) != 1 {
				t.Errorf("%s: got %v, %v", prefix+arg, found, err)
			}
		}
		_, err := Find(t.Context(), store, []string{prefix + "u"})
		wantBad(t, err, "b.csv.part", "unfinished")
	}
}

func TestOnlyTextIsReadAsLines(t *testing.T) {
	var deflated bytes.Buffer
	w := zlib.NewWriter(&deflated)
	_, err := w.Write([]byte(strings.Repeat("red green\n", 200)))
	must(t, errors.Join(err, w.Close()))
	noise := make([]byte, 2000)
	_, _ = rand.NewChaCha8([32]byte{}).Read(noise)
	for _, content := range []string{
		deflated.String(), string(noise), "\x00\x00\x07\xd0\x00\x00\x00\x6b\xd0\x0f\x24red green\n", "ORC\x0a\x06\x00\x00\x12red", "ARROW1\x00\x00\xff\xff",
		"\"\x00\x00\x00\x07\x00\x00\x00",
	} {
		in := inputOf(t, content)
		_, err := readLines(t, in)
		wantBad(t, err, "f0 is not text")
		in.AsText = true
		_, err = readLines(t, in)
		must(t, err)
	}
	for _, content := range []string{"a\x01b\x02c\n", "\x1b[31mred\x1b[0m\n", "caf\xe9\n", strings.Repeat("log line", 100) + "\x00\n"} {
		if lines, err := readLines(t, inputOf(t, content)); err != nil || lines[0]+"\n" != content {
			t.Errorf("%q: got %q, %v", content, lines, err)
		}
	}
}

func TestSoundArchivesAreNotCalledDamaged(t *testing.T) {
	frame, err := zstd.NewWriter(nil, zstd.WithSingleSegment(false))
	must(t, err)
	long := frame.EncodeAll([]byte("red\nred\n"), nil)
	long[5] = (29-10)<<3 | 1 // a window past the library's default limit of 512 MiB, as zstd --long=31 declares
	small := inputOf(t, string(long))
	small.Budget = 256 << 20
	_, err = readLines(t, small)
	wantBad(t, err, "zstd --long", "--memory")
	for _, content := range []string{gzipped("red\n") + "\x00\x00" + gzipped("red\n") + strings.Repeat("\x00", 500), string(long)} {
		if lines, err := readLines(t, inputOf(t, content)); err != nil || fmt.Sprint(lines) != "[red red]" {
			t.Errorf("got %q, %v", lines, err)
		}
	}
	randomised, err := base64.StdEncoding.DecodeString("QlpoOTFBWSZTWVAKlPyABMHRgAAQYAAehxIAIABoFKUAAFKkA0acCLyoXIaYqGYJptVW+CHChaEWGgiwItxFnNQtxFkReiL6WsJU/F3JFOFCQUAqU/A=")
	must(t, err)
	_, err = readLines(t, inputOf(t, string(randomised)))
	wantBad(t, err, "randomised", "bunzip2")
}

func TestLongLinesCountAgainstTheBudget(t *testing.T) {
	in := inputOf(t, "a\n"+strings.Repeat("x", 3<<20)+"\n")
	in.Budget = 16 << 20
	_, err := readLines(t, in)
	wantBad(t, err, "f0, line 2", "--memory")
	var needs interface{ NeedsMemory() int64 }
	if !errors.As(err, &needs) || needs.NeedsMemory() <= in.Budget {
		t.Fatalf("%v does not ask for a larger worker", err)
	}
	in.Budget = needs.NeedsMemory()
	_, err = readLines(t, in)
	must(t, err)
}

func TestAVersionIdentifiesTheContent(t *testing.T) {
	folderOf(t, map[string]string{"in": "old", "other": "new"})
	at := time.Unix(1e9, 0)
	must(t, errors.Join(os.Chtimes("in", at, at), os.Chtimes("other", at, at)))
	before := inputAt(t, "in")
	must(t, os.Chmod("in", 0o400))
	_, err := readLines(t, before)
	must(t, err)
	must(t, os.Rename("other", "in"))
	after := inputAt(t, "in")
	if before.Files[0].Version == after.Files[0].Version {
		t.Errorf("both files have the version %s", after.Files[0].Version)
	}
	_, err = readLines(t, before)
	wantBad(t, err, "in changed")
	after.Files[0].Version = fmt.Sprintf("%x-3", at.UnixNano()) // as format 1 stored it
	if lines, err := readLines(t, after); err != nil || lines[0] != "new" {
		t.Errorf("got %q, %v", lines, err)
	}
}
