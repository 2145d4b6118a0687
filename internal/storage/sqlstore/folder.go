package sqlstore

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"sync"
	"syscall"
	"time"

	"github.com/whorl-mr/whorl/internal/storage"
)

const (
	bufferSize = 256 << 10
	directSize = 32 << 10 // a write this large is not worth buffering
	writeback  = 1 << 20  // how much of a durable file goes to the disk at a time
)

// Folder is the Files in a directory. Each file is closed before any other process
// learns its name, which is all that a network file system needs to show it whole.
type Folder struct {
	Dir string
	// Store names the store in messages.
	Store string
	// Mode, if not zero, is given to every file whatever the writer's umask, so that other users can read it.
	Mode fs.FileMode
}

func (f Folder) path(name string) string { return filepath.Join(f.Dir, name) }

// Explain maps an error of the file system to the contract's.
func (f Folder) Explain(err error) error {
	switch {
	case err == nil:
		return nil
	case diskFull(err):
		return fmt.Errorf("the disk that holds the store in %s is full; free some space, or remove old jobs with gc: %w", f.Store, err)
	case errors.Is(err, fs.ErrPermission):
		return fmt.Errorf("%w to the store in %s; run as a user who may write there, or name another folder: %w", storage.ErrDenied, f.Store, err)
	case errors.Is(err, syscall.ENOTDIR):
		return fmt.Errorf("cannot keep a store in %s, which is a file or lies below one; name a folder", f.Store)
	}
	return fmt.Errorf("store in %s: %w", f.Store, err)
}

var buffers = sync.Pool{New: func() any { return new([bufferSize]byte) }}

// Write implements Files.
func (f Folder) Write(ctx context.Context, name string, durable bool, write func(io.Writer) error) error {
	buf := buffers.Get().(*[bufferSize]byte)
	defer buffers.Put(buf)
	w := &fileWriter{ctx: ctx, folder: f, name: name, buf: buf[:0], durable: durable}
	err := write(w)
	if err == nil {
		w.emit(w.buf)
	}
	err = cmp.Or(w.err, err)
	if w.file == nil {
		return err
	}
	err = cmp.Or(err, f.Explain(w.file.Close()))
	if err == nil {
		err = f.settle(name, durable)
	}
	if err != nil {
		_ = os.Remove(f.path(name)) // else Sweep gets it
	}
	return err
}

// settle checks that a written file is still there, and flushes it if asked.
func (f Folder) settle(name string, durable bool) error {
	_, err := os.Stat(f.path(name))
	if errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("%w: a file was swept away while its writer was suspended", storage.ErrTransient)
	}
	if err == nil && durable {
		err = errors.Join(SyncFile(f.path(name)), syncDir(f.Dir))
	}
	return f.Explain(err)
}

// SyncFile flushes a file to the disk.
func SyncFile(path string) error { return syncPath(path, os.O_RDWR) }

func syncPath(path string, flag int) error {
	f, err := os.OpenFile(path, flag, 0)
	if err != nil {
		return err
	}
	return errors.Join(f.Sync(), f.Close())
}

// Open opens a file. One of another size was cut short by power loss, and counts as missing.
func (f Folder) Open(name string, size int64) (*os.File, error) {
	file, err := os.Open(f.path(name))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, storage.ErrNotFound
	} else if err != nil {
		return nil, f.Explain(err)
	}
	info, err := file.Stat()
	if err == nil && info.Size() == size {
		return file, nil
	}
	_ = file.Close() // it was only read
	return nil, cmp.Or(f.Explain(err), storage.ErrNotFound)
}

// Read implements Files.
func (f Folder) Read(_ context.Context, name string, size, offset, length int64) (io.ReadCloser, error) {
	file, err := f.Open(name, size)
	if err != nil {
		return nil, err
	}
	return struct {
		io.Reader
		io.Closer
	}{io.NewSectionReader(file, offset, length), file}, nil
}

// Copy implements Files, with a hard link where the file system has them.
func (f Folder) Copy(ctx context.Context, name, from string, size int64, durable bool) error {
	source, err := f.Open(from, size)
	if err != nil {
		return err
	}
	defer source.Close()
	if os.Link(f.path(from), f.path(name)) == nil {
		return f.settle(name, durable)
	}
	return f.Write(ctx, name, durable, func(w io.Writer) error {
		_, err := io.Copy(w, source)
		return err
	})
}

// Remove implements Files.
func (f Folder) Remove(_ context.Context, name string) error {
	if err := os.Remove(f.path(name)); !errors.Is(err, fs.ErrNotExist) {
		return f.Explain(err)
	}
	return nil
}

// Untouched implements Files.
func (f Folder) Untouched(_ context.Context, since time.Time) (names []string, err error) {
	files, err := os.ReadDir(f.Dir)
	for _, file := range files {
		if info, err := file.Info(); err == nil && info.ModTime().Before(since) {
			names = append(names, file.Name())
		}
	}
	return names, f.Explain(err)
}

// fileWriter gathers small writes, and makes its file when the first bytes must go there.
type fileWriter struct {
	ctx    context.Context
	folder Folder
	name   string
	buf    []byte
	file   *os.File
	err    error

	durable       bool
	written, sent int64 // to the file, and from there to the disk
}

func (w *fileWriter) Write(p []byte) (int, error) {
	if len(p) >= directSize || len(w.buf)+len(p) > cap(w.buf) {
		w.emit(w.buf)
		w.buf = w.buf[:0]
	}
	if len(p) >= directSize {
		w.emit(p)
	} else {
		w.buf = append(w.buf, p...)
	}
	if w.err != nil {
		return 0, w.err
	}
	return len(p), nil
}

func (w *fileWriter) emit(p []byte) {
	w.err = cmp.Or(w.err, w.ctx.Err())
	if w.err != nil || len(p) == 0 {
		return
	}
	if w.file == nil {
		w.err = w.folder.Explain(w.create())
		if w.err != nil {
			return
		}
	}
	n, err := w.file.Write(p)
	w.written, w.err = w.written+int64(n), w.folder.Explain(err)
	if w.durable && w.written-w.sent >= writeback {
		end := w.written / writeback * writeback // whole pages, which are not written again
		startWriteback(w.file, w.sent, end-w.sent)
		w.sent = end
	}
}

func (w *fileWriter) create() (err error) {
	// The directory's mode keeps others out.
	w.file, err = os.OpenFile(w.folder.path(w.name), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	if err == nil && w.folder.Mode != 0 {
		_ = w.file.Chmod(w.folder.Mode) // some network file systems fix modes when they are mounted
	}
	return err
}
