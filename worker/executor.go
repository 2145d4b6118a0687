package worker

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/whorl-mr/whorl/cache"
	"github.com/whorl-mr/whorl/internal/rows"
	"github.com/whorl-mr/whorl/internal/span"
	"github.com/whorl-mr/whorl/internal/storage"
	"github.com/whorl-mr/whorl/runtime"
	"github.com/whorl-mr/whorl/runtime/ledger"
	"github.com/whorl-mr/whorl/runtime/sched"
)

// executor carries out the actions that need a job's code. Every process of a worker has one:
// the worker itself, each shipped program, and each child that isolates a task.
// Calls of execute do not overlap, and only they use the maps.
type executor struct {
	cfg     Config
	program string
	db      *ledger.Ledger
	cache   *cache.Cache
	// memory is the process's present share of the worker's budget.
	memory int64

	// ctx ends with the process's work, and group holds all its goroutines.
	ctx   context.Context
	post  func(sched.Event)
	group sync.WaitGroup

	jobs   map[string]*job
	stages map[int]*stage
	// data holds the keys of the splits that the cache may have.
	data map[string]bool
	// attempts holds those that run, by number.
	attempts sync.Map
}

// job is a job's program and files on this machine.
type job struct {
	live   ledger.Live
	runner *runtime.Runner
	ctx    context.Context
	cancel context.CancelFunc
	// work holds the goroutines that must end before the job's folder goes.
	work sync.WaitGroup
	// preparing is full while a stage is being prepared, which guards runner's program and sizes.
	preparing chan struct{}
	// early delivers the job's spec, if it was asked for beside the job row. That saves a new job a round trip.
	early chan *ledger.Spec
	// sizes is that of each split of the data named sizesOf. It spares an iteration asking for them all again.
	sizes   []int64
	sizesOf string
	// logs counts the successful attempts that have logged something.
	logs atomic.Int64
}

// stage is a stage that the worker has entered.
type stage struct {
	*runtime.Stage
	x      *executor
	job    *job
	id     int
	ctx    context.Context
	cancel context.CancelFunc
	claims map[string]ledger.Claims
	forest *runtime.Forest
	// tally is what the last commit read.
	tally *runtime.Tally
}

func newExecutor(cfg Config, program string) *executor {
	return &executor{
		cfg: cfg, program: program, db: ledger.New(cfg.Store), memory: cfg.Memory,
		cache: cache.New(cfg.Cache, filepath.Join(cfg.Scratch, "cache"), cfg.Disk),
		jobs:  map[string]*job{}, stages: map[int]*stage{}, data: map[string]bool{},
	}
}

// execute starts an action. It returns the answer only if that needs no wait.
func (x *executor) execute(action sched.Action) sched.Event {
	switch a := action.(type) {
	case sched.Enter:
		x.enter(a)
	case sched.Leave:
		if s := x.stages[a.Stage]; s != nil {
			s.cancel()
			delete(x.stages, a.Stage)
		}
	case sched.LeaveJob:
		x.leaveJob(a.Job)
	case sched.Start:
		x.stages[a.Stage].start(a)
	case sched.Cancel:
		if running, ok := x.attempts.Load(a.Attempt); ok {
			running.(*attempt).cancel(context.Canceled)
		}
	case sched.Commit:
		s := x.stages[a.Stage]
		if a.Read && !a.MustStore && s.keepWhole(a.Work) {
			return sched.Committed{Stage: s.id, Covered: true}
		}
		s.request(func() (sched.Event, error) { return s.commit(a) })
	case sched.Close:
		x.stages[a.Stage].close(a)
	case sched.Warm:
		x.stages[a.Stage].warm(a)
	case sched.Prefetch:
		s := x.stages[a.Stage]
		s.job.work.Go(func() { x.post(s.prefetch(a)) })
	case sched.Resize:
		x.resize(a)
	}
	return nil
}

