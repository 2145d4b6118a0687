// Package worker owns a process's life: its slots, taking work, running it,
// heartbeats and draining. Programs start one through package whorl.
//
// A worker has one goroutine for its heartbeat, one for each live job that it
// can run, and one for each running attempt. Worker.mu guards what they share,
// and is never held across a request.
package worker

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"maps"
	"os"
	"path/filepath"
	goruntime "runtime"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"github.com/whorl-mr/whorl/cache"
	"github.com/whorl-mr/whorl/internal/rows"
	"github.com/whorl-mr/whorl/internal/storage"
	"github.com/whorl-mr/whorl/runtime"
	"github.com/whorl-mr/whorl/runtime/fleet"
	"github.com/whorl-mr/whorl/runtime/ledger"
)

// Code is a job that this process can run.
type Code struct {
	// Version is what a submission's Code must equal.
	Version string
	// Commands marks code that runs its submitter's commands, whatever a stored job says of itself.
	Commands bool
	Build    func(*ledger.Spec) (*runtime.Program, error)
}

// Config sets up a worker.
type Config struct {
	Store *storage.Store
	// Jobs holds the jobs by name.
	Jobs map[string]Code
	// ID is made up if empty. It must not be used twice.
	ID string
	// Slots is how many tasks run at once; 0 means one per core.
	Slots int
	// Memory is the budget for splits and tasks together; 0 means 1 GiB.
	Memory int64
	// Cache is the part of Memory that parsed splits may take; 0 means two thirds.
	// Too much leaves little for shuffles, and too little parses splits again in every iteration.
	Cache int64
	// Disk bounds the evicted splits kept under Scratch; 0 means eight times Memory, and less than that none.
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
	// Isolate runs suspect work in a child process; see Exec. Without it, work
	// that keeps ending its worker cannot be told from evictions, and gets more tries.
	Isolate Isolator
	Log     *slog.Logger
}

// ErrUnfit is the cause of a worker's exit when the fault lies with it, and not with a job.
var ErrUnfit = errors.New("this worker fails what others can run, and has taken itself out")

const (
	// drainLimit is how long running tasks may go on once a drain begins. With leaveLimit it stays under 25 s.
	drainLimit = 20 * time.Second
	leaveLimit = 2 * time.Second
	// pollBurst is how many polls a long wait may make before they drop to one a second.
	pollBurst = 6
)

// Worker pulls tasks from a store and runs them.
type Worker struct {
	cfg   Config
	db    *ledger.Ledger
	cache *cache.Cache
	// polls paces long waits. With a heartbeat and a look at the fleet, that is three requests a second.
	polls *rate.Limiter
	// nudge asks for a heartbeat now.
	nudge chan struct{}
	// seen tells Host of a change, and root is the logger for its children.
	seen chan struct{}
	root *slog.Logger
	// publishing is held, as a channel, while a row of the cache table is written; it guards published.
	publishing chan struct{}
	published  map[string]publication
	tasks      sync.WaitGroup

	mu   sync.Mutex
	stop context.CancelCauseFunc
	self fleet.Worker
	view *fleet.View
	jobs map[string]*job
	sharing
	// portion is what this process may use now.
	portion portion
	// granted is the memory promised to running attempts.
	granted int64
	// blamed counts the tasks that failed here and then succeeded elsewhere, since the last success here.
	blamed    int
	drainEnds time.Time
	exit      error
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
	root := cmp.Or(cfg.Log, slog.New(slog.DiscardHandler))
	cfg.Log = root.With("worker", cfg.ID)
	w := &Worker{
		cfg:        cfg,
		db:         ledger.New(cfg.Store),
		cache:      cache.New(cfg.Cache, filepath.Join(cfg.Scratch, "cache"), cfg.Disk),
		polls:      rate.NewLimiter(1, pollBurst),
		nudge:      make(chan struct{}, 1),
		seen:       make(chan struct{}, 1),
		root:       root,
		portion:    portion{cfg.Slots, cfg.Memory, cfg.Cache, cfg.Disk},
		publishing: make(chan struct{}, 1),
		published:  map[string]publication{},
		view:       &fleet.View{},
		jobs:       map[string]*job{},
	}
	w.self = fleet.Worker{
		ID: cfg.ID, Host: host, Platform: goruntime.GOOS + "/" + goruntime.GOARCH, Started: w.db.Now(),
		Slots: cfg.Slots, Cost: cfg.Cost, Memory: cfg.Memory, Only: cfg.Only, AllowShipped: cfg.AllowShipped,
		Codes: map[string]string{},
	}
	for name, code := range cfg.Jobs {
		w.self.Codes[name] = code.Version
	}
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

var errFinished = errors.New("the worker has finished")

// Run works until the worker has drained, been idle for IdleExit, or seen its
// only job end, and returns nil then. When ctx ends it drops its work at once.
func (w *Worker) Run(ctx context.Context) error {
	ctx, stop := context.WithCancelCause(ctx)
	w.mu.Lock()
	w.stop = stop
	w.mu.Unlock()
	presence := fleet.Join(w.db, w.cfg.ID)
	stop(w.pulse(ctx, presence))
	w.tasks.Wait()

	last, cancel := context.WithTimeout(context.WithoutCancel(ctx), leaveLimit)
	defer cancel()
	// Should these fail, the heartbeat's lease runs out and other workers remove the rows.
	if w.db.CacheTable().Withdraw(last, w.cfg.ID, slices.Collect(maps.Keys(w.published))) == nil {
		_ = presence.Leave(last)
	}
	if err := context.Cause(ctx); !errors.Is(err, errFinished) {
		return err
	}
	return w.exit
}

// Drain makes the worker take nothing new, hand back what it has not started,
// commit what it can finish in time, and leave. Run returns within 25 seconds.
func (w *Worker) Drain() { w.drain(nil) }

func (w *Worker) drain(cause error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.self.Draining {
		return
	}
	w.self.Draining, w.drainEnds, w.exit = true, time.Now().Add(drainLimit), cause
	w.cfg.Log.Info("draining", "running", w.self.Busy)
	w.wakeAll()
	signal(w.nudge)
}

// Status returns what the worker's next heartbeat would say.
func (w *Worker) Status() *fleet.Worker {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.status()
}

// View returns the worker's latest snapshot of the fleet.
func (w *Worker) View() *fleet.View {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.view
}

func (w *Worker) status() *fleet.Worker {
	self := w.self
	self.Cached = w.cache.Used()
	if w.portion.Slots == 0 && len(w.jobs) == 0 { // all are lent
		self.Slots, self.Cost = 0, 0
	}
	for _, j := range w.sortedJobs() {
		if j.stage != nil {
			self.Jobs = append(self.Jobs, j.stage.activity())
		}
	}
	return &self
}

func (w *Worker) sortedJobs() []*job {
	return slices.SortedFunc(maps.Values(w.jobs), func(a, b *job) int { return cmp.Compare(a.live.ID, b.live.ID) })
}

func (w *Worker) wakeAll() {
	for _, j := range w.jobs {
		signal(j.wake)
	}
}

func signal(c chan struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}

// pause waits for d, a signal or the context's end.
func pause(ctx context.Context, d time.Duration, wake <-chan struct{}) {
	timer := time.NewTimer(d)
	defer timer.Stop()
	select {
	case <-timer.C:
	case <-wake:
	case <-ctx.Done():
	}
}
