// Package runtime runs a job's stages, untyped: their tasks, commits and closing.
// It is part of the engine, and promises no stability: programs use package whorl.
//
// Every stage is a fold. Planning, shuffling and publishing are folds whose
// accumulators name blobs, and variables are all the state between stages.
// One stage goes like this:
//
//  1. Tasks run, and write their blobs under names that are theirs alone.
//  2. A worker folds its tasks' accumulators along a fixed binary tree and
//     commits the nodes as one row. Blobs are stored before the row.
//  3. A worker that reads commits covering all tasks folds them, runs the
//     merge, stores large variables, and only then swaps the job row.
//
// The swap alone decides; repeating any other write changes nothing.
package runtime

import (
	"slices"

	"github.com/whorl-mr/whorl/runtime/ledger"
)

// Program is what a job's plan compiles to. Every worker builds the same one.
type Program struct {
	Body []*Node
	// Inputs lists the named inputs that the job reads; the main one is "".
	Inputs []string
	// Initial holds each variable's stored form before any merge sets it.
	Initial map[string]ledger.Value
	// Layout sums up the steps and the types that they store. Builds can share a job only if it is equal.
	Layout string
	// Outputs lists the folders that it writes within its destination; the main output is "".
	Outputs []string
}

// Node is a step, or else a body that runs up to Times times.
type Node struct {
	Step *Step
	Body []*Node
	// Times is the most rounds of Body.
	Times int
	// Loop makes Merge.Break end this node.
	Loop bool
	// Counted makes each round one of the job's iterations.
	Counted bool
	// When, if set, is asked on reaching the node, which is skipped on false.
	When func(*Task) (bool, error)
	// While, if set, is asked after each round of Body, and ends the node on false.
	While func(*Task) bool
}

// Step describes the stages that run one fold.
type Step struct {
	Name string
	// Reduce schedules the tasks on the reduce queue, not the map queue.
	Reduce bool
	// Single says that the step always has one task, as planning and publishing do.
	Single bool
	// Tasks lists the stage's tasks. It must be quick and follow from the variables alone.
	Tasks func(*Task) (Tasks, error)
	// Loader, if set, makes each task's Split, through the cache.
	Loader *Loader
	// Run runs task t.Index and returns its accumulator.
	Run func(t *Task) (any, error)
	// Combine folds neighbouring accumulators, a before b. It may reuse either.
	Combine func(a, b any) any
	// Append and Decode give an accumulator's stored form.
	Append func(buf []byte, acc any) []byte
	Decode func(data []byte) (any, error)
	// Merge receives the fold of all tasks.
	Merge func(m *Merge, acc any) error
	// WritesBlobs says that an accumulator is small, and names blobs that its task wrote.
	// If one of those is lost, the other tasks' accumulators are then used again.
	WritesBlobs bool
	// Offload, if set, may move the bulk of an accumulator into blobs before it is committed, and returns what is left.
	// Workers is how many share the stage.
	Offload func(t *Task, acc any, workers int) (any, error)
	// Continues says that the step finishes the one before it, whose random numbers its merge draws.
	Continues bool
	// ConsumesMail says that the step cannot run again for a lost blob, since its own input is deleted once it has closed.
	ConsumesMail bool
	// Drops names the variables that no later stage reads; they go after the merge.
	Drops []string
	// Early, if set, lets idle workers fetch for the next stage's tasks.
	Early *Early
	// These only describe the step to people: see ledger.PlanStep.
	Reads, Fused []string
	Stores       string
}

// StoresDestination is the Stores of a step that changes the job's destination.
const StoresDestination = "destination"

// Tasks describes the tasks of one stage.
type Tasks struct {
	// N is their number, at least 1.
	N int
	// Size gives a task's input in bytes, so that large is not taken for slow. It may be nil.
	Size func(i int) int64
	// Describe names a task's input in messages. It may be nil.
	Describe func(i int) string
	// Cache identifies what the Loader makes: equal keys promise equal splits, in
	// any job. It covers the files' versions, the splits, the parser and its options.
	Cache string
	// Memory is the least that one task needs. A worker runs fewer at once to give it.
	Memory int64
	// Idle, if set, tells which tasks have nothing to do. They run with no Split.
	Idle func(i int) bool
}

