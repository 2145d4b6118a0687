package worker

import (
	"bytes"
	"errors"
	"slices"
	"time"

	"github.com/whorl-mr/whorl/runtime/fleet"
	"github.com/whorl-mr/whorl/runtime/ledger"
	"github.com/whorl-mr/whorl/runtime/policy"
	"github.com/whorl-mr/whorl/runtime/sched"
	"github.com/whorl-mr/whorl/taskqueue"
)

// longestHold bounds the time for which a slot is kept for a job between two of its stages.
const longestHold = 2 * time.Second

var errPreempted = errors.New("preempted for a starved pool")

// sharing is how a worker divides its slots among jobs. Worker.mu guards it.
type sharing struct {
	setting  []byte
	config   *policy.Config
	division *sched.Division
	arbiter  sched.Arbiter
	// holds are the free slots that are kept for jobs.
	holds []*hold
	past  past
}

// hold is a slot kept, at a job's expense, for its next task. Without it a job of short
// stages would wait out one of its rivals' long tasks at the start of each.
type hold struct {
	job   *job
	since time.Time
	timer *time.Timer
}

// turns is a job's use of a worker's slots. Worker.mu guards it.
type turns struct {
	// served is the slot time of the job's ended attempts and holds.
	served time.Duration
	// taskTime is the usual seconds of an attempt, and gap those from running out of tasks, at dry, to having more.
	taskTime, gap float64
	dry           time.Time
	// shutOut says that the fleet has no free slot for the job, which must then have a task ready to get one.
	shutOut bool
}

// divide applies the pools to a new view. The caller holds w.mu.
func (w *Worker) divide(view *fleet.View) {
	if setting := view.Settings[sched.ConfigSetting]; w.config == nil || !bytes.Equal(setting, w.setting) {
		w.setting, w.config = setting, sched.ConfigOf(view)
	}
	w.division = sched.NewDivision(view, w.config)
	w.arbiter.Update(w.division, func(h *ledger.Header) policy.Job {
		if j := w.jobs[h.ID]; j != nil && j.left != nil {
			return *j.left
		}
		return sched.Expected(h, nil).Phases()
	})
	for _, j := range w.jobs {
		j.shutOut = w.division.Full(&j.live.Header)
	}
	// Slots that nobody else wanted put a job in no debt.
	w.turn(func(j *job) bool { return j.ready() || len(j.stage.running) > 0 }, false)
	for _, v := range w.arbiter.Reclaim(w.division, w.cfg.ID) {
		if j := w.jobs[v.Job]; j != nil && j.stage != nil && j.stage.Job.Stage == v.Stage {
			if a := j.stage.running[v.Task]; a != nil && !a.suspect {
				j.log.Info("preempting a task for a starved pool", "step", j.stage.Job.Step, "task", v.Task)
				a.cancel(errPreempted)
			}
		}
	}
}

// heldBack reports whether the job that the worker was started for waits under a limit. The caller holds w.mu.
func (w *Worker) heldBack() bool { return !w.self.Draining && w.division.Waiting(w.cfg.Only) != "" }

// ready reports whether the job has a task for a slot.
func (j *job) ready() bool {
	return j.stage != nil && !j.stage.pending.Empty() && !sched.Parked(j.resting, j.stage.pending, j.stage.Job.Owners()[j.w.cfg.ID])
}

// next returns the job that gets a free slot, or nil. The caller holds w.mu.
func (w *Worker) next() *job {
	if len(w.jobs) == 1 && len(w.holds) == 0 {
		for _, j := range w.jobs {
			if j.ready() {
				return j
			}
		}
		return nil
	}
	if i := slices.IndexFunc(w.holds, func(h *hold) bool { return h.job.ready() }); i >= 0 {
		j := w.holds[i].job
		w.release(w.holds[i])
		return j
	}
	for _, h := range slices.Clone(w.holds) {
		if h.job.stage == nil {
			w.release(h)
		}
	}
	if w.self.Busy+len(w.holds) >= w.self.Slots {
		return nil
	}
	return w.turn((*job).ready, true)
}

