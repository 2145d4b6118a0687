package runtime

import (
	"context"
	"fmt"
	"slices"

	"github.com/whorl-mr/whorl/internal/span"
)

// parallelFetches bounds the nodes that a fold fetches at once. Together they take at most a quarter of the worker's memory.
const parallelFetches = 32

// cover returns nodes that hold each of a complete group's tasks once, in order.
func (t *Tally) cover() ([]storedNode, error) {
	stored := map[node]storedNode{}
	for _, c := range slices.Backward(t.commits) {
		for _, d := range c.Nodes {
			stored[d.node] = d
		}
	}
	var cover []storedNode
	for todo := []node{t.group.node}; len(todo) > 0; {
		d := todo[len(todo)-1]
		todo = todo[:len(todo)-1]
		switch found, ok := stored[d]; {
		case t.own[d] != nil:
			cover = append(cover, storedNode{node: d})
		case ok:
			cover = append(cover, found)
		case d.Hi-d.Lo == 1:
			return nil, fmt.Errorf("task %d is in no commit", d.Lo)
		default:
			left, right := d.children()
			todo = append(todo, right, left)
		}
	}
	return cover, nil
}

// fold folds a complete group, using up the tally's own parts. It reads each node that it needs once, and no other.
func (s *Stage) fold(ctx context.Context, t *Tally) (*Part, error) {
	cover, err := t.cover()
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	loads, forest := make([]func() (*Part, error), len(cover)), s.NewForest()
	started, fetching := 0, int64(0)
	for i, d := range cover {
		for started < len(cover) && started < i+parallelFetches && (started == i || fetching+int64(cover[started].Size) <= s.Memory/4) {
			loads[started], fetching = s.startLoading(ctx, t, cover[started]), fetching+int64(cover[started].Size)
			started++
		}
		part, err := loads[i]()
		if err == nil {
			err = forest.Add(part)
		}
		if err != nil {
			return nil, err
		}
		loads[i], fetching = nil, fetching-int64(d.Size)
	}
	parts, _ := forest.Take()
	return parts[0], nil
}

// startLoading returns a function that waits for a node's part. One in a blob is fetched and decoded in the background.
func (s *Stage) startLoading(ctx context.Context, t *Tally, d storedNode) func() (*Part, error) {
	if own := t.own[d.node]; own != nil {
		delete(t.own, d.node)
		return func() (*Part, error) { return own, nil }
	}
	if d.data.Blob == "" {
		return func() (*Part, error) { return s.decode(ctx, d) }
	}
	var part *Part
	done := make(chan error, 1)
	go func() { done <- Protect(func() (err error) { part, err = s.decode(ctx, d); return err }) }()
	return func() (*Part, error) {
		err := <-done
		return part, err
	}
}

func (s *Stage) decode(ctx context.Context, d storedNode) (*Part, error) {
	data, err := d.data.Bytes(ctx, s.Ledger.Store)
	if err != nil {
		return nil, err
	}
	acc, err := s.Step.Decode(data)
	return &Part{node: d.node, acc: acc, counters: d.Counters, stats: d.Stats}, err
}

// Prefetch fetches the committed input of the next stage's tasks that choose picks from their number, and returns those.
func (s *Stage) Prefetch(t *Task, choose func(n int) span.Set) (fetched span.Set, err error) {
	err = Protect(func() error {
		n, err := s.Step.Early.Tasks(t)
		if err != nil {
			return err
		}
		committed, err := s.accumulators(t.Ctx)
		if err != nil || len(committed) == 0 {
			return err
		}
		for task := range choose(n).All() {
			if err := s.Step.Early.Fetch(t.View(task, n), committed); err != nil {
				return err
			}
			fetched = fetched.Union(span.One(task))
		}
		return nil
	})
	return fetched, err
}

// accumulators reads and decodes what has been committed to the top level.
func (s *Stage) accumulators(ctx context.Context) (accs []any, err error) {
	t, err := s.read(ctx, group{node: node{0, s.Job.Tasks}})
	if err != nil {
		return nil, err
	}
	for _, c := range t.commits {
		for _, d := range c.Nodes {
			part, err := s.decode(ctx, d)
			if err != nil {
				return nil, err
			}
			accs = append(accs, part.acc)
		}
	}
	return accs, nil
}
