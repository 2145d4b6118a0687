package cli_test

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/whorl-mr/whorl"
	"github.com/whorl-mr/whorl/jobs/kmeans"
	"github.com/whorl-mr/whorl/jobs/pagerank"
	sortjob "github.com/whorl-mr/whorl/jobs/sort"
	"github.com/whorl-mr/whorl/jobs/stream"
	"github.com/whorl-mr/whorl/jobs/wordcount"
)

// programEnv makes the test's executable a program with the jobs below: "all" of them, "hold", "holdout", or "sum" alone in another version.
const programEnv = "CLI_TEST_PROGRAM"

func TestMain(m *testing.M) {
	switch os.Getenv(programEnv) {
	case "all":
		whorl.Main(sumJob().Version("1"), copyJob("copy"), copyJob("shell").RunsCommands())
	case "sum":
		whorl.Main(sumJob())
	case "holdout":
		whorl.Main(holdoutJob().Version("1"))
	case "tables":
		whorl.Main(squaresJob(), ownFormatJob(), copyJob("copy"), sumJob())
	case "debug":
		whorl.Main(gatedJob(false), tallyJob(), stream.Job, wordcount.Job, kmeans.Job, pagerank.Job, sortjob.Job)
	case "retyped":
		whorl.Main(gatedJob(true))
	case "hold":
		whorl.Main(holdJob())
	}
	os.Exit(m.Run())
}

type sumFlags struct {
	Rounds int          `short:"k" default:"3" help:"Iterations."`
	Start  float64      `help:"Added to the sum."`
	Add    []whorl.File `sep:"none" help:"Files whose sizes are added too."`
	Gate   string       `help:"Tasks of the second iteration wait until this file exists."`
	Trap   string       `help:"Tasks of the second iteration panic with the text of this file while it exists."`
	Exit   bool         `help:"Tasks end their process."`
	Chatty bool         `help:"Tasks print to standard output."`
	whorl.TableFlags
}

type sumResult struct {
	Sum float64 `json:"sum"`
}

func sumJob() *whorl.Job {
	return whorl.NewJob("sum", func(p *whorl.Plan, f sumFlags) error {
		if f.Rounds < 1 {
			return errors.New("-k must be at least 1")
		}
		rows, result := whorl.Numbers(p, f.TableFlags), whorl.NewVar(p, "result", sumResult{})
		p.Loop(f.Rounds, func() {
			whorl.Fold(p, "add", rows, f.add, func(a, b float64) float64 { return a + b }, func(m *whorl.Merge, sum float64) error {
				for _, file := range f.Add {
					data, err := file.ReadAll(m.Task)
					if sum += float64(len(data)); err != nil {
						return err
					}
				}
				if m.Round() == 0 {
					m.Notef("first pass done")
				}
				m.Report("total", sum)
				result.Set(m, sumResult{f.Start + sum})
				return nil
			})
		})
		whorl.Return(p, result)
		return nil
	}).Help("Add up numbers.", "whorl sum numbers.txt -k 2")
}

func (f sumFlags) add(t *whorl.Task, rows *whorl.Matrix) (sum float64, err error) {
	if f.Exit {
		os.Exit(3)
	}
	if text, err := os.ReadFile(f.Trap); err == nil && t.Round() == 1 {
		t.Logger().Info("about to fail", "text", string(text))
		panic(string(text))
	}
	for f.Gate != "" && t.Round() == 1 {
		if _, err := os.Stat(f.Gate); err == nil {
			break
		}
		select {
		case <-t.Context().Done():
			return 0, t.Context().Err()
		case <-time.Tick(10 * time.Millisecond):
		}
	}
	for _, x := range rows.Data {
		sum += x
	}
	if f.Chatty {
		fmt.Println("added", sum)
	}
	t.Count("rows", int64(rows.Rows))
	return sum, nil
}

// holdJob sets a variable of 12 MiB.
func holdJob() *whorl.Job {
	return whorl.NewJob("hold", func(p *whorl.Plan, _ struct{}) error {
		held := whorl.NewVar(p, "held", []byte(nil))
		for range 2 {
			whorl.Do(p, "set", func(*whorl.Task) (int, error) { return 12 << 20, nil }, func(m *whorl.Merge, n int) error {
				held.Set(m, make([]byte, n))
				return nil
			})
		}
		return nil
	})
}

type copyFlags struct {
	Side bool `help:"Also copy the input named side to the output of that name."`
}

func copyJob(name string) *whorl.Job {
	return whorl.NewJob(name, func(p *whorl.Plan, f copyFlags) error {
		whorl.Write(p, whorl.Lines(p))
		if f.Side {
			whorl.Write(p, whorl.Lines(p, whorl.From("side")), whorl.Into("side"))
		}
		return nil
	}).Version("1")
}

// place is a working folder with a storage of its own. Its n.txt holds 1 to 100.
type place struct {
	t   *testing.T
	dir string
	env []string
}

const sumOutput = `{"sum":5050}` + "\n"

func newPlace(t *testing.T) *place {
	t.Helper()
	t.Parallel()
	p := &place{t: t, dir: t.TempDir()}
	p.env = []string{programEnv + "=all", "WHORL_STORAGE=" + t.TempDir(), "TMPDIR=" + t.TempDir(), "XDG_STATE_HOME=" + t.TempDir(), "USER=tester"}
	p.write("n.txt", sequence(100))
	return p
}

func sequence(n int) string {
	var text strings.Builder
	for i := range n {
		fmt.Fprintln(&text, i+1)
	}
	return text.String()
}

// with returns the same place with more of an environment.
func (p *place) with(env ...string) *place {
	return &place{p.t, p.dir, append(p.env[:len(p.env):len(p.env)], env...)}
}

