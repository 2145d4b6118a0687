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
	// caution is the part of the time or money left that a plan may use.
	caution = 0.95
	// reserve is kept before a deadline for heartbeats, commits and publishing, unless that is over a quarter of it.
	// A little of it is given up towards the end, lest a small slip call in the dearest workers.
	reserve = float64(2*fleet.Lease) / float64(time.Second)
	// loyalty discounts the workers in the crew, so that noise in their pace does not swap them for others.
	loyalty = 0.9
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

// Crew is the workers that a job with a deadline or a budget should use for now.
type Crew struct {
	// Workers holds their ids.
	Workers map[string]bool
	// Pressed says that more workers would be used, and Late that even all will miss the deadline.
	Pressed, Late bool
}

// Crew chooses the cheapest workers that meet the deadline, or all if none do, and the fastest within the budget.
func (o *Outlook) Crew() Crew {
	left := (o.job.Deadline - o.view.Now.Sub(o.job.Submitted)).Seconds()
	var crew Crew
	var chosen []int
	switch {
	case len(o.work) == 0:
		crew.Late = o.job.Deadline > 0 && left <= 0
		least := slices.MinFunc(o.hands, func(a, b hand) int { return cmp.Compare(a.price, b.price) }).price
		chosen = o.those(func(h hand) bool { return o.measured && !h.Resting || !o.measured && h.price == least })
	case o.job.Deadline > 0:
		var cost float64
		if chosen, cost, crew = o.inTime(left); o.job.Budget == 0 || cost <= o.funds() {
			chosen = append(chosen, o.trials(chosen, cost)...)
			break
		}
		fallthrough
	default:
		chosen, crew.Pressed = o.inBudget()
	}
	// Workers whose views differ may each leave the job to another.
	if !slices.ContainsFunc(o.hands, func(h hand) bool { return !h.Resting }) || len(chosen) == 0 {
		chosen = append(chosen, slices.MinFunc(o.those(anyone), func(a, b int) int { return cmp.Compare(o.hands[a].price, o.hands[b].price) }))
	}
	crew.Workers = map[string]bool{}
	for _, i := range chosen {
		crew.Workers[o.hands[i].ID] = true
	}
	return crew
}

func anyone(hand) bool { return true }

// those returns the indexes of the hands that pass a test.
func (o *Outlook) those(pass func(hand) bool) []int {
	var found []int
	for i, h := range o.hands {
		if pass(h) {
			found = append(found, i)
		}
	}
	return found
}

// bid is a hand's price for the purpose of choosing. It is never 0, so that free workers too are told apart.
func (h hand) bid() float64 {
	if h.Resting {
		return h.price + 1e-15
	}
	return (h.price + 1e-15) * loyalty
}

// rate returns the tasks a second that one slot of a hand gives the job.
func (o *Outlook) rate(c chunk, i int) float64 {
	return 1 / (c.seconds[i] * float64(1+o.hands[i].rivals))
}

// byValue returns the hands, the cheapest for a task first.
func (o *Outlook) byValue(c chunk) []int {
	order := o.those(anyone)
	slices.SortStableFunc(order, func(a, b int) int {
		return cmp.Compare(o.hands[a].bid()*c.seconds[a], o.hands[b].bid()*c.seconds[b])
	})
	return order
}

// inTime places the current step and those after it, as EMRSA's two phases, within the seconds left.
func (o *Outlook) inTime(left float64) (chosen []int, cost float64, crew Crew) {
	phases := []chunk{o.work[0]}
	if len(o.work) > 1 {
		phases = append(phases, o.work[1])
		for _, c := range o.work[2:] {
			phases[1] = phases[1].plus(c)
		}
	}
	var slots []int
	for _, i := range o.byValue(o.work[0]) {
		slots = append(slots, slices.Repeat([]int{i}, o.hands[i].Slots)...)
	}
	bundle := (len(slots) + maxUnits - 1) / maxUnits
	units := slices.Collect(slices.Chunk(slots, bundle))
	var problem policy.Problem
	for k, c := range phases {
		problem[k] = o.phase(c, units)
	}
	plan, ok := problem.Cheapest(caution * (left - min(max(left/3, reserve*5/6), reserve, o.job.Deadline.Seconds()/4)))
	for _, unit := range slices.Concat(plan.Slot[:]...) {
		chosen = append(chosen, units[unit]...)
	}
	if !ok {
		known, all := 0.0, 0.0
		for _, c := range o.work {
			if all += c.tasks * c.usual(); !c.guessed {
				known += c.tasks * c.usual()
			}
		}
		// Close to the end, whoever is at work will finish as soon as any.
		crew.Late = plan.Time*known/all > left
		crew.Pressed = crew.Late || plan.Time > fleet.BeatEvery.Seconds()
		chosen = o.those(func(h hand) bool { return crew.Pressed || !h.Resting })
	}
	return chosen, plan.Cost / loyalty, crew
}

