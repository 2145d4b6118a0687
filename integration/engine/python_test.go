//go:build unix

package engine

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"testing"

	"github.com/whorl-mr/whorl/integration/rig"
	"github.com/whorl-mr/whorl/internal/testenv"
)

// The first step of the fifth iteration kills its own worker, so the kill always falls in the middle of a task.
const killsItsWorker = `
import os, signal
from examples import logistic

def start(columns): return logistic.start(columns), 0
def merge(state, total): return logistic.merge(state[0], total), state[1] + 1
def step(X, state):
    if state[1] == 4:
        try:
            os.remove(%q)
            os.kill(os.getppid(), signal.SIGKILL)
        except FileNotFoundError:
            pass
    return logistic.step(X, state[0])
`

func TestPythonGivesTheSameBytesWhenAWorkerIsKilled(t *testing.T) {
	t.Parallel()
	python := testenv.Python(t)
	local, cloud := rig.New(t, ""), rig.New(t, testenv.Azurite(t))
	r := rand.New(rand.NewPCG(1, 1))
	var table []byte
	for range 20_000 {
		x, y := r.NormFloat64(), r.NormFloat64()
		table = fmt.Appendf(table, "%f,%f,%d\n", x, y, min(max(int(2*x-y+r.NormFloat64()), 0), 1))
	}
	pkg, trigger := filepath.Join(t.TempDir(), "examples"), filepath.Join(t.TempDir(), "kill")
	if err := os.CopyFS(pkg, os.DirFS("../../examples/python")); err != nil {
		t.Fatal(err)
	}
	job := []string{
		"python", local.Write("script.py", fmt.Sprintf(killsItsWorker, trigger)), local.Write("table.csv", string(table)),
		"--file", pkg, "--python", python, "--max-iter", "12", "--split-size", "32KiB",
	}
	want := local.JSON(job...)

	if err := os.WriteFile(trigger, nil, 0o600); err != nil {
		t.Fatal(err)
	}
	workers := cloud.Workers(3, "--allow-shipped")
	got := cloud.JSON(job...)
	var state []any
	if err := json.Unmarshal(got.Result, &state); err != nil || state[1] != 12.0 || string(got.Result) != string(want.Result) {
		t.Errorf("three workers gave %s, and one process %s", got.Result, want.Result)
	}
	killed := 0
	for _, w := range workers {
		select {
		case <-w.Done():
			killed++
		default:
		}
	}
	if killed != 1 || len(got.Workers) < 2 {
		t.Errorf("%d workers were killed, and these took part: %v", killed, got.Workers)
	}
}
