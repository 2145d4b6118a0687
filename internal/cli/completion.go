package cli

import (
	"context"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/alecthomas/kong"

	"github.com/whorl-mr/whorl/runtime/policy"
)

// completeName is the hidden command that the scripts run.
const completeName = "__complete"

// completeWithin bounds the search for job ids, for which someone at a prompt is waiting.
const completeWithin = 2 * time.Second

// scripts ask the program itself, so that they know any job's flags. Given no answer, a shell offers files.
var scripts = map[string]string{
	"bash": `_PROGRAM_complete() {
	local IFS=$'\n'
	COMPREPLY=($("$1" __complete "${COMP_WORDS[@]:1:COMP_CWORD}" 2>/dev/null))
}
complete -o default -F _PROGRAM_complete PROGRAM
`,
	"zsh": `_PROGRAM_complete() {
	local -a found
	found=(${(f)"$("${words[1]}" __complete "${(@)words[2,CURRENT]}" 2>/dev/null)"})
	if (( ${#found} )); then compadd -a found; else _files; fi
}
compdef _PROGRAM_complete PROGRAM
`,
	"fish": `function __PROGRAM_complete
	set -l words (commandline -opc)
	set -l current (commandline -ct)
	$words[1] __complete $words[2..-1] "$current" 2>/dev/null
end
complete -c PROGRAM -a '(__PROGRAM_complete)'
`,
}

type completionCommand struct {
	Shell string `arg:"" enum:"bash,zsh,fish" help:"bash, zsh or fish."`
}

func (*completionCommand) Help() string {
	return examples("whorl completion bash > ~/.local/share/bash-completion/completions/whorl",
		"whorl completion zsh >> ~/.zshrc", "whorl completion fish | source")
}

func (c *completionCommand) Run(a *app) error {
	if !regexp.MustCompile(`^[\w.-]+$`).MatchString(a.program) {
		return fmt.Errorf("a shell cannot complete for a program named %q; rename it with only letters, digits, dots and hyphens", a.program)
	}
	_, err := io.WriteString(a.stdout, strings.ReplaceAll(scripts[c.Shell], "PROGRAM", a.program))
	return err
}

// completeCommand prints what may stand in place of the last of its words.
type completeCommand struct {
	Words []string `arg:"" optional:""`
}

func (c *completeCommand) Run(a *app) error {
	if len(c.Words) == 0 {
		return nil
	}
	before, last := c.Words[:len(c.Words)-1], c.Words[len(c.Words)-1]
	for _, word := range a.candidates(before, last) {
		if word != "" && strings.HasPrefix(word, last) {
			fmt.Fprintln(a.stdout, oneLine(word))
		}
	}
	return nil
}

func (a *app) candidates(before []string, last string) (words []string) {
	line := arrange(a.model, a.onlyJob(), before)
	if len(before) > 0 {
		if flag, _, joined := findFlag(line.command, a.model, before[len(before)-1]); flag != nil && !joined {
			if flag.Name != "policy" {
				return flag.EnumSlice()
			}
			for _, name := range policy.Names() {
				words = append(words, string(name))
			}
			return words
		}
	}
	command := line.command
	switch {
	case strings.HasPrefix(last, "-"):
		for _, flag := range flagsOf(command, a.model) {
			if !flag.Hidden {
				words = append(words, "--"+flag.Name)
			}
		}
		return words
	case command == nil, command.Name == a.onlyJob() && !slices.Contains(before, command.Name) && line.inputs == nil && last != "":
		return commandNames(a.model)
	case len(command.Positional) == 0:
		return commandNames(command)
	case command.Positional[0].Name == "job":
		return a.jobIDs(line.args)
	}
	return command.Positional[0].EnumSlice()
}

func commandNames(parent *kong.Node) (names []string) {
	for _, command := range parent.Children {
		if !command.Hidden {
			names = append(names, command.Name)
		}
	}
	return names
}

// jobIDs lists the jobs in the storage that a command line names, or none if that takes long.
func (a *app) jobIDs(args []string) (ids []string) {
	for _, arg := range args {
		if spec, ok := strings.CutPrefix(arg, "--storage="); ok {
			a.Storage = spec
		}
	}
	if strings.ContainsAny(a.Storage, `$"'`) || a.Storage == "=" { // as yet unexpanded, or split by the shell
		return nil
	}
	var cancel context.CancelFunc
	a.ctx, cancel = context.WithTimeout(a.ctx, completeWithin)
	defer cancel()
	db, err := a.open()
	if err != nil {
		return nil
	}
	jobs, _ := db.List(a.ctx) // nothing is offered then
	for _, job := range jobs {
		ids = append(ids, job.ID)
	}
	return ids
}
