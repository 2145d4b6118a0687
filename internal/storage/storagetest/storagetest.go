// Package storagetest owns the conformance suite that every driver passes.
// It uses fresh names and removes what it wrote, so it can run on a real account.
package storagetest

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"strings"
	"sync/atomic"
	"testing"

	"golang.org/x/sync/errgroup"

	"github.com/whorl-mr/whorl/internal/storage"
)

// word names the suite's container, table and queue.
const word = "conformance"

// azurePage is how many blobs Azure lists at a time, and more than any other service does.
const azurePage = 5000

// scope says how much of the suite to run.
type scope struct {
	tidy, onlyBlobs bool
	container       string
	// page is the length that a listing must pass. With 0, the long tests are skipped.
	page int
}

// Retrying is storage.Reliable without the second copies of late requests, which on
// a busy machine would upset a test that writes one name twice or counts requests.
func Retrying(s *storage.Store) *storage.Store {
	local := *s
	local.Local = true // such a store gets no copies
	retrying := storage.Reliable(&local)
	retrying.Local = s.Local
	return retrying
}

// Run checks s against the contract, and leaves it as empty as it was.
func Run(t *testing.T, s *storage.Store) { run(t, s, scope{tidy: true, page: azurePage}) }

// RunDisposable is Run for a store that ends with the test: it spares the
// thousands of requests that would tidy up.
func RunDisposable(t *testing.T, s *storage.Store) { run(t, s, scope{page: azurePage}) }

// RunBrief is Run without the long listings, for a driver that has no pages or has passed those in another setting.
func RunBrief(t *testing.T, s *storage.Store) { run(t, s, scope{tidy: true}) }

// RunBlobs is RunDisposable for a driver that has only blobs, in a container that exists, and lists page of them at a time.
func RunBlobs(t *testing.T, s *storage.Store, container string, page int) {
	run(t, s, scope{onlyBlobs: true, container: container, page: page})
}

func run(t *testing.T, s *storage.Store, scope scope) {
	if testing.Short() {
		scope.page = 0
	}
	tests := []struct {
		name string
		run  func(*suite)
	}{
		{"NothingYet", (*suite).nothingYet},
		{"Limits", (*suite).limits},
		{"BlobSizes", (*suite).blobSizes},
		{"BlobRanges", (*suite).blobRanges},
		{"BlobConditions", (*suite).blobConditions},
		{"BlobEqualContent", (*suite).blobEqualContent},
		{"BlobFailedWrite", (*suite).blobFailedWrite},
		{"BlobCopy", (*suite).blobCopy},
		{"BlobNames", (*suite).blobNames},
		{"BlobRaces", (*suite).blobRaces},
		{"BlobLongListing", (*suite).blobLongListing},
		{"RowValues", (*suite).rowValues},
		{"RowConditions", (*suite).rowConditions},
		{"RowQuery", (*suite).rowQuery},
		{"RowEmptyKeys", (*suite).rowEmptyKeys},
		{"RowRaces", (*suite).rowRaces},
		{"RowLongQuery", (*suite).rowLongQuery},
		{"Messages", (*suite).messages},
		{"Watch", (*suite).watch},
	}
	for _, test := range tests {
		if scope.onlyBlobs && !strings.HasPrefix(test.name, "Blob") {
			continue
		}
		t.Run(test.name, func(t *testing.T) {
			id := strings.ToLower(rand.Text()[:12])
			c := &suite{T: t, Store: s, ctx: context.WithoutCancel(t.Context()), id: id, scope: scope,
				dir: cmp.Or(scope.container, "whorl-"+word) + "/" + id + "/", part: storage.Partition{Table: word, Key: id}}
			if !scope.onlyBlobs {
				t.Cleanup(c.cleanRows)
			}
			if scope.tidy {
				t.Cleanup(c.cleanBlobs)
			}
			test.run(c)
		})
	}
}

type suite struct {
	*testing.T
	*storage.Store
	ctx context.Context
	id  string
	scope
	dir  string
	part storage.Partition
}

func (s *suite) cleanBlobs() {
	blobs, err := s.Blobs.List(s.ctx, s.dir)
	s.ok(err)
	s.each(len(blobs), func(i int) error { return s.Blobs.Delete(s.ctx, blobs[i].Name, "") })
}

func (s *suite) cleanRows() {
	keys := s.keys("", "")
	for ; len(keys) > 0; keys = keys[min(len(keys), storage.MaxBatch):] {
		s.ok(s.Tables.Delete(s.ctx, s.part, keys[:min(len(keys), storage.MaxBatch)]...))
	}
	if left := s.keys("", ""); len(left) > 0 {
		s.Errorf("%d rows survived deletion", len(left))
	}
}

