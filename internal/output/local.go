package output

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"io"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"github.com/whorl-mr/whorl/internal/storage"
)

// localFolder is a destination in the file system.
//
// Each round prepares the files in a staging folder of its own, and changes the
// result only by renaming files into and out of that. Whoever renames or
// removes the staging folder has therefore stopped its owner for good.
type localFolder struct {
	store *storage.Store
	path  string
}

// Once its owner has begun to change the result, a staging folder holds the
// manifests of the new one and the old, to tell successors which files are Whorl's.
const newManifest, oldManifest = "new", "old"

func (d localFolder) names(context.Context) ([]string, error) {
	if err := probe(d.path); err != nil || len(resolve(d.path).tail) > 0 {
		return nil, err
	}
	var names []string
	err := fs.WalkDir(os.DirFS(d.path), ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || name == "." {
			return err
		}
		names = append(names, name)
		if entry.IsDir() && !isPartition(entry.Name()) {
			return fs.SkipDir
		}
		return nil
	})
	return names, err
}

// probe says why a folder cannot be made or written in.
func probe(folder string) error {
	base := resolve(folder).base
	if info, err := os.Stat(base); err == nil && !info.IsDir() {
		return errors.New(base + " is a file, not a folder")
	}
	made, err := os.MkdirTemp(base, stagePrefix+"probe")
	if err != nil {
		return &fs.PathError{Op: "write in", Path: base, Err: errors.Unwrap(err)}
	}
	return os.RemoveAll(made)
}

// attempt is one round of publishing to a local folder.
type attempt struct {
	*publication
	store *storage.Store
	root  *os.Root
	dir   string // the staging folder
}

type localSurvey struct {
	twins, rivals []string // staging folders: of this result, and of others
	stale         []string // files of an old result that are not to be written again
	taken         string   // a name that only overwrite may touch
	success       []byte   // nil if there is no _SUCCESS
}

func (d localFolder) round(ctx context.Context, p *publication) error {
	if err := p.stillOurs(ctx); err != nil {
		return err
	}
	if err := os.MkdirAll(d.path, 0o777); err != nil {
		return err
	}
	root, err := os.OpenRoot(d.path)
	if err != nil {
		return err
	}
	defer root.Close()
	a := attempt{p, d.store, root, p.stage + "-" + rand.Text()[:8]}
	if err := root.Mkdir(a.dir, 0o777); err != nil {
		return err
	}
	if err = a.run(ctx); err == nil {
		return nil
	}
	if _, gone := root.Lstat(a.dir); gone != nil || errors.Is(err, fs.ErrNotExist) {
		err = errAgain // a twin or a successor has stopped us
	}
	a.abandon()
	return err
}

func (a attempt) run(ctx context.Context) error {
	s, err := a.survey()
	if err != nil {
		return err
	}
	if len(s.rivals) > 0 || !a.complete(s) || a.verify(ctx) != nil {
		if err := a.replace(ctx, s); err != nil {
			return err
		}
		if s, err = a.survey(); err != nil {
			return err
		}
	}
	// A twin that saw the old _SUCCESS could remove the new one until it is stopped.
	for _, twin := range s.twins {
		if err := a.root.RemoveAll(twin); errors.Is(err, fs.ErrExist) {
			return errAgain // it has just added a file
		} else if err != nil {
			return err
		}
	}
	s, err = a.survey()
	if err == nil && !a.complete(s) {
		return errAgain
	}
	return err
}

func (a attempt) survey() (s localSurvey, _ error) {
	entries, err := fs.ReadDir(a.root.FS(), ".")
	if err != nil {
		return s, err
	}
	whorls, begun := maps.Clone(a.has), false
	note := func(manifest string) []byte {
		data, _ := a.root.ReadFile(manifest) // most staging folders have none
		for _, name := range listed(data) {
			whorls[name] = true
		}
		return data
	}
	for _, entry := range entries {
		name := entry.Name()
		switch {
		case isPart(name):
			whorls[name] = true
			continue
		case !strings.HasPrefix(name, stagePrefix) || !entry.IsDir():
			continue
		case strings.HasPrefix(name, a.stage):
			s.twins = append(s.twins, name)
		default:
			s.rivals = append(s.rivals, name)
		}
		note(path.Join(name, oldManifest))
		if note(path.Join(name, newManifest)) != nil && strings.HasPrefix(name, stagePrefix+a.job) {
			begun = true
		}
	}
	// Files are looked for as they were before the staging folders, which a
	// twin makes first; _SUCCESS is read after them, which it removes last.
	present := map[string]bool{}
	for _, entry := range entries {
		present[entry.Name()] = true
	}
	s.success = note(success)
	if s.success != nil {
		s.taken = success
	}
	for _, name := range slices.Sorted(maps.Keys(whorls)) {
		top, _, _ := strings.Cut(name, "/")
		if info, err := a.root.Lstat(name); err == nil && !info.IsDir() && present[top] {
			s.taken = name
			if !a.has[name] {
				s.stale = append(s.stale, name)
			}
		}
	}
	if begun || bytes.Equal(s.success, a.manifest) {
		s.taken = ""
	}
	return s, nil
}

