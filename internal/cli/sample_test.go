package cli_test

import (
	"fmt"
	"math/rand/v2"
	"os"
	"regexp"
	"strconv"
	"strings"
	"testing"
)

func TestASampleIsAboutThatPartAndSaysSo(t *testing.T) {
	p := newDebugPlace(t)
	p.write("big.txt", sequence(40_000))
	lines := func(args string) string {
		r := p.ok(words(args + " --sample 0.05")...).says("on a 5% sample of")
		if n := strings.Count(r.stdout.String(), "\n"); n < 1700 || n > 2300 {
			r.fatalf("%d lines, want about 2,000", n)
		}
		return r.stdout.String()
	}
	if first := lines("sort big.txt --id one"); first != lines("sort big.txt") || first == lines("sort big.txt --sample-seed 1") {
		t.Error("the seed alone does not decide the sample")
	}
	lines("wordcount big.txt --split-size 1KiB --id many")
	if r, step := p.report("many"), p.step("many", "count"); r.Sample != 0.05 || step.BytesIn > r.InputBytes/5 {
		t.Errorf("the sample %g read %d of %d bytes", r.Sample, step.BytesIn, r.InputBytes)
	}

	p.write("pairs.tsv", regexp.MustCompile(`(\d+)`).ReplaceAllString(sequence(20_000), "${1}1\t${1}2"))
	lines("pagerank pairs.tsv")

	table := []byte("id,x\n")
	for i := range 40_000 {
		table = fmt.Appendf(table, "n%d,%d\n", i, i%2*1000+rand.New(rand.NewPCG(1, uint64(i))).IntN(10))
	}
	p.write("t.csv", string(table))
	if text := lines("stream t.csv --mapper cat"); !strings.HasPrefix(text, "id,x\n") {
		t.Errorf("the header is missing from %.30q", text)
	}
	p.write("titled.txt", "Sales\n\n"+string(table))
	if text := lines("stream titled.txt --mapper cat"); !strings.HasPrefix(text, "Sales\n\nid,x\n") {
		t.Errorf("the title or the header is missing from %.30q", text)
	}
	clusterOf := map[int]string{}
	for line := range strings.Lines(lines("kmeans t.csv -k 2 --labels --keep id")) {
		id, cluster, _ := strings.Cut(line[1:], ",")
		n, _ := strconv.Atoi(id)
		if known, ok := clusterOf[n%2]; ok && known != cluster {
			t.Fatalf("the row %q has another row's id", line)
		}
		clusterOf[n%2] = cluster
	}
	for _, fraction := range []string{"0", "-1", "5", "NaN"} {
		p.start("sort", "big.txt", "--sample", fraction).exits(2).says("--sample")
	}
}

func TestASamplesFolderAndListingSaySo(t *testing.T) {
	p := newDebugPlace(t)
	p.write("big.txt", sequence(1000))
	p.ok(words("sort big.txt --sample 0.25 --id part -o part")...)
	p.ok(words("wait part -o again")...)
	p.ok(words("sort big.txt -o whole")...)
	for folder, want := range map[string]bool{"part": true, "again": true, "whole": false} {
		if text := p.read(folder + "/_SUCCESS"); strings.Contains(text, `"sample": 0.25`) != want {
			t.Errorf("%s/_SUCCESS: %s", folder, text)
		}
	}
	p.ok("jobs").shows("a 25% sample of big.txt")
}

func TestASampleInOneFileHasAMarkBesideIt(t *testing.T) {
	p := newDebugPlace(t)
	p.ok(words("wordcount n.txt --sample 0.25 -o x.csv")...)
	p.holds("x.csv.sample.json", `{"sample": 0.25}`+"\n")
	p.remove("x.csv")
	p.ok(words("wordcount n.txt --sample 0.5 -o x.csv")...)
	p.holds("x.csv.sample.json", `{"sample": 0.5}`+"\n")
	p.ok(words("wordcount n.txt -o x.csv --overwrite")...)
	if _, err := os.Stat(p.path("x.csv.sample.json")); err == nil {
		t.Error("a whole result is marked as a sample")
	}
}

func TestASampleKeepsQuotedLineBreaksWithTheirRows(t *testing.T) {
	const header, row = "name,note\n", "ann,\"a \"\"b\"\"\nc\nd\"\n"
	p := newDebugPlace(t)
	p.write("notes.csv", header+strings.Repeat(row, 200))
	p.ok(words("stream notes.csv --sample 0.25 --mapper cat -o out")...)
	text, err := os.ReadFile(p.path("out/part-00000"))
	if rows := strings.Count(string(text), "ann"); err != nil || string(text) != header+strings.Repeat(row, rows) || rows < 25 || rows > 75 {
		t.Errorf("the sample is %q: %v", text, err)
	}
}

func TestASampleKeepsQuotedLineBreaksInLaterSplits(t *testing.T) {
	// All rows have 16 bytes, so that no cut falls within one.
	const header, plain, row = "name,annotation\n", "bob,12345678901\n", "ann,\"ab\ncd\nefg\"\n"
	p := newDebugPlace(t)
	p.write("notes.csv", header+strings.Repeat(plain, 4095)+strings.Repeat(row, 400))
	p.ok(words("stream notes.csv --sample 0.25 --repeat-header --split-size 65536 --mapper cat -o out")...)
	text, err := os.ReadFile(p.path("out/part-00001"))
	if rows := strings.Count(string(text), "ann,"); err != nil || rows < 50 || string(text) != header+strings.Repeat(row, rows) {
		t.Errorf("the sample is %.200q: %v", text, err)
	}
}
