// Package align owns the align job: the Smith-Waterman-Gotoh score of every
// pair of sequences in a FASTA input.
//
// The work grows as the square of the input, so any input that can be finished
// is small. The sequences are therefore a variable, and each task scores a run
// of consecutive pairs, which keeps the output in order with no shuffle.
package align

import (
	"fmt"
	"iter"
	"strconv"
	"strings"

	"github.com/whorl-mr/whorl"
)

// Job is the align command.
var Job = whorl.NewJob("align", plan).Version("2").Help(
	"Score the best local alignment of every pair of sequences in a FASTA file.",
	`whorl align genes.fasta
whorl align proteins.fasta --distance | whorl mds -
whorl align reads.fa.gz --match 2 --mismatch -3 --gap-open 7 --gap-extend 2 -o scores`)

type flags struct {
	Distance  bool       `help:"Give each pair's distance, from 0 to 1, in place of its score."`
	Matrix    matrixFlag `placeholder:"blosum62|FILE" help:"Substitution matrix. Only BLOSUM62 is built in, and it is the default for proteins."`
	Match     *int       `placeholder:"N" help:"Score of two equal letters, with no matrix. For DNA and RNA the default is 5."`
	Mismatch  *int       `placeholder:"N" help:"Score of two different letters, with no matrix. For DNA and RNA the default is -4."`
	GapOpen   *int       `placeholder:"N" help:"Cost of a gap's first letter. By default 12 with a matrix for proteins, else 16."`
	GapExtend *int       `placeholder:"N" help:"Cost of each further letter of a gap. By default 1 with a matrix for proteins, else 4."`
}

// aligner holds what the first step finds, for the tasks that score pairs.
type aligner struct {
	flags
	sequences whorl.Var[[]sequence]
	matrix    whorl.Var[*matrix]
	cuts      whorl.Var[[]position]
}

func plan(p *whorl.Plan, f flags) error {
	if err := f.check(); err != nil {
		return err
	}
	a := aligner{f, whorl.NewVar(p, "sequences", []sequence{}), whorl.NewVar[*matrix](p, "matrix", nil), whorl.NewVar(p, "cuts", []position{})}
	whorl.FoldRecords(p, "read", whorl.FASTA(p), read, library.add, a.prepare)
	blocks := whorl.Range(func(t *whorl.Task) int { return len(a.cuts.Get(t)) - 1 })
	if !f.Distance {
		scores := eachPair(p, a, blocks, func(*whorl.Task) func(position, int64) int64 {
			return func(_ position, score int64) int64 { return score }
		})
		whorl.Write(p, scores, whorl.ColumnNames("a", "b", "score"))
		return nil
	}
	selfScores := whorl.NewVar(p, "self-scores", []int64{})
	whorl.Fold(p, "self-scores", blocks, a.selfScores,
		func(a, b []int64) []int64 { return append(a, b...) },
		func(m *whorl.Merge, scores []int64) error {
			selfScores.Set(m, scores)
			return nil
		})
	distances := eachPair(p, a, blocks, func(t *whorl.Task) func(position, int64) float64 {
		self := selfScores.Get(t)
		return func(at position, score int64) float64 {
			// A sequence that scores 0 with itself, such as an empty one, is like no other.
			return max(1-float64(score)/float64(max(min(self[at.I], self[at.J]), 1)), 0)
		}
	})
	if p.Format() == "" {
		whorl.WriteWith(p, distances, appendDistance)
	} else {
		whorl.Write(p, distances, whorl.ColumnNames("a", "b", "distance"))
	}
	return nil
}

// appendDistance writes a line with a decimal point even in 0 and 1. With no header, that is how mds tells distances from scores.
func appendDistance(buf []byte, row whorl.Pair[ids, float64]) []byte {
	digits := -1
	if row.Value == 0 || row.Value == 1 {
		digits = 1
	}
	buf = appendID(appendID(buf, row.Key.Key), row.Key.Value)
	return append(strconv.AppendFloat(buf, row.Value, 'f', digits, 64), '\n')
}

