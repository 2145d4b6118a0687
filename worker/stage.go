package worker

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"github.com/whorl-mr/whorl/internal/span"
	"github.com/whorl-mr/whorl/runtime"
	"github.com/whorl-mr/whorl/runtime/fleet"
	"github.com/whorl-mr/whorl/runtime/ledger"
	"github.com/whorl-mr/whorl/runtime/sched"
	"github.com/whorl-mr/whorl/taskqueue"
)

const (
	// commitEvery is the longest that a finished task waits for its commit, and so the most work that a death undoes.
	commitEvery = 2 * time.Second
	// pollPerWorker spaces the polls of a large fleet, since the job row's partition serves 2,000 a second.
	pollPerWorker = 250 * time.Microsecond
)

// stage is this worker's part in one stage of a job.
type stage struct {
	*runtime.Stage
	w   *Worker
	job *job
	// outer lasts as long as the job is on this worker, and ctx as long as the stage.
	outer, ctx context.Context
	cancel     context.CancelCauseFunc
	forest     *runtime.Forest

	// The job's goroutine alone uses these.
	queued span.Set
	// offers paces the polls of the queue, and wait those of the job row, once there is nothing left to do.
	offers, wait *taskqueue.Poller
	// emptyAt is since when, by the store's clock, the queue has had nothing for this stage.
	emptyAt time.Time
	// seen is the last view acted on.
	seen    *fleet.View
	repairs repairs
	// committed holds the tasks that readings of the commits have shown.
	committed span.Set
	// unread says that this worker has committed, through a child or with work left, and not looked since.
	unread bool
	early  early

	// Worker.mu guards the rest.
	pending, done, stolen span.Set
	// delayed holds failed tasks that wait for their next try.
	delayed span.Set
	// kinds and suspect mark pending tasks.
	kinds   map[int]ledger.Kind
	suspect span.Set
	running map[int]*attempt
	// work is what the uncommitted results used, and since when the first has waited.
	work  ledger.Work
	since time.Time
	// isolated says that a child has committed a task.
	isolated bool
	failures []failure
	idleFrom time.Time
	// offered is a run that another job of this worker came upon in the queue, and outrun says that it saw one of a later stage.
	offered *taskqueue.Run
	outrun  bool
	// used is the slot time of the attempts that have ended.
	used time.Duration
}

func newStage(ctx context.Context, j *job, row *ledger.Job) *stage {
	s := &stage{
		Stage: &runtime.Stage{Runner: j.runner, Job: row}, w: j.w, job: j, outer: ctx,
		queued: row.Queued(), kinds: map[int]ledger.Kind{}, running: map[int]*attempt{},
	}
	s.ctx, s.cancel = context.WithCancelCause(ctx)
	return s
}

// enter makes this the job's stage, and starts the tasks that the worker has claims on.
func (s *stage) enter() error {
	prepared, err := s.Runner.Stage(s.ctx, s.Job)
	if err != nil {
		return err
	}
	s.Stage, s.forest = prepared, prepared.NewForest()
	w, j := s.w, s.job
	w.mu.Lock()
	defer w.mu.Unlock()
	j.stage = s
	if s.Job.Tasks >= j.width || time.Since(j.widthAt) > widthMemory {
		j.width, j.widthAt = s.Job.Tasks, time.Now()
	}
	s.pending = s.Job.Owners()[w.cfg.ID]
	if row := w.cfg.Suspect; row != nil && row.Nonce == s.Job.Nonce && row.Stage == s.Job.Stage && w.cfg.Isolate != nil {
		s.suspect, s.repairs.suspect = span.Of(0, s.Job.Tasks), true
	}
	j.supplied()
	w.dispatch()
	s.warm()
	return nil
}

// leave ends the attempts that are no longer needed.
func (s *stage) leave() {
	s.cancel(ledger.ErrStale)
	s.w.mu.Lock()
	defer s.w.mu.Unlock()
	s.pending, s.delayed = nil, nil
}

