package sched

import (
	"cmp"
	"maps"
	"math"
	"slices"

	"github.com/whorl-mr/whorl/cache"
	"github.com/whorl-mr/whorl/internal/span"
	"github.com/whorl-mr/whorl/runtime/ledger"
)

const (
	// worthMoving is the gain in an iteration's time that justifies loading splits elsewhere.
	worthMoving = 1.1
	// defragmentAge is the age at which a job has run long enough to pay for contiguous ranges.
	defragmentAge = 64
)

// renewal carries the claims on some data over to a stage of n splits.
type renewal struct {
	ledger.Claims
	last    ledger.Claims
	members []member
	// free holds the splits without an owner.
	free span.Set
	// quota is the most splits that each member can run within best, the shortest time in which all can be run.
	quota map[string]int
	best  float64
	// scattered says that the job has run undisturbed for long enough to pay for contiguous ranges, and lacks them.
	scattered bool
}

// renew keeps the claims of those who are still members. With large results, each further range costs a transfer in every stage.
func renew(last ledger.Claims, n int, members []member, largeResults bool) *renewal {
	c := &renewal{Claims: ledger.Claims{Owned: map[string]span.Set{}, Warming: map[string]span.Set{}, Age: last.Age}, last: last, members: members}
	ranges := 0
	for _, m := range members {
		if owned := last.Owned[m.id]; !owned.Empty() {
			c.Owned[m.id] = owned
			ranges += len(owned) / 2
		}
	}
	c.free, c.scattered = span.Of(0, n).Minus(c.Claimed()), last.Age >= defragmentAge && ranges > 2*len(c.Owned)
	c.scattered = c.scattered || largeResults && last.Age > 0 && 2*ranges > 3*len(c.Owned)
	if len(members) > 0 {
		c.setQuotas(n)
	}
	return c
}

// mayMove reports whether any split may change hands. If not, the closer need not read the cache table.
func (c *renewal) mayMove() bool {
	return len(c.members) > 0 && (!c.free.Empty() || len(c.last.Warming) > 0 || c.scattered || !c.balanced())
}

// move gives splits to new owners, and others to workers that should load them, going by the cache table.
func (c *renewal) move(held map[string]cache.Holding) {
	whole := c.free.Empty()
	c.adopt(held)
	switch {
	case whole && c.last.Defragmenting && len(c.Owned) == len(c.last.Owned):
		c.Warming, c.Defragmenting = c.last.Warming, true
	case whole && c.scattered && c.balanced():
		c.defragment()
	case !c.balanced() || len(c.last.Warming) > 0:
		c.rebalance(held)
	}
	c.handOver(held)
}

// adopt gives free splits to the workers that hold them, nearest tier first and within their quotas first.
func (c *renewal) adopt(held map[string]cache.Holding) {
	tiers := []func(cache.Holding) span.Set{
		func(h cache.Holding) span.Set { return h.Memory },
		func(h cache.Holding) span.Set { return h.Disk },
		func(h cache.Holding) span.Set { return h.Seen },
	}
	for _, tier := range tiers {
		for _, capped := range []bool{true, false} {
			for _, m := range c.members {
				take := c.free.Intersect(tier(held[m.id]))
				if capped {
					take = take.Slice(0, c.quota[m.id]-c.Owned[m.id].Len())
				}
				if !take.Empty() {
					c.Owned[m.id], c.free, c.Age = c.Owned[m.id].Union(take), c.free.Minus(take), 0
				}
			}
		}
	}
}

func (c *renewal) setQuotas(n int) {
	fit := func(m member, t float64) int { return m.slots * int(max(t-m.delay, 0)/m.pace+1e-9) }
	lo, hi := 0.0, c.members[0].delay+float64(n)*c.members[0].pace
	for hi-lo > 1e-3 {
		mid, total := (lo+hi)/2, 0
		for _, m := range c.members {
			total += fit(m, mid)
		}
		if total >= n {
			hi = mid
		} else {
			lo = mid
		}
	}
	c.quota, c.best = make(map[string]int, len(c.members)), hi
	for _, m := range c.members {
		c.quota[m.id] = fit(m, hi)
	}
}

// balanced reports whether all owners would finish soon enough that moving splits is not worth it.
func (c *renewal) balanced() bool {
	return !slices.ContainsFunc(c.members, func(m member) bool { return c.finish(m) > c.best*worthMoving })
}