func (p *place) getenv(name string) (value string) {
	for _, entry := range p.env {
		if v, ok := strings.CutPrefix(entry, name+"="); ok {
			value = v
		}
	}
	return value
}

func (p *place) path(name string) string { return filepath.Join(p.dir, name) }

func (p *place) write(name, text string) string {
	p.t.Helper()
	if err := cmp.Or(os.MkdirAll(filepath.Dir(p.path(name)), 0o700), os.WriteFile(p.path(name), []byte(text), 0o600)); err != nil {
		p.t.Fatal(err)
	}
	return p.path(name)
}

func (p *place) remove(name string) {
	p.t.Helper()
	if err := os.RemoveAll(p.path(name)); err != nil {
		p.t.Fatal(err)
	}
}

// parts returns the main output in a folder that has its _SUCCESS.
func (p *place) parts(folder string) (text string) {
	p.t.Helper()
	names, _ := filepath.Glob(p.path(folder + "/part-*"))
	for _, name := range append(names, p.path(folder+"/_SUCCESS")) {
		data, err := os.ReadFile(name)
		if err != nil {
			p.t.Fatal(err)
		}
		if filepath.Base(name) != "_SUCCESS" {
			text += string(data)
		}
	}
	return text
}

// process is one run of the program.
type process struct {
	t   *testing.T
	cmd *exec.Cmd
	// ended is closed once the process has been waited for.
	ended  chan struct{}
	stdout bytes.Buffer

	mu      sync.Mutex
	stderr  string
	written chan struct{}
}

func (r *process) Write(text []byte) (int, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.stderr += string(text)
	select {
	case r.written <- struct{}{}:
	default:
	}
	return len(text), nil
}

func (r *process) said() string {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.stderr
}

// start takes arguments as strings, and may be given an io.Reader for standard input and a file for standard output.
func (p *place) start(args ...any) *process {
	p.t.Helper()
	self, err := os.Executable()
	if err != nil {
		p.t.Fatal(err)
	}
	ctx, cancel := context.WithTimeout(p.t.Context(), 2*time.Minute)
	r := &process{t: p.t, cmd: exec.CommandContext(ctx, self), ended: make(chan struct{}), written: make(chan struct{}, 1)}
	r.cmd.Args, r.cmd.Dir, r.cmd.Stdout, r.cmd.Stderr = []string{"whorl"}, p.dir, &r.stdout, r
	for _, entry := range os.Environ() {
		if !strings.HasPrefix(entry, "WHORL_") {
			r.cmd.Env = append(r.cmd.Env, entry)
		}
	}
	r.cmd.Env = append(append(r.cmd.Env, "GORACE=atexit_sleep_ms=0"), p.env...)
	for _, arg := range args {
		switch arg := arg.(type) {
		case string:
			r.cmd.Args = append(r.cmd.Args, arg)
		case *os.File:
			r.cmd.Stdout = arg
		case io.Reader:
			r.cmd.Stdin = arg
		}
	}
	if err := r.cmd.Start(); err != nil {
		p.t.Fatal(err)
	}
	go func() {
		_ = r.cmd.Wait() // the exit status is read from the process's state
		close(r.ended)
	}()
	p.t.Cleanup(func() {
		cancel()
		<-r.ended
	})
	return r
}

// until waits for a text on standard error.
func (r *process) until(text string) *process {
	r.t.Helper()
	for !strings.Contains(r.said(), text) {
		select {
		case <-r.written:
		case <-r.ended:
			return r.says(text)
		}
	}
	return r
}

func (r *process) signal(signal os.Signal) *process {
	r.t.Helper()
	if err := r.cmd.Process.Signal(signal); err != nil {
		r.t.Skipf("cannot send %v: %v", signal, err)
	}
	return r
}

func (r *process) fatalf(format string, args ...any) {
	r.t.Helper()
	r.t.Fatalf("%q: %s\nstdout: %.2000s\nstderr: %s", r.cmd.Args, fmt.Sprintf(format, args...), &r.stdout, r.said())
}

func (r *process) exits(status int) *process {
	r.t.Helper()
	if <-r.ended; r.cmd.ProcessState.ExitCode() != status {
		r.fatalf("%v, want status %d", r.cmd.ProcessState, status)
	}
	return r
}

func (r *process) says(texts ...string) *process {
	r.t.Helper()
	for _, text := range texts {
		if !strings.Contains(r.said(), text) {
			r.fatalf("standard error lacks %q", text)
		}
	}
	return r
}

func (r *process) prints(text string) *process {
	r.t.Helper()
	if r.stdout.String() != text {
		r.fatalf("want the output %.200q", text)
	}
	return r
}

func (r *process) shows(texts ...string) *process {
	r.t.Helper()
	for _, text := range texts {
		if !strings.Contains(strings.Join(strings.Fields(r.stdout.String()), " "), text) {
			r.fatalf("standard output lacks %q", text)
		}
	}
	return r
}

// object is every --json that the tests read.
type object struct {
	Job, State, Error, Waiting, User, Pool string
	Iterations, Priority                   int
	IterationSeconds                       []float64 `json:"iteration_seconds"`
	Requests, Cache, Counters              map[string]int
	Result                                 *sumResult
	Jobs, Workers, Removed, Attempts       []map[string]any
}

func (r *process) json() (o object) {
	r.t.Helper()
	if err := json.Unmarshal(r.stdout.Bytes(), &o); err != nil {
		r.fatalf("standard output is not one JSON object: %v", err)
	}
	return o
}

// ok runs a command that must succeed.
func (p *place) ok(args ...any) *process {
	p.t.Helper()
	return p.start(args...).exits(0)
}

func words(line string) (args []any) {
	for word := range strings.FieldsSeq(line) {
		args = append(args, word)
	}
	return args
}
