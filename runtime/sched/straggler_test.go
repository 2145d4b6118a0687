package sched

import (
	"math"
	"testing"
	"time"

	"github.com/whorl-mr/whorl/internal/span"
	"github.com/whorl-mr/whorl/runtime/fleet"
	"github.com/whorl-mr/whorl/runtime/ledger"
)

func TestLateChoosesTheSlowTaskThatEndsLast(t *testing.T) {
	var running []runningTask
	for i, a := range [][2]float64{{.9, 100}, {.2, 100}, {.5, 100}, {.6, 75}, {.8, 80}, {.9, 300}, {.7, 70}, {.95, 100}} {
		running = append(running, runningTask{Task: i + 1, Size: 1, Progress: a[0], Seconds: a[1]})
	}
	slow := slowest(running)
	if len(slow) != 2 || slow[0].Task != 2 || slow[1].Task != 6 ||
		math.Abs(slow[0].left()-400) > 1e-9 || math.Abs(slow[1].left()-100.0/3) > 1e-9 {
		t.Fatalf("got %+v", slow)
	}
}

func TestCopiesMustGainMoreUnderLoad(t *testing.T) {
	for load, threshold := range map[float64]float64{0: 1, 1: 1.5, 3: 1.75} {
		if copyPays(threshold, 1, load) || !copyPays(threshold+1e-9, 1, load) {
			t.Errorf("at load %v the threshold is not %v", load, threshold)
		}
	}
	if once := smooth(10, 5); once != 9 || math.Abs(smooth(once, 5)-8.2) > 1e-12 {
		t.Errorf("10 smoothed with 5 and 5 gives %v and %v", once, smooth(once, 5))
	}
}

func TestALargeTaskIsNoStraggler(t *testing.T) {
	running := fleet.Activity{Job: "j", Taken: span.One(0), Running: []fleet.RunningTask{{Task: 0, Elapsed: time.Minute, Progress: 0.6}}}
	self := &fleet.Worker{ID: "b", Slots: 1}
	for size, want := range map[float64]bool{1: true, 10: false} {
		s := snapshot{
			View: &fleet.View{Workers: []*fleet.Worker{{ID: "a", Slots: 1, Busy: 1, Jobs: []fleet.Activity{running}}, self}},
			Job:  &ledger.Job{Summary: ledger.Summary{Header: ledger.Header{ID: "j"}}, Shape: ledger.Shape{Tasks: 2}},
			Self: self, Own: fleet.Activity{Speed: speedOf(10, 0), Taken: span.One(1)},
			Weight: func(int) float64 { return size },
		}
		if _, got := s.straggler(); got != want {
			t.Errorf("a task of size %v, on course for 100 s at 10 s a unit: duplicated is %v", size, got)
		}
	}
}
