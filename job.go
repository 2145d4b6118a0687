package whorl

import (
	"encoding/json"
	"fmt"
	"reflect"

	"github.com/whorl-mr/whorl/internal/submit"
	"github.com/whorl-mr/whorl/runtime"
	"github.com/whorl-mr/whorl/runtime/ledger"
)

// NoFlags is the flags struct of a job that has none.
type NoFlags struct{}

// Job is a named program. Hand it to Main, or to a Client.
type Job submit.Handle

func (j *Job) definition() *submit.Definition { return (*submit.Handle)(j).Definition() }

// NewJob makes a job from its plan. The struct F is the job's command line:
// each field is a flag, described by the tags default, help, short and required.
// A field with the tag arg is an argument, which comes before the inputs.
//
// The plan only describes the job. Every worker calls it with the same flags and
// must get the same steps, so it reads no files and no environment. Its error
// is shown as wrong usage.
func NewJob[F any](name string, plan func(*Plan, F) error) *Job {
	job := new(Job)
	d := job.definition()
	d.Name, d.FileType, d.TreeType = name, reflect.TypeFor[File](), reflect.TypeFor[Tree]()
	d.NewFlags = func() any { return new(F) }
	d.Build = func(spec *ledger.Spec) (*runtime.Program, error) { return build(spec, plan) }
	return job
}

// Version declares which builds may share the job's tasks: all that declare the
// same version. Change it whenever the job's code changes. Without one, only
// the very same executable runs the job.
func (j *Job) Version(version string) *Job {
	j.definition().Version = version
	return j
}

// Help sets the job's one-line summary, and the examples that --help shows.
func (j *Job) Help(summary, examples string) *Job {
	d := j.definition()
	d.Help, d.Examples = summary, examples
	return j
}

// RunsCommands marks a job that runs programs of its submitter's choice.
// Standing workers take it only with --allow-shipped.
func (j *Job) RunsCommands() *Job {
	j.definition().Commands = true
	return j
}

// build runs a job's plan for a submission.
func build[F any](spec *ledger.Spec, plan func(*Plan, F) error) (*runtime.Program, error) {
	var flags F
	if len(spec.Flags) > 0 {
		if err := json.Unmarshal(spec.Flags, &flags); err != nil {
			return nil, fmt.Errorf("flags of %s: %w", spec.Name, err)
		}
	}
	p := newPlan(spec)
	err := runtime.Protect(func() error {
		if err := plan(p, flags); err != nil {
			return err
		}
		return p.finish()
	})
	if err != nil {
		return nil, err
	}
	program := p.steps.Program()
	program.Inputs = p.inputs
	return program, nil
}
