package cli

import (
	"fmt"
	"os"
	"slices"

	"github.com/whorl-mr/whorl/internal/submit"
	"github.com/whorl-mr/whorl/runtime/ledger"
	"github.com/whorl-mr/whorl/runtime/policy"
)

type simulateCommand struct {
	Trace  string      `arg:"" help:"A CSV file with the header id,map,shuffle, or - for standard input."`
	Policy policy.Name `placeholder:"P" help:"One of fifo, fair, maxtotal, maxsrpt, pairwise, dwsp, twsp, wwsp, mbsp and refine. By default all are compared."`
	Groups *int        `placeholder:"K" help:"How many groups dwsp, twsp and wwsp make. By default 20, as in a pool."`
}

func (*simulateCommand) Help() string {
	return "All jobs are there at time 0, and pass through one map and one shuffle pipeline, each doing one unit of work " +
		"in one unit of time.\n\n" + examples("whorl simulate trace.csv --policy mbsp", "whorl jobs --trace | whorl simulate -")
}

func (c *simulateCommand) read() (policy.Trace, error) {
	if c.Trace == "-" {
		return policy.ReadTrace("standard input", os.Stdin)
	}
	file, err := os.Open(c.Trace)
	if err != nil {
		return policy.Trace{}, advise(err, "Name a trace, such as the output of 'jobs --trace'.")
	}
	defer file.Close()
	return policy.ReadTrace(c.Trace, file)
}

func (c *simulateCommand) Run(a *app) error {
	if err := c.Policy.Check(); err != nil && c.Policy != "" {
		return &submit.UsageError{Err: err}
	}
	groups := policy.Groups
	if c.Groups != nil {
		if groups = *c.Groups; groups < 1 {
			return submit.Usagef("--groups must be at least 1")
		}
	}
	trace, err := c.read()
	if err != nil {
		return err
	}
	bound := policy.LowerBound(trace.Jobs)
	if c.Policy == "" {
		return a.comparePolicies(trace.Jobs, groups, bound)
	}
	order, ends, err := c.Policy.Simulate(trace.Jobs, groups)
	if err != nil {
		return err
	}
	ids := make([]string, len(order))
	t := newTable("JOB", "MAP", "SHUFFLE", "COMPLETION")
	for place, i := range order {
		ids[place] = trace.IDs[i]
		t.row(ids[place], workText(trace.Jobs[i].Map), workText(trace.Jobs[i].Shuffle), workText(ends[place]))
	}
	mean := policy.Mean(ends)
	return a.show(map[string]any{"policy": c.Policy, "order": ids, "completions": ends, "mean_completion": mean, "lower_bound": bound},
		t, paragraph(fmt.Sprintf("mean completion %s; no schedule can do better than %s", workText(mean), workText(bound))))
}

func workText(x float64) string { return fmt.Sprintf("%.8g", x) }

func (a *app) comparePolicies(jobs []policy.Job, groups int, bound float64) error {
	means := map[policy.Name]float64{}
	t := newTable("POLICY", "MEAN COMPLETION", "ABOVE THE BOUND")
	for _, name := range policy.Names() {
		_, ends, err := name.Simulate(jobs, groups)
		if err != nil {
			a.console.sayf("left out: %v", err)
			continue
		}
		means[name] = policy.Mean(ends)
		t.row(string(name), workText(means[name]), fmt.Sprintf("%.1f%%", 100*max(means[name]-bound, 0)/max(bound, 1e-300)))
	}
	t.row("lower bound", workText(bound))
	return a.show(map[string]any{"policies": means, "lower_bound": bound}, t)
}

// printTrace writes the slot-seconds of the succeeded among jobs, which are newest first, in the order of their submission.
func (a *app) printTrace(jobs []ledger.Summary) error {
	if a.JSON {
		return submit.Usagef("--trace writes CSV, and cannot go with --json")
	}
	var trace policy.Trace
	for _, job := range slices.Backward(jobs) {
		if job.State == ledger.Succeeded {
			trace.IDs, trace.Jobs = append(trace.IDs, job.ID), append(trace.Jobs, job.Totals.Phases())
		}
	}
	return trace.Write(a.stdout)
}
