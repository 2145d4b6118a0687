package runtime

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/whorl-mr/whorl/internal/async"
	"github.com/whorl-mr/whorl/internal/span"
)

// parallelFetches bounds the nodes that a fold fetches at once. Together they take at most a quarter of the worker's memory.
const parallelFetches = 32

// cover returns, in order, nodes that hold each of the tally's tasks once. It prefers large nodes, and then those in memory.
func (t *Tally) cover() (cover []storedNode) {
	var nodes []storedNode
	for _, p := range t.own {
		nodes = append(nodes, storedNode{node: p.node, part: p})
	}
	for _, c := range t.commits {
		nodes = append(nodes, c.Nodes...)
	}
	// Nodes are nested or disjoint, so in this order each lies within the last one chosen, or after it.
	slices.SortStableFunc(nodes, func(a, b storedNode) int { return cmp.Or(cmp.Compare(a.Lo, b.Lo), cmp.Compare(b.Hi, a.Hi)) })
	for _, d := range nodes {
		if len(cover) == 0 || d.Lo >= cover[len(cover)-1].Hi {
			cover = append(cover, d)
		}
	}
	return cover
}

// fold folds a complete group, using up the tally's own parts. It reads each node that it needs once, and no other.
func (s *Stage) fold(ctx context.Context, t *Tally) (_ *Part, err error) {
	defer Recover(&err)
	cover, forest := t.cover(), s.NewForest()
	t.own = nil
	ahead, largest := 0, 0
	for _, d := range cover {
		if d.data.Blob != "" && d.Size > largest {
			ahead, largest = int(min(max(s.Memory/4/int64(d.Size), 1), parallelFetches)), d.Size
		}
	}
	load := func(ctx context.Context, i int) (*Part, error) {
		defer func() { cover[i].part = nil }() // so that its memory is freed once it is folded in
		return s.partOf(ctx, cover[i])
	}
	loadErr := async.InOrder(ctx, len(cover), ahead, load, func(part *Part) bool {
		err = forest.Add(part)
		return err == nil
	})
	if err := cmp.Or(loadErr, err); err != nil {
		return nil, err
	}
	parts, _ := forest.Take()
	if len(parts) != 1 || parts[0].node != t.group.node {
		return nil, fmt.Errorf("some of the tasks %d to %d are in no commit", t.group.Lo, t.group.Hi-1)
	}
	return parts[0], nil
}

// partOf fetches and decodes a node, unless its part is still in memory.
func (s *Stage) partOf(ctx context.Context, d storedNode) (_ *Part, err error) {
	if d.part != nil {
		return d.part, nil
	}
	defer Recover(&err)
	data, err := d.data.Bytes(ctx, s.Ledger.Store)
	if err != nil {
		return nil, err
	}
	acc, err := s.Step.Decode(data)
	return &Part{node: d.node, acc: acc, counters: d.Counters, stats: d.Stats}, err
}

// Prefetch fetches the committed input of the next stage's tasks that choose picks from their number, and returns those.
func (s *Stage) Prefetch(t *Task, choose func(n int) span.Set) (fetched span.Set, err error) {
	defer Recover(&err)
	n, err := s.Step.Early.Tasks(t)
	if err != nil {
		return nil, err
	}
	committed, err := s.accumulators(t.Ctx)
	if err != nil || len(committed) == 0 {
		return nil, err
	}
	for task := range choose(n).All() {
		if err := s.Step.Early.Fetch(t.View(task, n), committed); err != nil {
			return fetched, err
		}
		fetched = fetched.Union(span.One(task))
	}
	return fetched, nil
}

// accumulators reads and decodes what has been committed to the top level.
func (s *Stage) accumulators(ctx context.Context) (accs []any, err error) {
	t, err := s.read(ctx, group{node: node{0, s.Job.Tasks}})
	if err != nil {
		return nil, err
	}
	for _, c := range t.commits {
		for _, d := range c.Nodes {
			part, err := s.partOf(ctx, d)
			if err != nil {
				return nil, err
			}
			accs = append(accs, part.acc)
		}
	}
	return accs, nil
}
