package ui

import (
	"net/http"
	"slices"

	"github.com/whorl-mr/whorl/runtime/fleet"
	"github.com/whorl-mr/whorl/runtime/sched"
)

const (
	workersPerPage = 50
	// jobsPerWorker is how many of a worker's jobs its line names.
	jobsPerWorker = 3
)

type fleetPage struct {
	Fleet   fleet.Census      `json:"fleet"`
	Wanted  int               `json:"wanted"`
	Pools   []sched.PoolState `json:"pools"`
	Workers page[workerRow]   `json:"workers"`
}

type workerRow struct {
	ID         string   `json:"id"`
	Host       string   `json:"host"`
	Platform   string   `json:"platform"`
	State      string   `json:"state"`
	Seconds    float64  `json:"seconds"`
	Slots      int      `json:"slots"`
	Busy       int      `json:"busy"`
	CacheLimit int64    `json:"cache_limit"`
	Cached     int64    `json:"cached"`
	Cost       float64  `json:"cost"`
	Completed  int      `json:"completed"`
	Jobs       []string `json:"jobs"`
}

func stateOf(w *fleet.Worker) string {
	switch {
	case w.Dead:
		return "lost"
	case w.Draining:
		return "draining"
	case len(w.Jobs) == 0:
		return "idle"
	}
	return "working"
}

func (s *source) fleetPage(r *http.Request) (*fleetPage, error) {
	view, err := s.fleet(r.Context())
	if err != nil {
		return nil, err
	}
	query := r.URL.Query()
	found := slices.DeleteFunc(slices.Clone(view.Workers), func(w *fleet.Worker) bool {
		return !contains(query.Get("q"), w.ID, w.Host, w.Platform, stateOf(w))
	})
	p := &fleetPage{Fleet: view.Census(), Wanted: sched.Demand(view), Pools: sched.NewDivision(view, sched.ConfigOf(view)).Pools}
	p.Workers = pageOf(found, number(query, "offset", 0), workersPerPage, func(w *fleet.Worker) workerRow {
		return workerRow{
			ID: w.ID, Host: w.Host, Platform: w.Platform, State: stateOf(w), Seconds: max(view.Now.Sub(w.Started)-w.Age, 0).Seconds(),
			Slots: w.Slots, Busy: w.Busy, CacheLimit: w.CacheLimit, Cached: w.Cached, Cost: w.Cost, Completed: w.Completed,
			Jobs: pageOf(w.Jobs, 0, jobsPerWorker, func(a fleet.Activity) string { return a.Job }).Rows,
		}
	})
	return p, nil
}
