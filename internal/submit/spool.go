package submit

import (
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	goruntime "runtime"

	"github.com/zeebo/xxh3"

	"github.com/whorl-mr/whorl/internal/input"
	"github.com/whorl-mr/whorl/internal/rows"
	"github.com/whorl-mr/whorl/internal/storage"
)

// spool is a copy of standard input or a pipe, kept since an upload may have to start again.
type spool struct {
	file *os.File
	sum  string
}

// newSpoolFile returns a temporary file that the system frees when this process ends, however it ends.
func newSpoolFile() (*os.File, error) {
	const create, deleteOnClose = os.O_RDWR | os.O_CREATE | os.O_EXCL, 0x04000000 // Windows' FILE_FLAG_DELETE_ON_CLOSE
	path := filepath.Join(os.TempDir(), "whorl-input-"+rows.Token())
	if goruntime.GOOS == "windows" {
		return os.OpenFile(path, create|deleteOnClose, 0o600)
	}
	file, err := os.OpenFile(path, create, 0o600)
	if err == nil {
		err = os.Remove(path)
	}
	return file, err
}

// spool saves the stream that arg names. Only Draft.open can read the file that it returns.
func (d *Draft) spool(ctx context.Context, arg string) ([]input.File, error) {
	name, open := arg, func() (io.ReadCloser, error) { return os.Open(arg) }
	if arg == "-" {
		if d.options.Stdin == nil {
			return nil, Usagef("- reads standard input, so set the submission's Stdin")
		}
		if d.stdinUsed {
			return nil, Usagef("- reads standard input, which can be read only once; save it to a file to use it twice")
		}
		d.stdinUsed = true
		name, open = "stdin", func() (io.ReadCloser, error) { return io.NopCloser(d.options.Stdin), nil }
	}
	file, err := newSpoolFile()
	if err != nil {
		return nil, notSaved(name, err)
	}
	saved := &spool{file: file}
	d.spools[file.Name()] = saved
	// Opening or reading a pipe can block for good, and must not outlast ctx.
	var size int64
	hash, copied := xxh3.New(), make(chan error, 1)
	go func() {
		stream, err := open()
		if err == nil {
			defer stream.Close()
			size, err = io.Copy(io.MultiWriter(file, hash), stream)
		}
		copied <- err
	}()
	select {
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	case err = <-copied:
	}
	if err != nil {
		return nil, notSaved(name, err)
	}
	saved.sum = fmt.Sprintf("%x", hash.Sum128().Bytes())
	return []input.File{{Name: name, Path: file.Name(), Size: size}}, nil
}

func notSaved(name string, err error) error {
	return fmt.Errorf("cannot copy %s to the temporary folder %s; if that is full or missing, set TMPDIR to another: %w", name, os.TempDir(), err)
}

// open reads one of the draft's files whole.
func (d *Draft) open(ctx context.Context, store *storage.Store, f input.File) (io.ReadCloser, error) {
	if saved := d.spools[f.Path]; saved != nil {
		return io.NopCloser(io.NewSectionReader(saved.file, 0, f.Size)), nil
	}
	return f.Open(ctx, store, 0, -1)
}
