package runtime

import "github.com/whorl-mr/whorl/runtime/ledger"

// Definition is a job that this process can run.
type Definition struct {
	Name string
	// Version says which builds may share the job's tasks. A worker runs a submission only if its Code equals this.
	Version string
	// Commands marks a job that runs programs of its submitter's choice, whatever a stored job says of itself.
	Commands bool
	// Build runs the job's plan for one submission.
	Build func(*ledger.Spec) (*Program, error)
}
