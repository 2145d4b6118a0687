package cli

import (
	"cmp"
	"fmt"
	goruntime "runtime"
	"slices"
	"strings"

	"github.com/whorl-mr/whorl/internal/submit"
	"github.com/whorl-mr/whorl/runtime/fleet"
	"github.com/whorl-mr/whorl/runtime/ledger"
	"github.com/whorl-mr/whorl/runtime/policy"
	"github.com/whorl-mr/whorl/runtime/sched"
)

// preview is what --dry-run says.
type preview struct {
	DryRun     bool   `json:"dry_run"`
	Name       string `json:"name"`
	InputBytes int64  `json:"input_bytes"`
	// Exists says that the command would attach to a job submitted earlier.
	Exists   bool              `json:"exists"`
	Pool     string            `json:"pool"`
	Plan     []ledger.PlanStep `json:"plan"`
	Estimate estimate          `json:"estimate"`
	Notes    []string          `json:"notes,omitempty"`
}

type estimate struct {
	// BasedOn is the earlier job that the figures are scaled from, if there is one.
	BasedOn string `json:"based_on,omitempty"`
	Workers int    `json:"workers"`
	Slots   int    `json:"slots"`
	// Seconds is for all those slots, or for one if there is none yet.
	Seconds float64     `json:"seconds"`
	Cost    ledger.Bill `json:"cost"`
}

// dryRun makes a submission's checks, and says what would be submitted.
func (a *app) dryRun(db *ledger.Ledger, draft *submit.Draft, local *localWorker) error {
	exists, err := draft.Check(a.ctx, db)
	if err != nil {
		return a.notSubmitted(draft, err)
	}
	job := &draft.Spec.Header
	p := preview{DryRun: true, Name: job.Name, InputBytes: job.InputBytes, Exists: exists, Pool: cmp.Or(job.Pool, policy.DefaultPool)}
	p.Plan = draft.Spec.Plan
	if p.Estimate, err = a.estimate(db, job, local); err != nil {
		return err
	}
	if exists {
		p.Notes = append(p.Notes, "the same job has been submitted as "+job.ID+", and the command would attach to it")
	}
	if job.Deadline > 0 && p.Estimate.Seconds > job.Deadline.Seconds() {
		p.Notes = append(p.Notes, fmt.Sprintf("by this estimate it would miss its deadline of %s", job.Deadline))
	}
	if job.Budget > 0 && p.Estimate.Cost.Total > job.Budget {
		p.Notes = append(p.Notes, "by this estimate it would need cheaper workers than the average, or stop at its budget")
	}
	return a.show(p, paragraph("would run "+describe(job)+" in pool "+p.Pool), planTable(p.Plan), estimateTable(job, p))
}

func (a *app) estimate(db *ledger.Ledger, job *ledger.Header, local *localWorker) (estimate, error) {
	view, err := fleet.Read(a.ctx, db)
	if err != nil {
		return estimate{}, err
	}
	ended, err := db.Ended(a.ctx)
	if err != nil {
		return estimate{}, err
	}
	workers, own := view.Able(job), &fleet.Worker{}
	if db.Store.Local {
		own.Slots = goruntime.GOMAXPROCS(0)
	}
	if assign(&own.Slots, local.Slots); own.Slots > 0 {
		workers = append(slices.Clip(workers), own)
	}
	e, rates, hourly := estimate{Workers: len(workers)}, sched.ConfigOf(view).Rates, 0.0
	for _, w := range workers {
		e.Slots, hourly = e.Slots+w.Slots, hourly+w.SlotHour(rates)*float64(w.Slots)
	}
	if e.Slots > 0 {
		rates.SlotHour = hourly / float64(e.Slots)
	}
	precedent := sched.Precedent(job, ended)
	if precedent != nil {
		e.BasedOn = precedent.ID
	}
	e.Cost = sched.Expected(job, precedent).Bill(rates)
	e.Seconds = e.Cost.SlotSeconds / float64(max(e.Slots, 1))
	return e, nil
}

func estimateTable(job *ledger.Header, p preview) *table {
	e := p.Estimate
	basis, where := "rough: one plain pass over the input, as no earlier "+job.Name+" job tells more", "on one slot; no worker can run it yet"
	if e.BasedOn != "" {
		basis = "from job " + e.BasedOn + ", scaled by the input's size"
	}
	if e.Slots > 0 {
		where = fmt.Sprintf("if it keeps %s on %s busy", count(e.Slots, "slot"), count(e.Workers, "worker"))
	}
	t := newTable()
	t.lines("Estimate", basis)
	t.lines("Time", secondsText(e.Seconds)+" "+where)
	t.lines("Cost", billText(e.Cost, job.Budget)...)
	t.lines("Notes", p.Notes...)
	return t
}

// planTable draws a plan. The steps of a loop are indented below a line of their own.
func planTable(plan []ledger.PlanStep) *table {
	t, loop := newTable("STEP", "KIND", "RUNS", "READS", "STORES"), 0
	for _, s := range plan {
		name, runs, reads := s.Step, numberText(s.MostRuns), strings.Join(s.Reads, ", ")
		if s.Loop > 0 {
			name = "  " + name
			if s.Loop != loop {
				t.row("loop", "", "", "", "")
			}
		}
		loop = s.Loop
		if s.MostRuns == 0 {
			runs = "until done"
		} else if s.MostRuns > 1 {
			runs = "up to " + runs
		}
		if s.IfNeeded {
			runs += ", if needed"
		}
		if s.Cached && reads != "" {
			reads += " (cached)"
		}
		if len(s.Fused) > 0 && reads != "" {
			reads += ", through " + strings.Join(s.Fused, ", ")
		}
		t.row(name, s.Kind, runs, cmp.Or(reads, "-"), cmp.Or(s.Stores, "-"))
	}
	return t
}
