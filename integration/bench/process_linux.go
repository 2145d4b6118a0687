package main

import (
	"os"
	"runtime/debug"
	"syscall"
	"time"
)

func peakRSS(state *os.ProcessState) float64 {
	return float64(state.SysUsage().(*syscall.Rusage).Maxrss) * 1024
}

// settle keeps one run from paying for another. It flushes what that wrote, and
// lowers this process's peak memory, from which a child's starts.
func settle() {
	syscall.Sync()
	debug.FreeOSMemory()
	_ = os.WriteFile("/proc/self/clear_refs", []byte("5"), 0) // without it, small peaks read too high
}

// suspend stops a process for a while.
func suspend(p *os.Process, d time.Duration) error {
	if err := p.Signal(syscall.SIGSTOP); err != nil {
		return err
	}
	time.Sleep(d)
	return p.Signal(syscall.SIGCONT)
}
