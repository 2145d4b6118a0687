// Package embedded owns the storage driver that needs nothing installed: a
// folder that the processes of one machine share.
//
// Rows, messages and the index of blobs are in one SQLite database in WAL
// mode, laid out by sqlstore. A crash loses nothing that was
// acknowledged. Power loss may undo the latest changes, newest first.
package embedded

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"modernc.org/sqlite"
	codes "modernc.org/sqlite/lib"

	"github.com/whorl-mr/whorl/internal/storage"
	"github.com/whorl-mr/whorl/internal/storage/sqlstore"
)

const (
	// privateDir holds everything, and only its owner may enter it. Its name
	// keeps it out of any input folder that contains the store.
	privateDir = "_whorl"
	dbFile     = "whorl.db"
	pragmas    = "_pragma=synchronous(NORMAL)&_pragma=checkpoint_fullfsync(1)&_pragma=journal_size_limit(16777216)"

	connections = 4
	busyLimit   = 2 * time.Second
	maxInline   = 8 << 10
	// orphanAge is when a file that no blob names counts as left by a killed writer.
	orphanAge = time.Hour
)

// statements is read-locked while this process may hold one of SQLite's locks. See SuspendSafely.
var statements sync.RWMutex

const schemaVersion = 1

const schema = `
CREATE TABLE IF NOT EXISTS entities (
	tbl TEXT NOT NULL, part TEXT NOT NULL, key TEXT NOT NULL,
	etag TEXT NOT NULL, modified INTEGER NOT NULL, value BLOB, UNIQUE (tbl, part, key));
CREATE TABLE IF NOT EXISTS blobs (
	name TEXT NOT NULL UNIQUE, etag TEXT NOT NULL, modified INTEGER NOT NULL,
	size INTEGER NOT NULL, tag TEXT NOT NULL, inline INTEGER NOT NULL, data BLOB);
CREATE TABLE IF NOT EXISTS messages (
	id INTEGER PRIMARY KEY, queue TEXT NOT NULL, turn INTEGER NOT NULL,
	hidden INTEGER NOT NULL, receipt TEXT NOT NULL, body BLOB);
CREATE INDEX IF NOT EXISTS turns ON messages (queue, turn);`

type database struct {
	dir      string // the private one
	files    sqlstore.Folder
	sql      *sql.DB
	prepared sync.Map   // query to statement
	writing  sync.Mutex // spares this process's writers from polling SQLite's lock
}

// Open returns the store in dir, creating it if need be.
func Open(ctx context.Context, dir string) (*storage.Store, error) {
	dir, err := filepath.Abs(dir)
	if err != nil {
		return nil, err
	}
	db := &database{dir: filepath.Join(dir, privateDir)}
	db.files = sqlstore.Folder{Dir: filepath.Join(db.dir, "blobs"), Store: dir}
	if err := os.MkdirAll(db.files.Dir, 0o700); err != nil {
		return nil, db.explain(err)
	}
	path := "/" + strings.TrimPrefix(filepath.ToSlash(filepath.Join(db.dir, dbFile)), "/")
	db.sql, err = sql.Open("sqlite", (&url.URL{Scheme: "file", Path: path, RawQuery: pragmas}).String())
	if err != nil {
		return nil, db.explain(err)
	}
	db.sql.SetMaxOpenConns(connections)
	db.sql.SetMaxIdleConns(connections)
	if err := db.patiently(ctx, db.migrate); err != nil {
		return nil, errors.Join(err, db.close())
	}
	blobs := &sqlstore.Blobs{DB: db, Files: db.files, MaxInline: maxInline}
	db.sweepHourly(ctx, blobs)
	s := sqlstore.New(db, blobs)
	s.Local, s.Name, s.Inspect, s.Close = true, dir, db.inspect, db.close
	s.Link = func(ctx context.Context, name, path string) error {
		return blobs.WithFile(ctx, name, func(file string, size int64) error {
			f, err := db.files.Open(file, size)
			if err != nil {
				return err
			}
			defer f.Close()
			return os.Link(f.Name(), path)
		})
	}
	return s, nil
}

// sweepHourly removes the files that killed writers left behind. It gives up
// quietly on any error, which costs only space.
func (db *database) sweepHourly(ctx context.Context, blobs *sqlstore.Blobs) {
	stamp := filepath.Join(db.dir, "swept")
	if info, err := os.Stat(stamp); err == nil && time.Since(info.ModTime()).Abs() < orphanAge {
		return
	}
	if os.WriteFile(stamp, []byte{'\n'}, 0o600) == nil {
		_ = blobs.Sweep(ctx, orphanAge)
	}
}

func (db *database) inspect(context.Context) []storage.Finding {
	kind := networkFileSystem(db.dir)
	if kind == "" {
		return nil
	}
	return []storage.Finding{{
		Name: "file system", Fatal: true, Detail: "the embedded store is on " + kind + ", where SQLite's locks do not protect it",
		Fix: "Name a folder on a local disk with --storage. For several machines use PostgreSQL, with this folder as --blobs.",
	}}
}

func (db *database) close() error {
	statements.RLock() // the last connection locks the database to fold its log in
	defer statements.RUnlock()
	return db.sql.Close()
}

