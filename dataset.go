package whorl

import (
	"cmp"
	"errors"
	"fmt"
	"iter"
	"sort"
	"sync/atomic"

	"github.com/whorl-mr/whorl/internal/input"
	"github.com/whorl-mr/whorl/internal/plan"
	"github.com/whorl-mr/whorl/runtime"
)

// Dataset is a stream of records, cut into splits. Where it changes no result,
// the step that reads a dataset also computes it, so that it is never stored.
//
// An emitted record may reach the next callback as it is, not as a copy. So do
// not change it afterwards, unless it goes straight to a shuffle or a Write,
// which copy what they are given.
type Dataset[T any] struct {
	// tasks gives the splits; its Cache identifies their content.
	tasks tasksFunc
	// read passes the records of split t.Index() to emit, and stops at its first error.
	read readFunc[T]
	// borrow, if set, is a quicker read whose records are valid only during emit.
	borrow readFunc[T]
	// runs, if set, reads the same records many at a time.
	runs readFunc[input.Run[T]]
	// fromShuffle says that the records are decoded from a shuffle. A reader may then run ahead of its own
	// callbacks, since no user's code reuses a record's memory, and no error needs the line of an input.
	fromShuffle bool
	// coarsen, if set, asks the input behind the dataset for fewer, larger splits.
	coarsen func()
	// flow is nil for records that come from no input.
	flow *plan.Flow
}

// readFunc passes each record by a pointer, which is valid during the call and only for reading.
// By value, a wide record would be copied two or three times at every step.
type readFunc[T any] = func(t *Task, emit func(*T) error) error

// byValue adapts emit to a source that has no variable for its records.
func byValue[T any](emit func(*T) error) func(T) error {
	var held T
	return func(record T) error {
		held = record
		return emit(&held)
	}
}

// Pair is a record with a key.
type Pair[K, V any] struct {
	Key   K `whorl:"inline"`
	Value V `whorl:"inline"`
}

// source returns the dataset of an input reader.
func source[T any](tasks tasksFunc, read readFunc[T]) Dataset[T] {
	return Dataset[T]{tasks: tasks, read: read}
}

// lend reads a split for a caller that keeps no record.
func (d Dataset[T]) lend(t *Task, emit func(*T) error) error {
	if d.borrow != nil {
		return d.borrow(t, emit)
	}
	return d.read(t, emit)
}

var errTwice = Permanent(errors.New("records are streamed and can be ranged over only once; collect them if they fit in memory"))

// stop is the error with which a range loop ends a read early. The reader wraps it with the record's
// file and line, and if the user's function then returns an error, iterate fills that in as the cause.
type stop struct{ cause error }

func (s *stop) Error() string { return fmt.Sprint(s.cause) }
func (s *stop) Unwrap() error { return s.cause }

// iterate gives use the records of a split, for one pass.
func (d Dataset[T]) iterate(t *Task, use func(iter.Seq[T]) error) error {
	var readErr error
	var stopped *stop
	passes := 0
	err := use(func(yield func(T) bool) {
		passes++
		if passes > 1 {
			return
		}
		readErr = d.read(t, func(record *T) error {
			if stopped == nil {
				if yield(*record) {
					return nil
				}
				stopped = &stop{}
			}
			return stopped
		})
	})
	switch {
	case passes > 1:
		return errTwice
	case stopped == nil:
		return cmp.Or(readErr, err)
	case err != nil && errors.Is(readErr, stopped) && runtime.FileOf(err) == "":
		stopped.cause = err
		return readErr
	}
	return err
}

// outlet is the emit function of a callback. It keeps the first error of what lies downstream.
type outlet[T any] struct {
	to     func(*T) error
	held   T
	failed atomic.Bool // a callback may emit from another goroutine than it reads in
	err    error
}

// emitter returns that function. A method value would copy each record once more.
func (o *outlet[T]) emitter() func(T) {
	return func(record T) {
		o.held = record
		o.pass()
	}
}

// pass sends the held record on.
func (o *outlet[T]) pass() {
	if o.err != nil {
		return
	}
	if err := o.to(&o.held); err != nil {
		o.err = err
		o.failed.Store(true)
	}
}

// pairEmitter is the emitter of a callback that emits keys and values.
func pairEmitter[K, V any](o *outlet[Pair[K, V]]) func(K, V) {
	return func(key K, value V) {
		o.held.Key, o.held.Value = key, value
		o.pass()
	}
}

// or returns the error from downstream if there is one, since that probably caused err, and else err.
func (o *outlet[T]) or(err error) error {
	if o.err != nil {
		return o.err
	}
	return err
}

