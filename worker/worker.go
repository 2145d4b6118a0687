// Package worker is a process's event loop, and the I/O that its scheduler asks for.
// It decides nothing: see package sched. It is part of the engine, and promises no
// stability: programs start a worker through package whorl.
//
// Worker.step passes one event at a time to the scheduler, and starts the actions that come back.
// Each action runs in a goroutine of its own, and ends by calling step with its event.
// store.go has the actions that need only the store, and executor.go those that need a job's code.
package worker

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"os"
	"path/filepath"
	goruntime "runtime"
	"strings"
	"sync"
	"time"

	"github.com/whorl-mr/whorl/internal/rows"
	"github.com/whorl-mr/whorl/internal/storage"
	"github.com/whorl-mr/whorl/runtime"
	"github.com/whorl-mr/whorl/runtime/fleet"
	"github.com/whorl-mr/whorl/runtime/ledger"
	"github.com/whorl-mr/whorl/runtime/sched"
	"github.com/whorl-mr/whorl/worker/child"
)

// Config sets up a worker.
type Config struct {
	Store *storage.Store
	// Jobs holds the jobs that this process can run, by name.
	Jobs map[string]runtime.Definition
	// ID is made up if empty. It must not be used twice.
	ID string
	// Slots is how many tasks run at once; 0 means one per core.
	Slots int
	// Memory is the budget for splits and tasks together; 0 means 1 GiB.
	Memory int64
	// Cache is the part of Memory that parsed splits may take; 0 means two thirds.
	// Too much leaves little for shuffles, and too little parses splits again in every iteration.
	Cache int64
	// Disk bounds the evicted splits kept under Scratch; 0 means eight times Memory, and a negative value keeps none.
	Disk int64
	// Scratch is a folder of this worker's own; see NewScratch. It is created when needed.
	Scratch string
	// IdleExit, if set, ends the worker once it has had no job for so long.
	IdleExit time.Duration
	// Cost is the worker's price per hour.
	Cost         float64
	AllowShipped bool
	// Only restricts the worker to the job with this id, and ends it with that job.
	Only string
	// Suspect, if set, is a row of a job whose last worker died: that stage runs in child processes.
	Suspect *ledger.Job
	// Launch starts child processes, which open the store by the name Storage. Without it the worker runs no
	// shipped binary, and work that keeps ending its worker cannot be told from evictions, and gets more tries.
	Launch  child.Launcher
	Storage string
	Log     *slog.Logger
}

// ErrUnfit is the cause of a worker's exit when the fault lies with it, and not with a job.
var ErrUnfit = sched.ErrUnfit

// leaveLimit bounds the requests that a worker still makes after its end.
const leaveLimit = 2 * time.Second

// errFinished ends a worker's context when it exits of its own accord.
var errFinished = errors.New("the worker has finished")

// Worker pulls tasks from a store and runs them.
type Worker struct {
	views *fleet.Reader
	// Drain ends the context drained.
	drained context.Context
	drain   context.CancelFunc
	// exit takes the scheduler's last word.
	exit chan error

	// mu admits one event at a time, and guards all below.
	mu        sync.Mutex
	scheduler *sched.Scheduler
	// The executor is that of the worker's own program.
	*executor
	shipped map[string]*shipped
	// timer gives the scheduler an event at wake.
	timer *time.Timer
	wake  time.Time
}

// New returns a worker that has not started.
func New(cfg Config) *Worker {
	host, _ := os.Hostname() // only a label
	cfg.ID = cmp.Or(cfg.ID, label(host)+"-"+rows.Token()[:8])
	cfg.Slots = cmp.Or(cfg.Slots, goruntime.GOMAXPROCS(0))
	cfg.Memory = cmp.Or(cfg.Memory, 1<<30)
	cfg.Cache = min(cmp.Or(cfg.Cache, cfg.Memory/3*2), cfg.Memory)
	cfg.Scratch = cmp.Or(cfg.Scratch, filepath.Join(os.TempDir(), "whorl-"+rows.Token()))
	cfg.Disk = cmp.Or(cfg.Disk, 8*cfg.Memory)
	cfg.Log = cmp.Or(cfg.Log, slog.New(slog.DiscardHandler)).With("worker", cfg.ID)
	self := fleet.Worker{
		ID: cfg.ID, Host: host, Platform: goruntime.GOOS + "/" + goruntime.GOARCH, Started: time.Now().UTC(),
		Slots: cfg.Slots, Cost: cfg.Cost, Memory: cfg.Memory, CacheLimit: cfg.Cache, Only: cfg.Only, Codes: map[string]string{},
		AllowShipped: cfg.AllowShipped, Hosts: cfg.AllowShipped && cfg.Launch != nil && cfg.Only == "",
	}
	for name, job := range cfg.Jobs {
		self.Codes[name] = job.Version
	}
	w := &Worker{executor: newExecutor(cfg, ""), shipped: map[string]*shipped{}, exit: make(chan error, 1)}
	w.drained, w.drain = context.WithCancel(context.Background())
	w.views = fleet.NewReader(w.db, &self)
	w.scheduler = sched.New(sched.Config{
		Self: self, Cache: cfg.Cache, Disk: cfg.Disk, IdleExit: cfg.IdleExit,
		Local: cfg.Store.Local, CanIsolate: cfg.Launch != nil, Suspect: cfg.Suspect,
	})
	return w
}

