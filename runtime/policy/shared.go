package policy

import (
	"math"
	"slices"
)

// flow is a job in a simulation of fair sharing.
type flow struct {
	id int
	// toMap is the map work left. Each unit of it releases yield of shuffle work, of which backlog waits.
	toMap, yield, backlog float64
	// growth is the backlog's present rate of change.
	growth float64
}

// shared simulates all jobs at once, each pipeline being divided evenly among the jobs that can use it.
func shared(jobs []Job) (order []int, ends []float64) {
	var flows []flow
	for _, id := range sortBy(jobs, indexes(len(jobs)), func(j Job) float64 { return j.Shuffle / j.Map }) {
		if j := jobs[id]; math.IsInf(j.Shuffle/j.Map, 0) || j.Map == 0 {
			flows = append(flows, flow{id: id, backlog: j.Shuffle})
		} else {
			flows = append(flows, flow{id: id, toMap: j.Map, yield: j.Shuffle / j.Map})
		}
	}
	for now := 0.0; len(flows) > 0; {
		now += advance(flows)
		var ended []int
		flows = slices.DeleteFunc(flows, func(f flow) bool {
			if f.toMap > 0 || f.backlog > 0 {
				return false
			}
			ended = append(ended, f.id)
			return true
		})
		slices.Sort(ended)
		order, ends = append(order, ended...), append(ends, slices.Repeat([]float64{now}, len(ended))...)
	}
	return order, ends
}

// advance runs flows, sorted by yield, until a map ends or a backlog is cleared, and returns the time that takes.
func advance(flows []flow) float64 {
	mapping := 0.0
	for i := range flows {
		if f := &flows[i]; f.toMap > 0 {
			mapping++
		} else if f.backlog == 0 {
			return 0
		}
	}
	pace := 1 / max(mapping, 1)
	// A job without a backlog needs only what its map releases, and leaves the rest to the others.
	left, takers := 1.0, float64(len(flows))
	for i := range flows {
		if need := flows[i].yield * pace; flows[i].backlog == 0 && need*takers <= left && takers > 1 {
			left, takers = left-need, takers-1
		}
	}
	level, step := left/takers, math.Inf(1)
	for i := range flows {
		f := &flows[i]
		f.growth = -level
		if f.toMap > 0 {
			f.growth += f.yield * pace
			step = min(step, f.toMap/pace)
		}
		if f.growth < 0 && f.backlog > 0 {
			step = min(step, f.backlog/-f.growth)
		}
	}
	for i := range flows {
		f := &flows[i]
		f.toMap, f.backlog = remainder(f.toMap, pace*step), remainder(f.backlog, -f.growth*step)
	}
	return step
}

// remainder subtracts, and takes what rounding leaves for nothing.
func remainder(work, done float64) float64 {
	if done >= work*(1-1e-12) {
		return 0
	}
	return work - done
}
