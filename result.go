package whorl

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"io"
	"iter"
	"reflect"

	"github.com/tidwall/gjson"

	"github.com/whorl-mr/whorl/internal/output/encode"
	"github.com/whorl-mr/whorl/internal/plan"
	"github.com/whorl-mr/whorl/runtime"
	"github.com/whorl-mr/whorl/runtime/ledger"
)

// Return makes the variable's final value the job's result: the "result" of
// --json and what Client.Result decodes. A job that writes no other main output prints it as JSON.
func Return[T any](p *Plan, v Var[T]) {
	p.steps.Return(func(t *runtime.Task) ([]byte, error) { return appendJSON(nil, v.Get(&Task{t})) })
}

// ReturnJSON is a Return whose JSON comes from a function of your own. That spares a large result a variable
// and a pass through encoding/json. Invalid JSON fails the job, and several lines are joined into one.
func ReturnJSON(p *Plan, result func(*Task) ([]byte, error)) {
	p.steps.Return(func(t *runtime.Task) ([]byte, error) {
		text, err := result(&Task{t})
		switch {
		case err != nil:
			return nil, err
		case !gjson.ValidBytes(text):
			return nil, Permanent(errors.New("the function given to ReturnJSON did not return valid JSON"))
		case bytes.ContainsRune(text, '\n'): // a result is one line
			return appendJSON(nil, json.RawMessage(text))
		}
		return text, nil
	})
}

// Print adds a step whose one task writes the job's main output, typically from variables.
func Print(p *Plan, write func(*Task, io.Writer) error) {
	s := newSink(p, plan.Bytes, writeOptions{})
	p.steps.AddPrinter(func(t *runtime.Task) ([]plan.Written, error) {
		return s.writeText(&Task{t}, func(w *encode.Text) error { return write(&Task{t}, w) })
	})
}

// WriteFile adds a step whose one task writes a file beside the parts, such as a model. It needs -o to be seen.
// Beside the parts of a table, its name starts with an underscore, and beside the one file x.csv with "x.".
func WriteFile(p *Plan, name string, write func(*Task, io.Writer) error) {
	s := sink{file: name}
	p.steps.AddFile(name, func(t *runtime.Task) ([]plan.Written, error) {
		return s.writeText(&Task{t}, func(w *encode.Text) error { return write(&Task{t}, w) })
	})
}

// Write adds a step that writes the records, in one part for each split.
//
// Given a format by --format, by -o's extension or by the option [Format], it
// writes a table. A struct's fields are its columns, named as for the readers. A
// Pair has the columns of both halves, which are called key and value unless they
// are structs. Any other record is one column, value.
//
// Without a format it writes a line for each record. Strings, byte slices, numbers
// and types with a MarshalText method are written as they are, a Pair as its key,
// a tab and its value, and all else as JSON.
//
// Several steps may write to one output, as may each round of a loop. Their parts follow each other.
func Write[T any](p *Plan, in Dataset[T], options ...WriteOption) {
	o, content := gather(options), plan.Records
	switch t := reflect.TypeFor[T](); {
	case o.named():
	case t.Kind() == reflect.Map:
		content = plan.JSONObjects
	case isText(t):
		content = plan.Lines
	}
	codecFor[T](p, "the records given to Write") // unexported fields would be left out in silence
	writeRecords(p, in, newSink(p, content, o), in.lend, formatOf[T](""), "\n")
}

// WriteWith is a Write in which add appends the bytes of a record, with its line end if it has one.
func WriteWith[T any](p *Plan, in Dataset[T], add func(buf []byte, record T) []byte, options ...WriteOption) {
	text := func(buf []byte, record T) ([]byte, error) { return add(buf, record), nil }
	writeRecords(p, in, newSink(p, plan.Bytes, gather(options)), in.read, text, "")
}

// WriteCSV is a Write of one CSV row for each record, with no header. With the
// option [ColumnNames] or [Headings] the rows are a table, which can be given any format.
func WriteCSV(p *Plan, in Dataset[[]string], options ...WriteOption) {
	o, content := gather(options), plan.CSVRows
	if o.named() {
		content = plan.Records
	}
	writeRecords(p, in, newSink(p, content, o), in.lend, appendRow, "\n")
}

