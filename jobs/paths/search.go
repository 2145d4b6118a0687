package paths

import (
	"iter"
	"math"
	"math/bits"
	"slices"
	"sync"

	"github.com/whorl-mr/whorl"
	"github.com/whorl-mr/whorl/jobs/internal/graph"
)

// partition has as its state the distance at which each own node was last expanded. It is empty until the first mail comes.
type partition = whorl.Partition[*graph.Block, float64, offers]

// offers holds distances at which nodes of the recipient can be reached.
type offers struct {
	Places []uint32
	// Distances has an entry for each place, or only one if all are equal, as is usual without weights.
	Distances []float64
}

// tooFar stands for a sum that overflows, which must not pass for a node that is not reached.
const tooFar = math.MaxFloat64

var unreached = math.Inf(1)

// bestOffers holds the least distance that one round has offered to each slot.
type bestOffers struct {
	// distances holds their bits, which are in the same order since none is negative, and are quicker to compare.
	distances []uint64
	// offered has a bit for each slot that has an offer.
	offered []uint64
}

func (o *bestOffers) grow(slots int) {
	if len(o.distances) < slots {
		o.distances, o.offered = slices.Repeat([]uint64{math.Float64bits(unreached)}, slots), make([]uint64, slots/64+1)
	}
}

func (o *bestOffers) add(slot uint32, distance float64) {
	o.distances[slot] = min(o.distances[slot], math.Float64bits(distance))
	o.offered[slot/64] |= 1 << (slot % 64)
}

func (o *bestOffers) get(slot int) float64 { return math.Float64frombits(o.distances[slot]) }

func (o *bestOffers) remove(slot int) {
	o.distances[slot] = math.Float64bits(unreached)
	o.offered[uint(slot)/64] &^= 1 << (uint(slot) % 64)
}

// slots yields those of count slots from first on that have an offer.
func (o *bestOffers) slots(first, count int) iter.Seq[int] {
	return func(yield func(int) bool) {
		for base, mask := range graph.Words(first, first+count) {
			for word := o.offered[base/64] & mask; word != 0; word &= word - 1 {
				if !yield(base + bits.TrailingZeros64(word)) {
					return
				}
			}
		}
	}
}

// search is the work of one partition in one round.
type search struct {
	*partition
	tally
	best  bestOffers
	queue []int
	out   offers
}

// searches holds those that have ended, for their memory. They have no offers left, so a round need not clear all slots.
var searches = sync.Pool{New: func() any { return new(search) }}

// searchRound runs a round of partition self.
func searchRound(part *partition, self int, limits pace) tally {
	if len(part.State()) == 0 {
		part.Replace(slices.Repeat([]float64{unreached}, part.Static.Count))
	}
	s := searches.Get().(*search)
	s.partition, s.tally = part, tally{Partitions: 1, Nearest: unreached}
	s.best.grow(part.Static.Slots)
	s.receive()
	s.expand(limits)
	for to := range part.Static.Peers {
		s.mail(to, to == self)
	}
	sum := s.tally
	s.partition = nil
	searches.Put(s) // not deferred, since a round that is aborted leaves offers behind
	return sum
}

// receive takes in the mail.
func (s *search) receive() {
	own := uint32(s.Static.Own)
	for _, in := range s.Inbox() {
		for k, place := range in.Places {
			s.best.add(own+place, in.Distances[min(k, len(in.Distances)-1)])
		}
	}
}

// improves reports whether a slot is an own node's, with an offer below its distance.
func (s *search) improves(slot int) bool {
	place := slot - s.Static.Own
	return uint(place) < uint(s.Static.Count) && s.best.get(slot) < s.State()[place]
}

// expand takes the offers to own nodes that are within the bound, and makes offers along those nodes' edges.
// While the nodes are few it goes on to those that they reach, so that a long chain takes few rounds.
func (s *search) expand(limits pace) {
	b := s.Static
	s.queue = slices.AppendSeq(s.queue[:0], s.best.slots(b.Own, b.Count)) // in the order of their edges in memory
	for next := 0; next < len(s.queue); next++ {
		slot := s.queue[next]
		here := s.best.get(slot)
		if !s.improves(slot) {
			s.best.remove(slot)
			continue
		}
		if here > limits.Bound {
			s.Waiting++
			continue
		}
		s.Expanded++
		s.Set(slot-b.Own, here)
		start, end := b.Starts[slot-b.Own], b.Starts[slot-b.Own+1]
		s.offerAlong(start, end, here)
		if queued := len(s.queue) - next - 1; s.Expanded+queued < limits.Least {
			for _, far := range b.Links[start:end] {
				if s.improves(int(far)) {
					s.queue = append(s.queue, int(far))
				}
			}
		}
	}
}

// offerAlong makes an offer along each edge from start up to end, whose source is at the distance here.
func (s *search) offerAlong(start, end int, here float64) {
	b, best := s.Static, s.best
	if len(b.Weights) == 0 {
		for _, far := range b.Links[start:end] {
			best.add(far, here+1)
		}
		return
	}
	for k, far := range b.Links[start:end] {
		best.add(far, min(here+b.Weights[start+k], tooFar))
	}
}

// mail moves the offers to one block's nodes into its inbox.
func (s *search) mail(to int, isSelf bool) {
	peer := &s.Static.Peers[to]
	places, distances := s.out.Places[:0], s.out.Distances[:0]
	for slot := range s.best.slots(peer.Slot, peer.Count) {
		if !isSelf || s.improves(slot) {
			places, distances = append(places, peer.Place(slot)), append(distances, s.best.get(slot))
		}
		s.best.remove(slot)
	}
	if len(places) == 0 {
		return
	}
	s.Mailed += len(places)
	if !slices.ContainsFunc(distances, func(d float64) bool { return d != distances[0] }) {
		distances = distances[:1]
	}
	for _, distance := range distances {
		s.Sum += distance * float64(len(places)/len(distances))
	}
	s.Nearest = min(s.Nearest, slices.Min(distances))
	s.out = offers{places, distances}
	s.Send(s.out, to)
}
