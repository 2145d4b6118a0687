package whorl

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"strings"

	"github.com/whorl-mr/whorl/internal/input"
	"github.com/whorl-mr/whorl/runtime"
)

// TableFlags are the flags that say how a table is read. Embed them in a job's
// flags, and pass them to the reader as an option. To say in the help which columns
// the job reads by default, tag the embedded field `set:"columns=By default, ..."`.
type TableFlags struct {
	Columns     string `group:"table" help:"Columns to use, by number from 1, range or name, as in 2-4,7 or age,income. ${columns=By default the job chooses.}" placeholder:"LIST"`
	Exclude     string `group:"table" help:"Columns to leave out, listed as for --columns." placeholder:"LIST" json:",omitempty"`
	Header      bool   `group:"table" help:"The table's first row names its columns. By default this is detected."`
	NoHeader    bool   `group:"table" help:"The table's first row is data."`
	FirstLine   int    `group:"table" help:"The line of each file on which the table starts, with its header if it has one. By default titles are detected." placeholder:"N" json:",omitempty"`
	SkipBadRows bool   `group:"table" help:"Leave out, count and list the rows that cannot be read."`
	AllRows     bool   `group:"table" help:"Read rows that seem to hold units, totals or footnotes as data, and rows of bare separators as nulls." json:",omitempty"`
	Separator   string `group:"table" help:"What separates the cells: a character, tab, or space for any white space. By default this is detected." placeholder:"CHAR"`
	Decimal     string `group:"table" help:"The decimal mark, '.' or ','; the other then separates thousands. By default this is detected." placeholder:"CHAR"`
	NoQuotes    bool   `group:"table" help:"Quotes in the table are ordinary text."`
	Escape      string `group:"table" help:"What escapes a quote inside quotes: quote, as in RFC 4180, or backslash, as in Spark. With --no-quotes, backslash reads the dumps of PostgreSQL. By default this is detected." placeholder:"CHAR" json:",omitempty"`
}

