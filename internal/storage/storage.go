// Package storage owns the contract between the engine and its drivers:
// blobs, tables and queues with Azure's semantics and limits.
//
// A driver makes one try per call and reports what may pass as ErrTransient.
// The engine uses a driver through Reliable, which retries those errors and
// recognises a write that landed but lost its reply.
package storage

import (
	"context"
	"errors"
	"io"
	"time"
)

// Errors that every driver maps its own to; test them with errors.Is.
var (
	// ErrNotFound: no such blob or row, or a message's receipt is no longer good.
	ErrNotFound = errors.New("not found")
	// ErrConflict: a Condition did not hold.
	ErrConflict = errors.New("changed by someone else")
	// ErrTransient: an outage, timeout or throttling. A write may have been applied.
	ErrTransient = errors.New("storage is unavailable")
	// ErrDenied: the credentials are wrong or lack a permission.
	ErrDenied = errors.New("access denied")
	// ErrLimit: a name, row or message breaks a limit.
	ErrLimit = errors.New("past a storage limit")
)

// Limits that every driver enforces.
const (
	MaxRowBytes     = 750 << 10 // a row's value; Azurite counts its base64 against 1 MiB
	MaxMessageBytes = 48 << 10  // before base64
	MaxKeyBytes     = 512       // printable ASCII without / \ # ?
	MaxReceive      = 32        // messages per Receive
	MaxBatch        = 100       // rows per Delete
	MaxBlobName     = 1024      // characters after the container
	MaxTagBytes     = 256       // printable ASCII without spaces
)

// Container holds the blobs that Whorl keeps for itself.
const Container = "whorl"

// Store is one account. Containers, tables and queues appear on first write;
// reading one that does not exist finds nothing.
type Store struct {
	Blobs  Blobs
	Tables Tables
	Queues Queues
	// Local reports that workers share the submitter's file system, so that
	// local input is read, and local output written, in place.
	Local bool
	// Shared, if not empty, is a folder that all of the store's machines mount at this path.
	Shared string
	// Name identifies the store in messages. It holds no secret.
	Name string
	// Link, if not nil, makes path a hard link to the file that holds a blob.
	// It fails where that is impossible, and the caller then copies.
	Link func(ctx context.Context, name, path string) error
	// DropTable and DropQueue remove a whole table or queue. They are nil where an empty one leaves no trace.
	DropTable, DropQueue func(ctx context.Context, name string) error
	// Watch, if the driver has it, calls changed soon after any process writes a row with a context
	// from Notifying (with the partition's table and key), or sends or releases a message (with table ""
	// and the queue's name). It returns when ctx ends. Calls do not overlap, and changed must not block.
	// It is only a hint: a notification may be lost, so the caller still polls.
	Watch func(ctx context.Context, changed func(table, key string))
	// Sweep, if the driver has it, frees the space that killed writers have taken and no listing shows.
	Sweep func(ctx context.Context) error
	// Inspect, if the driver has it, looks for settings of the service that put data at risk or waste money.
	Inspect func(ctx context.Context) []Finding
	// Close releases the driver's resources.
	Close func() error
}

// Finding is a harmful setting that Inspect has found.
type Finding struct {
	Name, Detail, Fix string
	// Fatal says that the store must not be used as it is.
	Fatal bool
}

type untaggedKey struct{}

// WithoutTags returns a context with which Blobs.List may leave Tag empty, and give an ETag
// that is good only for pinning a read. On S3 that spares a request for each blob.
func WithoutTags(ctx context.Context) context.Context {
	return context.WithValue(ctx, untaggedKey{}, true)
}

// WantsTags reports whether ctx does not come from WithoutTags.
func WantsTags(ctx context.Context) bool { return ctx.Value(untaggedKey{}) == nil }

type notifyKey struct{}

// Notifying returns a context whose Tables.Put calls reach every process's Watch. Mark only the
// writes that others wait for, since each one wakes the whole fleet.
func Notifying(ctx context.Context) context.Context { return context.WithValue(ctx, notifyKey{}, true) }

// Notifies reports whether ctx comes from Notifying.
func Notifies(ctx context.Context) bool { return ctx.Value(notifyKey{}) != nil }

