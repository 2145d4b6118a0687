package embedded

import (
	"bufio"
	"bytes"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/whorl-mr/whorl/internal/storage"
	"github.com/whorl-mr/whorl/internal/storage/sqlstore"
	"github.com/whorl-mr/whorl/internal/storage/storagetest"
)

func ok(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func open(t testing.TB, dir string) *storage.Store {
	t.Helper()
	s, err := Open(t.Context(), dir)
	ok(t, err)
	t.Cleanup(func() { _ = s.Close() })
	return s
}

func TestConformance(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "a b#c%41")
	storagetest.Run(t, open(t, dir))
	if left := files(t, dir); len(left) > 0 {
		t.Errorf("deleted and failed blobs left %q", left)
	}
	if info, err := os.Stat(filepath.Join(dir, privateDir)); err != nil || (runtime.GOOS != "windows" && info.Mode().Perm() != 0o700) {
		t.Errorf("the store is not private: %v, %v", info, err)
	}
}

func files(t *testing.T, dir string) (paths []string) {
	dir = filepath.Join(dir, privateDir, "blobs")
	entries, err := os.ReadDir(dir)
	ok(t, err)
	for _, entry := range entries {
		paths = append(paths, filepath.Join(dir, entry.Name()))
	}
	return paths
}

var counter = storage.Partition{Table: "test", Key: "counter"}

func content64k(n int) []byte { return bytes.Repeat([]byte{byte(n)}, 64<<10) }

// count adds one to a row, rewrites a blob and prints the new number, for ever.
func count(ctx context.Context, dir string) error {
	raw, err := Open(ctx, dir)
	if err != nil {
		return err
	}
	for s := storage.Reliable(raw); ; {
		row, err := s.Tables.Get(ctx, counter, "n")
		if err != nil && !errors.Is(err, storage.ErrNotFound) {
			return err
		}
		n, _ := strconv.Atoi(string(row.Value))
		if _, err := s.Blobs.Put(ctx, "test/blob", storage.PutOptions{}, storage.Bytes(content64k(n))); err != nil {
			return err
		}
		_, err = s.Tables.Put(ctx, counter, "n", []byte(strconv.Itoa(n+1)), storage.Condition{Absent: row.ETag == "", ETag: row.ETag})
		if err == nil {
			fmt.Println(n + 1)
		} else if !errors.Is(err, storage.ErrConflict) {
			return err
		}
	}
}

func TestMain(m *testing.M) {
	if dir := os.Getenv("WHORL_TEST_COUNT_IN"); dir != "" {
		SuspendSafely()
		fmt.Println(count(context.Background(), dir))
		return
	}
	m.Run()
}

// Processes create one store at once, race on it, and are killed at work.
func TestProcesses(t *testing.T) {
	const processes, each = 6, 40
	dir := t.TempDir()
	said := make(chan []string)
	for range processes {
		cmd := exec.CommandContext(t.Context(), os.Args[0])
		cmd.Env = append(os.Environ(), "WHORL_TEST_COUNT_IN="+dir)
		out, err := cmd.StdoutPipe()
		ok(t, err)
		ok(t, cmd.Start())
		go func() {
			var lines []string
			for scanner := bufio.NewScanner(out); scanner.Scan(); {
				if lines = append(lines, scanner.Text()); len(lines) == each {
					_ = cmd.Process.Kill()
				}
			}
			_ = cmd.Wait()
			said <- lines
		}()
	}
	won, highest := map[int]bool{}, 0
	for range processes {
		for _, line := range <-said {
			n, err := strconv.Atoi(line)
			if err != nil || won[n] {
				t.Errorf("a process said %q, which is an error or a second winner", line)
			}
			won[n], highest = true, max(highest, n)
		}
	}
	s := open(t, dir)
	row, err := s.Tables.Get(t.Context(), counter, "n")
	ok(t, err)
	if n, _ := strconv.Atoi(string(row.Value)); n < highest || highest < processes*each {
		t.Errorf("the counter is %d after %d was acknowledged", n, highest)
	}
	data, err := storage.ReadAll(t.Context(), s.Blobs, "test/blob")
	ok(t, err)
	if !bytes.Equal(data, content64k(int(data[0]))) {
		t.Error("the blob is torn")
	}
}

func TestPowerLossIsNoShortRead(t *testing.T) {
	for _, damage := range []func(string) error{os.Remove, func(path string) error { return os.Truncate(path, 100) }} {
		dir := t.TempDir()
		s := open(t, dir)
		_, err := s.Blobs.Put(t.Context(), "test/blob", storage.PutOptions{}, storage.Bytes(content64k(1)))
		ok(t, err)
		ok(t, damage(files(t, dir)[0]))
		_, getErr := storage.ReadAll(t.Context(), s.Blobs, "test/blob")
		_, copyErr := s.Blobs.Copy(t.Context(), "test/copy", "test/blob", storage.PutOptions{})
		if !errors.Is(getErr, storage.ErrNotFound) || !errors.Is(copyErr, storage.ErrNotFound) {
			t.Errorf("get: %v; copy: %v", getErr, copyErr)
		}
	}
}

