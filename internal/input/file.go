// Package input owns reading: finding files, planning splits, and one reader per format.
//
// A planner looks at the start of the files and fixes the splits and each
// table's layout. A task then reads the records that start in its split, and
// no others, however far the last one reaches.
//
// To follow a table from its file to the job, read in this order:
//   - PlanTable samples each file (takeSample), which gives its Layout, and chooses the columns.
//   - Reader.batches reads a split of any format as batches of columns.
//   - Matrix, Fields, Records and Edges are views of those batches.
package input

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/whorl-mr/whorl/internal/storage"
	"github.com/whorl-mr/whorl/internal/storage/connect"
)

// File is one pinned version of an input file.
type File struct {
	Name    string `json:"name"`              // as the user knows it, for messages; holds no secret
	Path    string `json:"path,omitempty"`    // absolute, when read in place
	Blob    string `json:"blob,omitempty"`    // else "container/path"
	Account string `json:"account,omitempty"` // as in connect.Address, when the blob is not the store's own
	Size    int64  `json:"size"`
	Version string `json:"version"` // the ETag, or what stands for one on a local file

	// signed reaches the blob with a SAS token, which is never stored.
	signed storage.Blobs
	// content is set once all of this version has been fetched.
	content []byte
	// found says that this process's user named the file, and not a stored job.
	found bool
}

// Private reports that the store's workers cannot or may not read the file, and so need a copy.
// Whoever can write to a remote store must not reach a worker's files or its network through it.
func (f File) Private(store *storage.Store) bool {
	switch {
	case f.signed != nil:
		return true
	case store.Local:
		return false
	case f.Path != "":
		return sharedPath(store, f.Path) == ""
	}
	return !f.Address().Trusted()
}

// Address returns where a file that is not local lies.
func (f File) Address() connect.Address { return connect.Address{Account: f.Account, Name: f.Blob} }

// sharedPath returns the path by which all of a store's machines know a file,
// or "" unless it lies in their shared folder once links have been followed.
func sharedPath(store *storage.Store, path string) string {
	if store == nil || store.Shared == "" {
		return ""
	}
	folder, err := filepath.EvalSymlinks(store.Shared)
	if err != nil {
		return ""
	}
	// A file that has been removed is left for Open to report.
	if resolved, err := filepath.EvalSymlinks(path); err == nil {
		path = resolved
	} else {
		folder = store.Shared
	}
	within, err := filepath.Rel(folder, path)
	if err != nil || !filepath.IsLocal(within) {
		return ""
	}
	return filepath.Join(store.Shared, within)
}

// badInput is an error that no retry can mend.
type badInput struct{ error }

func (e badInput) Unwrap() error { return e.error }
func (badInput) Permanent() bool { return true }

func badf(format string, args ...any) error { return badInput{fmt.Errorf(format, args...)} }

// sourceError is a failure to get a file's bytes, as opposed to a fault in them.
type sourceError struct{ error }

func (e sourceError) Unwrap() error { return e.error }

// localVersion identifies a local file's content, for the keys of cached splits.
func localVersion(path string, info fs.FileInfo) string {
	return fmt.Sprintf("%x-%x-%x-%x", info.ModTime().UnixNano(), info.Size(), identity(info), changeTime(path))
}

// isVersion reports whether a file is still the version that was found. It ignores the time of
// change, which a chmod or a new link moves too. Jobs stored in format 1 have only the first two parts.
func isVersion(info fs.FileInfo, version string) bool {
	short := fmt.Sprintf("%x-%x", info.ModTime().UnixNano(), info.Size())
	return version == short || strings.HasPrefix(version, fmt.Sprintf("%s-%x-", short, identity(info)))
}

// Open reads length bytes from offset, fewer at the file's end, and all the
// rest if length is negative. It fails for good, also part way, if the file is
// no longer the version that was found.
func (f File) Open(ctx context.Context, store *storage.Store, offset, length int64) (io.ReadCloser, error) {
	if !f.found && f.Private(store) { // no submitter stores such a file
		return nil, sourceError{badf("%s is a local file or on a host outside Azure Storage and S3, and with remote storage workers read only blobs and the shared folder; submit the job again, which copies the file", f.Name)}
	}
	if length < 0 || length > f.Size-offset {
		length = max(f.Size-offset, 0)
	}
	r := &pinnedReader{ctx: ctx, file: f, left: length}
	var err error
	switch {
	case f.Path != "":
		if r.local, err = os.Open(f.Path); err == nil {
			r.Reader, r.Closer = io.NewSectionReader(r.local, offset, length), r.local
			if err = r.check(); err != nil {
				_ = r.Close()
			}
		}
	case length == 0: // Azure refuses an empty range
		return io.NopCloser(strings.NewReader("")), nil
	case f.content != nil:
		return io.NopCloser(bytes.NewReader(f.content[offset : offset+length])), nil
	default:
		var body io.ReadCloser
		body, err = f.get(ctx, store, offset, length)
		r.Reader, r.Closer = body, body
	}
	if err != nil {
		return nil, f.explain(err)
	}
	return r, nil
}

func (f File) get(ctx context.Context, store *storage.Store, offset, length int64) (io.ReadCloser, error) {
	blobs := f.signed
	if blobs == nil {
		var err error
		blobs, err = f.Address().Open(ctx, store)
		if err != nil {
			return nil, err
		}
	}
	return storage.Stream(ctx, blobs, f.Blob, f.Version, offset, length)
}

func (f File) explain(err error) error {
	switch {
	case errors.Is(err, storage.ErrConflict):
		err = badf("%s changed after the job was submitted; submit the job again", f.Name)
	case errors.Is(err, storage.ErrNotFound), errors.Is(err, fs.ErrNotExist):
		err = badf("%s was removed after the job was submitted; submit the job again", f.Name)
	case errors.Is(err, storage.ErrDenied), errors.Is(err, fs.ErrPermission):
		err = badf("cannot read %s: %w; give the worker's user or identity the right to read it", f.Name, err)
	default:
		err = fmt.Errorf("read %s: %w", f.Name, err)
	}
	return sourceError{err}
}

// pinnedReader never passes on bytes of another version, nor ends early.
type pinnedReader struct {
	io.Reader
	io.Closer
	ctx   context.Context
	file  File
	local *os.File
	left  int64
}

func (r *pinnedReader) check() error {
	if r.local == nil {
		return nil
	}
	info, err := r.local.Stat()
	if err == nil && !isVersion(info, r.file.Version) {
		return storage.ErrConflict
	}
	return err
}

func (r *pinnedReader) Read(p []byte) (int, error) {
	if r.left == 0 {
		return 0, io.EOF
	}
	n, err := r.Reader.Read(p)
	r.left -= int64(n)
	if errors.Is(err, io.EOF) {
		err = nil
		if r.left > 0 {
			err = io.ErrUnexpectedEOF
		}
	}
	if stop := errors.Join(r.ctx.Err(), r.check()); stop != nil {
		n, err = 0, stop
	}
	if err != nil {
		return n, r.file.explain(err)
	}
	return n, nil
}

// readAt fills p from offset, and returns less of it at the file's end.
func (f File) readAt(ctx context.Context, store *storage.Store, p []byte, offset int64) ([]byte, error) {
	p = p[:max(min(int64(len(p)), f.Size-offset), 0)]
	r, err := f.Open(ctx, store, offset, int64(len(p)))
	if err != nil {
		return nil, err
	}
	defer r.Close()
	_, err = io.ReadFull(r, p)
	return p, err
}
