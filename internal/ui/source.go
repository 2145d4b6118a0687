package ui

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"
	"golang.org/x/sync/errgroup"

	"github.com/whorl-mr/whorl/internal/storage"
	"github.com/whorl-mr/whorl/runtime/fleet"
	"github.com/whorl-mr/whorl/runtime/ledger"
)

const (
	// freshFor is how long a reading serves all viewers, and endedFreshFor that of the jobs that have ended.
	freshFor      = 500 * time.Millisecond
	endedFreshFor = 3 * time.Second
	// keptHistories is how many jobs' digests stay in memory.
	keptHistories = 16
)

// turn is a lock for which a request can stop waiting.
type turn chan struct{}

func (t turn) take(ctx context.Context) error {
	select {
	case t <- struct{}{}:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (t turn) release() { <-t }

// reading is something read from the store and shared for a while, so that more viewers cost no more requests.
type reading[T any] struct {
	turn  turn
	value T
	until time.Time
}

func newReading[T any]() *reading[T] { return &reading[T]{turn: make(turn, 1)} }

// get returns the value, and reads it if it is older than ttl. A slow read is kept longer.
func (r *reading[T]) get(ctx context.Context, ttl time.Duration, read func(context.Context) (T, error)) (T, error) {
	var none T
	if err := r.turn.take(ctx); err != nil {
		return none, err
	}
	defer r.turn.release()
	if began := time.Now(); !began.Before(r.until) {
		value, err := read(ctx)
		if err != nil {
			return none, err
		}
		r.value, r.until = value, time.Now().Add(max(ttl, 2*time.Since(began)))
	}
	return r.value, nil
}

// source reads a store for the pages.
type source struct {
	db        *ledger.Ledger
	view      *reading[*fleet.View]
	now       *reading[*snapshot]
	histories *lru.Cache[string, *history]

	// The turn of now guards these: the ended jobs, when they were read, and which were live then.
	ended     []ledger.Summary
	endedAt   time.Time
	endedLive []ledger.Live
}

func newSource(store *storage.Store) *source {
	histories, _ := lru.New[string, *history](keptHistories) // the size is positive
	return &source{db: ledger.New(store), view: newReading[*fleet.View](), now: newReading[*snapshot](), histories: histories}
}

// snapshot is the store at about one moment. Nobody changes it.
type snapshot struct {
	view *fleet.View
	// jobs holds the live jobs and then the ended ones, each newest first.
	jobs []ledger.Summary
	live []*ledger.Job
}

func (s *source) fleet(ctx context.Context) (*fleet.View, error) {
	return s.view.get(ctx, freshFor, func(ctx context.Context) (*fleet.View, error) { return fleet.Read(ctx, s.db) })
}

func (s *source) snapshot(ctx context.Context) (*snapshot, error) {
	return s.now.get(ctx, freshFor, s.readSnapshot)
}

func (s *source) readSnapshot(ctx context.Context) (*snapshot, error) {
	view, err := s.fleet(ctx)
	if err != nil {
		return nil, err
	}
	rows, err := s.readLive(ctx, view)
	if err != nil {
		return nil, err
	}
	// A job enters the index before it leaves the live rows, so this order misses none.
	unchanged := slices.EqualFunc(view.Jobs, s.endedLive, func(a, b ledger.Live) bool { return a.Nonce == b.Nonce })
	if !unchanged || time.Since(s.endedAt) >= endedFreshFor {
		ended, err := s.db.Ended(ctx)
		if err != nil {
			return nil, err
		}
		s.ended, s.endedAt, s.endedLive = ended, time.Now(), view.Jobs
	}

	now := &snapshot{view: view}
	for _, job := range rows {
		if now.jobs = append(now.jobs, job.Summary); !job.State.Ended() {
			now.live = append(now.live, job)
		}
	}
	for _, job := range s.ended {
		if view.Job(job.ID) == nil {
			now.jobs = append(now.jobs, job)
		}
	}
	slices.SortFunc(now.jobs, func(a, b ledger.Summary) int {
		return cmp.Or(trueFirst(!a.State.Ended(), !b.State.Ended()), b.Submitted.Compare(a.Submitted), cmp.Compare(a.ID, b.ID))
	})
	return now, nil
}

// readLive returns the rows of the view's jobs, by id.
func (s *source) readLive(ctx context.Context, view *fleet.View) ([]*ledger.Job, error) {
	rows := make([]*ledger.Job, len(view.Jobs))
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(32)
	for i, live := range view.Jobs {
		group.Go(func() (err error) {
			if rows[i], err = s.db.Job(ctx, live.ID); errors.Is(err, ledger.ErrNoJob) {
				return nil // it is being submitted, or removed
			}
			return err
		})
	}
	err := group.Wait()
	return slices.DeleteFunc(rows, func(j *ledger.Job) bool { return j == nil }), err
}

func trueFirst(a, b bool) int {
	switch {
	case a == b:
		return 0
	case a:
		return -1
	}
	return 1
}
