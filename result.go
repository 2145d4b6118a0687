package whorl

import (
	"bufio"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/zeebo/xxh3"

	"github.com/whorl-mr/whorl/internal/output"
	"github.com/whorl-mr/whorl/internal/shuffle"
	"github.com/whorl-mr/whorl/runtime"
	"github.com/whorl-mr/whorl/runtime/ledger"
)

// results is what a plan writes and returns.
type results struct {
	// lists holds the files of each step that writes. A part's name is its folder and a slash until the end.
	lists []Var[[]output.File]
	// value gives the JSON of the returned variable.
	value func(*Task) ([]byte, error)
	// last is the latest step that writes, and printing its files if it has one task.
	last     *runtime.Node
	printing *[]printed
	names    []string
}

// printed is a file that one task writes.
type printed struct {
	name  string
	write func(*Task, io.Writer) error
}

// Return makes the variable's final value the job's result: the "result" of
// --json and what Client.Result decodes. A job that writes no other main output prints it as JSON.
func Return[T any](p *Plan, v Var[T]) {
	if p.results.value != nil {
		p.steps.Failf("a job can Return only one variable")
	}
	p.results.value = func(t *Task) ([]byte, error) { return appendJSON(nil, v.Get(t)) }
}

// Print adds a step whose one task writes the job's main output, typically from variables.
func Print(p *Plan, write func(*Task, io.Writer) error) { p.print(printed{"/", write}) }

// WriteFile adds a step whose one task writes a file beside the parts, such as a model. It needs -o to be seen.
func WriteFile(p *Plan, name string, write func(*Task, io.Writer) error) {
	p.checkOutputName(name)
	if slices.Contains(p.results.names, name) {
		p.steps.Failf("the file %s is written twice", name)
	}
	p.results.names = append(p.results.names, name)
	p.print(printed{name, write})
}

func (p *Plan) checkOutputName(name string) {
	if !fs.ValidPath(name) || strings.ContainsAny(name, `\:`) || strings.ContainsAny(name[:1], "._") || strings.HasPrefix(path.Base(name), "part-") {
		p.steps.Failf("%q cannot name an output: use a plain relative path that starts with none of . _ part-", name)
	}
}

// print adds a file to the step before, if that prints too, and so saves a stage.
func (p *Plan) print(file printed) {
	if r := &p.results; r.printing != nil && p.steps.Last() == r.last {
		*r.printing = append(*r.printing, file)
		return
	}
	files := &[]printed{file}
	p.steps.Add(p.outputStep("print", oneTask, func(t *Task) (list []output.File, _ error) {
		for _, file := range *files {
			f, err := writeOutput(t, file.name, func(w io.Writer) error {
				buffered := bufio.NewWriterSize(w, 64<<10)
				return cmp.Or(file.write(t, buffered), buffered.Flush())
			})
			if err != nil {
				return nil, err
			}
			list = append(list, f)
		}
		return list, nil
	}))
	p.results.printing = files
}

func (p *Plan) outputStep(name string, tasks tasksFunc, run func(*Task) ([]output.File, error)) *runtime.Node {
	list := newVar(p, "files:"+name, []output.File(nil))
	r := &p.results
	r.lists, r.printing = append(r.lists, list), nil
	r.last = newStep(p, name, tasks, run, concat, func(m *Merge, files []output.File) error {
		list.Set(m, files)
		m.merge.Keep(list.rt)
		return nil
	})
	return r.last
}

// writeOutput stores what write writes.
func writeOutput(t *Task, name string, write func(io.Writer) error) (output.File, error) {
	blob, sum := shuffle.NewBlobWriter(t.env(0), t.rt.Spec.Output != ""), xxh3.New()
	defer blob.Close()
	if err := write(io.MultiWriter(sum, blob)); err != nil {
		return output.File{}, err
	}
	content, err := blob.Finish()
	return output.File{Name: name, Blob: content.Blob, Data: content.Data, Size: content.Size, Sum: sum.Sum64()}, err
}

// WriteOption adjusts where a dataset is written.
type WriteOption struct{ folder string }

// Into writes to a folder of that name within the job's destination, and not to its main output.
func Into(name string) WriteOption { return WriteOption{name} }

// Write adds a step that writes one line for each record, and one part for each
// split. Strings, byte slices, numbers and types with a MarshalText method are
// written as they are, a Pair as its key, a tab and its value, and all else as
// JSON. Several steps may write to one output; their parts follow each other.
func Write[T any](p *Plan, in Dataset[T], options ...WriteOption) {
	codecFor[T](p, "the records given to Write") // JSON would leave unexported fields out in silence
	writeParts(p, in, in.lend, formatOf[T](), true, options)
}

// WriteWith is a Write in which add appends the bytes of a record, with its line end if it has one.
func WriteWith[T any](p *Plan, in Dataset[T], add func(buf []byte, record T) []byte, options ...WriteOption) {
	writeParts(p, in, in.read, func(buf []byte, record T) ([]byte, error) { return add(buf, record), nil }, false, options)
}

