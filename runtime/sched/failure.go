package sched

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/whorl-mr/whorl/internal/span"
	"github.com/whorl-mr/whorl/runtime/fleet"
	"github.com/whorl-mr/whorl/runtime/ledger"
)

const (
	// maxErrors failed attempts at one task fail the job, once every worker has tried it or as many workers have.
	maxErrors = 4
	// localErrors is how many it takes for a worker to leave the task to one that has not tried it.
	localErrors = 2
	// maxDeaths ends of a process that ran only that task fail the job too.
	maxDeaths = 3
	// maxSharedDeaths is the limit for deaths that cannot be pinned on one task.
	maxSharedDeaths = 10
	// lostTries is how often a missing blob is looked for, since it may be late.
	lostTries = 3
	// maxBlame is how many tasks in a row may fail here and succeed elsewhere.
	maxBlame = 3
	// leaveFor is how long a worker leaves to others what it could not run, before it tries again.
	leaveFor = 10 * time.Minute
)

// failureState is what has failed in a stage on this worker.
type failureState struct {
	// failures holds the attempts that wait for a verdict, oldest first.
	failures []ledger.Attempt
	retries  []retry
	// mergeIsolated says that the merge may end its process, and so runs in a child.
	mergeIsolated bool
	// aside says that the worker leaves the whole stage to others.
	aside bool
	// tried holds the workers on which the work last handed over has failed. This one tries again when all have, or at againAt.
	tried   map[string]bool
	againAt time.Time
}

// retry is a task, or the merge, that runs again at some time.
type retry struct {
	task int
	at   time.Time
}

// misfit is what a worker knows of a job that needs more memory than it has.
type misfit struct {
	needs int64
	steps map[string]bool
	// largerSeen is when a view last showed a worker with that much.
	largerSeen time.Time
}

func (e StageFailed) apply(s *Scheduler) {
	if st := s.stageOf(e.Stage); st != nil {
		// Results may have been lost with it. Reading the commits shows which.
		st.request, st.storing, st.mustRead, st.failures = nothing, 0, st.step != nil, append(st.failures, e.Failure)
	}
}

// report begins to judge the oldest failure. A shutdown takes commands and mounts with it, so errors during a drain do not count.
func (s *Scheduler) report(st *stage) {
	a := st.failures[0]
	a.Used = s.self.Charged(ledger.Totals{Compute: a.Elapsed}, st.row.Reduce)
	st.request = reporting
	s.do(Report{
		Stage: st.id, Row: st.row, Attempt: a, Record: a.Needs == 0 && (a.Permanent || !s.self.Draining),
		NewView: a.Needs > 0 || !a.Permanent && s.self.Only == "" && len(s.others(s.view, st.job)) == 0,
	})
}

func (e Reported) apply(s *Scheduler) {
	st := s.stageOf(e.Stage)
	if st == nil {
		return
	}
	if e.Row != nil { // a stage that has passed explains most failures: its blobs are deleted
		s.takeRow(st.job, e.Row, false)
		return
	}
	a, view := st.failures[0], cmp.Or(e.View, s.view)
	st.request, st.failures = nothing, st.failures[1:]
	if a.Needs > 0 {
		s.doesNotFit(st, a, view)
		return
	}
	s.warn("attempt failed", "job", st.row.ID, "step", a.Step, "task", a.Task, "error", a.Error)
	if e.DiskErr != nil && (s.self.Only == "" || len(s.others(view, st.job)) > 0) {
		s.drain(fmt.Errorf("%w: %w", ErrUnfit, e.DiskErr))
		a.Permanent = false
	}
	if s.self.Draining && !a.Permanent {
		s.handOver(st, a.Task, nil)
	} else {
		s.judge(st, a, countFailures(e.Attempts, s.self.ID), view)
	}
}

// failureCounts sums up the failed attempts at one task.
type failureCounts struct {
	errors, own, deaths, sharedDeaths, losses int
	// tried holds the workers on which it failed, and soundDisk those of them whose disks were not the cause.
	tried, soundDisk map[string]bool
}

func countFailures(attempts []ledger.Attempt, self string) failureCounts {
	t := failureCounts{tried: map[string]bool{}, soundDisk: map[string]bool{}}
	for _, a := range attempts {
		switch {
		case a.Outcome == ledger.Began || a.Outcome == ledger.Logged:
		case a.Lost != "":
			t.losses++
		case a.Outcome == ledger.Died:
			t.deaths++
		case a.Outcome == ledger.Crashed:
			t.sharedDeaths++
		default:
			t.errors++
			t.tried[a.Worker] = true
			if !a.Disk {
				t.soundDisk[a.Worker] = true
			}
			if a.Worker == self {
				t.own++
			}
		}
	}
	return t
}

// judge decides what follows from a failed attempt: the job's end, a rewind, or another try here or elsewhere.
func (s *Scheduler) judge(st *stage, a ledger.Attempt, t failureCounts, view *fleet.View) {
	tries, fresh := t.errors+t.deaths+t.sharedDeaths, s.hasUntried(st, t.tried, view)
	exhausted := t.errors >= maxErrors && (!fresh || len(t.soundDisk) >= maxErrors || t.own >= maxErrors)
	switch {
	case a.Lost != "" && t.losses >= lostTries:
		s.swapRow(st.job, Rewind{st.row, a})
	case a.Lost != "":
		st.retries = append(st.retries, retry{a.Task, s.now.Add(retryDelay(2 * t.losses))})
	case a.Permanent || exhausted || t.deaths >= maxDeaths || t.sharedDeaths >= maxSharedDeaths:
		s.endJob(st.job, ledger.Failed, a.Failure(tries))
	case fresh && t.errors >= localErrors && t.own > 0:
		s.handOver(st, a.Task, t.tried)
	default:
		if a.Outcome == ledger.TimedOut { // only a process can be stopped for certain
			s.isolate(st, span.One(a.Task))
		}
		st.retries = append(st.retries, retry{a.Task, s.now.Add(retryDelay(tries))})
	}
}

