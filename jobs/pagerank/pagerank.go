// Package pagerank owns the pagerank job: the rank of every node of a graph, by power iteration.
//
// Each partition has a block of nodes with the edges that end in them. A node's share is its rank
// over the weight of its out-edges, if it has any. In each round a partition is mailed the shares that its edges
// start from, adds them up to its nodes' next ranks, and mails the new shares to those that need them.
package pagerank

import (
	"cmp"
	"errors"
	"slices"
	"strconv"

	"github.com/whorl-mr/whorl"
	"github.com/whorl-mr/whorl/jobs/internal/graph"
)

// Job is the pagerank command.
var Job = whorl.NewJob("pagerank", plan).Version("1").Help(
	"Rank the nodes of a graph that is given as a list of edges.",
	`whorl pagerank links.tsv --top 10
whorl pagerank payments.csv --columns payer,payee --weights amount -o ranks
whorl pagerank friends.tsv --undirected --from alice,bob`)

type flags struct {
	Damping    float64  `default:"0.85" help:"Chance of following an edge, not jumping to any node."`
	MaxIter    int      `default:"1000" help:"Stop after this many iterations."`
	Tol        float64  `default:"1e-9" help:"Stop when the summed change of all ranks is smaller; 0 runs --max-iter iterations."`
	Weights    string   `placeholder:"COLUMN" help:"Column of the edges' weights, by number or name."`
	Undirected bool     `help:"Let each edge run both ways."`
	From       []string `placeholder:"NODE" help:"Jump only to these nodes (personalised PageRank)."`
	Top        *int     `placeholder:"N" help:"Write only the N highest ranks, highest first."`

	whorl.TableFlags `set:"columns=Give the source and the target. By default, the first two, or those that the header names so."`
}

func (f flags) check() error {
	switch {
	case !(0 <= f.Damping && f.Damping <= 1):
		return errors.New("--damping must be between 0 and 1")
	case f.MaxIter < 1:
		return errors.New("--max-iter must be at least 1")
	case !(f.Tol >= 0):
		return errors.New("--tol must not be negative")
	case f.Top != nil && *f.Top < 1:
		return errors.New("--top must be at least 1")
	case f.From != nil && len(f.From) == 0:
		return errors.New("--from must name a node")
	}
	return nil
}

// totals sums up a round.
type totals struct {
	// Dangling is the rank of the nodes with no out-edge, and Change how far all ranks moved.
	Dangling, Change float64
}

func (a totals) add(b totals) totals { return totals{a.Dangling + b.Dangling, a.Change + b.Change} }

func plan(p *whorl.Plan, f flags) error {
	if err := f.check(); err != nil {
		return err
	}
	g := graph.Load(p, graph.Options{TableFlags: f.TableFlags, Weights: f.Weights, Undirected: f.Undirected, From: f.From, Incoming: true})
	parts, dangling := whorl.NewPartitions[request, message](p, "shares", g.Blocks), whorl.NewVar(p, "dangling", 0.0)
	setNextRanks := func(ranks []float64, t *whorl.Task, part *partition) (oldShares []float64) {
		oldShares = follow(ranks, part, t.Index())
		jump(ranks, part.Static, g.Layout.Get(t), f.Damping, 1-f.Damping+float64(f.Damping*dangling.Get(t)))
		return oldShares
	}

	parts.Each(p, "subscribe", func(t *whorl.Task, part *partition) error {
		subscribe(part)
		return checkWeights(t, g, part.Static)
	})
	whorl.FoldPartitions(p, "start", parts,
		func(t *whorl.Task, part *partition) (totals, error) {
			keepRequests(part, t.Tasks())
			ranks := make([]float64, part.Static.Count)
			jump(ranks, part.Static, g.Layout.Get(t), 0, 1)
			return publish(part, ranks, nil), nil
		},
		totals.add,
		func(m *whorl.Merge, sum totals) error {
			dangling.Set(m, sum.Dangling)
			return nil
		})
	p.Loop(f.MaxIter, func() {
		whorl.FoldPartitions(p, "rank", parts,
			func(t *whorl.Task, part *partition) (totals, error) {
				ranks := spareRanks.Get().(*[]float64)
				defer spareRanks.Put(ranks)
				*ranks = slices.Grow((*ranks)[:0], part.Static.Count)[:part.Static.Count]
				oldShares := setNextRanks(*ranks, t, part)
				return publish(part, *ranks, oldShares), nil
			},
			totals.add,
			func(m *whorl.Merge, sum totals) error {
				m.Report("change", sum.Change)
				m.Converging(sum.Change, f.Tol)
				if sum.Change >= f.Tol && m.Round() < f.MaxIter-1 {
					dangling.Set(m, sum.Dangling)
					return nil
				}
				// Shares have lost the ranks' last bit, so the output makes this iteration's ranks again.
				parts.Revert(m)
				m.Break()
				if sum.Change >= f.Tol && f.Tol > 0 {
					m.Notef("the ranks still changed by %.3g after %d iterations; raise --max-iter to reach --tol", sum.Change, f.MaxIter)
				}
				return nil
			})
	})

	rows := whorl.FromPartitions(p, "write", parts, func(t *whorl.Task, part *partition, emit func(row)) error {
		ranks, names := make([]float64, part.Static.Count), g.Names(t, part.Static)
		setNextRanks(ranks, t, part)
		for i, value := range ranks {
			emit(row{Key: names.At(i), Value: rank(value)})
		}
		return nil
	})
	if f.Top != nil {
		rows = whorl.Top(p, "top", rows, *f.Top, func(a, b row) int { return cmp.Compare(b.Value, a.Value) })
	}
	whorl.Write(p, rows, whorl.Headings(func(t *whorl.Task) []whorl.Heading {
		return []whorl.Heading{g.Heading(t, "node"), whorl.HeadingOf[float64]("rank")}
	}))
	return nil
}

type row = whorl.Pair[string, rank]

// rank is a number that plain output writes with an exponent if it is small, as most are.
type rank float64

func (r rank) MarshalText() ([]byte, error) { return r.AppendText(nil) }

func (r rank) AppendText(buf []byte) ([]byte, error) {
	return strconv.AppendFloat(buf, float64(r), 'g', -1, 64), nil
}
