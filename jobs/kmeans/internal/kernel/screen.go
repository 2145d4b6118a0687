package kernel

import (
	"math"
	"slices"
)

// The screen is a coarser filter than the grid, for short rows. Its coordinates are bytes, so an instruction multiplies
// twice as many. It is too coarse to rank the centres, but given a row's distance to its old centre, it rules out
// nearly all others. How far rounding moves each row and centre is measured, so the bounds need not assume the worst.

// screen holds some centres as bytes, and the tile that is being compared with them.
// A row's squared distance to a centre, in the screen's steps, is at least its norm plus twice the score over ratio.
type screen struct {
	step, inverse int16   // how many of the grid's steps make one of the screen's, and 2^15 over that
	scale         float64 // steps per unit
	ratio         float64 // how many times finer the centres are rounded than the rows
	slack         float64 // what rounding adds to a distance at most, in steps, besides a row's move from the grid to the screen

	words []uint32 // each has a pair of negated coordinates twice; laid out [group][pair][centre]
	bias  []uint32 // each has 16 bits twice

	tile     []uint8         // coordinates plus byteZero
	ceilings [tileRows]int16 // for each row, the highest score of a centre that may be as near as its own
	far      []uint32        // for each centre, a bit for each row that need not be measured to it
	pace     int
}

// screenLoops is the inner loops of the screen. Only processors on which they beat scan have them.
type screenLoops struct {
	// coarsen moves a tile from the grid to the screen, and finds its ceilings.
	coarsen func(dst []uint8, ceilings *[tileRows]int16, tile []uint32, norms []int32, squares *[tileRows]float64,
		step, inverse int16, squareScale float64, perStep, slack, halfRatio float32)
	// score adds to far the rows that score above their ceilings. A score is the bias plus a dot product, modulo 2^16.
	// For each pair of each group it prefetches pace more bytes of the memory that follows rows.
	score func(far []uint32, tile []uint8, centres, bias []uint32, ceilings *[tileRows]int16, rows []float64, pace int)
	// settle gives each row the nearest of its own centre and those that are not far, and returns how many it measured.
	// It needs far for a multiple of 64 centres.
	settle func(labels *[tileRows]int32, squares *[tileRows]float64, far []uint32, rows, centres []float64, dims int) int
}

const (
	byteZero    = 128
	screenGroup = 4 // centres scored at once
	// minScreened is the number of coordinates in all centres below which the screen saves less than it costs.
	minScreened = 400
	// rivalCost is about how many coordinates the screen scores in the time that settle takes to measure one centre.
	rivalCost = 800
	// Outside these ratios the screen would rule out little, or gain nothing. They also keep float32's errors within roundingMargin.
	minRatio, maxRatio = 1.0 / 8, 4.0
)

// Revise does what Nearest does, but starts from the labels in b, which it updates. It uses no other part of b.
func (p *Points) Revise(centres []float64, b *Bounds, visit Visitor) {
	if use.screen == nil || p.Wide() || len(centres) < minScreened || p.Len() < tileRows {
		p.Nearest(centres, visit)
		return
	}
	s := newSearch(p, centres)
	defer s.close()
	first := 0
	if len(b.Labels) == 0 {
		b.Labels = make([]int32, p.Len())
	} else if s.placeOnScreen() {
		first = s.screenTiles(b.Labels, visit)
	}
	s.nearestFrom(first, func(first int, labels []int32, squares []float64) {
		copy(b.Labels[first:], labels)
		visit(first, labels, squares)
	})
}

// screenTiles visits whole tiles for as long as the screen pays, and returns the row at which it stopped.
func (s *search) screenTiles(guesses []int32, visit Visitor) (first int) {
	// Each tile adds the time that the screen saves, less the time that its rivals take.
	for saved := 4 * tileRows * len(s.centres); saved > 0 && first+tileRows <= len(guesses); first += tileRows {
		labels := (*[tileRows]int32)(guesses[first:])
		saved += tileRows*(len(s.centres)-minScreened) - rivalCost*s.screenTile(first, labels)
		visit(first, labels[:], s.nearest[:])
	}
	return first
}

