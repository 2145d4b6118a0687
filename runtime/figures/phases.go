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

// phasesOf divides a stage's wall time, given its failed attempts. While any task runs, the stage is loading or computing,
// and its merge is computing. Time in which only attempts ran that failed is a phase of its own.
// The rest is coordination: queues, commits, polls and waiting for workers.
func phasesOf(r *ledger.Record, failures []ledger.Attempt) Phases {
	var failed []ledger.Span
	wasted := map[string]time.Duration{}
	for _, a := range failures {
		from := a.Start.Sub(r.Start)
		failed = append(failed, ledger.Span{From: from, To: from + a.Elapsed})
		wasted[a.Worker] += a.Elapsed
		wasted[cutShort] += a.Elapsed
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
