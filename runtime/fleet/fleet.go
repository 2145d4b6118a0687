// Package fleet owns heartbeats, and the views of the fleet that workers read
// from them. It is part of the engine, and promises no stability: programs use package whorl.
package fleet

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/whorl-mr/whorl/internal/rows"
	"github.com/whorl-mr/whorl/internal/span"
	"github.com/whorl-mr/whorl/internal/storage"
	"github.com/whorl-mr/whorl/runtime/ledger"
)

// Prefixes of the keys in the fleet's partition, which one query reads whole.
const (
	settingKey = "set-"
	workerKey  = "worker-"
)

const (
	// BeatEvery is how often a worker writes its heartbeat.
	BeatEvery = time.Second
	// Lease is how long a heartbeat keeps a worker's tasks and claims its own.
	Lease = 3 * time.Second
)

// Worker is a heartbeat: the lease on the tasks that it lists, and the monitoring of them.
type Worker struct {
	ID       string    `json:"id"`
	Host     string    `json:"host,omitempty"`
	Platform string    `json:"platform,omitempty"`
	Started  time.Time `json:"started,omitzero"`
	Slots    int       `json:"slots"`
	// Busy counts the slots in use.
	Busy int `json:"busy,omitempty"`
	// Cost is the worker's price per hour.
	Cost   float64 `json:"cost,omitempty"`
	Memory int64   `json:"memory,omitempty"`
	Cached int64   `json:"cached,omitempty"`
	// CacheLimit is the part of Memory that Cached may take.
	CacheLimit int64 `json:"cache_limit,omitempty"`
	// Codes gives the code of each job that the worker can run, by the job's name.
	Codes map[string]string `json:"codes,omitempty"`
	// Only restricts the worker to the job with this id.
	Only         string `json:"only,omitempty"`
	AllowShipped bool   `json:"allow_shipped,omitempty"`
	Draining     bool   `json:"draining,omitempty"`
	// Binary is the executable's hash, once a job has asked for one. Hosts says that the worker runs shipped binaries as children.
	Binary string `json:"binary,omitempty"`
	Hosts  bool   `json:"hosts,omitempty"`
	// Sent is when the worker sent the heartbeat, by its own clock.
	Sent time.Time `json:"sent,omitzero"`
	// Completed counts the tasks that the worker has finished.
	Completed int        `json:"completed,omitempty"`
	Jobs      []Activity `json:"jobs,omitempty"`

	// Age is how old the heartbeat was when read, and Dead whether that outlasts its lease.
	Age  time.Duration `json:"age,omitempty"`
	Dead bool          `json:"dead,omitempty"`
}

// Activity is a worker's part in the current stage of one job.
type Activity struct {
	Job   string `json:"job"`
	Stage int    `json:"stage"`
	// Width is the most tasks that the job's recent stages had.
	Width int `json:"width,omitempty"`
	// Taken holds the tasks that are pending, running or done here.
	Taken   span.Set `json:"taken,omitempty"`
	Pending span.Set `json:"pending,omitempty"`
	// Stolen holds those taken from other workers, who then drop them.
	Stolen  span.Set      `json:"stolen,omitempty"`
	Running []RunningTask `json:"running,omitempty"`
	// WantsTasks says that the worker would take more of this stage, and Aside that it leaves all of it to others.
	WantsTasks bool `json:"wants_tasks,omitempty"`
	Aside      bool `json:"aside,omitempty"`
	// Folding says that it is committing or closing, which others then need not do.
	Folding bool `json:"folding,omitempty"`
	// TooSmall says that some step has not fitted the worker's memory.
	TooSmall bool  `json:"too_small,omitempty"`
	Speed    Speed `json:"speed,omitzero"`
	// Unneeded says that the job's deadline or budget has no use for the worker, and WantsWorkers that it would use more.
	Unneeded       bool `json:"unneeded,omitempty"`
	WantsWorkers   bool `json:"wants_workers,omitempty"`
	MissesDeadline bool `json:"misses_deadline,omitempty"`
	// Used is the slot time given to this stage.
	Used time.Duration `json:"used,omitempty"`
}

