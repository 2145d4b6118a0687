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
	if len(jobs) == 0 && !a.JSON {
		a.console.sayf("no jobs to list in %s", db.Store.Name)
	}
	t := newTable("JOB", "NAME", "STATE", "SUBMITTED", "TIME", "ITERATIONS", "INPUT")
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
	return a.show(map[string]any{"jobs": jobs}, t)
}

func timeText(t time.Time) string { return t.Local().Format(time.DateTime) }

type workersCommand struct{}

func (*workersCommand) Help() string { return examples("whorl workers", "whorl workers --json") }

func (*workersCommand) Run(a *app) error {
	db, err := a.open()
	if err != nil {
		return err
	}
	view, err := fleet.Read(a.ctx, db)
	if err != nil {
		return err
	}
	workers := figures.Members(view)
	t := newTable("WORKER", "STATE", "SLOTS", "TASKS", "CACHED", "MEMORY", "UP", "JOBS")
	for _, w := range workers {
		t.row(w.ID, w.State, fmt.Sprintf("%d/%d", w.Busy, w.Slots), strconv.Itoa(w.Tasks), bytesText(w.Cached), bytesText(w.Memory),
			uptimeText(int(w.Seconds)), cmp.Or(strings.Join(w.Jobs, " "), "-"))
	}
	if len(workers) == 0 && !a.JSON {
		a.console.sayf("no workers on %s; start one with '%s'", db.Store.Name, a.line("worker"))
	}
	return a.show(map[string]any{"workers": workers}, t)
}

// uptimeText keeps the two largest units, down to whole seconds.
func uptimeText(seconds int) string {
	switch minutes, hours := seconds/60, seconds/3600; {
	case hours >= 24:
		return fmt.Sprintf("%dd%dh", hours/24, hours%24)
	case hours > 0:
		return fmt.Sprintf("%dh%dm", hours, minutes%60)
	}
	return (time.Duration(seconds) * time.Second).String()
}
