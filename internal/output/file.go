package output

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/zeebo/xxh3"

	"github.com/whorl-mr/whorl/internal/storage"
)

// fileDestination is a destination that is one file, which appears whole or not at all.
type fileDestination interface {
	// exists reports whether the file is there, and fails if it cannot be written.
	exists(ctx context.Context) (bool, error)
	// put makes one try at publishing the parts as that file, and gives errAgain if it should be repeated.
	put(ctx context.Context, p *publication, parts []File) error
	// remove deletes the file if it is there.
	remove(ctx context.Context, p *publication) error
	// extended returns the file whose name is this one's and a suffix.
	extended(suffix string) fileDestination
}

func openFile(ctx context.Context, store *storage.Store, dest string) (fileDestination, error) {
	d, err := open(ctx, store, dest)
	switch d := d.(type) {
	case localFolder:
		return localFile(d), err
	case blobFolder:
		return blobFile{store, d.blobs, strings.TrimSuffix(d.prefix, "/")}, err
	}
	return nil, err
}

var errIsFolder = errors.New("it is a folder, and a name with this extension means one file; end the name with / to write a folder")

// Beside returns where a file that would lie among a folder's parts goes when the
// destination is one file: for clusters.csv and model.json, clusters.model.json.
func Beside(dest, name string) string {
	return dest[:len(dest)-len(FormatOf(dest))] + strings.ReplaceAll(name, "/", ".")
}

// CheckFile reports why a new job may not write the file dest. It changes nothing.
func CheckFile(ctx context.Context, store *storage.Store, dest string, overwrite bool) error {
	d, err := openFile(ctx, store, dest)
	if err != nil {
		return failure(dest, err)
	}
	exists, err := d.exists(ctx)
	if exists && !overwrite {
		err = occupied(filepath.Base(dest))
	}
	return failure(dest, err)
}

// publishFile joins the main parts into the file dest. The files beside them go
// first, so that whoever sees dest finds those too.
func (p *publication) publishFile(ctx context.Context, store *storage.Store, dest string) error {
	parts := slices.DeleteFunc(slices.Clone(p.files), func(f File) bool { return !f.IsPart() })
	for _, part := range parts {
		if part.Output() != "" {
			return fmt.Errorf("the result has the folder %s, so it cannot be one file; choose a folder", part.Output())
		}
		stored := FormatOf(part.Name)
		if part.Frame == nil && (stored == Parquet || stored == NumPy) && len(parts) > 1 {
			return errors.New("the job wrote these parts itself, so Whorl cannot join them; choose a folder")
		}
		if stored != FormatOf(dest) {
			return fmt.Errorf("the result was stored as %s; choose a folder, or run the job again with this destination", cmp.Or(stored, "plain text"))
		}
	}
	if len(parts) == 0 {
		return errors.New("the job wrote no main output")
	}
	put := func(name string, parts ...File) (fileDestination, error) {
		d, err := openFile(ctx, store, name)
		if err != nil {
			return nil, err
		}
		return d, repeat(func() error { return d.put(ctx, p, parts) })
	}
	for _, f := range p.files {
		if f.IsPart() {
			continue
		}
		if _, err := put(Beside(dest, f.Output()), f); err != nil {
			return err
		}
	}
	d, err := put(dest, parts...)
	if err != nil {
		return err
	}
	return p.markSample(ctx, d, parts[0].Sample)
}

// markSample writes a file beside dest that says that dest was made from a sample, since its own format may have no place for that.
// If it was not, markSample removes the mark of an earlier result.
func (p *publication) markSample(ctx context.Context, dest fileDestination, fraction float64) error {
	mark := dest.extended(".sample.json")
	if fraction == 0 {
		return mark.remove(ctx, p)
	}
	replacing := *p
	replacing.overwrite = true
	return repeat(func() error {
		return mark.put(ctx, &replacing, []File{{Data: fmt.Appendf(nil, "{\"sample\": %v}\n", fraction)}})
	})
}

// localFile is a file in the file system.
//
// A publisher writes a hidden copy beside it, asks whether the destination is
// still its job's, and renames the copy. A later publisher first removes such
// copies, which stops their owners for good.
type localFile localFolder

func (d localFile) exists(ctx context.Context) (bool, error) {
	info, err := os.Stat(d.path)
	switch {
	case err == nil && info.IsDir():
		return false, errIsFolder
	case err == nil && !info.Mode().IsRegular():
		return false, errors.New("it is not a regular file; leave -o out to write to standard output")
	}
	return err == nil, probe(filepath.Dir(d.path))
}

