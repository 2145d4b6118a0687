package engine_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/whorl-mr/whorl/integration/rig"
)

func TestOneKeyNeedNotFitInMemory(t *testing.T) {
	const lines, budget = 3_000_000, 64 << 20
	site := rig.New(t, "")
	input := site.Write("one-key.txt", strings.Repeat("k\t"+strings.Repeat("v", 45)+"\n", lines))
	// The reducer's parent is the worker, whose peak it reads once all values have passed.
	out := site.Run("stream", input, "--mapper", "cat", "--reducer", "wc -l; grep VmHWM /proc/$PPID/status",
		"--reducers", "1", "--slots", "2", "--memory", fmt.Sprint(budget))
	var count, peak int
	if _, err := fmt.Sscanf(strings.Join(strings.Fields(out), " "), "%d VmHWM: %d kB", &count, &peak); err != nil || count != lines {
		t.Fatalf("got %q: %v", out, err)
	}
	if peak<<10 > budget*3/2 || peak<<10 < budget/4 {
		t.Errorf("the peak was %d MiB under a budget of %d MiB", peak>>10, budget>>20)
	}
}

func TestAccumulatorsCountAgainstTheBudget(t *testing.T) {
	const budget = 256 << 20
	site := rig.New(t, "")
	site.Bin = rig.Build(t, "github.com/whorl-mr/whorl/integration/engine/testdata/wide")
	var peak int
	out := site.Run("wide", "--slots", "64", "--memory", fmt.Sprint(budget))
	if _, err := fmt.Sscan(out, &peak); err != nil {
		t.Fatalf("got %q: %v", out, err)
	}
	// The garbage collector's limit is soft: on a busy machine, tasks allocate past it before a collection ends.
	if t.Logf("the peak was %d MiB", peak>>10); peak<<10 > budget*3/2 {
		t.Errorf("that is past the budget of %d MiB", budget>>20)
	}
}
