package sched

import (
	"cmp"
	"errors"
	"flag"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/whorl-mr/whorl/cache"
	"github.com/whorl-mr/whorl/internal/span"
	"github.com/whorl-mr/whorl/runtime/fleet"
	"github.com/whorl-mr/whorl/runtime/ledger"
	"github.com/whorl-mr/whorl/taskqueue"
)

var update = flag.Bool("update", false, "rewrite the scripts in testdata with the actions that the scheduler gives now")

// TestScripts plays the races in testdata against one scheduler, that of worker "me".
//
// A line that starts with > is a command; see script.run. The indented lines after it are the actions
// that it leads to, less heartbeats, views, logs and the demand. A line that starts with # is a comment.
func TestScripts(t *testing.T) {
	paths, _ := filepath.Glob("testdata/*.txt")
	if len(paths) < 20 {
		t.Fatalf("found only %d scripts", len(paths))
	}
	for _, path := range paths {
		t.Run(filepath.Base(path), func(t *testing.T) {
			text, err := os.ReadFile(path)
			if err != nil {
				t.Fatal(err)
			}
			s := &script{t: t, now: time.Unix(1e9, 0), peers: map[string]*fleet.Worker{}, names: map[int]string{}, ids: map[string]int{}}
			for line := range strings.Lines(string(text)) {
				if !strings.HasPrefix(line, "    ") {
					s.out.WriteString(line)
				}
				if command, ok := strings.CutPrefix(line, "> "); ok {
					s.run(strings.Fields(command))
				}
			}
			if *update {
				if err := os.WriteFile(path, []byte(s.out.String()), 0o644); err != nil {
					t.Fatal(err)
				}
			} else if s.out.String() != string(text) {
				t.Errorf("the actions differ; to see how, run with -update and then git diff. They are now:\n%s", &s.out)
			}
		})
	}
}

type script struct {
	*Scheduler
	t   *testing.T
	now time.Time
	out strings.Builder
	// jobs, peers and pools are what the next view shows.
	jobs  []ledger.Live
	peers map[string]*fleet.Worker
	pools []byte
	// names and ids translate between the scheduler's numbers and JOB, or JOB/TASK.
	names map[int]string
	ids   map[string]int
}

// words holds a command's KEY=VALUE words. One without a value has "yes".
type words map[string]string

func (w words) has(key string) bool { return w[key] != "" }

func (w words) int(key string, otherwise int) int {
	n, err := strconv.Atoi(w[key])
	if err != nil {
		return otherwise
	}
	return n
}

// parseSet reads such as 0-3,7.
func parseSet(text string) (s span.Set) {
	for item := range strings.SplitSeq(text, ",") {
		first, last, isRange := strings.Cut(item, "-")
		if lo, err := strconv.Atoi(first); err == nil {
			hi, _ := strconv.Atoi(last)
			s = s.Union(span.Of(lo, map[bool]int{false: lo, true: hi}[isRange]+1))
		}
	}
	return s
}

func showSet(s span.Set) string {
	var items []string
	for lo, hi := range s.Ranges() {
		items = append(items, strings.TrimSuffix(fmt.Sprint(lo, "-", hi-1), fmt.Sprint("-", lo)))
	}
	return cmp.Or(strings.Join(items, ","), "none")
}

func (s *script) run(command []string) {
	w, name := words{}, ""
	for _, word := range command[1:] {
		key, value, _ := strings.Cut(word, "=")
		w[key], name = cmp.Or(value, "yes"), cmp.Or(name, word)
	}
	switch command[0] {
	case "worker":
		self := fleet.Worker{
			ID: "me", Slots: w.int("slots", 1), Memory: int64(w.int("memory", 1000)), Codes: map[string]string{"job": ""},
			Only: w["only"], Hosts: w.has("hosts"),
		}
		s.Scheduler = New(Config{Self: self, Cache: self.Memory / 2, CanIsolate: true})
		s.step(Tick{})
	case "list":
		live := ledger.Live{Header: ledger.Header{ID: name, Name: "job", Pool: w["pool"]}, Nonce: name, Epoch: w.int("epoch", 0), Cancel: w.has("cancel")}
		if w.has("binary") {
			live.Binary = &ledger.Binary{SHA256: w["binary"]}
		}
		s.jobs = append(slices.DeleteFunc(s.jobs, func(l ledger.Live) bool { return l.ID == name }), live)
	case "pools":
		s.pools = []byte(command[1])
	case "peer":
		s.peers[name] = peerOf(name, w)
	case "view":
		s.showView()
	case "wait":
		d, _ := time.ParseDuration(name)
		for end := s.now.Add(d); s.now.Before(end); {
			s.now = slices.MinFunc([]time.Time{end, s.Wake()}, time.Time.Compare)
			s.step(Tick{})
		}
	case "heartbeat":
		for _, a := range s.Heartbeat().Jobs {
			s.printf("%s: stage %d, taken %s, pending %s, stolen %s, aside %v", a.Job, a.Stage, showSet(a.Taken), showSet(a.Pending), showSet(a.Stolen), a.Aside)
		}
	default:
		s.step(s.event(command, name, w))
	}
}

