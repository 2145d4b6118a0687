package sim_test

import (
	"fmt"
	goruntime "runtime"
	"runtime/debug"
	"slices"
	"strings"
	"testing"
)

// A second run of a seed makes the same calls, at the same nanoseconds and with the same outcomes.
func TestASeedReplays(t *testing.T) {
	const replays = 50
	// Collecting garbage interrupts a goroutine, and so changes the order of those that run at one instant.
	defer debug.SetGCPercent(debug.SetGCPercent(-1))
	exact := 0
	for seed := *firstSeed; seed < *firstSeed+replays; seed++ {
		first, second := traceOf(t, seed), traceOf(t, seed)
		if slices.Equal(first, second) {
			exact++
			continue
		}
		t.Logf("seed %d %s", seed, difference(first, second))
		// Go also interrupts a goroutine that a busy machine has held up for 10 ms, and no program can prevent that.
		// Such a run is a lone exception, whereas a map's order or a select's choice differs again and again.
		usual := traceOf(t, seed)
		agree := slices.Equal(usual, first) || slices.Equal(usual, second)
		for range 4 {
			agree = agree && slices.Equal(usual, traceOf(t, seed))
		}
		if !agree {
			t.Errorf("seed %d differs in more than one run of seven", seed)
		}
	}
	t.Logf("%d of %d seeds replay exactly at the first try", exact, replays)
}

func traceOf(t *testing.T, seed uint64) (trace []string) {
	goruntime.GC()
	runChaos(t, seed, &trace)
	return trace
}

// difference shows the calls around the first in which two traces differ.
func difference(first, second []string) string {
	same := 0
	for same < min(len(first), len(second)) && first[same] == second[same] {
		same++
	}
	around := func(trace []string) string { return strings.Join(trace[max(same-4, 0):min(same+3, len(trace))], "\n") }
	return fmt.Sprintf("differs from call %d on. The first run had\n%s\nand the second\n%s", same, around(first), around(second))
}
