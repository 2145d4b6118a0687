package mds

import (
	"fmt"
	"iter"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/whorl-mr/whorl"
)

// writePoints adds the step that writes a row for each point, which starts with its name if it has one.
func writePoints(p *whorl.Plan, f flags, known whorl.Var[[]string], placed whorl.Var[points]) {
	names := func(t *whorl.Task) []string {
		if len(known.Get(t)) == 0 || p.Format() == "npy" { // an array holds the points and nothing else
			return nil
		}
		return known.Get(t)
	}
	var axes []string
	for i := range f.Dims {
		axes = append(axes, fmt.Sprint("x", i+1))
	}
	rows := whorl.Generate(p, "points", func(t *whorl.Task, emit func([]string)) error {
		all, names, point := placed.Get(t), names(t), make([]float64, f.Dims)
		// Only a header can tell the next reader, such as kmeans, that a column of numbers holds ids and no coordinate.
		if p.Format() == "" && slices.ContainsFunc(names, mayBeNumber) {
			emit(append([]string{"id"}, axes...))
		}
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
		for _, axis := range axes {
			headings = append(headings, whorl.HeadingOf[float64](axis))
		}
		return headings
	}))
}

// mayBeNumber reports whether a reader could take an id for a number or an amount, such as 5%.
func mayBeNumber(id string) bool {
	return strings.ContainsAny(id, "0123456789") && (numeric.MatchString(id) || !strings.ContainsFunc(id, unicode.IsLetter))
}

// readNames adds the steps that set the points' names to the rows' labels, else to the columns', if there are any.
func (x matrix) readNames(p *whorl.Plan, table whorl.Table, flags whorl.TableFlags, names whorl.Var[[]string]) {
	distances := func(t *whorl.Task) []whorl.Column {
		columns := table.Columns(t)
		return columns[len(columns)-x.facts.Get(t).N:]
	}
	p.If(func(t *whorl.Task) bool { return distances(t)[0].Number > 1 }, func() {
		whorl.FoldRecords(p, "labels", whorl.Fields(p, "1", flags, whorl.Deferred()),
			func(_ *whorl.Task, rows iter.Seq[[]string]) (cells []string, _ error) {
				for row := range rows {
					cells = append(cells, strings.Clone(row[0]))
				}
				return cells, nil
			},
			func(a, b []string) []string { return append(a, b...) },
			func(m *whorl.Merge, cells []string) error {
				if n := x.facts.Get(m.Task).N; len(cells) >= n { // one more is the header's corner
					names.Set(m, cells[len(cells)-n:])
				}
				return nil
			})
	})
	p.If(func(t *whorl.Task) bool { return len(names.Get(t)) == 0 }, func() {
		whorl.Do(p, "names",
			func(t *whorl.Task) (header []string, _ error) {
				for _, column := range distances(t) {
					header = append(header, column.Name)
				}
				return header, nil
			},
			func(m *whorl.Merge, header []string) error {
				if !slices.Contains(header, "") {
					names.Set(m, header)
				}
				return nil
			})
	})
}
