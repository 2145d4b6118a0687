// Package ledger owns a job's rows: its spec, the job row whose swap decides
// everything, its history and attempts, and their removal. It is part of the
// engine, and promises no stability: programs use package whorl.
package ledger

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"sync/atomic"
	"time"

	"github.com/whorl-mr/whorl/cache"
	"github.com/whorl-mr/whorl/internal/output"
	"github.com/whorl-mr/whorl/internal/rows"
	"github.com/whorl-mr/whorl/internal/storage"
	"github.com/whorl-mr/whorl/taskqueue"
)

// Errors of the ledger.
var (
	ErrNoJob = errors.New("no such job")
	// ErrOtherJob: the id is taken by a job with other arguments or input.
	ErrOtherJob = errors.New("the id belongs to a job with other arguments, or whose input has changed")
	// ErrFailed and ErrOverBudget match a Failure.
	ErrFailed     = errors.New("the job has failed")
	ErrOverBudget = errors.New("the job has reached its budget")
	// ErrStale: the job row has changed, so the work at hand is not needed.
	ErrStale = errors.New("the job has moved on")
)

// Ledger reads and writes what a store holds about jobs.
type Ledger struct {
	Store *storage.Store
	skew  atomic.Int64
}

// New returns the ledger of a store.
func New(store *storage.Store) *Ledger { return &Ledger{Store: store} }

// Now returns the time, corrected to the store's clock once a heartbeat has shown the two to differ.
func (l *Ledger) Now() time.Time { return time.Now().Add(time.Duration(l.skew.Load())).UTC() }

// Skew returns how far the store's clock is ahead of this machine's, as last set.
func (l *Ledger) Skew() time.Duration { return time.Duration(l.skew.Load()) }

// SetSkew corrects Now.
func (l *Ledger) SetSkew(skew time.Duration) { l.skew.Store(int64(skew)) }

var validID = regexp.MustCompile(`^[A-Za-z0-9]([A-Za-z0-9._-]*[A-Za-z0-9_-])?$`)

// CheckID refuses a job id that cannot be a key and a blob name everywhere.
func CheckID(id string) error {
	if len(id) > 100 || !validID.MatchString(id) {
		return fmt.Errorf("job id %q: use up to 100 letters, digits, dots, hyphens and underscores, starting with a letter or digit", id)
	}
	return nil
}

// submission is the spec's row. The spec follows it, or is in a blob.
type submission struct {
	Live
	Fingerprint string `json:"fingerprint,omitempty"`
	Spec        Value  `json:"spec"`
}

// Submit stores a job and offers its planning to the workers. If the id is
// taken by the same submission, it returns that job and true.
func (l *Ledger) Submit(ctx context.Context, spec *Spec) (job *Job, attached bool, err error) {
	if err := CheckID(spec.ID); err != nil {
		return nil, false, err
	}
	text, err := json.Marshal(spec)
	if err != nil {
		return nil, false, err
	}
	sub := submission{Fingerprint: spec.Fingerprint, Spec: ValueOf(text)}
	sub.Live = Live{Header: spec.Header, Nonce: rows.Token(), Submitted: l.Now(), Output: spec.Destination()}
	if len(text) > MaxInline {
		blob := JobPrefix(spec.ID) + "spec-" + sub.Nonce
		if _, err := l.Store.Blobs.Put(ctx, blob, storage.PutOptions{Durable: true}, storage.Bytes(text)); err != nil {
			return nil, false, err
		}
		sub.Spec.Data, sub.Spec.Blob = nil, blob
	}
	row, err := rows.Encode(sub, sub.Spec.Data)
	if err != nil {
		return nil, false, err
	}
	_, err = l.Store.Tables.Put(ctx, jobRows(spec.ID), specKey, row, storage.Condition{Absent: true})
	attached = errors.Is(err, storage.ErrConflict)
	if attached {
		sub = submission{}
		if err = rows.Get(ctx, l.Store.Tables, jobRows(spec.ID), specKey, &sub); err == nil && sub.Fingerprint != spec.Fingerprint {
			err = fmt.Errorf("%s: %w", spec.ID, ErrOtherJob)
		}
		if err != nil {
			return nil, true, err
		}
		if job, err = l.Job(ctx, spec.ID); !errors.Is(err, ErrNoJob) {
			return job, true, errors.Join(err, l.Relist(ctx, job))
		}
	} else if err != nil {
		return nil, false, err
	}
	// The listing comes first: from it, any worker finishes a submission that died here.
	if err := l.list(ctx, sub.Live); err != nil {
		return nil, attached, err
	}
	job, err = l.create(ctx, sub.Live)
	return job, attached, err
}

