// Package rig owns what tests across real processes share: building programs,
// running them against a store, a connection that can be cut, and a distant store.
package rig

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/whorl-mr/whorl/internal/storage/connect"
	"github.com/whorl-mr/whorl/runtime/fleet"
	"github.com/whorl-mr/whorl/runtime/ledger"
)

// Whorl is the package of the built-in binary.
const Whorl = "github.com/whorl-mr/whorl/cmd/whorl"

// patience bounds every wait, so that a hang fails its test.
const patience = 4 * time.Minute

var (
	binDir string
	builds sync.Map
)

// Main is the TestMain of a package that uses the rig.
func Main(m *testing.M, cleanUp ...func()) {
	var err error
	if binDir, err = os.MkdirTemp("", "whorl-test-"); err != nil {
		panic(err)
	}
	code := m.Run()
	if printRaces() {
		code = 1
	}
	_ = os.RemoveAll(binDir) // it is in the temporary directory in any case
	for _, f := range cleanUp {
		f()
	}
	os.Exit(code)
}

// Build compiles a main package, once, and returns the executable.
func Build(t testing.TB, pkg string) string {
	t.Helper()
	bin := filepath.Join(binDir, path.Base(pkg))
	once, _ := builds.LoadOrStore(pkg, sync.OnceValue(func() error {
		race := fmt.Sprint("-race=", detectsRaces())
		if out, err := exec.Command("go", "build", race, "-ldflags=-s -w", "-o", bin, pkg).CombinedOutput(); err != nil {
			return fmt.Errorf("building %s: %w\n%s", pkg, err, out)
		}
		return nil
	}))
	if err := once.(func() error)(); err != nil {
		t.Fatal(err)
	}
	return bin
}

// Site is a program, a store and a working folder.
type Site struct {
	T                 testing.TB
	Bin, Storage, Dir string
	// Env is added to the environment of its processes.
	Env []string
}

// New returns a site for the built-in binary. An empty storage means a new embedded one.
func New(t testing.TB, storage string) *Site {
	t.Helper()
	if storage == "" {
		storage = t.TempDir()
	}
	return &Site{T: t, Bin: Build(t, Whorl), Storage: storage, Dir: t.TempDir()}
}

// Write makes a file in the working folder and returns its path.
func (s *Site) Write(name, content string) string {
	s.T.Helper()
	file := filepath.Join(s.Dir, name)
	if err := errors.Join(os.MkdirAll(filepath.Dir(file), 0o700), os.WriteFile(file, []byte(content), 0o600)); err != nil {
		s.T.Fatal(err)
	}
	return file
}

// Process is a running command. It is killed when its test ends.
type Process struct {
	*os.Process
	t      testing.TB
	stdout watched
	stderr watched
	done   chan struct{}
	code   int
}

// watched is output that can be waited for.
type watched struct {
	mu      sync.Mutex
	text    strings.Builder
	changed chan struct{}
}

func (w *watched) Write(p []byte) (int, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	close(w.changed)
	w.changed = make(chan struct{})
	return w.text.Write(p)
}

func (w *watched) read() (string, <-chan struct{}) {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.text.String(), w.changed
}

// Start starts a command.
func (s *Site) Start(args ...string) *Process {
	s.T.Helper()
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	p := &Process{t: s.T, done: make(chan struct{}), stderr: watched{changed: make(chan struct{})}}
	p.stdout.changed = make(chan struct{})
	cmd := exec.CommandContext(ctx, s.Bin, args...)
	cmd.Dir, cmd.Stdout, cmd.Stderr, cmd.WaitDelay = s.Dir, &p.stdout, &p.stderr, time.Second
	cmd.Env = append(os.Environ(), "WHORL_STORAGE="+s.Storage, "TMPDIR="+s.T.TempDir(), "XDG_STATE_HOME="+filepath.Join(binDir, "state"), raceSetting())
	cmd.Env = append(cmd.Env, s.Env...)
	if err := cmd.Start(); err != nil {
		cancel()
		s.T.Fatal(err)
	}
	p.Process = cmd.Process
	go func() {
		defer close(p.done)
		_ = cmd.Wait() // the exit code tells
		p.code = cmd.ProcessState.ExitCode()
	}()
	s.T.Cleanup(func() {
		cancel()
		<-p.done
	})
	return p
}

