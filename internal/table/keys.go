package table

import (
	"slices"
	"strings"
)

// Keys takes the values of some keys out of JSON objects.
type Keys struct {
	// Other, if set, is given the members that match no name.
	Other func(row int, key, value string)
	// Reuse lets each Split overwrite the last one's result, which a recursive type would still need.
	Reuse bool

	index  *Index
	owners []int // the column of each of the index's names
	width  int
	known  map[string]keyMatch
	// recent has the key last seen at each place in an object. Most files keep one order.
	recent []keyMatch
	// pattern is the form of a recent object, or nil.
	pattern *pattern
	cells   []string
}

type keyMatch struct {
	key              string
	column, distance int // column is -1 for no match
}

// NewKeys returns Keys for columns that each go by one or more names.
func NewKeys(columns [][]string) *Keys {
	k := &Keys{index: NewIndex(slices.Concat(columns...)), width: len(columns), known: map[string]keyMatch{}}
	for column, names := range columns {
		k.owners = append(k.owners, slices.Repeat([]int{column}, len(names))...)
	}
	return k
}

func (k *Keys) match(key string) keyMatch {
	m, ok := k.known[key]
	if !ok {
		m = keyMatch{key: strings.Clone(key), column: -1}
		if found, distance := k.index.Same(Unquote(key)); found != nil {
			m.column, m.distance = k.owners[found[0]], distance
		}
		if len(k.known) < MaxColumns {
			k.known[m.key] = m
		}
	}
	return m
}

// Split returns a JSON column for each of the columns. Of two keys that match one column, the closer wins.
func (k *Keys) Split(objects *Column, bad Bad) []*Column {
	if !k.Reuse {
		k.cells = nil
	}
	k.cells = append(k.cells[:0], make([]string, k.width*objects.Len)...)
	cells, distances := k.cells, make([]int, k.width)
	var row, place int
	visit := func(key, value string) {
		if place == len(k.recent) {
			k.recent = append(k.recent, keyMatch{})
		}
		m := &k.recent[place]
		if m.key != key {
			*m = k.match(key)
		}
		place = min(place+1, MaxColumns)
		if m.column >= 0 {
			if cell := &cells[m.column*objects.Len+row]; *cell == "" || m.distance <= distances[m.column] {
				*cell, distances[m.column] = value, m.distance
			}
		} else if k.Other != nil {
			k.Other(row, Unquote(key), value)
		}
	}
	learnt := false
	for i := range objects.Len {
		if objects.Kind == JSON && k.pattern != nil {
			if k.pattern.match(objects.Texts[i], cells[i:], objects.Len) {
				continue
			}
			for cell := i; cell < len(cells); cell += objects.Len {
				cells[cell] = ""
			}
		}
		row, place = i, 0
		if objects.eachItem(i, '{', bad, visit) && objects.Kind == JSON && !learnt {
			k.pattern, learnt = k.patternOf(objects.Texts[i]), true
		}
	}
	columns := make([]*Column, k.width)
	for i := range columns {
		columns[i] = JSONColumn(cells[i*objects.Len : (i+1)*objects.Len])
	}
	return columns
}

// pattern is the text around an object's values, keys included. One program mostly writes all objects
// of a file alike, and comparing that text is several times quicker than parsing it.
type pattern struct {
	values []patternValue
	end    string
}

type patternValue struct {
	before string
	column int // or -1
}

// patternDepth is how deep a pattern looks into objects that no column wants.
const patternDepth = 4

// patternOf returns the pattern of a valid object, or nil if each object like it needs a closer look.
func (k *Keys) patternOf(object string) *pattern {
	p, usable, taken := &pattern{}, true, make([]bool, k.width)
	from, at := 0, 0 // the last value ends at from, and the last key or value at at
	var visit func(key, value string, depth int)
	visit = func(key, value string, depth int) {
		at += strings.Index(object[at:], key) + len(key)
		at += strings.Index(object[at:], value)
		column := -1
		if depth == 1 {
			column = k.match(key).column
		}
		switch {
		case column >= 0:
			usable, taken[column] = usable && !taken[column], true
		case k.Other != nil:
			usable = false
		case value[0] == '{' && depth < patternDepth:
			EachItem(value, func(key, value string) { visit(key, value, depth+1) })
			return
		}
		p.values = append(p.values, patternValue{strings.Clone(object[from:at]), column})
		at += len(value)
		from = at
	}
	EachItem(object, func(key, value string) { visit(key, value, 1) })
	if !usable {
		return nil
	}
	p.end = strings.Clone(object[from:])
	return p
}

// match reports whether an object is valid and has the pattern. It stores the columns' values a stride apart.
func (p *pattern) match(object string, cells []string, stride int) bool {
	end := 0
	for _, v := range p.values {
		start := end + len(v.before)
		if start >= len(object) || object[end:start] != v.before {
			return false
		}
		switch c := object[start]; {
		case c == '"':
			end = skipString(object, start+1)
		case c <= '9':
			end = skipNumber(object, start)
		default:
			end = skipValue(object, start, patternDepth, nil)
		}
		if end < 0 {
			return false
		}
		if v.column >= 0 {
			cells[v.column*stride] = object[start:end]
		}
	}
	return object[end:] == p.end
}
