package kernel

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"
)

// flat returns a source of points that lie in a subspace of some rank, so that their sketches lose nothing and bounds are tight.
func flat(rank, dims int, r *rand.Rand, draw func() float64) func(n int) []float64 {
	basis := fill(rank*dims, func() float64 { return float64(r.IntN(3)-1) / float64(rank) })
	return func(n int) []float64 {
		points := make([]float64, n*dims)
		for point := range slices.Chunk(points, dims) {
			Accumulate(point, basis, fill(rank, draw), make([]int32, rank), dims, nil)
		}
		return points
	}
}

func TestSketchesNeverChangeAnAnswer(t *testing.T) {
	eachSet(t, func(t *testing.T, r *rand.Rand) {
		const dims, k, n = 194, 130, 70
		for i, kind := range awkward {
			points := flat([]int{1, 3, 40}[r.IntN(3)], dims, r, func() float64 { return kind.draw(r) })
			rows, centres := points(n), points(k)
			if i%2 == 0 {
				rows = asFloat32(rows)
			}
			p, c := NewPoints(rows, dims, false), &Centres{Zones: NewZones(centres, dims), Centroids: centres}
			var bounds Bounds
			for range 5 {
				c.SetStamp()
				checkTrack(t, kind.name, p, c, &bounds)
				c.Moves = wander(centres, rows, dims, r)
			}
		}
	})
}

// Every row has two centres that are all but equally near, and trade places each round.
func TestSketchesKeepNearTies(t *testing.T) {
	eachSet(t, func(t *testing.T, r *rand.Rand) {
		const dims, n = 192, 64
		points := flat(20, dims, r, r.NormFloat64)
		rows, offsets, centres := asFloat32(points(n)), points(n), make([]float64, 2*n*dims)
		p, c := NewPoints(rows, dims, false), &Centres{Centroids: centres}
		var bounds Bounds
		for round := range 4 {
			for at, x := range rows {
				centres[at], centres[len(rows)+at] = x+offsets[at]/8, x-offsets[at]/8*(1+math.Pow(-1, float64(round))*1e-9)
			}
			if round == 0 {
				c.Zones = NewZones(centres, dims)
				c.Zones.Order = nil // which puts the two in different zones
			} else {
				c.Moves = slices.Repeat([]float64{1e3}, 2*n) // so far that only the sketches can rule out a zone
			}
			checkTrack(t, "near ties", p, c, &bounds)
		}
		if len(bounds.sketches.norms) == 0 {
			t.Error("the rows have no sketches")
		}
	})
}

func TestSketchesAreKeptOnlyIfTheyRuleOutZones(t *testing.T) {
	const dims, k, n = 192, 128, 100
	r := rand.New(rand.NewPCG(1, 2))
	for name, points := range map[string]func(int) []float64{
		"flat":  flat(8, dims, r, r.NormFloat64),
		"noise": func(n int) []float64 { return fill(n*dims, r.NormFloat64) },
	} {
		centres := points(k)
		p, c := NewPoints(points(n), dims, false), &Centres{Zones: NewZones(centres, dims), Centroids: centres}
		var bounds Bounds
		checkTrack(t, name, p, c, &bounds)
		checkTrack(t, name, p, c, &bounds)
		if kept := len(bounds.sketches.norms) > 0; kept != (name == "flat") {
			t.Errorf("%s: kept is %v", name, kept)
		}
	}
}

func TestAxesOfEqualCentresAreStillAtRightAngles(t *testing.T) {
	const dims, k = 192, 128
	axes := NewZones(slices.Repeat([]float64{3}, k*dims), dims).Axes
	if axes.Stretch > math.MaxInt16 || axes.Stretch < 0.99*math.MaxInt16 {
		t.Errorf("the stretch is %g", axes.Stretch)
	}
}

// Wrong answers are rare even with wrong bounds, so this checks the bounds themselves.
func TestBoundsFromSketchesAreTrue(t *testing.T) {
	eachSet(t, func(t *testing.T, r *rand.Rand) {
		const dims, k, n = 192, 128, 256
		for _, rank := range []int{1, 3, 20} {
			points := flat(rank, dims, r, r.NormFloat64)
			rows, centres := points(n), points(k)
			c := &Centres{Zones: NewZones(centres, dims), Centroids: centres}
			p := NewPoints(rows, dims, false)
			edge, _ := p.edgeAround(c.Zones.Origin)
			for i, centre := range c.Zones.Order[:k/4] { // whole zones, just beyond the grid
				point := centres[int(centre)*dims:][:dims]
				Normalize(point)
				Divide(point, 1/(edge*(1.1+float64(i)/64)))
			}
			if rank == 3 { // axes that are far from right angles
				axes := points(sketchWidth(k, dims) - 1)
				for axis := range slices.Chunk(axes, dims) {
					Normalize(axis)
				}
				c.Zones.Axes = roundAxes(axes, dims)
			}
			var b Bounds
			checkTrack(t, "first", p, c, &b)
			c.Moves = slices.Repeat([]float64{1e3}, k)
			checkTrack(t, "sketched", p, c, &b)
			if len(b.sketches.norms) == 0 {
				t.Fatal("the rows have no sketches")
			}
			size, squares := roundUp(c.Zones.Size, use.zoneUnit), make([]float64, k)
			for row := range n {
				Distances(squares, p.Row(row), centres)
				for i, centre := range c.Zones.Order {
					got, most := b.lower[i/size*n+row], math.Sqrt(squares[centre])*p.scaleFor(edge)
					if centre != b.Labels[row] && float64(got) > most {
						t.Fatalf("rank %d, row %d: a bound of %d steps, but centre %d is %g away", rank, row, got, centre, most)
					}
				}
			}
		}
	})
}

func TestAStrayCentreLeavesTheSketchesOn(t *testing.T) {
	const dims, k, n = 192, 128, 100
	r := rand.New(rand.NewPCG(1, 2))
	points := flat(8, dims, r, r.NormFloat64)
	centres := points(k)
	copy(centres, slices.Repeat([]float64{-99999}, dims))
	p, c := NewPoints(points(n), dims, false), &Centres{Zones: NewZones(centres, dims), Centroids: centres}
	var bounds Bounds
	checkTrack(t, "first", p, c, &bounds)
	checkTrack(t, "second", p, c, &bounds)
	if len(bounds.sketches.norms) == 0 {
		t.Error("the rows have no sketches")
	}
}
