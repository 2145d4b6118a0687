package ledger

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/whorl-mr/whorl/internal/rows"
	"github.com/whorl-mr/whorl/internal/storage"
)

// MergeTask stands for the task's number where the work is a stage's merge.
const MergeTask = -1

// Outcome is what an attempt's row reports.
type Outcome string

// The outcomes.
const (
	// Began is written before recovered work starts. If its worker dies too, the work is suspect.
	Began Outcome = "began"
	// Logged is a success that had something to say.
	Logged Outcome = "succeeded"
	// Erred is an error or a panic; TimedOut an attempt past --task-timeout.
	Erred    Outcome = "failed"
	TimedOut Outcome = "timed out"
	// Died is the end of a child process, seen by its parent.
	Died Outcome = "died"
	// Crashed is the end of a shipped program, which may have run many tasks.
	Crashed Outcome = "crashed"
)

// Attempt is a row about one try at a task. Quiet first tries that succeed have none.
type Attempt struct {
	Stage   int     `json:"stage"`
	Step    string  `json:"step"`
	Task    int     `json:"task"`
	Input   string  `json:"input,omitempty"`
	Worker  string  `json:"worker"`
	Kind    Kind    `json:"kind,omitempty"`
	Outcome Outcome `json:"outcome"`
	// From is the worker from which recovered work was taken over, if that is known.
	From    Loss          `json:"from,omitzero"`
	Start   time.Time     `json:"start"`
	Elapsed time.Duration `json:"elapsed,omitempty"`
	Error   string        `json:"error,omitempty"`
	Stack   string        `json:"stack,omitempty"`
	Log     string        `json:"log,omitempty"`
	// Used is the slot time of an attempt that failed, at its worker's price.
	Used Totals `json:"used,omitzero"`
	// Permanent and Lost carry the error's marks.
	Permanent bool   `json:"permanent,omitempty"`
	Lost      string `json:"lost,omitempty"`
	// Disk says that the worker's own disk was the cause.
	Disk bool `json:"disk,omitempty"`
	// Needs, if set, is the memory that the work needs, which this worker lacks. Such an attempt has no row.
	Needs int64 `json:"-"`
}

// maxText bounds each text of an attempt's row.
const maxText = 32 << 10

// Failure returns what a job that fails of this attempt says.
func (a *Attempt) Failure(tries int) *Failure {
	f := &Failure{Step: a.Step, Task: a.Task, Permanent: a.Permanent, Message: clip(a.Error, maxText/8)}
	if a.Permanent { // it names its own cause
		return f
	}
	what := fmt.Sprintf("task %d of step %q", a.Task, a.Step)
	if a.Task == MergeTask {
		what = fmt.Sprintf("the merge of step %q", a.Step)
	}
	if a.Input != "" {
		what += " (" + a.Input + ")"
	}
	f.Message = fmt.Sprintf("%s failed after %d attempts: %s", what, tries, f.Message)
	return f
}

// clip keeps both ends of a long text, and no secret.
func clip(text string, limit int) string {
	text = storage.Redact(text)
	if len(text) > limit {
		text = text[:limit/2] + "\n[...]\n" + text[len(text)-limit/2:]
	}
	return strings.ToValidUTF8(text, "\uFFFD")
}

// RecordAttempt stores an attempt's row.
func (l *Ledger) RecordAttempt(ctx context.Context, job *Job, a Attempt) error {
	a.Error, a.Stack, a.Log = clip(a.Error, maxText), clip(a.Stack, maxText), clip(a.Log, maxText)
	name := rows.Token()
	if a.Outcome == Began {
		name = a.Worker
	}
	return rows.Put(ctx, l.Store.Tables, job.attemptRows(), attemptKey(a.Stage, a.Task)+"-"+name, a, storage.Condition{})
}

// Retract removes the row by which a worker Began a task of the current stage.
func (l *Ledger) Retract(ctx context.Context, job *Job, task int, worker string) error {
	return l.Store.Tables.Delete(ctx, job.attemptRows(), attemptKey(job.Stage, task)+"-"+worker)
}

func attemptKey(stage, task int) string { return fmt.Sprintf("%s-%010d", StageKey(stage), task+1) }

// Attempts returns all of a job's attempt rows, by stage and task.
func (l *Ledger) Attempts(ctx context.Context, job *Job) ([]Attempt, error) {
	return rows.Query[Attempt](ctx, l.Store.Tables, job.attemptRows(), "", "")
}

// AttemptsAt returns the rows of the current stage's tasks from lo up to, but without, hi.
func (l *Ledger) AttemptsAt(ctx context.Context, job *Job, lo, hi int) ([]Attempt, error) {
	return rows.Query[Attempt](ctx, l.Store.Tables, job.attemptRows(), attemptKey(job.Stage, lo), attemptKey(job.Stage, hi))
}
