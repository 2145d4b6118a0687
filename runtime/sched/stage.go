package sched

import (
	"cmp"
	"time"

	"github.com/whorl-mr/whorl/internal/span"
	"github.com/whorl-mr/whorl/runtime/fleet"
	"github.com/whorl-mr/whorl/runtime/ledger"
)

const (
	// pollPerWorker spaces the polls of a large fleet, since the job row's partition serves 2,000 a second.
	pollPerWorker = 250 * time.Microsecond
	// widthMemory is how long a wide stage keeps up the demand for workers.
	widthMemory = 30 * time.Second
)

// status is where a task stands, as this worker knows it. Each is one bit, so that several can be named at once.
type status uint16

const (
	unknown    status = 1 << iota // perhaps in the queue
	elsewhere                     // another worker's heartbeat lists it
	pending                       // waits here for a slot
	running                       // has a slot here
	failed                        // waits here for a verdict, or for its next try
	finished                      // its result is only in this worker's memory
	committing                    // its result is being stored
	committed                     // by any worker
	handedOver                    // kept failing here, and is left to others

	unfinished = pending | running | failed
	taken      = unfinished | finished | committing | committed
)

// task is what the worker knows of one task.
type task struct {
	status status
	// queued says that the closer sent it to the queue.
	queued bool
	// kind says why it runs here, unless this is its first attempt.
	kind ledger.Kind
	// stolen says that the worker from which it was taken still lists it.
	stolen bool
	// isolated says that it may end its process, and so runs in a child.
	isolated bool
}

// request is what a stage waits for. It makes one such request at a time.
type request uint8

const (
	nothing request = iota
	entering
	storing    // a Commit of the worker's own results
	surveying  // a Commit that checks, now and then, whether the stage is covered
	recovering // a Commit that reads which abandoned tasks must run again
	resuming   // a Commit that reads what the stage had committed before it was stopped
	closing
	reporting
)

// stage is this worker's part in one stage of a job.
type stage struct {
	id    int
	job   *job
	row   *ledger.Job
	tasks span.Map[task]
	// claimed holds the tasks that the row gives this worker.
	claimed span.Set
	// step is nil until the stage has been entered.
	step    *Step
	request request
	// queuePoll paces the reads of the queue once it has been found empty, and rowPoll those of the job row.
	queuePoll, rowPoll *poller
	// asked says that the queue is being read for this stage. It has had nothing for it since emptyAt, by the store's clock.
	asked   bool
	emptyAt time.Time
	// wantedSince is since when the worker has had room for a task and found none.
	wantedSince time.Time
	// prefetching says that the next stage's input is being fetched. That last began when prefetchedAt tasks were done.
	prefetching  bool
	prefetchedAt int

	results
	recovery
	failureState
}

func (st *stage) has(statuses status) bool {
	return st.tasks.Any(func(t task) bool { return t.status&statuses != 0 })
}

func (st *stage) with(statuses status) span.Set {
	return st.tasks.Where(func(t task) bool { return t.status&statuses != 0 })
}

func (st *stage) all() span.Set { return span.Of(0, st.row.Tasks) }

// move gives a new status to those of the tasks that have one of the statuses in from.
func (st *stage) move(tasks span.Set, from, to status) {
	st.tasks.Update(tasks, func(t task) task {
		if t.status&from != 0 {
			t.status = to
		}
		return t
	})
}

// add is a move to pending, for the given reason.
func (st *stage) add(tasks span.Set, from status, kind ledger.Kind) {
	st.tasks.Update(tasks, func(t task) task {
		if t.status&from != 0 {
			t.status, t.kind, t.stolen = pending, kind, kind == ledger.Stolen
		}
		return t
	})
}

// stageOf returns the stage with an id, or nil if the worker has left it.
func (s *Scheduler) stageOf(id int) *stage {
	for _, j := range s.jobs {
		if j.stage != nil && j.stage.id == id {
			return j.stage
		}
	}
	return nil
}

// beginStage takes the tasks that the job row gives this worker.
func (s *Scheduler) beginStage(j *job) {
	row := j.row
	st := &stage{id: s.newID(), job: j, row: row, tasks: span.NewMap(row.Tasks, task{status: unknown})}
	j.stage = st
	st.tasks.Update(row.Queued(), func(t task) task { t.queued = true; return t })
	st.claimed = row.Owners()[s.self.ID]
	if row.State == ledger.Pending && s.plans(row) {
		st.claimed = st.all()
	}
	st.add(st.claimed, unknown, "")
	if row.Tasks >= j.width || s.now.Sub(j.widthAt) > widthMemory {
		j.width, j.widthAt = row.Tasks, s.now
	}
	st.began = s.beginning(j, row)
	st.surveyedAt = s.now
	// Most stages end before the next view. One that is older than this view may be in trouble already.
	if s.view.Now.Sub(row.Changed) < fleet.BeatEvery {
		st.examined = s.view
	}
	if suspect := s.cfg.Suspect; suspect != nil && suspect.Nonce == row.Nonce && suspect.Stage == row.Stage {
		s.isolate(st, st.all())
	}
	st.aside = j.misfit.steps[row.Step] && s.waitsForLargerWorker(j)
}

// beginning returns when a row's stage began, by this machine's clock. The store's
// is known only roughly, but the stage cannot have begun while the last one was current.
func (s *Scheduler) beginning(j *job, row *ledger.Job) time.Time {
	return s.now.Add(-max(min(s.storeNow().Sub(row.Changed), s.now.Sub(j.currentAt)), 0))
}

func (s *Scheduler) enter(st *stage) {
	j := st.job
	st.request = entering
	s.doIn(j.program, Enter{st.id, j.live, st.row})
	if s.programs[j.program] == nil { // that has started it
		s.programs[j.program] = &program{}
		s.sharePrograms()
	}
}