// join returns the job of a listing. Its folder goes once it has been left and its goroutines have ended.
func (x *executor) join(live ledger.Live) *job {
	if j := x.jobs[live.ID]; j != nil {
		return j
	}
	j := &job{live: live, preparing: make(chan struct{}, 1)}
	j.runner = &runtime.Runner{Worker: x.cfg.ID, Ledger: x.db, Cache: x.cache, Memory: x.cfg.Memory, Scratch: filepath.Join(x.cfg.Scratch, "job-"+rows.Token())}
	j.ctx, j.cancel = context.WithCancel(storage.WithMeter(x.ctx, &j.runner.Meter))
	x.jobs[live.ID] = j
	return j
}

func (x *executor) leaveJob(id string) {
	j := x.jobs[id]
	if j == nil {
		return
	}
	delete(x.jobs, id)
	j.cancel()
	x.group.Go(func() {
		j.work.Wait()
		j.runner.Close()
	})
}

// wait returns when all work has ended. Call it once ctx has.
func (x *executor) wait() {
	for id := range x.jobs {
		x.leaveJob(id)
	}
	x.group.Wait()
}

func (x *executor) enter(a sched.Enter) {
	j := x.join(a.Live)
	s := &stage{Stage: &runtime.Stage{Runner: j.runner, Job: a.Row}, x: x, job: j, id: a.Stage, claims: a.Row.Claims}
	s.ctx, s.cancel = context.WithCancel(j.ctx)
	x.stages[a.Stage] = s
	var forgotten []string
	if a.Row.Data != "" && !x.data[a.Row.Data] {
		forgotten, x.data[a.Row.Data] = x.forgetEvicted(), true
	}
	s.request(func() (sched.Event, error) { return s.prepare(forgotten) })
}

// forgetEvicted returns the data of which no split is left, and on which no job has claims.
func (x *executor) forgetEvicted() (forgotten []string) {
	claimed := map[string]bool{}
	for _, s := range x.stages {
		for data := range s.claims {
			claimed[data] = true
		}
	}
	x.cache.Tidy(func(data string) bool { return claimed[data] })
	for data := range x.data {
		if !claimed[data] && x.cache.Holding(data).Seen.Empty() {
			delete(x.data, data)
			forgotten = append(forgotten, data)
		}
	}
	return forgotten
}

// request runs one of a stage's requests in the background, and posts what comes of it.
func (s *stage) request(run func() (sched.Event, error)) {
	s.job.work.Go(func() {
		began := time.Now()
		event, err := run()
		s.reply(began, event, err)
	})
}

// reply posts the event that answers a request, or else the one that its error calls for.
func (s *stage) reply(began time.Time, event sched.Event, err error) {
	if errors.Is(err, ledger.ErrStale) {
		row, readErr := s.Ledger.Refresh(s.ctx, s.Job)
		if readErr == nil && row != s.Job || errors.Is(readErr, ledger.ErrNoJob) {
			event, err = sched.Closed{Job: s.Job.ID, Row: row}, nil
		}
	}
	if err != nil {
		event = sched.StageFailed{Stage: s.id, Failure: *s.describe(ledger.MergeTask, "", began, err)}
	}
	s.x.post(event)
}

func (s *stage) prepare(forgotten []string) (sched.Event, error) {
	j := s.job
	j.preparing <- struct{}{}
	defer func() { <-j.preparing }()
	if j.runner.Program == nil {
		if err := s.x.build(s.ctx, j); err != nil {
			return nil, err
		}
	}
	prepared, err := j.runner.Stage(s.ctx, s.Job)
	if err == nil {
		err = prepared.CheckFit()
	}
	if err != nil {
		return nil, err
	}
	s.Stage, s.forest = prepared, prepared.NewForest()
	if s.Tasks.Cache == "" || s.Tasks.Cache != j.sizesOf || len(j.sizes) != s.Job.Tasks {
		j.sizes, j.sizesOf = s.Sizes(), s.Tasks.Cache
	}
	if s.Garbage.Due() {
		s.x.try("delete intermediates", func() error { return s.Garbage.Collect(j.ctx, s.Ledger, s.Job) })
	}
	step := sched.Step{
		Sizes: j.sizes, Memory: s.Tasks.Memory, Variables: runtime.VarMemory(s.Job),
		Single: s.Step.Single, Prefetches: s.Step.Early != nil, Ahead: s.Program.Ahead(s.Job.At),
	}
	return sched.Entered{Stage: s.id, Step: step, Cache: s.x.cacheState(s.Job.Data), Forgotten: forgotten}, nil
}

