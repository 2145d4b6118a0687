package cli

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"net"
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
	Slots *int `placeholder:"N" help:"Tasks of this job to run at once in this process: by default one per core with the embedded store, and 0 with any other."`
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
	return cmp.Or(failure, a.printReport(r))
}

// printReport copies the result as it is stored, since it may be many megabytes that need no second encoding.
func (a *app) printReport(r *figures.Report) error {
	if len(r.Result) == 0 {
		return a.printJSON(r)
	}
	outline := *r
	outline.Result = nil
	text, err := json.Marshal(&outline)
	if err != nil {
		return err
	}
	a.printed = true
	parts := net.Buffers{bytes.TrimSuffix(text, []byte("null}")), r.Result, []byte("}\n")} // the result is the last field
	_, err = parts.WriteTo(a.stdout)
	return err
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
