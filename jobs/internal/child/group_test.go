//go:build unix

package child

import (
	"bufio"
	"io"
	"testing"
)

// The command's children hold its standard output, which ends only when all have gone.
func TestGroupEnds(t *testing.T) {
	for name, end := range map[string]func(*Group){
		"on request":      (*Group).End,
		"with the worker": func(g *Group) { _ = g.lifeline.Close(); t.Cleanup(g.End) },
	} {
		cmd := Shell("trap '' TERM; sleep 1000 & kill 0; echo up; sleep 1000 | cat")
		stdout, err := cmd.StdoutPipe()
		if err != nil {
			t.Fatal(err)
		}
		group, err := Start(cmd)
		if err != nil {
			t.Fatal(err)
		}
		out := bufio.NewReader(stdout)
		if line, err := out.ReadString('\n'); line != "up\n" {
			t.Fatal(line, err)
		}
		end(group)
		if _, err := io.Copy(io.Discard, out); err != nil || cmd.Wait() == nil {
			t.Errorf("%s: the command was not killed: %v", name, err)
		}
	}
}
