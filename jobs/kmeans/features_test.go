package kmeans

import (
	"encoding/binary"
	"fmt"
	"math"
	"math/big"
	"math/rand/v2"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/whorl-mr/whorl/jobs/kmeans/internal/kernel"
	"github.com/whorl-mr/whorl/whorltest"
)

// exactLloyd looks at every centroid for every row, and rounds each mean once.
func exactLloyd(rows, centroids [][]float64, iterations int) [][]float64 {
	for range iterations {
		members := make([][][]float64, len(centroids))
		for _, row := range rows {
			squares := make([]float64, len(centroids))
			for c, centroid := range centroids {
				squares[c] = kernel.Distance(row, centroid)
			}
			c := slices.Index(squares, slices.Min(squares))
			members[c] = append(members[c], row)
		}
		centroids = make([][]float64, len(centroids))
		for c, rows := range members {
			for j := range rows[0] {
				sum := new(big.Float).SetPrec(200)
				for _, row := range rows {
					sum.Add(sum, big.NewFloat(row[j]))
				}
				mean, _ := sum.Quo(sum, big.NewFloat(float64(len(rows)))).Float64()
				centroids[c] = append(centroids[c], mean)
			}
		}
	}
	return centroids
}

func npy[F float32 | float64](rows [][]float64) string {
	header := fmt.Sprintf("{'descr': '<f%d', 'fortran_order': False, 'shape': (%d, %d), }", binary.Size(F(0)), len(rows), len(rows[0]))
	data := fmt.Appendf(nil, "\x93NUMPY\x01\x00\x76\x00%-117s\n", header)
	for _, x := range slices.Concat(rows...) {
		data, _ = binary.Append(data, binary.LittleEndian, F(x))
	}
	return string(data)
}

// whorltest runs each case with hints, with some lost, and with none, and compares the bytes.
func TestHintsNeverChangeAByte(t *testing.T) {
	r := rand.New(rand.NewPCG(7, 8))
	for _, c := range []struct {
		name                string
		dims, k, iterations int
		save                func([][]float64) string
		draw                func() float64
	}{
		{"float32", 72, 18, 8, npy[float32], func() float64 { return float64(r.Float32()) }},
		{"ties", 72, 18, 4, npy[float32], func() float64 { return float64(r.IntN(2)) }},
		{"near ties", 65, 20, 8, npy[float64], func() float64 { return float64(r.IntN(2)) + r.Float64()*1e-9 }},
		{"far from the origin", 66, 9, 5, npy[float64], func() float64 { return 1e12 + r.Float64() }},
	} {
		t.Run(c.name, func(t *testing.T) {
			rows := make([][]float64, 400)
			for i := range rows {
				for range c.dims {
					rows[i] = append(rows[i], c.draw())
				}
			}
			got, run := fit(t, whorltest.Case{
				Files: map[string]string{"in.npy": c.save(rows), "side": c.save(rows[:c.k])}, SplitSize: int64(len(c.save(rows))/3 + 1),
				Args: []string{"-k", strconv.Itoa(c.k), "--init=side", "--tol=0", "--max-iter=" + strconv.Itoa(c.iterations)},
			})
			var inertia float64
			for _, row := range rows {
				squares := make([]float64, c.k)
				kernel.Distances(squares, row, slices.Concat(got.Centroids...))
				inertia += slices.Min(squares)
			}
			if !near(got.Inertia, inertia) {
				t.Errorf("the inertia is %v, want %v", got.Inertia, inertia)
			}
			if want := exactLloyd(rows, rows[:c.k], run.Iterations); run.Iterations < 4 || !reflect.DeepEqual(got.Centroids, want) {
				t.Errorf("after %d iterations the first centroid is %v, want %v", run.Iterations, got.Centroids[0], want[0])
			}
		})
	}
}

func noted(r *whorltest.Result, text string) bool {
	return strings.Contains(strings.Join(r.Notes, "\n"), text)
}

func TestDistanceAndPredictOneK(t *testing.T) {
	const input = "id,x,y\na,0,0\nb,6,8\nbad,,1\nc,100,0\n"
	_, got := fit(t, given(input, "0,0\n100,0\n", "-k 2 --init side --distance --keep id --skip-bad-rows"))
	if want := "a,0,5\nb,0,5\nbad,,\nc,1,0\n"; got.Output != want {
		t.Errorf("got %q, want %q", got.Output, want)
	}
	_, got = fit(t, given("x\n0\n2\n10\n", "", "-k 1-3"))
	c := given("x\n7\n", got.Outputs["model.json"], "--model side -k 1 --distance")
	c.Format = "csv"
	if got := whorltest.Run(t, Predict, c).Output; got != "cluster,distance\n0,3.0\n" {
		t.Errorf("got %q", got)
	}
	c.Args = strings.Fields("--model side -k 4")
	if _, err := whorltest.Try(t, Predict, c); err == nil || !strings.Contains(err.Error(), "[1 2 3]") {
		t.Errorf("got error %v", err)
	}
}

func TestImpute(t *testing.T) {
	r, got := fit(t, given("x,y,w\n0,NA,1\n4,10,3\n,2,1\n", "", "-k 1 --impute mean --weights w --standardize"))
	if !nearAll(r.Centroids, [][]float64{{3, 8}}) || !near(r.Inertia, 10) || !noted(got, "column's mean: 2") {
		t.Errorf("got %+v and notes %q", r, got.Notes)
	}
	_, got = fit(t, given("x,y\n0,NA\n4,10\n,2\n", "", "-k 1 --impute mean"))
	if got := whorltest.Run(t, Predict, given("y,x\n9,NA\n6,6\n", got.Outputs["model.json"], "--model side --distance")).Output; got != "0,3\n0,4\n" {
		t.Errorf("got %q", got)
	}
}

