package worker

import (
	"bufio"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/whorl-mr/whorl/internal/rows"
	"github.com/whorl-mr/whorl/internal/storage"
	"github.com/whorl-mr/whorl/runtime/fleet"
	"github.com/whorl-mr/whorl/runtime/ledger"
)

const (
	// startLimit is how long a shipped program has to show that it is a worker.
	startLimit = time.Minute
	// maxStarts failures to start fail a binary's jobs; patientStarts, where another machine may yet succeed.
	maxStarts     = 3
	patientStarts = 8
	// steadyAfter is how long a child must live for its death not to count as one in a row.
	steadyAfter = time.Minute
	// longestLine is where a child's line of output is broken.
	longestLine = 1 << 20
	// lastWords is how much of a dead child's output goes into an error.
	lastWords = 2000
)

// guest is a shipped binary on this machine, with the child that runs it.
type guest struct {
	host   *host
	binary *ledger.Binary
	dir    string
	log    *slog.Logger
	// welcome ends when the child should drain for good.
	welcome context.Context
	dismiss context.CancelFunc
	// wake says that the binary's jobs may have changed.
	wake    chan struct{}
	fetched bool

	// host.mu guards the rest. The borrower is nil unless a child is ready.
	borrower *borrower
	neededAt time.Time
}

func newGuest(ctx context.Context, h *host, binary *ledger.Binary) *guest {
	g := &guest{
		host: h, binary: binary, dir: filepath.Join(h.w.cfg.Scratch, "shipped-"+rows.Token()),
		log: h.w.cfg.Log.With("binary", binary.Short()), wake: make(chan struct{}, 1),
	}
	g.welcome, g.dismiss = context.WithCancel(ctx)
	return g
}

// program has the ending that Windows needs, and no other system minds.
func (g *guest) program() string { return filepath.Join(g.dir, "shipped.exe") }

func (g *guest) jobs() []ledger.Live {
	jobs, _ := g.host.w.hosted()
	return slices.DeleteFunc(jobs, func(job ledger.Live) bool { return job.Binary.SHA256 != g.binary.SHA256 })
}

// keep runs one child after another until no job needs the binary.
func (g *guest) keep(ctx context.Context) {
	defer os.RemoveAll(g.dir) //nolint:errcheck // the worker's own folder goes in any case
	defer g.dismiss()
	for failures := 0; g.welcome.Err() == nil && len(g.jobs()) > 0; pause(g.welcome, retryDelay(failures), nil) {
		c := &child{guest: g, id: g.host.w.cfg.ID + "-" + rows.Token()[:6], ready: make(chan struct{})}
		began, err := time.Now(), g.fetch()
		if err == nil {
			err = c.run(ctx)
		}
		if g.welcome.Err() != nil {
			return
		}
		if failures++; c.names != nil && time.Since(began) > steadyAfter {
			failures = 1
		}
		g.log.Warn("the shipped binary has stopped", "error", err, "failures", failures)
		switch {
		case c.names == nil && failures >= maxStarts:
			g.giveUp(fmt.Errorf("cannot start on %s: %w", g.host.w.cfg.ID, err), failures)
		case failures >= maxBlindDeaths: // a task that is to blame has failed its job long before
			g.giveUp(fmt.Errorf("keeps dying on %s: %w", g.host.w.cfg.ID, err), failures)
		}
	}
}

