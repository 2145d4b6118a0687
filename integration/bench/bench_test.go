package main

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

func testLab(t *testing.T) *lab {
	t.Setenv("PEERS_HOME", t.TempDir())
	l, err := newLab(t.Context(), 1)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(l.close)
	return l
}

// scripted is an entrant that writes a fixed output, and reports the given times in turn.
func scripted(l *lab, name, output string, turns *[]string, seconds ...float64) *entrant {
	return &entrant{name: name, args: []string{l.generated("plane.csv", 1, plane)}, run: func(_ *site, out string) (sample, error) {
		got := sample{seconds: seconds[0]}
		*turns, seconds = append(*turns, name), seconds[1:]
		return got, errors.Join(os.Mkdir(out, 0o700), writeFile(filepath.Join(out, "part-0"), func(w io.Writer) error {
			_, err := io.WriteString(w, output)
			return err
		}))
	}}
}

func TestRowTakesMediansOfTheFastestPeer(t *testing.T) {
	l, turns := testLab(t), []string{}
	r := versus("id", "work", wholeCommand, 4, scripted(l, "w", "1.0", &turns, 9, 2, 1),
		once(scripted(l, "slow", "1", &turns, 8)), scripted(l, "fast", "1.00001", &turns, 1, 7, 30))
	results, err := trial{rows: []row{r}, judge: allNumbers(1e-3)}.run(l, 3)
	if err != nil {
		t.Fatal(err)
	}
	if got := results[0]; got.Against != "fast" || got.ratio() != 3.5 || !got.missed() {
		t.Errorf("got %+v, want 3.5 against fast, missed", got)
	}
	if got, want := strings.Join(turns, " "), "w slow fast w fast w fast"; got != want {
		t.Errorf("the turns were %q, want %q", got, want)
	}
}

func TestWrongAnswerGivesNoRow(t *testing.T) {
	l, turns := testLab(t), []string{}
	for _, judge := range []func(_, out string) (answer, error){nil, allNumbers(1e-3)} {
		r := versus("id", "work", wholeCommand, 1, scripted(l, "w", "1,2", &turns, 1), scripted(l, "peer", "1,2.1", &turns, 2))
		if results, err := (trial{rows: []row{r}, judge: judge}).run(l, 1); len(results) > 0 || !errors.Is(err, errDisagree) {
			t.Errorf("got %v, %v; want no row and a disagreement", results, err)
		}
	}
}

func TestLaterHalfIsTheKits(t *testing.T) {
	// Six iterations give a peer five laps, of which the kit keeps the last three.
	if got := laterHalf([]int{1, 2, 3, 4, 5, 6}); !slices.Equal(got, []int{4, 5, 6}) {
		t.Errorf("got %v", got)
	}
}

func TestMergedRowsAreDrawn(t *testing.T) {
	dir := t.TempDir()
	page, file := filepath.Join(dir, "page.md"), filepath.Join(dir, "results.json")
	measured := func(id string, other float64) result {
		return result{ID: id, Work: id + " & co", Against: "peer", Target: 2, Whorl: []float64{1, 1}, Other: []float64{other}}
	}
	if err := errors.Join(
		os.WriteFile(page, []byte("above\n"+beginMark+"stale\n"+endMark+"below\n"), 0o600),
		merge(file, []result{measured("b", 9), measured("a", 3)}),
		merge(file, []result{measured("b", 1.999)}),
		redraw(page, file, []trial{{rows: []row{{id: "a"}, {id: "b"}, {id: "c"}}}}, nil),
	); err != nil {
		t.Fatal(err)
	}
	for name, wanted := range map[string][]string{
		"page.md": {
			"above\n" + beginMark + "![", endMark + "below\n", "Not measured: `c`",
			"| a & co | 1 s | peer | 3 s † | 3.00 | 2 | met |\n| b & co | 1 s | peer | 2 s † | 1.99 | 2 | **missed** |\n",
		},
		"page.svg": {"a &amp; co", "1.99×"},
	} {
		text, err := os.ReadFile(filepath.Join(dir, name))
		for _, want := range wanted {
			if !strings.Contains(string(text), want) {
				t.Errorf("%s lacks %q (%v):\n%s", name, want, err, text)
			}
		}
	}
}

func TestRowIDsDiffer(t *testing.T) {
	l, seen := testLab(t), map[string]bool{}
	for _, trial := range slices.Concat(l.targets(), l.breadth()) {
		for _, r := range trial.rows {
			if seen[r.id] {
				t.Errorf("two rows are %s", r.id)
			}
			seen[r.id] = true
		}
	}
}

func TestClaimsCanStillBeDropped(t *testing.T) {
	source, err := os.ReadFile(filepath.Join("..", "..", claimsFile))
	if err == nil {
		_, err = dropClaims(source)
	}
	if err != nil {
		t.Fatal(err)
	}
}

func TestComparisonTellsAChangeFromNoise(t *testing.T) {
	var table strings.Builder
	err := printComparisons(&table, "old", []comparison{
		{"doubled", wholeCommand, []float64{1, 2, 3}, []float64{2, 4, 6}},
		{"noisy", wholeCommand, []float64{1, 1, 1}, []float64{1, 2, 4}},
		{"memory", peakMemory, []float64{8, 8, 8}, []float64{1, 1, 1}},
	})
	got := strings.Join(strings.Fields(table.String()), " ")
	// The noisy row's logarithms have a standard error of ln 2 / sqrt 3, and exp(4.3 x 0.4002) is 5.589.
	for _, want := range []string{"4 s 2.000 ±0.0% WORSE", "2 s 2.000 ±458.9% memory", "0.125 ±0.0% better", "of 2 times 2.000 ±136.4% A"} {
		if err != nil || !strings.Contains(got, want) {
			t.Errorf("%q is missing from\n%s%v", want, &table, err)
		}
	}
}
