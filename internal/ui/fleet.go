package ui

import (
	"net/http"
	"slices"

	"github.com/whorl-mr/whorl/runtime/figures"
	"github.com/whorl-mr/whorl/runtime/fleet"
	"github.com/whorl-mr/whorl/runtime/sched"
)

const (
	workersPerPage = 50
	// jobsPerWorker is how many of a worker's jobs its line names.
	jobsPerWorker = 3
)

type fleetPage struct {
	Fleet   fleet.Census         `json:"fleet"`
	Wanted  int                  `json:"wanted"`
	Pools   []sched.PoolState    `json:"pools"`
	Workers page[figures.Member] `json:"workers"`
}

func (s *source) fleetPage(r *http.Request) (*fleetPage, error) {
	view, err := s.fleet(r.Context())
	if err != nil {
		return nil, err
	}
	query := r.URL.Query()
	found := slices.DeleteFunc(figures.Members(view), func(w figures.Member) bool {
		return !contains(query.Get("q"), w.ID, w.Host, w.Platform, w.State)
	})
	p := &fleetPage{Fleet: view.Census(), Wanted: sched.Demand(view), Pools: sched.NewDivision(view, sched.ConfigOf(view)).Pools}
	p.Workers = pageOf(found, number(query, "offset", 0), workersPerPage, func(w figures.Member) figures.Member {
		w.Jobs, w.Codes = w.Jobs[:min(len(w.Jobs), jobsPerWorker)], nil
		return w
	})
	return p, nil
}
