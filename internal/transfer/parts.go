package transfer

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"path/filepath"
	"strings"

	"github.com/whorl-mr/whorl/internal/storage"
)

// checkNoOtherParts refuses to put a _SUCCESS beside parts that the copy does not replace,
// as an older result with more of them leaves. Readers would take both for one result.
func (p *Plan) checkNoOtherParts(ctx context.Context) error {
	written := map[string]bool{} // the files, and the folders that hold them
	for _, c := range p.copies {
		name := path.Clean(filepath.ToSlash(c.to))
		written[name], written[path.Dir(name)] = true, true
	}
	inResult := func(folder string) bool { return written[folder] || strings.Contains(path.Base(folder), "=") }
	return p.each(ctx, p.marks(), func(ctx context.Context, mark fileCopy) error {
		names, err := p.filesBelow(ctx, path.Dir(filepath.ToSlash(mark.to)), inResult)
		for _, name := range names {
			if !written[name] && strings.HasPrefix(path.Base(name), "part-") {
				return fmt.Errorf("%s is part of another result, which readers would mix with this one; remove it or choose another destination", name)
			}
		}
		return err
	})
}

// filesBelow lists the files at the destination, from root down, in the folders that are wanted.
func (p *Plan) filesBelow(ctx context.Context, root string, wanted func(folder string) bool) (names []string, err error) {
	if p.blobs != nil {
		blobs, err := p.blobs.List(storage.WithoutTags(ctx), root+"/")
		for _, b := range blobs {
			if wanted(path.Dir(b.Name)) {
				names = append(names, b.Name)
			}
		}
		return names, err
	}
	// The slash makes the walk follow a root that is a link.
	err = filepath.WalkDir(root+"/", func(name string, entry fs.DirEntry, err error) error {
		name = path.Clean(filepath.ToSlash(name))
		switch {
		case err != nil:
			return err
		case !entry.IsDir():
			names = append(names, name)
		case !wanted(name):
			return fs.SkipDir
		}
		return nil
	})
	if errors.Is(err, fs.ErrNotExist) {
		return names, nil
	}
	return names, err
}
