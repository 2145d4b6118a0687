package whorl

import (
	"sort"

	"github.com/whorl-mr/whorl/internal/input"
	"github.com/whorl-mr/whorl/runtime"
)

// Matrix is one split of a table, as finite numbers. It may have no rows.
type Matrix struct {
	Rows, Cols int
	// Data holds the numbers, row after row.
	Data []float64
	// Data32 holds them instead if the option Float32 applies.
	Data32 []float32
	// Weights has an entry for each row if the option Weights names a column.
	Weights []float64
	// Skipped lists, in order, where --skip-bad-rows left a row out among the split's InputRows.
	Skipped []int
	// KeptText holds KeptCols cells for each of the InputRows; see Kept.
	KeptCols int
	KeptText []string
	// KeptNull marks those of them that are null. It is empty if none is.
	KeptNull []bool
	// Files names the files that the split covers, and FileRows has each one's first row; see File.
	Files    []string
	FileRows []int
}

// Row returns row i, which shares the matrix's memory.
func (m *Matrix) Row(i int) []float64 { return m.Data[i*m.Cols : (i+1)*m.Cols : (i+1)*m.Cols] }

// InputRows returns the number of rows in the split, skipped ones included.
func (m *Matrix) InputRows() int { return m.Rows + len(m.Skipped) }

// Kept returns the cells that the option Keep asked for, of one of the InputRows.
func (m *Matrix) Kept(inputRow int) []string {
	return m.KeptText[inputRow*m.KeptCols : (inputRow+1)*m.KeptCols : (inputRow+1)*m.KeptCols]
}

// File returns the name of the file that row i came from.
func (m *Matrix) File(i int) string { return m.Files[sort.SearchInts(m.FileRows, i+1)-1] }

// Weights reads a column, given by name or number, into Matrix.Weights, or for
// Fields into a last cell that strconv.ParseFloat reads. Its numbers must not be
// negative. The empty string names none.
func Weights(column string) ReadOption {
	return readOption(func(o *readOptions) { o.table.Weights = column })
}

// Keep reads columns, listed as for --columns, as text for Matrix.Kept. Like the
// weights, they are among the numbers only if --columns names them.
func Keep(columns string) ReadOption {
	return readOption(func(o *readOptions) { o.table.Keep = columns })
}

// Float32 keeps the numbers in Matrix.Data32, at half the memory, if every file
// stores all chosen columns as float32 or float16. Data is then empty, and Row cannot be used.
func Float32() ReadOption { return readOption(func(o *readOptions) { o.table.Float32 = true }) }

// KeepMissing reads a missing value in a chosen column as NaN, so that it makes
// no bad row, if when says so. That function runs once, when the job is planned.
// Otherwise the error for a missing value has the advice, such as "--fill replaces it".
func KeepMissing(when func(*Task) (bool, error), advice string) ReadOption {
	return readOption(func(o *readOptions) { o.keepMissing, o.table.MissingAdvice = when, advice })
}

// SameColumns chooses the columns that an earlier job used, such as those of a
// stored model: by name where both have a header. It gives way to --columns.
// The function runs once, when the job is planned.
func SameColumns(columns func(*Task) ([]Column, error)) ReadOption {
	return readOption(func(o *readOptions) { o.same = columns })
}

// Numbers returns a table as one Matrix per split. It reads delimited text,
// JSON Lines, Parquet and .npy, and by default uses the numeric columns.
func Numbers(p *Plan, opts ...ReadOption) Splits[*Matrix] { return NewTable(p, opts...).Rows }

// Table is a table of numbers, for a job that also wants to know its columns.
type Table struct {
	// Rows is what Numbers returns.
	Rows   Splits[*Matrix]
	reader *inputReader
}

// NewTable reads a table as Numbers does.
func NewTable(p *Plan, opts ...ReadOption) Table {
	r := newReader(p, opts, tablePlanner(func(o *input.Options) { o.Numbers, o.Unpack = true, true }))
	r.reportSkipped(p, func(t *Task, split *input.Reader) error {
		_, err := split.Matrix(t.Context(), t.rt.Budget)
		return err
	})
	r.unpack(p)
	load := func(t *Task) (*Matrix, error) {
		split := r.open(t)
		defer t.measure(split)
		m, err := split.Matrix(t.Context(), t.rt.Budget)
		return (*Matrix)(m), err
	}
	return Table{Splits[*Matrix]{tasks: r.tasks, load: load, parser: "numbers", use: r.flow.ParsedBy}, r}
}

// unpack adds a first step that decodes the large files which cannot be cut, if
// there are any, into the store. Each would otherwise be one matrix, on one core.
func (r *inputReader) unpack(p *Plan) {
	tasks := func(t *Task) (runtime.Tasks, error) {
		packed, files := r.plan.Get(t).Packed, r.input(t).Files
		return runtime.Tasks{
			N:        len(packed),
			Size:     func(i int) int64 { return files[packed[i]].Size },
			Describe: func(i int) string { return files[packed[i]].Name },
		}, nil
	}
	run := func(t *Task) ([]input.Copy, error) {
		c, err := input.Unpack(t.Context(), r.input(t), r.plan.Get(t).Packed[t.Index()], t.rt.NewBlob(), t.Progress)
		return []input.Copy{c}, err
	}
	merge := func(m *Merge, copies []input.Copy) error {
		plan := r.plan.Get(m.Task)
		if err := plan.UseCopies(r.input(m.Task), copies); err != nil {
			return err
		}
		r.plan.Set(m, plan)
		m.merge.Keep(r.plan.rt)
		return nil
	}
	step := newStep(p, "unpack", tasks, run, func(a, b []input.Copy) []input.Copy { return append(a, b...) }, merge)
	step.When = func(t *runtime.Task) (bool, error) { return len(r.plan.Get(&Task{t}).Packed) > 0, nil }
	r.addAfterPlanning(p, step)
}

// Columns returns the columns of the table's matrices, in their order.
func (table Table) Columns(t *Task) []Column {
	plan := table.reader.plan.Get(t)
	return columnsOf(&plan)
}

// FirstRows adds a step that counts rows, and leaves the splits cached. Entry i
// of its result is the number of split i's first row, from 0, and the last entry
// is the total. Skipped rows are not counted.
func FirstRows(p *Plan, rows Splits[*Matrix]) Var[[]int] {
	first := newVar(p, "first-rows", []int(nil))
	Fold(p, "count-rows", rows,
		func(_ *Task, m *Matrix) ([]int, error) { return []int{m.Rows}, nil },
		func(a, b []int) []int { return append(a, b...) },
		func(m *Merge, counts []int) error {
			sums := make([]int, len(counts)+1)
			for i, n := range counts {
				sums[i+1] = sums[i] + n
			}
			first.Set(m, sums)
			return nil
		})
	return first
}
