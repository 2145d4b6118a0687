package runtime

import (
	"errors"
	"fmt"
	"io/fs"
	"runtime/debug"
	"strings"

	"github.com/whorl-mr/whorl/runtime/ledger"
)

type permanentError struct{ error }

func (e permanentError) Unwrap() error { return e.error }
func (permanentError) Permanent() bool { return true }

// Permanent marks an error that no retry can mend. It keeps nil as nil.
func Permanent(err error) error {
	if err == nil {
		return nil
	}
	return permanentError{err}
}

// IsPermanent reports whether err wraps an error whose Permanent method
// returns true. Packages below this one mark their errors by that method.
func IsPermanent(err error) bool {
	var p interface{ Permanent() bool }
	return errors.As(err, &p) && p.Permanent()
}

type fileError struct {
	error
	file string
}

func (e fileError) Error() string { return e.file + ": " + e.error.Error() }
func (e fileError) Unwrap() error { return e.error }

// InFile marks an error as being about a whole input file. It keeps nil as nil.
func InFile(name string, err error) error {
	if err == nil || name == "" {
		return err
	}
	return fileError{err, name}
}

// FileOf returns the name that InFile gave an error, or "".
func FileOf(err error) string {
	marked, _ := errors.AsType[fileError](err)
	return marked.file
}

type abort struct{ err error }

// Abort ends the running attempt with err, from a place that can return none.
func Abort(err error) { panic(abort{err}) }

// PanicError is a panic in a job's code.
type PanicError struct {
	Value any
	Stack string
}

func (e *PanicError) Error() string { return fmt.Sprintf("panic: %v", e.Value) }

// Recover, when deferred, turns a panic or an Abort into the function's error.
func Recover(err *error) {
	switch v := recover().(type) {
	case nil:
	case abort:
		*err = v.err
	default:
		*err = &PanicError{Value: v, Stack: string(debug.Stack())}
	}
}

// Protect calls f under Recover.
func Protect(f func() error) (err error) {
	defer Recover(&err)
	return f()
}

// SetError fills in the row of an attempt that failed on a worker with the given scratch folder.
func SetError(a *ledger.Attempt, err error, scratch string) {
	a.Outcome, a.Error, a.Permanent, a.Lost = ledger.Erred, err.Error(), IsPermanent(err), ledger.LostBlob(err)
	if file := FileOf(err); file != "" { // a task may read several
		a.Input = file
		if !a.Permanent { // its failure then names the input
			a.Error = strings.TrimPrefix(a.Error, file+": ")
		}
	}
	if errors.Is(err, errTimeout) {
		a.Outcome = ledger.TimedOut
	}
	if p, ok := errors.AsType[*PanicError](err); ok {
		a.Stack = p.Stack
	}
	if path, ok := errors.AsType[*fs.PathError](err); ok {
		a.Disk = strings.HasPrefix(path.Path, scratch)
	}
	var large interface{ NeedsMemory() int64 }
	if errors.As(err, &large) {
		a.Needs = large.NeedsMemory()
	}
}
