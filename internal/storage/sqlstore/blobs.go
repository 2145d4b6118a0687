package sqlstore

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/whorl-mr/whorl/internal/storage"
)

// Blobs keeps each blob as a row of an index. Unless its content is inline in
// that row, it is in a file named by the ETag, which is complete before the row
// exists and never changes. So the database decides every condition, and Files
// needs no locks or conditional writes and never sees a blob's own name.
type Blobs struct {
	DB    DB
	Files Files
	// MaxInline is the size of the largest blob that needs no file.
	MaxInline int
}

type entry struct {
	storage.Blob
	inline bool
	data   []byte
}

func blobError(name string, err error) error { return fmt.Errorf("blob %s: %w", name, err) }

// errInline ends the writing of a file that turns out not to be needed.
var errInline = errors.New("the content fits in its row")

// Put implements storage.Blobs.
func (b *Blobs) Put(ctx context.Context, name string, opt storage.PutOptions, write func(io.Writer) error) (storage.Blob, error) {
	etag, content := newETag(), &spiller{limit: int64(b.MaxInline)}
	err := b.Files.Write(ctx, etag, opt.Durable, func(file io.Writer) error {
		content.file = file
		if err := write(content); err != nil || content.size > content.limit {
			return err
		}
		return errInline
	})
	inline := errors.Is(err, errInline)
	if err != nil && !inline {
		return storage.Blob{}, err
	}
	return b.commit(ctx, name, opt, entry{storage.Blob{ETag: etag, Size: content.size}, inline, content.held})
}

// spiller holds content back from a file until there is more of it than limit.
type spiller struct {
	file        io.Writer
	held        []byte
	size, limit int64
}

func (s *spiller) Write(p []byte) (int, error) {
	s.size += int64(len(p))
	if s.size <= s.limit {
		s.held = append(s.held, p...)
		return len(p), nil
	}
	if s.held != nil {
		if _, err := s.file.Write(s.held); err != nil {
			return 0, err
		}
		s.held = nil
	}
	return s.file.Write(p)
}

// Copy implements storage.Blobs.
func (b *Blobs) Copy(ctx context.Context, name, from string, opt storage.PutOptions) (storage.Blob, error) {
	etag := newETag()
	source, err := b.use(ctx, from, "", func(e entry) error { return b.Files.Copy(ctx, etag, e.ETag, e.Size, opt.Durable) })
	if err != nil {
		return storage.Blob{}, err
	}
	source.ETag = etag
	return b.commit(ctx, name, opt, source)
}

// commit enters e, whose file is written, in the index.
func (b *Blobs) commit(ctx context.Context, name string, opt storage.PutOptions, e entry) (storage.Blob, error) {
	e.Name, e.Tag, e.Modified = name, opt.Tag, time.Now()
	if err := ctx.Err(); err != nil {
		b.discard(ctx, e)
		return storage.Blob{}, err
	}
	err := b.swap(ctx, e, opt.If)
	switch {
	case err == nil && opt.Durable:
		err = b.DB.Flush()
	case err != nil && !errors.Is(err, storage.ErrTransient) && ctx.Err() == nil:
		// Without an answer the row may exist all the same, and then the file is left to Sweep.
		b.discard(ctx, e)
	}
	if err != nil {
		return storage.Blob{}, blobError(name, err)
	}
	return e.Blob, nil
}

func (b *Blobs) swap(ctx context.Context, e entry, cond storage.Condition) error {
	const (
		insert = "INSERT INTO whorl.blobs VALUES ($1, $2, whorl.now(), $3, $4, $5, $6) ON CONFLICT DO NOTHING"
		update = "UPDATE whorl.blobs SET etag = $2, modified = whorl.now(), size = $3, tag = $4, inline = $5, data = $6 WHERE name = $1 AND etag = $7"
	)
	args := []any{e.Name, e.ETag, e.Size, e.Tag, e.inline, e.data}
	for {
		if cond.ETag == "" {
			inserted, err := b.DB.Change(ctx, nil, insert, args...)
			if inserted || err != nil {
				return err
			}
		}
		old, err := b.find(ctx, e.Name)
		if err != nil && !errors.Is(err, storage.ErrNotFound) {
			return err
		}
		if !cond.Holds(old.ETag) {
			return storage.ErrConflict
		}
		replaced, err := b.DB.Change(ctx, nil, update, append(args, old.ETag)...)
		if replaced {
			b.discard(ctx, old)
		}
		if replaced || err != nil {
			return err
		}
	}
}

