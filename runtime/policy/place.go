package policy

import (
	"math"
	"slices"
)

// Phase is the tasks of one kind, and the slots that can run them.
type Phase struct {
	Tasks, Slots int
	Time, Cost   func(task, slot int) float64
}

// Problem is a job's map phase and its reduce phase, which starts when the maps are done.
type Problem [2]Phase

// Plan places the tasks of a problem.
type Plan struct {
	// Slot holds each task's slot, by phase.
	Slot       [2][]int
	Time, Cost float64
}

// rate ranks a slot: the lowest is filled first.
type rate func(p Phase, slot int) float64

// leastRatio is EMRSA-I's rate, and meanRatio EMRSA-II's: cost per time, over the tasks.
func leastRatio(p Phase, slot int) float64 {
	least := math.Inf(1)
	for task := range p.Tasks {
		least = min(least, p.Cost(task, slot)/p.Time(task, slot))
	}
	return least
}

func meanRatio(p Phase, slot int) float64 {
	return p.over(slot, func(task, slot int) float64 { return p.Cost(task, slot) / p.Time(task, slot) }) / float64(p.Tasks)
}

// wholeCost prefers a slot that costs more an hour if it is faster by more than that.
func wholeCost(p Phase, slot int) float64 { return p.over(slot, p.Cost) }

// over sums f over all tasks on one slot.
func (p Phase) over(slot int, f func(task, slot int) float64) (total float64) {
	for task := range p.Tasks {
		total += f(task, slot)
	}
	return total
}

// Cheapest returns the cheapest plan that it finds within the deadline: the best of
// EMRSA-I, EMRSA-II, EMRSA by cost per work, and the fastest plan, each improved by
// moving tasks. If none meets the deadline it returns the fastest plan and false.
func (p Problem) Cheapest(deadline float64) (Plan, bool) {
	fastest := p.fastest()
	var plans []Plan
	for _, by := range []rate{leastRatio, meanRatio, wholeCost} {
		if plan, ok := p.emrsa(deadline, by); ok {
			plans = append(plans, plan)
		}
	}
	if fastest.Time <= deadline {
		plans = append(plans, fastest)
	}
	if len(plans) == 0 {
		return fastest, false
	}
	cheapest := Plan{Cost: math.Inf(1)}
	for _, plan := range plans {
		plan = p.improve(plan, deadline)
		if plan.Cost < cheapest.Cost*(1-1e-9) {
			cheapest = plan
		}
	}
	return cheapest, true
}

// priced returns the plan with the given slots.
func (p Problem) priced(slots [2][]int) Plan {
	plan := Plan{Slot: slots}
	for k, phase := range p {
		loads := make([]float64, phase.Slots+1)
		for task, slot := range slots[k] {
			loads[slot] += phase.Time(task, slot)
			plan.Cost += phase.Cost(task, slot)
		}
		plan.Time += slices.Max(loads)
	}
	return plan
}

// fastest gives each task, longest first, to the slot on which it ends soonest.
func (p Problem) fastest() Plan {
	var slots [2][]int
	for k, phase := range p {
		slots[k] = make([]int, phase.Tasks)
		ends := make([]float64, phase.Slots)
		for _, task := range ascending(indexes(phase.Tasks), func(task int) float64 { return -phase.Time(task, 0) }) {
			soonest, end := 0, math.Inf(1)
			for slot, load := range ends {
				if at := load + phase.Time(task, slot); at < end {
					soonest, end = slot, at
				}
			}
			slots[k][task], ends[soonest] = soonest, end
		}
	}
	return p.priced(slots)
}

// filling is one phase while EMRSA fills its slots, one a round.
type filling struct {
	Phase
	// queue holds the slots not yet filled, and left the tasks not yet placed, shortest first.
	queue, left []int
	slots       []int
	load, limit float64
}

// next returns the time of the i-th task left on the slot being filled.
func (f *filling) next(i int) float64 { return f.Time(f.left[i], f.queue[0]) }

// begin starts a round, and returns the time of the longest task left and of all tasks.
func (f *filling) begin() (longest, all float64) {
	f.load = 0
	if len(f.left) == 0 {
		return 0, 0
	}
	f.left = ascending(f.left, func(task int) float64 { return f.Time(task, f.queue[0]) })
	return f.next(len(f.left) - 1), f.over(f.queue[0], f.Time)
}

