package kmeans

import (
	"slices"
	"strconv"

	"github.com/whorl-mr/whorl"
)

// Predict is the predict command.
var Predict = whorl.NewJob("predict", planPredict).Version("1").Help(
	"Give each row of a table its cluster in a k-means model.",
	`whorl kmeans customers.csv -k 5 -o clusters
whorl predict new.csv --model clusters/model.json --keep id`)

type predictFlags struct {
	Model whorl.File `required:"" help:"The model.json that kmeans -o wrote."`
	Keep  string     `placeholder:"LIST" help:"Columns to copy in front of each label, such as an id."`
	whorl.TableFlags
}

func planPredict(p *whorl.Plan, f predictFlags) error {
	table := whorl.NewTable(p, f.TableFlags, whorl.Keep(f.Keep), whorl.SameColumns(func(t *whorl.Task) ([]whorl.Column, error) {
		m, err := readModel(t, f.Model)
		return m.Columns, err
	}))
	fitted := whorl.NewVar(p, "model", model{})
	whorl.Do(p, "model",
		func(t *whorl.Task) (model, error) { return readModel(t, f.Model) },
		func(m *whorl.Merge, read model) error {
			if n := len(table.Columns(m.Task)); n != len(read.Columns) {
				return fail("--model %s has %d columns, but %d of the input's are used", f.Model, len(read.Columns), n)
			}
			fitted.Set(m, read)
			return nil
		})
	writeLabels(p, whorl.Derive(p, "points", table.Rows, func(t *whorl.Task, m *whorl.Matrix) (*split, error) {
		return newSplit(m, fitted.Get(t).space(), f.SkipBadRows)
	}), fitted)
	return nil
}

// writeLabels adds the step that writes, for each input row, its kept cells and its cluster for each k.
func writeLabels(p *whorl.Plan, splits whorl.Splits[*split], fitted whorl.Var[model]) {
	lines := whorl.FromSplits(p, "labels", splits, func(t *whorl.Task, s *split, emit func([]byte)) error {
		m := fitted.Get(t)
		columns := make([][]int32, len(m.Clusterings))
		for i, c := range m.Clusterings {
			s.Points.Nearest(slices.Concat(m.centres(c)...), func(_ int, labels []int32, _ []float64) {
				columns[i] = append(columns[i], labels...)
			})
		}
		var line []byte
		skipped := 0
		for row := range s.Input.InputRows() {
			line = line[:0]
			for _, cell := range s.Input.Kept(row) {
				line = append(whorl.AppendCSV(line, cell), ',')
			}
			skip := skipped < len(s.Input.Skipped) && s.Input.Skipped[skipped] == row
			if skip {
				skipped++
			}
			for _, labels := range columns {
				if !skip {
					line = strconv.AppendInt(line, int64(labels[row-skipped]), 10)
				}
				line = append(line, ',')
			}
			line[len(line)-1] = '\n'
			emit(line)
		}
		return nil
	})
	whorl.WriteWith(p, lines, func(buf, line []byte) []byte { return append(buf, line...) })
}
