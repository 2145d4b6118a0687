package cli

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"github.com/whorl-mr/whorl/internal/output"
	"github.com/whorl-mr/whorl/internal/submit"
	"github.com/whorl-mr/whorl/runtime/ledger"
)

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

// checkPlace reports a result that was written to the job's own destination some time ago, and has since been removed or overwritten.
func (a *app) checkPlace(db *ledger.Ledger, job *ledger.Job, to delivery) error {
	place := to.spec.Output
	if job.Delivered { // or else a download is simply repeated
		place = cmp.Or(place, to.spec.Download)
	}
	if job.State != ledger.Succeeded || place == "" || to.dest != "" || to.refusal != nil {
		return nil
	}
	var fate string
	switch {
	case output.IsGone(a.ctx, db.Store, place):
		fate = "removed"
	case submit.IsOverwritten(a.ctx, db, job, place):
		fate = "overwritten"
	default:
		return nil
	}
	err := fmt.Errorf("the result is no longer in %s, where job %s wrote it: it has been %s", place, job.ID, fate)
	if job.Delivered {
		return runAgain(err, job)
	}
	return advise(err, "To deliver it again from the store, run '%s'.", a.line("wait", job.ID, "-o", "DEST"))
}

func runAgain(err error, job *ledger.Job) error {
	return advise(err, "Job %s has succeeded, but only running it again, under another id, brings its result back.", job.ID)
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
			a.console.sayf("the result stays in the store until gc: '%s' prints it", a.line("wait", job.ID))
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
