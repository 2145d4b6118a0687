package submit

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/zeebo/xxh3"

	"github.com/whorl-mr/whorl/internal/input"
	"github.com/whorl-mr/whorl/internal/output"
	"github.com/whorl-mr/whorl/internal/rows"
	"github.com/whorl-mr/whorl/internal/storage"
	"github.com/whorl-mr/whorl/runtime"
	"github.com/whorl-mr/whorl/runtime/ledger"
)

// Draft is a job on its way to the store. NewDraft checks the arguments, Find
// pins the input, and Submit stores the job. Close must follow.
type Draft struct {
	Spec *ledger.Spec
	// Program is what the job's plan compiles to.
	Program *runtime.Program
	// OnUpload, if set, is told how many bytes have been copied to the store. Calls may overlap.
	OnUpload func(done, total int64)
	// Aliases gives, by name, the paths of files that go by another name. Set it before Find.
	Aliases map[string]string

	job     *Definition
	options Options
	// inputs holds each named input's arguments, and files each side file's.
	inputs map[string][]string
	files  map[string]string
	// trees holds the arguments that may name a side file or a folder.
	trees []string
	// spools holds the streams that were saved, by the path that the spec gives them until they are uploaded.
	spools    map[string]*spool
	stdinUsed bool
	sent      bool
	binary    *os.File
}

// NewDraft checks the options and builds the job's plan, without looking at any file or store.
func NewDraft(job *Definition, o Options) (*Draft, error) {
	flags, err := job.Flags(o.Flags, o.Args)
	if err != nil {
		return nil, err
	}
	if err := o.check(); err != nil {
		return nil, &UsageError{err}
	}
	d := &Draft{job: job, options: o, inputs: map[string][]string{}, spools: map[string]*spool{}}
	d.Spec = &ledger.Spec{Overwrite: o.Overwrite, SplitSize: o.SplitSize, Reducers: o.Reducers, TaskTimeout: o.TaskTimeout}
	d.Spec.Header = ledger.Header{
		ID: cmp.Or(o.ID, newID(job.Name)), Name: job.Name, Commands: job.Commands,
		User: cmp.Or(os.Getenv("USER"), os.Getenv("USERNAME"), os.Getenv("LOGNAME")),
		Pool: o.Pool, Priority: o.Priority, Deadline: o.Deadline, Budget: o.Budget,
	}
	if o.Sample > 0 && o.Sample < 1 {
		d.Spec.Sample, d.Spec.SampleSeed = o.Sample, o.SampleSeed
	}
	if d.Spec.Output, err = Destination(o.Output); err != nil {
		return nil, err
	}
	d.Spec.Format, d.Spec.OneFile = o.Format, output.FormatOf(d.Spec.Output) != ""
	if d.Spec.Flags, d.files, err = job.encodeFlags(flags); err != nil {
		return nil, err
	}
	d.trees = namesOfType(flags, job.TreeType)
	if d.Program, err = job.Build(d.Spec); err != nil {
		return nil, &UsageError{err}
	}
	if o.Sample > 0 && len(d.Program.Inputs) == 0 {
		return nil, Usagef("%s reads no input, so leave out --sample", job.Name)
	}
	return d, d.sortInputs(d.Program.Inputs)
}

// Destination returns -o's argument as workers need it, wherever they run.
func Destination(arg string) (string, error) {
	if arg == "-" {
		return "", Usagef("-o takes a folder or a file; without -o the result goes to standard output")
	}
	if arg == "" || strings.Contains(arg, "://") {
		return arg, nil
	}
	dest, err := filepath.Abs(arg)
	if output.FormatOf(arg) == "" && output.FormatOf(dest) != "" { // such as x.csv/, which is a folder
		dest += "/"
	}
	return dest, err
}

// newID makes an id such as kmeans-4f1c9a20.
func newID(name string) string {
	id := name + "-" + rows.Token()[:8]
	if ledger.CheckID(id) != nil {
		return newID("job")
	}
	return id
}

func (d *Draft) sortInputs(names []string) error {
	for _, arg := range d.options.Inputs {
		name, path, named := strings.Cut(arg, "=")
		if !named || name == "" || !slices.Contains(names, name) {
			name, path = "", arg
		}
		switch {
		case path == "":
			return Usagef("an input is an empty string; is a shell variable unset?")
		case len(names) == 0:
			return Usagef("%s reads no input, but was given %s", d.Spec.Name, withoutToken(arg))
		case !slices.Contains(names, name):
			return Usagef("say which input %s is: %s=PATH", withoutToken(arg), strings.Join(names, "=PATH or "))
		}
		d.inputs[name] = append(d.inputs[name], path)
	}
	for _, name := range names {
		switch {
		case d.inputs[name] != nil:
		case name == "":
			return Usagef("%s needs an input: a file, a folder, a glob, an address, or - for standard input", d.Spec.Name)
		default:
			return Usagef("%s needs the input %q: give it as %s=PATH", d.Spec.Name, name, name)
		}
	}
	return nil
}

