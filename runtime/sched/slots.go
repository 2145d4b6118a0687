package sched

import (
	"bytes"
	"cmp"
	"iter"
	"slices"
	"time"

	"github.com/whorl-mr/whorl/internal/span"
	"github.com/whorl-mr/whorl/runtime/fleet"
	"github.com/whorl-mr/whorl/runtime/ledger"
	"github.com/whorl-mr/whorl/runtime/policy"
)

const (
	// longestHold bounds the time for which a slot is kept for a job between two of its stages.
	longestHold = 2 * time.Second
	// unknownTask is the memory set aside for a task until one of its step has shown how large its result is.
	unknownTask = 32 << 20
)

// slots is how a worker divides its slots and memory among jobs, whatever programs they run in.
type slots struct {
	attempts []*attempt
	holds    []hold
	// contested says that some job has a task ready and no slot for it.
	contested bool
	// config is the fleet's pools, as parsed from setting.
	setting  []byte
	config   *policy.Config
	division *Division
	arbiter  arbiter
}

// attempt is a task in a slot. It keeps the slot until it ends, also if the worker has left its stage.
type attempt struct {
	id, task            int
	stage               *stage
	kind                ledger.Kind
	isolated, cancelled bool
	began               time.Time
	// memory is set aside for it and its result.
	memory   int64
	progress float64
	input    string
}

// hold is a free slot that is kept, at a job's expense, for its next task. Without it a job
// of short stages would wait out one of another job's long tasks at the start of each.
type hold struct {
	job          *job
	since, until time.Time
}

// usage is a job's use of a worker's slots.
type usage struct {
	// served is the slot time of its ended attempts and holds.
	served time.Duration
	// gap is the usual seconds from running out of tasks, last at ranOut, to having more.
	gap    float64
	ranOut time.Time
	// shutOut says that the fleet has no free slot for the job, which must then have a task ready to get one.
	shutOut bool
}

func (s *Scheduler) attemptsOf(st *stage) iter.Seq[*attempt] {
	return func(yield func(*attempt) bool) {
		for _, a := range s.attempts {
			if a.stage == st && !yield(a) {
				return
			}
		}
	}
}

// adopt makes a view the current one, and applies the pools to it.
func (s *Scheduler) adopt(view *fleet.View) {
	if setting := view.Settings[ConfigSetting]; s.config == nil || !bytes.Equal(setting, s.setting) {
		s.setting, s.config = setting, ConfigOf(view)
	}
	s.view, s.division = view, NewDivision(view, s.config)
	s.arbiter.update(s.division, s.workLeft)
	for _, j := range s.jobs {
		j.usage.shutOut = s.division.full(&j.live.Header)
	}
	// Slots that no other job wanted put a job in no debt.
	s.arbiter.pick(s.contenders(func(j *job) bool { return j.ready() || j.stage.has(running) }), s.self.Slots)
	for _, v := range s.arbiter.reclaim(s.division, s.self.ID) {
		for _, a := range s.attempts {
			if v == (victim{a.stage.row.ID, a.stage.row.Stage, a.task, s.self.ID}) && !a.isolated {
				s.info("preempting a task for a starved pool", "job", v.job, "step", a.stage.row.Step, "task", a.task)
				s.cancel(a)
			}
		}
	}
}

// ready reports whether the job has a task for a slot. A job that does not need the worker leaves it only its claims.
func (j *job) ready() bool {
	st := j.stage
	return st != nil && st.step != nil && st.request != resuming && st.has(pending) &&
		(!j.forecast.unneeded || st.with(pending).Minus(st.claimed).Empty())
}

