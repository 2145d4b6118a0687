package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/whorl-mr/whorl/internal/storage"
	"github.com/whorl-mr/whorl/internal/submit"
	"github.com/whorl-mr/whorl/runtime/figures"
	"github.com/whorl-mr/whorl/runtime/ledger"
	"github.com/whorl-mr/whorl/worker"
)

// lastLook bounds the reading of a job's state after a signal.
const lastLook = 2 * time.Second

// localWorker holds the flags of a command that may run its job's tasks itself.
type localWorker struct {
	Slots *int `placeholder:"N" help:"Tasks of this job to run at once in this process: by default one per core on embedded storage, and 0 on any other."`
	resources
}

func (l *localWorker) Validate() error {
	if l.Slots != nil && (*l.Slots < 0 || *l.Slots > submit.MaxSlots) {
		return fmt.Errorf("--slots must be from 0 to %d", submit.MaxSlots)
	}
	return l.check()
}

func (l *localWorker) runsTasks(db *ledger.Ledger) bool {
	return l.Slots != nil && *l.Slots > 0 || l.Slots == nil && db.Store.Local
}

// prepare returns the worker to run beside a job, or nil for none.
func (l *localWorker) prepare(a *app, db *ledger.Ledger, job *ledger.Job) (cfg *worker.Config, remove func(), err error) {
	none := func() {}
	if job.State.Ended() {
		return nil, none, nil
	}
	if !l.runsTasks(db) {
		if l.resources != (resources{}) {
			a.console.sayf("this process runs no tasks without --slots; the workers' own --memory and --cache apply")
		}
		return nil, none, nil
	}
	codes, why, err := submit.CodeFor(job, a.jobs)
	if err != nil {
		return nil, nil, err
	}
	if why != "" {
		a.console.sayf("%s %s, so it runs none of the tasks and waits for the workers", a.program, why)
		return nil, none, nil
	}
	// The job's own error and its logs tell of failed attempts.
	cfg = &worker.Config{Jobs: codes, Log: a.logger(slog.LevelError)}
	if l.Slots != nil {
		cfg.Slots = *l.Slots
	}
	// What a job's code prints must not end up in the result.
	os.Stdout = os.Stderr
	remove, err = l.apply(a, cfg)
	return cfg, remove, err
}

// delivery says where a job's result goes.
type delivery struct {
	spec *ledger.Spec
	// dest, if set, stands in for the spec's destination.
	dest      string
	overwrite bool
	// last says that the stored result may go once it is delivered.
	last bool
	// refusal says why the spec's destination must not be written.
	refusal error
}

// attend follows a job to its end and delivers its result.
func (a *app) attend(db *ledger.Ledger, job *ledger.Job, local *localWorker, to delivery) error {
	cfg, remove, err := local.prepare(a, db, job)
	if err == nil {
		if !to.last && cfg != nil {
			a.afterCrash(db, job, cfg)
		}
		job, err = submit.Follow(a.ctx, db, job, cfg, a.newProgress().update)
		remove()
	}
	a.console.status("")
	switch {
	case err != nil:
	case job.State != ledger.Succeeded:
		return a.conclude(db, job, a.failure(job))
	default:
		if err = a.deliver(db, job, to); err == nil || errors.Is(err, errClosedPipe) {
			a.summarise(job)
			return a.conclude(db, job, nil)
		}
	}
	if errors.Is(err, submit.ErrResultGone) && !errors.Is(err, submit.ErrDelivered) {
		return a.conclude(db, job, advise(err, "Job %s has succeeded, but only running it again, under another id, brings its result back.", job.ID))
	}
	if errors.Is(err, submit.ErrDelivered) || errors.Is(err, ledger.ErrNoJob) {
		return a.conclude(db, job, err)
	}
	job, err = a.left(db, job, cfg != nil, err)
	return a.conclude(db, job, err)
}

// left says what became of a job that this process follows no further, and how to pick it up.
func (a *app) left(db *ledger.Ledger, job *ledger.Job, ranHere bool, cause error) (*ledger.Job, error) {
	if a.ctx.Err() != nil {
		cause = errInterrupted
	}
	ctx, cancel := context.WithTimeout(a.forced, lastLook)
	defer cancel()
	if now, err := db.Refresh(ctx, job); err == nil {
		job = now
	}
	wait := a.line("wait", job.ID)
	switch {
	case job.State == ledger.Succeeded:
		return job, advise(cause, "Job %s has succeeded, and its result is kept: '%s' delivers it, with -o to another place.", job.ID, wait)
	case job.State.Ended():
		return job, a.failure(job)
	}
	fate := "goes on without this process, as long as it has workers"
	if ranHere {
		fate = "keeps the work that it has finished, and is paused unless it has other workers"
	}
	return job, advise(cause, "Job %s %s.\nPick it up with '%s', or give it up with '%s'.", job.ID, fate, wait, a.line("cancel", job.ID))
}

