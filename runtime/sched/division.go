package sched

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/whorl-mr/whorl/runtime/fleet"
	"github.com/whorl-mr/whorl/runtime/ledger"
	"github.com/whorl-mr/whorl/runtime/policy"
)

// ConfigSetting names the fleet's setting that holds a policy.Config.
const ConfigSetting = "sharing"

// ConfigOf returns the fleet's pools and rates, or the defaults if it has none that this version can read.
func ConfigOf(view *fleet.View) *policy.Config {
	config, _ := policy.ParseConfig(view.Settings[ConfigSetting]) // the pools command reports the error
	return config
}

// PoolState is a pool at one moment.
type PoolState struct {
	Name string `json:"name"`
	policy.Pool
	// Jobs counts the jobs that may run, and Waiting those that a limit holds back.
	Jobs    int `json:"jobs"`
	Waiting int `json:"waiting"`
	// Running is the slots that the pool has, Demand those that it could use and Fair those that it should have.
	Running float64 `json:"running"`
	Demand  float64 `json:"demand"`
	Fair    float64 `json:"fair_share"`

	entitled float64
	// pending counts the tasks that wait for a slot.
	pending int
	// admitted holds the jobs that may run, oldest first.
	admitted []*jobState
}

// jobState is a live job as the heartbeats show it.
type jobState struct {
	*ledger.Live
	pool int
	// waiting says why the job may not start, if so.
	waiting string
	// begun says that a worker has joined the job, and wantsWorkers that one wants more workers for it.
	begun, wantsWorkers bool
	// workers counts the workers that serve it.
	workers, width, running, pending int
}

// Division is how a fleet's slots should be divided at one moment.
type Division struct {
	// Pools holds those that are set or have a job, and the default one, sorted by name.
	Pools []PoolState

	view *fleet.View
	jobs map[string]*jobState
	// workers counts the live ones, and slots theirs.
	workers, slots int
}

func poolName(job *ledger.Header) string { return cmp.Or(job.Pool, policy.DefaultPool) }

// NewDivision applies a configuration to a view.
func NewDivision(view *fleet.View, config *policy.Config) *Division {
	d := &Division{view: view, jobs: map[string]*jobState{}}
	names := append(slices.Collect(maps.Keys(config.Pools)), policy.DefaultPool)
	for i := range view.Jobs {
		names = append(names, poolName(&view.Jobs[i].Header))
	}
	slices.Sort(names)
	names = slices.Compact(names)
	for _, name := range names {
		d.Pools = append(d.Pools, PoolState{Name: name, Pool: config.Pool(name)})
	}
	for i := range view.Jobs {
		j := &jobState{Live: &view.Jobs[i]}
		j.pool, _ = slices.BinarySearch(names, poolName(&j.Header))
		d.jobs[j.ID] = j
	}
	d.count()
	d.admit(config)
	for i, share := range policy.Shares(d.claimants(func(p *PoolState) float64 { return p.Demand }), float64(d.slots)) {
		d.Pools[i].Fair, d.Pools[i].entitled = share.Fair, share.Entitled
	}
	return d
}

func (d *Division) count() {
	for _, w := range d.view.Workers {
		if w.Dead {
			continue
		}
		d.workers, d.slots = d.workers+1, d.slots+w.Slots
		for _, a := range w.Jobs {
			j := d.jobs[a.Job]
			if j == nil {
				continue
			}
			j.begun, j.wantsWorkers = true, j.wantsWorkers || a.WantsWorkers
			j.width, j.running = max(j.width, a.Width), j.running+len(a.Running)
			if !a.Unneeded {
				j.workers, j.pending = j.workers+1, j.pending+a.Pending.Len()
			}
		}
	}
}

func older(a, b *jobState) int {
	return cmp.Or(a.Submitted.Compare(b.Submitted), cmp.Compare(a.ID, b.ID))
}

// admit lets jobs start, oldest first, within the limits of their pools and users. One that has begun goes on.
func (d *Division) admit(config *policy.Config) {
	jobs := slices.SortedFunc(maps.Values(d.jobs), older)
	byUser := map[string]int{}
	for _, j := range jobs {
		if j.begun {
			d.Pools[j.pool].Jobs++
			byUser[j.User]++
		}
	}
	for _, j := range jobs {
		p, limit := &d.Pools[j.pool], config.UserJobs(j.User)
		switch {
		case j.begun:
		case p.MaxJobs > 0 && p.Jobs >= p.MaxJobs:
			j.waiting = fmt.Sprintf("pool %s is at its limit of running jobs, %d", p.Name, p.MaxJobs)
		case limit > 0 && byUser[j.User] >= limit:
			j.waiting = fmt.Sprintf("user %s is at the limit of running jobs, %d", j.User, limit)
		case d.view.Now.Sub(j.Submitted) > fleet.Lease && len(d.view.Able(&j.Header)) == 0:
			continue // a job that nobody can run keeps no other from running
		default:
			p.Jobs++
			byUser[j.User]++
		}
		if j.waiting != "" {
			p.Waiting++
			continue
		}
		p.admitted, p.pending = append(p.admitted, j), p.pending+j.pending
		p.Running, p.Demand = p.Running+float64(j.running), p.Demand+float64(max(j.width, 1))
	}
}

func (d *Division) claimants(demand func(*PoolState) float64) []policy.Claimant {
	claimants := make([]policy.Claimant, len(d.Pools))
	for i := range d.Pools {
		p := &d.Pools[i]
		claimants[i] = policy.Claimant{Min: p.Promised(d.slots), Weight: p.Weight, Demand: demand(p), Running: p.Running}
	}
	return claimants
}

// Waiting says which limit keeps a job from starting, or is empty if none does.
func (d *Division) Waiting(id string) string {
	if j := d.jobs[id]; j != nil {
		return j.waiting
	}
	return ""
}

// full reports whether other jobs leave a job no free slot on any worker that can run it.
func (d *Division) full(job *ledger.Header) bool {
	return len(d.jobs) > 1 && !slices.ContainsFunc(d.view.Able(job), func(w *fleet.Worker) bool { return w.Busy < w.Slots })
}

// ordersByWork reports whether a job's pool has several jobs, and orders them by their work.
func (d *Division) ordersByWork(id string) bool {
	j := d.jobs[id]
	return j != nil && d.Pools[j.pool].Policy.ByWork() && d.Pools[j.pool].Jobs > 1
}

// orderedJobs is how many of a pool's smallest jobs its policy orders each second. The rest follow by size.
const orderedJobs = 32

// ranked returns the pool's jobs by priority, and then in the order of its policy, given the work that each has left.
func (p *PoolState) ranked(left func(*ledger.Header) policy.Job) []*jobState {
	jobs := slices.Clone(p.admitted)
	reorder := func(jobs []*jobState, by policy.Name) {
		was, work := slices.Clone(jobs), make([]policy.Job, len(jobs))
		for i, j := range jobs {
			work[i] = left(&j.Header)
		}
		for place, i := range by.Order(work) {
			jobs[place] = was[i]
		}
	}
	if p.Policy.ByWork() && len(jobs) > 1 {
		reorder(jobs, policy.MaxSRPT)
		reorder(jobs[:min(len(jobs), orderedJobs)], p.Policy)
	}
	slices.SortStableFunc(jobs, func(a, b *jobState) int { return cmp.Compare(b.Priority, a.Priority) })
	return jobs
}

// Demand returns how many workers the live jobs in a view could keep busy.
func Demand(view *fleet.View) int { return NewDivision(view, ConfigOf(view)).demand() }
