// Package cli owns the command line: its grammar, its messages and its exit statuses.
//
// A command is a struct with kong's tags and a method Run(*app) error. It is
// named in grammar, and reaches the store, the terminal and signals through app.
package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/alecthomas/kong"

	"github.com/whorl-mr/whorl/internal/storage"
	"github.com/whorl-mr/whorl/internal/storage/connect"
	"github.com/whorl-mr/whorl/internal/storage/embedded"
	"github.com/whorl-mr/whorl/internal/submit"
	"github.com/whorl-mr/whorl/worker"
	"github.com/whorl-mr/whorl/worker/child"
)

// Exit statuses.
const (
	exitDone   = 0
	exitFailed = 1
	exitUsage  = 2
)

// globals are the flags of every command.
type globals struct {
	Storage   string `env:"WHORL_STORAGE" placeholder:"WHERE" help:"The store that keeps the jobs: a folder, postgres://USER@HOST/DB, an Azure connection string or an account's URL. By default, a folder in your state directory."`
	Blobs     string `env:"WHORL_BLOBS" placeholder:"WHERE" help:"With PostgreSQL, the first time: a folder that all machines mount, or s3://BUCKET/PREFIX."`
	JSON      bool   `help:"Write one JSON object to standard output."`
	Quiet     bool   `help:"Write no progress or notes to standard error, only errors."`
	LogFormat string `env:"WHORL_LOG_FORMAT" enum:"text,json," default:"" placeholder:"FORMAT" help:"Write standard error as text or json."`
	LogLevel  string `env:"WHORL_LOG_LEVEL" enum:"debug,info,warn,error," default:"" placeholder:"LEVEL" help:"Log from this level up: debug, info, warn or error."`
}

// grammar holds the commands that every program has beside its jobs.
type grammar struct {
	// Globals points to the app's; the parser would replace a typed pointer.
	Globals any `embed:"" group:"global"`

	Jobs   jobsCommand   `cmd:"" group:"follow" help:"List the jobs, newest first."`
	Status statusCommand `cmd:"" group:"follow" help:"Show where a job stands, and where its time went."`
	Wait   waitCommand   `cmd:"" group:"follow" help:"Wait for a job, and deliver its result."`
	Logs   logsCommand   `cmd:"" group:"follow" help:"Show what a job's attempts logged, and why they failed."`
	Rerun  rerunCommand  `cmd:"" group:"follow" help:"Run one task of a job again in this process, by default the one that failed."`
	Cancel cancelCommand `cmd:"" group:"follow" help:"Stop a job."`
	Resume resumeCommand `cmd:"" group:"follow" help:"Continue a failed or cancelled job from its last committed task."`

	Worker  workerCommand  `cmd:"" group:"operate" help:"Run the tasks of the store's jobs, until stopped."`
	Workers workersCommand `cmd:"" group:"operate" help:"List the workers."`
	Pools   poolsCommand   `cmd:"" group:"operate" help:"List or change the pools in which jobs share the workers."`
	Rates   ratesCommand   `cmd:"" group:"operate" help:"List or change the prices behind costs and budgets."`
	UI      uiCommand      `cmd:"" group:"operate" name:"ui" help:"Serve the dashboard, and metrics for Prometheus."`
	GC      gcCommand      `cmd:"" group:"operate" name:"gc" help:"Remove old jobs from the store."`
	Doctor  doctorCommand  `cmd:"" group:"operate" help:"Check that workers could use the store from here, and say what to fix."`

	Copy       copyCommand       `cmd:"" group:"other" name:"cp" help:"Copy files between local paths, az:// and s3://."`
	List       listCommand       `cmd:"" group:"other" name:"ls" help:"List the files at a local path, az:// or s3://."`
	Simulate   simulateCommand   `cmd:"" group:"other" help:"Try scheduling policies on a trace of jobs."`
	Completion completionCommand `cmd:"" group:"other" help:"Print a shell's completion script."`
	Version    versionCommand    `cmd:"" group:"other" help:"Print the version of this program and of its jobs."`
	Complete   completeCommand   `cmd:"" group:"other" name:"__complete" hidden:"" passthrough:""`
}

// Main runs the command line of a program that holds jobs, and returns its exit status.
func Main(jobs []*submit.Definition) int {
	a := newApp(jobs)
	embedded.SuspendSafely()
	if child.Is() {
		return a.exit(serveChild(jobs))
	}
	a.watchSignals()
	err := a.run(os.Args[1:])
	if a.store != nil {
		err = errors.Join(err, a.store.Close())
	}
	return a.exit(err)
}

func serveChild(jobs []*submit.Definition) error {
	codes, err := submit.Codes(jobs...)
	if err != nil {
		return err
	}
	return worker.ServeChild(codes, func(ctx context.Context, spec string) (*storage.Store, error) {
		return connect.Open(ctx, spec, connect.Wait())
	})
}

