// Package child owns the protocol between a worker and its child processes, both
// shipped programs and those that isolate a task. It is part of the engine, and promises no stability.
//
// The child reads a line of JSON, the Hello, from its standard input, and then the
// scheduler's actions in gob. It answers with events on its standard output. Those
// are marked lines of base64, since a job's code may print there too.
package child

import (
	"bufio"
	"context"
	"encoding/base64"
	"encoding/gob"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/whorl-mr/whorl/runtime/sched"
)

const (
	// role is in the environment of every child.
	roleName, role = "WHORL_CHILD", "shipped"
	// version changes with the meaning of any action or event.
	version = 2
	mark    = "\x1ewhorl "
	// chunk is the most bytes of gob in one line, and longestLine where a line of other output is broken.
	chunk, longestLine = 2 << 10, 1 << 20
	// silenceLimit is how long a child may send nothing, from its start on, before it is stopped.
	silenceLimit = time.Minute
	// exitLimit is how long a child has to exit once its standard input has ended.
	exitLimit = 3 * time.Second
	// lastWords is how much of a child's output goes into an error.
	lastWords = 2000
)

// Hello sets up a child. It holds the storage's secret, which is why it is not in the arguments or the environment.
type Hello struct {
	Version                           int `json:"version"`
	Worker, Program, Storage, Scratch string
	Memory, Cache, Disk               int64
	Skew                              time.Duration
}

var register = sync.OnceFunc(func() {
	for _, message := range []any{
		sched.Enter{}, sched.Leave{}, sched.LeaveJob{}, sched.Start{}, sched.Cancel{}, sched.Commit{}, sched.Close{},
		sched.Warm{}, sched.Prefetch{}, sched.Resize{}, sched.Entered{}, sched.AttemptEnded{}, sched.Committed{},
		sched.Closed{}, sched.StageFailed{}, sched.Warmed{}, sched.Prefetched{}, sched.Sampled{},
	} {
		gob.Register(message)
	}
})

// Command describes a child to start. An empty Path is this executable.
type Command struct {
	Path           string
	Stdin          io.Reader
	Stdout, Stderr io.Writer
	Log            *slog.Logger
}

// Launcher runs a child to its end, and returns how it ended. The child must end soon after ctx does.
type Launcher func(ctx context.Context, c Command) error

// Exec is the Launcher of real processes. Their main must call Accept if Is is true.
func Exec(ctx context.Context, c Command) (err error) {
	if c.Path == "" {
		if c.Path, err = os.Executable(); err != nil {
			return err
		}
	}
	cmd := exec.CommandContext(ctx, c.Path)
	cmd.Env = append(slices.DeleteFunc(os.Environ(), func(v string) bool { return strings.HasPrefix(v, "WHORL_STORAGE=") }), roleName+"="+role)
	stdin, err := cmd.StdinPipe()
	if err != nil {
		return err
	}
	// The end of its input tells the child to stop, as it does if this process dies.
	cmd.Stdout, cmd.Stderr, cmd.Cancel, cmd.WaitDelay = c.Stdout, c.Stderr, stdin.Close, exitLimit
	if err := cmd.Start(); err != nil {
		return err
	}
	c.Log.Info("started a child process", "pid", cmd.Process.Pid)
	go func() { _, _ = io.Copy(stdin, c.Stdin) }() // fails only once the child has ended
	_ = cmd.Wait()                                 // the state says more
	return errors.New(cmd.ProcessState.String())
}

// Exit is how a child ended.
type Exit struct {
	Cause error
	// Started says that it had sent an event, and Output is what it wrote to standard error.
	Started bool
	Output  string
}

func (e *Exit) Unwrap() error { return e.Cause }

func (e *Exit) Error() string {
	switch {
	case e.Output != "":
		return fmt.Sprintf("%v: %s", e.Cause, strings.ToValidUTF8(e.Output[:min(len(e.Output), lastWords)], ""))
	case !e.Started:
		return fmt.Sprintf("%v, with no answer from whorl.Main", e.Cause)
	}
	return e.Cause.Error()
}

// Run starts a child, sends it actions and posts its events, until it ends or ctx does. What it prints goes to log.
func Run(ctx context.Context, launch Launcher, path string, hello Hello, actions <-chan sched.Action, log *slog.Logger, post func(sched.Event)) *Exit {
	register()
	ctx, stop := context.WithCancelCause(ctx)
	silence := time.AfterFunc(silenceLimit, func() { stop(fmt.Errorf("it sent nothing for %v", silenceLimit)) })
	defer silence.Stop()
	var exit Exit
	var output Excerpt
	var helpers sync.WaitGroup
	stdin, toChild := io.Pipe()
	events, toDecoder := io.Pipe()
	stdout, stderr := splitLines(&helpers, toDecoder, io.Discard, log), splitLines(&helpers, nil, &output, log)
	helpers.Go(func() { _ = toChild.CloseWithError(send(ctx, toChild, hello, actions)) })
	helpers.Go(func() {
		defer events.Close()
		for decoder := gob.NewDecoder(events); ; {
			var e sched.Event
			if err := decoder.Decode(&e); err != nil {
				stop(fmt.Errorf("reading its events: %w", err))
				return
			}
			silence.Reset(silenceLimit)
			exit.Started = true
			post(e)
		}
	})
	ended := launch(ctx, Command{path, stdin, stdout, stderr, log})
	stop(ended)
	_, _, _ = stdin.Close(), stdout.Close(), stderr.Close() // closing a pipe cannot fail
	helpers.Wait()
	exit.Cause, exit.Output = context.Cause(ctx), strings.TrimSpace(output.String())
	return &exit
}

func send(ctx context.Context, w io.Writer, hello Hello, actions <-chan sched.Action) error {
	hello.Version = version
	err := json.NewEncoder(w).Encode(hello)
	for encoder := gob.NewEncoder(w); err == nil; {
		select {
		case action := <-actions:
			err = encoder.Encode(&action)
		case <-ctx.Done():
			return nil
		}
	}
	return err
}

// splitLines returns a writer for one of a child's outputs. Its marked lines go to events, and the rest to text and log.
func splitLines(helpers *sync.WaitGroup, events io.WriteCloser, text io.Writer, log *slog.Logger) io.WriteCloser {
	r, w := io.Pipe()
	helpers.Go(func() {
		if events != nil {
			defer events.Close()
		}
		for lines := bufio.NewReaderSize(r, longestLine); ; {
			line, _, err := lines.ReadLine()
			if err != nil {
				return
			}
			// What the job's code prints may come before a mark, with no line break.
			printed, encoded, _ := strings.Cut(string(line), mark)
			if printed != "" {
				fmt.Fprintln(text, printed)
				log.Info("output", "text", printed)
			}
			if data, err := base64.StdEncoding.DecodeString(encoded); err == nil && len(data) > 0 && events != nil {
				_, _ = events.Write(data) // fails only once the child is being stopped
			}
		}
	})
	return w
}