// failure is the error of a job that has failed or was cancelled.
func (a *app) failure(job *ledger.Job) error {
	resume := a.line("resume", job.ID)
	if job.State == ledger.Cancelled {
		return advise(submit.Failure(job), "'%s' continues it.", resume)
	}
	if job.Error != nil && job.Error.OverBudget {
		return advise(submit.Failure(job), "'%s' continues it.", a.line("resume", job.ID, "--budget", "COST"))
	}
	if f := job.Error; f != nil && f.Permanent && f.Step != "publish" && !strings.Contains(f.Message, "--memory") {
		return f // the input and the options are pinned, so resuming is no remedy
	}
	return advise(submit.Failure(job), "Job %s has failed: '%s' shows its attempts, '%s' runs the task here, and '%s' tries again.",
		job.ID, a.line("logs", job.ID), a.line("rerun", job.ID), resume)
}

// conclude prints a job's --json, and returns the error that the command ends with.
func (a *app) conclude(db *ledger.Ledger, job *ledger.Job, failure error) error {
	if !a.JSON {
		return failure
	}
	ctx := a.ctx
	if ctx.Err() != nil {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(a.forced, lastLook)
		defer cancel()
	}
	r, err := figures.Read(ctx, db, job)
	if failure = cmp.Or(failure, err); failure != nil {
		r.Error = storage.Redact(failure.Error())
	}
	return cmp.Or(failure, a.printJSON(r))
}

func (a *app) deliver(db *ledger.Ledger, job *ledger.Job, to delivery) error {
	dest, overwrite := to.spec.Download, to.spec.Overwrite || to.overwrite
	if to.dest != "" {
		dest, overwrite = to.dest, to.overwrite
	}
	files, err := submit.FilesOf(a.ctx, db, job)
	place := cmp.Or(dest, to.spec.Output)
	switch {
	case errors.Is(err, submit.ErrDelivered) && to.dest == "" && (place != "" || a.JSON):
		err = nil
	case err != nil || to.refusal != nil:
		return cmp.Or(err, to.refusal)
	case dest != "":
		a.console.status("writing " + dest)
		err = files.Publish(a.ctx, db, job.ID, dest, overwrite)
		a.console.status("")
	case place == "" && a.JSON:
		if to.last && files.Large() {
			a.console.sayf("the result stays in the storage until gc: '%s' prints it", a.line("wait", job.ID))
		}
		to.last = false
	case place == "":
		err = files.Copy(a.ctx, db, a.stdout, "")
		// A file beside the parts is an extra, but a named output may be the very result.
		if named := files.Named(); len(named) > 0 {
			a.console.sayf("the job also wrote %s, which '%s' delivers", strings.Join(named, " and "), a.line("wait", job.ID, "-o", "DEST"))
			to.last = false
		}
	}
	if err != nil && !errors.Is(err, errClosedPipe) {
		return err
	}
	if place != "" {
		a.console.sayf("the result was written to %s", place)
	}
	if to.last {
		if err := files.Drop(a.ctx, db, job); err != nil {
			a.console.sayf("the stored result stays until gc removes it: %v", err)
		}
	}
	return nil
}

func (a *app) summarise(job *ledger.Job) {
	if a.console.terminal && job.Overview != "" {
		a.console.sayf("%s", strings.TrimSuffix(job.Overview, "\n"))
	}
	for _, name := range slices.Sorted(maps.Keys(job.Counters)) {
		a.console.sayf("%s: %s", oneLine(name), humanize.Comma(job.Counters[name]))
	}
	facts := []string{"done in " + secondsText(figures.Snapshot{Job: job}.Brief().Seconds)}
	if job.Sample > 0 {
		facts = append(facts, "on "+sampleText(job.Sample)+" of the input")
	}
	if job.Iterations > 0 {
		facts = append(facts, count(job.Iterations, "iteration"))
	}
	a.console.sayf("%s", strings.Join(append(facts, metricsText(job)...), ", "))
}