// discard removes the file of an entry that the index does not hold. If that
// fails, as on Windows while a reader has it open, Sweep gets it.
func (b *Blobs) discard(ctx context.Context, e entry) {
	if e.inline {
		return
	}
	if ctx.Err() != nil {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(context.WithoutCancel(ctx), discardLimit)
		defer cancel()
	}
	_ = b.Files.Remove(ctx, e.ETag)
}

func scanBlob(row Row, b *storage.Blob, more ...any) error {
	var modified int64
	err := row.Scan(append([]any{&b.Name, &b.ETag, &modified, &b.Size, &b.Tag}, more...)...)
	b.Modified = time.Unix(0, modified)
	return err
}

func (b *Blobs) find(ctx context.Context, name string) (entry, error) {
	scan := func(row Row, e *entry) error { return scanBlob(row, &e.Blob, &e.inline, &e.data) }
	found, err := collect(ctx, b.DB, scan, "SELECT name, etag, modified, size, tag, inline, data FROM whorl.blobs WHERE name = $1", name)
	if len(found) == 0 {
		return entry{}, blobError(name, cmp.Or(err, storage.ErrNotFound))
	}
	// Whoever can write to the database must not reach other files through it.
	if strings.ContainsAny(found[0].ETag, `/\.:`) {
		return entry{}, fmt.Errorf("blob %s: its row names a file outside the store", name)
	}
	return found[0], nil
}

// use returns a blob's entry, in the version etag if that is given. Unless the content is inline, it calls open with it.
func (b *Blobs) use(ctx context.Context, name, etag string, open func(entry) error) (entry, error) {
	var gone string
	for {
		e, err := b.find(ctx, name)
		switch {
		case err != nil:
			return e, err
		case etag != "" && etag != e.ETag:
			return e, blobError(name, storage.ErrConflict)
		case e.inline:
			return e, nil
		case e.ETag == gone:
			return e, fmt.Errorf("blob %s: its file is missing or has the wrong size: %w", name, storage.ErrNotFound)
		}
		switch err := open(e); {
		case err == nil:
			return e, nil
		case !errors.Is(err, storage.ErrNotFound):
			return e, blobError(name, err)
		}
		gone = e.ETag // replaced a moment ago, or lost with the power: look again
	}
}

// Get implements storage.Blobs.
func (b *Blobs) Get(ctx context.Context, name, etag string, offset, length int64) (io.ReadCloser, error) {
	lengthIn := func(size int64) int64 {
		if rest := max(0, size-offset); length < 0 || length > rest {
			return rest
		}
		return length
	}
	var body io.ReadCloser
	e, err := b.use(ctx, name, etag, func(e entry) (err error) {
		body, err = b.Files.Read(ctx, e.ETag, e.Size, offset, lengthIn(e.Size))
		return err
	})
	if err != nil {
		return nil, err
	}
	if e.inline {
		body = io.NopCloser(io.NewSectionReader(bytes.NewReader(e.data), offset, lengthIn(e.Size)))
	}
	return storage.Body{ReadCloser: body, ETag: e.ETag}, nil
}

// WithFile calls use with the name and size of the file that holds a blob. An inline blob gives errors.ErrUnsupported.
func (b *Blobs) WithFile(ctx context.Context, name string, use func(file string, size int64) error) error {
	e, err := b.use(ctx, name, "", func(e entry) error { return use(e.ETag, e.Size) })
	if err == nil && e.inline {
		return blobError(name, errors.ErrUnsupported)
	}
	return err
}

// Stat implements storage.Blobs.
func (b *Blobs) Stat(ctx context.Context, name string) (storage.Blob, error) {
	e, err := b.find(ctx, name)
	return e.Blob, err
}

// List implements storage.Blobs.
func (b *Blobs) List(ctx context.Context, prefix string) ([]storage.Blob, error) {
	const query = "SELECT name, etag, modified, size, tag FROM whorl.blobs WHERE name >= $1 AND name < $2 ORDER BY name"
	scan := func(row Row, b *storage.Blob) error { return scanBlob(row, b) }
	return collect(ctx, b.DB, scan, query, prefix, prefix+afterAll)
}

// Delete implements storage.Blobs.
func (b *Blobs) Delete(ctx context.Context, name, etag string) error {
	for {
		old, err := b.find(ctx, name)
		switch {
		case errors.Is(err, storage.ErrNotFound):
			return nil
		case err != nil:
			return err
		case etag != "" && etag != old.ETag:
			return blobError(name, storage.ErrConflict)
		}
		deleted, err := b.DB.Change(ctx, nil, "DELETE FROM whorl.blobs WHERE name = $1 AND etag = $2", name, old.ETag)
		if deleted {
			b.discard(ctx, old)
		}
		if deleted || err != nil {
			return err
		}
	}
}
