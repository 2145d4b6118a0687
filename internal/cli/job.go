package cli

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/whorl-mr/whorl/internal/submit"
	"github.com/whorl-mr/whorl/runtime"
)

// jobCommand submits one of the program's jobs.
type jobCommand struct {
	Inputs []string `arg:"" optional:"" name:"input" help:"A file, folder or glob; - for standard input; az://container/prefix; or an https:// or abfss:// address. NAME=PATH gives a named input."`
	// Flags points to the job's own flags.
	Flags any `embed:""`

	Output      string   `group:"job" short:"o" placeholder:"DEST" help:"Folder or az:// prefix for the result's parts. By default the result goes to standard output."`
	Overwrite   bool     `group:"job" help:"Replace the result that DEST holds."`
	Detach      bool     `group:"job" help:"Print the job's id and return."`
	ID          string   `group:"job" placeholder:"NAME" help:"The job's id. Submitting the same job under it again attaches to the first."`
	SplitSize   byteSize `group:"job" placeholder:"SIZE" help:"Input per task, such as 64MiB. By default the input's size decides."`
	Reducers    int      `group:"job" placeholder:"N" help:"Number of reduce tasks. By default the input's size decides."`
	TaskTimeout duration `group:"job" placeholder:"DURATION" help:"Fail an attempt at a task that runs longer."`
	Ship        bool     `group:"job" xor:"ship" help:"Store this executable with the job, for workers started with --allow-shipped to run."`
	Binary      string   `group:"job" xor:"ship" placeholder:"PATH" help:"Ship this build of the program instead, such as one for the workers' platform."`

	Local localWorker `embed:"" group:"local"`

	Pool     string    `group:"share" placeholder:"NAME" help:"The pool whose share of the workers the job uses."`
	Priority int       `group:"share" placeholder:"N" help:"Within a pool, jobs of higher priority go first."`
	Deadline *duration `group:"share" placeholder:"DURATION" help:"How soon after its submission the job should end. It then runs on the cheapest workers that will do."`
	Budget   *float64  `group:"share" placeholder:"COST" help:"The most that the job may cost. It runs as fast as that allows, and stops before it costs more."`
	DryRun   bool      `group:"share" help:"Show the plan and an estimate of time and cost, and submit nothing."`

	job *submit.Definition
}

func (c *jobCommand) Help() string {
	if c.job.Examples == "" {
		return ""
	}
	return examples(strings.Split(strings.TrimSpace(c.job.Examples), "\n")...)
}

func (c *jobCommand) Run(a *app) error {
	// A request takes zero for no limit, which is the opposite of what a user who writes it means.
	var deadline duration
	var budget float64
	if c.Deadline != nil {
		if deadline = *c.Deadline; deadline == 0 {
			return submit.Usagef("--deadline must be longer than 0; leave it out to have none")
		}
	}
	if c.Budget != nil {
		if budget = *c.Budget; budget == 0 {
			return submit.Usagef("--budget must be a positive amount; leave it out to have none")
		}
	}
	draft, err := submit.NewDraft(submit.Request{
		Job: c.job, Flags: c.Flags, Inputs: c.Inputs, Stdin: os.Stdin,
		ID: c.ID, Output: c.Output, Overwrite: c.Overwrite, Ship: c.Ship, Binary: c.Binary,
		SplitSize: int64(c.SplitSize), Reducers: c.Reducers, TaskTimeout: time.Duration(c.TaskTimeout),
		Pool: c.Pool, Priority: c.Priority, Deadline: time.Duration(deadline), Budget: budget,
	})
	if err != nil {
		return err
	}
	defer draft.Close()
	ledger, err := a.open()
	if err != nil {
		return err
	}
	if err := draft.Find(a.ctx, ledger.Store); err != nil {
		return a.notSubmitted(draft, err)
	}
	if c.DryRun {
		return a.dryRun(ledger, draft, &c.Local)
	}
	draft.OnUpload = a.newProgress().upload
	job, attached, err := draft.Submit(a.ctx, ledger)
	a.console.status("")
	if err != nil {
		return a.notSubmitted(draft, err)
	}
	draft.Close()
	if attached {
		a.console.sayf("job %s: attached to the same job, submitted earlier", job.ID)
	} else if !c.Detach {
		a.console.sayf("job %s: %s", job.ID, describe(&job.Header))
	}
	if c.Detach {
		if c.Local != (localWorker{}) {
			a.console.sayf("a detached command runs no tasks: give --slots, --memory and the like to wait, or to the workers")
		}
		return a.detach(ledger, job)
	}
	// Nobody is expected to come back for the result of a job that was neither named nor detached.
	return a.attend(ledger, job, &c.Local, delivery{spec: draft.Spec, last: c.ID == "" && !attached})
}

// notSubmitted adds to an error of submitting what the user can do.
func (a *app) notSubmitted(draft *submit.Draft, err error) error {
	switch {
	case a.ctx.Err() != nil && draft.Sent():
		return advise(errInterrupted, "The job may have been submitted: see '%s'.", a.line("status", draft.Spec.ID))
	case a.ctx.Err() != nil:
		return advise(errInterrupted, "No job was submitted.")
	case errors.Is(err, runtime.ErrOtherJob):
		return advise(err, "Choose another --id, or see '%s'.", a.line("status", draft.Spec.ID))
	}
	return a.adviseBusy(err)
}

func (a *app) adviseBusy(err error) error {
	if busy, ok := errors.AsType[*submit.BusyError](err); ok {
		return advise(err, "Finish it with '%s', or give it up with '%s'.", a.line("wait", busy.Job), a.line("cancel", busy.Job))
	}
	return err
}

// detach leaves a job to the workers.
func (a *app) detach(ledger *runtime.Ledger, job *runtime.Job) error {
	if job.State.Ended() && job.State != runtime.Succeeded {
		return a.conclude(ledger, job, a.failure(job))
	}
	r, err := newReport(a.ctx, ledger, job)
	if err != nil {
		return advise(err, "The job was submitted as %s.", job.ID)
	}
	if r.Waiting != "" {
		a.sayWaiting(job, r.Waiting)
	}
	a.sayHeldBack(job, r.HeldBack)
	if a.JSON {
		return a.printJSON(r)
	}
	_, err = fmt.Fprintln(a.stdout, job.ID)
	return err
}

// describe names a job's program and input.
func describe(job *runtime.Header) string {
	switch job.Title {
	case "":
		return job.Name
	case "-":
		return fmt.Sprintf("%s on standard input (%s)", job.Name, bytesText(job.InputBytes))
	}
	return fmt.Sprintf("%s on %s (%s)", job.Name, oneLine(job.Title), bytesText(job.InputBytes))
}
