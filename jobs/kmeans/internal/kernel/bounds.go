package kernel

import "math"

// These are the portable loops over the bounds of Track.

// siftRows is what the number of bounds that sift takes is a multiple of.
const siftRows = 16

// wholeSteps rounds a number of steps down, to the range of a bound.
func wholeSteps(steps float64) uint16 {
	if steps >= math.MaxUint16 {
		return math.MaxUint16
	} else if steps > 0 {
		return uint16(steps)
	}
	return 0
}

// pastRounding lifts a distance in steps to above the next whole number, with a margin for float64's rounding.
const pastRounding = 1.01

// reaches stores for each squared distance a number of steps that exceeds the distance, or else every bound.
func reaches(reach []uint16, squares []float64, scale float64) {
	for i, square := range squares {
		reach[i] = wholeSteps(float64(math.Sqrt(square)*scale) + pastRounding)
	}
}

// sift lowers the bounds by a drift, lists the rows whose bound is then below their reach, and returns their number.
func sift(suspects []int32, lower, reach []uint16, drift uint16) (count int) {
	for row, was := range lower {
		lower[row] = was - min(was, drift)
		suspects[count] = int32(row)
		if lower[row] < reach[row] {
			count++
		}
	}
	return count
}

// bound returns the distance that a score proves, in steps.
func bound(norm, score int32, slack float32) uint16 {
	half := float32(max(score+norm>>1, 0))
	return uint16(max(float32(math.Sqrt(float64(half+half)))-slack, 0))
}

// renew sets the bounds of the rows that were just ranked, from the lowest score that is not their own centre's.
// It sets bit i if the bound of rows[i] is below its reach.
func renew(lower []uint16, rows, norms, labels []int32, reach []uint16, top *ranking, slack float32) (near uint32) {
	for i, row := range rows {
		score := top[0][i]
		if top[2][i] == labels[row] {
			score = top[1][i]
		}
		lower[row] = bound(norms[row], score, slack)
		if lower[row] < reach[row] {
			near |= 1 << i
		}
	}
	return near
}
