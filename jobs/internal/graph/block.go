package graph

import (
	"iter"
	"slices"
)

// Block is a range of nodes with their edges. It gives a slot to each of its own nodes and to each
// other node at the far end of an edge, so that a job can keep a value for each in a plain slice.
type Block struct {
	// First is the block's first node, and Own that node's slot. The other own nodes follow in both.
	First, Own int
	// Nodes holds the node of each slot, in rising order. The slots from Cuts[j] up to Cuts[j+1] are nodes of block j.
	Nodes []uint32
	Cuts  []int
	// The edges of the block's i-th node are those from Starts[i] up to Starts[i+1], in the order of the input.
	Starts []int
	// Links holds the slot at each edge's far end, and Weights its weight, unless the graph has none.
	Links   []uint32
	Weights []float64
	// Out holds the summed weight of the edges that leave each own node. It is there only with Options.Incoming.
	Out []float64
	// Texts holds the last own nodes' names, which are those that are not small numbers.
	Texts textList
}

// Len is the number of the block's own nodes.
func (b *Block) Len() int { return len(b.Starts) - 1 }

// Place returns a node's place among the block's own, and whether it is one of them.
func (b *Block) Place(node uint32) (int, bool) {
	i := int(node) - b.First
	return i, uint(i) < uint(b.Len())
}

// newBlock makes block i of those that begin at starts.
func newBlock(starts []int, i int, parcels iter.Seq[parcel], withOut bool) *Block {
	own := starts[i+1] - starts[i]
	b := &Block{First: starts[i]}
	if withOut {
		b.Out = zeros[float64](own)
	}
	// The count of node k's edges goes to next[k+2]. Summed, next[k+1] is where they start, and once they are placed where they end.
	next := zeros[int](own + 2)
	var all []parcel
	var used numberSet
	weights := 0
	for p := range parcels {
		for _, near := range p.Near {
			next[near+2]++
		}
		for k, source := range p.Sources {
			b.Out[source] += p.Out[k]
		}
		for k := range p.Names.Ends {
			b.Texts.push(p.Names.name(k))
		}
		used.add(p.Far, maxNodes)
		all, weights = append(all, parcel{Near: p.Near, Far: p.Far, Weights: p.Weights}), weights+len(p.Weights)
	}
	for k := 2; k < len(next); k++ {
		next[k] += next[k-1]
	}
	slots := b.assignSlots(used, starts, own)
	b.Links, b.Weights = make([]uint32, next[own+1]), make([]float64, weights)
	for _, p := range all {
		for k, near := range p.Near {
			at := next[near+1]
			next[near+1]++
			b.Links[at] = slots.of(p.Far[k])
			if weights > 0 {
				b.Weights[at] = p.Weights[k]
			}
		}
	}
	b.Starts, b.Texts = next[:own+1], b.Texts.clone()
	return b
}

// assignSlots gives a slot to the block's own nodes and to those that its edges use.
func (b *Block) assignSlots(used numberSet, starts []int, own int) ranking {
	nodes := make([]uint32, own)
	for k := range nodes {
		nodes[k] = uint32(b.First + k)
	}
	used.add(nodes, maxNodes)
	slots := rank(used)
	b.Nodes, b.Own = slots.members(0, slots.Len), int(slots.of(uint32(b.First)))
	for _, start := range starts {
		cut, _ := slices.BinarySearch(b.Nodes, uint32(start))
		b.Cuts = append(b.Cuts, cut)
	}
	return slots
}
