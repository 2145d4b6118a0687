// Package transfer owns the copying of files between local folders and blobs, for the command cp.
package transfer

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
	"golang.org/x/sync/errgroup"

	"github.com/whorl-mr/whorl/internal/input"
	"github.com/whorl-mr/whorl/internal/storage"
	"github.com/whorl-mr/whorl/internal/storage/connect"
)

const (
	parallel   = 8 // files at once
	bufferSize = 256 << 10
	// success marks a folder as whole, so it is copied last.
	success = "_SUCCESS"
)

// Plan is a copy that has been checked, and has not begun.
type Plan struct {
	// Bytes is the size of all its files.
	Bytes int64

	store     *storage.Store
	to        connect.Address // if blobs is not nil
	blobs     storage.Blobs
	overwrite bool
	copies    []fileCopy
}

type fileCopy struct {
	from input.File
	to   string // a local path or a blob's name
}

func (c fileCopy) isMark() bool { return filepath.Base(c.to) == success }

func (p *Plan) marks() []fileCopy {
	return slices.DeleteFunc(slices.Clone(p.copies), func(c fileCopy) bool { return !c.isMark() })
}

// NewPlan finds the files at from, and checks that they may go to to. It needs the store only for az:// places.
func NewPlan(ctx context.Context, store *storage.Store, from, to string, overwrite bool) (*Plan, error) {
	files, err := input.FindAll(ctx, store, from)
	if err != nil {
		return nil, err
	}
	p := &Plan{store: store, overwrite: overwrite}
	if connect.IsAddress(to) {
		p.to, err = connect.ParseAddress(to)
		if err == nil {
			p.blobs, err = p.to.Open(ctx, store)
		}
		if err != nil {
			return nil, err
		}
		to = p.to.Name
	}
	names, single, err := relativeNames(from, files)
	if err != nil {
		return nil, err
	}
	intoFolder := !single
	if single {
		intoFolder, err = p.isFolder(ctx, to)
	}
	for i, f := range files {
		c := fileCopy{f, to}
		if intoFolder && p.blobs != nil {
			c.to = path.Join(to, names[i])
		} else if intoFolder {
			c.to = filepath.Join(to, names[i])
		}
		p.copies, p.Bytes = append(p.copies, c), p.Bytes+f.Size
	}
	if err != nil {
		return nil, err
	}
	if err := p.each(ctx, p.copies, p.checkFree); err != nil {
		return nil, err
	}
	return p, p.checkNoOtherParts(ctx)
}

// relativeNames returns each file's name below the folder, or below the fixed start
// of the glob, that it was found in. Single reports that from names one file itself.
func relativeNames(from string, files []input.File) (names []string, single bool, err error) {
	root := filepath.ToSlash(filepath.Clean(from))
	if connect.IsAddress(from) {
		address, _ := connect.ParseAddress(from) // the files were found there
		root = strings.TrimSuffix(address.Name, "/")
	}
	for _, f := range files {
		name := cmp.Or(f.Blob, filepath.ToSlash(filepath.Clean(f.Name)))
		if name == root {
			return []string{path.Base(name)}, true, nil
		}
		if root != "." && !strings.HasPrefix(name, root+"/") {
			root, _ = doublestar.SplitPattern(root)
		}
		name = strings.TrimPrefix(name, strings.TrimSuffix(root, "/")+"/")
		if !filepath.IsLocal(name) || path.Clean(name) != name {
			return nil, false, fmt.Errorf("%s cannot be copied: its name is no plain path within the folder", f.Name)
		}
		names = append(names, name)
	}
	return names, false, nil
}

func (p *Plan) isFolder(ctx context.Context, to string) (bool, error) {
	if strings.HasSuffix(filepath.ToSlash(to), "/") {
		return true, nil
	}
	if p.blobs == nil {
		info, err := os.Stat(to)
		return err == nil && info.IsDir(), nil
	}
	below, err := p.blobs.List(storage.WithoutTags(ctx), to+"/")
	return len(below) > 0, err
}

var errExists = errors.New("it exists; add --overwrite to replace it")

