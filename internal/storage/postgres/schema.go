package postgres

import (
	"context"
	"errors"
	"fmt"

	"github.com/jackc/pgx/v5"

	"github.com/whorl-mr/whorl/internal/storage/sqlstore"
)

const format = 1

// churn suits tables that are small and always changing. Half-empty pages let an update stay in its page,
// where PostgreSQL frees the old version without a vacuum and adds nothing to the index. Values of a
// few kilobytes, as heartbeats are, stay in the page too. The rest is vacuumed after a fixed number of changes.
const churn = `WITH (fillfactor = 50, toast_tuple_target = 8160,
	autovacuum_vacuum_scale_factor = 0.01, autovacuum_vacuum_threshold = 1000, autovacuum_vacuum_cost_delay = 0)`

// Keys sort by their bytes. Values are not compressed, which would cost an iteration more than it saves.
const schema = `
CREATE FUNCTION whorl.now() RETURNS bigint LANGUAGE sql STABLE
	AS 'SELECT (extract(epoch FROM statement_timestamp()) * 1000000)::bigint * 1000';
CREATE TABLE whorl.store (format int PRIMARY KEY, id text NOT NULL, blobs text NOT NULL, swept bigint NOT NULL);
CREATE TABLE whorl.entities (
	tbl text COLLATE "C", part text COLLATE "C", key text COLLATE "C",
	etag text NOT NULL, modified bigint NOT NULL, value bytea, PRIMARY KEY (tbl, part, key)) ` + churn + `;
ALTER TABLE whorl.entities ALTER value SET STORAGE EXTERNAL;
CREATE TABLE whorl.blobs (
	name text COLLATE "C" PRIMARY KEY, etag text NOT NULL, modified bigint NOT NULL,
	size bigint NOT NULL, tag text NOT NULL, inline boolean NOT NULL, data bytea) ` + churn + `;
ALTER TABLE whorl.blobs ALTER data SET STORAGE EXTERNAL;
CREATE TABLE whorl.messages (
	id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY, queue text COLLATE "C" NOT NULL, turn bigint NOT NULL,
	hidden bigint NOT NULL, receipt text NOT NULL, body bytea) ` + churn + `;
CREATE INDEX ON whorl.messages (queue, turn);`

// settings is what the database remembers of its store.
type settings struct {
	// id sets the store's files apart from those of others in the same place.
	id    string
	blobs string
}

var errNoStore = errors.New("the database holds no store yet; the first command needs --blobs, with a folder that all machines mount or s3://BUCKET/PREFIX")

func (db *database) readSettings(ctx context.Context) (s settings, err error) {
	var stored int
	err = db.Query(ctx, func(row sqlstore.Row) error { return row.Scan(&stored, &s.id, &s.blobs) }, "SELECT format, id, blobs FROM whorl.store")
	switch {
	case sqlState(err) == undefinedTable:
		return s, errNoStore
	case err == nil && stored != format:
		return s, fmt.Errorf("its store has format %d and this build reads format %d; use a newer build or another database", stored, format)
	}
	return s, err
}

// create makes the schema with its settings, unless another process has just done so.
func (db *database) create(ctx context.Context, s settings) error {
	return db.run(ctx, func(ctx context.Context, conn *pgx.Conn) error {
		return pgx.BeginTxFunc(ctx, conn, pgx.TxOptions{IsoLevel: pgx.ReadCommitted}, func(tx pgx.Tx) error {
			if _, err := tx.Exec(ctx, "SELECT pg_advisory_xact_lock(hashtext('whorl'))"); err != nil {
				return err
			}
			var hasSchema, hasStore bool
			err := tx.QueryRow(ctx, `SELECT EXISTS (SELECT FROM pg_namespace WHERE nspname = 'whorl'),
				EXISTS (SELECT FROM pg_tables WHERE schemaname = 'whorl' AND tablename = 'store')`).Scan(&hasSchema, &hasStore)
			if err != nil || hasStore {
				return err
			}
			statements := schema
			if !hasSchema { // an administrator makes it for a user who may not, and IF NOT EXISTS would still need the right
				statements = "CREATE SCHEMA whorl;" + schema
			}
			if _, err := tx.Exec(ctx, statements); err != nil {
				return err
			}
			_, err = tx.Exec(ctx, "INSERT INTO whorl.store VALUES ($1, $2, $3, whorl.now())", format, s.id, s.blobs)
			return err
		})
	})
}
