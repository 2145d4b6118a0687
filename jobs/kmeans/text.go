package kmeans

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"iter"
	"math"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/whorl-mr/whorl"
)

// A model leaves the job as text three times: as a table of centroids, as model.json, and as the job's result.
// With a large k that is millions of numbers, so the centroids are formatted on all cores, and a few at a time.

// appendNumber uses as many digits as it takes to read x back exactly.
func appendNumber(text []byte, x float64) []byte {
	if a := math.Abs(x); a != 0 && a < 1e-6 || a >= 1e21 {
		return strconv.AppendFloat(text, x, 'e', -1, 64)
	}
	return strconv.AppendFloat(text, x, 'f', -1, 64)
}

// formatPoints yields each point's number, and its coordinates with commas between them. That text is valid until the next.
func formatPoints(points [][]float64) iter.Seq2[int, []byte] {
	const numbersAtOnce = 32 << 10 // for each core
	return func(yield func(int, []byte) bool) {
		share := 1 + numbersAtOnce/len(points[0])
		texts := make([][]byte, min(share*runtime.GOMAXPROCS(0), len(points)))
		for first := 0; first < len(points); first += len(texts) {
			batch := points[first:min(first+len(texts), len(points))]
			var cores sync.WaitGroup
			for from := 0; from < len(batch); from += share {
				cores.Go(func() {
					for i := from; i < min(from+share, len(batch)); i++ {
						texts[i] = appendPoint(texts[i][:0], batch[i])
					}
				})
			}
			cores.Wait()
			for i := range batch {
				if !yield(first+i, texts[i]) {
					return
				}
			}
		}
	}
}

func appendPoint(text []byte, point []float64) []byte {
	for _, x := range point {
		text = append(appendNumber(text, x), ',')
	}
	return text[:len(text)-1]
}

// eachCentroid emits a row for each centroid, led by its k if there are several.
func (m model) eachCentroid(emit func([]string)) {
	for _, c := range m.Clusterings {
		lead := ""
		if len(m.Clusterings) > 1 {
			lead = strconv.Itoa(c.K) + ","
		}
		for _, text := range formatPoints(c.Centroids) {
			emit(strings.Split(lead+string(text), ","))
		}
	}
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

// outline returns the model without its centroids, and the centroids of each clustering.
func (m model) outline() (_ model, centroids [][][]float64) {
	m.Clusterings = slices.Clone(m.Clusterings)
	for i := range m.Clusterings {
		centroids, m.Clusterings[i].Centroids = append(centroids, m.Clusterings[i].Centroids), nil
	}
	return m, centroids
}

// writeJSON writes an outline, with each "centroids":null in it replaced by the next of the given sets.
func writeJSON(w io.Writer, outline any, centroids [][][]float64) error {
	text, err := json.Marshal(outline)
	if err != nil {
		return err
	}
	const key = `"centroids":`
	between := strings.Split(string(text), key+"null") // within a string, those quotes would be escaped
	for i, set := range centroids {
		before := between[i] + key + "["
		for _, centroid := range formatPoints(set) {
			if _, err := fmt.Fprintf(w, "%s[%s]", before, centroid); err != nil {
				return err
			}
			before = ","
		}
		between[i+1] = "]" + between[i+1]
	}
	_, err = io.WriteString(w, between[len(centroids)])
	return err
}

// write writes model.json.
func (m model) write(w io.Writer) error {
	outline, centroids := m.outline()
	if err := writeJSON(w, outline, centroids); err != nil {
		return err
	}
	_, err := io.WriteString(w, "\n")
	return err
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

// result returns the result as JSON.
func (m model) result() ([]byte, error) {
	outline, centroids := m.outline()
	first := outline.Clusterings[0]
	r := result{Columns: m.Columns, Inertia: first.Inertia, Converged: first.Converged, Sizes: first.Sizes}
	if len(centroids) > 1 {
		r.ByK, centroids = outline.Clusterings, slices.Insert(centroids, 0, centroids[0])
	}
	const usualBytes = 22 // of a number and its comma
	var text bytes.Buffer
	text.Grow(usualBytes * len(slices.Concat(centroids...)) * len(m.Columns))
	err := writeJSON(&text, r, centroids)
	return text.Bytes(), err
}
