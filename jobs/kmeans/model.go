package kmeans

import (
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/whorl-mr/whorl"
	"github.com/whorl-mr/whorl/jobs/kmeans/internal/kernel"
)

const (
	modelFormat  = "whorl-kmeans"
	modelVersion = 1
)

// model is the content of model.json.
type model struct {
	Format  string         `json:"format"`
	Version int            `json:"version"`
	Columns []whorl.Column `json:"columns"`
	Space
	Clusterings []clustering `json:"clusterings"`
}

// clustering is the outcome for one k.
type clustering struct {
	K          int     `json:"k"`
	Inertia    float64 `json:"inertia"`
	Iterations int     `json:"iterations"`
	// Converged is false if --max-iter ended the run.
	Converged  bool        `json:"converged"`
	Silhouette *float64    `json:"silhouette,omitempty"`
	Sizes      []int64     `json:"sizes"`
	Centroids  [][]float64 `json:"centroids"` // in the input's units
	// Standardized has the centroids that rows are compared with, to the last bit, if they are not the above.
	Standardized [][]float64 `json:"standardized_centroids,omitempty"`

	Zones kernel.Zones `json:"-"` // which make labelling quicker
}

func newClustering(r run, s Space) clustering {
	c := clustering{K: r.K, Converged: r.Converged, Inertia: r.Inertia, Iterations: r.Iterations, Sizes: r.Sizes, Zones: r.Zones}
	for point := range slices.Chunk(r.Centroids, len(r.Centroids)/c.K) {
		if len(s.Mean) > 0 {
			c.Standardized = append(c.Standardized, slices.Clone(point))
			for j, mean := range s.Mean {
				point[j] = math.FMA(point[j], s.Scale[j], mean)
			}
		}
		c.Centroids = append(c.Centroids, point)
	}
	return c
}

// centres returns what points are compared with.
func (m model) centres(c clustering) [][]float64 {
	if len(m.Mean) > 0 {
		return c.Standardized
	}
	return c.Centroids
}

func readModel(t *whorl.Task, file whorl.File) (model, error) {
	var m model
	data, err := file.ReadAll(t)
	if err != nil {
		return m, err
	}
	// A later version may not fit these types, and should be refused for being later.
	if err = json.Unmarshal(data, &m); m.Format == modelFormat && m.Version != modelVersion {
		return m, fail("--model %s is of version %d, and this build reads version %d", file, m.Version, modelVersion)
	} else if err == nil {
		err = m.check()
	}
	if err != nil {
		return m, fail("--model %s is not a model.json from kmeans -o (beside one file NAME.csv, that is NAME.model.json): %w", file, err)
	}
	return m, nil
}

func (m model) check() error {
	dims := len(m.Columns)
	misfit := func(point []float64) bool {
		return len(point) != dims || slices.ContainsFunc(point, func(x float64) bool { return math.Abs(x) > kernel.Limit })
	}
	switch {
	case m.Format != modelFormat:
		return fmt.Errorf("its format is not %q", modelFormat)
	case dims == 0 || len(m.Clusterings) == 0:
		return errors.New("it lacks columns or clusterings")
	case len(m.Impute) > 0 && misfit(m.Impute):
		return errors.New("it needs a value to impute for each column")
	case len(m.Mean)+len(m.Scale) > 0 && (misfit(m.Mean) || len(m.Scale) != dims || slices.Min(m.Scale) <= 0):
		return errors.New("it needs a mean and a positive scale for each column")
	}
	for _, c := range m.Clusterings {
		if centres := m.centres(c); c.K < 1 || len(centres) != c.K || slices.ContainsFunc(centres, misfit) {
			return fmt.Errorf("it needs %d centroids of %d numbers, none beyond %g", c.K, dims, kernel.Limit)
		}
	}
	return nil
}