func (a *app) run(args []string) error {
	parser, err := a.newParser(args)
	if err != nil {
		return fmt.Errorf("this program's jobs make no valid command line: %w", err)
	}
	a.model = parser.Model.Node
	line := arrange(a.model, a.onlyJob(), args)
	a.command = line.command
	if i := slices.Index(line.args, "--help-all"); i >= 0 {
		line.args[i], a.helpAll = "--help", true
	}
	if a.command == nil && len(args) == 0 {
		parser.Stdout, parser.Exit = os.Stderr, func(int) { os.Exit(exitUsage) }
		line.args = []string{"--help"}
	}
	parsed, err := parser.Parse(line.args)
	if err != nil {
		a.JSON = slices.Contains(line.args, "--json")
		return &submit.UsageError{Err: explainUsage(a.command, err)}
	}
	if job := jobOf(a.command); job != nil {
		job.Inputs = line.inputs
	}
	a.startLogging()
	return parsed.Run(a)
}

func (a *app) newParser(args []string) (*kong.Kong, error) {
	options := []kong.Option{
		kong.Name(a.program),
		kong.Description("Run iterative MapReduce jobs, on this machine or on workers that share a PostgreSQL database or an Azure storage account."),
		kong.ExplicitGroups([]kong.Group{
			{Key: "run", Title: "Run a job:"}, {Key: "follow", Title: "Follow jobs:"},
			{Key: "operate", Title: "Operate:"}, {Key: "other", Title: "Other:"},
			{Key: "table", Title: "Reading the table:"},
			{Key: "job", Title: "On every job:"}, {Key: "local", Title: "Running tasks in this process:"},
			{Key: "share", Title: "Sharing and cost:"}, {Key: "global", Title: "On every command:"},
		}),
		kong.HelpOptions{Compact: true, FlagsLast: true, NoExpandSubcommands: true, WrapUpperBound: 120},
		kong.NamedMapper("whorl-size", parsedAs[byteSize]()),
		kong.NamedMapper("whorl-duration", parsedAs[duration]()),
		kong.Help(a.printHelp),
		kong.PostBuild(a.finishModel),
	}
	// Building a job's command takes about a millisecond, so a line that starts with one job gets no others.
	isNamed := func(job *submit.Definition) bool { return len(args) > 0 && job.Name == args[0] }
	for _, job := range a.jobs {
		if isNamed(job) || !slices.ContainsFunc(a.jobs, isNamed) {
			options = append(options, kong.DynamicCommand(job.Name, job.Help, "run", newJobCommand(job)))
		}
	}
	return kong.New(&grammar{Globals: &a.globals}, options...)
}

// finishModel lists the jobs first, and gives each of the worker's options its variable.
func (a *app) finishModel(parser *kong.Kong) error {
	commands, seen := parser.Model.Children, map[string]bool{}
	own := max(slices.IndexFunc(commands, func(command *kong.Node) bool { return jobOf(command) != nil }), 0)
	parser.Model.Children = slices.Concat(commands[own:], commands[:own])
	for _, command := range commands {
		if seen[command.Name] {
			return fmt.Errorf("two commands are named %s", command.Name)
		}
		if seen[command.Name] = true; command.Name != "worker" {
			continue
		}
		for _, flag := range command.Flags {
			name := "WHORL_" + strings.ToUpper(strings.ReplaceAll(flag.Name, "-", "_"))
			// Files of settings leave a variable empty to say that it is not set.
			if value, set := os.LookupEnv(name); !set || value != "" {
				flag.Envs, flag.Tag.Envs = []string{name}, []string{name}
			}
		}
	}
	return nil
}

// onlyJob returns the name of the program's job if it has just one.
func (a *app) onlyJob() string {
	if len(a.jobs) != 1 {
		return ""
	}
	return a.jobs[0].Name
}

// exit reports how a command ended, and returns its exit status.
func (a *app) exit(err error) int {
	a.console.status("")
	if err == nil || errors.Is(err, errClosedPipe) {
		return exitDone
	}
	if errors.Is(err, context.Canceled) && a.ctx.Err() != nil {
		err = errInterrupted
	}
	if a.JSON && !a.printed {
		failure := map[string]string{"error": storage.Redact(err.Error())}
		if jobOf(a.command) != nil { // of any other command's job, the state is not known
			failure["state"] = "failed"
		}
		_ = a.printJSON(failure) // the error follows on standard error
	}
	status, advice := exitFailed, ""
	if errors.Is(err, submit.ErrUsage) {
		status, advice = exitUsage, fmt.Sprintf("See '%s --help'.", a.program)
		if a.command != nil && a.command.Name != a.onlyJob() {
			advice = fmt.Sprintf("See '%s %s --help'.", a.program, a.command.Name)
		}
	}
	if advised, ok := errors.AsType[*advisedError](err); ok {
		advice = advised.advice
	}
	a.console.fail(a.program, err.Error(), advice)
	return status
}
