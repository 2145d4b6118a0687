package figures

import (
	"time"

	"github.com/whorl-mr/whorl/runtime/fleet"
)

// Member is what a listing of the fleet says of one worker.
type Member struct {
	ID string `json:"id"`
	// State is idle, busy, draining, or lost once its heartbeat has stopped.
	State    string    `json:"state"`
	Host     string    `json:"host"`
	Platform string    `json:"platform"`
	Started  time.Time `json:"started"`
	// Seconds is how long it has been up. A lost worker's end with its last heartbeat.
	Seconds      float64           `json:"seconds"`
	Slots        int               `json:"slots"`
	Busy         int               `json:"busy"`
	Tasks        int               `json:"tasks"`
	Memory       int64             `json:"memory"`
	CacheLimit   int64             `json:"cache_limit"`
	Cached       int64             `json:"cached"`
	Cost         float64           `json:"cost"`
	AllowShipped bool              `json:"allow_shipped"`
	Only         string            `json:"only,omitempty"`
	Jobs         []string          `json:"jobs"`
	Codes        map[string]string `json:"codes"`
}

// Members lists the workers in a view.
func Members(view *fleet.View) []Member {
	members := []Member{}
	for _, w := range view.Workers {
		m := Member{
			ID: w.ID, State: "idle", Host: w.Host, Platform: w.Platform, Started: w.Started,
			Slots: w.Slots, Busy: w.Busy, Tasks: w.Completed, Memory: w.Memory, CacheLimit: w.CacheLimit, Cached: w.Cached,
			Cost: w.Cost, AllowShipped: w.AllowShipped, Only: w.Only, Jobs: []string{}, Codes: w.Codes,
		}
		for _, activity := range w.Jobs {
			if !activity.Unneeded || len(activity.Running) > 0 {
				m.Jobs = append(m.Jobs, activity.Job)
			}
		}
		up := view.Now.Sub(w.Started)
		switch {
		case w.Dead:
			m.State, up = "lost", up-w.Age
		case w.Draining:
			m.State = "draining"
		case len(m.Jobs) > 0:
			m.State = "busy"
		}
		m.Seconds = max(up, 0).Truncate(time.Second).Seconds()
		members = append(members, m)
	}
	return members
}
