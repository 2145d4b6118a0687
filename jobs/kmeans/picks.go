package kmeans

import (
	"cmp"
	"slices"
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

// offer considers a point, which must stay unchanged until own is called.
func (p *picks) offer(key, weight float64, point []float64) {
	if p.Sure == p.Want && key > p.List[p.Sure-1].Key {
		return
	}
	if p.List = append(p.List, pick{key, weight, point}); len(p.List) > 2*p.Want {
		p.trim()
	}
}

func (p *picks) trim() {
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
}

// own returns the picks as an accumulator, which shares no memory with a split.
func (p *picks) own() picks {
	p.trim()
	for i := range p.List {
		p.List[i].Point = slices.Clone(p.List[i].Point)
	}
	return *p
}

func (p picks) add(other picks) picks {
	p.List = append(p.List, other.List...)
	p.trim()
	return p
}

func (p *picks) appendTo(points []float64) []float64 {
	for _, pick := range p.List {
		points = append(points, pick.Point...)
	}
	return points
}
