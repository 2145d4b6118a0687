package runtime

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"runtime/pprof"
	"sync"
	"sync/atomic"
	"time"

	"github.com/whorl-mr/whorl/cache"
	"github.com/whorl-mr/whorl/internal/codec"
	"github.com/whorl-mr/whorl/internal/storage"
	"github.com/whorl-mr/whorl/runtime/ledger"
)

// MaxTasks is the most tasks in one stage.
const MaxTasks = 1 << 20

// Runner is a job as one worker holds it, from stage to stage.
type Runner struct {
	// Worker is the worker's id.
	Worker  string
	Ledger  *ledger.Ledger
	Spec    *ledger.Spec
	Program *Program
	Cache   *cache.Cache
	// Scratch is the worker's folder for this job, which no other job has, and Memory its whole budget.
	Scratch string
	Memory  int64
	// Meter counts the requests made for the job.
	Meter storage.Meter

	// Garbage is what the stages that this worker has closed leave behind.
	Garbage ledger.Garbage

	values values
	// locals holds what Task.Local has made, by name.
	locals sync.Map
}

// Close frees what the job's tasks have left on this worker, except for cached splits.
func (r *Runner) Close() {
	r.closeLocals()
	r.Cache.DropHints(r.Scratch)
	r.Cache.Drop(r.heldPrefix())
	_ = os.RemoveAll(r.Scratch) // the worker's own folder goes in any case
}

// Stage is one stage of a job on one worker.
type Stage struct {
	*Runner
	Job   *ledger.Job
	Step  *Step
	Tasks Tasks

	round int
	// labels names the job and the step in profiles.
	labels context.Context
	// earlier holds the tasks' results from the last run of a step that is run again for a lost blob.
	earlier []taskResult
}

// Stage prepares the stage that a job row names. After ErrStale the caller must read the row again.
func (r *Runner) Stage(ctx context.Context, job *ledger.Job) (*Stage, error) {
	switch {
	case job.Layout == r.Program.Layout || job.AtStart():
	case job.Layout == "":
		err := r.Ledger.Restart(ctx, job, "an earlier version of Whorl began this job, so it starts again from its input")
		return nil, cmp.Or(err, ledger.ErrStale)
	default:
		return nil, Permanent(errors.New("the build that began this job has other steps or types, so this one cannot read what it stored: " +
			"resume the job with that build, or submit it again; a job's version must change with its code"))
	}
	nodes := r.Program.path(job.At)
	if nodes == nil || nodes[len(nodes)-1].Step.Name != job.Step {
		return nil, Permanent(fmt.Errorf("this worker's plan has no step %q where the job is: "+
			"a plan must depend on its flags alone, and a job's version must change with its code", job.Step))
	}
	s := &Stage{Runner: r, Job: job, Step: nodes[len(nodes)-1].Step, round: round(nodes, job.At)}
	s.labels = pprof.WithLabels(context.Background(), pprof.Labels("job", job.ID, "step", job.Step))
	t := s.NewTask(ctx, ledger.MergeTask, slog.New(slog.DiscardHandler))
	defer t.Close()
	if s.Step.WritesBlobs {
		s.Step, s.earlier = byTask(s.Step), s.earlierResults(ctx)
	}
	err := Protect(func() (err error) { s.Tasks, err = s.Step.Tasks(t); return err })
	if err == nil && s.Tasks.N != job.Tasks {
		err = Permanent(fmt.Errorf("step %q has %d tasks on this worker and %d on another", job.Step, s.Tasks.N, job.Tasks))
	}
	return s, err
}

// NewTask prepares an attempt, which the caller must Close.
func (s *Stage) NewTask(ctx context.Context, index int, log *slog.Logger) *Task {
	return &Task{
		Ctx: ctx, Spec: s.Spec, Store: s.Ledger.Store, Log: log, Scratch: s.Scratch, Memory: s.Memory / 2, Budget: s.Memory,
		Index: index, Count: s.Job.Tasks, Round: s.round,
		attempt: &attempt{stage: s, index: index, vars: s.Job.Vars, progress: new(atomic.Uint64)},
	}
}

// StillCurrent reads the job row, and returns ErrStale if it has changed.
func (s *Stage) StillCurrent(ctx context.Context) error {
	job, err := s.Ledger.Refresh(ctx, s.Job)
	if err == nil && job != s.Job {
		return ledger.ErrStale
	}
	return err
}

// Sizes returns the size of each task's input, or nil if the step does not know them.
func (s *Stage) Sizes() []int64 {
	if s.Tasks.Size == nil {
		return nil
	}
	sizes := make([]int64, s.Tasks.N)
	for i := range sizes {
		sizes[i] = s.Tasks.Size(i)
	}
	return sizes
}

// Describe names a task's input.
func (s *Stage) Describe(task int) string {
	if s.Tasks.Describe == nil || task == ledger.MergeTask {
		return ""
	}
	return s.Tasks.Describe(task)
}

// Execute runs one attempt at a task.
func (s *Stage) Execute(t *Task) (part *Part, used ledger.Totals, err error) {
	if part := s.reuse(t); part != nil {
		return part, used, nil
	}
	s.begin(t)
	err = Protect(func() error {
		if s.needsSplit(t.Index) {
			if used, err = s.load(t); err != nil {
				return err
			}
		}
		start := time.Now()
		acc, err := s.Step.Run(t)
		if err != nil {
			return err
		}
		used.Tasks, used.Compute = 1, time.Since(start)
		stats := ledger.StatsOf(ledger.TaskTime{Task: t.Index, Time: used.SlotTime(), Worker: s.Worker}, t.Volume())
		part = &Part{node{t.Index, t.Index + 1}, acc, addCounters(t.counters, t.parsed), codec.Footprint(acc), stats}
		return nil
	})
	// Code that saw its context end may have returned early, with only some of its result.
	if t.Ctx.Err() != nil {
		return nil, used, context.Cause(t.Ctx)
	}
	if err == nil && t.hints != nil && t.origin != nil {
		s.Cache.KeepHint(s.hintKey(t), t.hints)
	}
	return part, used, err
}

// begin prepares to run or load a task. A quarter of its memory may go to input that is read ahead.
func (s *Stage) begin(t *Task) {
	pprof.SetGoroutineLabels(s.labels)
	t.Ctx = storage.WithReadAhead(t.Ctx, t.Memory/4)
}

// Warm loads a task's split without running the task.
func (s *Stage) Warm(t *Task) error {
	s.begin(t)
	return Protect(func() error { _, err := s.load(t); return err })
}
