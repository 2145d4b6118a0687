package kernel

import (
	"math"
	"slices"
)

// contest holds the centres that may be nearer to a row than its own.
type contest struct {
	row int32
	// A centre that scores above cutoff is not the nearest.
	cutoff int32
	rivals []rival
}

// rival is a centre in a contest. Others is the lowest score of the rest of its zone.
type rival struct{ centre, score, others int32 }

// challenge notes a row's rivals in the zone that was just scanned, where the row had a lane of the scores.
func (t *tracker) challenge(row int32, lane, first, end int) {
	norm := t.rows.norms[row]
	if t.contestOf[row] == 0 {
		t.contests = slices.Grow(t.contests, 1)[:len(t.contests)+1]
		t.contestOf[row] = int32(len(t.contests))
		c := &t.contests[len(t.contests)-1]
		c.row, c.cutoff, c.rivals = row, t.highest(t.squares[row], norm), c.rivals[:0]
	}
	c := &t.contests[t.contestOf[row]-1]
	lowest, second, best := t.top[0][lane], t.top[1][lane], t.top[2][lane]
	if t.shrink(best) == 1 { // then the score also bounds the distance from above
		// Each step rounds up: the score has dropped a half, and a reach must exceed the distance in whole steps.
		steps := math.Sqrt(float64(int64(norm)+2*int64(lowest)+1)) + t.placed.slack + 1
		c.cutoff = min(c.cutoff, t.highest(steps/t.scale*steps/t.scale, norm))
		t.reach[row] = min(t.reach[row], wholeSteps(steps+1))
	}
	c.rivals = append(c.rivals, rival{best, lowest, second})
	for i := first; i < end && second <= c.cutoff; i++ {
		if score := t.scores[(i-first)*tileRows+lane]; score <= c.cutoff && t.kept[i] != best {
			c.rivals = append(c.rivals, rival{t.kept[i], score, lowest})
		}
	}
}

// decide gives the row of a contest its nearest centre.
func (t *tracker) decide(c *contest) {
	had, square := t.labels[c.row], t.squares[c.row]
	t.rivals = t.rivals[:0]
	for _, r := range c.rivals {
		if r.score <= c.cutoff && r.centre != had {
			t.rivals = append(t.rivals, r.centre)
		}
	}
	if label := t.relabel(c.row, t.rivals); label != had {
		// The bounds now leave out the new centre, and must cover the old one.
		winner := c.rivals[slices.IndexFunc(c.rivals, func(r rival) bool { return r.centre == label })]
		t.boundsOf(int(t.zoneOf[label]))[c.row] = bound(t.rows.norms[c.row], winner.others, t.placed.slack32())
		old := t.boundsOf(int(t.zoneOf[had]))
		old[c.row] = min(old[c.row], wholeSteps(math.Sqrt(square)*t.scale))
	}
}

// relabel measures a row's rivals in float64, and gives it and returns the nearest of them and its own centre.
func (t *tracker) relabel(row int32, rivals []int32) int32 {
	had := t.labels[row]
	label, square := t.settle(t.first+int(row), rivals, had, t.squares[row])
	if label != had {
		t.labels[row], t.squares[row], t.changed[had], t.changed[label] = label, square, true, true
	}
	return label
}
