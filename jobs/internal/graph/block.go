package graph

import "iter"

// Block is a range of nodes with their edges. It gives a slot to each of its own nodes and to each
// other node at the far end of an edge, so that a job can keep a value for each in a plain slice.
// Slots are in the order of their nodes.
type Block struct {
	// The block's own nodes are Count from First on. They have the slots from Own on.
	First, Count, Own int
	// Slots is their number, and Peers says which nodes of each block have them, this one included.
	Slots int
	Peers []Peer
	// Links has an entry for each edge, and Weights too unless the graph has none. Those from Starts[i] up to
	// Starts[i+1] are the edges of the i-th own node, and each link is its target's slot. For incoming edges see Spread.
	Starts  []int
	Links   []uint32
	Weights []float64
	// Out holds the summed weight of the edges that leave each own node, or 1 where that
	// is 0. Dangling lists the places of the latter. Both are there only with Options.Incoming.
	Out      []float64
	Dangling []uint32
	// Texts holds the last own nodes' names, which are those that are not small numbers.
	Texts textList
}

// Peer describes the slots that a block gives to the nodes of one block: Count from Slot on.
type Peer struct {
	Slot, Count int
	// First is that block's first node.
	First int
	// Places holds the place in that block of each slot's node. It is empty if all its nodes have slots.
	Places []uint32
}

// Place returns the place of a slot's node in its block.
func (p *Peer) Place(slot int) uint32 {
	if len(p.Places) == 0 {
		return uint32(slot - p.Slot)
	}
	return p.Places[slot-p.Slot]
}

// Place returns a node's place among the block's own, and whether it is one of them.
func (b *Block) Place(node uint32) (int, bool) {
	i := int(node) - b.First
	return i, uint(i) < uint(b.Count)
}

// Nodes returns the node of each slot.
func (b *Block) Nodes() []uint32 {
	nodes := make([]uint32, b.Slots)
	for _, p := range b.Peers {
		for slot := p.Slot; slot < p.Slot+p.Count; slot++ {
			nodes[slot] = uint32(p.First) + p.Place(slot)
		}
	}
	return nodes
}

// A block whose edges reach one in so many of another's nodes gives slots to them all, which needs no list.
// A slot for outgoing edges costs a task memory, whereas the values for incoming edges only pass through it.
const allFromOutgoing, allFromIncoming = 4, 8

// newBlock makes block i of those that begin at starts.
func newBlock(starts []int, i int, parcels iter.Seq[parcel], incoming bool) *Block {
	b := &Block{First: starts[i], Count: starts[i+1] - starts[i]}
	var all []parcel
	var used numberSet
	var edges, weights int
	if incoming {
		b.Out = zeros[float64](b.Count)
	}
	for p := range parcels {
		for k := range p.Names.Ends {
			b.Texts.push(p.Names.name(k))
		}
		used.add(p.Far, maxNodes)
		for k, weight := range p.Out {
			b.Out[p.Sources[k]] += weight
		}
		p.Names, p.Out = textList{}, nil // all parcels are held at once, so keep only their edges
		if incoming {
			p.Sources = nil
		}
		all = append(all, p)
		edges += len(p.Far)
		weights += len(p.Weights)
	}
	b.Links, b.Weights, b.Texts = make([]uint32, edges), make([]float64, weights), b.Texts.clone()

	allFrom, arrange := allFromOutgoing, b.arrangeBySource
	if incoming {
		allFrom, arrange = allFromIncoming, b.arrangeInTiles
	}
	used.addRange(b.First, b.First+b.Count)
	slots := b.assignSlots(used, starts, allFrom)
	b.Own = b.Peers[i].Slot
	for _, p := range all {
		slots.replace(p.Far)
	}
	arrange(all)
	return b
}

// assignSlots sets Peers and Slots from the nodes in use, and returns the slot of each node.
func (b *Block) assignSlots(used numberSet, starts []int, allFrom int) ranking {
	for j, first := range starts[:len(starts)-1] {
		end := starts[j+1]
		p := Peer{Slot: b.Slots, Count: used.count(first, end), First: first}
		if p.Count*allFrom >= end-first {
			p.Count = end - first
			used.addRange(first, end)
		} else {
			p.Places = used.offsets(first, end)
		}
		b.Peers = append(b.Peers, p)
		b.Slots += p.Count
	}
	return rank(used)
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
