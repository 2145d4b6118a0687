//go:build unix

package python

import (
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/whorl-mr/whorl/internal/testenv"
	"github.com/whorl-mr/whorl/whorltest"
)

const table = "a,name,b\n1,x,10\n2,x,20\n3,x,30\n4,x,40\n5,x,50\n6,x,60\n"

// useOf runs a script that has these functions unless text defines them again.
func useOf(t *testing.T, text string, args ...string) whorltest.Case {
	const usual = "import numpy as np, os\ndef start(columns): return 0\ndef step(X, state): return len(X)\ndef merge(state, total): return total\n"
	return whorltest.Case{
		Files: map[string]string{"s.py": usual + text, "in.csv": table}, Quick: true,
		Args: append([]string{"s.py", "--python", testenv.Python(t), "--max-iter", "2"}, args...),
	}
}

func TestResults(t *testing.T) {
	for name, c := range map[string]struct{ script, want string }{
		"sums": {
			`def step(X, s): return {"n": len(X), "sum": X.sum(0), 7: (np.ones(1, bool), [np.uint8(200)], np.float32(len(X)))} if len(X) else 1/0
def merge(s, t): return [t["n"], t["sum"], t[7][0][0] > 1, t[7][1][0] == 200 * t[7][0][0], t[7][2]]`,
			`[6,[21.0,210.0],true,true,6.0]`,
		},
		"keys that differ": {`def step(X, s): return {k: int((X[:, 0] % 2 == k).sum()) * 2**70 for k in map(int, X[:, 0] % 2)}
def result(s): return s[0] >> 70, s[1] >> 70`, `[3,3]`},
		"counters": {`from collections import Counter
def step(X, s): return Counter(int(x > 2) for x in X[:, 0])
def result(s): return s.most_common()`, `[[1,4],[0,2]]`},
		"combine in order": {"def step(X, s): return X[:, 0]\ndef combine(a, b): return np.append(a, b)", `[1.0,2.0,3.0,4.0,5.0,6.0]`},
		"columns":          {"def start(columns): return columns\ndef merge(s, t): return s", `["a","b"]`},
		"changes to the state": {`def start(c): return [0]
def step(X, s): s[0] += 100; print("noise"); return X[:, 0] @ np.full(len(X), s[0])
def merge(s, t): s[0] += t; return s
def done(old, new): return old != new`, `[2100.0]`},
		"Python's integers stay so": {"def merge(s, t): return t**30 > 2**70, type(t).__name__", `[true,"int"]`},
		"pandas": {`import pandas as pd
def step(X, s): return pd.DataFrame(X, columns=["a", "b"]).sum()
def result(s): return s, s.to_frame("sum")`, `[{"a":21.0,"b":210.0},{"sum":{"a":21.0,"b":210.0}}]`},
		"not finite":  {"def result(s): return np.array([np.nan, 1])", `[null,1.0]`},
		"environment": {`def result(s): return os.getenv("WHORL_STORAGE"), os.getenv("OPENBLAS_NUM_THREADS")`, `[null,"1"]`},
		"one interpreter, and no copies": {`seen = {}
def step(X, s): return int(seen.setdefault(X[0, 0], X.base) is X.base and X[0, 0] in seen and s != 0) * len(X) + (s == 0)
def result(s): return s, len(seen) > 1`, `[6,true]`},
	} {
		t.Run(name, func(t *testing.T) {
			t.Setenv("WHORL_STORAGE", "secret")
			use := useOf(t, c.script)
			use.Quick = name != "sums"
			if got := strings.Join(strings.Fields(string(whorltest.Run(t, Job, use).JSON)), ""); got != c.want {
				t.Errorf("got %s, want %s", got, c.want)
			}
		})
	}
}

