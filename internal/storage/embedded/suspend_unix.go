//go:build unix

package embedded

import (
	"os"
	"os/signal"
	"syscall"
)

// SuspendSafely makes Ctrl-Z stop this process only between two statements. Stopped within
// one, it would keep the store's write lock, and hold up every other process until it resumes.
// It takes over SIGTSTP, so it is for a command and not for a library to call.
func SuspendSafely() {
	if signal.Ignored(syscall.SIGTSTP) {
		return
	}
	signals := make(chan os.Signal, 16)
	signal.Notify(signals, syscall.SIGTSTP, syscall.SIGCONT)
	go func() {
		for received := range signals {
			if received == syscall.SIGTSTP {
				suspend(signals)
			}
		}
	}()
}

func suspend(signals <-chan os.Signal) {
	statements.Lock()
	defer statements.Unlock()
	// The lock stays until SIGCONT, since this thread may run on for a moment before it stops.
	// A second Ctrl-Z can take the place of that signal, which the system then discards.
	for last := os.Signal(syscall.SIGTSTP); ; last = <-signals {
		for len(signals) > 0 {
			last = <-signals
		}
		// Go cannot give a signal its default action back, hence SIGSTOP.
		if last == syscall.SIGCONT || syscall.Kill(os.Getpid(), syscall.SIGSTOP) != nil {
			return
		}
	}
}
