package kmeans

import (
	"encoding/json"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/whorl-mr/whorl"
	"github.com/whorl-mr/whorl/internal/testenv"
	"github.com/whorl-mr/whorl/whorltest"
)

// given makes a case of an input and, if it is not empty, a side file named "side".
func given(input, side, args string) whorltest.Case {
	c := whorltest.Case{Files: map[string]string{"in.csv": input}, Args: strings.Fields(args)}
	if side != "" {
		c.Files["side"] = side
	}
	return c
}

func fit(t *testing.T, c whorltest.Case) (result, *whorltest.Result) {
	t.Helper()
	var r result
	got := whorltest.Run(t, Job, c)
	got.Decode(t, &r)
	return r, got
}

func near(a, b float64) bool { return math.Abs(a-b) <= 1e-9*math.Abs(b) }

func nearAll(a, b [][]float64) bool {
	return slices.EqualFunc(slices.Concat(a...), slices.Concat(b...), near)
}

func TestSmallCases(t *testing.T) {
	const line = "1\n2\n3\n10\n11\n12\n"
	for _, c := range []struct {
		name, input, init, args, want string
		sizes                         []int64
		inertia                       float64
		iterations                    int
	}{
		{"converges", line, "1\n2\n", "-k 2 --tol 0", "2\n11\n", []int64{3, 3}, 4, 3},
		{"sizes are the final centroids'", line, "1\n2\n", "-k 2 --max-iter 1", "1\n7.6\n", []int64{3, 3}, 41.68, 1},
		{"tolerance is relative to the variance", line, "1\n2\n", "-k 2 --tol 1", "2\n11\n", []int64{3, 3}, 4, 2},
		{"a tie goes to the lower number", "0\n1\n2\n", "2\n0\n", "-k 2", "1.5\n0\n", []int64{2, 1}, 0.5, 2},
		{"an empty cluster", "10\n11\n20\n21\n", "10\n20\n1000\n", "-k 3 --tol 0", "10\n20.5\n11\n", []int64{1, 2, 1}, 0.5, 2},
		{"empty clusters get different points", "0\n0\n5\n9\n9\n", "0\n0\n0\n", "-k 3", "0\n9\n5\n", []int64{2, 2, 1}, 0, 3},
		{"the farthest point is alone", "0\n1\n50\n", "0\n40\n1000\n", "-k 3", "1\n50\n0\n", []int64{1, 1, 1}, 0, 3},
		{"byte-order mark", "\ufeff1,1\n3,3\n", "", "-k 1", "2,2\n", []int64{2}, 4, 1},
		{"quoted lines", "note,x\n" + strings.Repeat("\"a\n7,7\nb\",3\n", 2000), "", "-k 1 --columns x", "3\n", []int64{2000}, 0, 1},
		{"nanoseconds", "1700000000000000000\n1700000000000002048\n0.25\n0.5\n", "1e18\n1e9\n", "-k 2 --tol 0",
			"1700000000000001000\n0.375\n", []int64{2, 2}, 2<<20 + 1.0/32, 2},
		{"weights", "x,w\n1e17,0\n0,3\n4,1\n", "7\n", "-k 1 --weights w", "1\n", []int64{3}, 12, 2},
		{"init by name", "a,b\n0,10\n0,20\n", "b,a\n21,0\n11,0\n", "-k 2", "0,20\n0,10\n", []int64{1, 1}, 0, 2},
		{"standardize", "0,100,7\n0,300,7\n2,100,7\n2,300,7\n", "0,150,7\n2,250,7\n", "-k 2 --standardize",
			"0,200,7\n2,200,7\n", []int64{2, 2}, 4, 2},
		{"cosine", "1e-300,0\n5e300,0\n0,2\n0,9\n", "3,1\n1,3\n", "-k 2 --cosine", "1,0\n0,1\n", []int64{2, 2}, 0, 2},
	} {
		t.Run(c.name, func(t *testing.T) {
			if c.init != "" {
				c.args += " --init side"
			}
			r, got := fit(t, given(c.input, c.init, c.args))
			if got.Output != c.want || !slices.Equal(r.Sizes, c.sizes) || !near(r.Inertia, c.inertia) || got.Iterations != c.iterations {
				t.Errorf("got %q, sizes %v, inertia %v, %d iterations; want %q, %v, %v, %d",
					got.Output, r.Sizes, r.Inertia, got.Iterations, c.want, c.sizes, c.inertia, c.iterations)
			}
		})
	}
}

