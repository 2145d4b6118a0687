package memory

import (
	"context"
	"slices"
	"time"

	"github.com/whorl-mr/whorl/internal/storage"
)

// watchBacklog is how many notifications wait for a watcher before more are lost.
const watchBacklog = 256

// notification is on its way to a watcher.
type notification struct {
	storage.Partition
	due time.Time
}

func (a *Account) watch(ctx context.Context, changed func(table, key string)) {
	changes := make(chan notification, watchBacklog)
	a.mu.Lock()
	a.watchers = append(a.watchers, changes)
	a.mu.Unlock()
	for ctx.Err() == nil {
		select {
		case n := <-changes:
			if a.Sleep(ctx, time.Until(n.due)) == nil {
				changed(n.Table, n.Key)
			}
		case <-ctx.Done():
		}
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	a.watchers = slices.DeleteFunc(a.watchers, func(c chan notification) bool { return c == changes })
}

// notify tells the watchers of a change. The caller holds the lock.
func (a *Account) notify(p storage.Partition) {
	for _, changes := range a.watchers {
		if a.chance(a.opt.Faults.Lose, &a.stats.Injected.Lose) {
			continue
		}
		select {
		case changes <- notification{p, time.Now().Add(a.trip(Table) / 2)}:
		default:
		}
	}
}
