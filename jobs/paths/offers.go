package paths

import (
	"iter"
	"math"
	"math/bits"
	"slices"

	"github.com/whorl-mr/whorl/jobs/internal/graph"
)

// offers holds distances at which nodes of the recipient can be reached.
type offers struct {
	// Places lists the nodes. If they are many and their distances are equal, Bits has a bit for each in its place.
	Places []uint32
	Bits   slotSet
	// Distances has an entry for each place, or only one if all are equal.
	Distances []float64
}

func (o offers) Records() int { return len(o.Places) + o.Bits.count() }

// slotSet has a bit for each slot.
type slotSet []uint64

func (s slotSet) add(slot uint32)    { s[slot/64] |= 1 << (slot % 64) }
func (s slotSet) remove(slot uint32) { s[slot/64] &^= 1 << (slot % 64) }

func (s slotSet) count() (n int) {
	for _, word := range s {
		n += bits.OnesCount64(word)
	}
	return n
}

// take removes the members among a peer's slots. It appends them to out as a set whose first bit is the peer's first slot.
func (s slotSet) take(peer *graph.Peer, out slotSet) slotSet {
	words, shift := s[peer.Slot/64:], peer.Slot%64
	for base, mask := range graph.Words(0, peer.Count) {
		out = append(out, (words[base/64]>>shift|words[base/64+1]<<(64-shift))&mask)
		words[base/64] &^= mask << shift
		words[base/64+1] &^= mask >> (64 - shift)
	}
	return out
}

// within yields the members among so many slots from first on.
func (s slotSet) within(first, count int) iter.Seq[int] {
	return func(yield func(int) bool) {
		for base, mask := range graph.Words(first, first+count) {
			for word := s[base/64] & mask; word != 0; word &= word - 1 {
				if !yield(base + bits.TrailingZeros64(word)) {
					return
				}
			}
		}
	}
}

// bestOffers holds the least distance that one round has offered to each slot.
type bestOffers struct {
	offered slotSet
	// distances holds their bits, which are in the same order since none is negative, and are quicker to compare.
	distances []uint64
}

func newBestOffers(slots int) bestOffers {
	return bestOffers{make(slotSet, slots/64+1), slices.Repeat([]uint64{math.Float64bits(unreached)}, slots)}
}

func (o *bestOffers) add(slot uint32, distance float64) {
	o.distances[slot] = min(o.distances[slot], math.Float64bits(distance))
	o.offered.add(slot)
}

func (o *bestOffers) get(slot int) float64 { return math.Float64frombits(o.distances[slot]) }

func (o *bestOffers) remove(slot int) {
	o.distances[slot] = math.Float64bits(unreached)
	o.offered.remove(uint32(slot))
}
