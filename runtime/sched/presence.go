package sched

import (
	"cmp"
	"errors"
	"slices"
	"time"

	"github.com/whorl-mr/whorl/runtime/fleet"
	"github.com/whorl-mr/whorl/runtime/ledger"
)

// ErrUnfit is the cause of a worker's exit when the fault lies with it, and not with a job.
var ErrUnfit = errors.New("this worker fails what others can run, and has taken itself out")

const (
	// drainLimit is how long running tasks may go on once a drain begins.
	drainLimit = 20 * time.Second
	// demandRefresh is how often the demand queue is checked although the wanted number is unchanged.
	demandRefresh = 30 * time.Second
	// refusedFor is how long a job that every worker refuses still calls for one.
	refusedFor = 5 * time.Minute
	// maxDemand bounds the tokens on the demand queue.
	maxDemand = 1000
)

// presence is a worker's place in the fleet, from its first heartbeat to its exit.
type presence struct {
	// beatAt and lookAt are when to write the heartbeat and to read the fleet. The two never wait for each other.
	beatAt, lookAt   time.Time
	beating, looking bool
	beatSent         time.Time
	beats            fleet.Beats
	// cutOffUntil is when the last heartbeat landed that took longer than a lease.
	cutOffUntil time.Time
	// neededAt is when a job last had a use for the worker. It is zero until the first view.
	neededAt time.Time
	// demand is what the worker last asked of autoscalers, at demandAt.
	demand   int
	demandAt time.Time
	// unattended holds, for each listed job that no worker has joined, since when the leader has not checked it.
	unattended map[listing]time.Time
	checkedAt  time.Time
	// blamed counts the tasks that failed here and then succeeded elsewhere, since the last success here.
	blamed     int
	drainEnds  time.Time
	drainCause error
	exited     bool
}

// listing tells one listing of a job from the next.
type listing struct {
	nonce string
	epoch int
}

// keepPresence ends the worker if it is done, and else keeps its heartbeat and its view fresh.
func (s *Scheduler) keepPresence() {
	if s.self.Draining && (len(s.jobs) == 0 || s.reached(s.drainEnds)) {
		s.exit(s.drainCause)
	}
	if s.exited {
		return
	}
	if !s.beating && !s.now.Before(s.beatAt) {
		s.beating, s.beatSent, s.beatAt = true, s.now, s.now.Add(s.view.Period())
		s.do(Beat{s.Heartbeat()})
	}
	if !s.looking && s.reached(s.lookAt) {
		s.looking, s.lookAt = true, time.Time{}
		s.do(Look{s.beats})
	}
}

// beatNow is for news that other workers should not wait a second for.
func (s *Scheduler) beatNow() { s.beatAt = s.now }

// Heartbeat returns what the worker says of itself, as of the last event.
func (s *Scheduler) Heartbeat() *fleet.Worker {
	self := s.self
	self.Cached, self.Sent = s.cachedBytes(), s.now
	for _, j := range s.jobs {
		if j.row != nil {
			self.Jobs = append(self.Jobs, s.activity(j))
		}
	}
	return &self
}

// wasCutOff reports whether the store has been out of reach at some time since then.
func (s *Scheduler) wasCutOff(since time.Time) bool {
	return s.beating && s.now.Sub(s.beatSent) > fleet.Lease || s.cutOffUntil.After(since)
}

func (e Beaten) apply(s *Scheduler) {
	if s.now.Sub(s.beatSent) > fleet.Lease {
		s.cutOffUntil = s.now
	}
	s.beating = false
	if e.Err != nil {
		s.cannotReachFleet(e.Err)
		return
	}
	s.beats, s.lookAt = s.beats.Next(s.beatSent, s.now, s.view), s.now
}

func (s *Scheduler) cannotReachFleet(err error) {
	if s.neededAt.IsZero() || s.self.Only != "" {
		s.exit(err)
	} else {
		s.warn("cannot reach the fleet's table", "error", err)
	}
}

