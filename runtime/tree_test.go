package runtime

import (
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/whorl-mr/whorl/internal/span"
	"github.com/whorl-mr/whorl/internal/storage/memory"
	"github.com/whorl-mr/whorl/runtime/ledger"
)

// bracket spells out the one tree over the tasks from lo up to hi.
func bracket(lo, hi int) string {
	if hi-lo == 1 {
		return fmt.Sprint(lo)
	}
	half := 1
	for 2*half < hi-lo {
		half *= 2
	}
	return "(" + bracket(lo, lo+half) + " " + bracket(lo+half, hi) + ")"
}

func TestAnyOverlappingCommitsFoldAlongOneTree(t *testing.T) {
	step := &Step{
		Combine: func(a, b any) any { return fmt.Sprintf("(%s %s)", a, b) },
		Append:  func(buf []byte, acc any) []byte { return append(buf, acc.(string)...) },
		Decode:  func(data []byte) (any, error) { return string(data), nil },
	}
	for seed := range uint64(60) {
		r := rand.New(rand.NewPCG(seed, 0))
		n := 1 + r.IntN(150)
		job := &ledger.Job{Nonce: "n", Shape: ledger.Shape{Tasks: n}, Levels: [][]int{nil, {4}, {2, 8, 32}}[seed%3]}
		for len(job.Levels) > 0 && job.Levels[len(job.Levels)-1] >= n {
			job.Levels = job.Levels[:len(job.Levels)-1]
		}
		s := &Stage{Runner: &Runner{Spec: &ledger.Spec{}, Program: &Program{}, Ledger: ledger.New(memory.New(memory.Options{}).Store())}, Job: job, Step: step}
		var tally *Tally
		var err error
		for done := span.Set(nil); done.Len() < n; {
			lo := r.IntN(n)
			tasks, forest := span.Of(lo, min(n, lo+1+r.IntN(20))), s.NewForest()
			for _, i := range r.Perm(tasks.Len()) {
				if err := forest.Add(&Part{node: node{lo + i, lo + i + 1}, acc: fmt.Sprint(lo + i), counters: map[string]int64{"n": 1}}); err != nil {
					t.Fatal(err)
				}
			}
			parts, _ := forest.Take()
			// A committer that does not look stands for one that dies before it can.
			if tally, err = s.Commit(t.Context(), parts, ledger.Work{}, r.IntN(3) > 0); err != nil {
				t.Fatal(err)
			}
			if done = done.Union(tasks); tally.Covered() && done.Len() < n {
				t.Fatalf("seed %d: covered with only %v of %d", seed, done, n)
			}
		}
		for try := 0; !tally.Covered(); try++ {
			if tally, err = s.Survey(t.Context(), span.Of(0, n), false); err != nil || try > 0 {
				t.Fatalf("seed %d: one survey did not find the cover: %v", seed, err)
			}
		}
		root, err := s.fold(t.Context(), tally)
		if err != nil || root.acc != bracket(0, n) || root.counters["n"] != int64(n) {
			t.Fatalf("seed %d: got %+v, %v", seed, root, err)
		}
	}
}