// joinEarly joins a job before its first stage is entered, and begins to read its spec.
func (x *executor) joinEarly(live ledger.Live) {
	if x.jobs[live.ID] != nil {
		return
	}
	j := x.join(live)
	j.early = make(chan *ledger.Spec, 1)
	j.work.Go(func() {
		defer close(j.early)
		if spec, err := x.db.Spec(j.ctx, live.ID); err == nil { // else build reads it again
			j.early <- spec
		}
	})
}

// build makes a job's program from its spec.
func (x *executor) build(ctx context.Context, j *job) (err error) {
	var spec *ledger.Spec
	if j.early != nil {
		spec = <-j.early
	}
	if spec == nil {
		if spec, err = x.db.Spec(ctx, j.live.ID); err != nil {
			return err
		}
	}
	// Workers choose a job by its listing, which whoever can write to the store can make differ from the truth.
	code, known := x.cfg.Jobs[j.live.Name]
	switch {
	case !known:
		names := strings.Join(slices.Sorted(maps.Keys(x.cfg.Jobs)), ", ")
		return runtime.Permanent(fmt.Errorf("the shipped binary has no job %s, only %s", j.live.Name, names))
	case spec.Name != j.live.Name || code.Commands && !j.live.Commands:
		return runtime.Permanent(fmt.Errorf("the stored job does not match the code of %s; submit it again", j.live.Name))
	}
	program, err := code.Build(spec)
	if err != nil {
		return runtime.Permanent(fmt.Errorf("planning %s: %w", spec.Name, err))
	}
	j.runner.Spec, j.runner.Program = spec, program
	return nil
}

func (x *executor) cacheState(data string) sched.CacheState {
	return sched.CacheState{Program: x.program, Used: x.cache.Used(), Data: data, Holding: x.cache.Holding(data)}
}

// sample reports the progress of the running attempts.
func (x *executor) sample() sched.Event {
	e := sched.Sampled{Progress: map[int]float64{}, Inputs: map[int]string{}, Cache: x.cacheState("")}
	for id, running := range x.attempts.Range {
		a := running.(*attempt)
		e.Progress[id.(int)] = a.task.Progress()
		if time.Since(a.began) > namedAfter {
			e.Inputs[id.(int)] = a.stage.Brief(a.task.Index)
		}
	}
	return e
}

func (x *executor) resize(a sched.Resize) {
	shrinks := a.Memory < x.memory
	x.memory = a.Memory
	x.cache.Resize(a.Cache, a.Disk)
	LimitMemory(a.Memory)
	if shrinks {
		x.group.Go(debug.FreeOSMemory)
	}
}

func (s *stage) warm(a sched.Warm) {
	began := time.Now()
	supervise(s.job.ctx, s, func(ctx context.Context) (any, error) {
		t := s.NewTask(ctx, a.Split, slog.New(slog.DiscardHandler))
		defer t.Close()
		t.Memory = a.Memory
		return nil, s.Warm(t)
	}, func(_ any, err error) {
		s.x.post(sched.Warmed{Job: s.Job.ID, Split: a.Split, Failure: s.describe(a.Split, "", began, err), Cache: s.x.cacheState(s.Job.Data)})
	})
}

func (s *stage) prefetch(a sched.Prefetch) sched.Event {
	t := s.NewTask(s.ctx, ledger.MergeTask, slog.New(slog.DiscardHandler))
	defer t.Close()
	tasks, err := s.Prefetch(t, func(n int) span.Set { return span.Of(0, n).Share(a.Share, a.Shares).Slice(0, a.Most) })
	if err != nil && s.ctx.Err() == nil {
		s.x.cfg.Log.Debug("cannot fetch early", "job", s.Job.ID, "error", err)
	}
	return sched.Prefetched{Stage: s.id, Tasks: tasks}
}
