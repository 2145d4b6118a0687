package kernel

import (
	"math"
	"math/bits"
	"slices"
	"sync"
)

// Visitor is given runs of rows in order: the first one's number, and each
// one's nearest centre and squared distance. It must neither change nor keep the slices.
type Visitor func(first int, labels []int32, squares []float64)

// search holds some centres on the grid of some points, and the scores of one tile.
// A row's squared distance to a centre on the grid is its norm plus twice the score, or one more.
type search struct {
	points      *Points
	centres     []float64
	origin      []float64
	edge, scale float64
	// stamp, unless 0, identifies the centres on the grid, so that a later search can use them again.
	stamp uint64

	all      []int32   // the number of every centre
	distance []float64 // and, once it is placed, its distance from the grid's origin
	kept     []int32   // the centres for the grid
	placed   gridCentres
	scores   []int32
	top      *ranking // on its own, to be aligned
	tile     []uint32
	filled   [tileRows]int32

	// These serve the methods in sketch.go. Sketched has no pairs if there are no sketches.
	axes, sketched gridCentres
	perStretch     float64

	nearest [tileRows]float64 // the squared distances of a tile
	rivals  []int32
	exact   []float64
	buf     []float64

	screen screen

	// These serve the methods in rows.go.
	loops              *float32Loops
	origin32           []float32
	held               int
	heldPoint, heldBuf []float64
}

var searches = sync.Pool{New: func() any { return &search{top: new(ranking)} }}

// newSearch prepares for some centres. They are not on the grid yet.
func newSearch(p *Points, centres []float64) *search {
	s := searches.Get().(*search) //nolint:forcetypeassert // the pool holds nothing else
	s.reset(p, centres, nil, p.Origin, p.edge())
	return s
}

// placedSearch returns a search with all centres on the grid. If it can, it takes that grid over from a search of other points.
func placedSearch(p *Points, c *Centres) *search {
	s := searches.Get().(*search) //nolint:forcetypeassert // the pool holds nothing else
	edge, shared := p.edgeAround(c.Zones.Origin)
	switch {
	case !shared:
		s.reset(p, c.Centroids, c.Zones.Order, p.Origin, p.edge())
		s.place()
	case c.Stamp != 0 && c.Stamp == s.stamp && edge == s.edge && len(s.origin) == p.Dims:
		s.use(p, c.Centroids)
	default:
		s.reset(p, c.Centroids, c.Zones.Order, c.Zones.Origin, edge)
		s.place()
		if len(c.Zones.Axes.Grid) > 0 {
			s.placeSketches(c.Zones.Axes)
		}
		s.stamp = c.Stamp
	}
	return s
}

func (s *search) use(p *Points, centres []float64) {
	s.points, s.centres, s.loops, s.held = p, centres, p.shortCuts(), -1
	if s.origin32 == nil {
		s.loops = nil
	}
}

// reset prepares for some centres, in an order if one is given, on the grid that reaches from an origin to an edge.
func (s *search) reset(p *Points, centres []float64, order []int32, origin []float64, edge float64) {
	s.origin, s.origin32, s.edge, s.scale = origin, nil, edge, p.scaleFor(edge)
	s.placed.slack, s.sketched.pairs, s.stamp = p.slack(), 0, 0
	if p.Wide() {
		s.origin32 = narrow(origin)
	}
	s.use(p, centres)
	k := len(centres) / p.Dims
	s.all, s.distance, s.exact = resize(s.all, k), resize(s.distance, k), resize(s.exact, k)
	for c := range s.all {
		s.all[c] = int32(c)
	}
	if len(order) == 0 {
		order = s.all
	}
	padded := roundUp(k, groupSize)
	s.kept = append(slices.Grow(s.kept[:0], padded), order...)
	s.scores = resize(s.scores, padded*tileRows)
}

// prune leaves out the centres that are nearest to no row on the grid.
func (s *search) prune() {
	Distances(s.distance, s.points.Origin, s.centres)
	reach := (math.Sqrt(slices.Min(s.distance)) + 2*s.points.Radius) * (1 + 1e-6)
	s.kept = slices.DeleteFunc(s.kept, func(c int32) bool { return math.Sqrt(s.distance[c]) > reach })
}

// place puts the kept centres on the grid.
func (s *search) place() {
	s.placed.reset(s.points.pairs(), len(s.kept))
	for i, c := range s.kept {
		use.distances(s.distance[c:], s.origin, 0, s.centres, s.kept[i:i+1], s.points.Dims)
		s.distance[c] = math.Sqrt(s.distance[c])
		s.placed.store(i, s.centre(c), s.origin, s.scale*s.shrink(c))
	}
}

