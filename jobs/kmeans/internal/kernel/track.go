package kernel

import (
	"cmp"
	"math"
	"math/bits"
	"sync"
)

// Bounds is what Track has learnt of some points, as in Ding et al., "Yinyang K-Means" (2015).
// The zero value knows nothing.
type Bounds struct {
	// Labels has each row's centre, and Changed marks the centres that gained or lost a row in the last call.
	Labels  []int32
	Changed []bool
	// squares has each row's squared distance to its centre, which spares reading a wide row until that centre moves.
	squares []float64
	// lower has an entry for each row and zone, laid out [block][zone][row]. No centre of the
	// zone, other than the row's own, is nearer to the row than so many steps of the grid.
	lower []uint16
}

// block is the rows that Track searches together, so that each zone has enough of them to fill the vectors.
// Its slices have an entry for each of those rows.
type block struct {
	first   int
	labels  []int32
	squares []float64 // to the row's own centre
	// reach is a number of steps that exceeds the distance to the nearest centre. A zone whose bound is as high is skipped.
	reach []uint16
	lower []uint16

	// The rows on the grid. A row's pairs lie step apart from its start, and its norm is unread until they are there.
	rows          []uint32
	step          int
	starts, norms []int32
}

const unread = -2

// tracker holds the state of one call of Track.
type tracker struct {
	*search
	block
	changed  []bool
	zoneSize int
	zoneOf   []int32  // for each centre
	drift    []uint16 // for each zone, the longest move of its centres in steps

	suspects  []int32 // the rows that one zone must be scanned for
	unread    []int32 // the wide rows to put on the grid next
	contests  []contest
	contestOf []int32 // for each row, 1 + its place in contests, or else 0

	// These are room for a block of wide rows on the grid, and for gathering.
	rowsBuf  []uint32
	normsBuf []int32
	tile     []uint32
}

var trackers = sync.Pool{New: func() any { return new(tracker) }}

// Track does what Nearest does, but skips the zones that b proves too far from a row, and updates b.
func (p *Points) Track(c *Centres, b *Bounds, visit Visitor) {
	moves := c.Moves
	if p.Len() == 0 {
		return
	}
	if len(b.Labels) == 0 {
		b.Labels, b.Changed, b.squares = make([]int32, p.Len()), make([]bool, len(c.Centroids)/p.Dims), make([]float64, p.Len())
		moves = nil
	}
	clear(b.Changed)
	t := trackers.Get().(*tracker) //nolint:forcetypeassert // the pool holds nothing else
	t.search, t.changed = placedSearch(p, c), b.Changed
	t.setZones(c.Zones.Size, moves)
	if len(moves) == 0 {
		b.lower = resize(b.lower, roundUp(p.Len(), siftRows)*len(t.drift))
		clear(b.lower)
	}
	size := t.prepareBlocks()
	for first := 0; first < p.Len(); first += size {
		t.openBlock(b, first, min(first+size, p.Len()))
		t.measureOwn(moves)
		for zone := range t.drift {
			t.scanZone(zone)
		}
		for i := range t.contests {
			t.decide(&t.contests[i])
		}
		for at := 0; at < len(t.labels); at += MaxRun {
			end := min(at+MaxRun, len(t.labels))
			visit(first+at, t.labels[at:end], t.squares[at:end])
		}
	}
	t.close()
	t.search, t.changed, t.block = nil, nil, block{reach: t.reach, starts: t.starts}
	trackers.Put(t)
}

// setZones divides the centres, which are in the zones' order, and finds how far each zone has drifted.
func (t *tracker) setZones(size int, moves []float64) {
	k := len(t.kept)
	t.zoneSize = roundUp(cmp.Or(size, k), use.zoneUnit)
	t.zoneOf, t.drift = resize(t.zoneOf, k), resize(t.drift, (k+t.zoneSize-1)/t.zoneSize)
	for i, c := range t.kept {
		t.zoneOf[c] = int32(i / t.zoneSize)
	}
	clear(t.drift)
	for c, move := range moves {
		t.drift[t.zoneOf[c]] = max(t.drift[t.zoneOf[c]], wholeSteps(math.Ceil(move*t.scale)))
	}
}

// prepareBlocks makes room for a block, and returns its number of rows.
func (t *tracker) prepareBlocks() int {
	p, size := t.points, min(max(16*roundUp(len(t.drift), 2), 512), 2048)
	rows, stride := min(size, roundUp(p.Len(), siftRows)), p.pairs()
	t.step = tileRows
	if p.Wide() {
		t.step = 1
		t.rowsBuf, t.normsBuf = resize(t.rowsBuf, rows*stride), resize(t.normsBuf, rows)
	}
	t.starts, t.contestOf = resize(t.starts, rows), resize(t.contestOf, rows)
	for i := range t.starts {
		t.starts[i] = int32(place(i, t.step, stride))
	}
	t.reach, t.suspects = resize(t.reach, rows+1), resize(t.suspects, rows+groupSize) // renew and sift need the spare room
	return size
}