func peerOf(id string, w words) *fleet.Worker {
	a := fleet.Activity{
		Job: cmp.Or(w["job"], "j"), Stage: w.int("stage", 1), Taken: parseSet(w["taken"]), Pending: parseSet(w["pending"]),
		Stolen: parseSet(w["stolen"]), WantsTasks: w.has("wants"), Folding: w.has("folding"), Unneeded: w.has("unneeded"),
		Speed: fleet.Speed{Steps: map[string]fleet.StepSpeed{"step": {Seconds: float64(w.int("pace", 0))}}},
	}
	for task := range parseSet(w["running"]).All() {
		a.Running = append(a.Running, fleet.RunningTask{Task: task, Elapsed: time.Duration(w.int("for", 1)) * time.Second})
	}
	return &fleet.Worker{
		ID: id, Slots: 1, Busy: len(a.Running), Memory: int64(w.int("memory", 1000)), Codes: map[string]string{"job": ""},
		Dead: w.has("dead"), Draining: w.has("draining"), Jobs: []fleet.Activity{a},
	}
}

func (s *script) showView() {
	view := &fleet.View{Now: s.now, Jobs: slices.Clone(s.jobs), Settings: map[string][]byte{ConfigSetting: s.pools}}
	view.Workers = append(slices.Collect(maps.Values(s.peers)), s.Heartbeat())
	slices.SortFunc(view.Workers, func(a, b *fleet.Worker) int { return strings.Compare(a.ID, b.ID) })
	slices.SortFunc(view.Jobs, func(a, b ledger.Live) int { return strings.Compare(a.ID, b.ID) })
	s.step(Viewed{View: view})
}

// event returns the event that a command names. Its first word is a job, or JOB/TASK for an attempt.
func (s *script) event(command []string, name string, w words) Event {
	switch command[0] {
	case "row":
		return JobRead{Job: name, Row: s.row(name, w), Swapped: w.has("swapped")}
	case "removed":
		return JobRead{Job: name}
	case "closed":
		return Closed{Job: name, Row: s.row(name, w), Swapped: !w.has("by-another")}
	case "entered":
		return Entered{Stage: s.ids[name], Step: Step{Memory: int64(w.int("memory", 0))}}
	case "done":
		return AttemptEnded{Attempt: s.ids[name], Cache: CacheState{Used: int64(w.int("cached", 0)), Data: w["data"], Holding: cache.Holding{Seen: parseSet(w["holds"])}}}
	case "failed":
		_, task, _ := strings.Cut(name, "/")
		return AttemptEnded{Attempt: s.ids[name], Failure: new(failureOf(parseSet(task)[0], w))}
	case "stage-failed":
		return StageFailed{s.ids[name], failureOf(ledger.MergeTask, w)}
	case "committed":
		return Committed{s.ids[name], parseSet(w["tasks"]), w.has("covered"), w.has("left"), s.parseAttempts(w)}
	case "reported":
		e := Reported{Stage: s.ids[name], Attempts: s.parseAttempts(w)}
		if w.has("stage") {
			e.Row = s.row(name, w)
		}
		if w.has("bad-disk") {
			e.DiskErr = errors.New("bad disk")
		}
		return e
	case "received": // JOB:STAGE:TASKS...
		e := Received{Queue: taskqueue.Map}
		for _, word := range command[1:] {
			f := strings.Split(word, ":")
			e.Messages = append(e.Messages, taskqueue.Message{Run: taskqueue.Run{Job: f[0], Nonce: f[0], Stage: parseSet(f[1])[0], Tasks: parseSet(f[2]), Sent: s.now}})
		}
		return e
	case "settled":
		return Settled{Queue: taskqueue.Map}
	case "published":
		return Published{}
	case "retired":
		return Retired{name}
	case "crashed":
		return ProgramEnded{name, ledger.Attempt{Outcome: ledger.Crashed}}
	case "drain":
		return Drain{}
	}
	s.t.Fatalf("unknown command %q", command)
	return nil
}

