// Package python owns the python job, which runs the iterations of a NumPy script.
//
// A worker parses each split once, into a file of raw numbers in the job's folder. Its
// interpreters map those files, so an iteration copies no data. The state is a variable
// that holds a pickle, and each iteration is one fold.
package python

import (
	"cmp"
	"encoding/json"
	"errors"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"

	"github.com/whorl-mr/whorl"
	"github.com/whorl-mr/whorl/jobs/internal/child"
)

// Job is the python command.
var Job = whorl.NewJob("python", plan).Version("1").RunsCommands().Help(
	"Iterate over a table with a NumPy script that defines start, step and merge.",
	`whorl python logistic.py classes.csv
whorl python model.py points.parquet --max-iter 500 --file mypackage/ --json`)

type flags struct {
	Script    whorl.File   `arg:"" help:"Python file that defines start(columns), step(X, state) and merge(state, total), and perhaps combine, done and result."`
	MaxIter   int          `default:"100" help:"Stop after this many iterations."`
	BlockRows int          `default:"32000" help:"Give step at most this many rows at a time. Small blocks stay in the processor's cache, and large ones need fewer calls."`
	File      []whorl.Tree `sep:"none" placeholder:"PATH" help:"File or folder for the script to open or import. Repeat it for more."`
	Python    string       `placeholder:"PROGRAM" help:"The workers' Python. By default, python3 or python in their PATH."`

	whorl.TableFlags `set:"columns=By default, the numeric ones."`
}

// script holds what the steps of one job share.
type script struct {
	flags
	interpreters whorl.Resource[*interpreter]
	state        whorl.Var[[]byte]
}

func plan(p *whorl.Plan, f flags) error {
	if f.MaxIter < 1 || f.BlockRows < 1 {
		return errors.New("--max-iter and --block-rows must be at least 1")
	}
	if err := child.CheckFiles(append([]whorl.Tree{whorl.Tree(f.Script)}, f.File...)); err != nil {
		return err
	}
	s := script{f, whorl.NewResource(p, "python", f.startInterpreter), whorl.NewVar(p, "state", []byte{})}
	table := whorl.NewTable(p, f.TableFlags)
	splits := whorl.Derive(p, "map", table.Rows, f.store)
	result := whorl.NewVar(p, "result", json.RawMessage{})

	whorl.Do(p, "start",
		func(t *whorl.Task) ([]byte, error) {
			var names []string
			for _, column := range table.Columns(t) {
				names = append(names, cmp.Or(column.Name, strconv.Itoa(column.Number)))
			}
			r, err := s.call(t, request{Call: "start", Columns: names})
			return r.part(0), err
		},
		func(m *whorl.Merge, first []byte) error {
			s.state.Set(m, first)
			return nil
		})
	p.Loop(f.MaxIter, func() { whorl.Fold(p, "step", splits, s.step, addTotals, s.merge) })
	whorl.Do(p, "result",
		func(t *whorl.Task) (reply, error) { return s.call(t, request{Call: "result"}) },
		func(m *whorl.Merge, r reply) error {
			if r.NotFinite {
				m.Notef("the result holds NaN or infinite numbers, which JSON shows as null")
			}
			result.Set(m, r.part(0))
			return nil
		})
	whorl.Return(p, result)
	return nil
}

// shape is all that the cache holds of a split. The numbers are in a file in the job's folder.
// They lie there in blocks of BlockRows rows, each of which is one call of the script's step.
type shape struct{ Rows, Columns, BlockRows int }

func splitFile(t *whorl.Task) string { return "split-" + strconv.Itoa(t.Index()) }

// store writes a split's numbers to its file, unless an earlier parse has.
func (f flags) store(t *whorl.Task, m *whorl.Matrix) (shape, error) {
	blocks := (m.Rows-1)/f.BlockRows + 1
	size := shape{m.Rows, m.Cols, (m.Rows-1)/max(blocks, 1) + 1} // about equal, so that the last is not tiny
	dir, err := t.JobDir()
	path := filepath.Join(dir, splitFile(t))
	if _, missing := os.Stat(path); err != nil || missing == nil {
		return size, err
	}
	temp, err := t.TempDir()
	if err != nil {
		return size, err
	}
	partial := filepath.Join(temp, "split")
	if err := os.WriteFile(partial, bytesOf(byColumn(m, size.BlockRows)), 0o400); err != nil {
		return size, err
	}
	return size, os.Rename(partial, path)
}

// byColumn returns each block's numbers in Fortran order, as pandas holds them. NumPy's inner loops then run
// down long columns and not along short rows, which makes most work on a tall table faster.
func byColumn(m *whorl.Matrix, blockRows int) []float64 {
	const band = 64 // rows that stay in the processor's cache while their columns are copied
	numbers := make([]float64, m.Rows*m.Cols)
	for start := 0; start < m.Rows; start += blockRows {
		from, to, rows := m.Data[start*m.Cols:], numbers[start*m.Cols:], min(blockRows, m.Rows-start)
		for first := 0; first < rows; first += band {
			for column := range m.Cols {
				for row := first; row < min(first+band, rows); row++ {
					to[column*rows+row] = from[row*m.Cols+column]
				}
			}
		}
	}
	return numbers
}

func (s script) step(t *whorl.Task, split shape) ([]total, error) {
	if split.Rows == 0 {
		return nil, nil
	}
	r, err := s.call(t, request{Call: "step", File: splitFile(t), Shape: split})
	if err != nil {
		return nil, err
	}
	return []total{{r.Layout, r.part(0), numbersOf[float64](r.part(1)), numbersOf[int64](r.part(2))}}, nil
}

func (s script) merge(m *whorl.Merge, totals []total) error {
	if len(totals) == 0 {
		return whorl.Permanent(errors.New("the table has no rows"))
	}
	ask := request{Call: "merge"}
	for _, sum := range totals {
		ask.Layouts = append(ask.Layouts, sum.Layout)
		ask.parts = append(ask.parts, sum.Pickle, bytesOf(sum.Floats), bytesOf(sum.Ints))
	}
	r, err := s.call(m.Task, ask)
	if err != nil {
		return err
	}
	s.state.Set(m, r.part(0))
	for _, name := range slices.Sorted(maps.Keys(r.Figures)) {
		m.Report(name, r.Figures[name])
	}
	switch {
	case r.Done == nil:
	case *r.Done:
		m.Break()
	case m.Round() == s.MaxIter-1:
		m.Notef("done() was still false after %d iterations; raise --max-iter to go on", s.MaxIter)
	}
	return nil
}

// call runs one of the shim's calls with the current state.
func (s script) call(t *whorl.Task, ask request) (r reply, err error) {
	err = s.interpreters.Use(t, func(python *interpreter) (err error) {
		r, err = python.call(t, ask, s.state.Get(t))
		return err
	})
	return r, err
}
