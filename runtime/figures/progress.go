package figures

import (
	"fmt"
	"math"
	"time"

	"github.com/whorl-mr/whorl/internal/storage"
	"github.com/whorl-mr/whorl/runtime/fleet"
	"github.com/whorl-mr/whorl/runtime/ledger"
)

// Progress is where a job stands that has not ended.
type Progress struct {
	Step  string `json:"step"`
	Done  int    `json:"done"`
	Tasks int    `json:"tasks"`
	// Iteration counts from 1, and is 0 outside the job's loop.
	Iteration int `json:"iteration,omitempty"`
	// Share runs from 0 to 1. It and SecondsLeft are Of the "step" or of the "loop".
	Share float64 `json:"share"`
	Of    string  `json:"of"`
	// SecondsLeft is an estimate, and 0 while there is none. AtMost says that the loop may stop sooner.
	SecondsLeft float64 `json:"seconds_left,omitempty"`
	AtMost      bool    `json:"at_most,omitempty"`
}

// Progress returns nil once the job has ended.
func (s Snapshot) Progress() *Progress {
	job := s.Job
	if job.State.Ended() {
		return nil
	}
	p := &Progress{Step: job.Step, Done: s.done().Len(), Tasks: job.Tasks, Of: "step"}
	p.Share, p.SecondsLeft = s.stepProgress()
	if job.Rounds == 0 {
		return p
	}
	p.Iteration = job.Iterations + 1
	loop, done := job.Loop, float64(job.Round)
	left := float64(job.Rounds) - done
	switch closed := loop.FirstGap - loop.LeastGap; {
	case closed > 0: // the gap is taken to go on closing as it has since the first iteration
		left = min(left, max(math.Ceil(loop.LeastGap/closed*(done-1)-1e-6), 1))
	case job.Rounds == math.MaxInt32 || loop.Pace == 0:
		return p
	default:
		p.AtMost = true
	}
	p.Of, p.Share, p.SecondsLeft = "loop", done/(done+left), 0
	// An iteration that has long outlasted the pace makes that meaningless.
	if age := s.Now.Sub(loop.Began); s.Waiting() == "" && age < 3*loop.Pace+time.Second {
		p.SecondsLeft = left*loop.Pace.Seconds() - min(age, loop.Pace/2).Seconds()
	}
	return p
}

// stepProgress takes the rest of the current step to need as much slot time for each task as its work so far.
// It gives no time if all that remains is stragglers that are not partway through their input, since those may never end.
func (s Snapshot) stepProgress() (share, secondsLeft float64) {
	done, limit, hung := s.done(), straggleLimit(s.committed().Stats), map[int]bool{}
	advance, slots, longest := map[int]float64{}, 0, 0.0
	for w, a := range s.activities {
		if w.Dead {
			continue
		}
		slots += w.Slots
		for _, r := range a.Running {
			if done.Has(r.Task) {
				continue
			}
			if r.Elapsed > limit && (r.Progress == 0 || r.Progress >= 1) {
				hung[r.Task] = true
			}
			if r.Progress > 0 {
				advance[r.Task] = max(advance[r.Task], r.Progress)
				longest = max(longest, r.Elapsed.Seconds()*(1-r.Progress)/r.Progress)
			}
		}
	}
	finished, tasks := float64(done.Len()), float64(max(s.Job.Tasks, 1))
	for _, part := range advance {
		finished += part
	}
	if finished > 0 && slots > 0 && done.Len()+len(hung) < s.Job.Tasks {
		used := sum(s.committed().Work).SlotTime() + sum(s.uncommitted()).SlotTime()
		lanes := max(min(slots, s.Job.Tasks-done.Len()), 1)
		secondsLeft = max(used.Seconds()/finished*(tasks-finished)/float64(lanes), longest)
	}
	return finished / tasks, secondsLeft
}

// Left words the time left, such as "about 12s left in this step". It is empty while there is no estimate.
func (p *Progress) Left() string {
	if p.SecondsLeft <= 0 {
		return ""
	}
	bound := "about"
	if p.AtMost {
		bound = "at most"
	}
	return fmt.Sprintf("%s %s left in this %s", bound, SecondsText(p.SecondsLeft), p.Of)
}

// A task is a straggler once it has run for leastStraggle, and stragglerFactor times as long as the median task.
const (
	leastStraggle   = 5 * time.Second
	stragglerFactor = 10
)

// straggleLimit returns the time after which a task is a straggler. None is before some task has finished.
func straggleLimit(finished ledger.Stats) time.Duration {
	if len(finished.Times) == 0 {
		return math.MaxInt64
	}
	return max(leastStraggle, stragglerFactor*finished.Median())
}

// Straggler is a task that has run far longer than those of its step that have finished.
type Straggler struct {
	TaskTime
	MedianSeconds float64 `json:"median_seconds"`
	// Text says all that in a sentence, with what to do.
	Text string `json:"text"`
}

// Straggler returns the worst one, or nil.
func (s Snapshot) Straggler() *Straggler {
	stats, done := s.committed().Stats, s.done()
	worst, worker := fleet.RunningTask{Elapsed: straggleLimit(stats)}, ""
	for w, a := range s.activities {
		for _, r := range a.Running {
			if !w.Dead && r.Elapsed > worst.Elapsed && !done.Has(r.Task) {
				worst, worker = r, w.ID
			}
		}
	}
	if worker == "" {
		return nil
	}
	found := &Straggler{
		TaskTime:      TaskTime{s.Job.Stage, worst.Task, storage.Redact(worst.Input), worker, worst.Elapsed.Seconds()},
		MedianSeconds: stats.Median().Seconds(),
	}
	found.Text = fmt.Sprintf("step %s: %s has run for %s on %s, and the median task took %s. If it hangs, --task-timeout stops and retries such a task",
		s.Job.Step, TaskName(found.Task, found.Input), SecondsText(found.Seconds), worker, SecondsText(found.MedianSeconds))
	return found
}
