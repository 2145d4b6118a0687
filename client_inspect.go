package whorl

import (
	"context"

	"github.com/whorl-mr/whorl/internal/submit"
	"github.com/whorl-mr/whorl/runtime/figures"
)

// JobInfo is a job's line in a listing. Its fields are the keys of jobs --json: Job (the id), Name,
// State, Input, InputBytes, Sample, User, Pool, Priority, Submitted, Seconds, Iterations, Cost, Error and Waiting.
type JobInfo = figures.Brief

// Jobs lists all jobs, newest first.
func (c *Client) Jobs(ctx context.Context) (jobs []JobInfo, err error) {
	all, err := figures.List(ctx, c.db)
	for _, seen := range all {
		jobs = append(jobs, seen.Brief())
	}
	return jobs, err
}

// Report is all that is known of a job. Its fields are the keys of status --json: those of JobInfo, and Progress,
// Straggler, HeldBack, IterationSeconds, Requests, Cache, Workers, Steps, Losses, Counters, Metrics, Notes and Result.
// Each of its Steps has its times, its records and bytes in and out, its spills and its slowest task.
type Report = figures.Report

// Report reads a job's figures, with those of the step in progress. It reads the whole history, which Status does not.
func (c *Client) Report(ctx context.Context, id string) (*Report, error) {
	job, err := c.db.Job(ctx, id)
	if err != nil {
		return nil, err
	}
	return figures.Read(ctx, c.db, job)
}

// Attempt is one try at a task. Its fields are the keys of logs --json: Stage, Step, Task, Input,
// Worker, Kind, Outcome, Failed, Culprit, From, Start, Seconds, Summary, Error, Log and Stack.
type Attempt = figures.Attempt

// Logs returns the attempts that failed, logged something, or took over from a lost worker.
func (c *Client) Logs(ctx context.Context, id string) ([]Attempt, error) {
	job, err := c.db.Job(ctx, id)
	if err != nil {
		return nil, err
	}
	return figures.ReadAttempts(ctx, c.db, job)
}

// GCOptions holds the flags of the gc command: Retention, Abandoned and DryRun.
// The command's default Retention is 7 days; here 0 removes every job that has ended.
type GCOptions = submit.GCOptions

// Removed lists the Jobs, Binaries and Uploads that GC removed, and their Bytes.
type Removed = submit.Removed

// GC removes old jobs with their history and stored results. It never touches a job's destination.
func (c *Client) GC(ctx context.Context, o GCOptions) (Removed, error) {
	return submit.GC(ctx, c.db, o)
}
