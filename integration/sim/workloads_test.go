//go:debug randseednop=0

package sim_test

import (
	"fmt"
	"log/slog"
	"os"
	"runtime/debug"
	"testing"
	"time"

	"github.com/whorl-mr/whorl/integration/sim"
	"github.com/whorl-mr/whorl/runtime/ledger"
	"github.com/whorl-mr/whorl/worker"
)

func TestMain(m *testing.M) {
	slog.SetDefault(slog.New(slog.DiscardHandler)) // the storage layer warns of every outage
	debug.SetGCPercent(400)                        // the heap is small, and collecting it less often saves much of the time
	os.Exit(m.Run())
}

// workload is a submission, and what it gives on one worker with no faults.
type workload struct {
	name   string
	submit func(*sim.Fleet) *ledger.Spec
	want   string
	// blobs says that its stages pass their results through blobs, and levels that they commit in levels.
	blobs, levels bool
}

func (w *workload) expected(t *testing.T) string {
	if w.want == "" {
		sim.Run(t, sim.Options{Jobs: jobs}, func(f *sim.Fleet) {
			f.Submit(w.submit(f))
			f.Start(worker.Config{})
			w.want = f.Result("job")
		})
	}
	return w.want
}

func (w *workload) check(f *sim.Fleet, want string) {
	f.T.Helper()
	if got := f.Result("job"); got != want {
		f.T.Fatalf("%s gave\n%.300s\nwant\n%.300s", w.name, got, want)
	}
}

func loop(flags loopFlags) func(*sim.Fleet) *ledger.Spec {
	return func(f *sim.Fleet) *ledger.Spec { return f.Spec("job", "loop", flags) }
}

// onLargeSplits runs a loop whose splits claim to have 1 GiB each, so that even a small fleet commits in levels.
func onLargeSplits(flags loopFlags) func(*sim.Fleet) *ledger.Spec {
	return func(f *sim.Fleet) *ledger.Spec { return f.Spec("job", "large", flags) }
}

// onText runs a job on so many splits, and has it publish its result.
func onText(name string, splits, lines, width int, work time.Duration) func(*sim.Fleet) *ledger.Spec {
	input := text(splits*lines, width)
	return func(f *sim.Fleet) *ledger.Spec {
		spec := f.Spec(fmt.Sprint(name, "-", splits), name, textFlags{work}, input) // the id names the input
		spec.ID = "job"
		spec.SplitSize, spec.Reducers, spec.Output = int64(lines*width), 3, "az://out/result"
		return spec
	}
}

var workloads = []*workload{
	{name: "fold", submit: loop(loopFlags{Tasks: 37, Rounds: 1, Work: 700 * time.Millisecond})},
	{name: "loop", submit: loop(loopFlags{Tasks: 13, Rounds: 12, Load: 400 * time.Millisecond, Work: 60 * time.Millisecond, Split: 100})},
	{name: "loop through blobs", blobs: true, submit: loop(loopFlags{Tasks: 5, Rounds: 6, Work: 300 * time.Millisecond, Wide: 26_000, Broadcast: 7000})},
	{name: "shuffle in rows", submit: onText("shuffle", 9, 10, 8, 500*time.Millisecond)},
	{name: "shuffle in blobs", blobs: true, submit: onText("shuffle", 5, 60, 700, 900*time.Millisecond)},
	{name: "shuffle in a loop", blobs: true, submit: onText("iterate", 3, 60, 700, 600*time.Millisecond)},
	{name: "random keys", blobs: true, submit: onText("random", 6, 60, 700, 1200*time.Millisecond)},
	{name: "ranks in blobs", blobs: true, submit: onGraph("pagerank", rankFlags(4), powerLaw(6000, 6000, 0, 0, ""))},
	{name: "paths with changes", blobs: true, submit: onGraph("paths", map[string]any{"From": []string{"n0"}, "Weights": "weight"}, powerLaw(2500, 5000, 0.3, 0, "n"))},
	{name: "one level of commits", levels: true, submit: onLargeSplits(loopFlags{Tasks: 45, Rounds: 2, Work: 150 * time.Millisecond})},
	{name: "two levels of commits", levels: true, submit: onLargeSplits(loopFlags{Tasks: 270, Rounds: 1, Work: 40 * time.Millisecond})},
}
