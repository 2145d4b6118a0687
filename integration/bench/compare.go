package main

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"text/tabwriter"
	"time"
)

// comparison is one figure of Whorl's at another commit and in this checkout, with a value for each round.
type comparison struct {
	id        string
	measure   measure
	then, now []float64
}

// compare runs Whorl's side of the rows in turn with the same programs from another commit.
func (o options) compare(l *lab, trials []trial, pattern *regexp.Regexp) error {
	if o.Against == "" {
		return errors.New("compare needs a commit: --against REV")
	}
	other, err := l.atCommit(o.Against)
	if err != nil {
		return err
	}
	defer other.close()
	var all []comparison
	var failures []error
	var measuring time.Duration
	for i, then := range choose(o.suite(other), pattern) {
		// A distant store's rows take minutes, and have their own targets.
		if o.Rows == "" && strings.HasPrefix(then.rows[0].id, distantRows) {
			continue
		}
		p := &pairing{labs: [2]*lab{other, l}, trials: [2]trial{then, trials[i]}}
		compared, err := p.run(o.Rounds)
		all, failures, measuring = append(all, compared...), append(failures, err), measuring+p.measuring
		if l.ctx.Err() != nil {
			break
		}
	}
	fmt.Printf("\nA round of both sides took %.0f s.\n\n", measuring.Seconds()/float64(o.Rounds))
	return cmp.Or(printComparisons(os.Stdout, other.commit, all), l.ctx.Err(), errors.Join(failures...))
}

// atCommit returns a lab that builds its programs from another commit, and shares this one's inputs.
func (l *lab) atCommit(revision string) (*lab, error) {
	commit, err := l.output("git", "rev-parse", "--short", "--verify", "--end-of-options", revision+"^{commit}")
	if err != nil {
		return nil, err
	}
	// The source stays in one place, so that Go's build cache serves the next run.
	tree := l.input("source-"+commit, "", func(dir string) error {
		archive := filepath.Join(l.work, "source.tar")
		if err := l.do("git", "archive", "--output", archive, commit); err != nil {
			return err
		}
		return l.do("tar", "-xf", archive, "-C", dir)
	})
	if err := l.need(tree); err != nil {
		return nil, err
	}
	other, err := newLab(l.ctx, l.scale)
	if err != nil {
		return nil, err
	}
	other.tree, other.commit = tree, commit
	return other, nil
}

// pairing is one trial on both sides: first the other commit, then this checkout. Each has its own stores.
type pairing struct {
	labs      [2]*lab
	trials    [2]trial
	sites     [2]*site
	measuring time.Duration
}

// errNotThere marks a row that the other commit cannot run, as when it measures a later feature.
var errNotThere = errors.New("the other commit cannot run it")

func (p *pairing) run(rounds int) (compared []comparison, err error) {
	for side, l := range p.labs {
		if p.sites[side], err = newSite(l); err != nil {
			return nil, err
		}
		defer p.sites[side].close()
	}
	fmt.Println(p.trials[1].name)
	samples := map[*entrant][2][]sample{}
	var failures []error
	for i, r := range p.trials[1].rows {
		if _, done := samples[r.whorl]; !done {
			samples[r.whorl], err = p.takeTurns([2]*entrant{p.trials[0].rows[i].whorl, r.whorl}, rounds)
			switch {
			case errors.Is(err, errNotThere):
				fmt.Printf("  %-44s left out: %.200v\n", r.whorl.name, err)
			case err != nil:
				fmt.Printf("  %-44s FAILED: %v\n", r.whorl.name, err)
				failures = append(failures, fmt.Errorf("%s: %w", r.id, err))
			}
		}
		both := samples[r.whorl]
		c := comparison{r.id, r.measure, figures(both[0], r.measure.of), figures(both[1], r.measure.of)}
		// Rows that differ only in their peer are one figure here.
		repeated := slices.ContainsFunc(compared, func(earlier comparison) bool { return slices.Equal(earlier.now, c.now) })
		if len(c.now) > 0 && !repeated {
			compared = append(compared, c)
		}
	}
	return compared, errors.Join(failures...)
}

