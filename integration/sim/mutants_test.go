package sim_test

import (
	"flag"
	"strings"
	"testing"
)

var breakProtocol = flag.Bool("mutants", false, "rebuild the simulation with each of the protocol's rules broken")

// mutants each break one rule, by replacing a piece of the source.
var mutants = []struct{ name, file, old, new string }{
	{"the swap is unconditional", "runtime/ledger/ledger.go",
		"storage.Condition{ETag: old.ETag})", "storage.Condition{})"},
	{"commits of earlier stages count", "runtime/commit.go",
		"g.number), ledger.StageKey(s.Job.Origin()), ", `g.number), "", `},
	{"siblings are sometimes folded the other way round", "runtime/tree.go",
		"return &Part{node{a.Lo, b.Hi}, s.Combine(a.acc, b.acc),",
		"if a.Lo == 6 {\na.acc, b.acc = b.acc, a.acc\n}\nreturn &Part{node{a.Lo, b.Hi}, s.Combine(a.acc, b.acc),"},
	{"a lost message is never repaired", "runtime/sched/recover.go",
		"abandoned = abandoned.Union(lost)", "_ = lost"},
	{"a dead worker's lease never ends", "runtime/fleet/fleet.go",
		"w.Dead = w.Age > lease", "w.Dead = false"},
	{"a variable's checksum is ignored", "runtime/ledger/value.go",
		"case err == nil && xxh3.Hash(buf) != sum:", "case false:"},
	// The result stays right, since the resumed job rewinds.
	{"a cancelled job's shuffles are collected", "runtime/ledger/collect.go",
		"|| !keeps[stage]),", "|| !keeps[stage] || job.State == Cancelled),"},
}

// The simulation must fail on each mutant. Without -mutants this only checks that they still apply.
func TestMutants(t *testing.T) {
	ran := 0
	for _, m := range mutants {
		t.Run(m.name, func(t *testing.T) {
			ran++
			broken := overlay(t, edit{m.file, m.old, m.new})
			if !*breakProtocol {
				return
			}
			out, _ := testWithOverlay(t, broken, "-failfast", "-run", "TestChaos$", "-seeds", "1000") // it should fail
			_, verdict, caught := strings.Cut(out, "--- FAIL: TestChaos/")
			if !caught {
				t.Fatalf("not caught:\n%s", out)
			}
			t.Logf("caught by %.200s", strings.Join(strings.Fields(verdict), " "))
		})
	}
	if ran == 0 {
		t.Error("no mutant has such a name")
	}
}
