package worker

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/zeebo/xxh3"

	"github.com/whorl-mr/whorl/internal/span"
	"github.com/whorl-mr/whorl/internal/storage"
	"github.com/whorl-mr/whorl/runtime"
	"github.com/whorl-mr/whorl/runtime/fleet"
	"github.com/whorl-mr/whorl/runtime/ledger"
	"github.com/whorl-mr/whorl/runtime/sched"
	"github.com/whorl-mr/whorl/taskqueue"
)

const (
	// storageTries is how often a lasting storage error, such as a full disk, is tried again before it fails the job.
	storageTries = 4
	// widthMemory is how long a wide stage keeps up the demand for workers.
	widthMemory = 30 * time.Second
)

// job is one live job on this worker. Its goroutine makes all the job's requests but those of tasks.
type job struct {
	w      *Worker
	live   ledger.Live
	log    *slog.Logger
	wake   chan struct{}
	runner *runtime.Runner
	// background holds the goroutines that must end before the job's folder goes.
	background sync.WaitGroup

	// waits learns, by step, how long this worker waits for a stage to close.
	waits map[string]*taskqueue.Poller
	// bystander paces the polls while the worker has had no part in stage after stage.
	bystander *taskqueue.Poller
	// ended says that this worker ended the job, and so retires it.
	ended bool
	// fetched lists the keys of what was fetched early, whose rows go with the job.
	fetched []string
	forecast

	// Worker.mu guards the rest.
	stage *stage
	turns
	// paces holds the smoothed seconds per unit of size, by step; loadPaces by data.
	paces, loadPaces map[string]float64
	width            int
	widthAt          time.Time
	warming          span.Set
	warmed           int
	warmAgain        time.Time
	collecting       bool
	logs             int
}

func newJob(w *Worker, live ledger.Live) *job {
	j := &job{
		w: w, live: live, log: w.cfg.Log.With("job", live.ID), wake: make(chan struct{}, 1),
		waits: map[string]*taskqueue.Poller{}, paces: map[string]float64{}, loadPaces: map[string]float64{},
	}
	j.resting = live.Planned() // until there is a plan
	j.runner = &runtime.Runner{
		Ledger: w.db, Cache: w.cache, Memory: w.cfg.Memory,
		Scratch: filepath.Join(w.cfg.Scratch, fmt.Sprintf("job-%x", xxh3.HashString128(live.Nonce).Bytes())), // stored text is no path
	}
	return j
}

// run follows the job from stage to stage until it ends or the worker leaves.
func (j *job) run(ctx context.Context) {
	w := j.w
	ctx, cancel := context.WithCancel(ctx)
	j.log.Info("joining job", "name", j.live.Name)
	row, err := j.follow(ctx)
	cancel()
	j.background.Wait()
	if row != nil {
		j.log.Info("leaving job", "state", row.State)
	}
	_ = os.RemoveAll(j.runner.Scratch) // the worker's own folder goes in any case

	w.mu.Lock()
	defer w.mu.Unlock()
	delete(w.jobs, j.live.ID)
	w.cache.Tidy(w.reads)
	switch {
	case w.cfg.Only != "" && err != nil:
		w.stop(err)
	case w.cfg.Only != "", w.self.Draining && len(w.jobs) == 0:
		w.stop(errFinished)
	}
}

// reads reports whether some job has claims on cached data.
func (w *Worker) reads(data string) bool {
	for _, j := range w.jobs {
		if j.stage != nil {
			if _, ok := j.stage.Job.Claims[data]; ok {
				return true
			}
		}
	}
	return false
}

var errLeft = errors.New("the worker has left the job")

func (j *job) follow(ctx context.Context) (*ledger.Job, error) {
	db, metered := j.w.db, storage.WithMeter(ctx, &j.runner.Meter)
	var row *ledger.Job
	for failures := 0; ctx.Err() == nil; {
		var next *ledger.Job
		var err error
		switch {
		case row == nil || failures > 0:
			if row, err = j.find(metered); err != nil || row.State.Ended() {
				break
			}
			fallthrough
		case !row.State.Ended():
			next, err = j.work(metered, row)
		}
		if err == nil && next == nil && row.State.Ended() {
			if next, err = j.retire(ctx, row); err == nil && next == nil {
				return row, nil
			}
		}
		switch {
		case err == nil && next.Nonce == j.live.Nonce:
			row, failures = next, 0
			continue
		case err == nil, errors.Is(err, ledger.ErrNoJob), errors.Is(err, errLeft), ctx.Err() != nil:
			return row, nil
		}
		j.log.Warn("cannot go on with the job", "error", err)
		if failures++; row != nil && !row.State.Ended() && (runtime.IsPermanent(err) || failures >= storageTries && !j.deniedAlone(ctx, err)) {
			failure := &ledger.Failure{Message: storage.Redact(err.Error()), Step: row.Step, Task: ledger.MergeTask}
			if _, err := db.End(ctx, row, ledger.Failed, failure); err == nil {
				j.ended = true
				continue
			}
		}
		if failures >= storageTries {
			pause(ctx, fleet.BeatEvery, nil)
			return row, err
		}
		pause(ctx, retryDelay(failures), nil)
	}
	return row, nil
}

