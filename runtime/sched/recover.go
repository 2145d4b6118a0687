package sched

import (
	"slices"
	"time"

	"github.com/whorl-mr/whorl/internal/span"
	"github.com/whorl-mr/whorl/runtime/fleet"
	"github.com/whorl-mr/whorl/runtime/ledger"
)

// When a worker dies, its heartbeat grows older than the lease, and then:
//
//  1. Each worker that wants tasks sees, in its next view, that the dead worker's tasks are abandoned.
//  2. These workers divide them by their places in the view.
//  3. Each reads the commits, since most of the tasks may be there already, and runs the rest of its share.
//     If the commits cover the stage, the dead worker was its closer, and this one closes it.
//  4. Recovered work writes an attempt row first. If a second worker dies on it, the work
//     runs in a child process, whose parent can tell a poisoned task from an eviction.
//     Until a heartbeat shows that the second worker has survived, no third one starts that work.
//
// A task that is in no heartbeat and no queue, because its message was lost or a worker handed it over, goes the same way.

const (
	// surveyEvery is how often a waiting worker reads the commits though nothing seems amiss, per 16 workers or 2 jobs.
	surveyEvery = 4 * time.Second
	// longestFold is how long workers wait for one that says that it is closing the stage.
	longestFold = 2 * time.Minute
)

// recovery is what a worker remembers of the tasks that other workers should have.
type recovery struct {
	// examined is the last view acted on.
	examined *fleet.View
	// unseen holds the tasks that no view has shown since unseenAt, by the store's clock.
	unseen   span.Set
	unseenAt time.Time
	// shrunkAt is when those last became fewer, or else unseenAt.
	shrunkAt time.Time
	// abandoned holds the tasks being recovered, and mine this worker's share of them.
	abandoned, mine span.Set
	surveyedAt      time.Time
	// seenCovered says that a survey has found the stage ready to close.
	seenCovered bool
	// cededAt is when this worker left a complete group of commits to another, by the store's clock.
	cededAt time.Time
}

// shouldOfferToRecover reports whether a worker that has just entered a stage should write its heartbeat at once. It
// recovers nothing until one shows it wanting tasks, and where workers keep dying, that wait is much of its life.
// A large fleet has others to recover them, and no requests to spare.
func (s *Scheduler) shouldOfferToRecover(st *stage) bool {
	return s.storeNow().Sub(st.row.Changed) > fleet.BeatEvery && s.wantsTasks(st) && s.division.workers <= fleet.LargeFleet && s.view.AnyDead()
}

// examine acts on a new view: it recovers abandoned tasks, or else gives an idle slot something of others' to do.
func (s *Scheduler) examine(st *stage) {
	st.examined = s.view
	snap := s.snapshot(st)
	st.yield(snap)
	st.abandoned = s.findAbandoned(st, snap)
	// Workers divide work by their places in the view, so one that it does not yet show as wanting tasks must wait.
	if !s.wantsTasks(st) || !snap.listed() {
		return
	}
	st.mine = snap.share(st.abandoned)
	pause := surveyEvery * time.Duration(1+len(s.view.Workers)/16+len(s.view.Jobs)/2)
	surveyDue := !st.has(unfinished) && s.now.Sub(st.surveyedAt) > pause
	switch {
	case !st.mine.Empty(), surveyDue && st.seenCovered:
		s.survey(st, recovering, st.abandoned)
	case snap.foldIsStuck(st.cededAt):
		st.cededAt = time.Time{}
		s.survey(st, recovering, st.with(taken))
	case surveyDue:
		s.polls.ReserveN(s.now, 1) // on credit, since the polls of the job row leave no allowance over
		s.survey(st, surveying, st.abandoned.Union(st.with(taken)))
	case (s.self.Busy < s.self.Slots || snap.anyParked()) && (st.queuePoll != nil || !st.mayBeQueued()):
		s.help(st, snap)
	}
}

