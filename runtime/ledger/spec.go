package ledger

import (
	"cmp"
	"encoding/json"
	"time"

	"github.com/whorl-mr/whorl/internal/input"
)

// Spec is what was submitted. It never changes.
type Spec struct {
	Header
	// Flags is the job's flags struct.
	Flags json.RawMessage `json:"flags,omitempty"`
	// Inputs holds the files of each named input; the main one is named "".
	Inputs map[string][]input.File `json:"inputs,omitempty"`
	// Files holds the side files that the flags name, by the path given there.
	Files map[string]input.File `json:"files,omitempty"`
	// Output is where the workers publish: an absolute path, an az:// address, or nowhere.
	Output string `json:"output,omitempty"`
	// Download is the local path that the submitter, or wait, fills from a remote store.
	Download  string `json:"download,omitempty"`
	Overwrite bool   `json:"overwrite,omitempty"`
	// OneFile says that the destination is one file, in the format of its extension. Format is that of --format.
	OneFile bool   `json:"one_file,omitempty"`
	Format  string `json:"format,omitempty"`
	// Transient says that the stored result goes once it has been delivered, so the destination may take its files.
	Transient bool `json:"transient,omitempty"`
	// SplitSize and Reducers are 0 where the input decides.
	SplitSize int64 `json:"split_size,omitempty"`
	Reducers  int   `json:"reducers,omitempty"`
	// TaskTimeout, if set, fails an attempt that runs longer.
	TaskTimeout time.Duration `json:"task_timeout,omitempty"`
	// SampleSeed chooses the records of Header.Sample.
	SampleSeed uint64 `json:"sample_seed,omitempty"`
	// Plan is the submitter's plan, for builds that lack the job's code to show. Specs of format 1 have none.
	Plan []PlanStep `json:"plan,omitempty"`
	// Fingerprint sums up the arguments and the input's versions; submitting an id again must match it.
	Fingerprint string `json:"fingerprint,omitempty"`
}

// Header is the part of a Spec that scheduling and listings need.
type Header struct {
	ID string `json:"id"`
	// Name is the job's command, such as kmeans.
	Name string `json:"name"`
	// Code pins the job to its code: the version that it declares, else the executable's hash.
	Code string `json:"code"`
	// Title sums up the input for people.
	Title string `json:"title,omitempty"`
	// Commands marks a job that runs its submitter's commands, which a worker must allow.
	Commands bool `json:"commands,omitempty"`
	// Binary is the shipped executable, if any.
	Binary     *Binary       `json:"binary,omitempty"`
	InputBytes int64         `json:"input_bytes,omitempty"`
	User       string        `json:"user,omitempty"`
	Pool       string        `json:"pool,omitempty"`
	Priority   int           `json:"priority,omitempty"`
	Deadline   time.Duration `json:"deadline,omitempty"`
	Budget     float64       `json:"budget,omitempty"`
	// Sample, if set, is the fraction of each input that the job reads.
	Sample float64 `json:"sample,omitempty"`
}

// Binary names an executable stored by its hash.
type Binary struct {
	SHA256   string `json:"sha256"`
	Platform string `json:"platform"` // GOOS/GOARCH
}

// Destination returns where the result goes, whoever writes it there.
func (s *Spec) Destination() string { return cmp.Or(s.Output, s.Download) }
