// Package fit is the arithmetic of the ALS example. It knows nothing of Whorl, so the benchmark's plain program uses it too.
package fit

import "math"

// Guess gives an item its first factor, which follows from its id alone.
func Guess(x []float64, id uint32) {
	for k := range x {
		x[k] = math.Sin(float64(id+1) * float64(k+1))
	}
}

// Solver solves small regularised least-squares problems.
type Solver struct {
	lambda float64
	// gram is the lower triangle of the normal equations, and then their Cholesky factor.
	gram [][]float64
	// ys holds the factors that one problem needs, end to end.
	ys []float64
}

// NewSolver returns a solver for factors of so many numbers.
func NewSolver(rank int, lambda float64) *Solver {
	s := &Solver{lambda: lambda}
	for i := range rank {
		s.gram = append(s.gram, make([]float64, i+1))
	}
	return s
}

// Solve sets x so that its product with factor slots[r] of others, which lie end to end, comes close to ratings[r].
// It returns the summed squares of the errors.
func (s *Solver) Solve(x []float64, others []float64, slots []int32, ratings []float64) (squares float64) {
	rank := len(x)
	s.ys = s.ys[:0]
	for _, slot := range slots { // in a loop of their own, so that the waits for memory overlap
		s.ys = append(s.ys, others[int(slot)*rank:][:rank]...)
	}
	for i, row := range s.gram {
		clear(row)
		row[i], x[i] = s.lambda*float64(len(ratings)), 0
	}
	for r := range slots {
		y := s.ys[r*rank:][:rank]
		for i, row := range s.gram {
			x[i] += ratings[r] * y[i]
			for j := range row {
				row[j] += y[i] * y[j]
			}
		}
	}
	for i, row := range s.gram {
		for j := range i {
			row[j] = (row[j] - dot(row[:j], s.gram[j])) / s.gram[j][j]
		}
		row[i] = math.Sqrt(row[i] - dot(row[:i], row))
		x[i] = (x[i] - dot(row[:i], x)) / row[i]
	}
	for i := len(x) - 1; i >= 0; i-- {
		x[i] /= s.gram[i][i]
		for j := range i {
			x[j] -= s.gram[i][j] * x[i]
		}
	}
	for r := range slots {
		miss := dot(x, s.ys[r*rank:]) - ratings[r]
		squares += miss * miss
	}
	return squares
}

func dot(a, b []float64) (sum float64) {
	for i, x := range a {
		sum += x * b[i]
	}
	return sum
}
