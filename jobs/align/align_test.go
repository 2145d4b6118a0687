package align

import (
	"fmt"
	"math/rand/v2"
	"os"
	"strings"
	"testing"

	"github.com/whorl-mr/whorl/internal/testenv"
	"github.com/whorl-mr/whorl/whorltest"
)

func fasta(text string, args ...string) whorltest.Case {
	return whorltest.Case{Files: map[string]string{"in.fasta": text}, Args: args}
}

func TestScores(t *testing.T) {
	const input = ">a first\nACGTACGGTCAT\n>b\nacgtac\nttGGTCAT\n>empty\n>aligned\nACGTAC--GGTCAT\n"
	const lines = "a\tb\t%[1]d\na\tempty\t0\na\taligned\t%[2]d\nb\tempty\t0\nb\taligned\t%[1]d\nempty\taligned\t0\n"
	if got, want := whorltest.Run(t, Job, fasta(input)).Output, fmt.Sprintf(lines, 40, 60); got != want {
		t.Errorf("got\n%swant\n%s", got, want)
	}
	other := fasta(input, "--match", "2", "--mismatch", "-3", "--gap-open", "3", "--gap-extend", "1")
	if got, want := whorltest.Run(t, Job, other).Output, fmt.Sprintf(lines, 20, 24); got != want {
		t.Errorf("with other scores, got\n%swant\n%s", got, want)
	}
}

func TestOrchids(t *testing.T) {
	want, err := os.ReadFile(testenv.Shared(t, "data/align/orchids/expected.tsv"))
	if err != nil {
		t.Fatal(err)
	}
	c := whorltest.Case{Inputs: []string{testenv.Shared(t, "data/align/orchids/orchids.fasta")}, SplitSize: 640}
	if got := whorltest.Run(t, Job, c).Output; got != string(want) {
		t.Errorf("got\n%.400s\nwant\n%.400s", got, want)
	}
}

func TestRefusals(t *testing.T) {
	for want, c := range map[string]whorltest.Case{
		"the input holds 1":     fasta(">a\nACGT\n"),
		"--mismatch is a score": fasta(">a\nA\n>b\nA\n", "--mismatch", "4"),
		"--gap-extend":          fasta(">a\nA\n>b\nA\n", "--gap-open", "1"),
	} {
		if _, err := whorltest.Try(t, Job, c); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want an error with %q", err, want)
		}
	}
}

func TestBlocksCoverAllPairsEvenly(t *testing.T) {
	r, letters := rand.New(rand.NewPCG(1, 1)), make([]byte, 5000)
	for _, n := range []int{2, 3, 10, 300} {
		all := make([]sequence, n)
		for i := range all {
			all[i].Letters = letters[:r.IntN(len(letters))]
		}
		cuts, at := cut(all), position{0, 1}
		var costs []int
		for _, end := range cuts[1:] {
			cost := 0
			for ; at.rank(n) < end.rank(n); at = at.next(n) {
				cost += len(all[at.I].Letters)*len(all[at.J].Letters) + pairCost
			}
			if costs = append(costs, cost); cost == 0 || cost > costs[0]+len(letters)*len(letters) {
				t.Fatalf("%d sequences: blocks cost %v", n, costs)
			}
		}
		if cuts[0] != (position{0, 1}) || at.rank(n) != int64(n*(n-1)/2) || n == 300 && len(costs) != wantedBlocks {
			t.Errorf("%d sequences are cut at %v", n, cuts)
		}
	}
}
