package graph

// Following incoming edges is bound by memory, so they are grouped in tiles: by the high bits of the source's slot
// and of the target's place. A link then needs only the low bits of both, and a tile's values fit the processor's cache.
const (
	targetBits = 18
	sourceBits = 32 - targetBits
)

// tilesAcross is the number of tiles that have the same targets.
func (b *Block) tilesAcross() int { return len(b.Nodes)>>sourceBits + 1 }

func (b *Block) arrangeInTiles(parcels []parcel) {
	across := b.tilesAcross()
	next := make([]int, (b.Count>>targetBits+1)*across)
	b.Out = zeros[float64](b.Count)
	for _, p := range parcels {
		for k, slot := range p.Far {
			next[int(p.Targets[k]>>targetBits)*across+int(slot>>sourceBits)]++
		}
		for k, source := range p.Sources {
			b.Out[source] += p.Out[k]
		}
	}
	b.setStarts(next)
	for _, p := range parcels {
		for k, slot := range p.Far {
			at := &next[int(p.Targets[k]>>targetBits)*across+int(slot>>sourceBits)]
			b.Links[*at] = slot<<targetBits | p.Targets[k]%(1<<targetBits)
			if len(p.Weights) > 0 {
				b.Weights[*at] = p.Weights[k]
			}
			*at++
		}
	}
}

// Spread returns, for each own node, the sum over its edges of their weights times the values
// of their sources' slots. It is for a block that was loaded with Options.Incoming.
func (b *Block) Spread(values []float64) []float64 {
	sums, across := zeros[float64](b.Count), b.tilesAcross()
	for tile, end := range b.Starts[1:] {
		start, to, from := b.Starts[tile], sums[tile/across<<targetBits:], values[tile%across<<sourceBits:]
		if len(b.Weights) == 0 {
			spread(to, from, b.Links[start:end])
		} else {
			spreadWeighted(to, from, b.Links[start:end], b.Weights[start:end])
		}
	}
	return sums
}

//go:noinline
func spread(sums, values []float64, links []uint32) {
	for _, link := range links {
		sums[link%(1<<targetBits)] += values[link>>targetBits]
	}
}

//go:noinline
func spreadWeighted(sums, values []float64, links []uint32, weights []float64) {
	for i, link := range links {
		sums[link%(1<<targetBits)] += weights[i] * values[link>>targetBits]
	}
}
