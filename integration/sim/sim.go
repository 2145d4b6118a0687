// Package sim owns the simulation: the real workers and runtime over the
// in-memory driver, in the virtual time of testing/synctest. Latencies, faults
// and the history of each process follow from a seed.
//
// Go picks at random among the things that happen at one instant. So that a seed replays, the
// simulation runs on one core, and gives each storage call, task and wait an instant of its own.
package sim

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"math/rand"
	"os"
	"path/filepath"
	goruntime "runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/cryptotest"
	"testing/synctest"
	"time"

	"github.com/whorl-mr/whorl/internal/input"
	"github.com/whorl-mr/whorl/internal/output"
	"github.com/whorl-mr/whorl/internal/storage"
	"github.com/whorl-mr/whorl/internal/storage/memory"
	"github.com/whorl-mr/whorl/runtime"
	"github.com/whorl-mr/whorl/runtime/ledger"
	"github.com/whorl-mr/whorl/worker"
)

// Options set up a fleet.
type Options struct {
	memory.Options
	// Jobs are those that every worker can run. See Jobs.
	Jobs map[string]runtime.Definition
	// FoldBytesPerSecond is how fast one slot combines, encodes or decodes accumulators. Zero is instant.
	FoldBytesPerSecond float64
	// MaxCalls and MaxTime bound the run, so that a hang fails. They default to 2,000,000 calls and an hour.
	MaxCalls int64
	MaxTime  time.Duration
	// Hook, if set, sees every storage call of every process.
	Hook func(p *Process, call memory.Call, do func() error) error
}

// Azure returns the options of a fleet in one region, on a store that is calm: it has no tail and throttles
// nothing. The latencies and the speed of folding are planning figures, and not measured on Azure.
func Azure(seed uint64, jobs map[string]runtime.Definition) Options {
	return Options{Jobs: jobs, FoldBytesPerSecond: 2e9, Options: memory.Options{
		Seed:      seed,
		Latency:   memory.Latency{Table: 10 * time.Millisecond, Queue: 10 * time.Millisecond, Blob: 25 * time.Millisecond, Jitter: 0.3},
		Bandwidth: memory.Bandwidth{Connection: 60e6, Machine: 500e6, Ingress: 60e9 / 8, Egress: 120e9 / 8},
	}}
}

// Distant adds Azure's rate limits to Azure's options, and a tail: one call in a hundred takes 0.5 to 5 s.
func Distant(seed uint64, jobs map[string]runtime.Definition) Options {
	opt := Azure(seed, jobs)
	opt.Rates, opt.Latency.Tail = memory.AzureRates, 0.01
	return opt
}

// Fleet is an account and the processes around it.
type Fleet struct {
	T       *testing.T
	Account *memory.Account
	// Ledger is an onlooker's: its calls meet the account's faults, but no hook.
	Ledger *ledger.Ledger
	// Direct reads and writes the same rows in no time, and meets no faults.
	Direct *ledger.Ledger
	// Ctx ends with the simulation.
	Ctx context.Context

	opt     Options
	scratch string
	fail    context.CancelCauseFunc
	calls   atomic.Int64
	group   sync.WaitGroup

	mu        sync.Mutex
	processes []*Process
	swapped   chan struct{}
}

