package kmeans

import (
	"bufio"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"
	"strconv"
	"strings"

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
}

func newClustering(r run, s Space) clustering {
	c := clustering{K: r.K, Converged: r.Converged, Inertia: r.Inertia, Iterations: r.Iterations, Sizes: r.Sizes}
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

// result is the job's result: the clustering for the first k, and for a list all of them.
type result struct {
	Columns   []whorl.Column `json:"columns"`
	Inertia   float64        `json:"inertia"`
	Converged bool           `json:"converged"`
	Sizes     []int64        `json:"sizes"`
	Centroids [][]float64    `json:"centroids"`
	ByK       []clustering   `json:"by_k,omitempty"`
}

func (m model) result() result {
	first := m.Clusterings[0]
	r := result{Columns: m.Columns, Inertia: first.Inertia, Converged: first.Converged, Sizes: first.Sizes, Centroids: first.Centroids}
	if len(m.Clusterings) > 1 {
		r.ByK = m.Clusterings
	}
	return r
}

// centres returns what points are compared with.
func (m model) centres(c clustering) [][]float64 {
	if len(m.Mean) > 0 {
		return c.Standardized
	}
	return c.Centroids
}

// eachCentroid emits a row for each centroid, led by its k if there are several.
func (m model) eachCentroid(emit func([]string)) {
	for _, c := range m.Clusterings {
		for _, centroid := range c.Centroids {
			var row []string
			if len(m.Clusterings) > 1 {
				row = append(row, strconv.Itoa(c.K))
			}
			for _, x := range centroid {
				row = append(row, formatNumber(x))
			}
			emit(row)
		}
	}
}

// formatNumber uses as many digits as it takes to read x back exactly.
func formatNumber(x float64) string {
	if a := math.Abs(x); a != 0 && a < 1e-6 || a >= 1e21 {
		return strconv.FormatFloat(x, 'e', -1, 64)
	}
	return strconv.FormatFloat(x, 'f', -1, 64)
}

// headings describes the rows of eachCentroid. Without a header, the input's columns are x1, x2 and so on.
func (m model) headings() (headings []whorl.Heading) {
	if len(m.Clusterings) > 1 {
		headings = append(headings, whorl.HeadingOf[int32]("k"))
	}
	for i, c := range m.Columns {
		headings = append(headings, whorl.HeadingOf[float64](cmp.Or(c.Name, fmt.Sprint("x", i+1))))
	}
	return distinctNames(headings)
}

// write encodes the centroids one at a time, since the text of them all takes several times their memory.
func (m model) write(w io.Writer) error {
	const key = `"centroids":`
	outline := m
	outline.Clusterings = slices.Clone(m.Clusterings)
	for i := range outline.Clusterings {
		outline.Clusterings[i].Centroids = nil
	}
	text, err := json.Marshal(outline)
	if err != nil {
		return err
	}
	out, between := bufio.NewWriter(w), strings.Split(string(text), key+"null") // within a string, those quotes would be escaped
	for i, c := range m.Clusterings {
		before := between[i] + key + "["
		for _, centroid := range c.Centroids {
			if text, err = json.Marshal(centroid); err != nil {
				return err
			}
			fmt.Fprintf(out, "%s%s", before, text)
			before = ","
		}
		fmt.Fprint(out, "]")
	}
	fmt.Fprintln(out, between[len(m.Clusterings)])
	return out.Flush()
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
		return m, fail("--model %s is not a model.json from kmeans -o: %w", file, err)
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

// distinctNames numbers the names that an earlier column has, as in cluster and cluster_2.
func distinctNames(headings []whorl.Heading) []whorl.Heading {
	taken := map[string]bool{}
	for i, heading := range headings {
		for n := 2; taken[strings.ToLower(headings[i].Name)]; n++ {
			headings[i].Name = fmt.Sprint(heading.Name, "_", n)
		}
		taken[strings.ToLower(headings[i].Name)] = true
	}
	return headings
}
