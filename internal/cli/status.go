package cli

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"

	"github.com/dustin/go-humanize"

	"github.com/whorl-mr/whorl/runtime/ledger"
)

// listedWorkers is how many workers the text of status names.
const listedWorkers = 8

type statusCommand struct{ jobArgument }

func (*statusCommand) Help() string {
	return examples("whorl status nightly", "whorl status nightly --json")
}

func (c *statusCommand) Run(a *app) error {
	db, job, err := a.openJob(c.Job)
	if err != nil {
		return err
	}
	r, err := newReport(a.ctx, db, job)
	if err != nil {
		return err
	}
	if a.JSON {
		return a.printJSON(r)
	}
	if err := a.statusTable(job, r).print(); err != nil || len(r.Steps) == 0 {
		return err
	}
	t := a.newTable("STEP", "RUNS", "TASKS", "WALL", "LOAD", "COMPUTE", "MERGE")
	for _, s := range r.Steps {
		t.row(s.Step, strconv.Itoa(s.Runs), strconv.Itoa(s.Tasks),
			secondsText(s.Seconds), secondsText(s.LoadSeconds), secondsText(s.ComputeSeconds), secondsText(s.MergeSeconds))
	}
	fmt.Fprintln(a.stdout)
	return t.print()
}

func (a *app) statusTable(job *ledger.Job, r *report) *table {
	t := a.newTable()
	add := t.lines
	add("Job", r.Job+": "+describe(&job.Header))
	add("State", string(r.State))
	if r.Progress != nil {
		add("Step", fmt.Sprintf("%s, %d of %s done", r.Progress.Step, r.Progress.Done, count(r.Progress.Tasks, "task")))
	}
	if r.Waiting != "" {
		add("Waiting", "for a worker: "+r.Waiting+".", a.startAdvice(job))
	}
	if r.HeldBack != "" {
		add("Waiting", "for its turn: "+r.HeldBack+".")
	}
	if r.State == ledger.Failed {
		add("Error", r.Error, fmt.Sprintf("'%s' shows the attempts.", a.line("logs", r.Job)))
	}
	add("Submitted", timeText(r.Submitted))
	add("User", r.User)
	add("Pool", r.Pool)
	add("Time", secondsText(r.Seconds))
	if job.Deadline > 0 {
		add("Deadline", job.Deadline.String())
	}
	if n := len(r.IterationSeconds); n > 0 {
		add("Iterations", fmt.Sprintf("%d, median %s", n, secondsText(slices.Sorted(slices.Values(r.IterationSeconds))[n/2])))
	}
	add("Metrics", entries(r.Metrics, func(x float64) string { return strconv.FormatFloat(x, 'g', -1, 64) })...)
	add("Counters", entries(r.Counters, humanize.Comma)...)
	if r.Cache != (cacheCounts{}) {
		add("Cache", fmt.Sprintf("%s in memory, %d on disk, %d missed", count(r.Cache.Hits, "hit"), r.Cache.DiskHits, r.Cache.Misses))
	}
	add("Requests", fmt.Sprintf("%d blob, %d table, %d queue", r.Requests.Blob, r.Requests.Table, r.Requests.Queue))
	add("Cost", billText(r.Cost, job.Budget)...)
	add("Workers", busiest(r.Workers)...)
	add("Notes", r.Notes...)
	return t
}

func entries[V any](values map[string]V, text func(V) string) (lines []string) {
	for _, name := range slices.Sorted(maps.Keys(values)) {
		lines = append(lines, oneLine(name)+": "+text(values[name]))
	}
	return lines
}

func busiest(workers []workerTasks) (lines []string) {
	sorted := slices.SortedStableFunc(slices.Values(workers), func(a, b workerTasks) int { return cmp.Compare(b.Tasks, a.Tasks) })
	for i, w := range sorted {
		if i == listedWorkers {
			return append(lines, fmt.Sprintf("and %d more", len(sorted)-i))
		}
		lines = append(lines, w.ID+": "+count(w.Tasks, "task"))
	}
	return lines
}
