package input

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"sync"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/whorl-mr/whorl/internal/table"
)

// Fault is a record that cannot be read.
type Fault struct {
	File int
	// Offset is the record's, in the decoded text; in Parquet and NumPy it is the row, from 0.
	Offset int64
	// Column counts from 1, and is 0 if the whole record is at fault.
	Column int
	Why    string
	// Missing says that a number is missing, and not wrong.
	Missing bool
	// MayBeData says that the row only seems to hold units, totals or a footnote.
	MayBeData bool
}

// maxFaults is how many skipped rows are listed.
const maxFaults = 20

// AppendFaults gathers faults in order, up to the number that is listed.
func AppendFaults(faults []Fault, more ...Fault) []Fault {
	return append(faults, more[:min(len(more), maxFaults-len(faults))]...)
}

func (r *Reader) fault(column int, why string) Fault {
	return Fault{File: r.file, Offset: r.base + int64(r.at), Column: column, Why: why}
}

// fail returns a permanent error about the record in hand.
func (r *Reader) fail(ctx context.Context, column int, why string) error {
	r.inside = false
	return badInput{errors.New(r.explain(ctx, []Fault{r.fault(column, why)})[0])}
}

var (
	errBadRow = errors.New("a bad row")
	errProbed = errors.New("the probe has seen enough")
)

// badRow notes a fault of the row in hand, and stops the reading unless such rows are to be skipped.
func (r *Reader) badRow(f Fault) error {
	r.Rows++
	r.Skipped++
	f.File, f.Offset = r.file, r.base+int64(r.at)
	r.Faults = AppendFaults(r.Faults, f)
	if r.Plan.SkipBadRows || r.probing {
		return nil
	}
	r.inside = false
	return errBadRow
}

const (
	// probeBytes is how much of the input's start a task that meets a bad row searches for an earlier one.
	probeBytes = 256 << 20
	// probeRows is how many rows show whether most are bad.
	probeRows = 1000
)

func (r *Reader) probeDone() error {
	if r.probing && r.Skipped > 0 && r.Rows >= probeRows {
		return errProbed
	}
	return nil
}

// readTable reads each piece of the split with a view. If that meets a bad row,
// it reports the input's first, so that the message does not depend on which task failed first.
func (r *Reader) readTable(ctx context.Context, view func(*Reader, piece) error) error {
	err := r.eachPiece(ctx, func(p piece) error { return view(r, p) })
	if r.Skipped == 0 || r.Plan.SkipBadRows {
		return err
	}
	var searched int64
	for split := 0; ; split++ {
		if searched > probeBytes {
			split = r.Split
		}
		probe := &Reader{Input: r.Input, Plan: r.Plan, Split: split, Borrow: true, Check: true, probing: true}
		err := probe.eachPiece(ctx, func(p piece) error { return view(probe, p) })
		searched += probe.total
		if probe.Skipped > 0 {
			return badInput{errors.New(r.explain(ctx, probe.Faults[:1])[0] + probe.advice())}
		} else if err != nil {
			return err
		} else if split == r.Split {
			return badInput{errors.New(r.explain(ctx, r.Faults)[0])}
		}
	}
}

// advice names the flags that get past a probe's first fault, if the job has any.
func (r *Reader) advice() (text string) {
	if r.Faults[0].Missing && r.Plan.MissingAdvice != "" {
		text = "; " + r.Plan.MissingAdvice
	}
	switch {
	case !r.Plan.HasFlags, strings.HasSuffix(r.Faults[0].Why, table.MarkAdvice):
	case 2*r.Skipped <= r.Rows:
		text += "; --skip-bad-rows leaves such rows out"
	case r.Plan.Numbers && r.Faults[0].Column > 0:
		text += "; most rows are bad, so correct the column or leave it out with --exclude"
	}
	if r.Faults[0].MayBeData && r.Plan.HasFlags {
		text += "; --all-rows reads them as data"
	}
	if text == "" && !strings.Contains(r.Faults[0].Why, "; ") { // which would be its own advice
		return "; correct the file"
	}
	return text
}

