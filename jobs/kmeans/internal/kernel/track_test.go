package kernel

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"
)

// wander moves some centres: not at all, by their last bits, part of the way to a row, or onto a row or another centre.
func wander(centres, rows []float64, dims int, r *rand.Rand) (moves []float64) {
	restless := r.Float64()
	for centre := range slices.Chunk(centres, dims) {
		was, target := slices.Clone(centre), rows[r.IntN(len(rows)/dims)*dims:]
		switch how := r.IntN(20); {
		case r.Float64() > restless*restless:
		case how == 0:
			copy(centre, target)
		case how == 1:
			copy(centre, centres[r.IntN(len(centres)/dims)*dims:])
		case how < 5:
			centre[0] = math.Nextafter(centre[0], target[0])
		default:
			share := math.Ldexp(1, -r.IntN(18))
			for j := range centre {
				centre[j] += share * (target[j] - centre[j])
			}
		}
		moves = append(moves, Move(was, centre))
	}
	return moves
}

// asFloat32 rounds values, so that wide rows take the loops for float32.
func asFloat32(values []float64) []float64 {
	for i, x := range values {
		values[i] = float64(float32(max(min(x, math.MaxFloat32), -math.MaxFloat32)))
	}
	return values
}

// checkTrack compares what Track finds with the distances to all centres.
func checkTrack(t *testing.T, what string, p *Points, c *Centres, b *Bounds) {
	t.Helper()
	checkSearch(t, what, p, c.Centroids, func(visit Visitor) { p.Track(c, b, visit) })
}

func checkSearch(t *testing.T, what string, p *Points, centres []float64, search func(Visitor)) {
	t.Helper()
	visited, want := 0, make([]float64, len(centres)/p.Dims)
	search(func(first int, labels []int32, squares []float64) {
		for i, label := range labels {
			Distances(want, p.Row(first+i), centres)
			if least := slices.Min(want); squares[i] != least || int(label) != slices.Index(want, least) {
				t.Fatalf("%s: got centre %d at %g of %v", what, label, squares[i], want)
			}
		}
		visited += len(labels)
	})
	if visited != p.Len() {
		t.Fatalf("%s: visited %d of %d rows", what, visited, p.Len())
	}
}

// A centre walks straight at a row, so that its bound is as tight as can be when it passes the row's own centre.
func TestACentreThatCreepsPastAnother(t *testing.T) {
	eachSet(t, func(t *testing.T, r *rand.Rand) {
		for trial := range 60 {
			const k, rounds = 2*groupSize + 1, 12
			dims, offset := []int{1, 3, 72}[trial%3], []float64{0, 1e3}[trial%2]
			draw := func() float64 { return offset + r.NormFloat64() }
			rows, centres := asFloat32(fill(9*dims, draw)), fill(k*dims, func() float64 { return draw() + 50 })
			p, row, direction := NewPoints(rows, dims, false), rows[:dims], fill(dims, r.NormFloat64)
			Normalize(direction)
			own, creeper := centres[:dims], centres[(k-1)*dims:]
			pace := math.Ldexp(1+r.Float64(), -r.IntN(7)) / p.scaleFor(p.edge())
			var bounds Bounds
			moves := make([]float64, k)
			for round := range rounds {
				was := slices.Clone(creeper)
				for j := range row {
					own[j], creeper[j] = row[j]-p.Radius/9*direction[j], row[j]+(p.Radius/9+(rounds/2-0.5-float64(round))*pace)*direction[j]
				}
				moves[k-1] = Move(was, creeper)
				p.Track(&Centres{Zones: Zones{Size: groupSize}, Moves: moves, Centroids: centres}, &bounds, func(int, []int32, []float64) {})
				if want := int32(round / (rounds / 2) * (k - 1)); bounds.Labels[0] != want {
					t.Fatalf("%d columns, round %d: got centre %d, want %d", dims, round, bounds.Labels[0], want)
				}
			}
		}
	})
}

