package cli

import (
	"bufio"
	"fmt"
	"slices"
	"strings"

	"github.com/whorl-mr/whorl/runtime/figures"
	"github.com/whorl-mr/whorl/runtime/ledger"
)

type logsCommand struct {
	jobArgument
	Step string `placeholder:"NAME" help:"Show only this step's attempts."`
	Task *int   `placeholder:"N" help:"Show only this task's attempts; -1 is a step's merge."`
}

func (*logsCommand) Help() string {
	return "A first attempt that succeeds and logs nothing is not listed.\n\n" + examples("whorl logs nightly", "whorl logs nightly --step count --task 17")
}

func (c *logsCommand) Run(a *app) error {
	db, job, err := a.openJob(c.Job)
	if err != nil {
		return err
	}
	attempts, err := figures.ReadAttempts(a.ctx, db, job)
	if err != nil {
		return err
	}
	all := len(attempts)
	attempts = slices.DeleteFunc(attempts, func(attempt figures.Attempt) bool {
		return c.Step != "" && c.Step != attempt.Step || c.Task != nil && *c.Task != attempt.Task
	})
	if a.JSON {
		return a.printJSON(map[string]any{"job": job.ID, "state": job.State, "attempts": attempts})
	}
	if all == 0 {
		a.console.sayf("job %s (%s): no attempt has failed or logged anything", job.ID, job.State)
	} else if len(attempts) == 0 {
		a.console.sayf("no attempt matches --step and --task; '%s' lists all %d", a.line("logs", job.ID), all)
	}
	out := bufio.NewWriter(a.stdout)
	for _, attempt := range attempts {
		fmt.Fprintln(out, oneLine(heading(attempt)))
		for _, text := range []string{attempt.Log, attempt.Error, attempt.Stack} {
			for line := range strings.Lines(plain(text)) {
				fmt.Fprintln(out, "   ", strings.TrimSuffix(line, "\n"))
			}
		}
	}
	return out.Flush()
}

func heading(a figures.Attempt) string {
	outcome := string(a.Outcome)
	if a.Failed || a.Outcome == ledger.Logged {
		outcome += " after " + secondsText(a.Seconds)
	}
	if a.From != "" {
		outcome += " (taken over from " + a.From + ")"
	} else if a.Kind != "" && a.Outcome != figures.Recovered {
		outcome += " (" + string(a.Kind) + ")"
	}
	return fmt.Sprintf("%s step %s, %s on %s: %s", timeText(a.Start), a.Step, figures.TaskName(a.Task, a.Input), a.Worker, outcome)
}
