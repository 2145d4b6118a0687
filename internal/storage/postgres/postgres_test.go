package postgres

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/minio/minio-go/v7"
	"golang.org/x/sync/errgroup"

	"github.com/whorl-mr/whorl/internal/storage"
	"github.com/whorl-mr/whorl/internal/storage/sqlstore"
	"github.com/whorl-mr/whorl/internal/storage/storagetest"
	"github.com/whorl-mr/whorl/internal/testenv"
)

// shared is the server of all tests, started by the first that needs it.
var shared struct {
	once   sync.Once
	server *testenv.PostgresServer
	err    error
}

var s3Server, stopS3 = testenv.EarlyS3()

func TestMain(m *testing.M) {
	defer stopS3()
	m.Run()
	if shared.server != nil {
		shared.server.Stop()
	}
}

func ok(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func newURL(t testing.TB) string {
	t.Helper()
	shared.once.Do(func() { shared.server, shared.err = testenv.StartPostgres() })
	testenv.Require(t, shared.err)
	url, err := shared.server.NewDatabase()
	ok(t, err)
	return url
}

func open(t testing.TB, url string, place Place) *storage.Store {
	t.Helper()
	s, err := Open(t.Context(), url, place)
	ok(t, err)
	t.Cleanup(func() { _ = s.Close() })
	return s
}

// number runs a query that gives one.
func number(t *testing.T, url, query string) (n int64) {
	t.Helper()
	db, err := newDatabase(t.Context(), url)
	ok(t, err)
	defer db.pool.Close()
	ok(t, db.Query(t.Context(), func(row sqlstore.Row) error { return row.Scan(&n) }, query))
	return n
}

func filesIn(t *testing.T, folder string) []string {
	files, err := filepath.Glob(filepath.Join(folder, "_whorl-*", "*"))
	ok(t, err)
	return files
}

var (
	part  = storage.Partition{Table: "test", Key: "p"}
	large = bytes.Repeat([]byte("large"), maxInline)
)

func TestConformanceWithAFolder(t *testing.T) {
	folder := t.TempDir()
	storagetest.RunBrief(t, open(t, newURL(t), Place{Folder: folder})) // a query has no pages
	if left := filesIn(t, folder); len(left) != 1 {
		t.Errorf("beside the marker, deleted and failed blobs left %q", left)
	}
}

func TestThePlaceIsRemembered(t *testing.T) {
	url, folder := newURL(t), t.TempDir()
	refused := func(place Place, want string) {
		t.Helper()
		if _, err := Open(t.Context(), url, place); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%v gave %v, want %q", place, err, want)
		}
	}
	refused(Place{}, "needs --blobs")
	refused(Place{Folder: filepath.Join(folder, "not", "mounted")}, "no such file")
	var first errgroup.Group
	for range 6 {
		first.Go(func() error {
			s, err := Open(t.Context(), url, Place{Folder: folder})
			if err != nil {
				return err
			}
			return s.Close()
		})
	}
	ok(t, first.Wait())
	if s := open(t, url, Place{}); s.Shared != folder || s.Local || len(filesIn(t, folder)) != 1 {
		t.Errorf("opened %+v, with %q", s, filesIn(t, folder))
	}
	refused(Place{Folder: t.TempDir()}, "its blobs are in "+folder)
	ok(t, os.Rename(filepath.Dir(filesIn(t, folder)[0]), filepath.Join(folder, "unmounted")))
	refused(Place{}, "mount that folder")
}

