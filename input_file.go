package whorl

import (
	"fmt"
	"io"
	"math"
	"path/filepath"
	"strconv"

	"github.com/zeebo/xxh3"

	"github.com/whorl-mr/whorl/internal/input"
	"github.com/whorl-mr/whorl/runtime"
)

// File is the type of a flag that names a side file, such as a model or a
// script. The file is pinned when the job is submitted, and every worker can read it.
// With a tag such as member:"model.json", the flag also takes a folder that holds that file, as [WriteFile] leaves it.
type File string

func (f File) pinned(t *Task) (input.File, error) {
	t.rt.Reads(runtime.Dependency{File: string(f)})
	file, ok := t.rt.Spec.Files[string(f)]
	if !ok {
		return file, Permanent(fmt.Errorf("%q is not a file that the job's flags name", string(f)))
	}
	return file, nil
}

// Open returns the file's bytes as they are.
func (f File) Open(t *Task) (io.ReadCloser, error) {
	file, err := f.pinned(t)
	if err != nil {
		return nil, err
	}
	return file.Open(t.Context(), t.rt.Store, 0, -1)
}

// ReadAll returns all of the file's bytes.
func (f File) ReadAll(t *Task) ([]byte, error) {
	r, err := f.Open(t)
	if err != nil {
		return nil, err
	}
	defer r.Close()
	return io.ReadAll(r)
}

// Path returns a local copy of the file, which a worker fetches once per job.
// The copy is read-only and executable and has the file's base name. The job's
// files share one folder, except those whose names clash.
func (f File) Path(t *Task) (string, error) {
	file, err := f.pinned(t)
	if err != nil {
		return "", err
	}
	dir, err := t.rt.JobDir()
	if err != nil {
		return "", err
	}
	folder := "files"
	for name, other := range t.rt.Spec.Files {
		if name < string(f) && other.Base() == file.Base() {
			folder = "files-" + strconv.FormatUint(xxh3.HashString(string(f)), 16)
		}
	}
	path := filepath.Join(dir, folder, file.Base())
	return path, file.Fetch(t.Context(), t.rt.Store, path)
}

// Matrix reads a small table whole, as Numbers would, and returns its columns too.
func (f File) Matrix(t *Task, opts ...ReadOption) (*Matrix, []Column, error) {
	file, err := f.pinned(t)
	if err != nil {
		return nil, nil, err
	}
	var o readOptions
	for _, opt := range opts {
		if err := opt.applyRead(&o); err != nil {
			return nil, nil, Permanent(err)
		}
	}
	in := input.Input{Store: t.rt.Store, Files: []input.File{file}, SplitSize: math.MaxInt64}
	plan, err := tablePlanner(func(o *input.Options) { o.Numbers = true })(t, in, o)
	if err != nil {
		return nil, nil, err
	}
	m, err := (&input.Reader{Input: in, Plan: plan}).Matrix(t.Context(), maxSideMatrix)
	return (*Matrix)(m), columnsOf(plan), err
}

// maxSideMatrix bounds the bytes of a side file's numbers, which usually become a variable.
const maxSideMatrix = 1 << 30