// appendID writes a cell and its tab. It quotes an id that a reader would take for a comment or for the start of a quoted cell.
func appendID(buf []byte, id string) []byte {
	if strings.HasPrefix(id, "#") || strings.HasPrefix(id, `"`) {
		id = `"` + strings.ReplaceAll(id, `"`, `""`) + `"`
	}
	return append(append(buf, id...), '\t')
}

// prepare chooses the scoring, and divides the pairs among tasks.
func (a aligner) prepare(m *whorl.Merge, input library) error {
	if err := input.check(); err != nil {
		return whorl.Permanent(err)
	}
	if input.Gaps > 0 {
		m.Notef("left out %d gap marks (- and .)", input.Gaps)
	}
	all := input.Sequences
	matrix, err := a.chooseMatrix(m, all)
	if err != nil {
		return err
	}
	if _, err := a.scoring(matrix); err != nil {
		return whorl.Permanent(err)
	}
	if matrix != nil {
		var others int
		if all, others, err = matrix.encode(all); err != nil {
			return whorl.Permanent(err)
		}
		if others > 0 {
			m.Notef("the matrix has no row for %d of the letters, so its row * scores them", others)
		}
	}
	a.sequences.Set(m, all)
	a.matrix.Set(m, matrix)
	a.cuts.Set(m, cut(all))
	return nil
}

// ids names the sequences of a pair.
type ids = whorl.Pair[string, string]

// eachPair returns a row for each pair. Each task calls value for the function that turns a score into the last column.
func eachPair[V any](p *whorl.Plan, a aligner, blocks whorl.Splits[int], value func(*whorl.Task) func(position, int64) V) whorl.Dataset[whorl.Pair[ids, V]] {
	return whorl.FromSplits(p, "align", blocks, func(t *whorl.Task, block int, emit func(whorl.Pair[ids, V])) error {
		all, value := a.sequences.Get(t), value(t)
		return a.scoreBlock(t, block, func(at position, score int64) {
			emit(whorl.Pair[ids, V]{Key: ids{Key: all[at.I].ID, Value: all[at.J].ID}, Value: value(at, score)})
		})
	})
}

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
		return fmt.Errorf("the input holds over %d sequences or %d letters, which is too much to align all pairs; divide it into smaller sets", maxSequences, maxLetters)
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

func (a aligner) newScorer(t *whorl.Task) *scorer {
	s, _ := a.scoring(a.matrix.Get(t)) // prepare has checked it
	return newScorer(kernels()[0], s)
}

// scoreBlock emits the score of each pair of a block.
func (a aligner) scoreBlock(t *whorl.Task, block int, emit func(position, int64)) error {
	scorer, all := a.newScorer(t), a.sequences.Get(t)
	from, to := a.cuts.Get(t)[block], a.cuts.Get(t)[block+1]
	var pairs []pair
	for at := from; at != to; {
		pairs = pairs[:0]
		for ahead := at; ahead != to && len(pairs) < maxPairs; ahead = ahead.next(len(all)) {
			pairs = append(pairs, scorer.newPair(all[ahead.I].Letters, all[ahead.J].Letters))
		}
		if err := scorer.scoreAll(t.Context(), pairs); err != nil {
			return err
		}
		for _, p := range pairs {
			emit(at, p.score)
			at = at.next(len(all))
		}
		t.Progress(float64(at.rank(len(all))-from.rank(len(all))) / float64(to.rank(len(all))-from.rank(len(all))))
	}
	return nil
}

// selfScores returns the score of each sequence with itself, for one task's share of the sequences.
func (a aligner) selfScores(t *whorl.Task, task int) (scores []int64, err error) {
	scorer, all := a.newScorer(t), a.sequences.Get(t)
	for _, s := range all[task*len(all)/t.Tasks() : (task+1)*len(all)/t.Tasks()] {
		self := []pair{{rows: s.Letters, columns: s.Letters, score: int64(len(s.Letters)) * int64(scorer.match)}}
		if scorer.matrix != nil { // a letter such as X scores below 0 with itself, so the best part must be searched for
			if err := scorer.scoreAll(t.Context(), self); err != nil {
				return nil, err
			}
		}
		scores = append(scores, self[0].score)
	}
	return scores, nil
}
