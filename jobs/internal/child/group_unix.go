//go:build unix

package child

import (
	"errors"
	"io"
	"os/exec"
	"syscall"
)

// Shell returns the command that gives text to the system's shell.
func Shell(text string) *exec.Cmd {
	return exec.Command("/bin/sh", "-c", text) //nolint:gosec,noctx // running it is the job; its group ends it
}

// Group is a command's process group. Its leader is a watchdog that waits on a
// pipe which only this process holds, so the group ends however this process does.
type Group struct {
	watchdog *exec.Cmd
	lifeline io.Closer
}

// Start starts cmd in a new group.
func Start(cmd *exec.Cmd) (*Group, error) {
	watchdog := Shell("trap '' HUP INT TERM; exec >&-; read -r line; kill -s KILL 0")
	watchdog.Env = []string{}
	watchdog.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	lifeline, err := watchdog.StdinPipe()
	if err != nil {
		return nil, err
	}
	ready, err := watchdog.StdoutPipe()
	if err != nil {
		return nil, errors.Join(err, lifeline.Close())
	}
	if err := watchdog.Start(); err != nil {
		return nil, err
	}
	_, _ = io.Copy(io.Discard, ready) // ends once a command that signals its own group cannot harm the watchdog
	g := &Group{watchdog, lifeline}
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pgid: watchdog.Process.Pid}
	if err := cmd.Start(); err != nil {
		g.End()
		return nil, err
	}
	return g, nil
}

// End kills the group. Its number cannot pass to another before the watchdog is waited for.
func (g *Group) End() {
	_ = syscall.Kill(-g.watchdog.Process.Pid, syscall.SIGKILL) // fails only if all have gone
	_ = g.lifeline.Close()
	_ = g.watchdog.Wait() // it was killed
}
