package runtime

import (
	"fmt"
	"testing"

	"github.com/whorl-mr/whorl/runtime/ledger"
)

func TestAhead(t *testing.T) {
	step := func(name string) *Node { return &Node{Step: &Step{Name: name}} }
	maybe := func(body ...*Node) *Node {
		return &Node{Times: 1, Body: body, When: func(*Task) (bool, error) { return true, nil }}
	}
	p := &Program{Body: []*Node{
		step("plan"), maybe(&Node{Times: 5, Loop: true, Counted: true, Body: []*Node{step("a"), maybe(step("rare")), step("b")}}), step("write"),
	}}
	for want, at := range map[string][]ledger.Frame{
		"plan 1 1, a 5 5, rare 5 0, b 5 5, write 1 1, ": nil,
		"rare 2 0, b 2 2, a 1 1, write 1 1, ":           {{Node: 1}, {Round: 3}, {}},
		"write 1 1, ":                                   {{Node: 1}, {Round: 4}, {Node: 2}},
		"":                                              {{Node: 2}},
	} {
		got := ""
		for _, c := range p.Ahead(at) {
			got += fmt.Sprintf("%s %g %g, ", c.Name, c.Most, c.Likely)
		}
		if got != want {
			t.Errorf("after %v: %q, want %q", at, got, want)
		}
	}
}