// phase cuts a chunk into equal pieces for units, each a list of the hands that give it a slot.
func (o *Outlook) phase(c chunk, units [][]int) policy.Phase {
	pieces := min(math.Ceil(c.tasks/float64(len(units[0]))), maxPieces)
	times, costs := make([]float64, len(units)), make([]float64, len(units))
	for u, unit := range units {
		rate := 0.0
		for _, i := range unit {
			rate += o.rate(c, i)
			costs[u] += o.rate(c, i) * c.seconds[i] * o.hands[i].bid()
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
func (o *Outlook) trials(chosen []int, cost float64) (tried []int) {
	dearest, allowance := 0.0, trialShare*cost
	for _, i := range chosen {
		dearest = max(dearest, o.hands[i].price)
	}
	for _, i := range o.byValue(o.work[0]) {
		if h := o.hands[i]; h.slowness == 0 && h.price > dearest && h.price <= trialPrice*dearest {
			if allowance -= h.price * o.work[0].seconds[i] * float64(h.Slots); allowance >= 0 {
				tried = append(tried, i)
			}
		}
	}
	return tried
}

func (o *Outlook) funds() float64 { return caution * (o.job.Budget - o.Used.Bill(o.rates).Total) }

// inBudget spreads the money left over the steps, each of which can use its n best-value workers. It reports whether all are used.
func (o *Outlook) inBudget() (chosen []int, all bool) {
	stages := make([][]policy.Option, len(o.work))
	least := 0.0
	for k, c := range o.work {
		rate, spending, slots, alike := 0.0, 0.0, 0, 0
		order := o.byValue(c)
		for n, i := range order {
			// Workers of one price differ by noise, which is no reason to use only the luckiest when money is short.
			if n == alike && o.hands[i].price == o.hands[order[0]].price && c.seconds[i] <= noise*c.seconds[order[0]] {
				alike++
			}
			used := min(o.hands[i].Slots, c.width-slots)
			more := o.rate(c, i) * float64(used)
			rate, spending, slots = rate+more, spending+more*c.seconds[i]*o.hands[i].price, slots+used
			stages[k] = append(stages[k], policy.Option{Time: c.tasks / rate, Cost: c.tasks / rate * spending})
		}
		least += stages[k][alike-1].Cost
	}
	funds := max(o.funds(), least*(1+1e-9))
	chosen = o.byValue(o.work[0])[:policy.Spread(stages, funds)[0]+1]
	return chosen, len(chosen) == len(o.hands) && funds == o.funds()
}

// Overrun returns why the job must stop, if the current stage would take it past its budget even on the cheapest worker.
func (o *Outlook) Overrun() *ledger.Failure {
	spent, rest := o.Used.Bill(o.rates).Total, 0.0
	if o.stage.tasks > 0 {
		rest = math.Inf(1)
		for i, h := range o.hands {
			rest = min(rest, o.stage.tasks*o.stage.seconds[i]*h.price)
		}
	}
	if o.job.Budget == 0 || o.final || spent+rest <= o.job.Budget {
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

// LateNote is what the user is told when a deadline cannot be met.
func LateNote(deadline time.Duration) string {
	return fmt.Sprintf("the deadline of %s cannot be met at the measured speeds: going for the fastest finish", deadline)
}

// Notes returns a job's notes, with that of a lost deadline as soon as a heartbeat tells of it. The view may be nil.
func Notes(view *fleet.View, job *ledger.Job) []string {
	if view == nil || slices.Contains(job.Notes, LateNote(job.Deadline)) || !slices.ContainsFunc(view.Workers, func(w *fleet.Worker) bool {
		a := w.Activity(job.ID)
		return a != nil && a.Late
	}) {
		return job.Notes
	}
	return append(slices.Clip(job.Notes), LateNote(job.Deadline))
}
