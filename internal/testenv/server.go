package testenv

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"sync"
	"time"
)

// ErrNotInstalled reports that a server which a test needs is absent.
var ErrNotInstalled = errors.New("it is not installed; `make test` installs it")

// startLimit bounds a server's start, on a machine that may be busy.
const startLimit = 2 * time.Minute

// tool returns the path of something that make installs: under $WHORL_TOOLS, or else in the module's .tools.
func tool(name string, path ...string) (string, error) {
	root, _ := moduleRoot() // without one, only WHORL_TOOLS can lead anywhere
	file := filepath.Join(cmp.Or(os.Getenv("WHORL_TOOLS"), filepath.Join(root, ".tools")), filepath.Join(path...))
	if _, err := os.Stat(file); err != nil {
		return "", fmt.Errorf("%s: %w", name, ErrNotInstalled)
	}
	return file, nil
}

var handedOut sync.Map

// FreePort returns a port on loopback for a server that cannot choose its own. It lies below the
// range that the system hands out, so that no client takes it before the server starts, or while it restarts.
func FreePort() string {
	for {
		port := strconv.Itoa(12_000 + rand.IntN(20_000))
		if _, again := handedOut.LoadOrStore(port, true); again {
			continue
		}
		if listener, err := net.Listen("tcp", "127.0.0.1:"+port); err == nil {
			_ = listener.Close() // nothing has used it
			return port
		}
	}
}

// watchParent runs a server, and sends it a signal when the script's standard input closes.
// So the server does not outlive a test that is killed.
const watchParent = `signal=$1; shift; exec 3<&0; "$@" & server=$!; echo $server
(read -r _ <&3; kill -s $signal $server) > /dev/null 2>&1 &
wait $server`

// process is a running server.
type process struct {
	pid   int
	stdin io.Closer
	ended chan struct{}
}

// startProcess starts a server in dir, which the signal will end, and waits until ready finds no fault.
func startProcess(dir, signal string, ready func() error, command ...string) (*process, error) {
	logFile := filepath.Join(dir, "server.log")
	log, err := os.Create(logFile)
	if err != nil {
		return nil, err
	}
	defer log.Close()
	cmd := exec.Command("sh", append([]string{"-c", watchParent, "sh", signal}, command...)...)
	cmd.Dir, cmd.Stderr = dir, log
	p := &process{ended: make(chan struct{})}
	p.stdin, err = cmd.StdinPipe()
	if err != nil {
		return nil, err
	}
	stdout, err := cmd.StdoutPipe()
	if err := errors.Join(err, cmd.Start()); err != nil {
		return nil, err
	}
	lines := bufio.NewReader(stdout)
	_, err = fmt.Fscanln(lines, &p.pid)
	go func() {
		defer close(p.ended)
		_, _ = io.Copy(io.Discard, lines)
		_ = cmd.Wait() // a server that has failed shows in ready
	}()
	if err == nil {
		err = p.await(ready)
	}
	if err != nil {
		p.stop()
		said, _ := os.ReadFile(logFile)
		return nil, fmt.Errorf("starting %v: %w\n%s", command, err, said)
	}
	return p, nil
}

func (p *process) await(ready func() error) error {
	for giveUp := time.After(startLimit); ; {
		err := ready()
		if err == nil {
			return nil
		}
		select {
		case <-time.After(25 * time.Millisecond):
		case <-p.ended:
			return errors.New("it ended before it was ready")
		case <-giveUp:
			return err
		}
	}
}

func (p *process) stop() {
	_ = p.stdin.Close() // nothing was written to it
	<-p.ended
}
