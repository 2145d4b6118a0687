package worker

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	goruntime "runtime"
	"sync"

	"github.com/whorl-mr/whorl/internal/rows"
	"github.com/whorl-mr/whorl/runtime/ledger"
	"github.com/whorl-mr/whorl/runtime/sched"
	"github.com/whorl-mr/whorl/worker/child"
)

// OpenSelf opens this executable.
func OpenSelf() (*os.File, error) {
	if goruntime.GOOS == "linux" { // the running file, even if a new build has taken its name
		return os.Open("/proc/self/exe")
	}
	path, err := os.Executable()
	if err != nil {
		return nil, err
	}
	return os.Open(path)
}

// OwnBinary returns the hash that this executable would be shipped by, or "" if it cannot be read.
var OwnBinary = sync.OnceValue(func() string {
	file, err := OpenSelf()
	if err != nil {
		return ""
	}
	defer file.Close()
	hash, err := ledger.HashBinary(file)
	if err != nil {
		return ""
	}
	return hash
})

// mostQueued is how many actions may wait for a shipped program before it counts as stuck.
const mostQueued = 1 << 14

// shipped is the child process that runs a shipped binary's jobs.
type shipped struct {
	actions chan sched.Action
	stop    context.CancelFunc
}

// sendToProgram passes an action on. Only an Enter starts a program: other actions for one that has ended are about nothing.
func (w *Worker) sendToProgram(a sched.InProgram) {
	p := w.shipped[a.Program]
	if enter, ok := a.Action.(sched.Enter); ok && p == nil {
		ctx, stop := context.WithCancel(w.ctx)
		p = &shipped{make(chan sched.Action, mostQueued), stop}
		w.shipped[a.Program] = p
		w.answer(func() sched.Event {
			defer stop()
			return sched.ProgramEnded{Program: a.Program, Failure: w.runProgram(ctx, enter.Live.Binary, p.actions)}
		})
	}
	if p == nil {
		return
	}
	select {
	case p.actions <- a.Action:
	default:
		p.stop()
	}
}

func (w *Worker) stopProgram(program string) {
	if p := w.shipped[program]; p != nil {
		p.stop()
	}
}

// runProgram fetches a binary and runs it, and returns why it has ended.
func (w *Worker) runProgram(ctx context.Context, binary *ledger.Binary, actions <-chan sched.Action) ledger.Attempt {
	hello := w.hello(filepath.Join(w.cfg.Scratch, "shipped-"+rows.Token()))
	hello.Program = binary.SHA256
	defer os.RemoveAll(hello.Scratch) //nolint:errcheck // the worker's own folder goes in any case
	// The name has the ending that Windows needs, and no other system minds.
	path, a := filepath.Join(hello.Scratch, "shipped.exe"), ledger.Attempt{Outcome: ledger.Erred, Start: w.db.Now()}
	err := w.db.FetchBinary(ctx, binary, path)
	if err == nil {
		log := w.cfg.Log.With("binary", binary.Short())
		exit := child.Run(ctx, w.cfg.Launch, path, hello, actions, log, w.post)
		if exit.Started {
			if ctx.Err() == nil {
				log.Warn("the child process has died", "cause", exit.Cause)
			}
			a.Outcome, a.Error = ledger.Crashed, fmt.Sprintf("the shipped binary %s died on %s: %v", binary.Short(), w.cfg.ID, exit)
			return a
		}
		err = exit
	}
	advice := ""
	switch {
	case errors.Is(err, ledger.ErrBadBinary):
		a.Permanent, advice = true, "; submit the job again, which stores it anew"
	case errors.Is(err, os.ErrNotExist):
		advice = "; it may need a C library that is not here, so build it with CGO_ENABLED=0"
	case errors.Is(err, os.ErrPermission):
		advice = "; the worker's --scratch must not be mounted noexec"
	}
	a.Error = fmt.Sprintf("the shipped binary %s cannot start on %s: %v%s", binary.Short(), w.cfg.ID, err, advice)
	return a
}