// turn returns the job whose turn it is among those that want a slot, or nil. To give it is to serve starved pools first.
func (w *Worker) turn(wants func(*job) bool, give bool) *job {
	jobs := slices.DeleteFunc(w.sortedJobs(), func(j *job) bool { return j.stage == nil })
	contenders, longest := make([]sched.Contender, len(jobs)), time.Duration(0)
	for i, j := range jobs {
		// A task is charged in advance, or all the slots that come free together would go to one job.
		usual := j.usualTask()
		contenders[i], longest = sched.Contender{ID: j.live.ID, Served: j.served, Ready: wants(j)}, max(longest, usual)
		for _, a := range j.stage.running {
			contenders[i].Served += max(time.Since(a.began), usual, time.Microsecond)
		}
	}
	if give {
		w.arbiter.Reserve(contenders)
	}
	if i := w.arbiter.Pick(contenders, w.self.Slots, longest); i >= 0 {
		return jobs[i]
	}
	return nil
}

// usualTask returns the time for which a task of the job is likely to keep a slot.
func (j *job) usualTask() time.Duration {
	usual := time.Duration(j.taskTime * float64(time.Second))
	for _, a := range j.stage.running {
		usual = max(usual, time.Since(a.began))
	}
	return usual
}

// vacate books an attempt that has ended, and may keep its slot for the job. The caller holds w.mu.
func (s *stage) vacate(a *attempt) {
	w, j, took := s.w, s.job, time.Since(a.began)
	j.served, s.used = j.served+took, s.used+took
	if !s.Step.Single {
		j.taskTime = max(sched.Smooth(j.taskTime, took.Seconds()), took.Seconds()/2)
	}
	if len(w.jobs) == 1 || j.stage == nil || j.ready() || j.resting {
		return
	}
	j.dry = time.Now()
	var risk time.Duration
	for _, rival := range w.jobs {
		if rival.ready() {
			risk = max(risk, min(rival.usualTask(), longestHold))
		}
	}
	if 2*j.gap >= risk.Seconds() || w.arbiter.Owes() || w.turn(func(o *job) bool { return o == j || o.ready() }, false) != j {
		return
	}
	h := &hold{job: j, since: time.Now()}
	h.timer = time.AfterFunc(risk, func() {
		w.mu.Lock()
		defer w.mu.Unlock()
		w.release(h)
		w.dispatch()
	})
	w.holds = append(w.holds, h)
}

func (w *Worker) release(h *hold) {
	if i := slices.Index(w.holds, h); i >= 0 {
		h.timer.Stop()
		h.job.served += time.Since(h.since)
		w.holds = slices.Delete(w.holds, i, i+1)
	}
}

// passOn gives a run of another job to that job's stage here, if it wants one. So one look at the queue serves all jobs.
func (w *Worker) passOn(run taskqueue.Run) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	j := w.jobs[run.Job]
	if j == nil || j.stage == nil {
		return false
	}
	s := j.stage
	if s.Job.Nonce != run.Nonce || s.Job.Stage != run.Stage || s.offered != nil || !s.hungry() {
		if s.Job.Stage < run.Stage && !s.outrun {
			s.outrun = true
			signal(j.wake)
		}
		return false
	}
	s.offered = &run
	signal(j.wake)
	return true
}

// receive acts on what other jobs have found in the queue for this one.
func (s *stage) receive() (*ledger.Job, error) {
	s.w.mu.Lock()
	run, outrun := s.offered, s.outrun
	s.offered, s.outrun = nil, false
	s.w.mu.Unlock()
	switch {
	case outrun:
		return s.refresh()
	case run != nil:
		s.offers, s.emptyAt = nil, time.Time{}
		return nil, s.accept(*run)
	}
	return nil, nil
}

// inTheWay reports whether a message is of a job that waits under a limit. Such a job finds its task missing when it may start.
func (w *Worker) inTheWay(run taskqueue.Run) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.division.Waiting(run.Job) != ""
}

// supplied notes that the job may have tasks again. The caller holds w.mu.
func (j *job) supplied() {
	if !j.dry.IsZero() && j.ready() {
		j.gap, j.dry = sched.Smooth(j.gap, min(time.Since(j.dry), longestHold).Seconds()), time.Time{}
	}
}
