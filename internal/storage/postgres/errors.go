package postgres

import (
	"context"
	"errors"
	"fmt"
	"net"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/whorl-mr/whorl/internal/storage"
)

// SQLSTATE codes.
const (
	undefinedTable     = "42P01"
	tooManyConnections = "53300"
)

func sqlState(err error) string {
	if e, ok := errors.AsType[*pgconn.PgError](err); ok {
		return e.Code
	}
	return ""
}

// explain maps an error of pgx to the contract's, in one line.
func explain(ctx context.Context, err error) error {
	if err == nil {
		return nil
	}
	if e, ok := errors.AsType[*pgconn.PgError](err); ok {
		return refusal(e)
	}
	if ctx.Err() != nil {
		return ctx.Err()
	}
	// Whatever the server did not say itself is the connection's failure.
	if e, ok := errors.AsType[*net.OpError](err); ok && !e.Timeout() {
		err = e // without the same words for each address and TLS mode that pgx has tried
	} else if ok || errors.Is(err, context.DeadlineExceeded) {
		err = errors.New("the server does not answer")
	}
	return fmt.Errorf("%w: %s", storage.ErrTransient, strings.Join(strings.Fields(err.Error()), " "))
}

func refusal(e *pgconn.PgError) error {
	switch class := e.Code[:min(2, len(e.Code))]; {
	case e.Code == "28P01":
		return fmt.Errorf("%w: %s; give the password in PGPASSWORD, ~/.pgpass or the URL", storage.ErrDenied, e.Message)
	case class == "28":
		return fmt.Errorf("%w: %s; check the user's name, and pg_hba.conf on the server", storage.ErrDenied, e.Message)
	case e.Code == "42501":
		return fmt.Errorf("%w: %s; connect as the database's owner, or have that user grant the right", storage.ErrDenied, e.Message)
	case e.Code == "3D000":
		return fmt.Errorf("%s; check its name, or create it with createdb", e.Message)
	case e.Code == tooManyConnections:
		return fmt.Errorf("%w: %s; raise max_connections, of which each process needs two", storage.ErrTransient, e.Message)
	case class == "08", class == "40", class == "57", // a broken connection, a deadlock, a server that stops or starts
		e.Code == "55P03", e.Code == "25006": // a lock's timeout, a standby during a failover
		return fmt.Errorf("%w: %s", storage.ErrTransient, e.Message)
	case class == "54":
		return fmt.Errorf("%w: %s", storage.ErrLimit, e.Message)
	}
	return fmt.Errorf("PostgreSQL: %w", e)
}