func (t *tracker) openBlock(b *Bounds, first, end int) {
	p, zones := t.points, len(t.drift)
	t.first, t.labels, t.squares = first, b.Labels[first:end], b.squares[first:end]
	t.lower = b.lower[first*zones : roundUp(end, siftRows)*zones]
	if p.Wide() {
		t.rows, t.norms = t.rowsBuf, t.normsBuf
	} else {
		t.rows, t.norms = p.Tiles[first*p.pairs():], p.Norms[first:end]
	}
	t.contests = t.contests[:0]
	clear(t.contestOf)
}

// measureOwn measures each row to the centre that it had, and sets its reach.
func (t *tracker) measureOwn(moves []float64) {
	p := t.points
	if p.Wide() {
		t.unread = t.unread[:0]
		for i, label := range t.labels {
			t.norms[i] = unread
			if len(moves) == 0 || moves[label] > 0 {
				t.unread = append(t.unread, int32(i))
			}
		}
		t.readUnread(true)
	} else {
		use.distances(t.squares, p.Rows(&t.buf, t.first, len(t.labels)), p.Dims, t.centres, t.labels, p.Dims)
	}
	clear(t.reach)
	use.reaches(t.reach, t.squares, t.scale)
	for i, norm := range p.Norms[t.first:][:len(t.labels)] {
		if norm == offGrid {
			t.reach[i] = 0
			t.relabel(int32(i), t.all)
		}
	}
}

// readUnread puts the listed rows on the grid, and if asked measures each to its own centre.
func (t *tracker) readUnread(measure bool) {
	for i, row := range t.unread {
		dst, ahead := t.rows[t.starts[row]:], t.first+t.points.ahead(t.unread, i)
		if measure {
			t.norms[row], t.squares[row] = t.read(dst, t.first+int(row), ahead, t.labels[row])
		} else { // measuring to one centre costs nothing while the rows come from memory
			t.norms[row], _ = t.read(dst, t.first+int(row), ahead, 0)
		}
	}
}

// boundsOf returns a zone's bound for each row of the block.
func (t *tracker) boundsOf(zone int) []uint16 {
	rows := roundUp(len(t.labels), siftRows)
	return t.lower[zone*rows:][:rows]
}

// scanZone lowers a zone's bounds by its drift. It scores the zone for the rows that they no longer keep away, and renews those bounds.
func (t *tracker) scanZone(zone int) {
	lower := t.boundsOf(zone)
	count := use.sift(t.suspects, lower, t.reach, t.drift[zone])
	if count == 0 {
		return
	}
	if t.points.Wide() {
		t.unread = t.unread[:0]
		for _, row := range t.suspects[:count] {
			if t.norms[row] == unread {
				t.unread = append(t.unread, row)
			}
		}
		t.readUnread(false)
	}
	// The kernels take whole vectors of rows, so the last row is repeated.
	suspects := t.suspects[:roundUp(count, groupSize)]
	for i := count; i < len(suspects); i++ {
		suspects[i] = suspects[count-1]
	}
	first, end := zone*t.zoneSize, min((zone+1)*t.zoneSize, len(t.kept))
	for at := 0; at < count; at += tileRows {
		some := suspects[at:min(at+tileRows, len(suspects))]
		t.scanRows(some, first, roundUp(end, groupSize))
		near := use.renew(lower, some, t.norms, t.labels, t.reach, t.top, t.slack32())
		for ; near != 0 && at+bits.TrailingZeros32(near) < count; near &= near - 1 {
			lane := bits.TrailingZeros32(near)
			t.challenge(some[lane], lane, first, end)
		}
	}
}

// scanRows scores some rows of the block against the kept centres from first up to end.
func (t *tracker) scanRows(rows []int32, first, end int) {
	pairs := t.points.pairs()
	if use.scanRows == nil || use.onlyWide && !t.points.Wide() {
		var starts [tileRows]int32
		for i, row := range rows {
			starts[i] = t.starts[row]
		}
		t.tile = resize(t.tile, pairs*tileRows)
		gather(t.tile, t.rows, &starts, t.step, pairs)
		t.scan(t.tile, first, end, nil)
		return
	}
	*t.top = unranked
	use.scanRows(t.rows, t.step, pairs, t.starts, rows, t.grid[first*pairs:], t.bias[first:end], t.kept[first:end], t.scores, t.top)
}

// slack32 is the slack for bounds, which are worked out in float32.
func (t *tracker) slack32() float32 { return float32(t.slack + 0.02) }
