package mds

import (
	"encoding/json"
	"math"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/whorl-mr/whorl/internal/testenv"
	"github.com/whorl-mr/whorl/whorltest"
)

// line holds the distances of three points on a line.
const line = "0,1,3\n1,0,2\n3,2,0\n"

func run(t *testing.T, c whorltest.Case) (coordinates []float64, stress float64) {
	t.Helper()
	r := whorltest.Run(t, Job, c)
	for cell := range strings.FieldsSeq(strings.ReplaceAll(r.Output, ",", " ")) {
		x, err := strconv.ParseFloat(cell, 64)
		if err != nil {
			t.Fatal(err)
		}
		coordinates = append(coordinates, x)
	}
	var fit result
	r.Decode(t, &fit)
	return coordinates, fit.Stress
}

func near(got, want []float64, tolerance float64) bool {
	return slices.EqualFunc(got, want, func(a, b float64) bool { return math.Abs(a-b) <= tolerance })
}

func TestOneStepFromEveryFormOfMatrix(t *testing.T) {
	for name, matrix := range map[string]string{
		"plain":               line,
		"write.csv":           "\"\",\"a\",\"b\",\"c\"\n\"a\",0,1,3\n\"b\",1,0,2\n\"c\",3,2,0\n",
		"write.csv numbered":  "\"\",\"1\",\"2\",\"3\"\n\"1\",0,1,3\n\"2\",1,0,2\n\"3\",3,2,0\n",
		"write.csv2":          "\"\";\"a\";\"b\";\"c\"\n\"a\";0;1,0;3\n\"b\";1,0;0;2\n\"c\";3;2;0\n",
		"write.table":         "\"a\" \"b\" \"c\"\n\"a\" 0 1 3\n\"b\" 1 0 2\n\"c\" 3 2 0\n",
		"write.table numbers": "\"1\" \"2\" \"3\"\n\"1\" 0 1 3\n\"2\" 1 0 2\n\"3\" 3 2 0\n",
		"to_csv":              ",0,1,2\n0,0.0,1.0,3.0\n1,1.0,0.0,2.0\n2,3.0,2.0,0.0\n",
		"to_csv integers":     ",0,1,2\n0,0,1,3\n1,1,0,2\n2,3,2,0\n",
		"to_csv no index":     "0,1,2\n0.0,1.0,3.0\n1.0,0.0,2.0\n3.0,2.0,0.0\n",
		"to_csv named index":  "city,a,b,c\na,0,1,3\nb,1,0,2\nc,3,2,0\n",
		"ids above":           "17,5,40\n" + line,
		"ids beside":          "17,0,1,3\n5,1,0,2\n40,3,2,0\n",
		"rounding":            "-2e-16,1,3\n1.0000000000000002,0,2\n3,2,1e-8\n",
	} {
		t.Run(name, func(t *testing.T) {
			got, stress := run(t, whorltest.Case{
				Files: map[string]string{"d.csv": matrix, "start.csv": "0\n2\n3\n"},
				Args:  []string{"--dims", "1", "--init", "start.csv", "--max-iter", "1"},
				Quick: name != "plain",
			})
			if want := []float64{-4.0 / 3, -1.0 / 3, 5.0 / 3}; !near(got, want, 1e-15) || stress > 1e-28 {
				t.Errorf("got %v with stress %g, want %v with none", got, stress, want)
			}
		})
	}
}

func TestNumericLabelsUnderHeader(t *testing.T) {
	for _, corner := range []string{"", "id"} {
		labelled := corner + ",17,5,40\n17,0,1,3\n5,1,0,2\n40,3,2,0\n"
		got, stress := run(t, whorltest.Case{Files: map[string]string{"d.csv": labelled}, Args: []string{"--header"}, Quick: true})
		if len(got) != 6 || stress > 1e-12 {
			t.Errorf("got %v with stress %g", got, stress)
		}
	}
}

func TestOwnStarts(t *testing.T) {
	for name, c := range map[string]struct {
		matrix string
		args   []string
		stress float64
	}{
		"one point":  {"0\n", nil, 0},
		"one place":  {"0,0\n0,0\n", nil, 0},
		"line":       {line, []string{"--dims", "5"}, 0},
		"random":     {"0,3,4\n3,0,5\n4,5,0\n", []string{"--seed", "0"}, 0},
		"near twins": {"0,1,99,99\n1,0,99,99\n99,99,0,1\n99,99,1,0\n", []string{"--dims", "1"}, 2},
	} {
		t.Run(name, func(t *testing.T) {
			_, stress := run(t, whorltest.Case{Files: map[string]string{"d.csv": c.matrix}, Args: c.args, Quick: true})
			if !(math.Abs(stress-c.stress) < 0.6*c.stress+1e-12) {
				t.Errorf("stress %g, want about %g", stress, c.stress)
			}
		})
	}
}

func TestEurodist(t *testing.T) {
	dir := testenv.Shared(t, "data/mds/eurodist")
	var want struct {
		Stress      float64     `json:"stress"`
		Converged   float64     `json:"converged_stress"`
		Coordinates [][]float64 `json:"coordinates"`
	}
	data, err := os.ReadFile(dir + "/expected.json")
	if err == nil {
		err = json.Unmarshal(data, &want)
	}
	if err != nil {
		t.Fatal(err)
	}
	c := whorltest.Case{Inputs: []string{dir + "/eurodist.csv"}}
	if _, stress := run(t, c); math.Abs(stress/want.Converged-1) > 1e-4 {
		t.Errorf("by default the stress is %g, want %g", stress, want.Converged)
	}
	c.SplitSize, c.Args = 64, []string{"--init", dir + "/init.csv", "--max-iter", "50", "--tol", "0"}
	if got, stress := run(t, c); !near(got, slices.Concat(want.Coordinates...), 1e-8) || math.Abs(stress/want.Stress-1) > 1e-12 {
		t.Errorf("got %v with stress %v, want %v", got, stress, want)
	}
}

func TestRefusals(t *testing.T) {
	for _, c := range []struct{ matrix, start, want string }{
		{"0,1,3\n1,0,2\n", "", "not square: it has 2 rows of 3"},
		{"0,1\n1,0\n3,2\n", "", "not square: it has 3 rows of 2"},
		{"0,1,3,4,5\n1,0,2,4,5\n", "", "not square"},
		{"0,1,3\n1,0,2.5\n3,2,0\n", "", "holds 2.5"},
		{"0,0,0\n1,0,0\n3,2,0\n", "", "not symmetric"},
		{"0,1,3\n1,0,-2\n3,-2,0\n", "", "negative value -2"},
		{"1,0.5\n0.5,1\n", "", "similarities"},
		{"0,1e200\n1e200,0\n", "", "largest value"},
		{"0,1,3\n1,0,NaN\n3,2,0\n", "", "line 2"},
		{line, "0,0\n1,1\n", "has 2 points"},
		{line, "0\n1\n2\n", "--dims is 2"},
		{line, "1,1\n1,1\n1,1\n", "one place"},
	} {
		use := whorltest.Case{Files: map[string]string{"d.csv": c.matrix}, Quick: true}
		if c.start != "" {
			use.Files["start.csv"], use.Args = c.start, []string{"--init", "start.csv"}
		}
		if _, err := whorltest.Try(t, Job, use); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%q: got %v, want an error with %q", c.matrix, err, c.want)
		}
	}
}
