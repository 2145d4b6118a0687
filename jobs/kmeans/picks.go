package kmeans

import (
	"cmp"
	"slices"

	"github.com/whorl-mr/whorl/jobs/kmeans/internal/kernel"
)

// pick is a point that is wanted the more, the lower its key.
type pick struct {
	Key, Weight float64
	Point       []float64
}

// picks gathers the Want distinct points with the lowest keys. Equal keys go by the points' coordinates.
type picks struct {
	Want int
	List []pick // the first Sure are sorted, and the best so far
	Sure int
}

// offer considers a row, if it has weight.
func (p *picks) offer(key float64, s *split, row int) {
	weight := weightOf(s.Weights, row)
	if weight == 0 || p.Sure == p.Want && key > p.List[p.Sure-1].Key {
		return
	}
	p.List = append(p.List, pick{key, weight, s.Points.Row(row)})
	if len(p.List) > 2*p.Want {
		*p = p.trimmed()
	}
}

// trimmed returns the picks with only the best in their list.
func (p picks) trimmed() picks {
	order := func(a, b pick) int {
		if a.Key != b.Key {
			return cmp.Compare(a.Key, b.Key)
		}
		return slices.Compare(a.Point, b.Point)
	}
	slices.SortFunc(p.List, order)
	p.List = slices.CompactFunc(p.List, func(a, b pick) bool { return order(a, b) == 0 })
	p.Sure = min(p.Want, len(p.List))
	p.List = slices.Delete(p.List, p.Sure, len(p.List))
	return p
}

func (p picks) add(other picks) picks {
	p.List = append(p.List, other.List...)
	return p.trimmed()
}

// split returns the picked points, of which there must be some.
func (p picks) split() *split {
	s := &split{Points: kernel.NewPoints(p.appendTo(nil), len(p.List[0].Point), false)}
	for _, pick := range p.List {
		s.Weights = append(s.Weights, pick.Weight)
	}
	return s
}

func (p picks) appendTo(points []float64) []float64 {
	for _, pick := range p.List {
		points = append(points, pick.Point...)
	}
	return points
}
