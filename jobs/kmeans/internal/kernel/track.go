package kernel

import (
	"cmp"
	"math"
	"math/bits"
	"slices"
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

	sketches sketches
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

	// A wide row's norm is notRead until the row is on the grid.
	rows, rowSketches gridRows
}

const notRead = -2

// tracker holds the state of one call of Track.
type tracker struct {
	*search
	block
	changed  []bool
	zoneSize int
	zoneOf   []int32  // for each centre
	drift    []uint16 // for each zone, the longest move of its centres in steps

	suspects  []int32 // the rows that one zone must be scanned for
	toRead    []int32 // the wide rows to put on the grid next
	contests  []contest
	contestOf []int32 // for each row, 1 + its place in contests, or else 0

	// These are room for a block of wide rows on the grid.
	rowsBuf  []uint32
	normsBuf []int32
	// scanned counts the pairs of a row and a zone whose sketches were scanned, and spared those that needed no more.
	scanned, spared int
}

var trackers = sync.Pool{New: func() any { return new(tracker) }}

// Track does what Nearest does, but skips the zones that b proves too far from a row, and updates b.
func (p *Points) Track(c *Centres, b *Bounds, visit Visitor) {
	moves := c.Moves
	if p.Len() == 0 {
		return
	}
	labelled := len(b.Labels) > 0
	if !labelled {
		b.Labels, b.Changed, b.squares = make([]int32, p.Len()), make([]bool, len(c.Centroids)/p.Dims), make([]float64, p.Len())
		moves = nil
	}
	clear(b.Changed)
	t := trackers.Get().(*tracker) //nolint:forcetypeassert // the pool holds nothing else
	t.search, t.changed = placedSearch(p, c), b.Changed
	t.setZones(c.Zones.Size, moves)
	if len(moves) == 0 {
		b.lower, b.sketches = resize(b.lower, roundUp(p.Len(), siftRows)*len(t.drift)), sketches{}
		clear(b.lower)
	}
	sketching := t.sketched.pairs > 0 && !b.sketches.useless
	fresh := sketching && len(b.sketches.norms) == 0
	if fresh {
		b.sketches.words, b.sketches.norms = make([]uint32, p.Len()*t.sketched.pairs), make([]int32, p.Len())
	}
	size := t.prepareBlocks()
	for first := 0; first < p.Len(); first += size {
		t.openBlock(b, first, min(first+size, p.Len()))
		if fresh {
			t.measureOwn(nil)
			t.sketchBlock()
			if !labelled {
				t.guessLabels()
			}
		} else {
			t.measureOwn(moves)
		}
		t.setReaches()
		for zone := range t.drift {
			t.scanZone(zone, sketching)
		}
		for i := range t.contests {
			t.decide(&t.contests[i])
		}
		for at := 0; at < len(t.labels); at += MaxRun {
			end := min(at+MaxRun, len(t.labels))
			visit(first+at, t.labels[at:end], t.squares[at:end])
		}
	}
	// Sketches pay if the full scans that they spared would have cost more than their own scans.
	if sketching && t.spared*t.placed.pairs < t.scanned*t.sketched.pairs {
		b.sketches = sketches{useless: true}
	}
	t.close()
	// The pool keeps the tracker's buffers, but must not keep the points or their bounds alive.
	t.search, t.changed, t.scanned, t.spared = nil, nil, 0, 0
	t.block = block{reach: t.reach, rows: gridRows{starts: t.rows.starts}, rowSketches: gridRows{starts: t.rowSketches.starts}}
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
	if p.Wide() {
		// Rows that lie an odd number of cache lines apart do not evict each other from the processor's cache.
		const line = 16 // words
		stride = roundUp(stride, line) | line
		t.rows.layOut(rows, 1, stride)
		t.rowSketches.layOut(rows, 1, t.sketched.pairs)
		t.rowsBuf, t.normsBuf = resize(t.rowsBuf, rows*stride), resize(t.normsBuf, rows)
	} else {
		t.rows.layOut(rows, tileRows, stride)
	}
	t.contestOf = resize(t.contestOf, rows)
	t.reach, t.suspects = resize(t.reach, rows+1), resize(t.suspects, rows+groupSize) // renew and sift need the spare room
	return size
}

