package ledger

import (
	"context"
	"errors"
	"fmt"
	"strconv"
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
	Stage   int           `json:"stage"`
	Step    string        `json:"step"`
	Task    int           `json:"task"`
	Input   string        `json:"input,omitempty"`
	Worker  string        `json:"worker"`
	Kind    Kind          `json:"kind,omitempty"`
	Outcome Outcome       `json:"outcome"`
	Start   time.Time     `json:"start"`
	Elapsed time.Duration `json:"elapsed,omitempty"`
	Error   string        `json:"error,omitempty"`
	Stack   string        `json:"stack,omitempty"`
	Log     string        `json:"log,omitempty"`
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
	if text = storage.Redact(text); len(text) > limit {
		text = text[:limit/2] + "\n[...]\n" + text[len(text)-limit/2:]
	}
	return strings.ToValidUTF8(text, "\uFFFD")
}

// Note stores an attempt's row.
func (l *Ledger) Note(ctx context.Context, job *Job, a Attempt) error {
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

// maxRewinds bounds how often one job recomputes lost data.
const maxRewinds = 8

// Rewind recomputes a lost blob. It takes the job back to the stage that wrote
// the blob, or to its beginning where that stage's state is gone.
func (l *Ledger) Rewind(ctx context.Context, job *Job, a *Attempt) (*Job, error) {
	stage, kind, ours := parseBlob(job.ID, a.Lost)
	if !ours || job.Rewinds >= maxRewinds {
		f := a.Failure(0)
		f.Message = fmt.Sprintf("%s; it cannot be recomputed (tried %d times)", a.Error, job.Rewinds)
		return l.End(ctx, job, Failed, f)
	}
	next := job.Successor(l.Now())
	next.Rewinds++
	next.Claims = nil
	if stage != job.Stage {
		next.start()
	}
	if stage != job.Stage && kind == "t" {
		row, err := l.Store.Tables.Get(ctx, jobRows(job.ID), markKey+StageKey(stage))
		if err != nil && !errors.Is(err, storage.ErrNotFound) {
			return nil, err
		}
		if mark, err := decodeJob(row); err == nil && mark.Nonce == job.Nonce {
			next.Position, next.Shape, next.Iterations = mark.Position, mark.Shape, mark.Iterations
		}
	}
	next.AddNote(fmt.Sprintf("an intermediate blob was lost; recomputing from step %q", next.Step))
	if err := l.Swap(ctx, job, next); err != nil {
		return nil, err
	}
	return next, l.Enqueue(ctx, next, 1)
}

// Restart sends a job back to its beginning, and tells its user why.
func (l *Ledger) Restart(ctx context.Context, job *Job, why string) error {
	next := job.Successor(l.Now())
	next.start()
	next.Claims = nil
	next.AddNote(why)
	if err := l.Swap(ctx, job, next); err != nil {
		return err
	}
	return l.Enqueue(ctx, next, 1)
}

// Mark stores the state from which a stage that wrote lasting blobs can run again.
func (l *Ledger) Mark(ctx context.Context, job *Job) error {
	row, err := encodeJob(&Job{Nonce: job.Nonce, Position: job.Position, Shape: job.Shape, Summary: Summary{Iterations: job.Iterations}})
	if err == nil {
		_, err = l.Store.Tables.Put(ctx, jobRows(job.ID), markKey+StageKey(job.Stage), row, storage.Condition{})
	}
	return err
}

// parseBlob takes apart a name that StageBlob made.
func parseBlob(id, blob string) (stage int, kind string, ok bool) {
	rest, ours := strings.CutPrefix(blob, JobPrefix(id))
	parts := strings.Split(rest, "-")
	if !ours || len(parts) != 3 || len(parts[0]) != len(StageKey(0)) {
		return 0, "", false
	}
	stage, err := strconv.Atoi(parts[0])
	return stage, parts[1], err == nil
}
