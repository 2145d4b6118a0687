// Kmeans is Lloyd's algorithm in plain Go, started from the table's first k rows.
// The built-in job in jobs/kmeans adds seeding, labels and speed.
// Try: go run ./examples/kmeans examples/kmeans/sample.csv
package main

import (
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/whorl-mr/whorl"
)

type flags struct {
	K       int `short:"k" default:"3" help:"Number of clusters."`
	MaxIter int `default:"100" help:"Stop after this many iterations."`
	whorl.TableFlags
}

// cluster sums up the rows that are nearest to one centroid.
type cluster struct {
	Sum  []float64
	Rows int
}

func main() { whorl.Main(whorl.NewJob("kmeans", plan)) }

func plan(p *whorl.Plan, f flags) error {
	if f.K < 1 {
		return errors.New("-k must be at least 1")
	}
	rows := whorl.Numbers(p, f.TableFlags) // parsed once per split, then cached
	centroids := whorl.NewVar(p, "centroids", [][]float64(nil))
	whorl.Fold(p, "start", rows,
		func(_ *whorl.Task, m *whorl.Matrix) (first [][]float64, _ error) {
			for i := range min(m.Rows, f.K) {
				first = append(first, slices.Clone(m.Row(i)))
			}
			return first, nil
		},
		func(a, b [][]float64) [][]float64 { return append(a, b[:min(len(b), f.K-len(a))]...) },
		func(m *whorl.Merge, first [][]float64) error {
			if len(first) < f.K {
				return whorl.Permanent(fmt.Errorf("%d rows cannot make %d clusters", len(first), f.K))
			}
			centroids.Set(m, first)
			return nil
		})
	p.Loop(f.MaxIter, func() {
		whorl.Fold(p, "assign", rows,
			func(t *whorl.Task, m *whorl.Matrix) ([]cluster, error) { return assign(centroids.Get(t), m), nil },
			add,
			func(m *whorl.Merge, clusters []cluster) error {
				next, moved := centroids.Get(m.Task), false
				for i, c := range clusters {
					for j, sum := range c.Sum {
						if mean := sum / float64(c.Rows); c.Rows > 0 && mean != next[i][j] {
							next[i][j], moved = mean, true
						}
					}
				}
				centroids.Set(m, next)
				if !moved {
					m.Break()
				}
				return nil
			})
	})
	whorl.Return(p, centroids)
	return nil
}

func assign(centroids [][]float64, m *whorl.Matrix) []cluster {
	clusters := make([]cluster, len(centroids))
	for i := range clusters {
		clusters[i].Sum = make([]float64, len(centroids[i]))
	}
	for i := range m.Rows {
		c := &clusters[nearest(centroids, m.Row(i))]
		for j, x := range m.Row(i) {
			c.Sum[j] += x
		}
		c.Rows++
	}
	return clusters
}

func nearest(centroids [][]float64, row []float64) (best int) {
	least := math.Inf(1)
	for i, centroid := range centroids {
		distance := 0.0
		for j, x := range row {
			distance += (x - centroid[j]) * (x - centroid[j])
		}
		if distance < least {
			best, least = i, distance
		}
	}
	return best
}

func add(a, b []cluster) []cluster {
	for i := range a {
		for j, sum := range b[i].Sum {
			a[i].Sum[j] += sum
		}
		a[i].Rows += b[i].Rows
	}
	return a
}
