package runtime

import (
	"bytes"
	"context"
	"fmt"
	"math"
	"sync"
	"sync/atomic"

	"github.com/whorl-mr/whorl/internal/codec"
	"github.com/whorl-mr/whorl/runtime/ledger"
)

// Variable describes broadcast data.
type Variable struct {
	Name   string
	Append func(buf []byte, value any) []byte
	Decode func(data []byte) (any, error)
}

// Untyped returns a codec's methods in the form that variables, steps and loaders take.
func Untyped[T any](c *codec.Codec[T]) (encode func([]byte, any) []byte, decode func([]byte) (any, error)) {
	encode = func(buf []byte, v any) []byte {
		typed, _ := v.(T) // it is nil if T is an interface that holds nothing
		return c.Append(buf, &typed)
	}
	return encode, func(data []byte) (any, error) {
		var v T
		_, err := c.Decode(data, &v)
		return v, err
	}
}

// NewVariable describes a variable of one of the engine's own types, which are all encodable.
func NewVariable[T any](name string) *Variable {
	c, _ := codec.For[T]()
	encode, decode := Untyped(c)
	return &Variable{name, encode, decode}
}

// values keeps each variable's latest value, so that a worker's slots share one copy.
type values struct {
	mu     sync.Mutex
	byName map[string]*value
}

type value struct {
	sum uint64
	// lock guards the fields below. It is a channel so that a cancelled task need not wait for another's request.
	lock    chan struct{}
	data    []byte
	decoded any
	of      *Variable
	ready   atomic.Bool
}

func (c *values) entry(name string, stored ledger.Value) *value {
	c.mu.Lock()
	defer c.mu.Unlock()
	if e := c.byName[name]; e != nil && e.sum == stored.Sum {
		return e
	}
	if c.byName == nil {
		c.byName = map[string]*value{}
	}
	c.byName[name] = &value{sum: stored.Sum, data: stored.Data, lock: make(chan struct{}, 1)}
	return c.byName[name]
}

// stored returns a variable's stored form.
func (t *Task) stored(name string) ledger.Value {
	if stored, set := t.vars[name]; set {
		return stored
	}
	return t.stage.Program.Initial[name]
}

// get returns the shared value, or else a private copy.
func (c *values) get(t *Task, v *Variable, private bool) (any, error) {
	stored := t.stored(v.Name)
	e := c.entry(v.Name, stored)
	if !private && e.ready.Load() {
		return e.decoded, nil
	}
	select {
	case e.lock <- struct{}{}:
		defer func() { <-e.lock }()
	case <-t.Ctx.Done():
		return nil, context.Cause(t.Ctx)
	}
	var err error
	if e.data == nil {
		if e.data, err = stored.Bytes(t.Ctx, t.Store); err != nil {
			return nil, err
		}
	}
	if private {
		return v.Decode(e.data)
	}
	if !e.ready.Load() {
		e.decoded, err = v.Decode(e.data)
		e.of = v
		e.ready.Store(err == nil)
	}
	return e.decoded, err
}

// Get returns a variable's value. Tasks share it and only read it; a merge
// gets a copy of its own. A failure to fetch it aborts the attempt.
func (t *Task) Get(v *Variable) any {
	t.Reads(Dependency{Variable: v.Name})
	t.mu.Lock()
	own, ok := t.own[v.Name]
	t.mu.Unlock()
	if ok {
		return own
	}
	value, err := t.stage.values.get(t, v, t.own != nil)
	if err != nil {
		Abort(err)
	}
	if t.own != nil {
		t.mu.Lock()
		defer t.mu.Unlock()
		t.own[v.Name] = value
	}
	return value
}

// ChangedVar returns the name of a variable whose shared value has been written
// to on this worker, or "". It encodes every value, and is meant for tests of jobs.
func (t *Task) ChangedVar() string {
	t.stage.values.mu.Lock()
	defer t.stage.values.mu.Unlock()
	for name, e := range t.stage.values.byName {
		if e.ready.Load() && !bytes.Equal(e.of.Append(nil, e.decoded), e.data) {
			return name
		}
	}
	return ""
}

// Sum returns a checksum of a variable's stored value, and 0 before it is set.
func (t *Task) Sum(v *Variable) uint64 { return t.vars[v.Name].Sum }

// Merge is the one place where a job's state changes.
type Merge struct {
	*Task
	// Broke ends the innermost loop after this step.
	Broke bool

	set   map[string]bool
	notes []string
	// Overview, unless empty, replaces the job's.
	Overview string
	metrics  map[string]float64
	// gap is as in ledger.Loop, and stats describes the stage's tasks.
	gap   float64
	stats ledger.Stats
	// results holds each task's result, if the step WritesBlobs and some task did.
	results []byte
}

// Set gives a variable its value for the following steps.
func (m *Merge) Set(v *Variable, value any) {
	stored := ledger.ValueOf(v.Append(nil, value))
	m.mu.Lock()
	defer m.mu.Unlock()
	delete(m.own, v.Name)
	if old, ok := m.vars[v.Name]; !ok || old.Sum != stored.Sum || old.Size != stored.Size {
		stored.Keeps = old.Keeps // for Keep, when the new value adds to the old
		m.vars[v.Name], m.set[v.Name] = stored, true
	}
}

// Keep says that v, which this merge has set, names blobs: those of this
// stage's tasks, and those that the variables in from keep. They stay until v
// is set again or dropped.
func (m *Merge) Keep(v *Variable, from ...*Variable) {
	keeps := append([]int{m.stage.Job.Origin()}, m.vars[ledger.RedoVar].Keeps...)
	for _, f := range from {
		keeps = append(keeps, m.vars[f.Name].Keeps...)
	}
	stored := m.vars[v.Name]
	stored.Keeps = keeps
	m.vars[v.Name] = stored
}

// KeepStages says that v, which this merge has set, names blobs of just these stages' tasks. See StageOf.
func (m *Merge) KeepStages(v *Variable, stages []int) {
	stored := m.vars[v.Name]
	stored.Keeps = stages
	m.vars[v.Name] = stored
}

// StageOf returns the stage whose task wrote a blob.
func (m *Merge) StageOf(blob string) int { return ledger.StageOf(m.Spec.ID, blob) }

// Revert gives a variable back the value that it had before this merge.
func (m *Merge) Revert(v *Variable) {
	m.mu.Lock()
	defer m.mu.Unlock()
	delete(m.own, v.Name)
	delete(m.set, v.Name)
	delete(m.vars, v.Name)
	if old, ok := m.stage.Job.Vars[v.Name]; ok {
		m.vars[v.Name] = old
	}
}

// Notef tells the job's user something, once.
func (m *Merge) Notef(format string, args ...any) {
	m.notes = append(m.notes, fmt.Sprintf(format, args...))
}

// Report records a figure of this stage, for progress lines and the convergence plot.
func (m *Merge) Report(name string, x float64) { m.metrics[name] = x }

// Converging says that the job's loop will end once a figure, which is now at value, has fallen to goal.
func (m *Merge) Converging(value, goal float64) {
	if gap := math.Log(value / goal); gap > m.gap && !math.IsInf(gap, 0) {
		m.gap = gap
	}
}
