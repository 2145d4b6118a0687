package cli_test

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"iter"
	"net/http"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/whorl-mr/whorl"
	"github.com/whorl-mr/whorl/internal/storage/embedded"
	"github.com/whorl-mr/whorl/runtime/figures"
	"github.com/whorl-mr/whorl/runtime/ledger"
)

// gatedJob counts lines. The process's Nth task, with N in GATE_AT, waits until the file in GATE exists.
// With retyped it has the same version but stores another type, as a careless later build would.
func gatedJob(retyped bool) *whorl.Job {
	var begun atomic.Int64
	count := func(t *whorl.Task, lines iter.Seq[string]) (int, error) {
		if os.Getenv("GATE_AT") == strconv.FormatInt(begun.Add(1), 10) {
			fmt.Fprintln(os.Stderr, "at the gate")
			for range time.Tick(10 * time.Millisecond) {
				if _, err := os.Stat(os.Getenv("GATE")); err == nil || t.Context().Err() != nil {
					break
				}
			}
		}
		return len(slices.Collect(lines)), nil
	}
	return whorl.NewJob("gated", func(p *whorl.Plan, _ whorl.NoFlags) error {
		total := whorl.NewVar(p, "total", 0)
		if retyped {
			whorl.NewVar(p, "more", "")
		}
		whorl.FoldRecords(p, "count", whorl.Lines(p), count, func(a, b int) int { return a + b }, func(m *whorl.Merge, n int) error {
			total.Set(m, n)
			return nil
		})
		whorl.Return(p, total)
		return nil
	}).Version("1")
}

// tallyJob counts equal lines. Its reducer fails on the line in FAIL_AT, and panics on that in PANIC_AT.
// Its --sample and --profile are its own, as in a program from before those flags.
func tallyJob() *whorl.Job {
	return whorl.NewJob("tally", func(p *whorl.Plan, _ struct{ Sample, Profile string }) error {
		whorl.Write(p, whorl.MapReduce(p, "tally", whorl.Lines(p),
			func(_ *whorl.Task, line string, emit func(string, int)) error { emit(line, 1); return nil },
			func(_ *whorl.Task, line string, ones iter.Seq[int], emit func(string)) error {
				switch line {
				case os.Getenv("FAIL_AT"):
					return errors.New("no such customer")
				case os.Getenv("PANIC_AT"):
					panic("out of range")
				}
				emit(fmt.Sprint(line, " ", len(slices.Collect(ones))))
				return nil
			}))
		return nil
	}).Version("1")
}

func newDebugPlace(t *testing.T) *place { return newPlace(t).with(programEnv + "=debug") }

func decode[T any](r *process) (value T) {
	r.t.Helper()
	if err := json.Unmarshal(r.stdout.Bytes(), &value); err != nil {
		r.fatalf("standard output is not one JSON object: %v", err)
	}
	return value
}

func (p *place) report(id string) figures.Report {
	p.t.Helper()
	return decode[figures.Report](p.ok("status", id, "--json"))
}

func (p *place) step(id, name string) figures.Step {
	p.t.Helper()
	steps := p.report(id).Steps
	i := slices.IndexFunc(steps, func(s figures.Step) bool { return s.Step == name })
	if i < 0 {
		p.t.Fatalf("no step %s in %+v", name, steps)
	}
	return steps[i]
}

// submitGated submits the job "g", with a task for each of 40 files of 100 lines.
func (p *place) submitGated() {
	for i := range 40 {
		p.write(fmt.Sprintf("in/%02d.txt", i), sequence(100))
	}
	p.ok(words("gated in --split-size 300 --id g --detach")...)
}

// gatedWorker returns once the worker's nth task waits for the file gate.
func (p *place) gatedWorker(n int, gate string) *process {
	return p.with(fmt.Sprint("GATE_AT=", n), "GATE="+p.path(gate)).start("worker", "--slots", "1").until("at the gate")
}

