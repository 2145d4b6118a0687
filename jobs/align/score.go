package align

import (
	"context"
	"math/bits"
	"slices"
)

// scoring says what an alignment is worth. A gap of length g costs open + extend(g-1).
type scoring struct {
	// With a matrix, match and mismatch are its highest and lowest scores, and sequences hold its codes in place of letters.
	match, mismatch, open, extend int
	matrix                        *matrix
}

// maxWeight bounds each part of a scoring, so that it fits lanes of 16 bits.
const maxWeight = 10000

// pair is two sequences, and the best score of a local alignment between them.
type pair struct {
	rows, columns []byte
	score         int64
}

// newPair puts the shorter sequence on the rows, which must stay in the processor's cache.
// With a matrix, pairs share a vector only if they have the same rows, so it keeps their order.
func (s scoring) newPair(a, b []byte) pair {
	if s.matrix == nil && len(a) > len(b) {
		a, b = b, a
	}
	return pair{rows: a, columns: b}
}

// kernel is the code for one instruction set. The zero kernel is plain Go.
type kernel struct {
	vectorBytes int
	sweep8      sweep[uint8]
	sweep16     sweep[uint16]
	sweep32     sweep[uint32]
	matrix8     matrixSweep[uint8]
	matrix16    matrixSweep[uint16]
	matrix32    matrixSweep[uint32]
}

// maxAcrossRows keeps the rows of a batch in the processor's cache.
const maxAcrossRows = 3072

// scorer scores pairs, and keeps its buffers from one call to the next.
type scorer struct {
	scoring
	// widths has an entry for each width of lane, narrowest first.
	widths []scoreFunc
	order  []uint64
}

func newScorer(k kernel, s scoring) *scorer {
	scorer := &scorer{scoring: s}
	if k.vectorBytes > 0 {
		scorer.widths = []scoreFunc{
			newWidth(s, k.vectorBytes, k.sweep8, k.matrix8),
			newWidth(s, k.vectorBytes/2, k.sweep16, k.matrix16),
			newWidth(s, k.vectorBytes/4, k.sweep32, k.matrix32),
		}
	}
	return scorer
}

// scoreFunc scores the pairs that order lists, and returns those that need wider lanes.
type scoreFunc func(ctx context.Context, pairs []pair, order []uint64) []uint64

func newWidth[T lane](s scoring, lanes int, plain sweep[T], withMatrix matrixSweep[T]) scoreFunc {
	g := newGrid(s, lanes, plain)
	if s.matrix == nil {
		return g.score
	}
	return (&matrixGrid[T]{grid: g, sweep: withMatrix}).score
}

// maxPairs is the most pairs that one call of scoreAll takes.
const maxPairs = 1 << 14

// scoreAll sets each pair's score. Pairs of like shape share a vector, in the narrowest lanes that hold their scores.
func (s *scorer) scoreAll(ctx context.Context, pairs []pair) error {
	s.order = s.order[:0]
	first := 0 // the first of the run of pairs that have these rows
	for i, p := range pairs {
		pairs[i].score = 0
		if !sameRows(p, pairs[first]) {
			first = i
		}
		switch {
		case len(p.rows) == 0 || len(p.columns) == 0:
		case s.matrix == nil:
			s.order = append(s.order, shape(p)*maxPairs+uint64(i))
		default: // run by run, and the longest first, so that the lanes end together
			s.order = append(s.order, (uint64(first)<<32|uint64(^uint32(len(p.columns))))*maxPairs+uint64(i))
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

// score is a scoreFunc. Once most of its work has gone on pairs that need wider lanes, it tries no more.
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
				gain += len(p.rows) * len(p.columns)
			} else {
				gain -= len(p.rows) * len(p.columns)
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
	drop := max(bits.Len(uint(len(p.rows)))-5, 0)
	class, long := uint64(drop<<4+len(p.rows)>>drop), uint32(len(p.columns))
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
		if height, width = max(height, len(p.rows)), max(width, len(p.columns)); height > maxAcrossRows {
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
	side := make([]struct{ score, gap int64 }, len(p.rows))
	match, mismatch, open, extend := int64(s.match), int64(s.mismatch), int64(s.open), int64(s.extend)
	var best int64
	for _, letter := range p.columns {
		if ctx.Err() != nil {
			break
		}
		var diagonal, gap int64
		for i, other := range p.rows {
			step, left := mismatch, &side[i]
			if s.matrix != nil {
				step = int64(s.matrix.Scores[letter][other])
			} else if letter == other {
				step = match
			}
			score := max(diagonal+step, 0, left.gap, gap)
			best, diagonal = max(best, score), left.score
			left.score, left.gap, gap = score, max(left.gap-extend, score-open), max(gap-extend, score-open)
		}
	}
	return best
}
