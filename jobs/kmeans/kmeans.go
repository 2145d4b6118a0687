// Package kmeans owns the kmeans and predict jobs.
//
// The rows are parsed once and cached. A survey learns their variance and checks
// that enough of them are distinct, k-means|| chooses where to start, and each
// of Lloyd's iterations is one fold, which all values of k and all restarts share.
package kmeans

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	"github.com/whorl-mr/whorl"
)

// Job is the kmeans command.
var Job = whorl.NewJob("kmeans", plan).Version("1").Help(
	"Cluster the rows of a table (k-means).",
	`whorl kmeans points.csv -k 8
whorl kmeans customers.csv -k 5 --standardize --labels --keep id
whorl kmeans points.csv -k 2-10 --n-init 5 -o clusters
whorl kmeans embeddings.parquet -k 1000 --cosine --train-rows 256000 -o clusters`)

type flags struct {
	K           clusterCounts `name:"clusters" short:"k" required:"" placeholder:"N" help:"Number of clusters, or several to compare, as in 4,8,16 or 2-10."`
	Init        whorl.File    `help:"Start from these centroids, one row each. By default Whorl chooses a start by --seed."`
	MaxIter     int           `default:"300" help:"Stop after this many iterations."`
	Tol         float64       `default:"1e-4" help:"Stop when the centroids' squared moves sum to at most this times the columns' mean variance; 0 runs until none moves."`
	Seed        int64         `default:"0" help:"Seed for choosing the first centroids."`
	NInit       int           `default:"1" help:"Start this many times, and keep the lowest inertia."`
	Standardize bool          `help:"Give every column mean 0 and variance 1 first."`
	Cosine      bool          `help:"Cluster by direction alone, as suits embeddings."`
	Weights     string        `placeholder:"COLUMN" help:"Column that says how much each row counts."`
	Impute      string        `placeholder:"mean" help:"Replace each missing value by its column's mean, here and in predict."`
	TrainRows   int           `placeholder:"N" help:"Fit on a sample of this many rows, chosen by --seed. Labels, sizes and inertia cover every row."`
	Distance    bool          `help:"Write labels, each with its row's distance to the centroid."`
	Labels      bool          `help:"Write each row's cluster in place of the centroids."`
	Keep        string        `placeholder:"LIST" help:"Columns to copy in front of each label, such as an id."`

	whorl.TableFlags `set:"columns=By default, the numeric ones except ids."`
}

const (
	maxClusters = 1_000_000
	maxRuns     = 1000 // values of k times --n-init
)

// clusterCounts is the value of -k.
type clusterCounts []int

// UnmarshalText adds a list of numbers and ranges, such as 2-5,8.
func (k *clusterCounts) UnmarshalText(text []byte) error {
	for item := range strings.SplitSeq(strings.TrimSuffix(string(text), ","), ",") {
		from, to, isRange := strings.Cut(item, "-")
		if !isRange {
			to = from
		}
		first, errFirst := strconv.Atoi(from)
		last, errLast := strconv.Atoi(to)
		if errFirst != nil || errLast != nil || first > last {
			return fmt.Errorf("%q is neither a positive number nor a rising range such as 2-10", item)
		} else if last-first >= maxRuns {
			return fmt.Errorf("%s is more than %d values", item, maxRuns)
		}
		for i := range last - first + 1 {
			*k = append(*k, first+i)
		}
	}
	return nil
}

// UnmarshalJSON reads a job's stored flags, where k is a list. Without it, encoding/json would want text.
func (k *clusterCounts) UnmarshalJSON(data []byte) error { return json.Unmarshal(data, (*[]int)(k)) }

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
	case f.Impute != "" && f.Impute != "mean":
		return fmt.Errorf("--impute takes mean, not %q", f.Impute)
	case f.TrainRows != 0 && f.TrainRows < slices.Max(f.K):
		return errors.New("--train-rows must be at least -k")
	case f.Keep != "" && !f.Labels && !f.Distance:
		return errors.New("--keep needs --labels or --distance")
	}
	return nil
}