// fetch downloads and verifies the binary, once.
func (g *guest) fetch() error {
	if g.fetched {
		return nil
	}
	if err := os.MkdirAll(g.dir, 0o700); err != nil {
		return err
	}
	file, err := os.OpenFile(g.program(), os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	if err = errors.Join(g.host.w.db.FetchBinary(g.welcome, g.binary, file), file.Close()); err == nil {
		err = os.Chmod(g.program(), 0o700)
	}
	g.fetched = err == nil
	return err
}

// giveUp fails the binary's jobs, unless the fault may lie with this machine and another can run them.
func (g *guest) giveUp(cause error, failures int) {
	w, damaged := g.host.w, errors.Is(cause, ledger.ErrBadBinary)
	view := w.View()
	if damaged {
		cause = fmt.Errorf("%w; submit the job again, which stores it anew", cause)
	}
	for _, job := range g.jobs() {
		elsewhere := slices.ContainsFunc(view.Able(&job.Header), func(o *fleet.Worker) bool { return o.Parent != w.cfg.ID })
		hope := slices.ContainsFunc(view.Workers, func(o *fleet.Worker) bool { return o.ID != w.cfg.ID && !o.Dead && o.CanHost(&job.Header) })
		if !elsewhere && (damaged || !hope || failures >= patientStarts) {
			g.fail(job, cause)
		}
	}
	if damaged {
		if err := w.db.DropBadBinary(g.welcome, g.binary); err != nil {
			g.log.Warn("cannot delete the damaged binary", "error", err)
		}
	}
}

// fail ends a job that its binary cannot run. Should that not succeed, the job stays listed and is failed again.
func (g *guest) fail(live ledger.Live, cause error) {
	ctx, db := g.welcome, g.host.w.db
	job, err := db.Job(ctx, live.ID)
	if errors.Is(err, ledger.ErrNoJob) {
		job, err = db.Complete(ctx, live)
	}
	if err == nil && (job.Nonce != live.Nonce || job.Epoch != live.Epoch) {
		return
	}
	if err == nil && !job.State.Ended() {
		message := storage.Redact(fmt.Sprintf("the shipped binary %s %v", g.binary.Short(), cause))
		job, err = db.End(ctx, job, ledger.Failed, &ledger.Failure{Message: message, Step: job.Step, Task: ledger.MergeTask})
	}
	if err == nil {
		err = db.Retire(ctx, job)
	}
	if err != nil && ctx.Err() == nil {
		g.log.Warn("cannot fail the job", "job", live.ID, "error", err)
	}
}

// child is one process of a shipped binary.
type child struct {
	*guest
	id     string
	output taskLog
	// ready is closed when the child has given the names of its jobs.
	ready chan struct{}
	names []string
	loans *borrower
}

// run returns why the child has ended.
func (c *child) run(ctx context.Context) error {
	h, scratch := c.host, filepath.Join(c.dir, c.id)
	defer os.RemoveAll(scratch) //nolint:errcheck // the binary's folder goes later in any case
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	cmd := exec.CommandContext(ctx, c.program())
	cmd.Env = append(slices.DeleteFunc(os.Environ(), func(v string) bool { return strings.HasPrefix(v, "WHORL_STORAGE=") }), childEnv+"="+guestRole)
	stdin, err := cmd.StdinPipe()
	if err != nil {
		return err
	}
	// The end of its input tells the child to stop at once, as it does if this process dies.
	cmd.Cancel, cmd.WaitDelay = stdin.Close, leaveLimit+abandonAfter
	c.loans = newBorrower(portion{})
	var helpers sync.WaitGroup
	stdout, stderr := c.listen(&helpers, io.Discard), c.listen(&helpers, &c.output)
	cmd.Stdout, cmd.Stderr = stdout, stderr
	if err = cmd.Start(); err == nil {
		c.log.Info("starting a shipped binary", "child", c.id, "pid", cmd.Process.Pid)
		brief := welcome{Version: guestVersion, ID: c.id, Parent: h.w.cfg.ID, Storage: h.storageSpec, Scratch: scratch, Whole: h.whole}
		helpers.Go(func() { cancel(c.instruct(ctx, json.NewEncoder(stdin), brief)) })
		_ = cmd.Wait() // its state is reported below
		err = cmp.Or(context.Cause(ctx), fmt.Errorf("it ended (%s)", cmd.ProcessState))
	}
	cancel(nil)
	_, _ = stdout.Close(), stderr.Close() // these cannot fail
	helpers.Wait()
	h.update(func() { c.borrower = nil })
	c.bury()
	switch said := strings.TrimSpace(c.output.String()); {
	case said != "":
		return fmt.Errorf("%w: %s", err, strings.ToValidUTF8(said[:min(len(said), lastWords)], ""))
	case errors.Is(err, os.ErrNotExist):
		return fmt.Errorf("%w; it may need a C library that is not here, so build it with CGO_ENABLED=0", err)
	case errors.Is(err, os.ErrPermission):
		return fmt.Errorf("%w; the worker's --scratch must not be mounted noexec", err)
	case cmd.Process != nil && c.names == nil:
		return fmt.Errorf("%w; its main must call whorl.Main", err)
	}
	return err
}

// instruct talks to the child until ctx ends, or returns why the child must be stopped.
// Writes that fail mean that the child has ended, which run sees.
func (c *child) instruct(ctx context.Context, stdin *json.Encoder, brief welcome) error {
	_ = stdin.Encode(brief)
	select {
	case <-c.ready:
	case <-ctx.Done():
		return nil
	case <-c.welcome.Done():
		return c.welcome.Err()
	case <-time.After(startLimit):
		return fmt.Errorf("it gave no answer in %v", startLimit)
	}
	dismissed := c.welcome.Done()
	var overdue <-chan time.Time
	for {
		select {
		case <-ctx.Done():
			return nil
		case l := <-c.loans.loans:
			_ = stdin.Encode(instruction{Loan: &l})
		case <-dismissed:
			_ = stdin.Encode(instruction{Drain: true})
			dismissed, overdue = nil, time.After(drainLimit+fleet.BeatEvery)
		case <-overdue:
			return errors.New("it did not drain in time")
		case <-c.wake:
			for _, job := range c.jobs() {
				if !slices.Contains(c.names, job.Name) {
					c.fail(job, fmt.Errorf("has no job %s, only %s", job.Name, strings.Join(c.names, ", ")))
				}
			}
		}
	}
}

// listen returns a writer for one of the child's outputs, whose text also goes to keep.
func (c *child) listen(helpers *sync.WaitGroup, keep io.Writer) io.WriteCloser {
	r, w := io.Pipe()
	helpers.Go(func() {
		lines := bufio.NewReaderSize(r, longestLine)
		for {
			line, _, err := lines.ReadLine()
			if err != nil {
				return
			}
			// What the job's code prints may come before a message, with no line break.
			text, message, _ := strings.Cut(string(line), messageMark)
			if text != "" {
				fmt.Fprintln(keep, text)
				c.log.Info("output", "child", c.id, "text", text)
			}
			var m guestMessage
			if message != "" && json.Unmarshal([]byte(message), &m) == nil {
				c.hear(m)
			}
		}
	})
	return w
}

func (c *child) hear(m guestMessage) {
	switch {
	case m.Log != nil:
		var attrs []slog.Attr
		for _, pair := range m.Log.Attrs {
			attrs = append(attrs, slog.String(pair[0], pair[1]))
		}
		c.host.w.root.LogAttrs(c.welcome, m.Log.Level, m.Log.Message, attrs...)
	case m.Settled != nil:
		c.host.update(func() { c.loans.settle(*m.Settled) })
	case m.Jobs != nil && c.names == nil:
		c.names = m.Jobs
		close(c.ready)
		c.host.update(func() { c.borrower = c.loans })
	case m.Unfit:
		c.host.w.drain(ErrUnfit)
	}
}

// bury removes the rows of a child that died, so that its tasks need not wait out its lease.
func (c *child) bury() {
	if c.names == nil {
		return
	}
	db := c.host.w.db
	ctx, cancel := context.WithTimeout(context.WithoutCancel(c.welcome), abandonAfter)
	defer cancel()
	// Should these fail, other workers remove the rows.
	if db.CacheTable().Sweep(ctx, func(id string) bool { return id == c.id }) == nil {
		_ = fleet.Join(db, c.id).Leave(ctx)
	}
}
