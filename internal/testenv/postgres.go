package testenv

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"
)

// nobody is the user as whom root runs PostgreSQL, which refuses to run as root.
const nobody = 65534

// PostgresServer is a private PostgreSQL on loopback, with its default settings: every commit is flushed.
type PostgresServer struct {
	// Address is HOST:PORT. The password is fresh for each server, and that of all its users.
	Address, Password string

	bin, dir string
	running  *process
}

// Postgres starts a server for the length of a test. It skips the test if PostgreSQL is not installed.
func Postgres(t testing.TB) *PostgresServer {
	t.Helper()
	server, err := StartPostgres()
	Require(t, err)
	t.Cleanup(server.Stop)
	return server
}

// PostgresBin returns the folder of PostgreSQL's programs: those that make installs or, if the
// user nobody cannot reach them, as in root's home, those of a Debian package.
func PostgresBin() (string, error) {
	installed, err := tool("PostgreSQL", "servers", "bin")
	if err != nil {
		return "", err
	}
	debian, _ := filepath.Glob("/usr/lib/postgresql/*/bin") // the pattern is sound
	for _, bin := range append([]string{installed}, debian...) {
		words := append(Unprivileged(), filepath.Join(bin, "postgres"), "--version")
		if exec.Command(words[0], words[1:]...).Run() == nil {
			return bin, nil
		}
	}
	return "", fmt.Errorf("PostgreSQL in %s does not run; as root, set WHORL_TOOLS to a folder that the user nobody can read", installed)
}

// Unprivileged returns the words that run a command as nobody, or none unless this process is root's.
func Unprivileged() []string {
	if os.Geteuid() != 0 {
		return nil
	}
	return []string{"setpriv", fmt.Sprint("--reuid=", nobody), fmt.Sprint("--regid=", nobody), "--clear-groups"}
}

// StartPostgres makes a database cluster in the temporary directory, starts it and waits until it is ready.
func StartPostgres() (*PostgresServer, error) {
	bin, err := PostgresBin()
	if err != nil {
		return nil, err
	}
	s := &PostgresServer{Address: "127.0.0.1:" + FreePort(), Password: rand.Text(), bin: bin}
	s.dir, err = os.MkdirTemp("", "postgres")
	if err != nil {
		return nil, err
	}
	err = s.initialise()
	if err == nil {
		err = s.Start()
	}
	if err != nil {
		s.Stop()
		return nil, err
	}
	return s, nil
}

func (s *PostgresServer) command(program string, args ...string) []string {
	return append(append(Unprivileged(), filepath.Join(s.bin, program), "-D", "data"), args...)
}

func (s *PostgresServer) initialise() error {
	err := os.WriteFile(filepath.Join(s.dir, "password"), []byte(s.Password), 0o644)
	if err == nil && Unprivileged() != nil {
		err = errors.Join(os.Chown(s.dir, nobody, nobody), os.Chown(filepath.Join(s.dir, "password"), nobody, nobody))
	}
	if err != nil {
		return err
	}
	words := s.command("initdb", "--username=postgres", "--pwfile=password", "--auth=scram-sha-256", "--encoding=UTF8", "--no-locale", "--no-sync")
	cmd := exec.Command(words[0], words[1:]...)
	cmd.Dir = s.dir
	if said, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("initdb: %w\n%s", err, said)
	}
	return nil
}

// Start starts the server again after Crash, on the same port and data.
func (s *PostgresServer) Start() (err error) {
	host, port, _ := strings.Cut(s.Address, ":")
	ready := func() error { return s.Exec("postgres", "SELECT") }
	// SIGQUIT is an immediate shutdown: nothing is written, and the next start recovers from the log.
	s.running, err = startProcess(s.dir, "QUIT", ready, s.command("postgres", "-h", host, "-p", port, "-k", "")...)
	return err
}

// Crash ends the server without letting it write anything.
func (s *PostgresServer) Crash() {
	if s.running != nil {
		s.running.stop()
		s.running = nil
	}
}

// Stop ends the server and removes its data.
func (s *PostgresServer) Stop() {
	s.Crash()
	_ = os.RemoveAll(s.dir)
}

// URL returns the address of a database for a user.
func (s *PostgresServer) URL(user, database string) string {
	return fmt.Sprintf("postgres://%s:%s@%s/%s", user, s.Password, s.Address, database)
}

// Exec runs statements in a database as the administrator.
func (s *PostgresServer) Exec(database string, statements ...string) error {
	ctx, cancel := context.WithTimeout(context.Background(), startLimit)
	defer cancel()
	conn, err := pgx.Connect(ctx, s.URL("postgres", database))
	if err != nil {
		return err
	}
	for _, statement := range statements {
		if err == nil {
			_, err = conn.Exec(ctx, statement)
		}
	}
	return errors.Join(err, conn.Close(ctx))
}

// NewDatabase makes an empty database and an ordinary user of the same name who owns it, and returns its URL.
func (s *PostgresServer) NewDatabase() (string, error) {
	name := "whorl" + strings.ToLower(rand.Text()[:8])
	err := s.Exec("postgres", fmt.Sprintf("CREATE USER %s PASSWORD '%s'", name, s.Password), fmt.Sprintf("CREATE DATABASE %s OWNER %[1]s", name))
	return s.URL(name, name), err
}