// ListedJob reads the row of a listed job. It writes the row if there is none, the submitter being slow or dead.
func (l *Ledger) ListedJob(ctx context.Context, live Live) (*Job, error) {
	if job, err := l.Job(ctx, live.ID); !errors.Is(err, ErrNoJob) {
		return job, err
	}
	var sub submission
	err := rows.Get(ctx, l.Store.Tables, jobRows(live.ID), specKey, &sub)
	switch {
	case errors.Is(err, storage.ErrNotFound): // gc has removed the job
		return nil, errors.Join(ErrNoJob, l.unlist(ctx, live.ID, live.Nonce))
	case err != nil:
		return nil, err
	}
	return l.create(ctx, sub.Live)
}

func (l *Ledger) create(ctx context.Context, live Live) (*Job, error) {
	job := &Job{Nonce: live.Nonce}
	job.Summary = Summary{Header: live.Header, State: Pending, Submitted: live.Submitted, Changed: live.Submitted}
	job.Start()
	if err := l.write(ctx, job, storage.Condition{Absent: true}); errors.Is(err, ErrStale) {
		return l.Job(ctx, live.ID)
	} else if err != nil {
		return nil, err
	}
	return job, l.announce(ctx, job)
}

// announce enqueues a stage that no worker began, and asks the autoscaler for a worker.
func (l *Ledger) announce(ctx context.Context, job *Job) error {
	if err := l.Enqueue(ctx, job, 1); err != nil {
		return err
	}
	return l.askForWorker(ctx)
}

func (l *Ledger) askForWorker(ctx context.Context) error {
	if l.Store.Local {
		return nil
	}
	return taskqueue.EnsureDemand(ctx, l.Store.Queues)
}

// Enqueue sends the current stage's unclaimed tasks to its queue, as up to lanes messages.
func (l *Ledger) Enqueue(ctx context.Context, job *Job, lanes int) error {
	return taskqueue.Queue{Queues: l.Store.Queues, Name: job.Queue()}.Send(ctx, job.Run(job.Queued(), l.Now()), lanes)
}

// Job reads a job row.
func (l *Ledger) Job(ctx context.Context, id string) (*Job, error) {
	return l.Refresh(ctx, &Job{Summary: Summary{Header: Header{ID: id}}})
}

// Refresh reads a job row again. It returns job itself if nothing has changed.
func (l *Ledger) Refresh(ctx context.Context, job *Job) (*Job, error) {
	if CheckID(job.ID) != nil {
		return nil, fmt.Errorf("%w: %q", ErrNoJob, job.ID)
	}
	row, err := l.Store.Tables.Get(ctx, jobRows(job.ID), jobKey)
	switch {
	case errors.Is(err, storage.ErrNotFound):
		return nil, fmt.Errorf("%w: %s", ErrNoJob, job.ID)
	case err != nil:
		return nil, err
	case row.ETag == job.ETag:
		return job, nil
	}
	return decodeJob(row)
}

// Spec reads what was submitted.
func (l *Ledger) Spec(ctx context.Context, id string) (*Spec, error) {
	row, err := l.Store.Tables.Get(ctx, jobRows(id), specKey)
	if errors.Is(err, storage.ErrNotFound) {
		return nil, fmt.Errorf("%w: %s", ErrNoJob, id)
	} else if err != nil {
		return nil, err
	}
	var sub submission
	if sub.Spec.Data, err = rows.Decode(row.Value, &sub); err != nil {
		return nil, err
	}
	text, err := sub.Spec.Bytes(ctx, l.Store)
	if err != nil {
		return nil, err
	}
	spec := &Spec{}
	err = json.Unmarshal(text, spec)
	// In version 1 of the format every destination was a folder, also one named like x.csv.
	for _, dest := range []*string{&spec.Output, &spec.Download} {
		if !spec.OneFile && output.FormatOf(*dest) != "" {
			*dest += "/"
		}
	}
	return spec, err
}

// Ended returns the jobs that have been retired, by id. One that was resumed since is live as well.
func (l *Ledger) Ended(ctx context.Context) ([]Summary, error) {
	return rows.Query[Summary](ctx, l.Store.Tables, indexRows, "", "")
}

