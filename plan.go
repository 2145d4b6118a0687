package whorl

import (
	"reflect"

	"github.com/whorl-mr/whorl/internal/codec"
	"github.com/whorl-mr/whorl/internal/plan"
	"github.com/whorl-mr/whorl/runtime"
	"github.com/whorl-mr/whorl/runtime/ledger"
)

// Plan collects a job's steps, in the order in which they run.
type Plan struct {
	spec  *ledger.Spec
	steps *plan.Plan
	// planners make up stage 0. Each returns an encoded value, and what its merge does with that.
	planners []planner
	// inputs lists the named inputs that the job reads; the main one is "".
	inputs []string
}

func newPlan(spec *ledger.Spec) *Plan {
	p := &Plan{spec: spec, steps: plan.New()}
	p.addPlanning()
	return p
}

// Loop repeats the steps that body adds, up to n times or until a merge calls
// Break. The rounds of an outermost Loop are the job's iterations.
func (p *Plan) Loop(n int, body func()) {
	counted := !p.steps.Inside(func(block *runtime.Node) bool { return block.Counted })
	p.steps.Block(&runtime.Node{Times: n, Loop: true, Counted: counted}, body)
}

// Repeat is a Loop whose rounds are not counted as iterations, such as those of a seeding phase.
func (p *Plan) Repeat(n int, body func()) { p.steps.Block(&runtime.Node{Times: n, Loop: true}, body) }

// If runs the steps that body adds only if cond, which may read variables, is true on reaching them.
func (p *Plan) If(cond func(*Task) bool, body func()) {
	when := func(t *runtime.Task) (bool, error) { return cond(&Task{t}), nil }
	p.steps.Block(&runtime.Node{Times: 1, When: when}, body)
}

// Reducers returns the job's --reducers, or 0, for a plan that chooses the number of its partitions itself.
func (p *Plan) Reducers() int { return p.spec.Reducers }

// Sampled reports whether --sample leaves out a part of the input, so that a job which needs all of it can refuse.
func (p *Plan) Sampled() bool { return p.spec.Sample > 0 }

func (p *Plan) finish() error {
	if err := p.steps.Err(); err != nil {
		return err
	}
	p.steps.PlaceFlows()
	p.steps.AddPublishing(p.spec)
	return p.steps.Err()
}

// codecFor returns the codec of T. If there is none it fails the plan and returns nil.
func codecFor[T any](p *Plan, what string) *codec.Codec[T] {
	c, err := codec.For[T]()
	if err != nil {
		p.steps.Failf("%s: %w", what, err)
		return nil
	}
	p.steps.Stores(what, reflect.TypeFor[T]())
	return c
}

// as recovers the type of a value that went through the runtime.
func as[T any](v any) T {
	typed, _ := v.(T)
	return typed
}

type planner struct {
	run   func(*Task) ([]byte, error)
	merge func(*Merge, []byte) error
}

// planned returns a variable that stage 0 sets to what run returns. If report
// is not nil, it is called once with the value, to tell the user what was found.
func planned[T any](p *Plan, name string, run func(*Task) (T, error), report func(*Merge, T)) Var[T] {
	var zero T
	v := newVar(p, name, zero)
	p.planners = append(p.planners, planner{
		run: func(t *Task) ([]byte, error) {
			value, err := run(t)
			return v.rt.Append(nil, value), err
		},
		merge: func(m *Merge, data []byte) error {
			value, err := v.rt.Decode(data)
			if err == nil {
				v.Set(m, as[T](value))
				if report != nil {
					report(m, as[T](value))
				}
			}
			return err
		},
	})
	return v
}

func (p *Plan) addPlanning() {
	run := func(t *Task) ([][]byte, error) {
		values := make([][]byte, len(p.planners))
		for i, planner := range p.planners {
			var err error
			if values[i], err = planner.run(t); err != nil {
				return nil, err
			}
		}
		return values, nil
	}
	merge := func(m *Merge, values [][]byte) error {
		for i, planner := range p.planners {
			if err := planner.merge(m, values[i]); err != nil {
				return err
			}
		}
		return nil
	}
	p.steps.Add(newStep(p, "plan", oneTask, run, nil, merge))
}

// tasksFunc lists the tasks of a stage.
type tasksFunc func(*Task) (runtime.Tasks, error)

func oneTask(*Task) (runtime.Tasks, error) { return runtime.Tasks{N: 1}, nil }

// newStep makes the node of a typed fold, for p.steps.Add. With one task, combine may be nil.
func newStep[A any](p *Plan, name string, tasks tasksFunc,
	run func(*Task) (A, error), combine func(a, b A) A, merge func(*Merge, A) error,
) *runtime.Node {
	step := &runtime.Step{
		Name:    p.steps.Unique(name),
		Single:  combine == nil,
		Tasks:   func(t *runtime.Task) (runtime.Tasks, error) { return tasks(&Task{t}) },
		Run:     func(t *runtime.Task) (any, error) { return run(&Task{t}) },
		Combine: func(a, b any) any { return combine(as[A](a), as[A](b)) },
		Merge:   func(m *runtime.Merge, acc any) error { return merge(&Merge{&Task{m.Task}, m}, as[A](acc)) },
	}
	step.Append, step.Decode = runtime.Untyped(codecFor[A](p, "the accumulator of step "+name))
	return &runtime.Node{Step: step}
}
