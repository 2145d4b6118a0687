package input

import (
	"context"
	"fmt"
	"io"
	"math"
	"strings"

	"github.com/whorl-mr/whorl/internal/table"
)

const (
	// blockSize is how much text is read at a time; it stays in a core's cache.
	blockSize = 256 << 10
	// padding follows every block, so that a word can be loaded at any of its bytes.
	padding = table.Padding
	// overrun is how far past its split a task expects its last record to reach.
	overrun = 4 << 10
	// maxRecord bounds a line, or a FASTA record.
	maxRecord = 128 << 20
	// bufferBytes is what a reader of ordinary text holds.
	bufferBytes = 8 * blockSize
)

// Reader reads one split, once.
type Reader struct {
	Input
	Plan  *Plan
	Split int
	// Borrow says that no record is used once emit has returned, so that its memory can be reused.
	Borrow bool
	// ReuseRows says the same of a row's slice, but not of its cells.
	ReuseRows bool
	// Progress, if set, is told the fraction done, and Enter each piece in turn.
	Progress func(float64)
	Enter    func(Place)

	Sample  Sample
	sampler *sampler

	// Check makes a table's readers only count rows and note faults.
	Check bool

	// Rows counts the records (of text, the lines), Skipped the bad ones among them, and Faults holds the first few.
	Rows, Skipped int
	Faults        []Fault
	// Blank counts the rows of bare separators that were left out, which may have been rows of nulls.
	Blank int
	// probing goes on past a bad row, to see how many follow.
	probing bool

	// The record in hand is at base+at in file: a byte offset, or in a binary file a row.
	file   int
	base   int64
	at     int
	inside bool // a record is in hand
	coarse bool // it is a block of lines
	// done of total estimated bytes came before this piece, and passed of the piece before base.
	done, total, passed int64
	// stored counts the files' bytes in the pieces that were begun.
	stored int64
}

// Volume returns the records that have been read, and the bytes that hold them in the files.
func (r *Reader) Volume() (records, bytes int64) {
	if r.sampler != nil {
		return int64(r.Rows - r.sampler.dropped), r.stored
	}
	return int64(r.Rows), r.stored
}

// Place is the part of a file that is being read.
type Place struct {
	Name          string
	Start, Length int64
}

// framer finds the ends of records in text that starts at one. It returns the
// first end at or past limit, else the last end, else 0. At eof the text ends in a line break.
type framer func(text string, limit int, eof bool) (int, *framingError)

// framingError says why the record at an offset in a block has no proper end.
type framingError struct {
	at  int
	why string
}

func frameLines(text string, limit int, _ bool) (int, *framingError) {
	if limit <= len(text) {
		if i := strings.IndexByte(text[limit-1:], '\n'); i >= 0 {
			return limit + i, nil
		}
	}
	return strings.LastIndexByte(text, '\n') + 1, nil
}

// eachPiece calls read for each file's part of the split.
func (r *Reader) eachPiece(ctx context.Context, read func(piece) error) error {
	r.total, _ = r.Plan.Estimate(r.Files, r.Split)
	pieces := r.Plan.pieces(r.Files, r.Split)
	if !r.beginSample(pieces) {
		return nil
	}
	for i := range pieces {
		if i%aheadWidth == 0 {
			clear(pieces[max(i-aheadWidth, 0):i]) // frees their content
			r.prefetch(ctx, pieces[i:min(i+aheadWidth, len(pieces))])
		}
		p := pieces[i]
		r.stored += p.end - p.start
		r.file, r.base, r.at, r.passed = p.file, p.start, 0, 0
		if r.Enter != nil {
			r.Enter(Place{r.Files[p.file].Name, p.start, p.end - p.start})
		}
		if err := read(p); err != nil {
			return err
		}
		r.inside = false
		r.done += scale(r.Plan.Sources[p.file].Length, p.end-p.start, r.Files[p.file].Size)
	}
	return nil
}

// fraction estimates how much of the split lies before the record in hand.
func (r *Reader) fraction() float64 {
	return float64(r.done+r.passed+int64(r.at)) / float64(max(r.total, 1))
}

// advance says that records are in hand, so many bytes into the piece.
func (r *Reader) advance(passed int64) {
	r.passed, r.inside = passed, true
	if r.Progress != nil {
		r.Progress(min(r.fraction(), 1))
	}
}

// scan says how blocks reads a piece.
type scan struct {
	frame framer
	// from is where framing starts; records that start before the piece are passed over.
	from int64
	// reuse lets each block overwrite the last.
	reuse bool
	// foot, if set, is shown the file's end before any record in its last footSize bytes is passed on.
	foot func(text string, offset int64)
}

