package submit

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/whorl-mr/whorl/internal/output"
	"github.com/whorl-mr/whorl/runtime/ledger"
)

// Errors of a job that has no result to give.
var (
	ErrCancelled  = errors.New("the job was cancelled")
	ErrNotEnded   = errors.New("the job has not ended")
	ErrResultGone = errors.New("the job's result is no longer stored")
	// ErrDelivered is the usual ErrResultGone.
	ErrDelivered = fmt.Errorf("%w: it was delivered when the job ended; a job with --id or --detach keeps it", ErrResultGone)
)

// Failure says why a job has no result, and is nil if it has succeeded.
func Failure(job *ledger.Job) error {
	switch {
	case job.State == ledger.Succeeded:
		return nil
	case job.State == ledger.Cancelled:
		return ErrCancelled
	case job.Error != nil:
		return job.Error
	}
	return ErrNotEnded
}

// orGone marks the error of reading a result's blob that is missing or damaged.
func orGone(err error) error {
	if _, lost := errors.AsType[*output.SourceError](err); lost || ledger.LostBlob(err) != "" {
		return fmt.Errorf("%w: %w", ErrResultGone, err)
	}
	return err
}

// Value returns the JSON that a job returned, or nil if it returns none.
func Value(ctx context.Context, db *ledger.Ledger, job *ledger.Job) ([]byte, error) {
	if err := Failure(job); err != nil {
		return nil, err
	}
	text, err := db.Output(ctx, job, ledger.ResultVar)
	return text, orGone(err)
}

// Files is the output of a job that has succeeded.
type Files []output.File

// FilesOf lists a job's output.
func FilesOf(ctx context.Context, db *ledger.Ledger, job *ledger.Job) (Files, error) {
	if err := Failure(job); err != nil {
		return nil, err
	}
	if job.Delivered {
		return nil, ErrDelivered
	}
	text, err := db.Output(ctx, job, ledger.FilesVar)
	if err != nil || len(text) == 0 {
		return nil, orGone(err)
	}
	var files Files
	if err := json.Unmarshal(text, &files); err != nil {
		return nil, fmt.Errorf("the stored list of job %s's files is damaged; run the job again under another id: %w", job.ID, err)
	}
	return files, nil
}

// Named lists the folders of parts: the named outputs, with all partitions of one as NAME=*.
func (files Files) Named() []string {
	var names []string
	for _, f := range files {
		name := f.Output()
		if column, _, partitioned := strings.Cut(name, "="); partitioned {
			name = column + "=*"
		}
		if name != "" && f.IsPart() && !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	return names
}

// Copy writes the parts of one output to w, as one file.
func (files Files) Copy(ctx context.Context, db *ledger.Ledger, w io.Writer, name string) error {
	parts := slices.DeleteFunc(slices.Clone(files), func(f output.File) bool { return f.Output() != name })
	if len(parts) == 0 && name != "" {
		return fmt.Errorf("the job has no output %q; its named outputs are %q", name, files.Named())
	}
	return orGone(output.Copy(ctx, db.Store, w, parts))
}

// Publish makes the files the content of dest, unless a live job has that destination.
func (files Files) Publish(ctx context.Context, db *ledger.Ledger, id, dest string, overwrite bool) error {
	if err := checkFree(ctx, db, dest, id); err != nil {
		return err
	}
	return orGone(output.Publish(ctx, db.Store, dest, id, files, overwrite, nil))
}

// IsOverwritten reports whether dest, where a job wrote its result, is known to hold another by now.
func IsOverwritten(ctx context.Context, db *ledger.Ledger, job *ledger.Job, dest string) bool {
	if !job.Delivered {
		files, err := FilesOf(ctx, db, job)
		return err == nil && output.Differs(ctx, db.Store, dest, files)
	}
	// Nothing is left to compare with, but the store knows the later jobs.
	ended, _ := db.Ended(ctx)
	return slices.ContainsFunc(ended, func(other ledger.Summary) bool {
		if other.ID == job.ID || other.State != ledger.Succeeded || !other.Changed.After(job.Changed) {
			return false
		}
		spec, err := db.Spec(ctx, other.ID)
		return err == nil && strings.TrimSuffix(cmp.Or(spec.Output, spec.Download), "/") == strings.TrimSuffix(dest, "/")
	})
}

// Large reports whether the files take blobs, being too large for the job's row.
func (files Files) Large() bool {
	return slices.ContainsFunc(files, func(f output.File) bool { return f.Blob != "" })
}

// Drop deletes the files from the store if they are Large.
func (files Files) Drop(ctx context.Context, db *ledger.Ledger, job *ledger.Job) error {
	if !files.Large() {
		return nil
	}
	return db.DropResult(ctx, job)
}
