package sim_test

import (
	"encoding/json"
	"flag"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/whorl-mr/whorl/integration/sim"
	"github.com/whorl-mr/whorl/internal/storage"
	"github.com/whorl-mr/whorl/runtime/fleet"
	"github.com/whorl-mr/whorl/runtime/ledger"
	"github.com/whorl-mr/whorl/runtime/policy"
	"github.com/whorl-mr/whorl/runtime/sched"
	"github.com/whorl-mr/whorl/worker"
)

var figures = flag.Bool("figures", false, "run slow comparisons to their end")

func configure(f *sim.Fleet, change func(*policy.Config)) {
	config, _ := policy.ParseConfig(nil)
	change(config)
	f.Must(config.Check())
	data, err := json.Marshal(config)
	f.Must(err)
	f.Must(fleet.PutSetting(f.Ctx, f.Ledger, sched.ConfigSetting, data, storage.Condition{}))
}

// offer submits a loop, of one round unless the flags say otherwise, on data of its own.
func offer(f *sim.Fleet, h ledger.Header, flags loopFlags) {
	jobs, err := f.Ledger.List(f.Ctx)
	f.Must(err)
	flags.Rounds, flags.Split = max(flags.Rounds, 1), flags.Split+len(jobs)+1
	spec := f.Spec(h.ID, "loop", flags)
	h.Name, h.Code = spec.Name, spec.Code
	spec.Header = h
	f.Submit(spec)
}

// took waits for a job to succeed, and returns the seconds since its submission.
func took(f *sim.Fleet, id string) float64 {
	f.T.Helper()
	f.Result(id)
	job := f.Wait(id)
	return job.Changed.Sub(job.Submitted).Seconds()
}

// occupancy returns the mean number of slots that each job has over the coming time.
func occupancy(f *sim.Fleet, d time.Duration) map[string]float64 {
	const samples = 997
	slots := map[string]float64{}
	for range samples {
		for _, p := range f.Alive() {
			for _, a := range p.Worker.Status().Jobs {
				slots[a.Job] += float64(len(a.Running)) / samples
			}
		}
		f.Sleep(d / samples)
	}
	return slots
}

func TestSlotTimeFollowsThePools(t *testing.T) {
	type pools = map[string]policy.Pool
	fair := func(weight float64) policy.Pool { return policy.Pool{Weight: weight, Policy: policy.Fair} }
	a, b, c := ledger.Header{ID: "a", Pool: "p"}, ledger.Header{ID: "b", Pool: "q"}, ledger.Header{ID: "c", Pool: "q"}
	for name, test := range map[string]struct {
		pools pools
		jobs  []ledger.Header
		want  []float64
	}{
		"nothing set": {nil, []ledger.Header{{ID: "a"}, {ID: "b"}, {ID: "c"}}, []float64{4, 4, 4}},
		"weights":     {pools{"p": fair(3), "q": fair(1)}, []ledger.Header{a, b}, []float64{9, 3}},
		"two in one":  {pools{"p": fair(1), "q": fair(1)}, []ledger.Header{a, b, c}, []float64{6, 3, 3}},
		"min share":   {pools{"p": {Weight: 1, MinShare: 10, Policy: policy.Fair}}, []ledger.Header{a, b}, []float64{10, 2}},
		"capacity":    {pools{"q": {Weight: 1, Capacity: 75, Policy: policy.Fair}}, []ledger.Header{a, b}, []float64{3, 9}},
		"lent":        {pools{"q": {Weight: 1, Capacity: 75, Policy: policy.Fair}}, []ledger.Header{a}, []float64{12}},
		"priority":    {nil, []ledger.Header{{ID: "a"}, {ID: "b", Priority: 1}}, []float64{4, 8}},
		"fifo":        {pools{"q": {Weight: 1, Policy: policy.FIFO}}, []ledger.Header{b, c}, []float64{12, 0}},
		"fifo by priority": {
			pools{"q": {Weight: 1, Policy: policy.FIFO}}, []ledger.Header{b, {ID: "c", Pool: "q", Priority: 1}}, []float64{1.2, 10.8},
		},
		"user share": {
			pools{"default": {Weight: 1, UserShare: 50, Policy: policy.FIFO}},
			[]ledger.Header{{ID: "a", User: "x"}, {ID: "b", User: "x"}, {ID: "c", User: "y"}, {ID: "d", User: "z"}}, []float64{6, 0, 6, 0},
		},
	} {
		t.Run(name, func(t *testing.T) {
			sim.Run(t, azure(1), func(f *sim.Fleet) {
				configure(f, func(c *policy.Config) { c.Pools = test.pools })
				f.StartN(3, worker.Config{Slots: 4})
				for i, h := range test.jobs { // slot time counts, not tasks
					offer(f, h, loopFlags{Tasks: 5000, Work: time.Duration(1+2*i) * 230 * time.Millisecond})
				}
				f.Sleep(10 * time.Second)
				slots := occupancy(f, 40*time.Second)
				for i, h := range test.jobs {
					f.T.Logf("job %s has %.2f of 12 slots", h.ID, slots[h.ID])
					if math.Abs(slots[h.ID]-test.want[i]) > 0.05*test.want[i]+0.1 {
						f.T.Errorf("want %g", test.want[i])
					}
				}
			})
		})
	}
}

