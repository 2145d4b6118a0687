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
func contest() *snapshot {
	job := &ledger.Job{Stage: 3, Shape: ledger.Shape{Tasks: 16, Data: "data"}}
	job.ID, job.Claims = "job", map[string]ledger.Claims{"data": {Owned: map[string]span.Set{"owner": span.Of(0, 9), "self": span.Of(9, 16)}}}
	owner := &fleet.Worker{ID: "owner", Slots: 1, Busy: 1, Jobs: []fleet.Activity{{
		Job: "job", Stage: 3, Speed: speedOf(1, 4), Pending: span.Of(1, 9), Running: []fleet.RunningTask{{Elapsed: time.Millisecond}},
	}}}
	return &snapshot{
		Config: ConfigOf(&fleet.View{}),
		View:   &fleet.View{Workers: []*fleet.Worker{owner}}, Job: job, Self: &fleet.Worker{ID: "self", Slots: 1},
		Own: fleet.Activity{WantsTasks: true, Speed: speedOf(1, 4)}, Weight: func(int) float64 { return 1 },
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
		if got := s.steal(); got.Empty() == c.steals {
			t.Errorf("holding %+v after %s, it steals %v", c.held, c.waited, got)
		}
	}
}

func TestParkedTasksAreTakenAtOnce(t *testing.T) {
	s := contest()
	owner := &s.View.Workers[0].Jobs[0]
	owner.Unneeded = true
	if s.anyParked() || !s.steal().Empty() {
		t.Error("an unneeded worker should run the claims that it was given")
	}
	s.Job.Claims = nil
	if !s.anyParked() || !s.steal().Equal(owner.Pending) {
		t.Errorf("of the tasks that it took from the queue, %v are stolen", s.steal())
	}
}

func speedOf(run, load float64) fleet.Speed {
	return fleet.Speed{Steps: map[string]fleet.StepSpeed{"": {Seconds: run}}, Load: load}
}
