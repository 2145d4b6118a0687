package runtime

import (
	"cmp"
	"context"
	"slices"

	"github.com/whorl-mr/whorl/runtime/ledger"
)

// taskResult is what one task of a step that WritesBlobs gave.
type taskResult struct {
	Acc      []byte
	Blobs    []string
	Counters map[string]int64
}

var redoVar = NewVariable[[]taskResult](ledger.RedoVar)

// byTask returns a step whose accumulator lists those of its tasks, and that folds them only in
// its merge. The closer stores that list, from which a later run takes the results that are still sound.
func byTask(inner *Step) *Step {
	step := *inner
	step.Run = func(t *Task) (any, error) {
		acc, err := inner.Run(t)
		if err != nil {
			return nil, err
		}
		return []taskResult{{inner.Append(nil, acc), t.blobs, addCounters(t.counters, t.parsed)}}, nil
	}
	step.Combine = func(a, b any) any { return append(a.([]taskResult), b.([]taskResult)...) }
	step.Append, step.Decode = redoVar.Append, redoVar.Decode
	step.Merge = func(m *Merge, acc any) error {
		results := acc.([]taskResult)
		if slices.ContainsFunc(results, func(r taskResult) bool { return len(r.Blobs) > 0 }) {
			m.results = step.Append(nil, results)
		}
		total, err := inner.foldResults(results)
		if err != nil {
			return err
		}
		return inner.Merge(m, total)
	}
	if inner.Early != nil {
		step.Early = &Early{Tasks: inner.Early.Tasks, Fetch: func(t *Task, committed []any) (err error) {
			accs := make([]any, len(committed))
			for i, results := range committed {
				if accs[i], err = inner.foldResults(results.([]taskResult)); err != nil {
					return err
				}
			}
			return inner.Early.Fetch(t, accs)
		}}
	}
	return &step
}

// foldResults folds the results of a node's tasks along the tree.
func (s *Step) foldResults(results []taskResult) (any, error) {
	if len(results) == 1 {
		return s.Decode(results[0].Acc)
	}
	left, _ := node{0, len(results)}.children()
	a, errA := s.foldResults(results[:left.Hi])
	b, errB := s.foldResults(results[left.Hi:])
	if err := cmp.Or(errA, errB); err != nil {
		return nil, err
	}
	return s.Combine(a, b), nil
}

// earlierResults returns the results of the step's last run, or nil. Without them every task runs again.
func (s *Stage) earlierResults(ctx context.Context) []taskResult {
	data, err := s.Job.Vars[ledger.RedoVar].Bytes(ctx, s.Ledger.Store)
	if err != nil || len(data) == 0 {
		return nil
	}
	results, err := redoVar.Decode(data)
	if err != nil || len(results.([]taskResult)) != s.Job.Tasks {
		return nil
	}
	return results.([]taskResult)
}

// reuse returns a task's earlier result if all its blobs are still there, and else nil.
func (s *Stage) reuse(t *Task) *Part {
	if s.earlier == nil {
		return nil
	}
	result := s.earlier[t.Index]
	for _, blob := range result.Blobs {
		if _, err := s.Ledger.Store.Blobs.Stat(t.Ctx, blob); err != nil || slices.Contains(s.Job.Lost, blob) {
			return nil
		}
	}
	return &Part{node: node{t.Index, t.Index + 1}, acc: []taskResult{result}, counters: result.Counters}
}
