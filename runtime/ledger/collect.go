package ledger

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/whorl-mr/whorl/internal/async"
	"github.com/whorl-mr/whorl/internal/rows"
	"github.com/whorl-mr/whorl/internal/storage"
	"github.com/whorl-mr/whorl/taskqueue"
)

const (
	// rowBatch is how many dead commit rows gather before one request deletes them.
	rowBatch = 64
	// sweepEvery is how often a closer looks for what dead workers and losing attempts left.
	sweepEvery = 30 * time.Second
	// parallelDeletes bounds the blob deletions in flight.
	parallelDeletes = 16
)

// Garbage is what a closer knows will be dead once its stage has passed.
type Garbage struct {
	mu      sync.Mutex
	entries []deadItem
	rows    int
	// sweep says that tasks' blobs have died, which only a listing finds.
	sweep bool
	swept time.Time
}

type deadItem struct {
	stage int
	rows  storage.Partition
	key   string
	blob  string
}

// AddCommit adds a commit of the job's current stage, and its blob if it has one.
func (g *Garbage) AddCommit(job *Job, group int, key, blob string) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.entries = append(g.entries, deadItem{stage: job.Origin(), rows: job.CommitRows(group), key: key})
	g.rows++
	if blob != "" {
		g.entries = append(g.entries, deadItem{stage: job.Origin(), blob: blob})
	}
}

// AddReplaced adds the blobs that old's variables name and next's do not.
func (g *Garbage) AddReplaced(old, next *Job) {
	g.mu.Lock()
	defer g.mu.Unlock()
	for name, v := range old.Vars {
		if v.Blob != "" && v.Blob != next.Vars[name].Blob {
			g.entries = append(g.entries, deadItem{stage: old.Origin(), blob: v.Blob})
		}
	}
	keeps := next.Keeps()
	for stage := range old.Keeps() {
		g.sweep = g.sweep || !keeps[stage]
	}
	if g.swept.IsZero() {
		g.swept = time.Now()
	}
	g.sweep = g.sweep || time.Since(g.swept) > sweepEvery
}

// Due reports whether Collect has anything to do.
func (g *Garbage) Due() bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.sweep || g.rows >= rowBatch || len(g.entries) > g.rows
}

// Collect deletes what this worker knows to lie below the job's current stage.
func (g *Garbage) Collect(ctx context.Context, l *Ledger, job *Job) error {
	g.mu.Lock()
	var later []deadItem
	var blobs []string
	keysIn, due, sweep := map[storage.Partition][]string{}, g.rows >= rowBatch, g.sweep
	for _, e := range g.entries {
		switch {
		case e.stage >= job.Origin(), e.key != "" && !due:
			later = append(later, e)
		case e.key != "":
			keysIn[e.rows] = append(keysIn[e.rows], e.key)
			g.rows--
		default:
			blobs = append(blobs, e.blob)
		}
	}
	g.entries, g.sweep = later, false
	if sweep {
		g.swept = time.Now()
	}
	g.mu.Unlock()
	err := l.deleteBlobs(ctx, blobs)
	for _, p := range slices.SortedFunc(maps.Keys(keysIn), func(a, b storage.Partition) int { return strings.Compare(a.Key, b.Key) }) {
		keys := keysIn[p]
		err = errors.Join(err, rows.Delete(ctx, l.Store.Tables, p, keys))
	}
	if sweep {
		err = errors.Join(err, l.sweep(ctx, job))
	}
	return err
}

// Keeps returns the stages whose tasks' blobs some variable names.
func (j *Job) Keeps() map[int]bool {
	stages := map[int]bool{}
	for v := range maps.Values(j.Vars) {
		for _, stage := range v.Keeps {
			stages[stage] = true
		}
	}
	return stages
}

// sweep deletes all that lies below a job's stage and that no later stage reads.
// The row may be stale: what it shows to be dead stays dead, or is recomputed.
func (l *Ledger) sweep(ctx context.Context, job *Job) error {
	blobs, err := l.Store.Blobs.List(ctx, JobPrefix(job.ID))
	if err != nil {
		return err
	}
	// The listing could show the blobs of a later job with this id.
	if now, err := l.Refresh(ctx, job); err != nil || now.Nonce != job.Nonce {
		return err
	}
	keeps, named := job.Keeps(), map[string]bool{}
	for _, v := range job.Vars {
		named[v.Blob] = true
	}
	var dead []string
	for _, b := range blobs {
		stage, kind, staged := parseBlob(job.ID, b.Name)
		switch {
		case staged && stage < job.Origin() && !named[b.Name] && (kind != "t" || !keeps[stage]),
			job.State == Succeeded && strings.HasPrefix(b.Name, UploadPrefix(job.ID)):
			dead = append(dead, b.Name)
		}
	}
	err = errors.Join(l.deleteBlobs(ctx, dead), l.sweepMarks(ctx, job, keeps))
	for group := range job.Groups + 1 {
		err = errors.Join(err, rows.DeleteRange(ctx, l.Store.Tables, job.CommitRows(group), "", StageKey(job.Origin())))
	}
	return err
}