// takeTurns runs both sides in each round, and changes which goes first. It returns no samples with an error.
func (p *pairing) takeTurns(entrants [2]*entrant, rounds int) (samples [2][]sample, err error) {
	var none [2][]sample
	if err := p.labs[1].prepare(entrants[1:]); err != nil {
		return none, err
	}
	if err := p.labs[0].prepare(entrants[:1]); err != nil {
		return none, fmt.Errorf("%w: %w", errNotThere, err)
	}
	defer func(began time.Time) { p.measuring += time.Since(began) }(time.Now())
	outs := [2]string{filepath.Join(p.sites[0].dir, "out"), filepath.Join(p.sites[1].dir, "out")}
	for round := range rounds {
		for _, side := range []int{round % 2, 1 - round%2} {
			if err := os.RemoveAll(outs[side]); err != nil {
				return none, err
			}
			got, err := entrants[side].run(p.sites[side], outs[side])
			if err != nil && side == 0 && round == 0 {
				err = fmt.Errorf("%w: %w", errNotThere, err)
			}
			if err != nil {
				return none, err
			}
			fmt.Printf("  %-34s %-9s %s\n", entrants[side].name, []string{p.labs[0].commit, "now"}[side], got)
			samples[side] = append(samples[side], got)
		}
		// Reading the outputs costs time, and one round shows that both sides do the same work.
		if input := p.labs[1].inputOf(entrants[1]); round == 0 && input != "" && samples[1][0].answer == nil {
			if err := sameAnswer(p.trials[1].judge, input, outs[0], outs[1]); err != nil {
				return none, err
			}
		}
	}
	return samples, nil
}

// logRatios returns for each round the logarithm of this checkout's figure over the other commit's.
func (c comparison) logRatios() []float64 {
	logs := make([]float64, len(c.now))
	for i := range logs {
		logs[i] = math.Log(c.now[i] / c.then[i])
	}
	return logs
}

// studentT holds the 97.5th percentile of Student's distribution for 1, 2, ... degrees of freedom.
var studentT = []float64{12.71, 4.30, 3.18, 2.78, 2.57, 2.45, 2.36, 2.31, 2.26, 2.23}

// ratioAndNoise returns the geometric mean of some ratios, and the factor by which its 95% confidence interval reaches either way.
func ratioAndNoise(logRatios []float64) (ratio, noise float64) {
	n, middle := len(logRatios), mean(logRatios)
	if n < 2 {
		return math.Exp(middle), math.Inf(1)
	}
	var squares float64
	for _, x := range logRatios {
		squares += (x - middle) * (x - middle)
	}
	t := studentT[min(n-1, len(studentT))-1]
	return math.Exp(middle), math.Exp(t * math.Sqrt(squares/float64(n*(n-1))))
}

func printComparisons(w io.Writer, commit string, all []comparison) error {
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	fmt.Fprintf(table, "Row\t%s\tNow\tRatio\tNoise\t\n", commit)
	line := func(name, then, now string, logRatios []float64) {
		ratio, noise := ratioAndNoise(logRatios)
		verdict := ""
		if ratio > noise {
			verdict = "WORSE"
		} else if ratio < 1/noise {
			verdict = "better"
		}
		fmt.Fprintf(table, "%s\t%s\t%s\t%.3f\t±%.1f%%\t%s\n", name, then, now, ratio, 100*(noise-1), verdict)
	}
	times := slices.DeleteFunc(slices.Clone(all), func(c comparison) bool { return c.measure.bytes || c.measure.count })
	for _, c := range all {
		shown := result{Bytes: c.measure.bytes, Count: c.measure.count, Mean: c.measure.mean}
		line(c.id, shown.figure(c.then), shown.figure(c.now), c.logRatios())
	}
	if len(times) > 0 {
		byRound := make([]float64, len(times[0].now))
		for _, c := range times {
			for round, x := range c.logRatios() {
				byRound[round] += x / float64(len(times))
			}
		}
		line(fmt.Sprintf("Geometric mean of %d times", len(times)), "", "", byRound)
	}
	fmt.Fprintln(table, "A ratio below 1 is a gain. Noise is the 95% confidence interval over the rounds.")
	return table.Flush()
}