func TestFiguresOutliveAWorkerAndACancellation(t *testing.T) {
	p := newDebugPlace(t)
	p.submitGated()
	first := p.gatedWorker(18, "first").signal(syscall.SIGTERM).until("draining")
	p.write("first", "")
	first.exits(0)
	p.ok("status", "g").shows("count, 18 of 40 tasks done", "count 1 18/40", "count 1,800")

	p.gatedWorker(1, "never")
	watcher := p.start(words("wait g --slots 0 --log-format json")...).until(`"msg":"slow task"`)
	watcher.says(`"msg":"progress","job":"g","step":"count","done":18,"tasks":40,`, `"seconds_left":`, `"input":"in/`, "--task-timeout")
	p.ok("status", "g").shows("count, 18 of 40 tasks done", "left in this step", "Slow step count: task", "--task-timeout")

	p.ok("cancel", "g")
	watcher.exits(1)
	r, step := p.report("g"), p.step("g", "count")
	if !step.Open || step.Done != 18 || step.RecordsIn != 1800 || step.Seconds < 5 || step.Phases.Compute < 5 || r.Cost.SlotSeconds < 5 {
		t.Errorf("the cancelled step is %+v, at a cost of %+v", step, r.Cost)
	}
	if listed := decode[struct{ Jobs []figures.Brief }](p.ok("jobs", "--json")).Jobs[0]; listed.Cost != r.Cost {
		t.Errorf("jobs has the cost %+v, and status %+v", listed.Cost, r.Cost)
	}

	unfinished := decode[struct{ Task int }](p.ok("rerun", "g", "--json")).Task
	if unfinished == step.Slowest.Task {
		t.Errorf("rerun chose task %d, which had finished", unfinished)
	}

	p.with(programEnv+"=retyped").start("resume", "g").exits(1).says("other steps or types", "Nothing was changed")
	if state := p.report("g").State; state != ledger.Cancelled {
		t.Fatalf("the refused resume left the job %s", state)
	}
	p.ok("resume", "g").prints("4000\n")
	if after := p.step("g", "count"); after.Open || after.Runs != 1 || after.RecordsIn != 4000 || after.BytesIn != 40*292 || after.Seconds < step.Seconds {
		t.Errorf("after resuming, the step is %+v", after)
	}
	if cost := p.report("g").Cost.SlotSeconds; cost < r.Cost.SlotSeconds || cost > r.Cost.SlotSeconds+4 {
		t.Errorf("the slot time went from %g to %g", r.Cost.SlotSeconds, cost)
	}
}

func TestALossAndItsRecoveryAreNamed(t *testing.T) {
	p := newDebugPlace(t)
	p.submitGated()
	victim := p.gatedWorker(1, "never")
	for p.report("g").Cost.SlotSeconds < 0.5 { // until a heartbeat lists the task
		time.Sleep(100 * time.Millisecond)
	}
	victim.signal(os.Kill)
	for len(p.report("g").Losses) == 0 { // so that no worker takes it for a straggler
		time.Sleep(250 * time.Millisecond)
	}
	p.ok("wait", "g").prints("4000\n")
	id := regexp.MustCompile(`worker=(\S+)`).FindStringSubmatch(victim.said())[1]
	r := p.report("g")
	if len(r.Losses) != 1 || r.Losses[0].Worker != id || r.Losses[0].Tasks == 0 || len(r.Losses[0].RecoveredBy) != 1 {
		t.Fatalf("the losses are %+v, want one of %s", r.Losses, id)
	}
	p.ok("status", "g").shows("worker " + id + " was lost in step count; " + r.Losses[0].RecoveredBy[0] + " recovered")
	if logs := p.ok("logs", "g").shows("recovered (taken over from " + id + ")"); strings.Contains(logs.stdout.String(), "began") {
		logs.fatalf("an attempt only began")
	}
}

func TestAMappersFailureNamesItsFile(t *testing.T) {
	p := newDebugPlace(t)
	p.write("a.txt", "a\n")
	p.write("b.txt", "bad\n")
	p.write("c.txt", "c\n")
	failed := p.start("stream", "a.txt", "b.txt", "c.txt", "--id", "s", "--mapper", `if grep -q bad; then printf 'cannot %s\n' parse >&2; exit 3; fi`)
	if failed.exits(1).says("(b.txt) failed", "cannot parse", "whorl rerun s"); strings.Contains(failed.said(), "c.txt") {
		failed.fatalf("it blames c.txt")
	}
	for _, a := range decode[struct{ Attempts []figures.Attempt }](p.ok("logs", "s", "--json")).Attempts {
		if a.Input != "b.txt" || !a.Culprit || !strings.HasSuffix(a.Summary, "ended with: cannot parse") {
			t.Errorf("the attempt is %+v", a)
		}
	}
	p.start("rerun", "s").exits(1).says("task 0 (b.txt) failed", "cannot parse")
}