// shrink is below 1 for a centre beyond the grid, which is pulled in to its edge.
// That brings it nearer to every row, so lower bounds hold.
func (s *search) shrink(centre int32) float64 {
	return min(1, s.edge/s.distance[centre])
}

func (s *search) close() {
	s.points, s.centres, s.heldPoint = nil, nil, nil
	searches.Put(s)
}

// scanStored scores the stored tile that starts at row first, and returns its rows' norms.
func (s *search) scanStored(first int, ahead []float64) []int32 {
	p := s.points
	s.scan(p.Tiles[first*p.pairs():], &s.placed, 0, len(s.kept), ahead)
	return p.Norms[first:min(first+tileRows, p.Len())]
}

// doubts has a bit for each row whose score does not prove a squared distance above the given one.
func (s *search) doubts(norms []int32, scores *[tileRows]int32, squares []float64) uint32 {
	return use.doubts(norms, scores[:len(norms)], squares[:len(norms)], s.scale, s.placed.slack)
}

// highest returns the highest score of a centre that may be within a squared distance of a row.
func (s *search) highest(square float64, norm int32) int32 {
	return int32(min(ceiling(square, norm, s.scale, s.placed.slack)/2+1, math.MaxInt32))
}

// rivalsOf returns the centres that may be as near to a row of the scanned tile as square.
func (s *search) rivalsOf(row int, square float64) []int32 {
	norm := s.points.Norms[row]
	if norm == offGrid {
		return s.all
	}
	highest := s.highest(square, norm)
	s.rivals = s.rivals[:0]
	for i, c := range s.kept {
		if s.scores[i*tileRows+row%tileRows] <= highest {
			s.rivals = append(s.rivals, c)
		}
	}
	return s.rivals
}

// settle returns the nearest to a row of its rivals and the centre label, whose squared distance is known.
func (s *search) settle(row int, rivals []int32, label int32, square float64) (int32, float64) {
	for i, exact := range s.measure(row, rivals) {
		if exact < square || exact == square && rivals[i] < label {
			label, square = rivals[i], exact
		}
	}
	return label, square
}

// Nearest finds the nearest of the centres for every row; of equally near ones, the first.
func (p *Points) Nearest(centres []float64, visit Visitor) {
	if len(p.Tiles) == 0 {
		p.Track(&Centres{Centroids: centres}, new(Bounds), visit)
		return
	}
	s := newSearch(p, centres)
	defer s.close()
	s.nearestFrom(0, visit)
}

// Label does what Nearest does, with the help of sketches if the centres' zones have axes.
func (p *Points) Label(c *Centres, visit Visitor) {
	if len(c.Zones.Axes.Grid) == 0 {
		p.Nearest(c.Centroids, visit)
		return
	}
	c.SetStamp()
	p.Track(c, new(Bounds), visit)
}

// nearestFrom is Nearest for the rows from the start of some tile on.
func (s *search) nearestFrom(first int, visit Visitor) {
	p := s.points
	s.prune()
	s.place()
	for ; first < p.Len(); first += tileRows {
		rows := p.Rows(&s.buf, first, tileRows)
		norms := s.scanStored(first, rows)
		labels, squares := s.top[2][:len(norms)], s.nearest[:len(norms)]
		use.distances(squares, rows, p.Dims, s.centres, labels, p.Dims)
		// If the runner-up is further than the winner, so is every other centre.
		for doubts := s.doubts(norms, &s.top[1], squares); doubts != 0; doubts &= doubts - 1 {
			i := bits.TrailingZeros32(doubts)
			labels[i], squares[i] = s.settle(first+i, s.rivalsOf(first+i, squares[i]), labels[i], squares[i])
		}
		visit(first, labels, squares)
	}
}

// Within calls visit for each row and centre whose squared distance is below the row's limit, in order.
// The points must have their Tiles.
func (p *Points) Within(centres, limits []float64, visit func(row, centre int, square float64)) {
	if p.Len() == 0 {
		return
	}
	s := newSearch(p, centres)
	defer s.close()
	s.place()
	for first := 0; first < p.Len(); first += tileRows {
		norms := s.scanStored(first, p.Origin[:1])
		for doubts := s.doubts(norms, &s.top[0], limits[first:]); doubts != 0; doubts &= doubts - 1 {
			row := first + bits.TrailingZeros32(doubts)
			limit := limits[row]
			rivals := s.rivalsOf(row, limit)
			for i, square := range s.measure(row, rivals) {
				if square < limit {
					visit(row, int(rivals[i]), square)
				}
			}
		}
	}
}
