package cli

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/alecthomas/kong"
)

// commandLine is a command line as the parser needs it.
type commandLine struct {
	// command is nil if the line names none.
	command *kong.Node
	args    []string
	// inputs holds a job's inputs, which are not among args.
	inputs []string
}

// arrange does what the parser does not: it lets a job's inputs stand anywhere
// among the flags and keeps their bytes, lets a flag's value be a negative
// number, takes a long flag with one dash as Hadoop and Go write it, and supplies the name of a program's only job.
func arrange(root *kong.Node, onlyJob string, args []string) commandLine {
	switch {
	case len(args) > 0 && args[0] == "help":
		args = slices.Concat(args[1:], []string{"--help"})
	case slices.Equal(args, []string{"--version"}):
		args = []string{"version"}
	}
	line, named := commandLine{command: subcommand(root, onlyJob)}, false
	for i := 0; i < len(args); i++ {
		arg := args[i]
		switch {
		case arg == "--" && jobOf(line.command) != nil:
			line.inputs, i = append(line.inputs, args[i+1:]...), len(args)
		case arg == "--", line.command != nil && line.command.Passthrough:
			line.args, i = append(line.args, args[i:]...), len(args)
		case isFlag(arg):
			if isLong(flagsOf(line.command, root), arg) {
				arg = "-" + arg
			}
			flag, value, joined := findFlag(line.command, root, arg)
			if flag != nil && !joined && i+1 < len(args) && !isFlag(args[i+1]) {
				value, joined = args[i+1], true
				i++
			}
			if joined {
				arg = "--" + flag.Name + "=" + value
			}
			line.args = append(line.args, arg)
		case !named && subcommand(root, arg) != nil:
			line.command, named = subcommand(root, arg), true
		case jobOf(line.command) != nil:
			line.inputs, named = append(line.inputs, arg), true
		default:
			line.args, named = append(line.args, arg), true
		}
	}
	if jobOf(line.command) != nil { // a job's own arguments, such as a script, stand before its inputs
		own := min(len(line.command.Positional)-1, len(line.inputs))
		line.args, line.inputs = slices.Concat(line.inputs[:own], line.args), line.inputs[own:]
	}
	if line.command != nil {
		line.args = slices.Insert(line.args, 0, line.command.Name)
	}
	return line
}

// isFlag tells a flag from "-", a negative number and any other word.
func isFlag(arg string) bool {
	return len(arg) > 1 && arg[0] == '-' && !strings.Contains("0123456789.", arg[1:2])
}

// isLong reports whether a word with one dash is meant as a long flag, and not as a short one with its value.
func isLong(flags []*kong.Flag, arg string) bool {
	name, _, _ := strings.Cut(arg[1:], "=")
	if len(name) < 2 || name[0] == '-' {
		return false
	}
	return hadoopOptions[name] != "" ||
		slices.ContainsFunc(flags, func(f *kong.Flag) bool { return f.Name == name }) ||
		!slices.ContainsFunc(flags, func(f *kong.Flag) bool { return f.Short == rune(name[0]) })
}

// findFlag returns the flag that arg names, if that takes a value, and the value if arg holds it too.
func findFlag(command, root *kong.Node, arg string) (flag *kong.Flag, value string, joined bool) {
	for _, flag := range flagsOf(command, root) {
		if flag.IsBool() || flag.IsCounter() {
			continue
		}
		if name, value, joined := strings.Cut(arg, "="); name == "--"+flag.Name {
			return flag, value, joined
		}
		if value, ok := strings.CutPrefix(arg, "-"+string(flag.Short)); ok && flag.Short != 0 {
			return flag, strings.TrimPrefix(value, "="), value != ""
		}
	}
	return nil, "", false
}

func flagsOf(command, root *kong.Node) []*kong.Flag {
	if command == nil {
		return root.Flags
	}
	flags := slices.Concat(command.AllFlags(false)...)
	for _, subcommand := range command.Children {
		flags = append(flags, subcommand.Flags...)
	}
	return flags
}

func subcommand(parent *kong.Node, name string) *kong.Node {
	if i := slices.IndexFunc(parent.Children, func(n *kong.Node) bool { return n.Name == name }); i >= 0 {
		return parent.Children[i]
	}
	return nil
}

// jobOf returns the job that a command runs, or nil.
func jobOf(command *kong.Node) *jobCommand {
	if command == nil {
		return nil
	}
	job, _ := command.Target.Addr().Interface().(*jobCommand)
	return job
}

// plainer rewords the parser's errors where they speak of its own workings.
var plainer = []struct{ pattern, with string }{
	{`^(--[\w-]+):.*but got "EOL".*`, "$1 needs a value"},
	{`^expected "<job>"`, "name a job by its id, which the command jobs lists"},
	{`^expected "<(\w+)>".*`, "the argument <$1> is missing"},
	{`^missing flags: (.*)`, "this command needs $1"},
	{`: expected a valid \d+ bit u?int but got`, " takes a whole number, not"},
	{`: expected a float but got ("[^"]*").*`, " takes a number, not $1"},
	{`(must be one of .*"),"" but got`, "$1 but got"},
}

// explainUsage says what is wrong with a command line that the parser has refused.
func explainUsage(command *kong.Node, err error) error {
	text := err.Error()
	word, unexpected := strings.CutPrefix(text, "unexpected argument ")
	flag, _, _ := strings.Cut(strings.TrimPrefix(text, "unknown flag --"), ",")
	switch {
	case command == nil && unexpected:
		return fmt.Errorf("unknown command %s", word)
	case command == nil && strings.HasPrefix(text, "expected one of"):
		return errors.New("name a command")
	case command != nil && command.Name == "stream" && hadoopOptions[flag] != "":
		return fmt.Errorf("-%s is Hadoop's option; %s", flag, hadoopOptions[flag])
	case command != nil: // a failed check is prefixed with the command's name
		text = strings.TrimPrefix(text, command.Name+": ")
	}
	for _, rule := range plainer {
		text = regexp.MustCompile(rule.pattern).ReplaceAllString(text, rule.with)
	}
	return errors.New(text)
}

// hadoopOptions says what to do in place of those options of Hadoop Streaming that stream lacks.
var hadoopOptions = map[string]string{
	"input":          "give the inputs as plain arguments",
	"numReduceTasks": "write --reducers N, or --reducer NONE for 0",
	"cmdenv":         "write --env NAME=VALUE",
	"jobconf":        "write -D NAME=VALUE",
	"conf":           "write -D NAME=VALUE for each property",
	"files":          "write --file PATH for each file or folder",
	"cacheFile":      "write --file PATH",
	"archives":       "unpack the archive, and write --file FOLDER",
	"cacheArchive":   "unpack the archive, and write --file FOLDER",
	"libjars":        "Whorl runs no Java, but --file PATH gives the commands a file",
	"inputformat":    "leave it out, since stream reads only lines of text",
	"inputreader":    "leave it out, since stream reads only lines of text",
	"outputformat":   "leave it out, since stream writes only lines of text",
	"io":             "leave it out, since commands read and write only lines of text",
	"lazyOutput":     "leave it out",
	"mapdebug":       "the commands logs and rerun show why a task failed",
	"reducedebug":    "the commands logs and rerun show why a task failed",
	"background":     "write --detach",
	"verbose":        "write --log-level debug",
	"fs":             "give inputs and -o as paths or addresses",
	"jt":             "write --storage WHERE to reach a fleet's workers",
}
