package sqlstore

import (
	"context"
	"io"
	"strconv"
	"strings"
	"time"
)

// discardLimit bounds the removal of a file whose writer has been cancelled.
const discardLimit = 2 * time.Second

// Files holds the content of large blobs. Each name is written once.
// A file that is missing gives storage.ErrNotFound, and so may one that does not have its size.
type Files interface {
	// Write calls write once and stores what it writes. If write fails, it stores nothing and returns that error.
	Write(ctx context.Context, name string, durable bool, write func(io.Writer) error) error
	// Read reads a range that lies within the file, or is empty.
	Read(ctx context.Context, name string, size, offset, length int64) (io.ReadCloser, error)
	Copy(ctx context.Context, name, from string, size int64, durable bool) error
	Remove(ctx context.Context, name string) error
	// Untouched returns the files that nobody has written to since a time.
	Untouched(ctx context.Context, since time.Time) ([]string, error)
}

// newETag starts with the time, because a hard link has no age of its own.
func newETag() string { return strconv.FormatInt(time.Now().Unix(), 10) + "-" + token() }

// MadeBefore reports whether a file's name says that its writing began before a time.
func MadeBefore(name string, cutoff time.Time) bool {
	seconds, _, _ := strings.Cut(name, "-")
	made, err := strconv.ParseInt(seconds, 10, 64)
	return err == nil && made < cutoff.Unix()
}

// Sweep removes the files that killed writers left behind: those older than age that no blob names.
func (b *Blobs) Sweep(ctx context.Context, age time.Duration) error {
	cutoff := time.Now().Add(-age)
	old, err := b.Files.Untouched(ctx, cutoff)
	if err != nil || len(old) == 0 {
		return err
	}
	etags, err := collect(ctx, b.DB, scanValue[string], "SELECT etag FROM whorl.blobs WHERE NOT inline")
	if err != nil {
		return err
	}
	used := make(map[string]bool, len(etags))
	for _, etag := range etags {
		used[etag] = true
	}
	for _, name := range old {
		if used[name] || !MadeBefore(name, cutoff) {
			continue
		}
		if err := b.Files.Remove(ctx, name); err != nil {
			return err
		}
	}
	return nil
}
