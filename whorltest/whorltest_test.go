package whorltest_test

import (
	"errors"
	"fmt"
	"iter"
	"math/rand/v2"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/whorl-mr/whorl"
	"github.com/whorl-mr/whorl/whorltest"
)

func add(a, b int) int { return a + b }

// numbers is a table of 1 to 40, which sum to 820.
func numbers() whorltest.Case {
	var text strings.Builder
	for i := range 40 {
		fmt.Fprintln(&text, i+1)
	}
	return whorltest.Case{Files: map[string]string{"numbers.txt": text.String()}}
}

type taskFunc func(t *whorl.Task, rows *whorl.Matrix, totals []float64) []float64

// summing makes a job of four iterations, each of which adds up what the tasks return. Every worker calls newTask.
func summing(newTask func() taskFunc) *whorl.Job {
	return whorl.NewJob("sum", func(p *whorl.Plan, _ whorl.NoFlags) error {
		rows, totals, task := whorl.Numbers(p), whorl.NewVar(p, "totals", []float64{0}), newTask()
		p.Loop(4, func() {
			whorl.Fold(p, "add", rows,
				func(t *whorl.Task, m *whorl.Matrix) ([]float64, error) { return task(t, m, totals.Get(t)), nil },
				func(a, b []float64) []float64 { a[0] += b[0]; return a },
				func(m *whorl.Merge, sum []float64) error {
					totals.Set(m, append(totals.Get(m.Task), sum[0]))
					return nil
				})
		})
		whorl.Return(p, totals)
		return nil
	})
}

func sumOf(rows *whorl.Matrix) []float64 {
	sum := 0.0
	for _, x := range rows.Data {
		sum += x
	}
	return []float64{sum}
}

func TestSoundJobIsDisturbedAndPasses(t *testing.T) {
	var mu sync.Mutex
	workers, attempts, lost := 0, map[[2]int]int{}, 0
	job := summing(func() taskFunc {
		mu.Lock()
		defer mu.Unlock()
		workers++
		return func(t *whorl.Task, rows *whorl.Matrix, _ []float64) []float64 {
			mu.Lock()
			defer mu.Unlock()
			if attempts[[2]int{t.Round(), t.Index()}]++; t.Context().Err() != nil {
				lost++
			}
			t.Count("rows", int64(rows.Rows))
			return sumOf(rows)
		}
	})
	result := whorltest.Run(t, job, numbers())
	var totals []float64
	if result.Decode(t, &totals); fmt.Sprint(totals) != "[0 820 820 820 820]" || result.Iterations != 4 || result.Counters["rows"] != 160 {
		t.Errorf("got %v after %d iterations, with counters %v", totals, result.Iterations, result.Counters)
	}
	// Four submissions and seven workers build a plan; four schedules make four attempts at each task.
	if workers != 11 || len(attempts) < 4*6 || attempts[[2]int{0, 0}] < 5 || lost == 0 {
		t.Errorf("%d plans, %d attempts that lost to a duplicate, attempts by round and task: %v", workers, lost, attempts)
	}
}

func TestFaultsAreCaught(t *testing.T) {
	var runs atomic.Int64
	stateless := func(task taskFunc) func() taskFunc { return func() taskFunc { return task } }
	for name, c := range map[string]struct {
		newTask func() taskFunc
		want    string
	}{
		"writes its split": {stateless(func(_ *whorl.Task, rows *whorl.Matrix, _ []float64) []float64 {
			rows.Data[0] = 0
			return sumOf(rows)
		}), `task 0 of step "add" changed its split`},
		"returns a part of its split": {stateless(func(_ *whorl.Task, rows *whorl.Matrix, _ []float64) []float64 {
			return rows.Data[:1]
		}), `of step "add" changed after it was parsed`},
		"writes a variable": {stateless(func(_ *whorl.Task, rows *whorl.Matrix, totals []float64) []float64 {
			totals[0] = 1
			return sumOf(rows)
		}), `task 0 of step "add" changed the variable "totals"`},
		"returns a variable, to which combining adds": {stateless(func(t *whorl.Task, rows *whorl.Matrix, totals []float64) []float64 {
			if t.Index() == 0 {
				return totals
			}
			return sumOf(rows)
		}), `changed the variable "totals"`},
		"keeps state in the plan": {func() taskFunc {
			var mu sync.Mutex
			seen := 0.0
			return func(*whorl.Task, *whorl.Matrix, []float64) []float64 {
				mu.Lock()
				defer mu.Unlock()
				seen++
				return []float64{seen}
			}
		}, "depends on the schedule"},
		"draws its own random numbers": {stateless(func(*whorl.Task, *whorl.Matrix, []float64) []float64 {
			return []float64{rand.Float64()}
		}), "depends on the schedule"},
		"counts its runs": {stateless(func(t *whorl.Task, rows *whorl.Matrix, _ []float64) []float64 {
			t.Count("runs", runs.Add(1))
			return sumOf(rows)
		}), "a counter depends on the schedule"},
	} {
		t.Run(name, func(t *testing.T) {
			if _, err := whorltest.Try(t, summing(c.newTask), numbers()); err == nil || !strings.Contains(err.Error(), c.want) {
				t.Errorf("got %v, want %q", err, c.want)
			}
		})
	}
}

