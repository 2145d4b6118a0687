package kernel

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"
)

// eachSet runs a test on every implementation that this CPU has.
func eachSet(t *testing.T, test func(*testing.T, *rand.Rand)) {
	t.Helper()
	defer func(was instructions) { use = was }(use)
	for _, use = range supported() {
		t.Run(use.name, func(t *testing.T) { test(t, rand.New(rand.NewPCG(1, 2))) })
	}
}

func fill[T any](n int, f func() T) []T {
	s := make([]T, n)
	for i := range s {
		s[i] = f()
	}
	return s
}

func TestSameBitsAsPortable(t *testing.T) {
	eachSet(t, func(t *testing.T, r *rand.Rand) {
		const n, k = 11, 3 * groupSize
		for dims := 1; dims <= 41; dims++ {
			rows, centres, weights := fill(n*dims, r.NormFloat64), fill(k*dims, r.NormFloat64), fill(n, r.Float64)
			labels := fill(n, func() int32 { return r.Int32N(k) })
			pairs := (dims + 1) / 2
			tile, grid := fill(tileRows*pairs, r.Uint32), fill(k*pairs, r.Uint32)
			bias, numbers, ranked := fill(k, r.Int32), fill(k, r.Int32), fill(tileRows, func() int32 { return r.Int32N(5e8) })
			norms, limits := fill(tileRows, func() int32 { return r.Int32N(8) - 1 }), fill(tileRows, r.Float64)
			floats := fill(dims, r.Float32)
			outputs := func(set instructions) map[string]string {
				squares, sums := make([]float64, 2*n), make([]float64, 3*k*dims)
				set.distances(squares, rows, dims, centres, labels, dims)
				set.distances(squares[n:], rows, 0, centres, labels, dims)
				set.accumulate(sums, rows, weights, labels, dims)
				set.compensate(sums[k*dims:], rows, weights, labels, slices.Repeat([]float64{Rounder(100)}, dims))
				wide := make([]float64, dims)
				set.widen(wide, floats)
				set.rescale(wide, 3, 0.7)
				spread := make([]float64, 4*dims)
				set.moments(spread, append(slices.Repeat([]float64{math.NaN()}, dims), rows...), append([]float64{1, 0}, weights[1:]...), centres[:dims])
				scores, top, packed := make([]int32, k*tileRows), unranked, make([]uint32, 3*pairs)
				set.scan(tile, grid, bias, numbers, scores, &top, rows, 1)
				norm := set.quantize(packed, 3, rows[:dims], centres, -1000)
				return map[string]string{
					"distances": fmt.Sprint(squares), "accumulate": fmt.Sprint(sums),
					"scan": fmt.Sprint(scores, top), "quantize": fmt.Sprint(packed, norm),
					"widen and rescale": fmt.Sprint(wide), "moments": fmt.Sprint(spread),
					"doubts": fmt.Sprint(set.doubts(norms, ranked, limits, 3e4, 2)),
				}
			}
			got := outputs(use)
			for name, want := range outputs(portable) {
				if got[name] != want {
					t.Fatalf("%s on %d columns:\n got %s\nwant %s", name, dims, got[name], want)
				}
			}
		}
	})
}

func TestSameBoundsAsPortable(t *testing.T) {
	eachSet(t, func(t *testing.T, r *rand.Rand) {
		for n := 1; n < 70; n++ {
			below := func(count int, limit int32) []int32 { return fill(count, func() int32 { return r.Int32N(limit) }) }
			squares, rows := fill(n, func() float64 { return math.Exp(8 * r.NormFloat64()) }), below(8*(1+n%4), int32(n))
			norms, labels, drift := below(n, 1<<30), below(n, 2), uint16(r.IntN(9000))
			old := fill(roundUp(n, siftRows), func() uint16 { return uint16(r.Uint32()) })
			var top ranking
			lowest, second, best := below(n, 1<<30), below(n, padding), below(n, 2)
			for i, row := range rows {
				top[0][i], top[1][i], top[2][i] = lowest[row]-1<<29, second[row], best[row]
			}
			outputs := func(set instructions) string {
				lower, reach, suspects := slices.Clone(old), make([]uint16, len(old)+1), make([]int32, len(old)+groupSize)
				set.reaches(reach, squares, 2e4)
				count := set.sift(suspects, lower, reach, drift)
				near := set.renew(lower, rows, norms, labels, reach, &top, 3.3)
				return fmt.Sprint(reach, suspects[:count], near, lower)
			}
			if got, want := outputs(use), outputs(portable); got != want {
				t.Fatalf("%d rows:\n got %s\nwant %s", n, got, want)
			}
		}
	})
}