// row makes a job row. A word such as me=0-3 gives tasks to a worker, and the rest are queued.
func (s *script) row(id string, w words) *ledger.Job {
	row := &ledger.Job{Nonce: id, Stage: w.int("stage", 1), Epoch: w.int("epoch", 0), Carried: w.int("carried", 0), Shape: ledger.Shape{Step: "step", Tasks: w.int("tasks", 1), Data: w["data"]}}
	row.ID, row.Name, row.State, row.Changed, row.Totals.Tasks = id, "job", ledger.State(cmp.Or(w["state"], "running")), s.now, row.Stage
	row.Cutoff = uint64(w.int("cutoff", 0))
	row.Budget, row.Totals.Cost = float64(w.int("budget", 0)), float64(w.int("spent", 0))
	row.Direct = map[string]span.Set{"me": parseSet(w["me"])}
	for id := range s.peers {
		row.Direct[id] = parseSet(w[id])
	}
	return row
}

func failureOf(task int, w words) ledger.Attempt {
	return ledger.Attempt{Task: task, Step: "step", Outcome: ledger.Erred, Error: "boom", Lost: w["lost"], Needs: int64(w.int("needs", 0))}
}

// parseAttempts reads attempts=WORKER:OUTCOME,... at the task that the word task names. They began long ago, unless the command has the word now.
func (s *script) parseAttempts(w words) (attempts []ledger.Attempt) {
	for _, item := range strings.FieldsFunc(w["attempts"], func(r rune) bool { return r == ',' }) {
		worker, outcome, _ := strings.Cut(item, ":")
		a := ledger.Attempt{Task: w.int("task", 0), Worker: worker, Outcome: ledger.Outcome(outcome), Disk: outcome == "disk"}
		if outcome == "lost" {
			a.Lost = "blob"
		}
		if w.has("now") {
			a.Start = s.now
		}
		attempts = append(attempts, a)
	}
	return attempts
}

func (s *script) step(e Event) {
	for _, a := range slices.Clone(s.Step(s.now, e)) {
		if _, beat := a.(Beat); beat {
			s.step(Beaten{})
		} else if text := s.show(a); text != "" {
			s.printf("%s", text)
		}
	}
}

func (s *script) printf(format string, args ...any) {
	fmt.Fprintf(&s.out, "    %s\n", strings.Join(strings.Fields(fmt.Sprintf(format, args...)), " "))
}

func (s *script) remember(id int, name string) string {
	s.names[id], s.ids[name] = name, id
	return name
}

func (s *script) show(action Action) string {
	when := func(ok bool, text string) string { return map[bool]string{true: text}[ok] }
	switch a := action.(type) {
	case Look, Log, SetDemand:
		return ""
	case InProgram:
		return "in " + a.Program + ": " + s.show(a.Action)
	case ReadJob:
		return "read row " + a.Live.ID
	case EndJob:
		return fmt.Sprintf("end %s as %s %s", a.Row.ID, a.State, cmp.Or(a.Failure, &ledger.Failure{}).Message)
	case Rewind:
		return "rewind " + a.Row.ID
	case Retire:
		return "retire " + a.Row.ID
	case RetireIfEnded:
		return "retire " + a.Live.ID + " if it has ended"
	case Receive:
		return fmt.Sprint("receive ", a.N)
	case Settle:
		text := fmt.Sprintf("delete %d, release %d", len(a.Delete), len(a.Release))
		for _, run := range a.Send {
			text += when(!run.Tasks.Empty(), ", send "+run.Job+" "+showSet(run.Tasks))
		}
		return text
	case Report:
		return fmt.Sprintf("report %s/%d %s", s.remember(a.Stage, a.Row.ID), a.Attempt.Task, when(!a.Record, "without a row"))
	case Publish:
		return "publish " + a.Data + " " + showSet(a.Holding.Seen)
	case Enter:
		return fmt.Sprintf("enter %s stage %d", s.remember(a.Stage, a.Live.ID), a.Row.Stage)
	case Leave:
		return "leave stage of " + s.names[a.Stage]
	case LeaveJob:
		return "leave job " + a.Job
	case Start:
		return fmt.Sprintf("start %s %s %s", s.remember(a.Attempt, fmt.Sprint(s.names[a.Stage], "/", a.Task)), a.Kind, when(a.Isolated, "in a child"))
	case Cancel:
		return "cancel " + s.names[a.Attempt]
	case Commit:
		return fmt.Sprintf("commit %s %s %s", s.names[a.Stage], when(a.Read, "and read commits"), when(a.Recover, "and attempts"))
	case Close:
		return fmt.Sprintf("close %s %s %s", s.names[a.Stage], when(a.Recovered, "recovered"), when(a.Isolated, "in a child"))
	case Exit:
		return fmt.Sprint("exit: ", a.Err)
	}
	return strings.TrimPrefix(fmt.Sprintf("%T %+[1]v", action), "sched.")
}
