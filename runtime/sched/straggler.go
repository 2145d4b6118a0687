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
)

// runningTask is a running task as a heartbeat shows it.
type runningTask struct {
	Task int
	// Size weighs the rate, so that a large task is not taken for a slow one.
	Size, Progress, Seconds float64
}

// progress takes a task that reports none to be half done.
func (a runningTask) progress() float64 { return cmp.Or(a.Progress, 0.5) }

func (a runningTask) rate() float64 { return a.progress() * a.Size / a.Seconds }

// left estimates the seconds until the attempt ends.
func (a runningTask) left() float64 { return (1 - min(a.progress(), 0.95)) / a.progress() * a.Seconds }

// slowest is the choice of the LATE scheduler. It returns the slow attempts, the one that will end last first.
func slowest(running []runningTask) []runningTask {
	if len(running) == 0 {
		return nil
	}
	rates := make([]float64, len(running))
	for i, a := range running {
		rates[i] = a.rate()
	}
	slices.Sort(rates)
	threshold := rates[int(math.Ceil(slowQuantile*float64(len(rates))))-1]
	slow := slices.DeleteFunc(slices.Clone(running), func(a runningTask) bool { return a.rate() > threshold })
	slices.SortFunc(slow, func(a, b runningTask) int { return cmp.Or(cmp.Compare(b.left(), a.left()), a.Task-b.Task) })
	return slow
}

// copyPays is the MCP scheduler's test of whether a copy that takes backup seconds is worth a
// slot, when the fleet has load pending tasks for each free slot.
func copyPays(left, backup, load float64) bool { return left/backup > (1+2*load)/(1+load) }

// straggler returns a running task that this idle worker should duplicate.
func (s *snapshot) straggler() (int, bool) {
	peers := s.peers()
	c := s.costs(peers)
	runs := map[int]int{}
	copies, slots := 0, s.Self.Slots
	for _, p := range append(peers, peer{s.Self, &s.Own}) {
		for _, r := range p.Running {
			runs[r.Task]++
			if r.Kind == ledger.Duplicate {
				copies++
			}
		}
	}
	var running []runningTask
	var finished []span.Set
	for _, p := range peers {
		slots, finished = slots+p.Slots, append(finished, p.Done())
	}
	done := span.Union(append(finished, s.Own.Done()))
	for _, p := range peers {
		for _, r := range p.Running {
			if r.Task >= 0 && r.Task < s.Job.Tasks && r.Elapsed > 0 && !done.Has(r.Task) && runs[r.Task] == 1 {
				running = append(running, runningTask{Task: r.Task, Size: s.Weight(r.Task), Progress: r.Progress, Seconds: r.Elapsed.Seconds()})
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
	worth := slices.DeleteFunc(slowest(running), func(a runningTask) bool {
		backup := s.here(c, a.Task)
		// Early progress says little, and an attempt with none to show must first have outlasted a fresh one by half.
		return a.Seconds < max(margin, backup/2) || a.left()-backup < margin || !copyPays(a.left(), backup, load) ||
			a.Progress == 0 && a.Seconds < 1.5*backup
	})
	place, _ := s.rank(func(p peer) bool { return idle(p) && s.pace(p.Activity) <= slowWorker*c.run })
	if place >= len(worth) || copies+place >= max(1, int(copyShare*float64(slots))) {
		return 0, false
	}
	return worth[place].Task, true
}

// load returns the fleet's pending tasks, of all jobs, per free slot.
func (s *snapshot) load() float64 {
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
