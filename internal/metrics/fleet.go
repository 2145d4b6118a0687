package metrics

import (
	"slices"

	"github.com/whorl-mr/whorl/runtime/figures"
	"github.com/whorl-mr/whorl/runtime/fleet"
	"github.com/whorl-mr/whorl/runtime/ledger"
	"github.com/whorl-mr/whorl/runtime/sched"
)

// Fleet describes a store. Only live jobs get series of their own, so that history does not add to a scrape.
func Fleet(view *fleet.View, jobs []ledger.Summary, live []figures.Snapshot) *Page {
	p := &Page{}
	states := map[ledger.State]float64{}
	for _, j := range jobs {
		states[j.State]++
	}
	byState := p.gauge("jobs", "Jobs in the store, by state.")
	for _, state := range []ledger.State{ledger.Pending, ledger.Running, ledger.Succeeded, ledger.Failed, ledger.Cancelled} {
		byState.add(states[state], "state", string(state))
	}

	sum := view.Census()
	workers := p.gauge("workers", "Workers with a heartbeat in the store, by state.")
	workers.add(float64(sum.Active), "state", "active")
	workers.add(float64(sum.Draining), "state", "draining")
	workers.add(float64(sum.Lost), "state", "lost")
	p.gauge("workers_wanted", "Workers that the live jobs could keep busy.").add(float64(sched.Demand(view)))
	p.gauge("slots", "Task slots of the living workers.").add(float64(sum.Slots))
	p.gauge("slots_busy", "Task slots in use.").add(float64(sum.Busy))
	p.gauge("memory_budget_bytes", "Memory budgets of the living workers.").add(float64(sum.Memory))
	p.gauge("cache_bytes", "Parsed splits in the living workers' memory.").add(float64(sum.Cached))
	p.gauge("cost_per_hour", "Summed --cost of the living workers.").add(sum.Cost)

	poolJobs := p.gauge("pool_jobs", "A pool's live jobs, by whether a limit holds them back.")
	poolBusy := p.gauge("pool_slots_busy", "Slots that a pool has.")
	poolFair := p.gauge("pool_fair_share_slots", "Slots that a pool should have.")
	for _, pool := range sched.NewDivision(view, sched.ConfigOf(view)).Pools {
		poolJobs.add(float64(pool.Jobs), "pool", pool.Name, "state", "admitted")
		poolJobs.add(float64(pool.Waiting), "pool", pool.Name, "state", "waiting")
		poolBusy.add(pool.Running, "pool", pool.Name)
		poolFair.add(pool.Fair, "pool", pool.Name)
	}

	cost := p.gauge("job_cost", "The price of a live job's work so far.")
	iterations := p.gauge("job_iterations", "Iterations that a live job has completed.")
	age := p.gauge("job_stage_age_seconds", "Time since a live job's current stage began.")
	tasks := p.counter("job_tasks_total", "Tasks of a live job's closed stages.")
	seconds := p.counter("job_slot_seconds_total", "Slot time of a live job, by use.")
	splits := p.counter("job_split_reads_total", "A live job's reads of splits, by where they were found.")
	requests := p.counter("job_storage_requests_total", "A live job's storage requests, by service.")
	moved := p.counter("job_blob_bytes_total", "Blob bytes that a live job has moved.")
	for _, s := range live {
		j := s.Job
		// Prometheus keeps the label "job" for itself.
		id := []string{"id", j.ID, "name", j.Name}
		with := func(name, value string) []string { return slices.Concat(id, []string{name, value}) }
		t := j.Totals // without the open stage, whose work can be lost: a counter must not fall
		cost.add(s.Cost().Total, id...)
		iterations.add(float64(j.Iterations), id...)
		age.add(max(view.Now.Sub(j.Changed), 0).Seconds(), id...)
		tasks.add(float64(t.Tasks), id...)
		seconds.add(t.Load.Seconds(), with("use", "load")...)
		seconds.add(t.Compute.Seconds(), with("use", "compute")...)
		splits.add(float64(t.Hits), with("from", "memory")...)
		splits.add(float64(t.DiskHits), with("from", "disk")...)
		splits.add(float64(t.Misses), with("from", "input")...)
		requests.add(float64(t.Usage.Blob), with("service", "blob")...)
		requests.add(float64(t.Usage.Table), with("service", "table")...)
		requests.add(float64(t.Usage.Queue), with("service", "queue")...)
		moved.add(float64(t.Usage.BytesRead), with("direction", "read")...)
		moved.add(float64(t.Usage.BytesWritten), with("direction", "written")...)
	}
	return p
}
