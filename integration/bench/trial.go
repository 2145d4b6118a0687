package main

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
)

// entrant is a program with its arguments.
type entrant struct {
	name string
	// args is the command. The lab makes the programs and inputs that it names.
	args []string
	// run runs it once. The folder out does not exist yet, and is for its part-* files.
	run func(s *site, out string) (sample, error)
	// once is for what is too slow to run in every round.
	once bool
	// order sorts the entrants of a round.
	order int
}

// sample is what one run measured, in seconds and bytes.
type sample struct {
	seconds, cpu, rss, stored float64
	// iteration is the median of the later half of the iterations, and laps holds all of Whorl's.
	iteration float64
	laps      []float64
	// shared holds those of the later half in which both workers on Azurite took part.
	shared []float64
	// counts holds the figures that only one kind of entrant has, by name.
	counts map[string]float64
	// inertia is set where the entrants of k-means choose their own starts.
	inertia float64
	// versions names the peer's software, and note anything else that a reader should know.
	versions, note string
	// answer is set by a peer that sums up its own output.
	answer *answer
}

// measure picks a figure from a sample.
type measure struct {
	// The figure is in seconds, unless it is in bytes or is a count.
	bytes, count bool
	// mean sums up the rounds by their mean, and not by their median.
	mean bool
	of   func(sample) float64
}

var (
	wholeCommand = measure{of: func(s sample) float64 { return s.seconds }}
	iteration    = measure{of: func(s sample) float64 { return s.iteration }}
	peakMemory   = measure{bytes: true, of: func(s sample) float64 { return s.rss }}
	storedBytes  = measure{bytes: true, of: func(s sample) float64 { return s.stored }}
)

// row compares one figure of Whorl's with the lowest of its peers', or with a limit.
type row struct {
	id, work string
	measure  measure
	whorl    *entrant
	peers    []*entrant
	// target is the least ratio of the other figure to Whorl's; 0 is none.
	target float64
	// limit, if set, gives the other figure from a sample of the first peer, or else of Whorl.
	limit   func(sample) float64
	against string
}

// within makes the row one that Whorl meets by staying under a limit.
func (r row) within(against string, limit func(sample) float64) row {
	r.against, r.limit, r.target = against, limit, 1
	return r
}

func fixed(limit float64) func(sample) float64 { return func(sample) float64 { return limit } }

// trial is some rows whose entrants take turns. Those that read the same input must give the same answer.
type trial struct {
	name string
	rows []row
	// judge sums up the output in a folder. Without one, the outputs must be the same bytes.
	judge func(input, out string) (answer, error)
}

func (t trial) entrants() (all []*entrant) {
	for _, r := range t.rows {
		for _, e := range append([]*entrant{r.whorl}, r.peers...) {
			if !slices.Contains(all, e) {
				all = append(all, e)
			}
		}
	}
	slices.SortStableFunc(all, func(a, b *entrant) int { return a.order - b.order })
	return all
}

// run returns the rows whose entrants all ran and agreed, and an error for each that did not.
func (t trial) run(l *lab, rounds int) ([]result, error) {
	entrants := t.entrants()
	if err := l.prepare(entrants); err != nil {
		return nil, fmt.Errorf("%s: %w", t.name, err)
	}
	s, err := newSite(l)
	if err != nil {
		return nil, err
	}
	defer s.close()
	fmt.Println(t.name)
	answers := newReferee(t.judge)
	samples, failed := map[*entrant][]sample{}, map[*entrant]bool{}
	var failures []error
	for round := range rounds {
		for _, e := range entrants {
			if failed[e] || e.once && round > 0 {
				continue
			}
			out := filepath.Join(s.dir, "out")
			got, err := e.run(s, out)
			if err == nil {
				err = answers.check(e.name, l.inputOf(e), out, got.answer)
			}
			if err = cmp.Or(err, os.RemoveAll(out)); l.ctx.Err() != nil {
				return nil, nil
			}
			if err != nil {
				fmt.Printf("  %-44s FAILED: %v\n", e.name, err)
				failed[e], failures = true, append(failures, fmt.Errorf("%s, %s: %w", t.name, e.name, err))
				if errors.Is(err, errDisagree) { // either of the two may be the wrong one
					return nil, errors.Join(failures...)
				}
				continue
			}
			fmt.Printf("  %-44s %s\n", e.name, got)
			samples[e] = append(samples[e], got)
		}
	}
	var results []result
	for _, r := range t.rows {
		if !failed[r.whorl] && !slices.ContainsFunc(r.peers, func(e *entrant) bool { return failed[e] }) {
			scored := r.score(samples)
			scored.Machine, scored.Commit, scored.Date = l.machine(), l.commit, time.Now().Format(time.DateOnly)
			results = append(results, scored)
		}
	}
	return results, errors.Join(failures...)
}

func (s sample) String() string {
	text := fmt.Sprintf("%9s", secondsText(s.seconds))
	if s.cpu > 0 {
		text += "  CPU " + secondsText(s.cpu)
	}
	text += "  peak " + humanize.Bytes(uint64(s.rss))
	if s.iteration > 0 {
		text += "  iteration " + secondsText(s.iteration)
	}
	return strings.TrimRight(text+"  "+s.note, " ")
}

func (r row) score(samples map[*entrant][]sample) result {
	scored := result{
		ID: r.id, Work: r.work, Against: r.against, Target: r.target,
		Bytes: r.measure.bytes, Count: r.measure.count, Mean: r.measure.mean,
		Whorl: figures(samples[r.whorl], r.measure.of),
	}
	if r.limit != nil {
		scored.Other = figures(samples[append(slices.Clip(r.peers), r.whorl)[0]], r.limit)
		return scored
	}
	best := slices.MinFunc(r.peers, func(a, b *entrant) int {
		return cmp.Compare(median(figures(samples[a], r.measure.of)), median(figures(samples[b], r.measure.of)))
	})
	scored.Against, scored.Other, scored.Versions = best.name, figures(samples[best], r.measure.of), samples[best][0].versions
	return scored
}

func figures(samples []sample, of func(sample) float64) (values []float64) {
	for _, s := range samples {
		values = append(values, of(s))
	}
	return values
}

func mean(values []float64) float64 { return total(values) / float64(len(values)) }

func median(values []float64) float64 {
	if len(values) == 0 {
		return 0
	}
	sorted := slices.Sorted(slices.Values(values))
	return (sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]) / 2
}

// laterHalf leaves out the first iteration, which has no lap in a peer's marks, and the earlier half of the rest.
func laterHalf[T any](laps []T) []T { return laps[min(len(laps), 1+(len(laps)-1)/2):] }
