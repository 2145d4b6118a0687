package child

import (
	"errors"
	"os/exec"
	"syscall"
	"unsafe"

	"golang.org/x/sys/windows"
)

// Shell returns the command that gives text to the system's shell.
func Shell(text string) *exec.Cmd {
	cmd := exec.Command("cmd.exe") //nolint:noctx // its group ends it
	cmd.SysProcAttr = &syscall.SysProcAttr{CmdLine: `cmd.exe /d /s /c "` + text + `"`}
	return cmd
}

// Group is a job object, whose processes end when its handle closes, as it does when this process dies.
type Group struct{ job windows.Handle }

// Start starts cmd in a new group.
func Start(cmd *exec.Cmd) (*Group, error) {
	job, err := windows.CreateJobObject(nil, nil)
	if err != nil {
		return nil, err
	}
	g := &Group{job}
	if err := g.start(cmd); err != nil {
		g.End()
		return nil, err
	}
	return g, nil
}

func (g *Group) start(cmd *exec.Cmd) error {
	var limits windows.JOBOBJECT_EXTENDED_LIMIT_INFORMATION
	limits.BasicLimitInformation.LimitFlags = windows.JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE
	if _, err := windows.SetInformationJobObject(g.job, windows.JobObjectExtendedLimitInformation,
		uintptr(unsafe.Pointer(&limits)), uint32(unsafe.Sizeof(limits))); err != nil {
		return err
	}
	if err := cmd.Start(); err != nil {
		return err
	}
	var assigned error
	err := cmd.Process.WithHandle(func(process uintptr) {
		assigned = windows.AssignProcessToJobObject(g.job, windows.Handle(process))
	})
	if err = errors.Join(err, assigned); err != nil {
		return errors.Join(err, cmd.Process.Kill(), cmd.Process.Release())
	}
	return nil
}

// End kills the group.
func (g *Group) End() { _ = windows.CloseHandle(g.job) }
