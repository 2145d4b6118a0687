// Package shipping tests shipped binaries on standing workers, across real processes on Azurite.
package shipping

import (
	"bytes"
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	goruntime "runtime"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/whorl-mr/whorl/integration/rig"
	"github.com/whorl-mr/whorl/internal/storage"
	"github.com/whorl-mr/whorl/internal/testenv"
	"github.com/whorl-mr/whorl/runtime/fleet"
	"github.com/whorl-mr/whorl/runtime/ledger"
)

func TestMain(m *testing.M) { rig.Main(m) }

const (
	guest = "github.com/whorl-mr/whorl/integration/shipping/testdata/guest"
	// The input of 800 lines makes so many splits.
	splits = 4
)

// fleet is a store with the built-in binary for its workers, and a user's program.
type machines struct {
	*rig.Site
	user *rig.Site
	db   *ledger.Ledger
}

func newFleet(t *testing.T) *machines {
	t.Parallel()
	site := rig.New(t, testenv.Azurite(t))
	site.Write("lines", strings.Repeat("line\n", 800))
	user := *site
	user.Bin = rig.Build(t, guest)
	return &machines{site, &user, site.Ledger()}
}

func count(args ...string) []string {
	return append([]string{"count", "lines", "--split-size", "1000"}, args...)
}

// endless is a job that runs until the file "stop" is written.
func (f *machines) endless(args ...string) string {
	return f.user.Detach(count(append(args, "--rounds", "1000000", "--until", filepath.Join(f.Dir, "stop"))...)...)
}

// edition builds another version of the user's program.
func edition(t *testing.T, name string) string {
	t.Helper()
	bin := filepath.Join(t.TempDir(), name)
	if out, err := exec.Command("go", "build", "-ldflags=-s -w -X main.edition="+name, "-o", bin, guest).CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	return bin
}

type seen struct {
	Edition           string
	Lines, Crowd, PID int
	Exposed           bool
}

func result(t *testing.T, report rig.Report) (s seen) {
	t.Helper()
	if err := json.Unmarshal(report.Result, &s); err != nil || s.Lines != 800 || s.Exposed {
		t.Fatalf("result %s: %v", report.Result, err)
	}
	return s
}

// advance waits for a job to run three more iterations.
func (f *machines) advance(id string) {
	f.T.Helper()
	goal := -1
	rig.Until(f.T, "iterations of "+id, func() bool {
		job, err := f.db.Job(f.T.Context(), id)
		if err != nil || job.State.Ended() {
			f.T.Fatalf("job %s has ended: %v %+v", id, err, job)
		}
		if goal < 0 {
			goal = job.Iterations + 3
		}
		return job.Iterations >= goal
	})
}

func (f *machines) binaries() []storage.Blob {
	f.T.Helper()
	blobs, err := f.db.Store.Blobs.List(f.T.Context(), storage.Container+"/binaries/")
	if err != nil {
		f.T.Fatal(err)
	}
	return blobs
}

func contains(t *testing.T, text string, wanted ...string) {
	t.Helper()
	for _, want := range wanted {
		if !strings.Contains(text, want) {
			t.Errorf("no %q in:\n%s", want, text)
		}
	}
}

func TestAShippedBinaryKeepsItsCacheAndIsStoredOnce(t *testing.T) {
	f := newFleet(t)
	// Input that is in the store already has the same version in both jobs.
	if _, err := f.db.Store.Blobs.Put(t.Context(), "data/lines", storage.PutOptions{}, storage.Bytes(bytes.Repeat([]byte("line\n"), 800))); err != nil {
		t.Fatal(err)
	}
	worker := f.Workers(1, "--allow-shipped", "--log-format", "json", "--cost", "3600")[0]
	args := []string{"count", "az://data/lines", "--split-size", "1000", "--ship"}
	first := f.user.JSON(args...)
	stored := f.binaries()
	f.Run("wordcount", "lines")
	second := f.user.JSON(args...)
	if first.Cache.Misses != splits || first.Cache.Hits != 4*splits || second.Cache.Misses != 0 {
		t.Errorf("cache: first %+v, then %+v", first.Cache, second.Cache)
	}
	if len(first.IterationSeconds) == 0 || slices.Contains(first.IterationSeconds, 0) {
		t.Errorf("the history lacks iterations: %v", first.IterationSeconds)
	}
	if a, b := result(t, first), result(t, second); a.PID != b.PID || a.PID == worker.Pid {
		t.Errorf("the jobs ran in processes %d and %d under %d", a.PID, b.PID, worker.Pid)
	}
	if now := f.binaries(); len(stored) != 1 || len(now) != 1 || now[0].ETag != stored[0].ETag {
		t.Errorf("stored %v, then %v", stored, now)
	}
	if job, err := f.db.Job(t.Context(), first.Job); err != nil || job.Totals.Cost == 0 {
		t.Errorf("--cost did not reach the child: %v", err)
	}

	if err := worker.Signal(syscall.SIGTERM); err != nil {
		t.Fatal(err)
	}
	r := worker.Wait()
	contains(t, r.Stderr, `"text":"printed by the first edition"`, `"msg":"joining job"`, `"job":"`+first.Job+`"`)
	if drains := strings.Count(r.Stderr, `"msg":"draining"`); r.Code != 0 || drains != 1 {
		t.Errorf("exit status %d after %d drains:\n%s", r.Code, drains, r.Stderr)
	}
	if view, err := fleet.Read(t.Context(), f.db); err != nil || len(view.Workers) != 0 {
		t.Errorf("heartbeats are left: %v", err)
	}
}