func TestASmallJobPassesALargeOne(t *testing.T) {
	for name, test := range map[string]struct{ small, large loopFlags }{
		"one pass":         {loopFlags{Tasks: 16, Work: time.Second}, loopFlags{Tasks: 1600, Work: time.Second}},
		"quick iterations": {loopFlags{Tasks: 8, Rounds: 50, Work: 20 * time.Millisecond}, loopFlags{Tasks: 400, Work: 2 * time.Second}},
	} {
		// Single runs of the quick loop differ by a factor of three, depending on when the large job's tasks end.
		const runs = 8
		var alone, behind float64
		for seed := range uint64(runs) {
			sim.Run(t, azure(seed), func(f *sim.Fleet) {
				f.StartN(2, worker.Config{Slots: 2})
				offer(f, ledger.Header{ID: "alone"}, test.small)
				alone += took(f, "alone") / runs
				offer(f, ledger.Header{ID: "large"}, test.large)
				f.Sleep(10 * time.Second)
				offer(f, ledger.Header{ID: "small"}, test.small)
				behind += took(f, "small") / runs
			})
		}
		t.Logf("%s: on average %.1f s alone, and %.1f s behind a job 100 times larger", name, alone, behind)
		if behind > 2.5*alone+2*test.large.Work.Seconds() {
			t.Fail()
		}
	}
}

func TestLimitsOnRunningJobs(t *testing.T) {
	for name, limit := range map[string]func(*policy.Config){
		"pool": func(c *policy.Config) { c.Pools["p"] = policy.Pool{Weight: 1, MaxJobs: 1, Policy: policy.Fair} },
		"user": func(c *policy.Config) { c.Users[policy.AnyUser] = 1 },
	} {
		sim.Run(t, azure(1), func(f *sim.Fleet) {
			configure(f, limit)
			f.StartN(2, worker.Config{Slots: 2})
			// More jobs wait than one look at the queue can see past.
			const waiting = 40
			for i := range waiting {
				offer(f, ledger.Header{ID: fmt.Sprint("job", i), Pool: "p", User: "x"}, loopFlags{Tasks: 4, Work: time.Second})
			}
			offer(f, ledger.Header{ID: "other", User: "y"}, loopFlags{Tasks: 4, Work: time.Second})
			if seconds := took(f, "other"); seconds > 10 {
				f.T.Errorf("%s: a job under no limit took %.1f s", name, seconds)
			}
			var last time.Time
			for i := range waiting {
				id := fmt.Sprint("job", i)
				if began := iterations(f, id)[0].Start; began.Before(last) {
					f.T.Errorf("%s: %s began %s before the job ahead of it ended", name, id, last.Sub(began))
				}
				last = f.Wait(id).Changed
			}
			f.T.Logf("%s: %d jobs in turn took %s", name, waiting, last.Sub(f.Wait("job0").Submitted))
		})
	}
}

func TestAWorkerOfOneJobWaitsForItsTurn(t *testing.T) {
	sim.Run(t, azure(1), func(f *sim.Fleet) {
		configure(f, func(c *policy.Config) { c.Users[policy.AnyUser] = 1 })
		for _, id := range []string{"first", "second"} {
			offer(f, ledger.Header{ID: id}, loopFlags{Tasks: 8, Work: time.Second})
		}
		f.Start(worker.Config{Only: "second"})
		f.Sleep(time.Second)
		f.Start(worker.Config{Only: "first"})
		if began := iterations(f, "second")[0].Start; began.Before(f.Wait("first").Changed) {
			f.T.Error("the second job did not wait")
		}
	})
}