// Speed is how fast a worker is at a job, in seconds. A figure is 0 until it has been measured.
type Speed struct {
	Steps map[string]StepSpeed `json:"steps,omitempty"`
	// Load is the time to parse a split of mean size.
	Load float64 `json:"load,omitempty"`
	// Delay is how late the worker's commits arrive, beyond the time that its tasks take.
	Delay float64 `json:"delay,omitempty"`
	// Old says that the worker has long had no task to measure.
	Old bool `json:"old,omitempty"`
}

// StepSpeed is the time of a step's task of mean size, and their number: 0 for a step that always has one.
type StepSpeed struct {
	Tasks   int     `json:"tasks,omitempty"`
	Seconds float64 `json:"seconds"`
}

// Total returns the slot-seconds of one run of the step.
func (p StepSpeed) Total() float64 { return float64(p.Tasks) * p.Seconds }

// Done returns the tasks that the worker has finished.
func (a *Activity) Done() span.Set {
	done := a.Taken.Minus(a.Pending)
	for _, r := range a.Running {
		done = done.Minus(span.One(r.Task))
	}
	return done
}

// RunningTask is an attempt in progress.
type RunningTask struct {
	Task     int           `json:"task"`
	Kind     ledger.Kind   `json:"kind,omitempty"`
	Elapsed  time.Duration `json:"elapsed"`
	Progress float64       `json:"progress,omitempty"`
	// Input names what it reads, once it has run for some seconds and if it is the worker's oldest in the stage.
	Input string `json:"input,omitempty"`
}

// Activity returns the worker's part in a job, or nil.
func (w *Worker) Activity(job string) *Activity {
	for i := range w.Jobs {
		if w.Jobs[i].Job == job {
			return &w.Jobs[i]
		}
	}
	return nil
}

// Refusal says why the worker cannot run a job, or is empty if it can.
func (w *Worker) Refusal(job *ledger.Header) string {
	shipped := job.Binary != nil && job.Binary.SHA256 != w.Binary
	switch code, known := w.Codes[job.Name]; {
	case w.Only != "" && w.Only != job.ID:
		return "runs only the job that it was started for"
	case shipped && job.Binary.Platform != w.Platform && w.Only == "":
		return fmt.Sprintf("runs on %s, and the job's binary is for %s", w.Platform, job.Binary.Platform)
	case shipped && w.Hosts:
		return ""
	case shipped && (w.AllowShipped || w.Only != ""):
		return "is another program than the job's binary"
	case shipped:
		return "was started without --allow-shipped"
	case !known:
		return "was built without this job"
	case code != job.Code && job.Binary == nil:
		return "has another version of this job's code"
	case job.Commands && !w.AllowShipped && w.Only == "":
		return "was started without --allow-shipped"
	}
	return ""
}

// View is a snapshot of the fleet. Its slices are sorted by id, and nobody changes them.
type View struct {
	// Now is the store's time when the snapshot was taken.
	Now     time.Time
	Jobs    []ledger.Live
	Workers []*Worker
	// Settings holds the rows that PutSetting wrote, by name.
	Settings map[string][]byte
}

// Job returns a live job, or nil.
func (v *View) Job(id string) *ledger.Live {
	if i, ok := slices.BinarySearchFunc(v.Jobs, id, func(j ledger.Live, id string) int { return strings.Compare(j.ID, id) }); ok {
		return &v.Jobs[i]
	}
	return nil
}

// Worker returns a worker, dead or alive, or nil.
func (v *View) Worker(id string) *Worker {
	if i, ok := slices.BinarySearchFunc(v.Workers, id, func(w *Worker, id string) int { return strings.Compare(w.ID, id) }); ok {
		return v.Workers[i]
	}
	return nil
}

// Period returns the time between heartbeats.
func (v *View) Period() time.Duration { return beatOf(len(v.Workers)) }

