// Package postgres owns the storage driver for PostgreSQL. The database holds the
// rows, the messages and the index of blobs, as sqlstore lays them out. The content
// of large blobs is in a folder that all machines mount, or in S3.
package postgres

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/whorl-mr/whorl/internal/async"
	"github.com/whorl-mr/whorl/internal/storage"
	"github.com/whorl-mr/whorl/internal/storage/sqlstore"
)

const (
	maxInline = 64 << 10
	// orphanAge is when a file that no blob names counts as left by a killed writer.
	// It allows for long uploads, and for machines whose clocks differ.
	orphanAge = 24 * time.Hour
	// sweepEvery is how often one of the long-lived processes looks for such files.
	sweepEvery = time.Hour
)

// Open returns the store in the database at a URL. On first use it needs a place
// for blobs, and creates the schema. Later the place may be empty, and must not differ.
func Open(ctx context.Context, url string, place Place) (*storage.Store, error) {
	db, err := newDatabase(ctx, url)
	if err != nil {
		return nil, err
	}
	home, err := db.openHome(ctx, place)
	if err != nil {
		db.pool.Close()
		return nil, fmt.Errorf("cannot use %s: %w", db.name, err)
	}
	blobs := &sqlstore.Blobs{DB: db, Files: home.files, MaxInline: maxInline}
	s := sqlstore.New(db, blobs)
	s.Name, s.Shared, s.Watch = db.name, home.Folder, db.watch
	s.Sweep = func(ctx context.Context) error {
		return errors.Join(blobs.Sweep(ctx, orphanAge), home.abortUploads(ctx))
	}
	s.Inspect = func(ctx context.Context) []storage.Finding { return append(db.inspect(ctx), home.inspect(ctx)...) }
	background, stop := context.WithCancel(context.WithoutCancel(ctx))
	go db.sweepInTurn(background, s.Sweep)
	s.Close = func() error {
		stop()
		db.pool.Close()
		return nil
	}
	return s, nil
}

// sweepInTurn calls sweep whenever no process has done so for sweepEvery.
func (db *database) sweepInTurn(ctx context.Context, sweep func(context.Context) error) {
	for async.Sleep(ctx, sweepEvery/4) {
		due, err := db.Change(ctx, nil, "UPDATE whorl.store SET swept = whorl.now() WHERE swept < whorl.now() - $1", int64(sweepEvery))
		if due {
			err = sweep(ctx)
		}
		if err != nil && ctx.Err() == nil && !errors.Is(err, storage.ErrTransient) {
			slog.WarnContext(ctx, "cannot remove the files that killed processes left", "error", err)
		}
	}
}

func (db *database) inspect(ctx context.Context) (findings []storage.Finding) {
	harm := map[string]string{
		"fsync":              "power loss may corrupt the database",
		"synchronous_commit": "a crash of the server may undo steps that workers have already built on",
		"autovacuum":         "the tables grow without bound",
	}
	_ = db.Query(ctx, func(row sqlstore.Row) error { // the other checks report a database that fails
		var name string
		err := row.Scan(&name)
		findings = append(findings, storage.Finding{
			Name: name, Detail: "it is off, so " + harm[name], Fix: "Set " + name + " = on in postgresql.conf, and reload the server.",
		})
		return err
	}, "SELECT name FROM pg_settings WHERE name IN ('fsync', 'synchronous_commit', 'autovacuum') AND setting = 'off' ORDER BY name")
	return findings
}
