// Command bench owns the benchmarks. It runs Whorl and its peers in turn on the
// same files, checks that their answers agree, and keeps the ratios, from which
// it draws the table and chart of docs/performance.md. Run it from the checkout's
// root, on Linux; that page gives the method.
package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"regexp"
	"slices"
	"syscall"

	"github.com/alecthomas/kong"
)

type options struct {
	Action  string  `arg:"" enum:"run,compare,list,inputs,docs" help:"run the rows, compare Whorl's side of them with another commit, list them, only make their inputs, or redraw the docs from the results."`
	Against string  `placeholder:"REV" help:"The commit to compare with."`
	Breadth bool    `help:"Take the rows that have no peers: every job, reader and command at two sizes."`
	Rows    string  `placeholder:"REGEXP" help:"Take only the rows whose ids match."`
	Rounds  int     `default:"3" help:"Runs of each program. Slow ones run once."`
	Scale   float64 `default:"1" help:"Shrink the inputs, to try the rows out. Nothing is saved."`
	Results string  `default:"integration/bench/results.json" help:"File into which the rows are merged."`
	Page    string  `default:"docs/performance.md" help:"Page to redraw."`
}

func main() {
	var o options
	cli := kong.Parse(&o, kong.Name("bench"))
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := o.act(ctx)
	stop()
	cli.FatalIfErrorf(err)
}

func (o options) act(ctx context.Context) error {
	pattern, err := regexp.Compile(o.Rows)
	if err != nil {
		return fmt.Errorf("--rows: %w", err)
	}
	if o.Rounds < 1 || !(o.Scale > 0) {
		return errors.New("--rounds and --scale must be above 0")
	}
	l, err := newLab(ctx, o.Scale)
	if err != nil {
		return err
	}
	defer l.close()
	if o.Action == "docs" {
		return redraw(o.Page, o.Results, l.targets(), l.breadth())
	}
	trials := choose(o.suite(l), pattern)
	if len(trials) == 0 {
		return fmt.Errorf("no row's id matches %q; `list` shows them", o.Rows)
	}
	if o.Action == "list" {
		for _, t := range trials {
			for _, r := range t.rows {
				fmt.Printf("%-36s %s\n", r.id, r.work)
			}
		}
		return nil
	}
	if !o.Breadth {
		if err := l.installPeers(); err != nil {
			return err
		}
	}
	if o.Action == "inputs" {
		for _, t := range trials {
			if err := l.prepare(t.entrants()); err != nil {
				return err
			}
		}
		return nil
	}
	if o.Action == "compare" {
		return o.compare(l, trials, pattern)
	}
	return o.run(l, trials)
}

func (o options) suite(l *lab) []trial {
	if o.Breadth {
		return l.breadth()
	}
	return l.targets()
}

// run goes on after a trial that fails, and saves each trial's rows as it ends.
func (o options) run(l *lab, trials []trial) error {
	var all []result
	var failures []error
	for _, t := range trials {
		results, err := t.run(l, o.Rounds)
		failures, all = append(failures, err), append(all, results...)
		if o.Scale == 1 {
			failures = append(failures, merge(o.Results, results))
		}
		if l.ctx.Err() != nil {
			break
		}
	}
	fmt.Println()
	return cmp.Or(printResults(os.Stdout, all), l.ctx.Err(), errors.Join(failures...))
}

// choose keeps the rows whose ids match, and the trials that then have any.
func choose(trials []trial, pattern *regexp.Regexp) (chosen []trial) {
	for _, t := range trials {
		if t.rows = slices.DeleteFunc(t.rows, func(r row) bool { return !pattern.MatchString(r.id) }); len(t.rows) > 0 {
			chosen = append(chosen, t)
		}
	}
	return chosen
}
