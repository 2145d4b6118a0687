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
	List []pick
}

func (p picks) add(other picks) picks {
	p.List = lowest(append(p.List, other.List...), p.Want, func(a, b pick) int {
		if a.Key != b.Key {
			return cmp.Compare(a.Key, b.Key)
		}
		return slices.Compare(a.Point, b.Point)
	})
	return p
}

// lowest sorts a list, and keeps up to n distinct entries from its start.
func lowest[T any](list []T, n int, order func(a, b T) int) []T {
	slices.SortFunc(list, order)
	list = slices.CompactFunc(list, func(a, b T) bool { return order(a, b) == 0 })
	return slices.Delete(list, min(n, len(list)), len(list))
}

// picker makes the picks of one split. It copies only the rows that are left at the end.
type picker struct {
	want   int
	split  *split
	offers []offer // the first sure are sorted, and the best so far
	sure   int
}

type offer struct {
	key float64
	row int
}

// offer considers a row, if it has weight.
func (p *picker) offer(key float64, row int) {
	if weightOf(p.split.Weights, row) == 0 || p.sure == p.want && key > p.offers[p.sure-1].key {
		return
	}
	if p.offers = append(p.offers, offer{key, row}); len(p.offers) > 2*p.want {
		p.trim()
	}
}

func (p *picker) trim() {
	var first, second []float64
	p.offers = lowest(p.offers, p.want, func(a, b offer) int {
		if a.key != b.key {
			return cmp.Compare(a.key, b.key)
		}
		return slices.Compare(p.split.Points.Rows(&first, a.row, 1), p.split.Points.Rows(&second, b.row, 1))
	})
	p.sure = len(p.offers)
}

func (p *picker) picks() picks {
	p.trim()
	made := picks{Want: p.want}
	for _, o := range p.offers {
		made.List = append(made.List, pick{o.key, weightOf(p.split.Weights, o.row), p.split.Points.Row(o.row)})
	}
	return made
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