// Condition guards a write. The zero value always holds.
type Condition struct {
	Absent bool   // it must not exist yet
	ETag   string // it must exist with this ETag, else ErrConflict
}

// Holds reports whether c holds for something whose ETag is current, which is
// empty if it does not exist.
func (c Condition) Holds(current string) bool {
	if c.Absent {
		return current == ""
	}
	return c.ETag == "" || c.ETag == current
}

// Blob describes one version of a blob.
type Blob struct {
	Name     string
	Size     int64
	ETag     string
	Modified time.Time // by the store's clock
	Tag      string    // as given in PutOptions
}

// PutOptions go with a blob write.
type PutOptions struct {
	If Condition
	// Tag is short ASCII metadata kept with the blob. A conditional write sets
	// one that tells its content apart, so that a lost reply is recognised.
	Tag string
	// Durable asks that the blob survive power loss once the write returns.
	// Without it a local store may lose or truncate the blob, which readers
	// of intermediates detect by checksum.
	Durable bool
}

// Blobs stores byte strings under names of the form "container/path".
// A blob appears whole or not at all.
type Blobs interface {
	// Put stores what write writes. It may call write again to retry, and
	// stores nothing if write fails.
	Put(ctx context.Context, name string, opt PutOptions, write func(io.Writer) error) (Blob, error)
	// Get reads length bytes from offset, fewer at the blob's end, and all the
	// rest if length is negative. A non-empty etag pins the version: ErrConflict.
	Get(ctx context.Context, name, etag string, offset, length int64) (io.ReadCloser, error)
	// Copy stores the content of from under name, as cheaply as the driver can.
	Copy(ctx context.Context, name, from string, opt PutOptions) (Blob, error)
	Stat(ctx context.Context, name string) (Blob, error)
	// List returns all blobs whose names start with prefix, sorted by name.
	List(ctx context.Context, prefix string) ([]Blob, error)
	// Delete removes a blob, if its ETag is etag or that is empty. A missing blob is no error.
	Delete(ctx context.Context, name, etag string) error
}

// Body is what Get returns from a driver whose reads can break part way. The
// ETag lets Reliable resume in the same version.
type Body struct {
	io.ReadCloser
	ETag string
}

// Partition names the rows that can be queried together. Table is a short
// lower-case word; a driver adds its own prefix.
type Partition struct{ Table, Key string }

// Row is one version of a table row.
type Row struct {
	Key      string
	Value    []byte
	ETag     string
	Modified time.Time // by the store's clock
}

// Tables stores small values with compare-and-swap, strongly consistent.
type Tables interface {
	Get(ctx context.Context, p Partition, key string) (Row, error)
	// Query returns all rows with from <= key < to, sorted by key. An empty to has no bound.
	Query(ctx context.Context, p Partition, from, to string) ([]Row, error)
	// Put writes a row and returns its new ETag. The value of a conditional
	// write must be unique to its writer, so that a lost reply is recognised.
	Put(ctx context.Context, p Partition, key string, value []byte, cond Condition) (string, error)
	// Delete removes up to MaxBatch rows, not atomically. A missing row is no error.
	Delete(ctx context.Context, p Partition, keys ...string) error
}

// Message is one delivery of a queue message.
type Message struct {
	ID, Receipt string
	Body        []byte
}

// Queues deliver messages at least once, in no promised order. Messages never
// expire. Queue names are short lower-case words; a driver adds its own prefix.
type Queues interface {
	Send(ctx context.Context, queue string, body []byte) error
	// Receive takes up to n visible messages and hides them for hide, rounded up to a second.
	Receive(ctx context.Context, queue string, n int, hide time.Duration) ([]Message, error)
	// Release makes a received message visible again. A stale receipt gives ErrNotFound.
	Release(ctx context.Context, queue string, m Message) error
	// Delete removes a received message. A stale receipt gives ErrNotFound.
	Delete(ctx context.Context, queue string, m Message) error
	// Length is the approximate number of messages, hidden ones included.
	Length(ctx context.Context, queue string) (int, error)
}
