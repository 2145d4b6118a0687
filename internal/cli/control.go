package cli

import (
	"errors"
	"fmt"
	"math"
	"path"
	"time"

	"github.com/whorl-mr/whorl/internal/submit"
	"github.com/whorl-mr/whorl/runtime/figures"
	"github.com/whorl-mr/whorl/runtime/fleet"
	"github.com/whorl-mr/whorl/runtime/ledger"
)

// jobArgument is the argument of the commands that act on one job.
type jobArgument struct {
	Job string `arg:"" help:"The job's id."`
}

type waitCommand struct {
	jobArgument
	Output    string      `short:"o" placeholder:"DEST" help:"Deliver the result to this folder, az:// or s3:// prefix, or file, whatever the job's own destination."`
	Overwrite bool        `help:"Replace the result that the destination holds."`
	Local     localWorker `embed:"" group:"local"`
}

func (*waitCommand) Help() string {
	return "It behaves as the command that submitted the job would have. With the embedded store it runs the job's tasks itself.\n\n" + examples(
		"whorl wait nightly", "whorl wait nightly --json", "whorl wait nightly --slots 4 -o result")
}

func (c *waitCommand) Run(a *app) error {
	db, job, err := a.openJob(c.Job)
	if err != nil {
		return err
	}
	return c.attend(a, db, job)
}

func (c *waitCommand) attend(a *app, db *ledger.Ledger, job *ledger.Job) (err error) {
	to := delivery{overwrite: c.Overwrite}
	if to.dest, err = submit.Destination(c.Output); err != nil {
		return err
	}
	if to.spec, err = db.Spec(a.ctx, job.ID); err != nil {
		return err
	}
	if to.dest == "" {
		to.refusal = submit.CheckDownload(to.spec)
	}
	if err := errors.Join(submit.CheckInputs(to.spec, to.dest), db.Relist(a.ctx, job)); err != nil {
		return err
	}
	return a.attend(db, job, &c.Local, to)
}

type resumeCommand struct {
	waitCommand
	Budget *float64 `placeholder:"COST" help:"A new budget, which counts what the job has cost so far."`
	Detach bool     `help:"Print the job's id and return."`
}

func (*resumeCommand) Help() string {
	return "It then waits for the job, as wait does.\n\n" + examples("whorl resume nightly", "whorl resume nightly --memory 8GiB")
}

func (c *resumeCommand) Validate() error {
	if c.Budget != nil && (!(*c.Budget > 0) || math.IsInf(*c.Budget, 0)) {
		return errors.New("--budget must be a positive amount")
	}
	return nil
}

func (c *resumeCommand) Run(a *app) error {
	db, before, err := a.openJob(c.Job)
	if err != nil {
		return err
	}
	if err := c.checkBuild(a, db, before); err != nil {
		return err
	}
	if c.Budget != nil {
		if err := db.Rebudget(a.ctx, c.Job, *c.Budget); err != nil {
			return err
		}
	}
	job, err := submit.Resume(a.ctx, db, c.Job)
	if err != nil {
		return a.adviseBusy(err)
	}
	if job.Epoch > before.Epoch {
		a.console.sayf("job %s: resumed at step %s", job.ID, oneLine(job.Step))
	} else {
		a.console.sayf("job %s: only a failed or cancelled job can be resumed, and its state is %s", job.ID, job.State)
	}
	if c.Detach {
		return a.detach(db, job)
	}
	return c.attend(a, db, job)
}

// checkBuild refuses to resume a job that this command is expected to run and cannot, unless some worker can.
func (c *resumeCommand) checkBuild(a *app, db *ledger.Ledger, job *ledger.Job) error {
	if c.Detach || !c.Local.runsTasks(db) || !job.State.Ended() || job.State == ledger.Succeeded {
		return nil
	}
	codes, why, err := submit.CodeFor(job, a.jobs)
	if err != nil {
		return err
	}
	if why == "" {
		spec, err := db.Spec(a.ctx, job.ID)
		if err != nil {
			return err
		}
		// A job of format 1 has no layout, and starts again.
		if program, err := codes[job.Name].Build(spec); err == nil && (job.Layout == "" || job.Layout == program.Layout) {
			return nil
		}
		why = "has other steps or types than the build that began the job"
	} else if view, err := fleet.Read(a.ctx, db); err != nil || len(view.Able(&job.Header)) > 0 {
		return err
	}
	return advise(fmt.Errorf("cannot resume job %s: this build of %s %s", job.ID, a.program, why),
		"Nothing was changed. Resume it with the build that submitted it, or add --detach to leave it to workers of that build.")
}

type cancelCommand struct{ jobArgument }

func (*cancelCommand) Help() string {
	return "The job keeps its committed tasks, so that resume can continue it.\n\n" + examples("whorl cancel nightly")
}

func (c *cancelCommand) Run(a *app) error {
	db, _, err := a.openJob(c.Job)
	if err != nil {
		return err
	}
	job, err := figures.Cancel(a.ctx, db, c.Job)
	if err != nil {
		return err
	}
	if job.State == ledger.Cancelled {
		a.console.sayf("job %s is cancelled; '%s' continues it", job.ID, a.line("resume", job.ID))
	} else {
		a.console.sayf("job %s had already %s", job.ID, job.State)
	}
	return a.conclude(db, job, nil)
}

type gcCommand struct {
	Retention duration `default:"7d" help:"Keep the jobs that ended less than this long ago."`
	Abandoned bool     `help:"Also remove the jobs that have no worker, and have not moved for as long as the retention."`
	DryRun    bool     `help:"List what would be removed, and remove nothing."`
}

func (*gcCommand) Help() string {
	return "It removes ended jobs with their history, logs and stored results, and shipped binaries that no job names any more. " +
		"It never touches a result in a job's destination, nor without --abandoned a job that has not ended.\n\n" +
		examples("whorl gc --dry-run", "whorl gc --retention 12h", "whorl gc --abandoned --retention 0s")
}

func (c *gcCommand) Run(a *app) error {
	db, err := a.open()
	if err != nil {
		return err
	}
	removed, err := submit.GC(a.ctx, db, submit.GCOptions{Retention: time.Duration(c.Retention), Abandoned: c.Abandoned, DryRun: c.DryRun})
	verb := "removed"
	if c.DryRun {
		verb = "would remove"
	}
	if err != nil {
		return advise(err, "It is safe to run gc again. Up to that error it %s %s.", verb, count(len(removed.Jobs), "job"))
	}
	if a.JSON {
		return a.printJSON(map[string]any{"dry_run": c.DryRun, "removed": append([]ledger.Removal{}, removed.Jobs...),
			"binaries": append([]ledger.StoredBinary{}, removed.Binaries...), "uploads": len(removed.Uploads), "bytes": removed.Bytes})
	}
	t := newTable("JOB", "STATE", "STORED")
	for _, r := range removed.Jobs {
		t.row(r.ID, string(r.State), bytesText(r.Bytes))
	}
	for _, b := range removed.Binaries {
		t.row(b.SHA256[:12], "unused binary", bytesText(b.Bytes))
	}
	for _, b := range removed.Uploads {
		t.row(fmt.Sprintf("%.12s", path.Base(b.Name)), "unused upload", bytesText(b.Size))
	}
	err = a.printTables(t)
	a.console.sayf("%s %s, %s", verb, count(len(removed.Jobs), "job"), bytesText(removed.Bytes))
	return err
}
