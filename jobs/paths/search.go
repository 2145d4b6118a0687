package paths

import (
	"math"
	"slices"
	"sync"

	"github.com/whorl-mr/whorl"
	"github.com/whorl-mr/whorl/jobs/internal/graph"
)

// partition has as its state the distance at which each own node was last expanded. It is empty until the first mail comes.
type partition = whorl.Partition[*graph.Block, float64, offers]

// tooFar stands for a sum that overflows, which must not pass for a node that is not reached.
const tooFar = math.MaxFloat64

var unreached = math.Inf(1)

// search is the work of one partition in one round.
type search struct {
	*partition
	tally
	self int
	best bestOffers
	// nextLevel takes the offers in place of best while all have the same distance. It is far smaller, so it stays in the processor's cache.
	nextLevel slotSet
	// reached holds slots on their way into nextLevel, and taken those on their way out.
	reached []uint32
	taken   slotSet

	queue []int
	out   offers
}

// searches holds those that have ended, for their memory. They have no offers left, so a round need not clear all slots.
var searches = sync.Pool{New: func() any { return new(search) }}

// searchRound runs a round of partition self.
func searchRound(part *partition, self int, limits pace) tally {
	b := part.Static
	if len(part.State()) == 0 {
		part.Replace(slices.Repeat([]float64{unreached}, b.Count))
	}
	s := searches.Get().(*search)
	s.partition, s.tally, s.self = part, tally{Partitions: 1, Nearest: unreached}, self
	if len(s.best.distances) < b.Slots {
		s.best, s.nextLevel = newBestOffers(b.Slots), make(slotSet, b.Slots/64+2)
	}
	s.receive()
	s.expand(limits)
	for to := range b.Peers {
		if limits.OneLevel {
			s.mailNextLevel(to, limits.Bound+1)
		}
		s.mailBest(to)
	}
	sum := s.tally
	s.partition = nil
	searches.Put(s) // not deferred, since a round that is aborted leaves offers behind
	return sum
}

// receive takes in the mail.
func (s *search) receive() {
	own, level := uint32(s.Static.Own), unreached
	for _, in := range s.Inbox() {
		for i, word := range in.Bits { // all such offers of a round have one distance
			s.nextLevel[i], level = s.nextLevel[i]|word, in.Distances[0]
		}
		for k, place := range in.Places {
			s.best.add(own+place, in.Distances[min(k, len(in.Distances)-1)])
		}
	}
	if level != unreached {
		for place := range s.nextLevel.within(0, s.Static.Count) {
			if level < s.State()[place] {
				s.best.add(own+uint32(place), level)
			}
		}
		clear(s.nextLevel[:s.Static.Count/64+1])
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
	s.queue = slices.AppendSeq(s.queue[:0], s.best.offered.within(b.Own, b.Count)) // in the order of their edges in memory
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
		s.best.remove(slot)

		start, end := b.Starts[slot-b.Own], b.Starts[slot-b.Own+1]
		if limits.OneLevel {
			if s.reached = append(s.reached, b.Links[start:end]...); len(s.reached) > 1<<10 {
				s.noteReached()
			}
			continue
		}
		s.offerAlong(start, end, here)
		if queued := len(s.queue) - next - 1; s.Expanded+queued < limits.Least {
			for _, far := range b.Links[start:end] {
				if s.improves(int(far)) {
					s.queue = append(s.queue, int(far))
				}
			}
		}
	}
	s.noteReached()
}

func (s *search) noteReached() {
	graph.SetBits(s.nextLevel, s.reached)
	s.reached = s.reached[:0]
}

// offerAlong makes an offer along each edge from start up to end, whose source is at the distance here.
func (s *search) offerAlong(start, end int, here float64) {
	b, there := s.Static, here+1
	for k, far := range b.Links[start:end] {
		if len(b.Weights) > 0 {
			there = min(here+b.Weights[start+k], tooFar)
		}
		s.best.add(far, there)
	}
}

// mailBest moves the best offers to one block's nodes into its inbox.
func (s *search) mailBest(to int) {
	peer := &s.Static.Peers[to]
	places, distances := s.out.Places[:0], s.out.Distances[:0]
	for slot := range s.best.offered.within(peer.Slot, peer.Count) {
		if to != s.self || s.improves(slot) {
			places, distances = append(places, peer.Place(slot)), append(distances, s.best.get(slot))
			s.Sum += s.best.get(slot)
		}
		s.best.remove(slot)
	}
	s.mail(offers{Places: places, Distances: distances}, to)
}

// mailNextLevel does the same for the offers in nextLevel.
func (s *search) mailNextLevel(to int, distance float64) {
	peer, out := &s.Static.Peers[to], offers{Places: s.out.Places[:0], Distances: append(s.out.Distances[:0], distance)}
	s.taken = s.nextLevel.take(peer, s.taken[:0])
	if len(peer.Places) == 0 && 32*s.taken.count() > peer.Count {
		out.Bits = s.taken
	} else {
		for i := range s.taken.within(0, peer.Count) {
			if place := peer.Place(peer.Slot + i); to != s.self || distance < s.State()[place] {
				out.Places = append(out.Places, place)
			}
		}
	}
	s.Sum += distance * float64(out.Records())
	s.mail(out, to)
}

func (s *search) mail(out offers, to int) {
	s.out = out // for its memory, since Send copies
	if n := out.Records(); n > 0 {
		s.Send(out, to)
		s.Mailed += n
		s.Nearest = min(s.Nearest, slices.Min(out.Distances))
	}
}
