package kmeans

import "github.com/whorl-mr/whorl"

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
	splits := whorl.Derive(p, "points", table.Rows, func(t *whorl.Task, m *whorl.Matrix) (*split, error) {
		return newSplit(m, fitted.Get(t).space(), f.SkipBadRows)
	})
	labelling{table, splits, fitted, f.Keep != "", f.SkipBadRows}.write(p)
	return nil
}
