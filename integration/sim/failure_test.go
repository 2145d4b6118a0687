package sim_test

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/whorl-mr/whorl/integration/sim"
	"github.com/whorl-mr/whorl/internal/storage/memory"
	"github.com/whorl-mr/whorl/runtime/ledger"
	"github.com/whorl-mr/whorl/worker"
)

func azure(seed uint64) sim.Options { return sim.Azure(seed, jobs) }

// supervise keeps n workers running, as systemd would.
func supervise(f *sim.Fleet, n int) {
	for range n {
		f.Go(func() {
			for f.Ctx.Err() == nil {
				<-f.Start(worker.Config{}).Done()
				f.Sleep(time.Second)
			}
		})
	}
}

func TestPoisonFailsItsJobAndNoOther(t *testing.T) {
	healthy := &workload{name: "the healthy job", submit: loop(loopFlags{Tasks: 6, Rounds: 40, Work: 100 * time.Millisecond})}
	want := healthy.expected(t)
	for _, c := range []struct {
		fault  string
		victim int
		says   string
		stack  string
	}{
		{"error", 3, `task 3 of step "sum" failed after 4 attempts: no luck`, ""},
		{"permanent", 3, "never", ""},
		{"panic", 3, `task 3 of step "sum" failed after 4 attempts: panic: boom`, "jobs_test.go"},
		{"exit", 3, `task 3 of step "sum" failed after 3 attempts: it ended its process`, ""},
		{"hang", 3, `task 3 of step "sum" failed after 4 attempts: ran longer than --task-timeout`, ""},
		{"error", -1, `the merge of step "sum" failed after 4 attempts: no luck`, ""},
		{"exit", -1, `the merge of step "sum" failed after 3 attempts: it ended its process`, ""},
		{"hang", -1, `the merge of step "sum" failed after 4 attempts: ran longer than --task-timeout`, ""},
	} {
		for _, workers := range []int{1, 3} {
			opt := azure(uint64(workers))
			opt.MaxTime = 3 * time.Minute
			sim.Run(t, opt, func(f *sim.Fleet) {
				spec := f.Spec("bad", "loop", loopFlags{Tasks: 6, Rounds: 3, Work: 10 * time.Millisecond, Fault: c.fault, Victim: c.victim})
				spec.TaskTimeout = 2 * time.Second
				f.Submit(spec)
				f.Submit(healthy.submit(f))
				supervise(f, workers)
				job := f.Wait("bad")
				// Workers that fail at the same moment may add an attempt.
				oneMore := strings.NewReplacer("after 3", "after 4", "after 4", "after 5").Replace(c.says)
				if job.State != ledger.Failed || !strings.HasPrefix(job.Error.Message, c.says) && !strings.HasPrefix(job.Error.Message, oneMore) {
					f.T.Fatalf("%+v on %d workers: %s, %v", c, workers, job.State, job.Error)
				}
				attempts, err := f.Ledger.Attempts(f.Ctx, job)
				f.Must(err)
				var all string
				for _, a := range attempts {
					all += a.Log + a.Stack
				}
				if c.fault != "exit" && !strings.Contains(all, "about to misbehave") || !strings.Contains(all, c.stack) {
					f.T.Fatalf("%+v: the attempts hold %q", c, all)
				}
				healthy.check(f, want)
			})
		}
	}
}

func TestEvictionsAndDrainsNeverFailAJob(t *testing.T) {
	w := &workload{name: "one long task", submit: loop(loopFlags{Tasks: 1, Rounds: 1, Work: time.Minute})}
	want := w.expected(t)
	for _, drain := range []bool{false, true} {
		sim.Run(t, azure(1), func(f *sim.Fleet) {
			f.Submit(w.submit(f))
			for range 10 {
				p := f.Start(worker.Config{})
				f.Sleep(10 * time.Second)
				asked := time.Now()
				if drain {
					p.Worker.Drain()
				} else {
					p.Kill()
				}
				if err := p.Err(); drain && (err != nil || time.Since(asked) > 25*time.Second) {
					f.T.Fatalf("the drain took %s and gave %v", time.Since(asked), err)
				}
				if demand(f) < 1 {
					f.T.Fatal("no demand for a worker while the job is live")
				}
			}
			f.Start(worker.Config{})
			w.check(f, want)
			retired(f)
		})
	}
}

