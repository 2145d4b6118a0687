package kernel

import (
	"math"
	"math/bits"
	"slices"
	"sync"
)

// search holds some centres on the grid of some points, and the scores of one tile.
// A row's squared distance to a centre on the grid is at least its norm plus twice the score.
type search struct {
	points       *Points
	centres      []float64
	scale, slack float64
	pace         int

	all    []int32  // the number of every centre
	kept   []int32  // those on the grid
	grid   []uint32 // their coordinates, negated
	bias   []int32  // half their squared norms
	scores []int32
	top    *ranking // on its own, to be aligned

	squares [tileRows]float64
	rivals  []int32
	exact   []float64
}

var searches = sync.Pool{New: func() any { return &search{top: new(ranking)} }}

func resize[T any](s []T, n int) []T { return slices.Grow(s[:0], n)[:n] }

// newSearch puts centres on the grid. With prune it leaves out those that are nearest to no row there.
func newSearch(p *Points, centres []float64, prune bool) *search {
	s := searches.Get().(*search) //nolint:forcetypeassert // the pool holds nothing else
	s.points, s.centres, s.scale, s.slack = p, centres, p.scale(), p.slack()
	squares := p.fromOrigin(centres)
	reach := math.Inf(1)
	if prune {
		reach = (math.Sqrt(slices.Min(squares)) + 2*p.Radius) * (1 + 1e-6)
	}
	s.all, s.kept = s.all[:0], slices.Grow(s.kept[:0], roundUp(len(squares), groupSize))
	for c, square := range squares {
		s.all = append(s.all, int32(c))
		if math.Sqrt(square) <= reach {
			s.kept = append(s.kept, int32(c))
		}
	}
	padded := roundUp(len(s.kept), groupSize)
	s.grid, s.bias = resize(s.grid, padded*p.pairs()), resize(s.bias, padded)
	s.scores, s.exact = resize(s.scores, padded*tileRows), resize(s.exact, len(squares))
	s.pace = min(16, 1+4*tileRows*groupSize/padded) // spread over the scan, but skipping no cache line of rows
	clear(s.grid[(padded-groupSize)*p.pairs():])
	for i := len(s.kept); i < padded; i++ {
		s.bias[i] = math.MaxInt32
	}
	for i, c := range s.kept {
		// A centre beyond the grid is pulled in to its edge. That brings it nearer to every row, so bounds hold.
		scale := s.scale * min(1, margin*p.Radius/math.Sqrt(squares[c]))
		centre := centres[int(c)*p.Dims:][:p.Dims]
		s.bias[i] = use.quantize(s.grid[place(i, groupSize, p.pairs()):], groupSize, centre, p.Origin, -scale) / 2
	}
	return s
}

func (s *search) close() {
	s.points, s.centres = nil, nil
	searches.Put(s)
}

// scan scores the tile that starts at row first, and returns its rows' norms.
func (s *search) scan(first int, ahead []float64) []int32 {
	p := s.points
	*s.top = unranked
	use.scan(p.Tiles[first*p.pairs():][:tileRows*p.pairs()], s.grid, s.bias, s.kept[:len(s.bias)], s.scores, s.top, ahead, s.pace)
	return p.Norms[first:min(first+tileRows, p.Len())]
}

// doubts has a bit for each row whose score does not prove a squared distance above the given one.
func (s *search) doubts(norms []int32, scores *[tileRows]int32, squares []float64) uint32 {
	return use.doubts(norms, scores[:len(norms)], squares[:len(norms)], s.scale, s.slack)
}

// measure returns, in rising order, the centres that may be as near to a row of
// the scanned tile as square, and their squared distances.
func (s *search) measure(row int, square float64) ([]int32, []float64) {
	p, rivals := s.points, s.all
	if norm := p.Norms[row]; norm != offGrid {
		highest := int32(min(ceiling(square, norm, s.scale, s.slack)/2+1, math.MaxInt32))
		rivals = s.rivals[:0]
		for i, c := range s.kept {
			if s.scores[i*tileRows+row%tileRows] <= highest {
				rivals = append(rivals, c)
			}
		}
		s.rivals = rivals
	}
	use.distances(s.exact, p.Row(row), 0, s.centres, rivals, p.Dims)
	return rivals, s.exact[:len(rivals)]
}

// Nearest finds the nearest of the centres for every row; of equally near ones,
// the first. It calls visit with runs of rows, in order: the first row's number,
// and each row's centre and squared distance. Visit may change these slices but not keep them.
func (p *Points) Nearest(centres []float64, visit func(first int, labels []int32, squares []float64)) {
	if p.Len() == 0 {
		return
	}
	s := newSearch(p, centres, true)
	defer s.close()
	for first := 0; first < p.Len(); first += tileRows {
		rows := p.Values[first*p.Dims : min(first+tileRows, p.Len())*p.Dims]
		norms := s.scan(first, rows)
		labels, squares := s.top[2][:len(norms)], s.squares[:len(norms)]
		use.distances(squares, rows, p.Dims, centres, labels, p.Dims)
		// If the runner-up is further than the winner, so is every other centre.
		for doubts := s.doubts(norms, &s.top[1], squares); doubts != 0; doubts &= doubts - 1 {
			i := bits.TrailingZeros32(doubts)
			rivals, exact := s.measure(first+i, squares[i])
			best := 0
			for r, square := range exact {
				if square < exact[best] {
					best = r
				}
			}
			labels[i], squares[i] = rivals[best], exact[best]
		}
		visit(first, labels, squares)
	}
}

// Within calls visit for each row and centre whose squared distance is below the row's limit, in order.
func (p *Points) Within(centres, limits []float64, visit func(row, centre int, square float64)) {
	if p.Len() == 0 {
		return
	}
	s := newSearch(p, centres, false)
	defer s.close()
	for first := 0; first < p.Len(); first += tileRows {
		norms := s.scan(first, p.Origin[:1])
		for doubts := s.doubts(norms, &s.top[0], limits[first:]); doubts != 0; doubts &= doubts - 1 {
			i := bits.TrailingZeros32(doubts)
			limit := limits[first+i]
			rivals, exact := s.measure(first+i, limit)
			for r, square := range exact {
				if square < limit {
					visit(first+i, int(rivals[r]), square)
				}
			}
		}
	}
}
