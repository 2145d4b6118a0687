package whorl

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"strings"

	"github.com/whorl-mr/whorl/internal/input"
)

// TableFlags are the flags that say how a table is read. Embed them in a job's
// flags, and pass them to the reader as an option.
type TableFlags struct {
	Columns     string `help:"Columns to use, by number from 1, range or name, as in 2-4,7 or age,income. By default, the numeric ones." placeholder:"LIST"`
	Header      bool   `help:"The table's first row names its columns. By default this is detected."`
	NoHeader    bool   `help:"The table's first row is data."`
	SkipBadRows bool   `help:"Leave out, count and list the rows that cannot be read."`
	Separator   string `help:"What separates the cells: a character, tab, or space for any white space. By default this is detected." placeholder:"CHAR"`
	Decimal     string `help:"The decimal mark, '.' or ','; the other then separates thousands. By default this is detected." placeholder:"CHAR"`
	NoQuotes    bool   `help:"Quotes in the table are ordinary text."`
}

func (f TableFlags) applyRead(o *readOptions) error {
	t := &o.table
	t.Columns, t.Header, t.NoHeader, t.SkipBadRows, t.NoQuotes = f.Columns, f.Header, f.NoHeader, f.SkipBadRows, f.NoQuotes
	marks := map[string]string{"tab": "\t", `\t`: "\t", "space": " ", "comma": ",", "semicolon": ";", "point": "."}
	separator, decimal := f.Separator, f.Decimal
	if mark, ok := marks[strings.ToLower(separator)]; ok {
		separator = mark
	}
	if mark, ok := marks[strings.ToLower(decimal)]; ok {
		decimal = mark
	}
	switch {
	case f.Header && f.NoHeader:
		return errors.New("--header and --no-header contradict each other")
	case len(separator) > 1 || strings.ContainsAny(separator, "\"\r\n\x00.+-eE0123456789"):
		return fmt.Errorf("--separator takes one ASCII character that no number holds, tab or space, not %q", f.Separator)
	case decimal != "" && decimal != "." && decimal != ",":
		return fmt.Errorf("--decimal takes . or , and not %q", f.Decimal)
	}
	t.Separator, t.Decimal = (separator + "\x00")[0], (decimal + "\x00")[0]
	return nil
}

// EdgeList reads a table as a graph's edges: a line that starts with # is a
// comment, a node is any text, and rows may have more cells than are used. The
// default columns are the first two, or those that a header calls source and target.
func EdgeList() ReadOption { return readOption(func(o *readOptions) { o.table.Edges = true }) }

// ReuseRows lets Fields use one slice for all rows, which is quicker. Its strings may still be kept.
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
		adjust(&o.table)
		return input.PlanTable(t.Context(), in, o.table)
	}
}

// rowRecords makes the dataset of a reader that may skip rows.
func rowRecords[T any](p *Plan, r *inputReader, read func(*input.Reader, context.Context, func(T) error) error) Dataset[T] {
	r.reportSkipped(p, func(t *Task, split *input.Reader) error {
		split.Borrow = true
		return read(split, t.Context(), func(T) error { return nil })
	})
	return records(r, read)
}

// Fields returns some columns of a table as text, whether it is delimited text,
// JSON Lines or Parquet. Columns are listed as for --columns, which an empty list
// leaves the choice to; without either, all are read. A row keeps its
// neighbours in memory too: clone the cells that you keep long.
func Fields(p *Plan, columns string, opts ...ReadOption) Dataset[[]string] {
	r := newReader(p, opts, tablePlanner(func(o *input.Options) {
		if columns != "" {
			o.Columns = columns
		}
	}))
	return rowRecords(p, r, (*input.Reader).Fields)
}

// CSV returns the rows of a table with a header, in any dialect.
//
// T is map[string]string, or a struct whose exported fields take the columns of
// their names, in any letter case, or of their `csv` tags; the tag "-" takes
// none. A field is a string, a number, a bool, a time.Time, an
// encoding.TextUnmarshaler, or a pointer to one, which a missing value leaves nil.
// Without a header (TableFlags.NoHeader), the fields take the columns in order.
func CSV[T any](p *Plan, opts ...ReadOption) Dataset[T] {
	binding, err := input.Bind(reflect.TypeFor[T]())
	if err != nil {
		p.steps.Failf("CSV: %w", err)
	}
	r := newReader(p, opts, tablePlanner(func(o *input.Options) { binding.Choose(o) }))
	return rowRecords(p, r, func(split *input.Reader, ctx context.Context, emit func(T) error) error {
		var row T
		return split.Records(ctx, binding, &row, func() error { return emit(row) })
	})
}

// JSONLines returns the values of files that hold one a line, as encoding/json decodes them.
func JSONLines[T any](p *Plan, opts ...ReadOption) Dataset[T] {
	return rowRecords(p, newReader(p, opts, planText), func(split *input.Reader, ctx context.Context, emit func(T) error) error {
		var value, zero T
		decode := func(line []byte) error {
			value = zero
			return json.Unmarshal(line, &value)
		}
		return split.JSON(ctx, decode, func() error { return emit(value) })
	})
}

// Parquet returns the rows of Parquet files as structs, which parquet-go fills
// by its `parquet` tags. Only the columns that T has are read. An absent column
// is an error, and so are nulls in a field that is neither a pointer nor optional.
func Parquet[T any](p *Plan, opts ...ReadOption) Dataset[T] {
	if err := input.CheckParquet[T](); err != nil {
		p.steps.Failf("Parquet: %w", err)
	}
	plan := func(t *Task, in input.Input, _ readOptions) (*input.Plan, error) {
		return input.PlanParquet(t.Context(), in)
	}
	return records(newReader(p, opts, plan), input.ParquetValues[T])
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
