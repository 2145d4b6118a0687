// Package cli owns the command line: its grammar, its messages and its exit statuses.
//
// A command is a struct with kong's tags and a method Run(*app) error. It is
// listed in app.commands, and reaches the store, the terminal and signals through app.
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

// command is a word that a command line can start with.
type command struct {
	name, group, help string
	// grammar returns the struct that holds the command's flags, and runs it.
	grammar func() any
	tags    string
}

func builtIn[T any](name, group, help string) command {
	return command{name: name, group: group, help: help, grammar: func() any { return new(T) }}
}

// commands returns the program's jobs, and then the commands that every program has.
func (a *app) commands() (all []command) {
	for _, job := range a.jobs {
		all = append(all, command{name: job.Name, group: "run", help: job.Help, grammar: func() any { return newJobCommand(job) }})
	}
	complete := builtIn[completeCommand](completeName, "other", "")
	complete.tags = `cmd:"" hidden:"" passthrough:""`
	return append(all,
		builtIn[jobsCommand]("jobs", "follow", "List the jobs, newest first."),
		builtIn[statusCommand]("status", "follow", "Show where a job stands, and where its time went."),
		builtIn[waitCommand]("wait", "follow", "Wait for a job, and deliver its result."),
		builtIn[logsCommand]("logs", "follow", "Show what a job's attempts logged, and why they failed."),
		builtIn[rerunCommand]("rerun", "follow", "Run one task of a job again in this process, by default the one that failed."),
		builtIn[cancelCommand]("cancel", "follow", "Stop a job."),
		builtIn[resumeCommand]("resume", "follow", "Continue a failed or cancelled job from its last committed task."),
		builtIn[workerCommand]("worker", "operate", "Run the tasks of the store's jobs, until stopped."),
		builtIn[workersCommand]("workers", "operate", "List the workers."),
		builtIn[poolsCommand]("pools", "operate", "List or change the pools in which jobs share the workers."),
		builtIn[ratesCommand]("rates", "operate", "List or change the prices behind costs and budgets."),
		builtIn[uiCommand]("ui", "operate", "Serve the dashboard, and metrics for Prometheus."),
		builtIn[gcCommand]("gc", "operate", "Remove old jobs from the store."),
		builtIn[doctorCommand]("doctor", "operate", "Check that workers could use the store from here, and say what to fix."),
		builtIn[copyCommand]("cp", "other", "Copy files between local paths, az:// and s3://."),
		builtIn[listCommand]("ls", "other", "List the files at a local path, az:// or s3://."),
		builtIn[simulateCommand]("simulate", "other", "Try scheduling policies on a trace of jobs."),
		builtIn[completionCommand]("completion", "other", "Print a shell's completion script."),
		builtIn[versionCommand]("version", "other", "Print the version of this program and of its jobs."),
		complete,
	)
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
		kong.PostBuild(addVariables),
	}
	// Building all commands would take a tenth of a short run, so a line that starts with one gets no others.
	commands, seen := a.commands(), map[string]bool{}
	isNamed := func(c command) bool { return len(args) > 0 && c.name == args[0] && c.name != completeName }
	anyNamed := slices.ContainsFunc(commands, isNamed)
	for _, c := range commands {
		if seen[c.name] {
			return nil, fmt.Errorf("two commands are named %s", c.name)
		}
		seen[c.name] = true
		if isNamed(c) || !anyNamed {
			options = append(options, kong.DynamicCommand(c.name, c.help, c.group, c.grammar(), c.tags))
		}
	}
	return kong.New(&struct {
		Globals any `embed:"" group:"global"` // the parser would replace a typed pointer
	}{&a.globals}, options...)
}

// addVariables gives each of the worker's options its environment variable.
func addVariables(parser *kong.Kong) error {
	worker := subcommand(parser.Model.Node, "worker")
	if worker == nil {
		return nil
	}
	for _, flag := range worker.Flags {
		name := "WHORL_" + strings.ToUpper(strings.ReplaceAll(flag.Name, "-", "_"))
		// Files of settings leave a variable empty to say that it is not set.
		if value, set := os.LookupEnv(name); !set || value != "" {
			flag.Envs, flag.Tag.Envs = []string{name}, []string{name}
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
