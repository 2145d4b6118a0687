package input

import (
	"bytes"
	"encoding/csv"
	"encoding/hex"
	"errors"
	"fmt"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/klauspost/compress/zstd"
)

func TestLinesAreReadOnce(t *testing.T) {
	var want []string
	for i := range 5000 {
		want = append(want, fmt.Sprintf("w%04d", i+1))
	}
	want[7], want[8], want[900], want[901] = "", "\xff not UTF-8", strings.Repeat("long", blockSize), "lone\rCR"
	for _, end := range []string{"\n", "\r\n"} {
		in := inputOf(t, bom+strings.Join(want[:3000], end), "", bom+strings.Join(want[3000:], end)+end)
		for _, size := range []int64{0, 4096, 4097, 4098, 1 << 20} {
			in := cutAt(in, size)
			if got, err := readLines(t, in); err != nil || !slices.Equal(got, want) {
				t.Fatalf("split size %d: got %d lines, %v", size, len(got), err)
			}
			p, err := PlanText(t.Context(), in)
			must(t, err)
			var text strings.Builder
			must(t, eachSplit(in, p, func(r *Reader) error {
				return r.Text(t.Context(), func(block string) error { _, err := text.WriteString(block); return err })
			}))
			if text.String() != strings.Join(want, "\n")+"\n" {
				t.Fatalf("split size %d: the blocks are not the lines", size)
			}
		}
	}
}

func TestShortTextsAtEveryBorder(t *testing.T) {
	for text, want := range map[string][]string{
		"": nil, bom: nil, "\n": {""}, "a": {"a"}, bom + "a\n\nbc\r\n": {"a", "", "bc"}, "a\rb\r": {"a", "b"}, "BZh\n": {"BZh"},
	} {
		in := inputOf(t, text)
		for size := range int64(8) {
			if got, err := readLines(t, cutAt(in, size)); err != nil || !slices.Equal(got, want) {
				t.Errorf("%q, split size %d: got %q, %v", text, size, got, err)
			}
		}
	}
}

func TestSplitSizes(t *testing.T) {
	for _, c := range []struct {
		files, size int64
		coarse      bool
		splits      int
	}{
		{1, 100 << 10, false, 1}, {1, 3 << 20, false, 8}, {1, 400 << 20, false, 32}, {1, 10 << 30, false, 322},
		{1, 200 << 20, true, 8}, {5000, 100, false, 33}, {0, 0, false, 1},
	} {
		in := Input{Files: slices.Repeat([]File{{Size: c.size}}, int(c.files)), Coarse: c.coarse}
		p, _ := newPlan(in)
		for i := range p.Sources {
			p.Sources[i].Plain = true
		}
		if err := p.cut(in); err != nil || p.Splits() != c.splits {
			t.Errorf("%+v: got %d splits, %v", c, p.Splits(), err)
		}
	}
}

func TestKeyCoversVersionsSplitsAndOptions(t *testing.T) {
	in := inputOf(t, "x,y\n1,2\n3,4\n")
	key := func(in Input, opt Options) string {
		p, err := PlanTable(t.Context(), in, opt)
		must(t, err)
		return p.Key
	}
	keys := []string{
		key(in, Options{}), key(in, Options{}), key(cutAt(in, 4), Options{}), key(in, Options{Columns: "y"}),
		key(in, Options{SkipBadRows: true}), key(in, Options{Keep: "x"}), key(inputOf(t, "x,y\n1,2\n3,5\n"), Options{}),
	}
	if keys[0] != keys[1] || distinct(keys) != len(keys)-1 {
		t.Errorf("only the first two should be equal: %q", keys)
	}
}

// Rows that a standard writer quoted come back whatever the split size, also where a task must look far back.
func TestQuotedLineBreaksAcrossBorders(t *testing.T) {
	for seed := range uint64(8) {
		random := rand.New(rand.NewPCG(seed, 0))
		parts := [][]string{{"\n", `"`, ",", "a", "7,7\n", `"",`, "#"}, {"\n"}, {"7,7\n"}, {"\n", `"`}}[seed%4]
		var want [][]string
		for i := range 1500 {
			var cell strings.Builder
			for range random.IntN(6) + 4000*(i%700/699) {
				cell.WriteString(parts[random.IntN(len(parts))])
			}
			want = append(want, []string{cell.String(), fmt.Sprint(i)})
		}
		var text bytes.Buffer
		must(t, csv.NewWriter(&text).WriteAll(want))
		in := inputOf(t, "note,x\n"+text.String())
		for _, size := range []int64{64 + int64(seed), 4096} {
			if got, err := readFields(t, cutAt(in, size), Options{Header: true}); err != nil || !reflect.DeepEqual(got, want) {
				t.Fatalf("seed %d, split size %d: got %d rows, %v", seed, size, len(got), err)
			}
		}
	}
}

