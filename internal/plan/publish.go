package plan

import (
	"encoding/json"
	"errors"
	"fmt"
	"path"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/zeebo/xxh3"

	"github.com/whorl-mr/whorl/internal/output"
	"github.com/whorl-mr/whorl/runtime"
	"github.com/whorl-mr/whorl/runtime/ledger"
)

// The variables that outlive a job are stored as plain JSON, so that any build can read them.
var resultVar, filesVar = bytesVar(ledger.ResultVar), bytesVar(ledger.FilesVar)

func bytesVar(name string) *runtime.Variable {
	return &runtime.Variable{
		Name: name,
		Append: func(buf []byte, value any) []byte {
			if buf == nil { // a result may be too large to hold twice
				return value.([]byte)
			}
			return append(buf, value.([]byte)...)
		},
		Decode: func(data []byte) (any, error) { return data, nil },
	}
}

// AddPublishing ends the program: it sets the job's result, names its files, and publishes those.
func (p *Plan) AddPublishing(spec *ledger.Spec) {
	p.DeclareVar(writtenVar.Name, writtenVar.Append(nil, []Written(nil)))
	p.DeclareVar(placedVar.Name, placedVar.Append(nil, []string(nil)))
	p.Stores("the list of written files", reflect.TypeFor[Written]())
	r := &p.results
	if err := r.checkDestination(spec); err != nil {
		p.Failf("%w", err)
	}
	nothing := func(*runtime.Task) error { return nil }
	if r.last != nil && p.Last() == r.last { // its merge can conclude too, which saves a stage
		merge := r.last.Step.Merge
		r.last.Step.Merge = func(m *runtime.Merge, files any) error {
			if err := merge(m, files); err != nil {
				return err
			}
			return r.conclude(m)
		}
	} else {
		p.addFinalStep("result", nothing, r.conclude)
	}
	if output.CanSpread(spec.Output) {
		p.addSpreading()
	}
	if spec.Output != "" {
		p.addFinalStep("publish", publish, func(*runtime.Merge) error { return nil }).Stores = runtime.StoresDestination
	}
}

// checkDestination refuses a job whose outputs do not suit -o or --format.
func (r *results) checkDestination(spec *ledger.Spec) error {
	named := slices.IndexFunc(r.folders, func(folder string) bool { return folder != "" })
	oneFile := output.FormatOf(spec.Destination())
	switch {
	case oneFile != "" && named >= 0:
		return fmt.Errorf("%s writes the folder %s within -o, so -o must name a folder and not a file", spec.Name, r.folders[named])
	case spec.Format != "" && !r.formatted, oneFile != "" && len(r.folders) == 0 && (oneFile != output.JSONLines || r.value == nil):
		return fmt.Errorf("%s writes no table, so it has no use for --format, and -o must name a folder", spec.Name)
	}
	return nil
}

// addFinalStep adds a step of one task that gives its merge nothing.
func (p *Plan) addFinalStep(name string, run func(*runtime.Task) error, merge func(*runtime.Merge) error) *runtime.Step {
	return p.Add(&runtime.Node{Step: &runtime.Step{
		Name: p.Unique(name), Single: true, Tasks: oneTask,
		Run:    func(t *runtime.Task) (any, error) { return true, run(t) },
		Append: func(buf []byte, _ any) []byte { return append(buf, 1) },
		Decode: func([]byte) (any, error) { return true, nil },
		Merge:  func(m *runtime.Merge, _ any) error { return merge(m) },
	}}).Step
}

func (r *results) conclude(m *runtime.Merge) error {
	all := m.Get(writtenVar).([]Written)
	if r.value != nil {
		value, err := r.value(m.Task)
		if err != nil {
			return fmt.Errorf("the job's result: %w", err)
		}
		m.Set(resultVar, value)
		if !slices.ContainsFunc(all, Written.isMainPart) {
			line := append(slices.Clip(value), '\n')
			part := Written{File: output.File{Data: line, Size: int64(len(line)), Sum: xxh3.Hash(line)}}
			if output.FormatOf(m.Spec.Destination()) == output.JSONLines {
				part.Extension = "." + output.JSONLines
			}
			all = slices.Insert(all, 0, part)
		}
	}
	files := nameFiles(withoutEmptyTables(all))
	for i := range files {
		files[i].Sample = m.Spec.Sample
		// A result that is about to be removed need not be copied.
		files[i].Lent = m.Spec.Transient && m.Spec.Output != "" && !strings.Contains(m.Spec.Output, "://")
	}
	list, err := json.Marshal(files)
	m.Set(filesVar, list)
	m.Keep(filesVar, writtenVar)
	return err
}

func (w Written) isMainPart() bool   { return w.Name == "" && w.Output == "" }
func (w Written) isEmptyTable() bool { return w.Frame != nil && w.Frame.Rows == 0 }

// withoutEmptyTables leaves a part with no rows only in an output that has no other, to show its columns.
func withoutEmptyTables(all []Written) []Written {
	hasPart := map[string]bool{}
	for _, w := range all {
		if w.Name == "" && !w.isEmptyTable() {
			hasPart[w.Output] = true
		}
	}
	var kept []Written
	for _, w := range all {
		if w.isEmptyTable() {
			if hasPart[w.Output] {
				continue
			}
			hasPart[w.Output] = true
		}
		kept = append(kept, w)
	}
	return kept
}

// nameFiles numbers the parts of each folder, with enough digits to sort by name. Beside the parts
// of a table, other files start with an underscore, so that readers of the folder skip them.
func nameFiles(all []Written) []output.File {
	digits := max(5, len(strconv.Itoa(len(all)-1)))
	besideTable := slices.ContainsFunc(all, func(w Written) bool { return w.isMainPart() && w.Frame != nil })
	files, counts := make([]output.File, len(all)), map[string]int{}
	for i, w := range all {
		files[i] = w.File
		if w.Name == "" {
			folder := path.Join(w.Output, w.Partition)
			files[i].Name = path.Join(folder, fmt.Sprintf("part-%0*d%s", digits, counts[folder], w.Extension))
			counts[folder]++
		} else if besideTable {
			files[i].Name = "_" + w.Name
		}
	}
	return files
}

func filesOf(t *runtime.Task) (files []output.File, err error) {
	err = json.Unmarshal(t.Get(filesVar).([]byte), &files)
	return files, err
}

func publish(t *runtime.Task) error {
	files, err := filesOf(t)
	if err != nil {
		return err
	}
	spec := t.Spec
	if !t.Store.Local && !strings.Contains(spec.Output, "://") { // no submitter writes such a spec
		return runtime.Permanent(fmt.Errorf("the destination %q is a local folder, and with remote storage workers write only blobs", spec.Output))
	}
	for i := range files {
		files[i].Disposable = files[i].Lent
	}
	for i, etag := range t.Get(placedVar).([]string) {
		files[i].Placed = etag
	}
	return publishingError(output.Publish(t.Ctx, t.Store, spec.Output, spec.ID, files, spec.Overwrite, t.StillCurrent))
}

// publishingError tells the engine what a failure to publish means for the job.
func publishingError(err error) error {
	if lost, ok := errors.AsType[*output.SourceError](err); ok {
		return ledger.Lost(lost.Blob, lost.Err)
	} else if errors.Is(err, output.ErrOccupied) {
		return runtime.Permanent(err)
	}
	return err
}
