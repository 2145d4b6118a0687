package sim_test

import (
	"errors"
	"fmt"
	goruntime "runtime"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/whorl-mr/whorl"
	"github.com/whorl-mr/whorl/integration/sim"
	"github.com/whorl-mr/whorl/internal/storage"
	"github.com/whorl-mr/whorl/internal/storage/memory"
	"github.com/whorl-mr/whorl/runtime"
	"github.com/whorl-mr/whorl/runtime/ledger"
	"github.com/whorl-mr/whorl/worker"
)

// script is a loop of folds over cached splits, whose parser, tasks and merge a test gives.
type script struct {
	tasks, rounds    int
	load, run, merge func(*whorl.Task) error
	combine          func(sum int)
}

func (s script) options() sim.Options {
	call := func(f func(*whorl.Task) error, t *whorl.Task) error {
		if f == nil {
			return nil
		}
		return f(t)
	}
	opt := azure(1)
	opt.MaxTime = 5 * time.Minute
	opt.Jobs = sim.Jobs(whorl.NewJob("script", func(p *whorl.Plan, f struct{ Input string }) error {
		splits := whorl.Derive(p, "parse", whorl.Range(func(*whorl.Task) int { return s.tasks }),
			func(t *whorl.Task, _ int) ([]int, error) { return make([]int, 100), call(s.load, t) }).DependsOn(f.Input)
		p.Loop(s.rounds, func() {
			whorl.Fold(p, "count", splits, func(t *whorl.Task, _ []int) (int, error) { return 1, call(s.run, t) },
				func(a, b int) int {
					if s.combine != nil {
						s.combine(a + b)
					}
					return a + b
				},
				func(m *whorl.Merge, n int) error {
					if n != s.tasks {
						return whorl.Permanent(fmt.Errorf("%d tasks were counted", n))
					}
					return call(s.merge, m.Task)
				})
		})
		return nil
	}).Version("1"))
	return opt
}

func submitScript(f *sim.Fleet, id string) {
	f.Submit(f.Spec(id, "script", struct{ Input string }{id}))
}

func takes(d time.Duration) func(*whorl.Task) error {
	return func(t *whorl.Task) error { return sim.Work(t.Context(), d, t.Progress) }
}

func TestAStuckMergeHoldsNoClaims(t *testing.T) {
	var stuck atomic.Bool
	opt := script{tasks: 6, rounds: 5, run: takes(100 * time.Millisecond), merge: func(t *whorl.Task) error {
		if t.Round() == 2 && !stuck.Swap(true) {
			<-sim.Of(t.Context()).Ctx().Done()
		}
		return nil
	}}.options()
	opt.MaxTime = 20 * time.Second
	sim.Run(t, opt, func(f *sim.Fleet) {
		f.StartN(3, worker.Config{})
		f.Sleep(time.Second)
		submitScript(f, "job")
		f.Result("job")
	})
}

func TestAMergeThatFailsOnOneWorkerGoesToAnother(t *testing.T) {
	for _, tasks := range []int{1, 6} {
		var bad atomic.Pointer[sim.Process]
		opt := script{tasks: tasks, rounds: 3, run: takes(100 * time.Millisecond), merge: func(t *whorl.Task) error {
			if p := sim.Of(t.Context()); bad.CompareAndSwap(nil, p) || bad.Load() == p {
				return errors.New("input/output error")
			}
			return nil
		}}.options()
		opt.MaxTime = time.Minute
		sim.Run(t, opt, func(f *sim.Fleet) {
			f.StartN(3, worker.Config{})
			f.Sleep(time.Second)
			submitScript(f, "job")
			f.Result("job")
		})
	}
}

func TestAWorkerThatIsDeniedTheQueuesFailsNoJob(t *testing.T) {
	opt := script{tasks: 12, rounds: 2, run: takes(2 * time.Second)}.options()
	opt.Hook = func(p *sim.Process, call memory.Call, do func() error) error {
		if p.ID == "w0001" && call.Kind == memory.Queue {
			return storage.ErrDenied
		}
		return do()
	}
	sim.Run(t, opt, func(f *sim.Fleet) {
		f.StartN(3, worker.Config{})
		f.Sleep(2 * time.Second)
		submitScript(f, "job")
		f.Result("job")
	})
}

