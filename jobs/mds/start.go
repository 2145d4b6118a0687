package mds

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"

	"github.com/whorl-mr/whorl"
)

const (
	// classicalRounds of subspace iteration come near enough to classical scaling for a start.
	classicalRounds = 8
	// jitter parts the points that classical scaling puts in one place, where SMACOF would leave them.
	jitter = 1e-7
)

// start adds the steps that choose the first points.
func start(p *whorl.Plan, f flags, x matrix, placed whorl.Var[points]) {
	whorl.Do(p, "start",
		func(t *whorl.Task) (points, error) {
			n := x.facts.Get(t).N
			if f.Init != "" {
				return readPoints(t, f.Init, n, f.Dims)
			}
			return randomPoints(f.Seed, n, f.Dims), nil
		},
		func(m *whorl.Merge, first points) error {
			placed.Set(m, first)
			return nil
		})
	if f.Init != "" || f.Seed != nil {
		return
	}
	p.Repeat(classicalRounds, func() {
		foldBands(p, "classical", x,
			func(t *whorl.Task, b band) ([]float64, error) { return timesSquares(b, placed.Get(t)), nil },
			gather,
			func(m *whorl.Merge, rows []float64) error {
				before := placed.Get(m.Task)
				next := fromRows(before.N, rows)
				next.orthogonalize(before)
				if m.Round() == classicalRounds-1 {
					size := jitter * x.facts.Get(m.Task).Largest
					random := rand.New(rand.NewPCG(1, 2)) //nolint:gosec // the same for a matrix as for its pairs
					for i := range next.X {
						next.X[i] += size * random.Float64()
					}
				}
				placed.Set(m, next)
				return nil
			})
	})
}

func readPoints(t *whorl.Task, file whorl.File, n, dims int) (points, error) {
	m, _, err := file.Matrix(t)
	if err != nil {
		return points{}, err
	}
	refuse := func(format string, args ...any) (points, error) {
		return points{}, whorl.Permanent(fmt.Errorf("--init %s %s", file, fmt.Sprintf(format, args...)))
	}
	switch {
	case m.Rows != n:
		return refuse("has %d points, but the distance matrix has %d", m.Rows, n)
	case m.Cols != dims:
		return refuse("has %d coordinates for each point, but --dims is %d", m.Cols, dims)
	case slices.Max(m.Data) > maxScale || slices.Min(m.Data) < -maxScale:
		return refuse("has coordinates beyond %g", maxScale)
	}
	p := fromRows(n, m.Data)
	for i := range n {
		if n == 1 || distance(p.X[i:], n, m.Row(0)) > 0 {
			return p, nil
		}
	}
	return refuse("puts all points in one place, from which they cannot move")
}

// randomPoints draws points around the origin. Their scale has no effect on the Guttman transform.
func randomPoints(seed *uint64, n, dims int) points {
	var source rand.PCG
	if seed != nil {
		source.Seed(*seed, 1)
	}
	random := rand.New(&source) //nolint:gosec // must be reproducible
	p := points{N: n, X: make([]float64, n*dims)}
	for i := range p.X {
		p.X[i] = random.NormFloat64()
	}
	for k := range dims {
		center(p.axis(k))
	}
	return p
}

// timesSquares multiplies the points by the band's squared distances and by -1/2.
// With both sides centred, that is the matrix of the points' inner products.
func timesSquares(b band, p points) []float64 {
	var product []float64
	for _, row := range b.rows {
		for k := range p.dims() {
			var sum float64
			for j, x := range p.axis(k) {
				sum += row[j] * row[j] * x
			}
			product = append(product, -sum/2)
		}
	}
	return product
}

// orthogonalize centres the axes and sets them at right angles. Each gets the
// length of the root of its eigenvalue, which is how much it grew from before.
func (p points) orthogonalize(before points) {
	for k := range p.dims() {
		axis := p.axis(k)
		for range 2 { // the first pass may leave nothing but its own rounding errors
			center(axis)
			for earlier := range k {
				if other := p.axis(earlier); dot(other, other) > 0 {
					share := dot(axis, other) / dot(other, other)
					for i := range axis {
						axis[i] -= share * other[i]
					}
				}
			}
		}
		length, was := math.Sqrt(dot(axis, axis)), math.Sqrt(dot(before.axis(k), before.axis(k)))
		for i := range axis {
			if length*was > 0 {
				axis[i] /= math.Sqrt(length * was)
			}
		}
	}
}

func center(axis []float64) {
	var sum float64
	for _, x := range axis {
		sum += x
	}
	for i := range axis {
		axis[i] -= sum / float64(len(axis))
	}
}

func dot(a, b []float64) float64 {
	var sum float64
	for i, x := range a {
		sum += x * b[i]
	}
	return sum
}
