package ui

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/whorl-mr/whorl/internal/span"
	"github.com/whorl-mr/whorl/runtime/ledger"
)

const (
	// A timeline shows at most maxWindow stages, and no more than hold windowWork workers' entries.
	maxWindow  = 120
	windowWork = 4000
	// It shows lanesPerPage workers at a time, each in up to maxRows rows with maxBars bars.
	lanesPerPage = 16
	maxRows      = 4
	maxBars      = 256
)

// The kinds of bar beside those of an attempt.
const (
	loading ledger.Kind = "loading" // a first attempt that mostly loaded its split
	failed  ledger.Kind = "failed"
	// These mark the moment at which a worker went away.
	lost ledger.Kind = "lost"
	left ledger.Kind = "left"
)

// window is the part of a timeline that was asked for.
type window struct {
	First  int `json:"first"`
	Stages int `json:"stages"`
	// Most is the widest window, and Total the number of the job's stages.
	Most  int `json:"most"`
	Total int `json:"total"`

	lane int
}

// windowOf reads the query. By default the window is as wide as may be, and follows the job.
func windowOf(query url.Values, job *ledger.Job, workers int) window {
	w := window{Total: job.Stage + 1, lane: number(query, "lanes", 0)}
	if job.State == ledger.Succeeded {
		w.Total = max(job.Stage, 1)
	}
	w.Most = min(max(windowWork/max(workers, 1), 1), maxWindow, w.Total)
	w.Stages = min(max(number(query, "stages", w.Most), 1), w.Most)
	w.First = min(number(query, "first", w.Total), w.Total-w.Stages)
	return w
}

func (w window) has(stage int) bool { return stage >= w.First && stage < w.First+w.Stages }

// timeline is what the workers did in a window. Its times count from the job's submission.
type timeline struct {
	window
	From  float64    `json:"from"`
	To    float64    `json:"to"`
	Marks []mark     `json:"marks"`
	Lanes page[lane] `json:"lanes"`
}

// mark is the start of a stage.
type mark struct {
	Stage     int     `json:"stage"`
	Step      string  `json:"step"`
	Iteration int     `json:"iteration"`
	At        float64 `json:"at"`
}

type lane struct {
	Worker string `json:"worker"`
	Rows   int    `json:"rows"`
	Bars   []bar  `json:"bars"`
}

type bar struct {
	Stage int `json:"stage"`
	// Task is the first of the tasks, and Tasks names them all.
	Task    int         `json:"task"`
	Tasks   string      `json:"tasks"`
	Kind    ledger.Kind `json:"kind,omitempty"`
	Running bool        `json:"running,omitempty"`
	Row     int         `json:"row"`
	From    float64     `json:"from"`
	To      float64     `json:"to"`

	set span.Set
}

func (b bar) unusual() bool { return b.Kind != "" && b.Kind != loading }

// sketch collects a timeline's bars by worker.
type sketch struct {
	origin time.Time
	bars   map[string][]bar
	slots  map[string]int
}

func later(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}

func (s sketch) draw(worker string, b bar, from, to time.Time) {
	b.From, b.To = from.Sub(s.origin).Seconds(), later(from, to).Sub(s.origin).Seconds()
	s.bars[worker] = append(s.bars[worker], b)
}

// drawStage draws a stage's record. In a live stage, the spans that reach its end are still running.
func (s sketch) drawStage(r *ledger.Record, live bool) {
	for _, w := range r.Work {
		s.slots[w.Worker] = max(s.slots[w.Worker], w.Slots)
		for _, stretch := range w.Spans {
			kind := stretch.Kind
			// Spans do not say which of them loaded, but those that did are the long ones.
			if kind == "" && w.Load > w.Compute && (w.Hits == 0 || stretch.To-stretch.From > w.Load/time.Duration(2*max(w.Tasks-w.Hits, 1))) {
				kind = loading
			}
			b := bar{Stage: r.Stage, Kind: kind, Running: live && stretch.To == r.Wall, set: stretch.Tasks}
			s.draw(cmp.Or(w.Worker, "cut short"), b, r.Start.Add(stretch.From), r.Start.Add(stretch.To))
		}
	}
}

// drawUncommitted draws the tasks that only heartbeats know as finished. They do not say when those ran, so they share one bar.
func (s sketch) drawUncommitted(job *jobState) {
	for _, w := range job.Fleet.Workers {
		a := w.Activity(job.Job.ID)
		if a == nil || a.Stage != job.Job.Stage {
			continue
		}
		from, to := later(job.Job.Changed, w.Started), job.Fleet.Now.Add(-w.Age)
		var longest time.Duration
		for _, r := range a.Running {
			longest = max(longest, r.Elapsed)
		}
		if done := a.Done().Minus(job.Committed.Done); !done.Empty() {
			s.draw(w.ID, bar{Stage: a.Stage, set: done}, from, to.Add(-longest))
		}
	}
}

