package cli

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/whorl-mr/whorl/runtime/figures"
	"github.com/whorl-mr/whorl/runtime/fleet"
	"github.com/whorl-mr/whorl/runtime/ledger"
)

type jobsCommand struct {
	State string `enum:"pending,running,succeeded,failed,cancelled," default:"" placeholder:"STATE" help:"List only the jobs that are pending, running, succeeded, failed or cancelled."`
	Limit uint   `short:"n" placeholder:"N" help:"List only the newest N."`
	Trace bool   `help:"Write the succeeded jobs' map and shuffle work, in slot-seconds, as a trace for simulate."`
}

func (*jobsCommand) Help() string {
	return examples("whorl jobs -n 10", "whorl jobs --state failed --json")
}

func (c *jobsCommand) Run(a *app) error {
	db, err := a.open()
	if err != nil {
		return err
	}
	all, err := figures.List(a.ctx, db)
	if err != nil {
		return err
	}
	jobs := []figures.Brief{}
	var listed []ledger.Summary
	for _, s := range all {
		if (c.State == "" || c.State == string(s.Job.State)) && (c.Limit == 0 || uint(len(jobs)) < c.Limit) {
			jobs, listed = append(jobs, s.Brief()), append(listed, s.Job.Summary)
		}
	}
	if c.Trace {
		return a.printTrace(listed)
	}
	if a.JSON {
		return a.printJSON(map[string]any{"jobs": jobs})
	}
	if len(jobs) == 0 {
		a.console.sayf("no jobs to list in %s", db.Store.Name)
	}
	t := a.newTable("JOB", "NAME", "STATE", "SUBMITTED", "TIME", "ITERATIONS", "INPUT")
	for _, j := range jobs {
		state := string(j.State)
		if j.Waiting != "" {
			state += " (no worker)"
		}
		input := j.Input
		if j.Sample > 0 {
			input = sampleText(j.Sample) + " of " + input
		}
		t.row(j.Job, j.Name, state, timeText(j.Submitted), secondsText(j.Seconds), strconv.Itoa(j.Iterations), input)
	}
	return t.print()
}

func timeText(t time.Time) string { return t.Local().Format(time.DateTime) }

type workersCommand struct{}

func (*workersCommand) Help() string { return examples("whorl workers", "whorl workers --json") }

// workerInfo is what workers says of one.
type workerInfo struct {
	ID string `json:"id"`
	// State is idle, busy, draining, or lost once its heartbeat has stopped.
	State        string            `json:"state"`
	Host         string            `json:"host"`
	Platform     string            `json:"platform"`
	Started      time.Time         `json:"started"`
	Slots        int               `json:"slots"`
	Busy         int               `json:"busy"`
	Tasks        int               `json:"tasks"`
	Memory       int64             `json:"memory"`
	Cached       int64             `json:"cached"`
	Cost         float64           `json:"cost"`
	AllowShipped bool              `json:"allow_shipped"`
	Only         string            `json:"only,omitempty"`
	Jobs         []string          `json:"jobs"`
	Codes        map[string]string `json:"codes"`
}

func newWorkerInfo(w *fleet.Worker) workerInfo {
	info := workerInfo{
		ID: w.ID, State: "idle", Host: w.Host, Platform: w.Platform, Started: w.Started,
		Slots: w.Slots, Busy: w.Busy, Tasks: w.Completed, Memory: w.Memory, Cached: w.Cached,
		Cost: w.Cost, AllowShipped: w.AllowShipped, Only: w.Only, Jobs: []string{}, Codes: w.Codes,
	}
	for _, activity := range w.Jobs {
		if !activity.Unneeded || len(activity.Running) > 0 {
			info.Jobs = append(info.Jobs, activity.Job)
		}
	}
	switch {
	case w.Dead:
		info.State = "lost"
	case w.Draining:
		info.State = "draining"
	case len(info.Jobs) > 0:
		info.State = "busy"
	}
	return info
}

func (*workersCommand) Run(a *app) error {
	db, err := a.open()
	if err != nil {
		return err
	}
	view, err := fleet.Read(a.ctx, db)
	if err != nil {
		return err
	}
	workers := []workerInfo{}
	t := a.newTable("WORKER", "STATE", "SLOTS", "TASKS", "CACHED", "MEMORY", "UP", "JOBS")
	for _, row := range view.Workers {
		w := newWorkerInfo(row)
		workers = append(workers, w)
		t.row(w.ID, w.State, fmt.Sprintf("%d/%d", w.Busy, w.Slots), strconv.Itoa(w.Tasks), bytesText(w.Cached), bytesText(w.Memory),
			secondsText(max(view.Now.Add(-row.Age).Sub(w.Started).Seconds(), 0)), cmp.Or(strings.Join(w.Jobs, " "), "-"))
	}
	if a.JSON {
		return a.printJSON(map[string]any{"workers": workers})
	}
	if len(workers) == 0 {
		a.console.sayf("no workers on %s; start one with '%s'", db.Store.Name, a.line("worker"))
	}
	return t.print()
}