// outOfReach fails the reads of tasks' blobs with err, for a time from the first.
func outOfReach(d time.Duration, err error) sim.Options {
	first := sync.OnceValue(time.Now)
	opt := azure(1)
	opt.Hook = func(_ *sim.Process, call memory.Call, do func() error) error {
		if call.Kind == memory.Blob && call.Op == "Get" && strings.Contains(call.Name, "-t-") && time.Since(first()) < d {
			return err
		}
		return do()
	}
	return opt
}

func TestWaitingForStorageIsNoHang(t *testing.T) {
	sim.Run(t, outOfReach(time.Minute, memory.ErrInjected), func(f *sim.Fleet) {
		f.Start(worker.Config{})
		spec := onText("random", 3, 200, 700, 0)(f)
		spec.TaskTimeout = 5 * time.Second
		f.Submit(spec)
		f.Result("job")
	})
}

func TestWaitingToRecordARecoveryIsNoHang(t *testing.T) {
	for _, dieIn := range []string{"task", "merge"} {
		t.Run(dieIn, func(t *testing.T) {
			var died atomic.Bool
			dieOnce := func(t *whorl.Task) error {
				err := takes(2 * time.Second)(t) // so that a heartbeat shows the work
				if !died.Swap(true) {
					sim.Exit(t.Context())
				}
				return err
			}
			code := script{tasks: 8, rounds: 1, run: dieOnce}
			if dieIn == "merge" {
				code.run, code.merge = takes(time.Second), dieOnce
			}
			opt, first := code.options(), sync.OnceValue(time.Now)
			opt.Hook = func(_ *sim.Process, call memory.Call, do func() error) error {
				if call.Write && strings.HasPrefix(call.Name, "attempts/") && time.Since(first()) < time.Minute {
					return memory.ErrInjected
				}
				return do()
			}
			sim.Run(t, opt, func(f *sim.Fleet) {
				f.StartN(2, worker.Config{})
				spec := f.Spec("job", "script", whorl.NoFlags{})
				spec.TaskTimeout = 10 * time.Second
				f.Submit(spec)
				f.Result("job")
				attempts, err := f.Direct.Attempts(f.Ctx, f.Wait("job"))
				f.Must(err)
				if len(attempts) == 0 {
					f.T.Fatal("nothing was recovered")
				}
				for _, a := range attempts {
					if a.Outcome != ledger.Began {
						f.T.Errorf("an attempt at task %d failed: %s", a.Task, a.Error)
					}
				}
			})
		})
	}
}

func TestAnEncodingThatNeverReturnsFailsItsJob(t *testing.T) {
	var fleet atomic.Pointer[sim.Fleet]
	for says, stop := range map[string]func(){
		"--task-timeout":      func() { <-fleet.Load().Ctx.Done() },
		"ended its goroutine": goruntime.Goexit,
	} {
		t.Run(says, func(t *testing.T) {
			opt := script{tasks: 8, rounds: 1, run: takes(time.Second)}.options()
			opt.Jobs["script"] = sim.ChangeSteps(opt.Jobs["script"], func(step *runtime.Step) {
				if step.Name == "count" {
					step.Append = func([]byte, any) []byte { stop(); return nil }
				}
			})
			sim.Run(t, opt, func(f *sim.Fleet) {
				fleet.Store(f)
				f.StartN(2, worker.Config{})
				spec := f.Spec("job", "script", whorl.NoFlags{})
				spec.TaskTimeout = 2 * time.Second
				f.Submit(spec)
				if job := f.Wait("job"); job.State != ledger.Failed || !strings.Contains(job.Error.Message, says) {
					f.T.Fatalf("the job is %s: %v", job.State, job.Error)
				}
			})
		})
	}
}

