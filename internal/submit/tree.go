package submit

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/whorl-mr/whorl/internal/input"
	"github.com/whorl-mr/whorl/internal/output"
	"github.com/whorl-mr/whorl/internal/storage"
)

// TreeSeparator stands, in the names of a spec's side files, between a tree's flag and the path of one of its files.
const TreeSeparator = "/./"

// findFile pins a side file. If its flag is tagged with a member, a folder stands for the file of that name in it.
func (d *Draft) findFile(ctx context.Context, store *storage.Store, name string) (input.File, error) {
	if member := d.job.memberOf(d.Spec.Flags, name); member != "" {
		members, err := input.FindFolder(ctx, store, d.files[name])
		if err != nil {
			return input.File{}, err
		}
		for _, path := range slices.Sorted(maps.Keys(members)) {
			// Beside the parts of a table, the file's name starts with an underscore.
			if _, rest, _ := strings.Cut(path, "/"); strings.TrimPrefix(rest, "_") == member {
				return members[path], nil
			}
		}
	}
	files, err := d.find(ctx, store, d.files[name])
	if err != nil {
		return input.File{}, err
	}
	if len(files) != 1 {
		return input.File{}, fmt.Errorf("an option needs one file, but %s holds %d; give the path of one of them", name, len(files))
	}
	return files[0], nil
}

// findTree pins a side file, or all the files of a folder.
func (d *Draft) findTree(ctx context.Context, store *storage.Store, arg string) error {
	name := withoutToken(arg)
	members, err := input.FindFolder(ctx, store, arg)
	if err != nil {
		return err
	}
	if len(members) == 0 {
		files, err := d.find(ctx, store, arg)
		if err != nil {
			return err
		}
		if len(files) != 1 {
			return fmt.Errorf("an option needs one file or folder, but %s matches %d; repeat the option for each", name, len(files))
		}
		members = map[string]input.File{files[0].Base(): files[0]}
	} else if output.Overlap(d.Spec.Destination(), arg) {
		return overlapError(d.options.Output, name)
	}
	for path, file := range members {
		d.Spec.Files[name+TreeSeparator+path] = file
	}
	return nil
}
