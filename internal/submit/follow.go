package submit

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"github.com/whorl-mr/whorl/internal/async"
	"github.com/whorl-mr/whorl/runtime/figures"
	"github.com/whorl-mr/whorl/runtime/fleet"
	"github.com/whorl-mr/whorl/runtime/ledger"
	"github.com/whorl-mr/whorl/worker"
)

const (
	// A watcher pauses for a twentieth of the time that it has waited so far, so it reports a job's end at most 5% late.
	pollFraction = 20
	minPoll      = 20 * time.Millisecond
	maxPoll      = time.Second
	// localPoll is the least pause beside a worker in this process, whose return announces the end.
	localPoll = 100 * time.Millisecond
	// firstLook is when a watcher first looks at the fleet; a quick job ends before that.
	firstLook = 300 * time.Millisecond
	// oldStage is the age from which a watcher reads a stage's commits. An iteration rarely lives that long.
	oldStage = 3 * time.Second
)

// MaxSlots is the most tasks that one worker may run at once.
const MaxSlots = 4096

// Follow waits for a job to end and returns its last row, also beside an error.
// If local is not nil, a worker with that configuration runs the job's tasks
// meanwhile. Update, if not nil, is called after every look at the job.
func Follow(ctx context.Context, db *ledger.Ledger, job *ledger.Job, local *worker.Config, update func(figures.Snapshot)) (*ledger.Job, error) {
	f := &follower{db: db, update: update, began: time.Now(), Snapshot: figures.Snapshot{Job: job}}
	var err error
	f.report()
	for err == nil && !f.Job.State.Ended() {
		if local != nil {
			err = f.work(ctx, *local)
		}
		if err == nil && !f.Job.State.Ended() {
			async.Sleep(ctx, f.pause(minPoll))
			err = f.look(ctx)
		}
	}
	return f.Job, err
}

type follower struct {
	figures.Snapshot
	db     *ledger.Ledger
	update func(figures.Snapshot)
	worker *worker.Worker
	// began is when the watch began, and looked when the fleet was last read.
	began, looked time.Time
	// commitsDue is when the commits may be read again.
	commitsDue time.Time
}

// lookEvery is the pause between two reads of the heartbeats. In a large fleet each takes much of their partition's rate.
func (f *follower) lookEvery() time.Duration {
	if f.Fleet == nil {
		return fleet.BeatEvery
	}
	return f.Fleet.Period()
}

func (f *follower) pause(least time.Duration) time.Duration {
	return min(max(time.Since(f.began)/pollFraction, least), maxPoll)
}

// work runs a worker for the job until it returns, which it does once the job has ended and is retired.
func (f *follower) work(ctx context.Context, cfg worker.Config) error {
	working, stop := context.WithCancel(ctx)
	defer stop()
	cfg.Store, cfg.Only = f.db.Store, f.Job.ID
	w, returned := worker.New(cfg), make(chan error, 1)
	f.worker = w
	defer func() { f.worker = nil }()
	go func() { returned <- w.Run(working) }()
	for {
		select {
		case err := <-returned:
			if err == nil {
				err = f.look(ctx)
			}
			if err == nil { // a worker also returns if it finds the job unlisted
				err = f.db.Relist(ctx, f.Job)
			}
			return err
		case <-time.After(min(f.pause(localPoll), maxPoll/4)):
			if err := f.look(ctx); err != nil {
				stop()
				return cmp.Or(err, <-returned)
			}
		}
	}
}

func (f *follower) look(ctx context.Context) error {
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	job, err := f.db.Refresh(ctx, f.Job)
	switch {
	case err != nil:
		return err
	case job.Nonce != f.Job.Nonce:
		return ledger.ErrNoJob
	}
	f.Job = job
	switch {
	case job.State.Ended():
	case f.worker != nil: // its own status is fresher than its heartbeat
		self, view := f.worker.Status(), *f.worker.View()
		view.Workers = append(slices.DeleteFunc(slices.Clone(view.Workers), func(w *fleet.Worker) bool { return w.ID == self.ID }), self)
		slices.SortFunc(view.Workers, func(a, b *fleet.Worker) int { return strings.Compare(a.ID, b.ID) })
		f.Fleet = &view
	case time.Since(f.began) >= firstLook && time.Since(f.looked) >= f.lookEvery():
		if f.Fleet, err = fleet.Read(ctx, f.db); err != nil {
			return err
		}
		f.looked = time.Now()
		if f.Fleet.Job(job.ID) == nil {
			err = f.db.Relist(ctx, job)
		}
	}
	if err == nil {
		err = f.readCommits(ctx)
	}
	f.report()
	return err
}

// readCommits finds the work of the workers that have left a stage. It spends at most a twentieth of its time on that.
func (f *follower) readCommits(ctx context.Context) (err error) {
	start := time.Now()
	isOld := f.Job.Carried > 0 || f.db.Now().Sub(f.Job.Changed) > oldStage
	isNews := f.worker != nil || !f.looked.Before(f.commitsDue)
	if f.update == nil || f.Job.State.Ended() || !isOld || !isNews || start.Before(f.commitsDue) {
		return nil
	}
	f.Committed, err = figures.ReadCommitted(ctx, f.db, f.Job)
	f.commitsDue = start.Add(max(pollFraction*time.Since(start), fleet.BeatEvery*9/10))
	return err
}

func (f *follower) report() {
	if f.update != nil {
		f.Now = f.db.Now()
		f.update(f.Snapshot)
	}
}
