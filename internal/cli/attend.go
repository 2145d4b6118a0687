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

// attend follows a job to its end and delivers its result.
func (a *app) attend(db *ledger.Ledger, job *ledger.Job, local *localWorker, to delivery) error {
	if err := a.checkPlace(db, job, to); err != nil {
		return a.conclude(db, job, err)
	}
	cfg, remove, err := local.prepare(a, db, job)
	if err == nil {
		if !to.last && cfg != nil {
			a.afterCrash(db, job, cfg)
		}
		job, err = submit.Follow(a.ctx, db, job, cfg, a.newProgress().update)
		remove()
	}
	a.console.status("")
	if err == nil && job.State != ledger.Succeeded {
		return a.conclude(db, job, a.failure(job))
	}
	if err == nil {
		err = a.deliver(db, job, to)
	}
	switch {
	case err == nil, errors.Is(err, errClosedPipe):
		a.summarise(job)
		err = nil
	case errors.Is(err, submit.ErrResultGone):
		err = runAgain(err, job)
	case !errors.Is(err, ledger.ErrNoJob):
		job, err = a.left(db, job, cfg != nil, err)
	}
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
