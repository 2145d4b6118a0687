package postgres

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgconn/ctxwatch"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/whorl-mr/whorl/internal/async"
	"github.com/whorl-mr/whorl/internal/storage"
	"github.com/whorl-mr/whorl/internal/storage/sqlstore"
)

const (
	// maxConnections bounds a process's pool, unless the URL has pool_max_conns. A watcher takes one more.
	maxConnections = 4
	connectLimit   = 5 * time.Second
	statementLimit = 15 * time.Second
	// cancelGrace lets a cancelled statement finish, since cutting it off costs the connection.
	cancelGrace = 250 * time.Millisecond
	// shrinkFor is how long the pool does without a connection that a crowded server could not spare.
	shrinkFor = 30 * time.Second
	// channel carries notifications, as "table/key".
	channel = "whorl"
)

// errCrowded declines a second connection to a server that has given out half of its own,
// so that every process gets a first one. The default of 100 then serves 32 workers.
var errCrowded = errors.New("the server is short of connections")

// database implements sqlstore.DB.
type database struct {
	name string // the URL, without a password or options
	pool *pgxpool.Pool
	// turns holds a value for each statement under way, and for each connection that the pool does without.
	turns        chan struct{}
	open, spared atomic.Int32
}

// No error here quotes the URL: a mistyped password escapes redaction.
func newDatabase(ctx context.Context, url string) (*database, error) {
	config, err := pgxpool.ParseConfig(url)
	if err != nil || passwordSpills(url) {
		return nil, errors.New("the storage is not a valid postgres://USER@HOST:PORT/DATABASE, or has a bad option; " +
			"give a password in PGPASSWORD, or escape its special characters (%40 for @)")
	}
	if !strings.Contains(url, "pool_max_conns=") {
		config.MaxConns = maxConnections
	}
	c := config.ConnConfig
	db := &database{
		name:  fmt.Sprintf("postgres://%s@%s/%s", c.User, net.JoinHostPort(c.Host, strconv.Itoa(int(c.Port))), cmp.Or(c.Database, c.User)),
		turns: make(chan struct{}, config.MaxConns),
	}
	c.ConnectTimeout = cmp.Or(c.ConnectTimeout, connectLimit)
	c.RuntimeParams["application_name"] = cmp.Or(c.RuntimeParams["application_name"], "whorl")
	c.BuildContextWatcherHandler = func(conn *pgconn.PgConn) ctxwatch.Handler {
		return &pgconn.DeadlineContextWatcherHandler{Conn: conn.Conn(), DeadlineDelay: cancelGrace}
	}
	config.MaxConnIdleTime, config.HealthCheckPeriod = shrinkFor, shrinkFor/3
	config.AfterConnect, config.BeforeClose = db.admit, func(*pgx.Conn) { db.open.Add(-1) }
	db.pool, err = pgxpool.NewWithConfig(context.WithoutCancel(ctx), config)
	return db, err
}

// passwordSpills reports whether a URL's password holds an @, /, ? or # that is not escaped.
// Its tail could then be taken for the host or the database, and so reach a name server and messages.
func passwordSpills(url string) bool {
	_, rest, _ := strings.Cut(url, "://")
	end := strings.IndexAny(rest, "@/?#")
	return end >= 0 && strings.Contains(rest[:end], ":") && strings.Contains(rest[end+1:], "@")
}

// admit decides whether the pool keeps a new connection.
func (db *database) admit(ctx context.Context, conn *pgx.Conn) error {
	if db.open.Add(1) == 1 {
		return nil
	}
	var crowded bool
	err := conn.QueryRow(ctx, "SELECT 2 * sum(numbackends) > current_setting('max_connections')::int FROM pg_stat_database").Scan(&crowded)
	if crowded {
		err = errCrowded
	}
	if err != nil {
		db.open.Add(-1)
	}
	return err
}

// run calls use with a connection, once it is this caller's turn.
func (db *database) run(ctx context.Context, use func(context.Context, *pgx.Conn) error) error {
	for {
		select {
		case db.turns <- struct{}{}:
		case <-ctx.Done():
			return ctx.Err()
		}
		limited, cancel := context.WithTimeout(ctx, statementLimit)
		err := db.pool.AcquireFunc(limited, func(conn *pgxpool.Conn) error { return use(limited, conn.Conn()) })
		cancel()
		if !errors.Is(err, errCrowded) && sqlState(err) != tooManyConnections || !db.shrink() {
			<-db.turns
			return explain(ctx, err)
		}
	}
}

// shrink keeps the caller's turn from everyone for a while, so that statements queue for
// the connections that the pool has. It reports false if the pool would be left with none.
func (db *database) shrink() bool {
	if db.open.Load() == 0 {
		return false
	}
	if int(db.spared.Add(1)) >= cap(db.turns) {
		db.spared.Add(-1)
		return false
	}
	time.AfterFunc(shrinkFor, func() {
		db.spared.Add(-1)
		<-db.turns
	})
	return true
}

func (db *database) Change(ctx context.Context, notice *storage.Partition, query string, args ...any) (bool, error) {
	if notice != nil {
		query = fmt.Sprintf("WITH changed AS (%s RETURNING 1) SELECT pg_notify('%s', $%d) FROM changed", query, channel, len(args)+1)
		args = append(args, notice.Table+"/"+notice.Key)
	}
	var result pgconn.CommandTag
	err := db.run(ctx, func(ctx context.Context, conn *pgx.Conn) (err error) {
		result, err = conn.Exec(ctx, query, args...)
		return err
	})
	return err == nil && result.RowsAffected() > 0, err
}

func (db *database) Query(ctx context.Context, each func(sqlstore.Row) error, query string, args ...any) error {
	return db.run(ctx, func(ctx context.Context, conn *pgx.Conn) error {
		rows, err := conn.Query(ctx, query, args...)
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

// Flush has nothing to do: the server flushes each commit before it answers.
func (*database) Flush() error { return nil }

// watch listens on a connection of its own, and opens another a second after that has broken.
func (db *database) watch(ctx context.Context, changed func(table, key string)) {
	config := db.pool.Config().ConnConfig
	config.BuildContextWatcherHandler = func(conn *pgconn.PgConn) ctxwatch.Handler {
		return &pgconn.DeadlineContextWatcherHandler{Conn: conn.Conn()}
	}
	for live := true; live; live = async.Sleep(ctx, time.Second) {
		conn, err := pgx.ConnectConfig(ctx, config)
		if err != nil {
			continue // the caller polls meanwhile, and reports what is wrong
		}
		_, err = conn.Exec(ctx, "LISTEN "+channel)
		for err == nil {
			var notice *pgconn.Notification
			notice, err = conn.WaitForNotification(ctx)
			if err == nil {
				table, key, _ := strings.Cut(notice.Payload, "/")
				changed(table, key)
			}
		}
		_ = conn.Close(context.WithoutCancel(ctx)) // it is of no more use in any case
	}
}