// Run calls f in virtual time, and then ends all processes. It cannot be
// part of a parallel test. Set WHORL_SIM_LOG to see the workers' logs, or to "calls" for their calls too.
func Run(t *testing.T, opt Options, f func(*Fleet)) {
	t.Helper()
	scratch := t.TempDir()
	defer goruntime.GOMAXPROCS(goruntime.GOMAXPROCS(1))
	cryptotest.SetGlobalRandom(t, opt.Seed) // tokens
	rand.Seed(int64(opt.Seed))              //nolint:staticcheck // the backoff library draws its jitter from this source
	synctest.Test(t, func(t *testing.T) {
		opt.MaxCalls, opt.MaxTime = cmp.Or(opt.MaxCalls, 2_000_000), cmp.Or(opt.MaxTime, time.Hour)
		ctx, fail := context.WithCancelCause(context.Background())
		ctx, cancel := context.WithTimeoutCause(ctx, opt.MaxTime, fmt.Errorf("no end after %s", opt.MaxTime))
		fleet := &Fleet{T: t, Account: memory.New(opt.Options), Ctx: ctx, opt: opt, scratch: scratch, fail: fail, swapped: make(chan struct{})}
		fleet.Ledger = ledger.New(storage.Reliable(fleet.Account.Store(func(_ context.Context, call memory.Call, do func() error) error {
			(&Process{fleet: fleet}).stagger(call.Op, call.Name)
			return do()
		})))
		fleet.Direct = ledger.New(fleet.Account.Direct())
		defer func() {
			for _, p := range fleet.Processes() {
				p.Kill()
			}
			cancel()
			fleet.group.Wait()
			time.Sleep(time.Second) // for calls that no worker waits for; synctest allows no goroutine to stay
		}()
		f(fleet)
	})
}

// Calls returns the number of storage calls that processes have made.
func (f *Fleet) Calls() int64 { return f.calls.Load() }

// Go runs a part of the scenario beside the rest. It must return once Ctx ends.
func (f *Fleet) Go(part func()) { f.group.Go(part) }

// Sleep lets virtual time pass, and reports whether the simulation goes on.
func (f *Fleet) Sleep(d time.Duration) bool { return f.Account.Sleep(f.Ctx, d) == nil }

// Processes returns all that were started, oldest first.
func (f *Fleet) Processes() []*Process {
	f.mu.Lock()
	defer f.mu.Unlock()
	return append([]*Process(nil), f.processes...)
}

// Alive returns the workers that have not ended.
func (f *Fleet) Alive() []*Process {
	var alive []*Process
	for _, p := range f.Processes() {
		if p.Worker != nil && p.ctx.Err() == nil {
			alive = append(alive, p)
		}
	}
	return alive
}

// Start starts a worker. Its store, jobs, id and folder are filled in, and it has one slot unless cfg says otherwise.
func (f *Fleet) Start(cfg worker.Config) *Process {
	p := f.Process()
	cfg.Store, cfg.ID, cfg.Slots = p.Store, p.ID, cmp.Or(cfg.Slots, 1)
	cfg.Scratch = cmp.Or(cfg.Scratch, filepath.Join(f.scratch, p.ID))
	p.cores = make(chan struct{}, cfg.Slots)
	if cfg.Jobs == nil {
		cfg.Jobs = f.opt.Jobs
	}
	cfg.Jobs = maps.Clone(cfg.Jobs)
	for name, code := range cfg.Jobs {
		cfg.Jobs[name] = ChangeSteps(code, staggerTasks)
		if f.opt.FoldBytesPerSecond > 0 {
			cfg.Jobs[name] = ChangeSteps(cfg.Jobs[name], p.chargeForFolding)
		}
	}
	cfg.Launch = p.launcher(cfg)
	if os.Getenv("WHORL_SIM_LOG") != "" {
		cfg.Log = slog.New(slog.NewTextHandler(os.Stdout, &slog.HandlerOptions{Level: slog.LevelDebug}))
	}
	w := worker.New(cfg)
	f.mu.Lock()
	p.Worker = w
	f.mu.Unlock()
	f.Go(func() {
		defer close(p.done)
		defer p.Kill()
		p.stagger("start")
		p.err = w.Run(p.ctx)
	})
	return p
}

// StartN starts n workers alike.
func (f *Fleet) StartN(n int, cfg worker.Config) []*Process {
	started := make([]*Process, n)
	for i := range started {
		started[i] = f.Start(cfg)
	}
	return started
}

