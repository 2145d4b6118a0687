// Shortest finds the distance from one node of a graph to each node that it reaches.
// Try: go run ./examples/shortest shortest examples/shortest/testdata/roads.csv --from n0 --weights km
package main

import "github.com/whorl-mr/whorl"

type flags struct {
	From    string `required:"" help:"Start at this node."`
	Weights string `help:"Column of the edges' lengths; without it each counts 1."`
}

// town is a node with its roads. Its state is its distance, and a message is the length of some way to it.
type town = whorl.Vertex[string, whorl.Edge, float64, float64]

func main() { whorl.Main(whorl.NewJob("shortest", plan)) }

func plan(p *whorl.Plan, f flags) error {
	roads := whorl.Map(p, "roads", whorl.Edges(p, whorl.Weights(f.Weights)),
		func(_ *whorl.Task, road whorl.Edge, emit func(whorl.Pair[string, whorl.Edge])) error {
			emit(whorl.Pair[string, whorl.Edge]{Key: road.Source, Value: road})
			if road.Target == f.From { // the start must be a key, even if it is a dead end
				emit(whorl.Pair[string, whorl.Edge]{Key: f.From})
			}
			return nil
		})
	shorter := func(a, b float64) float64 { return min(a, b) }
	distances := whorl.Propagate(p, "search", roads, visit, shorter, f.From)
	whorl.Write(p, distances, whorl.ColumnNames("node", "distance"))
	return nil
}

// visit takes a way that is shorter than any before, and extends it along each road. At the start, Message is 0.
func visit(_ *whorl.Task, v *town) error {
	if v.Visited && v.State <= v.Message {
		return nil
	}
	v.State = v.Message
	for _, road := range v.Edges {
		if road.Target != "" {
			v.Send(road.Target, v.State+road.Weight)
		}
	}
	return nil
}
