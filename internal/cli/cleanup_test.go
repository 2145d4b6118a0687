package cli_test

import (
	"os"
	"strings"
	"syscall"
	"testing"
)

func TestInterruptedJobsShowAndCanBeCollected(t *testing.T) {
	p := newPlace(t)
	gated := func(id string) *process {
		return p.start("sum", "-", "--id", id, "--gate", p.path("gate"), strings.NewReader(sequence(100))).until("first pass done")
	}
	for _, id := range []string{"a", "b"} {
		gated(id).signal(os.Interrupt).exits(1)
	}
	attended := gated("c")
	// A command's worker shows only from its first heartbeat on.
	for range 1000 {
		if p.ok("jobs", "--json").json().Jobs[0]["waiting"] == nil {
			break
		}
	}
	p.ok("jobs").shows("a sum running (no worker)", "b sum running (no worker)", "c sum running 2")
	if job := p.ok("jobs", "--json").json().Jobs[1]; job["state"] != "running" || job["waiting"] == nil {
		t.Errorf("got %v", job)
	}
	p.ok("gc", "--retention", "0s").says("removed 0 jobs")
	p.ok("gc", "--abandoned").says("removed 0 jobs")
	p.ok("gc", "--abandoned", "--retention", "0s", "--dry-run").says("would remove 2 jobs")
	p.ok("gc", "--abandoned", "--retention", "0s").says("removed 2 jobs, 584 B")
	if jobs := p.ok("jobs", "--json").json().Jobs; len(jobs) != 1 {
		t.Errorf("got %v", jobs)
	}
	p.write("gate", "")
	attended.exits(0).prints(sumOutput)
}

func TestTheCopyOfStandardInputGoesWithItsProcess(t *testing.T) {
	p := newPlace(t)
	for _, signal := range []os.Signal{syscall.SIGHUP, syscall.SIGKILL} {
		reader, writer, err := os.Pipe()
		if err != nil {
			t.Fatal(err)
		}
		r := p.start("sum", "-", struct{ *os.File }{reader})
		// More than two pipes hold, so that the command is copying when this returns.
		if _, err := writer.WriteString(sequence(300000)); err != nil {
			t.Fatal(err)
		}
		r.signal(signal)
		_ = writer.Close() // lets the test's own copying end
		<-r.ended
		_ = reader.Close()
		if left, err := os.ReadDir(p.getenv("TMPDIR")); err != nil || len(left) > 0 {
			t.Errorf("%v left %v: %v", signal, left, err)
		}
	}
}
