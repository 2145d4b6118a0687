package sched

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/whorl-mr/whorl/internal/span"
	"github.com/whorl-mr/whorl/internal/storage"
	"github.com/whorl-mr/whorl/runtime/fleet"
	"github.com/whorl-mr/whorl/runtime/ledger"
	"github.com/whorl-mr/whorl/runtime/policy"
)

// progress remembers what the heartbeats have said of a job's current stage, since workers leave.
type progress struct {
	stage int
	done  span.Set
	used  map[string]ledger.Totals
}

// candidate is a worker that can run the job.
type candidate struct {
	*fleet.Worker
	fleet.Activity
	// price is that of a slot-second.
	price float64
	// slowness is its time for a task relative to the usual, and 0 until it has finished one.
	slowness float64
	// rivals counts the other jobs that wait for its slots.
	rivals int
}

// stepWork is the work left in one step, over all its runs.
type stepWork struct {
	tasks float64
	// width is the tasks in one run.
	width int
	// seconds is the time of one task, by candidate.
	seconds []float64
	// guessed says that no task of the step has been measured.
	reduce, guessed bool
}

// estimate holds the work that a job has left, and of what it has spent.
type estimate struct {
	// used is the job's totals with the current stage's so far.
	used ledger.Totals

	view       *fleet.View
	job        *ledger.Job
	expected   policy.Job
	rates      policy.Rates
	candidates []candidate
	// work begins with the current step. It is empty before anything has been measured.
	work []stepWork
	// stage is the rest of the current stage, shrunk by the doubt in its measurement.
	stage stepWork
	// measured says that some task has finished, final that only single tasks remain, and repeats that a loop does.
	measured, final, repeats bool
}

// newEstimate estimates from the measured tasks. A step that has none is taken to be as long as the longest that
// has, unless it is a reduce and the work that was expected of the whole job says how reduces compare with maps.
func newEstimate(s *snapshot, step *Step, t *progress, expected policy.Job) *estimate {
	if t.used == nil || t.stage != s.Job.Stage {
		*t = progress{stage: s.Job.Stage, used: map[string]ledger.Totals{}}
	}
	o := &estimate{used: s.Job.Totals, view: s.View, job: s.Job, expected: expected, rates: s.Config.Rates}
	o.listCandidates(s)
	for _, h := range o.candidates {
		if h.Stage == s.Job.Stage {
			t.done, t.used[h.ID] = t.done.Union(h.Done()), h.Charged(ledger.Totals{Compute: h.Used}, s.Job.Reduce)
		}
	}
	for _, id := range slices.Sorted(maps.Keys(t.used)) {
		o.used.Add(t.used[id])
	}
	usual := o.calibrate()
	var longest fleet.StepSpeed
	for _, name := range slices.Sorted(maps.Keys(usual)) {
		if u := usual[name]; u.Total() > longest.Total() {
			longest = u
		}
	}
	o.measured, o.final = len(usual) > 0, step.Single
	if !step.Single {
		now := o.current(s, t.done, usual[s.Job.Step].Seconds, longest.Total()/float64(s.Job.Tasks))
		if total := now.usual() * float64(s.Job.Tasks); total > longest.Total() {
			longest = fleet.StepSpeed{Tasks: s.Job.Tasks, Seconds: now.usual()}
		}
		o.work = []stepWork{now}
	}
	for _, c := range step.Ahead {
		o.final, o.repeats = o.final && c.Single, o.repeats || c.Most > 1
		if c.Single || c.Likely == 0 {
			continue
		}
		pace, known := usual[c.Name]
		pace = cmp.Or(pace, longest)
		if !known && c.Reduce && expected.Map > 0 && expected.Shuffle > 0 {
			pace.Seconds *= expected.Shuffle / expected.Map
		}
		next := stepWork{tasks: c.Likely * float64(pace.Tasks), width: pace.Tasks, reduce: c.Reduce, guessed: !known}
		for _, h := range o.candidates {
			next.seconds = append(next.seconds, cmp.Or(h.Speed.Steps[c.Name].Seconds, pace.Seconds*cmp.Or(h.slowness, 1)))
		}
		if c.Name == s.Job.Step {
			o.work[0] = o.work[0].plus(next)
		} else {
			o.work = append(o.work, next)
		}
	}
	o.work = slices.DeleteFunc(o.work, func(c stepWork) bool { return c.tasks*c.usual() == 0 })
	return o
}

// listCandidates lists the workers that can run the job, by id.
func (o *estimate) listCandidates(s *snapshot) {
	add := func(w *fleet.Worker, a *fleet.Activity) {
		h := candidate{Worker: w, Activity: *cmp.Or(a, &fleet.Activity{Stage: -1, Unneeded: true}), price: w.SlotHour(o.rates) / 3600}
		for _, other := range cmp.Or(s.View.Worker(w.ID), w).Jobs {
			if other.Job != s.Job.ID && !other.Unneeded && !other.Pending.Empty() {
				h.rivals++
			}
		}
		o.candidates = append(o.candidates, h)
	}
	add(s.Self, &s.Own)
	for _, w := range s.View.Able(&s.Job.Header) {
		if w.ID != s.Self.ID {
			add(w, w.Activity(s.Job.ID))
		}
	}
	slices.SortFunc(o.candidates, func(a, b candidate) int { return cmp.Compare(a.ID, b.ID) })
}

