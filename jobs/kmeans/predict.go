package kmeans

import (
	"slices"
	"sync/atomic"

	"github.com/whorl-mr/whorl"
	"github.com/whorl-mr/whorl/jobs/kmeans/internal/kernel"
)

// Predict is the predict command.
var Predict = whorl.NewJob("predict", planPredict).Version("1").Help(
	"Give each row of a table its cluster in a k-means model.",
	`whorl kmeans customers.csv -k 5 -o clusters
whorl predict new.csv --model clusters --keep id`)

type predictFlags struct {
	Model    whorl.File `required:"" member:"model.json" help:"The model.json that kmeans -o wrote, or its folder."`
	K        int        `name:"clusters" short:"k" placeholder:"N" help:"Use only this number of clusters, of a model that has several."`
	Distance bool       `help:"Add each row's distance to its centroid."`
	Keep     string     `placeholder:"LIST" help:"Columns to copy in front of each label, such as an id."`

	whorl.TableFlags `set:"columns=By default, those of the model."`
}

func planPredict(p *whorl.Plan, f predictFlags) error {
	// A large model takes longer to parse than many rows take to label, so a worker does that only once.
	var parsed atomic.Pointer[model]
	load := func(t *whorl.Task) (model, error) {
		if m := parsed.Load(); m != nil {
			return *m, nil
		}
		m, err := readModel(t, f.Model)
		if err == nil {
			parsed.Store(&m)
		}
		return m, err
	}
	columns := whorl.SameColumns(func(t *whorl.Task) ([]whorl.Column, error) {
		m, err := load(t)
		return m.Columns, err
	})
	missing := whorl.KeepMissing(func(t *whorl.Task) (bool, error) {
		m, err := load(t)
		return len(m.Impute) > 0, err
	}, "a model fitted with --impute mean fills in missing values")
	table := whorl.NewTable(p, f.TableFlags, whorl.Keep(f.Keep), whorl.Float32(), columns, missing)
	fitted := whorl.NewVar(p, "model", model{})
	whorl.Do(p, "model",
		load,
		func(m *whorl.Merge, read model) error {
			if n := len(table.Columns(m.Task)); n != len(read.Columns) {
				return fail("--model %s has %d columns, but %d of the input's are used", f.Model, len(read.Columns), n)
			}
			if f.K != 0 {
				var has []int
				for _, c := range read.Clusterings {
					has = append(has, c.K)
				}
				if !slices.Contains(has, f.K) {
					return fail("-k is %d, but the k of --model %s are %v", f.K, f.Model, has)
				}
				read.Clusterings = read.Clusterings[slices.Index(has, f.K):][:1]
			}
			read.Clusterings = slices.Clone(read.Clusterings)
			for i, c := range read.Clusterings {
				read.Clusterings[i].Zones = kernel.NewZones(slices.Concat(read.centres(c)...), len(read.Columns))
			}
			fitted.Set(m, read)
			return nil
		})
	splits := whorl.Derive(p, "points", table.Rows, func(t *whorl.Task, m *whorl.Matrix) (*split, error) {
		return newSplit(m, fitted.Get(t).Space, f.SkipBadRows)
	})
	labelling{table, splits, fitted, f.Keep != "", f.SkipBadRows, f.Distance}.write(p)
	return nil
}
