package mds

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"
)

func randomProblem(r *rand.Rand, n, dims int) (band, points) {
	b, p := band{n: n, stride: n, values: make([]float64, n*n)}, points{N: n, X: make([]float64, n*dims)}
	for i := range n {
		for j := range i {
			b.values[i*n+j] = r.Float64()
			b.values[j*n+i] = b.values[i*n+j]
		}
	}
	for i := range p.X {
		p.X[i] = float64(r.IntN(5)) / 3 // some points coincide
	}
	return b, p
}

func TestKernelsGiveTheSameBits(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 1))
	plain := kernels{pull: pull, misfit: misfit}
	for n := 1; n < 40; n++ {
		for dims := 1; dims < 6; dims++ {
			b, p := randomProblem(r, n, dims)
			if got, want := fastest().guttman(b, p), plain.guttman(b, p); !slices.Equal(got, want) {
				t.Fatalf("%d points in %d dimensions move to %v, want %v", n, dims, got, want)
			}
			var everyPair float64
			for i, row := range b.rows {
				for j := range i {
					e := distance(p.X[j:], n, p.at(i, make([]float64, dims))) - row[j]
					everyPair += e * e
				}
			}
			got, want := fastest().stress(b, p), plain.stress(b, p)
			if got != want || math.Abs(got-everyPair) > 1e-12*everyPair {
				t.Fatalf("%d points in %d dimensions have stress %v, want %v, near %v", n, dims, got, want, everyPair)
			}
		}
	}
}

func BenchmarkIteration(b *testing.B) {
	matrix, p := randomProblem(rand.New(rand.NewPCG(1, 1)), 2000, 2)
	for name, k := range map[string]kernels{"fastest": fastest(), "plain": {pull: pull, misfit: misfit}} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				k.guttman(matrix, p)
				k.stress(matrix, p)
			}
		})
	}
}