func (s *source) timelineOf(ctx context.Context, job *jobState, w window) (*timeline, error) {
	stages, err := records(ctx, s.db, job.Job, w.First, w.First+w.Stages+recordsPerRow)
	if err != nil {
		return nil, err
	}
	if job.open != nil {
		stages = append(stages, *job.open)
	}
	t := &timeline{window: w, Marks: []mark{}}
	drawn := sketch{origin: job.Job.Submitted, bars: map[string][]bar{}, slots: map[string]int{}}
	for _, r := range stages {
		if !w.has(r.Stage) {
			continue
		}
		t.Marks = append(t.Marks, mark{r.Stage, r.Step, r.Iteration, r.Start.Sub(drawn.origin).Seconds()})
		live := r.Stage == job.Job.Stage && !job.Job.State.Ended()
		drawn.drawStage(&r, live)
		if live {
			drawn.drawUncommitted(job)
		}
	}
	for _, a := range job.attempts {
		if a.Failed && w.has(a.Stage) {
			end := a.Start.Add(time.Duration(a.Seconds * float64(time.Second)))
			drawn.draw(a.Worker, bar{Stage: a.Stage, Kind: failed, set: span.One(a.Task)}, a.Start, end)
		}
	}
	for _, loss := range job.report.Losses {
		b := bar{Stage: loss.Stage, Kind: lost}
		if loss.Left {
			b.Kind = left
		}
		if w.has(loss.Stage) && !loss.Time.IsZero() {
			// The last heartbeat may be older than the worker's last task.
			at := loss.Time
			for _, earlier := range drawn.bars[loss.Worker] {
				at = later(at, drawn.origin.Add(time.Duration(earlier.To*float64(time.Second))))
			}
			drawn.draw(loss.Worker, b, at, at)
		}
	}

	// The axis starts with the first bar: a job may have waited minutes for its first worker.
	first, eventful := true, map[string]bool{}
	for worker, bars := range drawn.bars {
		for _, b := range bars {
			if first {
				t.From, t.To, first = b.From, b.To, false
			}
			t.From, t.To, eventful[worker] = min(t.From, b.From), max(t.To, b.To), eventful[worker] || b.unusual()
		}
	}
	workers := slices.Sorted(maps.Keys(drawn.bars))
	if len(workers) > lanesPerPage {
		slices.SortStableFunc(workers, func(a, b string) int { return trueFirst(eventful[a], eventful[b]) })
	}
	t.Lanes = pageOf(workers, w.lane, lanesPerPage, func(worker string) lane {
		return laneOf(worker, drawn.bars[worker], min(cmp.Or(drawn.slots[worker], maxRows), maxRows))
	})
	return t, nil
}

// laneOf puts bars that overlap in rows of their own, as far as the rows reach.
func laneOf(worker string, bars []bar, rows int) lane {
	byTime := func(a, b bar) int { return cmp.Compare(a.From, b.From) }
	slices.SortFunc(bars, byTime)
	for len(bars) > maxBars {
		bars = joinPairs(bars)
		slices.SortFunc(bars, byTime)
	}
	var ends []float64
	for i := range bars {
		b := &bars[i]
		b.Row = slices.IndexFunc(ends, func(end float64) bool { return end <= b.From })
		if b.Row < 0 && len(ends) < rows {
			b.Row, ends = len(ends), append(ends, b.To)
		} else if b.Row < 0 {
			b.Row = slices.Index(ends, slices.Min(ends))
		}
		ends[b.Row] = max(ends[b.Row], b.To)
		b.Task, b.Tasks = describe(b.set)
	}
	return lane{Worker: worker, Rows: len(ends), Bars: bars}
}

// joinPairs about halves the bars by joining neighbours of one kind. A joined bar keeps the first one's stage.
func joinPairs(bars []bar) []bar {
	slices.SortStableFunc(bars, func(a, b bar) int { return cmp.Compare(a.Kind, b.Kind) })
	var joined []bar
	for i := 0; i < len(bars); i++ {
		b := bars[i]
		if i+1 < len(bars) && bars[i+1].Kind == b.Kind {
			i++
			b.set, b.To, b.Running = b.set.Union(bars[i].set), max(b.To, bars[i].To), b.Running || bars[i].Running
		}
		joined = append(joined, b)
	}
	return joined
}

// describe returns a set's first task, and words for all of them.
func describe(tasks span.Set) (int, string) {
	const mostRanges = 4
	switch {
	case tasks.Empty():
		return 0, "no task"
	case tasks[0] == ledger.MergeTask:
		return tasks[0], "merge"
	case tasks.Len() == 1:
		return tasks[0], fmt.Sprintf("task %d", tasks[0])
	case len(tasks) > 2*mostRanges:
		return tasks[0], fmt.Sprintf("%d tasks", tasks.Len())
	}
	var parts []string
	for lo, hi := range tasks.Ranges() {
		if hi == lo+1 {
			parts = append(parts, fmt.Sprint(lo))
		} else {
			parts = append(parts, fmt.Sprintf("%d–%d", lo, hi-1))
		}
	}
	return tasks[0], "tasks " + strings.Join(parts, ", ")
}
