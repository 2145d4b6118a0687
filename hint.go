package whorl

// Hint is state that a task keeps beside its cached split from one round of a
// loop to the next, to save work: bounds on distances, say. It may be lost at
// any time, so the task must give the same result without it; whorltest checks that.
// T may be any type. Its memory counts towards the worker's cache.
type Hint[T any] struct{ name string }

// NewHint declares a hint.
func NewHint[T any](p *Plan, name string) Hint[T] { return Hint[T]{p.steps.Unique("hint:" + name)} }

// Get returns the hint of the task's split, for the task to read and change. It
// is either the zero value or exactly what the same step's task left in the
// previous round of the innermost loop, with the same split.
//
// No other attempt shares it, and it is kept only if this one succeeds. An
// accumulator must not share its memory.
func (h Hint[T]) Get(t *Task) *T { return as[*T](t.rt.Hint(h.name, func() any { return new(T) })) }

// LeftBy gives a later step the hint that the named step left beside the task's split, which is then no longer kept.
// It is the zero value, or what that step left in any of its rounds: the hint itself must show whether it is current.
func (h Hint[T]) LeftBy(t *Task, step string) *T {
	if left, ok := t.rt.TakeHints(step)[h.name].(*T); ok {
		return left
	}
	return new(T)
}
