package whorl

import "github.com/whorl-mr/whorl/runtime"

// Var is broadcast data: any task reads it, and only a merge sets it.
type Var[T any] struct{ rt *runtime.Variable }

// NewVar declares a variable. T must be encodable: exported fields of numbers,
// strings, slices, arrays, maps, pointers and such structs.
func NewVar[T any](p *Plan, name string, initial T) Var[T] { return newVar(p, "var:"+name, initial) }

// newVar declares a variable whose name cannot clash with a user's.
func newVar[T any](p *Plan, name string, initial T) Var[T] {
	v := &runtime.Variable{Name: p.steps.Unique("." + name)[1:]}
	c := codecFor[T](p, name)
	v.Append, v.Decode = runtime.Untyped(c)
	if c != nil {
		p.steps.DeclareVar(v.Name, c.Append(nil, &initial))
	}
	return Var[T]{v}
}

// Get returns the current value. Tasks share it and must not change it; a merge
// gets a copy of its own. Call it once per task or split, not once per number.
func (v Var[T]) Get(t *Task) T { return as[T](t.rt.Get(v.rt)) }

// Set gives the variable its value for all later steps.
func (v Var[T]) Set(m *Merge, value T) { m.merge.Set(v.rt, value) }