// computed returns the dataset that a user's code makes from each split of in.
func computed[T, U any](p *Plan, name string, in Dataset[T], read readFunc[U]) Dataset[U] {
	d := Dataset[U]{tasks: in.tasks, read: read}
	f := p.steps.NewFlow(in.flow)
	f.Name = name
	f.Store = func() *runtime.Node {
		s := newStored(p, name)
		node := storeStep(p, name, d, s, nil, nil)
		f.Stored, d = &s.Stored, storedRecords[U](p, name, s)
		return node
	}
	return Dataset[U]{
		flow: f, coarsen: in.coarsen,
		tasks: func(t *Task) (runtime.Tasks, error) { return d.tasks(t) },
		read:  func(t *Task, emit func(*U) error) error { return d.read(t, emit) },
	}
}

// Map returns the records that f emits for each record of in, in order.
func Map[T, U any](p *Plan, name string, in Dataset[T], f func(t *Task, record T, emit func(U)) error) Dataset[U] {
	return computed(p, name, in, func(t *Task, to func(*U) error) error {
		out := &outlet[U]{to: to}
		return mapRecords(t, in, f, out.emitter(), &out.err)
	})
}

// mapRecords calls f for each record of a split. It stops at an error of f, or at one that emit leaves in failed.
func mapRecords[T, E any](t *Task, in Dataset[T], f func(*Task, T, E) error, emit E, failed *error) error {
	if in.runs == nil {
		return in.read(t, func(record *T) error {
			if err := f(t, *record, emit); *failed == nil {
				return err
			}
			return *failed // that probably caused any error of f
		})
	}
	// A wide record is copied to the stack and then to the arguments, and the second copy would stall
	// until the first has reached memory. So each goes to the stack one call early.
	return in.runs(t, func(run *input.Run[T]) (err error) {
		rows, last := run.Rows, len(run.Rows)-1
		even, odd := rows[0], rows[0]
		for i := 0; i <= last && err == nil && *failed == nil; i++ {
			run.At = i
			if next := &rows[min(i+1, last)]; i%2 == 0 {
				odd = *next
				err = f(t, even, emit)
			} else {
				even = *next
				err = f(t, odd, emit)
			}
		}
		if *failed != nil {
			return *failed
		}
		return err
	})
}

// MapSplit is a Map that calls f once for each split, also an empty one. The
// records can be ranged over once. F may range in one goroutine and emit in
// another, as long as both are done when it returns.
func MapSplit[T, U any](p *Plan, name string, in Dataset[T], f func(t *Task, records iter.Seq[T], emit func(U)) error) Dataset[U] {
	return computed(p, name, in, func(t *Task, to func(*U) error) error {
		out := &outlet[U]{to: to}
		return out.or(in.iterate(t, func(records iter.Seq[T]) error {
			return f(t, func(yield func(T) bool) {
				records(func(record T) bool { return !out.failed.Load() && yield(record) })
			}, out.emitter())
		}))
	})
}

// FromSplits returns the records that f emits for each cached split, in order.
func FromSplits[T, U any](p *Plan, name string, in Splits[T], f func(t *Task, split T, emit func(U)) error) Dataset[U] {
	d := computed(p, name, Dataset[T]{tasks: in.keyedTasks}, func(t *Task, to func(*U) error) error {
		out := &outlet[U]{to: to}
		return out.or(f(t, as[T](t.rt.Split), out.emitter()))
	})
	d.flow.Load = func(node *runtime.Node) {
		node.Step.Loader = in.loader()
		if in.use != nil {
			in.use(node)
		}
	}
	return d
}

// Generate returns the records that one task emits, typically from variables.
func Generate[T any](p *Plan, name string, f func(t *Task, emit func(T)) error) Dataset[T] {
	d := computed(p, name, Dataset[T]{tasks: oneTask}, func(t *Task, to func(*T) error) error {
		out := &outlet[T]{to: to}
		return out.or(f(t, out.emitter()))
	})
	d.flow.Load = func(node *runtime.Node) { node.Step.Single = true }
	return d
}

// Parse turns each split of a dataset into one value, which workers cache.
//
// A split may be parsed many times, and parse must give the same value each
// time: the job fails if it does not. So draw random numbers only from Task.Rand.
// If parse reads a variable, a side file or the round, the value is made again once that changes.
func Parse[T, U any](p *Plan, name string, in Dataset[T], parse func(t *Task, records iter.Seq[T]) (U, error)) Splits[U] {
	name = p.steps.Unique(name)
	return Splits[U]{
		tasks:   in.tasks,
		parser:  name,
		options: p.flagsKey(),
		use:     func(node *runtime.Node) { in.flow.ParsedBy(node) },
		load: func(t *Task) (U, error) {
			parsed, err := t.rt.RunParser(name, func() (any, error) { return collect(t, in, parse) })
			return as[U](parsed), err
		},
	}
}

