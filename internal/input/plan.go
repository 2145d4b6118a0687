package input

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/zeebo/xxh3"
	"golang.org/x/sync/errgroup"

	"github.com/whorl-mr/whorl/internal/storage"
	"github.com/whorl-mr/whorl/internal/table"
)

const (
	maxSplits = 1 << 20
	// openCost is what opening a file weighs, in bytes, when the default size packs small files.
	openCost = 16 << 10
	// planWidth is how many files a planner reads at once.
	planWidth = 16
)

// Input is what a reader is given.
type Input struct {
	Store *storage.Store
	Files []File
	// SplitSize is in bytes, and 0 where the input decides.
	SplitSize int64
	// Coarse asks for fewer, larger splits when the input decides.
	Coarse bool
	// Budget is the worker's memory, or 0 if that is unknown. It bounds a record or a page.
	Budget int64
	// AsText lets a reader of lines take bytes that are not text, and HasAsText says that the job has a flag for that.
	AsText, HasAsText bool
	Partitions        []PartitionFilter
	// KeepWhole, if not nil, gives a reason not to cut a large file of lines, or "" if it may be cut.
	KeepWhole func(name, head string) (reason string)
}

// Plan is what a planner fixed about an input. It follows from the input and the options alone.
type Plan struct {
	// Cuts are the borders: split i runs from Cuts[i] to Cuts[i+1].
	Cuts []Cut
	// Sources has an entry for each file.
	Sources []Source
	// Layouts are the distinct layouts of a table's files, and Columns the chosen ones of the first.
	Layouts []Layout
	Columns []Column
	// Kept describes the columns that Options.Keep names.
	Kept []table.Field
	// Packed lists the files to Unpack before any split is read, and Copies what came of that.
	// The copies' names differ from job to job, so they are no part of the key.
	Packed []int
	Copies []Copy `json:"-"`
	// These repeat the Options that bear on bad rows.
	SkipBadRows, AllRows, HasFlags, Numbers bool
	// NullRows says that a row of bare separators is a row of nulls.
	NullRows bool
	// Float32 says that the option was given and applies; KeepMissing and MissingAdvice repeat the options.
	Float32, KeepMissing bool
	MissingAdvice        string
	// Memory estimates the most that reading one split holds.
	Memory int64
	// Notes tell the user what was detected.
	Notes []string
	// Key identifies the files' versions, the splits and all that decides how they are read.
	Key string
}

// Cut is a place in the input.
type Cut struct {
	File   int
	Offset int64
}

// Source is what a planner learnt of one file.
type Source struct {
	// Plain says that the file can be entered at any byte. Otherwise one task
	// reads it, or one task each of its Groups.
	Plain bool
	// Groups holds the offsets that stand for Parquet's row groups, or parts of large ones, and FirstRows where each begins.
	Groups, FirstRows []int64
	// Start is the offset of the first record in the decoded text, and End, unless 0, that of a row of totals.
	Start, End int64
	// Remarks are the rows of units and footnotes that the planner saw. They are bad rows.
	Remarks []Fault
	// Body lets a task tell further footnotes, above all in the last Foot bytes, within which no border falls.
	Body Body
	Foot int64
	// Length estimates the decoded size, and Rows the number of a table's rows.
	Length, Rows int64
	// Layout indexes Plan.Layouts.
	Layout   int
	Declared Declared
	// Skipped says that the file is in a partition which the job does not want.
	Skipped bool
}

// piece is the part of one file that belongs to a split.
type piece struct {
	file       int
	start, end int64
	// content is all of the file, if that has been prefetched.
	content []byte
}

// PlanText plans the splits of an input of lines.
func PlanText(ctx context.Context, in Input) (*Plan, error) {
	p, err := newPlan(in)
	if err != nil {
		return nil, err
	}
	size, reasons := p.splitSize(in), make([]string, len(in.Files))
	err = eachFile(ctx, in.Files, func(ctx context.Context, i int, f File) error {
		if p.Sources[i].Length <= size {
			return nil
		}
		head, plain, err := readHead(ctx, in, f, peekSize)
		if in.KeepWhole != nil && plain {
			reasons[i] = in.KeepWhole(f.Name, head)
		}
		p.Sources[i].Plain = plain && reasons[i] == ""
		return err
	})
	if err != nil {
		return nil, err
	}
	if i := slices.IndexFunc(reasons, func(reason string) bool { return reason != "" }); i >= 0 {
		p.Notes = append(p.Notes, in.Files[i].Name+": "+reasons[i])
	}
	return p, p.cut(in)
}

// PlanFiles plans splits that hold whole files.
func PlanFiles(in Input) (*Plan, error) {
	p, err := newPlan(in)
	if err != nil {
		return nil, err
	}
	for _, s := range p.Sources {
		p.Memory = max(p.Memory, min(s.Length, maxDocument)+bufferBytes)
	}
	return p, p.cut(in)
}

func newPlan(in Input) (*Plan, error) {
	p := &Plan{Sources: make([]Source, len(in.Files)), Memory: bufferBytes}
	for i, f := range in.Files {
		wanted, err := in.passes(f)
		if err != nil {
			return nil, err
		}
		p.Sources[i].Skipped = !wanted
		if wanted {
			p.Sources[i].Length = f.Size
		}
	}
	return p, nil
}