func (s *suite) ok(err error) {
	s.Helper()
	if err != nil {
		s.Fatal(err)
	}
}

func (s *suite) is(err, want error, what string) {
	s.Helper()
	if !errors.Is(err, want) {
		s.Errorf("%s: got %v, want %v", what, err, want)
	}
}

func errorOf[T any](_ T, err error) error { return err }

func (s *suite) each(n int, do func(int) error) {
	s.Helper()
	var g errgroup.Group
	g.SetLimit(16)
	for i := range n {
		g.Go(func() error { return do(i) })
	}
	s.ok(g.Wait())
}

// race returns which of several concurrent conditional writes was the only one to succeed.
func (s *suite) race(write func(int) error) int {
	s.Helper()
	var winners, winner atomic.Int64
	s.each(8, func(i int) error {
		err := write(i)
		if err == nil {
			winners.Add(1)
			winner.Store(int64(i))
		} else if !errors.Is(err, storage.ErrConflict) {
			return err
		}
		return nil
	})
	if winners.Load() != 1 {
		s.Fatalf("%d writers won", winners.Load())
	}
	return int(winner.Load())
}

func (s *suite) nothingYet() {
	name, p, queue := "none"+s.id+"/x", storage.Partition{Table: "none" + s.id, Key: "p"}, "none"+s.id
	s.is(errorOf(s.Blobs.Get(s.ctx, name, "", 0, -1)), storage.ErrNotFound, "get")
	s.is(errorOf(s.Blobs.Stat(s.ctx, name)), storage.ErrNotFound, "stat")
	s.is(errorOf(s.Tables.Get(s.ctx, p, "k")), storage.ErrNotFound, "get row")
	s.ok(s.Blobs.Delete(s.ctx, name, ""))
	s.ok(s.Tables.Delete(s.ctx, p, "a"))
	s.ok(s.Tables.Delete(s.ctx, p, "a", "b"))
	blobs, err := s.Blobs.List(s.ctx, name)
	s.ok(err)
	rows, err := s.Tables.Query(s.ctx, p, "", "")
	s.ok(err)
	messages, err := s.Queues.Receive(s.ctx, queue, 1, 0)
	s.ok(err)
	n, err := s.Queues.Length(s.ctx, queue)
	s.ok(err)
	if len(blobs)+len(rows)+len(messages)+n != 0 {
		s.Errorf("found %v, %v, %v and %d", blobs, rows, messages, n)
	}
}

func (s *suite) limits() {
	for _, name := range []string{"", "bare", "Upper/x", "a_b/x", "../x", s.dir, s.dir + "../x", s.dir + `a\b`, s.dir + "a\x00", s.dir + "\xff", s.dir + strings.Repeat("x", 1024)} {
		s.is(errorOf(s.Blobs.Put(s.ctx, name, storage.PutOptions{}, storage.Bytes(nil))), storage.ErrLimit, "blob "+name)
	}
	s.is(errorOf(s.Blobs.Put(s.ctx, s.dir+"x", storage.PutOptions{Tag: "a\r\nb"}, storage.Bytes(nil))), storage.ErrLimit, "tag")
	for _, key := range []string{"a/b", `a\b`, "a#", "a?", "a\n", "é", strings.Repeat("k", storage.MaxKeyBytes+1)} {
		s.is(errorOf(s.Tables.Put(s.ctx, s.part, key, nil, storage.Condition{})), storage.ErrLimit, "key "+key)
	}
	s.is(errorOf(s.Tables.Put(s.ctx, s.part, "k", make([]byte, storage.MaxRowBytes+1), storage.Condition{})), storage.ErrLimit, "large row")
	s.is(errorOf(s.Tables.Get(s.ctx, storage.Partition{Table: "a-b"}, "k")), storage.ErrLimit, "table name")
	s.is(s.Tables.Delete(s.ctx, s.part, make([]string, storage.MaxBatch+1)...), storage.ErrLimit, "large batch")
	s.is(s.Queues.Send(s.ctx, word, make([]byte, storage.MaxMessageBytes+1)), storage.ErrLimit, "large message")
	s.is(s.Queues.Send(s.ctx, "No", nil), storage.ErrLimit, "queue name")
	s.is(errorOf(s.Queues.Receive(s.ctx, word, storage.MaxReceive+1, 0)), storage.ErrLimit, "large receive")

	cancelled, cancel := context.WithCancel(s.ctx)
	cancel()
	s.is(errorOf(s.Tables.Put(cancelled, s.part, "k", nil, storage.Condition{})), context.Canceled, "cancelled put")
	s.is(errorOf(s.Tables.Get(s.ctx, s.part, "k")), storage.ErrNotFound, "after the cancelled put")
}
