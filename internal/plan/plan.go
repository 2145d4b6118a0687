// Package plan holds a job's plan as untyped data. It places the steps that
// package whorl declares, decides which datasets are stored and which are fused
// into their readers, and ends the program with publishing its output.
package plan

import (
	"errors"
	"fmt"
	"slices"

	"github.com/whorl-mr/whorl/runtime"
)

// Plan collects steps in the order in which they run.
type Plan struct {
	root *runtime.Node
	// scope holds the open blocks, outermost first.
	scope []*runtime.Node
	names map[string]int
	errs  []error
	// merges counts the steps so far whose merge is the user's, and so may set variables.
	merges int
	// flows lists the datasets that steps make, as declared.
	flows []*Flow
}

// New returns a plan with no steps.
func New() *Plan {
	root := &runtime.Node{}
	return &Plan{root: root, scope: []*runtime.Node{root}, names: map[string]int{}}
}

// Add appends a node to the open block.
func (p *Plan) Add(node *runtime.Node) *runtime.Node {
	block := p.scope[len(p.scope)-1]
	block.Body = append(block.Body, node)
	return node
}

// AddAfterPlanning inserts a node right after the first step, which plans the input.
func (p *Plan) AddAfterPlanning(node *runtime.Node) {
	p.root.Body = slices.Insert(p.root.Body, 1, node)
}

// Block appends a node, and puts inside it the steps that body adds.
func (p *Plan) Block(node *runtime.Node, body func()) {
	p.Add(node)
	p.scope = append(p.scope, node)
	body()
	p.scope = p.scope[:len(p.scope)-1]
}

// Inside reports whether any open block satisfies is.
func (p *Plan) Inside(is func(*runtime.Node) bool) bool { return slices.ContainsFunc(p.scope, is) }

// Last returns the last node of the open block, or nil.
func (p *Plan) Last() *runtime.Node {
	body := p.scope[len(p.scope)-1].Body
	if len(body) == 0 {
		return nil
	}
	return body[len(body)-1]
}

// MaySetVars notes that the step just added has a merge of the user's, so later steps may see other variables.
func (p *Plan) MaySetVars() { p.merges++ }

// Unique returns name, numbered if the plan has used it before.
func (p *Plan) Unique(name string) string {
	p.names[name]++
	if p.names[name] > 1 {
		return p.Unique(fmt.Sprintf("%s-%d", name, p.names[name]))
	}
	return name
}

// Failf records a fault of the plan, which refuses the job.
func (p *Plan) Failf(format string, args ...any) {
	p.errs = append(p.errs, fmt.Errorf(format, args...))
}

// Err returns the faults recorded so far.
func (p *Plan) Err() error { return errors.Join(p.errs...) }

// Program returns what the plan compiles to.
func (p *Plan) Program() *runtime.Program { return &runtime.Program{Body: p.root.Body} }