func TestACombineThatHangsIsTimedOut(t *testing.T) {
	for _, always := range []bool{false, true} {
		var fleet atomic.Pointer[sim.Fleet]
		var calls atomic.Int64
		opt := script{tasks: 6, rounds: 1, combine: func(int) {
			if calls.Add(1) == 2 || always {
				<-fleet.Load().Ctx.Done()
			}
		}}.options()
		sim.Run(t, opt, func(f *sim.Fleet) {
			fleet.Store(f)
			f.Start(worker.Config{})
			spec := f.Spec("job", "script", whorl.NoFlags{})
			spec.TaskTimeout = 2 * time.Second
			f.Submit(spec)
			if !always {
				f.Result("job")
			} else if job := f.Wait("job"); job.State != ledger.Failed || !strings.Contains(job.Error.Message, "--task-timeout") {
				f.T.Fatalf("the job is %s: %v", job.State, job.Error)
			}
		})
	}
}

// In a large fleet, the worker that completes a subtree folds it within its commit, and not within a task or the merge.
func TestACombineThatHangsInACommitIsTimedOut(t *testing.T) {
	var fleet atomic.Pointer[sim.Fleet]
	opt := script{tasks: 32, rounds: 1, run: takes(time.Second), combine: func(sum int) {
		if sum == 16 {
			<-fleet.Load().Ctx.Done()
		}
	}}.options()
	sim.Run(t, opt, func(f *sim.Fleet) {
		fleet.Store(f)
		startFleet(f, 32, worker.Config{})
		spec := f.Spec("job", "script", whorl.NoFlags{})
		spec.TaskTimeout = 2 * time.Second
		f.Submit(spec)
		if job := f.Wait("job"); job.State != ledger.Failed || !strings.Contains(job.Error.Message, "--task-timeout") {
			f.T.Fatalf("the job is %s: %v", job.State, job.Error)
		}
	})
}

func TestALateBlobIsWaitedForHoweverManyMissIt(t *testing.T) {
	sim.Run(t, outOfReach(500*time.Millisecond, storage.ErrNotFound), func(f *sim.Fleet) {
		f.Start(worker.Config{Slots: 4})
		f.Submit(onText("random", 3, 200, 700, 0)(f))
		if f.Result("job"); f.Wait("job").Rewinds > 0 {
			f.T.Fatal("the blob was made again")
		}
	})
}

func TestADrainDoesNotWaitForAWarmUp(t *testing.T) {
	var warming atomic.Bool
	opt := script{tasks: 8, rounds: 1000, run: takes(100 * time.Millisecond), load: func(t *whorl.Task) error {
		if sim.Of(t.Context()).ID == "w0001" {
			warming.Store(true)
			time.Sleep(time.Minute)
		}
		return nil
	}}.options()
	sim.Run(t, opt, func(f *sim.Fleet) {
		defer time.Sleep(time.Minute) // for the parser to end
		f.Start(worker.Config{})
		submitScript(f, "job")
		f.Until("job", func(j *ledger.Job) bool { return j.Iterations > 2 })
		joiner := f.Start(worker.Config{})
		f.Until("job", func(*ledger.Job) bool { return warming.Load() })
		asked := time.Now()
		joiner.Worker.Drain()
		if f.Must(joiner.Err()); time.Since(asked) > 25*time.Second {
			f.T.Fatalf("the drain took %s", time.Since(asked))
		}
	})
}

func TestDrainsNeverCountAgainstAWorkerWithoutChildren(t *testing.T) {
	opt := script{tasks: 1, rounds: 1, run: takes(time.Minute)}.options()
	opt.MaxTime = time.Hour
	sim.Run(t, opt, func(f *sim.Fleet) {
		submitScript(f, "job")
		for range 13 {
			p := f.Process()
			w := worker.New(worker.Config{Store: p.Store, ID: p.ID, Slots: 1, Jobs: opt.Jobs, Scratch: f.T.TempDir()})
			time.AfterFunc(10*time.Second, w.Drain)
			f.Must(w.Run(p.Ctx()))
		}
		f.Start(worker.Config{})
		f.Result("job")
	})
}