func (e Entered) apply(s *Scheduler) {
	s.withdraw(e.Forgotten...)
	s.noteCache(e.Cache)
	if st := s.stageOf(e.Stage); st != nil {
		// The pause before a poll is the worker's own choice, and says nothing of its speed.
		st.request, st.step, st.delay = nothing, &e.Step, min(s.now.Sub(st.began), s.now.Sub(st.job.readDue))
		if s.shouldOfferToRecover(st) {
			s.beatNow()
		}
		if st.row.Carried > 0 {
			s.sendCommit(st, resuming, Commit{Read: true, Doubt: st.all(), Recover: true})
		}
	}
}

func (s *Scheduler) leaveStage(j *job) {
	if j.stage != nil && !j.stage.aside {
		s.doIn(j.program, Leave{j.stage.id})
	}
	j.stage = nil
}

// learnFromStage updates what the worker expects of later stages, once one is over.
func (s *Scheduler) learnFromStage(st *stage, next *ledger.Job) {
	j := st.job
	j.bystander.missed(s.now)
	j.lengths[st.row.Step] = [2]time.Duration{j.lengths[st.row.Step][1], s.beginning(j, next).Sub(st.began)}
	if next.Totals.Tasks > st.row.Totals.Tasks {
		s.blame(st)
	}
}

// tendStage makes the most urgent request that a stage needs, if any.
func (s *Scheduler) tendStage(st *stage) {
	if st == nil {
		return
	}
	s.retryDue(st)
	if !s.wantsTasks(st) {
		st.wantedSince = time.Time{}
	} else if st.wantedSince.IsZero() {
		st.wantedSince = s.now
	}
	if s.self.Draining {
		s.handBack(st)
	}
	if st.step != nil {
		s.updateForecast(st)
		s.warm(st)
	}
	switch {
	case st.job.stage != st: // it has run out of money
		return
	case st.request != nothing:
	case len(st.failures) > 0 && !st.commitAt.IsZero() && st.failures[0].Task != ledger.MergeTask:
		s.commit(st) // should the failure end the job, resuming it will not run these tasks again
	case len(st.failures) > 0:
		s.report(st)
	case s.self.Draining && !st.has(unfinished|finished) && !st.mustRead:
		s.leaveJob(st.job)
		return
	case st.aside:
		s.reconsider(st)
	case st.mergeRetryPending():
	case st.step == nil:
		s.enter(st)
	case s.commitIsDue(st):
		s.commit(st)
	case st.examined != s.view && !st.job.reading:
		s.examine(st)
	}
	s.pollRow(st)
}

// pollRow reads the job row while the worker waits for others, or runs a long merge that another worker may overtake.
func (s *Scheduler) pollRow(st *stage) {
	j := st.job
	switch {
	case st.request == closing:
	case st.has(unfinished|finished) || st.mustRead || st.request == storing || st.request == entering:
		st.rowPoll = nil
		return
	case st.row.LeavesOut(s.self.ID) && !st.has(taken): // the next view will show if the job has moved on
		return
	case st.rowPoll == nil:
		st.rowPoll = s.beginWait(st)
	}
	if !j.reading && !j.ending && s.mayPoll(st.rowPoll) {
		s.readJob(j)
	}
}

// beginWait returns the poller for a wait that starts now.
func (s *Scheduler) beginWait(st *stage) *poller {
	j, row := st.job, st.row
	involved := st.has(taken) || row.Tasks > 1 && st.tasks.Any(func(t task) bool { return t.queued }) ||
		!row.Claims[row.Data].Warming[s.self.ID].Empty()
	for _, claims := range row.Claims { // a later step of the loop may need the worker
		involved = involved || !claims.Owned[s.self.ID].Empty()
	}
	pollers := len(s.view.Workers)
	if row.Cutoff != 0 {
		pollers = row.Workers
	}
	spacing := time.Duration(pollers) * pollPerWorker
	if !involved || st.aside {
		j.bystander = cmp.Or(j.bystander, newPoller(s.now, max(spacing, time.Millisecond), 0))
		return j.bystander
	}
	// A stage that was far longer than the one before, for loading or for a dead worker, must not slow the next.
	lengths := j.lengths[row.Step]
	usual := max(min(lengths[0], lengths[1])-s.now.Sub(st.began), 0)
	j.bystander = nil
	p := newPoller(s.now, spacing, usual)
	p.age = s.now.Sub(st.began)
	return p
}

// activity returns what the heartbeat says of a job.
func (s *Scheduler) activity(j *job) fleet.Activity {
	a := fleet.Activity{
		Job: j.live.ID, Stage: j.row.Stage, Width: j.width, Speed: j.speed.current(s.now), TooSmall: j.misfit.needs > 0,
		Unneeded: j.forecast.unneeded, WantsWorkers: j.forecast.wantsWorkers, MissesDeadline: j.forecast.missesDeadline,
	}
	st := j.stage
	if st == nil || st.aside {
		a.Aside = !j.ending
		return a
	}
	a.Taken, a.Pending, a.WantsTasks, a.Used = st.with(taken), st.with(pending|failed), s.wantsTasks(st), st.slotTime
	a.Folding = st.request == storing || st.request == recovering || st.request == closing
	a.Stolen = st.tasks.Where(func(t task) bool { return t.stolen })
	for r := range s.attemptsOf(st) {
		a.Running = append(a.Running, fleet.RunningTask{Task: r.task, Kind: r.kind, Elapsed: s.now.Sub(r.began), Progress: r.progress})
		a.Used += s.now.Sub(r.began)
		if len(a.Running) == 1 {
			a.Running[0].Input = r.input
		}
	}
	return a
}
