package align

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/whorl-mr/whorl"
)

// matrixFlag is the value of --matrix: the built-in matrix, or else a file.
type matrixFlag struct {
	Blosum62 bool
	File     whorl.File
}

func (f *matrixFlag) UnmarshalText(text []byte) error {
	*f = matrixFlag{File: whorl.File(text)}
	if strings.EqualFold(string(text), "blosum62") {
		*f = matrixFlag{Blosum62: true}
	}
	return nil
}

func (f matrixFlag) MarshalText() ([]byte, error) {
	if f.Blosum62 {
		return []byte("blosum62"), nil
	}
	return []byte(f.File), nil
}

// check refuses the flags that no input can make right.
func (f flags) check() error {
	m := blosum62 // its default gaps allow the most
	if f.comparesLetters() {
		m = nil
	}
	if m == nil && f.Matrix != (matrixFlag{}) {
		return errors.New("a matrix has its own scores, so give either --matrix, or --match and --mismatch")
	}
	if m != nil && f.GapOpen == nil {
		f.GapOpen = new(maxWeight) // the input decides the default, so check --gap-extend alone
	}
	_, err := f.scoring(m)
	return err
}

func (f flags) comparesLetters() bool { return f.Match != nil || f.Mismatch != nil }

// scoring completes the flags for a matrix, or for nil if letters are only compared.
func (f flags) scoring(m *matrix) (scoring, error) {
	s := scoring{match: valueOr(f.Match, 5), mismatch: valueOr(f.Mismatch, -4)}
	open, extend := 16, 4
	if m != nil {
		s = m.scoring()
		if m.forProteins() {
			open, extend = 12, 1 // BLAST's 11 and 1, which it adds up for the first letter
		}
	}
	s.open, s.extend = valueOr(f.GapOpen, open), valueOr(f.GapExtend, extend)
	switch {
	case s.match < 1 && m != nil:
		return s, errors.New("the matrix has no score above 0, so nothing can align; similar letters must score highest")
	case s.match < 1 || s.match > maxWeight:
		return s, fmt.Errorf("--match must be between 1 and %d", maxWeight)
	case s.mismatch > 0 || s.mismatch < -maxWeight:
		return s, fmt.Errorf("--mismatch is a score, and must be between -%d and 0", maxWeight)
	case s.open < 0 || s.open > maxWeight:
		return s, fmt.Errorf("--gap-open is a cost, and must be between 0 and %d", maxWeight)
	case s.extend > s.open && f.GapExtend == nil:
		return s, fmt.Errorf("--gap-open is below the default --gap-extend of %d, so give a lower --gap-extend too", s.extend)
	case s.extend < 0 || s.extend > s.open:
		return s, fmt.Errorf("--gap-extend is a cost, and must be between 0 and --gap-open, but it is %d", s.extend)
	}
	return s, nil
}

func valueOr(given *int, otherwise int) int {
	if given == nil {
		return otherwise
	}
	return *given
}

// maxMatrixFile is far above any matrix, and keeps a wrong file from being read whole.
const maxMatrixFile = 1 << 20

// chooseMatrix returns the matrix that the flags name or the sequences call for, or nil to compare letters.
func (f flags) chooseMatrix(m *whorl.Merge, all []sequence) (*matrix, error) {
	switch {
	case f.comparesLetters():
		return nil, nil
	case f.Matrix.Blosum62:
		return blosum62, nil
	case f.Matrix.File != "":
		return readMatrix(m.Task, f.Matrix.File)
	}
	kind, err := alphabetOfAll(all)
	if err != nil {
		return nil, whorl.Permanent(fmt.Errorf("%w: give --matrix blosum62 to score them as proteins, or --match 5 to score them as DNA or RNA", err))
	}
	if kind == nucleotides {
		return nil, nil
	}
	m.Notef("the sequences are proteins, so they are scored with BLOSUM62")
	return blosum62, nil
}

func readMatrix(t *whorl.Task, file whorl.File) (*matrix, error) {
	r, err := file.Open(t)
	if err != nil {
		return nil, err
	}
	defer r.Close()
	text, err := io.ReadAll(io.LimitReader(r, maxMatrixFile))
	if err != nil {
		return nil, err
	}
	m, err := parseMatrix(string(text))
	if err != nil {
		return nil, whorl.Permanent(fmt.Errorf("--matrix %s: %w", file, err))
	}
	return m, nil
}

type alphabet int

const (
	unclear alphabet = iota
	nucleotides
	aminoAcids
)

const (
	// The bases, with N for any, make up about a quarter of a protein.
	bases = "ACGTUN"
	// proteinOnly holds the amino acids that are no code for a base. They make up about a third of a protein.
	proteinOnly = "EFILPQ"
	// tellingLength is how many letters a sequence needs before its own alphabet counts.
	tellingLength = 20
)

// census counts letters, except X, which masks either alphabet.
type census struct{ all, bases, proteinOnly int }

func (c *census) add(letters []byte) {
	count := func(set string) (n int) {
		for _, letter := range []byte(set) {
			n += bytes.Count(letters, []byte{letter})
		}
		return n
	}
	c.all, c.bases, c.proteinOnly = c.all+len(letters)-count("X"), c.bases+count(bases), c.proteinOnly+count(proteinOnly)
}

func (c census) alphabet() alphabet {
	mostlyBases := 4*c.bases >= 3*c.all
	switch {
	case mostlyBases && 100*c.proteinOnly <= c.all:
		return nucleotides
	case !mostlyBases && 20*c.proteinOnly >= c.all:
		return aminoAcids
	}
	return unclear
}

// alphabetOfAll returns the alphabet that the sequences share, or else why it is in doubt.
func alphabetOfAll(all []sequence) (alphabet, error) {
	var whole census
	example := map[alphabet]string{}
	for _, s := range all {
		var own census
		own.add(s.Letters)
		whole.add(s.Letters)
		if own.all >= tellingLength {
			example[own.alphabet()] = s.ID
		}
	}
	dna, hasDNA := example[nucleotides]
	protein, hasProtein := example[aminoAcids]
	switch {
	case hasDNA && hasProtein:
		return unclear, fmt.Errorf("the sequences differ in kind, since %s looks like DNA or RNA and %s like a protein", dna, protein)
	case whole.alphabet() == unclear:
		return unclear, errors.New("the sequences' letters do not show whether they are proteins or nucleotides")
	}
	return whole.alphabet(), nil
}
