package paths

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/whorl-mr/whorl/whorltest"
)

func list(text string, args ...string) whorltest.Case {
	return whorltest.Case{Files: map[string]string{"edges.txt": text}, Args: args, Reducers: 3}
}

func TestSmallGraphs(t *testing.T) {
	const roads = "a b 5\na c 1\nc b 0.5\nd a 2\nb e 0\n"
	for args, want := range map[string]string{
		"--from a":                          "a\t0\nb\t1\nc\t1\ne\t2\n",
		"--from a --weights 3":              "a\t0\nb\t1.5\nc\t1\ne\t1.5\n",
		"--from e":                          "e\t0\n",
		"--from e,d":                        "a\t1\nb\t2\nc\t2\nd\t0\ne\t0\n",
		"--from e --weights 3 --undirected": "a\t1.5\nb\t0\nc\t0.5\nd\t3.5\ne\t0\n",
	} {
		if got := whorltest.Run(t, Job, list(roads, strings.Fields(args)...)).Output; got != want {
			t.Errorf("%s gave %q, want %q", args, got, want)
		}
	}
}

// The larger graphs have enough open nodes for some to wait.
func TestRandomGraphs(t *testing.T) {
	for seed := range uint64(12) {
		r := rand.New(rand.NewPCG(seed, 1))
		nodes := 10 + r.IntN(6000)
		type edge struct {
			from, to int
			weight   float64
		}
		edges, args := []edge{{0, 1, 1}, {0, 2, 1}, {0, 3, 1}}, []string{"--from", "0"}
		weighted := seed%2 == 0
		if weighted {
			args = append(args, "--weights", "3")
		}
		for range 4 * nodes {
			e := edge{r.IntN(nodes), r.IntN(nodes), 1}
			if weighted {
				e.weight = math.Round(math.Exp(3*r.NormFloat64())*1000) / 1000
			}
			edges = append(edges, e)
		}
		var text, want strings.Builder
		for _, e := range edges {
			fmt.Fprintln(&text, e.from, e.to, e.weight)
		}
		distances := slices.Repeat([]float64{math.Inf(1)}, nodes)
		distances[0] = 0
		for changed := true; changed; {
			changed = false
			for _, e := range edges {
				if d := distances[e.from] + e.weight; d < distances[e.to] {
					distances[e.to], changed = d, true
				}
			}
		}
		for node, d := range distances {
			if !math.IsInf(d, 1) {
				fmt.Fprintf(&want, "%d\t%s\n", node, strconv.FormatFloat(d, 'f', -1, 64))
			}
		}
		c := list(text.String(), args...)
		c.Reducers, c.Quick = 1+r.IntN(6), seed > 1
		if got := whorltest.Run(t, Job, c).Output; got != want.String() {
			t.Fatalf("seed %d: got\n%.300s\nwant\n%.300s", seed, got, &want)
		}
	}
}

func TestARoundGoesFarAlongAChain(t *testing.T) {
	var text strings.Builder
	for i := range 5000 {
		fmt.Fprintln(&text, i, i+1)
	}
	c := list(text.String(), "--from", "0")
	c.Quick = true
	if got := whorltest.Run(t, Job, c); !strings.HasSuffix(got.Output, "\n5000\t5000\n") || got.Iterations > 10 {
		t.Errorf("after %d iterations the result ends in %q", got.Iterations, got.Output[len(got.Output)-20:])
	}
}

func TestRefusals(t *testing.T) {
	for want, c := range map[string]whorltest.Case{
		"--from":            list("a b\n"),
		`no node named "c"`: list("a b\n", "--from", "a,c"),
		`no node named "3"`: list("1 2\n", "--from", "3"),
		"line 2":            list("a b 1\nb c -1\n", "--from", "a", "--weights", "3"),
		"largest number":    list("a b 1e308\nb c 1e308\n", "--from", "a", "--weights", "3"),
	} {
		if _, err := whorltest.Try(t, Job, c); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want an error with %q", err, want)
		}
	}
}