// findAbandoned notes which tasks other workers have, and returns those that no worker will run.
func (s *Scheduler) findAbandoned(st *stage, snap *snapshot) span.Set {
	abandoned, unseen := snap.missing()
	st.move(st.all(), unknown, elsewhere)
	st.move(abandoned.Union(unseen), elsewhere, unknown)
	if !st.unseen.Minus(unseen).Empty() {
		st.unseen, st.shrunkAt = st.unseen.Intersect(unseen), s.storeNow()
	}
	if st.unseen.Empty() {
		st.unseen, st.unseenAt, st.shrunkAt = unseen, s.storeNow(), s.storeNow()
	} else if snap.heardSince(st.unseenAt) {
		// No worker took these. Those that were never queued are lost. So are the others, if the queue was empty before all
		// the heartbeats that lack them. But it is also empty while a message passes from worker to worker, so that gets a lease.
		stalled := s.storeNow().Sub(st.shrunkAt) >= fleet.Lease || s.view.AnyDead()
		queueIsEmpty := stalled && !st.emptyAt.IsZero() && snap.heardSince(st.emptyAt)
		lost := st.unseen.Intersect(st.tasks.Where(func(t task) bool { return !t.queued || queueIsEmpty || t.status == handedOver }))
		abandoned = abandoned.Union(lost)
	}
	if s.leavesToOthers(st) {
		abandoned = abandoned.Minus(st.with(handedOver))
	}
	return abandoned
}

// foldIsStuck reports whether a group of commits that this worker left to another at some time should be
// taken over: no heartbeat since then shows a worker folding, or it has taken far too long.
func (s *snapshot) foldIsStuck(cededAt time.Time) bool {
	if cededAt.IsZero() || !s.heardSince(cededAt) {
		return false
	}
	return s.View.Now.Sub(cededAt) > longestFold || !slices.ContainsFunc(s.peers(), func(p peer) bool { return p.Folding })
}

func (s *Scheduler) survey(st *stage, why request, doubt span.Set) {
	st.surveyedAt = s.now
	s.sendCommit(st, why, Commit{Read: true, Doubt: doubt, Recover: why == recovering})
}

// surveyed acts on a reading of the commits.
func (s *Scheduler) surveyed(st *stage, why request, e Committed) {
	if why == surveying {
		st.seenCovered = e.Covered // its closer lives, and is probably in the merge
		return
	}
	// Most of a dead worker's tasks may be committed, so share out the others afresh, lest one worker get them all.
	done := st.with(committed)
	mine := st.mine.Minus(done).Union(s.snapshot(st).share(st.abandoned.Minus(done)))
	begun, mergeBegun := s.justBegun(e.Attempts)
	mine = mine.Minus(begun)
	deadly := s.isolateSuspects(st, e.Attempts)
	switch {
	case deadly != nil:
		deadly.Error = "every worker that ran it died"
		s.endJob(st.job, ledger.Failed, deadly.Failure(maxSharedDeaths+1))
	case e.Covered && mergeBegun:
		st.seenCovered = true // so the next survey closes the stage, if that worker has not
	case e.Covered:
		s.closeStage(st, true)
	case !mine.Empty() && st.row.State == ledger.Pending && !slices.ContainsFunc(s.view.Workers, s.view.Overdue):
		// No worker is missing, so none has begun the planning: the one that was drawn for it is busy with other jobs.
		st.add(mine, ^taken, "")
	case !mine.Empty():
		s.info("recovering tasks", "job", st.row.ID, "step", st.row.Step, "tasks", mine.Len())
		st.add(mine, ^taken, ledger.Recovered)
	}
}

// justBegun returns the work that other workers have begun to recover so recently that they may have died of it unnoticed.
// If this worker ran it too, a task that ends its process at once would kill a worker with each view until a lease ran out.
func (s *Scheduler) justBegun(attempts []ledger.Attempt) (tasks span.Set, merge bool) {
	for _, a := range attempts {
		by := s.view.Worker(a.Worker)
		if a.Outcome != ledger.Began || by == nil || by.Dead || by.ID == s.self.ID {
			continue
		}
		// A heartbeat that is stamped just after the attempt began may have been sent before it.
		lastBeat := s.view.Now.Add(-by.Age)
		switch {
		case lastBeat.After(a.Start.Add(s.view.Period() / 2)):
		case a.Task == ledger.MergeTask:
			merge = true
		default:
			tasks = tasks.Union(span.One(a.Task))
		}
	}
	return tasks, merge
}