func TestWrongAddresses(t *testing.T) {
	url, server := newURL(t), shared.server
	_, name, _ := strings.Cut(url, server.Address+"/")
	for wrong, want := range map[string]string{
		strings.Replace(url, server.Password, "s3cr3t", 1):                       "password authentication failed",
		strings.Replace(url, server.Password, "s3/cr3t", 1):                      "escape its special characters",
		strings.Replace(url, server.Password, "s3@"+server.Address+"/cr3t", 1):   "escape its special characters",
		strings.Replace(url, server.Password, "s3@cr3t", 1):                      "escape its special characters",
		strings.Replace(url, server.Address, "127.0.0.1:"+testenv.FreePort(), 1): "connection refused",
		server.URL(name, "missing"):                                              "does not exist",
		server.URL(name, "postgres"):                                             "permission denied",
		url + "?sslmode=s3cr3t":                                                  "bad option",
	} {
		folder := t.TempDir()
		_, err := Open(t.Context(), wrong, Place{Folder: folder})
		text := fmt.Sprint(err)
		if !strings.Contains(text, want) || strings.Contains(text, "cr3t") || strings.Contains(text, server.Password) || strings.Contains(text, "\n") {
			t.Errorf("got %v, want %q", err, want)
		}
		if left, _ := os.ReadDir(folder); len(left) > 0 {
			t.Errorf("%q left %v", want, left)
		}
	}
}

func TestHeartbeatsDoNotBloat(t *testing.T) {
	const workers, beats = 32, 150
	url := newURL(t)
	s := open(t, url, Place{Folder: t.TempDir()})
	var all errgroup.Group
	for worker := range workers {
		all.Go(func() (err error) {
			for beat := 0; beat < beats && err == nil; beat++ {
				_, err = s.Tables.Put(t.Context(), part, fmt.Sprint(worker), make([]byte, 500+worker*80), storage.Condition{})
			}
			return err
		})
	}
	ok(t, all.Wait())
	// About 8 MB were written, sooner than a vacuum would come.
	if size := number(t, url, "SELECT pg_total_relation_size('whorl.entities')"); size > 1<<20 {
		t.Errorf("the table has grown to %d bytes", size)
	}
}

func TestManyProcessesFitTheDefaultConnections(t *testing.T) {
	url, folder := newURL(t), t.TempDir()
	var all errgroup.Group
	for range 44 { // their whole pools would take 176 of 100
		s := open(t, url, Place{Folder: folder})
		for range 2 * maxConnections {
			all.Go(func() error {
				_, err := s.Tables.Put(t.Context(), part, "k", nil, storage.Condition{})
				return err
			})
		}
	}
	ok(t, all.Wait())
}

func TestACancelledStatementKeepsItsConnection(t *testing.T) {
	db, err := newDatabase(t.Context(), newURL(t))
	ok(t, err)
	defer db.pool.Close()
	for range 3 {
		ctx, cancel := context.WithCancel(t.Context())
		_ = db.Query(ctx, func(sqlstore.Row) error { cancel(); return nil }, "SELECT generate_series(1, 3)")
		cancel()
	}
	if made := db.pool.Stat().NewConnsCount(); made != 1 {
		t.Errorf("%d connections were made", made)
	}
}

func TestACrashOfTheServerLosesNothing(t *testing.T) {
	s := storage.Reliable(open(t, newURL(t), Place{Folder: t.TempDir()}))
	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
	defer cancel()
	heard := make(chan string, 1000)
	go s.Watch(ctx, func(_, key string) { heard <- key })
	etag, err := s.Tables.Put(ctx, part, "k", []byte("before"), storage.Condition{})
	ok(t, err)
	_, err = s.Blobs.Put(ctx, "test/blob", storage.PutOptions{}, storage.Bytes(large))
	ok(t, err)

	shared.server.Crash()
	restarted := make(chan error, 1)
	restart := sync.OnceFunc(func() { go func() { restarted <- shared.server.Start() }() })
	_, err = s.Tables.Put(storage.OnRetry(ctx, restart), part, "k", []byte("after"), storage.Condition{ETag: etag})
	ok(t, errors.Join(err, <-restarted))
	if data, err := storage.ReadAll(ctx, s.Blobs, "test/blob"); err != nil || !bytes.Equal(data, large) {
		t.Errorf("read %d bytes: %v", len(data), err)
	}
	for again := time.Tick(50 * time.Millisecond); len(heard) == 0; <-again {
		ok(t, s.Queues.Send(ctx, "queue", nil))
	}
}

