package sched

import (
	"cmp"
	"slices"

	"github.com/whorl-mr/whorl/cache"
	"github.com/whorl-mr/whorl/internal/storage"
	"github.com/whorl-mr/whorl/runtime/fleet"
	"github.com/whorl-mr/whorl/runtime/ledger"
)

// Members returns the workers that may be given claims on a job's next stage,
// sorted by id. Those who have just worked count even if the view is too old to show them,
// and the others only if their heartbeat is on time, lest an old view hand splits to the dead.
func Members(view *fleet.View, job *ledger.Job, work []ledger.Work) []cache.Member {
	if job.Data != "" && ConfigOf(view).Locality == 0 {
		return nil
	}
	leaving := map[string]bool{}
	var members []cache.Member
	for _, w := range work {
		if leaving[w.Worker] = w.Leaving; !w.Leaving && w.Slots > 0 && view.Worker(w.Worker) == nil {
			members = append(members, cache.Member{ID: w.Worker, Slots: w.Slots})
		}
	}
	for _, w := range view.Able(&job.Header) {
		left, worked := leaving[w.ID]
		left = left || !worked && view.Late(w)
		if a := w.Activity(job.ID); !left && (!job.Planned() || a == nil && worked || a != nil && !a.Resting) {
			members = append(members, cache.Member{ID: w.ID, Slots: w.Slots})
		}
	}
	slices.SortFunc(members, func(a, b cache.Member) int { return cmp.Compare(a.ID, b.ID) })
	return members
}

// Lanes returns how many messages a stage begins with. Jobs that share the queue together keep it
// shallow enough for one look to show all of them, so that a huge job cannot hide a small one.
func Lanes(view *fleet.View, job *ledger.Job, members int) int {
	lanes := max(members, len(view.Able(&job.Header)))
	if len(view.Jobs) > 1 {
		return min(lanes, max(storage.MaxReceive*3/4/len(view.Jobs), 1))
	}
	return lanes
}

// Helping returns the most tasks of a run that one worker should divide between itself and the queue.
func (s *Stage) Helping() int {
	if workers := len(s.View.Able(&s.Job.Header)); len(s.View.Jobs) > 1 && workers > 0 {
		return max(2*((s.Job.Tasks+workers-1)/workers), s.Self.Slots)
	}
	return s.Job.Tasks
}

// maxDemand bounds the tokens on the demand queue.
const maxDemand = 1000

// Demand returns how many workers the live jobs could keep busy: at least one
// while there is a job. It grows to at most four times the present fleet at a
// step, so that a short job does not call up machines that it will never use.
func Demand(view *fleet.View) int {
	if len(view.Jobs) == 0 {
		return 0
	}
	workers, slots := 0, 0
	for _, w := range view.Workers {
		if !w.Dead {
			if slots += w.Slots; w.Parent == "" { // a child is on its host's machine
				workers++
			}
		}
	}
	d := NewDivision(view, ConfigOf(view))
	tasks, crews := 0, 0
	for _, j := range d.jobs {
		switch {
		case j.waiting != "":
		case j.Planned() && j.crew > 0 && !j.pressed:
			crews += j.crew
		default:
			tasks += max(j.width, 1)
		}
	}
	wanted := crews + (tasks*workers+slots-1)/max(slots, 1)
	return max(min(wanted, 4*workers, maxDemand), 1)
}

// Keeper reports whether a worker is the one that keeps the demand queue: the first live one.
func Keeper(view *fleet.View, id string) bool {
	i := slices.IndexFunc(view.Workers, func(w *fleet.Worker) bool { return !w.Dead && !w.Draining })
	return i >= 0 && view.Workers[i].ID == id
}
