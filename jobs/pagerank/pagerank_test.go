package pagerank

import (
	"encoding/json"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/whorl-mr/whorl/internal/testenv"
	"github.com/whorl-mr/whorl/whorltest"
)

func list(text string, args ...string) whorltest.Case {
	return whorltest.Case{Files: map[string]string{"edges.txt": text}, Args: args}
}

func parse(t *testing.T, text string) (names []string, ranks map[string]float64) {
	t.Helper()
	ranks = map[string]float64{}
	for line := range strings.Lines(text) {
		name, number, _ := strings.Cut(strings.TrimSuffix(line, "\n"), "\t")
		rank, err := strconv.ParseFloat(number, 64)
		if err != nil {
			t.Fatal(err)
		}
		names, ranks[name] = append(names, name), rank
	}
	return names, ranks
}

// check runs the job and returns the nodes in the order of its result.
func check(t *testing.T, c whorltest.Case, want map[string]float64, tolerance float64) []string {
	t.Helper()
	names, got := parse(t, whorltest.Run(t, Job, c).Output)
	if len(names) != len(want) {
		t.Fatalf("got %d nodes, want %d", len(names), len(want))
	}
	for name, rank := range want {
		if !(math.Abs(got[name]-rank) <= tolerance) {
			t.Fatalf("%q has rank %v, want %v", name, got[name], rank)
		}
	}
	return names
}

func TestSmallGraphs(t *testing.T) {
	oneEdge := map[string]float64{"a": 20.0 / 57, "b": 37.0 / 57}
	check(t, list("a b\n"), oneEdge, 1e-9)
	check(t, list("a b\n", "--max-iter", "1"), map[string]float64{"a": 0.2875, "b": 0.7125}, 1e-15)
	check(t, list("a b\n", "--damping", "0"), map[string]float64{"a": 0.5, "b": 0.5}, 0)
	check(t, list(",source,target\n0,a,b\n"), oneEdge, 1e-9)
	check(t, list("note,to,from\nx,b,a\n", "--columns", "from,to"), oneEdge, 1e-9)
	check(t, list("source;target;cost\na;b;0,5\nb;a;0\n", "--weights", "cost"), oneEdge, 1e-9)

	uneven := map[string]float64{"a": 1.0 / 9 * 2, "b": 1.0 / 9 * 4, "c": 1.0 / 9 * 3}
	check(t, list("a b\na c\na b\n", "--max-iter", "1", "--damping", "1"), uneven, 1e-15)
	check(t, list("a b 5\na c 2.5\n", "--max-iter", "1", "--damping", "1", "--weights", "3"), uneven, 1e-15)
}

func TestOrderAndIterations(t *testing.T) {
	r := whorltest.Run(t, Job, list("10 x\n007 7\n100000000 99999999\n-1 0\n7.0 x\n", "--tol", "0", "--max-iter", "40"))
	names, _ := parse(t, r.Output)
	if want := []string{"0", "7", "10", "99999999", "x", "007", "100000000", "-1", "7.0"}; !slices.Equal(names, want) || r.Iterations != 40 {
		t.Errorf("got %q after %d iterations, want %q after 40", names, r.Iterations, want)
	}
}

func TestReferenceGraphs(t *testing.T) {
	for name, splitSize := range map[string]int64{"ldbc-example-directed": 64, "email-eu-core": 4096, "wiki-vote": 0} {
		t.Run(name, func(t *testing.T) {
			dir := testenv.Shared(t, "data/pagerank/"+name)
			read := func(name string) []byte {
				data, err := os.ReadFile(dir + "/" + name)
				if err != nil {
					t.Fatal(err)
				}
				return data
			}
			var params struct {
				Input     string  `json:"input"`
				MaxIter   int     `json:"max_iter"`
				Tol       float64 `json:"tol"`
				Tolerance float64 `json:"tolerance"`
			}
			if err := json.Unmarshal(read("params.json"), &params); err != nil {
				t.Fatal(err)
			}
			_, want := parse(t, string(read("expected.tsv")))
			check(t, whorltest.Case{
				Inputs: []string{dir + "/" + params.Input}, SplitSize: splitSize, Quick: true,
				Args: []string{"--max-iter", strconv.Itoa(params.MaxIter), "--tol", fmt.Sprint(params.Tol)},
			}, want, params.Tolerance)
		})
	}
}

