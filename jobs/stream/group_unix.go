//go:build unix

package stream

import (
	"errors"
	"io"
	"os/exec"
	"syscall"
)

func shell(text string) *exec.Cmd {
	return exec.Command("/bin/sh", "-c", text) //nolint:gosec,noctx // running it is the job; its group ends it
}

// group is a command's process group. Its leader is a watchdog that waits on a
// pipe which only this process holds, so the group ends however this process does.
type group struct {
	watchdog *exec.Cmd
	lifeline io.Closer
}

func startGroup(cmd *exec.Cmd) (*group, error) {
	watchdog := shell("trap '' HUP INT TERM; exec >&-; read -r line; kill -s KILL 0")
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
	g := &group{watchdog, lifeline}
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pgid: watchdog.Process.Pid}
	if err := cmd.Start(); err != nil {
		g.end()
		return nil, err
	}
	return g, nil
}

// end kills the group. Its number cannot pass to another before the watchdog is waited for.
func (g *group) end() {
	_ = syscall.Kill(-g.watchdog.Process.Pid, syscall.SIGKILL) // fails only if all have gone
	_ = g.lifeline.Close()
	_ = g.watchdog.Wait() // it was killed
}