func (f TableFlags) applyRead(o *readOptions) error {
	t := &o.table
	t.Columns, t.Header, t.NoHeader, t.SkipBadRows, t.NoQuotes = f.Columns, f.Header, f.NoHeader, f.SkipBadRows, f.NoQuotes
	t.Exclude, t.AllRows, t.FirstLine, t.HasFlags = f.Exclude, f.AllRows, f.FirstLine, true
	separator, decimal, escape := markOf(f.Separator), markOf(f.Decimal), markOf(f.Escape)
	switch {
	case f.Header && f.NoHeader:
		return errors.New("--header and --no-header contradict each other")
	case f.FirstLine < 0:
		return errors.New("--first-line counts from 1")
	case len(separator) > 1 || strings.ContainsAny(separator, "\"\r\n\x00.+-eE0123456789"):
		return fmt.Errorf("--separator takes one ASCII character that no number holds, tab or space, not %q", f.Separator)
	case decimal != "" && decimal != "." && decimal != ",":
		return fmt.Errorf("--decimal takes . or , and not %q", f.Decimal)
	case escape != "" && escape != `"` && escape != `\`:
		return fmt.Errorf("--escape takes quote or backslash, not %q", f.Escape)
	}
	t.Separator, t.Decimal, t.Escape = (separator + "\x00")[0], (decimal + "\x00")[0], (escape + "\x00")[0]
	return nil
}

// markOf returns the character that a flag's value names, or else the value.
func markOf(value string) string {
	marks := map[string]string{"tab": "\t", `\t`: "\t", "space": " ", "comma": ",", "semicolon": ";", "point": ".", "quote": `"`, "backslash": `\`}
	return cmp.Or(marks[strings.ToLower(value)], value)
}

// EdgeList reads a table as a graph's edges: lines may be comments, a node is
// any text, and what the file declares about direction and size is heeded. The
// default columns are the first two, or those that a header calls source and target.
func EdgeList() ReadOption { return readOption(func(o *readOptions) { o.table.Edges = true }) }

// Undirected lets each edge of an edge list run both ways, as if its file said so. An edge from a node to itself comes once.
func Undirected() ReadOption { return readOption(func(o *readOptions) { o.table.Undirected = true }) }

// ReuseRows lets Fields use one slice for all rows, which is quicker. Its strings may still be kept.
// It lets EdgeBatches use all of a batch's memory again.
func ReuseRows() ReadOption { return readOption(func(o *readOptions) { o.reuse = true }) }

// tablePlanner plans a table, with the options that its reader adds to the user's.
func tablePlanner(adjust func(*input.Options)) inputPlanner {
	return func(t *Task, in input.Input, o readOptions) (*input.Plan, error) {
		if o.same != nil {
			columns, err := o.same(t)
			if err != nil {
				return nil, err
			}
			for _, c := range columns {
				o.table.Same = append(o.table.Same, input.Column(c))
			}
		}
		if o.keepMissing != nil {
			var err error
			if o.table.KeepMissing, err = o.keepMissing(t); err != nil {
				return nil, err
			}
		}
		adjust(&o.table)
		return input.PlanTable(t.Context(), in, o.table)
	}
}

// rowRecords makes the dataset of a reader that may skip rows.
func rowRecords[T any](p *Plan, r *inputReader, read splitReader[T]) Dataset[T] {
	r.reportSkipped(p, func(t *Task, split *input.Reader) error {
		return read(split, t.Context(), func(*T) error { return nil })
	})
	if r.table.Edges {
		r.checkEntries(p)
	}
	return records(r, read)
}

// checkEntries adds a first step that counts the entries of those files which declare their number, if there are any.
func (r *inputReader) checkEntries(p *Plan) {
	count := func(t *Task) (map[int]int64, error) { return r.open(t).CountEntries(t.Context()) }
	add := func(a, b map[int]int64) map[int]int64 {
		sum := map[int]int64{}
		maps.Copy(sum, a)
		for file, n := range b {
			sum[file] += n
		}
		return sum
	}
	step := newStep(p, "count-entries", r.tasks, count, add, func(m *Merge, counts map[int]int64) error {
		split := r.open(m.Task)
		return split.Plan.CheckEntries(split.Files, counts)
	})
	step.When = func(t *runtime.Task) (bool, error) {
		plan := r.plan.Get(&Task{t})
		return plan.Declares(), nil
	}
	r.addAfterPlanning(p, step)
}

// Fields returns some columns of a table as text, whether it is delimited text,
// JSON Lines, Parquet or .npy. Columns are listed as for --columns, which an empty list
// leaves the choice to; without either, all are read. A row keeps its
// neighbours in memory too: clone the cells that you keep long.
func Fields(p *Plan, columns string, opts ...ReadOption) Dataset[[]string] {
	r := newReader(p, opts, tablePlanner(func(o *input.Options) {
		if columns != "" {
			o.Columns = columns
		}
	}))
	return rowRecords(p, r, readValues((*input.Reader).Fields))
}

// CSV returns the rows of a table with a header, in any dialect or format.
//
// T is map[string]string, or a struct whose exported fields take the columns of
// their names, so that OrderID takes order_id, or of their `csv` tags; the tag
// "-" takes none. Without a header (TableFlags.NoHeader), the fields take the
// columns in order. A field is a string, a number, a bool, a time.Time, an
// encoding.TextUnmarshaler, a slice, map or struct of those, or a pointer to one.
// If the table has one column, T may also be the type of such a field.
//
// A value that does not fit its field is an error. So is a null, or a column that
// some files lack, unless the field is a pointer, slice or map, or is tagged omitempty or optional.
func CSV[T any](p *Plan, opts ...ReadOption) Dataset[T] { return typed[T](p, "CSV", "csv", opts) }

// JSONLines returns the values of files that hold one a line. It fills structs as CSV
// does, by their `json` tags, and calls UnmarshalJSON where a type has it. A key that a
// row lacks leaves its field zero, but each file's first rows must show the keys of the
// fields that take no null. T may also be any other type that encoding/json decodes.
// A string, number, time or list also takes the value of an object with one key, as [Write] writes it.
func JSONLines[T any](p *Plan, opts ...ReadOption) Dataset[T] {
	return typed[T](p, "JSONLines", "json", opts)
}

// Parquet returns the rows of Parquet files. It fills structs as CSV does, by their
// `parquet` tags, and reads only the columns that T has. A column converts by its
// logical type: the decimal 123.45 fills a float64 or a string as that, and an
// integer only if that is tagged decimal(2:12), as 12345.
func Parquet[T any](p *Plan, opts ...ReadOption) Dataset[T] {
	return typed[T](p, "Parquet", "parquet", opts)
}

func typed[T any](p *Plan, reader, tag string, opts []ReadOption) Dataset[T] {
	binding, err := input.Bind(reflect.TypeFor[T](), tag)
	if err != nil {
		p.steps.Failf("%s: %w", reader, err)
	}
	runs := rowRecords(p, newReader(p, opts, tablePlanner(binding.Choose)), func(split *input.Reader, ctx context.Context, emit func(*input.Run[T]) error) error {
		return input.Records(ctx, split, binding, emit)
	})
	rows := derive(runs, func(t *Task, emit func(*T) error) error {
		return runs.read(t, func(run *input.Run[T]) error {
			for run.At = range run.Rows {
				if err := emit(&run.Rows[run.At]); err != nil {
					return err
				}
			}
			return nil
		})
	})
	rows.runs = runs.read
	return rows
}

// Column is one of the columns that a table's reader uses.
type Column struct {
	// Name is empty in a table without a header.
	Name string `json:"name,omitempty"`
	// Number is its place in the first file, from 1.
	Number int `json:"number"`
}

func columnsOf(plan *input.Plan) []Column {
	columns := make([]Column, len(plan.Columns))
	for i, c := range plan.Columns {
		columns[i] = Column(c)
	}
	return columns
}
