package whorl

import (
	"bytes"
	"context"
	"fmt"
	"slices"

	"github.com/zeebo/xxh3"

	"github.com/whorl-mr/whorl/internal/input"
	"github.com/whorl-mr/whorl/internal/plan"
	"github.com/whorl-mr/whorl/runtime"
	"github.com/whorl-mr/whorl/runtime/ledger"
)

// ReadOption changes what a reader reads, or how.
type ReadOption interface{ applyRead(*readOptions) error }

type readOptions struct {
	name        string
	table       input.Options
	reuse       bool
	headerLines func(name, head string) int
	// keepMissing runs when the job is planned.
	keepMissing func(*Task) (bool, error)
	// deferred says that the reader plans its input in its own place among the steps.
	deferred bool
	// These are as in input.Input.
	asText, hasAsText bool
	partitions        []input.PartitionFilter
	keepWhole         func(name, head string) string
	same              func(*Task) ([]Column, error)
}

type readOption func(*readOptions)

func (f readOption) applyRead(o *readOptions) error {
	f(o)
	return nil
}

// From reads a named input in place of the main one.
func From(name string) ReadOption { return readOption(func(o *readOptions) { o.name = name }) }

// WhereFolder reads only the files in those NAME=VALUE partitions whose value passes
// keep, and never opens the others. A null is the empty string. Keep runs when the job is planned.
func WhereFolder(name string, keep func(value string) bool) ReadOption {
	return readOption(func(o *readOptions) {
		o.partitions = append(o.partitions, input.PartitionFilter{Name: name, Keep: keep})
	})
}

// KeepWhole lets Lines and Text leave some large files uncut, so that one task reads all of such a file.
// When the job is planned, why gets a file's name and its first 64 KiB. It returns "" if the file may
// be cut, and otherwise the reason. The user sees the first file's reason as a note.
func KeepWhole(why func(name, head string) string) ReadOption {
	return readOption(func(o *readOptions) { o.keepWhole = why })
}

// SampleHeaders makes Text keep a file's header under --sample. Given the file's name and its start, lines says how many lines that has.
// In such a file, a row whose quoted cell holds line breaks is drawn whole.
func SampleHeaders(lines func(name, head string) int) ReadOption {
	return readOption(func(o *readOptions) { o.headerLines = lines })
}

// TextFlags are the flags that say how lines are read. Embed them in a job's
// flags, and pass them to Lines or Text as an option.
type TextFlags struct {
	AsText bool `help:"Read the input as lines even if it seems not to be text." json:",omitempty"`
}

func (f TextFlags) applyRead(o *readOptions) error {
	o.asText, o.hasAsText = f.AsText, true
	return nil
}

// InputFile returns the name of the input file whose records the task is being
// given, and "" if it reads none. With a cached split it is the last file that the parser read.
func (t *Task) InputFile() string { return t.rt.Input.Name }

// InFile says that err is about a whole input file. Without it, the error of a function that ranges
// over records names the record last given to it, which misleads if the function reads ahead.
func InFile(name string, err error) error { return runtime.InFile(name, err) }

// InputRange returns the bytes of that file in which the task's records start.
func (t *Task) InputRange() (start, length int64) { return t.rt.Input.Start, t.rt.Input.Length }

// Lines returns the input's lines, without their ends and without a byte-order
// mark. A line keeps its neighbours in memory too: clone those that you keep long.
func Lines(p *Plan, opts ...ReadOption) Dataset[string] {
	return records(newReader(p, opts, planText), (*input.Reader).Lines)
}

// Text returns the same lines in blocks of up to about 256 KiB, for a job that
// scans them itself. Every line of a block ends in a single LF.
func Text(p *Plan, opts ...ReadOption) Dataset[string] {
	return records(newReader(p, opts, planText), readValues((*input.Reader).Text))
}

// Sequence is one record of a FASTA file.
type Sequence struct {
	// ID is the title line up to its first space, and Description the rest.
	ID, Description string
	// Letters are as they are written, in either case, less white space.
	Letters string
}

