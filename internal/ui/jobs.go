package ui

import (
	"cmp"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/whorl-mr/whorl/internal/storage"
	"github.com/whorl-mr/whorl/runtime/fleet"
	"github.com/whorl-mr/whorl/runtime/ledger"
	"github.com/whorl-mr/whorl/runtime/sched"
)

const jobsPerPage = 50

type jobsPage struct {
	States map[ledger.State]int `json:"states"`
	Fleet  fleet.Census         `json:"fleet"`
	Jobs   page[jobRow]         `json:"jobs"`
}

// jobRow is a job's line in the list, and the head of its own page. Like all times sent, Seconds is in seconds.
type jobRow struct {
	ID         string       `json:"id"`
	Name       string       `json:"name"`
	Title      string       `json:"title"`
	User       string       `json:"user"`
	Pool       string       `json:"pool"`
	State      ledger.State `json:"state"`
	Submitted  time.Time    `json:"submitted"`
	Seconds    float64      `json:"seconds"`
	InputBytes int64        `json:"inputBytes"`
	Iterations int          `json:"iterations"`
	Totals     totals       `json:"totals"`
	Cost       ledger.Bill  `json:"cost"`
	Error      string       `json:"error,omitempty"`
	Progress   *progress    `json:"progress,omitempty"`
}

// progress is where a live job stands.
type progress struct {
	Step   string `json:"step"`
	Done   int    `json:"done"`
	Tasks  int    `json:"tasks"`
	Rounds int    `json:"rounds"`
}

type totals struct {
	Tasks    int     `json:"tasks"`
	Hits     int     `json:"hits"`
	DiskHits int     `json:"diskHits"`
	Misses   int     `json:"misses"`
	Load     float64 `json:"load"`
	Compute  float64 `json:"compute"`
	Blob     int64   `json:"blob"`
	Table    int64   `json:"table"`
	Queue    int64   `json:"queue"`
	Read     int64   `json:"read"`
	Written  int64   `json:"written"`
}

func totalsOf(t ledger.Totals) totals {
	return totals{
		Tasks: t.Tasks, Hits: t.Hits, DiskHits: t.DiskHits, Misses: t.Misses, Load: t.Load.Seconds(), Compute: t.Compute.Seconds(),
		Blob: t.Usage.Blob, Table: t.Usage.Table, Queue: t.Usage.Queue, Read: t.Usage.BytesRead, Written: t.Usage.BytesWritten,
	}
}

// rowOf describes a job; live is its row if that has been read.
func rowOf(j ledger.Summary, live *ledger.Job, view *fleet.View) jobRow {
	row := jobRow{
		ID: j.ID, Name: j.Name, Title: storage.Redact(j.Title), User: j.User, Pool: j.Pool, State: j.State, Submitted: j.Submitted,
		InputBytes: j.InputBytes, Iterations: j.Iterations, Totals: totalsOf(j.Totals), Cost: j.Totals.Bill(sched.ConfigOf(view).Rates),
	}
	end := j.Changed
	if live != nil && !j.State.Ended() {
		row.Progress = &progress{Step: live.Step, Done: view.Done(live), Tasks: live.Tasks, Rounds: live.Rounds}
		end = later(end, view.Now)
	}
	row.Seconds = max(end.Sub(j.Submitted), 0).Seconds()
	if j.Error != nil {
		row.Error = storage.Redact(j.Error.Message)
	}
	return row
}

func later(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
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
	p := &jobsPage{States: map[ledger.State]int{}, Fleet: now.view.Census()}
	state := ledger.State(query.Get("state"))
	var found []ledger.Summary
	for _, j := range now.jobs {
		p.States[j.State]++
		if cmp.Or(state, j.State) == j.State && contains(query.Get("q"), j.ID, j.Name, j.Title, j.User, j.Pool) {
			found = append(found, j)
		}
	}
	p.Jobs = pageOf(found, number(query, "offset", 0), jobsPerPage, func(j ledger.Summary) jobRow {
		var live *ledger.Job
		if i := slices.IndexFunc(now.live, func(live *ledger.Job) bool { return live.ID == j.ID }); i >= 0 {
			live = now.live[i]
		}
		return rowOf(j, live, now.view)
	})
	return p, nil
}
