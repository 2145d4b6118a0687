package main

import (
	"fmt"
	"io"
	"math"
	"time"

	"github.com/whorl-mr/whorl"
)

type modelFlags struct {
	Bytes   int           `default:"16000" help:"Size of the model, and of each task's result."`
	Sleep   time.Duration `default:"30ms" help:"Time that each task takes."`
	MaxIter int           `default:"50" help:"Run this many iterations."`
}

// model trains a vector with an ordinary Fold. Its tasks sleep, so that two cores can stand for a fleet.
func model(p *whorl.Plan, f modelFlags) error {
	weights := whorl.NewVar(p, "weights", make([]float64, f.Bytes/8))
	rows := whorl.Numbers(p)
	p.Loop(f.MaxIter, func() {
		whorl.Fold(p, "step", rows,
			func(t *whorl.Task, m *whorl.Matrix) ([]float64, error) {
				done := time.After(f.Sleep)
				current, x := weights.Get(t), m.Data[0]
				step := make([]float64, len(current))
				for i, w := range current {
					step[i] = x * (w + float64(i+1)) // every number differs, so that nothing compresses
				}
				select {
				case <-done:
					return step, nil
				case <-t.Context().Done():
					return nil, t.Context().Err()
				}
			},
			addTo,
			func(m *whorl.Merge, sum []float64) error {
				for i, x := range sum {
					sum[i] = x - math.Floor(x)
				}
				weights.Set(m, sum)
				return nil
			})
	})
	whorl.Print(p, func(t *whorl.Task, w io.Writer) error {
		var checksum float64
		for _, x := range weights.Get(t) {
			checksum += x
		}
		_, err := fmt.Fprintln(w, checksum)
		return err
	})
	return nil
}