func TestRefusals(t *testing.T) {
	const head = `{"format":"whorl-kmeans","version":1,"columns":[{"name":"x","number":1}],`
	for _, c := range []struct {
		job                     *whorl.Job
		input, side, args, want string
	}{
		{Job, "1\n1\n1\n5\n5\n", "", "-k 3", "only 2 points are distinct"},
		{Job, "0\n-0.0\n5\n", "1\n2\n3\n", "-k 3 --init side", "only 2 points are distinct"},
		{Job, "1,1\n3,3\n", "", "-k 2 --cosine", "only 1 point is distinct"},
		{Job, "1,2\n3,4\n", "1,2\n", "-k 2 --init side", "it has 1, but -k is 2"},
		{Job, "1,2\n3,4\n", "1\n3\n", "-k 2 --init side", "it has 1, not 2"},
		{Job, "a,b\n1,2\n", "a,c\n1,2\n", "-k 1 --init side", `no column "b"`},
		{Job, "1,2\n3,NaN\n5,6\n", "", "-k 1", "line 2, column 2"},
		{Job, "1e308\n-1e308\n", "", "-k 1", "too large to square"},
		{Job, "x,w\n1e149,1e99\n-1e149,1e99\n", "", "-k 1 --weights w", "too large for float64"},
		{Job, "1e-200\n2e-200\n", "", "-k 2", "too little to square"},
		{Job, "1e-200\n2e-200\n1\n", "", "-k 3", "differ too little"},
		{Job, "x,w\n1,0\n", "", "-k 1 --weights w", "nothing to cluster"},
		{Job, "1,1\n0,0\n", "", "-k 1 --cosine", "row of zeros"},
		{Job, "1\n", "", "-k 0", "-k must be"},
		{Job, "1\n", "1\n", "-k 1,2 --init side", "one start"},
		{Predict, "x\n1\n", "1,2\n", "--model side", "is not a model.json"},
		{Predict, "x\n1\n", `{"format":"whorl-kmeans","version":2,"columns":7}`, "--model side", "version 2"},
		{Predict, "x\n1\n", head + `"clusterings":[{"k":1,"centroids":[[1,2]]}]}`, "--model side", "centroids of 1 numbers"},
		{Predict, "y\n1\n", head + `"clusterings":[{"k":1,"centroids":[[1]]}]}`, "--model side", `"x"`},
	} {
		t.Run(c.want, func(t *testing.T) {
			if _, err := whorltest.Try(t, c.job, given(c.input, c.side, c.args)); err == nil || !strings.Contains(err.Error(), c.want) {
				t.Errorf("got error %v", err)
			}
		})
	}
}

func TestLabelsAndPredict(t *testing.T) {
	const train = "id,x,y\n\"a,1\",1,100\nb,oops,0\nc,9,120\nzero,0,0\nd,1.5,130\ne,9.5,90\n"
	const reordered = "y,other,x,id\n100,7,1,\"a,1\"\n0,7,oops,b\n120,7,9,c\n0,7,0,zero\n130,7,1.5,d\n90,7,9.5,e\n"
	for option, want := range map[string]string{
		"--tol=0":       "\"a,1\",0\nb,\nc,0\nzero,1\nd,0\ne,0\n",
		"--standardize": "\"a,1\",0\nb,\nc,1\nzero,0\nd,0\ne,1\n",
		"--cosine":      "\"a,1\",0\nb,\nc,1\nzero,\nd,0\ne,1\n",
	} {
		t.Run(option, func(t *testing.T) {
			_, got := fit(t, given(train, "1,100\n9,90\n", "-k 2 --init side --labels --keep id --columns x,y --skip-bad-rows "+option))
			predicted := whorltest.Run(t, Predict, given(reordered, got.Outputs["model.json"], "--model side --keep id --skip-bad-rows"))
			if got.Output != want || predicted.Output != want {
				t.Errorf("labels %q, predicted %q, want %q", got.Output, predicted.Output, want)
			}
		})
	}
}

func csv(rows [][]float64) string {
	var text []byte
	for _, row := range rows {
		for _, x := range row {
			text = append(strconv.AppendFloat(text, x, 'f', 6, 64), ',')
		}
		text[len(text)-1] = '\n'
	}
	return string(text)
}

// TestAgreesWithPlainLloyd uses whole numbers, so that ties abound and plain sums are exact.
func TestAgreesWithPlainLloyd(t *testing.T) {
	r := rand.New(rand.NewPCG(3, 4))
	for _, offset := range []float64{0, 1.7e9, -1e12} {
		for _, dims := range []int{2, 5} {
			rows := make([][]float64, 400)
			for i := range rows {
				for range dims {
					rows[i] = append(rows[i], offset+float64(r.IntN(30)))
				}
			}
			for i, start := range rows[:5] {
				start[0] = offset + float64(2*i) // distinct, so that no cluster is empty
			}
			want, iterations := plainLloyd(rows, rows[:5])
			got, run := fit(t, given(csv(rows), csv(rows[:5]), "-k 5 --tol 0 --init side"))
			if !reflect.DeepEqual(got.Centroids, want.Centroids) || !slices.Equal(got.Sizes, want.Sizes) ||
				!near(got.Inertia, want.Inertia) || run.Iterations != iterations {
				t.Errorf("offset %g: got %v in %d iterations, want %v in %d", offset, got, run.Iterations, want, iterations)
			}
		}
	}
}

