// Shortest finds the distance from one node of a graph to each node that it reaches.
// Try: go run ./examples/shortest shortest examples/shortest/testdata/roads.csv --from n0 --weights km
package main

import (
	"fmt"
	"iter"

	"github.com/whorl-mr/whorl"
)

type flags struct {
	From    string `required:"" help:"Start at this node."`
	Weights string `help:"Column of the edges' lengths; without it each counts 1."`
}

type road struct {
	To     string
	Length float64
}

// town is a node with its roads. Its state is its distance, or nil, and a message is the length of some way to it.
type town = whorl.Vertex[string, road, *float64, float64]

func main() { whorl.Main(whorl.NewJob("shortest", plan)) }

func plan(p *whorl.Plan, f flags) error {
	roads := whorl.Map(p, "roads", whorl.Edges(p, whorl.Weights(f.Weights)),
		func(_ *whorl.Task, e whorl.Edge, emit func(whorl.Pair[string, road])) error {
			if e.Target == f.From || e.Source == f.From && e.Target == "" { // the first round visits only the towns that have roads
				emit(whorl.Pair[string, road]{Key: f.From, Value: road{To: f.From}})
			}
			if e.Target != "" {
				emit(whorl.Pair[string, road]{Key: e.Source, Value: road{e.Target, e.Weight}})
			}
			return nil
		})
	requireTown(p, roads, f.From)
	visit := func(_ *whorl.Task, v *town) error {
		reached := v.Received || v.Key == f.From // in the first round Message is 0
		if reached && (v.State == nil || v.Message < *v.State) {
			v.State = new(v.Message)
			for _, r := range v.Edges {
				v.Send(r.To, v.Message+r.Length)
			}
		}
		return nil
	}
	towns := whorl.Propagate(p, "search", roads, visit, func(a, b float64) float64 { return min(a, b) })
	whorl.Write(p, whorl.Map(p, "reached", towns,
		func(_ *whorl.Task, t whorl.Pair[string, *float64], emit func(whorl.Pair[string, float64])) error {
			if t.Value != nil {
				emit(whorl.Pair[string, float64]{Key: t.Key, Value: *t.Value})
			}
			return nil
		}), whorl.ColumnNames("node", "distance"))
	return nil
}

// requireTown fails the job unless some road starts in the town.
func requireTown(p *whorl.Plan, roads whorl.Dataset[whorl.Pair[string, road]], name string) {
	whorl.FoldRecords(p, "find-start", roads,
		func(_ *whorl.Task, split iter.Seq[whorl.Pair[string, road]]) (found bool, _ error) {
			for r := range split {
				found = found || r.Key == name
			}
			return found, nil
		},
		func(a, b bool) bool { return a || b },
		func(_ *whorl.Merge, found bool) error {
			if !found {
				return whorl.Permanent(fmt.Errorf("--from: the graph has no node named %q", name))
			}
			return nil
		})
}
