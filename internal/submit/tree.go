package submit

import (
	"cmp"
	"context"
	"fmt"

	"github.com/whorl-mr/whorl/internal/input"
	"github.com/whorl-mr/whorl/internal/output"
	"github.com/whorl-mr/whorl/internal/storage"
)

// TreeSeparator stands, in the names of a spec's side files, between a tree's flag and the path of one of its files.
const TreeSeparator = "/./"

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
			return fmt.Errorf("the flag needs one file or folder, but %s matches %d: repeat the flag for each", name, len(files))
		}
		members = map[string]input.File{files[0].Base(): files[0]}
	} else if output.Overlap(cmp.Or(d.Spec.Output, d.Spec.Download), arg) {
		return overlapError(d.options.Output, name)
	}
	for path, file := range members {
		d.Spec.Files[name+TreeSeparator+path] = file
	}
	return nil
}
