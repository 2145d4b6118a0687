package cli

import (
	"bufio"
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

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

// attemptInfo is what logs says of one attempt.
type attemptInfo struct {
	Stage   int            `json:"stage"`
	Step    string         `json:"step"`
	Task    int            `json:"task"`
	Input   string         `json:"input,omitempty"`
	Worker  string         `json:"worker"`
	Kind    ledger.Kind    `json:"kind,omitempty"`
	Outcome ledger.Outcome `json:"outcome"`
	Start   time.Time      `json:"start"`
	Seconds float64        `json:"seconds"`
	Error   string         `json:"error,omitempty"`
	Log     string         `json:"log,omitempty"`
	Stack   string         `json:"stack,omitempty"`
}

func (c *logsCommand) Run(a *app) error {
	db, job, err := a.openJob(c.Job)
	if err != nil {
		return err
	}
	rows, err := db.Attempts(a.ctx, job)
	if err != nil {
		return err
	}
	attempts := []attemptInfo{}
	for _, r := range rows {
		if (c.Step == "" || c.Step == r.Step) && (c.Task == nil || *c.Task == r.Task) {
			attempts = append(attempts, attemptInfo{
				r.Stage, r.Step, r.Task, r.Input, r.Worker, r.Kind, r.Outcome, r.Start, r.Elapsed.Seconds(), r.Error, r.Log, r.Stack,
			})
		}
	}
	slices.SortStableFunc(attempts, func(a, b attemptInfo) int {
		return cmp.Or(cmp.Compare(a.Stage, b.Stage), cmp.Compare(a.Task, b.Task), a.Start.Compare(b.Start))
	})
	if a.JSON {
		return a.printJSON(map[string]any{"job": job.ID, "state": job.State, "attempts": attempts})
	}
	if len(attempts) == 0 {
		a.console.sayf("job %s (%s): no attempt has failed or logged anything", job.ID, job.State)
	}
	out := bufio.NewWriter(a.stdout)
	for _, attempt := range attempts {
		fmt.Fprintln(out, oneLine(attempt.heading()))
		for _, text := range []string{attempt.Log, attempt.Error, attempt.Stack} {
			for line := range strings.Lines(plain(text)) {
				fmt.Fprintln(out, "   ", strings.TrimSuffix(line, "\n"))
			}
		}
	}
	return out.Flush()
}

func (i *attemptInfo) heading() string {
	what := fmt.Sprintf("task %d", i.Task)
	if i.Task == ledger.MergeTask {
		what = "merge"
	}
	if i.Input != "" {
		what += " (" + i.Input + ")"
	}
	outcome := string(i.Outcome)
	if i.Outcome != ledger.Began {
		outcome += " after " + secondsText(i.Seconds)
	}
	if i.Kind != "" {
		outcome += " (" + string(i.Kind) + ")"
	}
	return fmt.Sprintf("%s step %s, %s on %s: %s", timeText(i.Start), i.Step, what, i.Worker, outcome)
}
