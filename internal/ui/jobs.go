package ui

import (
	"cmp"
	"net/http"
	"slices"
	"strings"

	"github.com/whorl-mr/whorl/runtime/figures"
	"github.com/whorl-mr/whorl/runtime/fleet"
	"github.com/whorl-mr/whorl/runtime/ledger"
)

const jobsPerPage = 50

type jobsPage struct {
	Store   string               `json:"store"`
	Example string               `json:"example"`
	States  map[ledger.State]int `json:"states"`
	Fleet   fleet.Census         `json:"fleet"`
	Jobs    page[jobRow]         `json:"jobs"`
}

// jobRow is a job's line in the list.
type jobRow struct {
	figures.Brief
	Progress *figures.Progress `json:"progress,omitempty"`
	Tasks    int               `json:"tasks"`
	Cache    figures.Cache     `json:"cache"`
}

// contains reports whether any of the texts holds the search, in any case.
func contains(search string, texts ...string) bool {
	search = strings.ToLower(strings.TrimSpace(search))
	return search == "" || slices.ContainsFunc(texts, func(text string) bool { return strings.Contains(strings.ToLower(text), search) })
}

func (s *source) jobsPage(r *http.Request) (*jobsPage, error) {
	now, err := s.snapshot(r.Context())
	if err != nil {
		return nil, err
	}
	query := r.URL.Query()
	p := &jobsPage{Store: s.db.Store.Name, Example: s.example, States: map[ledger.State]int{}, Fleet: now.view.Census()}
	state := ledger.State(query.Get("state"))
	var found []ledger.Summary
	for _, j := range now.jobs {
		p.States[j.State]++
		if cmp.Or(state, j.State) == j.State && contains(query.Get("q"), j.ID, j.Name, j.Title, j.User, j.Pool) {
			found = append(found, j)
		}
	}
	p.Jobs = pageOf(found, number(query, "offset", 0), jobsPerPage, func(j ledger.Summary) jobRow {
		job := figures.Snapshot{Job: &ledger.Job{Summary: j}, Fleet: now.view}
		if i := slices.IndexFunc(now.live, func(live figures.Snapshot) bool { return live.Job.ID == j.ID }); i >= 0 {
			job = now.live[i]
		}
		used := job.Used()
		return jobRow{job.Brief(), job.Progress(), used.Tasks, figures.CacheOf(used)}
	})
	return p, nil
}
