package whorl

import (
	"os"

	"github.com/whorl-mr/whorl/internal/cli"
	"github.com/whorl-mr/whorl/internal/submit"
)

// Main gives a program Whorl's command line, with a command for each job beside
// worker, status and the rest. With a single job, its name may be left out.
// Main exits when the command has run: with 0, with 1 after a failure, or with 2 for wrong usage.
func Main(jobs ...*Job) {
	all := definitions(jobs)
	go submit.Codes(all...) //nolint:errcheck // hashes the executable while the store opens; the next call gets the result
	os.Exit(cli.Main(all))
}

func definitions(jobs []*Job) []*submit.Definition {
	all := make([]*submit.Definition, len(jobs))
	for i, job := range jobs {
		all[i] = job.definition()
	}
	return all
}
