// Package paths owns the paths job: the distance from some nodes to every node that they reach.
//
// Each partition has a block of nodes with the edges that start in them. Its state is the least
// distance that it knows for each slot, so it mails another block only distances that it has not bettered before.
// A round follows the edges of the nodes whose distance has fallen, and the job ends when none has.
package paths

import (
	"errors"
	"math"

	"github.com/whorl-mr/whorl"
	"github.com/whorl-mr/whorl/jobs/internal/graph"
)

// Job is the paths command.
var Job = whorl.NewJob("paths", plan).Version("1").Help(
	"Find the shortest distances from some nodes of a graph that is given as a list of edges.",
	`whorl paths links.tsv --from home
whorl paths roads.csv --from depot1,depot2 --weights minutes --undirected -o times.csv`)

type flags struct {
	From       []string `required:"" placeholder:"NODE" help:"Start at these nodes; a distance is that from the nearest."`
	Weights    string   `placeholder:"COLUMN" help:"Column of the edges' lengths, by number or name; without it each counts 1."`
	Undirected bool     `help:"Let each edge run both ways."`

	whorl.TableFlags `set:"columns=Give the source and the target. By default, the first two, or those that the header names so."`
}

// leastWork is about how many nodes a round should expand, at the least, to be worth its commit.
const leastWork = 1024

// frontier sums up the distances that a round has mailed, and counts the nodes that it has expanded or let wait.
type frontier struct {
	Mailed, Expanded, Waiting int
	Sum                       float64
}

func (a frontier) add(b frontier) frontier {
	return frontier{a.Mailed + b.Mailed, a.Expanded + b.Expanded, a.Waiting + b.Waiting, a.Sum + b.Sum}
}

// bound returns the distance beyond which the next round lets nodes wait. Far nodes' distances are the
// likeliest to fall again, which would waste their expansion. But a node that waits is mailed again,
// so none waits after a round in which nearly all did, or while there are too few to fill a round.
func (f frontier) bound() float64 {
	if f.Mailed < leastWork/16 || f.Expanded <= f.Waiting/8 {
		return math.Inf(1)
	}
	return f.Sum / float64(f.Mailed)
}

func plan(p *whorl.Plan, f flags) error {
	if len(f.From) == 0 {
		return errors.New("--from must name a node")
	}
	g := graph.Load(p, graph.Options{TableFlags: f.TableFlags, Weights: f.Weights, Undirected: f.Undirected, From: f.From})
	parts, bound := whorl.NewPartitions[float64, offers](p, "distances", g.Blocks), whorl.NewVar(p, "bound", math.Inf(1))
	parts.Each(p, "start", func(t *whorl.Task, part *partition) error {
		for _, node := range g.Layout.Get(t).From {
			if _, own := part.Static.Place(node); own {
				part.Send(offers{[]uint32{node}, []float64{0}}, t.Index())
			}
		}
		return nil
	})
	parts.WhileMail(p, func() {
		whorl.FoldPartitions(p, "search", parts,
			func(t *whorl.Task, part *partition) (frontier, error) {
				s := newSearch(part, t.Index())
				s.expand(bound.Get(t), leastWork/t.Tasks())
				s.mail()
				return s.frontier, nil
			},
			frontier.add,
			func(m *whorl.Merge, f frontier) error {
				m.Report("expanded", float64(f.Expanded))
				bound.Set(m, f.bound())
				return nil
			})
	})
	if f.Weights == "" {
		write[int64](p, g, parts)
	} else {
		write[float64](p, g, parts)
	}
	return nil
}

var errTooFar = whorl.Permanent(errors.New("the weights along a path add up to more than the largest number, 1.8e308"))

func write[D int64 | float64](p *whorl.Plan, g *graph.Graph, parts *whorl.Partitions[*graph.Block, float64, offers]) {
	rows := whorl.FromPartitions(p, "write", parts, func(t *whorl.Task, part *partition, emit func(whorl.Pair[string, D])) error {
		if len(part.State()) == 0 {
			return nil
		}
		for i, name := range g.Names(t, part.Static) {
			switch distance := part.State()[part.Static.Own+i]; distance {
			case unreached:
			case tooFar:
				return errTooFar
			default:
				emit(whorl.Pair[string, D]{Key: name, Value: D(distance)})
			}
		}
		return nil
	})
	whorl.Write(p, rows, whorl.Headings(func(t *whorl.Task) []whorl.Heading {
		return []whorl.Heading{g.Heading(t, "node"), whorl.HeadingOf[D]("distance")}
	}))
}
