package pagerank

import (
	"errors"
	"fmt"
	"iter"
	"math/bits"
	"slices"
	"sort"

	"github.com/whorl-mr/whorl"
)

// graph numbers the nodes and divides them into blocks.
type graph struct {
	Nodes numbering
	// Starts holds each block's first node, and then the number of nodes.
	Starts []int
}

// readGraph adds the steps that number the nodes and bring each block its edges.
func readGraph(p *whorl.Plan, f flags) (whorl.Var[graph], whorl.Splits[block]) {
	rows := whorl.Edges(p, f.TableFlags, whorl.Weights(f.Weights))
	parts := whorl.Parse(p, "edges", rows, func(_ *whorl.Task, rows iter.Seq[whorl.Edge]) (*part, error) {
		p, err := readPart(rows, f.Weights != "")
		return p, whorl.Permanent(err)
	})
	g := whorl.NewVar(p, "graph", graph{})
	whorl.Fold(p, "nodes", parts, censusOf, census.add, func(m *whorl.Merge, c census) error {
		nodes := number(c.Nodes)
		if c.Edges == 0 {
			return whorl.Permanent(errors.New("the input holds no edges"))
		} else if nodes.len() > maxNodes {
			return whorl.Permanent(fmt.Errorf("the graph has over %d nodes", maxNodes))
		}
		m.Notef("the graph has %d nodes and %d directed edges", nodes.len(), c.Edges)
		g.Set(m, graph{Nodes: nodes, Starts: divide(&nodes, c)})
		return nil
	})
	sent := whorl.FromSplits(p, "route", parts, func(t *whorl.Task, in *part, emit func(whorl.Pair[int, parcel])) error {
		g.Get(t).route(in, emit)
		return nil
	})
	received := whorl.Exchange(p, "exchange", sent, func(t *whorl.Task) int { return len(g.Get(t).Starts) - 1 })
	return g, whorl.Parse(p, "blocks", received, func(t *whorl.Task, parcels iter.Seq[parcel]) (block, error) {
		return g.Get(t).collect(t.Index(), parcels)
	})
}

// Work is counted in edges. These costs keep a block's nodes within targetBits.
const (
	nodeCost  = 5
	blockCost = 1 << 20
)

// divide cuts the nodes into blocks of about equal work.
func divide(nodes *numbering, c census) []int {
	n := nodes.len()
	targets := make([]int, len(c.Sample))
	for i, name := range c.Sample {
		targets[i] = int(nodes.of(name))
	}
	slices.Sort(targets)
	unsampled := float64(c.Edges - len(targets)*sampleEvery)
	costBelow := func(node int) float64 {
		return float64(node*nodeCost+sort.SearchInts(targets, node)*sampleEvery) + unsampled*float64(node)/float64(n)
	}
	blocks := int(costBelow(n))/blockCost + 1
	if blocks > 1 {
		blocks += blocks % 2
	}
	starts := make([]int, blocks+1)
	for b := range starts {
		starts[b] = sort.Search(n, func(node int) bool { return costBelow(node) >= costBelow(n)*float64(b)/float64(blocks) })
	}
	starts[blocks] = n
	return slices.Compact(starts)
}

// parcelSize is the most edges, or sources, in a parcel.
const parcelSize = 1 << 12

// parcel is what one part sends a block.
type parcel struct {
	// Links holds each edge's source in the high half, and its target's place in the block in the low.
	Links   []uint64
	Weights []float64
	// Sources holds nodes of the block, and Out a part of the weight that leaves each.
	Sources []uint32
	Out     []float64
}

// route sends each edge to the block of its target, and its weight to that of its source.
func (g graph) route(p *part, emit func(whorl.Pair[int, parcel])) {
	r := newRouter(&g, &p.Nodes)
	parcels := make([]parcel, len(g.Starts)-1)
	send := func(b int) {
		to := &parcels[b]
		emit(whorl.Pair[int, parcel]{Key: b, Value: *to})
		*to = parcel{to.Links[:0], to.Weights[:0], to.Sources[:0], to.Out[:0]}
	}
	var nodes []uint32
	for _, batch := range p.Edges {
		nodes = r.nodes(nodes[:0], batch.Tokens)
		for rest, weights := nodes, batch.Weights; len(rest) > 0; {
			source, out := rest[0]-sourceMark, 0.0
			for rest = rest[1:]; len(rest) > 0 && rest[0] < sourceMark; rest = rest[1:] {
				b, target := r.place(rest[0])
				to, weight := &parcels[b], 1.0
				if len(weights) > 0 {
					weight, weights = weights[0], weights[1:]
					to.Weights = append(to.Weights, weight)
				}
				out += weight
				if to.Links = append(to.Links, uint64(source)<<32|uint64(target)); len(to.Links) == parcelSize {
					send(b)
				}
			}
			b, offset := r.place(source)
			to := &parcels[b]
			if to.Sources, to.Out = append(to.Sources, offset), append(to.Out, out); len(to.Out) == parcelSize {
				send(b)
			}
		}
	}
	for b, last := range parcels {
		if len(last.Links)+len(last.Out) > 0 {
			send(b)
		}
	}
}

// router finds the nodes of one part, and their blocks.
type router struct {
	*graph
	texts []uint32 // each text token's place among all texts
	// coarse holds the block of every node whose low bits, shift of them, are 0.
	coarse []int32
	shift  int
}

func newRouter(g *graph, local *nodeSet) *router {
	r := &router{graph: g, texts: g.Nodes.Set.Texts.addSet(&local.Texts)}
	r.shift = bits.Len(uint(g.Nodes.len() / len(g.Starts) / 256))
	for node, b := 0, 0; node < g.Nodes.len(); node += 1 << r.shift {
		for node >= g.Starts[b+1] {
			b++
		}
		r.coarse = append(r.coarse, int32(b))
	}
	return r
}

// nodes appends the node of each token, with its mark.
func (r *router) nodes(to, tokens []uint32) []uint32 {
	for _, marked := range tokens {
		if mark, token := marked&sourceMark, marked&^sourceMark; token >= textToken {
			to = append(to, mark|(uint32(r.Nodes.Small)+r.texts[token-textToken]))
		} else {
			to = append(to, mark|r.Nodes.ofNumber(token))
		}
	}
	return to
}

// place returns a node's block, and its number within that.
func (r *router) place(node uint32) (b int, offset uint32) {
	for b = int(r.coarse[node>>(r.shift&31)]); int(node) >= r.Starts[b+1]; {
		b++
	}
	return b, node - uint32(r.Starts[b])
}
