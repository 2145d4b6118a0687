package ledger

import (
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/zeebo/xxh3"

	"github.com/whorl-mr/whorl/internal/rows"
	"github.com/whorl-mr/whorl/internal/storage"
)

// MaxInline is the most bytes of a commit or a spec that stand in its row; more go to a blob.
const MaxInline = 192 << 10

// Value is a stored byte string: in place when small, else in a blob.
type Value struct {
	Sum  uint64 `json:"sum"`
	Size int    `json:"size"`
	Data []byte `json:"-"` // follows the JSON of the row that holds the value
	Blob string `json:"blob,omitempty"`
	// Keeps lists the stages whose tasks' blobs the value names.
	Keeps []int `json:"keeps,omitempty"`

	// offset is where a Slice starts in its blob.
	offset int
}

// ValueOf returns the value that holds data in place.
func ValueOf(data []byte) Value { return Value{Sum: xxh3.Hash(data), Size: len(data), Data: data} }

// Store moves the bytes to a blob.
func (v *Value) Store(ctx context.Context, s *storage.Store, blob string, durable bool) error {
	_, err := s.Blobs.Put(ctx, blob, storage.PutOptions{Durable: durable}, storage.Bytes(v.Data))
	v.Data, v.Blob = nil, blob
	return err
}

// Slice returns the part of a value that has the given place and checksum.
func (v Value) Slice(offset, size int, sum uint64) Value {
	if v.Blob == "" {
		return Value{Size: size, Data: v.Data[offset : offset+size]}
	}
	return Value{Sum: sum, Size: size, Blob: v.Blob, offset: offset}
}

// Bytes returns the checked content.
func (v Value) Bytes(ctx context.Context, s *storage.Store) ([]byte, error) {
	if v.Blob == "" {
		return v.Data, nil
	}
	buf := make([]byte, v.Size)
	if err := ReadChecked(ctx, s, v.Blob, int64(v.offset), buf, v.Sum); err != nil {
		return nil, err
	}
	return buf, nil
}

// ReadChecked fills buf from an intermediate blob. The blob is Lost if those bytes are missing, or have another checksum.
func ReadChecked(ctx context.Context, s *storage.Store, blob string, offset int64, buf []byte, sum uint64) error {
	body, err := storage.GetRange(ctx, s.Blobs, blob, offset, int64(len(buf)))
	if err == nil {
		defer body.Close()
		_, err = io.ReadFull(body, buf)
	}
	switch {
	case errors.Is(err, storage.ErrTransient):
	case errors.Is(err, storage.ErrNotFound), errors.Is(err, io.EOF), errors.Is(err, io.ErrUnexpectedEOF):
		return Lost(blob, err)
	case err == nil && xxh3.Hash(buf) != sum:
		return Lost(blob, errors.New("wrong checksum"))
	}
	return err
}

type lostError struct {
	error
	blob string
}

func (e lostError) Unwrap() error    { return e.error }
func (e lostError) LostBlob() string { return e.blob }

// Lost reports an intermediate blob as missing or corrupt. The attempt is
// retried, since the blob may be late, and then its stage is run again.
func Lost(blob string, err error) error {
	return lostError{fmt.Errorf("intermediate blob %s is lost: %w", blob, err), blob}
}

// LostBlob returns the blob that err reports lost, if any. Packages below this
// one mark their errors by a method of the same name.
func LostBlob(err error) string {
	var l interface{ LostBlob() string }
	if errors.As(err, &l) {
		return l.LostBlob()
	}
	return ""
}

// JobPrefix is the start of the names of all blobs that belong to a job.
func JobPrefix(id string) string { return storage.Container + "/jobs/" + id + "/" }

// StageBlob makes a fresh name. Kind is t for a task's blob, c for a commit's and v for a variable's.
func StageBlob(id string, stage int, kind string) string {
	return fmt.Sprintf("%s%010d-%s-%s", JobPrefix(id), stage, kind, rows.Token())
}

// StageOf returns the stage in a name that StageBlob made.
func StageOf(id, blob string) int {
	stage, _, _ := parseBlob(id, blob)
	return stage
}
