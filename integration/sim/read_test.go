package sim_test

import (
	"iter"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/whorl-mr/whorl"
	"github.com/whorl-mr/whorl/integration/sim"
	"github.com/whorl-mr/whorl/worker"
)

var countJob = whorl.NewJob("count", func(p *whorl.Plan, _ whorl.NoFlags) error {
	lines := whorl.NewVar(p, "lines", 0)
	whorl.FoldRecords(p, "count", whorl.Lines(p),
		func(_ *whorl.Task, split iter.Seq[string]) (int, error) { return len(slices.Collect(split)), nil },
		func(a, b int) int { return a + b },
		func(m *whorl.Merge, n int) error { lines.Set(m, n); return nil })
	whorl.Return(p, lines)
	return nil
}).Version("1")

func TestOneTaskReadsItsInputOnSeveralConnections(t *testing.T) {
	const size, onOneConnection = 48_000_000, 800 * time.Millisecond
	sim.Run(t, sim.Azure(1, sim.Jobs(countJob)), func(f *sim.Fleet) {
		f.Start(worker.Config{})
		spec := f.Spec("job", "count", nil, strings.Repeat(strings.Repeat("x", 9999)+"\n", size/10_000))
		spec.SplitSize = size
		f.Submit(spec)
		if got := f.Result("job"); !strings.Contains(got, "4800") {
			f.T.Errorf("the result is %q", got)
		}
		took := f.Wait("job").Totals.SlotTime()
		f.T.Log("the tasks took", took)
		if took > onOneConnection/2 {
			f.T.Fail()
		}
	})
}