// finish returns when a member would have run the splits that it owns.
func (c *renewal) finish(m member) float64 {
	if c.Owned[m.id].Empty() {
		return 0
	}
	return m.delay + m.waves(c.Owned[m.id])*m.pace
}

func (m member) waves(splits span.Set) float64 {
	return math.Ceil(float64(splits.Len()) / float64(m.slots))
}

// ownersAreTooSlow reports whether the takers would load and run the warming splits well before a slow owner had run its own once more.
func (c *renewal) ownersAreTooSlow() bool {
	var loading, slowest float64
	for _, m := range c.members {
		if m.pace > slowWorker || m.delay > 0 {
			slowest = max(slowest, c.finish(m))
		}
		if warming := c.Warming[m.id]; !warming.Empty() {
			loading = max(loading, m.waves(warming)*cmp.Or(m.load, math.Inf(1)))
		}
	}
	return slowest > 2*(c.best+loading)
}

// rebalance finds takers for the splits that workers own beyond their quotas: those
// who hold them, then those already loading them, then anyone with room.
func (c *renewal) rebalance(held map[string]cache.Holding) {
	var givers, takers []string
	spare, room := map[string]span.Set{}, map[string]int{}
	for _, m := range c.members {
		room[m.id] = c.quota[m.id] - c.Owned[m.id].Len()
		switch {
		case room[m.id] < 0:
			givers, spare[m.id] = append(givers, m.id), c.Owned[m.id]
		case room[m.id] > 0:
			takers = append(takers, m.id)
		}
	}
	slices.SortStableFunc(takers, func(a, b string) int { return room[b] - room[a] })
	for pass := range 3 {
		for _, to := range takers {
			wanted := []span.Set{held[to].Memory.Union(held[to].Disk), c.last.Warming[to], span.Of(0, math.MaxInt)}[pass]
			for _, from := range givers {
				if room[to] == 0 || wanted.Empty() {
					break
				}
				if room[from] == 0 {
					continue
				}
				if take := spare[from].Intersect(wanted).Last(min(room[to], -room[from])); !take.Empty() {
					c.Warming[to], spare[from] = c.Warming[to].Union(take), spare[from].Minus(take)
					room[to] -= take.Len()
					room[from] += take.Len()
				}
			}
		}
	}
}

// defragment aims each owner at one contiguous range of its present size, near what it has.
func (c *renewal) defragment() {
	owners := slices.DeleteFunc(slices.Clone(c.members), func(m member) bool { return c.Owned[m.id].Empty() })
	middle := func(m member) int { return c.Owned[m.id].Last(c.Owned[m.id].Len()/2 + 1)[0] }
	slices.SortFunc(owners, func(a, b member) int { return middle(a) - middle(b) })
	at := 0
	for _, m := range owners {
		owned := c.Owned[m.id]
		if gain := span.Of(at, at+owned.Len()).Minus(owned); !gain.Empty() {
			c.Warming[m.id] = gain
		}
		at += owned.Len()
	}
	c.Defragmenting = true
}

// handOver moves the warming splits that their takers have loaded, or all of them if waiting for that costs too much.
func (c *renewal) handOver(held map[string]cache.Holding) {
	ready, rest := map[string]span.Set{}, map[string]span.Set{}
	atOnce := !c.Defragmenting && c.ownersAreTooSlow()
	for id, warming := range c.Warming {
		ready[id] = warming
		if !atOnce {
			ready[id] = warming.Intersect(held[id].Seen)
		}
		if !ready[id].Equal(warming) {
			rest[id] = warming.Minus(ready[id])
		}
	}
	if c.Defragmenting && len(rest) > 0 {
		return
	}
	c.Warming, c.Defragmenting = rest, false
	moved := span.Union(slices.Collect(maps.Values(ready)))
	if moved.Empty() {
		return
	}
	for id, owned := range c.Owned {
		c.Owned[id] = owned.Minus(moved)
	}
	for id, splits := range ready {
		c.Owned[id] = c.Owned[id].Union(splits)
	}
	maps.DeleteFunc(c.Owned, func(_ string, owned span.Set) bool { return owned.Empty() })
	c.Age = 0
}
