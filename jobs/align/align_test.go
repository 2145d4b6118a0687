package align

import (
	"fmt"
	"math/rand/v2"
	"os"
	"regexp"
	"slices"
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

// The scores in these tests are parasail's.
const proteins = ">a\nHEAGAWGHEE\n>b\npawheae\n>c\nMKWVTFISLLFLFSSAYSRGVFRR\n>d\nMKWVTFLLLLFISGSAFSRGVFRRXXU\n"

func TestProteins(t *testing.T) {
	const want = "a\tb\t17\na\tc\t11\na\td\t11\nb\tc\t11\nb\td\t11\nc\td\t96\n"
	for name, c := range map[string]whorltest.Case{
		"by default": fasta(proteins),
		"by name":    fasta(proteins, "--matrix", "BLOSUM62"),
		"from NCBI":  withMatrix(proteins, blosum62Text),
		"from CSV":   withMatrix(proteins, "\uFEFF"+regexp.MustCompile(" +").ReplaceAllString(strings.ReplaceAll(strings.ToLower(blosum62Text), "\n", "\r\n"), ",")),
	} {
		c.Quick = name != "from NCBI"
		if got := whorltest.Run(t, Job, c).Output; got != want {
			t.Errorf("%s: got\n%swant\n%s", name, got, want)
		}
	}
	if got := whorltest.Run(t, Job, fasta(">a\nHEAGAWGHEE\n>b\nPAWHEAE\n", "--match", "5")).Output; got != "a\tb\t15\n" {
		t.Errorf("with --match, got %q", got)
	}
}

func withMatrix(sequences, matrix string) whorltest.Case {
	c := fasta(sequences, "--matrix", "m.txt")
	c.Files["m.txt"] = matrix
	return c
}

func TestNucleotideMatrixKeepsTheGapsOfNucleotides(t *testing.T) {
	c := withMatrix(">a\nACGTACGGTCAT\n>b\nACGTACTTGGTCAT\n", "A C G T\nT -4 -4 -4 5\nA 5 -4 -4 -4\nC -4 5 -4 -4\nG -4 -4 5.0 -4\n")
	if got := whorltest.Run(t, Job, c).Output; got != "a\tb\t40\n" {
		t.Errorf("got %q", got)
	}
}

func TestDistances(t *testing.T) {
	for input, want := range map[string]string{
		">a\nAAAACCCC\n>b\nAACCTTTT\n>empty\n>part\nACC\n": "a\tb\t0.5\na\tempty\t1.0\na\tpart\t0.0\nb\tempty\t1.0\nb\tpart\t0.0\nempty\tpart\t1.0\n",
		// With itself a scores 16, without its X.
		">a\nLLLLX\n>b\nWWWLL\n": "a\tb\t0.5\n",
	} {
		if got := whorltest.Run(t, Job, fasta(input, "--distance")).Output; got != want {
			t.Errorf("%q: got\n%swant\n%s", input, got, want)
		}
	}
}

func TestAlphabets(t *testing.T) {
	const dna, protein = "ACGTTGCAAGGCTTAACCGGTA", "MKWVTFISLLFLFSSAYSRGVFRR"
	for input, want := range map[string]alphabet{
		dna + " ACGU": nucleotides, "ACGTRYACGT NNNN": nucleotides, dna + "XXXXXXXXXXXXXXXX A": nucleotides, " ": nucleotides,
		protein + " GAGA": aminoAcids, "HEAGAWGHEE PAWHEAE": aminoAcids,
		dna + " " + strings.Repeat(protein, 20): unclear, strings.Repeat(dna, 200) + " " + protein: unclear,
		"RGDS KRKR": unclear, "GATTACAGATTACAE A": unclear,
	} {
		var all []sequence
		for letters := range strings.SplitSeq(input, " ") {
			all = append(all, sequence{Letters: []byte(letters)})
		}
		if got, err := alphabetOfAll(all); got != want || (err != nil) != (want == unclear) {
			t.Errorf("%.60s: got %v, %v, want %v", input, got, err, want)
		}
	}
}

func FuzzMatrix(f *testing.F) {
	f.Add(blosum62Text)
	f.Add("A,C\nA,1,-127\nC,-127,127")
	f.Fuzz(func(t *testing.T, text string) {
		m, err := parseMatrix(text)
		if err != nil {
			return
		}
		s := m.scoring()
		s.open, s.extend = 12, 1
		letters := slices.DeleteFunc(slices.Clone(m.Codes[:]), func(code byte) bool { return code == 0 })
		checkKernels(t, s, []pair{{letters, letters, byDefinition(s, letters, letters)}})
	})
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

		"give --matrix blosum62": fasta(">a\nRGDS\n>b\nKRKR\n"),
		"either --matrix":        fasta(proteins, "--matrix", "blosum62", "--match", "1"),
		"a has the letter 'U'":   withMatrix(">a\nAU\n>b\nA\n", "A\nA 1\n"),
		"line 3: there are 1":    withMatrix(proteins, "A C\nA 1 0\nC 1\n"),
		"1 rows of scores for 2": withMatrix(proteins, "A C\nA 1 0\n"),
		"must be symmetric":      withMatrix(proteins, "A C\nA 1 0\nC -1 1\n"),
		`not "0.5"`:              withMatrix(proteins, "A\nA 0.5\n"),
		"no score above 0":       withMatrix(proteins, "A\nA 0\n"),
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