func (db *database) migrate(ctx context.Context) error {
	var version int
	if err := db.sql.QueryRowContext(ctx, "PRAGMA user_version").Scan(&version); err != nil || version == schemaVersion {
		return err
	}
	if version != 0 {
		return fmt.Errorf("it has format %d and this build reads format %d; use a newer build or another folder", version, schemaVersion)
	}
	if _, err := db.sql.ExecContext(ctx, "PRAGMA journal_mode = WAL"); err != nil {
		return err
	}
	tx, err := db.sql.BeginTx(ctx, nil)
	if err != nil {
		return err
	}
	if _, err := tx.ExecContext(ctx, fmt.Sprintf("%s PRAGMA user_version = %d", schema, schemaVersion)); err != nil {
		_ = tx.Rollback() // the first error is the cause
		return err
	}
	return tx.Commit()
}

// patiently repeats try while another process holds SQLite's lock. That is
// usually for microseconds, far less than SQLite's own shortest sleep.
func (db *database) patiently(ctx context.Context, try func(context.Context) error) error {
	const spins, longest = 16, 10 * time.Millisecond
	var waited time.Duration
	for n := 0; ; n++ {
		// Statements are brief, and watching a context costs a goroutine each.
		statements.RLock()
		err := try(context.WithoutCancel(ctx))
		statements.RUnlock()
		switch {
		case err == nil:
			return nil
		case code(err) != codes.SQLITE_BUSY || waited > busyLimit:
			return db.explain(err)
		case ctx.Err() != nil:
			return ctx.Err()
		case n < spins:
			runtime.Gosched()
		default:
			pause := min(50*time.Microsecond+waited/4, longest)
			time.Sleep(pause)
			waited += pause
		}
	}
}

// statement is a prepared query. If it reads the clock, the time is its last parameter.
type statement struct {
	*sql.Stmt
	timed bool
}

// prepare translates one of sqlstore's queries, which has some parameters, for SQLite.
func (db *database) prepare(ctx context.Context, query string, parameters int) (statement, error) {
	if known, ok := db.prepared.Load(query); ok {
		return known.(statement), nil
	}
	const clock = "whorl.now()"
	toSQLite := strings.NewReplacer(clock, "?"+strconv.Itoa(parameters+1), "whorl.", "", "$", "?",
		" FOR UPDATE SKIP LOCKED", "", "json_array_elements_text", "json_each")
	fresh, err := db.sql.PrepareContext(ctx, toSQLite.Replace(query))
	if err != nil {
		return statement{}, err
	}
	known, _ := db.prepared.LoadOrStore(query, statement{fresh, strings.Contains(query, clock)})
	return known.(statement), nil
}

func (db *database) run(ctx context.Context, query string, args []any, use func(context.Context, *sql.Stmt, []any) error) error {
	return db.patiently(ctx, func(ctx context.Context) error {
		stmt, err := db.prepare(ctx, query, len(args))
		if err != nil {
			return err
		}
		if stmt.timed {
			return use(ctx, stmt.Stmt, append(slices.Clip(args), time.Now().UnixNano()))
		}
		return use(ctx, stmt.Stmt, args)
	})
}

func (db *database) Change(ctx context.Context, _ *storage.Partition, query string, args ...any) (bool, error) {
	var n int64
	err := db.run(ctx, query, args, func(ctx context.Context, stmt *sql.Stmt, args []any) error {
		db.writing.Lock()
		defer db.writing.Unlock()
		result, err := stmt.ExecContext(ctx, args...)
		if err == nil {
			n, err = result.RowsAffected()
		}
		return err
	})
	return n > 0, err
}

// Query may try again without repeating a row: in WAL mode, a statement finds the database busy only before its first.
func (db *database) Query(ctx context.Context, each func(sqlstore.Row) error, query string, args ...any) error {
	return db.run(ctx, query, args, func(ctx context.Context, stmt *sql.Stmt, args []any) error {
		rows, err := stmt.QueryContext(ctx, args...)
		if err != nil {
			return err
		}
		defer rows.Close()
		for rows.Next() {
			if err := each(rows); err != nil {
				return err
			}
		}
		return rows.Err()
	})
}

// Flush syncs the log after a commit rather than within it, which keeps other writers from waiting for the disk.
func (db *database) Flush() error {
	return db.explain(sqlstore.SyncFile(filepath.Join(db.dir, dbFile+"-wal")))
}

// code returns SQLite's primary result code for err, or 0.
func code(err error) int {
	if e, ok := errors.AsType[*sqlite.Error](err); ok {
		return e.Code() & 0xff
	}
	return 0
}

// explain maps an error of SQLite or the file system to the contract's.
func (db *database) explain(err error) error {
	dir := filepath.Dir(db.dir)
	switch c := code(err); {
	case err == nil:
		return nil
	case c == codes.SQLITE_BUSY, c == codes.SQLITE_PROTOCOL:
		return fmt.Errorf("%w: another process, perhaps a suspended one, has locked the store in %s; continue or end that process", storage.ErrTransient, dir)
	case c == codes.SQLITE_FULL:
		return fmt.Errorf("the disk that holds the store in %s is full; free some space, or remove old jobs with gc: %w", dir, err)
	case c == codes.SQLITE_CORRUPT, c == codes.SQLITE_NOTADB:
		return fmt.Errorf("the store in %s is damaged; remove %s, and with it all jobs, to start afresh: %w", dir, db.dir, err)
	case c == codes.SQLITE_READONLY, c == codes.SQLITE_PERM:
		return fmt.Errorf("%w to the store in %s; run as the user who made it, or name another folder: %w", storage.ErrDenied, dir, err)
	case c == codes.SQLITE_IOERR:
		return fmt.Errorf("the disk that holds the store in %s is full or failing; check its free space and the system's log: %w", dir, err)
	}
	return db.files.Explain(err)
}
