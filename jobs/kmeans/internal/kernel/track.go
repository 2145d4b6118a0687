package kernel

import (
	"math"
	"math/bits"
	"slices"
	"sync"
)

// Bounds is what Track has learnt of some points, as in Ding et al., "Yinyang K-Means" (2015).
// The zero value knows nothing.
type Bounds struct {
	labels []int32
	own    []float64 // each row's squared distance to its centre
	// Changed marks the centres that gained or lost a row in the last call.
	Changed []bool
	// lower has an entry for each row and zone. No centre of the zone, other
	// than the row's own, is nearer to the row than so many steps of the grid.
	lower []uint16
}

// suspect is a row whose bounds do not rule out every zone.
type suspect struct {
	row  int
	norm int32
	// A centre that scores above highest is not the nearest.
	highest int32
	rivals  []rival
}

// rival is a centre that may be a suspect's nearest. Others is the lowest score of the rest of its zone.
type rival struct{ centre, score, others int32 }

// tracker searches a block of rows at a time, so that each zone has enough suspects to fill tiles.
type tracker struct {
	*search
	*Bounds
	zoneSize int
	zoneOf   []int32  // for each centre
	drift    []uint16 // for each zone, the longest move of its centres in steps

	suspects []suspect
	rounded  []uint32  // the suspects on the grid, stride apart
	waiting  [][]int32 // for each zone, the suspects that it must be scanned for
	tile     []uint32
	stride   int
}

var trackers = sync.Pool{New: func() any { return new(tracker) }}

// Track does what Nearest does, but skips the zones that b proves too far from a row, and updates b.
// Moves has the distance that each centre has moved since b was last used, which is 0 only
// if it is the very same. It is empty if the zones have changed.
func (p *Points) Track(centres []float64, zones Zones, moves []float64, b *Bounds, visit Visitor) {
	if p.Len() == 0 {
		return
	}
	t := trackers.Get().(*tracker) //nolint:forcetypeassert // the pool holds nothing else
	t.search, t.Bounds = newSearch(p, centres, zones.Order, false), b
	if len(b.labels) == 0 {
		moves = nil
	}
	t.begin(zones, moves)
	block := min(max(128*len(t.drift), 512), 2048)
	t.rounded = resize(t.rounded, min(block, p.Len())*t.stride)
	for first := 0; first < p.Len(); first += block {
		end := min(first+block, p.Len())
		t.findSuspects(first, end, moves)
		t.scanZones()
		for i := range t.suspects {
			if s := &t.suspects[i]; len(s.rivals) > 0 {
				t.decide(s)
			}
		}
		for at := first; at < end; at += MaxRun {
			visit(at, b.labels[at:min(at+MaxRun, end)], b.own[at:min(at+MaxRun, end)])
		}
	}
	t.close()
	t.search, t.Bounds = nil, nil
	trackers.Put(t)
}

func (t *tracker) begin(zones Zones, moves []float64) {
	k, n := len(t.kept), t.points.Len()
	if t.zoneSize = zones.Size; zones.Size == 0 {
		t.zoneSize = k
	}
	count := (k + t.zoneSize - 1) / t.zoneSize
	if len(t.labels) == 0 {
		t.labels, t.own, t.Changed = make([]int32, n), make([]float64, n), make([]bool, k)
	}
	clear(t.Changed)
	if len(moves) == 0 {
		t.lower = resize(t.lower, n*count)
		clear(t.lower)
	}
	t.zoneOf, t.drift, t.waiting = resize(t.zoneOf, k), resize(t.drift, count), resize(t.waiting, count)
	for i, c := range t.kept {
		t.zoneOf[c] = int32(i / t.zoneSize)
	}
	clear(t.drift)
	for c, move := range moves {
		t.drift[t.zoneOf[c]] = max(t.drift[t.zoneOf[c]], wholeSteps(math.Ceil(move*t.scale)))
	}
	t.stride = roundUp(t.points.pairs(), gatherPairs)
	t.tile = resize(t.tile, t.stride*tileRows)
}

// wholeSteps rounds a number of steps down, to the range of a bound.
func wholeSteps(steps float64) uint16 {
	if steps >= math.MaxUint16 {
		return math.MaxUint16
	} else if steps > 0 {
		return uint16(steps)
	}
	return 0
}

// bound returns the distance that a score proves, in steps.
func (t *tracker) bound(norm, score int32) uint16 {
	return wholeSteps(math.Sqrt(float64(int64(norm)+2*int64(score))) - t.slack)
}

func (t *tracker) boundsOf(row int) []uint16 { return t.lower[row*len(t.drift):][:len(t.drift)] }

