package figures

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/whorl-mr/whorl/internal/storage"
	"github.com/whorl-mr/whorl/runtime/ledger"
)

// Recovered work writes a row when it begins and none when it succeeds. These outcomes say what became of it.
const (
	Recovered   ledger.Outcome = "recovered"
	Running     ledger.Outcome = "running"
	Interrupted ledger.Outcome = "interrupted" // its worker died too, or the job stopped
)

// maxSummary bounds the characters of an attempt's summary.
const maxSummary = 300

// Attempt is one try at a task that failed, logged something, or took over from a lost worker.
type Attempt struct {
	Stage int    `json:"stage"`
	Step  string `json:"step"`
	// Task is -1 for a merge.
	Task    int            `json:"task"`
	Input   string         `json:"input,omitempty"`
	Worker  string         `json:"worker"`
	Kind    ledger.Kind    `json:"kind,omitempty"`
	Outcome ledger.Outcome `json:"outcome"`
	// Culprit marks the failed attempts at the task that failed the job.
	Failed  bool `json:"failed,omitempty"`
	Culprit bool `json:"culprit,omitempty"`
	// From is the lost worker whose task it took over, if that is known.
	From    string    `json:"from,omitempty"`
	Start   time.Time `json:"start"`
	Seconds float64   `json:"seconds"`
	// Summary is the error, or else the log, as one short line.
	Summary string `json:"summary,omitempty"`
	Error   string `json:"error,omitempty"`
	Log     string `json:"log,omitempty"`
	Stack   string `json:"stack,omitempty"`
}

// ReadAttempts reads all of a job's attempts.
func ReadAttempts(ctx context.Context, db *ledger.Ledger, job *ledger.Job) ([]Attempt, error) {
	rows, err := db.Attempts(ctx, job)
	s := Snapshot{Job: job}
	if err == nil && slices.ContainsFunc(rows, func(a ledger.Attempt) bool { return a.Outcome == ledger.Began }) {
		s, err = Look(ctx, db, job)
	}
	return s.Attempts(rows), err
}

// Attempts explains a job's attempt rows, and sorts them by stage, task and time. Rows must hold all those of each task in it.
func (s Snapshot) Attempts(rows []ledger.Attempt) []Attempt {
	rows = slices.Clone(rows)
	slices.SortStableFunc(rows, func(a, b ledger.Attempt) int {
		return cmp.Or(cmp.Compare(a.Stage, b.Stage), cmp.Compare(a.Task, b.Task), a.Start.Compare(b.Start))
	})
	job, done, attempts := s.Job, s.done(), []Attempt{}
	for len(rows) > 0 {
		n := 1
		for n < len(rows) && rows[n].Stage == rows[0].Stage && rows[n].Task == rows[0].Task {
			n++
		}
		tries := rows[:n]
		rows = rows[n:]
		for i, row := range tries {
			a := attemptOf(row)
			a.Culprit = a.Failed && job.Error != nil && row.Stage == job.Stage && row.Task == job.Error.Task
			switch {
			case row.Outcome != ledger.Began:
			case slices.ContainsFunc(tries, func(end ledger.Attempt) bool { return ends(end, row) }):
				continue
			case slices.ContainsFunc(tries[i+1:], func(later ledger.Attempt) bool { return later.Kind == ledger.Recovered }):
				a.Outcome = Interrupted
			case row.Stage < job.Origin() || done.Has(row.Task):
				a.Outcome = Recovered
			case row.Stage == job.Stage && s.isWorking(row.Worker):
				a.Outcome = Running
			default:
				a.Outcome = Interrupted
			}
			attempts = append(attempts, a)
		}
	}
	return attempts
}

func hasFailed(o ledger.Outcome) bool { return o != ledger.Began && o != ledger.Logged }

// ends reports whether a row tells the end of the attempt that began.
func ends(end, began ledger.Attempt) bool {
	return end.Outcome != ledger.Began && end.Worker == began.Worker && (end.Kind == ledger.Recovered || end.Task == ledger.MergeTask)
}

func (s Snapshot) isWorking(worker string) bool {
	for w := range s.activities {
		if w.ID == worker {
			return !w.Dead
		}
	}
	return false
}

