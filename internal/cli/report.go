package cli

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"time"

	"github.com/whorl-mr/whorl/internal/storage"
	"github.com/whorl-mr/whorl/internal/submit"
	"github.com/whorl-mr/whorl/runtime/fleet"
	"github.com/whorl-mr/whorl/runtime/ledger"
	"github.com/whorl-mr/whorl/runtime/policy"
	"github.com/whorl-mr/whorl/runtime/sched"
)

// brief is what every --json says of a job.
type brief struct {
	Job        string       `json:"job"`
	Name       string       `json:"name"`
	State      ledger.State `json:"state"`
	Input      string       `json:"input"`
	InputBytes int64        `json:"input_bytes"`
	User       string       `json:"user,omitempty"`
	Pool       string       `json:"pool,omitempty"`
	Priority   int          `json:"priority,omitempty"`
	Submitted  time.Time    `json:"submitted"`
	// Seconds runs from the submission to the job's end, or to now.
	Seconds    float64 `json:"seconds"`
	Iterations int     `json:"iterations"`
	Error      string  `json:"error,omitempty"`
}

func newBrief(job *ledger.Summary, now time.Time) brief {
	if job.State.Ended() {
		now = job.Changed
	}
	b := brief{
		Job: job.ID, Name: job.Name, State: job.State, Input: job.Title, InputBytes: job.InputBytes,
		User: job.User, Pool: job.Pool, Priority: job.Priority,
		Submitted: job.Submitted, Seconds: max(now.Sub(job.Submitted).Seconds(), 0), Iterations: job.Iterations,
	}
	if job.Error != nil {
		b.Error = job.Error.Message
	}
	return b
}

// report is all that is known of a job: its --json, and what status shows.
type report struct {
	brief
	// Progress, Waiting and HeldBack are for a job that has not ended.
	Progress         *stepProgress      `json:"progress,omitempty"`
	Waiting          string             `json:"waiting,omitempty"`
	HeldBack         string             `json:"held_back,omitempty"`
	Cost             ledger.Bill        `json:"cost"`
	IterationSeconds []float64          `json:"iteration_seconds"`
	Requests         requestCounts      `json:"requests"`
	Cache            cacheCounts        `json:"cache"`
	Workers          []workerTasks      `json:"workers"`
	Steps            []stepTimes        `json:"steps"`
	Counters         map[string]int64   `json:"counters,omitempty"`
	Metrics          map[string]float64 `json:"metrics,omitempty"`
	Notes            []string           `json:"notes,omitempty"`
	Result           json.RawMessage    `json:"result"`
}

type stepProgress struct {
	Step  string `json:"step"`
	Done  int    `json:"done"`
	Tasks int    `json:"tasks"`
}

type requestCounts struct {
	Blob  int64 `json:"blob"`
	Table int64 `json:"table"`
	Queue int64 `json:"queue"`
}

type cacheCounts struct {
	// Hits are in memory; DiskHits found the parsed split on the worker's disk.
	Hits     int `json:"hits"`
	DiskHits int `json:"disk_hits"`
	Misses   int `json:"misses"`
}

type workerTasks struct {
	ID    string `json:"id"`
	Tasks int    `json:"tasks"`
}

// stepTimes sums up all runs of one step. Loading and computing add up over tasks, and so may exceed the wall time.
type stepTimes struct {
	Step           string  `json:"step"`
	Runs           int     `json:"runs"`
	Tasks          int     `json:"tasks"`
	Seconds        float64 `json:"seconds"`
	LoadSeconds    float64 `json:"load_seconds"`
	ComputeSeconds float64 `json:"compute_seconds"`
	MergeSeconds   float64 `json:"merge_seconds"`
}

// newReport returns as much as it could read, also beside an error.
func newReport(ctx context.Context, db *ledger.Ledger, job *ledger.Job) (*report, error) {
	records, err := db.History(ctx, job, 0)
	used := job.Totals
	r := &report{
		brief:            newBrief(&job.Summary, db.Now()),
		IterationSeconds: ledger.IterationSeconds(job, records),
		Requests:         requestCounts{used.Usage.Blob, used.Usage.Table, used.Usage.Queue},
		Cache:            cacheCounts{used.Hits, used.DiskHits, used.Misses},
		Workers:          []workerTasks{}, Steps: sumSteps(records),
		Counters: job.Counters, Metrics: job.Metrics,
	}
	for _, note := range job.Notes {
		r.Notes = append(r.Notes, storage.Redact(note))
	}
	for _, w := range ledger.WorkerTotals(records) {
		r.Workers = append(r.Workers, workerTasks{w.Worker, w.Tasks})
	}
	if err != nil {
		return r, err
	}
	switch {
	case job.State == ledger.Succeeded:
		if r.Result, err = db.Output(ctx, job, ledger.ResultVar); len(r.Result) == 0 {
			r.Result = nil
		}
	case !job.State.Ended():
		var view *fleet.View
		if view, err = fleet.Read(ctx, db); err == nil {
			r.Progress, r.Waiting = &stepProgress{job.Step, view.Done(job), job.Tasks}, submit.Waiting(job, view)
			r.HeldBack, used = submit.HeldBack(job, view), view.Used(job)
		}
	}
	setting, unread := fleet.Setting(ctx, db, sched.ConfigSetting)
	if !errors.Is(unread, storage.ErrNotFound) {
		err = cmp.Or(err, unread)
	}
	config, _ := policy.ParseConfig(setting.Value) // the rates command reports the error
	r.Cost = used.Bill(config.Rates)
	return r, err
}

func sumSteps(records []ledger.Record) []stepTimes {
	steps, index := []stepTimes{}, map[string]int{}
	for _, record := range records {
		if _, seen := index[record.Step]; !seen {
			index[record.Step] = len(steps)
			steps = append(steps, stepTimes{Step: record.Step})
		}
		s := &steps[index[record.Step]]
		s.Runs++
		s.Tasks += record.Tasks
		s.Seconds += record.Wall.Seconds()
		s.MergeSeconds += record.Merge.Seconds()
		for _, w := range record.Work {
			s.LoadSeconds += w.Load.Seconds()
			s.ComputeSeconds += w.Compute.Seconds()
		}
	}
	return steps
}
