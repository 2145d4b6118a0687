package mds

import (
	"cmp"
	"fmt"
	"math"
	"strings"
	"testing"

	"github.com/whorl-mr/whorl"
	"github.com/whorl-mr/whorl/jobs/align"
	"github.com/whorl-mr/whorl/jobs/kmeans"
	"github.com/whorl-mr/whorl/whorltest"
)

func onTable(text string, args ...string) whorltest.Case {
	return whorltest.Case{Files: map[string]string{"d.txt": text}, Args: args, Quick: true}
}

func TestPairsGiveTheMatrixsPointsWithTheirIDs(t *testing.T) {
	points := strings.Fields(whorltest.Run(t, Job, onTable(line)).Output)
	for pairs, ids := range map[string]string{
		"a\tb\t1.0\na\tc\t3.0\nb\tc\t2.0\n":                        "a b c",
		"a,b,distance\r\nx|1,NA,1\r\nx|1,z,3\r\nz,NA,2\r\n":        "x|1 NA z",
		"0 1 1\n0 2 3\n1 2 2\n":                                    "0 1 2",
		"7;007;1,0\n7;9;3,0\n007;9;2,0\n":                          "7 007 9",
		"a,a,0\na,b,1\na,c,3\nb,a,1\nb,b,0\nb,c,2\nc,a,3\nc,b,2\n": "a b c",
	} {
		var want string
		if mayBeNumber(ids[:1]) {
			want = "id,x1,x2\n"
		}
		for i, id := range strings.Fields(ids) {
			want += id + "," + points[i] + "\n"
		}
		if got := whorltest.Run(t, Job, onTable(pairs)).Output; got != want {
			t.Errorf("%q gave\n%swant\n%s", pairs, got, want)
		}
	}
}

func TestPairsInSeveralBands(t *testing.T) {
	const n = 300
	var pairs []byte
	for i := range n {
		for j := i + 1; j < n; j++ {
			pairs = fmt.Appendf(pairs, "p%d,x,p%d,%g\n", i, j, math.Hypot(float64(i/20-j/20), float64(i%20-j%20)))
		}
	}
	c := onTable("from,note,to,km\n"+string(pairs), "--columns", "from,to,km", "--max-iter", "3")
	c.Format = "csv"
	r := whorltest.Run(t, Job, c)
	var fit result
	r.Decode(t, &fit)
	if rows := strings.Fields(r.Output); len(rows) != n+1 || rows[0] != "id,x1,x2" || !strings.HasPrefix(rows[n], "p299,") || fit.Stress > 10 {
		t.Errorf("stress %g for %.200s", fit.Stress, r.Output)
	}
}

func TestFaultsOfPairs(t *testing.T) {
	for pairs, want := range map[string]string{
		"a,b,1\na,c,3\n":               "needs 3 pairs, but has 2",
		"a,b,1\na,c,3\nb,a,1\n":        `"b" and "c" has no distance`,
		"a,b,1\na,c,3\nb,c,2\nb,a,5\n": "two distances, 1 and 5",
		"a,a,1\na,b,0.5\nb,b,1\n":      "similarities",
		"a,b,1\na,c,3\nb,c,-2\n":       "line 3",
	} {
		c := onTable(pairs)
		if _, err := whorltest.Try(t, Job, c); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want an error with %q", pairs, err, want)
		}
	}
}

func TestASampleIsRefused(t *testing.T) {
	client, err := whorl.Connect(t.Context(), t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	defer client.Close()
	_, err = client.Submit(t.Context(), Job, whorl.Submission{Inputs: []string{"-"}, Stdin: strings.NewReader(line), Sample: 0.5})
	if err == nil || !strings.Contains(err.Error(), "--sample") {
		t.Errorf("got the error %v", err)
	}
}

// saved makes a case of what a job wrote in a format.
func saved(output, format string, args ...string) whorltest.Case {
	return whorltest.Case{Files: map[string]string{"in." + cmp.Or(format, "txt"): output}, Args: args, Quick: true}
}

func TestKMeansLeavesOutIDsThatAreNumbers(t *testing.T) {
	for _, ids := range [][]any{{100, 900, 101, 901}, {"83332.12", "9.5", "83332.13", "9.6"}, {100, 900, "x", 901}, {"(1)", "(90)", "(2)", "(91)"}, {"1%", "90%", "2%", "91%"}} {
		// The first two points are near each other, as are the last two. Their ids say otherwise.
		pairs := fmt.Sprintf("%[1]v,%[2]v,1\n%[1]v,%[3]v,8\n%[1]v,%[4]v,9\n%[2]v,%[3]v,7\n%[2]v,%[4]v,8\n%[3]v,%[4]v,1\n", ids...)
		for _, format := range []string{"", "csv", "jsonl"} {
			c := onTable(pairs)
			c.Format = format
			points := whorltest.Run(t, Job, c).Output
			if got := whorltest.Run(t, kmeans.Job, saved(points, format, "-k", "2", "--labels")).Output; got != "0\n0\n1\n1\n" && got != "1\n1\n0\n0\n" {
				t.Errorf("got the labels %q for\n%s", got, points)
			}
		}
	}
}

func TestScoresAreNotTakenForDistances(t *testing.T) {
	for _, format := range []string{"", "csv", "jsonl"} {
		aligned := func(fasta string, args ...string) string {
			c := saved(fasta, "fasta", args...)
			c.Format = format
			return whorltest.Run(t, align.Job, c).Output
		}
		const genes = ">a\nACGTACGGTCAT\n>b\nACGTACTTGGTCAT\n>c\nACGTACGGTCTT\n>d\nACGAACGGTCAT\n"
		for _, scores := range []string{aligned(genes), aligned(">a\nAC\n>b\nAG\n>c\nTT\n"), aligned(">a\nAC\n>b\nAG\n>c\nTT\n", "--match", "1")} {
			if _, err := whorltest.Try(t, Job, saved(scores, format)); err == nil || !strings.Contains(err.Error(), "--distance") {
				t.Errorf("%q: got the error %v", scores, err)
			}
		}
		whorltest.Run(t, Job, saved(aligned(genes), format, "--columns", "1,2,3"))
		whorltest.Run(t, Job, saved(aligned(genes, "--distance"), format))
		whorltest.Run(t, Job, saved(aligned(">a\nAAAA\n>b\nAAAA\n>c\nCCCC\n", "--distance"), format)) // whole distances
	}
	whorltest.Run(t, Job, onTable("from\tto\tkm\na\tb\t10\na\tc\t30\nb\tc\t20\n"))
	whorltest.Run(t, Job, onTable("a,b,10\na,c,30\nb,c,20\n"))
}

func TestOddIDsSurviveThePipeFromAlign(t *testing.T) {
	for _, ids := range [][]any{{"%a", "b", "c", "d"}, {"//a", "b", "c", "d"}, {"#1", "#2", "#3", "#4"}, {`"a`, `"b"`, "c", "d"}} {
		genes := fmt.Sprintf(">%s\nACGTACGTTAGC\n>%s\nACGTACGATAGC\n>%s\nTTGACCATGGCA\n>%s\nTTGACCATGGCC\n", ids...)
		c := saved(whorltest.Run(t, align.Job, saved(genes, "fasta", "--distance")).Output, "")
		c.Format = "jsonl"
		points := whorltest.Run(t, Job, c).Output
		for _, id := range ids {
			if !strings.Contains(points, fmt.Sprintf(`{"id":%q,`, id)) {
				t.Errorf("%s is missing from\n%s", id, points)
			}
		}
	}
}
