package input

import (
	"bytes"
	"math"
	"math/rand/v2"
	"regexp"
	"slices"
)

const (
	// leastSampledSplits is how many splits a sample draws from, if the input has that many. With fewer, a sorted input would give a lopsided one.
	leastSampledSplits = 32
	// largeSplit is the size of a split that is never left out whole, since the sample's size would hang on that one draw.
	largeSplit = 128 << 20
)

// Sample chooses some of an input's records, each with the same chance. The zero value chooses all.
type Sample struct {
	Fraction float64
	Seed     uint64
	// HeaderLines, if set, says from a file's name and first block how many of its first lines to keep in any case.
	HeaderLines func(name, head string) int
}

// sampler draws the records of one split.
type sampler struct {
	rand   *rand.Rand
	chance float64
	// dropped counts the records that were not drawn.
	dropped int
	// begun says that a block of the split has been read.
	begun bool
	// inTable says that the file has a header, inCell that its lines so far end within a quoted cell, and keeps that their row was drawn.
	inTable, inCell, keeps bool
}

// beginSample reports whether the split is read at all. A sample of a large input takes
// evenly spaced splits, so that the others cost nothing, and then draws records from those.
func (r *Reader) beginSample(pieces []piece) bool {
	s := r.Sample
	if s.Fraction == 0 {
		return true
	}
	share := min(max(s.Fraction, leastSampledSplits/float64(r.Plan.Splits())), 1)
	if r.total > largeSplit || s.HeaderLines != nil && slices.ContainsFunc(pieces, func(p piece) bool { return p.start == 0 }) {
		share = 1
	}
	if !r.Check {
		r.sampler = &sampler{rand: rand.New(rand.NewPCG(s.Seed, uint64(r.Split)+1)), chance: s.Fraction / share}
	}
	at := float64(r.Split)*share + rand.New(rand.NewPCG(s.Seed, 0)).Float64()
	return share == 1 || math.Floor(at) != math.Floor(at+share)
}

// draw reports whether the next record is in the sample. All are in that of a nil sampler.
func (s *sampler) draw() bool {
	if s == nil || s.rand.Float64() < s.chance {
		return true
	}
	s.dropped++
	return false
}

// rows returns a function that passes each drawn row of a run to use.
func (s *sampler) rows(use func(from, to int) error) func(from, to int) error {
	return func(from, to int) (err error) {
		for row := from; row < to && err == nil; row++ {
			if s.draw() {
				err = use(row, row+1)
			}
		}
		return err
	}
}

var opensCell = regexp.MustCompile(`(^|[,\t;|])"`)

// sampleLines returns the drawn lines of a block. In a file with a header, the lines of a quoted cell go with their row.
func (r *Reader) sampleLines(block []byte, startsFile bool) (drawn []byte) {
	s, header := r.sampler, 0
	if (startsFile || !s.begun) && r.Sample.HeaderLines != nil {
		lines := r.Sample.HeaderLines(r.Files[r.file].Name, view(block))
		s.begun, s.inTable, s.inCell = true, lines > 0, false
		if startsFile {
			header = lines
		}
	}
	for line := range bytes.Lines(block) {
		if !s.inCell {
			s.keeps = header > 0 || s.draw()
		}
		if s.keeps {
			drawn = append(drawn, line...)
		}
		if s.inTable && bytes.Count(line, []byte(`"`))%2 == 1 {
			s.inCell = !s.inCell && opensCell.Match(line)
		}
		header--
	}
	return drawn
}
