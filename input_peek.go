package whorl

import (
	"errors"
	"strings"

	"github.com/whorl-mr/whorl/internal/input"
	"github.com/whorl-mr/whorl/runtime"
)

// Deferred makes a reader, or Peek, look at its input only when the job reaches the place where the reader is
// declared, and not at the start. With Peek and If, a job can then choose among readers for one input.
func Deferred() ReadOption { return readOption(func(o *readOptions) { o.deferred = true }) }

// Peek returns a variable that holds the first n rows of a table, as Fields gives them.
// It ends early at a fault of the input, which it leaves for the job's reader to report.
func Peek(p *Plan, n int, opts ...ReadOption) Var[[][]string] {
	r, enough := readerOf(p, opts), errors.New("enough rows")
	peek := func(t *Task) (rows [][]string, err error) {
		in := r.input(t)
		plan, err := tablePlanner(func(*input.Options) {})(t, in, r.readOptions)
		for split := 0; err == nil && split < plan.Splits(); split++ {
			reader := input.Reader{Input: in, Plan: plan, Split: split}
			reader.Files = plan.Files(in.Files)
			err = reader.Fields(t.Context(), func(cells []string) error {
				if len(rows) == n {
					return enough
				}
				row := make([]string, len(cells))
				for i, cell := range cells {
					row[i] = strings.Clone(cell)
				}
				rows = append(rows, row)
				return nil
			})
		}
		if errors.Is(err, enough) || runtime.IsPermanent(err) {
			return rows, nil
		}
		return rows, err
	}
	if !r.deferred {
		return planned(p, "peek:"+r.name, peek, nil)
	}
	v := newVar(p, "peek:"+r.name, [][]string(nil))
	Do(p, "peek", peek, func(m *Merge, rows [][]string) error { v.Set(m, rows); return nil })
	return v
}
