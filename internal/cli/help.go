package cli

import (
	"fmt"
	"go/doc/comment"
	"regexp"
	"strings"

	"github.com/alecthomas/kong"
)

// examples formats command lines as the end of a command's help.
func examples(lines ...string) string {
	return "Examples:\n\n\t" + strings.Join(lines, "\n\t")
}

// printHelp adds to the parser's help: this program's name in the examples, a short
// list in place of the options that all jobs share, and for a program with one job, that the job needs no name.
func (a *app) printHelp(options kong.HelpOptions, ctx *kong.Context) error {
	node, ending := ctx.Selected(), ""
	if node == nil {
		node = a.model
		node.Detail = examples("whorl COMMAND --help", "whorl JOB INPUT... -o FOLDER", "whorl worker --storage postgres://USER@HOST/DB")
	} else { // a command's own flags come before those of all
		node.Flags, a.model.Flags = append(node.Flags, a.model.Flags...), nil
	}
	node.Detail = regexp.MustCompile(`(?m)(^\t|\| )whorl `).ReplaceAllStringFunc(node.Detail, func(match string) string {
		return strings.TrimSuffix(match, "whorl ") + a.program + " "
	})
	if jobOf(node) != nil && !a.helpAll {
		ending = summarizeSharedFlags(node)
	}
	if node != a.model && node.Name == a.onlyJob() {
		options.NoAppSummary = true
		fmt.Fprintf(ctx.Stdout, "Usage: %s %s\n", a.program, strings.TrimPrefix(node.Summary(), node.Name+" "))
		ending += a.otherCommands(node)
	}
	if err := kong.DefaultHelpPrinter(options, ctx); err != nil {
		return err
	}
	_, err := fmt.Fprint(ctx.Stdout, ending)
	return err
}

// summarizeSharedFlags hides the flags that all jobs have, and returns a list of their names.
func summarizeSharedFlags(job *kong.Node) string {
	text := "\nOptions that all jobs share; --help-all describes them:\n"
	for _, group := range []string{"job", "local", "share", "global"} {
		var names []string
		for _, flag := range job.Flags {
			if flag.Group == nil || flag.Group.Key != group || flag.Hidden {
				continue
			}
			name := "--" + flag.Name
			if flag.Short != 0 {
				name = fmt.Sprintf("-%c/%s", flag.Short, name)
			}
			names, flag.Hidden = append(names, name), true
		}
		text += wrapIndented(strings.Join(names, " "))
	}
	return text
}

func (a *app) otherCommands(job *kong.Node) string {
	var names []string
	for _, command := range a.commands() {
		if command.name != job.Name && command.name != completeName {
			names = append(names, command.name)
		}
	}
	return "\nOther commands, each with its own --help:\n" + wrapIndented(strings.Join(names, " "))
}

func wrapIndented(words string) string {
	printer := comment.Printer{TextPrefix: "  ", TextWidth: 78}
	return string(printer.Text(&comment.Doc{Content: []comment.Block{&comment.Paragraph{Text: []comment.Text{comment.Plain(words)}}}}))
}