// FASTA returns the sequences of FASTA files.
func FASTA(p *Plan, opts ...ReadOption) Dataset[Sequence] {
	return records(newReader(p, opts, planText), func(r *input.Reader, ctx context.Context, emit func(*Sequence) error) error {
		return r.FASTA(ctx, func(id, description, letters string) error { return emit(&Sequence{id, description, letters}) })
	})
}

// Document is a whole file, with any compression undone.
type Document struct {
	Name string
	Data []byte
}

// Files returns each file of the input as one record.
func Files(p *Plan, opts ...ReadOption) Dataset[Document] {
	return records(newReader(p, opts, planFiles), func(r *input.Reader, ctx context.Context, emit func(*Document) error) error {
		return r.Documents(ctx, func(name string, data []byte) error { return emit(&Document{name, data}) })
	})
}

// inputPlanner plans an input's splits, in stage 0.
type inputPlanner func(*Task, input.Input, readOptions) (*input.Plan, error)

func planText(t *Task, in input.Input, _ readOptions) (*input.Plan, error) {
	return input.PlanText(t.Context(), in)
}

func planFiles(_ *Task, in input.Input, _ readOptions) (*input.Plan, error) {
	return input.PlanFiles(in)
}

// inputReader is one use of an input by a plan.
type inputReader struct {
	readOptions
	plan   Var[input.Plan]
	coarse bool
	flow   *plan.Flow
	// planning is the block in which a deferred reader plans its input.
	planning *runtime.Node
}

// readerOf returns a reader that has its options, but no plan yet.
func readerOf(p *Plan, opts []ReadOption) *inputReader {
	r := &inputReader{}
	for _, opt := range opts {
		if err := opt.applyRead(&r.readOptions); err != nil {
			p.steps.Failf("%w", err)
		}
	}
	r.coarse = r.table.Edges // each split names most nodes again
	r.table.HasFlags = r.table.HasFlags && bytes.Contains(p.spec.Flags, []byte(`"SkipBadRows"`))
	if !slices.Contains(p.inputs, r.name) {
		p.inputs = append(p.inputs, r.name)
	}
	r.flow = p.steps.NewInput(r.name)
	return r
}

func newReader(p *Plan, opts []ReadOption, plan inputPlanner) *inputReader {
	r := readerOf(p, opts)
	run := func(t *Task) (input.Plan, error) {
		planned, err := plan(t, r.input(t), r.readOptions)
		if err != nil {
			return input.Plan{}, err
		}
		return *planned, nil
	}
	report := func(m *Merge, planned input.Plan) {
		for _, note := range planned.Notes {
			m.Notef("%s", note)
		}
	}
	if !r.deferred {
		r.plan = planned(p, "input:"+r.name, run, report)
		return r
	}
	r.plan, r.planning = newVar(p, "input:"+r.name, input.Plan{}), &runtime.Node{Times: 1}
	p.steps.Block(r.planning, func() {
		Do(p, "plan", run, func(m *Merge, planned input.Plan) error {
			r.plan.Set(m, planned)
			report(m, planned)
			return nil
		})
	})
	return r
}

// addAfterPlanning puts a step right after the one that plans the reader's input.
func (r *inputReader) addAfterPlanning(p *Plan, step *runtime.Node) {
	r.flow.ParsedBy(step)
	if r.deferred {
		r.planning.Body = slices.Insert(r.planning.Body, 1, step)
	} else {
		p.steps.AddAfterPlanning(step)
	}
}

func (r *inputReader) input(t *Task) input.Input {
	return input.Input{
		Store: t.rt.Store, Files: t.rt.Spec.Inputs[r.name], SplitSize: t.rt.Spec.SplitSize, Coarse: r.coarse,
		Budget: t.rt.Budget, AsText: r.asText, HasAsText: r.hasAsText, Partitions: r.partitions, KeepWhole: r.keepWhole,
	}
}

