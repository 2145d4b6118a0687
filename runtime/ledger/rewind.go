package ledger

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/whorl-mr/whorl/internal/storage"
)

const (
	// maxRewinds bounds how often one job recomputes lost data.
	maxRewinds = 8
	// The first few rewinds run only the tasks whose blobs are known to be lost. More suggest that many are damaged.
	narrowRewinds = 4
)

// Rewind recomputes a lost blob. It takes the job back to the stage that wrote
// the blob, or to its beginning where that stage's state is gone.
func (l *Ledger) Rewind(ctx context.Context, job *Job, a *Attempt) (*Job, error) {
	stage, kind, ours := parseBlob(job.ID, a.Lost)
	if !ours || job.Rewinds >= maxRewinds {
		f := a.Failure(0)
		f.Message = fmt.Sprintf("%s; it cannot be recomputed (tried %d times)", a.Error, job.Rewinds)
		return l.End(ctx, job, Failed, f)
	}
	next, narrow := job.Successor(l.Now()), job.Rewinds < narrowRewinds
	switch {
	case stage == job.Origin() && kind == "c" && narrow:
		next = job.again(l.Now())
	case stage == job.Origin():
		next.Levels = job.Levels
	default:
		next.Start()
	}
	if stage != job.Origin() && kind == "t" {
		row, err := l.Store.Tables.Get(ctx, jobRows(job.ID), markKey+StageKey(stage))
		if err != nil && !errors.Is(err, storage.ErrNotFound) {
			return nil, err
		}
		if mark, err := decodeJob(row); err == nil && mark.Nonce == job.Nonce {
			next.Position, next.Shape, next.Iterations, next.Levels = mark.Position, mark.Shape, mark.Iterations, mark.Levels
		}
	}
	if !narrow {
		delete(next.Vars, RedoVar)
	}
	next.Rewinds, next.Claims, next.Lost = job.Rewinds+1, nil, append(slices.Clip(job.Lost), a.Lost)
	next.AddNote(fmt.Sprintf("an intermediate blob was lost; recomputing from step %q", next.Step))
	if err := l.Swap(ctx, job, next); err != nil {
		return nil, err
	}
	return next, l.Enqueue(ctx, next, 1)
}

// Restart sends a job back to its beginning, and tells its user why.
func (l *Ledger) Restart(ctx context.Context, job *Job, why string) error {
	next := job.Successor(l.Now())
	next.Start()
	next.Claims = nil
	next.AddNote(why)
	if err := l.Swap(ctx, job, next); err != nil {
		return err
	}
	return l.Enqueue(ctx, next, 1)
}

// Mark stores the state from which a stage that wrote lasting blobs can run again.
// Results, if any, are those of its tasks, so that only the one that wrote a lost blob need run.
func (l *Ledger) Mark(ctx context.Context, job *Job, results []byte) error {
	mark := &Job{Nonce: job.Nonce, Position: job.Position, Shape: job.Shape, Levels: job.Levels, Summary: Summary{Iterations: job.Iterations}}
	if results != nil {
		redo := ValueOf(results)
		redo.Keeps = append(slices.Clip(job.Vars[RedoVar].Keeps), job.Origin())
		if len(results) > MaxInline {
			if err := redo.Store(ctx, l.Store, StageBlob(job.ID, job.Origin(), "t"), false); err != nil {
				return err
			}
		}
		mark.Vars = maps.Collect(maps.All(job.Vars))
		mark.Vars[RedoVar] = redo
	}
	row, err := encodeJob(mark)
	if err == nil {
		_, err = l.Store.Tables.Put(ctx, jobRows(job.ID), markKey+StageKey(job.Origin()), row, storage.Condition{})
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