// Spec returns a submission of one of the fleet's jobs. Each text becomes an input file.
func (f *Fleet) Spec(id, name string, flags any, texts ...string) *ledger.Spec {
	spec := &ledger.Spec{Header: ledger.Header{ID: id, Name: name, Code: f.opt.Jobs[name].Version}}
	var err error
	spec.Flags, err = json.Marshal(flags)
	f.Must(err)
	var files []input.File
	for i, text := range texts {
		blob, err := f.Direct.Store.Blobs.Put(f.Ctx, fmt.Sprintf("input/%s/%d", id, i), storage.PutOptions{}, storage.Bytes([]byte(text)))
		f.Must(err)
		files = append(files, input.File{Name: blob.Name, Blob: blob.Name, Size: blob.Size, Version: blob.ETag})
		spec.InputBytes += blob.Size
	}
	spec.Inputs = map[string][]input.File{"": files}
	return spec
}

// Submit submits a job.
func (f *Fleet) Submit(spec *ledger.Spec) {
	_, _, err := f.Ledger.Submit(f.Ctx, spec)
	f.Must(err)
}

// Must fails the test on an error, or says why the simulation was stopped.
func (f *Fleet) Must(err error) {
	f.T.Helper()
	if err != nil {
		f.T.Fatalf("seed %d: %v", f.opt.Seed, errors.Join(err, context.Cause(f.Ctx)))
	}
}

// Until waits for a job's row to pass a test, or for the job to end.
func (f *Fleet) Until(id string, ok func(*ledger.Job) bool) *ledger.Job {
	f.T.Helper()
	for {
		f.mu.Lock()
		swapped := f.swapped
		f.mu.Unlock()
		job, err := f.Ledger.Job(f.Ctx, id)
		if !errors.Is(err, ledger.ErrNoJob) {
			if f.Must(err); job.State.Ended() || ok(job) {
				return job
			}
		}
		select {
		case <-swapped:
		case <-f.Ctx.Done():
			f.T.Fatalf("seed %d: %v; the job is %+v", f.opt.Seed, context.Cause(f.Ctx), job)
		}
	}
}

// Wait waits for a job to end.
func (f *Fleet) Wait(id string) *ledger.Job {
	f.T.Helper()
	return f.Until(id, func(*ledger.Job) bool { return false })
}

// Result waits for a job to succeed, and returns its result, counters and files as one text.
func (f *Fleet) Result(id string) string {
	f.T.Helper()
	job := f.Wait(id)
	if job.State != ledger.Succeeded {
		f.T.Fatalf("seed %d: job %s is %s: %v", f.opt.Seed, id, job.State, job.Error)
	}
	result, err := f.Ledger.Output(f.Ctx, job, ledger.ResultVar)
	f.Must(err)
	text := bytes.NewBufferString(fmt.Sprintf("%s\n%d %v\n", result, job.Iterations, job.Counters))
	spec, err := f.Ledger.Spec(f.Ctx, id)
	f.Must(err)
	if dest, published := strings.CutPrefix(spec.Output, "az://"); published {
		names := f.Account.BlobNames(dest + "/")
		if !slices.Contains(names, dest+"/_SUCCESS") {
			f.T.Fatalf("seed %d: job %s succeeded and published %v", f.opt.Seed, id, names)
		}
		for _, name := range names {
			// A late write can bring back the draft of _SUCCESS, which readers ignore.
			if name == dest+"/_SUCCESS" || f.opt.Faults.Late > 0 && strings.HasPrefix(name, dest+"/_publishing-") {
				continue
			}
			data, err := storage.ReadAll(f.Ctx, f.Direct.Store.Blobs, name)
			f.Must(err)
			text.Write(data)
		}
		return text.String()
	}
	list, err := f.Ledger.Output(f.Ctx, job, ledger.FilesVar)
	if f.Must(err); len(list) > 0 {
		var files []output.File
		f.Must(json.Unmarshal(list, &files))
		f.Must(output.Copy(f.Ctx, f.Ledger.Store, text, files))
	}
	return text.String()
}

// History returns the records of a job so far.
func (f *Fleet) History(id string) (*ledger.Job, []ledger.Record) {
	f.T.Helper()
	job, err := f.Ledger.Job(f.Ctx, id)
	f.Must(err)
	records, err := f.Ledger.History(f.Ctx, job, 0)
	f.Must(err)
	return job, records
}
