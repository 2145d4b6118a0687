package sched

import (
	"cmp"
	"time"

	"github.com/whorl-mr/whorl/runtime/fleet"
	"github.com/whorl-mr/whorl/runtime/ledger"
)

// A stage closes like this:
//
//  1. Each worker commits its results when it has no task left, and every commitEvery before that.
//  2. After a commit with no task left, it reads the commits beside its own.
//  3. If those cover the stage, it runs the merge and swaps the job row.
//
// The last worker to commit always reads a cover. If several do, the swap lets one through. Where closing
// is costly, the others leave it to the last. If that one dies, recover.go has another close the stage.
// This file decides; worker/commit.go carries it out, and runtime/close.go has the merge and the swap.

const (
	// commitEvery is the longest that a finished task waits for its commit, and so the most work that a death undoes.
	commitEvery = 2 * time.Second
	// commitLargeEvery is that for results that need a blob. A commit in mid-share multiplies the nodes that the closer must fetch.
	commitLargeEvery = 15 * time.Second
	// Results are committed at once when they take more than the worker's memory divided by heldPart.
	heldPart = 8
)

// results is what a stage knows of the worker's results.
type results struct {
	// work is what the finished tasks used, and commitAt when the first of them has waited long enough.
	work     ledger.Work
	commitAt time.Time
	// held is the memory that their results take, and storing that of those being committed.
	held, storing int64
	// overlapped says that tasks ran beside that commit, and may have held some results to combine them.
	overlapped bool
	// mustRead says that the worker must read the commits once it has no task left, since its own may have completed them.
	mustRead bool
	// slotTime is that of the attempts that have ended, the last of them at lastEnd.
	slotTime time.Duration
	lastEnd  time.Time
	// began is when the stage did, by this machine's clock, and delay how long it took this worker to enter it.
	began time.Time
	delay time.Duration
}

func (s *Scheduler) commitIsDue(st *stage) bool {
	if s.reached(st.commitAt) || st.held > s.self.Memory/heldPart && st.has(finished) && st.has(pending) {
		return true
	}
	// A worker that has yet to find the queue empty is not done.
	mayGetMore := st.queuePoll == nil && st.mayBeQueued() && s.wantsTasks(st)
	return !st.has(unfinished) && !mayGetMore && (st.has(finished) || st.mustRead)
}

// commit stores the finished tasks' results.
func (s *Scheduler) commit(st *stage) {
	// The closer reads the cache table, so this worker's row goes there first.
	if st.row.Data != "" && !s.self.Draining && st.has(finished) {
		unclaimed := st.with(finished).Minus(st.row.Claims[st.row.Data].Owned[s.self.ID])
		s.publish(st.row.Data, !unclaimed.Empty())
		if s.publishing {
			return
		}
	}
	a := Commit{Read: !st.has(pending)}
	// An earlier commit may have completed a subtree, whose root no other worker would commit.
	if st.mustRead && len(st.row.Levels) > 0 {
		a.Doubt = st.with(taken)
	}
	st.mustRead = !a.Read
	s.sendCommit(st, storing, a)
}

func (s *Scheduler) sendCommit(st *stage, why request, a Commit) {
	a.Stage, a.Work, a.MustStore = st.id, st.work, st.mergeIsolated
	a.Work.Worker, a.Work.Slots, a.Work.Leaving, a.Work.Warmed = s.self.ID, s.self.Slots, s.self.Draining, st.job.warmup.loaded
	st.request, st.work, st.commitAt, st.job.warmup.loaded = why, ledger.Work{}, time.Time{}, 0
	st.held, st.storing, st.overlapped = 0, st.held, st.has(running)
	st.move(st.all(), finished, committing)
	s.doIn(st.job.program, a)
}

func (e Committed) apply(s *Scheduler) {
	st := s.stageOf(e.Stage)
	if st == nil {
		return
	}
	why := st.request
	st.request, st.storing = nothing, 0
	if e.Ceded {
		st.cededAt = cmp.Or(st.cededAt, s.storeNow())
	}
	st.move(e.Tasks, ^status(0), committed)
	for a := range s.attemptsOf(st) {
		if e.Tasks.Has(a.task) {
			s.cancel(a)
		}
	}
	if why == storing && !st.has(unfinished) {
		s.measureDelay(st)
	}
	switch {
	case e.Covered:
	case st.overlapped:
		st.move(st.all(), committing, finished)
	default: // a result that is in no commit was lost, with a failed merge say
		st.add(st.all(), committing, ledger.Retry)
	}
	switch {
	case why == surveying || why == recovering:
		s.surveyed(st, why, e)
	case e.Covered:
		s.closeStage(st, false)
	}
}

// closeStage has the merge run and the job row swapped. Recovered says that another worker should have done so.
func (s *Scheduler) closeStage(st *stage, recovered bool) {
	j := st.job
	st.request, j.currentAt = closing, s.now
	// Until it learns that another worker has closed the stage, this one would sit on its claims in the next.
	st.rowPoll = newPoller(s.now, fleet.BeatEvery, 0)
	closer := Closer{
		ID: s.self.ID, View: s.view, Speed: j.speed.current(s.now),
		Leaving: s.self.Draining, MissesDeadline: j.forecast.missesDeadline, NoClaims: s.config.Locality == 0,
	}
	s.doIn(j.program, Close{Stage: st.id, Closer: closer, Isolated: st.mergeIsolated, Recovered: recovered})
}

func (e Closed) apply(s *Scheduler) {
	if j := s.job(e.Job); j != nil {
		s.takeRow(j, e.Row, e.Swapped)
	}
}
