package align

import (
	_ "embed"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
)

const (
	// codes is how many entries a vector can look up at once. Code 0 stands for no letter.
	codes    = 32
	maxEntry = 127
)

// matrix is a substitution matrix: the score of each pair of letters.
type matrix struct {
	// Codes gives each letter's index in Scores, or 0 if the matrix lacks it.
	Codes  [256]byte
	Scores [codes][codes]int8
}

//go:embed blosum62.txt
var blosum62Text string

var blosum62, _ = parseMatrix(blosum62Text) // a test checks it

// parseMatrix reads NCBI's layout: comments that start with #, a line of letters, and a
// row for each letter. It also takes what a spreadsheet or a data frame saves as CSV.
func parseMatrix(text string) (*matrix, error) {
	m := &matrix{}
	var letters, rows []string
	for i, line := range strings.Split(lineEnds.Replace(strings.TrimPrefix(text, "\uFEFF")), "\n") {
		cells := strings.FieldsFunc(strings.ToUpper(line), func(r rune) bool { return strings.ContainsRune(" \t,;\"", r) })
		var err error
		switch {
		case len(cells) == 0 || strings.HasPrefix(cells[0], "#"):
		case letters == nil:
			letters, err = cells, m.setLetters(cells)
		case !slices.Contains(letters, cells[0]) || slices.Contains(rows, cells[0]):
			err = fmt.Errorf("each row must start with another of the columns' letters, and this one starts with %.20q", cells[0])
		case len(cells)-1 != len(letters):
			err = fmt.Errorf("there are %d scores for %d letters", len(cells)-1, len(letters))
		default:
			rows, err = append(rows, cells[0]), m.setRow(cells[0][0], cells[1:])
		}
		if err != nil {
			return nil, fmt.Errorf("line %d: %w", i+1, err)
		}
	}
	if len(rows) == 0 || len(rows) < len(letters) {
		return nil, fmt.Errorf("there are %d rows of scores for %d letters", len(rows), len(letters))
	}
	for i, a := range letters {
		for j, b := range letters {
			if ab, ba := m.Scores[i+1][j+1], m.Scores[j+1][i+1]; ab != ba {
				return nil, fmt.Errorf("the matrix must be symmetric, but %s with %s scores %d, and %[2]s with %[1]s scores %[4]d", a, b, ab, ba)
			}
		}
	}
	return m, nil
}

var lineEnds = strings.NewReplacer("\r\n", "\n", "\r", "\n")

func (m *matrix) setLetters(cells []string) error {
	for i, cell := range cells {
		if len(cell) != 1 || m.Codes[cell[0]] != 0 {
			return fmt.Errorf("the first line must list each letter once, but it has %.20q; start a comment with #", cell)
		}
		if i+1 == codes {
			return errors.New("a matrix may have at most 31 letters")
		}
		m.Codes[cell[0]] = byte(i + 1)
	}
	return nil
}

func (m *matrix) setRow(letter byte, cells []string) error {
	for j, cell := range cells {
		score, err := strconv.ParseFloat(cell, 64) // Biopython writes 4 as 4.0
		if err != nil || score != float64(int8(score)) || score < -maxEntry {
			return fmt.Errorf("a score is a whole number from -%d to %[1]d, not %.20q", maxEntry, cell)
		}
		m.Scores[m.Codes[letter]][j+1] = int8(score)
	}
	return nil
}

// scoring returns the matrix's scoring, still without the costs of gaps.
func (m *matrix) scoring() scoring {
	s := scoring{matrix: m}
	for _, row := range m.Scores {
		s.match, s.mismatch = max(s.match, int(slices.Max(row[:]))), min(s.mismatch, int(slices.Min(row[:])))
	}
	return s
}

// forProteins reports whether the matrix has the letters that only amino acids use.
func (m *matrix) forProteins() bool {
	return !strings.ContainsFunc(proteinOnly, func(letter rune) bool { return m.Codes[letter] == 0 })
}

// encode returns the sequences with codes in place of letters. A letter that the
// matrix lacks takes the row *, as in parasail, and others counts those.
func (m *matrix) encode(all []sequence) (encoded []sequence, others int, err error) {
	for _, s := range all {
		s.Letters = slices.Clone(s.Letters)
		for i, letter := range s.Letters {
			code := m.Codes[letter]
			if code == 0 {
				code = m.Codes['*']
				others++
			}
			if code == 0 {
				return nil, 0, fmt.Errorf("the sequence %s has the letter %q, and the matrix has no row for it, nor a row * for all other letters", s.ID, letter)
			}
			s.Letters[i] = code
		}
		encoded = append(encoded, s)
	}
	return encoded, others, nil
}
