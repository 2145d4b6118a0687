package runtime

import (
	"fmt"

	"github.com/dustin/go-humanize"

	"github.com/whorl-mr/whorl/runtime/ledger"
)

const (
	// varCopies: a worker holds a variable stored and decoded, and in a merge its next value both ways too.
	varCopies = 4
	// smallVarMemory is what those copies may take under any budget that holds the variables once.
	smallVarMemory = 32 << 20
)

// VarMemory returns about how much of a worker's memory the job's variables take.
func VarMemory(j *ledger.Job) (total int64) {
	for _, v := range j.Vars {
		total += varCopies * int64(v.Size)
	}
	return total
}

// fitError is the error for work that does not fit a worker's memory. Packages below this one mark theirs by the same method.
type fitError struct {
	error
	needs int64
}

func (e fitError) NeedsMemory() int64 { return e.needs }

// CheckFit refuses a stage whose variables, or whose tasks by their own account, do not fit the worker's memory.
func (s *Stage) CheckFit() error {
	if need := VarMemory(s.Job); need > s.Memory && (need > varCopies*s.Memory || need > smallVarMemory) {
		return fitError{fmt.Errorf("the job's variables need %s with their working copies, and the worker's memory is %s: raise --memory",
			humanize.IBytes(uint64(need)), humanize.IBytes(uint64(s.Memory))), need}
	}
	if s.Tasks.Memory > s.Memory {
		return s.tooLarge("a task needs", s.Tasks.Memory)
	}
	return nil
}

func (r *Runner) tooLarge(what string, size int64) error {
	return fitError{fmt.Errorf("%s %s, and the worker's memory is %s: raise --memory or lower --split-size, or for shuffled data raise --reducers",
		what, humanize.IBytes(uint64(size)), humanize.IBytes(uint64(r.Memory))), size}
}