// eachFile calls visit for several files at once, and returns the error of the first file that has one.
func eachFile(ctx context.Context, files []File, visit func(context.Context, int, File) error) error {
	errs := make([]error, len(files))
	g, failed := errgroup.WithContext(context.Background()) // it must not cancel an earlier file, whose error comes first
	g.SetLimit(planWidth)
	for i := 0; i < len(files) && failed.Err() == nil; i++ {
		g.Go(func() error { errs[i] = visit(ctx, i, files[i]); return errs[i] })
	}
	_ = g.Wait()
	return cmp.Or(errs...)
}

// splitSize aims at a few dozen splits, enough to balance, of a size that is worth a task.
func (p *Plan) splitSize(in Input) int64 {
	if in.SplitSize > 0 {
		return in.SplitSize
	}
	var total int64
	for _, s := range p.Sources {
		total += s.Length + openCost
	}
	aim, least, most := int64(32), int64(512<<10), int64(32<<20)
	if in.Coarse {
		aim, least = 8, 4<<20
	}
	if slices.ContainsFunc(p.Layouts, func(l Layout) bool { return l.Graph.Edges }) {
		most = min(max(total/256, 8<<20), most) // a table of a split's names takes several times its bytes
	}
	size := max(min(max(total/aim+1, least), most), 2*total/maxSplits)
	n := max((total+size-1)/size, 1)
	if n > 1 {
		n += n % 2 // two cores end together
	}
	return total/n + 1
}

// cut fixes the borders, and with them the key.
func (p *Plan) cut(in Input) error {
	size := p.splitSize(in)
	p.Cuts = []Cut{{}}
	var filled int64
	add := func(at Cut, weight int64) {
		if filled > 0 && weight > 0 && filled+weight > size {
			p.Cuts, filled = append(p.Cuts, at), 0
		}
		filled += weight
	}
	for i, f := range p.Files(in.Files) {
		switch s := p.Sources[i]; {
		case s.Skipped:
		case s.Plain && f.Size > size:
			if int64(len(p.Cuts))+f.Size/size > maxSplits {
				return badf("--split-size %d makes more than %d splits; raise it", size, maxSplits)
			}
			for at := int64(0); at < f.Size-s.Foot; at += size {
				add(Cut{i, at}, min(size, f.Size-at))
			}
		case len(s.Groups) > 1:
			for g, at := range s.Groups {
				end := f.Size
				if g+1 < len(s.Groups) {
					end = s.Groups[g+1]
				}
				add(Cut{i, at}, scale(s.Length, end-at, f.Size))
			}
		case in.SplitSize > 0:
			add(Cut{File: i}, s.Length)
		default:
			add(Cut{File: i}, s.Length+openCost)
			if f.Size > 256<<20 && len(in.Files) < 8 && !slices.Contains(p.Packed, i) {
				p.Notes = append(p.Notes, f.Name+" is not cut into splits, so one task reads it; several files would be read in parallel")
			}
		}
	}
	p.Cuts = append(p.Cuts, Cut{File: len(in.Files)})
	if p.Numbers {
		p.Memory = bufferBytes + p.matrixBytes(p.Files(in.Files))*9/8
	}
	hash := xxh3.New()
	err := json.NewEncoder(hash).Encode([]any{in.Files, p})
	p.Key = fmt.Sprintf("%x", hash.Sum128().Bytes())
	return err
}

// scale returns n * part / whole.
func scale(n, part, whole int64) int64 {
	return int64(float64(n) * (float64(part) / float64(max(whole, 1))))
}

// Splits returns the number of splits, which is at least 1.
func (p *Plan) Splits() int { return len(p.Cuts) - 1 }

func (p *Plan) pieces(files []File, split int) []piece {
	from, to := p.Cuts[split], p.Cuts[split+1]
	var pieces []piece
	for ; from.File < to.File; from = (Cut{File: from.File + 1}) {
		pieces = append(pieces, piece{file: from.File, start: from.Offset, end: files[from.File].Size})
	}
	if from.Offset < to.Offset {
		pieces = append(pieces, piece{file: from.File, start: from.Offset, end: to.Offset})
	}
	return slices.DeleteFunc(pieces, func(pc piece) bool { return p.Sources[pc.file].Skipped })
}

// Estimate returns about how many decoded bytes a split holds, and how many rows if it is a table's.
func (p *Plan) Estimate(files []File, split int) (size, rows int64) {
	for _, pc := range p.pieces(files, split) {
		size += scale(p.Sources[pc.file].Length, pc.end-pc.start, files[pc.file].Size)
		rows += scale(p.Sources[pc.file].Rows, pc.end-pc.start, files[pc.file].Size)
	}
	return size, rows
}

// Describe names a split in messages, after its largest file.
func (p *Plan) Describe(files []File, split int) string {
	pieces := p.pieces(files, split)
	if len(pieces) == 0 {
		return "no files"
	}
	first := slices.MaxFunc(pieces, func(a, b piece) int { return cmp.Compare(a.end-a.start, b.end-b.start) })
	text := files[first.file].Name
	if first.end-first.start < files[first.file].Size {
		text += fmt.Sprintf(", bytes %d-%d", first.start, first.end)
	}
	if s := p.Sources[first.file]; !s.Plain && len(s.Groups) <= 1 && s.Length > 32<<20 {
		text += ", which cannot be cut"
	}
	if len(pieces) > 1 {
		text += " and " + plural(len(pieces)-1, "more file")
	}
	return text
}
