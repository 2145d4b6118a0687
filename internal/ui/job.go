package ui

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/whorl-mr/whorl/internal/storage"
	"github.com/whorl-mr/whorl/runtime"
	"github.com/whorl-mr/whorl/runtime/figures"
	"github.com/whorl-mr/whorl/runtime/fleet"
	"github.com/whorl-mr/whorl/runtime/ledger"
)

// rowsPerCard is the page size of a job's lists.
const rowsPerCard = 12

type jobPage struct {
	jobRow
	// Waiting says why no worker runs a live job.
	Waiting string `json:"waiting,omitempty"`
	// Culprit is the task that failed the job.
	Culprit *taskRef `json:"culprit,omitempty"`
	// Partial says that more of a long history is yet to be read.
	Partial  bool             `json:"partial"`
	Notes    []string         `json:"notes"`
	Points   []point          `json:"points"`
	Steps    []stepRow        `json:"steps"`
	Counters page[counter]    `json:"counters"`
	Workers  page[workerPart] `json:"workers"`
	Attempts page[attemptRow] `json:"attempts"`
	Failures int              `json:"failures"`
	Timeline *timeline        `json:"timeline"`
}

type taskRef struct {
	Stage int `json:"stage"`
	Task  int `json:"task"`
}

type counter struct {
	Name  string `json:"name"`
	Value int64  `json:"value"`
}

// workerPart is what one worker did for a job.
type workerPart struct {
	ID string `json:"id"`
	totals
}

// attemptRow is an attempt. Lists leave out its Stack and Log, and cut its Error short.
type attemptRow struct {
	taskRef
	Step    string         `json:"step"`
	Input   string         `json:"input"`
	Worker  string         `json:"worker"`
	Kind    ledger.Kind    `json:"kind"`
	Outcome ledger.Outcome `json:"outcome"`
	Failed  bool           `json:"failed"`
	Start   time.Time      `json:"start"`
	Seconds float64        `json:"seconds"`
	Error   string         `json:"error"`
	Stack   string         `json:"stack,omitempty"`
	Log     string         `json:"log,omitempty"`
}

// attemptOf redacts only the input: the ledger has redacted the other texts before storing them.
func attemptOf(a ledger.Attempt) attemptRow {
	return attemptRow{
		taskRef: taskRef{a.Stage, a.Task}, Step: a.Step, Input: storage.Redact(a.Input), Worker: a.Worker, Kind: a.Kind,
		Outcome: a.Outcome, Failed: a.Outcome != ledger.Began && a.Outcome != ledger.Logged,
		Start: a.Start, Seconds: a.Elapsed.Seconds(), Error: a.Error, Stack: a.Stack, Log: a.Log,
	}
}

// readAttempts lists a job's attempts: failures first, then the newest.
func (s *source) readAttempts(ctx context.Context, job *ledger.Job) ([]attemptRow, error) {
	attempts, err := s.db.Attempts(ctx, job)
	rows := make([]attemptRow, len(attempts))
	for i, a := range attempts {
		line, _, _ := strings.Cut(cmp.Or(a.Error, a.Log), "\n")
		a.Error, a.Stack, a.Log = fmt.Sprintf("%.200s", line), "", ""
		rows[i] = attemptOf(a)
	}
	slices.SortFunc(rows, func(a, b attemptRow) int { return cmp.Or(trueFirst(a.Failed, b.Failed), b.Start.Compare(a.Start)) })
	return rows, err
}

func (s *source) jobPage(r *http.Request) (*jobPage, error) {
	ctx, query := r.Context(), r.URL.Query()
	job, err := s.db.Job(ctx, r.PathValue("id"))
	if err != nil {
		return nil, err
	}
	view, err := s.fleet(ctx)
	if err != nil {
		return nil, err
	}
	h := s.historyOf(job)
	attempts, err := h.attempts.get(ctx, freshFor, func(ctx context.Context) ([]attemptRow, error) { return s.readAttempts(ctx, job) })
	if err != nil {
		return nil, err
	}
	p := &jobPage{jobRow: rowOf(job.Summary, job, view), Waiting: waiting(job, view), Notes: append([]string{}, job.Notes...)}
	p.Attempts = pageOf(attempts, number(query, "attempts", 0), rowsPerCard, same)
	p.Counters = pageOf(slices.Sorted(maps.Keys(job.Counters)), number(query, "counters", 0), rowsPerCard, func(name string) counter {
		return counter{storage.Redact(name), job.Counters[name]}
	})
	for _, a := range attempts {
		if !a.Failed {
			break
		}
		if p.Failures++; job.Error != nil && a.taskRef == (taskRef{job.Stage, job.Error.Task}) {
			p.Culprit = &a.taskRef
		}
	}

	if err := h.turn.take(ctx); err != nil {
		return nil, err
	}
	defer h.turn.release()
	if err := h.catchUp(ctx, s.db, job); err != nil {
		return nil, err
	}
	p.Partial, p.Points, p.Steps = h.asked < job.Stage, h.chart(), append([]stepRow{}, h.steps...)
	busiest := slices.SortedFunc(maps.Keys(h.workers), func(a, b string) int {
		return cmp.Or(cmp.Compare(h.workers[b].Tasks, h.workers[a].Tasks), cmp.Compare(a, b))
	})
	p.Workers = pageOf(busiest, number(query, "workers", 0), rowsPerCard, func(id string) workerPart {
		return workerPart{id, totalsOf(*h.workers[id])}
	})
	p.Timeline, err = s.timelineOf(ctx, job, view, attempts, windowOf(query, job, h.widest))
	return p, err
}

// waiting says why no worker runs a live job, or nothing if one may.
func waiting(job *ledger.Job, view *fleet.View) string {
	if why := (figures.Snapshot{Job: job, Fleet: view}).Waiting(); why != "" {
		return "Waiting for a worker: " + why + "."
	}
	if limit := divisionOf(view).Waiting(job.ID); limit != "" && !job.State.Ended() {
		return "Held back: " + limit + "."
	}
	return ""
}

// taskPage returns the attempts at one task in full, the latest first.
func (s *source) taskPage(r *http.Request) ([]attemptRow, error) {
	stage, badStage := strconv.Atoi(r.PathValue("stage"))
	task, badTask := strconv.Atoi(r.PathValue("task"))
	if badStage != nil || badTask != nil || stage < 0 || task < ledger.MergeTask || task >= runtime.MaxTasks {
		return nil, fmt.Errorf("%w: that is not a stage's and a task's number", errBadRequest)
	}
	job, err := s.db.Job(r.Context(), r.PathValue("id"))
	if err != nil {
		return nil, err
	}
	then := *job
	then.Stage = stage
	attempts, err := s.db.AttemptsAt(r.Context(), &then, task, task+1)
	slices.SortFunc(attempts, func(a, b ledger.Attempt) int { return b.Start.Compare(a.Start) })
	return pageOf(attempts, 0, rowsPerCard, attemptOf).Rows, err
}