func TestSweep(t *testing.T) {
	dir, long := t.TempDir(), time.Now().Add(-2*orphanAge)
	open(t, dir)
	file := func(name string) string { return filepath.Join(dir, privateDir, "blobs", name) }
	stays := map[string]bool{"1000-orphan": false, "1000-used": true, "1000-growing": true, fmt.Sprint(time.Now().Unix(), "-linked"): true, "other": true}
	for name := range stays {
		ok(t, os.WriteFile(file(name), nil, 0o600))
		if name != "1000-growing" {
			ok(t, os.Chtimes(file(name), long, long))
		}
	}
	execute(t, dir, "INSERT INTO blobs VALUES ('test/x', '1000-used', 0, 0, '', 0, NULL)")
	ok(t, os.Chtimes(filepath.Join(dir, privateDir, "swept"), long, long))
	open(t, dir)
	for name, want := range stays {
		if _, err := os.Stat(file(name)); (err == nil) != want {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func execute(t *testing.T, dir, query string) {
	db, err := sql.Open("sqlite", filepath.Join(dir, privateDir, dbFile))
	ok(t, err)
	_, err = db.Exec(query)
	ok(t, errors.Join(err, db.Close()))
}

func TestUnusableStore(t *testing.T) {
	newer, damaged, file := t.TempDir(), t.TempDir(), filepath.Join(t.TempDir(), "file")
	ok(t, open(t, newer).Close())
	execute(t, newer, "PRAGMA user_version = 2")
	ok(t, open(t, damaged).Close())
	ok(t, os.WriteFile(filepath.Join(damaged, privateDir, dbFile), content64k('x'), 0o600))
	ok(t, os.WriteFile(file, nil, 0o600))
	for dir, want := range map[string]string{newer: "has format 2", damaged: "is damaged", file: "store in " + file} {
		if _, err := Open(t.Context(), dir); err == nil || !strings.Contains(err.Error(), want) || errors.Is(err, storage.ErrTransient) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestFullDatabase(t *testing.T) {
	db := &database{dir: t.TempDir()}
	var err error
	db.sql, err = sql.Open("sqlite", filepath.Join(db.dir, dbFile)+"?_pragma=max_page_count(50)")
	ok(t, err)
	defer db.sql.Close()
	ok(t, db.migrate(t.Context()))
	_, err = sqlstore.New(db, nil).Tables.Put(t.Context(), counter, "k", make([]byte, storage.MaxRowBytes), storage.Condition{})
	if err == nil || !strings.Contains(err.Error(), "is full") || errors.Is(err, storage.ErrTransient) {
		t.Errorf("got %v", err)
	}
	if err := db.explain(&fs.PathError{Op: "write", Err: fs.ErrPermission}); !errors.Is(err, storage.ErrDenied) {
		t.Errorf("got %v", err)
	}
}

func BenchmarkEmbedded(b *testing.B) {
	ctx, dir := b.Context(), b.TempDir()
	s := open(b, dir)
	value, megabyte := make([]byte, 1000), make([]byte, 1<<20)
	run := func(name string, op func() error) {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				ok(b, op())
			}
		})
	}
	reopen := func(dir string) error {
		s, err := Open(ctx, dir)
		if err != nil {
			return err
		}
		return s.Close()
	}
	var etag string
	run("RowPut", func() (err error) {
		etag, err = s.Tables.Put(ctx, counter, "k", value, storage.Condition{ETag: etag})
		return err
	})
	run("RowInsert", func() error {
		_, err := s.Tables.Put(ctx, counter, strconv.FormatInt(time.Now().UnixNano(), 10), value, storage.Condition{Absent: true})
		return err
	})
	run("RowGet", func() error {
		_, err := s.Tables.Get(ctx, counter, "k")
		return err
	})
	for _, durable := range []bool{false, true} {
		run(fmt.Sprint("Blob64MiB/durable=", durable), func() error {
			_, err := s.Blobs.Put(ctx, "test/blob", storage.PutOptions{Durable: durable}, func(w io.Writer) (err error) {
				for i := 0; i < 64 && err == nil; i++ {
					_, err = w.Write(megabyte)
				}
				return err
			})
			return err
		})
	}
	run("Open", func() error { return reopen(dir) })
	run("Create", func() error { return reopen(filepath.Join(dir, strconv.FormatInt(time.Now().UnixNano(), 10))) })
}
