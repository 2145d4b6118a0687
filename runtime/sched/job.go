package sched

import (
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/whorl-mr/whorl/internal/storage"
	"github.com/whorl-mr/whorl/runtime/fleet"
	"github.com/whorl-mr/whorl/runtime/ledger"
)

const (
	// storageTries is how often a lasting storage error, such as a full disk, is met before it fails the job.
	storageTries = 4
	// deniedTries is that for a refusal. Its pauses outlast a lease, so that heartbeats show whether others are refused too.
	deniedTries = 7
	// extraReads is how many more job rows a worker reads at once than it has slots.
	extraReads = 3
	// A worker begins no job while it has startingJobs, or two for each of the fleet's slots, that are younger
	// than startingFor. So short jobs run a few at a time however many wait, and long ones all get their share soon.
	startingJobs, startingFor = 8, 10 * time.Second
)

// retryDelay is the pause after so many failures in a row.
func retryDelay(failures int) time.Duration { return 50 * time.Millisecond << min(failures, 6) }

// job is a live job that this worker has joined.
type job struct {
	live ledger.Live
	// program is the hash of the shipped binary that runs the job in a child process, or "" for this process.
	program string
	// row is the latest job row, and stage the worker's part in it. Either may be nil.
	row   *ledger.Job
	stage *stage
	// outdated asks for the row to be read, and reading says that it is being read. askedAt is when it last was.
	outdated, reading bool
	askedAt           time.Time
	// readDue is when that read should have been made. It is before askedAt if the machine was held up.
	readDue time.Time
	// currentAt is the latest time at which row is known to have been the job's row.
	currentAt time.Time
	// ending says that the worker is ending, rewinding or retiring the job, and gone that it has left it.
	ending, gone bool
	// storageErrors counts those in a row. After one, the job's requests wait until notBefore.
	storageErrors int
	notBefore     time.Time
	// lengths holds how long the last two stages of each step took.
	lengths map[string][2]time.Duration
	// bystander paces the polls while the worker has no part in stage after stage.
	bystander *poller
	// width is the most tasks that a recent stage had, at widthAt.
	width   int
	widthAt time.Time
	// resultSizes holds the memory of the largest accumulator, by step.
	resultSizes map[string]int64
	joinedAt    time.Time
	speed       speed
	misfit      misfit
	warmup      warmup
	usage       usage
	forecast    forecast
}

func (s *Scheduler) job(id string) *job {
	i, found := s.findJob(id)
	if !found {
		return nil
	}
	return s.jobs[i]
}

func (s *Scheduler) findJob(id string) (int, bool) {
	return slices.BinarySearchFunc(s.jobs, id, func(j *job, id string) int { return strings.Compare(j.live.ID, id) })
}

// joinJobs takes up the listed jobs that are new to the worker: all that other workers have
// begun, and of the rest as many as may start, the first of each pool first.
func (s *Scheduler) joinJobs() {
	room := max(startingJobs, 2*s.division.slots)
	for _, j := range s.jobs {
		if !j.gone && s.now.Sub(j.joinedAt) < startingFor {
			room--
		}
	}
	for _, live := range s.offered {
		epoch, ended := s.ended[live.Nonce]
		i, joined := s.findJob(live.ID)
		if joined || ended && live.Epoch <= epoch || s.self.Draining || room <= 0 && !s.division.jobs[live.ID].begun {
			continue
		}
		j := &job{live: *live, outdated: true, joinedAt: s.now, lengths: map[string][2]time.Duration{}, resultSizes: map[string]int64{}}
		j.forecast.unneeded = live.Planned() // until its plan says otherwise
		if live.Binary != nil && live.Binary.SHA256 != s.self.Binary {
			j.program = live.Binary.SHA256
		}
		s.jobs, room = slices.Insert(s.jobs, i, j), room-1
		s.info("joining job", "job", live.ID, "name", live.Name)
	}
}

