// Package submit owns the submitter's side of a job: turning arguments into a
// spec, uploading input, following the job, perhaps with a worker in this
// process, and handing over the result. The command line, the Go client and
// whorltest all use it.
package submit

import (
	"errors"
	"fmt"
	"io"
	"reflect"
	"slices"
	"sync"

	"github.com/zeebo/xxh3"

	"github.com/whorl-mr/whorl/runtime"
	"github.com/whorl-mr/whorl/runtime/fleet"
	"github.com/whorl-mr/whorl/runtime/ledger"
	"github.com/whorl-mr/whorl/worker"
)

// Definition is a job that this program holds: what a worker needs to run it, and what a submitter needs beside.
type Definition struct {
	// Its Version is the declared one, which may be empty. See Code.
	runtime.Definition
	Help, Examples string
	// NewFlags returns a pointer to a zero flags struct.
	NewFlags func() any
	// FileType is the type of the flags that name side files, and TreeType of those that may name folders too.
	FileType, TreeType reflect.Type
}

// Handle is the underlying type of whorl.Job. It hides the definition from
// users, while Whorl's own packages reach it by converting the pointer.
type Handle struct{ definition Definition }

// Definition returns the definition itself, not a copy.
func (h *Handle) Definition() *Definition { return &h.definition }

// Code returns what pins a submission to this job's code.
func (d *Definition) Code() (string, error) {
	if d.Version != "" {
		return d.Version, nil
	}
	return executableHash()
}

var executableHash = sync.OnceValues(func() (string, error) {
	file, err := worker.OpenSelf()
	hash := xxh3.New()
	if err == nil {
		defer file.Close()
		_, err = io.Copy(hash, file)
	}
	if err != nil {
		return "", fmt.Errorf("the job declares no version, and this executable cannot be read; make it readable, or give the job a Version: %w", err)
	}
	return fmt.Sprintf("exe-%x", hash.Sum128().Bytes()), nil
})

// Codes returns the jobs as a worker takes them.
func Codes(jobs ...*Definition) (map[string]runtime.Definition, error) {
	codes := map[string]runtime.Definition{}
	for _, d := range jobs {
		version, err := d.Code()
		if err != nil {
			return nil, err
		}
		codes[d.Name] = runtime.Definition{Name: d.Name, Version: version, Commands: d.Commands, Build: d.Build}
	}
	return codes, nil
}

// CodeFor returns the code that runs a submitted job, or else why none of jobs can.
func CodeFor(job *ledger.Job, jobs []*Definition) (codes map[string]runtime.Definition, refusal string, err error) {
	codes, err = Codes(slices.DeleteFunc(slices.Clone(jobs), func(d *Definition) bool { return d.Name != job.Name })...)
	self := fleet.Worker{Only: job.ID, Codes: map[string]string{job.Name: codes[job.Name].Version}}
	if len(codes) == 0 {
		self.Codes = nil
	}
	if job.Binary != nil {
		self.Binary = worker.OwnBinary()
	}
	return codes, self.Refusal(&job.Header), err
}

// ErrUsage matches every UsageError.
var ErrUsage = errors.New("wrong usage")

// UsageError is a fault in the arguments, as opposed to the input or the storage.
type UsageError struct{ Err error }

func (e *UsageError) Error() string { return e.Err.Error() }
func (e *UsageError) Unwrap() error { return e.Err }

// Is makes the error an ErrUsage.
func (*UsageError) Is(target error) bool { return target == ErrUsage }

// Usagef formats a UsageError.
func Usagef(format string, args ...any) error { return &UsageError{fmt.Errorf(format, args...)} }
