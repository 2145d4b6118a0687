package whorl

import (
	"os"
	"reflect"

	"github.com/whorl-mr/whorl/internal/cli"
	"github.com/whorl-mr/whorl/internal/submit"
	"github.com/whorl-mr/whorl/runtime"
)

// Main gives a program Whorl's command line, with a command for each job beside
// worker, status and the rest. With a single job, its name may be left out.
// Main exits when the command has run: with 0, with 1 after a failure, or with 2 for wrong usage.
func Main(jobs ...*Job) { os.Exit(cli.Main(definitions(jobs))) }

func init() {
	submit.DefinitionOf = func(job any) *submit.Definition { return as[*Job](job).definition() }
}

func (j *Job) definition() *submit.Definition {
	return &submit.Definition{
		Name: j.name, Version: j.version, Help: j.help, Examples: j.examples, Commands: j.commands,
		NewFlags: j.newFlags, FileType: reflect.TypeFor[File](),
		Build: func(spec *runtime.Spec) (*runtime.Program, []string, error) {
			p, err := j.build(spec)
			if err != nil {
				return nil, nil, err
			}
			return p.steps.Program(), p.inputs, nil
		},
	}
}

func definitions(jobs []*Job) []*submit.Definition {
	all := make([]*submit.Definition, len(jobs))
	for i, job := range jobs {
		all[i] = job.definition()
	}
	return all
}