// blocks passes on the records that start in a piece, in padded blocks that end in a line break.
func (r *Reader) blocks(ctx context.Context, p piece, sc scan, use func(block []byte) error) error {
	f, source := r.fileOf(p), r.Plan.Sources[p.file]
	b := blockReader{scan: sc, pos: max(sc.from, source.Start), start: max(p.start, source.Start), end: p.end, longest: r.longestRecord()}
	passed := func() int64 { return r.base - p.start }
	if source.Plain {
		raw := &rangeReader{ctx: ctx, store: r.Store, file: f, next: p.end - b.pos + overrun}
		raw.pos.Store(b.pos)
		defer raw.Close()
		b.src = raw
	} else {
		s, err := openText(ctx, r.Input, f, -1)
		if err != nil {
			return err
		}
		defer s.Close()
		if _, err := s.Discard(int(b.pos)); err != nil && !ended(err) {
			return err
		}
		b.src = s
		if s.recoded {
			b.end = math.MaxInt64 / 2
			if source.Length == f.Size { // the planner did not look inside
				passed = s.raw.pos.Load
			}
		}
	}
	if source.End > 0 {
		b.end = min(b.end, source.End)
	}
	for {
		r.inside, r.at = false, 0
		block, err := b.next(ctx, r)
		if err != nil || block == nil {
			return err
		}
		r.advance(passed())
		if err := use(block); err != nil {
			return err
		}
	}
}

// recordCopies is how many times a record's size may be in use at once: tasks
// run side by side, a buffer doubles as it grows, and the job copies the record.
const recordCopies = 8

// longestRecord returns the size of the longest record that may be read within the budget.
func (in Input) longestRecord() int {
	if in.Budget == 0 {
		return maxRecord
	}
	return int(min(max(in.Budget/recordCopies, 4*blockSize), maxRecord))
}

func (r *Reader) tooLong(ctx context.Context) error {
	longest := r.longestRecord()
	err := r.fail(ctx, 0, fmt.Sprintf("the record is longer than the limit of %d MiB", longest>>20))
	if longest < maxRecord {
		return memoryError{badInput{fmt.Errorf("%w, which is an eighth of the memory budget; raise --memory", err)}, max(2*r.Budget, 8<<20)}
	}
	return fmt.Errorf("%w; check that the file has its line breaks", err)
}

type blockReader struct {
	scan
	src             io.Reader
	longest         int
	pos, start, end int64  // pos is the offset of rest
	buf, rest       []byte // rest is read but not passed on
	eof             bool
}

// next returns a block, or none at the end, and makes its offset the reader's base.
func (b *blockReader) next(ctx context.Context, r *Reader) ([]byte, error) {
	for max(b.pos, b.start) < b.end && (len(b.rest) > 0 || !b.eof) {
		at, goal := b.pos, b.end
		if at < b.start {
			goal = b.start
		}
		text := view(b.rest)
		r.base = at
		if b.foot != nil && b.eof && at >= b.start {
			b.foot(text, at)
			b.foot = nil
		} else if b.foot != nil && !b.eof {
			text = text[:max(len(text)-footSize, 0)]
		}
		n, fault := b.frame(text, int(min(goal-at, math.MaxInt32)), b.eof)
		switch {
		case fault != nil:
			r.at = fault.at
			return nil, r.fail(ctx, 0, fault.why)
		case n > 0:
			block := b.rest[:n]
			b.rest, b.pos = b.rest[n:], at+int64(n)
			if at >= b.start {
				return block, nil
			}
		case at < b.start && at+int64(len(b.rest)) > b.end: // no record starts here
			return nil, nil
		case len(b.rest) > b.longest:
			return nil, r.tooLong(ctx)
		default:
			if err := b.read(); err != nil {
				return nil, err
			}
		}
	}
	return nil, nil
}

func (b *blockReader) read() error {
	size := int(min(b.end-b.pos+overrun, blockSize))
	size = min(max(size, 2*len(b.rest)), b.longest+1)
	if size == blockSize {
		size -= 1 + padding // fills whole pages
	}
	if !b.reuse || len(b.buf) < size+1+padding {
		b.buf = make([]byte, size+1+padding)
	}
	kept := copy(b.buf, b.rest)
	n, err := fill(b.src, b.buf[kept:size])
	b.rest, b.eof = b.buf[:kept+n], ended(err)
	if b.pos == 0 && b.start == 0 && hasPrefix(view(b.rest), bom) {
		b.rest, b.pos = b.rest[len(bom):], int64(len(bom))
		b.end = max(b.end, b.pos+1) // the first line still belongs to the first split
	}
	if !b.eof {
		return err
	}
	if len(b.rest) > 0 && b.rest[len(b.rest)-1] != '\n' {
		b.rest = append(b.rest, '\n')
	}
	return nil
}