// reviewJobs notes what a new view says of the jobs.
func (s *Scheduler) reviewJobs() {
	listed := map[string]int{}
	s.offered = nil
	for i, live := range s.view.Jobs {
		if epoch, ended := s.ended[live.Nonce]; ended {
			listed[live.Nonce] = epoch
		}
		if s.self.Refusal(&live.Header) == "" && s.division.Waiting(live.ID) == "" {
			s.offered = append(s.offered, &s.view.Jobs[i])
		}
	}
	s.ended = listed
	slices.SortStableFunc(s.offered, func(a, b *ledger.Live) int { return s.arbiter.places[a.ID].rank - s.arbiter.places[b.ID].rank })
	s.joinJobs()
	for _, j := range s.jobs {
		j.forecast.due = true
		if j.row != nil && s.movedOn(j) {
			s.polls.AllowN(s.now, 1)
			j.outdated = true
		}
	}
}

// movedOn reports whether the view suggests that a job's row has changed.
func (s *Scheduler) movedOn(j *job) bool {
	live := s.view.Job(j.live.ID)
	if live == nil || live.Nonce != j.row.Nonce || live.Epoch > j.row.Epoch {
		return true
	}
	if s.isSpare(j) {
		return s.now.Sub(j.askedAt) >= spareFor
	}
	return slices.ContainsFunc(s.view.Workers, func(w *fleet.Worker) bool {
		a := w.Activity(j.live.ID)
		return a != nil && a.Stage > j.row.Stage && !w.Dead
	})
}

// followJob keeps the worker at a job's current stage.
func (s *Scheduler) followJob(j *job) {
	live := s.view.Job(j.live.ID)
	switch {
	case j.gone || j.ending || s.now.Before(j.notBefore):
	case s.self.Draining && j.stage == nil:
		s.leaveJob(j)
	case j.outdated:
		s.readJob(j)
	case j.row == nil:
	case live != nil && live.Cancel && live.Epoch == j.row.Epoch && live.Nonce == j.row.Nonce:
		s.endJob(j, ledger.Cancelled, nil)
	case j.stage == nil && !s.isSpare(j):
		s.beginStage(j)
	}
}

// readJob reads a job's row. So that a worker's requests follow its slots and not its jobs, a few are under way at once.
func (s *Scheduler) readJob(j *job) {
	under := 0
	for _, other := range s.jobs {
		if other.reading {
			under++
		}
	}
	if !j.reading && under < s.self.Slots+extraReads {
		j.reading, j.outdated, j.askedAt, j.readDue = true, false, s.now, s.now
		if j.stage != nil && s.reached(j.stage.rowPoll.due()) {
			j.readDue = j.stage.rowPoll.due()
		}
		s.do(ReadJob{j.live, j.row, s.view.Job(j.live.ID) == nil})
	}
}

func (e JobRead) apply(s *Scheduler) {
	j := s.job(e.Job)
	if j == nil {
		return
	}
	if e.Swapped || e.Row == nil || j.isNewer(e.Row) {
		j.ending = j.ending && j.row.State.Ended()
	} else if e.Row.Stage == j.row.Stage {
		j.currentAt = j.askedAt
		if j.stage != nil {
			j.stage.rowPoll.missed(s.now)
		}
	}
	j.reading = false
	s.takeRow(j, e.Row, e.Swapped)
}

// isNewer reports whether a row follows the one that the worker has. Replies can overtake each other.
func (j *job) isNewer(row *ledger.Job) bool {
	return j.row == nil || row.Nonce != j.row.Nonce || row.Stage > j.row.Stage ||
		row.Stage == j.row.Stage && row.State.Ended() && !j.row.State.Ended()
}

