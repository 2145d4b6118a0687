package whorl

import (
	"errors"
	"iter"
	"math"

	"github.com/whorl-mr/whorl/runtime"
	"github.com/whorl-mr/whorl/runtime/partition"
)

// Partitions is state that is too large for a Var. Each partition has a static
// side G, which is one cached split, a state of values of type S, and an inbox of
// messages of type M. A step over them is a round: it delivers the mail that the
// previous round sent, and stores only new mail and the values that changed.
type Partitions[G, S, M any] struct {
	static   Splits[G]
	manifest Var[partition.Manifest]
	types    *partition.Types[S, M]
	// whileMail is true while the plan is in the body of WhileMail.
	whileMail bool
}

// NewPartitions makes a partition of each split, with an empty state and no mail.
// S and M must be encodable, as for NewVar. The splits must not change from round to round.
func NewPartitions[S, M, G any](p *Plan, name string, static Splits[G]) *Partitions[G, S, M] {
	manifest := newVar(p, "partitions:"+name, partition.Manifest(nil))
	types := &partition.Types[S, M]{
		Name:     manifest.rt.Name,
		Values:   codecFor[S](p, "the state of "+name),
		Messages: codecFor[M](p, "the messages of "+name),
		Count:    recordsIn[M],
	}
	if types.Values != nil {
		types.Records = codecFor[partition.Record[S]](p, "the changes of "+name)
	}
	return &Partitions[G, S, M]{static: static, manifest: manifest, types: types}
}

// Partition is a task's own partition, whose number is the task's Index. It is for one goroutine.
type Partition[G, S, M any] struct {
	// Static is the cached split, which the task must not change.
	Static G

	task *partition.Task[S, M]
	// readOnly says that the step is no round, and so stores nothing.
	readOnly bool
}

// State returns the partition's values. Change them only through Set and Replace.
func (part *Partition[G, S, M]) State() []S { return part.task.State }

// Set changes one value of the state. Values must not share memory with each other, the static side or a message.
func (part *Partition[G, S, M]) Set(i int, value S) { part.task.Set(i, value) }

// Replace makes values the whole state, of any length. It may be the slice that State returned.
func (part *Partition[G, S, M]) Replace(values []S) { part.task.Replace(values) }

// Inbox returns the messages of the previous round with their senders' numbers, in the order of the senders and
// then of sending. They need not fit in memory together. A task must not change them, since others may share them.
func (part *Partition[G, S, M]) Inbox() iter.Seq2[int, M] {
	return func(yield func(int, M) bool) {
		if err := part.task.Receive(yield); err != nil {
			runtime.Abort(err)
		}
	}
}

var errReadOnly = Permanent(errors.New("FromPartitions only reads: to change the state or send mail, use Each or FoldPartitions"))

// Send copies a message to the next round's inbox of each of these partitions, which
// may include the sender. A message with several recipients is stored once.
func (part *Partition[G, S, M]) Send(message M, to ...int) {
	if part.readOnly {
		runtime.Abort(errReadOnly)
	}
	if err := part.task.Send(&message, to); err != nil {
		runtime.Abort(err)
	}
}

// Broadcast sends a message to every partition.
func (part *Partition[G, S, M]) Broadcast(message M) { part.Send(message, part.task.Everyone()...) }

// open passes the task's partition to use. If that succeeds, the worker keeps the state for the next round.
func (parts *Partitions[G, S, M]) open(t *Task, use func(*Partition[G, S, M]) error) error {
	task, err := partition.Open(t.rt, t.env(0), parts.types, parts.manifest.Get(t))
	if err != nil {
		return err
	}
	defer task.Close()
	if err := use(&Partition[G, S, M]{Static: as[G](t.rt.Split), task: task}); err != nil {
		return err
	}
	task.KeepState()
	return nil
}

// round is the accumulator of a step over partitions. Value counts only if some partition ran.
type round[A any] struct {
	Results []partition.Result
	Value   A
}

