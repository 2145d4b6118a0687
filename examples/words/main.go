// Words counts words. Try: go run ./examples/words words README.md
package main

import (
	"strings"

	"github.com/whorl-mr/whorl"
)

func main() { whorl.Main(whorl.NewJob("words", plan)) }

func plan(p *whorl.Plan, _ whorl.NoFlags) error {
	counts := whorl.Aggregate(p, "count", whorl.Lines(p), words, func(a, b int) int { return a + b })
	whorl.Write(p, counts)
	return nil
}

func words(_ *whorl.Task, line string, emit func(string, int)) error {
	for word := range strings.FieldsSeq(line) {
		emit(word, 1)
	}
	return nil
}