func TestBoundsNeverChangeAnAnswer(t *testing.T) {
	eachSet(t, func(t *testing.T, r *rand.Rand) {
		for _, kind := range awkward {
			for trial := range 9 {
				dims, n, k := []int{1, 2, 3, 9, 66}[r.IntN(5)], 1+r.IntN(150), 1+r.IntN(50)
				switch trial {
				case 0:
					dims, n = 2, 700 // more than a block
				case 2:
					dims, n, k = 2, 40, 1100 // more than 64 zones
				case 1, 4:
					dims = 80 // wide
				case 3:
					dims, n, k = 72, 600, 17 // wide, and more than a block
				}
				other := kind
				if r.IntN(4) == 0 {
					other = awkward[r.IntN(len(awkward))]
				}
				rows, centres := fill(n*dims, func() float64 { return kind.draw(r) }), fill(k*dims, func() float64 { return other.draw(r) })
				if trial == 1 || trial == 3 {
					rows = asFloat32(rows)
				}
				p, zones := NewPoints(rows, dims, false), Zones{Size: groupSize * (1 + r.IntN(2))}
				for _, c := range r.Perm(k) {
					zones.Order = append(zones.Order, int32(c))
				}
				var bounds Bounds
				var moves []float64
				for round := range 12 {
					what := fmt.Sprintf("%s rows of %d, %s centres, round %d", kind.name, dims, other.name, round)
					checkTrack(t, what, p, &Centres{Zones: zones, Moves: moves, Centroids: centres}, &bounds)
					moves = wander(centres, rows, dims, r)
					switch r.IntN(15) {
					case 0:
						bounds = Bounds{}
					case 1:
						slices.Reverse(zones.Order)
						moves = nil
					}
				}
			}
		}
	})
}

// Sets of points lie ever further apart, so that some can share the rounded centres and some cannot.
func TestSharedCentresNeverChangeAnAnswer(t *testing.T) {
	eachSet(t, func(t *testing.T, r *rand.Rand) {
		const dims, k, n = 80, 19, 40
		for _, kind := range awkward {
			c := &Centres{Zones: Zones{Size: groupSize}, Centroids: fill(k*dims, func() float64 { return kind.draw(r) })}
			var sets []*Points
			for i := range 8 {
				rows := fill(n*dims, func() float64 { return kind.draw(r) })
				shift := float64(i/2) * NewPoints(slices.Clone(rows), dims, false).Radius * 0.8
				for at := 0; at < len(rows); at += dims {
					rows[at] = min(rows[at]+shift, Limit)
				}
				if i == 1 {
					rows = asFloat32(rows)
				}
				sets = append(sets, NewPoints(rows, dims, false))
			}
			bounds := make([]Bounds, len(sets))
			c.Zones.Origin = asFloat32(sets[0].Row(0))
			for range 4 {
				c.SetStamp()
				for _, set := range r.Perm(len(sets)) {
					checkTrack(t, fmt.Sprint(kind.name, ", set ", set), sets[set], c, &bounds[set])
				}
				c.Moves = wander(c.Centroids, sets[r.IntN(len(sets))].Rows(new([]float64), 0, n), dims, r)
			}
		}
	})
}

func TestBoundsSkipMostZones(t *testing.T) {
	const dims, k, n = 64, 256, 2000
	r := rand.New(rand.NewPCG(1, 2))
	centres := fill(k*dims, r.NormFloat64)
	var rows []float64
	for i := range n * dims {
		rows = append(rows, centres[i%len(centres)]+r.NormFloat64()/4)
	}
	defer func(was instructions) { use = was }(use)
	scans, renew := 0, use.renew
	use.renew = func(lower []uint16, rows, norms, labels []int32, reach []uint16, top *ranking, slack float32) uint32 {
		scans += len(rows)
		return renew(lower, rows, norms, labels, reach, top, slack)
	}
	p, zones, bounds := NewPoints(rows, dims, false), NewZones(centres, dims), new(Bounds)
	p.Track(&Centres{Zones: zones, Centroids: centres}, bounds, func(int, []int32, []float64) {})
	first := scans
	p.Track(&Centres{Zones: zones, Moves: slices.Repeat([]float64{0.1}, k), Centroids: centres}, bounds, func(int, []int32, []float64) {})
	if again := scans - first; first == 0 || again > first/20 {
		t.Errorf("%d scans with bounds, and %d without", again, first)
	}
}

func TestFloat32DirectionsKeepEveryDigit(t *testing.T) {
	eachSet(t, func(t *testing.T, r *rand.Rand) {
		const dims = 13
		floats := fill(40*dims, r.Float32)
		p, want := NewPoints(slices.Clone(floats), dims, true), make([]float64, len(floats))
		widen(want, floats)
		for row := range slices.Chunk(want, dims) {
			Normalize(row)
		}
		if got := p.Rows(new([]float64), 0, p.Len()); len(p.Float64s) > 0 || !slices.Equal(got, want) {
			t.Errorf("got %v, want %v", got, want)
		}
	})
}
