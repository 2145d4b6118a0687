package policy

import (
	"cmp"
	"math"
	"time"
)

// Claimant is a pool's standing, in slots.
type Claimant struct {
	// Min is what the pool is promised, Demand what it could use and Running what it has.
	Min, Weight, Demand, Running float64
}

// entitled is the claimant's share if each unit of weight is worth level slots, whatever its demand.
func (c Claimant) entitled(level float64) float64 { return max(c.Min, level*c.Weight) }

// Share is a pool's part of the slots.
type Share struct {
	// Fair is what the pool should have, and Entitled what it would have with more demand.
	Fair, Entitled float64
}

// Shares divides the slots by weight, giving no pool less than its minimum or more
// than its demand. If the minimums exceed the slots, they shrink in proportion.
func Shares(pools []Claimant, slots float64) []Share {
	given := func(level float64) (total float64) {
		for _, p := range pools {
			total += min(p.Demand, p.entitled(level))
		}
		return total
	}
	lo, hi := 0.0, 0.0
	for _, p := range pools {
		if p.Weight > 0 {
			hi = max(hi, p.Demand/p.Weight)
		}
	}
	for range 100 {
		if mid := (lo + hi) / 2; given(mid) <= slots {
			lo = mid
		} else {
			hi = mid
		}
	}
	scale := 1.0
	if promised := given(0); promised > slots {
		scale = slots / promised
	}
	shares := make([]Share, len(pools))
	for i, p := range pools {
		shares[i] = Share{Fair: scale * min(p.Demand, p.entitled(lo)), Entitled: scale * p.entitled(lo)}
	}
	return shares
}

// Compare orders two pools for the next slot: those under their minimum
// first, the further under the sooner, then by slots per weight.
func (c Claimant) Compare(o Claimant) int {
	mine, theirs := c.Running/min(c.Min, c.Demand), o.Running/min(o.Min, o.Demand)
	switch {
	case mine < 1 && theirs < 1:
		return cmp.Compare(mine, theirs)
	case mine < 1:
		return -1
	case theirs < 1:
		return 1
	}
	return cmp.Compare(c.Running/c.Weight, o.Running/o.Weight)
}

// whole rounds a share down to slots, forgiving the error of its bisection.
func whole(slots float64) float64 { return math.Floor(slots + 1e-6) }

// Shortfalls returns the slots that the pool lacks of its minimum, and those
// that it lacks of its fair share if it has under half of that.
func (c Claimant) Shortfalls(share Share) (ofMin, ofFair int) {
	if c.Running < share.Fair/2 {
		ofFair = int(max(whole(share.Fair)-c.Running, 0))
	}
	return int(max(whole(min(c.Min, share.Fair))-c.Running, 0)), ofFair
}

// Attempt is a running task of the pool with this index.
type Attempt struct {
	Pool    int
	Elapsed time.Duration
}

// Victims returns the indexes of up to n attempts to preempt: the newest, leaving every pool its fair share.
func Victims(running []Attempt, pools []Claimant, shares []Share, n int) []int {
	var victims []int
	lost := make([]float64, len(pools))
	for _, i := range ascending(indexes(len(running)), func(i int) float64 { return running[i].Elapsed.Seconds() }) {
		if p := running[i].Pool; len(victims) < n && lost[p] < whole(pools[p].Running-shares[p].Fair) {
			lost[p]++
			victims = append(victims, i)
		}
	}
	return victims
}

// UserCap returns the part of a pool that one of its active users may keep from the others.
func UserCap(users int, floor float64) float64 { return max(1/float64(users), floor) }

// Level is how near a worker is to a task's split.
type Level int

// The levels, nearest first.
const (
	InMemory Level = iota
	OnDisk
	Anywhere
)

// Delay is how long a task waits for a worker that has its split in memory, and then for one that has it on disk.
type Delay struct{ Memory, Disk float64 }

// Allowed returns the farthest level for a job whose last task ran at level last, and that has waited since.
func (d Delay) Allowed(last Level, waited float64) Level {
	for _, wait := range []float64{d.Memory, d.Disk}[last:] {
		waited -= wait
		if waited >= 0 {
			last++
		}
	}
	return last
}

// Skips returns how many free slots a job must let pass for the given part of its
// tasks, below 1, to run on one of the workers that hold a copy of their split.
func Skips(workers, copies, tasks int, locality float64) int {
	misses := (1 - locality) * float64(tasks)
	return int(math.Ceil(-float64(workers) / float64(copies) * math.Log(misses/(1+misses))))
}
