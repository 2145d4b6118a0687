package kmeans

import (
	"bytes"
	"encoding/json"
	"math"
	"math/rand/v2"
	"reflect"
	"runtime"
	"slices"
	"strconv"
	"testing"

	"github.com/whorl-mr/whorl"
)

func TestLargeModelsReadBackExactly(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(2)) // so that the larger clustering takes several batches
	const dims = 500
	r := rand.New(rand.NewPCG(1, 2))
	m := model{Format: modelFormat, Version: modelVersion, Columns: make([]whorl.Column, dims)}
	m.Columns[0].Name = `"centroids":null`
	var want [][]float64
	for _, k := range []int{1, 301} {
		c := clustering{K: k, Sizes: make([]int64, k)}
		for range k {
			centroid := make([]float64, dims)
			for j := range centroid {
				centroid[j] = r.NormFloat64() * math.Pow10(r.IntN(60)-30)
			}
			c.Centroids, want = append(c.Centroids, centroid), append(want, append([]float64{float64(k)}, centroid...))
		}
		m.Clusterings = append(m.Clusterings, c)
	}

	var file bytes.Buffer
	var saved model
	if err := m.write(&file); err != nil || json.Unmarshal(file.Bytes(), &saved) != nil || !reflect.DeepEqual(saved, m) {
		t.Errorf("model.json differs from the model: %v", err)
	}
	var returned result
	text, err := m.result()
	if err != nil || json.Unmarshal(text, &returned) != nil ||
		!reflect.DeepEqual(returned.ByK, m.Clusterings) || !reflect.DeepEqual(returned.Centroids, m.Clusterings[0].Centroids) {
		t.Errorf("the result differs from the model: %v", err)
	}
	var rows [][]float64
	m.eachCentroid(func(cells []string) {
		row := make([]float64, len(cells))
		for j, cell := range cells {
			row[j], _ = strconv.ParseFloat(cell, 64)
		}
		rows = append(rows, row)
	})
	if !slices.EqualFunc(rows, want, slices.Equal) {
		t.Error("the table differs from the model")
	}
}