// isolateSuspects sends to child processes the work on which a process has died or hung.
// A worker that cannot start one returns the work on which too many have.
func (s *Scheduler) isolateSuspects(st *stage, attempts []ledger.Attempt) (deadly *ledger.Attempt) {
	deaths := map[int]int{}
	for _, a := range attempts {
		by := s.view.Worker(a.Worker)
		diedOnIt := a.Outcome == ledger.Began && (by == nil || by.Dead)
		if !diedOnIt && a.Outcome != ledger.Died && a.Outcome != ledger.TimedOut {
			continue
		}
		s.isolate(st, span.One(a.Task))
		deaths[a.Task]++
		if !s.cfg.CanIsolate && deaths[a.Task] >= maxSharedDeaths {
			return &a
		}
	}
	return nil
}

// missing returns the tasks that no live worker has. Abandoned ones belonged to
// a worker that died or left. The others may yet be in the queue, or with a
// worker whose heartbeat does not show them yet.
func (s *snapshot) missing() (abandoned, unseen span.Set) {
	owners := s.Job.Owners()
	held := []span.Set{s.Own.Taken}
	var orphaned []span.Set
	for _, w := range s.View.Workers {
		a := w.Activity(s.Job.ID)
		current := a != nil && a.Stage == s.Job.Stage
		switch {
		case w.ID == s.Self.ID:
		case w.Dead && current:
			orphaned = append(orphaned, a.Taken, owners[w.ID])
		case w.Dead:
			orphaned = append(orphaned, owners[w.ID])
		case current:
			held = append(held, a.Taken)
			if w.Draining || a.Aside {
				orphaned = append(orphaned, owners[w.ID])
			}
		case w.Draining:
			orphaned = append(orphaned, owners[w.ID])
		case a != nil || s.View.Now.Sub(s.Job.Changed) < fleet.Lease:
			held = append(held, owners[w.ID]) // its claims stand until it says otherwise
		}
	}
	for id, tasks := range owners {
		switch {
		case s.View.Worker(id) != nil || id == s.Self.ID:
		case s.View.Now.After(s.Job.Changed):
			orphaned = append(orphaned, tasks)
		default: // it joined after this view was taken
			held = append(held, tasks)
		}
	}
	nobodys := span.Of(0, s.Job.Tasks).Minus(span.Union(held))
	abandoned = nobodys.Intersect(span.Union(orphaned))
	return abandoned, nobodys.Minus(abandoned)
}

// heardSince reports whether every other worker that can run the job, and is not
// overdue, has written a heartbeat after t, and so has listed whatever it took before then.
func (s *snapshot) heardSince(t time.Time) bool {
	return !slices.ContainsFunc(s.View.Workers, func(w *fleet.Worker) bool {
		return !s.View.Overdue(w) && w.ID != s.Self.ID && w.Refusal(&s.Job.Header) == "" && !s.View.Now.Add(-w.Age).After(t)
	})
}

// listed reports whether the view shows this worker as wanting tasks of this stage.
func (s *snapshot) listed() bool {
	if w := s.View.Worker(s.Self.ID); w != nil {
		a := w.Activity(s.Job.ID)
		return a != nil && a.Stage == s.Job.Stage && a.WantsTasks
	}
	return false
}

// share returns this worker's part of tasks that all workers that want tasks see
// missing. The parts move on every other heartbeat, in case a worker leaves its part lying.
func (s *snapshot) share(tasks span.Set) span.Set {
	turn := int(max(s.View.Now.Sub(s.Job.Changed), 0) / (2 * s.View.Period()))
	place, of := s.rank(func(p peer) bool { return p.WantsTasks })
	return tasks.Share((place+of-turn%of)%of, of)
}
