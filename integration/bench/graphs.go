package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"math"
	"math/rand/v2"
)

// graphs returns the rows of the jobs with partitioned state, except PageRank's against SciPy and hand-tuned Spark.
func (l *lab) graphs() []trial {
	edges := l.kitGraph()
	search := func(job string, args ...string) trial {
		local, work := embedded("Whorl", l.whorl(append([]string{job, edges}, args...)...)), "`"+job+"`, embedded: whole command"
		return trial{name: job + ", 5M edges", judge: l.kitCheck(job), rows: []row{
			versus("graphs/"+job, work, wholeCommand, 2, local, kitPeer(job, "scipy", edges), once(kitPeer(job, "igraph", edges)), once(kitPeer(job, "networkit", edges))),
			versus("graphx/"+job, work, wholeCommand, 10, local, once(kitPeer(job, "spark-graphx", edges))),
		}}
	}
	return []trial{search("components"), search("paths", "--from", "0"), l.pagerankGraphX(), l.gridPaths(), l.manyNodes(), l.als()}
}

func (l *lab) kitGraph() string {
	return l.fromKit("edges", "edges.tsv", "--nodes", l.scaled(500_000), "--edges", l.scaled(5_000_000))
}

func (l *lab) pagerankGraphX() trial {
	edges := l.kitGraph()
	roughly := func(input, out string) (answer, error) { // GraphX reaches the same limit by other steps
		a, err := l.kitCheck("pagerank")(input, out)
		a.tolerance = 1e-4
		return a, err
	}
	return trial{name: "PageRank against GraphX", judge: roughly, rows: []row{
		versus("graphx/pagerank", "PageRank, embedded: whole command", wholeCommand, 10,
			embedded("Whorl", l.whorl(append([]string{"pagerank", edges}, twenty...)...)), once(kitPeer("pagerank", "spark-graphx", edges))),
	}}
}

func (l *lab) gridPaths() trial {
	roads, meanLap := l.generated("grid.tsv", l.scaled(1_000_000), grid), measure{of: func(s sample) float64 { return mean(s.laps) }}
	return trial{name: "paths on a grid", rows: []row{
		versus("graphs/round", "`paths` on a grid of 1,000 x 1,000, embedded: the mean round", meanLap, 0,
			embedded("Whorl", l.whorl("paths", roads, "--from", "0"))).within("a limit", fixed(0.002)),
	}}
}

func (l *lab) manyNodes() trial {
	edges := l.generated("sparse.tsv", l.scaled(12_000_000), sparseGraph)
	small := once(embedded("Whorl", l.whorl("pagerank", edges, "--max-iter", "3", "--tol", "0", "--memory", "128MiB")))
	return trial{name: "PageRank, 12M nodes", rows: []row{
		versus("graphs/memory", "PageRank of 12,000,000 nodes in `--memory 128MiB`: peak memory", peakMemory, 0, small).
			within("1.5 x the budget", fixed(192<<20)),
	}}
}

func (l *lab) als() trial {
	table := l.generated("ratings.csv", l.scaled(2_000_000), ratings)
	example, cpu := []string{l.program("examples/als"), "als", table}, measure{of: func(s sample) float64 { return s.cpu }}
	return trial{name: "ALS, 2M ratings", judge: sumOfFactors, rows: []row{
		versus("example/als", "The example ALS: CPU time", cpu, 0, embedded("examples/als", example), l.plainGo("als", table)).
			within("1.3 x plain Go", func(s sample) float64 { return 1.3 * s.cpu }),
	}}
}

// grid writes the edges, both ways, between the neighbours among about n points of a square.
func grid(w io.Writer, _ *rand.Rand, n int) {
	side := int(math.Sqrt(float64(n)))
	for node := range side * side {
		for _, next := range []int{node - side, node - 1, node + 1, node + side} {
			if next >= 0 && next < side*side && (next/side == node/side || next%side == node%side) {
				fmt.Fprintf(w, "%d\t%d\n", node, next)
			}
		}
	}
}

// sparseGraph writes two edges to random nodes from each of n nodes.
func sparseGraph(w io.Writer, r *rand.Rand, n int) {
	for edge := range 2 * n {
		fmt.Fprintf(w, "%d\t%d\n", edge/2, r.IntN(n))
	}
}

// ratings writes n ratings from 1 to 5. A user has about 40, and some items are far more popular than others.
func ratings(w io.Writer, r *rand.Rand, n int) {
	fmt.Fprintln(w, "user,item,rating")
	for range n {
		fmt.Fprintf(w, "%d,%d,%d\n", r.IntN(n/40+1), r.IntN(1+r.IntN(n/200+1)), 1+r.IntN(5))
	}
}

// sumOfFactors judges ALS by the number of factors and the sum of their numbers' squares, whatever their order.
func sumOfFactors(_, out string) (answer, error) {
	var text bytes.Buffer
	if err := copyParts(&text, out); err != nil {
		return answer{}, err
	}
	var count, squares float64
	for lines := json.NewDecoder(&text); lines.More(); count++ {
		var line struct{ Factor []float64 }
		if err := lines.Decode(&line); err != nil {
			return answer{}, err
		}
		for _, x := range line.Factor {
			squares += x * x
		}
	}
	return answer{numbers: []float64{count, squares}, tolerance: 1e-9}, nil
}