// run returns the row that follows the stage, or ErrStale if that has still to be read.
// So do the methods that it calls in turn; they return nil and nil while the stage goes on.
func (s *stage) run() (*ledger.Job, error) {
	for {
		err := s.enter()
		if err == nil {
			break
		}
		if next, err := s.failMerge(err); next != nil || err != nil {
			return next, err
		}
	}
	for s.ctx.Err() == nil {
		for _, act := range []func() (*ledger.Job, error){s.judge, s.replan, s.observe, s.receive, s.take, s.commit, s.poll} {
			if next, err := act(); next != nil || err != nil {
				s.passed(next)
				return next, err
			}
		}
		if s.drained() {
			return nil, errLeft
		}
		if d := time.Until(s.due()); d > 0 {
			pause(s.ctx, d, s.job.wake)
		}
	}
	return nil, context.Cause(s.ctx)
}

// state is a consistent reading of what Worker.mu guards.
type state struct {
	// quiet: nothing is pending, running or waiting for a retry. hungry: the worker would take more.
	quiet, hungry bool
	// starving: a slot is free, so the worker would even take what others have.
	starving bool
	taken    span.Set
	since    time.Time
	unsaved  bool
}

func (s *stage) state() state {
	s.w.mu.Lock()
	defer s.w.mu.Unlock()
	hungry := s.hungry()
	if !hungry {
		s.idleFrom = time.Time{}
	} else if s.idleFrom.IsZero() {
		s.idleFrom = time.Now()
	}
	return state{
		quiet:  s.pending.Empty() && s.delayed.Empty() && len(s.running) == 0 && len(s.failures) == 0,
		hungry: hungry, starving: hungry && s.w.self.Busy < s.w.self.Slots,
		taken: s.taken(), since: s.since, unsaved: !s.since.IsZero() || s.isolated,
	}
}

// hungry is true when a slot is free, and also while other jobs have tasks
// ready: this job must have one too when the scheduler gives out the next slot.
func (s *stage) hungry() bool {
	w := s.w
	if w.self.Draining || w.portion.Slots == 0 || s.job.resting || !s.pending.Empty() || !s.delayed.Empty() || len(s.failures) > 0 {
		return false
	}
	return w.self.Busy < w.self.Slots || s.job.shutOut && len(s.running) < w.self.Slots ||
		slices.ContainsFunc(w.sortedJobs(), func(j *job) bool { return j.ready() })
}

func (s *stage) taken() span.Set {
	sets := []span.Set{s.pending, s.done, s.delayed}
	for task := range s.running {
		sets = append(sets, span.One(task))
	}
	for _, f := range s.failures {
		sets = append(sets, span.One(f.Task), f.lost)
	}
	return span.Union(sets)
}

func (s *stage) activity() fleet.Activity {
	a := fleet.Activity{
		Job: s.Job.ID, Stage: s.Job.Stage, Width: s.job.width, Hungry: s.hungry(),
		Taken: s.taken(), Pending: s.pending.Union(s.delayed), Stolen: s.stolen,
		Pace: s.job.paces[s.Job.Step], LoadPace: s.job.loadPaces[s.Job.Data],
	}
	for _, task := range slices.Sorted(maps.Keys(s.running)) {
		r := s.running[task]
		a.Running = append(a.Running, fleet.RunningTask{Task: task, Kind: r.kind, Elapsed: time.Since(r.began), Progress: r.task.Progress()})
	}
	s.describe(&a)
	return a
}

// snapshot gathers what the scheduler needs.
func (s *stage) snapshot() *sched.Stage {
	w := s.w
	w.mu.Lock()
	defer w.mu.Unlock()
	self := w.self
	snap := &sched.Stage{
		View: w.view, Job: s.Job, Self: &self, Own: s.activity(),
		Committed: s.committed, Holding: w.cache.Holding(s.Job.Data), Size: s.Size,
	}
	if !s.idleFrom.IsZero() {
		snap.Waited = time.Since(s.idleFrom)
	}
	return snap
}

