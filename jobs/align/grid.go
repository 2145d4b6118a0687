package align

import (
	"context"
	"slices"
)

// A sweep fills one rectangle of the score table in each lane of a vector.
// Every slice is a run of vectors. a holds the rows' letters and b the
// columns', a multiple of columnStep. side holds, for each row, the score and
// the gap score at the rectangle's left edge, and is left with those at its
// right; top does the same for each column, from top to bottom.
type sweep[T lane] func(a, side, b, top, state []T)

type lane interface{ uint8 | uint16 | uint32 }

// The vectors of a sweep's state.
const (
	stateMatch    = iota
	stateMismatch // as a cost
	stateBoth     // their sum
	stateOpen
	stateExtend
	stateBest   // the highest score so far
	stateCorner // the score above and left of the rectangle
	stateToLow  // a matrixSweep adds these bytes to a code, to index each half of a row of the matrix
	stateToHigh
	stateSize
)

const (
	columnStep = 4
	// acrossColumns and alongColumns are the widths of the rectangles.
	acrossColumns = 128
	alongColumns  = 16
	// No sequence holds the gap marks. As padding they match nothing, and so raise no score.
	rowPadding    = '-'
	columnPadding = '.'
)

// grid drives a sweep over whole tables.
type grid[T lane] struct {
	scoring
	lanes int
	sweep sweep[T]
	// limit is the highest score that proves that no lane overflowed: scores
	// grow by at most a match at a time, so they pass it before they wrap.
	limit                  int64
	a, side, b, top, state []T
	batch                  []pair
}

func newGrid[T lane](s scoring, lanes int, sweep sweep[T]) *grid[T] {
	return &grid[T]{scoring: s, lanes: lanes, sweep: sweep, limit: int64(^T(0)) - int64(s.match-s.mismatch)}
}

// reset prepares for tables of the given height, swept so many columns at a time.
func (g *grid[T]) reset(rows, columns int) {
	g.a, g.side = filled(g.a, rows*g.lanes, rowPadding), filled(g.side, 2*rows*g.lanes, 0)
	g.b, g.top = filled(g.b, columns*g.lanes, columnPadding), filled(g.top, 2*columns*g.lanes, 0)
	g.state = filled(g.state, stateSize*g.lanes, 0)
	constants := [...]int{
		stateMatch: g.match, stateMismatch: -g.mismatch, stateBoth: g.match - g.mismatch, stateOpen: g.open, stateExtend: g.extend,
	}
	for i, c := range constants {
		filled(g.vector(i), g.lanes, T(min(int64(c), int64(^T(0)))))
	}
	everyByte := ^T(0) / 0xFF
	filled(g.vector(stateToLow), g.lanes, everyByte*0x70)
	filled(g.vector(stateToHigh), g.lanes, everyByte*0xF0)
}

func (g *grid[T]) vector(i int) []T { return g.state[i*g.lanes:][:g.lanes] }

// across gives each pair a lane of its own, and returns their scores. It stops early once all have passed the limit.
func (g *grid[T]) across(ctx context.Context, pairs []pair, rows, columns int) []T {
	g.reset(rows, 0)
	for l, p := range pairs {
		spread(g.a[l:], g.lanes, p.rows)
	}
	best := g.vector(stateBest)[:len(pairs)]
	for at := 0; at < columns && int64(slices.Min(best)) <= g.limit && ctx.Err() == nil; at += acrossColumns {
		width := min(acrossColumns, ceilDiv(columns-at, columnStep)*columnStep)
		g.b, g.top = filled(g.b, width*g.lanes, columnPadding), filled(g.top, 2*width*g.lanes, 0)
		for l, p := range pairs {
			spread(g.b[l:], g.lanes, window(p.columns, at, width))
		}
		g.sweep(g.a, g.side, g.b, g.top, g.state)
	}
	return best
}

// along scores one pair with all lanes. Each lane takes a band of the rows and
// runs one rectangle behind the lane above, whose bottom edge is its top. It
// stops early once the score has passed the limit.
func (g *grid[T]) along(ctx context.Context, p pair) []T {
	band := ceilDiv(len(p.rows), g.lanes)
	g.reset(band, alongColumns)
	for l := range g.lanes {
		spread(g.a[l:], g.lanes, window(p.rows, l*band, band))
	}
	var best T
	for at := 0; at < len(p.columns)+(g.lanes-1)*alongColumns && int64(best) <= g.limit && ctx.Err() == nil; at += alongColumns {
		g.shift(g.b, columnPadding)
		g.shift(g.top, 0)
		spread(g.b, g.lanes, window(p.columns, at, alongColumns))
		g.sweep(g.a, g.side, g.b, g.top, g.state)
		best = slices.Max(g.vector(stateBest))
	}
	return []T{best}
}

// alongCost is the number of vector cells that along fills.
func (g *grid[T]) alongCost(p pair) int {
	const bookkeeping = 8 // in rows
	return (ceilDiv(len(p.rows), g.lanes) + bookkeeping) * (len(p.columns) + g.lanes*alongColumns)
}

// shift moves each vector's values to the next lane, and puts first in lane 0.
func (g *grid[T]) shift(vectors []T, first T) {
	copy(vectors[1:], vectors)
	for i := 0; i < len(vectors); i += g.lanes {
		vectors[i] = first
	}
}

// spread writes letters down one lane.
func spread[T lane](to []T, lanes int, letters []byte) {
	for i, c := range letters {
		to[i*lanes] = T(c)
	}
}

// window returns as much of s[at:at+n] as exists.
func window(s []byte, at, n int) []byte { return s[min(at, len(s)):min(at+n, len(s))] }

// filled returns n copies of v, in buf if they fit.
func filled[T lane](buf []T, n int, v T) []T {
	buf = slices.Grow(buf[:0], n)[:n]
	if v == 0 || n == 0 {
		clear(buf)
		return buf
	}
	buf[0] = v
	for done := 1; done < n; done *= 2 {
		copy(buf[done:], buf[:done])
	}
	return buf
}

func ceilDiv(a, b int) int { return (a + b - 1) / b }
