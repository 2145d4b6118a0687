package cli_test

import (
	"encoding/json"
	"os"
	"strings"
	"syscall"
	"testing"
)

func TestInterruptPausesAndWaitPicksUp(t *testing.T) {
	p := newPlace(t)
	gate := p.path("gate")
	r := p.start("sum", "n.txt", "--id", "a", "--json", "--gate", gate).until("first pass done")
	r.until("iteration 2, add 0/1, total 5050").signal(os.Interrupt).exits(1).says("interrupted", "paused", "'whorl wait a'", "'whorl cancel a'")
	if o := r.json(); o.State != "running" || o.Iterations != 1 || o.Error != "interrupted" {
		r.fatalf("got %+v", o)
	}
	p.ok("status", "a").shows("State running", "Step add, 0 of 1 task done", "none is running", "'whorl worker'")
	p.write("gate", "")
	if o := p.ok("wait", "a", "--json").json(); o.Result.Sum != 5050 || o.Counters["rows"] != 300 {
		t.Errorf("got %+v", o)
	}
	p.ok("wait", "a").prints(sumOutput)
	p.ok("status", "a").shows("State succeeded", "Iterations 3", "rows: 300", "STEP RUNS TASKS", "add 3 3")
}

func TestInterruptWhileReadingStandardInput(t *testing.T) {
	p := newPlace(t)
	reader, writer, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	defer writer.Close()
	defer reader.Close()
	r := p.start("sum", "-", struct{ *os.File }{reader})
	// More than a pipe holds, so that the command is reading when this returns.
	if _, err := writer.WriteString(sequence(300000)); err != nil {
		t.Fatal(err)
	}
	r.signal(syscall.SIGTERM).until("No job was submitted")
	_ = writer.Close() // lets the test's own copying end
	if r.exits(1); len(p.ok("jobs", "--json").json().Jobs) > 0 {
		t.Error("a job was submitted")
	}
}

func TestCancelAndResume(t *testing.T) {
	p := newPlace(t)
	line := []any{"sum", "n.txt", "--id", "a", "--gate", p.path("gate")}
	r := p.start(line...).until("first pass done")
	if o := p.ok("cancel", "a", "--json").json(); o.State != "cancelled" {
		t.Errorf("got %+v", o)
	}
	r.exits(1).says("cancelled", "'whorl resume a'").prints("")
	p.start(line...).exits(1).says("attached", "'whorl resume a'")
	p.write("gate", "")
	p.ok("resume", "a", "--detach").prints("a\n").says("resumed at step add")
	p.ok("resume", "a").prints(sumOutput).says("rows: 300")
	p.ok("cancel", "a").says("already succeeded")
}

func TestFailureIsExplainedAndResumed(t *testing.T) {
	p := newPlace(t)
	trap := p.write("trap", "broken \x1b[2Jscreen")
	r := p.start("sum", "n.txt", "--id", "a", "--trap", trap).exits(1).says(`task 0 of step "add"`, "broken [2Jscreen", "'whorl logs a'").prints("")
	logs := p.ok("logs", "a").shows("step add, task 0", "failed after", "about to fail", "main_test.go")
	status := p.ok("status", "a").shows("State failed", "broken [2Jscreen")
	if strings.Contains(r.said()+logs.stdout.String()+status.stdout.String(), "\x1b") {
		t.Error("an escape sequence got through")
	}
	if attempts := p.ok("logs", "a", "--json").json().Attempts; len(attempts) != 4 || attempts[3]["stack"] == nil {
		t.Errorf("attempts: %v", attempts)
	}
	p.ok("logs", "a", "--task", "-1").prints("")
	if o := p.start("wait", "a", "--json").exits(1).json(); o.State != "failed" || o.Iterations != 1 || !strings.Contains(o.Error, "broken") {
		t.Errorf("got %+v", o)
	}
	if err := os.Remove(trap); err != nil {
		t.Fatal(err)
	}
	p.ok("resume", "a").prints(sumOutput)
}

