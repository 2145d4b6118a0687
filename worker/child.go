package worker

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"github.com/whorl-mr/whorl/internal/rows"
	"github.com/whorl-mr/whorl/internal/span"
	"github.com/whorl-mr/whorl/internal/storage"
	"github.com/whorl-mr/whorl/runtime"
	"github.com/whorl-mr/whorl/runtime/fleet"
	"github.com/whorl-mr/whorl/runtime/ledger"
)

// Order is one task, or one merge, to run apart from the worker, so that its death is seen and harms nothing else.
type Order struct {
	Job   string `json:"job"`
	Stage int    `json:"stage"`
	Task  int    `json:"task"`
	// Name and Commands are what the parent agreed to run.
	Name     string `json:"name"`
	Commands bool   `json:"commands"`
	// Worker, Scratch and Memory are the parent's.
	Worker  string `json:"worker"`
	Scratch string `json:"scratch"`
	Memory  int64  `json:"memory"`
}

// Isolator has Obey called in another process, and returns its report. If that
// process dies, the error is a *Death. It ends the process when ctx ends.
type Isolator func(context.Context, Order) (ledger.Attempt, error)

// Death is the end of a child that made no report.
type Death struct {
	// Status is such as "exit status 1", and Output the last that the child wrote.
	Status, Output string
}

func (d *Death) Error() string { return "it ended its process (" + d.Status + ")" }

// isolate has a child run and commit a task, or close the stage.
func (s *stage) isolate(ctx context.Context, task int) error {
	cfg := &s.w.cfg
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	order := Order{
		Job: s.Job.ID, Stage: s.Job.Stage, Task: task, Worker: cfg.ID, Memory: cfg.Memory,
		Name: s.job.live.Name, Commands: s.job.live.Commands,
		Scratch: filepath.Join(s.Scratch, "child-"+rows.Token()),
	}
	defer os.RemoveAll(order.Scratch) //nolint:errcheck // the job's folder goes later in any case
	// The child times its own work, so that an outage does not count as a hang.
	report, err := supervise(ctx, cancel, 0, func(ctx context.Context) (ledger.Attempt, error) { return cfg.Isolate(ctx, order) })
	if death, ok := errors.AsType[*Death](err); ok {
		return &reported{ledger.Attempt{Outcome: ledger.Died, Error: death.Error(), Stack: death.Output}}
	}
	switch {
	case err != nil:
		return err
	case report.Outcome == "":
		return ledger.ErrStale
	case report.Outcome != ledger.Logged:
		return &reported{report}
	}
	return nil
}

// Obey carries out an order with the store and jobs of cfg. The report has no outcome if the stage has passed.
func Obey(ctx context.Context, cfg Config, order Order) ledger.Attempt {
	cfg.ID, cfg.Scratch, cfg.Memory, cfg.Slots, cfg.Disk, cfg.Isolate = order.Worker, order.Scratch, order.Memory, 1, -1, nil
	w, began, log := New(cfg), time.Now(), &taskLog{}
	j := newJob(w, ledger.Live{Header: ledger.Header{ID: order.Job, Name: order.Name, Commands: order.Commands}})
	ctx = storage.WithMeter(ctx, &j.runner.Meter)
	row, err := w.db.Job(ctx, order.Job)
	if err != nil || row.Stage != order.Stage || row.State.Ended() {
		var report ledger.Attempt
		if err != nil && !errors.Is(err, ledger.ErrNoJob) {
			runtime.SetError(&report, err)
		}
		return report
	}
	s := newStage(ctx, j, row)
	defer s.cancel(nil)
	report := s.report(order.Task, ledger.Recovered, began, log, s.obey(order.Task, log))
	if report.Outcome == ledger.Logged && report.Log != "" {
		_ = w.db.Note(ctx, row, report) // the work is done even if its log is lost
	}
	return report
}