func TestPreemption(t *testing.T) {
	for name, test := range map[string]struct {
		pool  policy.Pool
		after time.Duration
		want  float64
	}{
		"min share":  {policy.Pool{Weight: 1, MinShare: 2, PreemptAfter: 10}, 10 * time.Second, 2},
		"capacity":   {policy.Pool{Weight: 1, Capacity: 75, PreemptAfter: 10}, 10 * time.Second, 6},
		"fair share": {policy.Pool{Weight: 1, PreemptAfter: 10}, 40 * time.Second, 4},
		"off":        {policy.Pool{Weight: 1, MinShare: 2}, 40 * time.Second, 0},
	} {
		sim.Run(t, azure(1), func(f *sim.Fleet) {
			test.pool.Policy = policy.Fair
			configure(f, func(c *policy.Config) { c.Pools["p"] = test.pool })
			f.StartN(4, worker.Config{Slots: 2})
			offer(f, ledger.Header{ID: "hog"}, loopFlags{Tasks: 16, Work: 3 * time.Minute})
			f.Sleep(10 * time.Second)
			offer(f, ledger.Header{ID: "owed", Pool: "p"}, loopFlags{Tasks: 64, Work: 30 * time.Second})
			before := occupancy(f, test.after)["owed"]
			f.Sleep(test.after + 15*time.Second) // planning needs a slot first
			after := occupancy(f, 10*time.Second)["owed"]
			if before > 0 || math.Abs(after-test.want) > 0.1 {
				f.T.Errorf("%s: the starved pool has %.1f slots before its time is up, and then %.1f; want 0 and %g", name, before, after, test.want)
			}
			f.Result("owed")
			f.Result("hog")
			if attempts, err := f.Ledger.AttemptsAt(f.Ctx, &ledger.Job{Nonce: f.Wait("hog").Nonce, Stage: 1}, 0, 16); err != nil || len(attempts) > 0 {
				f.T.Errorf("%s: preemption left %+v, %v", name, attempts, err)
			}
		})
	}
}

func TestOrderingsRunSmallJobsFirst(t *testing.T) {
	means := map[policy.Name]float64{}
	for _, name := range []policy.Name{policy.FIFO, policy.Fair, policy.MaxSRPT, policy.MBSP, policy.Refine} {
		sim.Run(t, azure(1), func(f *sim.Fleet) {
			configure(f, func(c *policy.Config) { c.Pools[policy.DefaultPool] = policy.Pool{Weight: 1, Policy: name} })
			f.StartN(2, worker.Config{Slots: 2})
			sizes := []int{400, 120, 80, 100, 60, 40}
			for _, tasks := range sizes {
				offer(f, ledger.Header{ID: fmt.Sprint("of", tasks)}, loopFlags{Tasks: tasks, Work: 500 * time.Millisecond})
			}
			f.Sleep(10 * time.Second)
			if oldest := occupancy(f, 20*time.Second)["of400"]; oldest < 0.3 {
				f.T.Errorf("%s: the largest job starves on %.2f slots", name, oldest)
			}
			for _, tasks := range sizes {
				means[name] += took(f, fmt.Sprint("of", tasks)) / float64(len(sizes))
			}
		})
		t.Logf("%s: jobs end after %.1f s on average", name, means[name])
		if name.ByWork() && means[name] > 0.85*min(means[policy.Fair], means[policy.FIFO]) {
			t.Fail()
		}
	}
}

