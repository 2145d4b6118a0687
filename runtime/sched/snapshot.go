package sched

import (
	"cmp"
	"time"

	"github.com/whorl-mr/whorl/cache"
	"github.com/whorl-mr/whorl/runtime/fleet"
	"github.com/whorl-mr/whorl/runtime/ledger"
	"github.com/whorl-mr/whorl/runtime/policy"
)

// snapshot is what one worker knows of a stage, in the form in which it knows of other workers.
type snapshot struct {
	View   *fleet.View
	Config *policy.Config
	Job    *ledger.Job
	// Self is the worker, and Own its part in the stage, both fresher than the view's.
	Self *fleet.Worker
	Own  fleet.Activity
	// Holding is what the worker's cache has of the stage's splits.
	Holding cache.Holding
	Weight  func(task int) float64
	// Waited is how long the worker has had room for a task of this stage and found none.
	Waited time.Duration
}

func (s *Scheduler) snapshot(st *stage) *snapshot {
	return &snapshot{
		View: s.view, Config: s.config, Job: st.row, Self: &s.self, Own: s.activity(st.job),
		Holding: s.holding(st.row.Data), Weight: st.weight, Waited: s.now.Sub(cmp.Or(st.wantedSince, s.now)),
	}
}

// peer is another live worker that reports on this very stage.
type peer struct {
	*fleet.Worker
	*fleet.Activity
}

func (s *snapshot) peers() []peer {
	var peers []peer
	for _, w := range s.View.Workers {
		if a := w.Activity(s.Job.ID); a != nil && a.Stage == s.Job.Stage && !w.Dead && w.ID != s.Self.ID {
			peers = append(peers, peer{w, a})
		}
	}
	return peers
}

// pace returns the seconds that a task of mean size takes a worker, or 0 if that is not known.
func (s *snapshot) pace(a *fleet.Activity) float64 { return a.Speed.Steps[s.Job.Step].Seconds }

// rank returns this worker's place among itself and the peers that pass a test, and their number.
func (s *snapshot) rank(among func(peer) bool) (place, of int) {
	for _, p := range s.peers() {
		if p.Draining || s.View.Overdue(p.Worker) || !among(p) {
			continue
		}
		of++
		if p.ID < s.Self.ID {
			place++
		}
	}
	return place, of + 1
}

func idle(p peer) bool { return p.WantsTasks && p.Busy < p.Slots }

// slowWorker is the pace, relative to the median, at which a worker helps no other.
const slowWorker = 2

// costs is the seconds that this worker is expected to take to run, and to load, a task of mean size.
type costs struct {
	run, load float64
	// slow says that the worker is far slower than its peers.
	slow bool
}

func (s *snapshot) costs(peers []peer) costs {
	own := s.pace(&s.Own)
	runs, loads := []float64{own}, []float64{s.Own.Speed.Load}
	for _, p := range peers {
		runs, loads = append(runs, s.pace(p.Activity)), append(loads, p.Speed.Load)
	}
	usual := median(runs)
	c := costs{run: cmp.Or(own, usual), slow: own > slowWorker*usual}
	if s.Job.Data != "" {
		c.load = cmp.Or(s.Own.Speed.Load, median(loads))
	}
	return c
}

// here returns the seconds that a task would take on this worker.
func (s *snapshot) here(c costs, task int) float64 {
	if s.Holding.Memory.Has(task) {
		return s.Weight(task) * c.run
	}
	return s.Weight(task) * (c.run + c.load)
}
