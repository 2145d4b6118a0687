package ledger

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/whorl-mr/whorl/internal/rows"
	"github.com/whorl-mr/whorl/internal/span"
	"github.com/whorl-mr/whorl/internal/storage"
)

const (
	// recentWork is how many entries of work and spans the job row carries before they go to the history table.
	recentWork = 24
	// maxSpans bounds the spans of one worker in one stage, and maxStageSpans those of all.
	maxSpans      = 64
	maxStageSpans = 2048
)

// Record is the history of one stage.
type Record struct {
	Stage int    `json:"stage"`
	Step  string `json:"step"`
	// Iteration counts from 1, and is 0 outside the job's loop.
	Iteration int       `json:"iteration,omitempty"`
	Start     time.Time `json:"start"`
	// Wall runs to the start of the next stage, and Merge is the part of it spent in the merge.
	Wall  time.Duration `json:"wall"`
	Merge time.Duration `json:"merge,omitempty"`
	// Earlier is how long the stage had run before the job was stopped and resumed.
	Earlier time.Duration      `json:"earlier,omitempty"`
	Tasks   int                `json:"tasks"`
	Metrics map[string]float64 `json:"metrics,omitempty"`
	Work    []Work             `json:"work,omitempty"`
	Stats   Stats              `json:"stats,omitzero"`
	Losses  []Loss             `json:"losses,omitempty"`
}

// Elapsed returns all the wall time that the stage took.
func (r *Record) Elapsed() time.Duration { return r.Earlier + r.Wall }

// Work is what one worker committed in a stage.
type Work struct {
	Worker string `json:"worker"`
	Slots  int    `json:"slots,omitempty"`
	// Leaving says that the worker wants no more claims.
	Leaving bool `json:"leaving,omitempty"`
	Totals
	Spans []Span `json:"spans,omitempty"`
}

// Kind says why an attempt ran. A first attempt has none.
type Kind string

// The kinds of attempt.
const (
	Retry     Kind = "retry"     // after an error
	Recovered Kind = "recovered" // its worker died or left
	Duplicate Kind = "duplicate" // beside a straggler
	Stolen    Kind = "stolen"    // from a worker that would have started it later
)

// Span is a stretch of a worker's timeline: one attempt, or several of one kind.
type Span struct {
	Tasks span.Set `json:"tasks"`
	Kind  Kind     `json:"kind,omitempty"`
	// From and To count from the stage's start.
	From time.Duration `json:"from"`
	To   time.Duration `json:"to"`
}

// Add adds more work of the same worker.
func (w *Work) Add(o Work) {
	w.Slots, w.Leaving = max(w.Slots, o.Slots), w.Leaving || o.Leaving
	w.Totals.Add(o.Totals)
	w.Spans = append(w.Spans, o.Spans...)
	if len(w.Spans) > 2*maxSpans {
		w.thin(maxSpans)
	}
}

// thin joins neighbouring spans of one kind until at most limit remain, or one of each kind.
func (w *Work) thin(limit int) {
	for len(w.Spans) > limit {
		slices.SortFunc(w.Spans, func(a, b Span) int { return cmp.Or(cmp.Compare(a.Kind, b.Kind), cmp.Compare(a.From, b.From)) })
		var joined []Span
		for i := 0; i < len(w.Spans); i++ {
			s := w.Spans[i]
			if i+1 < len(w.Spans) && w.Spans[i+1].Kind == s.Kind {
				i++
				s.Tasks, s.To = s.Tasks.Union(w.Spans[i].Tasks), max(s.To, w.Spans[i].To)
			}
			joined = append(joined, s)
		}
		if len(joined) == len(w.Spans) {
			return
		}
		w.Spans = joined
	}
}

// ByWorker sums work into one entry per worker, sorted by id.
func ByWorker(work []Work) []Work {
	slices.SortStableFunc(work, func(a, b Work) int { return cmp.Compare(a.Worker, b.Worker) })
	var out []Work
	for _, w := range work {
		if len(out) == 0 || out[len(out)-1].Worker != w.Worker {
			out = append(out, Work{Worker: w.Worker})
		}
		out[len(out)-1].Add(w)
	}
	for i := range out {
		limit := min(maxSpans, max(maxStageSpans/len(out), 1))
		// Quick work on cached splits is one bar: the record of a steady iteration stays small.
		if w := out[i]; w.Hits == w.Tasks && w.Compute < time.Second {
			limit = 1
		}
		out[i].thin(limit)
	}
	return out
}

// AddRecord adds a record to a row that is about to be swapped in. Once the row
// holds enough of them they are written to the history table, before the swap drops them.
func (l *Ledger) AddRecord(ctx context.Context, next *Job, r Record) error {
	earlier, weight := next.RecentJSON, 0
	for _, w := range r.Work {
		weight += 1 + len(w.Spans)
	}
	next.RecentWeight += max(weight, 1)
	text, err := json.Marshal(r)
	if next.RecentWeight < recentWork || err != nil {
		next.RecentJSON = slices.Concat(earlier, text, []byte{','})
		return err
	}
	next.RecentJSON, next.RecentWeight = nil, 0
	put := func() error {
		return rows.Put(ctx, l.Store.Tables, next.historyRows(), StageKey(r.Stage), jsonArray(earlier, text), storage.Condition{})
	}
	err = put()
	// History must not fail a job: a record too large for a row loses its spans, and then its workers.
	for _, brief := range []func([]Record) []Work{WorkerTotals, func([]Record) []Work { return nil }} {
		if errors.Is(err, storage.ErrLimit) {
			r.Work = brief([]Record{r})
			text, _ = json.Marshal(r) // it is a part of what was encoded above
			err = put()
		}
	}
	return err
}

// jsonArray puts elements, which have their commas already, in brackets.
func jsonArray(elements ...[]byte) json.RawMessage {
	return slices.Concat([]byte{'['}, bytes.TrimSuffix(slices.Concat(elements...), []byte{','}), []byte{']'})
}

// History returns the records of a job's closed stages, in order, from stage from on.
func (l *Ledger) History(ctx context.Context, job *Job, from int) ([]Record, error) {
	batches, err := rows.Query[[]Record](ctx, l.Store.Tables, job.historyRows(), StageKey(from), StageKey(job.Stage))
	if err != nil {
		return nil, err
	}
	var recent, records []Record
	if err := json.Unmarshal(jsonArray(job.RecentJSON), &recent); err != nil {
		return nil, fmt.Errorf("the row of job %s is damaged: %w", job.ID, err)
	}
	for _, r := range slices.Concat(append(batches, recent)...) {
		// A closer that lost its swap may have written a batch too.
		if r.Stage >= from && r.Stage < job.Stage && (len(records) == 0 || r.Stage > records[len(records)-1].Stage) {
			records = append(records, r)
		}
	}
	return records, nil
}

// WorkerTotals returns what each worker did over the records, sorted by id.
func WorkerTotals(records []Record) []Work {
	var work []Work
	for _, r := range records {
		for _, w := range r.Work {
			work = append(work, Work{Worker: w.Worker, Slots: w.Slots, Totals: w.Totals})
		}
	}
	return ByWorker(work)
}
