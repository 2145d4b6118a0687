package sim_test

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/whorl-mr/whorl"
	"github.com/whorl-mr/whorl/integration/sim"
	"github.com/whorl-mr/whorl/internal/storage/memory"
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

func TestALargeResultIsPublishedByManyWorkers(t *testing.T) {
	const parts, size = 4, 17 << 20
	big := whorl.NewJob("big", func(p *whorl.Plan, _ whorl.NoFlags) error {
		numbers := whorl.Range(func(*whorl.Task) int { return parts })
		whorl.Write(p, whorl.FromSplits(p, "fill", numbers, func(_ *whorl.Task, i int, emit func(string)) error {
			emit(strings.Repeat(fmt.Sprint(i), size))
			return nil
		}))
		return nil
	}).Version("1")
	opt := sim.Azure(1, sim.Jobs(big))
	readers := map[string]bool{}
	opt.Hook = func(p *sim.Process, call memory.Call, do func() error) error {
		if strings.HasSuffix(call.Op, "Get") && strings.HasPrefix(call.Name, "out/result/part-") {
			readers[p.ID] = true
		}
		return do()
	}
	sim.Run(t, opt, func(f *sim.Fleet) {
		startFleet(f, 2, worker.Config{})
		spec := f.Spec("job", "big", nil)
		spec.Output = "az://out/result"
		f.Submit(spec)
		f.Wait("job")
		if read := f.Account.Stats().Downloaded; len(readers) != 2 || read > parts*size*11/10 {
			f.T.Errorf("%d workers checked the parts, and read %d MB", len(readers), read/1e6)
		}
		if result := f.Result("job"); strings.Count(result, strings.Repeat("3", size)) != 1 || len(result) < parts*size {
			f.T.Errorf("the result has %d bytes", len(result))
		}
	})
}
