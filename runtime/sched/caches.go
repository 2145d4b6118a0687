package sched

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/whorl-mr/whorl/cache"
	"github.com/whorl-mr/whorl/internal/span"
	"github.com/whorl-mr/whorl/runtime/fleet"
)

// republishEvery bounds how often a row of the cache table follows evictions and a warm-up.
const republishEvery = 2 * time.Second

// caches is what the worker's programs hold, and what the cache table says of that.
type caches struct {
	// programs holds the worker's own, under "", and the shipped ones that run in child processes.
	programs map[string]*program
	holdings map[string]*holding
	// publishing says that a row of the cache table is being written. One at a time keeps them in order.
	publishing bool
}

// holding is which splits of some data a program holds, and the row that last said so.
type holding struct {
	program        string
	now, published cache.Holding
	publishedAt    time.Time
}

// warmup is the loading that a worker does for a job's later stages.
type warmup struct {
	// loading holds the splits that are being loaded, and loaded counts those since the last commit.
	loading span.Set
	loaded  int
	// failed holds the splits that cannot be loaded here, which stay with their owners.
	failed span.Set
	// prefetched lists the keys under which the cache table shows the input that was fetched early.
	prefetched []string
}

func (s *Scheduler) noteCache(c CacheState) {
	if p := s.programs[c.Program]; p != nil {
		p.cached = c.Used
	}
	if c.Data == "" {
		return
	}
	h := cmp.Or(s.holdings[c.Data], &holding{program: c.Program})
	c.Holding.Seen = c.Holding.Seen.Union(h.now.Seen) // attempts that end together may report out of order
	h.now, s.holdings[c.Data] = c.Holding, h
}

func (s *Scheduler) holding(data string) cache.Holding {
	if h := s.holdings[data]; h != nil {
		return h.now
	}
	return cache.Holding{}
}

func (s *Scheduler) cachedBytes() (total int64) {
	for _, p := range s.programs {
		total += p.cached
	}
	return total
}

// publish writes the worker's row of the cache table if it has changed: at once if urgent, else now and then.
func (s *Scheduler) publish(data string, urgent bool) {
	h := s.holdings[data]
	if s.publishing || h == nil || h.now.Equal(h.published) || !urgent && s.now.Sub(h.publishedAt) < republishEvery {
		return
	}
	s.publishing, h.published, h.publishedAt = true, h.now, s.now
	s.do(Publish{data, h.now})
}

func (Published) apply(s *Scheduler) { s.publishing = false }

// PublishedData lists the data for which the worker has rows in the cache table.
func (s *Scheduler) PublishedData() []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(s.holdings)), func(data string) bool { return s.holdings[data].publishedAt.IsZero() })
}

// withdraw forgets data, and removes its rows.
func (s *Scheduler) withdraw(data ...string) {
	var listed []string
	for _, d := range data {
		if h := s.holdings[d]; h != nil && !h.publishedAt.IsZero() {
			listed = append(listed, d)
		}
		delete(s.holdings, d)
	}
	if len(listed) > 0 {
		s.do(Withdraw{listed})
	}
}

// warm loads, in the background, the splits that the claims have set aside for this worker. Their owners go on running them meanwhile.
func (s *Scheduler) warm(st *stage) {
	w, data := &st.job.warmup, st.row.Data
	wanted := st.row.Claims[data].Warming[s.self.ID]
	if wanted.Empty() || s.self.Draining {
		return
	}
	todo := wanted.Minus(s.holding(data).Seen).Minus(w.failed)
	s.publish(data, todo.Empty())
	loaders := 1
	if st.claimed.Empty() {
		loaders = max(s.self.Slots-s.self.Busy, 1)
	}
	memory, _ := s.grant(st)
	for split := range todo.Minus(w.loading).Slice(0, loaders-w.loading.Len()).All() {
		w.loading = w.loading.Union(span.One(split))
		s.doIn(st.job.program, Warm{st.id, split, memory})
	}
}

func (e Warmed) apply(s *Scheduler) {
	s.noteCache(e.Cache)
	j := s.job(e.Job)
	if j == nil {
		return
	}
	j.warmup.loading = j.warmup.loading.Minus(span.One(e.Split))
	switch {
	case e.Failure == nil:
		j.warmup.loaded++
		return
	case e.Failure.Needs > 0:
		j.noteMisfit(e.Failure.Step, e.Failure.Needs)
	default:
		s.warn("cannot warm up", "job", e.Job, "error", e.Failure.Error)
	}
	j.warmup.failed = j.warmup.failed.Union(span.One(e.Split))
}

// prefetch lets an idle worker fetch its first reduce tasks' input while other workers' maps still run.
func (s *Scheduler) prefetch(st *stage) {
	done := s.view.Done(st.row)
	if !st.step.Prefetches || s.cfg.Local || st.prefetching || done <= st.prefetchedAt {
		return
	}
	st.prefetching, st.prefetchedAt = true, done
	able := s.view.Able(&st.row.Header)
	place := slices.IndexFunc(able, func(w *fleet.Worker) bool { return w.ID == s.self.ID })
	s.doIn(st.job.program, Prefetch{st.id, max(place, 0), max(len(able), 1), s.self.Slots})
}

func (e Prefetched) apply(s *Scheduler) {
	st := s.stageOf(e.Stage)
	if st == nil {
		return
	}
	w, data := &st.job.warmup, st.row.EarlyData()
	st.prefetching, w.prefetched = false, append(w.prefetched, data)
	s.holdings[data] = cmp.Or(s.holdings[data], &holding{program: st.job.program})
	s.holdings[data].now.Disk = e.Tasks
	s.publish(data, true)
}