func TestTheSlowestTaskIsComputeAndNamed(t *testing.T) {
	p := newDebugPlace(t)
	var packed bytes.Buffer
	w, _ := gzip.NewWriterLevel(&packed, gzip.BestSpeed)
	_, _ = io.WriteString(w, strings.Repeat(sequence(10_000), 300))
	_ = w.Close()
	p.write("in/large.gz", packed.String())
	p.write("in/a.txt", "a b\n")
	p.write("in/z.txt", "b c\n")
	p.ok(words("wordcount in --slots 4 --split-size 1KiB --id w")...)
	count, reduce := p.step("w", "count"), p.step("w", "count-reduce+write")
	if !strings.Contains(count.Slowest.Input, "large.gz") || count.Phases.Compute < 0.99*count.Slowest.Seconds || count.TaskSeconds.Median > count.TaskSeconds.Max/2 {
		t.Errorf("the step is %+v, with the slowest %+v and the times %+v", count, count.Slowest, count.TaskSeconds)
	}
	if count.RecordsIn != 3_000_002 || count.BytesIn != int64(packed.Len())+8 || count.RecordsOut != 10_004 ||
		reduce.RecordsIn != count.RecordsOut || reduce.BytesIn != count.BytesOut || reduce.RecordsOut != 10_003 {
		t.Errorf("the maps have %+v, and the reducers %+v", count.Volume, reduce.Volume)
	}
	p.ok("status", "w").shows("3,000,002", "large.gz")
	p.ok(words("wordcount in/a.txt n.txt in/z.txt --id packed")...)
	p.ok("status", "packed").shows("n.txt and 2 more files")
}

func TestSpillsAreCounted(t *testing.T) {
	p := newDebugPlace(t)
	p.write("big.txt", sequence(300_000))
	p.ok(words("sort big.txt --memory 32MiB --slots 2 --split-size 1GiB --id s -o out")...)
	if step := p.report("s").Steps[1]; step.Spills == 0 || step.SpilledBytes < step.BytesOut || step.RecordsOut != 300_000 {
		t.Errorf("the step is %+v", step)
	}
}

// blobs lists the store's blobs, and with remove deletes them.
func (p *place) blobs(remove bool) (names []string) {
	store, err := embedded.Open(p.t.Context(), p.getenv("WHORL_STORAGE"))
	if err != nil {
		p.t.Fatal(err)
	}
	defer store.Close()
	blobs, err := store.Blobs.List(p.t.Context(), "whorl/jobs/")
	for _, b := range blobs {
		if names = append(names, b.Name); remove {
			err = errors.Join(err, store.Blobs.Delete(p.t.Context(), b.Name, ""))
		}
	}
	if err != nil {
		p.t.Fatal(err)
	}
	return names
}

// hasString reports whether a profile's table of strings has an entry.
func hasString(profile []byte, entry string) bool {
	r, err := gzip.NewReader(bytes.NewReader(profile))
	if err != nil {
		return false
	}
	text, _ := io.ReadAll(r)
	return bytes.Contains(text, append([]byte{0x32, byte(len(entry))}, entry...))
}

