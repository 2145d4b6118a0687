package worker

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/whorl-mr/whorl/cache"
	"github.com/whorl-mr/whorl/internal/span"
	"github.com/whorl-mr/whorl/runtime"
	"github.com/whorl-mr/whorl/runtime/fleet"
	"github.com/whorl-mr/whorl/runtime/ledger"
	"github.com/whorl-mr/whorl/runtime/sched"
)

// republishEvery bounds how often a row of the cache table follows evictions and a warm-up.
const republishEvery = 2 * time.Second

// publication is a row of the cache table as last written.
type publication struct {
	cache.Holding
	at time.Time
}

// publish writes this worker's row of the cache table if it has changed: at once if urgent, else now and then.
func (w *Worker) publish(ctx context.Context, data string, held cache.Holding, urgent bool) error {
	select {
	case w.publishing <- struct{}{}:
		defer func() { <-w.publishing }()
	case <-ctx.Done():
		return context.Cause(ctx)
	}
	last, known := w.published[data]
	if now := w.cache.Holding(data); !now.Seen.Empty() {
		held = now // it may have grown while this call waited its turn
	}
	if !urgent && (held.Equal(last.Holding) || time.Since(last.at) < republishEvery) {
		return nil
	}
	if !known {
		w.prune(ctx)
	}
	w.published[data] = publication{held, time.Now()}
	return w.db.CacheTable().Publish(ctx, data, w.cfg.ID, held)
}

// prune removes the rows of data that has left the cache. The caller holds w.publishing.
func (w *Worker) prune(ctx context.Context) {
	w.mu.Lock()
	w.cache.Tidy(w.reads)
	w.mu.Unlock()
	var gone []string
	for data, row := range w.published {
		if !row.Seen.Empty() && w.cache.Holding(data).Seen.Empty() {
			gone = append(gone, data)
		}
	}
	w.unpublish(ctx, gone...)
}

func (w *Worker) unpublish(ctx context.Context, data ...string) {
	if w.db.CacheTable().Withdraw(ctx, w.cfg.ID, data) == nil {
		for _, d := range data {
			delete(w.published, d)
		}
	}
}

func (w *Worker) withdraw(ctx context.Context, data string) {
	select {
	case w.publishing <- struct{}{}:
		defer func() { <-w.publishing }()
	case <-ctx.Done():
		return
	}
	w.unpublish(ctx, data)
}

// warm loads, in the background, the splits that the claims have set aside for
// this worker. Their owners go on running them meanwhile. The caller holds w.mu.
func (s *stage) warm() {
	w, j := s.w, s.job
	claims := s.Job.Claims[s.Job.Data]
	wanted := claims.Warming[w.cfg.ID]
	if wanted.Empty() || !j.warming.Empty() || w.self.Draining || time.Now().Before(j.warmAgain) {
		return
	}
	j.warming = wanted
	loaders := 1
	if claims.Owned[w.cfg.ID].Empty() {
		loaders = max(w.self.Slots-w.self.Busy, 1)
	}
	j.background.Go(func() {
		todo := wanted.Minus(w.cache.Holding(s.Job.Data).Seen)
		var group errgroup.Group
		for i := range loaders {
			group.Go(func() error { return s.load(todo.Share(i, loaders)) })
		}
		// A split that cannot be loaded here stays with its owner.
		if err := errors.Join(group.Wait(), w.publish(s.outer, s.Job.Data, cache.Holding{}, true)); err != nil && s.outer.Err() == nil {
			j.log.Warn("cannot warm up", "error", err)
		}
		w.mu.Lock()
		defer w.mu.Unlock()
		// The claims take a stage or two to follow the cache table.
		j.warming, j.warmAgain = nil, time.Now().Add(fleet.BeatEvery)
	})
}

func (s *stage) load(splits span.Set) error {
	w := s.w
	for split := range splits.All() {
		w.mu.Lock()
		now := s.job.stage
		if now != nil && now.Job.Data != s.Job.Data {
			now = s
		}
		stop := now == nil || w.self.Draining || !now.Job.Claims[s.Job.Data].Warming[w.cfg.ID].Has(split)
		memory, _ := w.grant(s)
		w.mu.Unlock()
		if stop {
			continue
		}
		_, err := supervise(s.outer, nil, 0, func(ctx context.Context) (any, error) {
			t := now.NewTask(ctx, split, slog.New(slog.DiscardHandler))
			defer t.Close()
			t.Memory = memory
			return nil, now.Warm(t)
		})
		if err != nil {
			return err
		}
		w.mu.Lock()
		s.job.warmed++
		w.mu.Unlock()
		if err := w.publish(s.outer, s.Job.Data, cache.Holding{}, false); err != nil {
			return err
		}
	}
	return nil
}

// early is the state of fetching for the next stage.
type early struct {
	busy atomic.Bool
	// done is how many tasks were finished when it last began.
	done int
}

// fetchEarly lets an idle worker fetch its first reduce tasks' input while other workers' maps still run.
func (s *stage) fetchEarly(snap *sched.Stage) {
	done := snap.View.Done(s.Job)
	if s.Step.Early == nil || s.Ledger.Store.Local || done <= s.early.done || s.early.busy.Swap(true) {
		return
	}
	s.early.done = done
	if !slices.Contains(s.job.fetched, s.Job.EarlyData()) {
		s.job.fetched = append(s.job.fetched, s.Job.EarlyData())
	}
	able := snap.View.Able(&s.Job.Header)
	place := slices.IndexFunc(able, func(w *fleet.Worker) bool { return w.ID == snap.Self.ID })
	s.job.background.Go(func() {
		defer s.early.busy.Store(false)
		err := runtime.Protect(func() error { return s.fetch(max(place, 0), max(len(able), 1), snap.Self.Slots) })
		if err != nil && s.ctx.Err() == nil {
			s.job.log.Debug("cannot fetch early", "error", err)
		}
	})
}

func (s *stage) fetch(place, workers, slots int) error {
	t := s.NewTask(s.ctx, ledger.MergeTask, slog.New(slog.DiscardHandler))
	defer t.Close()
	n, err := s.Step.Early.Tasks(t)
	if err != nil {
		return err
	}
	committed, err := s.Accumulators(s.ctx)
	if err != nil || len(committed) == 0 {
		return err
	}
	mine := span.Of(0, n).Share(place, workers).Slice(0, slots)
	for task := range mine.All() {
		if err := s.Step.Early.Fetch(t.View(task, n), committed); err != nil {
			return err
		}
	}
	return s.w.publish(s.ctx, s.Job.EarlyData(), cache.Holding{Disk: mine}, false)
}
