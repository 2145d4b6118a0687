package ledger

import (
	"context"
	"fmt"
	"time"

	"github.com/whorl-mr/whorl/runtime/policy"
)

// SlotTime is the time for which the tasks held slots.
func (t Totals) SlotTime() time.Duration { return t.Load + t.Compute }

// Bill is the price of some work.
type Bill struct {
	SlotSeconds  float64 `json:"slot_seconds"`
	Requests     int64   `json:"requests"`
	BytesRead    int64   `json:"bytes_read"`
	BytesWritten int64   `json:"bytes_written"`
	// Compute is the price of the slot time, and Storage that of the requests and bytes.
	Compute float64 `json:"compute"`
	Storage float64 `json:"storage"`
	Total   float64 `json:"total"`
}

// Bill prices the totals.
func (t Totals) Bill(rates policy.Rates) Bill {
	u := t.Usage
	requests := float64(u.BlobWrites)*rates.BlobWrites + float64(u.Blob-u.BlobWrites)*rates.BlobReads +
		float64(u.Table)*rates.Table + float64(u.Queue)*rates.Queue
	bytes := float64(u.BytesRead)*rates.Read + float64(u.BytesWritten)*rates.Written
	b := Bill{
		SlotSeconds: t.SlotTime().Seconds(), Requests: u.Blob + u.Table + u.Queue, BytesRead: u.BytesRead, BytesWritten: u.BytesWritten,
		Compute: t.Cost + (t.SlotTime()-t.Priced).Hours()*rates.SlotHour, Storage: requests/10_000 + bytes/(1<<30),
	}
	b.Total = b.Compute + b.Storage
	return b
}

// Phases returns the slot-seconds of the map stages and of the shuffle and reduce stages.
func (t Totals) Phases() policy.Job {
	return policy.Job{Map: (t.SlotTime() - t.Shuffle).Seconds(), Shuffle: t.Shuffle.Seconds()}
}

// Planned reports whether a deadline or a budget chooses the job's workers.
func (h *Header) Planned() bool { return h.Deadline > 0 || h.Budget > 0 }

// Rebudget gives a stopped job another budget, which counts what it has spent already.
func (l *Ledger) Rebudget(ctx context.Context, id string, budget float64) error {
	job, err := l.Job(ctx, id)
	if err != nil || job.State == Succeeded || job.Budget == budget {
		return err
	}
	if !job.State.Ended() {
		return fmt.Errorf("job %s is %s: cancel it first to change its budget", id, job.State)
	}
	next := *job
	next.Budget = budget
	return l.Swap(ctx, job, &next)
}
