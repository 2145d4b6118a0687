package whorl

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"log/slog"
	"maps"
	"os"
	"time"

	"github.com/whorl-mr/whorl/internal/output"
	"github.com/whorl-mr/whorl/internal/storage/connect"
	"github.com/whorl-mr/whorl/internal/submit"
	"github.com/whorl-mr/whorl/runtime/figures"
	"github.com/whorl-mr/whorl/runtime/fleet"
	"github.com/whorl-mr/whorl/runtime/ledger"
	"github.com/whorl-mr/whorl/worker"
)

// Errors of a Client; test them with errors.Is.
var (
	// ErrNoJob: no job has the id, or gc has removed it.
	ErrNoJob = ledger.ErrNoJob
	// ErrFailed, ErrCancelled and ErrNotEnded say why a job has no result. One that stopped at its budget has failed with ErrOverBudget.
	ErrFailed     = ledger.ErrFailed
	ErrOverBudget = ledger.ErrOverBudget
	ErrCancelled  = submit.ErrCancelled
	ErrNotEnded   = submit.ErrNotEnded
	// ErrResultGone: the job has succeeded, but the storage no longer holds its result.
	ErrResultGone = submit.ErrResultGone
	// ErrUsage: a Submission's flags or options are wrong.
	ErrUsage = submit.ErrUsage
	// ErrOtherJob: its ID belongs to a job with other arguments or input.
	ErrOtherJob = ledger.ErrOtherJob
	// ErrOccupied: its Output holds data. ErrBusy: its Output belongs to a job that has not ended.
	ErrOccupied = output.ErrOccupied
	ErrBusy     = submit.ErrBusy
)

// Client submits and follows jobs from a Go program, as the command line does.
// It is safe for concurrent use. A job outlives its client, and the context of any call.
type Client struct{ db *ledger.Ledger }

// Connect opens a storage, named as in --storage: a folder, an Azure connection
// string or an account's URL. The empty name is the command line's default folder.
func Connect(ctx context.Context, storage string) (*Client, error) {
	store, err := connect.Open(ctx, storage, connect.WithBlobs(os.Getenv("WHORL_BLOBS")))
	if err != nil {
		return nil, err
	}
	return &Client{ledger.New(store)}, nil
}

// Close releases the storage. No call may be in progress.
func (c *Client) Close() error { return c.db.Store.Close() }

// Submission holds what a job's command line would. Every field may be left out.
//
//	Inputs []string    paths, globs or addresses, NAME=PATH for a named input, or "-" for Stdin
//	Stdin  io.Reader
//	Flags  any         the job's flags struct, taken as it is, so start from DefaultFlags
//	Args   []string    the job's own flags as on its command line, in place of Flags
//
// The other fields are the flags that every job's command has, under their names:
// Output, Format, Overwrite, ID, SplitSize, Reducers, TaskTimeout, Sample, SampleSeed, Ship, Binary,
// Pool, Priority, Deadline and Budget. Without Output, the output stays in the storage
// until gc. Submitting the same job under one ID again does nothing, and so is safe to retry.
type Submission = submit.Options

// DefaultFlags returns a flags struct with the defaults that its tags give. It panics if a tag is malformed.
func DefaultFlags[F any]() F {
	var flags F
	if err := submit.SetDefaults(&flags); err != nil {
		panic(fmt.Sprintf("whorl: the tags of %T: %v", flags, err))
	}
	return flags
}

// Submit stores a job for the workers, uploading what they cannot reach, and returns its id.
func (c *Client) Submit(ctx context.Context, job *Job, s Submission) (id string, err error) {
	draft, err := submit.NewDraft(job.definition(), s)
	if err != nil {
		return "", err
	}
	defer draft.Close()
	if err := draft.Find(ctx, c.db.Store); err != nil {
		return "", err
	}
	row, _, err := draft.Submit(ctx, c.db)
	if err != nil {
		return "", err
	}
	return row.ID, nil
}

// Status is where a job stands.
type Status struct {
	ID, Name string
	// State is pending, running, succeeded, failed or cancelled.
	State string
	// Step is the current step, of whose Tasks so many are Done.
	Step        string
	Done, Tasks int
	Iterations  int
	// Share, from 0 to 1, and the estimate Left are those of the job's loop while it is in that, and else of the step. Left is 0 while unknown.
	Share float64
	Left  time.Duration
	// Cost is the price of the job so far.
	Cost float64
	// Metrics holds what merges last reported, and Notes what they told the user.
	Metrics  map[string]float64
	Counters map[string]int64
	Notes    []string
	// Waiting says why no worker runs the job, if none does.
	Waiting string
	// Err is set once the job has failed or was cancelled.
	Err error
}

func newStatus(seen figures.Snapshot) Status {
	job := seen.Job
	s := Status{
		ID: job.ID, Name: job.Name, State: string(job.State), Step: job.Step, Tasks: job.Tasks,
		Iterations: job.Iterations, Metrics: maps.Clone(job.Metrics), Counters: maps.Clone(job.Counters),
		Cost: seen.Cost().Total, Notes: seen.Notes(), Waiting: cmp.Or(seen.HeldBack(), seen.Waiting()),
	}
	if job.State.Ended() {
		s.Err = submit.Failure(job)
	} else {
		now := seen.Progress()
		s.Done, s.Share, s.Left = now.Done, now.Share, time.Duration(now.SecondsLeft*float64(time.Second))
	}
	return s
}

