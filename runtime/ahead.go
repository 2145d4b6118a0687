package runtime

import (
	"slices"

	"github.com/whorl-mr/whorl/runtime/ledger"
	"github.com/whorl-mr/whorl/runtime/policy"
)

// Ahead returns the steps after a position, each once, in the order of their next runs. A nil position is before them all.
func (p *Program) Ahead(at []ledger.Frame) []policy.Coming {
	var ahead []policy.Coming
	var walk func(body []*Node, most, likely float64)
	walk = func(body []*Node, most, likely float64) {
		for _, node := range body {
			likely := likely
			if node.When != nil && !node.iterates() {
				likely = 0
			}
			if node.Step == nil {
				walk(node.Body, most*node.roundsAfter(0), likely*node.roundsAfter(0))
			} else if i := slices.IndexFunc(ahead, func(c policy.Coming) bool { return c.Name == node.Step.Name }); i >= 0 {
				ahead[i].Most, ahead[i].Likely = ahead[i].Most+most, ahead[i].Likely+likely
			} else if most > 0 {
				ahead = append(ahead, policy.Coming{Name: node.Step.Name, Single: node.Step.Single, Reduce: node.Step.Reduce, Most: most, Likely: likely})
			}
		}
	}
	nodes, next := p.path(at), 0
	for depth, node := range slices.Backward(nodes) {
		if node.Step == nil && !at[depth].Break {
			rounds := node.roundsAfter(at[depth].Round + 1)
			walk(node.Body[next:], 1, 1)
			walk(node.Body, rounds, rounds)
		}
		next = at[depth].Node + 1
	}
	walk(p.Body[next:], 1, 1)
	return ahead
}

// roundsAfter returns how many rounds may follow those that are done. A loop that
// runs While there is work has no useful limit, so it is taken to be half-way.
func (n *Node) roundsAfter(done int) float64 {
	if n.While != nil {
		return float64(max(done, 10))
	}
	return float64(n.Times - done)
}

// iterates reports whether the node is or holds the job's counted loop.
func (n *Node) iterates() bool { return n.Counted || slices.ContainsFunc(n.Body, (*Node).iterates) }

// Outline returns the program's steps, in order.
func (p *Program) Outline() []ledger.PlanStep {
	var steps []ledger.PlanStep
	loops := 0
	var walk func(body []*Node, within ledger.PlanStep)
	walk = func(body []*Node, within ledger.PlanStep) {
		for _, node := range body {
			s := within
			s.IfNeeded = s.IfNeeded || node.When != nil && !node.iterates()
			if step := node.Step; step != nil {
				s.Step, s.Kind, s.Cached, s.Reads, s.Fused, s.Stores = step.Name, "map", step.Loader != nil, step.Reads, step.Fused, step.Stores
				if step.Single {
					s.Kind = "single"
				} else if step.Reduce {
					s.Kind = "reduce"
				}
				steps = append(steps, s)
				continue
			}
			if node.Loop && s.Loop == 0 {
				loops++
				s.Loop = loops
			}
			s.MostRuns *= float64(node.Times)
			if node.While != nil {
				s.MostRuns = 0
			}
			if node.Times > 0 {
				walk(node.Body, s)
			}
		}
	}
	walk(p.Body, ledger.PlanStep{MostRuns: 1})
	return steps
}
