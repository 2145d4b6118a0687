package components

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/whorl-mr/whorl/whorltest"
)

func list(text string, blocks int) whorltest.Case {
	return whorltest.Case{Files: map[string]string{"edges.txt": text}, Reducers: blocks}
}

func TestAComponentIsNamedAfterItsFirstNode(t *testing.T) {
	for _, blocks := range []int{0, 3, 100} {
		got := whorltest.Run(t, Job, list("d c\nx y\nc b\nb 7\nz z\n", blocks)).Output
		if want := "7\t7\nd\t7\nc\t7\nx\tx\ny\tx\nb\t7\nz\tz\n"; got != want {
			t.Errorf("%d blocks gave %q, want %q", blocks, got, want)
		}
	}
}

func TestDeclaredNodesAreComponents(t *testing.T) {
	c := list("%%MatrixMarket matrix coordinate pattern general\n3 3 1\n3 1\n", 0)
	c.Format = "jsonl"
	got := strings.Fields(whorltest.Run(t, Job, c).Output)
	if want := []string{`{"node":1,"component":1}`, `{"node":2,"component":2}`, `{"node":3,"component":1}`}; !slices.Equal(got, want) {
		t.Errorf("got %q", got)
	}
}

// Graphs with about as many edges as nodes have many components, with long and tangled paths.
func TestRandomGraphs(t *testing.T) {
	for seed := range uint64(30) {
		r := rand.New(rand.NewPCG(seed, 1))
		nodes := 5 + r.IntN(600)
		var text, want strings.Builder
		labels := slices.Repeat([]int{-1}, nodes)
		for range 1 + nodes*(2+r.IntN(8))/10 {
			a, b := r.IntN(nodes), r.IntN(nodes)
			fmt.Fprintln(&text, a, b)
			for _, node := range []int{a, b} {
				if labels[node] < 0 {
					labels[node] = node
				}
			}
			low, high := min(labels[a], labels[b]), max(labels[a], labels[b])
			for node, label := range labels {
				if label == high {
					labels[node] = low
				}
			}
		}
		for node, label := range labels {
			if label >= 0 {
				fmt.Fprintf(&want, "%d\t%d\n", node, label)
			}
		}
		c := list(text.String(), 1+r.IntN(12))
		c.Quick = seed > 1
		if got := whorltest.Run(t, Job, c).Output; got != want.String() {
			t.Fatalf("seed %d: got\n%.300s\nwant\n%.300s", seed, got, &want)
		}
	}
}

func TestALongChainTakesFewRounds(t *testing.T) {
	const nodes, blocks = 20_000, 16
	shuffled := rand.New(rand.NewPCG(1, 1)).Perm(nodes)
	for _, order := range [][]int{shuffled, slices.Sorted(slices.Values(shuffled))} {
		var text strings.Builder
		for i := range nodes - 1 {
			fmt.Fprintln(&text, order[i], order[i+1])
		}
		c := list(text.String(), blocks)
		c.Quick = true
		got := whorltest.Run(t, Job, c)
		if strings.Count(got.Output, "\t0\n") != nodes || got.Iterations > blocks+5 {
			t.Errorf("after %d iterations: %.100q", got.Iterations, got.Output)
		}
		t.Log(got.Iterations, "iterations")
	}
}
