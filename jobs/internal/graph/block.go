package graph

import (
	"iter"
	"slices"
)

// Block is a range of nodes with their edges. It gives a slot to each of its own nodes and to each
// other node at the far end of an edge, so that a job can keep a value for each in a plain slice.
type Block struct {
	// The block's own nodes are Count from First on. They have the slots from Own on.
	First, Count, Own int
	// Nodes holds the node of each slot, in rising order. The slots from Cuts[j] up to Cuts[j+1] are nodes of block j.
	Nodes []uint32
	Cuts  []int
	// Links has an entry for each edge, and Weights too unless the graph has none. Those from Starts[i] up to
	// Starts[i+1] are the edges of the i-th own node, and each link is its target's slot. For incoming edges see Spread.
	Starts  []int
	Links   []uint32
	Weights []float64
	// Out holds the summed weight of the edges that leave each own node. It is there only with Options.Incoming.
	Out []float64
	// Texts holds the last own nodes' names, which are those that are not small numbers.
	Texts textList
}

// Place returns a node's place among the block's own, and whether it is one of them.
func (b *Block) Place(node uint32) (int, bool) {
	i := int(node) - b.First
	return i, uint(i) < uint(b.Count)
}

// newBlock makes block i of those that begin at starts.
func newBlock(starts []int, i int, parcels iter.Seq[parcel], incoming bool) *Block {
	b := &Block{First: starts[i], Count: starts[i+1] - starts[i]}
	var all []parcel
	var used numberSet
	var edges, weights int
	for p := range parcels {
		for k := range p.Names.Ends {
			b.Texts.push(p.Names.name(k))
		}
		used.add(p.Far, maxNodes)
		p.Names = textList{}
		all, edges, weights = append(all, p), edges+len(p.Far), weights+len(p.Weights)
	}
	slots := b.assignSlots(used, starts)
	for _, p := range all {
		for k, node := range p.Far {
			p.Far[k] = slots.of(node)
		}
	}
	b.Links, b.Weights, b.Texts = make([]uint32, edges), make([]float64, weights), b.Texts.clone()
	if incoming {
		b.arrangeInTiles(all)
	} else {
		b.arrangeBySource(all)
	}
	return b
}

// assignSlots gives a slot to the block's own nodes and to those that its edges use.
func (b *Block) assignSlots(used numberSet, starts []int) ranking {
	nodes := make([]uint32, b.Count)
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

// setStarts sets Starts from the size of each group of edges, and turns those sizes into the starts as well.
func (b *Block) setStarts(sizes []int) {
	b.Starts = make([]int, len(sizes)+1)
	for i, size := range sizes {
		sizes[i], b.Starts[i+1] = b.Starts[i], b.Starts[i]+size
	}
}

func (b *Block) arrangeBySource(parcels []parcel) {
	next := zeros[int](b.Count)
	for _, p := range parcels {
		for k, source := range p.Sources {
			next[source] += int(p.Runs[k])
		}
	}
	b.setStarts(next)
	for _, p := range parcels {
		start := 0
		for k, source := range p.Sources {
			end := start + int(p.Runs[k])
			copy(b.Links[next[source]:], p.Far[start:end])
			if len(p.Weights) > 0 {
				copy(b.Weights[next[source]:], p.Weights[start:end])
			}
			next[source], start = next[source]+end-start, end
		}
	}
}
