package ledger

import (
	"context"
	"time"

	"github.com/whorl-mr/whorl/internal/rows"
	"github.com/whorl-mr/whorl/internal/storage"
)

// changeRows logs the changes of the index by time, so that a reader can follow the index without reading all of it.
var changeRows = storage.Partition{Table: indexRows.Table, Key: "changes"}

// Change says that a job has ended. Without a Job, it says that gc has removed some.
type Change struct {
	At  time.Time `json:"at"`
	Job string    `json:"job,omitempty"`
}

func changeKey(at time.Time) string { return at.UTC().Format("20060102T150405.000000000") }

// Changes returns the changes of the index from a time on.
func (l *Ledger) Changes(ctx context.Context, since time.Time) ([]Change, error) {
	return rows.Query[Change](ctx, l.Store.Tables, changeRows, changeKey(since), "")
}

func (l *Ledger) logChange(ctx context.Context, c Change) error {
	return rows.Put(ctx, l.Store.Tables, changeRows, changeKey(c.At)+c.Job, c, storage.Condition{})
}

// index lists a job that has ended.
func (l *Ledger) index(ctx context.Context, job *Job) error {
	if err := rows.Put(ctx, l.Store.Tables, indexRows, job.ID, job.Summary, storage.Condition{}); err != nil {
		return err
	}
	return l.logChange(ctx, Change{At: l.Now(), Job: job.ID})
}

// logRemovals tells readers to read the whole index again, which makes the earlier changes needless.
func (l *Ledger) logRemovals(ctx context.Context) error {
	now := l.Now()
	if err := l.logChange(ctx, Change{At: now}); err != nil {
		return err
	}
	return rows.DeleteRange(ctx, l.Store.Tables, changeRows, "", changeKey(now))
}
