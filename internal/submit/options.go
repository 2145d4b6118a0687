package submit

import (
	"errors"
	"fmt"
	"io"
	"math"
	"strings"
	"time"

	"github.com/whorl-mr/whorl/internal/output"
	"github.com/whorl-mr/whorl/internal/storage"
	"github.com/whorl-mr/whorl/runtime"
	"github.com/whorl-mr/whorl/runtime/ledger"
	"github.com/whorl-mr/whorl/runtime/policy"
)

// Options is what a user gives with a job. Go programs know it as
// whorl.Submission, and its tags make the flags of every job's command.
type Options struct {
	// Inputs are paths, globs or addresses, NAME=PATH for a named input, or "-" for Stdin.
	Inputs []string  `arg:"" optional:"" name:"input" help:"A file, folder or glob; - for standard input; az://container/prefix; s3://bucket/prefix; or an Azure https:// or abfss:// address."`
	Stdin  io.Reader `kong:"-"`
	// Flags is the job's flags struct, or a pointer to it. It is taken as it is: a field
	// left out is zero, whatever its default. So start from whorl.DefaultFlags, or use Args.
	Flags any `kong:"-"`
	// Args are the job's own flags as on its command line, in place of Flags.
	Args []string `kong:"-"`

	// Output is a folder, an az:// or s3:// prefix, or a file named like x.csv. Without one, the output stays in the storage until gc.
	Output    string `group:"job" short:"o" placeholder:"DEST" help:"Folder, az:// or s3:// prefix for the result's parts, or one file that ends in .csv, .jsonl, .parquet or .npy. By default the result goes to standard output."`
	Overwrite bool   `group:"job" help:"Replace the result that DEST holds."`
	// Format is that of --format. The command line adds that flag itself, since a job may have its own of this name.
	Format string `kong:"-"`
	// Sample and SampleSeed are those of --sample and --sample-seed, which the command line also adds itself.
	Sample     float64 `kong:"-"`
	SampleSeed uint64  `kong:"-"`
	// ID is made up if empty. Submitting the same job under one ID again does nothing, and so is safe to retry.
	ID          string        `group:"job" placeholder:"NAME" help:"The job's id. Submitting the same job under it again attaches to the first."`
	SplitSize   int64         `group:"job" type:"whorl-size" placeholder:"SIZE" help:"Input per task, such as 64MiB. By default the input's size decides."`
	Reducers    int           `group:"job" placeholder:"N" help:"Number of partitions, in a job that shuffles. By default the job chooses."`
	TaskTimeout time.Duration `group:"job" type:"whorl-duration" placeholder:"DURATION" help:"Fail an attempt at a task that runs longer."`
	// Ship stores this executable with the job, and Binary the one at that path. Its main must hand the job to whorl.Main.
	Ship   bool   `group:"job" xor:"ship" help:"Store this executable with the job, for workers started with --allow-shipped to run."`
	Binary string `group:"job" xor:"ship" placeholder:"PATH" help:"Ship this build of the program instead, such as one for the workers' platform."`

	Pool     string `group:"share" placeholder:"NAME" help:"The pool whose share of the workers the job uses."`
	Priority int    `group:"share" placeholder:"N" help:"Within a pool, jobs of higher priority go first."`
	// Deadline and Budget are 0 for none.
	Deadline time.Duration `group:"share" type:"whorl-duration" placeholder:"DURATION" help:"How soon after its submission the job should end. It then runs on the cheapest workers that will do."`
	Budget   float64       `group:"share" placeholder:"COST" help:"The most that the job may cost. It runs as fast as that allows, and stops before it costs more."`
}

func (o *Options) check() error {
	switch {
	case o.SplitSize < 0:
		return errors.New("--split-size cannot be negative")
	case o.Reducers < 0 || o.Reducers > runtime.MaxTasks:
		return fmt.Errorf("--reducers must be from 1 to %d", runtime.MaxTasks)
	case !(o.Sample >= 0 && o.Sample <= 1):
		return errors.New("--sample must be a fraction above 0 and up to 1, such as 0.01")
	case o.SampleSeed != 0 && o.Sample == 0:
		return errors.New("--sample-seed needs --sample")
	case o.Deadline < 0:
		return errors.New("--deadline cannot be negative")
	case o.TaskTimeout < 0:
		return errors.New("--task-timeout cannot be negative")
	case o.Budget < 0 || math.IsNaN(o.Budget) || math.IsInf(o.Budget, 0):
		return errors.New("--budget must be a positive amount")
	case o.Pool != "" && policy.CheckPoolName(o.Pool) != nil:
		return policy.CheckPoolName(o.Pool)
	case o.Overwrite && o.Output == "":
		return errors.New("--overwrite needs -o")
	case o.Format != "" && output.CheckFormat(o.Format) != nil:
		return fmt.Errorf("--format: %w", output.CheckFormat(o.Format))
	case o.Format != "" && output.FormatOf(o.Output) != "" && !strings.HasPrefix(output.FormatOf(o.Output), o.Format):
		return fmt.Errorf("--format %s contradicts -o %s; end that name with / if it is a folder", o.Format, storage.Redact(o.Output))
	case o.ID != "":
		return ledger.CheckID(o.ID)
	}
	return nil
}
