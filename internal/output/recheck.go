package output

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"slices"
	"strings"

	"github.com/zeebo/xxh3"

	"github.com/whorl-mr/whorl/internal/storage"
)

// openMark opens what shows which result dest holds: its one file, or its folder's _SUCCESS.
func openMark(ctx context.Context, store *storage.Store, dest string) (io.ReadCloser, error) {
	if FormatOf(dest) == "" {
		dest = strings.TrimSuffix(dest, "/") + "/" + success
	}
	address, isAddress := blobPrefix(dest)
	if !isAddress {
		return os.Open(dest)
	}
	blobs, err := address.Open(ctx, store)
	if err != nil {
		return nil, err
	}
	blob, err := blobs.Stat(ctx, address.Name)
	if err != nil {
		return nil, err
	}
	return storage.Stream(ctx, blobs, address.Name, blob.ETag, 0, blob.Size)
}

// IsGone reports whether dest is known to hold no result.
func IsGone(ctx context.Context, store *storage.Store, dest string) bool {
	mark, err := openMark(ctx, store, dest)
	if err == nil {
		_ = mark.Close()
	}
	return errors.Is(err, fs.ErrNotExist) || errors.Is(err, storage.ErrNotFound)
}

// Differs reports whether dest is known to hold something other than files. If dest is one file, it reads all of it.
func Differs(ctx context.Context, store *storage.Store, dest string, files []File) bool {
	p, err := newPublication("", files)
	if err != nil {
		return false
	}
	mark, err := openMark(ctx, store, dest)
	if err != nil {
		return false
	}
	defer mark.Close()
	got, want := xxh3.New(), xxh3.New()
	if _, err := io.Copy(got, mark); err != nil {
		return false
	}
	if FormatOf(dest) == "" {
		return got.Sum64() != xxh3.Hash(p.manifest)
	}
	parts := slices.DeleteFunc(p.files, func(f File) bool { return !f.IsPart() })
	return Copy(ctx, store, want, parts) == nil && got.Sum64() != want.Sum64()
}
