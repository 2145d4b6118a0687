package main

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/zeebo/xxh3"
)

var errDisagree = errors.New("the answers disagree")

// answer sums up an output: text that must be equal, and numbers that must be within a relative tolerance.
type answer struct {
	text      string
	numbers   []float64
	tolerance float64
}

func (a answer) agrees(b answer) bool {
	return a.text == b.text && slices.EqualFunc(a.numbers, b.numbers, func(x, y float64) bool {
		return math.Abs(x-y) <= a.tolerance*max(math.Abs(x), 1)
	})
}

func (a answer) String() string { return fmt.Sprint(a.text, a.numbers[:min(len(a.numbers), 4)]) }

// referee compares each answer with the first for the same input.
type referee struct {
	judge func(input, out string) (answer, error)
	// judged spares the judge an output that it has seen, by input and digest.
	judged  map[[2]string]answer
	first   map[string]answer
	firstBy map[string]string
}

func newReferee(judge func(input, out string) (answer, error)) *referee {
	return &referee{judge, map[[2]string]answer{}, map[string]answer{}, map[string]string{}}
}

// check takes the given answer, or else that of the folder out. A command without input has none.
func (r *referee) check(name, input, out string, given *answer) error {
	if input == "" {
		return nil
	}
	if given == nil {
		found, err := r.read(input, out)
		if err != nil {
			return err
		}
		given = &found
	}
	first, ok := r.first[input]
	if !ok {
		r.first[input], r.firstBy[input] = *given, name
	} else if !first.agrees(*given) {
		return fmt.Errorf("%w: %v, but %s has %v", errDisagree, given, r.firstBy[input], first)
	}
	return nil
}

func (r *referee) read(input, out string) (answer, error) {
	sum, err := digest(out)
	if err != nil {
		return answer{}, err
	}
	key := [2]string{input, sum}
	if r.judge == nil {
		return answer{text: key[1]}, nil
	}
	if known, ok := r.judged[key]; ok {
		return known, nil
	}
	found, err := r.judge(input, out)
	if err == nil {
		r.judged[key] = found
	}
	return found, err
}

// sameAnswer checks that two outputs have the same bytes, or else that a judge finds them to agree.
func sameAnswer(judge func(input, out string) (answer, error), input, a, b string) error {
	sumA, errA := digest(a)
	sumB, errB := digest(b)
	if err := errors.Join(errA, errB); err != nil || sumA == sumB {
		return err
	}
	r := newReferee(judge)
	first, errA := r.read(input, a)
	second, errB := r.read(input, b)
	if err := errors.Join(errA, errB); err != nil || first.agrees(second) {
		return err
	}
	return fmt.Errorf("%w: %v and %v", errDisagree, first, second)
}

func digest(out string) (string, error) {
	hash := xxh3.New()
	err := copyParts(hash, out)
	return fmt.Sprintf("%x", hash.Sum(nil)), err
}

// copyParts writes a folder's part-* files to w, in order.
func copyParts(w io.Writer, out string) error {
	parts, err := filepath.Glob(filepath.Join(out, "part-*"))
	if len(parts) == 0 {
		return cmp.Or(err, errors.New("it wrote no result"))
	}
	for _, part := range parts {
		if err := copyFile(w, part); err != nil {
			return err
		}
	}
	return nil
}

func copyFile(w io.Writer, name string) error {
	f, err := os.Open(name)
	if err != nil {
		return err
	}
	defer f.Close()
	_, err = io.Copy(w, f)
	return err
}

// allNumbers judges an output of CSV or a JSON list by every number in it.
func allNumbers(tolerance float64) func(_, out string) (answer, error) {
	return func(_, out string) (answer, error) {
		var text strings.Builder
		if err := copyParts(&text, out); err != nil {
			return answer{}, err
		}
		a := answer{tolerance: tolerance}
		for field := range strings.FieldsFuncSeq(text.String(), func(r rune) bool { return strings.ContainsRune("[], \n", r) }) {
			x, err := strconv.ParseFloat(field, 64)
			if err != nil {
				return a, err
			}
			a.numbers = append(a.numbers, x)
		}
		return a, nil
	}
}

// pairScores judges alignments by each pair's score. Whorl writes "id id score" with
// tabs, and parasail "i,j,length,length,score,..."; the input's ids are i and j.
func pairScores(_, out string) (answer, error) {
	var text strings.Builder
	if err := copyParts(&text, out); err != nil {
		return answer{}, err
	}
	var lines []string
	for line := range strings.Lines(text.String()) {
		if cells := strings.Split(line, ","); len(cells) > 5 {
			line = cells[0] + "\t" + cells[1] + "\t" + cells[4] + "\n"
		}
		lines = append(lines, line)
	}
	slices.Sort(lines)
	return answer{text: fmt.Sprintf("%d pairs, digest %x", len(lines), xxh3.HashString(strings.Join(lines, "")))}, nil
}
