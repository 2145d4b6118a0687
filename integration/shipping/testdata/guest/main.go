// Command guest is a user's program that shows where and how its tasks ran.
package main

import (
	"errors"
	"fmt"
	"iter"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/whorl-mr/whorl"
)

// edition is set by the linker.
var edition = "first"

type flags struct {
	Rounds int           `default:"5"`
	Until  string        `help:"Stop once this file exists."`
	Room   string        `help:"Running tasks keep a file in this folder, and count those of others."`
	Work   time.Duration `default:"5ms" help:"How long a task keeps that file."`
}

type seen struct {
	Edition string
	Lines   int
	// Crowd is the most tasks that ran at once, and PID the process of the last merge.
	Crowd, PID int
	// Exposed says that the storage's name was in the arguments or the environment.
	Exposed bool
}

func plan(p *whorl.Plan, f flags) error {
	lines := whorl.Parse(p, "lines", whorl.Lines(p), func(_ *whorl.Task, lines iter.Seq[string]) ([]string, error) {
		return slices.Collect(lines), nil
	}).DependsOn()
	result := whorl.NewVar(p, "seen", seen{})
	p.Loop(f.Rounds, func() {
		whorl.Fold(p, "count", lines, f.count,
			func(a, b seen) seen { return seen{Lines: a.Lines + b.Lines, Crowd: max(a.Crowd, b.Crowd)} },
			func(m *whorl.Merge, s seen) error {
				s.Edition, s.PID, s.Crowd = edition, os.Getpid(), max(s.Crowd, result.Get(m.Task).Crowd)
				s.Exposed = strings.Contains(fmt.Sprint(os.Args, os.Environ()), "AccountKey")
				result.Set(m, s)
				if _, err := os.Stat(f.Until); err == nil {
					m.Break()
				}
				return nil
			})
	})
	whorl.Return(p, result)
	return nil
}

func (f flags) count(t *whorl.Task, lines []string) (seen, error) {
	if slices.Contains(lines, "exit") {
		os.Exit(3)
	}
	if t.Round() == 0 && t.Index() == 0 {
		fmt.Println("printed by the", edition, "edition")
	}
	if f.Room == "" {
		return seen{Lines: len(lines)}, nil
	}
	mine := filepath.Join(f.Room, fmt.Sprint(os.Getpid(), t.JobID(), t.Index()))
	err := os.WriteFile(mine, nil, 0o600)
	time.Sleep(f.Work)
	crowd, _ := os.ReadDir(f.Room)
	return seen{Lines: len(lines), Crowd: len(crowd)}, errors.Join(err, os.Remove(mine))
}

func main() {
	if edition == "broken" {
		fmt.Fprintln(os.Stderr, "no licence file")
		os.Exit(7)
	}
	// The editions declare one version: a shipped job goes by its binary all the same.
	whorl.Main(whorl.NewJob("count", plan).Version("1"))
}