func TestRerunRunsOneTaskAndCommitsNothing(t *testing.T) {
	p := newDebugPlace(t)
	p.write("big.txt", sequence(50_000))
	failing := p.with("FAIL_AT=777")
	failing.start(words("tally big.txt --id t --reducers 3 --sample own --profile own -o out")...).exits(1).says(`key "777": no such customer`)
	before, blobs := p.ok("status", "t", "--json").stdout.String(), p.blobs(false)

	failing.start("rerun", "t").exits(1).says("step tally-reduce+write, task 2", `key "777": no such customer`)
	p.with("PANIC_AT=778").start("rerun", "t").exits(1).says(`key "778": panic: out of range`, "debug_test.go")
	failing.ok("rerun", "t", "--task", "0").shows("task 0 (part 0 of tally): succeeded")
	p.ok("rerun", "t").shows("task 2 (part 2 of tally): succeeded")
	p.ok("rerun", "t", "--task", "-1").shows("merge: succeeded")
	p.ok("rerun", "t", "--step", "tally").says("steps before it run here first").shows("records in 50,000")
	p.start("rerun", "t", "--task", "3").exits(1).says("tasks 0 to 2")
	p.start("rerun", "t", "--step", "nope").exits(1).says(`no step "nope"`, `"tally"`)
	p.start("rerun", "t", "--step", "publish").exits(1).says("destination")
	other := p.with(programEnv + "=all")
	other.start("rerun", "t").exits(1).says("built without the job tally")
	other.start("resume", "t", "--budget", "5").exits(1).says("was built without this job", "Nothing was changed")

	if _, err := os.Stat(p.path("out")); err == nil || !slices.Equal(blobs, p.blobs(false)) {
		t.Errorf("the blobs went from %v to %v, or the destination exists", blobs, p.blobs(false))
	}
	p.ok("status", "t", "--json").prints(before)
	p.ok("resume", "t")
	p.start("rerun", "t").exits(2).says("--step")
	p.ok("rerun", "t", "--step", "tally-reduce+write", "--task", "1").shows("succeeded")
}

func TestProfilesAreLabelledByStep(t *testing.T) {
	p := newDebugPlace(t)
	p.write("big.txt", strings.Repeat(sequence(100_000), 30))
	p.ok(words("wordcount big.txt --split-size 1GiB --id w --profile job.prof -o out")...)
	p.ok(words("rerun w --step count --profile task.prof")...)
	p.ok(words("wordcount big.txt --detach")...)
	p.ok(words("worker --idle-exit 100ms --profile worker.prof")...)
	for _, name := range []string{"job.prof", "task.prof", "worker.prof"} {
		if data, _ := os.ReadFile(p.path(name)); !hasString(data, "step") {
			t.Errorf("%s has no label", name)
		}
	}
	p.start(words("worker --idle-exit 100ms --profile missing/worker.prof")...).exits(1).says("--profile")
	worker := p.start("worker", "--metrics", "127.0.0.1:0").until("started")
	address := regexp.MustCompile(`address=(\S+)`).FindStringSubmatch(worker.said())[1]
	for _, path := range []string{"profile?seconds=0.05", "heap"} {
		response, err := http.Get("http://" + address + "/debug/pprof/" + path)
		if err != nil {
			t.Fatal(err)
		}
		data, _ := io.ReadAll(response.Body)
		if _ = response.Body.Close(); !hasString(data, "count") {
			t.Errorf("%s: %s, %.100q", path, response.Status, data)
		}
	}
}

func TestAModelIsNotARecord(t *testing.T) {
	p := newDebugPlace(t)
	p.write("x.txt", sequence(100))
	p.ok(words("kmeans x.txt -k 2 --labels --id k -o out")...)
	if step := p.step("k", "labels+write"); step.RecordsOut != 100 {
		t.Errorf("%d records out of 100 rows", step.RecordsOut)
	}
}

func TestADryRunDrawsThePlan(t *testing.T) {
	p := newDebugPlace(t)
	p.ok(words("wordcount n.txt --dry-run -o out")...).shows("count map 1 input shuffle", "reduce 1 count, through count-reduce output", "publish single 1 - destination")
	p.ok(words("kmeans n.txt -k 2 --dry-run")...).shows("loop assign map up to 300 input (cached)")
}

func TestWaitSaysThatAResultIsGone(t *testing.T) {
	p := newDebugPlace(t)
	p.write("big.txt", sequence(50_000))
	p.ok(words("sort big.txt --id s")...)
	p.blobs(true)
	for _, args := range []string{"wait s", "wait s -o out"} {
		if r := p.start(words(args)...).exits(1).says("result is no longer stored"); strings.Contains(r.said(), "is kept") {
			r.fatalf("it says that the result is kept")
		}
	}
}

