package whorltest

import (
	"cmp"
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/whorl-mr/whorl/internal/storage"
	"github.com/whorl-mr/whorl/internal/storage/memory"
	"github.com/whorl-mr/whorl/internal/submit"
	"github.com/whorl-mr/whorl/runtime"
	"github.com/whorl-mr/whorl/runtime/ledger"
	"github.com/whorl-mr/whorl/worker"
)

const (
	defaultSplits = 7
	// patience is virtual time.
	patience = 6 * time.Hour
)

// schedule is one way of running a job.
type schedule struct {
	name           string
	workers, slots int
	// uncached workers keep no split and no hint in memory. With spills they keep splits on disk, and else parse each twice.
	uncached, spills bool
	// remote storage makes the job take the paths that it takes on Azure: uploads, spooled blobs and early fetches.
	remote bool
	// rough fails and delays attempts, repeats messages and loses a worker.
	rough bool
}

// The first has one slot, so that a task's writing to shared data is reported before it can race.
var schedules = []schedule{
	{name: "on one worker", workers: 1, slots: 1},
	{name: "on three workers with retries and duplicates", workers: 3, slots: 1, rough: true},
	{name: "on two workers with remote storage and no cache", workers: 2, slots: 2, uncached: true, remote: true},
	{name: "on one worker that keeps its splits on disk", workers: 1, slots: 1, uncached: true, spills: true},
}

func (s schedule) run(t *testing.T, request *request) (result *Result, err error) {
	t.Helper()
	scratch := t.TempDir()
	var stack string
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithTimeoutCause(t.Context(), patience, fmt.Errorf("the job did not end in %v of virtual time", patience))
		defer cancel()
		// Storage has no latency. Virtual time stands still while a job's command runs, so a task that fed one from slow storage would hang.
		options := memory.Options{Local: !s.remote}
		if s.rough {
			options.Faults = memory.Faults{Duplicate: 0.3, Redeliver: 0.3}
		}
		db := ledger.New(storage.Reliable(memory.New(options).Store()))
		var job *ledger.Job
		if job, err = submitTo(ctx, db, request); err != nil {
			return
		}
		if job, err = s.work(ctx, db, job, &request.job, scratch); err != nil {
			return
		}
		if result, err = collect(ctx, db, job); err != nil {
			attempts, _ := db.Attempts(ctx, job) // the error stands without a stack
			for _, attempt := range attempts {
				stack = attempt.Stack
			}
		}
	})
	if stack != "" {
		t.Log(stack)
	}
	return result, err
}

func submitTo(ctx context.Context, db *ledger.Ledger, request *request) (*ledger.Job, error) {
	draft, err := submit.NewDraft(&request.job, request.options)
	if err != nil {
		return nil, err
	}
	defer draft.Close()
	draft.Aliases = request.paths
	if err := draft.Find(ctx, db.Store); err != nil {
		return nil, err
	}
	if request.options.SplitSize == 0 {
		draft.Spec.SplitSize = draft.Spec.InputBytes/defaultSplits + 1
	}
	job, _, err := draft.Submit(ctx, db)
	return job, err
}

// work runs the schedule's workers until the job ends.
func (s schedule) work(ctx context.Context, db *ledger.Ledger, job *ledger.Job, code *submit.Definition, scratch string) (*ledger.Job, error) {
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	watch := newInspector(s, stop)
	var workers sync.WaitGroup
	for i := range s.workers {
		life, lose := context.WithCancel(ctx)
		cfg := worker.Config{
			Store: db.Store, ID: fmt.Sprint("worker-", i), Only: job.ID,
			Slots: s.slots, Disk: -1, Scratch: filepath.Join(scratch, fmt.Sprint(i)),
			Jobs: map[string]runtime.Definition{code.Name: {Version: code.Version, Build: func(spec *ledger.Spec) (*runtime.Program, error) {
				program, err := code.Build(spec)
				if err == nil {
					watch.wrap(program.Body, lose)
				}
				return program, err
			}}},
		}
		if s.uncached {
			cfg.Cache = 1
		}
		if s.spills {
			cfg.Disk = 0 // the default
		}
		workers.Go(func() {
			defer lose()
			if err := worker.New(cfg).Run(life); err != nil && life.Err() == nil {
				stop(err)
			}
		})
	}
	workers.Wait()

	if err := cmp.Or(context.Cause(ctx), watch.checkSplits()); err != nil {
		return nil, err
	}
	return db.Refresh(ctx, job)
}

func collect(ctx context.Context, db *ledger.Ledger, job *ledger.Job) (*Result, error) {
	files, err := submit.FilesOf(ctx, db, job)
	if err != nil {
		return nil, err
	}
	r := &Result{
		Outputs: map[string]string{}, Files: map[string]string{},
		Counters: job.Counters, Notes: slices.Clone(job.Notes), Iterations: job.Iterations,
	}
	for _, file := range files {
		var text, whole strings.Builder
		name := file.Output()
		if err := (submit.Files{file}).Copy(ctx, db, &text, name); err != nil {
			return nil, err
		}
		r.Files[file.Name] = text.String()
		if _, done := r.Outputs[name]; !done {
			if err := files.Copy(ctx, db, &whole, name); err != nil {
				return nil, err
			}
			r.Outputs[name] = whole.String()
		}
	}
	r.Output = r.Outputs[""]
	delete(r.Outputs, "")
	r.JSON, err = db.Output(ctx, job, ledger.ResultVar)
	return r, err
}