// fillSlots starts tasks while there are slots and memory for them.
func (s *Scheduler) fillSlots() {
	for i, h := range slices.Backward(s.holds) {
		if s.reached(h.until) || h.job.gone {
			s.release(i)
		}
	}
	for _, j := range s.jobs {
		if u := &j.usage; !u.ranOut.IsZero() && j.ready() {
			u.gap, u.ranOut = smooth(u.gap, min(s.now.Sub(u.ranOut), longestHold).Seconds()), time.Time{}
		}
	}
	for {
		s.contested = slices.ContainsFunc(s.jobs, (*job).ready)
		if !s.contested || s.self.Busy >= s.self.Slots || s.self.Draining {
			return
		}
		j := s.nextJob()
		if j == nil {
			return
		}
		working, total := s.grant(j.stage)
		if total == 0 {
			return
		}
		s.start(j.stage, working, total)
	}
}

// nextJob returns the job that gets a free slot, or nil if the free slots are all held.
func (s *Scheduler) nextJob() *job {
	if len(s.jobs) == 1 {
		return s.jobs[0]
	}
	if i := slices.IndexFunc(s.holds, func(h hold) bool { return h.job.ready() }); i >= 0 {
		return s.release(i)
	}
	if s.self.Busy+len(s.holds) >= s.self.Slots {
		return nil
	}
	contenders := s.contenders((*job).ready)
	s.arbiter.favourStarved(contenders)
	return s.job(s.arbiter.pick(contenders, s.self.Slots))
}

func (s *Scheduler) contenders(wantsSlot func(*job) bool) []contender {
	var all []contender
	for _, j := range s.jobs {
		if j.stage == nil {
			continue
		}
		c := contender{id: j.live.ID, served: j.usage.served, ready: wantsSlot(j), task: s.usualTask(j.stage)}
		// A task is charged in advance, or all the slots that come free together would go to one job.
		for range s.attemptsOf(j.stage) {
			c.served += max(c.task, time.Microsecond)
		}
		all = append(all, c)
	}
	return all
}

// usualTask returns the time for which a task of a stage is likely to keep a slot.
func (s *Scheduler) usualTask(st *stage) time.Duration {
	usual := seconds(st.job.speed.Steps[st.row.Step].Seconds)
	for a := range s.attemptsOf(st) {
		usual = max(usual, s.now.Sub(a.began))
	}
	return usual
}

// grant returns the memory that one more task of a stage may work with, and
// the memory that it takes with its result. That is 0 if the worker cannot spare it now.
func (s *Scheduler) grant(st *stage) (working, total int64) {
	cached := s.cachedBytes()
	if st.row.Data != "" && !st.with(pending).Minus(s.holding(st.row.Data).Memory).Empty() {
		cached = s.cfg.Cache
	}
	// The last eighth is the garbage collector's slack.
	budget := max(s.self.Memory-cached-st.step.Variables, s.self.Memory/8) / 8 * 7
	share, left := budget/int64(s.self.Slots), budget-max(s.heldBytes()-s.self.Memory/64, 0) // small results come out of the slack
	for _, a := range s.attempts {
		left -= a.memory
	}
	// The running tasks may have had their shares of a larger budget. A little less is then better than an idle slot.
	if left >= share/4*3 {
		share = min(share, left)
	}
	working = max(share, st.step.Memory)
	// A result is there twice while it is combined or encoded, and the last task's result is garbage that may not be collected yet.
	result, known := st.job.resultSizes[st.row.Step]
	total = max(working, st.step.Memory+3*result)
	if !known {
		total = max(total, min(unknownTask, budget/2))
	}
	if len(s.attempts) > 0 && total > left {
		return working, 0
	}
	return working, total
}

// heldBytes is the memory of the results that wait for a commit.
func (s *Scheduler) heldBytes() (held int64) {
	for _, j := range s.jobs {
		if j.stage != nil {
			held += j.stage.held + 2*j.stage.storing
		}
	}
	return held
}