func (r *inputReader) tasks(t *Task) (runtime.Tasks, error) {
	plan := r.plan.Get(t)
	files := plan.Files(r.input(t).Files)
	key := plan.Key
	if sample := r.sample(t); sample.Fraction > 0 {
		key += fmt.Sprint(" ", sample.Fraction, sample.Seed, sample.HeaderLines != nil)
	}
	return runtime.Tasks{
		N:        plan.Splits(),
		Size:     func(i int) int64 { size, _ := plan.Estimate(files, i); return size },
		Describe: func(i int) string { return plan.Describe(files, i) },
		Cache:    key,
		Memory:   plan.Memory,
	}, nil
}

func (r *inputReader) sample(t *Task) input.Sample {
	return input.Sample{Fraction: t.rt.Spec.Sample, Seed: t.rt.Spec.SampleSeed + xxh3.HashString(r.name), HeaderLines: r.headerLines}
}

// measure adds what a reader has read to the task's figures.
func (t *Task) measure(split *input.Reader) {
	records, bytes := split.Volume()
	t.rt.Measure(ledger.Volume{RecordsIn: records, BytesIn: bytes})
	if split.Blank > 0 && !split.Check {
		t.Count("blank rows left out", int64(split.Blank))
	}
}

// open returns the reader of the task's split.
func (r *inputReader) open(t *Task) *input.Reader {
	plan, in := r.plan.Get(t), r.input(t)
	in.Files = plan.Files(in.Files)
	return &input.Reader{
		Input: in, Plan: &plan, Split: t.Index(), Sample: r.sample(t),
		Progress: t.Progress, Enter: func(at input.Place) { t.rt.Input = at },
	}
}

// splitReader passes on the records of a split.
type splitReader[T any] = func(*input.Reader, context.Context, func(*T) error) error

// readValues adapts a reader that passes its records by value.
func readValues[T any](read func(*input.Reader, context.Context, func(T) error) error) splitReader[T] {
	return func(r *input.Reader, ctx context.Context, emit func(*T) error) error {
		return read(r, ctx, byValue(emit))
	}
}

// records makes the dataset of a reader, whose errors and panics name the record in hand.
func records[T any](r *inputReader, read splitReader[T]) Dataset[T] {
	reader := func(borrow bool) readFunc[T] {
		return func(t *Task, emit func(*T) error) error {
			split, returned := r.open(t), false
			split.Borrow, split.ReuseRows = borrow, r.reuse
			err := split.Locate(t.Context(), runtime.Protect(func() error {
				err := read(split, t.Context(), emit)
				returned = true
				return err
			}))
			t.measure(split)
			if !returned { // emit may be the body of a range loop, whose panic must go on
				runtime.Abort(err)
			}
			return err
		}
	}
	data := source(r.tasks, reader(false))
	data.borrow, data.flow = reader(true), r.flow
	data.coarsen = func() { r.coarse = true }
	return data
}

// skippedRows is what --skip-bad-rows left out.
type skippedRows struct {
	Count, Rows int
	Faults      []input.Fault
}

// reportSkipped adds a first step that counts and lists the rows to be skipped.
// Later passes could not: they may repeat, or find their splits cached.
func (r *inputReader) reportSkipped(p *Plan, read func(*Task, *input.Reader) error) {
	if !r.table.SkipBadRows {
		return
	}
	check := func(t *Task) (skippedRows, error) {
		split := r.open(t)
		split.Check, split.Borrow = true, true
		err := read(t, split)
		t.measure(split)
		t.Count("skipped rows", int64(split.Skipped))
		return skippedRows{split.Skipped, split.Rows, split.Faults}, err
	}
	combine := func(a, b skippedRows) skippedRows {
		return skippedRows{a.Count + b.Count, a.Rows + b.Rows, input.AppendFaults(a.Faults, b.Faults...)}
	}
	report := func(m *Merge, skipped skippedRows) error {
		note, err := r.open(m.Task).ListSkipped(m.Context(), skipped.Count, skipped.Rows, skipped.Faults)
		if note != "" {
			m.Notef("%s", note)
		}
		return err
	}
	r.addAfterPlanning(p, newStep(p, "check-rows", r.tasks, check, combine, report))
}
