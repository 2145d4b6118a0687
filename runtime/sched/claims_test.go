package sched

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/whorl-mr/whorl/cache"
	"github.com/whorl-mr/whorl/internal/span"
	"github.com/whorl-mr/whorl/runtime/ledger"
)

// Whatever the start and the churn, claims stay disjoint, lie only where the
// splits are, and settle into even, contiguous ranges that cost no more reads.
func TestClaimsSettle(t *testing.T) {
	for seed := range uint64(50) {
		r := rand.New(rand.NewPCG(seed, 0))
		n, held, reads := 50+r.IntN(200), map[string]cache.Holding{}, 0
		load := func(id string, splits span.Set) {
			all := held[id].Seen.Union(splits)
			held[id] = cache.Holding{Memory: all, Seen: all}
		}
		var claims ledger.Claims
		var members []member
		for stage := range 200 {
			if stage < 20 && r.IntN(2) == 0 || len(members) == 0 {
				members = append(members, member{id: fmt.Sprintf("w%03d", stage), slots: 1 + r.IntN(2), timing: timing{pace: 1}})
			} else if stage < 20 && len(members) > 1 && r.IntN(3) == 0 {
				members = members[1:]
			}
			if stage == 190 {
				reads = 0
			}
			claims.Age++
			next := renew(claims, n, members, false)
			if next.mayMove() {
				reads++
				next.move(held)
			}
			claims = next.Claims
			total := 0
			for id, owned := range claims.Owned {
				if total += owned.Len(); !owned.Minus(held[id].Seen).Empty() {
					t.Fatalf("seed %d: %s owns %v and holds %v", seed, id, owned, held[id].Seen)
				}
			}
			if total != claims.Claimed().Len() {
				t.Fatalf("seed %d: overlapping claims %v", seed, claims.Owned)
			}
			for split := range span.Of(0, n).Minus(claims.Claimed()).All() {
				load(members[r.IntN(len(members))].id, span.One(split))
			}
			for id, warming := range claims.Warming {
				load(id, warming.Minus(held[id].Seen).Slice(0, 10))
			}
		}
		ranges := 0
		for _, owned := range claims.Owned {
			ranges += len(owned) / 2
		}
		if reads > 0 || claims.Claimed().Len() != n || !renew(claims, n, members, false).balanced() || ranges > 2*len(members) {
			t.Fatalf("seed %d: %d reads, and claims %+v", seed, reads, claims)
		}
	}
}

func TestAVeryLargeFleetLeavesWorkersOutOfShortStages(t *testing.T) {
	for _, c := range []struct {
		tasks   int
		seconds float64
		bytes   int64
		want    int
	}{
		{tasks: 1024, seconds: 0.01, want: alwaysUseful},
		{tasks: 1024, want: alwaysUseful}, // nothing has been measured
		{tasks: 1024, seconds: 2, want: 512},
		{tasks: 1000, seconds: 60, want: 1000},
		{tasks: 1024, seconds: 0.01, bytes: 100 << 30, want: 400}, // fewer could not cache the input
	} {
		row := &ledger.Job{Shape: ledger.Shape{Tasks: c.tasks, Data: "splits", Bytes: c.bytes}}
		var members []member
		for i := range 1000 {
			members = append(members, member{id: fmt.Sprint("w", i), slots: 1, memory: 1 << 30, seconds: timing{pace: c.seconds}})
		}
		row.Cutoff = cutoff(members, row, row)
		if got := len(slices.DeleteFunc(members, func(m member) bool { return row.LeavesOut(m.id) })); got != c.want {
			t.Errorf("%+v: %d workers take part", c, got)
		}
	}
}
