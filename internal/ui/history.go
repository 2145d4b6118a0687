package ui

import (
	"context"
	"maps"
	"slices"
	"time"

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

// history is the digest of a job's closed stages. It grows by a point for each
// iteration and an entry for each worker, and never reads a stage twice.
type history struct {
	attempts *reading[[]attemptRow]

	turn turn // guards the rest
	// next is the first stage not digested, and asked the stage before which the table has been read.
	next, asked int
	// widest is the most workers in one stage.
	widest     int
	iterations []point
	steps      []stepRow
	workers    map[string]*ledger.Totals
}

// phases divides wall time.
type phases struct {
	Load         float64 `json:"load"`
	Compute      float64 `json:"compute"`
	Coordination float64 `json:"coordination"`
}

func (p *phases) add(o phases, weight float64) {
	p.Load += o.Load * weight
	p.Compute += o.Compute * weight
	p.Coordination += o.Coordination * weight
}

// phasesOf divides a stage's wall time as its busiest worker spent it, with the
// merge as computing. The rest is coordination: queues, commits, polls and waiting for slots.
func phasesOf(r *ledger.Record) phases {
	var p phases
	for _, w := range r.Work {
		lanes := float64(max(min(w.Slots, w.Tasks), 1))
		if load, compute := w.Load.Seconds()/lanes, w.Compute.Seconds()/lanes; load+compute > p.Load+p.Compute {
			p = phases{Load: load, Compute: compute}
		}
	}
	p.Compute += r.Merge.Seconds()
	wall, busy := r.Wall.Seconds(), p.Load+p.Compute
	if busy > wall { // the two are read from different machines' clocks
		return phases{Load: p.Load * wall / busy, Compute: p.Compute * wall / busy}
	}
	p.Coordination = wall - busy
	return p
}

// point is one iteration, or those from First to Last.
type point struct {
	First int `json:"first"`
	Last  int `json:"last"`
	// Stage is where it begins.
	Stage int `json:"stage"`
	phases
	Hits     int `json:"hits"`
	DiskHits int `json:"diskHits"`
	Misses   int `json:"misses"`
	// Metrics are those of Last.
	Metrics map[string]float64 `json:"metrics,omitempty"`
}

// stepRow sums up all stages of one step.
type stepRow struct {
	Name   string `json:"name"`
	Stages int    `json:"stages"`
	Tasks  int    `json:"tasks"`
	phases
}

func (s *source) historyOf(job *ledger.Job) *history {
	fresh := &history{attempts: newReading[[]attemptRow](), turn: make(turn, 1), workers: map[string]*ledger.Totals{}}
	s.histories.ContainsOrAdd(job.Nonce, fresh)
	if h, ok := s.histories.Get(job.Nonce); ok {
		return h
	}
	return fresh
}

// recordsPerRow is the most stages that share a row of the history table, which is keyed by the last of them.
const recordsPerRow = 24

// records returns the stages from the given one on that lie in rows before the stage upTo.
func records(ctx context.Context, db *ledger.Ledger, job *ledger.Job, from, upTo int) ([]ledger.Record, error) {
	if upTo < job.Stage {
		earlier := *job
		earlier.Stage, earlier.Recent = upTo, nil
		job = &earlier
	}
	if from >= job.Stage {
		return nil, nil
	}
	return db.History(ctx, job, from)
}

// catchUp digests the stages that have closed since the last call. The caller has the turn.
func (h *history) catchUp(ctx context.Context, db *ledger.Ledger, job *ledger.Job) error {
	for began := time.Now(); h.asked < job.Stage && time.Since(began) < catchUpFor; {
		stride := recordsPerRow
		if h.widest > 0 {
			stride = max(min(readWork/h.widest, 2*h.asked), 1)
		}
		upTo := min(h.asked+stride, job.Stage)
		read, err := records(ctx, db, job, h.next, upTo)
		if err != nil {
			return err
		}
		for i := range read {
			h.digest(&read[i])
		}
		h.asked = upTo
	}
	return nil
}

func (h *history) digest(r *ledger.Record) {
	h.next, h.widest = r.Stage+1, max(h.widest, len(r.Work))
	var sum ledger.Totals
	for _, w := range r.Work {
		if h.workers[w.Worker] == nil {
			h.workers[w.Worker] = &ledger.Totals{}
		}
		h.workers[w.Worker].Add(w.Totals)
		sum.Add(w.Totals)
	}
	spent := phasesOf(r)

	i := slices.IndexFunc(h.steps, func(s stepRow) bool { return s.Name == r.Step })
	if i < 0 {
		i, h.steps = len(h.steps), append(h.steps, stepRow{Name: r.Step})
	}
	h.steps[i].Stages++
	h.steps[i].Tasks += r.Tasks
	h.steps[i].add(spent, 1)

	if r.Iteration == 0 {
		return
	}
	for len(h.iterations) < r.Iteration {
		n := len(h.iterations) + 1
		h.iterations = append(h.iterations, point{First: n, Last: n, Stage: r.Stage})
	}
	p := &h.iterations[r.Iteration-1] // an earlier one, if lost data is being recomputed
	p.add(spent, 1)
	p.Hits, p.DiskHits, p.Misses = p.Hits+sum.Hits, p.DiskHits+sum.DiskHits, p.Misses+sum.Misses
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
			p.add(it.phases, 1/float64(len(group)))
			p.Hits, p.DiskHits, p.Misses = p.Hits+it.Hits, p.DiskHits+it.DiskHits, p.Misses+it.Misses
		}
		points = append(points, p)
	}
	return points
}
