package input

import (
	"context"
	"errors"
	"fmt"
	"math"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/whorl-mr/whorl/internal/table"
)

// Binding says how a table's rows become values of one type.
type Binding struct {
	format string
	// members is nil unless the type is a struct.
	members []table.Member
	// single says that a row is the value of the table's one column.
	single bool
}

// Bind returns the binding of a type under the tags of a format: "csv", "json" or "parquet".
func Bind(t reflect.Type, format string) (b Binding, err error) {
	b.format = format
	if row := table.Indirect(t); table.IsRow(row, format) {
		b.members, err = table.Members(row, format)
	} else {
		_, err = table.FieldOf(t, format)
		b.single = row.Kind() != reflect.Map && (format != "json" || !table.IsLine(row))
	}
	if err == nil && len(b.members) == 0 && !b.single && format != "json" && t != reflect.TypeFor[map[string]string]() {
		err = fmt.Errorf("a row is a struct with exported fields, a map[string]string or one column's value, not %s", t)
	}
	return b, err
}

// Choose sets the options that pick the binding's columns.
func (b Binding) Choose(o *Options) {
	o.assumesHeader = !o.Header
	o.Header, o.JSON, o.WholeLists = !o.NoHeader, b.format == "json", b.format == "parquet" && len(b.members) == 0
	o.Single = b.single
	if len(b.members) > 0 {
		o.Members = b.members
	} else if o.JSON {
		o.Whole, o.Columns, o.Exclude = true, "", ""
	}
}

// Run is one or more consecutive rows. Whoever takes them keeps At on the row in hand, which an error or a panic then names.
type Run[T any] struct {
	Rows []T
	At   int
}

// Records passes on the rows as values of T, which is the binding's type. A run is valid during the call.
func Records[T any](ctx context.Context, r *Reader, binding Binding, emit func(*Run[T]) error) error {
	var run Run[T]
	if maps, ok := any(&run).(*Run[map[string]string]); ok && binding.format != "json" {
		r.Borrow = true // rowMap copies
		return r.Fields(ctx, func(cells []string) error {
			maps.Rows = append(maps.Rows[:0], r.rowMap(cells))
			return emit(&run)
		})
	}
	filler, row := &table.Filler{Format: binding.format}, &table.Column{Type: table.Type{Kind: table.Struct}}
	var types []*table.Type
	for i, m := range binding.members {
		row.Fields, types = append(row.Fields, table.Field{Name: m.Names[0]}), append(types, &binding.members[i].Type)
	}
	var values []T
	return r.readTable(ctx, func(r *Reader, p piece) error {
		use := r.layout(p).Use
		return r.batches(ctx, p, request{columns: use, types: types}, func(b *batch) error {
			row.Len, row.Children = b.Rows, row.Children[:0]
			for _, c := range use {
				row.Children = append(row.Children, b.column(c))
			}
			whole := row
			if len(binding.members) == 0 {
				whole = row.Children[0]
			}
			if binding.single && binding.format == "json" {
				whole = whole.SoleValues()
			}
			values = append(values[:0], make([]T, b.Rows)...)
			table.Fill(filler, whole, values, func(i int, err error) {
				if member, ok := errors.AsType[table.MemberError](err); ok && whole == row {
					why, column := member.Err.Error(), row.Children[member.Member]
					if column.Kind == table.Untyped && column.IsMissing(i, false) {
						why += table.NullAdvice
					}
					b.reject(i, use[member.Member], why)
				} else {
					b.reject(i, -1, err.Error())
				}
			})
			return r.eachRun(b, func(from, to int) error {
				run = Run[T]{Rows: values[from:to]}
				defer func() { r.at = b.places[from+run.At] }()
				return emit(&run)
			}, nil)
		})
	})
}

// rowMap keys cells by their columns' names, or by number where a name is absent or repeated.
func (r *Reader) rowMap(cells []string) map[string]string {
	row := make(map[string]string, len(cells))
	for i, c := range r.Plan.Columns {
		if _, taken := row[c.Name]; taken || c.Name == "" {
			c.Name = strconv.Itoa(c.Number)
		}
		row[c.Name] = strings.Clone(cells[i])
	}
	return row
}

// Fields passes on the chosen cells of each row as text, and then any weight in a form that strconv reads.
func (r *Reader) Fields(ctx context.Context, emit func([]string) error) error {
	var free []string // one allocation serves many rows
	weights := make([]float64, batchRows)
	return r.readTable(ctx, func(r *Reader, p piece) error {
		l := r.layout(p)
		columns, width := make([][]string, len(l.Use)), len(l.Use)+len(l.Weight)
		return r.batches(ctx, p, request{columns: slices.Concat(l.Use, l.Weight, l.Graph.Direction), keep: !r.Borrow}, func(b *batch) error {
			for i, c := range l.Use {
				if l.Graph.Edges {
					columns[i] = r.nodes(b, c)
				} else {
					columns[i] = b.texts(c)
				}
			}
			b.readWeights(weights)
			b.checkDirections()
			return r.eachRun(b, func(from, to int) (err error) {
				for row := from; row < to && err == nil; row++ {
					if len(free) < width {
						free = make([]string, max(width, 1000))
					}
					cells := free[:width:width]
					if !r.Borrow && !r.ReuseRows {
						free = free[width:]
					}
					for i, column := range columns {
						cells[i] = column[row]
					}
					r.at = b.places[row]
					if len(l.Weight) > 0 {
						cells[width-1] = strconv.FormatFloat(weights[row], 'g', -1, 64)
					}
					if b.runsBothWays(row) && cells[0] != cells[1] {
						err = emit(append([]string{cells[1], cells[0]}, cells[2:]...))
					}
					if err == nil {
						err = emit(cells)
					}
				}
				return err
			}, nil)
		})
	})
}

// readWeights stores the rows' weights, if the table has any, and rejects the rows without one.
func (b *batch) readWeights(out []float64) {
	for _, c := range b.layout.Weight {
		column := b.column(c)
		storeNumbers(column, out, 1)
		for row, x := range out[:b.Rows] {
			if x < 0 {
				b.reject(row, c, fmt.Sprintf("the weight %g is negative", x))
			} else if !(x <= math.MaxFloat64) {
				b.reject(row, c, whyNoNumber(column, row))
			}
		}
	}
}

// storeNumbers stores a column's rows a stride apart, with NaN for a null or anything else that is no number.
func storeNumbers(c *table.Column, out []float64, stride int) {
	c.Floats(out, stride, func(row int, _ error) { out[row*stride] = math.NaN() })
	for row, null := range c.Null {
		if null {
			out[row*stride] = math.NaN()
		}
	}
}

// whyNoNumber says why a row has no finite number.
func whyNoNumber(c *table.Column, row int) string {
	if c.IsNull(row) {
		return "the cell is empty"
	} else if _, err := c.Float(row); err != nil {
		return err.Error()
	}
	return table.Show(c.Text(row)) + " is not a finite number"
}
