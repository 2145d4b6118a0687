package memory

import (
	"context"
	"slices"

	"github.com/whorl-mr/whorl/internal/storage"
)

// watchBacklog is how many notifications wait for a watcher before more are lost.
const watchBacklog = 256

func (a *Account) watch(ctx context.Context, changed func(table, key string)) {
	changes := make(chan storage.Partition, watchBacklog)
	a.mu.Lock()
	a.watchers = append(a.watchers, changes)
	a.mu.Unlock()
	for ctx.Err() == nil {
		select {
		case p := <-changes:
			if a.Sleep(ctx, a.trip(Table)/2) == nil { // the way from the account to the watcher
				changed(p.Table, p.Key)
			}
		case <-ctx.Done():
		}
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	a.watchers = slices.DeleteFunc(a.watchers, func(c chan storage.Partition) bool { return c == changes })
}

// notify tells the watchers of a change. The caller holds the lock.
func (a *Account) notify(p storage.Partition) {
	for _, changes := range a.watchers {
		if a.chance(a.opt.Faults.Lose, &a.stats.Injected.Lose) {
			continue
		}
		select {
		case changes <- p:
		default:
		}
	}
}
