package pagerank

import (
	"fmt"
	"iter"
	"math"
	"slices"

	"github.com/whorl-mr/whorl"
)

// An iteration is bound by memory, so a cached edge has only 32 bits: the low
// bits of its source, then its target's place in the block.
const (
	targetBits = 18
	sourceBits = 32 - targetBits
)

// block is a run of nodes, from First, with the edges that end in them.
type block struct {
	First, Nodes int // Nodes counts the whole graph's
	// Links holds the edges by the high bits of their sources, and then in input order.
	Links []uint32
	// Ends holds where the links with each value of those bits end.
	Ends []int
	// Weights has an entry for each link, unless the graph has none.
	Weights []float64
	// Out holds the summed weight of each node's out-edges, or 1 for those that have none, which Dangling lists.
	Out      []float64
	Dangling []uint32
}

// collect makes block i from its parcels.
func (g graph) collect(i int, parcels iter.Seq[parcel]) (block, error) {
	b := block{First: g.Starts[i], Nodes: g.Nodes.len(), Out: zeros[float64](g.Starts[i+1] - g.Starts[i])}
	next := make([]int, b.Nodes>>sourceBits+1)
	var all []parcel
	var links, weights int
	for p := range parcels {
		for _, link := range p.Links {
			next[link>>(32+sourceBits)]++
		}
		for k, source := range p.Sources {
			b.Out[source] += p.Out[k]
		}
		all, weights = append(all, parcel{Links: p.Links, Weights: p.Weights}), weights+len(p.Weights)
	}
	for high, count := range next {
		next[high], links = links, links+count
	}
	b.Links, b.Ends, b.Weights = make([]uint32, links), next, make([]float64, weights)
	for _, p := range all {
		for k, link := range p.Links {
			at := &next[link>>(32+sourceBits)]
			if b.Links[*at] = uint32(link>>32)<<targetBits | uint32(link); weights > 0 {
				b.Weights[*at] = p.Weights[k]
			}
			*at++
		}
	}
	for i, out := range b.Out {
		if out == 0 {
			b.Out[i], b.Dangling = 1, append(b.Dangling, uint32(i))
		}
	}
	return b, b.checkWeights(&g.Nodes)
}

// zeros returns n zeros. It writes them, since a fresh page that is read first faults twice.
func zeros[T any](n int) []T {
	s := make([]T, n)
	clear(s)
	return s
}

// next returns the block's ranks after one more iteration.
func (b block) next(now ranks, damping float64) []float64 {
	sums, start := zeros[float64](len(b.Out)), 0
	for high, end := range b.Ends {
		if shares := now.Shares[high<<sourceBits:]; len(b.Weights) == 0 {
			spread(sums, shares, b.Links[start:end])
		} else {
			spreadWeighted(sums, shares, b.Links[start:end], b.Weights[start:end])
		}
		start = end
	}
	base := (1 - damping + damping*now.Dangling) / float64(b.Nodes)
	for i, sum := range sums {
		sums[i] = base + damping*sum
	}
	return sums
}

// spread adds each source's share to its target's sum.
//
//go:noinline
func spread(sums, shares []float64, links []uint32) {
	for _, link := range links {
		sums[link%(1<<targetBits)] += shares[link>>targetBits]
	}
}

//go:noinline
func spreadWeighted(sums, shares []float64, links []uint32, weights []float64) {
	for i, link := range links {
		sums[link%(1<<targetBits)] += weights[i] * shares[link>>targetBits]
	}
}

// share turns the block's ranks into shares, in place, and compares them with the old ones if there are any.
func (b block) share(ranks, old []float64) update {
	var dangling, change float64
	for _, i := range b.Dangling {
		dangling += ranks[i]
	}
	for i, out := range b.Out {
		if ranks[i] /= out; old != nil {
			change += math.Abs(ranks[i]-old[i]) * out
		}
	}
	return update{[][]float64{ranks}, dangling, change}
}

// A node's summed weight must lie in this range, for its share to keep every digit.
const minOutWeight, maxOutWeight = 1e-280, 1e280

func (b block) checkWeights(nodes *numbering) (err error) {
	i := slices.IndexFunc(b.Out, func(out float64) bool { return out > maxOutWeight || out < minOutWeight })
	if i >= 0 {
		nodes.names(b.First+i, b.First+i+1, func(_ int, name []byte) {
			err = fmt.Errorf("the weights of the edges from %q add up to %g, which is not between %g and %g", name, b.Out[i], minOutWeight, maxOutWeight)
		})
	}
	return whorl.Permanent(err)
}
