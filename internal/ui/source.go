package ui

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"
	"golang.org/x/sync/semaphore"

	"github.com/whorl-mr/whorl/runtime/figures"
	"github.com/whorl-mr/whorl/runtime/fleet"
	"github.com/whorl-mr/whorl/runtime/ledger"
)

const (
	// freshFor is how long a reading serves all viewers.
	freshFor = 500 * time.Millisecond
	// keptHistories is how many jobs' digests stay in memory.
	keptHistories = 16
)

// reading is something read from the store and shared for a while, so that more viewers cost no more requests.
type reading[T any] struct {
	// turn is a lock for which a request can stop waiting.
	turn  *semaphore.Weighted
	value T
	until time.Time
}

func newReading[T any]() *reading[T] { return &reading[T]{turn: semaphore.NewWeighted(1)} }

// get returns the value, and reads it if it is older than freshFor.
func (r *reading[T]) get(ctx context.Context, read func(context.Context) (T, error)) (T, error) {
	var none T
	if err := r.turn.Acquire(ctx, 1); err != nil {
		return none, err
	}
	defer r.turn.Release(1)
	if !time.Now().Before(r.until) {
		value, err := read(ctx)
		if err != nil {
			return none, err
		}
		r.value, r.until = value, time.Now().Add(freshFor)
	}
	return r.value, nil
}

// source reads a store for the pages.
type source struct {
	db       *ledger.Ledger
	example  string
	view     *reading[*fleet.View]
	now      *reading[*snapshot]
	followed *lru.Cache[string, *followed]
	// The turn of now guards the index.
	index index
}

func newSource(cfg Config) *source {
	jobs, _ := lru.New[string, *followed](keptHistories) // the size is positive
	return &source{db: ledger.New(cfg.Store), example: cfg.Example, view: newReading[*fleet.View](), now: newReading[*snapshot](), followed: jobs}
}

// snapshot is the store at about one moment. Nobody changes it.
type snapshot struct {
	view *fleet.View
	// jobs holds the live jobs and then the ended ones, each newest first.
	jobs []ledger.Summary
	// live has the detail of those that have not ended.
	live []figures.Snapshot
}

func (s *source) fleet(ctx context.Context) (*fleet.View, error) {
	return s.view.get(ctx, func(ctx context.Context) (*fleet.View, error) { return fleet.Read(ctx, s.db) })
}

func (s *source) snapshot(ctx context.Context) (*snapshot, error) {
	return s.now.get(ctx, s.readSnapshot)
}

func (s *source) readSnapshot(ctx context.Context) (*snapshot, error) {
	view, err := s.fleet(ctx)
	if err != nil {
		return nil, err
	}
	live, err := s.index.update(ctx, s.db, view)
	if err != nil {
		return nil, err
	}
	now := &snapshot{view: view, live: live, jobs: slices.Collect(maps.Values(s.index.jobs))}
	slices.SortFunc(now.jobs, func(a, b ledger.Summary) int {
		return cmp.Or(trueFirst(!a.State.Ended(), !b.State.Ended()), b.Submitted.Compare(a.Submitted), cmp.Compare(a.ID, b.ID))
	})
	return now, nil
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
