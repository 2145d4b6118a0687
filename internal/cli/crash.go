package cli

import (
	"time"

	"github.com/whorl-mr/whorl/internal/async"
	"github.com/whorl-mr/whorl/runtime/fleet"
	"github.com/whorl-mr/whorl/runtime/ledger"
	"github.com/whorl-mr/whorl/worker"
)

// A process for each task costs little in a step of few tasks, or of large ones.
const (
	fewTasks  = 256
	largeTask = 1 << 20
)

// afterCrash looks for an earlier command that died while it ran a job's tasks.
// Nothing restarts a command, so this one does not risk the same step in its own process.
func (a *app) afterCrash(db *ledger.Ledger, job *ledger.Job, cfg *worker.Config) {
	if !a.crashed(db, job) {
		return
	}
	next := "If this command ends the same way, repeat '" + a.line("wait", job.ID) + "' until the job fails and names the task."
	if job.Tasks <= fewTasks || job.Bytes/int64(job.Tasks) >= largeTask {
		cfg.Suspect, next = job, "That step now runs in child processes, so that such a task is named."
	}
	a.console.sayf("job %s: an earlier command ended abruptly at step %s: it was killed, ran out of memory, or a task ended its process.\n%s",
		job.ID, oneLine(job.Step), next)
}

// crashed watches the other commands that run the job until each has beaten again, or one has lost its lease.
func (a *app) crashed(db *ledger.Ledger, job *ledger.Job) bool {
	for began := time.Now(); ; {
		watched := time.Since(began)
		view, err := fleet.Read(a.ctx, db)
		if err != nil {
			return false // following the job meets it again
		}
		unsure := false
		for _, w := range view.Workers {
			if w.Only == job.ID && w.Age > fleet.Lease {
				return true
			}
			unsure = unsure || w.Only == job.ID && w.Age >= watched
		}
		if !unsure || watched > fleet.Lease || !async.Sleep(a.ctx, fleet.BeatEvery/10) {
			return false
		}
	}
}
