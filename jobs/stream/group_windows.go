package stream

import (
	"errors"
	"os/exec"
	"syscall"
	"unsafe"

	"golang.org/x/sys/windows"
)

func shell(text string) *exec.Cmd {
	cmd := exec.Command("cmd.exe") //nolint:noctx // its group ends it
	cmd.SysProcAttr = &syscall.SysProcAttr{CmdLine: `cmd.exe /d /s /c "` + text + `"`}
	return cmd
}

// group is a job object, whose processes end when its handle closes, as it does when this process dies.
type group struct{ job windows.Handle }

func startGroup(cmd *exec.Cmd) (*group, error) {
	job, err := windows.CreateJobObject(nil, nil)
	if err != nil {
		return nil, err
	}
	g := &group{job}
	if err := g.start(cmd); err != nil {
		g.end()
		return nil, err
	}
	return g, nil
}

func (g *group) start(cmd *exec.Cmd) error {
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

func (g *group) end() { _ = windows.CloseHandle(g.job) }
