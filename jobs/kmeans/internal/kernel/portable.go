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

func accumulate(sums, anchors, rows, weights []float64, slots []int32, dims int) {
	for i, slot := range slots {
		sum, anchor := sums[int(slot)*dims:][:dims], anchors[int(slot)*dims:][:dims]
		for j, x := range rows[i*dims:][:dims] {
			sum[j] += float64((x - anchor[j]) * weights[i])
		}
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
