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
	resumed := false
	for len(signals) > 0 {
		resumed = <-signals == syscall.SIGCONT
	}
	// Go cannot give a signal its default action back, hence SIGSTOP.
	if resumed || syscall.Kill(os.Getpid(), syscall.SIGSTOP) != nil {
		return
	}
	// This thread may run on for a moment before it stops, so the lock stays until SIGCONT.
	for received := range signals {
		if received == syscall.SIGCONT {
			return
		}
	}
}