func TestOnlyAMissingValueSuggestsImpute(t *testing.T) {
	for cell, want := range map[string]bool{"n/a": true, "": true, "NaN": true, "1x": false, "Inf": false} {
		_, err := whorltest.Try(t, Job, given("x,y\n0,1\n4,10\n5,"+cell+"\n6,2\n", "", "-k 1"))
		if err == nil || !strings.Contains(err.Error(), "line 4") || strings.Contains(err.Error(), "--impute mean") != want {
			t.Errorf("%q: got the error %v", cell, err)
		}
	}
}

func TestTrainRows(t *testing.T) {
	var rows [][]float64
	for i := range 40 {
		rows = append(rows, []float64{math.Ldexp(1, i)})
	}
	var samples []uint64
	for _, seed := range []string{"1", "2"} {
		r, got := fit(t, given(csv(rows), "", "-k 1 --train-rows 16 --labels --seed "+seed))
		sample := uint64(r.Centroids[0][0] * 16) // a bit for each row
		if strings.Count(strconv.FormatUint(sample, 2), "1") != 16 || r.Sizes[0] != 40 || got.Output != strings.Repeat("0\n", 40) {
			t.Errorf("got the sample %b, sizes %v and labels %q", sample, r.Sizes, got.Output)
		}
		samples = append(samples, sample)
	}
	if samples[0] == samples[1] {
		t.Error("the seed does not change the sample")
	}
}

// So many columns and clusters make sketches. One row lies far off the grid.
func TestWideRowsGetTheirNearestCentroid(t *testing.T) {
	const dims, k = 192, 130
	r := rand.New(rand.NewPCG(1, 2))
	rows := make([][]float64, 400)
	for i := range rows {
		for j := range dims {
			rows[i] = append(rows[i], float64(float32(r.NormFloat64()/float64(1+j))))
		}
	}
	rows[7][0] = 1 << 40
	input := npy[float32](rows)
	fitted, got := fit(t, given(input, "", fmt.Sprint("--train-rows 300 --max-iter 2 --labels -k ", k)))
	want, squares := "", make([]float64, k)
	for _, row := range rows {
		kernel.Distances(squares, row, slices.Concat(fitted.Centroids...))
		want += fmt.Sprintln(slices.Index(squares, slices.Min(squares)))
	}
	if predicted := whorltest.Run(t, Predict, given(input, got.Outputs["model.json"], "--model side")); got.Output != want || predicted.Output != want {
		t.Errorf("labels %q, predicted %q, want %q", got.Output, predicted.Output, want)
	}
}

func TestSilhouettes(t *testing.T) {
	r, got := fit(t, given("0\n1\n10\n11\n", "", "-k 1-2,4"))
	if want := (9.5/10.5 + 8.5/9.5) / 2; r.ByK[0].Silhouette != nil || !near(*r.ByK[1].Silhouette, want) || *r.ByK[2].Silhouette != 0 || !noted(got, "silhouette 0.900") {
		t.Errorf("got %+v and notes %q", r.ByK, got.Notes)
	}
}

func TestNotes(t *testing.T) {
	const input = "mass,beak\n1000,1\n2000,2\n3000,1\n10000,2\n11000,1\n"
	r, got := fit(t, given(input, "1000,1\n2000,2\n", "-k 2 --init side --max-iter 1"))
	if r.Converged || !noted(got, "stopped at --max-iter 1") || !noted(got, `column "mass" holds 100.0%`) {
		t.Errorf("converged is %v, with notes %q", r.Converged, got.Notes)
	}
	r, got = fit(t, given(input, "", "-k 2 --standardize"))
	if !r.Converged || noted(got, "--max-iter") || noted(got, "variance") {
		t.Errorf("converged is %v, with notes %q", r.Converged, got.Notes)
	}
}

// The model is one that the first release wrote, with --standardize and two values of k.
func TestModelOfVersion1(t *testing.T) {
	const released = `{"format":"whorl-kmeans","version":1,"columns":[{"name":"x","number":1},{"name":"y","number":2}],"mean":[6,200],"scale":[5.0990195135927845,100],
"clusterings":[{"k":1,"inertia":8,"iterations":1,"sizes":[4],"centroids":[[6,200]],"standardized_centroids":[[0,0]]},
{"k":2,"inertia":0.15384615384615385,"iterations":1,"sizes":[2,2],"centroids":[[11,300],[1,100]],"standardized_centroids":[[0.9805806756909202,1],[-0.9805806756909202,-1]]}]}`
	if got := whorltest.Run(t, Predict, given("y,x\n100,1\n300,10\n", released, "--model side")).Output; got != "0,1\n0,0\n" {
		t.Errorf("got %q", got)
	}
}

// The last pass may be given the hint of any iteration, as when a split has been on another worker in between.
func TestAnOldMemoryIsNotUsed(t *testing.T) {
	const dims, k = 72, 16
	r := rand.New(rand.NewPCG(9, 10))
	values := make([]float64, 200*dims)
	for i := range values {
		values[i] = r.Float64()
	}
	s, fit := &split{Points: kernel.NewPoints(values, dims, false)}, newRun(k, values[:k*dims])
	tallied := func(m *memory) []float64 {
		sum, vector := summing{Dims: dims}.newTally(k)
		m.assign(s, &fit, sum)
		return vector
	}
	var old memory
	tallied(&old)
	fit.moveTo(values[k*dims:][:k*dims])
	fit.moveTo(fit.Centroids)
	if !slices.Equal(tallied(&old), tallied(nil)) {
		t.Error("a memory that has missed a move changes the tally")
	}
}
