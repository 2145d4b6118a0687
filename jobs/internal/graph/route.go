package graph

import (
	"math/bits"
	"slices"

	"github.com/whorl-mr/whorl"
)

// parcelSize is about the most edges, sources or names in a parcel.
const parcelSize = 1 << 12

// parcel is some of what one split sends a block.
type parcel struct {
	// Far holds the node at the far end of each edge, and Weights its weight.
	Far     []uint32
	Weights []float64
	// Sources holds places in the block at which edges start. With outgoing edges, Runs counts those in Far that are each one's.
	Sources, Runs []uint32
	// With incoming edges, Out holds a part of the weight that leaves each source, and Targets each edge's place in the block.
	Out     []float64
	Targets []uint32
	// Names continues the block's names that are text.
	Names textList
}

// Records counts the edges.
func (p parcel) Records() int { return len(p.Far) }

// tokenNodes turns the tokens of one split into nodes.
type tokenNodes struct {
	numbers ranking
	texts   []uint32
}

// replace turns each token into its node, and keeps its mark.
func (n tokenNodes) replace(tokens []uint32) {
	if len(n.texts) == 0 {
		n.numbers.replace(tokens)
		return
	}
	for i, marked := range tokens {
		if mark, token := marked&sourceMark, marked&^sourceMark; token >= textToken {
			tokens[i] = mark | n.texts[token-textToken]
		} else {
			tokens[i] = mark | n.numbers.of(token)
		}
	}
}

// router sends the edges and names of one split to their blocks.
type router struct {
	Layout
	tokenNodes
	// coarse holds the block of every node whose low bits, shift of them, are 0.
	coarse []int32
	shift  int

	parcels []parcel
	emit    func(whorl.Pair[int, parcel])
}

func newRouter(l Layout, numbers ranking, texts []uint32, emit func(whorl.Pair[int, parcel])) *router {
	r := &router{Layout: l, tokenNodes: tokenNodes{numbers, texts}, parcels: make([]parcel, len(l.Starts)-1), emit: emit}
	r.shift = bits.Len(uint(l.Nodes / len(l.Starts) / 256))
	for node, b := 0, 0; node < l.Nodes; node += 1 << r.shift {
		for node >= l.Starts[b+1] {
			b++
		}
		r.coarse = append(r.coarse, int32(b))
	}
	return r
}

// place returns a node's block, and its place within that.
func (r *router) place(node uint32) (b int, offset uint32) {
	for b = int(r.coarse[node>>(r.shift&31)]); int(node) >= r.Starts[b+1]; {
		b++
	}
	return b, node - uint32(r.Starts[b])
}

func (r *router) send(b int) {
	p := &r.parcels[b]
	r.emit(whorl.Pair[int, parcel]{Key: b, Value: *p})
	*p = parcel{p.Far[:0], p.Weights[:0], p.Sources[:0], p.Runs[:0], p.Out[:0], p.Targets[:0], textList{p.Names.Bytes[:0], p.Names.Ends[:0]}}
}

// route sends all that split i holds. Incoming is as in Options.
func (r *router) route(i int, s *split, incoming bool) {
	for place, node := range r.texts {
		if int(node) < r.TextStarts[i] { // an earlier split sends this name
			continue
		}
		b, _ := r.place(node)
		names := &r.parcels[b].Names
		names.push(s.Texts.name(place))
		if len(names.Ends) == parcelSize {
			r.send(b)
		}
	}
	var nodes []uint32
	var blocks []int
	for _, batch := range s.Batches {
		nodes = append(nodes[:0], batch.Tokens...)
		r.replace(nodes)
		if incoming { // looked up in a pass of their own, so that the stores into parcels need not wait for them
			blocks = slices.Grow(blocks[:0], len(nodes))[:len(nodes)]
			for k, node := range nodes {
				blocks[k], _ = r.place(node &^ sourceMark)
			}
		}
		for rest, weights := nodes, batch.Weights; len(rest) > 0; {
			end := 1
			for end < len(rest) && rest[end] < sourceMark {
				end++
			}
			weighted := min(end-1, len(weights))
			if incoming {
				r.sendToTargets(rest[0]-sourceMark, rest[1:end], blocks[len(nodes)-len(rest)+1:], weights[:weighted])
			} else {
				r.sendToSource(rest[0]-sourceMark, rest[1:end], weights[:weighted])
			}
			rest, weights = rest[end:], weights[weighted:]
		}
	}
	for b, last := range r.parcels {
		if len(last.Far)+len(last.Sources)+len(last.Names.Ends) > 0 {
			r.send(b)
		}
	}
}

// sendToSource sends some edges of one source to its block.
func (r *router) sendToSource(source uint32, targets []uint32, weights []float64) {
	b, place := r.place(source)
	to := &r.parcels[b]
	to.Sources, to.Runs = append(to.Sources, place), append(to.Runs, uint32(len(targets)))
	to.Far, to.Weights = append(to.Far, targets...), append(to.Weights, weights...)
	if len(to.Far)+len(to.Sources) >= parcelSize {
		r.send(b)
	}
}

// sendToTargets sends some edges of one source to their targets' blocks, and their summed weight to the source's.
func (r *router) sendToTargets(source uint32, targets []uint32, blocks []int, weights []float64) {
	var out float64
	for k, target := range targets {
		b := blocks[k]
		to, weight := &r.parcels[b], 1.0
		if len(weights) > 0 {
			weight = weights[k]
			to.Weights = append(to.Weights, weight)
		}
		out += weight
		to.Far, to.Targets = append(to.Far, source), append(to.Targets, target-uint32(r.Starts[b]))
		if len(to.Far) == parcelSize {
			r.send(b)
		}
	}
	b, place := r.place(source)
	to := &r.parcels[b]
	to.Sources, to.Out = append(to.Sources, place), append(to.Out, out)
	if len(to.Sources) == parcelSize {
		r.send(b)
	}
}
