package sched

import (
	"cmp"
	"time"

	"github.com/whorl-mr/whorl/runtime/ledger"
	"github.com/whorl-mr/whorl/runtime/policy"
)

// precedentsFor is how long a reading of the ended jobs serves.
const precedentsFor = time.Minute

// precedents is the jobs that have ended, from which the work of new ones is estimated.
type precedents struct {
	jobs    []ledger.Summary
	readAt  time.Time
	reading bool
}

// forecast is what a worker expects of a job with a deadline or a budget, or in a pool that orders jobs by their work.
type forecast struct {
	// due asks for the forecast to be made again.
	due bool
	// measured says that a task has finished here, in a step that has many.
	measured bool
	// expected is the work of the whole job, going by precedents, and left what remains of it.
	expected, left *policy.Job
	progress       progress
	// unneeded says that the job does without this worker, and wantsWorkers that it would use more than there are.
	unneeded, wantsWorkers, missesDeadline bool
}

func (e PrecedentsRead) apply(s *Scheduler) { s.precedents = precedents{jobs: e.Jobs, readAt: s.now} }

// workLeft estimates the work that a job has left.
func (s *Scheduler) workLeft(h *ledger.Header) policy.Job {
	if j := s.job(h.ID); j != nil && j.forecast.left != nil {
		return *j.forecast.left
	}
	return Expected(h, nil).Phases()
}

// forecastAfterTask is called when a task has succeeded, before it is measured.
func (s *Scheduler) forecastAfterTask(st *stage) {
	f := &st.job.forecast
	// The plan had to guess this worker's speed, so it takes no more tasks until the plan has the truth.
	if !f.measured && !st.step.Single {
		f.due, f.measured, f.unneeded = true, true, st.row.Planned()
	}
}

// updateForecast decides, on each new view, whether a job needs this worker, and at any time whether it is out of money.
func (s *Scheduler) updateForecast(st *stage) {
	row, f := st.row, &st.job.forecast
	ordered := s.division.ordersByWork(row.ID)
	if !row.Planned() && !ordered || !f.due && row.Budget == 0 {
		return
	}
	switch {
	case f.expected != nil || s.precedents.reading:
	case s.now.Sub(s.precedents.readAt) > precedentsFor:
		s.precedents.reading = true
		s.do(ReadPrecedents{})
	default:
		f.expected = new(Expected(&row.Header, Precedent(&row.Header, s.precedents.jobs)).Phases())
	}
	// The choice of workers waits for the precedents, but the budget does not depend on them.
	o := newEstimate(s.snapshot(st), st.step, &f.progress, *cmp.Or(f.expected, &policy.Job{}))
	if failure := o.overrun(); failure != nil {
		billed := *row
		billed.Totals, billed.BilledThrough = o.used, row.Stage
		s.swapRow(st.job, EndJob{&billed, ledger.Failed, failure})
		return
	}
	if !f.due || f.expected == nil {
		return
	}
	f.due, f.left = false, new(o.left())
	if !row.Planned() {
		return
	}
	choice := o.choose()
	if choice.missesDeadline && !f.missesDeadline {
		s.warn(DeadlineNote(row.Deadline), "job", row.ID)
	}
	f.unneeded, f.wantsWorkers, f.missesDeadline = !choice.workers[s.self.ID], choice.wantsWorkers, f.missesDeadline || choice.missesDeadline
}
