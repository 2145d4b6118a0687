package sim_test

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/whorl-mr/whorl/integration/sim"
	"github.com/whorl-mr/whorl/internal/storage/memory"
	"github.com/whorl-mr/whorl/runtime/fleet"
	"github.com/whorl-mr/whorl/runtime/ledger"
)

// fault is something that the chaos test does to a fleet. try reports whether it took effect.
type fault struct {
	name string
	try  func(*chaos) bool
}

var faults = []fault{
	{"kills of any worker", func(c *chaos) bool { return c.kill(c.anyWorker()) }},
	{"kills in a task", func(c *chaos) bool { p := c.busyWorker(); return p != nil && c.kill(p) }},
	{"kills of all workers", func(c *chaos) bool { return c.kill(c.Alive()...) }},
	{"freezes of any worker", func(c *chaos) bool { return c.freeze(c.anyWorker()) }},
	{"freezes in a task", func(c *chaos) bool { p := c.busyWorker(); return p != nil && c.freeze(p) }},
	{"slow workers", (*chaos).slowDown},
	{"drains", (*chaos).drain},
	{"new workers", func(c *chaos) bool { c.startWorker(); return true }},
	{"outages", (*chaos).outage},
	{"lost blobs", func(c *chaos) bool { return c.harmBlob(c.Account.Drop) }},
	{"corrupt blobs", func(c *chaos) bool { return c.harmBlob(c.Account.Corrupt) }},
	{"cancelled and resumed jobs", (*chaos).cancelAndResume},
}

func (c *chaos) anyWorker() *sim.Process { return pick(c.rand, c.workers()...) }

// busyWorker returns a worker that is in a task, or nil.
func (c *chaos) busyWorker() *sim.Process {
	busy := slices.DeleteFunc(c.workers(), func(p *sim.Process) bool { return !p.Working() })
	if len(busy) == 0 {
		return nil
	}
	return pick(c.rand, busy...)
}

func (c *chaos) upTo(limit time.Duration) time.Duration {
	return time.Duration(c.rand.Int64N(int64(limit)))
}

func (c *chaos) kill(victims ...*sim.Process) bool {
	for _, p := range victims {
		p.Kill()
		c.stopped[p] = true
	}
	if c.rand.IntN(4) > 0 {
		c.startWorker()
	}
	return true
}

func (c *chaos) freeze(p *sim.Process) bool {
	d, before := c.upTo(5*fleet.Lease), p.Hindered()
	p.Freeze(d)
	return c.within(d, func() bool { return p.Hindered() > before })
}

func (c *chaos) slowDown() bool {
	p := c.busyWorker()
	if p == nil {
		return false
	}
	before := p.Hindered()
	p.SetSpeed(0.1)
	if c.within(time.Second, func() bool { return p.Hindered() > before }) {
		return true
	}
	p.SetSpeed(1)
	return false
}

// drain only begins a drain. At the end of the run, finish checks that the worker has left.
func (c *chaos) drain() bool {
	p := c.anyWorker()
	p.Worker.Drain()
	c.stopped[p] = true
	return true
}

func (c *chaos) outage() bool {
	d, before := c.upTo(30*time.Second), c.Account.Injected().Outage
	c.Account.Outage(d)
	return c.within(d, func() bool { return c.Account.Injected().Outage > before })
}

// harmBlob drops or corrupts the next intermediate blob that a worker reads.
func (c *chaos) harmBlob(harm func(blob string) bool) bool {
	if !slices.ContainsFunc(c.liveJobs(), func(job *chaosJob) bool { return job.blobs }) {
		c.submit(pick(c.rand, slices.DeleteFunc(slices.Clone(workloads), func(w *workload) bool { return !w.blobs })...))
	}
	c.damage.setTrap(harm)
	defer c.damage.setTrap(nil)
	return c.within(2*time.Second, c.damage.trapHasFired)
}

func (c *chaos) cancelAndResume() bool {
	live := c.liveJobs()
	if len(live) == 0 {
		return false
	}
	id := pick(c.rand, live...).row.ID
	row, err := c.Ledger.Cancel(c.Ctx, id)
	c.Must(err)
	c.Sleep(c.upTo(2 * time.Second))
	_, err = c.Ledger.Resume(c.Ctx, id)
	c.Must(err)
	return row.State == ledger.Cancelled
}

// damage harms blobs as workers read them, and checks that no job rewinds for any other reason.
// A needless rewind gives the right bytes in the end, so it would hide a blob that the engine deleted too soon.
type damage struct {
	fleet *sim.Fleet

	mu sync.Mutex
	// trap, if set, harms the next blob that is read.
	trap func(blob string) bool
	// unused holds the harmed blobs that have not explained a rewind yet.
	unused []string
	// rows holds each job's row as last seen, and rewound as its last rewind left it.
	rows, rewound map[string]*ledger.Job
	count         int
	err           error
}

func newDamage(f *sim.Fleet) *damage {
	return &damage{fleet: f, rows: map[string]*ledger.Job{}, rewound: map[string]*ledger.Job{}}
}

func (d *damage) setTrap(harm func(blob string) bool) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.trap = harm
}

func (d *damage) trapHasFired() bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.trap == nil
}

// rewinds returns how many there were, and an error if one had no explanation.
func (d *damage) rewinds() (int, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.count, d.err
}

// watch makes a worker's call.
func (d *damage) watch(call memory.Call, do func() error) error {
	if call.Kind == memory.Blob && call.Op == "Get" && strings.HasPrefix(call.Name, "whorl/jobs/") {
		d.beforeRead(call.Name)
	}
	err := do()
	if id, ok := strings.CutPrefix(call.Name, "jobs/"); ok && call.Write && call.Key == "job" {
		d.afterSwap(id)
	}
	return err
}

func (d *damage) beforeRead(blob string) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.trap != nil && d.trap(blob) {
		d.trap, d.unused = nil, append(d.unused, blob)
	}
}

func (d *damage) afterSwap(id string) {
	d.mu.Lock()
	defer d.mu.Unlock()
	row, err := d.fleet.Direct.Job(context.Background(), id)
	if err != nil {
		return // the write that creates the row has failed
	}
	known := 0
	if last := d.rows[id]; last != nil && last.Epoch == row.Epoch { // resuming a job resets its count
		known = last.Rewinds
	}
	d.rows[id] = row
	for range row.Rewinds - known {
		d.count++
		d.err = cmp.Or(d.err, d.explain(row))
		d.rewound[id] = row
	}
}

// explain uses up one of the job's harmed blobs for a rewind.
func (d *damage) explain(row *ledger.Job) error {
	// The stage to which the job went back may find its own inputs collected, and then goes back further.
	if last := d.rewound[row.ID]; last != nil && last.Step != "plan" && last.Totals.Tasks == row.Totals.Tasks {
		return nil
	}
	i := slices.IndexFunc(d.unused, func(blob string) bool { return strings.HasPrefix(blob, ledger.JobPrefix(row.ID)) })
	if i < 0 {
		attempts, _ := d.fleet.Direct.Attempts(context.Background(), row) // they only add detail
		var missed []string
		for _, a := range attempts {
			if a.Lost != "" {
				missed = append(missed, fmt.Sprintf("stage %d: %s", a.Stage, a.Error))
			}
		}
		return fmt.Errorf("%s rewound to step %q as stage %d, and no damaged blob explains it:\n%s",
			row.ID, row.Step, row.Stage, strings.Join(slices.Compact(missed), "\n"))
	}
	d.unused = slices.Delete(d.unused, i, i+1)
	return nil
}
