// Package sched makes every decision about who runs what. A Scheduler is one
// worker's state machine: events go in, and actions come out. It has no clock,
// context, lock or I/O, so the same events always give the same actions.
//
// Workers that see the same view of the fleet divide the work between them.
// Where views differ, some work is done twice or a moment later, and the result is the same.
//
//   - place.go says why a task goes to a worker, and slots.go when it starts there.
//   - commit.go says when results are committed, and where a stage closes.
//   - recover.go says what happens when a worker dies, and failure.go when a task fails.
//   - testdata holds races as scripts.
//
// The package is part of the engine, and promises no stability: programs use package whorl.
package sched

import (
	"log/slog"
	"slices"
	"time"

	"golang.org/x/time/rate"

	"github.com/whorl-mr/whorl/runtime/fleet"
	"github.com/whorl-mr/whorl/runtime/ledger"
	"github.com/whorl-mr/whorl/taskqueue"
)

// Config describes the worker that a scheduler decides for.
type Config struct {
	// Self is the fixed part of its heartbeat.
	Self fleet.Worker
	// Cache and Disk are the bytes that parsed splits may take in each tier.
	Cache, Disk int64
	// IdleExit, if set, ends the worker once no job has needed it for so long.
	IdleExit time.Duration
	// Local says that the store is on this machine, so there is no autoscaler and nothing to prefetch.
	Local bool
	// CanIsolate says that the worker can run work in a child process.
	CanIsolate bool
	// Suspect, if set, is a job row whose last worker died. That stage runs in child processes.
	Suspect *ledger.Job
}

// pollBurst is how many polls long waits may make before they drop to one a second.
// With a heartbeat and a look at the fleet, a waiting worker then makes three requests a second.
const pollBurst = 6

// Scheduler decides for one worker. Only one goroutine may use it at a time.
type Scheduler struct {
	cfg  Config
	self fleet.Worker
	// now is the time of the current event, and skew how far the store's clock is ahead of that.
	now  time.Time
	skew time.Duration
	// actions collects the answer to the current event.
	actions []Action
	// lastID is the latest number given to a stage or an attempt.
	lastID int
	polls  *rate.Limiter

	view *fleet.View
	// jobs holds the jobs that the worker has joined, sorted by id.
	jobs []*job
	// offered holds the listed jobs that it may join, in the order in which they should begin.
	offered []*ledger.Live
	// ended holds, by nonce, the epoch in which the worker saw a job end that is still listed.
	ended  map[string]int
	queues []*queue

	presence
	slots
	caches
	precedents precedents
}

// New returns the scheduler of a worker that has not written a heartbeat yet. Its first event is a Tick.
func New(cfg Config) *Scheduler {
	s := &Scheduler{
		cfg: cfg, self: cfg.Self, polls: rate.NewLimiter(1, pollBurst), ended: map[string]int{},
		queues: []*queue{{name: taskqueue.Map}, {name: taskqueue.Reduce}},
		caches: caches{programs: map[string]*program{"": {}}, holdings: map[string]*holding{}},
	}
	s.adopt(&fleet.View{})
	return s
}

// Step takes in an event that happened at now, and returns what the worker must do.
// The slice is valid until the next call.
func (s *Scheduler) Step(now time.Time, e Event) []Action {
	s.now, s.actions = now, s.actions[:0]
	if s.exited {
		return nil
	}
	e.apply(s)
	s.followJobs()
	s.fillSlots()
	for _, j := range s.jobs {
		s.tendStage(j.stage)
	}
	if slices.ContainsFunc(s.jobs, isGone) {
		s.jobs = slices.DeleteFunc(s.jobs, isGone)
		s.joinJobs()
		s.followJobs()
	}
	s.fillSlots()
	s.readQueues()
	s.keepPresence()
	return s.actions
}

func isGone(j *job) bool { return j.gone }

func (s *Scheduler) followJobs() {
	for _, j := range s.jobs {
		s.followJob(j)
	}
}

// Wake returns when the scheduler needs a Tick, unless another event comes first.
func (s *Scheduler) Wake() time.Time {
	wake := s.now.Add(fleet.Lease)
	consider := func(times ...time.Time) {
		for _, t := range times {
			if t.After(s.now) && t.Before(wake) {
				wake = t
			}
		}
	}
	consider(s.beatAt, s.lookAt, s.drainEnds)
	for _, h := range s.holds {
		consider(h.until)
	}
	for _, j := range s.jobs {
		consider(j.notBefore)
		if st := j.stage; st != nil {
			consider(st.commitAt, st.queuePoll.due(), st.rowPoll.due())
			for _, r := range st.retries {
				consider(r.at)
			}
		}
	}
	return wake
}

// View returns the latest view of the fleet.
func (s *Scheduler) View() *fleet.View { return s.view }

// storeNow returns the time by the store's clock, which stamps rows and views.
func (s *Scheduler) storeNow() time.Time { return s.now.Add(s.skew) }

// reached reports whether a time is set and has come.
func (s *Scheduler) reached(t time.Time) bool { return !t.IsZero() && !s.now.Before(t) }

func (s *Scheduler) newID() int {
	s.lastID++
	return s.lastID
}

func (s *Scheduler) do(a Action) { s.actions = append(s.actions, a) }

// doIn asks for an action that needs a job's code, in the process that has that program.
func (s *Scheduler) doIn(program string, a Action) {
	if program != "" {
		a = InProgram{program, a}
	}
	s.do(a)
}

func (s *Scheduler) info(message string, attrs ...any) { s.do(Log{slog.LevelInfo, message, attrs}) }
func (s *Scheduler) warn(message string, attrs ...any) { s.do(Log{slog.LevelWarn, message, attrs}) }
