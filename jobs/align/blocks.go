package align

import "sort"

// position names the pair of sequences I and J, where I < J. Pairs come in the order of I, then J.
type position struct{ I, J int }

// next returns the following pair of n sequences. After the last comes {n-1, n}.
func (p position) next(n int) position {
	if p.J+1 < n {
		return position{p.I, p.J + 1}
	}
	return position{p.I + 1, p.I + 2}
}

// rank counts the pairs before p.
func (p position) rank(n int) int64 {
	return int64(p.I)*int64(2*n-p.I-1)/2 + int64(p.J-p.I-1)
}

// Work is counted in cells of the score table.
const (
	pairCost = 4000 // sorting a pair and writing its line
	// A block aims at a share of the whole, but is worth a task's overhead and is soon redone.
	wantedBlocks               = 16
	minBlockCost, maxBlockCost = 50e6, 30e9
	maxBlocks                  = 100_000
)

// cut divides the pairs into blocks of about equal work. It returns where each starts, and then the end.
func cut(all []sequence) []position {
	n := len(all)
	letters := make([]int64, n+1) // before each sequence
	for i, s := range all {
		letters[i+1] = letters[i] + int64(len(s.Letters))
	}
	// cost is that of pairing sequence i with those from j up to end.
	cost := func(i, j, end int) int64 {
		return int64(len(all[i].Letters))*(letters[end]-letters[j]) + int64(end-j)*pairCost
	}
	var total int64
	for i := range all {
		total += cost(i, i+1, n)
	}
	size := max(min(total/wantedBlocks+1, maxBlockCost), minBlockCost, total/maxBlocks)

	at, end, room := position{0, 1}, position{n - 1, n}, size
	cuts := []position{at}
	for at != end {
		last := at.J + sort.Search(n-1-at.J, func(k int) bool { return cost(at.I, at.J, at.J+k+1) >= room })
		room -= cost(at.I, at.J, last+1)
		if at = (position{at.I, last}).next(n); room <= 0 || at == end {
			cuts, room = append(cuts, at), size
		}
	}
	return cuts
}
