// Package output owns a job's destination, a folder or one file, local or among blobs:
// whether it may be written, and the publishing of a finished result there.
//
// A reader who sees _SUCCESS sees one whole result beside it, although
// publishers may run twice at once, die at any step, or wake long after another
// job has taken the destination over. What keeps a late publisher out is that
// it looks first, then asks whether the destination is still its job's, and
// then acts only in ways that fail if anyone has been there since.
package output

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/zeebo/xxh3"
	"golang.org/x/sync/errgroup"

	"github.com/whorl-mr/whorl/internal/storage"
	"github.com/whorl-mr/whorl/internal/storage/connect"
)

const (
	parallel   = 8 // files at once
	bufferSize = 256 << 10
	// maxRounds bounds how often a publisher starts over, which it does only
	// when another has changed the destination under it.
	maxRounds = 200
)

// File is one file of a result.
type File struct {
	Name string // within the destination: "part-00000", "model.json", "labels/part-00000"
	Blob string // holds the content; if empty, Data does
	Data []byte
	Size int64  // of Blob
	Sum  uint64 // xxh3.Hash of Blob
	// Frame is set for a part that holds a table in some format.
	Frame *Frame `json:",omitempty"`
	// Lent says that the job's own destination, a local folder, may hold Blob's very file by a hard link.
	// Users may edit that file, so any other destination must get a copy of the bytes.
	Lent bool `json:",omitempty"`
	// Sample is the job's --sample, if the file was made from only that part of the input.
	Sample float64 `json:",omitempty"`
	// Disposable allows such a link to the destination in hand.
	Disposable bool `json:"-"`
	// Placed is the ETag of a copy at the destination that Spread.Place has checked, if any.
	Placed string `json:"-"`
}

// ErrOccupied reports a destination that holds data which may not be replaced.
var ErrOccupied = errors.New("already holds data")

// SourceError reports a File whose Blob is missing or damaged, and has to be computed again.
type SourceError struct {
	Blob string
	Err  error
}

func (e *SourceError) Error() string { return fmt.Sprintf("result blob %s: %v", e.Blob, e.Err) }
func (e *SourceError) Unwrap() error { return e.Err }

var (
	errDamaged = errors.New("its size or checksum is wrong")
	errAgain   = errors.New("another process keeps changing it; stop that process, or choose another destination")
)

type destination interface {
	// names lists some of what the destination holds: all at its top level, at least.
	names(ctx context.Context) ([]string, error)
	// round makes one try at publishing, and gives errAgain if it should be repeated.
	round(ctx context.Context, p *publication) error
}

func open(ctx context.Context, store *storage.Store, dest string) (destination, error) {
	if connect.IsAddress(dest) {
		return openBlobs(ctx, store, dest)
	}
	if dest == "" {
		return nil, errors.New("it is neither a folder nor an address")
	}
	return localFolder{store, resolve(dest).String()}, nil
}

func failure(dest string, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("output %s: %w", storage.Redact(dest), err)
}

func occupied(name string) error {
	return fmt.Errorf("%w (%s); choose another destination or add --overwrite", ErrOccupied, name)
}

// Check reports why a new job may not publish to dest. It changes nothing.
func Check(ctx context.Context, store *storage.Store, dest string, overwrite bool) error {
	if FormatOf(dest) != "" {
		return CheckFile(ctx, store, dest, overwrite)
	}
	d, err := open(ctx, store, dest)
	if err != nil {
		return failure(dest, err)
	}
	names, err := d.names(ctx)
	for _, name := range names {
		if isForeignPart(name) {
			return failure(dest, fmt.Errorf("%w from another tool (%s), which Whorl does not remove; empty it or choose another destination", ErrOccupied, name))
		}
		if !overwrite && !strings.HasPrefix(name, ".") && !strings.HasPrefix(name, stagePrefix) {
			err = occupied(name)
		}
	}
	return failure(dest, err)
}

// Publish makes files the content of dest, with _SUCCESS last, or joins them if
// dest names one file. Repeating it is harmless. With overwrite it first removes _SUCCESS, and then only what
// Whorl wrote; without, it gives ErrOccupied rather than replace anything.
//
// stillOurs, if not nil, must fail from the moment that another job, or another
// result of this job, may be published to dest. Publish then returns its error.
// The store must be Reliable.
func Publish(ctx context.Context, store *storage.Store, dest, job string, files []File, overwrite bool, stillOurs func(context.Context) error) error {
	if stillOurs == nil {
		stillOurs = context.Context.Err
	}
	d, err := open(ctx, store, dest)
	if err != nil {
		return failure(dest, err)
	}
	p, err := newPublication(job, files)
	if err != nil {
		return failure(dest, err)
	}
	p.overwrite, p.stillOurs = overwrite, stillOurs
	if FormatOf(dest) != "" {
		err = p.publishFile(ctx, store, dest)
	} else {
		err = repeat(func() error { return d.round(ctx, p) })
	}
	return failure(dest, p.unlessOver(ctx, err))
}

// unlessOver returns err, unless that is what a publisher must expect whose job is over.
func (p *publication) unlessOver(ctx context.Context, err error) error {
	if _, lost := errors.AsType[*SourceError](err); lost || errors.Is(err, ErrOccupied) {
		return cmp.Or(p.stillOurs(ctx), err)
	}
	return err
}

// repeat calls round until it gives something other than errAgain.
func repeat(round func() error) (err error) {
	for range maxRounds {
		err = round()
		if !errors.Is(err, errAgain) {
			break
		}
	}
	return err
}

func (f File) copyTo(ctx context.Context, blobs storage.Blobs, w io.Writer) error {
	if f.Blob == "" {
		_, err := io.Copy(w, bytes.NewReader(f.Data))
		return err
	}
	body, err := storage.Stream(ctx, blobs, f.Blob, "", 0, f.Size+1)
	if err == nil {
		defer body.Close()
		err = f.verify(w, body)
	}
	return f.blame(err)
}

// verify copies r to w and checks that it was f's content.
func (f File) verify(w io.Writer, r io.Reader) error {
	sum := xxh3.New()
	n, err := io.CopyBuffer(io.MultiWriter(w, sum), io.LimitReader(r, f.Size+1), make([]byte, min(f.Size+1, bufferSize)))
	if err == nil && (n != f.Size || sum.Sum64() != f.Sum) {
		return errDamaged
	}
	return err
}

// blame makes err a SourceError if it means that f's blob is missing or damaged.
func (f File) blame(err error) error {
	for _, cause := range []error{storage.ErrNotFound, errDamaged} {
		if errors.Is(err, cause) {
			return &SourceError{f.Blob, cause}
		}
	}
	return err
}

// each calls do for all items, several at once, and waits for those it started.
func each[T any](ctx context.Context, items []T, do func(context.Context, int, T) error) error {
	ctx = storage.WithReadAhead(ctx, storage.ReadAhead(ctx)/int64(min(max(len(items), 1), parallel)))
	g, inner := errgroup.WithContext(ctx)
	g.SetLimit(parallel)
	for i, item := range items {
		g.Go(func() error {
			if err := inner.Err(); err != nil {
				return err
			}
			return do(inner, i, item)
		})
	}
	return g.Wait()
}