// The graph mixes dense numbers, sparse ones and text. With few blocks most ask for all of another's shares, and with many for some.
func TestSeveralBlocks(t *testing.T) {
	const ids, count = 9000, 6000
	name := func(id int) string {
		return [...]string{strconv.Itoa(id), strconv.Itoa(id * 11_000), "n" + strconv.Itoa(id)}[id%3]
	}
	r := rand.New(rand.NewPCG(1, 1))
	type edge struct {
		from, to string
		weight   float64
	}
	var all []edge
	var text []byte
	out := map[string]float64{}
	for range count {
		e := edge{name(r.IntN(ids)), name(r.IntN(1 + r.IntN(ids))), float64(r.IntN(4))}
		all, text = append(all, e), fmt.Appendf(text, "%s\t%s\t%g\n", e.from, e.to, e.weight)
		out[e.from] += e.weight
		out[e.to] += 0
	}
	n := float64(len(out))
	want := map[string]float64{}
	for node := range out {
		want[node] = 1 / n
	}
	for range 2 {
		next, base := map[string]float64{}, 0.15/n
		for node, weight := range out {
			if weight == 0 {
				base += 0.85 * want[node] / n
			}
		}
		for _, e := range all {
			if e.weight > 0 {
				next[e.to] += 0.85 * want[e.from] * e.weight / out[e.from]
			}
		}
		for node := range want {
			want[node] = base + next[node]
		}
	}
	c := list(string(text), "--weights", "3", "--max-iter", "2")
	c.Reducers = 2
	few := check(t, c, want, 1e-13)
	c.Reducers, c.SplitSize = 12, 1<<20
	if many := check(t, c, want, 1e-13); !slices.Equal(few, many) {
		t.Error("the order of the nodes depends on the splits or the blocks")
	}
}

func TestUndirected(t *testing.T) {
	want := whorltest.Run(t, Job, list("1 2\n2 1\n2 2\n2 3\n3 2\n")).Output
	const symmetric = "%%MatrixMarket matrix coordinate pattern symmetric\n3 3 3\n2 1\n2 2\n3 2\n"
	for _, edges := range []string{"1 2\n2 2\n2 3\n", symmetric} {
		if got := whorltest.Run(t, Job, list(edges, "--undirected")).Output; got != want {
			t.Errorf("%q gave\n%swant\n%s", edges, got, want)
		}
	}
}

// The dangling node b jumps to a as well, so a = 0.15 + 0.85 b and b = 0.85 a. Nothing reaches c.
func TestFrom(t *testing.T) {
	c := list("a b\nc a\n", "--from", "a,a")
	c.Reducers = 3
	check(t, c, map[string]float64{"a": 20.0 / 37, "b": 17.0 / 37, "c": 0}, 1e-9)
	check(t, list("1 x\n2 x\n", "--from", "2,x", "--damping", "0"), map[string]float64{"1": 0, "2": 0.5, "x": 0.5}, 0)
}

func TestTop(t *testing.T) {
	c := list("a z\nb z\nc z\nd z\nz y\n", "--top", "4")
	c.Reducers = 3
	if names, _ := parse(t, whorltest.Run(t, Job, c).Output); !slices.Equal(names, []string{"y", "z", "a", "b"}) {
		t.Errorf("got %q", names)
	}
}

func TestRefusals(t *testing.T) {
	for want, c := range map[string]whorltest.Case{
		"no edges":     list("# nothing\n"),
		"line 2":       list("a b 1\nb c -1\n", "--weights", "3"),
		"line 3":       list("a b 1\nb c 1\nc a NaN\n", "--weights", "3"),
		"line 4":       list("1,2\n2,3\n3,4\n4,\n"),
		"from \"a\"":   list("a b 1e308\na c 1e308\n", "--weights", "3"),
		"a line break": list("source,target\na,b\n\"c\td\",a\n"),
		"two columns":  list("1 2 3\n", "--columns", "1-3"),
		"named \"7\"":  list("1 2\n", "--from", "1,7"),
		"named \"c\"":  list("a b\n", "--from", "c"),
		"--top":        list("a b\n", "--top", "0"),
		"--damping":    list("a b\n", "--damping", "85"),
	} {
		if _, err := whorltest.Try(t, Job, c); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want an error with %q", err, want)
		}
	}
}