func TestWaitSaysThatADestinationIsGone(t *testing.T) {
	p := newDebugPlace(t)
	p.write("big.txt", sequence(50_000))
	for id, dest := range map[string]string{"folder": "out", "file": "out.csv"} {
		p.ok("wordcount", "n.txt", "--id", id, "-o", dest)
		p.ok("wait", id).says("was written to")
		p.remove(dest)
		p.start("wait", id).exits(1).says("is no longer in", "whorl wait "+id+" -o DEST")
		p.ok("wait", id, "-o", dest)
	}
	id := p.ok(words("sort big.txt -o moved --json")...).json().Job
	p.ok("wait", id).says("was written to")
	p.remove("moved")
	p.start("wait", id).exits(1).says("is no longer in", "only running it again")
}

func TestWaitSaysThatADestinationIsOverwritten(t *testing.T) {
	p := newDebugPlace(t)
	p.write("other.txt", "other words\n")
	p.write("big.txt", sequence(50_000))
	for id, dest := range map[string]string{"folder": "out", "file": "out.csv"} {
		p.ok("wordcount", "n.txt", "--id", id, "-o", dest)
		p.ok("wordcount", "other.txt", "-o", dest, "--overwrite")
		p.start("wait", id).exits(1).says("is no longer in", "has been overwritten")
		p.ok("wait", id, "-o", dest, "--overwrite")
		p.ok("wait", id).says("was written to")
	}
	id := p.ok(words("sort big.txt -o moved --json")...).json().Job
	p.ok(words("sort n.txt -o elsewhere")...)
	p.ok("wait", id).says("was written to")
	p.ok(words("sort n.txt -o moved --overwrite")...)
	p.start("wait", id).exits(1).says("has been overwritten", "only running it again")
}

func TestFailedAttemptsAreNotCoordination(t *testing.T) {
	p := newDebugPlace(t)
	once := fmt.Sprintf("if mkdir %q; then sleep 0.5; exit 3; fi", p.path("tried"))
	p.ok("stream", "n.txt", "--id", "once", "--mapper", once)
	p.start("stream", "n.txt", "--id", "always", "--mapper", "sleep 0.125; exit 3").exits(1)
	for _, id := range []string{"once", "always"} {
		if step := p.step(id, "map+write"); step.Phases.Failed < 0.49 || step.Phases.Coordination > step.Seconds-0.49 {
			t.Errorf("%s: %g s are divided as %+v", id, step.Seconds, step.Phases)
		}
		p.ok("status", id).shows("COMPUTE FAILED COORDINATION")
		if cost := p.report(id).Cost; id == "once" && cost.SlotSeconds < 0.5 {
			t.Errorf("the cost leaves out the failed attempt: %+v", cost)
		}
	}
}

func TestHadoopsOptionsAreTranslated(t *testing.T) {
	p := newDebugPlace(t)
	for option, want := range map[string]string{
		"-numReduceTasks 2": "--reducers N", "-cmdenv A=b": "--env NAME=VALUE", "-input n.txt": "plain arguments", "--input=n.txt": "plain arguments",
		"-files a,b": "--file PATH", "-outputformat Text": "-outputformat is Hadoop's", "-jobconf a=b": "-D NAME=VALUE", "-mappr cat": `did you mean "--mapper"`,
	} {
		p.start(words("stream n.txt -mapper cat " + option)...).exits(2).says(want)
	}
	p.ok(words("stream n.txt -mapper=cat -reducer cat -file n.txt -output out")...)
	p.start(words("wordcount n.txt -mapper cat")...).exits(2).says("unknown flag --mapper")
}

func TestReducersAreNeverIgnoredInSilence(t *testing.T) {
	p := newDebugPlace(t)
	p.ok("stream", "-", "--mapper", "cat", "--reducers", "1", strings.NewReader("b\na\n")).prints("a\nb\n")
	p.start(words("stream n.txt --mapper cat --reducer NONE --reducers 2")...).exits(2).says("--reducers", "NONE")
	p.ok(words("gated n.txt --reducers 2")...).says("--reducers has no effect")
	p.write("edges.txt", "a b\nb a\n")
	for _, line := range []string{"wordcount n.txt", "pagerank edges.txt"} {
		if r := p.ok(words(line + " --reducers 2")...); strings.Contains(r.said(), "no effect") {
			r.fatalf("the option has an effect")
		}
	}
}