func (l *Ledger) sweepMarks(ctx context.Context, job *Job, keeps map[int]bool) error {
	found, err := l.Store.Tables.Query(ctx, jobRows(job.ID), markKey, markKey+StageKey(job.Origin()))
	if err != nil {
		return err
	}
	live := map[string]bool{}
	for stage := range keeps {
		live[markKey+StageKey(stage)] = job.State != Succeeded
	}
	var dead []string
	for _, row := range found {
		if !live[row.Key] {
			dead = append(dead, row.Key)
		}
	}
	return rows.Delete(ctx, l.Store.Tables, jobRows(job.ID), dead)
}

// UploadPrefix is the start of the names of a job's uploaded input, which goes when the job succeeds.
func UploadPrefix(id string) string { return JobPrefix(id) + "in/" }

func (l *Ledger) deleteBlobs(ctx context.Context, names []string) error {
	// A blob that cannot be deleted must not keep the others, so they do not share a context.
	return async.Each(ctx, len(names), parallelDeletes, func(_ context.Context, i int) error { return l.Store.Blobs.Delete(ctx, names[i], "") })
}

// Retire clears up after a job that has ended, keeping its result and what
// resuming it needs. The listing goes last, so any worker finishes what one began.
func (l *Ledger) Retire(ctx context.Context, job *Job) error {
	if err := l.index(ctx, job); err != nil {
		return err
	}
	if err := l.sweep(ctx, job); err != nil {
		return err
	}
	for _, name := range []string{taskqueue.Map, taskqueue.Reduce} {
		stale := func(r taskqueue.Run) bool { return r.Nonce == job.Nonce && r.Stage <= job.Stage }
		if err := (taskqueue.Queue{Queues: l.Store.Queues, Name: name}).Sweep(ctx, stale); err != nil {
			return err
		}
	}
	if err := l.dropDemand(ctx, job.ID); err != nil {
		return err
	}
	if err := l.unlistEnded(ctx, job); err != nil {
		return err
	}
	// The job may have been resumed meanwhile.
	now, err := l.Refresh(ctx, job)
	switch {
	case errors.Is(err, ErrNoJob):
		return l.Store.Tables.Delete(ctx, indexRows, job.ID)
	case err != nil || now == job:
		return err
	case now.State.Ended():
		return l.index(ctx, now)
	}
	// Whoever resumed it has sent its tasks, and the sweep above spared those.
	return errors.Join(l.Relist(ctx, now), l.askForWorker(ctx))
}

// SetDemand tells autoscalers how many workers are wanted. None are wanted
// only if no job is live by now, or if refused says that those that are cannot use any.
func (l *Ledger) SetDemand(ctx context.Context, workers int, refused bool) error {
	var err error
	if workers > 0 || refused {
		err = taskqueue.SetDemand(ctx, l.Store.Queues, workers)
	}
	// The caller's view may have outlived its last job, and the caller may be the last worker.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Second)
	defer cancel()
	if dropErr := l.dropDemand(ctx, ""); ctx.Err() == nil { // a slow store is no fault: the next refresh tries again
		err = errors.Join(err, dropErr)
	}
	return err
}

// dropDemand empties the demand queue if no job is live but, perhaps, the ended one.
func (l *Ledger) dropDemand(ctx context.Context, ended string) error {
	if l.Store.Local {
		return nil
	}
	others := func() (bool, error) {
		found, err := l.listings(ctx)
		return slices.ContainsFunc(found, func(live Live) bool { return live.ID != ended }), err
	}
	if busy, err := others(); busy || err != nil {
		return err
	}
	if err := taskqueue.SetDemand(ctx, l.Store.Queues, 0); err != nil {
		return err
	}
	// A submitter may have counted on a token that has just gone.
	if busy, err := others(); !busy || err != nil {
		return err
	}
	return taskqueue.EnsureDemand(ctx, l.Store.Queues)
}
