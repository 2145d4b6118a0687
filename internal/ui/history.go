package ui

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"github.com/whorl-mr/whorl/runtime/figures"
	"github.com/whorl-mr/whorl/runtime/ledger"
)

const (
	// maxPoints bounds a chart; beyond it a point is the mean of several iterations.
	maxPoints = 160
	// readWork is about how many workers' entries one read of the history fetches.
	readWork = 10_000
	// catchUpFor is how long one request reads a long history before it answers with what there is.
	catchUpFor = time.Second
)

// history holds a job's closed stages, and never reads one twice. It grows by a point for each iteration.
type history struct {
	nonce  string
	plan   []ledger.PlanStep
	digest figures.Digest
	// asked is the stage before which the table has been read.
	asked int
	// widest is the most workers in one stage.
	widest     int
	iterations []point
}

// jobState is a job at one moment, as its pages need it. Nobody changes it.
type jobState struct {
	figures.Snapshot
	report *figures.Report
	// attempts lists failures first, and then the newest. They keep only the summary of their texts.
	attempts []figures.Attempt
	// open is the stage that the job is in or has stopped in, if any.
	open    *ledger.Record
	plan    []ledger.PlanStep
	points  []point
	widest  int
	partial bool
}

// followed is a job that somebody has looked at. The turn of state guards history.
type followed struct {
	state   *reading[*jobState]
	history history
}

func (s *source) job(ctx context.Context, id string) (*jobState, error) {
	f := &followed{state: newReading[*jobState]()}
	s.followed.ContainsOrAdd(id, f)
	if known, ok := s.followed.Get(id); ok {
		f = known
	}
	return f.state.get(ctx, func(ctx context.Context) (*jobState, error) { return s.readJob(ctx, id, &f.history) })
}

func (s *source) readJob(ctx context.Context, id string, h *history) (*jobState, error) {
	view, err := s.fleet(ctx)
	if err != nil {
		return nil, err
	}
	job, err := s.db.Job(ctx, id)
	if err != nil {
		return nil, err
	}
	if h.nonce != job.Nonce { // the job is new here, or has taken the id of a removed one
		spec, err := s.db.Spec(ctx, id)
		if err != nil {
			return nil, err
		}
		*h = history{nonce: job.Nonce, plan: spec.Plan}
	}
	committed, err := figures.ReadCommitted(ctx, s.db, job)
	if err != nil {
		return nil, err
	}
	rows, err := s.db.Attempts(ctx, job)
	if err != nil {
		return nil, err
	}
	if err := h.catchUp(ctx, s.db, job, rows); err != nil {
		return nil, err
	}

	now := figures.Snapshot{Job: job, Fleet: view, Committed: committed, Now: s.db.Now()}
	attempts := now.Attempts(rows)
	for i := range attempts {
		attempts[i].Error, attempts[i].Log, attempts[i].Stack = "", "", ""
	}
	slices.SortStableFunc(attempts, func(a, b figures.Attempt) int { return cmp.Or(trueFirst(a.Failed, b.Failed), b.Start.Compare(a.Start)) })
	return &jobState{
		Snapshot: now, report: h.digest.Report(now, rows), attempts: attempts, open: h.digest.Open(now),
		plan: h.plan, points: h.chart(), widest: h.widest, partial: h.asked < job.Stage,
	}, nil
}

// point is one iteration, or those from First to Last.
type point struct {
	First int `json:"first"`
	Last  int `json:"last"`
	// Stage is where it begins.
	Stage int `json:"stage"`
	figures.Phases
	figures.Cache
	// Metrics are those of Last.
	Metrics map[string]float64 `json:"metrics,omitempty"`
}

func (p *point) add(spent figures.Phases, weight float64, reads figures.Cache) {
	p.Add(spent, weight)
	p.Hits, p.DiskHits, p.Misses = p.Hits+reads.Hits, p.DiskHits+reads.DiskHits, p.Misses+reads.Misses
}

// recordsPerRow is the most stages that share a row of the history table, which is keyed by the last of them.
const recordsPerRow = 24

// records returns the stages from the given one on that lie in rows before the stage upTo, or in the job row.
func records(ctx context.Context, db *ledger.Ledger, job *ledger.Job, from, upTo int) ([]ledger.Record, error) {
	if upTo < job.Stage {
		earlier := *job
		earlier.Stage = upTo
		job = &earlier
	}
	if from >= job.Stage {
		return nil, nil
	}
	return db.History(ctx, job, from)
}

// catchUp digests the stages that have closed since the last call.
func (h *history) catchUp(ctx context.Context, db *ledger.Ledger, job *ledger.Job, attempts []ledger.Attempt) error {
	for began := time.Now(); h.asked < job.Stage && time.Since(began) < catchUpFor; {
		stride := recordsPerRow
		if h.widest > 0 {
			stride = max(min(readWork/h.widest, 2*h.asked), 1)
		}
		upTo := min(h.asked+stride, job.Stage)
		read, err := records(ctx, db, job, h.digest.Next(), upTo)
		if err != nil {
			return err
		}
		for i := range read {
			h.add(&read[i], h.digest.Add(&read[i], attempts))
		}
		h.asked = upTo
	}
	return nil
}

func (h *history) add(r *ledger.Record, spent figures.Phases) {
	h.widest = max(h.widest, len(r.Work))
	if r.Iteration == 0 {
		return
	}
	for len(h.iterations) < r.Iteration {
		n := len(h.iterations) + 1
		h.iterations = append(h.iterations, point{First: n, Last: n, Stage: r.Stage})
	}
	p := &h.iterations[r.Iteration-1] // an earlier one, if lost data is being recomputed
	var used ledger.Totals
	for _, w := range r.Work {
		used.Add(w.Totals)
	}
	p.add(spent, 1, figures.CacheOf(used))
	if p.Metrics == nil {
		p.Metrics = r.Metrics
	} else {
		maps.Copy(p.Metrics, r.Metrics)
	}
}

// chart returns at most maxPoints points. The first iteration, which loads the data, always has its own.
func (h *history) chart() []point {
	points := []point{}
	size := max((len(h.iterations)+maxPoints-3)/(maxPoints-1), 1)
	for from, to := 0, 1; from < len(h.iterations); from, to = to, min(to+size, len(h.iterations)) {
		group := h.iterations[from:to]
		p := point{First: from + 1, Last: to, Stage: group[0].Stage, Metrics: maps.Clone(group[len(group)-1].Metrics)}
		for _, it := range group {
			p.add(it.Phases, 1/float64(len(group)), it.Cache)
		}
		points = append(points, p)
	}
	return points
}
