package python

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	_ "embed"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"

	"github.com/whorl-mr/whorl"
	"github.com/whorl-mr/whorl/jobs/internal/child"
)

//go:embed shim.py
var shim []byte

// A message in either direction is a line of JSON, and then as many parts as its Sizes lists.
type (
	request struct {
		Call    string
		Columns []string
		File    string
		Shape   shape
		Layouts []string
		// NewState says that the first part is the state. Otherwise the shim has it from an earlier call.
		NewState bool
		Sizes    []int
		parts    [][]byte
	}
	reply struct {
		// Error is a traceback. Retry says that another attempt may fare better.
		Error            string
		Retry, NotFinite bool
		Layout           string
		// Done is nil if the script has no such function.
		Done    *bool
		Figures map[string]float64
		Sizes   []int
		Parts   [][]byte `json:"-"`
	}
)

// part returns nil for the reply of a call that failed.
func (r reply) part(i int) []byte {
	if i >= len(r.Parts) {
		return nil
	}
	return r.Parts[i]
}

// environment gives each slot one thread, since the worker runs a slot on every core, and gives sets one order.
var environment = []string{
	"OPENBLAS_NUM_THREADS=1", "OMP_NUM_THREADS=1", "MKL_NUM_THREADS=1", "BLIS_NUM_THREADS=1", "VECLIB_MAXIMUM_THREADS=1",
	"NUMEXPR_NUM_THREADS=1", "NUMBA_NUM_THREADS=1", "PYTHONHASHSEED=0", "PYTHONUNBUFFERED=1", "PYTHONIOENCODING=utf-8:replace",
	// Otherwise glibc gives NumPy's temporary arrays back to the system after each step, and the next pays for fresh pages.
	"MALLOC_MMAP_THRESHOLD_=33554432", "MALLOC_TRIM_THRESHOLD_=134217728",
}

// interpreter is a Python process that runs the shim.
type interpreter struct {
	cmd  *exec.Cmd
	kill func()
	in   *bufio.Writer
	out  *bufio.Reader
	// printed reads the file that takes the process's output. Unlike a pipe, a file needs no goroutine to drain it.
	printed *os.File
	// state is the last that the shim was sent.
	state []byte
}

func (f flags) findPython() (string, error) {
	names := []string{"python3", "python"}
	if f.Python != "" {
		names = []string{f.Python}
	}
	for _, name := range names {
		if path, err := exec.LookPath(name); err == nil {
			return filepath.Abs(path)
		}
	}
	return "", whorl.Permanent(fmt.Errorf("the worker cannot find %s. Install Python 3.9 or later with NumPy there, "+
		"as with `apt install python3-numpy`, or give its path with --python", names[0]))
}

func (f flags) startInterpreter(t *whorl.Task) (*interpreter, error) {
	program, err := f.findPython()
	if err != nil {
		return nil, err
	}
	home, err := t.JobDir()
	if err == nil {
		home, err = os.MkdirTemp(home, "python-")
	}
	if err != nil {
		return nil, err
	}
	dir, shimPath := filepath.Join(home, "work"), filepath.Join(home, "whorl_shim.py")
	env, err := child.Prepare(t, dir, f.File)
	if err != nil {
		return nil, err
	}
	source, err := f.Script.Path(t)
	if err != nil {
		return nil, err
	}
	if err := os.WriteFile(shimPath, shim, 0o600); err != nil {
		return nil, err
	}
	cmd := exec.Command(program, shimPath, source) //nolint:gosec,noctx // running it is the job; its group ends it
	cmd.Dir, cmd.Env = dir, append(env, environment...)
	return start(cmd, filepath.Join(home, "printed"))
}

func start(cmd *exec.Cmd, printedPath string) (*interpreter, error) {
	stderr, err := os.Create(printedPath)
	if err != nil {
		return nil, err
	}
	defer stderr.Close()
	cmd.Stderr = stderr
	printed, err := os.Open(printedPath)
	if err != nil {
		return nil, err
	}
	in, inErr := cmd.StdinPipe()
	out, outErr := cmd.StdoutPipe()
	var group *child.Group
	if err = errors.Join(inErr, outErr); err == nil {
		group, err = child.Start(cmd)
	}
	if err != nil {
		return nil, errors.Join(fmt.Errorf("starting %s: %w", cmd.Path, err), printed.Close())
	}
	return &interpreter{cmd: cmd, kill: sync.OnceFunc(group.End), in: bufio.NewWriter(in), out: bufio.NewReader(out), printed: printed}, nil
}

func (p *interpreter) Close() error {
	p.kill()
	_ = p.cmd.Wait() // it was killed
	return p.printed.Close()
}

// call sends a request and waits for its reply. After an error the interpreter must be closed.
func (p *interpreter) call(t *whorl.Task, ask request, state []byte) (reply, error) {
	if !bytes.Equal(state, p.state) {
		ask.NewState, ask.parts, p.state = true, append([][]byte{state}, ask.parts...), state
	}
	stop := context.AfterFunc(t.Context(), p.kill)
	r, err := p.exchange(ask)
	cancelled := !stop()
	lastWords := p.logPrinted(t)
	switch {
	case cancelled:
		return reply{}, context.Cause(t.Context())
	case err != nil:
		p.kill() // in case it has only closed its pipe
		return reply{}, fmt.Errorf("the Python interpreter ended during %s (%w)%s", ask.Call, cmp.Or(p.cmd.Wait(), err), lastWords)
	case r.Error != "" && r.Retry:
		return reply{}, errors.New(r.Error)
	case r.Error != "":
		return reply{}, whorl.Permanent(errors.New(r.Error))
	}
	return r, nil
}

func (p *interpreter) exchange(ask request) (r reply, err error) {
	ask.Sizes = []int{}
	for _, part := range ask.parts {
		ask.Sizes = append(ask.Sizes, len(part))
	}
	_ = json.NewEncoder(p.in).Encode(ask) // Flush returns the first error
	for _, part := range ask.parts {
		_, _ = p.in.Write(part)
	}
	if err := p.in.Flush(); err != nil {
		return r, err
	}
	// A wrapper or a site's start-up file may print before the shim takes the pipe for itself.
	var line []byte
	for !bytes.HasPrefix(line, []byte(`{"Sizes"`)) {
		if line, err = p.out.ReadBytes('\n'); err != nil {
			return r, err
		}
	}
	if err := json.Unmarshal(line, &r); err != nil {
		return r, err
	}
	for i, size := range r.Sizes {
		r.Parts = append(r.Parts, make([]byte, size))
		if _, err := io.ReadFull(p.out, r.Parts[i]); err != nil {
			return r, err
		}
	}
	return r, nil
}

const (
	// maxPrinted is how much of one call's output reaches the log, from its end.
	maxPrinted = 64 << 10
	tailLines  = 10
)

// logPrinted logs what the process has printed since the last call. It returns the last few lines, to end an error.
func (p *interpreter) logPrinted(t *whorl.Task) string {
	from, _ := p.printed.Seek(0, io.SeekCurrent)
	end, _ := p.printed.Seek(0, io.SeekEnd)
	if end <= from {
		return ""
	}
	text := make([]byte, min(end-from, maxPrinted))
	n, _ := p.printed.ReadAt(text, end-int64(len(text)))
	lines := strings.Split(strings.TrimSpace(string(text[:n])), "\n")
	for _, line := range lines {
		t.Logger().Info(strings.TrimSuffix(line, "\r"), "from", "python")
	}
	return "; its output ended with:\n  " + strings.Join(lines[max(len(lines)-tailLines, 0):], "\n  ")
}