func plainLloyd(rows, centroids [][]float64) (result, int) {
	for iterations := 1; ; iterations++ {
		r := result{Sizes: make([]int64, len(centroids))}
		for range centroids {
			r.Centroids = append(r.Centroids, make([]float64, len(rows[0])))
		}
		for _, row := range rows {
			squares := make([]float64, len(centroids))
			for c, centroid := range centroids {
				for j, x := range row {
					squares[c] += float64((x - centroid[j]) * (x - centroid[j]))
				}
			}
			c := slices.Index(squares, slices.Min(squares))
			r.Sizes[c]++
			r.Inertia += squares[c]
			for j, x := range row {
				r.Centroids[c][j] += x
			}
		}
		for c, sum := range r.Centroids {
			for j := range sum {
				sum[j] /= float64(r.Sizes[c])
			}
		}
		if reflect.DeepEqual(r.Centroids, centroids) {
			return r, iterations
		}
		centroids = r.Centroids
	}
}

// Groups of very different sizes and distances are what a sample of few passes tends to miss.
func TestSeedingFindsEveryGroup(t *testing.T) {
	r := rand.New(rand.NewPCG(5, 6))
	var rows [][]float64
	want := []int64{2, 2, 2, 2, 50, 200, 200, 3000}
	for group, size := range want {
		for range size {
			rows = append(rows, []float64{math.Pow(30, float64(len(want)-group)) + r.Float64(), r.Float64()})
		}
	}
	got, _ := fit(t, given(csv(rows), "", "-k 8 --tol 0"))
	if slices.Sort(got.Sizes); !slices.Equal(got.Sizes, want) {
		t.Errorf("got sizes %v, want %v", got.Sizes, want)
	}
}

func TestSeveralValuesOfK(t *testing.T) {
	const input = "0\n1\n10\n11\n30\n31\n"
	r, got := fit(t, given(input, "", "-k 3,1 --n-init 3"))
	lines := strings.Fields(got.Output)
	if slices.Sort(lines); !slices.Equal(lines, []string{"1,13.833333333333334", "3,0.5", "3,10.5", "3,30.5"}) {
		t.Errorf("got %q", got.Output)
	}
	if len(r.ByK) != 2 || r.Inertia != 1.5 || r.ByK[1].K != 1 || !near(r.ByK[1].Inertia, 2083-83.0*83/6) {
		t.Errorf("got %+v", r)
	}
	_, got = fit(t, given(input, "", "-k 3,1 --n-init 3 --labels"))
	for i, line := range strings.Fields(got.Output) {
		var of3, of1 int
		if _, err := fmt.Sscanf(line, "%d,%d", &of3, &of1); err != nil || of1 != 0 || r.Centroids[of3][0] != []float64{0.5, 10.5, 30.5}[i/2] {
			t.Errorf("row %d is labelled %q", i, line)
		}
	}
}

func TestPublicData(t *testing.T) {
	for _, name := range []string{"iris", "wine-white", "yeast", "mnist-5k", "penguins", "penguins-parquet"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			dir := testenv.Shared(t, "data/kmeans/"+name)
			var want struct {
				Input, Columns string
				K, Iterations  int
				Inertia        float64
				Sizes          []int64
				Centroids      [][]float64
				Median         float64 `json:"median_kmeanspp_inertia"`
			}
			data, err := os.ReadFile(filepath.Join(dir, "expected.json"))
			if err == nil {
				err = json.Unmarshal(data, &want)
			}
			if err != nil {
				t.Fatal(err)
			}
			with := func(args ...string) whorltest.Case {
				args = append(args, "-k", strconv.Itoa(want.K), "--columns="+want.Columns, "--skip-bad-rows")
				return whorltest.Case{Inputs: []string{filepath.Join(dir, want.Input)}, Args: args, Quick: true}
			}
			got, run := fit(t, with("--tol=0", "--init", filepath.Join(dir, "init.csv")))
			// The reference subtracts each column's mean, which leaves dust where the truth is 0.
			for _, centroid := range want.Centroids {
				for j, x := range centroid {
					if math.Abs(x) < 1e-10 {
						centroid[j] = 0
					}
				}
			}
			if !slices.Equal(got.Sizes, want.Sizes) || !near(got.Inertia, want.Inertia) || run.Iterations != want.Iterations || !nearAll(got.Centroids, want.Centroids) {
				t.Errorf("got sizes %v and inertia %v in %d iterations; centroids agree: %v", got.Sizes, got.Inertia, run.Iterations, nearAll(got.Centroids, want.Centroids))
			}
			if name == "mnist-5k" {
				return // ten more fits of it take too long
			}
			var inertias []float64
			for seed := range 10 {
				got, _ := fit(t, with("--seed", strconv.Itoa(seed)))
				inertias = append(inertias, got.Inertia)
			}
			if slices.Sort(inertias); inertias[5] > 1.03*want.Median {
				t.Errorf("inertias %v, against a median of %v for k-means++", inertias, want.Median)
			}
		})
	}
}
