package cli

import (
	"fmt"
	"slices"

	"github.com/whorl-mr/whorl/runtime/fleet"
	"github.com/whorl-mr/whorl/runtime/ledger"
)

// workerWhere returns a live worker that passes a test, or nil. Advice can do without one.
func (a *app) workerWhere(test func(*fleet.Worker) bool) *fleet.Worker {
	view, err := fleet.Read(a.ctx, ledger.New(a.store))
	if err != nil {
		return nil
	}
	if i := slices.IndexFunc(view.Workers, func(w *fleet.Worker) bool { return !w.Dead && w.Only == "" && test(w) }); i >= 0 {
		return view.Workers[i]
	}
	return nil
}

// shippedAdvice says how to give a worker to a job that has shipped its binary.
func (a *app) shippedAdvice(job *ledger.Job) string {
	advice := fmt.Sprintf("Start one on %s with '%s'.", job.Binary.Platform, a.line("worker", "--allow-shipped"))
	if w := a.workerWhere(func(w *fleet.Worker) bool { return w.Platform != job.Binary.Platform }); w != nil {
		advice += fmt.Sprintf("\nOr build the program for %s (GOOS/GOARCH), and submit the job again with --binary PATH.", w.Platform)
	}
	return advice
}

// shipInstead offers shipping for a job whose code some worker lacks.
func (a *app) shipInstead(job *ledger.Job) string {
	if a.workerWhere(func(w *fleet.Worker) bool { return w.Codes[job.Name] != job.Code }) == nil {
		return ""
	}
	return "\nOr submit it again with --ship, for the workers that were started with --allow-shipped."
}
