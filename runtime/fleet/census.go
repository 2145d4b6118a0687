package fleet

import (
	"github.com/whorl-mr/whorl/internal/span"
	"github.com/whorl-mr/whorl/runtime/ledger"
	"github.com/whorl-mr/whorl/runtime/policy"
)

// Census sums up a fleet. A dead worker counts only in Lost.
type Census struct {
	Active     int     `json:"active"`
	Draining   int     `json:"draining"`
	Lost       int     `json:"lost"`
	Slots      int     `json:"slots"`
	Busy       int     `json:"busy"`
	Memory     int64   `json:"memory"`
	Cached     int64   `json:"cached"`
	CacheLimit int64   `json:"cache_limit"`
	Cost       float64 `json:"cost"`
}

// Census sums up the view's workers.
func (v *View) Census() Census {
	var c Census
	for _, w := range v.Workers {
		switch {
		case w.Dead:
			c.Lost++
		case w.Draining:
			c.Draining++
		default:
			c.Active++
		}
		if w.Dead {
			continue
		}
		c.Slots += w.Slots
		c.Busy += w.Busy
		c.Memory += w.Memory
		c.Cached += w.Cached
		c.CacheLimit += w.CacheLimit
		c.Cost += w.Cost
	}
	return c
}

// Charged returns what a worker's tasks used, priced at the worker's cost if it states one.
func (w *Worker) Charged(used ledger.Totals, reduce bool) ledger.Totals {
	if w.Cost > 0 {
		used.Priced, used.Cost = used.SlotTime(), used.SlotTime().Hours()*w.SlotHour(policy.Rates{})
	}
	if reduce {
		used.Shuffle = used.SlotTime()
	}
	return used
}

// SlotHour returns the price of one of the worker's slots for an hour.
func (w *Worker) SlotHour(rates policy.Rates) float64 {
	if w.Cost > 0 {
		return w.Cost / float64(max(w.Slots, 1))
	}
	return rates.SlotHour
}

// Losses returns the dead workers that had a part in a job's current stage. The view may be nil.
func (v *View) Losses(job *ledger.Job) (losses []ledger.Loss) {
	if v == nil {
		return nil
	}
	for _, w := range v.Workers {
		if w.Dead && !w.partIn(job).Empty() {
			losses = append(losses, ledger.Loss{Worker: w.ID, At: v.Now.Add(-w.Age)})
		}
	}
	return losses
}

func (w *Worker) partIn(job *ledger.Job) span.Set {
	if a := w.Activity(job.ID); a != nil && a.Stage == job.Stage {
		return a.Taken.Union(job.Owners()[w.ID])
	}
	return job.Owners()[w.ID]
}

// Abandoner returns the worker that died or left with a task of a job's current stage, if the view shows one.
func (v *View) Abandoner(job *ledger.Job, task int) (last ledger.Loss) {
	for _, loss := range v.Losses(job) {
		if loss.At.After(last.At) && v.Worker(loss.Worker).partIn(job).Has(task) {
			last = loss
		}
	}
	for id, tasks := range job.Owners() {
		if w := v.Worker(id); last.Worker == "" && tasks.Has(task) && (w == nil || w.Draining) {
			last.Worker = id
		}
	}
	return last
}