// Loader makes the cached value of a split.
type Loader struct {
	// Load parses split t.Index. The value is parsed again once a Dependency that Load read changes.
	Load func(t *Task) (any, error)
	// Append and Decode, if set, give the form in which an evicted split goes to local disk.
	Append func(buf []byte, split any) []byte
	Decode func(data []byte) (any, error)
}

// Early fetches a reducer's input while maps still run. It only saves time: the
// workers that fetched are given those tasks of the next stage, which find the
// bytes again in Task.JobDir.
type Early struct {
	// Tasks is the number of tasks that the next stage is expected to have.
	Tasks func(*Task) (int, error)
	// Fetch gets what the next stage's task t.Index needs from the accumulators
	// committed so far, which it only reads. It is called again as more arrive.
	Fetch func(t *Task, committed []any) error
}

// path returns the nodes along a position, or nil if the program has no such step.
func (p *Program) path(at []ledger.Frame) []*Node {
	var nodes []*Node
	body := p.Body
	for _, f := range at {
		if f.Node >= len(body) {
			return nil
		}
		nodes = append(nodes, body[f.Node])
		body = body[f.Node].Body
	}
	if len(nodes) == 0 || nodes[len(nodes)-1].Step == nil {
		return nil
	}
	return nodes
}

// next returns the position after at, nil at the end, and the iterations completed on the way.
func (p *Program) next(t *Task, at []ledger.Frame, broke bool) ([]ledger.Frame, int, error) {
	at = slices.Clone(at)
	parents := p.path(at)[:len(at)-1]
	for i := len(parents) - 1; broke && i >= 0; i-- {
		at[i].Break = true
		broke = !parents[i].Loop
	}
	iterations := 0
	at[len(at)-1] = ledger.Frame{Node: at[len(at)-1].Node + 1}
	for {
		depth := len(parents)
		body := p.Body
		if depth > 0 {
			body = parents[depth-1].Body
		}
		if at[depth].Node >= len(body) || depth > 0 && at[depth-1].Break {
			if depth == 0 {
				return nil, iterations, nil
			}
			loop, frame := parents[depth-1], &at[depth-1]
			if loop.Counted {
				iterations++
			}
			frame.Round++
			if frame.Round < loop.Times && !frame.Break && (loop.While == nil || loop.While(t)) {
				at[depth] = ledger.Frame{}
			} else {
				*frame = ledger.Frame{Node: frame.Node + 1}
				at, parents = at[:depth], parents[:depth-1]
			}
			continue
		}
		node := body[at[depth].Node]
		enter := node.Step != nil || node.Times > 0 && len(node.Body) > 0
		if enter && node.When != nil {
			t.Round = round(parents, at)
			var err error
			enter, err = node.When(t)
			if err != nil {
				return nil, 0, err
			}
		}
		switch {
		case !enter:
			at[depth].Node++
		case node.Step != nil:
			return at, iterations, nil
		default:
			at, parents = append(at, ledger.Frame{}), append(parents[:depth:depth], node)
		}
	}
}

// innermostLoop returns the level of the innermost loop along a path, or -1.
func innermostLoop(nodes []*Node) int {
	for i, node := range slices.Backward(nodes) {
		if node.Loop {
			return i
		}
	}
	return -1
}

// round returns the round of the innermost loop along a position.
func round(nodes []*Node, at []ledger.Frame) int {
	if loop := innermostLoop(nodes); loop >= 0 {
		return at[loop].Round
	}
	return 0
}

// roundBefore returns the position of the same step one round earlier, or nil outside a loop.
func (p *Program) roundBefore(at []ledger.Frame) []ledger.Frame {
	loop := innermostLoop(p.path(at))
	if loop < 0 {
		return nil
	}
	at = slices.Clone(at)
	at[loop].Round--
	return at
}
