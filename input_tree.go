package whorl

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/zeebo/xxh3"

	"github.com/whorl-mr/whorl/internal/submit"
)

// Tree is the type of a flag that names a side file or a whole folder, such as a
// package of code. Unlike an input, it includes the names that start with _ or a dot.
type Tree string

// Link makes the file or folder appear in dir, under its own name. Dir must be within
// the task's TempDir or JobDir. A worker fetches each file once per job, and they are read-only and executable.
func (tree Tree) Link(t *Task, dir string) error {
	jobDir, err := t.rt.JobDir()
	if err != nil {
		return err
	}
	for key := range t.rt.Spec.Files {
		member, ok := strings.CutPrefix(key, string(tree)+submit.TreeSeparator)
		if !ok {
			continue
		}
		if !filepath.IsLocal(member) {
			return Permanent(fmt.Errorf("%s holds %q, which cannot be the name of a file within it", tree, member))
		}
		file, err := File(key).pinned(t)
		if err != nil {
			return err
		}
		fetched, link := filepath.Join(jobDir, "trees", strconv.FormatUint(xxh3.HashString(key), 16)), filepath.Join(dir, member)
		if err := errors.Join(file.Fetch(t.Context(), t.rt.Store, fetched), os.MkdirAll(filepath.Dir(link), 0o700)); err != nil {
			return err
		}
		if err := os.Link(fetched, link); err != nil && !errors.Is(err, fs.ErrExist) {
			return err
		}
	}
	return nil
}