// deniedAlone reports whether err comes of this worker's own credentials: others get on with the job.
func (j *job) deniedAlone(ctx context.Context, err error) bool {
	if !errors.Is(err, storage.ErrDenied) {
		return false
	}
	j.vanish()
	pause(ctx, fleet.Lease, nil) // for their heartbeats to show it
	return slices.ContainsFunc(j.w.View().Able(&j.live.Header), func(other *fleet.Worker) bool {
		a := other.Activity(j.live.ID)
		return a != nil && !a.Taken.Empty()
	})
}

// find reads the job row, writing it if the submitter died before that.
func (j *job) find(ctx context.Context) (*ledger.Job, error) {
	db := j.w.db
	row, err := db.Job(ctx, j.live.ID)
	if errors.Is(err, ledger.ErrNoJob) {
		row, err = db.Complete(ctx, j.live)
	}
	if err == nil && row.Nonce != j.live.Nonce {
		return nil, ledger.ErrNoJob
	}
	return row, err
}

// prepare builds the job's program once.
func (j *job) prepare(ctx context.Context) error {
	if j.runner.Program != nil {
		return nil
	}
	spec, err := j.w.db.Spec(ctx, j.live.ID)
	if err != nil {
		return err
	}
	// Workers choose a job by its live row, which whoever can write to the store can make differ from the truth.
	code := j.w.cfg.Jobs[spec.Name]
	if spec.Name != j.live.Name || code.Commands && !j.live.Commands {
		return runtime.Permanent(fmt.Errorf("the stored job does not match the code of %s; submit it again", j.live.Name))
	}
	program, err := code.Build(spec)
	if err != nil {
		return runtime.Permanent(fmt.Errorf("planning %s: %w", spec.Name, err))
	}
	j.runner.Spec, j.runner.Program = spec, program
	return nil
}

// work takes part in one stage and returns the row that follows it.
func (j *job) work(ctx context.Context, row *ledger.Job) (*ledger.Job, error) {
	if err := j.prepare(ctx); err != nil {
		return nil, err
	}
	s := newStage(ctx, j, row)
	defer s.leave()
	next, err := s.run()
	switch {
	case errors.Is(err, ledger.ErrStale):
		next, err = j.w.db.Refresh(ctx, row)
	case errors.Is(err, errAside):
		next, err = s.standAside()
	}
	if err == nil {
		j.collect(ctx, next)
	}
	return next, err
}

// collect deletes, in the background, what the stages before row have left.
func (j *job) collect(ctx context.Context, row *ledger.Job) {
	if row.State.Ended() || !j.runner.Garbage.Due() {
		return
	}
	w := j.w
	w.mu.Lock()
	defer w.mu.Unlock()
	if j.collecting {
		return
	}
	j.collecting = true
	j.background.Go(func() {
		if err := j.runner.Garbage.Collect(ctx, w.db, row); err != nil && ctx.Err() == nil {
			j.log.Warn("cannot delete intermediates", "error", err)
		}
		w.mu.Lock()
		defer w.mu.Unlock()
		j.collecting = false
	})
}

// vanish takes the job out of the worker's heartbeat, and frees the slots kept for it.
func (j *job) vanish() {
	j.w.mu.Lock()
	defer j.w.mu.Unlock()
	j.stage = nil
	j.w.dispatch()
}

// retire clears up after an ended job, or stays to see that whoever ended it
// does. It returns a row only if the job has been resumed meanwhile.
func (j *job) retire(ctx context.Context, row *ledger.Job) (*ledger.Job, error) {
	w := j.w
	j.vanish()
	for _, data := range j.fetched {
		w.withdraw(ctx, data)
	}
	j.fetched = nil
	for began := time.Now(); !j.ended && w.cfg.Only == ""; pause(ctx, fleet.BeatEvery, j.wake) {
		view := w.View()
		live := view.Job(row.ID)
		if live == nil || ctx.Err() != nil || w.Status().Draining {
			return nil, nil
		}
		// In a large fleet one worker is enough, unless it cannot run this job.
		overdue := time.Since(began) > 3*fleet.Lease || time.Since(began) > fleet.Lease && sched.Keeper(view, w.cfg.ID)
		if overdue || live.Epoch > row.Epoch && w.polls.Allow() {
			if next, err := w.db.Refresh(ctx, row); err != nil || next != row {
				return next, err
			}
		}
		if overdue {
			break
		}
	}
	j.ended = false
	if err := w.db.Retire(ctx, row); err != nil {
		return nil, err
	}
	signal(w.nudge)
	return nil, nil
}