// findSuspects measures each row to the centre that it had, and lowers its bounds by the zones' drift.
func (t *tracker) findSuspects(first, end int, moves []float64) {
	p, drift, waiting := t.points, t.drift, t.waiting[:len(t.drift)]
	t.suspects = t.suspects[:0]
	for zone := range waiting {
		waiting[zone] = waiting[zone][:0]
	}
	labels, squares, wide := t.labels, t.own, p.Wide()
	if !wide {
		use.distances(squares[first:], p.Rows(&t.buf, first, end-first), p.Dims, t.centres, labels[first:end], p.Dims)
	}
	for row := first; row < end; row++ {
		if wide && (len(moves) == 0 || moves[labels[row]] > 0) {
			squares[row] = t.distanceOf(row, labels[row])
		}
		if p.Norms[row] == offGrid {
			t.relabel(row, t.all)
			continue
		}
		reach := int(wholeSteps(math.Sqrt(squares[row])*t.scale + 0.01)) // the constant covers float64's rounding
		lower, number, suspected := t.boundsOf(row), len(t.suspects), false
		for at := 0; at < len(drift); at += 64 {
			for near := lowerBounds(lower[at:], drift[at:min(at+64, len(drift))], reach); near != 0; near &= near - 1 {
				zone := at + bits.TrailingZeros64(near)
				waiting[zone], suspected = append(waiting[zone], int32(number)), true
			}
		}
		if suspected {
			t.suspects = slices.Grow(t.suspects, 1)[:number+1]
			s := &t.suspects[number]
			s.row, s.norm, s.rivals = row, t.round(t.rounded[number*t.stride:], row), s.rivals[:0]
			s.highest = t.highest(squares[row], s.norm)
		}
	}
}

// lowerBounds subtracts the drift of up to 64 zones, and returns a bit for each whose bound is then
// at most reach. A bound that wraps around is among those, so the scan replaces it.
func lowerBounds(lower, drift []uint16, reach int) (near uint64) {
	lower = lower[:len(drift)]
	for zone, moved := range slices.Backward(drift) {
		bound := int(lower[zone]) - int(moved)
		lower[zone] = uint16(bound)
		near = near<<1 | uint64(bound-reach-1)>>63 // the sign, since a branch would often be mispredicted
	}
	return near
}

// scanZones scores each zone for the suspects that wait for it. Zones with the same suspects share their tiles.
func (t *tracker) scanZones() {
	var numbers [tileRows]int32
	for first, end := 0, 0; first < len(t.waiting); first = end {
		for end < len(t.waiting) && slices.Equal(t.waiting[end], t.waiting[first]) {
			end++
		}
		for some := range slices.Chunk(t.waiting[first], tileRows) {
			copy(numbers[:], some)
			use.gather(t.tile, t.rounded, &numbers)
			for zone := first; zone < end; zone++ {
				t.scanZone(zone, some)
			}
		}
	}
}

// scanZone renews the bounds of the suspects in the tile, and notes their rivals.
func (t *tracker) scanZone(zone int, suspects []int32) {
	first, end := zone*t.zoneSize, min((zone+1)*t.zoneSize, len(t.kept))
	t.scan(t.tile, first, end, nil)
	for i, number := range suspects {
		s := &t.suspects[number]
		lowest, second, best := t.top[0][i], t.top[1][i], t.top[2][i]
		challenger := lowest
		if best == t.labels[s.row] {
			challenger = second
		}
		t.lower[s.row*len(t.drift)+zone] = t.bound(s.norm, challenger)
		if challenger > s.highest {
			continue
		}
		if t.shrink(best) == 1 { // then the score also bounds the distance from above
			distance := (float64(t.bound(s.norm, lowest)) + 2 + 2*t.slack) / t.scale
			s.highest = min(s.highest, t.highest(distance*distance, s.norm))
		}
		s.rivals = append(s.rivals, rival{best, lowest, second})
		for c := first; c < end && second <= s.highest; c++ {
			if score := t.scores[(c-first)*tileRows+i]; score <= s.highest && t.kept[c] != best {
				s.rivals = append(s.rivals, rival{t.kept[c], score, lowest})
			}
		}
	}
}

// decide gives a suspect its nearest centre.
func (t *tracker) decide(s *suspect) {
	had, square := t.labels[s.row], t.own[s.row]
	t.rivals = t.rivals[:0]
	for _, r := range s.rivals {
		if r.score <= s.highest && r.centre != had {
			t.rivals = append(t.rivals, r.centre)
		}
	}
	if label := t.relabel(s.row, t.rivals); label != had {
		// The bounds now leave out the new centre, and must cover the old one.
		winner := s.rivals[slices.IndexFunc(s.rivals, func(r rival) bool { return r.centre == label })]
		lower := t.boundsOf(s.row)
		lower[t.zoneOf[label]] = t.bound(s.norm, winner.others)
		lower[t.zoneOf[had]] = min(lower[t.zoneOf[had]], wholeSteps(math.Sqrt(square)*t.scale))
	}
}

// relabel measures a row's rivals in float64, and gives it and returns the nearest of them and its own centre.
func (t *tracker) relabel(row int, rivals []int32) int32 {
	had := t.labels[row]
	label, square := t.settle(t.point(row), rivals, had, t.own[row])
	if label != had {
		t.labels[row], t.own[row], t.Changed[had], t.Changed[label] = label, square, true, true
	}
	return label
}
