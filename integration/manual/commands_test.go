//go:build unix

package manual

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"
)

// command is one step of a page, in bash.
type command struct {
	text string
	line int
	// shown is what the page says that it prints, if compared is set.
	shown    string
	compared bool
}

func (p page) commands() (commands []command) {
	for _, b := range p.blocks() {
		heredoc := " <<'END OF BLOCK'\n" + b.text + "END OF BLOCK"
		switch {
		case b.file != "":
			commands = append(commands, command{text: fmt.Sprintf("mkdir -p %q; cat > %q", filepath.Dir(b.file), b.file) + heredoc, line: b.line})
		case b.language == "python":
			commands = append(commands, command{text: "python" + heredoc, line: b.line})
		case b.language == "sh":
			commands = append(commands, command{text: b.text, line: b.line})
		case b.language == "console":
			commands = append(commands, b.session()...)
		}
	}
	return commands
}

// session cuts a console block into its commands and their output.
func (b block) session() (commands []command) {
	continued := false
	for i, line := range strings.Split(strings.TrimSuffix(b.text, "\n"), "\n") {
		text, starts := strings.CutPrefix(line, "$ ")
		if starts || i == 0 {
			commands = append(commands, command{line: b.line + 1 + i, compared: true})
		}
		last := &commands[len(commands)-1]
		if starts || continued {
			last.text, continued = last.text+text+"\n", strings.HasSuffix(line, `\`)
		} else {
			last.shown += line + "\n"
		}
	}
	return commands
}

var showsFailure = regexp.MustCompile(`(?m)^(whorl|demo): `)

func TestPages(t *testing.T) {
	t.Parallel()
	for _, p := range readPages(t) {
		commands := p.commands()
		if len(commands) == 0 {
			continue
		}
		t.Run(strings.TrimPrefix(p.name, "docs/"), func(t *testing.T) {
			t.Parallel()
			results := run(t, commands)
			for i, c := range commands {
				read := func(kind string) string {
					text, _ := os.ReadFile(filepath.Join(results, fmt.Sprint(i, ".", kind))) // missing if bash stopped before
					return string(text)
				}
				stdout, stderr := read("out"), read("err")
				status, err := strconv.Atoi(strings.TrimSpace(read("status")))
				failed := status != 0 && status != 128+int(syscall.SIGPIPE)
				switch {
				case err != nil:
					t.Fatalf("%s:%d: this failed or did not end:\n%s\n%s%s", p.name, c.line, c.text, stdout, stderr)
				case c.compared && (failed != showsFailure.MatchString(c.shown) || !shows(c.shown, stdout, stderr)):
					t.Errorf("%s:%d: $ %s-- the page shows\n%s-- but it exits with %d, and prints\n%.3000s-- and on standard error\n%.3000s",
						p.name, c.line, c.text, c.shown, status, stdout, stderr)
				}
			}
		})
	}
}

// run gives a page's commands to one shell, and returns the folder that holds each one's output and exit status.
func run(t *testing.T, commands []command) (results string) {
	results = t.TempDir()
	// If this test is killed, its end of the pipe closes, and the first line kills what the page has started.
	script := "(read -r -u 3; kill -KILL 0) & disown\nset -o pipefail\n"
	for i, c := range commands {
		onError := "set -e"
		if c.compared {
			onError = "set +e"
		}
		script += fmt.Sprintf("%s\n{ :\n%s\n} >%[3]q.out 2>%[3]q.err\necho $? >%[3]q.status\n", onError, c.text, filepath.Join(results, strconv.Itoa(i)))
	}
	m := newMachine(t, script)
	ctx, cancel := context.WithTimeout(t.Context(), 3*time.Minute)
	defer cancel()
	shell := exec.CommandContext(ctx, "bash", "-c", strings.NewReplacer(m.replacements...).Replace(script))
	shell.Dir, shell.Env, shell.SysProcAttr = m.dir, m.env, &syscall.SysProcAttr{Setpgid: true}
	watched, held, err := os.Pipe()
	check(t, err)
	defer watched.Close()
	defer held.Close()
	shell.ExtraFiles = []*os.File{watched}
	check(t, shell.Start())
	_ = shell.Wait()                                      // the results tell which command failed
	_ = syscall.Kill(-shell.Process.Pid, syscall.SIGKILL) // whatever the page left running
	return results
}