// planner holds what the steps of one job share.
type planner struct {
	*whorl.Plan
	flags
	table whorl.Table
	// splits holds all rows, and training those that the centroids are fitted to.
	splits, training whorl.Splits[*split]

	space      whorl.Var[Space] // set only by describe
	facts      whorl.Var[facts]
	candidates whorl.Var[candidates]
	runs       whorl.Var[[]run] // --n-init of them for each k in turn
	fitted     whorl.Var[model]
}

func plan(p *whorl.Plan, f flags) error {
	if err := f.check(); err != nil {
		return err
	}
	missing := whorl.KeepMissing(func(*whorl.Task) (bool, error) { return f.Impute != "", nil }, "--impute mean fills in missing values")
	j := &planner{
		Plan: p, flags: f,
		table:      whorl.NewTable(p, f.TableFlags, whorl.Weights(f.Weights), whorl.Keep(f.Keep), whorl.Float32(), missing),
		space:      whorl.NewVar(p, "space", Space{Cosine: f.Cosine}),
		facts:      whorl.NewVar(p, "facts", facts{}),
		candidates: whorl.NewVar(p, "candidates", candidates{}),
		runs:       whorl.NewVar(p, "runs", []run(nil)),
		fitted:     whorl.NewVar(p, "model", model{}),
	}
	j.splits = whorl.Derive(p, "points", j.table.Rows, func(t *whorl.Task, m *whorl.Matrix) (*split, error) {
		return newSplit(m, j.space.Get(t), f.SkipBadRows)
	}).DependsOn(j.parsing())
	j.training = j.splits

	if f.Standardize || f.Impute != "" {
		j.describe()
	}
	if f.TrainRows > 0 {
		j.training = j.sample()
	}
	j.survey()
	if f.Init == "" {
		j.seed()
	}
	j.lloyd()
	if len(f.K) > 1 {
		j.compare()
	}

	fitted := j.fitted
	if f.Labels || f.Distance {
		labelling{j.table, j.splits, fitted, f.Keep != "", f.SkipBadRows, f.Distance}.write(p)
	} else {
		centroids := whorl.Generate(p, "centroids", func(t *whorl.Task, emit func([]string)) error {
			fitted.Get(t).eachCentroid(emit)
			return nil
		})
		whorl.WriteCSV(p, centroids, whorl.Headings(func(t *whorl.Task) []whorl.Heading { return fitted.Get(t).headings() }))
	}
	whorl.WriteFile(p, "model.json", func(t *whorl.Task, w io.Writer) error { return fitted.Get(t).write(w) })
	whorl.ReturnJSON(p, func(t *whorl.Task) ([]byte, error) { return fitted.Get(t).result() })
	return nil
}

// parsing lists the flags that decide the points, so that jobs with another k or seed share them.
func (f flags) parsing() string { return fmt.Sprint(f.Standardize, f.Cosine, f.SkipBadRows, f.Impute) }

// conclude makes the model of the best run for each k.
func (j *planner) conclude(m *whorl.Merge, runs []run) {
	fitted := model{Format: modelFormat, Version: modelVersion, Columns: j.table.Columns(m.Task), Space: j.space.Get(m.Task)}
	var unfinished []string
	for restarts := range slices.Chunk(runs, j.NInit) {
		c := newClustering(slices.MinFunc(restarts, byInertia), fitted.Space)
		fitted.Clusterings = append(fitted.Clusterings, c)
		if !c.Converged {
			unfinished = append(unfinished, strconv.Itoa(c.K))
		}
		if empty := slices.Index(c.Sizes, 0); empty >= 0 {
			m.Notef("k=%d: cluster %d was empty when the iterations stopped; raise --max-iter or lower --tol", c.K, empty)
		}
	}
	if len(unfinished) > 0 {
		m.Notef("k=%s: stopped at --max-iter %d while the centroids were still moving", strings.Join(unfinished, ","), j.MaxIter)
	}
	j.runs.Set(m, nil)
	j.publish(m, fitted)
}

// publish makes a model the job's outcome.
func (j *planner) publish(m *whorl.Merge, fitted model) {
	j.fitted.Set(m, fitted)
	m.Summarize(fitted.summary())
}

func fail(format string, args ...any) error { return whorl.Permanent(fmt.Errorf(format, args...)) }
