package input

import (
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/whorl-mr/whorl/internal/storage"
	"github.com/whorl-mr/whorl/internal/storage/connect"
)

func findBlobs(ctx context.Context, store *storage.Store, arg string, withHidden bool) ([]File, error) {
	address, err := connect.ParseAddress(arg)
	if err != nil {
		return nil, badf("input is a local path or an address: %w", err)
	}
	blobs, err := address.Open(ctx, store)
	if err != nil {
		return nil, err
	}
	found, err := listBlobs(storage.WithoutTags(ctx), blobs, address.Name, withHidden)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", address, err)
	}
	if len(found) == 0 {
		return nil, badf("no blobs at %s%s", address, skipNote(withHidden))
	}
	files := make([]File, len(found))
	for i, b := range found {
		f := File{Account: address.Account, Blob: b.Name, Size: b.Size, Version: b.ETag, found: true}
		f.Name = f.Address().String()
		if address.Signed() {
			f.signed = blobs
		}
		files[i] = f
	}
	return files, nil
}

// listBlobs takes name for a blob, else a folder, else a glob.
func listBlobs(ctx context.Context, blobs storage.Blobs, name string, withHidden bool) ([]storage.Blob, error) {
	var exact []storage.Blob
	if strings.Contains(name, "/") && !strings.HasSuffix(name, "/") {
		b, err := blobs.Stat(ctx, name)
		if err == nil {
			// With a hierarchical namespace a folder is an empty blob.
			exact = append(exact, b)
			if b.Size > 0 {
				return exact, nil
			}
		} else if !errors.Is(err, storage.ErrNotFound) {
			return nil, err
		}
	}
	folder := strings.TrimSuffix(name, "/")
	found, err := listFolder(ctx, blobs, folder+"/", "**", withHidden)
	switch {
	case len(found) > 0:
		return found, nil
	case len(exact) > 0 && (err == nil || errors.Is(err, storage.ErrDenied)): // a blob's own SAS cannot list
		return exact, nil
	case err != nil || !strings.ContainsAny(name, globChars):
		return nil, err
	}
	base, pattern := doublestar.SplitPattern(folder)
	if base == "." || !doublestar.ValidatePattern(pattern) {
		return nil, badf("not a valid glob; a container's name cannot hold one")
	}
	return listFolder(ctx, blobs, base+"/", pattern+"/**", withHidden)
}

// listFolder returns the blobs under a prefix whose remaining names match a pattern, less the markers of folders.
func listFolder(ctx context.Context, blobs storage.Blobs, prefix, pattern string, withHidden bool) ([]storage.Blob, error) {
	all, err := blobs.List(ctx, prefix)
	folders := map[string]bool{}
	for _, b := range all {
		for dir := path.Dir(b.Name); len(dir) >= len(prefix) && !folders[dir]; dir = path.Dir(dir) {
			folders[dir] = true
		}
	}
	kept := slices.DeleteFunc(slices.Clone(all), func(b storage.Blob) bool {
		marker := b.Size == 0 && (folders[b.Name] || strings.HasSuffix(b.Name, "/"))
		rest := strings.TrimPrefix(b.Name, prefix)
		return marker || !doublestar.MatchUnvalidated(pattern, rest) || !withHidden && hiddenMatch(pattern, rest)
	})
	if err == nil && !withHidden {
		err = refuseLogsOfBlobs(ctx, blobs, prefix, all, kept)
	}
	if err != nil {
		return nil, err
	}
	return kept, nil
}