func (e Viewed) apply(s *Scheduler) {
	s.looking = false
	if e.Err != nil {
		s.cannotReachFleet(e.Err)
		return
	}
	if e.Binary != "" && s.self.Binary == "" {
		s.self.Binary = e.Binary
		s.beatNow()
	}
	s.skew = e.Skew
	s.adopt(e.View)
	s.reviewJobs()
	s.sharePrograms()
	if s.view.Leads(s.self.ID) {
		s.keepDemand()
		s.checkUnattended()
	}
	if s.neededAt.IsZero() || slices.ContainsFunc(s.jobs, (*job).needsWorker) {
		s.neededAt = s.now
	}
	switch halfway := s.beatSent.Add(s.view.Period() / 2); {
	case s.cfg.IdleExit > 0 && s.now.Sub(s.neededAt) >= s.cfg.IdleExit:
		s.info("idle; exiting", "for", s.cfg.IdleExit)
		s.exit(nil)
	case len(s.jobs) > 0:
	case s.self.Only != "" && s.division.Waiting(s.self.Only) == "":
		s.exit(nil)
	case s.now.Before(halfway) && s.lookAt.IsZero() && s.polls.TokensAt(s.now) >= pollBurst-1:
		// An idle worker has no polls to make, so it looks for jobs twice as often. It saves a burst for its next job.
		s.polls.ReserveN(s.now, 1)
		s.lookAt = halfway
	}
}

// keepDemand holds the demand queue at the number of workers wanted.
func (s *Scheduler) keepDemand() {
	wanted := s.division.demand()
	if s.cfg.Local || wanted == s.demand && s.now.Sub(s.demandAt) < demandRefresh {
		return
	}
	s.demand, s.demandAt = wanted, s.now
	s.polls.ReserveN(s.now, 3) // about what it takes
	s.do(SetDemand{wanted, wanted == 0 && len(s.view.Jobs) > 0})
}

// demand returns how many workers the live jobs could keep busy: at least one
// while there is a job. It grows to at most four times the present fleet at a
// step, so that a short job does not call up machines that it will never use.
func (d *Division) demand() int {
	tasks, chosen, least := 0, 0, 0
	for _, j := range d.jobs {
		if d.isRefused(j) {
			continue
		}
		least = 1
		switch {
		case j.waiting != "":
		case j.Planned() && j.workers > 0 && !j.wantsWorkers:
			chosen += j.workers
		default:
			tasks += max(j.width, 1)
		}
	}
	wanted := chosen + (tasks*d.workers+d.slots-1)/max(d.slots, 1)
	return max(min(wanted, 4*d.workers, maxDemand), least)
}

// isRefused reports whether a standing worker has refused a job for refusedFor, and no other takes it.
// More machines like that one would not help.
func (d *Division) isRefused(j *jobState) bool {
	since := d.view.Now.Add(-refusedFor)
	return !j.begun && j.Submitted.Before(since) && len(d.view.Able(&j.Header)) == 0 &&
		slices.ContainsFunc(d.view.Workers, func(w *fleet.Worker) bool {
			return !w.Dead && w.Only == "" && w.Started.Before(since) && w.Refusal(&j.Header) != ""
		})
}

// checkUnattended has the listed jobs that no worker attends to read in turn, one each lease.
// Whoever ended such a job may have died before retiring it, and its listing would keep calling for workers.
func (s *Scheduler) checkUnattended() {
	since, oldest := map[listing]time.Time{}, s.now.Add(-fleet.Lease)
	var next *ledger.Live
	for i, live := range s.view.Jobs {
		if s.division.jobs[live.ID].begun {
			continue
		}
		key := listing{live.Nonce, live.Epoch}
		since[key] = cmp.Or(s.unattended[key], s.now)
		if since[key].Before(oldest) {
			next, oldest = &s.view.Jobs[i], since[key]
		}
	}
	s.unattended = since
	if next != nil && s.now.Sub(s.checkedAt) >= fleet.Lease {
		since[listing{next.Nonce, next.Epoch}], s.checkedAt = s.now, s.now
		s.polls.ReserveN(s.now, 1)
		s.do(RetireIfEnded{*next})
	}
}

func (Drain) apply(s *Scheduler) { s.drain(nil) }

// drain makes the worker take nothing new. It leaves each job once its tasks there are committed or handed back.
func (s *Scheduler) drain(cause error) {
	if s.self.Draining {
		return
	}
	s.self.Draining, s.drainEnds, s.drainCause = true, s.now.Add(drainLimit), cause
	s.info("draining", "running", s.self.Busy)
	s.beatNow()
}

func (s *Scheduler) exit(err error) {
	if !s.exited {
		s.exited = true
		s.do(Exit{err})
	}
}
