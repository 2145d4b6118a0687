package cli_test

import (
	"math/rand/v2"
	"os"
	"testing"

	"github.com/whorl-mr/whorl"
)

type holdoutFlags struct {
	Global bool   `help:"Draw from the global generator."`
	Gate   string `help:"The second count waits until this file exists."`
}

// holdoutJob divides 8,000 rows at random, and counts each side in a step of its own.
func holdoutJob() *whorl.Job {
	return whorl.NewJob("holdout", func(p *whorl.Plan, f holdoutFlags) error {
		held := whorl.Derive(p, "draw", whorl.Range(func(*whorl.Task) int { return 8 }), func(t *whorl.Task, _ int) ([]bool, error) {
			draw, sides := t.Rand().IntN, make([]bool, 1000)
			if f.Global {
				draw = rand.IntN
			}
			for i := range sides {
				sides[i] = draw(5) == 0
			}
			return sides, nil
		})
		total := whorl.NewVar(p, "total", 0)
		p.Loop(2, func() {
			whorl.Fold(p, "count", held, func(t *whorl.Task, sides []bool) (n int, err error) {
				for _, side := range sides {
					if side == (t.Round() == 0) {
						n++
					}
				}
				_, err = sumFlags{Gate: f.Gate}.add(t, &whorl.Matrix{})
				return n, err
			}, func(a, b int) int { return a + b }, func(m *whorl.Merge, n int) error {
				m.Notef("a side is counted")
				total.Set(m, total.Get(m.Task)+n)
				return nil
			})
		})
		whorl.Return(p, total)
		return nil
	})
}

func TestARandomHoldoutIsWholeOrAnErrorAfterAWorkersDeath(t *testing.T) {
	for _, generator := range []string{"--global=false", "--global=true"} {
		t.Run(generator, func(t *testing.T) {
			p := newPlace(t).with(programEnv + "=holdout")
			first := p.start("worker")
			job := p.start("holdout", generator, "--slots", "0", "--gate", p.path("gate")).until("a side is counted")
			<-first.signal(os.Kill).ended
			p.write("gate", "")
			p.start("worker")
			if generator == "--global=true" {
				job.exits(1).says(`the parser "draw" gave two different values`).prints("")
			} else {
				job.exits(0).prints("8000\n")
			}
		})
	}
}