// complete reports whether the folder looks like this result and no other.
func (a attempt) complete(s localSurvey) bool {
	return bytes.Equal(s.success, a.manifest) && len(s.stale) == 0 && !slices.ContainsFunc(a.files, func(f File) bool {
		info, err := a.root.Stat(f.Name)
		return err != nil || info.Size() != f.Size
	})
}

func (a attempt) verify(ctx context.Context) error {
	return each(ctx, a.files, func(_ context.Context, _ int, f File) error {
		file, err := a.root.Open(f.Name)
		if err != nil {
			return err
		}
		defer file.Close()
		return f.verify(io.Discard, file)
	})
}

func (a attempt) staged(name string) string { return path.Join(a.dir, name) }

func (a attempt) replace(ctx context.Context, s localSurvey) error {
	if s.taken != "" && !a.overwrite {
		return occupied(s.taken)
	}
	if len(s.rivals) > 0 {
		return a.adopt(ctx, s.rivals)
	}
	files := append(slices.Clip(a.files), File{Name: success, Data: a.manifest})
	err := each(ctx, files, func(ctx context.Context, i int, f File) error { return a.prepare(ctx, f, a.staged(strconv.Itoa(i))) })
	if err == nil {
		err = a.stillOurs(ctx)
	}
	if err == nil {
		err = a.root.WriteFile(a.staged(newManifest), a.manifest, 0o666)
	}
	if err == nil {
		err = a.clear(s)
	}
	if err != nil {
		return err
	}
	folders := map[string]bool{".": true}
	for i, f := range files {
		if dir := path.Dir(f.Name); !folders[dir] {
			if err := a.root.MkdirAll(dir, 0o777); err != nil {
				return err
			}
			folders[dir] = true
		}
		if f.Name == success {
			for dir := range folders {
				flush(a.root.Open(dir))
			}
		}
		if err := a.root.Rename(a.staged(strconv.Itoa(i)), f.Name); err != nil {
			return err
		}
	}
	flush(a.root.Open("."))
	return nil
}

// adopt stops earlier publishers, and keeps their manifests until the end.
func (a attempt) adopt(ctx context.Context, rivals []string) error {
	if err := a.stillOurs(ctx); err != nil {
		return err
	}
	for _, rival := range rivals {
		if err := a.root.Rename(rival, a.stage+"-"+rand.Text()[:8]); err != nil {
			return err
		}
	}
	return errAgain // one of them may have gone further meanwhile
}

// prepare makes a checked and flushed copy of f, by a hard link if it may and can.
func (a attempt) prepare(ctx context.Context, f File, name string) error {
	linked := f.Disposable && f.Blob != "" && a.store.Link != nil && a.store.Link(ctx, f.Blob, filepath.Join(a.root.Name(), name)) == nil
	flag := os.O_RDWR
	if !linked {
		flag |= os.O_CREATE | os.O_EXCL
	}
	file, err := a.root.OpenFile(name, flag, 0o666)
	if err != nil {
		return err
	}
	if linked {
		err = f.blame(f.verify(io.Discard, file))
	} else {
		err = f.copyTo(ctx, a.store.Blobs, file)
	}
	return finish(file, err)
}

// finish flushes and closes a file whose writing gave err.
func finish(file *os.File, err error) error {
	if err == nil {
		err = file.Sync()
		if errors.Is(err, errors.ErrUnsupported) || errors.Is(err, syscall.EINVAL) {
			err = nil // a mount that cannot flush
		}
	}
	return errors.Join(err, file.Close())
}

// clear takes away _SUCCESS, and then the old files that no new one replaces.
func (a attempt) clear(s localSurvey) error {
	if s.success != nil {
		if err := a.root.Rename(success, a.staged(oldManifest)); err != nil {
			return err
		}
		flush(a.root.Open("."))
	}
	for i, name := range s.stale {
		if err := a.root.Rename(name, a.staged("stale"+strconv.Itoa(i))); err != nil {
			return err
		}
	}
	for _, name := range s.stale {
		for dir := path.Dir(name); dir != "."; dir = path.Dir(dir) {
			if info, err := a.root.Lstat(dir); err == nil && info.IsDir() {
				_ = a.root.Remove(dir) // only if that left it empty
			}
		}
	}
	return nil
}

// flush makes a folder's names survive power loss, where the system can.
func flush(folder *os.File, err error) {
	if err == nil {
		_, _ = folder.Sync(), folder.Close()
	}
}

// abandon frees the staging folder's space, but leaves the manifests of a
// result that it has begun to change.
func (a attempt) abandon() {
	entries, _ := fs.ReadDir(a.root.FS(), a.dir)
	for _, entry := range entries {
		if name := entry.Name(); name != newManifest && name != oldManifest {
			_ = a.root.Remove(a.staged(name))
		}
	}
	_ = a.root.Remove(a.dir)
}
