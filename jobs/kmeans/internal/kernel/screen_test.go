package kernel

import (
	"fmt"
	"math/bits"
	"math/rand/v2"
	"slices"
	"testing"
)

func TestGuessesNeverChangeAnAnswer(t *testing.T) {
	eachSet(t, func(t *testing.T, r *rand.Rand) {
		for _, kind := range awkward {
			for range 6 {
				dims := []int{1, 2, 5, 20, 63, 64}[r.IntN(6)]
				n, k := 1+r.IntN(150), minScreened/dims+1+r.IntN(70)
				other := kind
				if r.IntN(4) == 0 {
					other = awkward[r.IntN(len(awkward))]
				}
				rows, centres := fill(n*dims, func() float64 { return kind.draw(r) }), fill(k*dims, func() float64 { return other.draw(r) })
				p, b := NewPoints(slices.Clone(rows), dims, false), new(Bounds)
				for round := range 4 {
					what := fmt.Sprintf("%d %s rows of %d, %d %s centres, round %d", n, kind.name, dims, k, other.name, round)
					checkSearch(t, what, p, centres, func(visit Visitor) { p.Revise(centres, b, visit) })
					wander(centres, rows, dims, r)
					if round == 2 {
						r.Shuffle(len(b.Labels), func(i, j int) { b.Labels[i], b.Labels[j] = b.Labels[j], b.Labels[i] })
					}
				}
			}
		}
	})
}

// withScreen runs a test on the implementation that has a screen.
func withScreen(t *testing.T, test func(*rand.Rand)) {
	t.Helper()
	defer func(was instructions) { use = was }(use)
	for _, use = range supported() {
		if use.screen != nil {
			test(rand.New(rand.NewPCG(1, 2)))
			return
		}
	}
	t.Skip("this processor has no screen")
}

// screenFirstTile returns how many pairs of a row and another centre than its guess the screen lets through,
// and fails if it rules out a centre that is as near as the guess.
func screenFirstTile(t *testing.T, p *Points, centres []float64, guesses []int32) (passed int) {
	t.Helper()
	s := newSearch(p, centres)
	defer s.close()
	if !s.placeOnScreen() {
		t.Fatal("the centres do not fit on the screen")
	}
	s.screenTile(0, (*[tileRows]int32)(slices.Clone(guesses)))
	for c, far := range s.screen.far {
		passed += bits.OnesCount32(^far)
		for ; far != 0 && c < len(s.all); far &= far - 1 {
			i := bits.TrailingZeros32(far)
			own, other := Distance(p.Row(i), s.centre(guesses[i])), Distance(p.Row(i), s.centre(int32(c)))
			if other <= own && c != int(guesses[i]) {
				t.Fatalf("%d columns: centre %d at %g was ruled out for a guess at %g", p.Dims, c, other, own)
			}
		}
	}
	return passed
}

// Every centre is some row's guess, so for each distance there are others just below it. With few
// columns, rounding often moves a row and a centre straight apart. Corners have the largest products.
func TestTheScreenKeepsEveryNearerCentre(t *testing.T) {
	withScreen(t, func(r *rand.Rand) {
		draws := []func() float64{r.NormFloat64, r.Float64, func() float64 { return float64(2*r.IntN(2)-1) + r.Float64()/9 }}
		for trial := range 600 {
			dims, k, draw := []int{1, 2, 3, 8, 33}[trial%5], 70, draws[trial%3]
			rows, centres := fill(tileRows*dims, draw), fill(k*dims, draw)
			copy(centres, rows[:r.IntN(k/4)*dims])
			screenFirstTile(t, NewPoints(rows, dims, false), centres, fill(tileRows, func() int32 { return r.Int32N(int32(k)) }))
		}
	})
}

func TestTheScreenRulesOutNearlyAllCentres(t *testing.T) {
	withScreen(t, func(r *rand.Rand) {
		const dims, k = 20, 100
		centres := fill(k*dims, func() float64 { return 1e6 + r.NormFloat64() })
		rows := slices.Clone(centres)
		for i := range rows {
			rows[i] += 1.5 * r.NormFloat64()
		}
		p, b := NewPoints(rows, dims, false), new(Bounds)
		p.Revise(centres, b, func(int, []int32, []float64) {})
		if passed := screenFirstTile(t, p, centres, b.Labels); passed > tileRows {
			t.Errorf("%d centres passed for %d rows", passed, tileRows)
		}
	})
}

// Clusters that are tiny beside the distances between them look like one point on the screen.
func TestTheScreenStopsWhereItDoesNotPay(t *testing.T) {
	withScreen(t, func(r *rand.Rand) {
		const dims, n, k = 8, 40 * tileRows, 100
		points := fill((n+k)*dims, func() float64 { return r.NormFloat64() / 1e3 })
		for i := range n + k {
			points[i*dims] += float64(i % 2)
		}
		s := newSearch(NewPoints(points[:n*dims], dims, false), points[n*dims:])
		defer s.close()
		if !s.placeOnScreen() {
			t.Fatal("the centres do not fit on the screen")
		}
		if rows := s.screenTiles(make([]int32, n), func(int, []int32, []float64) {}); rows > tileRows {
			t.Errorf("it went on for %d rows", rows)
		}
	})
}
