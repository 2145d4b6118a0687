package mds

import (
	"fmt"
	"iter"
	"slices"
	"strconv"
	"strings"

	"github.com/whorl-mr/whorl"
)

// writePoints adds the step that writes a row for each point. In a table, the row starts with the point's name if it has one.
func writePoints(p *whorl.Plan, f flags, x matrix, placed whorl.Var[points]) {
	names := func(*whorl.Task) []string { return nil }
	if p.Format() != "" {
		names = x.readNames(p, f.TableFlags)
	}
	rows := whorl.Generate(p, "points", func(t *whorl.Task, emit func([]string)) error {
		all, names, point := placed.Get(t), names(t), make([]float64, f.Dims)
		for i := range all.N {
			var row []string
			if names != nil {
				row = append(row, names[i])
			}
			for _, x := range all.at(i, point) {
				row = append(row, strconv.FormatFloat(x, 'g', -1, 64))
			}
			emit(row)
		}
		return nil
	})
	whorl.WriteCSV(p, rows, whorl.Headings(func(t *whorl.Task) (headings []whorl.Heading) {
		if names := names(t); names != nil {
			id := whorl.HeadingOf[int64]("id")
			if slices.ContainsFunc(names, func(name string) bool { return !id.Holds(name) }) {
				id = whorl.HeadingOf[string]("id")
			}
			headings = append(headings, id)
		}
		for i := range f.Dims {
			headings = append(headings, whorl.HeadingOf[float64](fmt.Sprint("x", i+1)))
		}
		return headings
	}))
}

// readNames returns a function that gives the points' names: the rows' labels, else the
// columns', else nil. An array in .npy has no names, so its rows are the points and nothing else.
func (x matrix) readNames(p *whorl.Plan, flags whorl.TableFlags) func(*whorl.Task) []string {
	if p.Format() == "npy" {
		return func(*whorl.Task) []string { return nil }
	}
	distances := func(t *whorl.Task) []whorl.Column {
		columns := x.table.Columns(t)
		return columns[len(columns)-x.facts.Get(t).N:]
	}
	labels := whorl.NewVar(p, "labels", []string(nil))
	p.If(func(t *whorl.Task) bool { return distances(t)[0].Number > 1 }, func() {
		whorl.FoldRecords(p, "labels", whorl.Fields(p, "1", flags),
			func(_ *whorl.Task, rows iter.Seq[[]string]) (cells []string, _ error) {
				for row := range rows {
					cells = append(cells, strings.Clone(row[0]))
				}
				return cells, nil
			},
			func(a, b []string) []string { return append(a, b...) },
			func(m *whorl.Merge, cells []string) error {
				labels.Set(m, cells)
				return nil
			})
	})
	return func(t *whorl.Task) (names []string) {
		columns, cells := distances(t), labels.Get(t)
		if len(cells) >= len(columns) { // one more is the header's corner
			return cells[len(cells)-len(columns):]
		}
		for _, column := range columns {
			if column.Name == "" {
				return nil
			}
			names = append(names, column.Name)
		}
		return names
	}
}
