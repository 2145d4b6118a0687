// Package plan holds a job's plan as untyped data. It places the steps that
// package whorl declares, decides which datasets are stored and which are fused
// into their readers, and ends the program with publishing its output.
package plan

import (
	"errors"
	"fmt"
	"reflect"
	"slices"

	"github.com/zeebo/xxh3"

	"github.com/whorl-mr/whorl/internal/codec"
	"github.com/whorl-mr/whorl/runtime"
	"github.com/whorl-mr/whorl/runtime/ledger"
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
	// initial holds the variables' first values, and layouts that of each type which a step stores.
	initial map[string]ledger.Value
	layouts []string
	// results is what the job writes and returns.
	results results
}

// New returns a plan with no steps.
func New() *Plan {
	root := &runtime.Node{}
	return &Plan{root: root, scope: []*runtime.Node{root}, names: map[string]int{}, initial: map[string]ledger.Value{}}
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

// DeclareVar notes a variable's stored form before any merge sets it.
func (p *Plan) DeclareVar(name string, initial []byte) { p.initial[name] = ledger.ValueOf(initial) }

// Stores notes that something passes through storage as values of a type, where another build could meet them.
func (p *Plan) Stores(what string, t reflect.Type) {
	p.layouts = append(p.layouts, what+": "+codec.Layout(t))
}

// Program returns what the plan compiles to.
func (p *Plan) Program() *runtime.Program {
	slices.Sort(p.layouts)
	layout := xxh3.HashString(fmt.Sprintf("%d %q %s", codec.Version, p.layouts, outline(p.root)))
	return &runtime.Program{Body: p.root.Body, Outputs: p.results.folders, Initial: p.initial, Layout: fmt.Sprintf("%016x", layout)}
}

// outline lists the steps as they nest, which a job's position depends on.
func outline(node *runtime.Node) string {
	if node.Step != nil {
		return node.Step.Name
	}
	var body []string
	for _, child := range node.Body {
		body = append(body, outline(child))
	}
	return fmt.Sprint(body)
}
