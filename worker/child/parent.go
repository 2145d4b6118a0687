package child

import (
	"bufio"
	"cmp"
	"encoding/base64"
	"encoding/gob"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"slices"
	"sync"
	"syscall"
	"time"

	"github.com/whorl-mr/whorl/runtime/sched"
)

// Is reports whether a worker has started this process.
func Is() bool { return os.Getenv(roleName) != "" }

// Parent is a child's end of the protocol.
type Parent struct {
	Hello   Hello
	decoder *gob.Decoder
	// mu keeps the events of several goroutines apart.
	mu      sync.Mutex
	encoder *gob.Encoder
}

// Accept connects a real process to the worker that started it.
func Accept() (*Parent, error) {
	// A signal reaches the worker too, which drains and then closes this process's input.
	signal.Notify(make(chan os.Signal, 1), os.Interrupt, syscall.SIGTERM, syscall.SIGPIPE)
	if err := os.Unsetenv(roleName); err != nil {
		return nil, err
	}
	// The worker may die while this process is stuck, in opening the store say.
	stdin, input := io.Pipe()
	go func() {
		_, _ = io.Copy(input, os.Stdin) // any end of the input means the same
		_ = input.Close()
		time.AfterFunc(exitLimit, func() { os.Exit(1) })
	}()
	return Connect(stdin, os.Stdout)
}

// Connect reads the Hello.
func Connect(stdin io.Reader, stdout io.Writer) (*Parent, error) {
	register()
	in := bufio.NewReader(stdin)
	p := &Parent{decoder: gob.NewDecoder(in), encoder: gob.NewEncoder(markedLines{stdout})}
	line, err := in.ReadBytes('\n')
	if err := cmp.Or(err, json.Unmarshal(line, &p.Hello)); err != nil {
		return nil, fmt.Errorf("reading what the worker sent: %w", err)
	}
	if p.Hello.Version != version {
		return nil, errors.New("the worker was built with another release of Whorl; build both with the same")
	}
	return p, nil
}

// Actions yields what the worker asks for, until it has gone.
func (p *Parent) Actions(yield func(sched.Action) bool) {
	for {
		var action sched.Action
		if p.decoder.Decode(&action) != nil || !yield(action) {
			return
		}
	}
}

// Post sends an event. If the worker has gone, Actions says so.
func (p *Parent) Post(e sched.Event) {
	p.mu.Lock()
	defer p.mu.Unlock()
	_ = p.encoder.Encode(&e)
}

// markedLines writes lines short enough for a pipe to keep each whole, whatever else is written to it.
type markedLines struct{ w io.Writer }

func (m markedLines) Write(data []byte) (int, error) {
	for piece := range slices.Chunk(data, chunk) {
		if _, err := io.WriteString(m.w, mark+base64.StdEncoding.EncodeToString(piece)+"\n"); err != nil {
			return 0, err
		}
	}
	return len(data), nil
}
