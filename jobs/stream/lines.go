package stream

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"iter"
	"strings"

	"github.com/whorl-mr/whorl"
)

// toLines joins records into blocks of lines.
func (j job) toLines(sorted iter.Seq2[string, string]) iter.Seq[string] {
	return func(yield func(string) bool) {
		var lines []byte
		for key, rest := range sorted {
			if !j.order.byFields() {
				lines = append(lines, key...)
			}
			lines = append(append(lines, rest...), '\n')
			if len(lines) >= blockSize {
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

// toResult passes on the lines of the job's last command. As in Hadoop, a tab replaces the separator that ends a key.
func toResult(keys keyFields, emit func([]byte)) func(io.Reader) error {
	if keys.separator == "\t" {
		return toBlocks(emit)
	}
	var buf []byte
	return eachLine(func(line string) {
		key, rest := keys.cut(line, "\t")
		buf = append(append(append(buf[:0], key...), rest...), '\n')
		emit(buf)
	})
}

// toBlocks passes on a command's output with LF for CRLF, and ends its last line. A line may have any length.
func toBlocks(emit func([]byte)) func(io.Reader) error {
	return func(r io.Reader) error {
		// A CR at the end of a read is held at the start of buf, until the next byte shows whether it ends a line.
		buf, held, ended := make([]byte, blockSize), 0, true
		for {
			n, err := r.Read(buf[held:])
			if n > 0 {
				block, endsInCR := bytes.CutSuffix(buf[:held+n], []byte("\r"))
				ended = buf[held+n-1] == '\n'
				if bytes.IndexByte(block, '\r') >= 0 {
					block = bytes.ReplaceAll(block, []byte("\r\n"), []byte("\n"))
				}
				emit(block)
				held = 0
				if endsInCR {
					buf[0], held = '\r', 1
				}
			}
			if errors.Is(err, io.EOF) {
				break
			} else if err != nil {
				return err
			}
		}
		if !ended {
			emit([]byte{'\n'})
		}
		return nil
	}
}

// toRecords cuts a command's output into records.
func (j job) toRecords(keys keyFields, emit func(key, rest string)) func(io.Reader) error {
	byFields, partitions := j.order.byFields(), j.partitions()
	return eachLine(func(line string) {
		key, rest := keys.cut(line, j.reduceInput)
		if byFields {
			key, rest = j.order.shuffleKey(key, partitions), key+rest
		}
		emit(key, rest)
	})
}

// eachLine passes on a command's lines, without their ends.
func eachLine(emit func(line string)) func(io.Reader) error {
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
				emit(strings.TrimSuffix(strings.TrimSuffix(line, "\n"), "\r"))
			}
		}
		if errors.Is(blocks.Err(), bufio.ErrTooLong) {
			return whorl.Permanent(fmt.Errorf("a command wrote a line longer than the limit of %d MiB", maxLine>>20))
		}
		return blocks.Err()
	}
}