func TestAWorkerThatFailsEverythingTakesItselfOut(t *testing.T) {
	flags := loopFlags{Tasks: 12, Rounds: 5, Work: 200 * time.Millisecond}
	want := (&workload{submit: loop(flags)}).expected(t)
	notAFolder := filepath.Join(t.TempDir(), "file")
	if err := os.WriteFile(notAFolder, nil, 0o600); err != nil {
		t.Fatal(err)
	}
	flags.On, flags.Rounds = "w0000", 5
	for _, scratch := range []string{"", notAFolder} {
		sim.Run(t, azure(1), func(f *sim.Fleet) {
			bad := f.Start(worker.Config{Scratch: scratch})
			f.StartN(2, worker.Config{})
			w := &workload{submit: loop(flags)}
			f.Submit(w.submit(f))
			w.check(f, want)
			if err := bad.Err(); !errors.Is(err, worker.ErrUnfit) || len(f.Alive()) != 2 {
				f.T.Fatalf("the bad worker ended with %v, and %d are left", err, len(f.Alive()))
			}
		})
	}
}

func TestResumeGoesOnFromTheLastStage(t *testing.T) {
	w := &workload{submit: loop(loopFlags{Tasks: 4, Rounds: 20, Work: 100 * time.Millisecond, Broadcast: 7000})}
	want := w.expected(t)
	sim.Run(t, azure(1), func(f *sim.Fleet) {
		f.StartN(2, worker.Config{})
		f.Submit(w.submit(f))
		for _, c := range []struct {
			at    int
			pause time.Duration
		}{{5, 0}, {12, time.Minute}} {
			f.Until("job", func(j *ledger.Job) bool { return j.Iterations >= c.at })
			job, err := f.Ledger.Cancel(f.Ctx, "job")
			if f.Must(err); job.State != ledger.Cancelled {
				f.T.Fatalf("the job is %s", job.State)
			}
			f.Sleep(c.pause)
			_, err = f.Ledger.Resume(f.Ctx, "job")
			f.Must(err)
		}
		w.check(f, want)
		if job := f.Wait("job"); job.Totals.Tasks > 4*20+8 || job.Rewinds > 0 {
			f.T.Fatalf("%d tasks ran, with %d rewinds", job.Totals.Tasks, job.Rewinds)
		}
	})
}

func TestADistantClientCancelsAQuickLoop(t *testing.T) {
	opt := azure(1)
	opt.Hook = func(p *sim.Process, _ memory.Call, do func() error) error {
		if p.Worker == nil {
			time.Sleep(300 * time.Millisecond)
		}
		return do()
	}
	sim.Run(t, opt, func(f *sim.Fleet) {
		f.Start(worker.Config{})
		f.Submit(f.Spec("job", "loop", loopFlags{Tasks: 1, Rounds: 2000}))
		f.Until("job", func(j *ledger.Job) bool { return j.Iterations > 0 })
		job, err := ledger.New(f.Process().Store).Cancel(f.Ctx, "job")
		if f.Must(err); job.State != ledger.Cancelled {
			f.T.Fatalf("the job is %s", job.State)
		}
	})
}