func TestQuickAllowsAnyResult(t *testing.T) {
	c := numbers()
	c.Quick = true
	random := func(*whorl.Task, *whorl.Matrix, []float64) []float64 { return []float64{rand.Float64()} }
	if result := whorltest.Run(t, summing(func() taskFunc { return random }), c); result.Iterations != 4 {
		t.Errorf("%d iterations", result.Iterations)
	}
}

// node makes a split of maps, pointers, a cycle and unexported fields.
type node struct {
	next  *node
	lines map[string][]int
}

func TestChangeDeepInASplitIsCaught(t *testing.T) {
	for _, change := range []bool{false, true} {
		job := whorl.NewJob("deep", func(p *whorl.Plan, _ whorl.NoFlags) error {
			splits := whorl.Parse(p, "ring", whorl.Lines(p), func(_ *whorl.Task, lines iter.Seq[string]) (*node, error) {
				first := &node{}
				first.next = &node{first, map[string][]int{"": {0}}}
				for line := range lines {
					first.next.lines[line] = []int{len(line)}
				}
				return first, nil
			})
			whorl.Fold(p, "visit", splits, func(_ *whorl.Task, n *node) (int, error) {
				if change {
					n.next.lines[""][0]++
				}
				return 1, nil
			}, add, func(*whorl.Merge, int) error { return nil })
			return nil
		})
		if _, err := whorltest.Try(t, job, numbers()); change != (err != nil) || change && !strings.Contains(err.Error(), "changed its split") {
			t.Errorf("with a change %v: %v", change, err)
		}
	}
}

type wordFlags struct {
	Least int        `default:"1"`
	Stop  whorl.File `required:""`
}

var words = whorl.NewJob("words", func(p *whorl.Plan, f wordFlags) error {
	if f.Least < 1 {
		return errors.New("--least must be positive")
	}
	counts := whorl.Aggregate(p, "count", whorl.Lines(p), func(t *whorl.Task, line string, emit func(string, int)) error {
		stop, err := f.Stop.ReadAll(t)
		for word := range strings.FieldsSeq(line) {
			if word == "poison" {
				panic("cannot count that")
			}
			if len(word) >= f.Least && word != string(stop) {
				emit(word, 1)
			}
		}
		return err
	}, add)
	whorl.Write(p, counts)
	whorl.Write(p, whorl.Lines(p), whorl.Into("copy"))
	return nil
})

func TestFilesFlagsAndOutputs(t *testing.T) {
	files := map[string]string{"b.txt": "the end\n", "a.txt": "a cat\nthe cat\n", "stop.txt": "the"}
	flags := whorl.DefaultFlags[wordFlags]()
	flags.Stop = "stop.txt"
	result := whorltest.Run(t, words, whorltest.Case{Files: files, Flags: flags})
	if result.Output != "a\t1\ncat\t2\nend\t1\n" || result.Outputs["copy"] != "a cat\nthe cat\nthe end\n" || result.Files["copy/part-00000"] == "" {
		t.Errorf("got %+v", result)
	}
	result = whorltest.Run(t, words, whorltest.Case{Files: files, Inputs: []string{"a.txt"}, Args: []string{"--least", "2", "--stop", "stop.txt"}, Reducers: 3})
	if result.Output != "cat\t2\n" {
		t.Errorf("got %q", result.Output)
	}
}

