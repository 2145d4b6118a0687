package sched

import (
	"cmp"
	"math"
	"math/bits"
	"slices"

	"github.com/whorl-mr/whorl/cache"
	"github.com/whorl-mr/whorl/internal/span"
	"github.com/whorl-mr/whorl/internal/storage"
	"github.com/whorl-mr/whorl/runtime/fleet"
	"github.com/whorl-mr/whorl/runtime/ledger"
)

// A task comes to a worker in one of these ways. A job's history names the last two ways by their Kind.
//
//   - Claimed: the worker has its split cached, so the closer of the last stage wrote that into the job row. See Place,
//     and claims.go for how the claims are shared out.
//   - Given directly: it is the only task, and the worker closed the last stage; or the worker has prefetched its input.
//   - As the planning of a new job, by a rule that all workers apply alike. See plans.
//   - From the queue: the closer sends all other tasks there, and a worker with a free slot takes a run. See keep.
//   - Stolen from a worker on which it waited, or duplicated beside a straggler. See help, steal.go and straggler.go.
//   - Recovered from a worker that died or left, in recover.go, or retried after an error, in failure.go.

const (
	// maxClaims is the most cached datasets on which a job keeps claims.
	maxClaims = 4
	// A pace within evenBand of the median is noise, and so is all in a stage of under measurable seconds.
	evenBand   = 1.25
	measurable = 0.02
)

// Closer is what the worker that closes a stage knows beside the job's rows.
type Closer struct {
	ID                      string
	View                    *fleet.View
	Speed                   fleet.Speed
	Leaving, MissesDeadline bool
	// NoClaims says that the fleet is set to let any worker run any task.
	NoClaims bool
}

// Placement gives out the tasks of the stage that follows a merge.
type Placement struct {
	// Table names the data whose rows of the cache table Apply needs, or is empty if it needs none.
	Table string
	// Workers is how many may be given tasks, and Lanes how many messages the queued tasks are sent in.
	Workers, Lanes int

	closer  Closer
	next    *ledger.Job
	members []member
	claims  *renewal
}

// Place begins to place the tasks of next, which follows the stage that last names and work went into.
// Prefetched says that workers may have fetched next's input early.
func Place(c Closer, last, next *ledger.Job, work []ledger.Work, prefetched bool) *Placement {
	p := &Placement{closer: c, next: next, members: c.members(next, work)}
	next.Cutoff = cutoff(p.members, last, next)
	p.members = slices.DeleteFunc(p.members, func(m member) bool { return next.LeavesOut(m.id) })
	compare(p.members, next.Tasks)
	p.Workers, p.Lanes = len(p.members), max(len(p.members), len(takingPart(c.View, next)))
	// Jobs that share the queue keep it shallow enough for one read to show them all, so that a huge job cannot hide a small one.
	if jobs := len(c.View.Jobs); jobs > 1 {
		p.Lanes = min(p.Lanes, max(storage.MaxReceive*3/4/jobs, 1))
	}
	if claims, ok := next.Claims[last.Data]; ok {
		claims.Age++
		if slices.ContainsFunc(work, func(w ledger.Work) bool { return w.Misses+w.DiskHits > 0 }) {
			claims.Age = 0
		}
		next.Claims[last.Data] = claims
	}
	switch {
	case next.Data != "":
		p.claims = renew(next.Claims[next.Data], next.Tasks, p.members, next.ResultBytes[next.Step] > 0)
		if p.claims.mayMove() {
			p.Table = next.Data
		}
	case prefetched && next.Reduce && len(p.members) > 1:
		p.Table = last.EarlyData()
	}
	return p
}

// Apply writes into the next row which tasks skip the queue. Held is the rows that Table names, by worker.
func (p *Placement) Apply(held map[string]cache.Holding) {
	next := p.next
	if p.claims != nil {
		if p.Table != "" {
			p.claims.move(held)
		}
		if _, known := next.Claims[next.Data]; next.Claims == nil || !known && len(next.Claims) >= maxClaims {
			next.Claims = map[string]ledger.Claims{} // the cache table restores any that are still wanted
		}
		next.Claims[next.Data] = p.claims.Claims
	} else if p.Table != "" {
		free := span.Of(0, next.Tasks)
		next.Direct = map[string]span.Set{}
		for _, m := range p.members {
			if take := free.Intersect(held[m.id].Disk); !take.Empty() {
				next.Direct[m.id], free = take, free.Minus(take)
			}
		}
	}
	closerStays := slices.ContainsFunc(p.members, func(m member) bool { return m.id == p.closer.ID })
	if next.Tasks == 1 && closerStays && len(next.Owners()) == 0 {
		next.Direct = map[string]span.Set{p.closer.ID: span.One(0)}
	}
}

// member is a worker that may be given tasks.
type member struct {
	id     string
	slots  int
	memory int64
	// seconds is what its heartbeat reports. compare turns that into the timing that claims go by, in multiples of the median task.
	seconds timing
	timing
}

// timing is a worker's time to run a task, its time to load a split, and how late its commits arrive. Each is 0 if unknown.
type timing struct{ pace, load, delay float64 }

