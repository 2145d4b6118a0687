package sched

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strconv"
	"time"

	"github.com/whorl-mr/whorl/runtime/fleet"
	"github.com/whorl-mr/whorl/runtime/ledger"
	"github.com/whorl-mr/whorl/runtime/policy"
)

const (
	// deadlineShare is the part of the time left that a plan may use, and budgetShare that of a budget.
	// Spending is known a second late, so money needs the wider margin.
	deadlineShare, budgetShare = 0.95, 0.9
	// reserve is kept before a deadline for heartbeats, commits and publishing, unless that is over a quarter of it.
	// A little of it is given up towards the end, lest a small slip call in the dearest workers.
	reserve = float64(2*fleet.Lease) / float64(time.Second)
	// incumbentDiscount discounts the workers in use, so that noise in their pace does not swap them for others.
	incumbentDiscount = 0.9
	// noise is the ratio of two paces that still counts as the same.
	noise = 1.25
	// trialShare is the part of a plan's cost that may go to measuring workers outside it,
	// who cost at most trialPrice times its dearest.
	trialShare = 0.02
	trialPrice = 4
	// maxUnits and maxPieces bound the slots and tasks of a placement; more are bundled.
	maxUnits  = 64
	maxPieces = 512
)

// choice is the workers that a job with a deadline or a budget should use for now.
type choice struct {
	// workers holds their ids.
	workers map[string]bool
	// wantsWorkers says that more would be used, and missesDeadline that even all will miss the deadline.
	wantsWorkers, missesDeadline bool
}

// choose picks the cheapest workers that meet the deadline, or all if none do, and the fastest within the budget.
func (o *estimate) choose() choice {
	left := (o.job.Deadline - o.view.Now.Sub(o.job.Submitted)).Seconds()
	var c choice
	var chosen []int
	switch {
	case len(o.work) == 0:
		c.missesDeadline = o.job.Deadline > 0 && left <= 0
		least := slices.MinFunc(o.candidates, func(a, b candidate) int { return cmp.Compare(a.price, b.price) }).price
		chosen = o.those(func(h candidate) bool { return o.measured && !h.Unneeded || !o.measured && h.price == least })
	case o.job.Deadline > 0:
		var cost float64
		chosen, cost, c = o.inTime(left)
		if o.job.Budget == 0 || cost <= o.funds() {
			chosen = append(chosen, o.trials(chosen, cost)...)
			break
		}
		fallthrough
	default:
		chosen, c.wantsWorkers = o.inBudget()
	}
	// Workers whose views differ may each leave the job to another.
	if !slices.ContainsFunc(o.candidates, func(h candidate) bool { return !h.Unneeded }) || len(chosen) == 0 {
		chosen = append(chosen, slices.MinFunc(o.those(anyone), func(a, b int) int { return cmp.Compare(o.candidates[a].price, o.candidates[b].price) }))
	}
	c.workers = map[string]bool{}
	for _, i := range chosen {
		c.workers[o.candidates[i].ID] = true
	}
	return c
}

func anyone(candidate) bool { return true }

// those returns the indexes of the candidates that pass a test.
func (o *estimate) those(pass func(candidate) bool) []int {
	var found []int
	for i, h := range o.candidates {
		if pass(h) {
			found = append(found, i)
		}
	}
	return found
}

// bid is a candidate's price for the purpose of choosing. It is never 0, so that free workers too are told apart.
func (h candidate) bid() float64 {
	if h.Unneeded {
		return h.price + 1e-15
	}
	return (h.price + 1e-15) * incumbentDiscount
}

// rate returns the tasks a second that one slot of a candidate gives the job.
func (o *estimate) rate(c stepWork, i int) float64 {
	return 1 / (c.seconds[i] * float64(1+o.candidates[i].rivals))
}

// byValue returns the candidates, the cheapest for a task first.
func (o *estimate) byValue(c stepWork) []int {
	order := o.those(anyone)
	slices.SortStableFunc(order, func(a, b int) int {
		return cmp.Compare(o.candidates[a].bid()*c.seconds[a], o.candidates[b].bid()*c.seconds[b])
	})
	return order
}

// inTime places the current step and those after it, as EMRSA's two phases, within the seconds left.
func (o *estimate) inTime(left float64) (chosen []int, cost float64, c choice) {
	phases := []stepWork{o.work[0]}
	if len(o.work) > 1 {
		phases = append(phases, o.work[1])
		for _, w := range o.work[2:] {
			phases[1] = phases[1].plus(w)
		}
	}
	var slots []int
	for _, i := range o.byValue(o.work[0]) {
		slots = append(slots, slices.Repeat([]int{i}, o.candidates[i].Slots)...)
	}
	bundle := (len(slots) + maxUnits - 1) / maxUnits
	units := slices.Collect(slices.Chunk(slots, bundle))
	var problem policy.Problem
	for k, w := range phases {
		problem[k] = o.phase(w, units)
	}
	plan, ok := problem.Cheapest(deadlineShare * (left - min(max(left/3, reserve*5/6), reserve, o.job.Deadline.Seconds()/4)))
	for _, unit := range slices.Concat(plan.Slot[:]...) {
		chosen = append(chosen, units[unit]...)
	}
	if !ok {
		known, all := 0.0, 0.0
		for _, w := range o.work {
			all += w.tasks * w.usual()
			if !w.guessed {
				known += w.tasks * w.usual()
			}
		}
		// Close to the end, whoever is at work will finish as soon as any.
		c.missesDeadline = plan.Time*known/all > left
		c.wantsWorkers = c.missesDeadline || plan.Time > fleet.BeatEvery.Seconds()
		chosen = o.those(func(h candidate) bool { return c.wantsWorkers || !h.Unneeded })
	}
	return chosen, plan.Cost / incumbentDiscount, c
}

