package output

import (
	"context"
	"errors"
	"slices"

	"github.com/whorl-mr/whorl/internal/storage"
	"github.com/whorl-mr/whorl/internal/storage/connect"
)

// Spread lets many workers do the slow part of Publish, which is to copy files among blobs and
// read them back. One calls Clear, then each calls Place for some of the files, and last one calls
// Publish. Publish alone decides: it does again whatever is missing or has changed since.
type Spread struct {
	dest   string
	folder blobFolder
	p      *publication
}

// CanSpread reports whether dest is a folder among blobs.
func CanSpread(dest string) bool { return connect.IsAddress(dest) && FormatOf(dest) == "" }

// NewSpread takes the arguments of the Publish that is to follow.
func NewSpread(ctx context.Context, store *storage.Store, dest, job string, files []File, overwrite bool, stillOurs func(context.Context) error) (*Spread, error) {
	folder, err := openBlobs(ctx, store, dest)
	if err != nil {
		return nil, failure(dest, err)
	}
	p, err := newPublication(job, files)
	if err != nil {
		return nil, failure(dest, err)
	}
	p.overwrite, p.stillOurs = overwrite, stillOurs
	return &Spread{dest, folder, p}, nil
}

// Clear takes an old result's _SUCCESS away, so that its files may be replaced.
func (s *Spread) Clear(ctx context.Context) error {
	err := repeat(func() error {
		found, err := s.folder.survey(ctx, s.p)
		if err == nil && !found.done {
			err = s.folder.makeRoom(ctx, s.p, found)
		}
		if err == nil && !found.done {
			err = s.folder.stage(ctx, s.p, found)
		}
		if errors.Is(err, storage.ErrConflict) || err == nil && !found.done && s.p.stillOurs(ctx) != nil {
			return errAgain // the next round finds what to withdraw
		}
		return err
	})
	return failure(s.dest, s.p.unlessOver(ctx, err))
}

// Place copies and checks the files from lo up to hi, and returns what to set as their Placed.
func (s *Spread) Place(ctx context.Context, lo, hi int) ([]string, error) {
	share := *s.p
	share.files = s.p.files[lo:hi]
	placed, err := s.place(ctx, &share)
	if errors.Is(err, errAgain) || errors.Is(err, storage.ErrConflict) {
		return placed, nil // someone else is at work there, which Publish sorts out
	}
	return placed, failure(s.dest, s.p.unlessOver(ctx, err))
}

func (s *Spread) place(ctx context.Context, p *publication) ([]string, error) {
	d, placed := s.folder, make([]string, len(p.files))
	names := []string{success}
	for _, f := range p.files {
		names = append(names, f.Name)
	}
	blobs := make([]storage.Blob, len(names))
	err := each(ctx, names, func(ctx context.Context, i int, name string) (err error) {
		if blobs[i], err = d.blobs.Stat(ctx, d.prefix+name); errors.Is(err, storage.ErrNotFound) {
			return nil
		}
		return err
	})
	if err != nil {
		return placed, err
	}
	found := map[string]storage.Blob{}
	for i, name := range names {
		found[name] = blobs[i]
	}
	taken := slices.ContainsFunc(p.files, func(f File) bool { return found[f.Name].ETag != "" && p.isTaken(f.Name, found[f.Name]) })
	if found[success].ETag != "" || taken && !p.overwrite {
		return placed, errAgain
	}
	if err := p.stillOurs(ctx); err != nil {
		return placed, err
	}
	targets, err := d.reserve(ctx, p, found)
	if err != nil {
		return placed, err
	}
	if err := p.stillOurs(ctx); err != nil {
		for i, f := range p.files {
			found[f.Name] = targets[i]
		}
		return placed, errors.Join(err, d.withdraw(ctx, p, found))
	}
	return placed, each(ctx, p.files, func(ctx context.Context, i int, f File) (err error) {
		placed[i], err = d.fill(ctx, p, f, targets[i])
		return err
	})
}
