package input

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/whorl-mr/whorl/internal/storage"
)

// soup joins up to n random tokens.
func soup(random *rand.Rand, n int, tokens ...string) string {
	var text strings.Builder
	for range random.IntN(n) {
		text.WriteString(tokens[random.IntN(len(tokens))])
	}
	return text.String()
}

// checkSettle checks that a row which settle names is one that framing from the start finds too.
func checkSettle(t *testing.T, text string, from int, other bool) {
	t.Helper()
	d := Dialect{Separator: ',', Quotes: true, Span: 16}
	if other {
		d.Separator, d.Backslash, d.Marks, d.Fits = blanks, true, "#", 2
	}
	if _, fault := d.frame(text+"\n", len(text)+1, true); fault != nil || from < 0 || from > len(text) {
		return
	}
	if at := d.settle(text[from:]); at >= 0 {
		if end, _ := d.frame(text, from+at, false); end != from+at {
			t.Fatalf("%q from %d: settled on %d, but the row ends at %d", text, from, from+at, end)
		}
	}
}

func TestSettleAgreesWithFraming(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	for i := range 200_000 {
		text := soup(random, 30, `"`, "\n", "\n", ",", " ", "abc", "\"\n\"\n", ",\"a\nb\",", `""`, `\`, "#")
		checkSettle(t, text, random.IntN(len(text)+1), i%2 == 0)
	}
}

func FuzzSettle(f *testing.F) {
	f.Add("a,\"b\n\"\"c\n\",d\n\"e\",f\ng\n", 4, false)
	f.Fuzz(checkSettle)
}

// checkTable checks that no file makes a reader panic, and that the split size changes nothing.
func checkTable(t *testing.T, text string, size uint8) {
	t.Helper()
	in := Input{Store: memoryStore(t)}
	blob, err := in.Store.Blobs.Put(t.Context(), "box/f", storage.PutOptions{}, storage.Bytes([]byte(text)))
	must(t, err)
	in.Files = []File{{Name: "f", Blob: blob.Name, Size: blob.Size, Version: blob.ETag}}
	read := func(in Input) (results []string) {
		note := func(result any, err error) {
			if err != nil {
				wantBad(t, err)
				result = "refused"
			}
			results = append(results, fmt.Sprintf("%q", result))
		}
		quick, err := readNumbers(t, in, Options{SkipBadRows: true})
		note(fmt.Sprint(quick, quick.Skipped), err)
		note(readNumbers(t, in, Options{Columns: "1", Keep: "1", Header: true}))
		note(readFields(t, in, Options{Edges: true, Columns: "1,2"}))
		note(readFields(t, in, Options{NoHeader: true, SkipBadRows: true}))
		note(readLines(t, in))
		note(readFASTA(t, in))
		return results
	}
	if whole, cut := fmt.Sprint(read(in)), fmt.Sprint(read(cutAt(in, int64(size)+int64(len(text)/8)+1))); whole != cut {
		t.Fatalf("%q\nwhole: %s\ncut:   %s", text, whole, cut)
	}
}

func TestRandomTables(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	for range 1500 {
		separator := []string{",", ";", "\t", " "}[random.IntN(4)]
		text := soup(random, 25, "\n", "\n", "\n", separator, separator, separator, "0", "1", "2.5", "x", "1"+separator+"2\n",
			soup(random, 3, `"`, "\r", "#", "%", "NA", ",", " ", ">", bom, "{\"a\":1}\n", "[1]\n", "\"a\nb\""))
		checkTable(t, text, uint8(random.IntN(6)))
	}
}

func FuzzTable(f *testing.F) {
	for _, seed := range []string{
		"a,b\n1,2\n\"x\ny\",3\n", "1 2\n3\t4\r\n", "t\n\n;a;b\n0;1,5;2\n", "{\"a\":[1,2]}\n{\"a\":null}\n", "# c\n0,1\n1.5,2.5\n", "sep=|\n1|2", ">a\nAC\n>b",
	} {
		f.Add(seed, uint8(3))
	}
	f.Fuzz(checkTable)
}