// WriteCSV is a Write of one CSV row for each record.
func WriteCSV(p *Plan, in Dataset[[]string], options ...WriteOption) {
	WriteWith(p, in, appendRow, options...)
}

const partBuffer = 256 << 10

var partBuffers = sync.Pool{New: func() any { return new([partBuffer + 64<<10]byte) }}

func writeParts[T any](p *Plan, in Dataset[T], read readFunc[T], text format[T], lines bool, options []WriteOption) {
	folder := ""
	for _, option := range options {
		folder = option.folder
		p.checkOutputName(folder)
	}
	step := "write"
	if in.flow != nil && in.flow.Name != "" && in.flow.Name != step { // it may well run here, and fail under this step's name
		step = in.flow.Name + "+write"
	}
	p.steps.AddReader(in.flow, p.outputStep(step, in.tasks, func(t *Task) ([]output.File, error) {
		file, err := writeOutput(t, folder+"/", func(w io.Writer) error {
			array := partBuffers.Get().(*[partBuffer + 64<<10]byte)
			defer partBuffers.Put(array)
			buf := array[:0]
			err := read(t, func(record T) (err error) {
				if buf, err = text(buf, record); lines {
					buf = append(buf, '\n')
				}
				if err == nil && len(buf) >= partBuffer { // whole pages are written faster
					whole := len(buf) - len(buf)%partBuffer
					_, err = w.Write(buf[:whole])
					buf = buf[:copy(buf, buf[whole:])]
				}
				return err
			})
			if err == nil {
				_, err = w.Write(buf)
			}
			return err
		})
		return []output.File{file}, err
	}))
}

// jsonVar returns a variable that is stored as the very bytes it is given, so that any build can read it.
func jsonVar(name string) Var[[]byte] {
	return Var[[]byte]{&runtime.Variable{
		Name:   name,
		Append: func(buf []byte, value any) []byte { return append(buf, as[[]byte](value)...) },
		Decode: func(data []byte) (any, error) { return data, nil },
	}}
}

// addPublishing ends the program by setting "result" and "files", and by publishing those files.
func (p *Plan) addPublishing() {
	r := &p.results
	result, files := jsonVar(ledger.ResultVar), jsonVar(ledger.FilesVar)
	conclude := func(m *Merge) error { return r.conclude(m, result, files) }
	if r.last != nil && p.steps.Last() == r.last {
		merge := r.last.Step.Merge
		r.last.Step.Merge = func(m *runtime.Merge, acc any) error {
			if err := merge(m, acc); err != nil {
				return err
			}
			return conclude(&Merge{&Task{m.Task}, m})
		}
	} else {
		p.steps.Add(newStep(p, "result", oneTask,
			func(*Task) (bool, error) { return true, nil }, nil, func(m *Merge, _ bool) error { return conclude(m) }))
	}
	if p.spec.Output != "" {
		p.steps.Add(newStep(p, "publish", oneTask,
			func(t *Task) (bool, error) { return true, publish(t, files.Get(t)) }, nil, func(*Merge, bool) error { return nil }))
	}
}

func (r *results) conclude(m *Merge, result, files Var[[]byte]) error {
	all := []output.File{}
	var keeps []*runtime.Variable
	for _, list := range r.lists {
		all, keeps = append(all, list.Get(m.Task)...), append(keeps, list.rt)
	}
	if r.value != nil {
		value, err := r.value(m.Task)
		if err != nil {
			return fmt.Errorf("the job's result: %w", err)
		}
		result.Set(m, value)
		if !slices.ContainsFunc(all, func(f output.File) bool { return f.Name == "/" }) {
			line := append(slices.Clip(value), '\n')
			all = slices.Insert(all, 0, output.File{Name: "/", Data: line, Size: int64(len(line)), Sum: xxh3.Hash(line)})
		}
	}
	nameParts(all)
	list, err := json.Marshal(all)
	files.Set(m, list)
	m.merge.Keep(files.rt, keeps...)
	return err
}

// nameParts numbers the parts of each folder, with enough digits to sort by name.
func nameParts(files []output.File) {
	digits, counts := max(5, len(strconv.Itoa(len(files)-1))), map[string]int{}
	for i, f := range files {
		if folder, ok := strings.CutSuffix(f.Name, "/"); ok {
			files[i].Name = path.Join(folder, fmt.Sprintf("part-%0*d", digits, counts[folder]))
			counts[folder]++
		}
	}
}

func publish(t *Task, list []byte) error {
	var files []output.File
	if err := json.Unmarshal(list, &files); err != nil {
		return err
	}
	spec := t.rt.Spec
	if !t.rt.Store.Local && !strings.Contains(spec.Output, "://") { // no submitter writes such a spec
		return Permanent(fmt.Errorf("the destination %q is a local folder, and with remote storage workers write only blobs", spec.Output))
	}
	err := output.Publish(t.Context(), t.rt.Store, spec.Output, spec.ID, files, spec.Overwrite, t.rt.StillCurrent)
	if lost, ok := errors.AsType[*output.SourceError](err); ok {
		return ledger.Lost(lost.Blob, lost.Err)
	} else if errors.Is(err, output.ErrOccupied) {
		return Permanent(err)
	}
	return err
}
