// Package paths owns the paths job: the distance from some nodes to every node that they reach.
//
// Each partition has a block of nodes with the edges that start in them, and mail offers it distances for those nodes.
// A round expands each node whose best offer is below its distance so far: it takes the offer, and makes
// offers along the node's edges. The job ends when no offers are left.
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

// leastWork is about how many nodes a round should expand to be worth its commit. With far fewer, none waits.
const leastWork = 1024

// pace limits the work of each partition in a round.
type pace struct {
	// Bound is the distance beyond which nodes wait.
	Bound float64
	// OneLevel says that edges have no weights and no offer is below Bound, so all new offers are for Bound + 1.
	OneLevel bool
	// Least is the number of nodes up to which a partition goes on to the nodes that it has just reached.
	Least int
}

// tally sums up a round.
type tally struct {
	// Partitions counts those that ran, and Expanded and Waiting their nodes.
	Partitions, Expanded, Waiting int
	// Mailed counts the offers that were mailed. Sum adds up their distances, and Nearest is the least.
	Mailed       int
	Sum, Nearest float64
}

func (a tally) add(b tally) tally {
	return tally{
		a.Partitions + b.Partitions, a.Expanded + b.Expanded, a.Waiting + b.Waiting,
		a.Mailed + b.Mailed, a.Sum + b.Sum, min(a.Nearest, b.Nearest),
	}
}

// nextPace lets far nodes wait. Their distances are the likeliest to fall again, which would waste their expansion.
// Without weights it lets all but the nearest wait, as a breadth-first search does, and so wastes none.
func (a tally) nextPace(weighted bool) pace {
	least := leastWork / a.Partitions
	// A node that waits is mailed again, which at some point costs more than expanding it twice.
	tooManyWait := a.Expanded <= a.Waiting/8 && (weighted || a.Waiting > 16*leastWork)
	switch {
	case tooManyWait || a.Mailed < leastWork/16:
		return pace{Bound: math.Inf(1), Least: least}
	case weighted:
		return pace{Bound: a.Sum / float64(a.Mailed), Least: least}
	default:
		return pace{Bound: a.Nearest, OneLevel: true}
	}
}

func plan(p *whorl.Plan, f flags) error {
	if len(f.From) == 0 {
		return errors.New("--from must name a node")
	}
	g := graph.Load(p, graph.Options{TableFlags: f.TableFlags, Weights: f.Weights, Undirected: f.Undirected, From: f.From})
	parts, limits := whorl.NewPartitions[float64, offers](p, "distances", g.Blocks), whorl.NewVar(p, "pace", pace{})
	parts.Each(p, "start", func(t *whorl.Task, part *partition) error {
		for _, node := range g.Layout.Get(t).From {
			if place, own := part.Static.Place(node); own {
				part.Send(offers{Places: []uint32{uint32(place)}, Distances: []float64{0}}, t.Index())
			}
		}
		return nil
	})
	parts.WhileMail(p, func() {
		whorl.FoldPartitions(p, "search", parts,
			func(t *whorl.Task, part *partition) (tally, error) {
				return searchRound(part, t.Index(), limits.Get(t)), nil
			},
			tally.add,
			func(m *whorl.Merge, sum tally) error {
				m.Report("expanded", float64(sum.Expanded))
				limits.Set(m, sum.nextPace(f.Weights != ""))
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

var errTooFar = whorl.Permanent(errors.New("the weights along a path add up to more than the largest number, 1.8e308; scale them down"))

func write[D int64 | float64](p *whorl.Plan, g *graph.Graph, parts *whorl.Partitions[*graph.Block, float64, offers]) {
	rows := whorl.FromPartitions(p, "write", parts, func(t *whorl.Task, part *partition, emit func(whorl.Pair[string, D])) error {
		if len(part.State()) == 0 {
			return nil
		}
		names := g.Names(t, part.Static)
		for i, distance := range part.State() {
			switch distance {
			case unreached:
			case tooFar:
				return errTooFar
			default:
				emit(whorl.Pair[string, D]{Key: names.At(i), Value: D(distance)})
			}
		}
		return nil
	})
	whorl.Write(p, rows, whorl.Headings(func(t *whorl.Task) []whorl.Heading {
		return []whorl.Heading{g.Heading(t, "node"), whorl.HeadingOf[D]("distance")}
	}))
}
