package worker

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"maps"
	"path/filepath"
	goruntime "runtime"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/whorl-mr/whorl/internal/storage"
	"github.com/whorl-mr/whorl/internal/storage/embedded"
	"github.com/whorl-mr/whorl/runtime"
	"github.com/whorl-mr/whorl/runtime/ledger"
)

// Rerun is one task of a stored job, prepared to run again in this process. It writes nothing to the job's store.
type Rerun struct {
	stage *runtime.Stage
	task  int
	log   *slog.Logger
	close func() error
	// tally holds the tasks' results, if the task is the merge.
	tally *runtime.Tally
}

// PrepareRerun finds what a step's task reads. The store holds that only for the step at which the job stands. For
// any other, or if this build stores other types, it calls replaying and runs the job from its start up to that step.
// Of cfg it uses the Store, the Jobs, the bounds on memory and disk, and the Log, which gets the task's messages.
func PrepareRerun(ctx context.Context, cfg Config, job *ledger.Job, step string, task int, replaying func()) (_ *Rerun, err error) {
	scratch, err := embedded.Open(ctx, filepath.Join(cfg.Scratch, "store"))
	if err != nil {
		return nil, err
	}
	defer func() {
		if err != nil {
			_ = scratch.Close() // its folder goes in any case
		}
	}()
	store := *cfg.Store
	store.Blobs, store.Link = &overlay{Blobs: store.Blobs, scratch: scratch.Blobs}, nil
	cfg.Store = &store
	x := New(cfg).executor
	x.ctx = ctx
	j := x.join(ledger.Live{Header: job.Header})
	if err := x.build(ctx, j); err != nil {
		return nil, err
	}
	if err := checkRerun(j.runner.Program, step); err != nil {
		return nil, err
	}
	r := &Rerun{task: task, log: cfg.Log, close: func() error { j.runner.Close(); return scratch.Close() }}
	if r.stage, err = reach(ctx, j.runner, job, step, replaying); err != nil {
		return nil, err
	}
	if task < ledger.MergeTask || task >= r.stage.Job.Tasks {
		return nil, fmt.Errorf("step %q has the tasks 0 to %d, and -1 for its merge", step, r.stage.Job.Tasks-1)
	}
	if task == ledger.MergeTask {
		r.tally, err = runTasks(ctx, r.stage)
	}
	return r, err
}

func checkRerun(program *runtime.Program, step string) error {
	var names []string
	for _, s := range program.Outline() {
		switch {
		case s.Step != step:
			names = append(names, s.Step)
		case s.Stores == runtime.StoresDestination:
			return fmt.Errorf("step %q would change the job's destination, so only resume runs it again", step)
		default:
			return nil
		}
	}
	return fmt.Errorf("this build's plan has no step %q, only %q", step, names)
}

// reach returns a stage of a step: the one at which the job stands, or else the step's first.
func reach(ctx context.Context, runner *runtime.Runner, job *ledger.Job, step string, replaying func()) (*runtime.Stage, error) {
	row, iterations := new(*job), 0
	if job.Step == step && job.State != ledger.Succeeded {
		if job.Layout == runner.Program.Layout || job.AtStart() {
			row.Vars = maps.Clone(job.Vars)
			delete(row.Vars, ledger.RedoVar) // it would stand in for the task
			return runner.Stage(ctx, row)
		}
		iterations = job.Iterations
	}
	replaying()
	for row.Start(); row.At != nil; {
		s, err := runner.Stage(ctx, row)
		if err != nil || row.Step == step && row.Iterations >= iterations {
			return s, err
		}
		if s.Step.Stores == runtime.StoresDestination {
			break
		}
		tally, err := runTasks(ctx, s)
		if err != nil {
			return nil, err
		}
		t := s.NewTask(ctx, ledger.MergeTask, slog.New(slog.DiscardHandler))
		merged, err := s.Merge(t, tally)
		t.Close()
		if err != nil {
			return nil, fmt.Errorf("the merge of the earlier step %q: %w", row.Step, err)
		}
		row = merged.Next
	}
	return nil, fmt.Errorf("the job ends without running step %q", step)
}

// runTasks runs a whole stage, whose results then need no commit.
func runTasks(ctx context.Context, s *runtime.Stage) (*runtime.Tally, error) {
	group, running := errgroup.WithContext(ctx)
	forest, slots := s.NewForest(), min(int64(goruntime.GOMAXPROCS(0)), max(s.Memory/3/max(s.Tasks.Memory, 1), 1))
	group.SetLimit(int(slots))
	for task := 0; task < s.Job.Tasks && running.Err() == nil; task++ {
		group.Go(func() error {
			t := s.NewTask(running, task, slog.New(slog.DiscardHandler))
			defer t.Close()
			t.Memory = s.Memory / 3 / slots
			part, _, err := s.Execute(t)
			if err != nil {
				return fmt.Errorf("task %d of step %q, which has to run first: %w", task, s.Job.Step, err)
			}
			return forest.Add(part)
		})
	}
	if err := cmp.Or(group.Wait(), ctx.Err()); err != nil {
		return nil, err
	}
	return runtime.TallyOf(forest.TakeRoot(), ledger.Work{}), nil
}

// Run runs the task, and returns the row that a worker would write and what the task read and wrote.
func (r *Rerun) Run(ctx context.Context) (ledger.Attempt, ledger.Volume) {
	s, began := r.stage, time.Now()
	volume, err := runtime.Supervise(ctx, s.Spec.TaskTimeout, func(ctx context.Context) (_ ledger.Volume, err error) {
		t := s.NewTask(ctx, r.task, r.log)
		defer t.Close()
		if r.task == ledger.MergeTask {
			_, err = s.Merge(t, r.tally)
		} else {
			_, _, err = s.Execute(t)
		}
		return t.Volume(), err
	})
	a := ledger.Attempt{Step: s.Job.Step, Task: r.task, Input: s.Describe(r.task), Outcome: ledger.Logged, Start: began, Elapsed: time.Since(began)}
	if err != nil {
		runtime.SetError(&a, err, s.Scratch)
	}
	return a, volume
}

// Close frees what the task and the steps before it have left.
func (r *Rerun) Close() error { return r.close() }

// overlay reads a store's blobs, and keeps all that is written in a scratch store.
type overlay struct {
	storage.Blobs
	scratch storage.Blobs
	written sync.Map
}

func (o *overlay) holder(name string) storage.Blobs {
	if _, ok := o.written.Load(name); ok {
		return o.scratch
	}
	return o.Blobs
}

func (o *overlay) Put(ctx context.Context, name string, opt storage.PutOptions, write func(io.Writer) error) (storage.Blob, error) {
	o.written.Store(name, true)
	return o.scratch.Put(ctx, name, opt, write)
}

func (o *overlay) Get(ctx context.Context, name, etag string, offset, length int64) (io.ReadCloser, error) {
	return o.holder(name).Get(ctx, name, etag, offset, length)
}

func (o *overlay) Stat(ctx context.Context, name string) (storage.Blob, error) {
	return o.holder(name).Stat(ctx, name)
}

func (o *overlay) Delete(ctx context.Context, name, etag string) error {
	return o.scratch.Delete(ctx, name, etag)
}

// Copy is used only by the steps that publish, which are never run again here.
func (*overlay) Copy(context.Context, string, string, storage.PutOptions) (storage.Blob, error) {
	return storage.Blob{}, errors.ErrUnsupported
}