func TestLocalityAmongManyJobs(t *testing.T) {
	seconds, local := map[float64]float64{}, map[float64]float64{}
	for _, locality := range []float64{98, 0} {
		sim.Run(t, azure(1), func(f *sim.Fleet) {
			configure(f, func(c *policy.Config) { c.Locality = locality })
			f.StartN(16, worker.Config{Cache: 2 << 20, Disk: -1})
			var ids []string
			for i := range 20 {
				ids = append(ids, fmt.Sprint("job", i))
				offer(f, ledger.Header{ID: ids[i]}, loopFlags{
					Tasks: []int{4, 8, 16, 24, 48}[i%5], Rounds: 10 + i%3*3, Split: 4096,
					Load: time.Duration(2+i%3) * time.Second / 2, Work: time.Duration(50+25*(i%4)) * time.Millisecond,
				})
			}
			if locality == 0 && !*figures { // it is enough to see that twice the time will not do
				f.Sleep(time.Duration(2 * seconds[98] * float64(time.Second)))
				if view, err := fleet.Read(f.Ctx, f.Ledger); err != nil || len(view.Jobs) == 0 {
					f.T.Errorf("waiting for locality does not double the throughput: %v", err)
				}
				return
			}
			var later []ledger.Record
			for _, id := range ids {
				seconds[locality], later = max(seconds[locality], took(f, id)), slices.Concat(later, iterations(f, id)[1:])
			}
			sum := totals(later)
			local[locality] = 100 * float64(sum.Hits) / float64(sum.Tasks)
			f.T.Logf("wanted locality %g%%: all jobs end after %.0f s, and %.1f%% of later tasks find their split in memory", locality, seconds[locality], local[locality])
		})
	}
	if local[98] < 98 || *figures && seconds[0] < 2*seconds[98] {
		t.Fail()
	}
}

func TestWaitingOnManyJobsCostsThreeRequestsASecond(t *testing.T) {
	sim.Run(t, azure(1), func(f *sim.Fleet) {
		configure(f, func(c *policy.Config) {
			c.Pools[policy.DefaultPool] = policy.Pool{Weight: 1, MaxJobs: 4, Policy: policy.Refine}
		})
		workers := append(f.StartN(3, worker.Config{Slots: 2, Cost: 1}), f.Start(worker.Config{Cost: 50}))
		for i, h := range []ledger.Header{{}, {}, {Deadline: time.Hour}, {Budget: 100}, {}, {}} {
			h.ID = fmt.Sprint("job", i)
			offer(f, h, loopFlags{Tasks: 1, Work: 10 * time.Minute})
		}
		f.Sleep(30 * time.Second)
		var before []int64
		for _, p := range workers {
			before = append(before, p.Calls())
		}
		f.Sleep(100 * time.Second)
		for i, p := range workers {
			if n := p.Calls() - before[i]; n > 305 {
				f.T.Errorf("%d requests in 100 s", n)
			}
		}
	})
}

func TestSharingSurvivesDeaths(t *testing.T) {
	flags := loopFlags{Tasks: 24, Rounds: 4, Load: 200 * time.Millisecond, Work: 700 * time.Millisecond}
	headers := []ledger.Header{
		{ID: "plain"}, {ID: "deadline", Deadline: 2 * time.Minute}, {ID: "budget", Budget: 1000, Pool: "p"},
		{ID: "both", Deadline: time.Minute, Budget: 1000, Pool: "p"}, {ID: "third", Pool: "p"},
	}
	var want string
	sim.Run(t, azure(1), func(f *sim.Fleet) {
		f.Start(worker.Config{Slots: 8})
		offer(f, headers[0], flags)
		want = f.Result(headers[0].ID)
	})
	for seed := range max(*seeds/40, 1) {
		sim.Run(t, azure(seed), func(f *sim.Fleet) {
			configure(f, func(c *policy.Config) {
				c.Pools["p"] = policy.Pool{Weight: 1, Capacity: 80, MaxJobs: 2, PreemptAfter: 0.5, Policy: policy.Refine}
			})
			r := rand.New(rand.NewPCG(seed, 5))
			start := func() {
				f.Start(worker.Config{Slots: 1 + r.IntN(3), Cost: float64(r.IntN(4)) * 900, IdleExit: 10 * time.Second}).SetSpeed(0.5 + r.Float64())
			}
			for range 4 {
				start()
			}
			for _, h := range headers {
				offer(f, h, flags)
			}
			for range 10 {
				f.Sleep(time.Duration(r.IntN(8000)) * time.Millisecond)
				if alive := f.Alive(); len(alive) > 0 && r.IntN(2) == 0 {
					alive[r.IntN(len(alive))].Kill()
				} else if len(alive) > 0 {
					alive[r.IntN(len(alive))].Worker.Drain()
				}
				start()
			}
			for _, h := range headers {
				if got := f.Result(h.ID); got != want {
					f.T.Errorf("seed %d: job %s gives %s, want %s", seed, h.ID, got, want)
				}
			}
		})
	}
}
