package plan

import (
	"fmt"
	"io"
	"io/fs"
	"path"
	"slices"
	"strings"

	"github.com/zeebo/xxh3"

	"github.com/whorl-mr/whorl/internal/output"
	"github.com/whorl-mr/whorl/internal/shuffle"
	"github.com/whorl-mr/whorl/runtime"
)

// Written is a file that a task has stored. A part has no name until the job
// ends, when all parts of its folder are known.
type Written struct {
	output.File
	// Output is the name of a part's output, and "" for the main one. Partition is its NAME=VALUE folders within that.
	Output, Partition string
	// Extension ends a part's name, and Columns describes its table. All parts of an output must agree on both.
	Extension, Columns string
}

// WriteFunc runs one task of a step that writes.
type WriteFunc func(*runtime.Task) ([]Written, error)

// results is what a plan writes and returns.
type results struct {
	// value gives the JSON of the returned variable.
	value func(*runtime.Task) ([]byte, error)
	// files and folders name the files beside the parts, and the outputs ("" is the main one).
	files, folders []string
	// formatted says that some output follows --format.
	formatted bool
	// last is the latest step that writes.
	last *runtime.Node
}

// writtenVar lists what the job has written so far, in order.
var writtenVar = runtime.NewVariable[[]Written]("written")

func oneTask(*runtime.Task) (runtime.Tasks, error) { return runtime.Tasks{N: 1}, nil }

// InLoop reports whether the steps that are added now may run several times.
func (p *Plan) InLoop() bool { return p.Inside(func(block *runtime.Node) bool { return block.Loop }) }

// Return makes the JSON that value gives at the job's end its result.
func (p *Plan) Return(value func(*runtime.Task) ([]byte, error)) {
	if p.results.value != nil {
		p.Failf("a job can Return only one variable")
	}
	p.results.value = value
}

// AddWriter adds a step whose tasks read a dataset and write parts of an output.
func (p *Plan) AddWriter(name, folder string, in *Flow, tasks func(*runtime.Task) (runtime.Tasks, error), write WriteFunc) {
	if folder != "" {
		p.checkOutputName(folder)
	}
	p.results.folders = append(p.results.folders, folder)
	p.AddReader(in, p.writingStep(name, tasks, write))
}

// AddPrinter adds one task that writes a part of the main output.
func (p *Plan) AddPrinter(write WriteFunc) {
	p.results.folders = append(p.results.folders, "")
	p.addWritingTask(write)
}

// AddFile adds one task that writes a file beside the parts.
func (p *Plan) AddFile(name string, write WriteFunc) {
	p.checkOutputName(name)
	if slices.Contains(p.results.files, name) {
		p.Failf("the file %s is written twice", name)
	}
	if p.InLoop() {
		p.Failf("the file %s would be written in each round of a loop: write it after the loop, or use Write, which keeps all rounds", name)
	}
	p.results.files = append(p.results.files, name)
	p.addWritingTask(write)
}

func (p *Plan) checkOutputName(name string) {
	if !fs.ValidPath(name) || strings.ContainsAny(name, `\:`) || strings.ContainsAny(name[:1], "._") || strings.HasPrefix(path.Base(name), "part-") {
		p.Failf("%q cannot name an output: use a plain relative path that starts with none of . _ part-", name)
	}
}

// addWritingTask saves a stage if the step before writes too: its last task then also runs write.
func (p *Plan) addWritingTask(write WriteFunc) {
	last := p.results.last
	if last == nil || p.Last() != last {
		p.Add(p.writingStep("print", oneTask, write)).Step.Single = true
		return
	}
	run := last.Step.Run
	last.Step.Run = func(t *runtime.Task) (any, error) {
		before, err := run(t)
		if err != nil || t.Index != t.Count-1 {
			return before, err
		}
		more, err := write(t.View(0, 1))
		return append(before.([]Written), more...), err
	}
}

func (p *Plan) writingStep(name string, tasks func(*runtime.Task) (runtime.Tasks, error), write WriteFunc) *runtime.Node {
	p.results.last = &runtime.Node{Step: &runtime.Step{
		Name: p.Unique(name), WritesBlobs: true, Stores: "output", Tasks: tasks, Append: writtenVar.Append, Decode: writtenVar.Decode,
		Run:     func(t *runtime.Task) (any, error) { return write(t) },
		Combine: func(a, b any) any { return append(a.([]Written), b.([]Written)...) },
		Merge: func(m *runtime.Merge, files any) error {
			all := append(m.Get(writtenVar).([]Written), files.([]Written)...)
			m.Set(writtenVar, all)
			m.Keep(writtenVar, writtenVar)
			return checkAlike(all)
		},
	}}
	return p.results.last
}

// checkAlike refuses parts of one output that no reader could take for one table.
func checkAlike(all []Written) error {
	first := map[string]Written{}
	for _, part := range all {
		if part.Name != "" || part.isEmptyTable() {
			continue
		}
		other, seen := first[part.Output]
		if !seen {
			first[part.Output] = part
		} else if other.Extension != part.Extension || other.Columns != part.Columns || other.width() != part.width() {
			return runtime.Permanent(fmt.Errorf("one output cannot hold both %s and %s", other.describe(), part.describe()))
		}
	}
	return nil
}

func (w Written) width() int {
	if w.Frame == nil {
		return 0
	}
	return w.Frame.Width
}

func (w Written) describe() string {
	switch {
	case w.Frame == nil:
		return "plain text"
	case w.width() > 0:
		return fmt.Sprintf("an array with rows of %d numbers", w.width())
	}
	return fmt.Sprintf("a %s table of (%s)", w.Extension, w.Columns)
}

// FileWriter stores one file of a result, and sums it on the way.
type FileWriter struct {
	io.Writer
	blob *shuffle.BlobWriter
	sum  *xxh3.Hasher
}

// NewFileWriter returns a writer that the caller must Close. A durable file survives a loss of power.
func NewFileWriter(env *shuffle.Env, durable bool) *FileWriter {
	blob, sum := shuffle.NewBlobWriter(env, durable), xxh3.New()
	return &FileWriter{io.MultiWriter(sum, blob), blob, sum}
}

// Finish stores what was written.
func (w *FileWriter) Finish() (output.File, error) {
	content, err := w.blob.Finish()
	return output.File{Blob: content.Blob, Data: content.Data, Size: content.Size, Sum: w.sum.Sum64()}, err
}

// Close releases the writer, and stores nothing unless Finish came first.
func (w *FileWriter) Close() { w.blob.Close() }