func TestErrorsAreReturned(t *testing.T) {
	files := map[string]string{"in.txt": "fine\npoison\n", "stop": ""}
	for want, c := range map[string]whorltest.Case{
		"in.txt, line 2":           {Files: files, Args: []string{"--stop=stop"}},
		"--least must be positive": {Files: files, Args: []string{"--stop=stop", "--least=0"}},
		"missing flags: --stop":    {Files: files},
		"not a whorl.NoFlags":      {Files: files, Flags: whorl.NoFlags{}},
		"absent.txt: no such file": {Files: files, Args: []string{"--stop=stop"}, Inputs: []string{"absent.txt"}},
		"as arguments, not both":   {Files: files, Args: []string{"--stop=stop"}, Flags: wordFlags{}},
	} {
		if _, err := whorltest.Try(t, words, c); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestTaskMayRunACommand(t *testing.T) {
	if _, err := exec.LookPath("cat"); err != nil {
		t.Skip("needs cat")
	}
	job := whorl.NewJob("cat", func(p *whorl.Plan, _ whorl.NoFlags) error {
		whorl.Write(p, whorl.Map(p, "cat", whorl.Lines(p), func(_ *whorl.Task, line string, emit func(string)) error {
			cmd := exec.Command("cat")
			cmd.Stdin = strings.NewReader(line)
			out, err := cmd.Output()
			emit(string(out))
			return err
		}))
		return nil
	})
	if result := whorltest.Run(t, job, whorltest.Case{Files: map[string]string{"in": "a\nb\nc\n"}}); result.Output != "a\nb\nc\n" {
		t.Errorf("got %q", result.Output)
	}
}

// hinted sums the numbers in each of four rounds. Use gets a split's sum, and the hint that the last round left.
func hinted(use func(t *whorl.Task, sum float64, hint *[]float64) float64) *whorl.Job {
	return whorl.NewJob("hinted", func(p *whorl.Plan, _ whorl.NoFlags) error {
		rows, hint, total := whorl.Numbers(p), whorl.NewHint[[]float64](p, "sums"), whorl.NewVar(p, "total", 0.0)
		p.Loop(4, func() {
			whorl.Fold(p, "add", rows,
				func(t *whorl.Task, m *whorl.Matrix) (float64, error) { return use(t, sumOf(m)[0], hint.Get(t)), nil },
				func(a, b float64) float64 { return a + b },
				func(m *whorl.Merge, sum float64) error { total.Set(m, sum); return nil })
		})
		whorl.Return(p, total)
		return nil
	})
}

func TestAHintIsZeroOrThePreviousRounds(t *testing.T) {
	var kept, lost atomic.Int64
	result := whorltest.Run(t, hinted(func(task *whorl.Task, sum float64, hint *[]float64) float64 {
		switch {
		case *hint != nil && !slices.Equal(*hint, []float64{float64(task.Round() - 1), sum}):
			t.Errorf("round %d of the split with sum %v got the hint %v", task.Round(), sum, *hint)
		case *hint != nil:
			kept.Add(1)
		case task.Round() > 0:
			lost.Add(1)
		}
		*hint = append((*hint)[:0], float64(task.Round()), sum)
		return sum
	}), numbers())
	// Seven splits have three later rounds. The first schedule keeps all their hints, and the last two none.
	if string(result.JSON) != "820" || kept.Load() < 21 || lost.Load() < 42 {
		t.Errorf("got %s, with %d hints kept and %d lost", result.JSON, kept.Load(), lost.Load())
	}
}

func TestAHintThatChangesTheResultIsCaught(t *testing.T) {
	_, err := whorltest.Try(t, hinted(func(_ *whorl.Task, sum float64, hint *[]float64) float64 {
		*hint = append(*hint, sum)
		return sum * float64(len(*hint))
	}), numbers())
	if err == nil || !strings.Contains(err.Error(), "depends on the schedule") {
		t.Errorf("got %v", err)
	}
}

func TestLeftByRefusesAStepThatThePlanLacks(t *testing.T) {
	_, err := whorltest.Try(t, whorl.NewJob("mistyped", func(p *whorl.Plan, _ whorl.NoFlags) error {
		hint := whorl.NewHint[int](p, "count")
		whorl.Fold(p, "add", whorl.Numbers(p),
			func(t *whorl.Task, _ *whorl.Matrix) (int, error) { return *hint.LeftBy(t, "adding"), nil },
			add, func(*whorl.Merge, int) error { return nil })
		return nil
	}), numbers())
	if err == nil || !strings.Contains(err.Error(), `LeftBy names the step "adding"`) {
		t.Errorf("got %v", err)
	}
}

// tracked counts how often the disk tier restores it.
type tracked struct{}

var restores atomic.Int64

func (tracked) MarshalBinary() ([]byte, error) { return nil, nil }
func (*tracked) UnmarshalBinary([]byte) error  { restores.Add(1); return nil }

// reading reads each split, which parse makes, in each of some rounds.
func reading[T any](rounds int, parse func() T) *whorl.Job {
	return whorl.NewJob("reading", func(p *whorl.Plan, _ whorl.NoFlags) error {
		splits := whorl.Derive(p, "parse", whorl.Numbers(p), func(*whorl.Task, *whorl.Matrix) (T, error) { return parse(), nil })
		p.Loop(rounds, func() {
			whorl.Fold(p, "read", splits, func(*whorl.Task, T) (int, error) { return 1, nil }, add, func(*whorl.Merge, int) error { return nil })
		})
		return nil
	})
}

func TestSplitsPassThroughTheDisk(t *testing.T) {
	restores.Store(0)
	if whorltest.Run(t, reading(2, func() *tracked { return &tracked{} }), numbers()); restores.Load() != 7 {
		t.Errorf("%d of 7 splits were restored", restores.Load())
	}
}

func TestARandomParserIsCaughtThoughTheResultIsTheSame(t *testing.T) {
	if _, err := whorltest.Try(t, reading(1, rand.Uint64), numbers()); err == nil || !strings.Contains(err.Error(), "two different values") {
		t.Errorf("got %v", err)
	}
}
