package runtime

import (
	"maps"
	"math/bits"
	"sync"

	"github.com/whorl-mr/whorl/internal/codec"
	"github.com/whorl-mr/whorl/internal/span"
	"github.com/whorl-mr/whorl/runtime/ledger"
)

// node is the tasks from Lo up to Hi: an aligned block of a power of two, cut
// off at the number of tasks. So two nodes are nested or disjoint, and any
// nodes that together hold all tasks contain an exact cover.
type node struct {
	Lo int `json:"lo"`
	Hi int `json:"hi"`
}

// block returns the node of the given size, a power of two, that holds a task.
func block(task, size, n int) node {
	lo := task / size * size
	return node{lo, min(lo+size, n)}
}

func (d node) size() int { return 1 << bits.Len(uint(d.Hi-d.Lo-1)) }

// children splits a node of several tasks.
func (d node) children() (node, node) {
	mid := d.Lo + d.size()/2
	return node{d.Lo, mid}, node{mid, d.Hi}
}

// parent returns the smallest larger node; d must not be the root.
func (d node) parent(n int) node {
	for size := 2 * d.size(); ; size *= 2 {
		if p := block(d.Lo, size, n); p != d {
			return p
		}
	}
}

func (d node) set() span.Set { return span.Of(d.Lo, d.Hi) }

// Part is the fold of one node's tasks.
type Part struct {
	node
	acc      any
	counters map[string]int64
	// bytes is about how much memory acc takes.
	bytes int64
	stats ledger.Stats
}

// Bytes returns about how much memory the part takes.
func (p *Part) Bytes() int64 { return p.bytes }

// join folds two sibling parts, using them up.
func (s *Step) join(a, b *Part) *Part {
	return &Part{node{a.Lo, b.Hi}, s.Combine(a.acc, b.acc), addCounters(a.counters, b.counters), a.bytes + b.bytes, a.stats.Plus(b.stats)}
}

func addCounters(a, b map[string]int64) map[string]int64 {
	if len(b) == 0 {
		return a
	}
	sum := maps.Clone(b)
	for name, n := range a {
		sum[name] += n
	}
	return sum
}

// Forest folds one worker's parts as far up the tree as they reach. It is safe for concurrent use.
type Forest struct {
	stage *Stage
	mu    sync.Mutex
	parts map[node]*Part
}

// NewForest returns an empty forest for the stage.
func (s *Stage) NewForest() *Forest { return &Forest{stage: s, parts: map[node]*Part{}} }

// Add folds a part in. If Combine panics, the results of other tasks are lost with it.
func (f *Forest) Add(p *Part) error {
	n := f.stage.Job.Tasks
	for {
		f.mu.Lock()
		var a, b *Part
		if p.node != (node{0, n}) {
			left, right := p.parent(n).children()
			a, b = f.parts[left], f.parts[right]
			if left == p.node {
				a = p
			} else {
				b = p
			}
		}
		if a == nil || b == nil {
			f.parts[p.node] = p
			f.mu.Unlock()
			return nil
		}
		delete(f.parts, a.node)
		delete(f.parts, b.node)
		f.mu.Unlock()
		if err := Protect(func() error { p = f.stage.Step.join(a, b); return nil }); err != nil {
			return err
		}
		if p.bytes > worthMeasuring { // a sum is no larger than its terms, and a list is
			p.bytes = codec.Footprint(p.acc)
		}
	}
}

const worthMeasuring = 1 << 20

// Bytes returns about how much memory the forest's parts take.
func (f *Forest) Bytes() (total int64) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, p := range f.parts {
		total += p.bytes
	}
	return total
}

// Take empties the forest, and returns its parts and their tasks.
func (f *Forest) Take() ([]*Part, span.Set) {
	f.mu.Lock()
	defer f.mu.Unlock()
	var parts []*Part
	var tasks []span.Set
	for _, p := range f.parts {
		parts, tasks = append(parts, p), append(tasks, p.set())
	}
	clear(f.parts)
	return parts, span.Union(tasks)
}

// TakeRoot empties the forest and returns the fold of all the stage's tasks, if it has that. Otherwise it returns nil.
func (f *Forest) TakeRoot() *Part {
	f.mu.Lock()
	defer f.mu.Unlock()
	root := f.parts[node{0, f.stage.Job.Tasks}]
	if root != nil {
		clear(f.parts)
	}
	return root
}
