package figures

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/whorl-mr/whorl/internal/async"
	"github.com/whorl-mr/whorl/internal/storage"
	"github.com/whorl-mr/whorl/runtime/fleet"
	"github.com/whorl-mr/whorl/runtime/ledger"
)

// Brief is what a listing says of a job.
type Brief struct {
	Job        string       `json:"job"`
	Name       string       `json:"name"`
	State      ledger.State `json:"state"`
	Input      string       `json:"input"`
	InputBytes int64        `json:"input_bytes"`
	// Sample is the job's --sample, if it reads only that part of its input.
	Sample    float64   `json:"sample,omitempty"`
	User      string    `json:"user,omitempty"`
	Pool      string    `json:"pool,omitempty"`
	Priority  int       `json:"priority,omitempty"`
	Submitted time.Time `json:"submitted"`
	// Seconds runs from the submission to the job's end, or to now.
	Seconds    float64     `json:"seconds"`
	Iterations int         `json:"iterations"`
	Cost       ledger.Bill `json:"cost"`
	Error      string      `json:"error,omitempty"`
	// Waiting says why no worker runs the job, if none does.
	Waiting string `json:"waiting,omitempty"`
}

// Brief returns the job's line in a listing.
func (s Snapshot) Brief() Brief {
	job, end := s.Job, s.Now
	if job.State.Ended() {
		end = job.Changed
	}
	b := Brief{
		Job: job.ID, Name: job.Name, State: job.State, Input: storage.Redact(job.Title), InputBytes: job.InputBytes, Sample: job.Sample,
		User: job.User, Pool: job.Pool, Priority: job.Priority, Submitted: job.Submitted,
		Seconds: max(end.Sub(job.Submitted).Seconds(), 0), Iterations: job.Iterations, Cost: s.Cost(), Waiting: s.Waiting(),
	}
	if job.Error != nil {
		b.Error = storage.Redact(job.Error.Message)
	}
	return b
}

// List returns a snapshot of every job, newest first. Only those of running jobs hold more than the Summary.
func List(ctx context.Context, db *ledger.Ledger) ([]Snapshot, error) {
	jobs, err := db.List(ctx)
	if err != nil {
		return nil, err
	}
	view, err := fleet.Read(ctx, db)
	if err != nil {
		return nil, err
	}
	return Complete(ctx, db, view, jobs, func(job *ledger.Summary) bool { return job.State == ledger.Running })
}

// Complete returns the jobs' snapshots, and reads the rows of the chosen ones for them. It leaves out those that have no row.
func Complete(ctx context.Context, db *ledger.Ledger, view *fleet.View, jobs []ledger.Summary, chosen func(*ledger.Summary) bool) ([]Snapshot, error) {
	all := make([]Snapshot, len(jobs))
	var toRead []*Snapshot
	for i := range jobs {
		all[i] = Snapshot{Job: &ledger.Job{Summary: jobs[i]}, Fleet: view, Now: db.Now()}
		if chosen(&jobs[i]) {
			toRead = append(toRead, &all[i])
		}
	}
	err := async.Each(ctx, len(toRead), 32, func(ctx context.Context, i int) (err error) {
		s := toRead[i]
		if s.Job, err = db.Job(ctx, s.Job.ID); errors.Is(err, ledger.ErrNoJob) {
			return nil // it is being submitted, or removed
		}
		if err == nil && !s.Job.State.Ended() {
			s.Committed, err = ReadCommitted(ctx, db, s.Job)
		}
		return err
	})
	return slices.DeleteFunc(all, func(s Snapshot) bool { return s.Job == nil }), err
}
