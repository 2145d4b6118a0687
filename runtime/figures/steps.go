package figures

import (
	"cmp"
	"slices"
	"time"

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
type Volume struct {
	RecordsIn    int64 `json:"records_in"`
	RecordsOut   int64 `json:"records_out"`
	BytesIn      int64 `json:"bytes_in"`
	BytesOut     int64 `json:"bytes_out"`
	Spills       int64 `json:"spills"`
	SpilledBytes int64 `json:"spilled_bytes"`
}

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
func (s *Step) add(r *ledger.Record, done int) {
	used := sum(r.Work)
	s.Runs++
	s.Tasks += r.Tasks
	s.Done += done
	s.Seconds += r.Elapsed().Seconds()
	s.Phases.Add(PhasesOf(r), 1)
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
	s.Volume, s.TaskSeconds = Volume(s.stats.Volume), &Spread{s.stats.Quickest.Seconds(), s.stats.Median().Seconds(), s.Slowest.Seconds}
}

// Phases divides wall time, in seconds.
type Phases struct {
	Load         float64 `json:"load"`
	Compute      float64 `json:"compute"`
	Coordination float64 `json:"coordination"`
}

// Add adds o, multiplied by a weight.
func (p *Phases) Add(o Phases, weight float64) {
	p.Load += o.Load * weight
	p.Compute += o.Compute * weight
	p.Coordination += o.Coordination * weight
}

// PhasesOf divides a stage's wall time. While any task runs, the stage is loading or computing, and its
// merge is computing. The rest is coordination: queues, commits, polls and waiting for workers.
func PhasesOf(r *ledger.Record) Phases {
	var busy, until time.Duration
	for _, stretch := range spansOf(r.Work) {
		busy += max(stretch.To-max(stretch.From, until), 0)
		until = max(until, stretch.To)
	}
	// Very large records have lost their spans, and those from before and after a resume overlap.
	for _, w := range r.Work {
		busy = max(busy, w.SlotTime()/time.Duration(max(w.Slots, 1)))
	}
	wall, used := r.Elapsed(), sum(r.Work)
	merge := min(r.Merge, wall)
	busy = min(busy, wall-merge) // the times are read from different machines' clocks
	load := busy.Seconds() * float64(used.Load) / float64(max(used.SlotTime(), 1))
	return Phases{Load: load, Compute: (busy + merge).Seconds() - load, Coordination: (wall - busy - merge).Seconds()}
}

// spansOf returns the spans of all workers, by their starts.
func spansOf(work []ledger.Work) (all []ledger.Span) {
	for _, w := range work {
		all = append(all, w.Spans...)
	}
	slices.SortFunc(all, func(a, b ledger.Span) int { return cmp.Compare(a.From, b.From) })
	return all
}