// Find pins the input and the side files to their present versions, and reads standard input. It changes nothing in the store.
func (d *Draft) Find(ctx context.Context, store *storage.Store) (err error) {
	spec := d.Spec
	if spec.Code, err = d.job.Code(); err != nil {
		return err
	}
	if err := d.findBinary(); err != nil {
		return err
	}
	if !store.Local && !strings.Contains(spec.Output, "://") {
		spec.Output, spec.Download = "", spec.Output
	}
	spec.Plan = d.Program.Outline()
	if spec.Download != "" { // the submitter publishes, not the workers
		spec.Plan = slices.DeleteFunc(spec.Plan, func(s ledger.PlanStep) bool { return s.Stores == runtime.StoresDestination })
	}
	spec.Inputs, spec.Files = map[string][]input.File{}, map[string]input.File{}
	var titles []string
	for _, name := range slices.Sorted(maps.Keys(d.inputs)) {
		for _, arg := range d.inputs[name] {
			files, err := d.find(ctx, store, arg)
			if err != nil {
				return err
			}
			spec.Inputs[name] = append(spec.Inputs[name], files...)
			for _, f := range files {
				spec.InputBytes += f.Size
			}
			titles = append(titles, withoutToken(arg))
		}
	}
	for _, name := range slices.Sorted(maps.Keys(d.files)) {
		if spec.Files[name], err = d.findFile(ctx, store, name); err != nil {
			return err
		}
	}
	for _, arg := range d.trees {
		if err := d.findTree(ctx, store, arg); err != nil {
			return err
		}
	}
	if err := CheckInputs(spec, spec.Destination()); err != nil {
		return err
	}
	spec.Title = title(titles)
	spec.Fingerprint, err = d.fingerprint()
	return err
}

func (d *Draft) find(ctx context.Context, store *storage.Store, arg string) ([]input.File, error) {
	if info, err := os.Stat(arg); arg == "-" || err == nil && !info.Mode().IsRegular() && !info.IsDir() {
		return d.spool(ctx, arg)
	}
	files, err := input.Find(ctx, store, []string{cmp.Or(d.Aliases[arg], arg)})
	if err == nil && d.Aliases[arg] != "" {
		files[0].Name = arg
	}
	if err == nil && output.Overlap(d.Spec.Destination(), arg) {
		err = overlapError(d.options.Output, withoutToken(arg))
	}
	return files, err
}

func overlapError(dest, input string) error {
	return fmt.Errorf("the destination %s overlaps the input %s; choose another", dest, input)
}

// CheckInputs refuses a destination that holds one of a job's files, which a link may have led to.
func CheckInputs(spec *ledger.Spec, dest string) (err error) {
	if dest == "" {
		return nil
	}
	// Files of one folder are all within a destination folder, or none is.
	folders, oneFile := map[string]bool{}, output.FormatOf(dest) != ""
	eachFile(spec, func(f *input.File) {
		place := cmp.Or(f.Path, f.Address().String())
		if folder := filepath.Dir(place); err == nil && !folders[folder] {
			folders[folder] = !oneFile
			if output.Overlap(dest, place) {
				err = overlapError(dest, f.Name)
			}
		}
	})
	return err
}

func title(args []string) string {
	const most = 100
	if len(args) == 0 {
		return ""
	}
	text := []rune(args[0])
	if len(text) > most {
		text = append([]rune("..."), text[len(text)-most:]...)
	}
	if len(args) > 1 {
		return fmt.Sprintf("%s and %d more", string(text), len(args)-1)
	}
	return string(text)
}

// fingerprint sums up the arguments and the input's versions, but not who asked, nor how a file was spelt.
func (d *Draft) fingerprint() (string, error) {
	spec := *d.Spec
	spec.ID, spec.User, spec.Title, spec.Transient, spec.Plan = "", "", "", false, nil
	spec.Inputs, spec.Files = maps.Clone(spec.Inputs), maps.Clone(spec.Files)
	for name, files := range spec.Inputs {
		spec.Inputs[name] = slices.Clone(files)
	}
	eachFile(&spec, func(f *input.File) {
		if saved := d.spools[f.Path]; saved != nil {
			f.Path, f.Version = "", saved.sum
		}
		f.Name = ""
	})
	text, err := json.Marshal(spec)
	return fmt.Sprintf("%x", xxh3.Hash128(text).Bytes()), err
}

// eachFile lets visit change the input and side files of a spec, in a fixed order.
func eachFile(spec *ledger.Spec, visit func(*input.File)) {
	for _, name := range slices.Sorted(maps.Keys(spec.Inputs)) {
		for i := range spec.Inputs[name] {
			visit(&spec.Inputs[name][i])
		}
	}
	for _, name := range slices.Sorted(maps.Keys(spec.Files)) {
		file := spec.Files[name]
		visit(&file)
		spec.Files[name] = file
	}
}

// Close frees the draft's files.
func (d *Draft) Close() {
	_ = d.binary.Close() // it was only read, and may be nil
	for _, saved := range d.spools {
		_ = saved.file.Close() // which frees it
	}
}
