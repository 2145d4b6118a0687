package sim_test

import (
	"encoding/json"
	"flag"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

var breakProtocol = flag.Bool("mutants", false, "rebuild the simulation with each of the protocol's rules broken")

// mutants each break one rule, by replacing a piece of the source.
var mutants = []struct{ name, file, old, new string }{
	{"the swap is unconditional", "runtime/ledger/ledger.go",
		"storage.Condition{ETag: old.ETag})", "storage.Condition{})"},
	{"commits of earlier stages count", "runtime/commit.go",
		"g.number), ledger.StageKey(s.Job.Stage), ", `g.number), "", `},
	{"siblings are sometimes folded the other way round", "runtime/tree.go",
		"return &Part{node{a.Lo, b.Hi}, s.Combine(a.acc, b.acc),",
		"if a.Lo == 6 {\na.acc, b.acc = b.acc, a.acc\n}\nreturn &Part{node{a.Lo, b.Hi}, s.Combine(a.acc, b.acc),"},
	{"a lost message is never repaired", "runtime/sched/recover.go",
		"abandoned = abandoned.Union(lost)", "_ = lost"},
	{"a dead worker's lease never ends", "runtime/fleet/fleet.go",
		"w.Dead = w.Age > lease", "w.Dead = false"},
	{"a variable's checksum is ignored", "runtime/ledger/value.go",
		"if xxh3.Hash(buf.Bytes()) != v.Sum {", "if false {"},
	// The result stays right, since the resumed job rewinds.
	{"a cancelled job's shuffles are collected", "runtime/ledger/collect.go",
		"|| !keeps[stage]),", "|| !keeps[stage] || job.State == Cancelled),"},
}

// The simulation must fail on each mutant. Without -mutants this only checks that they still apply.
func TestMutants(t *testing.T) {
	for _, m := range mutants {
		t.Run(m.name, func(t *testing.T) {
			path, err := filepath.Abs(filepath.Join("..", "..", m.file))
			if err != nil {
				t.Fatal(err)
			}
			source, err := os.ReadFile(path)
			if err != nil || strings.Count(string(source), m.old) != 1 {
				t.Fatalf("%s must hold %q once: %v", m.file, m.old, err)
			}
			if !*breakProtocol {
				return
			}
			mutant, overlay := filepath.Join(t.TempDir(), "mutant.go"), filepath.Join(t.TempDir(), "overlay.json")
			replace, _ := json.Marshal(map[string]any{"Replace": map[string]string{path: mutant}})
			for file, content := range map[string]string{mutant: strings.Replace(string(source), m.old, m.new, 1), overlay: string(replace)} {
				if err := os.WriteFile(file, []byte(content), 0o600); err != nil {
					t.Fatal(err)
				}
			}
			out, _ := exec.Command("go", "test", "-vet=off", "-overlay", overlay, "-failfast", "-run", "TestChaos$", ".", "-seeds", "1000").CombinedOutput()
			_, verdict, caught := strings.Cut(string(out), "--- FAIL: TestChaos/")
			if !caught {
				t.Fatalf("not caught:\n%s", out)
			}
			t.Logf("caught by %.200s", strings.Join(strings.Fields(verdict), " "))
		})
	}
}
