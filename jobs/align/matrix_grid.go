package align

import (
	"context"
	"slices"
)

// A matrixSweep is a sweep in which all lanes have the same rows. For each row, a holds
// that letter's row of the matrix, less the matrix's lowest score. b holds the columns' codes.
// Code 0 pads, and fills the upper bytes of a wide lane, so its entry must be 0.
type matrixSweep[T lane] func(a []byte, side, b, top, state []T)

// matrixColumns is the most columns between two checks for a lane that has passed the limit.
const matrixColumns = 64

// matrixGrid scores one sequence against many, one to a lane. A lane that ends takes the next at once.
type matrixGrid[T lane] struct {
	*grid[T]
	sweep  matrixSweep[T]
	scores []byte
}

func sameRows(p, q pair) bool {
	return len(p.rows) == len(q.rows) && (len(p.rows) == 0 || &p.rows[0] == &q.rows[0])
}

// score is a scoreFunc.
func (g *matrixGrid[T]) score(ctx context.Context, pairs []pair, order []uint64) (left []uint64) {
	if g.limit <= 0 {
		return order
	}
	for len(order) > 0 && ctx.Err() == nil {
		n := 1
		for n < len(order) && sameRows(pairs[order[n]%maxPairs], pairs[order[0]%maxPairs]) {
			n++
		}
		left, order = append(left, g.scoreRun(ctx, pairs, order[:n])...), order[n:]
	}
	return left
}

// scoreRun is a scoreFunc for pairs that have the same rows.
func (g *matrixGrid[T]) scoreRun(ctx context.Context, pairs []pair, order []uint64) (left []uint64) {
	g.setRows(pairs[order[0]%maxPairs].rows)
	best := g.vector(stateBest)
	// Each lane has the key of its pair, and the columns that it has yet to sweep: none if it is idle.
	keys, rest := make([]uint64, g.lanes), make([][]byte, g.lanes)
	for busy := 0; (busy > 0 || len(order) > 0) && ctx.Err() == nil; {
		width := matrixColumns
		for l := range rest {
			if len(rest[l]) == 0 && len(order) > 0 {
				keys[l], rest[l], order = order[0], pairs[order[0]%maxPairs].columns, order[1:]
				g.clearLane(l)
				busy++
			}
			if len(rest[l]) > 0 {
				width = min(width, ceilDiv(len(rest[l]), columnStep)*columnStep)
			}
		}
		g.b, g.top = filled(g.b, width*g.lanes, 0), filled(g.top, 2*width*g.lanes, 0)
		for l, columns := range rest {
			spread(g.b[l:], g.lanes, window(columns, 0, width))
		}
		g.sweep(g.scores, g.side, g.b, g.top, g.state)
		for l, columns := range rest {
			switch {
			case len(columns) == 0:
			case int64(best[l]) > g.limit:
				left, rest[l] = append(left, keys[l]), nil
				busy--
			case len(columns) <= width:
				pairs[keys[l]%maxPairs].score, rest[l] = int64(best[l]), nil
				busy--
			default:
				rest[l] = columns[width:]
			}
		}
	}
	slices.Sort(left)
	return left
}

func (g *matrixGrid[T]) setRows(rows []byte) {
	g.reset(len(rows), 0)
	g.scores = g.scores[:0]
	for _, code := range rows {
		g.scores = append(g.scores, 0)
		for _, score := range g.matrix.Scores[code][1:] {
			g.scores = append(g.scores, byte(int(score)-g.mismatch))
		}
	}
}

func (g *matrixGrid[T]) clearLane(l int) {
	side, lanes := g.side, g.lanes
	for i := l; i < len(side); i += lanes {
		side[i] = 0
	}
	g.vector(stateBest)[l] = 0
}
