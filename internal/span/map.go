package span

import "sort"

// Map gives a value to each number from 0 up to a limit. It stores runs of
// equal values, so its cost follows their number and not the limit.
type Map[T comparable] struct {
	runs, spare []run[T]
}

// run gives a value to the numbers from the previous run's end up to its own.
type run[T comparable] struct {
	end   int
	value T
}

// NewMap returns a map that gives the same value to all numbers below n.
func NewMap[T comparable](n int, value T) Map[T] { return Map[T]{runs: []run[T]{{n, value}}} }

// At returns the value of a number below the limit.
func (m *Map[T]) At(i int) T {
	return m.runs[sort.Search(len(m.runs), func(k int) bool { return m.runs[k].end > i })].value
}

// Any reports whether some number's value passes a test.
func (m *Map[T]) Any(test func(T) bool) bool {
	for _, r := range m.runs {
		if test(r.value) {
			return true
		}
	}
	return false
}

// Where returns the numbers whose values pass a test.
func (m *Map[T]) Where(test func(T) bool) Set {
	var found Set
	start := 0
	for _, r := range m.runs {
		switch {
		case !test(r.value):
		case len(found) > 0 && found[len(found)-1] == start:
			found[len(found)-1] = r.end
		default:
			found = append(found, start, r.end)
		}
		start = r.end
	}
	return found
}

// Update replaces the value of each member of s by what change returns. It ignores members outside the map.
func (m *Map[T]) Update(s Set, change func(T) T) {
	if s.Empty() {
		return
	}
	out, at, bound := m.spare[:0], 0, 0
	for _, r := range m.runs {
		for at < r.end {
			for bound < len(s) && s[bound] <= at {
				bound++
			}
			piece := r
			if bound < len(s) {
				piece.end = min(r.end, s[bound])
			}
			if bound%2 == 1 {
				piece.value = change(r.value)
			}
			if last := len(out) - 1; last >= 0 && out[last].value == piece.value {
				out = out[:last]
			}
			out, at = append(out, piece), piece.end
		}
	}
	m.runs, m.spare = out, m.runs
}
