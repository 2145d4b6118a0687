// Package stream owns the stream job, which runs shell commands as mapper,
// combiner and reducer under the contract of Hadoop Streaming.
package stream

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"iter"
	"path/filepath"
	"strings"

	"github.com/whorl-mr/whorl"
)

// Job is the stream command.
var Job = whorl.NewJob("stream", plan).Version("1").RunsCommands().Help(
	"Run commands as mapper and reducer, as Hadoop Streaming does.",
	`whorl stream logs/ --mapper 'grep -o "status=[0-9]*" || true' --reducer 'uniq -c'
whorl stream books/ --mapper map.py --combiner sum.py --reducer sum.py --file map.py --file sum.py --reducers 8 -o counts
whorl stream queries.txt --mapper 'grep -F -f - reference.txt || true' --file reference.txt`)

type flags struct {
	Mapper   string       `required:"" placeholder:"CMD" help:"Shell command that reads the input's lines."`
	Combiner string       `placeholder:"CMD" help:"Shell command that may shorten sorted runs of the mapper's lines."`
	Reducer  string       `placeholder:"CMD" help:"Shell command that reads the mappers' lines, sorted by the text before the first tab. One runs, unless --reducers says more."`
	File     []whorl.File `sep:"none" placeholder:"PATH" help:"File to put in the commands' working folder. Repeat it for more."`
	Env      []string     `sep:"none" placeholder:"NAME=VALUE" help:"Environment variable for the commands. Repeat it for more."`
	whorl.TextFlags
}

func (f flags) check() error {
	if strings.TrimSpace(f.Mapper) == "" {
		return errors.New("--mapper needs a command")
	}
	if f.Combiner != "" && f.Reducer == "" {
		return errors.New("--combiner needs a --reducer")
	}
	for _, v := range f.Env {
		if strings.IndexByte(v, '=') < 1 {
			return fmt.Errorf("--env takes NAME=VALUE, not %q", v)
		}
	}
	named := map[string]whorl.File{}
	for _, file := range f.File {
		name := filepath.Base(string(file))
		if other, ok := named[name]; ok && other != file {
			return fmt.Errorf("--file %s and --file %s would have the same name in the working folder", other, file)
		}
		named[name] = file
	}
	return nil
}

// record is a line, less its end, cut before its first tab.
type record = whorl.Pair[string, string]

func plan(p *whorl.Plan, f flags) error {
	if err := f.check(); err != nil {
		return err
	}
	input := whorl.Text(p, f.TextFlags)
	var output whorl.Dataset[[]byte]
	if f.Reducer == "" {
		output = whorl.MapSplit(p, "map", input, func(t *whorl.Task, blocks iter.Seq[string], emit func([]byte)) error {
			return f.run(t, mapper, f.Mapper, blocks, toBlocks(emit))
		})
	} else {
		mapped := whorl.MapSplit(p, "map", input, func(t *whorl.Task, blocks iter.Seq[string], emit func(record)) error {
			return f.run(t, mapper, f.Mapper, blocks, toRecords(func(key, rest string) { emit(record{Key: key, Value: rest}) }))
		})
		// Scripts written for Hadoop count on its default of one reducer, for totals and top tens.
		options := []whorl.ShuffleOption{whorl.HashPartition(), whorl.DefaultReducers(1)}
		if f.Combiner != "" {
			options = append(options, whorl.RunCombiner(func(t *whorl.Task, sorted iter.Seq2[string, string], emit func(string, string)) error {
				return f.run(t, combiner, f.Combiner, toLines(sorted), toRecords(emit))
			}))
		}
		sorted := whorl.Shuffle(p, "shuffle", mapped, options...)
		output = whorl.MapSplit(p, "reduce", sorted, func(t *whorl.Task, records iter.Seq[record], emit func([]byte)) error {
			return f.run(t, reducer, f.Reducer, toLines(func(yield func(string, string) bool) {
				records(func(r record) bool { return yield(r.Key, r.Value) })
			}), toBlocks(emit))
		})
	}
	whorl.WriteWith(p, output, func(buf, block []byte) []byte { return append(buf, block...) })
	return nil
}

// run gives blocks of lines to a command, which starts only if there are any. A mapper starts again for each file.
func (f flags) run(t *whorl.Task, role, text string, blocks iter.Seq[string], drain func(io.Reader) error) error {
	file := func() string { return "" }
	if role == mapper {
		file = t.InputFile
	}
	next, stop := iter.Pull(blocks)
	defer stop()
	for block, more := next(); more; {
		c, err := f.command(t, role, text)
		if err != nil {
			return err
		}
		current := file()
		input := func(yield func(string) bool) {
			for more && file() == current && yield(block) {
				block, more = next()
			}
		}
		if err := c.run(t.Context(), input, drain); err != nil || role != mapper {
			return err
		}
		for range input { //nolint:revive // skips what the mapper left unread
		}
	}
	return nil
}

// toLines joins records into blocks of lines.
func toLines(sorted iter.Seq2[string, string]) iter.Seq[string] {
	return func(yield func(string) bool) {
		var lines []byte
		for key, rest := range sorted {
			if lines = append(append(append(lines, key...), rest...), '\n'); len(lines) >= blockSize {
				if !yield(string(lines)) {
					return
				}
				lines = lines[:0]
			}
		}
		if len(lines) > 0 {
			yield(string(lines))
		}
	}
}

const (
	// blockSize is what a pipe holds.
	blockSize = 64 << 10
	// maxLine bounds a line that has to be sorted.
	maxLine = 128 << 20
)

// toBlocks passes a command's output on as it is, and ends its last line.
func toBlocks(emit func([]byte)) func(io.Reader) error {
	return func(r io.Reader) error {
		block, last := make([]byte, blockSize), byte('\n')
		for {
			n, err := r.Read(block)
			if n > 0 {
				last = block[n-1]
				emit(block[:n])
			}
			if errors.Is(err, io.EOF) {
				break
			} else if err != nil {
				return err
			}
		}
		if last != '\n' {
			emit([]byte{'\n'})
		}
		return nil
	}
}

// toRecords cuts a command's output into records.
func toRecords(emit func(key, rest string)) func(io.Reader) error {
	return func(r io.Reader) error {
		blocks := bufio.NewScanner(r)
		blocks.Buffer(make([]byte, blockSize), maxLine)
		searched := 0
		blocks.Split(func(data []byte, atEOF bool) (int, []byte, error) {
			end := searched + bytes.LastIndexByte(data[searched:], '\n') + 1
			if atEOF {
				end = len(data)
			} else if end == searched {
				searched, end = len(data), 0
			}
			if end == 0 {
				return 0, nil, nil
			}
			searched = 0
			return end, data[:end], nil
		})
		for blocks.Scan() {
			for line := range strings.Lines(blocks.Text()) {
				line = strings.TrimSuffix(line, "\n")
				if tab := strings.IndexByte(line, '\t'); tab >= 0 {
					emit(line[:tab], line[tab:])
				} else {
					emit(line, "")
				}
			}
		}
		if errors.Is(blocks.Err(), bufio.ErrTooLong) {
			return whorl.Permanent(fmt.Errorf("a command wrote a line longer than the limit of %d MiB", maxLine>>20))
		}
		return blocks.Err()
	}
}
