// Logistic fits a logistic regression by gradient descent. The table's last
// column is the class, 0 or 1; the result is a weight for each other column, then the intercept.
package main

import (
	"errors"
	"fmt"
	"math"

	"github.com/whorl-mr/whorl"
)

type flags struct {
	MaxIter int     `default:"100" help:"Stop after this many iterations."`
	Rate    float64 `default:"1" help:"Size of a step."`
	Tol     float64 `default:"1e-6" help:"Stop when the gradient is smaller."`
	whorl.TableFlags
}

type gradient struct {
	Sum  []float64
	Rows int
}

func main() { whorl.Main(whorl.NewJob("logistic", plan)) }

func plan(p *whorl.Plan, f flags) error {
	if f.MaxIter < 1 {
		return errors.New("--max-iter must be at least 1")
	}
	rows := whorl.Numbers(p, f.TableFlags) // parsed once per split, then cached
	model := whorl.NewVar(p, "model", []float64(nil))
	p.Loop(f.MaxIter, func() {
		whorl.Fold(p, "gradient", rows,
			func(t *whorl.Task, m *whorl.Matrix) (gradient, error) { return gradientOf(model.Get(t), m) },
			add,
			func(m *whorl.Merge, g gradient) error {
				weights, norm := make([]float64, len(g.Sum)), 0.0
				copy(weights, model.Get(m.Task))
				for j, sum := range g.Sum {
					weights[j] -= f.Rate * sum / float64(g.Rows)
					norm = math.Hypot(norm, sum/float64(g.Rows))
				}
				model.Set(m, weights)
				m.Report("gradient", norm)
				m.Converging(norm, f.Tol)
				if norm < f.Tol {
					m.Break()
				}
				return nil
			})
	})
	whorl.Return(p, model)
	return nil
}

func gradientOf(model []float64, m *whorl.Matrix) (gradient, error) {
	weights, sum, last := make([]float64, m.Cols), make([]float64, m.Cols), m.Cols-1
	copy(weights, model) // all zeros in the first round
	for i := range m.Rows {
		features, class, z := m.Row(i)[:last], m.Row(i)[last], weights[last]
		if class != 0 && class != 1 {
			return gradient{}, whorl.Permanent(fmt.Errorf("%s: a class is %v, not 0 or 1", m.File(i), class))
		}
		for j, x := range features {
			z += weights[j] * x
		}
		miss := 1/(1+math.Exp(-z)) - class
		for j, x := range features {
			sum[j] += miss * x
		}
		sum[last] += miss
	}
	return gradient{sum, m.Rows}, nil
}

func add(a, b gradient) gradient {
	for j, sum := range b.Sum {
		a.Sum[j] += sum
	}
	return gradient{a.Sum, a.Rows + b.Rows}
}