func (d localFile) put(ctx context.Context, p *publication, parts []File) error {
	dir := filepath.Dir(d.path)
	if err := os.MkdirAll(dir, 0o777); err != nil {
		return err
	}
	prefix := "." + stagePrefix + digest(filepath.Base(d.path))
	staged := filepath.Join(dir, prefix+p.stage+rand.Text()[:8])
	defer os.Remove(staged) //nolint:errcheck // it is gone once it has been published
	sum, err := d.stage(ctx, staged, parts)
	if err != nil {
		return err
	}
	copies, err := os.ReadDir(dir)
	if err := cmp.Or(err, p.stillOurs(ctx)); err != nil {
		return err
	}
	// Copies of this same result go last, since their owners may be at work.
	removeCopies := func(ofThisResult bool) {
		for _, entry := range copies {
			if strings.HasPrefix(entry.Name(), prefix) && strings.HasPrefix(entry.Name(), prefix+p.stage) == ofThisResult {
				_ = os.Remove(filepath.Join(dir, entry.Name())) // its owner may just have done so
			}
		}
	}
	removeCopies(false)
	switch exists, err := d.exists(ctx); {
	case err != nil:
		return err
	case exists && !p.overwrite && sumOf(d.path) != sum:
		return occupied(filepath.Base(d.path))
	}
	if err := os.Rename(staged, d.path); errors.Is(err, fs.ErrNotExist) {
		return errAgain
	} else if err != nil {
		return err
	}
	removeCopies(true)
	flush(os.Open(dir))
	return nil
}

func (d localFile) extended(suffix string) fileDestination {
	return localFile{d.store, d.path + suffix}
}

func (d localFile) remove(ctx context.Context, p *publication) error {
	if _, err := os.Stat(d.path); err != nil {
		return nil //nolint:nilerr // it is not there
	}
	if err := p.stillOurs(ctx); err != nil {
		return err
	}
	if err := os.Remove(d.path); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

// stage joins the parts into a new, flushed file and returns its checksum.
func (d localFile) stage(ctx context.Context, name string, parts []File) (uint64, error) {
	file, err := os.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	if err != nil {
		return 0, err
	}
	sum := xxh3.New()
	err = Copy(ctx, d.store, io.MultiWriter(file, sum), parts)
	if old, missing := os.Stat(d.path); missing == nil && old.Mode().IsRegular() {
		_ = file.Chmod(old.Mode().Perm()) // a private file stays private, where the system has modes
	}
	return sum.Sum64(), finish(file, err)
}

// sumOf returns a file's checksum, and 0 if it cannot be read.
func sumOf(name string) uint64 {
	file, err := os.Open(name)
	if err != nil {
		return 0
	}
	defer file.Close()
	sum := xxh3.New()
	if _, err := io.Copy(sum, file); err != nil {
		return 0
	}
	return sum.Sum64()
}

// blobFile is one blob. Its write names the ETag that was seen before stillOurs
// passed, and its tag says which result it is.
type blobFile struct {
	store *storage.Store
	blobs storage.Blobs
	name  string
}

func (d blobFile) exists(ctx context.Context) (bool, error) {
	if below, err := d.blobs.List(ctx, d.name+"/"); err != nil || len(below) > 0 {
		return false, cmp.Or(err, errIsFolder)
	}
	_, err := d.blobs.Stat(ctx, d.name)
	if errors.Is(err, storage.ErrNotFound) {
		return false, nil
	}
	return err == nil, err
}

func (d blobFile) put(ctx context.Context, p *publication, parts []File) error {
	old, err := d.blobs.Stat(ctx, d.name)
	exists := err == nil
	switch {
	case err != nil && !errors.Is(err, storage.ErrNotFound):
		return err
	case old.Tag == p.tag(d.name):
		return nil
	case exists && !p.overwrite && !strings.HasPrefix(old.Tag, p.jobTag(d.name)):
		return occupied(filepath.Base(d.name))
	}
	if err := p.stillOurs(ctx); err != nil {
		return err
	}
	options := storage.PutOptions{If: storage.Condition{Absent: !exists, ETag: old.ETag}, Tag: p.tag(d.name), Durable: true}
	_, err = d.blobs.Put(ctx, d.name, options, func(w io.Writer) error { return Copy(ctx, d.store, w, parts) })
	if errors.Is(err, storage.ErrConflict) {
		return errAgain
	}
	return err
}

func (d blobFile) extended(suffix string) fileDestination {
	return blobFile{d.store, d.blobs, d.name + suffix}
}

func (d blobFile) remove(ctx context.Context, p *publication) error {
	old, err := d.blobs.Stat(ctx, d.name)
	if err != nil { // also a denial: the permission to write may cover only the result's own name
		return ctx.Err()
	}
	if err := p.stillOurs(ctx); err != nil {
		return err
	}
	if err := d.blobs.Delete(ctx, d.name, old.ETag); !errors.Is(err, storage.ErrConflict) {
		return err
	}
	return nil
}
