package wordcount

import (
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"
	"unicode"

	"github.com/whorl-mr/whorl/internal/testenv"
	"github.com/whorl-mr/whorl/whorltest"
)

func TestWordsAreFields(t *testing.T) {
	pieces := []string{"a", "word", strings.Repeat("x", 61), "é", "。", "\x00", "\x08", "\x0e", "\x1f", "!", "\x85", "\xa0", "\xe2\x80", "\u200b"}
	for r := range unicode.MaxRune {
		if unicode.IsSpace(r) {
			pieces = append(pieces, string(r))
		}
	}
	r := rand.New(rand.NewPCG(1, 2))
	for range 20000 {
		var text strings.Builder
		for range r.IntN(80) {
			text.WriteString(pieces[r.IntN(1+r.IntN(len(pieces)))])
		}
		var got []string
		if err := words(nil, text.String(), func(word string, _ int64) { got = append(got, word) }); err != nil {
			t.Fatal(err)
		}
		if want := strings.Fields(text.String()); !slices.Equal(got, want) {
			t.Fatalf("%q gave %q, want %q", text.String(), got, want)
		}
	}
}

func TestBooks(t *testing.T) {
	for book, file := range map[string]string{"alice": "11-0.txt", "journey-to-the-west": "chapters-1-10.txt"} {
		dir := testenv.Shared(t, "data/wordcount/"+book)
		want, err := os.ReadFile(dir + "/expected.tsv")
		if err != nil {
			t.Fatal(err)
		}
		for _, c := range []whorltest.Case{{}, {SplitSize: 2000, Reducers: 5}} {
			c.Inputs = []string{dir + "/" + file}
			if got := whorltest.Run(t, Job, c); got.Output != string(want) {
				t.Errorf("%s differs with %+v", book, c)
			}
		}
	}
}

func TestNoWordIsLostAtABorder(t *testing.T) {
	var text, want strings.Builder
	for i := range 5000 {
		fmt.Fprintf(&text, "w%04d\n", i)
		fmt.Fprintf(&want, "w%04d\t1\n", i)
	}
	for size := int64(4096); size <= 4098; size++ {
		got := whorltest.Run(t, Job, whorltest.Case{Files: map[string]string{"in": text.String()}, SplitSize: size, Reducers: 4})
		if got.Output != want.String() || len(got.Files) != 4 {
			t.Errorf("split size %d: %d bytes in %d files", size, len(got.Output), len(got.Files))
		}
	}
}