// List returns all jobs, newest first: one query for those that ended, and a read for each live one.
func (l *Ledger) List(ctx context.Context) ([]Summary, error) {
	// A job enters the index before its listing goes, so this order misses none.
	live, err := l.listings(ctx)
	if err != nil {
		return nil, err
	}
	jobs, err := l.Ended(ctx)
	if err != nil {
		return nil, err
	}
	for _, entry := range live {
		job, err := l.Job(ctx, entry.ID)
		if errors.Is(err, ErrNoJob) {
			continue
		} else if err != nil {
			return nil, err
		}
		jobs = append(slices.DeleteFunc(jobs, func(s Summary) bool { return s.ID == job.ID }), job.Summary)
	}
	slices.SortStableFunc(jobs, func(a, b Summary) int { return b.Submitted.Compare(a.Submitted) })
	return jobs, nil
}

func (l *Ledger) write(ctx context.Context, job *Job, cond storage.Condition) error {
	job.Writer = rows.Token()
	row, err := encodeJob(job)
	if len(row) > storage.MaxRowBytes { // claims only spare work, so they give way
		job.Claims = nil
		row, err = encodeJob(job)
	}
	if err != nil {
		return err
	}
	job.ETag, err = l.Store.Tables.Put(storage.Notifying(ctx), jobRows(job.ID), jobKey, row, cond)
	if errors.Is(err, storage.ErrConflict) || errors.Is(err, storage.ErrNotFound) {
		return ErrStale
	}
	return err
}

// Swap replaces the row old by next. It returns ErrStale if the row is no longer old.
func (l *Ledger) Swap(ctx context.Context, old, next *Job) error {
	return l.write(ctx, next, storage.Condition{ETag: old.ETag})
}

// End stops a job at its current stage, from which Resume can take it up again.
func (l *Ledger) End(ctx context.Context, job *Job, state State, failure *Failure) (*Job, error) {
	next := *job
	next.State, next.Error, next.Changed = state, failure, l.Now()
	next.Spent += max(next.Changed.Sub(job.Changed), 0)
	return &next, l.Swap(ctx, job, &next)
}

// Cancel stops a job and returns its row, which shows if it had already ended otherwise.
func (l *Ledger) Cancel(ctx context.Context, id string) (*Job, error) {
	flagged := false
	for {
		job, err := l.Job(ctx, id)
		if err != nil {
			return nil, err
		}
		if !job.State.Ended() {
			job, err = l.End(ctx, job, Cancelled, nil)
		}
		switch {
		case err == nil:
			return job, l.Retire(ctx, job)
		case !errors.Is(err, ErrStale):
			return nil, err
		case !flagged:
			// A distant client may lose every race against quick iterations; workers obey the flag.
			if err := l.listAgain(ctx, job, true); err != nil {
				return nil, err
			}
			flagged = true
		}
	}
}

// Resume continues a failed or cancelled job from its last committed tasks. It leaves any other as it is.
func (l *Ledger) Resume(ctx context.Context, id string) (*Job, error) {
	job, err := l.Job(ctx, id)
	if err != nil || job.State == Succeeded {
		return job, err
	}
	if !job.State.Ended() {
		return job, l.Relist(ctx, job)
	}
	if job.Removed {
		return nil, fmt.Errorf("%w: gc has removed %s", ErrNoJob, id)
	}
	next := job.again(l.Now())
	next.State, next.Error, next.Rewinds, next.Claims = Running, nil, 0, nil
	next.Epoch++
	next.Loop.Began = next.Changed
	// The job is listed on both sides of the swap: before, lest this
	// process die in between, and after, lest a worker retire the old job.
	if err := l.listAgain(ctx, next, false); err != nil {
		return nil, err
	}
	if err := l.Swap(ctx, job, next); errors.Is(err, ErrStale) {
		return l.Resume(ctx, id)
	} else if err != nil {
		return nil, err
	}
	return next, errors.Join(l.listAgain(ctx, next, false), l.announce(ctx, next))
}

// Output returns the JSON in a succeeded job's variable "result" or "files", or nil if it has none.
func (l *Ledger) Output(ctx context.Context, job *Job, name string) ([]byte, error) {
	return job.Vars[name].Bytes(ctx, l.Store)
}

// CacheTable returns the store's cache table.
func (l *Ledger) CacheTable() cache.Table { return cache.Table{Tables: l.Store.Tables} }
