package graph

import "iter"

// Following incoming edges is bound by memory, so they are grouped in tiles: by the high bits of the source's slot
// and of the target's place. A link then needs only the low bits of both, and a tile's values fit the processor's cache.
const (
	targetBits = 18
	sourceBits = 32 - targetBits
)

// tileSources is the number of slots that a tile's edges start from.
const tileSources = 1 << sourceBits

// strips is the number of tiles that have the same sources.
func (b *Block) strips() int { return b.Count>>targetBits + 1 }

func (b *Block) arrangeInTiles(parcels []parcel) {
	strips := b.strips()
	tile := func(slot, target uint32) int { return int(slot>>sourceBits)*strips + int(target>>targetBits) }
	next := make([]int, (b.Slots>>sourceBits+1)*strips)
	for _, p := range parcels {
		for k, slot := range p.Far {
			next[tile(slot, p.Targets[k])]++
		}
	}
	b.setStarts(next)
	b.listDangling()
	for _, p := range parcels {
		for k, slot := range p.Far {
			at := &next[tile(slot, p.Targets[k])]
			b.Links[*at] = slot<<targetBits | p.Targets[k]%(1<<targetBits)
			if len(p.Weights) > 0 {
				b.Weights[*at] = p.Weights[k]
			}
			*at++
		}
	}
}

func (b *Block) listDangling() {
	for i, out := range b.Out {
		if out == 0 {
			b.Out[i], b.Dangling = 1, append(b.Dangling, uint32(i))
		}
	}
}

// Spread adds to the sum of each own node, for each edge that ends there, its weight times the value of its source.
// Values yields those of all slots in order, in pieces of any size. The block must be loaded with Options.Incoming.
func (b *Block) Spread(sums []float64, values iter.Seq[[]float64]) {
	tile := 0
	addTiles := func(values []float64) {
		for strip := range b.strips() {
			start, end, to := b.Starts[tile], b.Starts[tile+1], sums[strip<<targetBits:]
			if len(b.Weights) == 0 {
				spread(to, values, b.Links[start:end])
			} else {
				spreadWeighted(to, values, b.Links[start:end], b.Weights[start:end])
			}
			tile++
		}
	}
	joined := make([]float64, 0, min(tileSources, b.Slots)) // a tile's values, if they come in several pieces
	for piece := range values {
		for len(piece) > 0 {
			n := min(tileSources-len(joined), len(piece))
			if n == tileSources {
				addTiles(piece[:n])
			} else {
				joined = append(joined, piece[:n]...)
			}
			if len(joined) == tileSources {
				addTiles(joined)
				joined = joined[:0]
			}
			piece = piece[n:]
		}
	}
	addTiles(joined)
}

// spread is not inlined, so that its loop has the registers to itself.
//
//go:noinline
func spread(sums, values []float64, links []uint32) {
	for ; len(links) >= 8; links = links[8:] { // the loads of eight edges can wait for memory together
		a, b, c, d, e, f, g, h := links[0], links[1], links[2], links[3], links[4], links[5], links[6], links[7]
		va, vb, vc, vd := values[a>>targetBits], values[b>>targetBits], values[c>>targetBits], values[d>>targetBits]
		ve, vf, vg, vh := values[e>>targetBits], values[f>>targetBits], values[g>>targetBits], values[h>>targetBits]
		sums[a%(1<<targetBits)] += va
		sums[b%(1<<targetBits)] += vb
		sums[c%(1<<targetBits)] += vc
		sums[d%(1<<targetBits)] += vd
		sums[e%(1<<targetBits)] += ve
		sums[f%(1<<targetBits)] += vf
		sums[g%(1<<targetBits)] += vg
		sums[h%(1<<targetBits)] += vh
	}
	for _, link := range links {
		sums[link%(1<<targetBits)] += values[link>>targetBits]
	}
}

//go:noinline
func spreadWeighted(sums, values []float64, links []uint32, weights []float64) {
	for i, link := range links {
		sums[link%(1<<targetBits)] += float64(weights[i] * values[link>>targetBits]) // rounded, so that no processor fuses the two
	}
}