func TestTheCacheTableListsOnlyWhatIsCached(t *testing.T) {
	sim.Run(t, script{tasks: 2, rounds: 2}.options(), func(f *sim.Fleet) {
		f.Start(worker.Config{Cache: 2000, Disk: -1})
		for i := range 20 {
			submitScript(f, fmt.Sprint("job", i))
			f.Result(fmt.Sprint("job", i))
			retired(f)
		}
		rows, err := f.Ledger.Store.Tables.Query(f.Ctx, storage.Partition{Table: "cache", Key: "v1"}, "", "")
		if f.Must(err); len(rows) == 0 || len(rows) > 2 {
			f.T.Fatalf("%d rows for a cache that holds one job's splits", len(rows))
		}
	})
}

func TestAsManyCountersAsAllowedFitACommit(t *testing.T) {
	opt := script{tasks: 511, rounds: 1, run: func(t *whorl.Task) error {
		for i := 0; i < runtime.MaxCounters && t.Index()&(t.Index()+1) == 0; i++ {
			t.Count(fmt.Sprintf("%0200d", i), 1)
		}
		if t.Index() == 0 {
			return takes(3 * time.Second)(t)
		}
		return nil
	}}.options()
	sim.Run(t, opt, func(f *sim.Fleet) {
		f.Start(worker.Config{Slots: 2})
		submitScript(f, "job")
		f.Result("job")
		attempts, err := f.Ledger.Attempts(f.Ctx, f.Wait("job"))
		if f.Must(err); len(attempts) > 0 {
			f.T.Fatal(attempts[0].Error)
		}
	})
}

func TestAJobsOwnWorkerFindsItInALargeFleet(t *testing.T) {
	opt := script{tasks: 2, rounds: 1}.options()
	opt.MaxTime = 30 * time.Second
	sim.Run(t, opt, func(f *sim.Fleet) {
		f.StartN(26, worker.Config{Jobs: jobs})
		f.Sleep(3200 * time.Millisecond)
		submitScript(f, "job")
		f.Start(worker.Config{Only: "job"})
		f.Result("job")
	})
}

// A closer holds a partition's rows in memory, and a long stage has a row for every two seconds of each worker.
func TestALargeInputSpreadsItsCommits(t *testing.T) {
	largeInput(t, 1)
	largeInput(t, 3)
}

func largeInput(t *testing.T, workers int) {
	step := func(name string, tasks int, size int64) *runtime.Node {
		return &runtime.Node{Step: &runtime.Step{
			Name: name,
			Tasks: func(*runtime.Task) (runtime.Tasks, error) {
				return runtime.Tasks{N: tasks, Size: func(int) int64 { return size }}, nil
			},
			Run:     func(*runtime.Task) (any, error) { return 1, nil },
			Combine: func(a, _ any) any { return a },
			Append:  func(buf []byte, _ any) []byte { return buf },
			Decode:  func([]byte) (any, error) { return 1, nil },
			Merge:   func(*runtime.Merge, any) error { return nil },
		}}
	}
	pass := step("pass", 600, 256<<20)
	var last atomic.Int64
	pass.Step.Run = func(t *runtime.Task) (any, error) {
		defer func() { last.Store(time.Now().UnixNano()) }()
		return 1, sim.Work(t.Ctx, 2100*time.Millisecond, nil)
	}
	opt := azure(1)
	opt.Jobs = map[string]runtime.Definition{"large": {Build: func(*ledger.Spec) (*runtime.Program, error) {
		return &runtime.Program{Body: []*runtime.Node{step("plan", 1, 1), pass}}, nil
	}}}
	var mu sync.Mutex
	rows, most := map[string]int{}, 0
	opt.Hook = func(_ *sim.Process, call memory.Call, do func() error) error {
		if call.Op == "Put" && strings.HasPrefix(call.Name, "commits/") {
			mu.Lock()
			rows[call.Name]++
			most = max(most, rows[call.Name])
			mu.Unlock()
		}
		return do()
	}
	sim.Run(t, opt, func(f *sim.Fleet) {
		f.StartN(workers, worker.Config{})
		f.Submit(f.Spec("job", "large", nil))
		f.Result("job")
		// Most subtrees are completed by a worker that has more to do, and so does not look.
		if idle := time.Since(time.Unix(0, last.Load())); idle > time.Second {
			f.T.Errorf("on %d workers the stage closed %s after its last task", workers, idle)
		}
	})
	if most == 0 || most > 100 {
		t.Errorf("one partition has %d commits", most)
	}
}