// Overdue reports whether a worker has missed a heartbeat. Its tasks are still its own, but nobody waits for it to act.
func (v *View) Overdue(w *Worker) bool { return w.Dead || w.Age > v.Period()*5/4 }

// AnyDead reports whether some worker's lease has run out.
func (v *View) AnyDead() bool {
	return slices.ContainsFunc(v.Workers, func(w *Worker) bool { return w.Dead })
}

// Leads reports whether a worker is the first that is alive and staying, which does the chores that one worker is enough for.
func (v *View) Leads(id string) bool {
	i := slices.IndexFunc(v.Workers, func(w *Worker) bool { return !w.Dead && !w.Draining })
	return i >= 0 && v.Workers[i].ID == id
}

// Able returns the workers that are alive, staying, and can run the job.
func (v *View) Able(job *ledger.Header) []*Worker {
	var able []*Worker
	for _, w := range v.Workers {
		if !w.Dead && !w.Draining && w.Slots > 0 && w.Refusal(job) == "" {
			able = append(able, w)
		}
	}
	return able
}

// Done returns how many tasks of a job's current stage the workers report as finished.
func (v *View) Done(job *ledger.Job) int {
	var done []span.Set
	for _, w := range v.Workers {
		if a := w.Activity(job.ID); a != nil && a.Stage == job.Stage {
			done = append(done, a.Done())
		}
	}
	return span.Union(done).Len()
}

// Read returns a view for display. Having no heartbeat of its own to tell the
// store's time by, it trusts this machine's clock to within a few seconds.
func Read(ctx context.Context, l *ledger.Ledger) (*View, error) {
	view, err := readRows(ctx, l)
	if err != nil {
		return nil, err
	}
	view.age(l.Now(), 2*leaseOf(len(view.Workers)))
	return view, nil
}

// readRows leaves the newest timestamp in Now, and the ages relative to that.
func readRows(ctx context.Context, l *ledger.Ledger) (*View, error) {
	found, err := l.Store.Tables.Query(ctx, ledger.FleetRows, "", "")
	if err != nil {
		return nil, err
	}
	view := &View{Settings: map[string][]byte{}}
	for _, row := range found {
		if row.Modified.After(view.Now) {
			view.Now = row.Modified
		}
	}
	for _, row := range found { // a row that this version cannot read is someone else's business
		switch {
		case strings.HasPrefix(row.Key, ledger.LiveKey):
			var live ledger.Live
			if _, err := rows.Decode(row.Value, &live); err == nil {
				view.Jobs = append(view.Jobs, live)
			}
		case strings.HasPrefix(row.Key, settingKey):
			view.Settings[row.Key[len(settingKey):]] = row.Value
		case strings.HasPrefix(row.Key, workerKey):
			w := &Worker{Age: view.Now.Sub(row.Modified)}
			if _, err := rows.Decode(row.Value, w); err == nil {
				view.Workers = append(view.Workers, w)
			}
		}
	}
	view.Jobs = ledger.LatestListings(view.Jobs)
	return view, nil
}

// age moves the view on to now, and marks the workers whose lease is over.
func (v *View) age(now time.Time, lease time.Duration) {
	passed := max(now.Sub(v.Now), 0)
	v.Now = v.Now.Add(passed)
	for _, w := range v.Workers {
		w.Age += passed
		w.Dead = w.Age > lease
	}
}

// Setting reads a row of fleet-wide configuration, such as the pools. A missing one is storage.ErrNotFound.
func Setting(ctx context.Context, l *ledger.Ledger, name string) (storage.Row, error) {
	return l.Store.Tables.Get(ctx, ledger.FleetRows, settingKey+name)
}

// PutSetting writes such a row, which every worker sees within a heartbeat.
func PutSetting(ctx context.Context, l *ledger.Ledger, name string, value []byte, cond storage.Condition) error {
	_, err := l.Store.Tables.Put(ctx, ledger.FleetRows, settingKey+name, value, cond)
	return err
}