// FoldPartitions adds a round. Run is called for each partition, and its accumulators
// are combined and merged as in Fold. Mail that run does not read is dropped.
func FoldPartitions[G, S, M, A any](p *Plan, name string, parts *Partitions[G, S, M],
	run func(*Task, *Partition[G, S, M]) (A, error), combine func(a, b A) A, merge func(*Merge, A) error,
) {
	needsMail := parts.whileMail
	runTask := func(t *Task, _ G) (r round[A], err error) {
		if needsMail && !parts.manifest.Get(t).HasMail(t.Index()) {
			return r, nil
		}
		err = parts.open(t, func(part *Partition[G, S, M]) error {
			if r.Value, err = run(t, part); err != nil {
				return err
			}
			result, err := part.task.Finish()
			r.Results = []partition.Result{result}
			return err
		})
		return r, err
	}
	join := func(a, b round[A]) round[A] {
		switch {
		case len(a.Results) == 0:
			return b
		case len(b.Results) == 0:
			return a
		}
		return round[A]{append(a.Results, b.Results...), combine(a.Value, b.Value)}
	}
	node := splitStep(p, name, parts.static, runTask, join, func(m *Merge, all round[A]) error {
		parts.manifest.Get(m.Task).Commit(m.merge, parts.manifest.rt, all.Results)
		return merge(m, all.Value)
	})
	node.Step.Tasks = func(rt *runtime.Task) (runtime.Tasks, error) { return parts.tasks(&Task{rt}, needsMail) }
	node.Step.ConsumesMail, node.Step.Stores = true, "partitions"
	p.steps.Add(node)
	p.steps.MaySetVars()
}

func (parts *Partitions[G, S, M]) tasks(t *Task, needsMail bool) (runtime.Tasks, error) {
	tasks, err := parts.static.keyedTasks(t)
	manifest := parts.manifest.Get(t)
	// The estimate only limits how many tasks run at once. It must not refuse a task that streams its mail.
	tasks.Memory = max(tasks.Memory, min(manifest.Memory(), t.rt.Budget/3))
	if needsMail {
		tasks.Idle = func(i int) bool { return !manifest.HasMail(i) }
	}
	return tasks, err
}

// Each adds a round that has no accumulator.
func (parts *Partitions[G, S, M]) Each(p *Plan, name string, run func(*Task, *Partition[G, S, M]) error) {
	type none struct{}
	FoldPartitions(p, name, parts,
		func(t *Task, part *Partition[G, S, M]) (none, error) { return none{}, run(t, part) },
		func(none, none) none { return none{} },
		func(*Merge, none) error { return nil })
}

// WhileMail is a Loop that goes on for as long as some partition has mail, or until a merge calls Break.
// The rounds that body adds run only the partitions that have mail; if none has, a merge gets the zero value.
func (parts *Partitions[G, S, M]) WhileMail(p *Plan, body func()) {
	outer := parts.whileMail
	parts.whileMail = true
	p.Loop(math.MaxInt32, body)
	parts.whileMail = outer
	loop := p.steps.Last()
	loop.While = func(t *runtime.Task) bool { return parts.manifest.Get(&Task{t}).AnyMail() }
	loop.When = func(t *runtime.Task) (bool, error) { return loop.While(t), nil }
}

// Revert, in the merge of a round, leaves all states and inboxes as they were before that round.
func (parts *Partitions[G, S, M]) Revert(m *Merge) { m.merge.Revert(parts.manifest.rt) }

// FromPartitions returns the records that f emits for each partition, in order.
// It is no round: f can read the state and the inbox, and both stay as they are.
func FromPartitions[G, S, M, U any](p *Plan, name string, parts *Partitions[G, S, M],
	f func(t *Task, part *Partition[G, S, M], emit func(U)) error,
) Dataset[U] {
	return FromSplits(p, name, parts.static, func(t *Task, _ G, emit func(U)) error {
		return parts.open(t, func(part *Partition[G, S, M]) error {
			part.readOnly = true
			err := f(t, part, emit)
			if part.task.Changed() {
				return errReadOnly
			}
			return err
		})
	})
}