func TestSweepAndForgedRows(t *testing.T) {
	url, folder := newURL(t), t.TempDir()
	s, other := open(t, url, Place{Folder: folder}), open(t, newURL(t), Place{Folder: folder})
	blob, err := s.Blobs.Put(t.Context(), "test/blob", storage.PutOptions{}, storage.Bytes(large))
	ok(t, err)
	files, _ := filepath.Glob(filepath.Join(folder, "*", blob.ETag))
	orphan, long := filepath.Join(filepath.Dir(files[0]), "1000-orphan"), time.Now().Add(-2*orphanAge)
	ok(t, errors.Join(os.WriteFile(orphan, nil, 0o600), os.Chtimes(orphan, long, long), other.Sweep(t.Context())))
	if len(filesIn(t, folder)) != 4 {
		t.Errorf("another store's sweep left %q", filesIn(t, folder))
	}
	ok(t, s.Sweep(t.Context()))
	if _, err := os.Stat(orphan); err == nil || len(filesIn(t, folder)) != 3 {
		t.Errorf("its own sweep left %q", filesIn(t, folder))
	}

	ok(t, os.WriteFile(filepath.Join(folder, "private"), large, 0o600))
	number(t, url, "UPDATE whorl.blobs SET etag = '../private' RETURNING 1")
	if _, err := storage.ReadAll(t.Context(), s.Blobs, "test/blob"); !strings.Contains(fmt.Sprint(err), "outside the store") {
		t.Errorf("a forged row gave %v", err)
	}
}

func TestInspectFindsCommitsThatAreNotFlushed(t *testing.T) {
	findings := open(t, newURL(t)+"?synchronous_commit=off", Place{Folder: t.TempDir()}).Inspect(t.Context())
	if len(findings) != 1 || findings[0].Name != "synchronous_commit" {
		t.Errorf("found %v", findings)
	}
}

// It comes last, since its server takes long to start.
func TestConformanceWithS3(t *testing.T) {
	server := s3Server(t)
	testenv.Setenv(t, server.Env())
	s := open(t, newURL(t), Place{S3: server.Bucket + "/a prefix"})
	storagetest.RunBrief(t, s)
	page, err := server.Client.ListObjectsV2(server.Bucket, "a prefix/", "", "", "", 1000)
	if err != nil || len(page.Contents) != 1 {
		t.Errorf("beside the marker, deleted and failed blobs left %v: %v", page.Contents, err)
	}
	for _, began := range []time.Time{time.Now(), time.Now().Add(-2 * orphanAge)} {
		key := fmt.Sprintf("%s/%d-killed", path.Dir(page.Contents[0].Key), began.Unix())
		_, err := server.Client.NewMultipartUpload(t.Context(), server.Bucket, key, minio.PutObjectOptions{})
		ok(t, err)
	}
	ok(t, s.Sweep(t.Context()))
	left, err := server.Client.ListMultipartUploads(t.Context(), server.Bucket, "", "", "", "", 1000)
	if err != nil || len(left.Uploads) != 1 || sqlstore.MadeBefore(path.Base(left.Uploads[0].Key), time.Now().Add(-time.Hour)) {
		t.Errorf("a sweep left the uploads %v: %v", left.Uploads, err)
	}
	if findings := s.Inspect(t.Context()); len(findings) > 0 {
		t.Errorf("found %v", findings)
	}
	ok(t, server.Client.EnableVersioning(t.Context(), server.Bucket))
	if findings := s.Inspect(t.Context()); len(findings) != 1 || findings[0].Name != "versioning" {
		t.Errorf("with versioning, found %v", findings)
	}
}

func BenchmarkSwap(b *testing.B) {
	s, value := open(b, newURL(b), Place{Folder: b.TempDir()}), make([]byte, 2000)
	var etag string
	for b.Loop() {
		var err error
		etag, err = s.Tables.Put(storage.Notifying(b.Context()), part, "k", value, storage.Condition{ETag: etag})
		ok(b, err)
	}
}
