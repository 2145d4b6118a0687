package figures

import (
	"cmp"
	"slices"
	"time"

	"github.com/whorl-mr/whorl/runtime/ledger"
)

// Phases divides wall time, in seconds.
type Phases struct {
	Load         float64 `json:"load"`
	Compute      float64 `json:"compute"`
	Failed       float64 `json:"failed"`
	Coordination float64 `json:"coordination"`
}

// Add adds o, multiplied by a weight.
func (p *Phases) Add(o Phases, weight float64) {
	p.Load += o.Load * weight
	p.Compute += o.Compute * weight
	p.Failed += o.Failed * weight
	p.Coordination += o.Coordination * weight
}

// phasesOf divides a stage's wall time, given its attempt rows. While any task runs, the stage is loading or computing,
// and its merge is computing. Time that went only to setbacks is a phase of its own.
// The rest is coordination: queues, commits, polls and waiting for workers.
func phasesOf(r *ledger.Record, attempts []ledger.Attempt) Phases {
	failed, wasted := setbacks(r, attempts), map[string]time.Duration{}
	for _, a := range attempts {
		if hasFailed(a.Outcome) {
			wasted[a.Worker] += a.Elapsed
			wasted[cutShort] += a.Elapsed
		}
	}
	// What was cut short comes from heartbeats, which do not tell the attempts that failed from the others.
	useful := spansOf(slices.DeleteFunc(slices.Clone(r.Work), func(w ledger.Work) bool { return w.Worker == cutShort }))
	lost := covered(failed, useful) - covered(useful)
	busy := covered(failed, spansOf(r.Work)) - lost
	// Very large records have lost their spans, and those from before and after a resume overlap.
	for _, w := range r.Work {
		busy = max(busy, (w.SlotTime()-wasted[w.Worker])/time.Duration(max(w.Slots, 1)))
	}
	// The times are read from different machines' clocks.
	wall, used := r.Elapsed(), sum(r.Work)
	merge := min(r.Merge, wall)
	busy = min(busy, wall-merge)
	lost = min(lost, wall-merge-busy)
	load := busy.Seconds() * float64(used.Load) / float64(max(used.SlotTime(), 1))
	return Phases{Load: load, Compute: (busy + merge).Seconds() - load, Failed: lost.Seconds(), Coordination: (wall - busy - merge - lost).Seconds()}
}

// setbacks returns the stretches of a stage that failures took. A failed attempt's lasts until its task is tried again.
// A lost worker's lasts from the end of its committed work until another takes over.
func setbacks(r *ledger.Record, attempts []ledger.Attempt) (spans []ledger.Span) {
	lostUntil := func(worker string, until time.Time) {
		var from time.Duration
		for _, w := range r.Work {
			for _, s := range w.Spans {
				if w.Worker == worker {
					from = max(from, s.To)
				}
			}
		}
		spans = append(spans, ledger.Span{From: from, To: max(until.Sub(r.Start), from)})
	}
	for _, loss := range r.Losses {
		lostUntil(loss.Worker, cmp.Or(loss.At, r.Start))
	}
	type try struct{ stage, task int }
	starts, work := map[try][]time.Duration{}, spansOf(r.Work)
	for _, a := range attempts {
		starts[try{a.Stage, a.Task}] = append(starts[try{a.Stage, a.Task}], a.Start.Sub(r.Start))
	}
	for _, a := range attempts {
		if a.Outcome == ledger.Began && a.From.Worker != "" && a.Stage == r.Stage {
			lostUntil(a.From.Worker, a.Start)
		}
		if !hasFailed(a.Outcome) {
			continue
		}
		from := a.Start.Sub(r.Start)
		later := slices.Clone(starts[try{a.Stage, a.Task}])
		for _, s := range work {
			if a.Stage == r.Stage && s.Tasks.Has(a.Task) {
				later = append(later, s.From)
			}
		}
		to := from + a.Elapsed
		if later = slices.DeleteFunc(later, func(start time.Duration) bool { return start <= from }); len(later) > 0 {
			to = max(to, slices.Min(later))
		}
		spans = append(spans, ledger.Span{From: from, To: to})
	}
	return spans
}

// cutShort is the worker's name in a job's CutShort, which sums up several.
const cutShort = ""

func spansOf(work []ledger.Work) (all []ledger.Span) {
	for _, w := range work {
		all = append(all, w.Spans...)
	}
	return all
}

func byStart(a, b ledger.Span) int { return cmp.Compare(a.From, b.From) }

// covered returns the time that lies within any of the spans.
func covered(spans ...[]ledger.Span) (total time.Duration) {
	var until time.Duration
	for i, stretch := range slices.SortedFunc(slices.Values(slices.Concat(spans...)), byStart) {
		if i == 0 || stretch.From > until {
			until = stretch.From
		}
		total += max(stretch.To-until, 0)
		until = max(until, stretch.To)
	}
	return total
}