// hasUntried reports whether another worker could run the stage, and is not among those that tried.
func (s *Scheduler) hasUntried(st *stage, tried map[string]bool, view *fleet.View) bool {
	return slices.ContainsFunc(s.others(view, st.job), func(w *fleet.Worker) bool {
		a := w.Activity(st.row.ID)
		return !tried[w.ID] && (a == nil || !a.Unneeded && (!a.TooSmall || !a.Aside))
	})
}

// retryDue makes the tasks whose pause is over pending again.
func (s *Scheduler) retryDue(st *stage) {
	st.retries = slices.DeleteFunc(st.retries, func(r retry) bool {
		due := s.reached(r.at) || s.self.Draining
		if due {
			st.add(span.One(r.task), failed, ledger.Retry)
		}
		return due
	})
}

func (st *stage) mergeRetryPending() bool {
	return slices.ContainsFunc(st.retries, func(r retry) bool { return r.task == ledger.MergeTask })
}

// isolate sends tasks to child processes. The merge goes too: a worker that ran a whole stage dies in it before any commit.
func (s *Scheduler) isolate(st *stage, tasks span.Set) {
	if s.cfg.CanIsolate {
		st.mergeIsolated = true
		st.tasks.Update(tasks, func(t task) task { t.isolated = true; return t })
	}
}

// handOver drops a task from the heartbeat, so that other workers find it missing. For the merge it drops the whole stage.
func (s *Scheduler) handOver(st *stage, index int, tried map[string]bool) {
	st.tried, st.againAt = tried, s.now.Add(leaveFor)
	s.beatNow()
	if index == ledger.MergeTask {
		s.standAside(st)
	}
	st.tasks.Update(span.One(index), func(t task) task {
		if t.status == failed {
			t.status, t.stolen = handedOver, false
		}
		return t
	})
}

// standAside leaves a whole stage to the other workers.
func (s *Scheduler) standAside(st *stage) {
	st.add(st.all(), running|failed|finished|committing, "")
	s.handBack(st)
	s.doIn(st.job.program, Leave{st.id})
	st.aside, st.step, st.mustRead, st.failures, st.commitAt = true, nil, false, nil, time.Time{}
}

// reconsider takes a stage up again once no other worker is likely to finish it.
func (s *Scheduler) reconsider(st *stage) {
	if st.examined == s.view {
		return
	}
	st.examined = s.view
	stay := s.leavesToOthers(st)
	if st.job.misfit.steps[st.row.Step] {
		stay = s.waitsForLargerWorker(st.job)
		if s.hasLarger(st.job, s.view) {
			st.job.misfit.largerSeen = s.now
		}
	}
	if !stay {
		s.leaveStage(st.job)
	}
}

// leavesToOthers reports whether the work that was handed over should still wait for another worker.
func (s *Scheduler) leavesToOthers(st *stage) bool {
	return s.now.Before(st.againAt) && s.hasUntried(st, st.tried, s.view)
}

// doesNotFit leaves a step to larger workers, which is neither a failed attempt nor this worker's fault.
// If the fleet has none, the job fails with the option to change.
func (s *Scheduler) doesNotFit(st *stage, a ledger.Attempt, view *fleet.View) {
	j := st.job
	j.noteMisfit(st.row.Step, a.Needs)
	if s.hasLarger(j, view) {
		j.misfit.largerSeen = s.now
	}
	if !s.waitsForLargerWorker(j) {
		a.Permanent = true
		s.endJob(j, ledger.Failed, a.Failure(1))
		return
	}
	s.info("leaving a step to workers with more memory", "job", j.live.ID, "step", a.Step, "needs", a.Needs)
	s.standAside(st)
	s.beatNow()
}

func (j *job) noteMisfit(step string, needs int64) {
	if j.misfit.steps == nil {
		j.misfit.steps = map[string]bool{}
	}
	j.misfit.steps[step], j.misfit.needs = true, max(j.misfit.needs, needs)
}

func (s *Scheduler) hasLarger(j *job, view *fleet.View) bool {
	return slices.ContainsFunc(s.others(view, j), func(w *fleet.Worker) bool { return w.Memory >= j.misfit.needs })
}

// waitsForLargerWorker is true for a while after the last one has gone, since an evicted machine is usually replaced.
func (s *Scheduler) waitsForLargerWorker(j *job) bool {
	return s.hasLarger(j, s.view) || s.now.Sub(j.misfit.largerSeen) < leaveFor
}

// blame counts what failed here in a stage that other workers then finished.
func (s *Scheduler) blame(st *stage) {
	s.blamed += st.with(handedOver).Len()
	if st.aside && !st.job.misfit.steps[st.row.Step] {
		s.blamed++
	}
	if s.blamed >= maxBlame {
		s.drain(ErrUnfit)
	}
}
