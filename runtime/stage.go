package runtime

import (
	"context"
	"fmt"
	"log/slog"
	"time"

	"github.com/whorl-mr/whorl/cache"
	"github.com/whorl-mr/whorl/internal/storage"
	"github.com/whorl-mr/whorl/runtime/ledger"
)

// MaxTasks is the most tasks in one stage.
const MaxTasks = 1 << 20

// Runner is a job as one worker holds it, from stage to stage.
type Runner struct {
	Ledger  *ledger.Ledger
	Spec    *ledger.Spec
	Program *Program
	Cache   *cache.Cache
	// Scratch is the worker's folder for this job, and Memory its whole budget.
	Scratch string
	Memory  int64
	// Meter counts the requests made for the job.
	Meter storage.Meter

	// Garbage is what the stages that this worker has closed leave behind.
	Garbage ledger.Garbage

	values values
}

// Stage is one stage of a job on one worker.
type Stage struct {
	*Runner
	Job   *ledger.Job
	Step  *Step
	Tasks Tasks

	round int
}

// Stage prepares the stage that a job row names.
func (r *Runner) Stage(ctx context.Context, job *ledger.Job) (*Stage, error) {
	nodes := r.Program.path(job.At)
	if nodes == nil || nodes[len(nodes)-1].Step.Name != job.Step {
		return nil, Permanent(fmt.Errorf("this worker's plan has no step %q where the job is: "+
			"a plan must depend on its flags alone, and a job's version must change with its code", job.Step))
	}
	s := &Stage{Runner: r, Job: job, Step: nodes[len(nodes)-1].Step, round: round(nodes, job.At)}
	t := s.NewTask(ctx, ledger.MergeTask, slog.New(slog.DiscardHandler))
	defer t.Close()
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
		attempt: &attempt{stage: s.Job.Stage, at: s.Job.At, vars: s.Job.Vars, values: &s.values, current: s.StillCurrent},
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
	err = Protect(func() error {
		if s.Step.Loader != nil {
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
		part = &Part{node{t.Index, t.Index + 1}, acc, t.counters}
		return nil
	})
	// Code that saw its context end may have returned early, with only some of its result.
	if t.Ctx.Err() != nil {
		return nil, used, context.Cause(t.Ctx)
	}
	return part, used, err
}

// Warm loads a task's split without running the task.
func (s *Stage) Warm(t *Task) error {
	return Protect(func() error { _, err := s.load(t); return err })
}

func (s *Stage) load(t *Task) (ledger.Totals, error) {
	loader, start := s.Step.Loader, time.Now()
	split, tier, err := s.Cache.Get(t.Ctx, cache.Key{Data: s.Job.Data, Split: t.Index}, cache.Source{
		Write: loader.Write, Read: loader.Read,
		Load: func() (any, map[string]uint64, error) {
			t.mu.Lock()
			t.read = map[string]uint64{}
			t.mu.Unlock()
			// Whether the parser runs depends on the cache, so it must leave no trace
			// in the task: its counters are dropped and its random numbers are its own.
			at := t.at
			t.at = nil
			value, err := loader.Load(t)
			t.mu.Lock()
			defer t.mu.Unlock()
			read := t.read
			t.read, t.counters, t.rand, t.at = nil, nil, nil, at
			if err == nil {
				err = context.Cause(t.Ctx)
			}
			return value, read, err
		},
		Current: func(read map[string]uint64) bool {
			for name, sum := range read {
				if t.vars[name].Sum != sum {
					return false
				}
			}
			return true
		},
	})
	if err != nil {
		return ledger.Totals{}, err
	}
	if split.Size > s.Memory {
		return ledger.Totals{}, s.tooLarge("one parsed split takes", split.Size)
	}
	t.Split = split.Value
	switch tier {
	case cache.Memory:
		return ledger.Totals{Hits: 1}, nil
	case cache.Disk:
		return ledger.Totals{DiskHits: 1, Load: time.Since(start)}, nil
	default:
		return ledger.Totals{Misses: 1, Load: time.Since(start)}, nil
	}
}
