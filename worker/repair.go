package worker

import (
	"errors"
	"time"

	"github.com/whorl-mr/whorl/internal/span"
	"github.com/whorl-mr/whorl/runtime"
	"github.com/whorl-mr/whorl/runtime/fleet"
	"github.com/whorl-mr/whorl/runtime/ledger"
	"github.com/whorl-mr/whorl/runtime/sched"
)

// surveyEvery is how often a waiting worker reads the commits though nothing seems amiss, per 16 workers or 2 jobs.
const surveyEvery = 4 * time.Second

// repairs is what a worker remembers of a stage's troubles. The job's goroutine alone uses it.
type repairs struct {
	// elsewhere holds the tasks that other live workers have.
	elsewhere span.Set
	// missing holds the tasks that no view has shown since missingAt, by the store's clock.
	missing   span.Set
	missingAt time.Time
	surveyed  time.Time
	// covered says that a survey has found the stage ready to close.
	covered bool
	// crowded says that the queue holds other jobs' messages.
	crowded bool
	// blocked says that they filled the last look at it.
	blocked bool
	// handedOver holds the tasks that kept failing here, which are left to others until shunUntil.
	handedOver span.Set
	shunUntil  time.Time
	// suspect says that workers have died on this stage, so its merge runs in a child.
	suspect bool
	// losses counts the attempts that found a blob missing, by task.
	losses   map[int]int
	mergeLog *taskLog
}

// observe acts on a new view of the fleet.
func (s *stage) observe() (*ledger.Job, error) {
	w := s.w
	view := w.View()
	if view == s.seen {
		return nil, nil
	}
	first := s.seen == nil
	s.seen = view
	live := view.Job(s.Job.ID)
	if live != nil && live.Cancel && live.Epoch == s.Job.Epoch && live.Nonce == s.Job.Nonce {
		return s.end(ledger.Cancelled, nil)
	}
	if first {
		s.repairs.surveyed = time.Now()
		// Most stages end before the next view. One that is older than this view may be in trouble already.
		if view.Now.Sub(s.Job.Changed) < fleet.BeatEvery {
			return nil, nil
		}
	}
	if live == nil || live.Nonce != s.Job.Nonce || live.Epoch > s.Job.Epoch || sched.Moved(view, s.Job) {
		w.polls.Allow()
		if next, err := s.refresh(); next != nil || err != nil {
			return next, err
		}
		if live == nil {
			if err := s.Ledger.Revive(s.ctx, s.Job); err != nil {
				return nil, err
			}
		}
	}
	snap := s.snapshot()
	w.mu.Lock()
	s.pending, s.stolen = s.pending.Minus(snap.Taken()), snap.Contested()
	s.warm()
	w.mu.Unlock()
	return s.repair(snap)
}

// repair finds the tasks that nobody has, and a covered stage that nobody closes.
func (s *stage) repair(snap *sched.Stage) (*ledger.Job, error) {
	r, st := &s.repairs, s.state()
	abandoned, unknown := snap.Missing()
	r.elsewhere = span.Of(0, s.Job.Tasks).Minus(abandoned).Minus(unknown).Minus(snap.Own.Taken)
	if r.missing = r.missing.Intersect(unknown); r.missing.Empty() {
		r.missing, r.missingAt = unknown, s.Ledger.Now()
	} else if snap.HeardSince(r.missingAt) {
		// Nobody took these. Those that were never queued are lost; the others
		// too, if the queue was empty before all the heartbeats that lack them.
		lost := r.missing.Minus(s.queued)
		if !s.emptyAt.IsZero() && snap.HeardSince(s.emptyAt) {
			lost = r.missing
		}
		abandoned = abandoned.Union(lost)
	}
	if time.Now().Before(r.shunUntil) && s.othersIn(snap.View) {
		abandoned = abandoned.Minus(r.handedOver)
	}
	// Workers divide work by their places in the view, so one that is not yet shown hungry must wait.
	if !st.hungry || !snap.Listed() {
		return nil, nil
	}
	routine := st.quiet && time.Since(r.surveyed) > surveyEvery*time.Duration(1+len(snap.View.Workers)/16+len(snap.View.Jobs)/2)
	switch mine := snap.Share(abandoned); {
	case !mine.Empty() || !abandoned.Empty() && routine:
		return s.recover(abandoned, mine)
	case routine:
		s.w.polls.Reserve() // on credit, since the polls of the job row leave no allowance over
		return s.recover(snap.Own.Taken, nil)
	case (st.starving || snap.Unwanted()) && (s.offers != nil || !s.mayBeQueued(st)):
		s.help(snap)
	}
	return nil, nil
}

// recover reads the commits, closes the stage if they cover it, and else adopts
// those of the tasks in mine that are not among them.
func (s *stage) recover(doubt, mine span.Set) (*ledger.Job, error) {
	s.repairs.surveyed = time.Now()
	if !mine.Empty() { // the commits of a stage that has passed may be gone
		if next, err := s.refresh(); next != nil || err != nil {
			return next, err
		}
	}
	tally, err := s.Survey(s.ctx, doubt)
	if err != nil {
		return s.mergeFailed(err, nil)
	}
	if tally.Covered() {
		if mine.Empty() && !s.repairs.covered { // its closer lives, and is probably in the merge
			s.repairs.covered = true
			return nil, nil
		}
		return s.rescue(tally)
	}
	s.read(tally)
	if mine.Empty() {
		return nil, nil
	}
	// Most of a dead worker's tasks may be committed, so share out the others afresh, lest one worker get them all.
	mine = mine.Minus(s.committed).Union(s.snapshot().Share(doubt.Minus(s.committed)))
	if mine.Empty() {
		return nil, nil
	}
	if next, err := s.vet(mine[0], mine[len(mine)-1]); next != nil || err != nil {
		return next, err
	}
	s.job.log.Info("recovering tasks", "step", s.Job.Step, "tasks", mine.Len())
	s.add(mine, ledger.Recovered)
	return nil, nil
}

// rescue closes a stage whose last committer has not.
func (s *stage) rescue(tally *runtime.Tally) (*ledger.Job, error) {
	if next, err := s.refresh(); next != nil || err != nil {
		return next, err
	}
	if next, err := s.vet(ledger.MergeTask, 0); next != nil || err != nil {
		return next, err
	}
	if !s.repairs.suspect {
		if err := s.announce(ledger.MergeTask); err != nil {
			return nil, err
		}
	}
	next, err := s.close(tally)
	if err != nil && !errors.Is(err, ledger.ErrStale) {
		return s.mergeFailed(err, nil)
	}
	return next, err
}

// help gives an idle slot something of others' to do.
func (s *stage) help(snap *sched.Stage) {
	shunned := s.repairs.handedOver
	if tasks := snap.Steal().Minus(shunned); !tasks.Empty() {
		s.job.log.Info("taking over waiting tasks", "step", s.Job.Step, "tasks", tasks.Len())
		s.add(tasks, ledger.Stolen)
		signal(s.w.nudge)
	} else if task, ok := snap.Straggler(); ok && !shunned.Has(task) {
		s.job.log.Info("duplicating a straggler", "step", s.Job.Step, "task", task)
		s.add(span.One(task), ledger.Duplicate)
		signal(s.w.nudge)
	} else {
		s.fetchEarly(snap)
	}
}

// end stops the job at this stage.
func (s *stage) end(state ledger.State, failure *ledger.Failure) (*ledger.Job, error) {
	next, err := s.Ledger.End(s.ctx, s.Job, state, failure)
	if err != nil {
		return nil, err
	}
	s.job.ended = true
	return next, nil
}