// start runs a pending task. Cached splits go first, since under a cyclic scan an LRU would else never hit.
func (s *Scheduler) start(st *stage, working, total int64) {
	next, held := st.with(pending), s.holding(st.row.Data)
	for _, tier := range []span.Set{held.Memory, held.Disk} {
		if cached := next.Intersect(tier); !cached.Empty() {
			next = cached
			break
		}
	}
	t := st.tasks.At(next[0])
	a := &attempt{id: s.newID(), task: next[0], stage: st, kind: t.kind, isolated: t.isolated, began: s.now, memory: total}
	st.move(span.One(a.task), pending, running)
	s.attempts = append(s.attempts, a)
	s.self.Busy++
	var from ledger.Loss
	if a.kind == ledger.Recovered {
		from = s.view.Abandoner(st.row, a.task)
	}
	s.doIn(st.job.program, Start{st.id, a.id, a.task, a.kind, working, a.isolated, from})
}

// cancel stops an attempt, which is never a failure. Its task waits for a slot again, unless it is committed.
func (s *Scheduler) cancel(a *attempt) {
	a.cancelled = true
	s.doIn(a.stage.job.program, Cancel{a.id})
}

func (e Sampled) apply(s *Scheduler) {
	s.noteCache(e.Cache)
	for _, a := range s.attempts {
		a.progress, a.input = cmp.Or(e.Progress[a.id], a.progress), cmp.Or(e.Inputs[a.id], a.input)
	}
}

func (e AttemptEnded) apply(s *Scheduler) {
	s.noteCache(e.Cache)
	i := slices.IndexFunc(s.attempts, func(a *attempt) bool { return a.id == e.Attempt })
	if i < 0 {
		return
	}
	a := s.attempts[i]
	s.attempts = slices.Delete(s.attempts, i, i+1)
	s.self.Busy--
	st, j, task := a.stage, a.stage.job, span.One(a.task)
	j.usage.served += s.now.Sub(a.began)
	st.slotTime += s.now.Sub(a.began)
	switch {
	case j.stage != st || st.tasks.At(a.task).status != running:
	case e.Failure == nil:
		st.held, j.resultSizes[st.row.Step] = e.Held, max(j.resultSizes[st.row.Step], e.Result)
		s.succeeded(a, e.Work)
	case a.cancelled:
		st.move(task, running, pending)
	default:
		st.move(task, running, failed)
		st.failures = append(st.failures, *e.Failure)
	}
	if e.Failure == nil {
		s.self.Completed++
	}
	s.mayHold(j)
}

func (s *Scheduler) succeeded(a *attempt, work ledger.Work) {
	st := a.stage
	s.blamed = 0
	if a.isolated {
		st.move(span.One(a.task), running, committed)
		st.mustRead = true
		return
	}
	st.move(span.One(a.task), running, finished)
	work.Totals = s.self.Charged(work.Totals, st.row.Reduce)
	st.work.Add(work)
	wait := commitEvery
	if st.job.resultSizes[st.row.Step] > ledger.MaxInline {
		wait = commitLargeEvery
	}
	st.commitAt, st.lastEnd = cmp.Or(st.commitAt, s.now.Add(wait)), s.now
	s.forecastAfterTask(st)
	s.measureTask(a, work.Totals)
}

// mayHold keeps a slot that a job has just freed, if the job is next in turn and will soon have a task for it.
func (s *Scheduler) mayHold(j *job) {
	if len(s.jobs) == 1 || j.stage == nil || j.ready() || j.forecast.unneeded {
		return
	}
	j.usage.ranOut = s.now
	var wait time.Duration
	for _, other := range s.jobs {
		if other.ready() {
			wait = max(wait, min(s.usualTask(other.stage), longestHold))
		}
	}
	if 2*j.usage.gap >= wait.Seconds() || len(s.arbiter.owed) > 0 {
		return
	}
	next := s.arbiter.pick(s.contenders(func(o *job) bool { return o == j || o.ready() }), s.self.Slots)
	if next == j.live.ID {
		s.holds = append(s.holds, hold{j, s.now, s.now.Add(wait)})
	}
}

// release ends a hold, and returns the job that it was for.
func (s *Scheduler) release(i int) *job {
	h := s.holds[i]
	h.job.usage.served += s.now.Sub(h.since)
	s.holds = slices.Delete(s.holds, i, i+1)
	return h.job
}
