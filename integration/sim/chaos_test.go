package sim_test

import (
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/whorl-mr/whorl/integration/sim"
	"github.com/whorl-mr/whorl/internal/storage/memory"
	"github.com/whorl-mr/whorl/runtime/ledger"
	"github.com/whorl-mr/whorl/runtime/policy"
	"github.com/whorl-mr/whorl/worker"
)

var (
	seeds     = flag.Uint64("seeds", 150, "how many seeds TestChaos runs")
	firstSeed = flag.Uint64("seed", 0, "its first seed")
)

// Each seed picks some jobs, their pools, a fleet, how often calls go wrong, and a list of faults.
// Every job must give the bytes that it gives on one worker with no faults.
// A failure names its seed; replay it with -run 'TestChaos$' -seed N -seeds 1.
func TestChaos(t *testing.T) {
	const maxFailures = 10
	happened, failures := map[string]int{}, 0
	for seed := *firstSeed; seed < *firstSeed+*seeds && failures < maxFailures; seed++ {
		passed := t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			for what, n := range runChaos(t, seed, nil) {
				happened[what] += n
			}
		})
		if !passed {
			failures++
		}
	}
	if t.Failed() {
		return
	}
	for _, what := range slices.Sorted(maps.Keys(happened)) {
		t.Logf("%7d %s", happened[what], what)
		if happened[what] == 0 && *seeds >= 100 {
			t.Errorf("no seed had any %s", what)
		}
	}
}

// chaos is one seed's run.
type chaos struct {
	*sim.Fleet
	rand *rand.Rand
	// specs holds the submission of each workload that has run, so that its jobs read the same input.
	specs map[*workload]*ledger.Spec
	jobs  []*chaosJob
	// stopped holds the workers that were killed or told to drain. No other may end.
	stopped  map[*sim.Process]bool
	damage   *damage
	happened map[string]int
}

type chaosJob struct {
	*workload
	row *ledger.Job
}

// runChaos returns how often each fault happened. It adds each storage call to trace, unless that is nil.
func runChaos(t *testing.T, seed uint64, trace *[]string) map[string]int {
	for _, w := range workloads {
		w.expected(t)
	}
	r := rand.New(rand.NewPCG(seed, 1))
	c := &chaos{rand: r, specs: map[*workload]*ledger.Spec{}, stopped: map[*sim.Process]bool{}, happened: map[string]int{}}
	opt, rate := azure(seed), pick(r, 0, 0.01, 0.07)
	opt.MaxCalls, opt.MaxTime = 400_000, 30*time.Minute
	opt.Latency.Tail, opt.Watch = pick(r, 0, 0, 0.01), r.IntN(4) == 0
	opt.Faults = memory.Faults{Before: rate, After: rate, Late: rate, Lose: 3 * rate, Duplicate: 3 * rate, Redeliver: 3 * rate}
	var tracing sync.Mutex
	opt.Hook = func(p *sim.Process, call memory.Call, do func() error) error {
		err := c.damage.watch(call, do)
		if trace != nil {
			tracing.Lock()
			defer tracing.Unlock()
			*trace = append(*trace, fmt.Sprintf("%s %s %s %s %s: %v", time.Now().Format("04:05.000000000"), p.ID, call.Op, call.Name, call.Key, err))
		}
		return err
	}
	sim.Run(t, opt, func(f *sim.Fleet) {
		c.Fleet, c.damage = f, newDamage(f)
		c.setUp(seed)
		for range r.IntN(12) {
			c.Sleep(time.Duration(r.ExpFloat64() * float64(time.Second)))
			c.strike(pick(r, faults...))
		}
		c.finish()
	})
	return c.happened
}

func pick[T any](r *rand.Rand, choices ...T) T { return choices[r.IntN(len(choices))] }

func (c *chaos) setUp(seed uint64) {
	r := c.rand
	if r.IntN(3) > 0 {
		configure(c.Fleet, func(config *policy.Config) {
			for _, name := range []string{"p", "q"} {
				config.Pools[name] = policy.Pool{
					Weight: pick(r, 1.0, 3), MinShare: pick(r, 0, 0, 2), MaxJobs: pick(r, 0, 0, 1),
					Policy: pick(r, policy.Fair, policy.FIFO), PreemptAfter: pick(r, 0, 0.5, 15),
				}
			}
		})
	}
	workers := r.IntN(5)
	if seed%25 == 24 { // enough for a digest of the heartbeats
		workers = 36
	}
	for range workers {
		c.startWorker()
	}
	c.submit(workloads[seed%uint64(len(workloads))])
	for range r.IntN(3) {
		c.submit(pick(r, workloads...))
	}
}

