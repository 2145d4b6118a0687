package sim_test

import (
	"os"
	"strings"
	"testing"

	"github.com/whorl-mr/whorl/integration/sim"
	"github.com/whorl-mr/whorl/runtime/ledger"
	"github.com/whorl-mr/whorl/worker"
)

func TestARemoteStoreCannotMakeWorkersWriteTheirOwnFolders(t *testing.T) {
	dir := t.TempDir()
	sim.Run(t, azure(1), func(f *sim.Fleet) {
		f.Start(worker.Config{})
		spec := f.Spec("job", "loop", loopFlags{Tasks: 1, Rounds: 1})
		spec.Output, spec.Overwrite = dir, true
		f.Submit(spec)
		if job := f.Wait("job"); job.State != ledger.Failed || !strings.Contains(job.Error.Message, "workers write only blobs") {
			f.T.Errorf("the job is %s: %v", job.State, job.Error)
		}
	})
	if written, err := os.ReadDir(dir); err != nil || len(written) > 0 {
		t.Errorf("the folder holds %v: %v", written, err)
	}
}
