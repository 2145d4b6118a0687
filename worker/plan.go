package worker

import (
	"context"
	"maps"
	"time"

	"github.com/whorl-mr/whorl/runtime/fleet"
	"github.com/whorl-mr/whorl/runtime/ledger"
	"github.com/whorl-mr/whorl/runtime/policy"
	"github.com/whorl-mr/whorl/runtime/sched"
)

// pastFor is how long a reading of the ended jobs serves.
const pastFor = time.Minute

// past is the ended jobs, from which the work of new ones is estimated.
type past struct {
	jobs []ledger.Summary
	read time.Time
}

// forecast is what a worker expects of a job with a deadline or a budget, or in a pool that orders by work.
type forecast struct {
	// The job's goroutine alone uses these.
	tracker  sched.Tracker
	expected *policy.Job

	// Worker.mu guards the rest.
	// plannedOn is the view that the rest follows from, or nil to plan again now.
	plannedOn *fleet.View
	// steps holds the paces measured here, and is replaced, never changed.
	steps map[string]fleet.StepPace
	left  *policy.Job
	// resting says that the job does without this worker, and pressed that it wants more than there are.
	resting, pressed bool
	// late says that the deadline has been found out of reach. Only the job's goroutine sets it.
	late bool
}

func (s *stage) forecasting() bool { return s.Job.Planned() || s.w.division.ByWork(s.Job.ID) }

// measure books a successful attempt's pace. The caller holds w.mu.
func (s *stage) measure(task int, used ledger.Totals) {
	j := s.job
	if s.Step.Single || !s.forecasting() {
		return
	}
	if len(j.steps) == 0 { // its speed was a guess, so it takes no more until the plan has the truth
		j.plannedOn, j.resting = nil, s.Job.Planned()
	}
	if j.plannedOn == nil || s.Job.Budget > 0 {
		signal(j.wake)
	}
	seconds := used.Compute.Seconds() * max(float64(s.Job.Bytes)/float64(s.Job.Tasks), 1) / float64(s.Size(task))
	steps := map[string]fleet.StepPace{}
	maps.Copy(steps, j.steps)
	steps[s.Job.Step] = fleet.StepPace{Tasks: s.Job.Tasks, Seconds: sched.Smooth(steps[s.Job.Step].Seconds, max(seconds, 1e-6))}
	j.steps = steps
}

// describe adds to a heartbeat what the other workers' forecasts need. The caller holds w.mu.
func (s *stage) describe(a *fleet.Activity) {
	j := s.job
	a.Resting, a.Pressed, a.Late, a.Steps, a.Used = j.resting, j.pressed, j.late, j.steps, s.used
	for _, r := range a.Running {
		a.Used += r.Elapsed
	}
}

// replan decides, on each new view, whether the job needs this worker, and at any time whether it is out of money.
func (s *stage) replan() (*ledger.Job, error) {
	w, j := s.w, s.job
	w.mu.Lock()
	forecasting, ordered, rates := s.forecasting(), w.division.ByWork(s.Job.ID), w.config.Rates
	due := j.plannedOn != w.view
	j.plannedOn = w.view
	w.mu.Unlock()
	if !forecasting || !due && s.Job.Budget == 0 {
		return nil, nil
	}
	if j.expected == nil {
		j.expected = new(sched.Expected(&s.Job.Header, sched.Precedent(&s.Job.Header, w.ended(s.ctx))).Phases())
	}
	outlook := j.tracker.Outlook(s.snapshot(), s.Step, s.Program.Ahead(s.Job.At), *j.expected, rates)
	if failure := outlook.Overrun(); failure != nil {
		row := *s.Job
		row.Totals = outlook.Used
		next, err := s.Ledger.End(s.ctx, &row, ledger.Failed, failure)
		if j.ended = err == nil; err != nil {
			return nil, err
		}
		return next, nil
	}
	if !due {
		return nil, nil
	}
	var left *policy.Job
	if ordered {
		left = new(outlook.Left())
	}
	var crew sched.Crew
	if s.Job.Planned() {
		crew = outlook.Crew()
	}
	if crew.Late && !j.late {
		j.log.Warn(sched.LateNote(s.Job.Deadline))
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	if j.left, j.pressed, j.late = left, crew.Pressed, j.late || crew.Late; j.plannedOn != nil {
		j.resting = s.Job.Planned() && !crew.Workers[w.cfg.ID]
	}
	w.dispatch()
	return nil, nil
}

// warn tells the user, in a row about to be swapped in, of a deadline that is lost.
func (j *job) warn(next *ledger.Job) {
	if j.late || next.Deadline > 0 && j.w.db.Now().Sub(next.Submitted) > next.Deadline {
		next.AddNote(sched.LateNote(next.Deadline))
	}
}

// ended returns the jobs that have ended, as last read.
func (w *Worker) ended(ctx context.Context) []ledger.Summary {
	w.mu.Lock()
	known := w.past
	fresh := time.Since(known.read) < pastFor
	w.mu.Unlock()
	if fresh {
		return known.jobs
	}
	w.polls.Allow()
	jobs, _ := w.db.Ended(ctx) // without them, the estimate goes by the input's size
	w.mu.Lock()
	defer w.mu.Unlock()
	w.past = past{jobs, time.Now()}
	return jobs
}

// needed reports whether some job has a use for the worker. The caller holds w.mu.
func (w *Worker) needed() bool {
	for _, j := range w.jobs {
		if s := j.stage; !j.resting || j.ready() || s != nil && (len(s.running) > 0 || !s.since.IsZero()) {
			return true
		}
	}
	return false
}
