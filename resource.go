package whorl

import (
	"errors"
	"io"
	"sync"

	"github.com/whorl-mr/whorl/runtime"
)

// JobDir returns a local folder that this worker's tasks share until the job leaves the worker.
// A parser may keep its split there as a file: once the folder is gone, the split is parsed again.
func (t *Task) JobDir() (string, error) {
	t.rt.Reads(runtime.Dependency{JobDir: true})
	return t.rt.JobDir()
}

// Resource is something that is slow to open and serves one task at a time, such as an
// interpreter or a connection. A worker opens as many as its tasks use at once, and closes
// them when the job leaves it. A result must not depend on which one a task gets.
type Resource[T io.Closer] struct {
	name string
	open func(*Task) (T, error)
}

// NewResource declares a resource. What open returns outlives its task, and so must not keep the task's context.
func NewResource[T io.Closer](p *Plan, name string, open func(*Task) (T, error)) Resource[T] {
	return Resource[T]{p.steps.Unique("resource:" + name), open}
}

// Use calls use with a value that no other task has. If use fails or panics, the value is closed and not used again.
func (r Resource[T]) Use(t *Task, use func(T) error) (err error) {
	idle := as[*idleResources[T]](t.rt.Local(r.name, func() io.Closer { return new(idleResources[T]) }))
	value, ok := idle.take()
	if !ok {
		if value, err = r.open(t); err != nil {
			return err
		}
	}
	sound := false
	defer func() {
		if !sound || !idle.keep(value) {
			_ = value.Close() // the task's own outcome says more
		}
	}()
	err = use(value)
	sound = err == nil
	return err
}

type idleResources[T io.Closer] struct {
	mu     sync.Mutex
	values []T
	closed bool
}

func (r *idleResources[T]) take() (value T, ok bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	last := len(r.values) - 1
	if last >= 0 {
		value, r.values = r.values[last], r.values[:last]
	}
	return value, last >= 0
}

// keep refuses the value once the job has left the worker, which an abandoned attempt may outlast.
func (r *idleResources[T]) keep(value T) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	if !r.closed {
		r.values = append(r.values, value)
	}
	return !r.closed
}

func (r *idleResources[T]) Close() (err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, value := range r.values {
		err = errors.Join(err, value.Close())
	}
	r.values, r.closed = nil, true
	return err
}