// phase cuts a stepWork into equal pieces for units, each a list of the candidates that give it a slot.
func (o *estimate) phase(c stepWork, units [][]int) policy.Phase {
	pieces := min(math.Ceil(c.tasks/float64(len(units[0]))), maxPieces)
	times, costs := make([]float64, len(units)), make([]float64, len(units))
	for u, unit := range units {
		rate := 0.0
		for _, i := range unit {
			rate += o.rate(c, i)
			costs[u] += o.rate(c, i) * c.seconds[i] * o.candidates[i].bid()
		}
		times[u] = c.tasks / pieces / rate
		costs[u] *= times[u]
	}
	return policy.Phase{
		Tasks: int(pieces), Slots: len(units),
		Time: func(_, unit int) float64 { return times[unit] }, Cost: func(_, unit int) float64 { return costs[unit] },
	}
}

// trials returns workers of unknown speed that might be better value than the chosen, as far as trying them costs little.
func (o *estimate) trials(chosen []int, cost float64) (tried []int) {
	dearest, allowance := 0.0, trialShare*cost
	for _, i := range chosen {
		dearest = max(dearest, o.candidates[i].price)
	}
	for _, i := range o.byValue(o.work[0]) {
		if h := o.candidates[i]; h.slowness == 0 && h.price > dearest && h.price <= trialPrice*dearest {
			allowance -= h.price * o.work[0].seconds[i] * float64(h.Slots)
			if allowance >= 0 {
				tried = append(tried, i)
			}
		}
	}
	return tried
}

// funds is the money that a plan may still spend. The margin is a part of the whole budget: one of
// what is left would shrink to nothing as the job is planned again and again.
func (o *estimate) funds() float64 { return budgetShare*o.job.Budget - o.used.Bill(o.rates).Total }

// inBudget spreads the money left over the steps, each of which can use its n best-value workers. It reports whether all are used.
func (o *estimate) inBudget() (chosen []int, all bool) {
	stages := make([][]policy.Option, len(o.work))
	least := 0.0
	for k, c := range o.work {
		rate, spending, slots, alike := 0.0, 0.0, 0, 0
		order := o.byValue(c)
		for n, i := range order {
			// Workers of one price differ by noise, which is no reason to use only the luckiest when money is short.
			if n == alike && o.candidates[i].price == o.candidates[order[0]].price && c.seconds[i] <= noise*c.seconds[order[0]] {
				alike++
			}
			used := min(o.candidates[i].Slots, c.width-slots)
			more := o.rate(c, i) * float64(used)
			rate, spending, slots = rate+more, spending+more*c.seconds[i]*o.candidates[i].price, slots+used
			stages[k] = append(stages[k], policy.Option{Time: c.tasks / rate, Cost: c.tasks / rate * spending})
		}
		least += stages[k][alike-1].Cost
	}
	funds := max(o.funds(), least*(1+1e-9))
	chosen = o.byValue(o.work[0])[:policy.Spread(stages, funds)[0]+1]
	return chosen, len(chosen) == len(o.candidates) && funds == o.funds()
}

// overrun returns why the job must stop, if the current stage would take it past its budget even on the cheapest worker.
func (o *estimate) overrun() *ledger.Failure {
	spent, rest := o.used.Bill(o.rates).Total, 0.0
	if o.stage.tasks > 0 {
		rest = math.Inf(1)
		for i, h := range o.candidates {
			rest = min(rest, o.stage.tasks*o.stage.seconds[i]*h.price)
		}
	}
	if o.job.Budget == 0 || o.final && !o.repeats || spent+rest <= o.job.Budget {
		return nil
	}
	why := "it has cost " + amount(spent, 4)
	if rest > 0 {
		why += fmt.Sprintf(", and the rest of step %s would cost at least %s", o.job.Step, amount(rest, 4))
	}
	return &ledger.Failure{
		Message: fmt.Sprintf("stopped at its budget of %s: %s; resume it with a higher --budget", amount(o.job.Budget, -1), why),
		Step:    o.job.Step, Task: ledger.MergeTask, OverBudget: true,
	}
}

// amount writes so many digits of a sum, or all for -1, without an exponent.
func amount(sum float64, digits int) string {
	rounded, _ := strconv.ParseFloat(strconv.FormatFloat(sum, 'g', digits, 64), 64) // it was just written
	return strconv.FormatFloat(rounded, 'f', -1, 64)
}

// DeadlineNote is what the user is told when a deadline cannot be met.
func DeadlineNote(deadline time.Duration) string {
	return fmt.Sprintf("the deadline of %s cannot be met at the measured speeds: going for the fastest finish", deadline)
}

// Notes returns a job's notes, with that of a lost deadline as soon as a heartbeat tells of it. The view may be nil.
func Notes(view *fleet.View, job *ledger.Job) []string {
	if view == nil || slices.Contains(job.Notes, DeadlineNote(job.Deadline)) || !slices.ContainsFunc(view.Workers, func(w *fleet.Worker) bool {
		a := w.Activity(job.ID)
		return a != nil && a.MissesDeadline
	}) {
		return job.Notes
	}
	return append(slices.Clip(job.Notes), DeadlineNote(job.Deadline))
}
