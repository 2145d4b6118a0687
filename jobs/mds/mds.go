// Package mds owns the mds job: multidimensional scaling by SMACOF, which
// places points so that their distances match those of a matrix.
//
// The matrix is cached in bands of rows, and the points are a variable. An
// iteration has two steps: the Guttman transform gathers each band's new
// points, and the stress is summed over the bands.
package mds

import (
	"errors"
	"fmt"

	"github.com/whorl-mr/whorl"
)

// Job is the mds command.
var Job = whorl.NewJob("mds", plan).Version("2").Help(
	"Place points so that their distances match a matrix, or rows of id, id, distance (SMACOF).",
	`whorl mds distances.csv
whorl align proteins.fasta --distance | whorl mds -
whorl mds distances.csv --dims 3 --seed 7 -o map
whorl mds distances.csv --init start.csv --max-iter 50 --tol 0`)

type flags struct {
	Dims    int        `default:"2" help:"Number of coordinates of each point."`
	Init    whorl.File `help:"Start from these points, one row each, in place of classical scaling."`
	Seed    *uint64    `placeholder:"N" help:"Start from random points drawn with this seed, in place of classical scaling."`
	MaxIter int        `default:"300" help:"Stop after this many iterations."`
	Tol     float64    `default:"1e-6" help:"Stop when an iteration lowers the stress by at most this fraction; 0 runs --max-iter iterations."`

	whorl.TableFlags `set:"columns=For pairs in a wider table, give the two ids and the distance."`
}

const maxDims = 1000

func (f flags) check() error {
	switch {
	case f.Dims < 1 || f.Dims > maxDims:
		return fmt.Errorf("--dims must be between 1 and %d", maxDims)
	case f.MaxIter < 1:
		return errors.New("--max-iter must be at least 1")
	case !(f.Tol >= 0):
		return errors.New("--tol must not be negative")
	}
	return nil
}

type result struct {
	Stress float64 `json:"stress"`
}

// perfectFit is the error of a typical distance, relative to the largest, that counts as none.
const perfectFit = 1e-12

func plan(p *whorl.Plan, f flags) error {
	if err := f.check(); err != nil {
		return err
	}
	if p.Sampled() {
		return errors.New("--sample would leave out rows, but mds needs the distance of every pair; for a quick try, lower --max-iter")
	}
	names, placed, fit := whorl.NewVar(p, "names", []string{}), whorl.NewVar(p, "points", points{}), whorl.NewVar(p, "fit", result{})
	firstRows := whorl.Peek(p, peekedRows, f.TableFlags)
	p.If(func(t *whorl.Task) bool { return !holdsPairs(firstRows.Get(t)) }, func() {
		place(p, f, readMatrix(p, f.TableFlags, names), placed, fit)
	})
	p.If(func(t *whorl.Task) bool { return holdsPairs(firstRows.Get(t)) }, func() {
		place(p, f, readPairs(p, f.TableFlags, names), placed, fit)
	})
	writePoints(p, f, names, placed)
	whorl.Return(p, fit)
	return nil
}

// place adds the steps that choose the first points and then improve them.
func place(p *whorl.Plan, f flags, matrix matrix, placed whorl.Var[points], fit whorl.Var[result]) {
	start(p, f, matrix, placed)
	kernels := fastest()
	p.Loop(f.MaxIter, func() {
		foldBands(p, "transform", matrix,
			func(t *whorl.Task, b band) ([]float64, error) { return kernels.guttman(b, placed.Get(t)), nil },
			gather,
			func(m *whorl.Merge, rows []float64) error {
				placed.Set(m, fromRows(len(rows)/f.Dims, rows))
				return nil
			})
		foldBands(p, "stress", matrix,
			func(t *whorl.Task, b band) (float64, error) { return kernels.stress(b, placed.Get(t)), nil },
			func(a, b float64) float64 { return a + b },
			func(m *whorl.Merge, stress float64) error {
				before, facts := fit.Get(m.Task).Stress, matrix.facts.Get(m.Task)
				fit.Set(m, result{stress})
				m.Report("stress", stress)
				m.Converging((before-stress)/before, f.Tol)
				noise := perfectFit * facts.Largest * float64(facts.N)
				switch {
				case f.Tol == 0:
				case stress <= noise*noise || m.Round() > 0 && before-stress <= f.Tol*before:
					m.Break()
				case m.Round() == f.MaxIter-1:
					m.Notef("the stress was still falling after %d iterations; raise --max-iter for a closer fit", f.MaxIter)
				}
				return nil
			})
	})
}

func gather(a, b []float64) []float64 { return append(a, b...) }
