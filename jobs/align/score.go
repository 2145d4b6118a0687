package align

import (
	"context"
	"math/bits"
	"slices"
)

// scoring says what an alignment is worth. A gap of length g costs open + extend(g-1).
type scoring struct{ match, mismatch, open, extend int }

// maxWeight bounds each part of a scoring, so that it fits lanes of 16 bits.
const maxWeight = 10000

// pair is two sequences, and the best score of a local alignment between them.
type pair struct {
	short, long []byte
	score       int64
}

func newPair(a, b []byte) pair {
	if len(a) > len(b) {
		a, b = b, a
	}
	return pair{short: a, long: b}
}

// kernel is the code for one instruction set. The zero kernel is plain Go.
type kernel struct {
	vectorBytes int
	sweep8      sweep[uint8]
	sweep16     sweep[uint16]
	sweep32     sweep[uint32]
}

// maxAcrossRows keeps the rows of a batch in the processor's cache.
const maxAcrossRows = 3072

// scorer scores pairs, and keeps its buffers from one call to the next.
type scorer struct {
	scoring
	// widths holds a grid's score method for each width of lane, narrowest first.
	widths []func(context.Context, []pair, []uint64) []uint64
	order  []uint64
}

func newScorer(k kernel, s scoring) *scorer {
	scorer := &scorer{scoring: s}
	if k.vectorBytes > 0 {
		scorer.widths = append(scorer.widths, newGrid(s, k.vectorBytes, k.sweep8).score,
			newGrid(s, k.vectorBytes/2, k.sweep16).score, newGrid(s, k.vectorBytes/4, k.sweep32).score)
	}
	return scorer
}

// maxPairs is the most pairs that one call of scoreAll takes.
const maxPairs = 1 << 14

// scoreAll sets each pair's score. Pairs of like shape share a vector, in the narrowest lanes that hold their scores.
func (s *scorer) scoreAll(ctx context.Context, pairs []pair) error {
	s.order = s.order[:0]
	for i, p := range pairs {
		if pairs[i].score = 0; len(p.short) > 0 {
			s.order = append(s.order, shape(p)*maxPairs+uint64(i))
		}
	}
	slices.Sort(s.order)
	left := s.order
	for _, score := range s.widths {
		left = score(ctx, pairs, left)
	}
	for _, key := range left {
		pairs[key%maxPairs].score = s.plain(ctx, pairs[key%maxPairs])
	}
	return ctx.Err()
}

// score scores the pairs that order lists, and returns those that need wider
// lanes. Once most of its work has gone on such pairs, it tries no more.
func (g *grid[T]) score(ctx context.Context, pairs []pair, order []uint64) []uint64 {
	left := order[:0]
	for gain := 0; len(order) > 0 && gain >= 0 && g.limit > 0 && ctx.Err() == nil; {
		var scores []T
		if rows, columns := g.nextBatch(pairs, order); rows > 0 {
			scores = g.across(ctx, g.batch, rows, columns)
		} else {
			scores = g.along(ctx, g.batch[0])
		}
		for l, score := range scores {
			p := &pairs[order[l]%maxPairs]
			if p.score = int64(score); p.score <= g.limit {
				gain += len(p.short) * len(p.long)
			} else {
				gain -= len(p.short) * len(p.long)
				left = append(left, order[l])
			}
		}
		order = order[len(scores):]
	}
	return append(left, order...)
}

// shape sorts pairs by the shorter length, to within a sixteenth, then by the
// longer. That rises and falls by turns, so neighbours are alike at the seams too.
func shape(p pair) uint64 {
	drop := max(bits.Len(uint(len(p.short)))-5, 0)
	class, long := uint64(drop<<4+len(p.short)>>drop), uint32(len(p.long))
	if class%2 == 1 {
		long = ^long
	}
	return class<<32 | uint64(long)
}

// nextBatch fills g.batch from the front of order, with the run of pairs that
// gains most from sharing a vector, and returns the size of their table. If no
// run gains, it takes one pair and returns zeros.
func (g *grid[T]) nextBatch(pairs []pair, order []uint64) (rows, columns int) {
	g.batch = g.batch[:0]
	var height, width, alone, bestGain int
	n := 1
	for i, key := range order[:min(len(order), g.lanes)] {
		p := pairs[key%maxPairs]
		g.batch = append(g.batch, p)
		if height, width = max(height, len(p.short)), max(width, len(p.long)); height > maxAcrossRows {
			break
		}
		alone += g.alongCost(p)
		if gain := alone - height*width; gain > bestGain {
			n, rows, columns, bestGain = i+1, height, width, gain
		}
	}
	g.batch = g.batch[:n]
	return rows, columns
}

// plain is Gotoh's recurrence, one cell at a time.
func (s scoring) plain(ctx context.Context, p pair) int64 {
	side := make([]struct{ score, gap int64 }, len(p.short))
	match, mismatch, open, extend := int64(s.match), int64(s.mismatch), int64(s.open), int64(s.extend)
	var best int64
	for _, letter := range p.long {
		if ctx.Err() != nil {
			break
		}
		var diagonal, gap int64
		for i, other := range p.short {
			step, left := mismatch, &side[i]
			if letter == other {
				step = match
			}
			score := max(diagonal+step, 0, left.gap, gap)
			best, diagonal = max(best, score), left.score
			left.score, left.gap, gap = score, max(left.gap-extend, score-open), max(gap-extend, score-open)
		}
	}
	return best
}
