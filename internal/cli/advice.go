package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/whorl-mr/whorl/internal/storage/connect"
	"github.com/whorl-mr/whorl/internal/submit"
	"github.com/whorl-mr/whorl/runtime/fleet"
	"github.com/whorl-mr/whorl/runtime/ledger"
)

// advisedError is an error with a line on what to do about it.
type advisedError struct {
	error
	advice string
}

func (e *advisedError) Unwrap() error { return e.error }

func advise(err error, format string, args ...any) error {
	return &advisedError{err, fmt.Sprintf(format, args...)}
}

// line returns a command to suggest, on the same storage. It leaves a connection string or an address for the user to fill in.
func (a *app) line(words ...string) string {
	switch {
	case a.Storage == os.Getenv("WHORL_STORAGE"):
	case a.Storage != "" && connect.IsFolder(a.Storage):
		words = append(words, "--storage", shellQuote(a.Storage))
	default:
		words = append(words, "--storage", "...")
	}
	return a.program + " " + strings.Join(words, " ")
}

func shellQuote(word string) string {
	if !strings.ContainsAny(word, " \t\n\"'`$&|;<>()*?[]{}#!") {
		return word
	}
	return `"` + strings.NewReplacer(`\`, `\\`, `"`, `\"`, "`", "\\`", "$", `\$`).Replace(word) + `"`
}

// notSubmitted adds to an error of submitting what the user can do.
func (a *app) notSubmitted(draft *submit.Draft, err error) error {
	switch {
	case a.ctx.Err() != nil && draft.Sent():
		return advise(errInterrupted, "The job may have been submitted: see '%s'.", a.line("status", draft.Spec.ID))
	case a.ctx.Err() != nil:
		return advise(errInterrupted, "No job was submitted.")
	case errors.Is(err, ledger.ErrOtherJob):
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
func (a *app) failure(job *ledger.Job) error { return advise(submit.Failure(job), "%s", a.remedy(job)) }

// remedy says what to do about a job that has failed or was cancelled.
func (a *app) remedy(job *ledger.Job) string {
	switch f := job.Error; {
	case f == nil || job.State == ledger.Cancelled:
		return fmt.Sprintf("'%s' continues it.", a.line("resume", job.ID))
	case f.OverBudget:
		return fmt.Sprintf("'%s' continues it.", a.line("resume", job.ID, "--budget", "COST"))
	case f.Permanent && strings.Contains(f.Message, "--memory"):
		return fmt.Sprintf("'%s' tries again here with more memory. Other workers need a higher --memory of their own.", a.line("resume", job.ID, "--memory", "SIZE"))
	case f.Step == "publish": // rerun refuses that step
		return fmt.Sprintf("The result is computed, and once the destination can be written, '%s' writes it.", a.line("resume", job.ID))
	case f.Permanent: // the input and the options are pinned, so resuming is no remedy
		return ""
	}
	return fmt.Sprintf("Job %s has failed: '%s' shows its attempts, '%s' runs the task here, and '%s' tries again.",
		job.ID, a.line("logs", job.ID), a.line("rerun", job.ID), a.line("resume", job.ID))
}

// startAdvice says how to give a job a worker.
func (a *app) startAdvice(job *ledger.Job) string {
	var standing []*fleet.Worker
	if view, err := fleet.Read(a.ctx, ledger.New(a.store)); err == nil { // advice can do without them
		standing = slices.DeleteFunc(slices.Clone(view.Workers), func(w *fleet.Worker) bool { return w.Dead || w.Only != "" })
	}
	worker, wait := []string{"worker"}, []string{"wait", job.ID}
	if job.Commands || job.Binary != nil {
		worker = append(worker, "--allow-shipped")
	}
	if job.Binary != nil {
		advice := fmt.Sprintf("Start one on %s with '%s'.", job.Binary.Platform, a.line(worker...))
		if i := slices.IndexFunc(standing, func(w *fleet.Worker) bool { return w.Platform != job.Binary.Platform }); i >= 0 {
			advice += fmt.Sprintf("\nOr build the program for %s (GOOS/GOARCH), and submit the job again with --binary PATH.", standing[i].Platform)
		}
		return advice
	}
	if !a.store.Local {
		wait = append(wait, "--slots", "N")
	}
	advice := fmt.Sprintf("Start one with '%s', or run the job here with '%s'.", a.line(worker...), a.line(wait...))
	if _, why, _ := submit.CodeFor(job, a.jobs); why != "" {
		advice = fmt.Sprintf("Start one with the command '%s' of the build that submitted the job.", strings.Join(worker, " "))
	}
	if slices.ContainsFunc(standing, func(w *fleet.Worker) bool { return w.Codes[job.Name] != job.Code }) {
		advice += "\nOr submit it again with --ship, for the workers that were started with --allow-shipped."
	}
	return advice
}
