// Package sqlstore owns what the embedded and PostgreSQL drivers share: tables,
// queues and an index of blobs in a SQL database, with the content of large
// blobs in files beside it.
//
// Every change is one statement, so no process holds a lock between two
// requests. Statements are written for PostgreSQL, where whorl.now() is the
// server's clock in Unix nanoseconds. The embedded driver translates them.
package sqlstore

import (
	"context"
	"math/rand/v2"
	"strconv"

	"github.com/whorl-mr/whorl/internal/storage"
)

// DB runs statements, and reports their errors as the storage contract does.
type DB interface {
	// Change runs a statement and reports whether it touched any row. If it did, and notice
	// is not nil, a database that has notifications sends the notice to all watchers.
	Change(ctx context.Context, notice *storage.Partition, query string, args ...any) (bool, error)
	// Query runs a statement and calls each for every row of its result.
	Query(ctx context.Context, each func(Row) error, query string, args ...any) error
	// Flush makes the changes so far survive power loss.
	Flush() error
}

// Row is one row of a result.
type Row interface{ Scan(into ...any) error }

// New returns the store whose rows and messages are in db. The driver fills in the rest.
func New(db DB, blobs *Blobs) *storage.Store {
	return storage.Limited(&storage.Store{Blobs: blobs, Tables: tables{db}, Queues: queues{db}})
}

// afterAll is the last code point, so it sorts after every key and name.
const afterAll = "\U0010FFFF"

// token is random, as a counter would repeat itself after power loss.
func token() string { return strconv.FormatUint(rand.Uint64(), 36) }

// collect runs a query and scans every row of its result.
func collect[T any](ctx context.Context, db DB, scan func(Row, *T) error, query string, args ...any) ([]T, error) {
	var all []T
	err := db.Query(ctx, func(row Row) error {
		var v T
		err := scan(row, &v)
		all = append(all, v)
		return err
	}, query, args...)
	if err != nil {
		return nil, err
	}
	return all, nil
}

func scanValue[T any](row Row, v *T) error { return row.Scan(v) }