// add makes tasks pending. The kind says why they run here, unless it is their first attempt.
func (s *stage) add(tasks span.Set, kind ledger.Kind) {
	s.w.mu.Lock()
	defer s.w.mu.Unlock()
	tasks = tasks.Minus(s.taken()).Minus(s.committed)
	s.pending = s.pending.Union(tasks)
	if kind != "" {
		for task := range tasks.All() {
			s.kinds[task] = kind
		}
	}
	if kind == ledger.Stolen {
		s.stolen = s.stolen.Union(tasks)
	}
	s.wait = nil
	s.job.supplied()
	s.w.dispatch()
}

// due returns when the stage next needs attention, if nothing wakes it before.
func (s *stage) due() time.Time {
	st := s.state()
	due := time.Now().Add(fleet.Lease)
	sooner := func(t time.Time, _ bool) {
		if t.Before(due) {
			due = t
		}
	}
	if !st.since.IsZero() {
		sooner(st.since.Add(commitEvery), false)
	}
	if st.hungry && s.mayBeQueued(st) {
		if s.offers == nil {
			return time.Now()
		}
		sooner(s.offers.Next())
	}
	if st.quiet && (st.unsaved || s.unread || s.wait == nil) {
		return time.Now()
	} else if st.quiet {
		sooner(s.wait.Next())
	}
	return due
}

// poll reads the job row while the worker waits for others.
func (s *stage) poll() (*ledger.Job, error) {
	if st := s.state(); !st.quiet || st.unsaved || s.unread {
		return nil, nil
	}
	if s.wait == nil {
		s.wait = s.beginWait()
	}
	if !s.allowed(s.wait) {
		return nil, nil
	}
	next, err := s.refresh()
	if next == nil {
		s.wait.Missed()
	}
	return next, err
}

func (s *stage) beginWait() *taskqueue.Poller {
	j := s.job
	involved := !s.state().taken.Empty() || !s.queued.Empty() && s.Job.Tasks > 1 ||
		!s.Job.Claims[s.Job.Data].Warming[s.w.cfg.ID].Empty()
	if !involved {
		if j.bystander == nil {
			j.bystander = &taskqueue.Poller{Least: time.Millisecond}
			j.bystander.Start()
		}
		return j.bystander
	}
	j.bystander = nil
	j.waits[s.Job.Step] = cmp.Or(j.waits[s.Job.Step], &taskqueue.Poller{})
	j.waits[s.Job.Step].Least = time.Duration(len(s.w.View().Workers)) * pollPerWorker
	j.waits[s.Job.Step].Start()
	return j.waits[s.Job.Step]
}

// allowed reports whether a poll is due and, in a long wait, within the worker's allowance.
func (s *stage) allowed(p *taskqueue.Poller) bool {
	at, long := p.Next()
	if time.Now().Before(at) {
		return false
	}
	if long && !s.w.polls.Allow() {
		p.Missed()
		return false
	}
	return true
}

// refresh returns the job row if it has changed, and else nil.
func (s *stage) refresh() (*ledger.Job, error) {
	next, err := s.Ledger.Refresh(s.ctx, s.Job)
	if next == s.Job {
		return nil, nil
	}
	return next, err
}

// passed draws the lessons from a stage that is over.
func (s *stage) passed(next *ledger.Job) {
	switch s.wait {
	case nil:
	case s.job.bystander:
		s.wait.Missed()
	default:
		s.wait.Found()
	}
	if next != nil && next.Totals.Tasks > s.Job.Totals.Tasks {
		s.w.blame(s.repairs.handedOver.Len())
	}
}

// drained reports whether a draining worker has nothing more to do for the job.
// It hands the tasks that it has not started back first.
func (s *stage) drained() bool {
	w := s.w
	w.mu.Lock()
	if !w.self.Draining {
		w.mu.Unlock()
		return false
	}
	back := s.pending.Union(s.delayed)
	s.pending, s.delayed = nil, nil
	w.mu.Unlock()
	// Claimed tasks need no message: the heartbeat says that their owner is leaving.
	if back = back.Intersect(s.queued); !back.Empty() {
		_ = s.queue().Send(s.ctx, s.message(back), 1) // else they are found missing
	}
	st := s.state()
	return st.quiet && !st.unsaved && !s.unread
}
