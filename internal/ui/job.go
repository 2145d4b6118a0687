package ui

import (
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strconv"

	"github.com/whorl-mr/whorl/internal/storage"
	"github.com/whorl-mr/whorl/runtime"
	"github.com/whorl-mr/whorl/runtime/figures"
	"github.com/whorl-mr/whorl/runtime/ledger"
)

// rowsPerCard is the page size of a job's lists.
const rowsPerCard = 12

// jobPage is the report that status prints, with its long lists in pages, and what only the dashboard draws.
type jobPage struct {
	figures.Report
	Counters page[counter]      `json:"counters"`
	Workers  page[workerPart]   `json:"workers"`
	Losses   page[figures.Loss] `json:"losses"`
	// MedianIteration stands for the report's IterationSeconds.
	MedianIteration float64 `json:"median_iteration"`

	Attempts page[figures.Attempt] `json:"attempts"`
	Failures int                   `json:"failures"`
	// Culprit is an attempt at the task that failed the job.
	Culprit *figures.Attempt `json:"culprit,omitempty"`
	// Partial says that more of a long history is yet to be read.
	Partial  bool              `json:"partial"`
	Plan     []ledger.PlanStep `json:"plan,omitempty"`
	Points   []point           `json:"points"`
	Timeline *timeline         `json:"timeline"`
}

type counter struct {
	Name  string `json:"name"`
	Value int64  `json:"value"`
}

// workerPart is what one worker did for a job. Like all times sent, its own are in seconds.
type workerPart struct {
	figures.Worker
	figures.Cache
	Load    float64 `json:"load"`
	Compute float64 `json:"compute"`
}

func (s *source) jobPage(r *http.Request) (*jobPage, error) {
	job, err := s.job(r.Context(), r.PathValue("id"))
	if err != nil {
		return nil, err
	}
	query, report := r.URL.Query(), job.report
	p := &jobPage{Report: *report, Partial: job.partial, Plan: job.plan, Points: job.points, MedianIteration: report.MedianIteration()}
	p.IterationSeconds = nil
	p.Losses = pageOf(report.Losses, number(query, "losses", 0), rowsPerCard, same)
	p.Counters = pageOf(slices.Sorted(maps.Keys(report.Counters)), number(query, "counters", 0), rowsPerCard, func(name string) counter {
		return counter{storage.Redact(name), report.Counters[name]}
	})
	p.Workers = pageOf(report.Busiest(), number(query, "workers", 0), rowsPerCard, func(w figures.Worker) workerPart {
		return workerPart{w, figures.CacheOf(w.Used), w.Used.Load.Seconds(), w.Used.Compute.Seconds()}
	})
	p.Attempts = pageOf(job.attempts, number(query, "attempts", 0), rowsPerCard, same)
	for _, a := range job.attempts {
		if a.Failed {
			p.Failures++
		}
		if a.Culprit {
			p.Culprit = &a
		}
	}
	p.Timeline, err = s.timelineOf(r.Context(), job, windowOf(query, job.Job, job.widest))
	return p, err
}

// taskPage returns the attempts at one task in full, the latest first.
func (s *source) taskPage(r *http.Request) ([]figures.Attempt, error) {
	stage, badStage := strconv.Atoi(r.PathValue("stage"))
	task, badTask := strconv.Atoi(r.PathValue("task"))
	if badStage != nil || badTask != nil || stage < 0 || task < ledger.MergeTask || task >= runtime.MaxTasks {
		return nil, fmt.Errorf("%w: that is not a stage's and a task's number", errBadRequest)
	}
	job, err := s.job(r.Context(), r.PathValue("id"))
	if err != nil {
		return nil, err
	}
	then := *job.Job
	then.Stage = stage
	rows, err := s.db.AttemptsAt(r.Context(), &then, task, task+1)
	attempts := job.Attempts(rows)
	slices.Reverse(attempts)
	return attempts[:min(len(attempts), rowsPerCard)], err
}