func TestABlobThatIsAlwaysLostFailsTheJob(t *testing.T) {
	var fleet atomic.Pointer[sim.Fleet]
	opt := azure(1)
	opt.Hook = func(_ *sim.Process, call memory.Call, do func() error) error {
		err := do()
		if call.Kind == memory.Blob && call.Write {
			fleet.Load().Account.Drop(call.Name)
		}
		return err
	}
	sim.Run(t, opt, func(f *sim.Fleet) {
		fleet.Store(f)
		f.StartN(2, worker.Config{})
		f.Submit(f.Spec("job", "loop", loopFlags{Tasks: 4, Rounds: 5, Work: time.Second, Wide: 30_000}))
		if job := f.Wait("job"); job.State != ledger.Failed || !strings.Contains(job.Error.Message, "cannot be recomputed") {
			f.T.Fatalf("the job is %s: %v", job.State, job.Error)
		}
	})
}

func TestAKilledOrFrozenWorkerCostsFiveSeconds(t *testing.T) {
	flags := loopFlags{Tasks: 12, Rounds: 30, Load: 100 * time.Millisecond, Work: 50 * time.Millisecond}
	redo := 4 * (flags.Load + flags.Work)
	var worst time.Duration
	for seed := range uint64(40) {
		sim.Run(t, azure(seed), func(f *sim.Fleet) {
			workers := f.StartN(3, worker.Config{})
			f.Submit(f.Spec("job", "loop", flags))
			f.Sleep(time.Duration(seed) * 137 * time.Millisecond)
			if seed%2 == 0 {
				workers[seed%3].Kill()
			} else {
				workers[seed%3].Freeze(time.Minute)
			}
			f.Result("job")
			_, records := f.History("job")
			for _, r := range records {
				usual := 4 * flags.Work
				if r.Iteration == 1 {
					usual = redo
				}
				if worst = max(worst, r.Wall-usual-redo); worst > 5*time.Second {
					f.T.Fatalf("seed %d: stage %d took %s", seed, r.Stage, r.Wall)
				}
			}
		})
	}
	t.Logf("the longest delay, beyond redoing the work: %s", worst)
}

func TestOutageStopsNoWorker(t *testing.T) {
	w := workloads[1]
	want := w.expected(t)
	sim.Run(t, azure(1), func(f *sim.Fleet) {
		f.StartN(3, worker.Config{})
		f.Submit(w.submit(f))
		f.Until("job", func(j *ledger.Job) bool { return j.Iterations > 2 })
		f.Account.Outage(10 * time.Minute)
		w.check(f, want)
		if job := f.Wait("job"); len(f.Alive()) != 3 || job.Totals.Misses > 13+3 {
			f.T.Fatalf("%d workers are left, after %d loads", len(f.Alive()), job.Totals.Misses)
		}
	})
}

// No worker lives longer than a lease, so no repair may rest on one of them watching for that long.
func TestJobsEndThoughAWorkerIsKilledEverySecond(t *testing.T) {
	quick := []*workload{
		{name: "loop", submit: loop(loopFlags{Tasks: 12, Rounds: 15, Load: 20 * time.Millisecond, Work: 5 * time.Millisecond})},
		{name: "shuffle", submit: onText("random", 9, 60, 700, 50*time.Millisecond)},
	}
	var longest time.Duration
	for seed := range uint64(8) {
		w := quick[seed%2]
		want, opt := w.expected(t), azure(seed)
		opt.MaxTime = 5 * time.Minute
		sim.Run(t, opt, func(f *sim.Fleet) {
			began, workers := time.Now(), f.StartN(3, worker.Config{})
			f.Submit(w.submit(f))
			for i := range seed % 4 {
				f.Submit(f.Spec(fmt.Sprint("other", i), "loop", loopFlags{Tasks: 9, Rounds: 30, Load: 30 * time.Millisecond, Work: 30 * time.Millisecond}))
			}
			f.Go(func() {
				for i := 0; f.Sleep(time.Second + time.Duration(seed)*time.Millisecond); i++ {
					workers[i%3].Kill()
					workers[i%3] = f.Start(worker.Config{})
				}
			})
			w.check(f, want)
			for i := range seed % 4 {
				f.Result(fmt.Sprint("other", i))
			}
			longest = max(longest, time.Since(began))
		})
	}
	t.Logf("the longest job took %s", longest.Round(time.Second))
}
