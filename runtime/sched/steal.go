package sched

import (
	"cmp"
	"math"
	"slices"

	"github.com/whorl-mr/whorl/internal/span"
	"github.com/whorl-mr/whorl/runtime/policy"
)

// backlog is the tasks that wait on another worker.
type backlog struct {
	tasks span.Set
	// each is the seconds by which one task lengthens it, and total when its last task would end.
	each, total float64
	// pace is that worker's seconds for a task of mean size.
	pace float64
}

// steal returns tasks that wait on another worker and that this idle one would
// finish sooner, loading included. So a task stays where its split is unless
// waiting for that worker costs more than loading it here.
func (s *snapshot) steal() span.Set {
	peers := s.peers()
	c := s.costs(peers)
	gone := s.Own.Taken
	for _, p := range peers {
		if !s.parked(p) { // two parked workers that stole one task would each keep it for ever
			gone = gone.Union(p.Stolen.Minus(s.Own.Stolen))
		}
	}
	var backlogs []backlog
	waiting := 0
	for _, p := range peers {
		if tasks := p.Pending.Minus(gone).Intersect(span.Of(0, s.Job.Tasks)); !tasks.Empty() {
			if b := s.mayLeave(p, s.backlog(p, tasks, c), c, peers); !b.tasks.Empty() {
				backlogs, waiting = append(backlogs, b), waiting+b.tasks.Len()
			}
		}
	}
	if len(backlogs) == 0 {
		return nil
	}
	slices.SortStableFunc(backlogs, func(a, b backlog) int { return cmp.Compare(b.total, a.total) })
	place, thieves := s.rank(idle)
	b, turn := backlogs[place%len(backlogs)], place/len(backlogs)
	thieves = (thieves - place%len(backlogs) + len(backlogs) - 1) / len(backlogs)

	if c.run == 0 {
		c.run, c.load = b.pace, 0
	}
	free := max(s.Self.Slots-s.Self.Busy, 1)
	one := s.here(c, b.tasks.Last(1)[0])
	if b.total-float64(turn)*b.each-margin <= one {
		return nil
	}
	// Take as many as make the thieves and their victim end together.
	n := b.tasks.Len()
	if both := one/float64(free) + float64(thieves)*b.each; both > 0 {
		n = int(min((b.total-margin)/both, float64(n)))
	}
	n = max(min(n, (b.tasks.Len()+thieves-1)/thieves), 1)
	if math.IsInf(b.total, 1) { // leave the job's other workers their part of the parked tasks
		_, takers := s.rank(func(p peer) bool { return !p.Unneeded })
		n = min(n, max((waiting+takers-1)/takers, free))
	}
	return b.tasks.Slice(b.tasks.Len()-(turn+1)*n, b.tasks.Len()-turn*n)
}

func (s *snapshot) backlog(p peer, tasks span.Set, c costs) backlog {
	last := tasks.Last(1)[0]
	b := backlog{tasks: tasks, pace: cmp.Or(s.pace(p.Activity), c.run)}
	if s.Job.Data != "" && !s.Job.Owners()[p.ID].Has(last) {
		b.pace += cmp.Or(p.Speed.Load, c.load)
	}
	for _, r := range p.Running { // a task takes at least as long as it has run
		if r.Task >= 0 && r.Task < s.Job.Tasks {
			b.pace = max(b.pace, r.Elapsed.Seconds()/cmp.Or(r.Progress, 1)/s.Weight(r.Task))
		}
	}
	task := b.pace * s.Weight(last)
	b.each = task / float64(max(p.Slots, 1))
	// The last one starts when those before it, and half of those running, are through.
	b.total = b.each*(float64(tasks.Len()-1)+float64(len(p.Running))/2) + task - p.Age.Seconds()
	if len(p.Running) == 0 { // it serves other jobs, for who knows how long
		b.total += s.Waited.Seconds()
	}
	if s.parked(p) {
		b.total = math.Inf(1)
	}
	return b
}

// stolenByOthers returns the tasks that other workers have stolen.
func (s *snapshot) stolenByOthers() span.Set {
	var stolen []span.Set
	for _, p := range s.peers() {
		stolen = append(stolen, p.Stolen)
	}
	return span.Union(stolen).Minus(s.Own.Stolen)
}

// keptByOthers returns the tasks that other workers will not give up if this one has them too: those
// that they have started, and all those of the workers whose ids come first.
func (s *snapshot) keptByOthers() span.Set {
	var kept []span.Set
	for _, p := range s.peers() {
		if p.ID < s.Self.ID && !p.Draining {
			kept = append(kept, p.Taken)
		} else {
			kept = append(kept, p.Taken.Minus(p.Pending))
		}
	}
	return span.Union(kept)
}

// yield drops the pending tasks that other workers have stolen, or were also given by a message that came twice. It also
// forgets this worker's thefts once their victims have dropped them, so that a third worker can take them in turn.
func (st *stage) yield(s *snapshot) {
	st.move(s.stolenByOthers(), pending, elsewhere)
	if received := st.tasks.Where(func(t task) bool { return t.queued && t.status == pending && t.kind == "" }); !received.Empty() {
		st.move(received.Intersect(s.keptByOthers()), pending, elsewhere)
	}
	dropped := s.Own.Stolen
	for _, p := range s.peers() {
		dropped = dropped.Minus(p.Pending)
	}
	st.tasks.Update(dropped, func(t task) task { t.stolen = false; return t })
}

// parked reports whether a worker leaves its pending tasks for others to take: the job
// does not need it, and they are not just the claims that it was given for this stage.
func (s *snapshot) parked(p peer) bool {
	return p.Unneeded && !p.Pending.Minus(s.Job.Owners()[p.ID]).Empty()
}

func (s *snapshot) anyParked() bool { return slices.ContainsFunc(s.peers(), s.parked) }

// mayLeave is delay scheduling: it keeps, of the tasks whose splits a worker has, those that this one may take by now.
// A task waits for a worker with its split in memory as long as the wanted locality takes, and then
// for one with it on disk as long as loading takes. It does not wait where that is plainly in vain.
func (s *snapshot) mayLeave(p peer, b backlog, c costs, peers []peer) backlog {
	cached := b.tasks.Intersect(s.Job.Claims[s.Job.Data].Owned[p.ID])
	if cached.Empty() {
		return b
	}
	size := s.Weight(cached[0])
	slots := s.Self.Slots
	for _, p := range peers {
		slots += p.Slots
	}
	// A slot of the owner's comes to this job once in each round of the jobs that wait there, which may all have to load.
	round := c.run * size
	for _, a := range p.Jobs {
		if a.Job != s.Job.ID && (!a.Pending.Empty() || len(a.Running) > 0) {
			round += c.load * size
		}
	}
	skips := policy.Skips(len(peers)+1, 1, s.Job.Tasks, s.Config.Locality/100)
	delay := policy.Delay{Memory: float64(skips) * round / float64(slots), Disk: c.load * size}
	if b.total > 2*(delay.Memory+delay.Disk+s.here(c, cached[0])) {
		return b
	}
	switch delay.Allowed(policy.InMemory, s.Waited.Seconds()) {
	case policy.InMemory:
		b.tasks = b.tasks.Minus(cached.Minus(s.Holding.Memory))
	case policy.OnDisk:
		b.tasks = b.tasks.Minus(cached.Minus(s.Holding.Memory).Minus(s.Holding.Disk))
	case policy.Anywhere:
	}
	return b
}
