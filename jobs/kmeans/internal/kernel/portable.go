package kernel

import "math"

// scan scores a tile of rows against all centres, and folds the scores into top.
// A score is the centre's bias plus a dot product. Each uint32 holds two int16
// coordinates; tiles are laid out [pair][row], and centres [group][pair][centre].
// The scores are laid out [centre][row].
// Ahead is the tile's rows, to be prefetched with the next tile, pace bytes of which go with each pair of each group.
func scan(tile, centres []uint32, bias, numbers, scores []int32, top *ranking, _ []float64, _ int) {
	pairs := len(tile) / tileRows
	for c, b := range bias {
		out := (*[tileRows]int32)(scores[c*tileRows:])
		for i := range out {
			out[i] = b
		}
		centre := centres[place(c, groupSize, pairs):]
		for p := range pairs {
			even, odd := unpack(centre[p*groupSize])
			for i, pair := range (*[tileRows]uint32)(tile[p*tileRows:]) {
				x, y := unpack(pair)
				out[i] += x*even + y*odd
			}
		}
		for i, score := range out {
			top[1][i] = min(top[1][i], max(top[0][i], score))
			if score < top[0][i] {
				top[0][i], top[2][i] = score, numbers[c]
			}
		}
	}
}

// place returns where point i starts when points are interleaved in blocks of the given size.
func place(i, block, pairs int) int { return i/block*block*pairs + i%block }

func unpack(pair uint32) (even, odd int32) { return int32(int16(pair)), int32(pair) >> 16 }

// distances measures each of the rows, which start step numbers apart, to the centre that its label names.
func distances(dst, rows []float64, step int, centres []float64, labels []int32, dims int) {
	for i, label := range labels {
		dst[i] = Distance(rows[i*step:][:dims], centres[int(label)*dims:][:dims])
	}
}

func accumulate(sums, rows, weights []float64, labels []int32, dims int) {
	for i, label := range labels {
		sum := sums[int(label)*dims:][:dims]
		for j, x := range rows[i*dims:][:dims] {
			sum[j] += float64(x * weights[i])
		}
	}
}

// compensate is Accumulate with rounders. The low parts include what each product rounds away.
func compensate(sums, rows, weights []float64, labels []int32, rounders []float64) {
	dims := len(rounders)
	for i, label := range labels {
		high, low := sums[2*int(label)*dims:][:dims], sums[(2*int(label)+1)*dims:][:dims]
		for j, x := range rows[i*dims:][:dims] {
			part := (float64(x*weights[i]) + rounders[j]) - rounders[j]
			high[j] += part
			low[j] += math.FMA(x, weights[i], -part)
		}
	}
}

// gather makes a tile of rows, each of which has its pairs step apart from its start.
func gather(tile, rows []uint32, starts *[tileRows]int32, step, pairs int) {
	for i, start := range starts {
		for p := range pairs {
			tile[p*tileRows+i] = rows[int(start)+p*step]
		}
	}
}

// moments is Moments.
func moments(sums, rows, weights, anchors []float64) {
	dims := len(anchors)
	totals, offsets, squares, peaks := sums[:dims], sums[dims:][:dims], sums[2*dims:][:dims], sums[3*dims:][:dims]
	for i, weight := range weights {
		for j, x := range rows[i*dims:][:dims] {
			if offset := x - anchors[j]; weight != 0 && !math.IsNaN(offset) {
				weighted := float64(weight * offset)
				totals[j] += weight
				offsets[j] += weighted
				squares[j] += float64(weighted * offset)
				peaks[j] = max(peaks[j], math.Abs(offset))
			}
		}
	}
}

func widen(dst []float64, src []float32) {
	for j, x := range src {
		dst[j] = float64(x)
	}
}

func rescale(row []float64, divisor, factor float64) {
	for j, x := range row {
		row[j] = x / divisor * factor
	}
}

// quantize rounds (row-origin)*scale to integers, stores their pairs step apart, and returns their squared norm.
func quantize(dst []uint32, step int, row, origin []float64, scale float64) int32 {
	var norm int32
	for j, x := range row {
		q := int32(math.RoundToEven((x - origin[j]) * scale))
		norm += q * q
		if j%2 == 0 {
			dst[j/2*step] = uint32(uint16(q))
		} else {
			dst[j/2*step] |= uint32(q) << 16
		}
	}
	return norm
}

// ceiling returns twice the score above which a centre is further from a row than the given squared distance.
func ceiling(square float64, norm int32, scale, slack float64) float64 {
	steps := float64(math.Sqrt(square)*scale) + slack
	return float64(steps*steps) - float64(norm)
}

// doubts sets bit i if row i is off the grid or its score is not above the ceiling.
func doubts(norms, scores []int32, squares []float64, scale, slack float64) uint32 {
	var mask uint32
	for i, norm := range norms {
		if norm == offGrid || 2*float64(scores[i]) <= ceiling(squares[i], norm, scale, slack) {
			mask |= 1 << (i % tileRows)
		}
	}
	return mask
}
