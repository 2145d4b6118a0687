package cli

import (
	"fmt"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/alecthomas/kong"

	"github.com/whorl-mr/whorl/internal/submit"
	"github.com/whorl-mr/whorl/runtime/figures"
	"github.com/whorl-mr/whorl/runtime/ledger"
)

// jobCommand submits one of the program's jobs.
type jobCommand struct {
	// JobFlags points to the job's own flags. Within Options, kong would ignore those that are named like a field that it ignores there.
	JobFlags any `embed:""`
	submit.Options
	// Each of these points to a field below, unless the job has a flag of its own with that name.
	FormatFlag  any         `embed:""`
	SampleFlags any         `embed:""`
	ProfileFlag any         `embed:"" group:"local"`
	Detach      bool        `group:"job" help:"Print the job's id and return."`
	DryRun      bool        `group:"share" help:"Show the plan and an estimate of time and cost, and submit nothing."`
	Local       localWorker `embed:"" group:"local"`

	job     *submit.Definition
	format  formatFlag
	sample  sampleFlags
	profile profileFlag
}

type sampleFlags struct {
	Sample     *float64 `group:"job" placeholder:"FRACTION" help:"Run on about this part of each input, such as 0.01."`
	SampleSeed uint64   `group:"job" placeholder:"N" help:"Chooses the sample. The same seed gives the same one."`
}

type formatFlag struct {
	Format string `group:"job" placeholder:"FORMAT" help:"If the result is a table, write it with named columns: csv, jsonl or parquet. csv.gz, jsonl.zst and the like are compressed."`
}

func newJobCommand(job *submit.Definition) *jobCommand {
	c, own := &jobCommand{JobFlags: job.NewFlags(), job: job}, job.FlagNames()
	unlessOwn := func(flags any, names ...string) any {
		if slices.ContainsFunc(names, func(name string) bool { return slices.Contains(own, name) }) {
			return &struct{}{}
		}
		return flags
	}
	c.FormatFlag, c.ProfileFlag = unlessOwn(&c.format, "format"), unlessOwn(&c.profile, "profile")
	c.SampleFlags = unlessOwn(&c.sample, "sample", "sample-seed")
	return c
}

func (c *jobCommand) Help() string {
	if c.job.Examples == "" {
		return ""
	}
	return examples(strings.Split(strings.TrimSpace(c.job.Examples), "\n")...)
}

func (c *jobCommand) Run(a *app) error {
	return c.profile.profiled(func() error { return c.submit(a) })
}

func (c *jobCommand) submit(a *app) error {
	// The options take zero for "not set", which is not what a user who writes it means.
	switch {
	case c.Reducers == 0 && a.given("reducers"):
		return submit.Usagef("--reducers must be at least 1; leave it out to let the job choose")
	case c.Deadline == 0 && a.given("deadline"):
		return submit.Usagef("--deadline must be longer than 0; leave it out to have none")
	case c.Budget == 0 && a.given("budget"):
		return submit.Usagef("--budget must be a positive amount; leave it out to have none")
	case c.sample.Sample != nil && *c.sample.Sample == 0:
		return submit.Usagef("--sample must be above 0; leave it out to read all the input")
	}
	c.Flags, c.Stdin, c.Format, c.SampleSeed = c.JobFlags, os.Stdin, c.format.Format, c.sample.SampleSeed
	assign(&c.Sample, c.sample.Sample)
	draft, err := submit.NewDraft(c.job, c.Options)
	if err != nil {
		return err
	}
	defer draft.Close()
	// Nobody is expected to come back for the result of a job that was neither named nor detached.
	draft.Spec.Transient = c.ID == "" && !c.Detach
	db, err := a.open()
	if err != nil {
		return err
	}
	if err := draft.Find(a.ctx, db.Store); err != nil {
		return a.notSubmitted(draft, err)
	}
	if c.Reducers > 0 && !slices.ContainsFunc(draft.Spec.Plan, hasPartitions) {
		a.console.sayf("--reducers has no effect, since no step of this %s job has reducers", c.job.Name)
	}
	if !draft.Spec.OneFile && looksLikeFile.MatchString(c.Output) {
		a.console.sayf("-o %s will be a folder of parts; for one file, end the name with .csv, .jsonl, .parquet or .npy", path.Base(c.Output))
	}
	if c.DryRun {
		return a.dryRun(db, draft, &c.Local)
	}
	draft.OnUpload = a.newProgress().upload
	job, attached, err := draft.Submit(a.ctx, db)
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
		if c.Local != (localWorker{}) || c.profile.Profile != "" {
			a.console.sayf("a detached command runs no tasks: give --slots, --memory and the like to wait or to the workers, and --profile to a worker")
		}
		return a.detach(db, job)
	}
	return a.attend(db, job, &c.Local, delivery{spec: draft.Spec, last: draft.Spec.Transient && !attached})
}

// looksLikeFile matches the extensions that users may expect to give one file, though they do not.
var looksLikeFile = regexp.MustCompile(`(?i)^[^?]*\.(tsv|txt|json|ndjson|pq|xlsx|gz|zst)$`)

func hasPartitions(step ledger.PlanStep) bool {
	return step.Stores == "shuffle" || step.Stores == "partitions"
}

// given reports whether the command line has a flag.
func (a *app) given(name string) bool {
	return slices.ContainsFunc(a.command.Flags, func(flag *kong.Flag) bool { return flag.Name == name && flag.Set })
}

// detach leaves a job to the workers.
func (a *app) detach(db *ledger.Ledger, job *ledger.Job) error {
	if job.State.Ended() && job.State != ledger.Succeeded {
		return a.conclude(db, job, a.failure(job))
	}
	r, err := figures.Read(a.ctx, db, job)
	if err != nil {
		return advise(err, "The job was submitted as %s.", job.ID)
	}
	a.sayWaiting(job, r.Waiting)
	a.sayHeldBack(job, r.HeldBack)
	if a.JSON {
		return a.printJSON(r)
	}
	_, err = fmt.Fprintln(a.stdout, job.ID)
	return err
}

// describe names a job's program and input.
func describe(job *ledger.Header) string {
	input := oneLine(job.Title)
	switch input {
	case "":
		return job.Name
	case "-":
		input = "standard input"
	}
	if job.Sample > 0 {
		input = sampleText(job.Sample) + " of " + input
	}
	return fmt.Sprintf("%s on %s (%s)", job.Name, input, bytesText(job.InputBytes))
}

func sampleText(fraction float64) string { return fmt.Sprintf("a %.6g%% sample", 100*fraction) }
