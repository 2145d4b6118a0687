package runtime

import (
	"context"
	"unicode/utf8"

	"github.com/whorl-mr/whorl/internal/span"
	"github.com/whorl-mr/whorl/runtime/ledger"
)

// Committed is what the commits hold of a stage that has not closed.
type Committed struct {
	Stage int
	Done  span.Set
	Stats ledger.Stats
	Work  []ledger.Work
}

// ReadCommitted reads a job's current stage for display. It needs none of the job's code, and writes nothing.
// It makes one request, and in a stage with levels one more for each subtree that is not complete.
func ReadCommitted(ctx context.Context, db *ledger.Ledger, job *ledger.Job) (*Committed, error) {
	s := &Stage{Runner: &Runner{Ledger: db, Program: &Program{Layout: job.Layout}}, Job: job}
	all := &Tally{}
	for groups := []group{{node: node{0, job.Tasks}}}; len(groups) > 0; groups = groups[1:] {
		t, err := s.read(ctx, groups[0])
		if err != nil {
			return nil, err
		}
		all.commits = append(all.commits, t.commits...)
		groups = append(groups, s.subgroups(groups[0], groups[0].set().Minus(t.Done))...)
	}
	c := &Committed{Stage: job.Stage, Work: all.work()}
	var done []span.Set
	for _, d := range all.cover() {
		done, c.Stats = append(done, d.set()), c.Stats.Plus(d.Stats)
	}
	c.Done = span.Union(done)
	return c, nil
}

// maxDescription bounds the characters of an input's name in the rows that every stage writes.
const maxDescription = 200

// Brief is Describe, cut short for a row that is written often.
func (s *Stage) Brief(task int) string {
	text := s.Describe(task)
	if extra := utf8.RuneCountInString(text) - maxDescription; extra > 0 {
		return "..." + string([]rune(text)[extra:])
	}
	return text
}
