// Package align owns the align job: the Smith-Waterman-Gotoh score of every
// pair of sequences in a FASTA input.
//
// The work grows as the square of the input, so any input that can be finished
// is small. The sequences are therefore a variable, and each task scores a run
// of consecutive pairs, which keeps the output in order with no shuffle.
package align

import (
	"errors"
	"fmt"
	"iter"

	"github.com/whorl-mr/whorl"
)

// Job is the align command.
var Job = whorl.NewJob("align", plan).Version("1").Help(
	"Score the best local alignment of every pair of sequences in a FASTA file.",
	`whorl align genes.fasta
whorl align reads.fa.gz --match 2 --mismatch -3 --gap-open 7 --gap-extend 2 -o scores`)

type flags struct {
	Match     int `default:"5" help:"Score of two equal letters."`
	Mismatch  int `default:"-4" help:"Score of two different letters."`
	GapOpen   int `default:"16" help:"Cost of a gap's first letter."`
	GapExtend int `default:"4" help:"Cost of each further letter of a gap."`
}

func (f flags) scoring() (scoring, error) {
	s := scoring{match: f.Match, mismatch: f.Mismatch, open: f.GapOpen, extend: f.GapExtend}
	switch {
	case s.match < 1 || s.match > maxWeight:
		return s, fmt.Errorf("--match must be between 1 and %d", maxWeight)
	case s.mismatch > 0 || s.mismatch < -maxWeight:
		return s, fmt.Errorf("--mismatch is a score, and must be between -%d and 0", maxWeight)
	case s.open < 0 || s.open > maxWeight:
		return s, fmt.Errorf("--gap-open is a cost, and must be between 0 and %d", maxWeight)
	case s.extend < 0 || s.extend > s.open:
		return s, errors.New("--gap-extend is a cost, and must be between 0 and --gap-open")
	}
	return s, nil
}

func plan(p *whorl.Plan, f flags) error {
	scores, err := f.scoring()
	if err != nil {
		return err
	}
	sequences := whorl.NewVar(p, "sequences", []sequence{})
	cuts := whorl.NewVar(p, "cuts", []position{})
	whorl.FoldRecords(p, "read", whorl.FASTA(p), read, library.add, func(m *whorl.Merge, all library) error {
		if err := all.check(); err != nil {
			return whorl.Permanent(err)
		}
		if all.Gaps > 0 {
			m.Notef("left out %d gap marks (- and .)", all.Gaps)
		}
		sequences.Set(m, all.Sequences)
		cuts.Set(m, cut(all.Sequences))
		return nil
	})
	blocks := whorl.Range(func(t *whorl.Task) int { return len(cuts.Get(t)) - 1 })
	rows := whorl.FromSplits(p, "align", blocks, func(t *whorl.Task, i int, emit func(scored)) error {
		return align(t, scores, sequences.Get(t), cuts.Get(t)[i], cuts.Get(t)[i+1], emit)
	})
	whorl.Write(p, rows, whorl.ColumnNames("a", "b", "score"))
	return nil
}

// scored is the ids of two sequences, and their score.
type (
	scored = whorl.Pair[ids, int64]
	ids    = whorl.Pair[string, string]
)

// The limits lie at about 10^16 cells and 10^12 lines of output.
const (
	maxLetters   = 1 << 28
	maxSequences = 1 << 20
)

type sequence struct {
	ID      string
	Letters []byte
}

// library is a run of the input's sequences. Past the limits it only counts them.
type library struct {
	Sequences            []sequence
	Count, Letters, Gaps int
}

func (l library) check() error {
	switch {
	case l.Count < 2:
		return fmt.Errorf("a pair needs two sequences, and the input holds %d", l.Count)
	case l.tooLarge():
		return fmt.Errorf("the input holds over %d sequences or %d letters, which is too much to align all pairs", maxSequences, maxLetters)
	}
	return nil
}

func (l library) tooLarge() bool { return l.Count > maxSequences || l.Letters > maxLetters }

func (l library) add(next library) library {
	l.Count, l.Letters, l.Gaps = l.Count+next.Count, l.Letters+next.Letters, l.Gaps+next.Gaps
	if l.Sequences = append(l.Sequences, next.Sequences...); l.tooLarge() {
		l.Sequences = nil
	}
	return l
}

func read(_ *whorl.Task, records iter.Seq[whorl.Sequence]) (library, error) {
	var all library
	for r := range records {
		letters := make([]byte, 0, len(r.Letters))
		for _, c := range []byte(r.Letters) {
			if 'a' <= c && c <= 'z' {
				c -= 'a' - 'A'
			}
			if c != '-' && c != '.' {
				letters = append(letters, c)
			}
		}
		all = all.add(library{[]sequence{{r.ID, letters}}, 1, len(letters), len(r.Letters) - len(letters)})
		if all.tooLarge() {
			return all, whorl.Permanent(all.check())
		}
	}
	return all, nil
}

// align emits the score of each pair from one position up to another.
func align(t *whorl.Task, scores scoring, all []sequence, from, to position, emit func(scored)) error {
	scorer := newScorer(kernels()[0], scores)
	var pairs []pair
	for at := from; at != to; {
		pairs = pairs[:0]
		for ahead := at; ahead != to && len(pairs) < maxPairs; ahead = ahead.next(len(all)) {
			pairs = append(pairs, newPair(all[ahead.I].Letters, all[ahead.J].Letters))
		}
		if err := scorer.scoreAll(t.Context(), pairs); err != nil {
			return err
		}
		for _, p := range pairs {
			emit(scored{Key: ids{Key: all[at.I].ID, Value: all[at.J].ID}, Value: p.score})
			at = at.next(len(all))
		}
		t.Progress(float64(at.rank(len(all))-from.rank(len(all))) / float64(to.rank(len(all))-from.rank(len(all))))
	}
	return nil
}
