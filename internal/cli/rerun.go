package cli

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"runtime/pprof"
	"slices"

	"github.com/dustin/go-humanize"

	"github.com/whorl-mr/whorl/internal/storage"
	"github.com/whorl-mr/whorl/internal/submit"
	"github.com/whorl-mr/whorl/runtime/figures"
	"github.com/whorl-mr/whorl/runtime/ledger"
	"github.com/whorl-mr/whorl/worker"
)

type profileFlag struct {
	Profile string `placeholder:"FILE" help:"Write this process's CPU profile there, labelled by step, for go tool pprof."`
}

// profiled calls run, and profiles it if the flag was given.
func (f *profileFlag) profiled(run func() error) error {
	if f.Profile == "" {
		return run()
	}
	file, err := os.Create(f.Profile)
	if err != nil {
		return fmt.Errorf("--profile needs a file that can be written: %w", err)
	}
	if err = pprof.StartCPUProfile(file); err == nil {
		err = run()
		pprof.StopCPUProfile()
	}
	return cmp.Or(err, file.Close())
}

type rerunCommand struct {
	jobArgument
	Step string `placeholder:"NAME" help:"The task's step. By default, the one at which the job stands."`
	Task *int   `placeholder:"N" help:"The task's number; -1 is the step's merge. By default the one that failed, a cancelled job's first unfinished one, or else the step's slowest."`
	profileFlag
	resources
}

func (*rerunCommand) Help() string {
	return "The task runs in this process and with this build, so you can add prints, try a fix or use a debugger. " +
		"Nothing is committed. The exit status is 1 if the task fails or panics.\n\n" +
		examples("whorl rerun nightly", "whorl rerun nightly --step count --task 17 --profile cpu.prof")
}

func (c *rerunCommand) Validate() error { return c.check() }

// rerunResult is rerun's --json.
type rerunResult struct {
	Job     string         `json:"job"`
	Step    string         `json:"step"`
	Task    int            `json:"task"`
	Input   string         `json:"input,omitempty"`
	Outcome ledger.Outcome `json:"outcome"`
	Seconds float64        `json:"seconds"`
	figures.Volume
	Error string `json:"error,omitempty"`
	Stack string `json:"stack,omitempty"`
}

func (c *rerunCommand) Run(a *app) error {
	db, job, err := a.openJob(c.Job)
	if err != nil {
		return err
	}
	step, task, err := c.choose(a, db, job)
	if err != nil {
		return err
	}
	cfg := worker.Config{Store: db.Store, Log: a.logger(slog.LevelInfo)}
	if cfg.Jobs, _, err = submit.CodeFor(job, a.jobs); err != nil {
		return err
	} else if len(cfg.Jobs) == 0 {
		return fmt.Errorf("%s was built without the job %s: use a build of the program that submitted it", a.program, job.Name)
	}
	remove, err := c.apply(a, &cfg)
	if err != nil {
		return err
	}
	defer remove()
	os.Stdout = os.Stderr // what the task prints must not end up in --json
	rerun, err := worker.PrepareRerun(a.ctx, cfg, job, step, task, func() {
		a.console.sayf("the store does not hold what step %s reads, so the steps before it run here first", oneLine(step))
	})
	if err != nil {
		return err
	}
	defer rerun.Close()
	return c.profiled(func() error {
		attempt, volume := rerun.Run(a.ctx)
		return a.printRerun(rerunResult{
			job.ID, step, task, storage.Redact(attempt.Input), attempt.Outcome, attempt.Elapsed.Seconds(),
			volume, storage.Redact(attempt.Error), storage.Redact(attempt.Stack),
		})
	})
}

// choose fills in the step and the task that the flags leave open.
func (c *rerunCommand) choose(a *app, db *ledger.Ledger, job *ledger.Job) (step string, task int, err error) {
	step = cmp.Or(c.Step, job.Step)
	switch {
	case c.Step == "" && job.State == ledger.Succeeded:
		return "", 0, submit.Usagef("no task of job %s has failed: name one of its steps with --step", job.ID)
	case c.Task != nil:
		return step, *c.Task, nil
	case job.Error != nil && !job.Error.OverBudget && step == job.Step:
		return step, job.Error.Task, nil
	case job.State == ledger.Cancelled && step == job.Step: // a task that hung is not among the finished ones
		committed, err := figures.ReadCommitted(a.ctx, db, job)
		if err != nil || committed == nil {
			return step, 0, err
		}
		for task := range job.Tasks {
			if !committed.Done.Has(task) {
				return step, task, nil
			}
		}
	}
	r, err := figures.Read(a.ctx, db, job)
	i := slices.IndexFunc(r.Steps, func(s figures.Step) bool { return s.Step == step })
	if r.Straggler != nil && step == job.Step {
		task = r.Straggler.Task
	} else if i >= 0 && r.Steps[i].Slowest != nil {
		task = r.Steps[i].Slowest.Task
	}
	return step, task, err
}

func (a *app) printRerun(r rerunResult) (err error) {
	what := fmt.Sprintf("step %s, %s", r.Step, figures.TaskName(r.Task, r.Input))
	switch {
	case a.ctx.Err() != nil:
		return errInterrupted
	case a.JSON:
		err = a.printJSON(r)
	case r.Outcome == ledger.Logged:
		_, err = fmt.Fprintf(a.stdout, "%s: succeeded after %s; records in %s (%s), out %s (%s)\n", oneLine(what), secondsText(r.Seconds),
			humanize.Comma(r.RecordsIn), bytesText(r.BytesIn), humanize.Comma(r.RecordsOut), bytesText(r.BytesOut))
	}
	if r.Outcome == ledger.Logged {
		return err
	}
	return advise(errors.New(what+" failed: "+r.Error), "%s", r.Stack)
}