func (t *tracker) openBlock(b *Bounds, first, end int) {
	p, zones := t.points, len(t.drift)
	t.first, t.labels, t.squares = first, b.Labels[first:end], b.squares[first:end]
	t.lower = b.lower[first*zones : roundUp(end, siftRows)*zones]
	if p.Wide() {
		t.rows.words, t.rows.norms = t.rowsBuf, t.normsBuf
	} else {
		t.rows.words, t.rows.norms = p.Tiles[first*p.pairs():], p.Norms[first:end]
	}
	if len(b.sketches.norms) > 0 {
		t.rowSketches.words, t.rowSketches.norms = b.sketches.words[first*t.sketched.pairs:], b.sketches.norms[first:]
	}
	t.contests = t.contests[:0]
	clear(t.contestOf)
}

// measureOwn measures each row to the centre that it had.
func (t *tracker) measureOwn(moves []float64) {
	p := t.points
	if p.Wide() {
		t.toRead = t.toRead[:0]
		for i, label := range t.labels {
			t.rows.norms[i] = notRead
			if len(moves) == 0 || moves[label] > 0 {
				t.toRead = append(t.toRead, int32(i))
			}
		}
		t.readRows(true)
	} else {
		use.distances(t.squares, p.Rows(&t.buf, t.first, len(t.labels)), p.Dims, t.centres, t.labels, p.Dims)
	}
}

// setReaches sets how far each row of the block must look. A row off the grid is measured to every centre at once.
func (t *tracker) setReaches() {
	clear(t.reach)
	use.reaches(t.reach, t.squares, t.scale)
	for i, norm := range t.points.Norms[t.first:][:len(t.labels)] {
		if norm == offGrid {
			t.reach[i] = 0
			t.relabel(int32(i), t.all)
		}
	}
}

// readRows puts the listed rows on the grid, and if asked measures each to its own centre.
func (t *tracker) readRows(measure bool) {
	for i, row := range t.toRead {
		dst, ahead := t.rows.words[t.rows.starts[row]:], t.first+t.points.ahead(t.toRead, i)
		if measure {
			t.rows.norms[row], t.squares[row] = t.read(dst, t.first+int(row), ahead, t.labels[row])
		} else { // read always measures, so give it centre 0 and drop the distance
			t.rows.norms[row], _ = t.read(dst, t.first+int(row), ahead, 0)
		}
	}
}

// boundsOf returns a zone's bound for each row of the block.
func (t *tracker) boundsOf(zone int) []uint16 {
	rows := roundUp(len(t.labels), siftRows)
	return t.lower[zone*rows:][:rows]
}

// scanZone lowers a zone's bounds by its drift. It scores the zone for the rows that they no longer keep away, and renews those bounds.
func (t *tracker) scanZone(zone int, sketching bool) {
	lower := t.boundsOf(zone)
	first, end := zone*t.zoneSize, min((zone+1)*t.zoneSize, len(t.kept))
	// rescan calls near for each of some rows that may still be nearer to a centre of the zone than to its own.
	rescan := func(rows *gridRows, chosen []int32, centres *gridCentres, near func(row int32, lane int)) {
		for some := range slices.Chunk(chosen, tileRows) {
			filled := t.scanRows(rows, some, centres, first, end)
			lanes := use.renew(lower, filled, rows.norms, t.labels, t.reach, t.top, centres.slack32())
			for lanes &= 1<<len(some) - 1; lanes != 0; lanes &= lanes - 1 {
				lane := bits.TrailingZeros32(lanes)
				near(some[lane], lane)
			}
		}
	}
	suspects := t.suspects[:use.sift(t.suspects, lower, t.reach, t.drift[zone])]
	if sketching {
		left := suspects[:0]
		rescan(&t.rowSketches, suspects, &t.sketched, func(row int32, _ int) { left = append(left, row) })
		t.scanned, t.spared, suspects = t.scanned+len(suspects), t.spared+len(suspects)-len(left), left
	}
	if t.points.Wide() {
		t.toRead = t.toRead[:0]
		for _, row := range suspects {
			if t.rows.norms[row] == notRead {
				t.toRead = append(t.toRead, row)
			}
		}
		t.readRows(false)
	}
	rescan(&t.rows, suspects, &t.placed, func(row int32, lane int) { t.challenge(row, lane, first, end) })
}