func (s *stage) obey(task int, log *taskLog) error {
	if err := s.job.prepare(s.ctx); err != nil {
		return err
	}
	prepared, err := s.Runner.Stage(s.ctx, s.Job)
	if err != nil {
		return err
	}
	s.Stage = prepared
	if task == ledger.MergeTask {
		return s.obeyMerge(log)
	}
	ctx, cancel := context.WithCancelCause(s.ctx)
	defer cancel(nil)
	t := s.NewTask(ctx, task, log.logger())
	defer t.Close()
	from := s.Ledger.Now().Sub(s.Job.Changed)
	work := ledger.Work{Worker: s.w.cfg.ID}
	part, err := supervise(ctx, cancel, s.Spec.TaskTimeout, func(ctx context.Context) (part *runtime.Part, err error) {
		t.Ctx = ctx
		part, work.Totals, err = s.Execute(t)
		return part, err
	})
	if err != nil {
		return err
	}
	work.Usage = s.Meter.Take()
	work.Spans = []ledger.Span{{Tasks: span.One(task), Kind: ledger.Recovered, From: from, To: from + work.Load + work.Compute}}
	_, err = s.Commit(s.ctx, []*runtime.Part{part}, work, false)
	return err
}

func (s *stage) obeyMerge(log *taskLog) error {
	view, err := fleet.Read(s.ctx, s.Ledger)
	if err != nil {
		return err
	}
	tally, err := s.Survey(s.ctx, span.Of(0, s.Job.Tasks))
	if err != nil {
		return err
	}
	if !tally.Covered() {
		return ledger.ErrStale
	}
	_, err = s.swap(tally, view, "", log)
	return err
}

// childEnv marks a process that a worker started to obey an order.
const childEnv = "WHORL_CHILD"

// briefing goes to a child on its standard input, since it holds the storage's secret.
type briefing struct {
	Order
	Storage string `json:"storage"`
}

// reportFile is where a child leaves its report; a job's code may use standard output as it likes.
func (o Order) reportFile() string { return filepath.Join(o.Scratch, "report.json") }

// Exec returns an Isolator that runs this executable again. Its main must call ServeChild when IsChild.
func Exec(storageSpec string) Isolator {
	return func(ctx context.Context, order Order) (report ledger.Attempt, err error) {
		self, err := os.Executable()
		if err != nil {
			return report, err
		}
		brief, err := json.Marshal(briefing{order, storageSpec})
		if err != nil {
			return report, err
		}
		output := &taskLog{}
		cmd := exec.CommandContext(ctx, self)
		cmd.Env, cmd.Stdout, cmd.Stderr, cmd.WaitDelay = append(os.Environ(), childEnv+"=1"), output, output, abandonAfter/2
		stdin, err := cmd.StdinPipe()
		if err != nil {
			return report, err
		}
		if err := cmd.Start(); err != nil {
			return report, err
		}
		// The pipe stays open: its end tells the child that its parent has gone.
		_, _ = io.Copy(stdin, bytes.NewReader(brief)) // a child that has died is dealt with below
		_ = cmd.Wait()                                // the report decides, not the status
		text, err := os.ReadFile(order.reportFile())
		if err != nil {
			return report, cmp.Or[error](context.Cause(ctx), &Death{cmd.ProcessState.String(), strings.TrimSpace(output.String())})
		}
		return report, json.Unmarshal(text, &report)
	}
}

// IsChild reports whether this process was started by Exec or by Host.
func IsChild() bool { return os.Getenv(childEnv) != "" }

// ServeChild obeys the order, or the host, on standard input. The process should then exit.
func ServeChild(jobs map[string]Code, open func(ctx context.Context, storageSpec string) (*storage.Store, error)) error {
	if os.Getenv(childEnv) == guestRole {
		return serveHost(jobs, open)
	}
	var brief briefing
	if err := errors.Join(os.Unsetenv(childEnv), json.NewDecoder(os.Stdin).Decode(&brief)); err != nil {
		return fmt.Errorf("reading the order: %w", err)
	}
	go func() {
		_, _ = io.Copy(io.Discard, os.Stdin) // returns when the parent has gone
		os.Exit(1)
	}()
	LimitMemory(brief.Memory)
	var report ledger.Attempt
	store, err := open(context.Background(), brief.Storage)
	if err != nil {
		runtime.SetError(&report, err)
	} else {
		defer store.Close()
		report = Obey(context.Background(), Config{Store: store, Jobs: jobs}, brief.Order)
	}
	text, err := json.Marshal(report)
	return errors.Join(err, os.MkdirAll(brief.Scratch, 0o700), os.WriteFile(brief.reportFile(), text, 0o600))
}
