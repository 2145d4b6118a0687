// Command wide folds accumulators of 8 MB, and returns its own peak memory in KiB.
package main

import (
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/whorl-mr/whorl"
)

func plan(p *whorl.Plan, _ whorl.NoFlags) error {
	peak := whorl.NewVar(p, "peak", 0)
	p.Loop(3, func() {
		whorl.Fold(p, "sum", whorl.Range(func(*whorl.Task) int { return 96 }), run, add, func(m *whorl.Merge, _ []float64) error {
			status, err := os.ReadFile("/proc/self/status")
			if err != nil {
				return err
			}
			_, line, _ := strings.Cut(string(status), "VmHWM:")
			var kib int
			_, err = fmt.Sscan(line, &kib)
			peak.Set(m, kib)
			return err
		})
	})
	whorl.Return(p, peak)
	return nil
}

func run(t *whorl.Task, _ int) ([]float64, error) {
	values := make([]float64, 1<<20)
	for i := range values {
		values[i] = 1
	}
	time.Sleep(time.Duration(t.Rand().IntN(60)) * time.Millisecond) // so that tasks end out of order
	return values, nil
}

func add(a, b []float64) []float64 {
	for i, x := range b {
		a[i] += x
	}
	return a
}

func main() { whorl.Main(whorl.NewJob("wide", plan)) }