// place puts the i-th task left on the slot, if there is such a task and the slot's load stays within room.
func (f *filling) place(i int, room float64) bool {
	if len(f.left) == 0 || f.load+f.next(i) > min(f.limit, room) {
		return false
	}
	f.load, f.slots[f.left[i]] = f.load+f.next(i), f.queue[0]
	f.left = slices.Delete(f.left, i, i+1)
	return true
}

// emrsa fills slots by rising rate. The first two divide the deadline between the phases.
func (p Problem) emrsa(deadline float64, by rate) (Plan, bool) {
	var phases [2]*filling
	for k, phase := range p {
		queue := ascending(indexes(phase.Slots), func(slot int) float64 { return by(phase, slot) })
		phases[k] = &filling{Phase: phase, queue: queue, left: indexes(phase.Tasks), slots: make([]int, phase.Tasks), limit: deadline}
	}
	m, r := phases[0], phases[1]
	for first := true; len(m.left)+len(r.left) > 0; {
		if len(m.left) > 0 && len(m.queue) == 0 || len(r.left) > 0 && len(r.queue) == 0 {
			return Plan{}, false
		}
		longestMap, allMaps := m.begin()
		longestReduce, allReduces := r.begin()
		if first && longestMap+longestReduce > deadline {
			if longestMap >= longestReduce {
				m.queue = m.queue[1:]
			} else {
				r.queue = r.queue[1:]
			}
			continue
		}
		for fits := true; fits; {
			if len(r.left) == 0 || len(m.left) > 0 && m.load*allReduces <= r.load*allMaps {
				fits = m.place(len(m.left)-1, deadline-r.load)
			} else {
				fits = r.place(len(r.left)-1, deadline-m.load)
			}
		}
		for m.place(0, deadline-r.load) {
		}
		for r.place(0, deadline-m.load) {
		}
		if first && m.Tasks > 0 {
			m.limit, r.limit = deadline-r.load, r.load
		}
		first, m.queue, r.queue = false, m.queue[min(len(m.queue), 1):], r.queue[min(len(r.queue), 1):]
	}
	return p.priced([2][]int{m.slots, r.slots}), true
}

// fewTasks is the most tasks for which single moves matter enough to search for.
const fewTasks = 24

// improve makes the move or swap that saves the most within the deadline, until none saves anything.
func (p Problem) improve(plan Plan, deadline float64) Plan {
	if p[0].Tasks+p[1].Tasks > fewTasks {
		return plan
	}
	for {
		better, slots := plan, [2][]int{slices.Clone(plan.Slot[0]), slices.Clone(plan.Slot[1])}
		try := func() {
			if next := p.priced(slots); next.Time <= deadline && next.Cost < better.Cost*(1-1e-9) {
				better, better.Slot = next, [2][]int{slices.Clone(slots[0]), slices.Clone(slots[1])}
			}
		}
		for k, phase := range p {
			for task, from := range plan.Slot[k] {
				for to := range phase.Slots {
					if phase.Cost(task, to) >= phase.Cost(task, from) {
						continue
					}
					slots[k][task] = to
					try()
					for other, at := range plan.Slot[k] {
						if at == to {
							slots[k][other] = from
							try()
							slots[k][other] = to
						}
					}
				}
				slots[k][task] = from
			}
		}
		if better.Cost == plan.Cost {
			return plan
		}
		plan = better
	}
}

// Option is one way to run a stage.
type Option struct{ Time, Cost float64 }

// Spread chooses an option for each stage, for a fast finish within the budget. From
// the cheapest, it keeps making the change that saves the most time for its extra cost.
func Spread(stages [][]Option, budget float64) []int {
	const rounding = 1 + 1e-9
	choice := make([]int, len(stages))
	for s, options := range stages {
		for i, o := range options {
			if now := options[choice[s]]; o.Cost*rounding < now.Cost || o.Cost <= now.Cost*rounding && o.Time < now.Time {
				choice[s] = i
			}
		}
		budget -= options[choice[s]].Cost
	}
	for {
		stage, option, worth := -1, 0, 0.0
		for s, options := range stages {
			now := options[choice[s]]
			for i, o := range options {
				extra := max(o.Cost-now.Cost, 0)
				if gain := (now.Time - o.Time) / extra; extra <= budget && gain > worth {
					stage, option, worth = s, i, gain
				}
			}
		}
		if stage < 0 {
			return choice
		}
		budget -= stages[stage][option].Cost - stages[stage][choice[stage]].Cost
		choice[stage] = option
	}
}