// calibrate returns the usual pace of each measured step, and sets the candidates' slowness.
func (o *estimate) calibrate() map[string]fleet.StepSpeed {
	usual, samples := map[string]fleet.StepSpeed{}, map[string][]float64{}
	for _, h := range o.candidates {
		for name, pace := range h.Speed.Steps {
			if pace.Tasks > 0 {
				usual[name], samples[name] = pace, append(samples[name], pace.Seconds)
			}
		}
	}
	for name, pace := range usual {
		usual[name] = fleet.StepSpeed{Tasks: pace.Tasks, Seconds: median(samples[name])}
	}
	for i, h := range o.candidates {
		own, others := 0.0, 0.0
		for _, name := range slices.Sorted(maps.Keys(usual)) {
			if pace, ok := h.Speed.Steps[name]; ok {
				own, others = own+pace.Seconds, others+usual[name].Seconds
			}
		}
		if others > 0 {
			o.candidates[i].slowness = own / others
		}
	}
	return usual
}

// current estimates the rest of the current stage, whose tasks take usual seconds if that is known, else guess.
func (o *estimate) current(s *snapshot, done span.Set, usual, guess float64) stepWork {
	c := stepWork{tasks: float64(s.Job.Tasks - done.Len()), width: s.Job.Tasks, reduce: s.Job.Reduce, guessed: usual == 0}
	var loads, atLeast []float64
	for _, h := range o.candidates {
		loads = append(loads, h.Speed.Load)
		for _, r := range h.Running {
			if h.Stage == s.Job.Stage && r.Task < s.Job.Tasks { // a task takes at least as long as it has run
				atLeast = append(atLeast, r.Elapsed.Seconds()/cmp.Or(r.Progress, 1)/s.Weight(r.Task))
			}
		}
	}
	load := 0.0
	if s.Job.Data != "" {
		load = median(loads) * float64(s.Job.Queued().Len()) / float64(s.Job.Tasks)
	}
	typical := cmp.Or(usual, max(median(atLeast), guess))
	for _, h := range o.candidates {
		seconds := cmp.Or(h.Speed.Steps[s.Job.Step].Seconds, typical*cmp.Or(h.slowness, 1)) + load
		c.seconds = append(c.seconds, seconds)
		for _, r := range h.Running {
			if h.Stage == s.Job.Stage && r.Kind != ledger.Duplicate && !done.Has(r.Task) && seconds > 0 {
				c.tasks = max(c.tasks-min(cmp.Or(r.Progress, r.Elapsed.Seconds()/seconds), 0.95), 0)
			}
		}
	}
	o.stage = c
	if c.guessed {
		o.stage.tasks = 0
	} else {
		samples := float64(done.Len() + s.Job.Iterations*s.Job.Tasks)
		o.stage.tasks *= samples / (samples + 2)
	}
	return c
}

func (c stepWork) usual() float64 { return median(slices.Clone(c.seconds)) }

// plus joins two estimates into one of their mean task.
func (c stepWork) plus(o stepWork) stepWork {
	sum := stepWork{tasks: c.tasks + o.tasks, width: max(c.width, o.width), reduce: c.reduce, guessed: c.guessed || o.guessed}
	for i := range c.seconds {
		sum.seconds = append(sum.seconds, (c.tasks*c.seconds[i]+o.tasks*o.seconds[i])/cmp.Or(sum.tasks, 1))
	}
	return sum
}

// left returns the slot-seconds of map and of shuffle work left: all that was expected, until a task has been measured.
func (o *estimate) left() policy.Job {
	if !o.measured && !o.final {
		return o.expected
	}
	var left policy.Job
	for _, c := range o.work {
		if c.reduce {
			left.Shuffle += c.tasks * c.usual()
		} else {
			left.Map += c.tasks * c.usual()
		}
	}
	return left
}

// plainPace is the slot time per byte of input that a job without any history is taken to need.
const plainPace = float64(time.Second) / (50 << 20)

// Precedent returns the succeeded job of the same name whose input was nearest in size, the latest of equals, or nil.
func Precedent(job *ledger.Header, ended []ledger.Summary) *ledger.Summary {
	var best *ledger.Summary
	distance := func(s *ledger.Summary) float64 {
		return float64(max(s.InputBytes, job.InputBytes)+1) / float64(min(s.InputBytes, job.InputBytes)+1)
	}
	for i := range ended {
		s := &ended[i]
		if s.Name == job.Name && s.Sample == job.Sample && s.State == ledger.Succeeded &&
			(best == nil || cmp.Or(cmp.Compare(distance(s), distance(best)), best.Submitted.Compare(s.Submitted)) < 0) {
			best = s
		}
	}
	return best
}

// Expected returns the time and storage that a job should use, from the size of its input and a precedent, which may be nil.
func Expected(job *ledger.Header, precedent *ledger.Summary) ledger.Totals {
	if precedent == nil {
		return ledger.Totals{Compute: time.Duration(float64(job.InputBytes) * plainPace), Usage: storage.Usage{BytesRead: job.InputBytes}}
	}
	scaled := func(n int64) int64 {
		return int64(min(float64(n)*float64(job.InputBytes+1)/float64(precedent.InputBytes+1), 1<<60))
	}
	past, used := precedent.Totals, precedent.Totals.Usage
	return ledger.Totals{
		Compute: time.Duration(scaled(int64(past.SlotTime()))), Shuffle: time.Duration(scaled(int64(past.Shuffle))),
		Usage: storage.Usage{
			Blob: scaled(used.Blob), BlobWrites: scaled(used.BlobWrites), Table: used.Table, Queue: used.Queue,
			BytesRead: scaled(used.BytesRead), BytesWritten: scaled(used.BytesWritten),
		},
	}
}
