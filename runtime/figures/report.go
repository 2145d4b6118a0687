package figures

import (
	"cmp"
	"context"
	"encoding/json"
	"maps"
	"slices"
	"time"

	"github.com/whorl-mr/whorl/internal/storage"
	"github.com/whorl-mr/whorl/runtime/ledger"
	"github.com/whorl-mr/whorl/runtime/sched"
)

// Report is all that is known of a job: its --json, and what status and the dashboard show.
type Report struct {
	Brief
	// Progress, Straggler and HeldBack are for a job that has not ended.
	Progress         *Progress  `json:"progress,omitempty"`
	Straggler        *Straggler `json:"straggler,omitempty"`
	HeldBack         string     `json:"held_back,omitempty"`
	IterationSeconds []float64  `json:"iteration_seconds"`
	Requests         Requests   `json:"requests"`
	Cache            Cache      `json:"cache"`
	// Workers is sorted by id.
	Workers  []Worker         `json:"workers"`
	Steps    []Step           `json:"steps"`
	Losses   []Loss           `json:"losses,omitempty"`
	Counters map[string]int64 `json:"counters,omitempty"`
	// Metrics holds what the latest merge with any figures reported, such as k-means' final inertia.
	Metrics map[string]float64 `json:"metrics,omitempty"`
	Notes   []string           `json:"notes,omitempty"`
	// Overview is what the job gave to Summarize.
	Overview string `json:"overview,omitempty"`
	// Delivered says that the result's files were handed over, and are no longer stored.
	Delivered bool `json:"delivered,omitempty"`
	// Result is the value that the job returned. Only Read fills it in.
	Result json.RawMessage `json:"result"`
}

// MedianIteration returns the median of IterationSeconds, or 0.
func (r *Report) MedianIteration() float64 {
	if len(r.IterationSeconds) == 0 {
		return 0
	}
	return slices.Sorted(slices.Values(r.IterationSeconds))[len(r.IterationSeconds)/2]
}

// Busiest returns the workers, those with the most tasks first.
func (r *Report) Busiest() []Worker {
	return slices.SortedStableFunc(slices.Values(r.Workers), func(a, b Worker) int { return cmp.Compare(b.Tasks, a.Tasks) })
}

// Requests counts requests to the storage.
type Requests struct {
	Blob  int64 `json:"blob"`
	Table int64 `json:"table"`
	Queue int64 `json:"queue"`
}

// Cache counts reads of splits. Hits are in memory; DiskHits found the parsed split on the worker's disk.
type Cache struct {
	Hits     int `json:"hits"`
	DiskHits int `json:"disk_hits"`
	Misses   int `json:"misses"`
}

// CacheOf returns the reads among some totals.
func CacheOf(used ledger.Totals) Cache { return Cache{used.Hits, used.DiskHits, used.Misses} }

// Worker is what one worker did for a job.
type Worker struct {
	ID    string `json:"id"`
	Tasks int    `json:"tasks"`
	// Used has the detail.
	Used ledger.Totals `json:"-"`
}

// Read reads a job's report. It returns as much as it could read, also beside an error.
func Read(ctx context.Context, db *ledger.Ledger, job *ledger.Job) (*Report, error) {
	s, lookErr := Look(ctx, db, job)
	records, historyErr := db.History(ctx, job, 0)
	attempts, err := db.Attempts(ctx, job)
	err = cmp.Or(lookErr, historyErr, err)
	var d Digest
	for i := range records {
		d.Add(&records[i], attempts)
	}
	r := d.Report(s, attempts)
	if err == nil && job.State == ledger.Succeeded {
		r.Result, err = db.Output(ctx, job, ledger.ResultVar)
	}
	if len(r.Result) == 0 {
		r.Result = nil
	}
	return r, err
}

// Digest adds up a job's closed stages. It grows by a number for each iteration and an entry for each worker.
// The zero value is empty.
type Digest struct {
	steps      []Step
	iterations []float64
	workers    map[string]ledger.Totals
	losses     []Loss
	// next is the stage after the last that has closed, and end is when that one did.
	next int
	end  time.Time
}

// Next returns the first stage that has not been added.
func (d *Digest) Next() int { return d.next }

