package rig

import (
	"github.com/whorl-mr/whorl/runtime/fleet"
	"github.com/whorl-mr/whorl/runtime/ledger"
)

// SlotSeconds returns a job's slot time, with what the workers report for its current stage.
func SlotSeconds(view *fleet.View, job *ledger.Job) float64 {
	used := job.Totals.SlotTime()
	for _, w := range view.Workers {
		if a := w.Activity(job.ID); a != nil && a.Stage == job.Stage {
			used += a.Used
		}
	}
	return used.Seconds()
}
