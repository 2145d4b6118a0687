package kmeans

import (
	"fmt"
	"math"
	"math/bits"
	"slices"

	"github.com/whorl-mr/whorl"
	"github.com/whorl-mr/whorl/jobs/kmeans/internal/kernel"
)

// sample adds a step that counts the rows, and returns splits that hold --train-rows of them.
// Each split gives its share. They are cached on their own, so the iterations are quick even if the input does not fit in memory.
func (j *planner) sample() whorl.Splits[*split] {
	quotas := whorl.NewVar(j.Plan, "quotas", []int(nil))
	whorl.Fold(j.Plan, "count", j.splits,
		func(_ *whorl.Task, s *split) ([]int, error) { return []int{s.Points.Len()}, nil },
		func(a, b []int) []int { return append(a, b...) },
		func(m *whorl.Merge, counts []int) error {
			total := 0
			for _, n := range counts {
				total += n
			}
			if total > j.TrainRows {
				// What rounding leaves over is carried on, from a random start, so every row has the same chance.
				carried := j.random(forQuotas, 0, 0).Uint64N(uint64(total))
				for i, n := range counts {
					high, low := bits.Mul64(uint64(n), uint64(j.TrainRows))
					low, carry := bits.Add64(low, carried, 0)
					quota, rest := bits.Div64(high+carry, low, uint64(total))
					counts[i], carried = int(quota), rest
				}
			}
			quotas.Set(m, counts)
			return nil
		})
	return whorl.Borrow(j.Plan, "sample", j.splits, func(t *whorl.Task, s *split) (*split, error) {
		chosen := j.random(forTraining, 0, t.Index()).Perm(s.Points.Len())[:quotas.Get(t)[t.Index()]]
		slices.Sort(chosen)
		return &split{Points: s.Points.Subset(chosen), Weights: kernel.CopyRows(s.Weights, 1, chosen), Zeros: s.Zeros, Imputed: s.Imputed}, nil
	}).DependsOn(j.parsing(), fmt.Sprint(j.Seed))
}

// silhouetteRows is the size of the sample for silhouettes, whose cost grows as its square.
const silhouetteRows = 2000

// compare adds the step that gives each of several k its silhouette, and tells the user of them.
func (j *planner) compare() {
	task := func(t *whorl.Task, s *split) (picks, error) {
		sample, r := picker{want: silhouetteRows, split: s}, j.random(forSilhouette, 0, t.Index())
		for row := range s.Points.Len() {
			sample.offer(r.Float64(), row)
		}
		return sample.picks(), nil
	}
	whorl.Fold(j.Plan, "silhouette", j.training, task, picks.add, func(m *whorl.Merge, sample picks) error {
		fitted := j.fitted.Get(m.Task)
		silhouettes(sample, fitted)
		for _, c := range fitted.Clusterings {
			m.Notef("k=%d: inertia %.10g at iteration %d, silhouette %s", c.K, c.Inertia, c.Iterations, c.silhouetteText())
		}
		j.publish(m, fitted)
		return nil
	})
}

// silhouettes sets each clustering's mean silhouette (Rousseeuw, 1987) within a sample, if that has two clusters or more.
func silhouettes(sample picks, fitted model) {
	s, points := sample.split(), sample.appendTo(nil)
	labels, weights := make([][]int32, len(fitted.Clusterings)), make([][]float64, len(fitted.Clusterings))
	for i, c := range fitted.Clusterings {
		// Clusters are numbered as they turn up, since the sample may hold few of them.
		numbers := map[int32]int32{}
		s.Points.Nearest(slices.Concat(fitted.centres(c)...), func(first int, nearest []int32, _ []float64) {
			for at, label := range nearest {
				if _, ok := numbers[label]; !ok {
					numbers[label], weights[i] = int32(len(numbers)), append(weights[i], 0)
				}
				labels[i] = append(labels[i], numbers[label])
				weights[i][numbers[label]] += s.Weights[first+at]
			}
		})
	}
	var total float64
	sums, distances := make([]float64, len(labels)), make([]float64, len(sample.List))
	for row, pick := range sample.List {
		kernel.Distances(distances, pick.Point, points)
		for other, square := range distances {
			distances[other] = s.Weights[other] * math.Sqrt(square)
		}
		total += pick.Weight
		for i := range sums {
			sums[i] += float64(pick.Weight * silhouette(distances, labels[i], weights[i], labels[i][row], pick.Weight))
		}
	}
	for i, sum := range sums {
		if len(weights[i]) > 1 {
			fitted.Clusterings[i].Silhouette = new(sum / total)
		}
	}
}

// silhouette compares a row's mean distance to the other rows of its cluster with that to the next nearest cluster.
// Distances are already weighted, and weights has each cluster's.
func silhouette(distances []float64, labels []int32, weights []float64, own int32, weight float64) float64 {
	if weights[own] == weight || len(weights) == 1 {
		return 0
	}
	sums := make([]float64, len(weights))
	for i, label := range labels {
		sums[label] += distances[i]
	}
	within, between := sums[own]/(weights[own]-weight), math.Inf(1)
	for c, sum := range sums {
		if c != int(own) {
			between = min(between, sum/weights[c])
		}
	}
	return (between - within) / max(within, between, math.SmallestNonzeroFloat64)
}