// Add adds the next closed stage, given the job's attempt rows, and returns where its time went.
func (d *Digest) Add(r *ledger.Record, attempts []ledger.Attempt) Phases {
	spent := d.phases(r, attempts)
	d.add(r, r.Tasks, spent)
	d.next, d.end = r.Stage+1, r.Start.Add(r.Wall)
	for len(d.iterations) < r.Iteration {
		d.iterations = append(d.iterations, 0)
	}
	if r.Iteration > 0 {
		d.iterations[r.Iteration-1] += r.Elapsed().Seconds()
	}
	return spent
}

// phases divides the time of the next stage. If that was resumed, its first attempts bear earlier numbers.
func (d *Digest) phases(r *ledger.Record, attempts []ledger.Attempt) Phases {
	var own []ledger.Attempt
	for i := range attempts {
		if a := &attempts[i]; a.Stage >= d.next && a.Stage <= r.Stage && a.Outcome != ledger.Logged {
			own = append(own, *a)
		}
	}
	return phasesOf(r, own)
}

func (d *Digest) add(r *ledger.Record, done int, spent Phases) *Step {
	if d.workers == nil {
		d.workers = map[string]ledger.Totals{}
	}
	for _, w := range r.Work {
		total := d.workers[w.Worker]
		total.Add(w.Totals)
		d.workers[w.Worker] = total
	}
	for _, loss := range r.Losses {
		d.noteLoss(loss, r.Stage, r.Step)
	}
	i := slices.IndexFunc(d.steps, func(s Step) bool { return s.Step == r.Step })
	if i < 0 {
		i, d.steps = len(d.steps), append(d.steps, Step{Step: r.Step})
	}
	d.steps[i].add(r, done, spent)
	return &d.steps[i]
}

// Open returns the record so far of the stage that the job is in or has stopped in, or nil.
// The attempts that the job's end cut short are one entry of its Work, which names no worker.
func (d *Digest) Open(s Snapshot) *ledger.Record {
	job, committed := s.Job, s.committed()
	if !hasOpenStage(job) {
		return nil
	}
	r := &ledger.Record{
		Stage: job.Stage, Step: job.Step, Start: job.Changed, Wall: max(s.Now.Sub(job.Changed), 0), Earlier: job.Spent,
		Tasks: job.Tasks, Stats: committed.Stats, Work: slices.Concat(committed.Work, s.uncommitted()), Losses: s.Fleet.Losses(job),
	}
	if job.Rounds > 0 {
		r.Iteration = job.Iterations + 1
	}
	if job.State.Ended() {
		// Rows of format 1 do not say how long the stage had run.
		r.Wall, r.Earlier = cmp.Or(job.Spent, max(job.Changed.Sub(cmp.Or(d.end, job.Submitted)), 0)), 0
		r.Start, r.Work = job.Changed.Add(-r.Wall), append(r.Work, job.CutShort)
	}
	return r
}

// Report completes the digest with the job's present state and its attempt rows. It leaves the digest as it is.
func (d *Digest) Report(s Snapshot, attempts []ledger.Attempt) *Report {
	job, used := s.Job, s.Used()
	all := Digest{steps: append([]Step{}, d.steps...), workers: maps.Clone(d.workers), losses: slices.Clone(d.losses)}
	if open := d.Open(s); open != nil {
		all.add(open, s.done().Len(), d.phases(open, attempts)).Open = true
	}
	r := &Report{
		Brief: s.Brief(), Progress: s.Progress(), Straggler: s.Straggler(), HeldBack: s.HeldBack(),
		IterationSeconds: make([]float64, job.Iterations),
		Requests:         Requests{used.Usage.Blob, used.Usage.Table, used.Usage.Queue},
		Cache:            CacheOf(used),
		Workers:          []Worker{}, Steps: all.steps, Losses: all.explainLosses(s, attempts),
		Counters: maps.Clone(job.Counters), Metrics: maps.Clone(job.Metrics), Notes: s.Notes(), Overview: job.Overview, Delivered: job.Delivered,
	}
	copy(r.IterationSeconds, d.iterations)
	delete(all.workers, cutShort)
	for _, id := range slices.Sorted(maps.Keys(all.workers)) {
		r.Workers = append(r.Workers, Worker{id, all.workers[id].Tasks, all.workers[id]})
	}
	return r
}

// Notes returns what the job and its workers have to tell the user.
func (s Snapshot) Notes() (notes []string) {
	for _, note := range sched.Notes(s.Fleet, s.Job) {
		notes = append(notes, storage.Redact(note))
	}
	return notes
}