func TestVersionsRunSideBySideWithinTheBudget(t *testing.T) {
	t.Parallel()
	second := edition(t, "second")
	for _, slots := range []int{1, 4} {
		t.Run(strconv.Itoa(slots), func(t *testing.T) {
			f, room := newFleet(t), t.TempDir()
			const memory = 400 << 20
			f.Start("worker", "--allow-shipped", "--slots", strconv.Itoa(slots), "--memory", strconv.Itoa(memory))
			a := f.endless("--ship", "--room", room)
			f.advance(a)
			b := f.endless("--binary", second, "--room", room)
			f.advance(b)
			f.advance(a)
			f.Write("stop", "")
			for id, want := range map[string]string{a: "first", b: "second"} {
				if s := result(t, f.JSON("wait", id)); s.Edition != want || s.Crowd > slots {
					t.Errorf("the %s edition's job saw %+v", want, s)
				}
			}
		})
	}
}

func TestTheWaitingMessageSaysWhyAndHowToMend(t *testing.T) {
	f := newFleet(t)
	f.Workers(1)
	contains(t, f.user.Try(count("--detach")...).Stderr, "was built without this job", "again with --ship")
	shipped := f.user.Detach(count("--ship")...)
	platform := goruntime.GOOS + "/" + goruntime.GOARCH
	contains(t, f.Run("status", shipped), "was started without --allow-shipped", "Start one on "+platform, "worker --allow-shipped")

	// A real cross-compilation would take minutes, so the platform is edited in the build's record.
	text, err := os.ReadFile(f.user.Bin)
	if err != nil {
		t.Fatal(err)
	}
	other := strings.ToUpper(goruntime.GOARCH)
	foreign := f.Write("foreign", strings.ReplaceAll(string(text), "GOARCH="+goruntime.GOARCH, "GOARCH="+other))
	contains(t, f.Run("status", f.user.Detach(count("--binary", foreign)...)),
		"runs on "+platform+", and the job's binary is for "+goruntime.GOOS+"/"+other, "build the program for "+platform)

	// The very binary needs nobody's leave.
	f.user.Start("worker")
	f.Run("wait", shipped)
}

func TestWhatIsNoWhorlProgramIsRefused(t *testing.T) {
	t.Parallel()
	site := rig.New(t, "")
	goTool, err := exec.LookPath("go")
	if err != nil {
		t.Fatal(err)
	}
	text := site.Write("text", "words")
	for path, want := range map[string]string{text: "not a Go executable", goTool: "not a Whorl program", "absent": "no such file"} {
		r := site.Try("wordcount", text, "--binary", path)
		if contains(t, r.Stderr, want); r.Code != 1 {
			t.Errorf("exit status %d", r.Code)
		}
	}
	if got := site.Run("wordcount", text, "--ship"); got != "words\t1\n" {
		t.Errorf("the submitter, which is the binary, gives %q", got)
	}
}

func TestABinaryThatCannotRunFailsItsJob(t *testing.T) {
	f := newFleet(t)
	id := f.user.Detach(count("--ship")...)
	stored := f.binaries()[0]
	damage := storage.Bytes(make([]byte, stored.Size))
	if _, err := f.db.Store.Blobs.Put(t.Context(), stored.Name, storage.PutOptions{Tag: stored.Tag}, damage); err != nil {
		t.Fatal(err)
	}
	f.Workers(1, "--allow-shipped")
	contains(t, f.Try("wait", id).Stderr, "has another SHA-256", "submit the job again")
	rig.Until(t, "the damaged copy to go", func() bool { return len(f.binaries()) == 0 })
	result(t, f.user.JSON(count("--ship")...))
	result(t, f.JSON("resume", id))

	contains(t, f.user.Try(count("--binary", edition(t, "broken"))...).Stderr, "cannot start", "exit status 7", "no licence file")
	contains(t, f.Try("wordcount", "lines", "--binary", f.user.Bin).Stderr, "has no job wordcount, only count")
	contains(t, f.user.Try("count", f.Write("poison", "exit\n"), "--ship").Stderr, "poison", "exit status 3")
	result(t, f.user.JSON(count("--ship")...))
}

