package plan

import (
	"github.com/whorl-mr/whorl/internal/output"
	"github.com/whorl-mr/whorl/runtime"
)

// A result is published by many workers once it is larger than spreadBytes, and then in about so much for each task.
const (
	spreadBytes    = 64 << 20
	maxSpreadTasks = 1024
)

// placedVar holds, for each of the job's files, what output.Spread.Place returned.
var placedVar = runtime.NewVariable[[]string]("placed")

// addSpreading adds the steps that copy a large result to its destination before it is published.
func (p *Plan) addSpreading() {
	isLarge := func(t *runtime.Task) (bool, error) {
		files, err := filesOf(t)
		return spreadTasks(files) > 1, err
	}
	p.Block(&runtime.Node{Times: 1, When: isLarge}, func() {
		p.addFinalStep("clear", clearDestination, func(*runtime.Merge) error { return nil }).Stores = runtime.StoresDestination
		p.Add(&runtime.Node{Step: &runtime.Step{
			Name: p.Unique("copy"), Stores: runtime.StoresDestination,
			Tasks: func(t *runtime.Task) (runtime.Tasks, error) {
				files, err := filesOf(t)
				return runtime.Tasks{N: spreadTasks(files)}, err
			},
			Run:     placeFiles,
			Combine: func(a, b any) any { return append(a.([]string), b.([]string)...) },
			Append:  placedVar.Append,
			Decode:  placedVar.Decode,
			Merge: func(m *runtime.Merge, placed any) error {
				m.Set(placedVar, placed)
				return nil
			},
		}})
	})
}

func spreadTasks(files []output.File) int {
	var size int64
	for _, f := range files {
		size += f.Size
	}
	return min(int((size+spreadBytes-1)/spreadBytes), len(files), maxSpreadTasks)
}

func openSpread(t *runtime.Task) (_ *output.Spread, count int, _ error) {
	files, err := filesOf(t)
	if err != nil {
		return nil, 0, err
	}
	spread, err := output.NewSpread(t.Ctx, t.Store, t.Spec.Output, t.Spec.ID, files, t.Spec.Overwrite, t.StillCurrent)
	return spread, len(files), err
}

func clearDestination(t *runtime.Task) error {
	spread, _, err := openSpread(t)
	if err != nil {
		return err
	}
	return publishingError(spread.Clear(t.Ctx))
}

func placeFiles(t *runtime.Task) (any, error) {
	spread, files, err := openSpread(t)
	if err != nil {
		return nil, err
	}
	placed, err := spread.Place(t.Ctx, files*t.Index/t.Count, files*(t.Index+1)/t.Count)
	return placed, publishingError(err)
}