// Status reads where a job stands.
func (c *Client) Status(ctx context.Context, id string) (Status, error) {
	job, err := c.db.Job(ctx, id)
	if err != nil {
		return Status{}, err
	}
	seen, err := figures.Look(ctx, c.db, job)
	return newStatus(seen), err
}

// Wait returns when a job has ended: nil if it succeeded, and else an ErrFailed or
// ErrCancelled. With Azure storage it also downloads the output to a local Submission.Output,
// if this user submitted the job from this machine.
func (c *Client) Wait(ctx context.Context, id string) error { return c.follow(ctx, id, nil, nil) }

// Watch is a Wait that calls update as the job goes on, at least about once a second and last with its end.
func (c *Client) Watch(ctx context.Context, id string, update func(Status)) error {
	return c.follow(ctx, id, nil, func(seen figures.Snapshot) {
		if seen.Fleet == nil && seen.Job.State.Ended() { // the fleet's table has the prices
			seen.Fleet, _ = fleet.Read(ctx, c.db)
		}
		update(newStatus(seen))
	})
}

func (c *Client) follow(ctx context.Context, id string, local *worker.Config, update func(figures.Snapshot)) error {
	job, err := c.db.Job(ctx, id)
	if err == nil {
		job, err = submit.Follow(ctx, c.db, job, local, update)
	}
	if err != nil {
		return err
	}
	if err := submit.Failure(job); err != nil || c.db.Store.Local || job.Delivered {
		return err
	}
	spec, err := c.db.Spec(ctx, id)
	if err != nil || spec.Download == "" {
		return err
	}
	if submit.CheckDownload(spec) != nil { // the job was submitted elsewhere, and its folder is there
		return nil
	}
	files, err := submit.FilesOf(ctx, c.db, job)
	if err != nil {
		return err
	}
	return files.Publish(ctx, c.db, id, spec.Download, spec.Overwrite)
}

// Cancel stops a job, unless it has ended.
func (c *Client) Cancel(ctx context.Context, id string) error {
	_, err := figures.Cancel(ctx, c.db, id)
	return err
}

// Resume lets the workers continue a failed or cancelled job from its last committed task.
func (c *Client) Resume(ctx context.Context, id string) error {
	_, err := submit.Resume(ctx, c.db, id)
	return err
}

// Result decodes into *value the variable that a job, which has succeeded, gave to Return.
func (c *Client) Result(ctx context.Context, id string, value any) error {
	job, err := c.db.Job(ctx, id)
	if err != nil {
		return err
	}
	text, err := submit.Value(ctx, c.db, job)
	switch {
	case err != nil:
		return err
	case len(text) == 0:
		return fmt.Errorf("%s returns no value", job.Name)
	}
	return json.Unmarshal(text, value)
}

// Output copies to w an output of a job that has succeeded: the main one if name
// is empty, and else the one given that name by Into or WriteFile.
func (c *Client) Output(ctx context.Context, id, name string, w io.Writer) error {
	job, err := c.db.Job(ctx, id)
	if err != nil {
		return err
	}
	files, err := submit.FilesOf(ctx, c.db, job)
	if err != nil {
		return err
	}
	return files.Copy(ctx, c.db, w, name)
}

// WorkerOptions bound a worker that runs in this process. A task that ends its
// process ends this one: only the worker command tries such tasks in a child.
type WorkerOptions struct {
	// Slots is how many tasks run at once; 0 means one per core.
	Slots int
	// Memory is the bytes for tasks and cached splits together; 0 means three fifths of the machine's.
	Memory int64
	// Scratch is the folder for spills and the disk cache; "" means the temporary directory.
	Scratch string
	// AllowShipped lets Work run the commands that come with jobs.
	AllowShipped bool
	// Log may be nil.
	Log *slog.Logger
}

// config returns a worker's configuration, and what to call when that worker has ended.
func (c *Client) config(o WorkerOptions, jobs ...*Job) (cfg worker.Config, remove func(), err error) {
	if o.Slots < 0 || o.Slots > submit.MaxSlots || o.Memory < 0 {
		return cfg, nil, fmt.Errorf("a worker cannot have %d slots and %d bytes", o.Slots, o.Memory)
	}
	cfg = worker.Config{Store: c.db.Store, Slots: o.Slots, Memory: o.Memory, AllowShipped: o.AllowShipped, Log: o.Log}
	if cfg.Memory == 0 {
		cfg.Memory = worker.DefaultMemory()
	}
	cfg.Jobs, err = submit.Codes(definitions(jobs)...)
	if err == nil {
		cfg.Scratch, remove, err = worker.NewScratch(o.Scratch)
	}
	return cfg, remove, err
}

// Run submits a job and waits for it, running its tasks in this process beside
// any other workers. It returns the id whenever the job was submitted.
func (c *Client) Run(ctx context.Context, job *Job, s Submission, o WorkerOptions) (id string, err error) {
	cfg, remove, err := c.config(o, job)
	if err != nil {
		return "", err
	}
	defer remove()
	if id, err = c.Submit(ctx, job, s); err != nil {
		return "", err
	}
	return id, c.follow(ctx, id, &cfg, nil)
}

// Work runs the tasks of all submissions of these jobs. When ctx ends it finishes
// or hands back what it has, within 25 seconds, and returns nil.
func (c *Client) Work(ctx context.Context, o WorkerOptions, jobs ...*Job) error {
	cfg, remove, err := c.config(o, jobs...)
	if err != nil {
		return err
	}
	defer remove()
	w := worker.New(cfg)
	defer context.AfterFunc(ctx, w.Drain)()
	return w.Run(context.WithoutCancel(ctx))
}
