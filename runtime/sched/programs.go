package sched

import (
	"maps"
	"slices"
	"time"

	"github.com/whorl-mr/whorl/runtime/ledger"
)

const (
	// lingerFor is how long a shipped program stays, for the sake of its cache, after its last job.
	lingerFor = 10 * time.Minute
	// While some program has a job, the caches of the others keep at most the memory divided by idlePart.
	idlePart = 4
)

// program is a process that runs jobs' code for this worker.
type program struct {
	cached   int64
	limits   Resize
	neededAt time.Time
}

// sharePrograms divides memory and disk evenly among the programs that have a job, and stops those long without one.
// Slots need no dividing: the pools give them out job by job.
func (s *Scheduler) sharePrograms() {
	active := map[string]bool{}
	for _, j := range s.jobs {
		if p := s.programs[j.program]; p != nil {
			active[j.program], p.neededAt = true, s.now
		}
	}
	if len(active) == 0 {
		active[""] = true
	}
	names, left := slices.Sorted(maps.Keys(s.programs)), s.self.Memory
	kept := func(p *program) int64 { return min(p.cached, s.self.Memory/idlePart/int64(len(names)-len(active))) }
	for _, name := range names {
		if !active[name] {
			left -= kept(s.programs[name])
		}
	}
	for _, name := range names {
		p, limits := s.programs[name], Resize{Memory: left / int64(len(active)), Disk: s.cfg.Disk / int64(len(names))}
		limits.Cache = int64(float64(s.cfg.Cache) * float64(limits.Memory) / float64(s.self.Memory))
		if !active[name] {
			limits.Memory, limits.Cache = kept(p), kept(p)
		}
		switch {
		case name != "" && s.now.Sub(p.neededAt) > lingerFor:
			delete(s.programs, name)
			s.do(Stop{name})
		case limits != p.limits && (len(names) > 1 || p.limits != Resize{}):
			p.limits = limits
			s.doIn(name, limits)
		}
	}
}

// When a shipped program ends, its cache and its uncommitted results go with it. Any of its running tasks
// may be the cause, so they all run in processes of their own from now on. Its jobs enter their stages again.
func (e ProgramEnded) apply(s *Scheduler) {
	delete(s.programs, e.Program)
	s.withdraw(slices.DeleteFunc(slices.Sorted(maps.Keys(s.holdings)), func(data string) bool { return s.holdings[data].program != e.Program })...)
	s.attempts = slices.DeleteFunc(s.attempts, func(a *attempt) bool { return a.stage.job.program == e.Program })
	s.self.Busy = len(s.attempts)
	for _, j := range s.jobs {
		st := j.stage
		if j.program != e.Program || st == nil || st.aside {
			continue
		}
		if st.step != nil {
			s.isolate(st, st.with(running))
		}
		st.add(st.all(), running|finished|committing, ledger.Retry)
		failure := e.Failure
		failure.Stage, failure.Step, failure.Task = st.row.Stage, st.row.Step, ledger.MergeTask
		st.id, st.step, st.request, st.mustRead = s.newID(), nil, nothing, true
		st.failures, j.warmup.loading = append(st.failures, failure), nil
	}
}
