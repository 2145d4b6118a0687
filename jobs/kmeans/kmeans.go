// Package kmeans owns the kmeans and predict jobs.
//
// The rows are parsed once and cached. A survey learns their variance and checks
// that enough of them are distinct, k-means|| chooses where to start, and each
// of Lloyd's iterations is one fold, which all values of k and all restarts share.
package kmeans

import (
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/whorl-mr/whorl"
)

// Job is the kmeans command.
var Job = whorl.NewJob("kmeans", plan).Version("1").Help(
	"Cluster the rows of a table (k-means).",
	`whorl kmeans points.csv -k 8
whorl kmeans customers.csv -k 5 --standardize --labels --keep id
whorl kmeans points.csv -k 4,8,16 --n-init 5 -o clusters
whorl kmeans embeddings.parquet -k 1000 --cosine -o clusters`)

type flags struct {
	K           []int      `name:"clusters" short:"k" required:"" placeholder:"N" help:"Number of clusters, or several to compare, as in 4,8,16."`
	Init        whorl.File `help:"Start from these centroids, one row each, in place of k-means||."`
	MaxIter     int        `default:"300" help:"Stop after this many iterations."`
	Tol         float64    `default:"1e-4" help:"Stop when the centroids' squared moves sum to at most this times the columns' mean variance; 0 runs until none moves."`
	Seed        int64      `default:"0" help:"Seed for choosing the first centroids."`
	NInit       int        `default:"1" help:"Start this many times, and keep the lowest inertia."`
	Standardize bool       `help:"Give every column mean 0 and variance 1 first."`
	Cosine      bool       `help:"Cluster by direction alone, as suits embeddings."`
	Weights     string     `placeholder:"COLUMN" help:"Column that says how much each row counts."`
	Labels      bool       `help:"Write each row's cluster in place of the centroids."`
	Keep        string     `placeholder:"LIST" help:"Columns to copy in front of each label, such as an id."`
	whorl.TableFlags
}

const (
	maxClusters = 1_000_000
	maxRuns     = 1000 // values of k times --n-init
)

func (f flags) check() error {
	switch {
	case len(f.K) == 0 || slices.Min(f.K) < 1 || slices.Max(f.K) > maxClusters:
		return fmt.Errorf("-k must be between 1 and %d", maxClusters)
	case len(slices.Compact(slices.Sorted(slices.Values(f.K)))) < len(f.K):
		return errors.New("-k lists a number twice")
	case f.MaxIter < 1:
		return errors.New("--max-iter must be at least 1")
	case !(f.Tol >= 0):
		return errors.New("--tol must not be negative")
	case f.NInit < 1 || f.NInit > maxRuns/len(f.K):
		return fmt.Errorf("--n-init times the number of values of -k must be between 1 and %d", maxRuns)
	case f.Init != "" && (len(f.K) > 1 || f.NInit > 1):
		return errors.New("--init gives one start, so it goes with neither --n-init nor a list for -k")
	case f.Standardize && f.Cosine:
		return errors.New("choose one of --standardize and --cosine")
	case f.Keep != "" && !f.Labels:
		return errors.New("--keep needs --labels")
	}
	return nil
}

// planner holds what the steps of one job share.
type planner struct {
	*whorl.Plan
	flags
	table  whorl.Table
	splits whorl.Splits[*split]

	scaling    whorl.Var[scaling] // empty without --standardize
	variance   whorl.Var[float64] // the mean over the columns
	candidates whorl.Var[candidates]
	runs       whorl.Var[[]run] // --n-init of them for each k in turn
}

func plan(p *whorl.Plan, f flags) error {
	if err := f.check(); err != nil {
		return err
	}
	j := &planner{
		Plan: p, flags: f,
		table:      whorl.NewTable(p, f.TableFlags, whorl.Weights(f.Weights), whorl.Keep(f.Keep)),
		scaling:    whorl.NewVar(p, "scaling", scaling{}),
		variance:   whorl.NewVar(p, "variance", 0.0),
		candidates: whorl.NewVar(p, "candidates", candidates{}),
		runs:       whorl.NewVar(p, "runs", []run(nil)),
	}
	j.splits = whorl.Derive(p, "points", j.table.Rows, func(t *whorl.Task, m *whorl.Matrix) (*split, error) {
		return newSplit(m, j.space(t), f.SkipBadRows)
	}).DependsOn(fmt.Sprint(f.Standardize, f.Cosine, f.SkipBadRows))

	if f.Standardize {
		j.standardize()
	}
	j.survey()
	if f.Init == "" {
		j.seed()
	}
	fitted := whorl.NewVar(p, "model", model{})
	found := whorl.NewVar(p, "result", result{})
	j.lloyd(func(m *whorl.Merge, runs []run) {
		best := j.conclude(m, runs)
		fitted.Set(m, best)
		found.Set(m, best.result())
	})

	if f.Labels {
		labelling{j.table, j.splits, fitted, f.Keep != "", f.SkipBadRows}.write(p)
	} else {
		centroids := whorl.Generate(p, "centroids", func(t *whorl.Task, emit func([]string)) error {
			fitted.Get(t).eachCentroid(emit)
			return nil
		})
		whorl.WriteCSV(p, centroids, whorl.Headings(func(t *whorl.Task) []whorl.Heading { return fitted.Get(t).headings() }))
	}
	whorl.WriteFile(p, "model.json", func(t *whorl.Task, w io.Writer) error { return fitted.Get(t).write(w) })
	whorl.Return(p, found)
	return nil
}

func (j *planner) space(t *whorl.Task) space {
	if j.Standardize {
		return space{Scaling: j.scaling.Get(t)}
	}
	return space{Cosine: j.Cosine}
}

// conclude makes the model of the best run for each k.
func (j *planner) conclude(m *whorl.Merge, runs []run) model {
	s := j.space(m.Task)
	fitted := model{
		Format: modelFormat, Version: modelVersion, Columns: j.table.Columns(m.Task),
		Cosine: s.Cosine, Mean: s.Scaling.Mean, Scale: s.Scaling.Scale,
	}
	for restarts := range slices.Chunk(runs, j.NInit) {
		best := slices.MinFunc(restarts, byInertia)
		c := newClustering(best, s.Scaling)
		fitted.Clusterings = append(fitted.Clusterings, c)
		if len(j.K) > 1 {
			m.Notef("k=%d: inertia %.10g at iteration %d", c.K, c.Inertia, c.Iterations)
		}
		if empty := slices.Index(c.Sizes, 0); empty >= 0 {
			m.Notef("k=%d: cluster %d was empty when the iterations stopped; raise --max-iter or lower --tol", c.K, empty)
		}
	}
	return fitted
}

func fail(format string, args ...any) error { return whorl.Permanent(fmt.Errorf(format, args...)) }
