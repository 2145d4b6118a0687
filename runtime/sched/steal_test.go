package sched

import (
	"testing"
	"time"

	"github.com/whorl-mr/whorl/cache"
	"github.com/whorl-mr/whorl/internal/span"
	"github.com/whorl-mr/whorl/runtime/fleet"
	"github.com/whorl-mr/whorl/runtime/ledger"
)

// contest is an idle worker beside one that has 8 tasks of 1 s waiting, whose splits take 4 s to load.
func contest() *Stage {
	job := &ledger.Job{Stage: 3, Shape: ledger.Shape{Tasks: 16, Data: "data"}}
	job.ID, job.Claims = "job", map[string]cache.Claims{"data": {Owned: map[string]span.Set{"owner": span.Of(0, 9), "self": span.Of(9, 16)}}}
	owner := &fleet.Worker{ID: "owner", Slots: 1, Busy: 1, Jobs: []fleet.Activity{{
		Job: "job", Stage: 3, Pace: 1, LoadPace: 4, Pending: span.Of(1, 9), Running: []fleet.RunningTask{{Elapsed: time.Millisecond}},
	}}}
	return &Stage{
		View: &fleet.View{Workers: []*fleet.Worker{owner}}, Job: job, Self: &fleet.Worker{ID: "self", Slots: 1},
		Own: fleet.Activity{Hungry: true, Pace: 1, LoadPace: 4}, Size: func(int) int64 { return 1 },
	}
}

// For 98% locality on two workers, a task waits 1.5 s for its split in memory, and then 4 s for it on disk.
func TestATaskWaitsForItsSplit(t *testing.T) {
	all := span.Of(0, 16)
	for _, c := range []struct {
		held   cache.Holding
		waited time.Duration
		steals bool
	}{
		{cache.Holding{Memory: all}, 0, true},
		{cache.Holding{Disk: all}, time.Second, false},
		{cache.Holding{Disk: all}, 2 * time.Second, true},
		{cache.Holding{}, 5 * time.Second, false},
		{cache.Holding{}, 6 * time.Second, true},
	} {
		s := contest()
		s.Holding, s.Waited = c.held, c.waited
		if got := s.Steal(); got.Empty() == c.steals {
			t.Errorf("holding %+v after %s, it steals %v", c.held, c.waited, got)
		}
	}
}

func TestParkedTasksAreTakenAtOnce(t *testing.T) {
	s := contest()
	owner := &s.View.Workers[0].Jobs[0]
	if owner.Resting = true; s.Unwanted() || !s.Steal().Empty() {
		t.Error("a resting worker should run the claims that it was given")
	}
	if s.Job.Claims = nil; !s.Unwanted() || !s.Steal().Equal(owner.Pending) {
		t.Errorf("of the tasks that it took from the queue, %v are stolen", s.Steal())
	}
}
