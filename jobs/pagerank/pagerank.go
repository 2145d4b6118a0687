// Package pagerank owns the pagerank job: the rank of every node of a directed
// graph, by power iteration.
//
// A first pass numbers the nodes. The edges are then exchanged once, so that
// each block of nodes has the edges that end in it, and the blocks are cached.
// An iteration is a fold with no shuffle: each block reads what every node gives
// along its edges, a variable, and returns what its own nodes give next.
package pagerank

import (
	"errors"
	"slices"
	"strconv"

	"github.com/whorl-mr/whorl"
)

// Job is the pagerank command.
var Job = whorl.NewJob("pagerank", plan).Version("1").Help(
	"Rank the nodes of a graph that is given as a list of edges.",
	`whorl pagerank links.tsv
whorl pagerank payments.csv --columns payer,payee --weights amount -o ranks
whorl pagerank links.tsv --max-iter 20 --tol 0`)

type flags struct {
	Damping float64 `default:"0.85" help:"Chance of following an edge, not jumping to any node."`
	MaxIter int     `default:"1000" help:"Stop after this many iterations."`
	Tol     float64 `default:"1e-9" help:"Stop when the summed change of all ranks is smaller; 0 runs --max-iter iterations."`
	Weights string  `placeholder:"COLUMN" help:"Column of the edges' weights, by number or name."`
	whorl.TableFlags
}

func (f flags) check() error {
	switch {
	case !(0 <= f.Damping && f.Damping <= 1):
		return errors.New("--damping must be between 0 and 1")
	case f.MaxIter < 1:
		return errors.New("--max-iter must be at least 1")
	case !(f.Tol >= 0):
		return errors.New("--tol must not be negative")
	}
	return nil
}

// ranks is the state between iterations.
type ranks struct {
	// Shares holds each node's rank over the weight of its out-edges, or its rank if it has none.
	Shares []float64
	// Dangling is the summed rank of the nodes with no out-edge.
	Dangling float64
}

// update is the next ranks of some consecutive blocks.
type update struct {
	Shares           [][]float64
	Dangling, Change float64
}

func (u update) add(next update) update {
	return update{append(u.Shares, next.Shares...), u.Dangling + next.Dangling, u.Change + next.Change}
}

func (u update) ranks() ranks { return ranks{slices.Concat(u.Shares...), u.Dangling} }

func plan(p *whorl.Plan, f flags) error {
	if err := f.check(); err != nil {
		return err
	}
	graph, blocks := readGraph(p, f)
	current := whorl.NewVar(p, "ranks", ranks{})
	whorl.Fold(p, "start", blocks,
		func(_ *whorl.Task, b block) (update, error) {
			return b.share(slices.Repeat([]float64{1 / float64(b.Nodes)}, len(b.Out)), nil), nil
		},
		update.add,
		func(m *whorl.Merge, u update) error {
			current.Set(m, u.ranks())
			return nil
		})
	p.Loop(f.MaxIter, func() {
		whorl.Fold(p, "rank", blocks,
			func(t *whorl.Task, b block) (update, error) {
				now := current.Get(t)
				return b.share(b.next(now, f.Damping), now.Shares[b.First:]), nil
			},
			update.add,
			func(m *whorl.Merge, u update) error {
				m.Report("change", u.Change)
				if u.Change >= f.Tol && m.Round() < f.MaxIter-1 {
					current.Set(m, u.ranks())
					return nil
				}
				// Shares have lost the ranks' last bit, so the output makes this iteration's ranks again.
				m.Break()
				if u.Change >= f.Tol && f.Tol > 0 {
					m.Notef("the ranks still changed by %.3g after %d iterations; raise --max-iter to reach --tol", u.Change, f.MaxIter)
				}
				return nil
			})
	})
	rows := whorl.FromSplits(p, "write", blocks, func(t *whorl.Task, b block, emit func(whorl.Pair[string, rank])) error {
		nodes, final := graph.Get(t).Nodes, b.next(current.Get(t), f.Damping)
		nodes.names(b.First, b.First+len(final), func(node int, name []byte) {
			emit(whorl.Pair[string, rank]{Key: string(name), Value: rank(final[node-b.First])})
		})
		return nil
	})
	whorl.Write(p, rows, whorl.Headings(func(t *whorl.Task) []whorl.Heading {
		nodes := graph.Get(t).Nodes
		return []whorl.Heading{nodes.heading("node"), whorl.HeadingOf[float64]("rank")}
	}))
	return nil
}

// rank is a number that plain output writes with an exponent if it is small, as most are.
type rank float64

func (r rank) MarshalText() ([]byte, error) { return r.AppendText(nil) }

func (r rank) AppendText(buf []byte) ([]byte, error) {
	return strconv.AppendFloat(buf, float64(r), 'g', -1, 64), nil
}
