package stream

import (
	"iter"
	"maps"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/whorl-mr/whorl"
)

// whyNotCut keeps a table whole. Whorl cannot tell whether a mapper takes its first line for a header,
// as csv.DictReader does, or for data, as cat does. A mapper that gets the whole file is right either
// way, so taking other text for a table costs only time.
func whyNotCut(name, head string) string {
	extension := strings.ToLower(path.Ext(name))
	if extension != ".csv" && extension != ".tsv" && !startsWithHeader(head) {
		return ""
	}
	return "one mapper reads this whole file, since its first line may be a header. " +
		"To run many, add --repeat-header if the mapper expects a header, or else --no-repeat-header"
}

// startsWithHeader reports whether the first line could name the cells of the second.
func startsWithHeader(text string) bool {
	first, rest, _ := strings.Cut(strings.TrimLeft(text, "\uFEFF\r\n"), "\n")
	second, _, _ := strings.Cut(rest, "\n")
	if strings.HasPrefix(first, "{") { // JSON Lines
		return false
	}
	for _, separator := range []string{",", "\t", ";", "|"} {
		names := strings.Split(first, separator)
		if len(names) > 1 && strings.Contains(second, separator) && areNames(names) {
			return true
		}
	}
	// Prose has spaces too, so these columns need a number below their names.
	names, cells := strings.Fields(first), strings.Fields(second)
	return len(names) == len(cells) && areNames(names) && slices.ContainsFunc(cells, startsAsNumber)
}

// areNames reports whether cells are words, apart from any that count upwards, as years and pandas' 0,1,2 do.
func areNames(cells []string) bool {
	var numbers []int
	for _, cell := range cells {
		if !startsAsNumber(cell) {
			continue
		}
		n, err := strconv.Atoi(strings.Trim(cell, "\" \r"))
		if err != nil || len(numbers) > 0 && n != numbers[len(numbers)-1]+1 {
			return false
		}
		numbers = append(numbers, n)
	}
	return len(numbers) != 1
}

func startsAsNumber(cell string) bool {
	return strings.IndexAny(strings.TrimLeft(cell, "\" +-."), "0123456789") == 0
}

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

// withHeader puts a file's first line before a split that starts within that file.
func withHeader(t *whorl.Task, headers map[string]string, blocks iter.Seq[string]) iter.Seq[string] {
	return func(yield func(string) bool) {
		first := true
		for block := range blocks {
			if start, _ := t.InputRange(); first && start > 0 {
				block = headers[t.InputFile()] + block
			}
			if !yield(block) {
				return
			}
			first = false
		}
	}
}
