package ledger

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/whorl-mr/whorl/internal/storage"
)

const (
	// A binary is the shared blob binaries/HASH.
	binaryPrefix = storage.Container + "/binaries/"
	// useMark, among a job's uploads, says that the job names a binary.
	useMark = ".binary-"
)

// ErrBadBinary is the error for a stored binary that is missing, or does not have its hash.
var ErrBadBinary = errors.New("the stored copy is damaged")

var validHash = regexp.MustCompile(`^[0-9a-f]{64}$`)

// Short names a binary for people.
func (b *Binary) Short() string { return b.SHA256[:min(len(b.SHA256), 12)] }

func (b *Binary) blob() string { return binaryPrefix + b.SHA256 }

// HashBinary returns the hash by which an executable is stored.
func HashBinary(r io.Reader) (string, error) {
	hash := sha256.New()
	_, err := io.Copy(hash, r)
	return hex.EncodeToString(hash.Sum(nil)), err
}

// copy copies a binary, and reports whether it was that binary.
func (b *Binary) copy(w io.Writer, r io.Reader) (intact bool, err error) {
	sum, err := HashBinary(io.TeeReader(r, w))
	return sum == b.SHA256, err
}

// StoreBinary uploads the binary of a job about to be submitted, unless the store has it.
func (l *Ledger) StoreBinary(ctx context.Context, job *Header, content *io.SectionReader) error {
	b, blobs := job.Binary, l.Store.Blobs
	if _, err := blobs.Put(ctx, UploadPrefix(job.ID)+useMark+b.SHA256, storage.PutOptions{}, storage.Bytes(nil)); err != nil {
		return err
	}
	doomed, err := blobs.List(ctx, b.blob()+doomMark)
	if err != nil {
		return err
	}
	switch stored, err := blobs.Stat(ctx, b.blob()); {
	case err != nil && !errors.Is(err, storage.ErrNotFound):
		return err
	case err == nil && len(doomed) == 0 && stored.Tag == b.SHA256 && stored.Size == content.Size():
		return nil
	}
	_, err = blobs.Put(ctx, b.blob(), storage.PutOptions{Tag: b.SHA256, Durable: true}, func(w io.Writer) error {
		intact, err := b.copy(w, io.NewSectionReader(content, 0, content.Size()))
		if err == nil && !intact {
			err = errors.New("the binary changed while it was being stored")
		}
		return err
	})
	return err
}

// FetchBinary makes path an executable copy of a binary. If the stored copy does not
// have its hash, it deletes that, so that the next submission stores the binary again.
func (l *Ledger) FetchBinary(ctx context.Context, b *Binary, path string) error {
	if !validHash.MatchString(b.SHA256) {
		return fmt.Errorf("%w: %q is no SHA-256", ErrBadBinary, b.SHA256)
	}
	stored, err := l.Store.Blobs.Stat(ctx, b.blob())
	if errors.Is(err, storage.ErrNotFound) {
		return fmt.Errorf("%w: it is missing", ErrBadBinary)
	} else if err != nil {
		return err
	}
	r, err := l.Store.Blobs.Get(ctx, b.blob(), stored.ETag, 0, -1)
	if err != nil {
		return err
	}
	defer r.Close()
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o700)
	if err != nil {
		return err
	}
	intact, err := b.copy(file, r)
	if err := errors.Join(err, file.Close()); err != nil || intact {
		return err
	}
	return errors.Join(fmt.Errorf("%w: it has another SHA-256", ErrBadBinary), l.Store.Blobs.Delete(ctx, b.blob(), stored.ETag))
}

// StoredBinary is a binary that gc removes, or would.
type StoredBinary struct {
	SHA256 string `json:"sha256"`
	Bytes  int64  `json:"bytes"`
}

// GCBinaries removes the binaries that neither a job nor a submission under way names. It takes the jobs of gone for removed.
func (l *Ledger) GCBinaries(ctx context.Context, gone []Removal, dryRun bool) (removed []StoredBinary, err error) {
	blobs, err := l.GCShared(ctx, binaryPrefix, dryRun, func(blobs []storage.Blob) ([]storage.Blob, error) {
		// A job is listed before its mark goes, so this order misses none.
		byJob, err := l.BlobsByJob(ctx, gone)
		jobs, listErr := l.List(ctx)
		if err := cmp.Or(err, listErr); err != nil {
			return nil, err
		}
		named := map[string]bool{}
		for id, own := range byJob {
			for _, b := range own {
				named[strings.TrimPrefix(b.Name, UploadPrefix(id)+useMark)] = true
			}
		}
		for _, job := range jobs {
			if job.Binary != nil && !slices.ContainsFunc(gone, func(r Removal) bool { return r.ID == job.ID }) {
				named[job.Binary.SHA256] = true
			}
		}
		return slices.DeleteFunc(blobs, func(b storage.Blob) bool {
			hash := b.Name[len(binaryPrefix):]
			return named[hash] || !validHash.MatchString(hash)
		}), nil
	})
	for _, b := range blobs {
		removed = append(removed, StoredBinary{path.Base(b.Name), b.Size})
	}
	return removed, err
}
