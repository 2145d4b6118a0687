package input

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/klauspost/compress/gzip"
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// wantBad checks for a permanent error that holds all the given texts.
func wantBad(t *testing.T, err error, texts ...string) {
	t.Helper()
	var p interface{ Permanent() bool }
	if !errors.As(err, &p) || !p.Permanent() {
		t.Fatalf("got %v, want a permanent error with %q", err, texts)
	}
	for _, text := range texts {
		if !strings.Contains(err.Error(), text) {
			t.Errorf("error %q lacks %q", err, text)
		}
	}
}

// inputOf stores each content as a file: f0, f1 and so on.
func inputOf(t testing.TB, contents ...string) Input {
	t.Helper()
	dir := t.TempDir()
	for i, content := range contents {
		must(t, os.WriteFile(filepath.Join(dir, fmt.Sprint("f", i)), []byte(content), 0o600))
	}
	in := inputAt(t, dir)
	for i := range in.Files {
		in.Files[i].Name = filepath.Base(in.Files[i].Name)
	}
	return in
}

// folderOf stores files under their names in a new working folder.
func folderOf(t *testing.T, files map[string]string) {
	t.Helper()
	t.Chdir(t.TempDir())
	for name, content := range files {
		must(t, os.MkdirAll(filepath.Dir(name), 0o700))
		must(t, os.WriteFile(name, []byte(content), 0o600))
	}
}

func inputAt(t testing.TB, path string) Input {
	t.Helper()
	files, err := Find(t.Context(), nil, []string{path})
	must(t, err)
	return Input{Files: files}
}

func cutAt(in Input, size int64) Input {
	in.SplitSize = size
	return in
}

func eachSplit(in Input, p *Plan, read func(*Reader) error) error {
	for i := range p.Splits() {
		if err := read(&Reader{Input: in, Plan: p, Split: i}); err != nil {
			return err
		}
	}
	return nil
}

func readLines(t testing.TB, in Input) (lines []string, err error) {
	t.Helper()
	p, err := PlanText(t.Context(), in)
	if err != nil {
		return nil, err
	}
	err = eachSplit(in, p, func(r *Reader) error {
		return r.Lines(t.Context(), func(line *string) error { lines = append(lines, *line); return nil })
	})
	return lines, err
}

func readFields(t testing.TB, in Input, opt Options) (rows [][]string, err error) {
	t.Helper()
	opt.HasFlags = true
	p, err := PlanTable(t.Context(), in, opt)
	if err != nil {
		return nil, err
	}
	err = eachSplit(in, p, func(r *Reader) error {
		return r.Fields(t.Context(), func(cells []string) error { rows = append(rows, cells); return nil })
	})
	return rows, err
}

// numbers is all splits of a table in one Matrix.
type numbers struct {
	Matrix
	notes string
}

func (n numbers) String() string {
	return fmt.Sprint(slices.Collect(slices.Chunk(n.Data, max(n.Cols, 1))))
}

func readNumbers(t testing.TB, in Input, opt Options) (all numbers, err error) {
	t.Helper()
	opt.Numbers, opt.HasFlags = true, true
	p, err := PlanTable(t.Context(), in, opt)
	if err != nil {
		return all, err
	}
	var faults []Fault
	err = eachSplit(in, p, func(r *Reader) error {
		m, err := r.Matrix(t.Context(), 1<<30)
		if err != nil {
			return err
		}
		for _, at := range m.Skipped {
			all.Skipped = append(all.Skipped, at+all.Rows+len(all.Skipped)-slices.Index(m.Skipped, at))
		}
		all.Rows, all.Cols, faults = all.Rows+m.Rows, m.Cols, AppendFaults(faults, r.Faults...)
		all.Data, all.Weights, all.KeptText = append(all.Data, m.Data...), append(all.Weights, m.Weights...), append(all.KeptText, m.KeptText...)
		return nil
	})
	skipped, refusal := (&Reader{Input: in, Plan: p}).ListSkipped(t.Context(), len(all.Skipped), all.Rows+len(all.Skipped), faults)
	all.notes = strings.Join(p.Notes, "\n") + "\n" + skipped
	return all, cmp.Or(err, refusal)
}

func gzipped(text string) string {
	var b bytes.Buffer
	w := gzip.NewWriter(&b)
	_, _ = w.Write([]byte(text))
	_ = w.Close()
	return b.String()
}