func collect[T, U any](t *Task, in Dataset[T], f func(*Task, iter.Seq[T]) (U, error)) (U, error) {
	var value U
	err := in.iterate(t, func(records iter.Seq[T]) (err error) {
		value, err = f(t, records)
		return err
	})
	return value, err
}

// FoldRecords is a Fold over a dataset. It streams the records and caches nothing.
func FoldRecords[T, A any](p *Plan, name string, in Dataset[T],
	run func(t *Task, records iter.Seq[T]) (A, error), combine func(a, b A) A, merge func(*Merge, A) error,
) {
	p.steps.AddReader(in.flow, newStep(p, name, in.tasks, func(t *Task) (A, error) { return collect(t, in, run) }, combine, merge))
	p.steps.MaySetVars()
}

// Union returns the records of first, then those of each other dataset.
func Union[T any](p *Plan, first Dataset[T], more ...Dataset[T]) Dataset[T] {
	parts := append([]Dataset[T]{first}, more...)
	var flows []*plan.Flow
	for _, part := range parts {
		flows = append(flows, part.flow)
	}
	f := p.steps.NewFlow(flows...)
	f.Renumbers = true
	return Dataset[T]{
		flow: f,
		tasks: func(t *Task) (runtime.Tasks, error) {
			all, err := concatenate(t, parts)
			return all.Tasks, err
		},
		read: func(t *Task, emit func(*T) error) error {
			all, err := concatenate(t, parts)
			if err != nil {
				return err
			}
			part, i := all.locate(t.Index())
			return parts[part].read(&Task{t.rt.View(i, all.parts[part].N)}, emit)
		},
		coarsen: func() {
			for _, part := range parts {
				part.preferLargeSplits()
			}
		},
	}
}

func (d Dataset[T]) preferLargeSplits() {
	if d.coarsen != nil {
		d.coarsen()
	}
}

// concatenation is the splits of several datasets, one after the other.
type concatenation struct {
	runtime.Tasks
	parts  []runtime.Tasks
	starts []int
}

func concatenate[T any](t *Task, datasets []Dataset[T]) (*concatenation, error) {
	c := &concatenation{}
	for _, d := range datasets {
		part, err := d.tasks(t)
		if err != nil {
			return c, err
		}
		c.parts, c.starts = append(c.parts, part), append(c.starts, c.N)
		c.N, c.Memory, c.Cache = c.N+part.N, max(c.Memory, part.Memory), fmt.Sprintf("%s(%d:%s)", c.Cache, len(part.Cache), part.Cache)
	}
	c.Size = func(split int) int64 {
		if part, i := c.locate(split); c.parts[part].Size != nil {
			return c.parts[part].Size(i)
		}
		return 0
	}
	c.Describe = func(split int) string {
		if part, i := c.locate(split); c.parts[part].Describe != nil {
			return c.parts[part].Describe(i)
		}
		return ""
	}
	return c, nil
}

func (c *concatenation) locate(split int) (part, i int) {
	part = sort.SearchInts(c.starts, split+1) - 1
	return part, split - c.starts[part]
}

// Iterate carries a dataset through up to n rounds of a Loop. Round declares
// the steps that make the next dataset from the current one. The loop ends
// after a round in whose result no record is active; with a nil active it runs
// all n. If a merge calls Break, the result is what that round started with.
func Iterate[T any](p *Plan, name string, start Dataset[T], n int,
	round func(Dataset[T]) Dataset[T], active func(T) bool,
) Dataset[T] {
	s := newStored(p, name)
	current := storedRecords[T](p, name, s)
	p.steps.AddReader(start.flow, storeStep(p, name+"-start", start, s, nil, nil))
	current.flow = p.steps.NewFlow()
	current.flow.Stored = &s.Stored
	p.Loop(n, func() {
		next := round(current)
		p.steps.AddReader(next.flow, storeStep(p, name, next, s, active, func(m *Merge, count int64) {
			m.Report("active", float64(count))
			m.Converging(float64(count), 0.5)
			if count == 0 {
				m.Break()
			} else if m.Round() == n-1 {
				m.Notef("%s stopped after %d rounds, with %d records still active", name, n, count)
			}
		}))
	})
	return current
}
