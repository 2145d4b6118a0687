package engine

import (
	"encoding/json"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/whorl-mr/whorl/integration/rig"
	"github.com/whorl-mr/whorl/internal/testenv"
)

// reference is a data set with a known answer. Its folder lies in one that is named for the job.
type reference struct {
	*testing.T
	dir string
}

func (r reference) path(name string) string { return filepath.Join(r.dir, name) }

func (r reference) read(name string) string {
	data, err := os.ReadFile(r.path(name))
	if err != nil {
		r.Fatal(err)
	}
	return string(data)
}

func (r reference) decode(text string, v any) {
	if err := json.Unmarshal([]byte(text), v); err != nil {
		r.Fatal(err)
	}
}

func (r reference) near(what string, got, want, tolerance float64) {
	if !(math.Abs(got-want) <= tolerance) {
		r.Fatalf("%s is %v, want %v", what, got, want)
	}
}

func (r reference) rows(out string, want [][]float64) {
	var got [][]float64
	r.decode("[["+strings.ReplaceAll(strings.TrimSpace(out), "\n", "],[")+"]]", &got)
	flatGot, flatWant := slices.Concat(got...), slices.Concat(want...)
	if len(got) != len(want) || len(flatGot) != len(flatWant) {
		r.Fatalf("got %d rows and %d numbers", len(got), len(flatGot))
	}
	for i, x := range flatWant {
		r.near(fmt.Sprint("number ", i), flatGot[i], x, 1e-9*max(math.Abs(x), 1e-3))
	}
}

// job returns the command for a data set, and the check of its output and --json.
func (r reference) job() ([]string, func(out string, report rig.Report)) {
	name := filepath.Base(filepath.Dir(r.dir))
	switch name {
	case "kmeans":
		var want struct {
			Input, Columns string
			K, Iterations  int
			Skipped        int `json:"skipped_rows"`
			Inertia        float64
			Sizes          []float64
			Centroids      [][]float64
		}
		r.decode(r.read("expected.json"), &want)
		args := []string{name, r.path(want.Input), "-k", fmt.Sprint(want.K), "--init", r.path("init.csv"), "--tol", "0"}
		if want.Columns != "" {
			args = append(args, "--columns", want.Columns)
		}
		if want.Skipped > 0 {
			args = append(args, "--skip-bad-rows")
		}
		return args, func(out string, report rig.Report) {
			var result struct {
				Sizes   []float64
				Inertia float64
			}
			r.decode(string(report.Result), &result)
			r.rows(out, want.Centroids)
			r.near("the inertia", result.Inertia, want.Inertia, 1e-9*want.Inertia)
			if !slices.Equal(result.Sizes, want.Sizes) || report.Iterations != want.Iterations {
				r.Fatalf("sizes %v after %d iterations", result.Sizes, report.Iterations)
			}
		}
	case "mds":
		var want struct {
			Input       string
			Stress      float64
			Coordinates [][]float64
		}
		r.decode(r.read("expected.json"), &want)
		return []string{name, r.path(want.Input), "--init", r.path("init.csv"), "--max-iter", "50", "--tol", "0"}, func(out string, report rig.Report) {
			var result struct{ Stress float64 }
			r.decode(string(report.Result), &result)
			r.rows(out, want.Coordinates)
			r.near("the stress", result.Stress, want.Stress, 1e-9*want.Stress)
		}
	case "pagerank":
		var p struct {
			Input          string
			MaxIter        int `json:"max_iter"`
			Tol, Tolerance float64
		}
		r.decode(r.read("params.json"), &p)
		return []string{name, r.path(p.Input), "--max-iter", fmt.Sprint(p.MaxIter), "--tol", fmt.Sprint(p.Tol)}, func(out string, _ rig.Report) {
			got, want := ranks(out), ranks(r.read("expected.tsv"))
			r.near("the number of nodes", float64(len(got)), float64(len(want)), 0)
			for node, rank := range want {
				r.near("the rank of "+node, got[node], rank, p.Tolerance)
			}
		}
	case "predict":
		site, k := rig.New(r.T, ""), strings.Count(r.read("init.csv"), "\n")
		site.Run("kmeans", r.path("points.csv"), "-k", fmt.Sprint(k), "--init", r.path("init.csv"), "--tol", "0", "-o", "fit")
		return []string{name, r.path("new.csv"), "--model", filepath.Join(site.Dir, "fit", "model.json")}, r.sameText
	case "stream":
		var p struct{ Input, Mapper, Reducer string }
		r.decode(r.read("params.json"), &p)
		return []string{name, r.path(p.Input), "--mapper", p.Mapper, "--reducer", p.Reducer}, r.sameText
	}
	files, _ := filepath.Glob(r.path("*"))
	return append([]string{name}, slices.DeleteFunc(files, func(f string) bool { return f == r.path("expected.tsv") })...), r.sameText
}

func (r reference) sameText(out string, _ rig.Report) {
	if out != r.read("expected.tsv") {
		r.Fatalf("got %.200q", out)
	}
}

func ranks(text string) map[string]float64 {
	ranks := map[string]float64{}
	for line := range strings.Lines(text) {
		node, rank, _ := strings.Cut(strings.TrimSpace(line), "\t")
		ranks[node], _ = strconv.ParseFloat(rank, 64)
	}
	return ranks
}

// The script answers.py in integration/bench/peers/src made these inputs, and the peers gave the answers.
func TestPeersAnswers(t *testing.T) { checkAnswers(t, "testdata/answers") }

func TestPublicData(t *testing.T) { checkAnswers(t, testenv.Shared(t, "data")) }

// checkAnswers checks that every data set gives its answer at the default split size and a small one,
// with the same bytes on one slot with little memory and on three workers on Azurite.
func checkAnswers(t *testing.T, root string) {
	root, err := filepath.Abs(root)
	if err != nil {
		t.Fatal(err)
	}
	answers, _ := filepath.Glob(filepath.Join(root, "*", "*", "expected.*"))
	if len(answers) == 0 {
		t.Fatalf("%s holds no answers", root)
	}
	storage := testenv.Azurite(t)
	rig.New(t, storage).Workers(3, "--allow-shipped")
	for _, answer := range answers {
		dir := filepath.Dir(answer)
		t.Run(filepath.Base(filepath.Dir(dir))+"/"+filepath.Base(dir), func(t *testing.T) {
			local, cloud := rig.New(t, ""), rig.New(t, storage)
			args, check := reference{t, dir}.job()
			input, err := os.Stat(args[1])
			if err != nil {
				t.Fatal(err)
			}
			for _, split := range [][]string{nil, {"--split-size", fmt.Sprint(max(64, input.Size()/24))}} {
				id := cloud.Detach(slices.Concat(args, split)...)
				out := cloud.Run("wait", id)
				check(out, cloud.JSON("status", id))
				if local.Run(slices.Concat(args, split, []string{"--slots", "1", "--memory", "128MiB"})...) != out {
					t.Fatalf("the embedded run's bytes differ with %v", split)
				}
			}
		})
	}
}
