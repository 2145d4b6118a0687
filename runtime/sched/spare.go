package sched

import (
	"cmp"
	"math"
	"slices"
	"time"

	"github.com/whorl-mr/whorl/runtime/fleet"
	"github.com/whorl-mr/whorl/runtime/ledger"
)

// Every worker in a stage reads the job row, and the store limits those reads. So in a very large fleet a short
// stage is faster if some workers stay out of it. The closer chooses how many, and the spare ones only
// look at the row now and then. They join a stage that lasts, since then its tasks are long or its workers gone.

const (
	// alwaysUseful workers may always take part. Each one more adds about workerCost seconds to a stage:
	// four requests to a partition that serves 2,000 a second.
	alwaysUseful = 256
	workerCost   = 0.002
	// spareFor is how long a spare worker leaves between two reads of the job row, and how old a stage is when it joins.
	spareFor = 5 * time.Second
	// cachedPerByte is the memory that is allowed for caching one byte of input.
	cachedPerByte = 4
)

// cutoff returns the highest draw of the members that together run a stage soonest, or 0 if that takes them all.
// Deadlines and budgets choose their own workers.
func cutoff(members []member, last, next *ledger.Job) uint64 {
	if len(members) <= alwaysUseful || next.Tasks == 1 || next.Planned() {
		return 0
	}
	members = slices.SortedFunc(slices.Values(members), func(a, b member) int { return cmp.Compare(next.Draw(a.id), next.Draw(b.id)) })
	var paces []float64
	present := 0
	for _, m := range members {
		paces = append(paces, m.seconds.pace)
		if !last.LeavesOut(m.id) {
			present++
		}
	}
	pace := median(paces)
	best, bestTime, slots, memory := len(members), math.Inf(1), 0, int64(0)
	for i, m := range members {
		workers := i + 1
		slots, memory = slots+m.slots, memory+m.memory
		took := math.Ceil(float64(next.Tasks)/float64(slots))*pace + float64(workers)*workerCost
		if workers == present { // any other number moves splits
			took /= worthMoving
		}
		if workers >= alwaysUseful && (next.Data == "" || memory >= cachedPerByte*next.Bytes) && took < bestTime {
			best, bestTime = workers, took
		}
	}
	if best == len(members) {
		return 0
	}
	return next.Draw(members[best-1].id)
}

// isSpare reports whether the worker stays out of a job's current stage, as far as it knows.
func (s *Scheduler) isSpare(j *job) bool {
	return j.stage == nil && j.row.LeavesOut(s.self.ID) && j.currentAt.Add(s.skew).Sub(j.row.Changed) < spareFor
}

// takingPart returns the workers that can run a job's current stage, less the spare ones.
func takingPart(view *fleet.View, row *ledger.Job) []*fleet.Worker {
	return slices.DeleteFunc(view.Able(&row.Header), func(w *fleet.Worker) bool { return row.LeavesOut(w.ID) })
}