// WriteSplit is a Write that hands each task its records and the writer of its
// part, for a format of your own. The records can be ranged over once.
func WriteSplit[T any](p *Plan, in Dataset[T], write func(t *Task, records iter.Seq[T], w io.Writer) error, options ...WriteOption) {
	s := newSink(p, plan.Bytes, gather(options))
	addWriter(p, in, s, func(t *Task) ([]plan.Written, error) {
		return s.writeText(t, func(w *encode.Text) error {
			return in.iterate(t, func(records iter.Seq[T]) error { return write(t, records, w) })
		})
	})
}

// writeRecords writes a table if the sink has a format, and else each record's text and then end.
func writeRecords[T any](p *Plan, in Dataset[T], s sink, read readFunc[T], text format[T], end string) {
	if s.form.Format != "" {
		writeTable(p, in, s)
		return
	}
	addWriter(p, in, s, func(t *Task) ([]plan.Written, error) {
		return s.writeText(t, func(w *encode.Text) error {
			return read(t, func(record *T) error {
				buf, err := text(w.Buf, *record)
				if err != nil {
					return err
				}
				if end != "" {
					buf = append(buf, end[0])
				}
				w.Buf = buf
				return w.Drain()
			})
		})
	})
}

func addWriter[T any](p *Plan, in Dataset[T], s sink, write func(*Task) ([]plan.Written, error)) {
	step := "write"
	if in.flow != nil && in.flow.Name != "" && in.flow.Name != step { // it may well run here, and fail under this step's name
		step = in.flow.Name + "+write"
	}
	tasks := func(t *runtime.Task) (runtime.Tasks, error) {
		tasks, err := in.tasks(&Task{t})
		tasks.Memory += s.memory()
		return tasks, err
	}
	p.steps.AddWriter(step, s.folder, in.flow, tasks, func(t *runtime.Task) ([]plan.Written, error) { return write(&Task{t}) })
}

// sink is where a step's tasks write, and in what form.
type sink struct {
	writeOptions
	form plan.Form
	// file names what is written, unless that is parts.
	file   string
	inLoop bool
}

func newSink(p *Plan, content plan.Content, o writeOptions) sink {
	s := sink{writeOptions: o, form: p.steps.ChooseForm(p.spec, o.folder, content, o.wish), inLoop: p.steps.InLoop()}
	switch {
	case len(o.partitionBy) == 0:
	case s.form.Format == "":
		p.steps.Failf("FolderPer needs a table: give it the option Format too")
	case p.spec.OneFile:
		p.steps.Failf("%s writes a folder for each %s, so -o must name a folder and not a file", p.spec.Name, o.partitionBy[0])
	}
	return s
}

// create starts a file, which the caller must Close.
func (s sink) create(t *Task) *plan.FileWriter {
	env := t.env(0)
	if s.inLoop || len(s.partitionBy) > 0 { // a small file rides in the list of all files, which here grows long
		env.Inline = min(env.Inline, 128)
	}
	spec := t.rt.Spec
	passing := spec.OneFile && spec.Transient // it is only copied into the one file, which is flushed
	return plan.NewFileWriter(env, spec.Output != "" && !passing)
}

// writeText stores what write writes, as it is or compressed.
func (s sink) writeText(t *Task, write func(*encode.Text) error) ([]plan.Written, error) {
	file := s.create(t)
	defer file.Close()
	text := encode.NewText(file, s.form.Compression)
	text.CountsLines = s.file == "" // the lines of a named file, such as a model, are not records
	if err := cmp.Or(write(text), text.Close()); err != nil {
		return nil, err
	}
	stored, err := file.Finish()
	stored.Name = s.file
	t.rt.Measure(ledger.Volume{RecordsOut: text.Lines, BytesOut: stored.Size})
	return []plan.Written{{File: stored, Output: s.folder, Extension: s.form.Extension}}, err
}
