package graph

import (
	"math/bits"

	"github.com/whorl-mr/whorl"
)

// parcelSize is the most edges, sources or names in a parcel.
const parcelSize = 1 << 12

// parcel is some of what one split sends a block.
type parcel struct {
	// Each edge has one end in the block, whose place there Near holds, and the other at the node in Far.
	Near, Far []uint32
	Weights   []float64
	// Sources holds places in the block, and Out a part of the weight that leaves each.
	Sources []uint32
	Out     []float64
	// Names continues the block's names that are text.
	Names textList
}

// tokenNodes turns the tokens of one split into nodes.
type tokenNodes struct {
	numbers ranking
	texts   []uint32
}

// appendNodes appends the node of each token, with its mark.
func (n tokenNodes) appendNodes(to, tokens []uint32) []uint32 {
	for _, marked := range tokens {
		if mark, token := marked&sourceMark, marked&^sourceMark; token >= textToken {
			to = append(to, mark|n.texts[token-textToken])
		} else {
			to = append(to, mark|n.numbers.of(token))
		}
	}
	return to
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
	*p = parcel{p.Near[:0], p.Far[:0], p.Weights[:0], p.Sources[:0], p.Out[:0], textList{p.Names.Bytes[:0], p.Names.Ends[:0]}}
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
	for _, batch := range s.Batches {
		nodes = r.appendNodes(nodes[:0], batch.Tokens)
		r.routeEdges(nodes, batch.Weights, incoming)
	}
	for b, last := range r.parcels {
		if len(last.Near)+len(last.Out)+len(last.Names.Ends) > 0 {
			r.send(b)
		}
	}
}

// routeEdges sends a batch whose tokens have become nodes.
func (r *router) routeEdges(nodes []uint32, weights []float64, incoming bool) {
	for len(nodes) > 0 {
		source, out := nodes[0]-sourceMark, 0.0
		home, offset := r.place(source)
		for nodes = nodes[1:]; len(nodes) > 0 && nodes[0] < sourceMark; nodes = nodes[1:] {
			b, near, far := home, offset, nodes[0]
			if incoming {
				b, near = r.place(far)
				far = source
			}
			to, weight := &r.parcels[b], 1.0
			if len(weights) > 0 {
				weight, weights = weights[0], weights[1:]
				to.Weights = append(to.Weights, weight)
			}
			out += weight
			to.Near, to.Far = append(to.Near, near), append(to.Far, far)
			if len(to.Near) == parcelSize {
				r.send(b)
			}
		}
		if to := &r.parcels[home]; incoming {
			to.Sources, to.Out = append(to.Sources, offset), append(to.Out, out)
			if len(to.Out) == parcelSize {
				r.send(home)
			}
		}
	}
}
