package figures

import (
	"github.com/whorl-mr/whorl/internal/storage"
	"github.com/whorl-mr/whorl/runtime/ledger"
)

// Step sums up all runs of one step, the one in progress included.
type Step struct {
	Step string `json:"step"`
	Runs int    `json:"runs"`
	// Done is less than Tasks only while Open: the job is in this step, or has stopped in it.
	Tasks int  `json:"tasks"`
	Done  int  `json:"done"`
	Open  bool `json:"open,omitempty"`
	// Seconds is wall time, which Phases divides.
	Seconds float64 `json:"seconds"`
	Phases  Phases  `json:"phases"`
	// Loading and computing add up over all attempts that succeeded or still run, and so may exceed the wall time.
	LoadSeconds    float64 `json:"load_seconds"`
	ComputeSeconds float64 `json:"compute_seconds"`
	MergeSeconds   float64 `json:"merge_seconds"`
	// The rest describes the committed tasks, each once. Jobs stored in format 1 have none of it.
	Volume
	TaskSeconds *Spread   `json:"task_seconds,omitempty"`
	Slowest     *TaskTime `json:"slowest,omitempty"`

	stats ledger.Stats
}

// Volume is the data that a step's tasks read and wrote.
type Volume = ledger.Volume

// Spread is the range of some times. The median is right to within 5%.
type Spread struct {
	Min    float64 `json:"min"`
	Median float64 `json:"median"`
	Max    float64 `json:"max"`
}

// TaskTime is how long a task took, or has taken so far.
type TaskTime struct {
	Stage   int     `json:"stage"`
	Task    int     `json:"task"`
	Input   string  `json:"input,omitempty"`
	Worker  string  `json:"worker"`
	Seconds float64 `json:"seconds"`
}

// add adds one run. It replaces what the step's pointers lead to, so that a copy of a Step is independent.
func (s *Step) add(r *ledger.Record, done int, spent Phases) {
	used := sum(r.Work)
	s.Runs++
	s.Tasks += r.Tasks
	s.Done += done
	s.Seconds += r.Elapsed().Seconds()
	s.Phases.Add(spent, 1)
	s.LoadSeconds += used.Load.Seconds()
	s.ComputeSeconds += used.Compute.Seconds()
	s.MergeSeconds += r.Merge.Seconds()
	if len(r.Stats.Times) == 0 {
		return
	}
	if slow := r.Stats.Slowest; s.Slowest == nil || slow.Time > s.stats.Slowest.Time {
		s.Slowest = &TaskTime{r.Stage, slow.Task, storage.Redact(slow.Input), slow.Worker, slow.Time.Seconds()}
	}
	s.stats = s.stats.Plus(r.Stats)
	s.Volume, s.TaskSeconds = s.stats.Volume, &Spread{s.stats.Quickest.Seconds(), s.stats.Median().Seconds(), s.Slowest.Seconds}
}