// Workers starts n one-slot workers and waits until the fleet's table shows that many.
func (s *Site) Workers(n int, args ...string) []*Process {
	s.T.Helper()
	workers := make([]*Process, n)
	for i := range workers {
		workers[i] = s.Start(append([]string{"worker", "--slots", "1"}, args...)...)
	}
	db := s.Ledger()
	Until(s.T, "the workers' heartbeats", func() bool {
		view, err := fleet.Read(s.T.Context(), db)
		return err == nil && len(view.Workers) >= n
	})
	return workers
}

// Ledger opens the site's store in this process.
func (s *Site) Ledger() *ledger.Ledger {
	s.T.Helper()
	store, err := connect.Open(s.T.Context(), s.Storage)
	if err != nil {
		s.T.Fatal(err)
	}
	s.T.Cleanup(func() { _ = store.Close() })
	return ledger.New(store)
}

// Until waits for something that only a store can show, and so has to be polled.
func Until(t testing.TB, what string, happened func() bool) {
	t.Helper()
	ticker := time.NewTicker(20 * time.Millisecond)
	defer ticker.Stop()
	for deadline := time.Now().Add(patience); !happened(); <-ticker.C {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting for %s", what)
		}
	}
}

// Await waits until the process has written a text to standard error.
func (p *Process) Await(text string) {
	p.t.Helper()
	for {
		sofar, changed := p.stderr.read()
		if strings.Contains(sofar, text) {
			return
		}
		select {
		case <-changed:
		case <-p.done:
			if sofar, _ = p.stderr.read(); !strings.Contains(sofar, text) {
				p.t.Fatalf("the process ended without saying %q:\n%s", text, sofar)
			}
		}
	}
}

// Address waits until the process has named a port on loopback, on either stream, and returns HOST:PORT.
func (p *Process) Address() (address string) {
	p.t.Helper()
	Until(p.t, "a process to name its address", func() bool {
		stdout, _ := p.stdout.read()
		stderr, _ := p.stderr.read()
		address = loopback.FindString(stdout + stderr)
		return address != ""
	})
	return address
}

// FirstLine waits for the first line of standard output.
func (p *Process) FirstLine() (line string) {
	p.t.Helper()
	Until(p.t, "a process to print a line", func() (whole bool) {
		sofar, _ := p.stdout.read()
		line, _, whole = strings.Cut(sofar, "\n")
		return whole
	})
	return line
}

// Stderr returns what the process has written to standard error so far.
func (p *Process) Stderr() string {
	sofar, _ := p.stderr.read()
	return sofar
}

// Done is closed when the process has ended.
func (p *Process) Done() <-chan struct{} { return p.done }

// Result is how a command ended.
type Result struct {
	Stdout, Stderr string
	Code           int
}

// Wait waits for the process to end.
func (p *Process) Wait() Result {
	<-p.done
	stderr, _ := p.stderr.read()
	stdout, _ := p.stdout.read()
	return Result{stdout, stderr, p.code}
}

// Try runs a command to its end.
func (s *Site) Try(args ...string) Result {
	s.T.Helper()
	return s.Start(args...).Wait()
}

// Run runs a command that must succeed, and returns its standard output.
func (s *Site) Run(args ...string) string {
	s.T.Helper()
	r := s.Try(args...)
	if r.Code != 0 {
		s.T.Fatalf("%v: exit status %d\n%s", args, r.Code, r.Stderr)
	}
	return r.Stdout
}

// Detach submits a job and returns its id.
func (s *Site) Detach(args ...string) string {
	s.T.Helper()
	return strings.TrimSpace(s.Run(append(args[:len(args):len(args)], "--detach")...))
}

// Report is the fixed part of a job's --json.
type Report struct {
	Job, State, Error string
	Iterations        int
	IterationSeconds  []float64 `json:"iteration_seconds"`
	Requests          struct{ Blob, Table, Queue int }
	Cache             struct{ Hits, Misses int }
	Workers           []struct {
		ID    string
		Tasks int
	}
	Result json.RawMessage
}

// JSON runs a command with --json.
func (s *Site) JSON(args ...string) (report Report) {
	s.T.Helper()
	if err := json.Unmarshal([]byte(s.Run(append(args[:len(args):len(args)], "--json")...)), &report); err != nil {
		s.T.Fatal(err)
	}
	return report
}
