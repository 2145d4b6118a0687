package sched

import (
	"cmp"
	"math"
	"slices"

	"github.com/whorl-mr/whorl/internal/span"
	"github.com/whorl-mr/whorl/runtime/ledger"
)

const (
	// margin is the least gain, in seconds, worth acting on, given that heartbeats are up to that old.
	margin = 1.0
	// slowQuantile is LATE's: a task is slow if its rate is among this lowest part.
	slowQuantile = 0.25
	// copyShare caps the duplicates at this part of the job's slots.
	copyShare = 0.1
	// slowWorker is the pace, relative to the median, at which a worker helps nobody.
	slowWorker = 2
)

// Attempt is a running task as a heartbeat shows it.
type Attempt struct {
	Task int
	// Size weighs the rate, so that a large task is not taken for a slow one.
	Size, Progress, Seconds float64
}

// progress takes a task that reports none to be half done.
func (a Attempt) progress() float64 { return cmp.Or(a.Progress, 0.5) }

func (a Attempt) rate() float64 { return a.progress() * a.Size / a.Seconds }

// Left estimates the seconds until the attempt ends.
func (a Attempt) Left() float64 { return (1 - min(a.progress(), 0.95)) / a.progress() * a.Seconds }

// Late returns the slow attempts, the one that will end last first.
func Late(running []Attempt) []Attempt {
	if len(running) == 0 {
		return nil
	}
	rates := make([]float64, len(running))
	for i, a := range running {
		rates[i] = a.rate()
	}
	slices.Sort(rates)
	threshold := rates[int(math.Ceil(slowQuantile*float64(len(rates))))-1]
	slow := slices.DeleteFunc(slices.Clone(running), func(a Attempt) bool { return a.rate() > threshold })
	slices.SortFunc(slow, func(a, b Attempt) int { return cmp.Or(cmp.Compare(b.Left(), a.Left()), a.Task-b.Task) })
	return slow
}

// Pays is MCP's test of whether a copy that takes backup seconds is worth a
// slot, when the fleet has load pending tasks for each free slot.
func Pays(left, backup, load float64) bool { return left/backup > (1+2*load)/(1+load) }

// Smooth is MCP's moving average of a speed or pace, which is 0 before its first sample.
func Smooth(previous, sample float64) float64 { return 0.2*sample + 0.8*cmp.Or(previous, sample) }

func median(xs []float64) float64 {
	if xs = slices.DeleteFunc(xs, func(x float64) bool { return x == 0 }); len(xs) == 0 {
		return 0
	}
	slices.Sort(xs)
	return xs[(len(xs)-1)/2]
}

// costs is the seconds that a unit of a task's size is expected to take on this worker.
type costs struct {
	run, load float64
	// slow says that the worker is far slower than its peers.
	slow bool
}

func (s *Stage) costs(peers []peer) costs {
	runs, loads := []float64{s.Own.Pace}, []float64{s.Own.LoadPace}
	for _, p := range peers {
		runs, loads = append(runs, p.Pace), append(loads, p.LoadPace)
	}
	usual := median(runs)
	return costs{cmp.Or(s.Own.Pace, usual), cmp.Or(s.Own.LoadPace, median(loads)), s.Own.Pace > slowWorker*usual}
}

// Slow reports whether the worker is far slower than its peers, and so should take little at a time.
func (s *Stage) Slow() bool { return s.costs(s.peers()).slow }

// here returns the seconds that a task would take on this worker.
func (s *Stage) here(c costs, task int) float64 {
	if s.Holding.Memory.Has(task) {
		return float64(s.Size(task)) * c.run
	}
	return float64(s.Size(task)) * (c.run + c.load)
}

func idle(p peer) bool { return p.Hungry && p.Busy < p.Slots }

// Straggler returns a running task that this idle worker should duplicate.
func (s *Stage) Straggler() (int, bool) {
	peers := s.peers()
	c := s.costs(peers)
	runs := map[int]int{}
	copies, slots := 0, s.Self.Slots
	for _, p := range append(peers, peer{s.Self, &s.Own}) {
		for _, r := range p.Running {
			if runs[r.Task]++; r.Kind == ledger.Duplicate {
				copies++
			}
		}
	}
	var running []Attempt
	var finished []span.Set
	for _, p := range peers {
		slots, finished = slots+p.Slots, append(finished, p.Done())
	}
	done := span.Union(append(finished, s.Committed, s.Own.Done()))
	for _, p := range peers {
		for _, r := range p.Running {
			if r.Task >= 0 && r.Task < s.Job.Tasks && r.Elapsed > 0 && !done.Has(r.Task) && runs[r.Task] == 1 {
				running = append(running, Attempt{Task: r.Task, Size: float64(s.Size(r.Task)), Progress: r.Progress, Seconds: r.Elapsed.Seconds()})
			}
		}
	}
	if c.run == 0 { // nothing has finished: go by those that report progress
		var paces []float64
		for _, a := range running {
			if a.Progress > 0 {
				paces = append(paces, 1/a.rate())
			}
		}
		c.run, c.load = median(paces), 0
	}
	if c.slow || c.run == 0 {
		return 0, false
	}
	load := s.load()
	worth := slices.DeleteFunc(Late(running), func(a Attempt) bool {
		backup := s.here(c, a.Task)
		// Early progress says little, and an attempt with none to show must first have outlasted a fresh one by half.
		return a.Seconds < max(margin, backup/2) || a.Left()-backup < margin || !Pays(a.Left(), backup, load) ||
			a.Progress == 0 && a.Seconds < 1.5*backup
	})
	place, _ := s.rank(func(p peer) bool { return idle(p) && p.Pace <= slowWorker*c.run })
	if place >= len(worth) || copies+place >= max(1, int(copyShare*float64(slots))) {
		return 0, false
	}
	return worth[place].Task, true
}

// load returns the fleet's pending tasks, of all jobs, per free slot.
func (s *Stage) load() float64 {
	pending, free := 0, 0
	for _, w := range s.View.Workers {
		if !w.Dead {
			free += max(w.Slots-w.Busy, 0)
			for _, a := range w.Jobs {
				pending += a.Pending.Len()
			}
		}
	}
	return float64(pending) / float64(max(free, 1))
}