// label makes a host's name fit for a key.
func label(host string) string {
	host, _, _ = strings.Cut(strings.ToLower(host), ".")
	host = strings.Map(func(r rune) rune {
		if r >= 'a' && r <= 'z' || r >= '0' && r <= '9' || r == '-' {
			return r
		}
		return -1
	}, host)
	return cmp.Or(host[max(len(host)-16, 0):], "worker")
}

// ID returns the worker's id.
func (w *Worker) ID() string { return w.cfg.ID }

// Run works until the worker has drained, been idle for IdleExit, or seen its
// only job end, and returns nil then. When ctx ends it drops its work at once.
func (w *Worker) Run(ctx context.Context) error {
	ctx, stop := context.WithCancelCause(ctx)
	w.mu.Lock()
	w.ctx, w.post = ctx, w.step
	w.timer = time.AfterFunc(0, func() { w.step(w.sample()) })
	w.mu.Unlock()
	defer context.AfterFunc(w.drained, func() { w.step(sched.Drain{}) })()
	if watch := w.cfg.Store.Watch; watch != nil {
		w.group.Go(func() { watch(ctx, w.notify) })
	}
	var err error
	select {
	case err = <-w.exit:
	case <-ctx.Done():
		err = context.Cause(ctx)
	}
	w.mu.Lock()
	stop(errFinished)
	w.timer.Stop()
	w.mu.Unlock()
	w.wait()

	last, cancel := context.WithTimeout(context.WithoutCancel(ctx), leaveLimit)
	defer cancel()
	// Should these fail, the heartbeat's lease runs out and other workers remove the rows.
	if w.db.CacheTable().Withdraw(last, w.cfg.ID, w.scheduler.PublishedData()) == nil {
		_ = fleet.Leave(last, w.db, w.cfg.ID)
	}
	return err
}

// step is the worker's event loop. It runs on the goroutine that has the event,
// because handing each one to a goroutine of its own made a short iteration 4% slower.
func (w *Worker) step(event sched.Event) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.ctx.Err() != nil {
		return
	}
	switch e := event.(type) {
	case sched.ProgramEnded:
		delete(w.shipped, e.Program)
	case sched.Sampled: // the timer has fired
		w.wake = time.Time{}
	}
	now := time.Now()
	for events := []sched.Event{event}; len(events) > 0; events = events[1:] {
		for _, action := range w.scheduler.Step(now, events[0]) {
			if answer := w.do(action); answer != nil {
				events = append(events, answer)
			}
		}
	}
	if next := w.scheduler.Wake(); w.wake.IsZero() || next.Before(w.wake) {
		w.wake = next
		w.timer.Reset(next.Sub(now))
	}
}

// notify passes on a store's hint.
func (w *Worker) notify(table, key string) {
	var e sched.Notified
	switch table {
	case "":
		e.Queue = key
	case ledger.JobsTable:
		e.Job = key
	}
	w.step(e)
}

// Drain makes the worker take nothing new, hand back what it has not started,
// commit what it can finish in time, and leave. Run returns within 25 seconds.
func (w *Worker) Drain() { w.drain() }

// Status returns what the worker's next heartbeat would say.
func (w *Worker) Status() *fleet.Worker {
	w.mu.Lock()
	defer w.mu.Unlock()
	self := w.scheduler.Heartbeat()
	self.Draining = self.Draining || w.drained.Err() != nil
	return self
}

// View returns the worker's latest view of the fleet.
func (w *Worker) View() *fleet.View {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.scheduler.View()
}
