package stream

import (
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
					found[t.InputFile()] = strings.Clone(block[:strings.IndexByte(block, '\n')+1])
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