// members returns those for a stage, sorted by id. Workers that have just committed count even if the view is too
// old to show them. The others count only if their heartbeat is on time, lest an old view hand splits to the dead.
func (c Closer) members(next *ledger.Job, work []ledger.Work) []member {
	if next.Data != "" && c.NoClaims {
		return nil
	}
	worked, leaving := map[string]bool{}, map[string]bool{c.ID: c.Leaving}
	var members []member
	for _, w := range work {
		worked[w.Worker], leaving[w.Worker] = true, leaving[w.Worker] || w.Leaving
		if !leaving[w.Worker] && w.Slots > 0 && c.View.Worker(w.Worker) == nil {
			members = append(members, member{id: w.Worker, slots: w.Slots})
		}
	}
	for _, w := range c.View.Able(&next.Header) {
		a := cmp.Or(w.Activity(next.ID), &fleet.Activity{Unneeded: next.Planned() && !worked[w.ID]})
		if leaving[w.ID] || !worked[w.ID] && c.View.Overdue(w) || a.Unneeded || a.TooSmall && next.Data != "" || w.Memory < next.Memory {
			continue
		}
		m, speed := member{id: w.ID, slots: w.Slots, memory: w.Memory}, a.Speed
		if w.ID == c.ID {
			speed = c.Speed
		}
		if !speed.Old {
			m.seconds = timing{speed.Steps[next.Step].Seconds, speed.Load, speed.Delay}
		}
		members = append(members, m)
	}
	slices.SortFunc(members, func(a, b member) int { return cmp.Compare(a.id, b.id) })
	return members
}

// compare turns the members' seconds into multiples of the median task, and drops the differences that are noise.
func compare(members []member, tasks int) {
	var paces, loads, delays []float64
	slots := 0
	for _, m := range members {
		paces, loads, delays = append(paces, m.seconds.pace), append(loads, m.seconds.load), append(delays, m.seconds.delay)
		slots += m.slots
	}
	pace, load, delay := median(paces), median(loads), median(delays)
	waves := math.Ceil(float64(tasks) / float64(slots))
	usual := pace*waves + delay
	for i, m := range members {
		own, relative := m.seconds, timing{pace: 1}
		if pace > 0 {
			relative.load = cmp.Or(own.load, load) / pace
		}
		if own.pace > 0 && max(own.pace, pace)*waves >= measurable && (own.pace > evenBand*pace || own.pace < pace/evenBand) {
			relative.pace = own.pace / pace
		}
		if pace > 0 && own.delay-delay > max(usual/2, measurable) {
			relative.delay = (own.delay - delay) / pace
		}
		members[i].timing = relative
	}
}

// plans reports whether this worker runs the first task of a new job. One worker is drawn from
// all that can, and one from those with a free slot, so that a job needs no message to start.
// For a job with a deadline or a budget, cheaper workers come first.
func (s *Scheduler) plans(row *ledger.Job) bool {
	comesFirst := func(w *fleet.Worker) bool {
		if price, own := w.SlotHour(s.config.Rates), s.self.SlotHour(s.config.Rates); row.Planned() && price != own {
			return price < own
		}
		return row.Draw(w.ID) < row.Draw(s.self.ID)
	}
	amongAll, amongFree := true, s.self.Busy < s.self.Slots
	for _, w := range s.view.Able(&row.Header) {
		if !s.view.Overdue(w) && comesFirst(w) {
			amongAll, amongFree = false, amongFree && w.Busy >= w.Slots
		}
	}
	return amongAll || amongFree || s.self.Only != ""
}

// keep returns the front of a run from the queue, which this worker runs. That is about half, cut where the
// fold tree is, so that runs shrink as a stage nears its end. A slow worker keeps only a task for each slot.
// Of splits to be cached, a worker first keeps its whole share: its claims are then one range, and its commits a few nodes.
func (s *snapshot) keep(run span.Set) span.Set {
	slots, most := s.Self.Slots, run.Len()
	if s.costs(s.peers()).slow {
		return run.Slice(0, slots)
	}
	if s.Job.Data != "" && s.Job.Workers > 1 && s.Own.Taken.Empty() && len(s.View.Jobs) == 1 {
		all := 0
		for _, w := range takingPart(s.View, s.Job) {
			all += w.Slots
		}
		return run.Slice(0, max(s.Job.Tasks*slots/max(all, slots)+1, slots))
	}
	// Where jobs share the queue, a run may be meant for many workers.
	if workers := len(takingPart(s.View, s.Job)); len(s.View.Jobs) > 1 && workers > 0 {
		most = min(most, max(2*((s.Job.Tasks+workers-1)/workers), slots))
	}
	n := max((most+1)/2, slots)
	keep := run.Slice(0, n)
	if n < most && len(keep) == 2 {
		unit := 1 << (bits.Len(uint(n)) - 1)
		if aligned := keep[1] / unit * unit; aligned-keep[0] >= max(slots, n/2) {
			return span.Of(keep[0], aligned)
		}
	}
	return keep
}

// help gives an idle slot something of others' to do.
func (s *Scheduler) help(st *stage, snap *snapshot) {
	const free = unknown | elsewhere
	if tasks := snap.steal().Intersect(st.with(free)); !tasks.Empty() {
		s.info("taking over waiting tasks", "job", st.row.ID, "step", st.row.Step, "tasks", tasks.Len())
		st.add(tasks, free, ledger.Stolen)
		s.beatNow()
	} else if task, ok := snap.straggler(); ok && st.with(free).Has(task) {
		s.info("duplicating a straggler", "job", st.row.ID, "step", st.row.Step, "task", task)
		st.add(span.One(task), free, ledger.Duplicate)
		s.beatNow()
	} else {
		s.prefetch(st)
	}
}