// takeRow moves on to a job row, if it is new. Whoever ended a job retires it.
func (s *Scheduler) takeRow(j *job, row *ledger.Job, swapped bool) {
	if row == nil || row.Nonce != j.live.Nonce {
		s.leaveJob(j)
		return
	}
	if !j.isNewer(row) {
		return
	}
	if j.stage != nil {
		s.learnFromStage(j.stage, row)
		s.leaveStage(j)
		j.storageErrors = 0
	}
	j.row, j.outdated, j.ending = row, false, false
	if !row.State.Ended() {
		return
	}
	s.ended[row.Nonce] = row.Epoch
	s.info("leaving job", "job", row.ID, "state", row.State)
	if swapped || s.self.Only != "" {
		j.ending = true
		s.do(Retire{row})
	} else {
		s.leaveJob(j)
	}
}

func (s *Scheduler) endJob(j *job, state ledger.State, failure *ledger.Failure) {
	s.swapRow(j, EndJob{j.row, state, failure})
}

// swapRow gives up the current stage for an action that replaces its row.
func (s *Scheduler) swapRow(j *job, a Action) {
	s.leaveStage(j)
	j.ending = true
	s.do(a)
}

func (e Retired) apply(s *Scheduler) {
	if j := s.job(e.Job); j != nil {
		s.leaveJob(j)
		s.beatNow()
	}
}

func (s *Scheduler) leaveJob(j *job) {
	s.leaveStage(j)
	j.gone = true
	s.offered = slices.DeleteFunc(s.offered, func(live *ledger.Live) bool { return live.ID == j.live.ID })
	s.doIn(j.program, LeaveJob{j.live.ID})
	s.withdraw(j.warmup.prefetched...)
	if s.self.Only != "" {
		s.exit(s.drainCause)
	}
}

func (e Failed) apply(s *Scheduler) {
	if j := s.job(e.Job); j != nil {
		s.storageFailed(j, e.Err)
	}
}

// storageFailed starts a job's stage afresh after a pause. If the error lasts, it
// fails the job, unless only this worker's credentials are refused.
func (s *Scheduler) storageFailed(j *job, err error) {
	s.warn("cannot go on with the job", "job", j.live.ID, "error", err)
	s.leaveStage(j)
	j.storageErrors++
	tries, denied := storageTries, errors.Is(err, storage.ErrDenied)
	if denied && len(s.others(s.view, j)) > 0 {
		tries = deniedTries
	}
	othersGoOn := denied && slices.ContainsFunc(s.others(s.view, j), func(w *fleet.Worker) bool {
		a := w.Activity(j.live.ID)
		return a != nil && !a.Taken.Empty()
	})
	j.reading, j.ending = false, false
	switch {
	case j.storageErrors < tries:
		j.row, j.outdated, j.notBefore = nil, true, s.now.Add(retryDelay(j.storageErrors))
	case j.storageErrors == tries && j.row != nil && !j.row.State.Ended() && !othersGoOn:
		s.endJob(j, ledger.Failed, &ledger.Failure{Message: storage.Redact(err.Error()), Step: j.row.Step, Task: ledger.MergeTask})
	case s.self.Only != "":
		s.exit(err)
	default:
		s.leaveJob(j) // a later view brings the worker back
	}
}

// others returns the other workers in a view that can run a job.
func (s *Scheduler) others(view *fleet.View, j *job) []*fleet.Worker {
	return slices.DeleteFunc(view.Able(&j.live.Header), func(w *fleet.Worker) bool { return w.ID == s.self.ID })
}

// needsWorker reports whether the job keeps the worker from counting as idle.
func (j *job) needsWorker() bool {
	return !j.forecast.unneeded || j.ready() || j.stage != nil && j.stage.has(running|finished)
}

func (e Notified) apply(s *Scheduler) {
	if e.Job == "" && e.Queue == "" {
		s.lookAt = s.now
	}
	for _, j := range s.jobs {
		st := j.stage
		switch {
		case st == nil:
		case e.Job == j.live.ID && st.request != closing:
			j.outdated = true
		case e.Queue == st.row.Queue():
			st.queuePoll.hurry(s.now)
		}
	}
}