// attemptOf redacts only the input: the ledger has redacted the other texts before storing them.
func attemptOf(row ledger.Attempt) Attempt {
	// A command's own message comes last in its error, so the summary keeps both ends.
	summary := []rune(strings.Join(strings.Fields(cmp.Or(row.Error, row.Log)), " "))
	if len(summary) > maxSummary {
		summary = slices.Concat(summary[:maxSummary/2], []rune(" ... "), summary[len(summary)-maxSummary/2:])
	}
	return Attempt{
		Stage: row.Stage, Step: row.Step, Task: row.Task, Input: storage.Redact(row.Input), Worker: row.Worker, Kind: row.Kind,
		Outcome: row.Outcome, Failed: hasFailed(row.Outcome), From: row.From.Worker,
		Start: row.Start, Seconds: row.Elapsed.Seconds(), Summary: string(summary), Error: row.Error, Log: row.Log, Stack: row.Stack,
	}
}

// Loss is a worker that went away in the middle of a step, and what became of its work.
type Loss struct {
	Worker string `json:"worker"`
	Stage  int    `json:"stage"`
	Step   string `json:"step"`
	// Time is that of its last heartbeat. If it Left in good order, it is when another worker took over.
	Time time.Time `json:"time"`
	Left bool      `json:"left,omitempty"`
	// Tasks counts those that the workers in RecoveredBy took over, a merge included.
	Tasks       int      `json:"tasks"`
	RecoveredBy []string `json:"recovered_by,omitempty"`
	// Text says all that in a sentence.
	Text string `json:"text"`
}

func (d *Digest) noteLoss(loss ledger.Loss, stage int, step string) *Loss {
	i := slices.IndexFunc(d.losses, func(known Loss) bool { return known.Worker == loss.Worker })
	if i < 0 {
		i = len(d.losses)
		d.losses = append(d.losses, Loss{Worker: loss.Worker, Stage: stage, Step: step, Time: loss.At, Left: loss.At.IsZero()})
	}
	return &d.losses[i]
}

// explainLosses adds what the attempts know. A long stage has only those, since dead workers' heartbeats are removed before it closes.
func (d *Digest) explainLosses(s Snapshot, attempts []ledger.Attempt) []Loss {
	if job := s.Job; job.State == ledger.Succeeded && s.Fleet != nil && len(d.steps) > 0 {
		// Idle workers may copy a dead worker's tasks, and end the job, before its lease has run out.
		for _, w := range s.Fleet.Workers {
			a, beat := w.Activity(job.ID), s.Fleet.Now.Add(-w.Age)
			if w.Dead && a != nil && len(a.Running) > 0 && beat.After(job.Submitted) && beat.Add(s.Fleet.Period()).Before(job.Changed) {
				d.noteLoss(ledger.Loss{Worker: w.ID, At: beat}, a.Stage, "")
			}
		}
	}
	type takenTask struct {
		from        string
		stage, task int
	}
	counted := map[takenTask]bool{} // several workers may take over the same task
	for _, a := range attempts {
		if a.Outcome == ledger.Began && a.From.Worker != "" {
			loss := d.noteLoss(a.From, a.Stage, a.Step)
			loss.Time = cmp.Or(loss.Time, a.Start)
			if task := (takenTask{a.From.Worker, a.Stage, a.Task}); !counted[task] {
				counted[task] = true
				loss.Tasks++
			}
			if !slices.Contains(loss.RecoveredBy, a.Worker) {
				loss.RecoveredBy = append(loss.RecoveredBy, a.Worker)
			}
		}
	}
	for i := range d.losses {
		d.losses[i].Text = d.losses[i].text(s.Job)
	}
	slices.SortStableFunc(d.losses, func(a, b Loss) int { return a.Time.Compare(b.Time) })
	return d.losses
}

func (l *Loss) text(job *ledger.Job) string {
	text := "worker " + l.Worker + " was lost"
	if l.Left {
		text = "worker " + l.Worker + " left"
	}
	if l.Step != "" {
		text += " in step " + l.Step
	}
	switch n := len(l.RecoveredBy); {
	case n > 2:
		return fmt.Sprintf("%s; %d workers recovered %s", text, n, Count(l.Tasks, "task"))
	case n > 0:
		return fmt.Sprintf("%s; %s recovered %s", text, strings.Join(l.RecoveredBy, " and "), Count(l.Tasks, "task"))
	case l.Stage < job.Origin():
		return text + "; other workers recovered its work"
	}
	return text
}
