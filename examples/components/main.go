// Components labels each node of a graph with the least node that it is connected to.
// Try: go run ./examples/components components edges.tsv
package main

import (
	"errors"
	"iter"
	"slices"

	"github.com/whorl-mr/whorl"
)

type flags struct {
	MaxIter int `default:"1000" help:"Stop after this many rounds, with a note if labels still change."`
}

// node is a record of the dataset that goes from round to round.
type node struct {
	Name, Label string
	Neighbours  []string
	Changed     bool
}

func main() { whorl.Main(whorl.NewJob("components", plan)) }

func plan(p *whorl.Plan, f flags) error {
	if f.MaxIter < 1 {
		return errors.New("--max-iter must be at least 1")
	}
	nodes := whorl.MapReduce(p, "link", whorl.Fields(p, "", whorl.EdgeList()), bothWays, newNode)
	nodes = whorl.Iterate(p, "labels", nodes, f.MaxIter,
		func(nodes whorl.Dataset[node]) whorl.Dataset[node] {
			return whorl.MapReduce(p, "spread", nodes, offer, takeLeast)
		},
		func(n node) bool { return n.Changed })
	whorl.Write(p, whorl.Map(p, "pairs", nodes, label))
	return nil
}

func bothWays(_ *whorl.Task, edge []string, emit func(string, string)) error {
	emit(edge[0], edge[1])
	emit(edge[1], edge[0])
	return nil
}

func newNode(_ *whorl.Task, name string, neighbours iter.Seq[string], emit func(node)) error {
	emit(node{Name: name, Label: name, Neighbours: slices.Collect(neighbours), Changed: true})
	return nil
}

// offer passes a node on to the next round, and a new label to its neighbours.
func offer(_ *whorl.Task, n node, emit func(string, node)) error {
	emit(n.Name, n)
	if n.Changed {
		for _, neighbour := range n.Neighbours {
			emit(neighbour, node{Label: n.Label})
		}
	}
	return nil
}

func takeLeast(_ *whorl.Task, name string, offers iter.Seq[node], emit func(node)) error {
	var self node
	least := name
	for n := range offers {
		if n.Neighbours != nil {
			self = n
		}
		least = min(least, n.Label)
	}
	self.Label, self.Changed = least, least < self.Label
	emit(self)
	return nil
}

func label(_ *whorl.Task, n node, emit func(whorl.Pair[string, string])) error {
	if n.Changed {
		return whorl.Permanent(errors.New("the labels have not settled: raise --max-iter"))
	}
	emit(whorl.Pair[string, string]{Key: n.Name, Value: n.Label})
	return nil
}
