package figures

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/whorl-mr/whorl/runtime/sched"
)

// HeldBack says which limit of its pool or user keeps a job from starting, if any does.
func (s Snapshot) HeldBack() string {
	job, view := s.Job, s.Fleet
	if view == nil || job.State.Ended() {
		return ""
	}
	return sched.NewDivision(view, sched.ConfigOf(view)).Waiting(job.ID)
}

// Waiting says why no worker runs a job. It is empty if one can, if the job has ended, or without a view.
func (s Snapshot) Waiting() string {
	job, view := s.Job, s.Fleet
	if view == nil || job.State.Ended() || len(view.Able(&job.Header)) > 0 {
		return ""
	}
	refusing := map[string][]string{}
	for _, w := range view.Workers {
		switch why := w.Refusal(&job.Header); {
		case w.Dead:
		case why == "":
			refusing["is leaving"] = append(refusing["is leaving"], w.ID)
		default:
			refusing[why] = append(refusing[why], w.ID)
		}
	}
	if len(refusing) == 0 {
		return "none is running"
	}
	var reasons []string
	for _, why := range slices.Sorted(maps.Keys(refusing)) {
		who := refusing[why][0]
		if others := len(refusing[why]) - 1; others > 0 {
			who += fmt.Sprintf(" (like %d more)", others)
		}
		reasons = append(reasons, who+" "+why)
	}
	return strings.Join(reasons, "; ")
}