// memoryError says that a task needs a worker with more memory.
type memoryError struct {
	badInput
	size int64
}

func (e memoryError) NeedsMemory() int64 { return e.size }
func (e memoryError) Unwrap() error      { return e.badInput }

func needsMemory(what string, size, budget int64, advice string) error {
	err := fmt.Errorf("%s needs about %s, but the memory budget is %s; %s", what, humanize.IBytes(uint64(max(size, 0))), humanize.IBytes(uint64(budget)), advice)
	return memoryError{badInput{err}, max(size, budget+1)}
}

// Locate adds the file and line of the record in hand to an error or panic
// that ended the reading. The lines are counted only if the text is asked for.
func (r *Reader) Locate(ctx context.Context, err error) error {
	if err == nil || !r.inside || ctx.Err() != nil {
		return err
	}
	why := ""
	if r.coarse {
		why = "in the block that starts here: "
	}
	fault := r.fault(0, why)
	return recordError{err, sync.OnceValue(func() string {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Minute)
		defer cancel()
		return r.explain(ctx, []Fault{fault})[0]
	})}
}

type recordError struct {
	err   error
	place func() string
}

func (e recordError) Error() string { return e.place() + e.err.Error() }
func (e recordError) Unwrap() error { return e.err }

// wholeFile is the offset of a record that is all of its file.
const wholeFile = -1

// explain words faults, which are in input order, reading each file once to count its lines.
func (r *Reader) explain(ctx context.Context, faults []Fault) []string {
	texts := make([]string, len(faults))
	var text *stream
	var lines lineCounter
	var err error
	for i, f := range faults {
		place, source := r.Files[f.File].Name, r.Plan.Sources[f.File]
		if r.Plan.Layouts != nil && r.Plan.Layouts[source.Layout].Format >= Parquet {
			place += fmt.Sprintf(", row %d", f.Offset+1)
		} else if f.Offset != wholeFile {
			if i == 0 || faults[i-1].File != f.File {
				lines = lineCounter{}
				if text, err = openText(ctx, r.Input, r.Files[f.File], f.Offset+peekSize); err == nil {
					defer text.Close()
				}
			}
			if err == nil {
				_, err = io.CopyN(&lines, text, f.Offset-lines.bytes)
			}
			if err == nil {
				place += fmt.Sprintf(", line %d", lines.breaks+1)
			} else {
				place += fmt.Sprintf(", byte %d", f.Offset)
			}
		}
		if f.Column > 0 {
			place += fmt.Sprintf(", column %d", f.Column)
			if name := r.Plan.Layouts[source.Layout].Names[f.Column-1]; name != "" {
				place += " (" + printable(name) + ")"
			}
		}
		texts[i] = place + ": " + f.Why
	}
	return texts
}

// ListSkipped words a note on the rows that were skipped, given the first few.
// It fails if they are most of the rows, since the table was then probably misread.
func (r *Reader) ListSkipped(ctx context.Context, count, rows int, faults []Fault) (string, error) {
	if count == 0 {
		return "", nil
	}
	lines := r.explain(ctx, faults)
	if 2*count > rows {
		return "", badf("--skip-bad-rows would leave out %d of %d rows, which is most of the table, so correct them or how they are read. The first is %s", count, rows, lines[0])
	}
	if count > len(faults) {
		lines = append(lines, fmt.Sprintf("and %d more", count-len(faults)))
	}
	return "skipped " + plural(count, "bad row") + ":\n  " + strings.Join(lines, "\n  "), nil
}

// lineCounter counts the line breaks in what is written to it.
type lineCounter struct{ bytes, breaks int64 }

func (c *lineCounter) Write(text []byte) (int, error) {
	c.bytes, c.breaks = c.bytes+int64(len(text)), c.breaks+int64(bytes.Count(text, []byte("\n")))
	return len(text), nil
}
