package stream

import (
	"errors"
	"iter"
	"maps"
	"strings"

	"github.com/whorl-mr/whorl"
)

// readHeaders adds a step that finds the first line of each file that has several splits.
func readHeaders(p *whorl.Plan, input whorl.Dataset[string]) whorl.Var[map[string]string] {
	headers := whorl.NewVar(p, "headers", map[string]string{})
	whorl.FoldRecords(p, "headers", input,
		func(t *whorl.Task, blocks iter.Seq[string]) (map[string]string, error) {
			found := map[string]string{}
			for block := range blocks {
				if start, _ := t.InputRange(); start == 0 {
					found[t.InputFile()] = strings.Clone(throughHeader(block))
				}
				break // a file that has several splits is the first in each of them
			}
			return found, nil
		},
		func(a, b map[string]string) map[string]string {
			all := map[string]string{}
			maps.Copy(all, a)
			maps.Copy(all, b)
			return all
		},
		func(m *whorl.Merge, all map[string]string) error {
			headers.Set(m, all)
			return nil
		})
	return headers
}

// throughHeader returns the first line that is not blank, with the blank ones above it, so that every mapper's input starts as the file does.
func throughHeader(block string) string {
	end := 0
	for line := range strings.Lines(block) {
		end += len(line)
		if strings.TrimSpace(line) != "" {
			break
		}
	}
	return block[:end]
}

// withHeader puts a file's first line before a split that starts within that file. It follows the quotes of the split's last file.
func withHeader(t *whorl.Task, headers map[string]string, blocks iter.Seq[string], quotes *quoting) iter.Seq[string] {
	return func(yield func(string) bool) {
		file := ""
		for block := range blocks {
			header := ""
			if t.InputFile() != file {
				file, *quotes = t.InputFile(), quoting{}
				if start, _ := t.InputRange(); start > 0 {
					header = headers[file]
				}
			}
			if quotes.scan(block); !yield(header + block) {
				return
			}
		}
	}
}

// quoting says whether the lines so far end within a quoted cell.
type quoting struct{ open bool }

// scan reads whole lines. As in Python's csv, a quote opens a cell only at its start.
func (q *quoting) scan(lines string) {
	closed := -1 // the place after the last closing quote, where another makes the two an escaped quote
	for at := 0; ; at++ {
		next := strings.IndexByte(lines[at:], '"')
		if next < 0 {
			return
		}
		if at += next; q.open {
			q.open, closed = false, at+1
		} else {
			q.open = at == 0 || at == closed || strings.IndexByte(separators+"\n", lines[at-1]) >= 0
		}
	}
}

// check fails a split that ends within a quoted cell, since its last row and the next split's first are then both wrong.
func (q *quoting) check(file string) error {
	if !q.open {
		return nil
	}
	return whorl.InFile(file, whorl.Permanent(errors.New("a quoted cell is still open at the end of a split, so the file cannot be cut between lines; "+
		"leave out --repeat-header, and one mapper reads all of it")))
}
