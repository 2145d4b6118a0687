package input

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/whorl-mr/whorl/internal/storage"
	"github.com/whorl-mr/whorl/internal/storage/connect"
)

const globChars = "*?[{"

// skipNote says why a folder or glob that is not empty may have given no files.
func skipNote(withHidden bool) string {
	if withHidden {
		return ""
	}
	return " (names that start with _ or ., and unfinished copies, are skipped)"
}

// Find lists the files that args name, each pinned to its present version: in
// the order of args, and by name within a folder, prefix or glob.
func Find(ctx context.Context, store *storage.Store, args []string) ([]File, error) {
	var files []File
	for _, arg := range args {
		found, err := find(ctx, store, arg, false)
		if err := cmp.Or(err, refuseUnfinished(found)); err != nil {
			return nil, err
		}
		files = append(files, found...)
	}
	return files, nil
}

// FindAll is Find for one argument, without skipping hidden names.
func FindAll(ctx context.Context, store *storage.Store, arg string) ([]File, error) {
	return find(ctx, store, arg, true)
}

// hidden reports whether a file or folder is no data.
func hidden(name string, isFolder bool) bool {
	return hasPrefix(name, ".") || hasPrefix(name, "_") && (!isFolder || !isPartition(name)) || isUnfinished(name)
}

// hiddenMatch reports whether a slash-separated path has a hidden part that the pattern does not ask for.
func hiddenMatch(pattern, path string) bool {
	asked := strings.Split(pattern, "/")
	return slices.ContainsFunc(strings.Split(path, "/"), func(part string) bool {
		return hidden(part, true) && !slices.ContainsFunc(asked, func(p string) bool {
			return hidden(p, false) && doublestar.MatchUnvalidated(p, part)
		})
	})
}

func find(ctx context.Context, store *storage.Store, arg string, withHidden bool) ([]File, error) {
	if connect.IsAddress(arg) {
		return findBlobs(ctx, store, arg, withHidden)
	}
	w := walker{store: store, seen: map[string]bool{}, withoutLog: map[string]bool{}, withHidden: withHidden}
	if _, err := os.Stat(arg); err == nil || !strings.ContainsAny(arg, globChars) {
		if err := w.add(ctx, arg, nil); err != nil {
			return nil, err
		}
		if len(w.files) == 0 {
			return nil, badf("folder %s holds no files%s", arg, skipNote(withHidden))
		}
		return w.files, nil
	}
	matches, err := doublestar.FilepathGlob(arg, doublestar.WithFailOnIOErrors(), doublestar.WithNoFollow())
	if err != nil {
		return nil, badf("%s: %w", arg, err)
	}
	slices.Sort(matches)
	w.glob = true
	for _, match := range matches {
		if !withHidden && hiddenMatch(filepath.ToSlash(arg), filepath.ToSlash(match)) {
			continue
		}
		if err := w.add(ctx, match, nil); err != nil {
			return nil, err
		}
	}
	if len(w.files) == 0 {
		return nil, badf("no files match %s%s", arg, skipNote(withHidden))
	}
	return w.files, nil
}

// walker collects local files, following links.
type walker struct {
	store      *storage.Store
	files      []File
	seen       map[string]bool // a glob may match both a folder and what it holds
	withHidden bool
	// glob says that the user named no file on its own, which would be read wherever it is.
	glob       bool
	withoutLog map[string]bool
}

func (w *walker) add(ctx context.Context, name string, parents []fs.FileInfo) error {
	if err := ctx.Err(); err != nil || w.seen[name] {
		return err
	}
	w.seen[name] = true
	info, err := os.Stat(name)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return badf("%s: no such file or folder", name)
	case err != nil:
		return badInput{err}
	case info.Mode().IsRegular():
		path, err := filepath.Abs(name)
		if err == nil {
			path, err = filepath.EvalSymlinks(path)
		}
		w.files = append(w.files, File{Name: name, Path: cmp.Or(sharedPath(w.store, path), path), Size: info.Size(), Version: localVersion(name, info), found: true})
		if err == nil && !w.withHidden && (len(parents) > 0 || w.glob) {
			err = refuseLogsAbove(path, w.withoutLog)
		}
		return err
	case !info.IsDir():
		return badf("%s is neither a regular file nor a folder; to read a pipe, send it to standard input and give - as the input", name)
	case slices.ContainsFunc(parents, func(p fs.FileInfo) bool { return os.SameFile(p, info) }):
		return badf("%s is a link to a folder that holds it; remove the link, or name the files with a glob", name)
	}
	entries, err := os.ReadDir(name)
	if err != nil {
		return badInput{err}
	}
	for _, entry := range entries {
		if !w.withHidden && hidden(entry.Name(), !entry.Type().IsRegular()) {
			continue
		}
		if err := w.add(ctx, filepath.Join(name, entry.Name()), append(parents, info)); err != nil {
			return err
		}
	}
	return nil
}
