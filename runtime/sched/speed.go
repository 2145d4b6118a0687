package sched

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/whorl-mr/whorl/runtime/fleet"
	"github.com/whorl-mr/whorl/runtime/ledger"
)

// A slow worker is given no tasks, and so is not measured again. It forgets its speed
// after leastMemory, or after memoryFactor times what one more slow stage would cost.
const (
	leastMemory  = 30 * time.Second
	memoryFactor = 50
)

// speed is the worker's one estimate of how fast it is at a job. Heartbeats carry it to
// the other workers, and claims, stealing, duplicates, shares and deadlines all go by it.
type speed struct {
	fleet.Speed
	// forgetAt is when the estimate is too old to keep the worker from getting claims.
	forgetAt time.Time
}

// smooth is a moving average that is 0 before its first sample. Its weight is that of the MCP scheduler.
func smooth(previous, sample float64) float64 { return 0.2*sample + 0.8*cmp.Or(previous, sample) }

// current returns a copy for others to read.
func (sp *speed) current(now time.Time) fleet.Speed {
	out := sp.Speed
	out.Steps, out.Old = maps.Clone(sp.Steps), now.After(sp.forgetAt)
	return out
}

// weight returns the size of a task's input relative to the stage's mean, so that large is not taken for slow.
func (st *stage) weight(task int) float64 {
	if st.step == nil || st.step.Sizes == nil || st.row.Bytes == 0 {
		return 1
	}
	return float64(max(st.step.Sizes[task], 1)) * float64(st.row.Tasks) / float64(st.row.Bytes)
}

// measureTask takes in an attempt that has succeeded.
func (s *Scheduler) measureTask(a *attempt, used ledger.Totals) {
	st, sp := a.stage, &a.stage.job.speed
	if sp.Steps == nil {
		sp.Steps = map[string]fleet.StepSpeed{}
	}
	took, weight := s.now.Sub(a.began), st.weight(a.task)
	step := fleet.StepSpeed{Seconds: smooth(sp.Steps[st.row.Step].Seconds, max((took-used.Load).Seconds()/weight, 1e-6))}
	if !st.step.Single {
		step.Tasks = st.row.Tasks
	}
	sp.Steps[st.row.Step] = step
	if used.Misses > 0 {
		sp.Load = smooth(sp.Load, used.Load.Seconds()/weight)
	}
	sp.forgetAt = s.now.Add(max(leastMemory, memoryFactor*(took+seconds(sp.Delay))))
}

// measureDelay takes in how late the worker's commit has arrived, beyond the time that its tasks took.
// The cause may be a distant store, a paused machine or anything else but an outage, which says nothing of the next stage.
func (s *Scheduler) measureDelay(st *stage) {
	if st.lastEnd.IsZero() || st.row.Claims[st.row.Data].Owned[s.self.ID].Empty() || s.wasCutOff(st.began) {
		return
	}
	sp := &st.job.speed
	sp.Delay = smooth(sp.Delay, (st.delay + s.now.Sub(st.lastEnd)).Seconds())
	st.lastEnd = time.Time{}
}

func seconds(x float64) time.Duration { return time.Duration(x * float64(time.Second)) }

// median returns the middle one of the values that are not 0. It reorders them.
func median(xs []float64) float64 {
	xs = slices.DeleteFunc(xs, func(x float64) bool { return x == 0 })
	if len(xs) == 0 {
		return 0
	}
	slices.Sort(xs)
	return xs[(len(xs)-1)/2]
}
