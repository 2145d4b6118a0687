// Package sched owns the scheduler: pure functions from a snapshot of the
// tables and a worker to that worker's next work. Workers that see the same
// snapshot divide the work between them; where snapshots differ, some work is
// done twice or a moment later, and the result is the same.
package sched

import (
	"slices"
	"time"

	"github.com/whorl-mr/whorl/cache"
	"github.com/whorl-mr/whorl/internal/span"
	"github.com/whorl-mr/whorl/runtime/fleet"
	"github.com/whorl-mr/whorl/runtime/ledger"
)

// Stage is what one worker knows of a job's current stage.
type Stage struct {
	View *fleet.View
	Job  *ledger.Job
	// Self is the worker, and Own its part in the stage, both fresher than the view's.
	Self *fleet.Worker
	Own  fleet.Activity
	// Committed holds the tasks known to be committed.
	Committed span.Set
	// Holding is what the worker's cache has of the stage's splits.
	Holding cache.Holding
	Size    func(task int) int64
	// Waited is how long the worker has had room for a task of this stage and found none.
	Waited time.Duration
}

// peer is another live worker that reports on this very stage.
type peer struct {
	*fleet.Worker
	*fleet.Activity
}

func (s *Stage) peers() []peer {
	var peers []peer
	for _, w := range s.View.Workers {
		if a := w.Activity(s.Job.ID); a != nil && a.Stage == s.Job.Stage && !w.Dead && w.ID != s.Self.ID {
			peers = append(peers, peer{w, a})
		}
	}
	return peers
}

// Missing returns the tasks that no live worker has. Abandoned ones belonged to
// a worker that died or left. The others may yet be in the queue, or with a
// worker whose heartbeat does not show them yet.
func (s *Stage) Missing() (abandoned, unknown span.Set) {
	owners := s.Job.Owners()
	held := []span.Set{s.Committed, s.Own.Taken}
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
			if w.Draining {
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
	missing := span.Of(0, s.Job.Tasks).Minus(span.Union(held))
	abandoned = missing.Intersect(span.Union(orphaned))
	return abandoned, missing.Minus(abandoned)
}

// HeardSince reports whether every other punctual worker that can run the job
// has written a heartbeat after t, and so has listed whatever it took before then.
func (s *Stage) HeardSince(t time.Time) bool {
	return !slices.ContainsFunc(s.View.Workers, func(w *fleet.Worker) bool {
		return !s.View.Late(w) && w.ID != s.Self.ID && w.Refusal(&s.Job.Header) == "" && !s.View.Now.Add(-w.Age).After(t)
	})
}

// Listed reports whether the view shows this worker as hungry for this stage.
func (s *Stage) Listed() bool {
	if w := s.View.Worker(s.Self.ID); w != nil {
		a := w.Activity(s.Job.ID)
		return a != nil && a.Stage == s.Job.Stage && a.Hungry
	}
	return false
}

// Share returns this worker's part of tasks that all hungry workers see
// missing. The parts move on every other heartbeat, in case a worker leaves its part lying.
func (s *Stage) Share(tasks span.Set) span.Set {
	turn := int(max(s.View.Now.Sub(s.Job.Changed), 0) / (2 * s.View.Period()))
	place, of := s.rank(func(p peer) bool { return p.Hungry })
	return tasks.Share((place+of-turn%of)%of, of)
}

// rank returns this worker's place among itself and the peers that pass a test, and their number.
func (s *Stage) rank(among func(peer) bool) (place, of int) {
	for _, p := range s.peers() {
		if !p.Draining && !s.View.Late(p.Worker) && among(p) {
			if of++; p.ID < s.Self.ID {
				place++
			}
		}
	}
	return place, of + 1
}

// Taken returns the tasks that other workers have stolen.
func (s *Stage) Taken() span.Set {
	var stolen []span.Set
	for _, p := range s.peers() {
		stolen = append(stolen, p.Stolen)
	}
	return span.Union(stolen).Minus(s.Own.Stolen)
}

// Moved reports whether some worker has reached a later stage of the job.
func Moved(view *fleet.View, job *ledger.Job) bool {
	return slices.ContainsFunc(view.Workers, func(w *fleet.Worker) bool {
		a := w.Activity(job.ID)
		return a != nil && a.Stage > job.Stage && !w.Dead
	})
}