func TestBlocksOfOneSplit(t *testing.T) {
	for script, want := range map[string]string{
		"def step(X, s): return [(X.flags.f_contiguous, X.tolist())]\ndef combine(a, b): return a + b": `[[true,[[1.0,10.0],[2.0,20.0],[3.0,30.0],[4.0,40.0]]],[true,[[5.0,50.0],[6.0,60.0],[7.0,70.0]]]]`,
		"sums = np.zeros(2)\ndef step(X, s): return X.sum(0, out=sums), np.uint8(200)":                 `[[28.0,280.0],400]`,
		"def step(X, s): return X[-1]\ndef combine(a, b): return np.add(a, b, out=b)":                  `[11.0,110.0]`,
		"one = np.ones(1)\ndef step(X, s): return one\ndef combine(a, b): return np.add(a, b, out=b)":  `[2.0]`,
	} {
		use := useOf(t, script, "--block-rows", "6")
		use.Files["in.csv"], use.SplitSize = table+"7,x,70\n", 1000
		if got := strings.Join(strings.Fields(string(whorltest.Run(t, Job, use).JSON)), ""); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestPackageAndDeadInterpreter(t *testing.T) {
	dir := t.TempDir()
	files := fstest.MapFS{"pkg/__init__.py": {Data: []byte("from .sub import N")}, "pkg/sub/__init__.py": {Data: []byte("N = 7")}}
	if err := os.CopyFS(dir, files); err != nil {
		t.Fatal(err)
	}
	r := whorltest.Run(t, Job, useOf(t, fmt.Sprintf(`import pkg
def step(X, s):
    if not os.path.exists(%q):
        os.mkdir(%[1]q)
        os._exit(3)
    return pkg.N * len(X)
def done(old, new): return False`, filepath.Join(dir, "died")), "--file", filepath.Join(dir, "pkg")))
	if string(r.JSON) != "42" || !strings.Contains(strings.Join(r.Notes, "\n"), "raise --max-iter") {
		t.Errorf("got %s with the notes %q", r.JSON, r.Notes)
	}
}

func TestFailures(t *testing.T) {
	noNumPy := filepath.Join(t.TempDir(), "python")
	if err := os.WriteFile(noNumPy, fmt.Appendf(nil, "#!/bin/sh\nprintf welcome\nexec %q -S \"$@\"\n", testenv.Python(t)), 0o700); err != nil {
		t.Fatal(err)
	}
	for want, c := range map[string]whorltest.Case{
		"last):\n  File \"s.py\", line 5, in step": useOf(t, "def step(X, s): 1 / 0"),
		"read-only":             useOf(t, "def step(X, s): X[0] = 1"),
		"SyntaxError":           useOf(t, "def step("),
		"there with --file":     useOf(t, "import my_module"),
		"lacks merge":           useOf(t, "del merge"),
		"merge returned None":   useOf(t, "def merge(s, t): pass"),
		"define combine":        useOf(t, "def step(X, s): return np.ones(int(X[0, 0]))"),
		"with:\n  my last word": useOf(t, "def start(c): print('my last word'); os._exit(3)"),
		"with different labels": useOf(t, "import pandas as pd\ndef step(X, s): return pd.Series(1, index=[X[0, 0]])"),
		"cannot add a set":      useOf(t, "def step(X, s): return set(X[:, 0])"),
		"a key that is a tuple": useOf(t, "def result(s): return {(1, 2): 3}"),
		"whose labels repeat":   useOf(t, "import pandas as pd\ndef result(s): return pd.Series([1, 2], index=[0, 0])"),
		"cannot find no-python": useOf(t, "", "--python", "no-python"),
		"pip install numpy":     useOf(t, "", "--python", noNumPy),
	} {
		if _, err := whorltest.Try(t, Job, c); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want an error with %q", err, want)
		}
	}
}

func example(t *testing.T, name, data string, result any) {
	source, err := os.ReadFile("../../examples/python/" + name)
	if err != nil {
		t.Fatal(err)
	}
	c := useOf(t, "", "--max-iter", "1000")
	c.Files, c.SplitSize = map[string]string{"s.py": string(source), "in.csv": data}, int64(len(data)/2+1)
	r := whorltest.Run(t, Job, c)
	if r.Decode(t, result); r.Iterations == 1000 {
		t.Errorf("%s did not converge", name)
	}
}

func TestLogisticExample(t *testing.T) {
	var weights []float64
	example(t, "logistic.py", "x,y\n-1,0\n-1,0\n-1,0\n-1,1\n1,1\n1,1\n1,1\n1,0\n", &weights)
	if math.Abs(weights[0]-math.Log(3)) > 1e-4 || math.Abs(weights[1]) > 1e-4 {
		t.Errorf("got %v, want the logarithm of the odds of 3 to 1, and no intercept", weights)
	}
}

func TestMixtureExample(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 1))
	var data []byte
	for i := range 1800 {
		data = fmt.Appendf(data, "%f,%f\n", 100+10*float64(i%3)+r.NormFloat64(), 2*r.NormFloat64())
	}
	var model struct {
		Means       [][]float64
		Covariances [][][]float64
	}
	example(t, "mixture.py", string(data), &model)
	middle := model.Covariances[1]
	if math.Abs(model.Means[1][0]-110) > 0.2 || math.Abs(math.Abs(model.Means[0][0]-model.Means[2][0])-20) > 0.2 ||
		math.Abs(middle[0][0]-1) > 0.2 || math.Abs(middle[1][1]-4) > 0.8 {
		t.Errorf("got %v", model)
	}
}
