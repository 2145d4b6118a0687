package cli

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"os/signal"
	"path/filepath"
	"strings"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/alecthomas/kong"

	"github.com/whorl-mr/whorl/internal/storage"
	"github.com/whorl-mr/whorl/internal/storage/connect"
	"github.com/whorl-mr/whorl/internal/submit"
	"github.com/whorl-mr/whorl/runtime/ledger"
)

// exitWithin is how long a command may take to wind up after a signal.
const exitWithin = 5 * time.Second

var (
	errInterrupted = errors.New("interrupted")
	// errClosedPipe: whoever reads standard output has seen enough, which is no failure.
	errClosedPipe = errors.New("standard output is closed")
)

// app is what a command runs in.
type app struct {
	globals
	// program is the executable's name.
	program        string
	jobs           []*submit.Definition
	model, command *kong.Node
	// ctx ends at the first Ctrl-C or SIGTERM, and forced at the second.
	ctx, forced context.Context
	// drains is set by a command that may take long to end after the first signal.
	drains atomic.Bool

	stdout  io.Writer
	console *console
	// helpAll says that the help should describe the options that all jobs share.
	helpAll bool
	// printed says that standard output has had its JSON object.
	printed bool
	store   *storage.Store
}

func newApp(jobs []*submit.Definition) *app {
	return &app{
		program: strings.TrimSuffix(filepath.Base(os.Args[0]), ".exe"), jobs: jobs,
		ctx: context.Background(), stdout: pipeWriter{os.Stdout}, console: newConsole(os.Stderr),
	}
}

func (a *app) watchSignals() {
	// Unlike an ignored signal, a caught one is not inherited by a job's commands.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	signals := make(chan os.Signal, 2)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM)
	forced, force := context.WithCancel(context.Background())
	ctx, interrupt := context.WithCancel(forced)
	a.ctx, a.forced = ctx, forced
	exit := func() { os.Exit(exitFailed) }
	go func() {
		<-signals
		if interrupt(); !a.drains.Load() {
			time.AfterFunc(exitWithin, exit)
		}
		<-signals
		force()
		signal.Stop(signals)
		time.AfterFunc(exitWithin, exit)
	}()
}

// startLogging applies the global flags to standard error.
func (a *app) startLogging() {
	a.console.configure(a.LogFormat == "json", a.Quiet)
	slog.SetDefault(a.logger(slog.LevelWarn))
}

// logger returns a logger for standard error, from a level that --log-level overrides.
func (a *app) logger(level slog.Level) *slog.Logger {
	if a.Quiet {
		level = slog.LevelError
	}
	if a.LogLevel != "" {
		_ = level.UnmarshalText([]byte(a.LogLevel)) // the parser has checked it
	}
	return a.console.logger(level)
}

// open opens the storage, which stays open until the command has run.
func (a *app) open(options ...connect.Option) (*ledger.Ledger, error) {
	if err := a.checkBlobs(); err != nil {
		return nil, err
	}
	store, err := connect.Open(a.ctx, a.Storage, append(options, connect.WithBlobs(a.Blobs))...)
	if errors.Is(err, storage.ErrTransient) || errors.Is(err, storage.ErrDenied) {
		err = advise(err, "'%s' checks the store from here, and says what to fix.", a.line("doctor"))
	}
	if err != nil {
		return nil, err
	}
	a.store = store
	return ledger.New(store), nil
}

// checkBlobs refuses a --blobs that would have no effect. WHORL_BLOBS may stay set for another store's sake.
func (a *app) checkBlobs() error {
	if a.Blobs == "" || a.Blobs == os.Getenv("WHORL_BLOBS") || connect.IsDatabase(a.Storage) {
		return nil
	}
	return submit.Usagef("--blobs goes with --storage postgres://...; other stores keep their own blobs")
}

// openJob opens the storage and reads a job's row.
func (a *app) openJob(id string) (*ledger.Ledger, *ledger.Job, error) {
	db, err := a.open()
	if err != nil {
		return nil, nil, err
	}
	job, err := db.Job(a.ctx, id)
	if errors.Is(err, ledger.ErrNoJob) {
		err = advise(err, "'%s' lists the jobs in %s.", a.line("jobs"), db.Store.Name)
	}
	return db, job, err
}

// printJSON writes the one object that --json promises.
func (a *app) printJSON(value any) error {
	text, err := json.Marshal(value)
	if err != nil {
		return err
	}
	a.printed = true
	_, err = fmt.Fprintf(a.stdout, "%s\n", text)
	return err
}

// pipeWriter tells its reader's leaving from any other broken pipe.
type pipeWriter struct{ io.Writer }

func (w pipeWriter) Write(p []byte) (int, error) {
	n, err := w.Writer.Write(p)
	if errors.Is(err, syscall.EPIPE) {
		err = errClosedPipe
	}
	return n, err
}