// awkward lists ways to draw a coordinate that strain the filter.
var awkward = []struct {
	name string
	draw func(*rand.Rand) float64
}{
	{"normal", (*rand.Rand).NormFloat64},
	{"ties", func(r *rand.Rand) float64 { return float64(r.IntN(3)) }},
	{"near ties", func(r *rand.Rand) float64 { return float64(r.IntN(3)) + r.Float64()*1e-4 }},
	{"last bits", func(r *rand.Rand) float64 { return float64(r.IntN(2)) + float64(r.IntN(4))*0x1p-52 }},
	{"float32", func(r *rand.Rand) float64 { return float64(1000 + r.Float32()) }},
	{"constant", func(*rand.Rand) float64 { return 7 }},
	{"nanoseconds", func(r *rand.Rand) float64 { return 1.7e18 + float64(r.IntN(5000)) }},
	{"far clusters", func(r *rand.Rand) float64 { return float64(r.IntN(2))*1e9 + r.Float64() }},
	{"heavy tails", func(r *rand.Rand) float64 { return math.Exp(4 * r.NormFloat64()) }},
	{"rare wild values", func(r *rand.Rand) float64 { return r.Float64() + float64(r.IntN(1000)/999)*1e12 }},
	{"huge", func(r *rand.Rand) float64 { return (2*r.Float64() - 1) * Limit }},
	{"tiny", func(r *rand.Rand) float64 { return r.NormFloat64() * 1e-139 }},
	{"squares underflow", func(r *rand.Rand) float64 { return r.NormFloat64() * 1e-161 }},
	{"denormal", func(r *rand.Rand) float64 { return float64(r.IntN(9)) * 5e-324 }},
	{"every scale", func(r *rand.Rand) float64 { return math.Ldexp(r.Float64()-0.5, r.IntN(1500)-1010) }},
}

func TestSearchesAgreeWithBruteForce(t *testing.T) {
	eachSet(t, func(t *testing.T, r *rand.Rand) {
		for _, kind := range awkward {
			for range 30 {
				dims, n, k := []int{1, 2, 3, 7, 20, 65}[r.IntN(6)], r.IntN(300), 1+r.IntN(40)
				rows := fill(n*dims, func() float64 { return kind.draw(r) })
				other := kind
				if r.IntN(4) == 0 {
					other = awkward[r.IntN(len(awkward))]
				}
				centres := fill(k*dims, func() float64 { return other.draw(r) })
				if err := compare(NewPoints(rows, dims, false), centres, r); err != nil {
					t.Fatalf("%d %s rows of %d, %d %s centres: %v", n, kind.name, dims, k, other.name, err)
				}
			}
		}
	})
}

type match struct {
	row, centre int
	square      float64
}

func compare(p *Points, centres []float64, r *rand.Rand) error {
	var nearest, within, gotNearest, gotWithin []match
	limits := make([]float64, p.Len())
	for i := range limits {
		var squares []float64
		row := p.Row(i)
		for centre := range slices.Chunk(centres, p.Dims) {
			squares = append(squares, Distance(row, centre))
		}
		least := slices.Min(squares)
		nearest = append(nearest, match{i, slices.Index(squares, least), least})
		limits[i] = math.Nextafter(squares[r.IntN(len(squares))], math.Inf(1))
		for c, square := range squares {
			if square < limits[i] {
				within = append(within, match{i, c, square})
			}
		}
	}
	p.Nearest(centres, func(first int, labels []int32, squares []float64) {
		for i, label := range labels {
			gotNearest = append(gotNearest, match{first + i, int(label), squares[i]})
		}
	})
	p.Tile()
	p.Within(centres, limits, func(row, centre int, square float64) {
		gotWithin = append(gotWithin, match{row, centre, square})
	})
	if !slices.Equal(gotNearest, nearest) {
		return fmt.Errorf("nearest:\n got %v\nwant %v", gotNearest, nearest)
	}
	if !slices.Equal(gotWithin, within) {
		return fmt.Errorf("within: got %d matches, want %d", len(gotWithin), len(within))
	}
	return nil
}

func BenchmarkNearest(b *testing.B) {
	defer func(was instructions) { use = was }(use)
	for _, shape := range [][3]int{{1e6, 20, 100}, {4e6, 2, 4}, {1e5, 2, 4096}, {2000, 1536, 256}, {2e4, 128, 1024}} {
		n, dims, k := shape[0], shape[1], shape[2]
		r := rand.New(rand.NewPCG(1, 2))
		p, centres := NewPoints(fill(n*dims, r.NormFloat64), dims, false), fill(k*dims, r.NormFloat64)
		for _, use = range supported() {
			b.Run(fmt.Sprintf("%dx%d,k=%d/%s", n, dims, k, use.name), func(b *testing.B) {
				for b.Loop() {
					p.Nearest(centres, func(int, []int32, []float64) {})
				}
			})
		}
	}
}