// screenTile corrects the labels of the tile that starts at row first, and leaves their squared distances in nearest.
// It returns how many rivals it had to measure.
func (s *search) screenTile(first int, labels *[tileRows]int32) int {
	p, c := s.points, &s.screen
	rows := p.Rows(&s.buf, first, tileRows)
	use.distances(s.nearest[:], rows, p.Dims, s.centres, labels[:], p.Dims)
	use.screen.coarsen(c.tile, &c.ceilings, p.Tiles[first*p.pairs():][:tileRows*p.pairs()], p.Norms[first:], &s.nearest,
		c.step, c.inverse, c.scale*c.scale, 1/float32(c.step), float32(c.slack), float32(c.ratio/2))
	far, bit := c.far[:len(s.all)], uint32(1)
	clear(far)
	for _, label := range labels {
		far[label] |= bit
		bit += bit
	}
	use.screen.score(c.far, c.tile, c.words, c.bias, &c.ceilings, rows, c.pace)
	return use.screen.settle(labels, &s.nearest, c.far, rows, s.centres, p.Dims)
}

// screenStep returns the step at which a byte holds the coordinates of a sample. A larger coordinate only moves its row further.
func (p *Points) screenStep() int16 {
	const samples = 4 // tiles
	largest, size := int32(0), tileRows*p.pairs()
	for i := range samples {
		for _, pair := range p.Tiles[i*(p.Len()/tileRows)/samples*size:][:size] {
			x, y := unpack(pair)
			largest = max(largest, x, -x, y, -y)
		}
	}
	return int16(2 + largest/math.MaxInt8)
}

// placeOnScreen rounds the centres as finely as 16-bit sums allow, and reports whether that is fine enough.
func (s *search) placeOnScreen() bool {
	p, c := s.points, &s.screen
	c.step = p.screenStep()
	c.inverse, c.scale = int16((1<<15)/int(c.step)), s.scale/float64(c.step)
	pairs, rounding := p.pairs(), math.Sqrt(float64(p.Dims))/2
	s.buf = resize(s.buf, len(s.all)*2*pairs)
	clear(s.buf)
	for i := range s.all {
		for j, x := range s.centre(int32(i)) {
			s.buf[i*2*pairs+j] = (x - p.Origin[j]) * c.scale
		}
	}
	// The inverse is rounded down, so it lengthens a row by no more than rounding to the nearest does.
	c.ratio = finestRatio(s.buf, 2*pairs, min(p.Radius*c.scale+2*rounding, 2*byteZero*rounding), rounding)
	if !(c.ratio >= minRatio) {
		return false
	}
	padded := roundUp(len(s.all), screenGroup)
	c.words, c.bias = resize(c.words, padded*pairs), resize(c.bias, padded)
	clear(c.words)
	var furthest float64
	for i := range s.all {
		var norm, sum int
		var moved float64
		words := c.words[place(i, screenGroup, pairs):]
		for j, x := range s.buf[i*2*pairs:][:2*pairs] {
			rounded := math.RoundToEven(x * c.ratio)
			n := int(rounded)
			words[j/2*screenGroup] |= uint32(uint8(-n)) * 0x10001 << (j % 2 * 8)
			norm, sum, moved = norm+n*n, sum+n, moved+(rounded-x*c.ratio)*(rounded-x*c.ratio)
		}
		c.bias[i] = uint32(uint16(int(float64(norm)/c.ratio/2)+byteZero*sum)) * 0x10001
		furthest = max(furthest, moved)
	}
	c.slack = math.Sqrt(furthest)/c.ratio + p.slack()/float64(c.step) + roundingMargin
	c.tile, c.far = resize(c.tile, 2*tileRows*pairs), slices.Repeat([]uint32{math.MaxUint32}, roundUp(len(s.all), 64))
	c.pace = min(64, 1+16*tileRows*screenGroup/len(s.all)) // which covers the next tile's rows by the end of the scores
	return true
}

// finestRatio returns the most that some centres can be scaled by before they are rounded, which moves each by rounding at most.
func finestRatio(centres []float64, dims int, longestRow, rounding float64) float64 {
	var square, widestPair float64
	for centre := range slices.Chunk(centres, dims) {
		var sum float64
		for j := 0; j < dims; j += 2 {
			sum += centre[j]*centre[j] + centre[j+1]*centre[j+1]
			if pair := math.Abs(centre[j]) + math.Abs(centre[j+1]); pair > widestPair {
				widestPair = pair
			}
		}
		square = max(square, sum)
	}
	// No score may fall below the range of an int16. One that rises above it wraps around, which only makes a rival.
	length := min(math.Sqrt(square), longestRow)
	inRange := (math.MaxInt16 - longestRow*rounding - 2) / (length * (longestRow - length/2))
	// The two products of a pair must add up without saturating.
	return min(maxRatio, inRange, math.MaxInt8/widestPair)
}