func (p *Plan) checkFree(ctx context.Context, c fileCopy) (err error) {
	switch {
	case p.isSource(c):
		return errors.New("it is the very file that is being copied")
	case p.overwrite:
		return nil
	case p.blobs == nil:
		_, err = os.Lstat(c.to)
	default:
		_, err = p.blobs.Stat(ctx, c.to)
	}
	if errors.Is(err, os.ErrNotExist) || errors.Is(err, storage.ErrNotFound) {
		return nil
	}
	return cmp.Or(err, errExists)
}

func (p *Plan) isSource(c fileCopy) bool {
	if p.blobs != nil {
		return c.from.Blob == c.to && c.from.Account == p.to.Account
	}
	from, fromErr := os.Stat(c.from.Path)
	to, toErr := os.Stat(c.to)
	return fromErr == nil && toErr == nil && os.SameFile(from, to)
}

// Files returns how many files there are to copy.
func (p *Plan) Files() int { return len(p.copies) }

// Run copies the files, and calls copied after each. Those calls may overlap.
func (p *Plan) Run(ctx context.Context, copied func(input.File)) error {
	marks := p.marks()
	data := slices.DeleteFunc(slices.Clone(p.copies), fileCopy.isMark)
	copyOne := func(ctx context.Context, c fileCopy) error {
		err := p.copy(ctx, c)
		if err == nil {
			copied(c.from)
		}
		return err
	}
	if p.overwrite && len(data) > 0 {
		if err := p.each(ctx, marks, p.removeOld); err != nil {
			return err
		}
	}
	if err := p.each(ctx, data, copyOne); err != nil {
		return err
	}
	return p.each(ctx, marks, copyOne)
}

// removeOld takes away a mark, which must not vouch for a mixture of old and new files.
func (p *Plan) removeOld(ctx context.Context, c fileCopy) error {
	if p.blobs != nil {
		return p.blobs.Delete(ctx, c.to, "")
	}
	if err := os.Remove(c.to); !errors.Is(err, os.ErrNotExist) {
		return err
	}
	return nil
}

func (p *Plan) each(ctx context.Context, copies []fileCopy, do func(context.Context, fileCopy) error) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(parallel)
	for _, c := range copies {
		group.Go(func() error {
			err := do(ctx, c)
			if err != nil && p.blobs != nil {
				c.to = connect.Address{Account: p.to.Account, Name: c.to}.String()
			}
			if err != nil {
				return fmt.Errorf("copying to %s: %w", c.to, err)
			}
			return nil
		})
	}
	return group.Wait()
}

func (p *Plan) copy(ctx context.Context, c fileCopy) error {
	write := func(w io.Writer) error {
		r, err := c.from.Open(ctx, p.store, 0, -1)
		if err != nil {
			return err
		}
		defer r.Close()
		_, err = io.CopyBuffer(struct{ io.Writer }{w}, r, make([]byte, min(c.from.Size+1, bufferSize)))
		return err
	}
	if p.blobs == nil {
		return writeFile(c.to, write)
	}
	var err error
	opt := storage.PutOptions{If: storage.Condition{Absent: !p.overwrite}, Durable: true}
	sameContainer := strings.HasPrefix(c.from.Blob, c.to[:strings.Index(c.to, "/")+1])
	if sameContainer && c.from.Account == p.to.Account && !p.to.Signed() {
		_, err = p.blobs.Copy(ctx, c.to, c.from.Blob, opt)
	} else {
		_, err = p.blobs.Put(ctx, c.to, opt, write)
	}
	if errors.Is(err, storage.ErrConflict) && !p.overwrite {
		return errExists
	}
	return err
}

// writeFile makes a file appear whole or not at all.
func writeFile(name string, write func(io.Writer) error) error {
	if err := os.MkdirAll(filepath.Dir(name), 0o777); err != nil {
		return err
	}
	old, err := os.Stat(name)
	replaces := err == nil
	if replaces && !old.Mode().IsRegular() {
		return errors.New("it is not a regular file")
	}
	file, err := os.OpenFile(filepath.Join(filepath.Dir(name), ".copying-"+rand.Text()[:8]), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	if err != nil {
		return err
	}
	if replaces {
		_ = file.Chmod(old.Mode().Perm()) // a private file stays private, where the system has modes
	}
	err = cmp.Or(write(file), file.Sync(), file.Close())
	if err == nil {
		err = os.Rename(file.Name(), name)
	}
	if err != nil {
		_ = os.Remove(file.Name()) // the first error is the one to report
	}
	return err
}
