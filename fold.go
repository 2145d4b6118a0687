package whorl

import (
	"encoding/binary"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"reflect"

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
	// declared holds the values that were given to DependsOn.
	declared []string
	// use, if set, is told of each step that reads the splits.
	use func(*runtime.Node)
}

// Derive returns splits whose values f makes from those of in. Only the result
// is cached, and f may change or keep its argument. F is a parser: see Parse.
func Derive[T, U any](p *Plan, name string, in Splits[T], f func(*Task, T) (U, error)) Splits[U] {
	name = p.steps.Unique(name)
	return Splits[U]{
		tasks:   in.keyedTasks,
		parser:  name,
		options: p.flagsKey(),
		use:     in.use,
		load: func(t *Task) (U, error) {
			v, err := in.load(t)
			if err != nil {
				var zero U
				return zero, err
			}
			derived, err := t.rt.RunParser(name, func() (any, error) { return f(t, v) })
			return as[U](derived), err
		},
	}
}

// Borrow is Derive for an f that does not change its argument. A worker that has
// the split of in cached hands that to f, and so does not read the input again.
func Borrow[T, U any](p *Plan, name string, in Splits[T], f func(*Task, T) (U, error)) Splits[U] {
	lender := in
	lender.load = func(t *Task) (T, error) {
		if tasks, err := in.keyedTasks(t); err == nil {
			if v, ok := t.rt.Borrow(tasks.Cache); ok {
				return as[T](v), nil
			}
		}
		return in.load(t)
	}
	return Derive(p, name, lender, f)
}

// DependsOn declares that of all the job's flags the parser uses only these
// values, so that a later job with other flags finds the splits cached.
// Variables and side files need no mention: Whorl notes those that the parser reads.
func (s Splits[T]) DependsOn(values ...string) Splits[T] {
	s.options, s.declared = fmt.Sprintf("%q", values), values
	return s
}

// flagsKey identifies all that a user's function may have captured.
func (p *Plan) flagsKey() string {
	files, _ := json.Marshal(p.spec.Files)
	return string(p.spec.Flags) + string(files)
}

func (s Splits[T]) keyedTasks(t *Task) (runtime.Tasks, error) {
	tasks, err := s.tasks(t)
	parts := []string{tasks.Cache, t.rt.Spec.Name, t.rt.Spec.Code, s.parser, reflect.TypeFor[T]().String(), s.options}
	// A parser may read a side file once and keep it for its other splits, which then do not note it.
	for _, value := range s.declared {
		if file, ok := t.rt.Spec.Files[value]; ok {
			parts = append(parts, fmt.Sprint(codec.Checksum(file)))
		}
	}
	var text []byte
	for _, part := range parts {
		text = append(binary.AppendUvarint(text, uint64(len(part))), part...)
	}
	key := xxh3.Hash128(text).Bytes()
	tasks.Cache = hex.EncodeToString(key[:])
	return tasks, err
}

// splitStep makes the node of a fold over the splits, for p.steps.Add.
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
		loader.Append, loader.Decode = runtime.Untyped(c)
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
