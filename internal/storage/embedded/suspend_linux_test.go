package embedded

import (
	"bufio"
	"io"
	"os"
	"os/exec"
	"syscall"
	"testing"

	"github.com/whorl-mr/whorl/internal/storage"
)

func TestCtrlZLeavesTheStoreUnlocked(t *testing.T) {
	dir := t.TempDir()
	s := open(t, dir)
	cmd := exec.CommandContext(t.Context(), os.Args[0])
	cmd.Env = append(os.Environ(), "WHORL_TEST_COUNT_IN="+dir)
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true} // as a shell does; an orphaned group would ignore the signal
	out, err := cmd.StdoutPipe()
	ok(t, err)
	ok(t, cmd.Start())
	t.Cleanup(func() { _ = cmd.Wait() })
	lines := bufio.NewReader(out)
	for stop := range 200 {
		// It is at work once it prints more than it had when it was stopped.
		_, err := io.CopyN(io.Discard, lines, int64(lines.Buffered()+20))
		ok(t, err)
		ok(t, cmd.Process.Signal(syscall.SIGTSTP))
		var status syscall.WaitStatus
		if _, err := syscall.Wait4(cmd.Process.Pid, &status, syscall.WUNTRACED, nil); err != nil || !status.Stopped() {
			t.Fatalf("the process is in state %#x: %v", status, err)
		}
		if _, err := s.Tables.Put(t.Context(), counter, "other", nil, storage.Condition{}); err != nil {
			t.Fatalf("at stop %d: %v", stop, err)
		}
		ok(t, cmd.Process.Signal(syscall.SIGCONT))
	}
}
