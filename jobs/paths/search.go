package paths

import (
	"math"
	"math/bits"
	"slices"

	"github.com/whorl-mr/whorl"
	"github.com/whorl-mr/whorl/jobs/internal/graph"
)

// partition has a distance for each slot as its state, which is empty until it is first reached.
type partition = whorl.Partition[*graph.Block, float64, offers]

// offers holds distances at which nodes can be reached. A partition's offers to itself are the nodes that it has yet to expand.
type offers struct {
	Nodes     []uint32
	Distances []float64
}

// tooFar stands for a sum that overflows, which must not pass for a node that is not reached.
const tooFar = math.MaxFloat64

var unreached = math.Inf(1)

// search is one partition's round.
type search struct {
	*partition
	frontier
	// open has a bit for each slot whose distance is news: to its edges if it is an own node, and else to its block.
	open []uint64
	// queue holds the own nodes' open slots.
	queue []uint32
}

// newSearch takes in the mail of partition self.
func newSearch(part *partition, self int) *search {
	b := part.Static
	if len(part.State()) == 0 {
		part.Replace(slices.Repeat([]float64{unreached}, len(b.Nodes)))
	}
	s, distances := &search{partition: part, open: make([]uint64, len(b.Nodes)/64+1)}, part.State()
	for from, in := range part.Inbox() {
		for k, node := range in.Nodes {
			slot := uint32(b.Own-b.First) + node
			if in.Distances[k] < distances[slot] {
				s.Set(int(slot), in.Distances[k])
			} else if from != self {
				continue
			}
			s.open[slot/64] |= 1 << (slot % 64)
		}
	}
	s.queue = slices.Collect(s.openSlots) // in the order of their edges in memory
	return s
}

func (s *search) openSlots(yield func(uint32) bool) {
	for w, word := range s.open {
		for ; word != 0; word &= word - 1 {
			if !yield(uint32(w*64 + bits.TrailingZeros64(word))) {
				return
			}
		}
	}
}

func (s *search) reopen(slot uint32) {
	word, bit := &s.open[slot/64], uint64(1)<<(slot%64)
	if *word&bit == 0 && slot-uint32(s.Static.Own) < uint32(s.Static.Count) {
		s.queue = append(s.queue, slot)
	}
	*word |= bit
}

// expand follows the edges of the open nodes that are within bound.
// If they are fewer than least it goes on to the nodes that they open, so that a long chain takes few rounds.
func (s *search) expand(bound float64, least int) {
	b, distances, quota := s.Static, s.State(), max(len(s.queue), least)
	for next := 0; next < len(s.queue) && s.Expanded < quota; next++ {
		slot := s.queue[next]
		here := distances[slot]
		if here > bound {
			s.Waiting++
			continue
		}
		s.open[slot/64] &^= 1 << (slot % 64)
		s.Expanded++
		i := int(slot) - b.Own
		start, there := b.Starts[i], here+1
		for k, far := range b.Links[start:b.Starts[i+1]] {
			if len(b.Weights) > 0 {
				there = min(here+b.Weights[start+k], tooFar)
			}
			if there < distances[far] {
				s.Set(int(far), there)
				s.reopen(far)
			}
		}
	}
}

// mail sends the distance of each open slot to its block.
func (s *search) mail() {
	b, distances := s.Static, s.State()
	var out offers
	to := 0
	send := func() {
		if len(out.Nodes) > 0 {
			s.Send(out, to)
			s.Mailed += len(out.Nodes)
			out = offers{out.Nodes[:0], out.Distances[:0]}
		}
	}
	for slot := range s.openSlots {
		for ; int(slot) >= b.Cuts[to+1]; to++ {
			send()
		}
		out.Nodes, out.Distances = append(out.Nodes, b.Nodes[slot]), append(out.Distances, distances[slot])
		s.Sum += distances[slot]
	}
	send()
}