func TestAChildIsRestartedAndEndsWithItsParent(t *testing.T) {
	f := newFleet(t)
	// The job outlasts --idle-exit, though the parent itself has nothing to do.
	id := f.endless("--ship")
	parent := f.Start("worker", "--allow-shipped", "--idle-exit", "1ms")
	f.advance(id)
	if n, err := f.db.Store.Queues.Length(t.Context(), "demand"); n == 0 {
		t.Errorf("the demand queue is empty: %v", err)
	}
	pid, _ := strconv.Atoi(regexp.MustCompile(`pid=(\d+)`).FindStringSubmatch(parent.Stderr())[1])
	child, err := os.FindProcess(pid)
	if err == nil {
		err = child.Kill()
	}
	if err != nil {
		t.Fatal(err)
	}
	parent.Await("signal: killed")
	f.advance(id)

	if err := parent.Kill(); err != nil {
		t.Fatal(err)
	}
	second := regexp.MustCompile(`pid=(\d+)`).FindAllStringSubmatch(parent.Stderr(), -1)[1][1]
	rig.Until(t, "the child to exit", func() bool {
		stat, err := os.ReadFile("/proc/" + second + "/stat")
		return err != nil || strings.Contains(string(stat), ") Z ")
	})

	drained := f.Start("worker", "--allow-shipped")
	f.advance(id)
	if err := drained.Signal(syscall.SIGTERM); err != nil {
		t.Fatal(err)
	}
	if r := drained.Wait(); r.Code != 0 || strings.Count(r.Stderr, "msg=draining") != 1 {
		t.Errorf("a drain in the midst of a job ends with %d:\n%s", r.Code, r.Stderr)
	}

	f.Write("stop", "")
	if r := f.Try("worker", "--allow-shipped", "--idle-exit", "1ms"); r.Code != 0 {
		t.Fatal(r.Stderr)
	}
	result(t, f.JSON("status", id))
}

func TestGCKeepsABinaryWhileAJobNamesIt(t *testing.T) {
	f := newFleet(t)
	ended, live := f.user.Detach(count("--ship")...), f.user.Detach(count("--ship")...)
	f.Run("cancel", ended)
	f.Run("gc", "--retention", "0s")
	f.Run("cancel", live)
	f.Run("gc")
	contains(t, f.Run("gc", "--retention", "0s", "--dry-run"), "unused binary")
	if len(f.binaries()) != 1 {
		t.Fatalf("stored: %v", f.binaries())
	}
	if f.Run("gc", "--retention", "0s"); len(f.binaries()) != 0 {
		t.Errorf("left: %v", f.binaries())
	}
}

func TestPoolsHoldBetweenShippedPrograms(t *testing.T) {
	f := newFleet(t)
	f.Run("pools", "set", "heavy", "--weight", "3")
	// With so many tasks, each job always has one waiting.
	long := count("--split-size", "20", "--rounds", "1000000", "--room", t.TempDir(), "--work", "100ms")
	ids := []string{
		f.user.Detach(append(long, "--ship", "--pool", "heavy")...),
		f.user.Detach(append(long, "--binary", edition(t, "second"), "--pool", "light")...),
	}
	f.Workers(1, "--allow-shipped", "--slots", "4")
	slotTimes := func(total float64) (used [2]float64) {
		rig.Until(t, "slot time", func() bool {
			view, err := fleet.Read(t.Context(), f.db)
			for i, id := range ids {
				job, jobErr := f.db.Job(t.Context(), id)
				if err != nil || jobErr != nil {
					return false
				}
				used[i] = rig.SlotSeconds(view, job)
			}
			return min(used[0], used[1]) > 1 && used[0]+used[1] > total
		})
		return used
	}
	before := slotTimes(0)
	after := slotTimes(before[0] + before[1] + 40)
	if ratio := (after[0] - before[0]) / (after[1] - before[1]); ratio < 2.4 || ratio > 3.6 {
		t.Errorf("slot time is shared %.2f to 1", ratio)
	}
}