func TestTaskThatEndsItsProcessFailsOnlyItsJob(t *testing.T) {
	p := newPlace(t)
	p.start(words("sum n.txt --id a --exit --split-size 16 --slots 1")...).exits(3)
	p.start("wait", "a").exits(1).says("an earlier command ended abruptly at step add", `of step "add"`, "exit status 3")
}

func TestWaitingSaysWhy(t *testing.T) {
	p := newPlace(t)
	shell := p.start(words("shell n.txt --id s --slots 0")...).until("none is running").says("'whorl worker --allow-shipped'")
	first := p.start("worker").until("started")
	shell.until("was started without --allow-shipped")

	other := p.with(programEnv + "=sum")
	other.ok(words("n.txt --id other --detach")...).says("has another version of this job's code")
	if o := p.ok("status", "other", "--json").json(); o.State != "pending" || !strings.Contains(o.Waiting, "another version") {
		t.Errorf("got %+v", o)
	}
	watcher := p.start("wait", "other").until("runs none of the tasks").until("of the build that submitted the job")
	other.ok("wait", "other").prints(sumOutput)
	watcher.exits(0).prints(sumOutput)

	p.with("WHORL_ALLOW_SHIPPED=true", "WHORL_IDLE_EXIT=1ms", "WHORL_SLOTS=3", "WHORL_MEMORY=").ok("worker").says("slots=3")
	shell.exits(0).prints(sequence(100))
	first.signal(os.Interrupt).exits(0)
}

func TestWorkerDrainsThenStops(t *testing.T) {
	p := newPlace(t)
	job := p.start("sum", "n.txt", "--slots", "0", "--gate", p.path("gate"))
	stopped := p.start(words("worker --slots 2 --cost 0.5 --log-format json")...)
	job.until("first pass done")
	if w := p.ok("workers", "--json").json().Workers; len(w) != 1 || w[0]["slots"] != 2.0 || w[0]["cost"] != 0.5 {
		t.Errorf("workers: %v", w)
	}
	p.ok("workers").shows("WORKER STATE SLOTS", "/2")
	stopped.signal(syscall.SIGTERM).until("draining").signal(syscall.SIGTERM).exits(1).says("interrupted")
	for line := range strings.Lines(stopped.said()) {
		if !json.Valid([]byte(line)) {
			t.Errorf("not JSON: %s", line)
		}
	}
	p.write("gate", "")
	drained := p.start("worker", "--json")
	job.exits(0).prints(sumOutput)
	drained.signal(syscall.SIGTERM).exits(0).says("stopped").shows(`"tasks":`)
	p.ok("workers").prints("").says("no workers")
}

func TestJobsAndGC(t *testing.T) {
	p := newPlace(t)
	p.ok(words("sum n.txt --id old -o out")...)
	p.ok(words("sum n.txt --id live --detach")...)
	p.ok("jobs").shows("JOB NAME STATE", "live sum pending", "old sum succeeded")
	if jobs := p.ok(words("jobs --state succeeded --json")...).json().Jobs; len(jobs) != 1 || jobs[0]["job"] != "old" || jobs[0]["iterations"] != 3.0 {
		t.Errorf("jobs: %v", jobs)
	}
	p.ok("gc").says("removed 0 jobs")
	p.ok(words("gc --retention 0d --dry-run")...).shows("old succeeded").says("would remove 1 job")
	if removed := p.ok(words("gc --retention 0 --json")...).json().Removed; len(removed) != 1 || removed[0]["id"] != "old" {
		t.Errorf("removed: %v", removed)
	}
	if jobs := p.ok(words("jobs -n 5 --json")...).json().Jobs; len(jobs) != 1 || jobs[0]["job"] != "live" || p.parts("out") != sumOutput {
		t.Errorf("jobs: %v", jobs)
	}
}
