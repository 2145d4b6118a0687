package whorl

import (
	"context"
	"log/slog"
	"math/rand/v2"

	"github.com/whorl-mr/whorl/runtime"
)

// Task is one attempt at one task. A task may be attempted several times, also
// at once on different workers; exactly one attempt counts.
type Task struct{ rt *runtime.Task }

// Context ends when the attempt is no longer needed.
func (t *Task) Context() context.Context { return t.rt.Ctx }

// JobID is the id of the task's job.
func (t *Task) JobID() string {
	t.rt.Reads(runtime.Dependency{JobID: true})
	return t.rt.Spec.ID
}

// Index is the task's number in its step, from 0, which is also its split's. In a merge it is -1.
func (t *Task) Index() int { return t.rt.Index }

// Tasks is the number of tasks in the step.
func (t *Task) Tasks() int { return t.rt.Count }

// Round is the round of the innermost loop, from 0.
func (t *Task) Round() int {
	t.rt.Reads(runtime.Dependency{Round: true})
	return t.rt.Round
}

// Count adds n to one of the job's counters. Retries and duplicates are not counted again.
// What a parser counts is added once, however many steps and rounds read its splits.
func (t *Task) Count(counter string, n int64) { t.rt.Add(counter, n) }

// Rand returns a generator seeded by the job's name, the step, the round and
// the task, so that every attempt draws the same numbers. A parser's is seeded
// by its name and the split instead.
func (t *Task) Rand() *rand.Rand { return t.rt.Rand() }

// Logger returns the attempt's logger, whose messages the logs command shows.
func (t *Task) Logger() *slog.Logger { return t.rt.Log }

// Progress reports the fraction of the task that is done, which helps to tell stragglers.
func (t *Task) Progress(fraction float64) { t.rt.SetProgress(fraction) }

// TempDir returns a local folder that is removed when the attempt ends.
func (t *Task) TempDir() (string, error) { return t.rt.TempDir() }

// Merge is given to the function that ends a step. It alone can set variables.
// Like a task it may run more than once, and one run counts.
type Merge struct {
	*Task
	merge *runtime.Merge
}

// Break ends the innermost loop after this step.
func (m *Merge) Break() { m.merge.Broke = true }

// Report records a figure of this round, such as a loss, for the progress line and the dashboard.
func (m *Merge) Report(name string, value float64) { m.merge.Report(name, value) }

// Converging says that the job's loop will end once some figure, which is now at value, has fallen to goal.
// Progress and the time left then follow that figure, and not the loop's limit. A goal of 0 is ignored.
func (m *Merge) Converging(value, goal float64) { m.merge.Converging(value, goal) }

// Notef tells the job's user something, on standard error and in status.
func (m *Merge) Notef(format string, args ...any) { m.merge.Notef(format, args...) }

// Summarize sets the text, such as a small table, that a user at a terminal sees
// on standard error once the job has succeeded. It is cut off at 8 KiB.
func (m *Merge) Summarize(text string) { m.merge.Overview = text }

// Permanent marks an error that no retry can mend, so that it fails the job at once.
func Permanent(err error) error { return runtime.Permanent(err) }