func TestQuotesBeyondTheSample(t *testing.T) {
	const rows = 400_000
	plain := "note,x\n" + strings.Repeat("aaaa,3\n", rows)
	field := func(lines int) string { return `"` + strings.Repeat("7,7\n", lines) + "\",3\nb,3\n" }
	got, err := readNumbers(t, cutAt(inputOf(t, plain+field(maxSpan/4-2)), 300_000), Options{})
	if err != nil || got.Rows != rows+2 || slices.Max(got.Data) != 3 {
		t.Errorf("got %d rows, %v", got.Rows, err)
	}
	_, err = readNumbers(t, cutAt(inputOf(t, plain+field(maxSpan/4)), 300_000), Options{})
	wantBad(t, err, fmt.Sprint("line ", rows+2), "1 MiB")
}

func TestArchives(t *testing.T) {
	encoder, err := zstd.NewWriter(nil)
	must(t, err)
	zstdOf := func(text string) string { return string(encoder.EncodeAll([]byte(text), nil)) }
	unhex := func(text string) string { b, err := hex.DecodeString(text); must(t, err); return string(b) }
	for format, members := range map[string][2]string{
		"gzip": {gzipped("a b\n"), gzipped("b c\n")},
		"zstd": {zstdOf("a b\n"), zstdOf("b c\n")},
		"bzip2": {
			unhex("425a68393141592653590ae4ecc400000151000010400030002000219a68334d173c5dc914e142402b93b310"),
			unhex("425a6839314159265359b88a9f7600000151000010400018002000219a68334d173c5dc914e14242e22a7dd8"),
		},
	} {
		whole := members[0] + members[1]
		if got, err := readLines(t, cutAt(inputOf(t, whole), 8)); err != nil || !slices.Equal(got, []string{"a b", "b c"}) {
			t.Errorf("%s: got %q, %v", format, got, err)
		}
		for n := 10; n < len(whole); n++ {
			if n != len(members[0]) {
				_, err := readLines(t, inputOf(t, whole[:n]))
				wantBad(t, err, "f0", format)
			}
		}
	}
}

func TestLargeArchiveIsReadAhead(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	want := make([]string, 60_000)
	for i := range want {
		want[i] = fmt.Sprint(random.Uint64())
	}
	archive := gzipped(strings.Join(want, "\n"))
	in := inputOf(t, archive)
	if got, err := readLines(t, in); err != nil || !slices.Equal(got, want) {
		t.Fatalf("got %d lines, %v", len(got), err)
	}
	p, err := PlanText(t.Context(), in)
	must(t, err)
	r, stop := &Reader{Input: in, Plan: p}, errors.New("stop")
	err = r.Locate(t.Context(), r.Lines(t.Context(), func(line *string) error {
		if *line == want[20_000] {
			return stop
		}
		return nil
	}))
	if !errors.Is(err, stop) || err.Error() != "f0, line 20001: stop" {
		t.Errorf("got %v", err)
	}
	_, err = readLines(t, inputOf(t, archive[:len(archive)-4]))
	wantBad(t, err, "truncated")
}

func TestLinePastTheLimit(t *testing.T) {
	_, err := readLines(t, inputOf(t, gzipped("a\n")+strings.Repeat(gzipped(strings.Repeat("x", 1<<20)), maxRecord>>20+1)))
	wantBad(t, err, "f0, line 2", "128 MiB")
}

func readFASTA(t *testing.T, in Input) (got []string, err error) {
	t.Helper()
	p, err := PlanText(t.Context(), in)
	if err != nil {
		return nil, err
	}
	err = eachSplit(in, p, func(r *Reader) error {
		return r.FASTA(t.Context(), func(id, description, letters string) error {
			got = append(got, id+"/"+description+"/"+letters)
			return nil
		})
	})
	return got, err
}

func TestFASTA(t *testing.T) {
	in := inputOf(t, bom+"; old style\n\n>a|1 first > one\r\nAC GT\r\n\r\nnn*\r\n>b\n>c\tthird\nTT")
	for size := range int64(30) {
		if got, err := readFASTA(t, cutAt(in, size)); err != nil || fmt.Sprint(got) != "[a|1/first > one/ACGTnn* b// c/third/TT]" {
			t.Fatalf("split size %d: got %q, %v", size, got, err)
		}
	}
	for text, want := range map[string]string{"ACGT\n>a\nAC\n": "line 1", ">a\nAC\n>b\nA1\n": "line 4", ">a\nA\n>\nA\n": "line 3"} {
		_, err := readFASTA(t, inputOf(t, text))
		wantBad(t, err, want)
	}
}

func TestDocuments(t *testing.T) {
	in := cutAt(inputOf(t, "one\r\n\x00", "", gzipped("three")), 2)
	p, err := PlanFiles(in)
	must(t, err)
	var got []string
	must(t, eachSplit(in, p, func(r *Reader) error {
		return r.Documents(t.Context(), func(name string, data []byte) error { got = append(got, name+"="+string(data)); return nil })
	}))
	if want := []string{"f0=one\r\n\x00", "f1=", "f2=three"}; !slices.Equal(got, want) {
		t.Errorf("got %q", got)
	}
}
