package kernel

// gridCentres holds some centres on the grid, as scan reads them.
type gridCentres struct {
	pairs int
	words []uint32 // their coordinates, negated
	bias  []int32  // half their squared norms
	// slack bounds how much longer a distance is on the grid than in truth, in steps.
	slack float64
}

// padding is the bias of the places that fill the last group. It exceeds every score, and leaves room to add half a norm.
const padding = 3<<29 - 1

// reset makes room for k centres.
func (g *gridCentres) reset(pairs, k int) {
	padded := roundUp(k, groupSize)
	g.pairs, g.words, g.bias = pairs, resize(g.words, padded*pairs), resize(g.bias, padded)
	clear(g.words)
	for i := k; i < padded; i++ {
		g.bias[i] = padding
	}
}

func (g *gridCentres) store(i int, centre, origin []float64, scale float64) {
	g.bias[i] = use.quantize(g.words[place(i, groupSize, g.pairs):], groupSize, centre, origin, -scale) / 2
}

// slack32 is the slack for bounds, which are worked out in float32.
func (g *gridCentres) slack32() float32 { return float32(g.slack + roundingMargin) }

// gridRows holds some rows on the grid. A row's pairs lie step apart from its start.
type gridRows struct {
	words         []uint32
	step          int
	starts, norms []int32
}

// layOut says that there are n rows, interleaved in blocks of step.
func (g *gridRows) layOut(n, step, pairs int) {
	g.step, g.starts = step, resize(g.starts, n)
	for i := range g.starts {
		g.starts[i] = int32(place(i, step, pairs))
	}
}

// scan scores a tile against the centres from first, a multiple of groupSize, up to end.
// Meanwhile it prefetches the tile that follows in memory, and ahead.
func (s *search) scan(tile []uint32, g *gridCentres, first, end int, ahead []float64) {
	end = roundUp(end, groupSize)
	// For each pair of each group, the kernel prefetches pace bytes of the next tile and four times as many of ahead.
	// That should cover a tile by the end of the scan, but more than 16 would skip cache lines of ahead.
	pace := 0
	if len(ahead) > 0 {
		pace = min(16, 1+4*tileRows*groupSize/(end-first))
	}
	*s.top = unranked
	use.scan(tile[:tileRows*g.pairs], g.words[first*g.pairs:], g.bias[first:end], s.kept[first:end], s.scores, s.top, ahead, pace)
}

// scanRows does the same for up to tileRows chosen rows. It returns them with
// the last one repeated to fill a vector, which is how the kernels take them.
func (s *search) scanRows(rows *gridRows, chosen []int32, g *gridCentres, first, end int) []int32 {
	if n := len(chosen); n%groupSize != 0 {
		chosen = append(s.filled[:0], chosen...)
		for len(chosen)%groupSize != 0 {
			chosen = append(chosen, chosen[n-1])
		}
	}
	if use.scanRows == nil || use.onlyWide && rows.step > 1 {
		var starts [tileRows]int32
		for i, row := range chosen {
			starts[i] = rows.starts[row]
		}
		s.tile = resize(s.tile, g.pairs*tileRows)
		gather(s.tile, rows.words, &starts, rows.step, g.pairs)
		s.scan(s.tile, g, first, end, nil)
		return chosen
	}
	*s.top, end = unranked, roundUp(end, groupSize)
	use.scanRows(rows.words, rows.step, g.pairs, rows.starts, chosen, g.words[first*g.pairs:], g.bias[first:end], s.kept[first:end], s.scores, s.top)
	return chosen
}
