// Package policy owns the arithmetic of sharing a fleet: the order of jobs, the
// shares of pools, the wait for locality, and placement under a deadline or a
// budget. It is pure functions on plain numbers; package sched applies them to a fleet.
// It is part of the engine, and promises no stability.
package policy

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

// Job is the work of a job's two phases, which overlap: its shuffle can start
// with its map, but cannot get ahead of it.
type Job struct{ Map, Shuffle float64 }

func (j Job) dominant() float64 { return max(j.Map, j.Shuffle) }
func (j Job) total() float64    { return j.Map + j.Shuffle }
func (j Job) tilt() float64     { return j.Map - j.Shuffle }

// Coming is a step that a job has yet to run.
type Coming struct {
	Name string
	// Single says that it always has one task, and Reduce that it follows a shuffle.
	Single, Reduce bool
	// Most is how often it can run. Likely leaves out the runs that hang on a condition, which is there for the rare case.
	Most, Likely float64
}

// Name is a policy for the jobs of one pool.
type Name string

// The policies. Those after FIFO and Fair order jobs by their work, to lower the mean time to completion.
const (
	FIFO     Name = "fifo"
	Fair     Name = "fair"
	MaxTotal Name = "maxtotal"
	MaxSRPT  Name = "maxsrpt"
	Pairwise Name = "pairwise"
	DWSP     Name = "dwsp"
	TWSP     Name = "twsp"
	WWSP     Name = "wwsp"
	MBSP     Name = "mbsp"
	Refine   Name = "refine"
)

// Names returns all policies.
func Names() []Name {
	return []Name{FIFO, Fair, MaxTotal, MaxSRPT, Pairwise, DWSP, TWSP, WWSP, MBSP, Refine}
}

// Check refuses a name that is no policy.
func (n Name) Check() error {
	if slices.Contains(Names(), n) {
		return nil
	}
	return fmt.Errorf("unknown policy %q: use one of %s", string(n), strings.Trim(fmt.Sprint(Names()), "[]"))
}

// ByWork reports whether the policy needs estimates of the jobs' work.
func (n Name) ByWork() bool { return n != FIFO && n != Fair }

// The parameters that the published study of these orderings uses.
const (
	Groups = 20
	alpha  = 0.5
	beta   = 0.5
)

// Order returns the indexes of the jobs in the order in which the policy runs them. Ties go to the lower index.
func (n Name) Order(jobs []Job) []int { return n.order(jobs, Groups) }

func (n Name) order(jobs []Job, groups int) []int {
	all := indexes(len(jobs))
	switch n {
	case MaxTotal:
		return sortBy(jobs, all, Job.total)
	case MaxSRPT:
		return sortBy(jobs, all, Job.dominant)
	case Pairwise:
		return pairwise(jobs, all)
	case DWSP:
		return grouped(jobs, groups, 1)
	case TWSP:
		return grouped(jobs, groups, 0)
	case WWSP:
		return grouped(jobs, groups, alpha)
	case MBSP:
		return windowed(jobs)
	case Refine:
		return refine(jobs)
	default:
		return all
	}
}

// MaxFairJobs bounds a simulation of Fair, whose time grows with the square of the jobs.
const MaxFairJobs = 20_000

// Simulate runs jobs that are all present at time 0 through one map pipeline and one
// shuffle pipeline. It returns their indexes in the order in which they end, and those times.
// The grouped policies make up to so many groups.
func (n Name) Simulate(jobs []Job, groups int) (order []int, ends []float64, err error) {
	switch {
	case n != Fair:
		order = n.order(jobs, groups)
		return order, completions(jobs, order), n.Check()
	case len(jobs) > MaxFairJobs:
		return nil, nil, fmt.Errorf("the trace has %d jobs; policy fair can be simulated for up to %d", len(jobs), MaxFairJobs)
	}
	order, ends = shared(jobs)
	return order, ends, nil
}

func completions(jobs []Job, order []int) []float64 {
	ends := make([]float64, len(order))
	mapped, end := 0.0, 0.0
	for i, j := range order {
		mapped += jobs[j].Map
		end = max(mapped, end+jobs[j].Shuffle)
		ends[i] = end
	}
	return ends
}

func sum(xs []float64) (total float64) {
	for _, x := range xs {
		total += x
	}
	return total
}

// best returns the first of the orders with the least total completion time.
func best(jobs []Job, orders ...[]int) []int {
	totals := make([]float64, len(orders))
	for i, order := range orders {
		totals[i] = sum(completions(jobs, order))
	}
	return orders[slices.Index(totals, slices.Min(totals))]
}

// blends is how many mixes of map and shuffle work LowerBound and Refine try, less one.
const blends = 20

// blend weighs a job's map by i/blends and its shuffle by the rest.
func blend(i int) func(Job) float64 {
	w := float64(i) / blends
	return func(j Job) float64 { return w*j.Map + (1-w)*j.Shuffle }
}

// LowerBound returns a mean completion time that no schedule beats. When the
// k-th job ends, both pipelines have done k jobs' work, and so has any blend of the two.
func LowerBound(jobs []Job) float64 {
	ends, work := make([]float64, len(jobs)), make([]float64, len(jobs))
	for i := range blends + 1 {
		weigh := blend(i)
		for k, j := range jobs {
			work[k] = weigh(j)
		}
		slices.Sort(work)
		done := 0.0
		for k, w := range work {
			done += w
			ends[k] = max(ends[k], done)
		}
	}
	return Mean(ends)
}

// Mean returns the mean of completion times, or 0 for none.
func Mean(ends []float64) float64 { return sum(ends) / float64(max(len(ends), 1)) }

func indexes(n int) []int {
	all := make([]int, n)
	for i := range all {
		all[i] = i
	}
	return all
}

// ascending returns ids by rising key, ties by id.
func ascending(ids []int, key func(id int) float64) []int {
	type keyed struct {
		key float64
		id  int
	}
	items := make([]keyed, len(ids))
	for i, id := range ids {
		items[i] = keyed{key(id), id}
	}
	slices.SortFunc(items, func(a, b keyed) int { return cmp.Or(cmp.Compare(a.key, b.key), a.id-b.id) })
	sorted := make([]int, len(ids))
	for i, item := range items {
		sorted[i] = item.id
	}
	return sorted
}

func sortBy(jobs []Job, ids []int, key func(Job) float64) []int {
	return ascending(ids, func(id int) float64 { return key(jobs[id]) })
}

// pairwise alternates between the most shuffle-heavy and the most map-heavy job left.
func pairwise(jobs []Job, ids []int) []int {
	ids = sortBy(jobs, ids, Job.tilt)
	order := make([]int, len(ids))
	for i := range order {
		order[i] = ids[i/2]
		if i%2 == 1 {
			order[i] = ids[len(ids)-1-i/2]
		}
	}
	return order
}

// grouped cuts the jobs, sorted by weight, at the k-1 widest gaps, and pairs within each group.
func grouped(jobs []Job, k int, alpha float64) []int {
	if len(jobs) == 0 {
		return nil
	}
	weight := func(j Job) float64 { return alpha*j.dominant() + (1-alpha)*j.total() }
	ids := sortBy(jobs, indexes(len(jobs)), weight)
	cuts := ascending(indexes(len(ids))[1:], func(i int) float64 { return weight(jobs[ids[i-1]]) - weight(jobs[ids[i]]) })
	cuts = append(cuts[:min(k-1, len(cuts))], len(ids))
	slices.Sort(cuts)
	var order []int
	from := 0
	for _, to := range cuts {
		order, from = append(order, pairwise(jobs, ids[from:to])...), to
	}
	return order
}