func (c *chaos) startWorker() {
	c.Start(worker.Config{Slots: pick(c.rand, 1, 2, 3), Cache: pick[int64](c.rand, 0, 0, 2000), Disk: pick[int64](c.rand, 0, -1)})
}

func (c *chaos) submit(w *workload) {
	if c.specs[w] == nil {
		c.specs[w] = w.submit(c.Fleet)
	}
	spec := *c.specs[w]
	spec.ID = fmt.Sprint("job", len(c.jobs))
	spec.Pool, spec.Priority = pick(c.rand, "", "p", "q"), pick(c.rand, 0, 0, 1)
	if spec.Output != "" {
		spec.Output = "az://out/" + spec.ID
	}
	c.Submit(&spec)
	row, err := c.Direct.Job(c.Ctx, spec.ID)
	c.Must(err)
	c.jobs = append(c.jobs, &chaosJob{w, row})
}

// liveJobs returns the jobs that have not ended.
func (c *chaos) liveJobs() (live []*chaosJob) {
	for _, job := range c.jobs {
		row, err := c.Direct.Refresh(c.Ctx, job.row)
		c.Must(err)
		if job.row = row; !row.State.Ended() {
			live = append(live, job)
		}
	}
	return live
}

// workers returns those that are meant to go on.
func (c *chaos) workers() []*sim.Process {
	return slices.DeleteFunc(c.Alive(), func(p *sim.Process) bool { return c.stopped[p] })
}

// within reports whether something comes true in the given time.
func (c *chaos) within(limit time.Duration, isTrue func() bool) bool {
	for end := time.Now().Add(limit); !isTrue(); {
		if time.Now().After(end) || !c.Sleep(50*time.Millisecond) {
			return false
		}
	}
	return true
}

// strike tries a fault until it has happened to a fleet that has work, and adds a worker or a job if there is none.
func (c *chaos) strike(f fault) {
	for end := time.Now().Add(10 * time.Minute); time.Now().Before(end) && c.Ctx.Err() == nil; c.Sleep(50 * time.Millisecond) {
		if len(c.workers()) == 0 {
			c.startWorker()
		}
		if len(c.liveJobs()) == 0 {
			c.submit(pick(c.rand, workloads...))
		}
		if f.try(c) {
			c.happened[f.name]++
			return
		}
	}
	c.Must(fmt.Errorf("the planned fault never happened: %s", f.name))
}

// finish waits for the jobs, and checks them and the workers.
func (c *chaos) finish() {
	if len(c.workers()) == 0 {
		c.startWorker()
	}
	if !c.within(15*time.Minute, func() bool { return len(c.liveJobs()) == 0 }) {
		c.Must(fmt.Errorf("a job hangs: %+v", c.liveJobs()[0].row))
	}
	for _, job := range c.jobs {
		if got := c.Result(job.row.ID); got != job.want {
			c.Must(fmt.Errorf("%s (%s) gave\n%.300s\nwant\n%.300s", job.row.ID, job.name, got, job.want))
		}
		if job.levels && job.row.Groups == 0 {
			c.Must(fmt.Errorf("%s (%s) committed in no levels", job.row.ID, job.name))
		}
		c.happened["jobs: "+job.name]++
	}
	retired(c.Fleet)
	for _, p := range c.Processes() {
		switch {
		case !c.stopped[p] && p.Ctx().Err() != nil:
			c.Must(fmt.Errorf("worker %s ended by itself: %w", p.ID, p.Err()))
		case c.stopped[p] && !c.within(time.Minute, func() bool { return p.Ctx().Err() != nil }):
			c.Must(fmt.Errorf("worker %s does not finish its drain", p.ID))
		}
	}
	rewinds, err := c.damage.rewinds()
	c.Must(err)
	for _, f := range faults {
		c.happened[f.name] += 0 // so that TestChaos sees what is missing
	}
	stats := c.Account.Stats()
	maps.Copy(c.happened, map[string]int{
		"rewinds": rewinds, "slow calls": stats.Slow, "failed calls": stats.Injected.Before, "lost replies": stats.Injected.After,
		"late writes": stats.Injected.Late, "lost messages": stats.Injected.Lose,
		"doubled messages": stats.Injected.Duplicate, "redelivered messages": stats.Injected.Redeliver,
	})
}
