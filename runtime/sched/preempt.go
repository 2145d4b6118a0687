package sched

import (
	"cmp"
	"slices"
	"time"

	"github.com/whorl-mr/whorl/runtime/fleet"
	"github.com/whorl-mr/whorl/runtime/policy"
)

// starvedSince is since when a pool has been under its minimum, and under half its fair share.
type starvedSince struct{ ofMin, ofFair time.Time }

// victim is a running task to preempt.
type victim struct {
	job         string
	stage, task int
	worker      string
}

// reclaim notes which pools are starved. Those get this worker's next slots out of turn,
// and once one has waited for its time, it returns the tasks here that must make way.
func (a *arbiter) reclaim(d *Division, self string) []victim {
	pools := d.claimants(func(p *PoolState) float64 { return p.Running + float64(p.pending) })
	shares, now := policy.Shares(pools, float64(d.slots)), d.view.Now
	was := a.starved
	a.starved, a.owed = map[string]starvedSince{}, nil
	var starved []int
	for i, p := range pools {
		if ofMin, ofFair := p.Shortfalls(shares[i]); ofMin+ofFair > 0 {
			starved = append(starved, i)
		}
	}
	slices.SortStableFunc(starved, func(i, j int) int { return pools[i].Compare(pools[j]) })
	var mine []victim
	taken := map[victim]bool{}
	for _, i := range starved {
		p := &d.Pools[i]
		ofMin, ofFair := pools[i].Shortfalls(shares[i])
		var h starvedSince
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
		// Ignore a pool that has been below its share only briefly: that happens whenever jobs alternate.
		owed := min(claim(fleet.Lease, fleet.Lease), 1)
		if n := claim(p.Patience()); n > 0 && p.PreemptAfter > 0 {
			h, owed = starvedSince{}, 0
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
func (d *Division) victims(pool, n int, pools []policy.Claimant, shares []policy.Share, taken map[victim]bool) []victim {
	var candidates []victim
	var attempts []policy.Attempt
	for _, w := range d.view.Workers {
		if w.Dead || !slices.ContainsFunc(w.Jobs, func(a fleet.Activity) bool {
			return d.jobs[a.Job] != nil && d.jobs[a.Job].pool == pool && !a.Unneeded && !a.Pending.Empty()
		}) {
			continue
		}
		for _, a := range w.Jobs {
			for _, r := range a.Running {
				if v := (victim{a.Job, a.Stage, r.Task, w.ID}); d.jobs[a.Job] != nil && !taken[v] {
					// Heartbeats differ in age, and all workers must find the same tasks newest.
					candidates, attempts = append(candidates, v), append(attempts, policy.Attempt{Pool: d.jobs[a.Job].pool, Elapsed: r.Elapsed + w.Age})
				}
			}
		}
	}
	var victims []victim
	for _, i := range policy.Victims(attempts, pools, shares, n) {
		victims, taken[candidates[i]] = append(victims, candidates[i]), true
		pools[attempts[i].Pool].Running--
	}
	return victims
}
