package whorl

import (
	"encoding/json"
	"fmt"
	"io"

	"github.com/zeebo/xxh3"

	"github.com/whorl-mr/whorl/internal/codec"
	"github.com/whorl-mr/whorl/runtime"
)

// Splits holds one value per split of some data. A worker makes each value once
// and caches it; tasks only read it.
type Splits[T any] struct {
	// tasks gives the splits; its Cache identifies the data that load parses.
	tasks tasksFunc
	load  func(*Task) (T, error)
	// parser identifies load, and options what it may have captured.
	parser, options string
	// use, if set, is told of each step that reads the splits.
	use func(*runtime.Node)
}

// Derive returns splits whose values f makes from those of in. Only the result
// is cached, and f may change or keep its argument. If f reads a variable, the
// value is made again once that variable changes.
func Derive[T, U any](p *Plan, name string, in Splits[T], f func(*Task, T) (U, error)) Splits[U] {
	return Splits[U]{
		tasks:   in.keyedTasks,
		parser:  p.steps.Unique(name),
		options: p.flagsKey(),
		use:     in.use,
		load: func(t *Task) (U, error) {
			v, err := in.load(t)
			if err != nil {
				var zero U
				return zero, err
			}
			return f(t, v)
		},
	}
}

// DependsOn declares that of all the job's flags the parser uses only these
// values, so that a later job with other flags finds the splits cached.
func (s Splits[T]) DependsOn(values ...string) Splits[T] {
	s.options = fmt.Sprintf("%q", values)
	return s
}

// flagsKey identifies all that a user's function may have captured.
func (p *Plan) flagsKey() string {
	files, _ := json.Marshal(p.spec.Files)
	return string(p.spec.Flags) + string(files)
}

func (s Splits[T]) keyedTasks(t *Task) (runtime.Tasks, error) {
	tasks, err := s.tasks(t)
	key := xxh3.HashString128(fmt.Sprintf("%q", []string{tasks.Cache, t.rt.Spec.Name, t.rt.Spec.Code, s.parser, s.options}))
	tasks.Cache = fmt.Sprintf("%016x%016x", key.Hi, key.Lo)
	return tasks, err
}

// step makes the node of a fold over the splits, for p.steps.Add.
func splitStep[T, A any](p *Plan, name string, in Splits[T],
	run func(*Task, T) (A, error), combine func(a, b A) A, merge func(*Merge, A) error,
) *runtime.Node {
	node := newStep(p, name, in.keyedTasks, func(t *Task) (A, error) { return run(t, as[T](t.rt.Split)) }, combine, merge)
	node.Step.Loader = in.loader()
	if in.use != nil {
		in.use(node)
	}
	return node
}

func (s Splits[T]) loader() *runtime.Loader {
	loader := &runtime.Loader{Load: func(t *runtime.Task) (any, error) { return s.load(&Task{t}) }}
	if c, err := codec.For[T](); err == nil { // other types stay off the disk tier
		encode, decode := untyped(c)
		loader.Read = decode
		loader.Write = func(w io.Writer, split any) error {
			_, err := w.Write(encode(nil, split))
			return err
		}
	}
	return loader
}

// Fold adds a step with no shuffle: run turns each split into an accumulator,
// combine folds them, and merge receives the total.
//
// Combine must be associative, and may change or return either argument, so an
// accumulator shares no memory with a split or a variable. It always gets
// neighbours, a before b, along a tree that depends only on the number of
// splits: sums do not depend on who ran what, and appending gathers in order.
func Fold[T, A any](p *Plan, name string, in Splits[T],
	run func(*Task, T) (A, error), combine func(a, b A) A, merge func(*Merge, A) error,
) {
	p.steps.Add(splitStep(p, name, in, run, combine, merge))
	p.steps.MaySetVars()
}

// Do adds a step of one task, whose result goes to merge: reading a side file, say.
func Do[A any](p *Plan, name string, run func(*Task) (A, error), merge func(*Merge, A) error) {
	p.steps.Add(newStep(p, name, oneTask, run, nil, merge))
	p.steps.MaySetVars()
}

// Range returns n splits whose values are their own numbers, for work that has no input file.
func Range(n func(*Task) int) Splits[int] {
	return Splits[int]{
		parser: "range",
		load:   func(t *Task) (int, error) { return t.Index(), nil },
		tasks: func(t *Task) (runtime.Tasks, error) {
			count := n(t)
			return runtime.Tasks{N: count, Cache: fmt.Sprint(count)}, nil
		},
	}
}
