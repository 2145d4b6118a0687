package ui

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/whorl-mr/whorl/runtime/figures"
	"github.com/whorl-mr/whorl/runtime/fleet"
	"github.com/whorl-mr/whorl/runtime/ledger"
)

const (
	// clockSlack is how far reads of the log of changes overlap, since its keys come from other machines' clocks.
	clockSlack = 10 * time.Second
	// rereadEvery is how often the whole index is read all the same, in case a clock was further off than that.
	rereadEvery = 15 * time.Minute
	// mostChanges is the number of changed jobs above which one query of the index is cheaper than a read for each.
	mostChanges = 100
)

// index is a copy of the store's list of jobs, which it keeps current by reading only what has changed.
type index struct {
	jobs map[string]ledger.Summary
	// readAt is when the whole list was read, and updatedAt when its changes were.
	readAt, updatedAt time.Time
	// applied holds the changes that the last update saw.
	applied map[ledger.Change]bool
}

// update brings the copy up to date, and returns the live jobs. The view must have been read first:
// a job's end is logged before it leaves the live rows, so that order misses none.
func (x *index) update(ctx context.Context, db *ledger.Ledger, view *fleet.View) ([]figures.Snapshot, error) {
	now, since := db.Now(), x.updatedAt
	reread := now.Sub(x.readAt) >= rereadEvery
	if reread {
		since = now
	}
	changes, err := db.Changes(ctx, since.Add(-clockSlack))
	if err != nil {
		return nil, err
	}
	changed, applied := map[string]bool{}, map[ledger.Change]bool{}
	for _, c := range changes {
		applied[c] = true
		if !x.applied[c] {
			changed[c.Job] = true
		}
	}
	if removals := changed[""]; reread || removals || len(changed) > mostChanges {
		ended, err := db.Ended(ctx)
		if err != nil {
			return nil, err
		}
		x.jobs, x.readAt = map[string]ledger.Summary{}, now
		for _, job := range ended {
			x.jobs[job.ID] = job
		}
		clear(changed)
	}

	for _, live := range view.Jobs {
		changed[live.ID] = true
	}
	for id, job := range x.jobs {
		if !job.State.Ended() {
			changed[id] = true
		}
	}
	var stale []ledger.Summary
	for _, id := range slices.Sorted(maps.Keys(changed)) {
		stale = append(stale, ledger.Summary{Header: ledger.Header{ID: id}})
	}
	read, err := figures.Complete(ctx, db, view, stale, func(*ledger.Summary) bool { return true })
	if err != nil {
		return nil, err
	}
	maps.DeleteFunc(x.jobs, func(id string, _ ledger.Summary) bool { return changed[id] })
	for _, s := range read {
		x.jobs[s.Job.ID] = s.Job.Summary
	}
	x.updatedAt, x.applied = now, applied
	return slices.DeleteFunc(read, func(s figures.Snapshot) bool { return s.Job.State.Ended() }), nil
}
