package sched

import (
	"cmp"
	"slices"
	"time"

	"github.com/whorl-mr/whorl/runtime/fleet"
	"github.com/whorl-mr/whorl/runtime/policy"
)

// hunger is since when a pool has been under its minimum, and under half its fair share.
type hunger struct{ ofMin, ofFair time.Time }

// Victim is a running task to preempt.
type Victim struct {
	Job         string
	Stage, Task int
	worker      string
}

// Reclaim notes which pools are starved. Those get this worker's next slots out of turn,
// and once one has waited for its time, it returns the tasks here that must make way.
func (a *Arbiter) Reclaim(d *Division, self string) []Victim {
	pools := d.claimants(func(p *PoolState) float64 { return p.Running + float64(p.pending) })
	shares, now := policy.Shares(pools, float64(d.slots)), d.view.Now
	was := a.starved
	a.starved, a.owed = map[string]hunger{}, nil
	var starved []int
	for i, p := range pools {
		if ofMin, ofFair := p.Shortfalls(shares[i]); ofMin+ofFair > 0 {
			starved = append(starved, i)
		}
	}
	slices.SortStableFunc(starved, func(i, j int) int { return pools[i].Compare(pools[j]) })
	var mine []Victim
	taken := map[Victim]bool{}
	for _, i := range starved {
		p := &d.Pools[i]
		ofMin, ofFair := pools[i].Shortfalls(shares[i])
		var h hunger
		if ofMin > 0 {
			h.ofMin = cmp.Or(was[p.Name].ofMin, now)
		}
		if ofFair > 0 {
			h.ofFair = cmp.Or(was[p.Name].ofFair, now)
		}
		claim := func(forMin, forFair time.Duration) (slots int) {
			if now.Sub(h.ofMin) >= forMin {
				slots = ofMin
			}
			if now.Sub(h.ofFair) >= forFair {
				slots = max(slots, ofFair)
			}
			return slots
		}
		// A shorter hunger is only the taking of turns.
		owed := min(claim(fleet.Lease, fleet.Lease), 1)
		if n := claim(p.Patience()); n > 0 && p.PreemptAfter > 0 {
			h, owed = hunger{}, 0
			for _, v := range d.victims(i, n, pools, shares, taken) {
				if v.worker == self {
					mine, owed = append(mine, v), owed+1
				}
			}
		}
		a.starved[p.Name], a.owed = h, append(a.owed, slices.Repeat([]string{p.Name}, owed)...)
	}
	return mine
}

// victims chooses up to n tasks, not yet taken, on workers where a pool has tasks waiting, and books the change.
func (d *Division) victims(pool, n int, pools []policy.Claimant, shares []policy.Share, taken map[Victim]bool) []Victim {
	var candidates []Victim
	var attempts []policy.Attempt
	for _, w := range d.view.Workers {
		if w.Dead || !slices.ContainsFunc(w.Jobs, func(a fleet.Activity) bool {
			return d.jobs[a.Job] != nil && d.jobs[a.Job].pool == pool && !a.Resting && !a.Pending.Empty()
		}) {
			continue
		}
		for _, a := range w.Jobs {
			for _, r := range a.Running {
				if v := (Victim{a.Job, a.Stage, r.Task, w.ID}); d.jobs[a.Job] != nil && !taken[v] {
					// Heartbeats differ in age, and all workers must find the same tasks newest.
					candidates, attempts = append(candidates, v), append(attempts, policy.Attempt{Pool: d.jobs[a.Job].pool, Elapsed: r.Elapsed + w.Age})
				}
			}
		}
	}
	var victims []Victim
	for _, i := range policy.Victims(attempts, pools, shares, n) {
		victims, taken[candidates[i]] = append(victims, candidates[i]), true
		pools[attempts[i].Pool].Running--
	}
	return victims
}
