package sim_test

import (
	"errors"
	"fmt"
	"iter"
	"maps"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	"github.com/zeebo/xxh3"

	"github.com/whorl-mr/whorl"
	"github.com/whorl-mr/whorl/integration/sim"
	"github.com/whorl-mr/whorl/runtime"
)

// loopFlags shape a loop of folds whose sum shows every change in the order or the number of its terms.
type loopFlags struct {
	Tasks, Rounds int
	Load, Work    time.Duration
	// Split, Wide and Broadcast are the numbers in a split, an accumulator and the variable.
	Split, Wide, Broadcast int
	// Silent tasks report no progress.
	Silent bool
	// Fault is what task Victim, or the merge if that is -1, does in round 1: error, permanent, panic, exit or hang.
	Fault  string
	Victim int
	// On limits faults to the workers that it names, where they then strike every task.
	On string
}

type total struct {
	Sum   float64
	Order []int
	Wide  []float64
}

func (f loopFlags) fault(t *whorl.Task) error {
	if f.On != "" {
		if strings.Contains(f.On, sim.Of(t.Context()).ID) && t.Index() >= 0 {
			return errors.New("input/output error")
		}
		return nil
	}
	if t.Index() != f.Victim || t.Round() != 1 {
		return nil
	}
	t.Logger().Info("about to misbehave")
	switch f.Fault {
	case "error":
		return errors.New("no luck")
	case "permanent":
		return whorl.Permanent(errors.New("never"))
	case "panic":
		panic("boom")
	case "exit":
		sim.Exit(t.Context())
	case "hang":
		<-sim.Of(t.Context()).Ctx().Done()
	}
	return nil
}

var loopJob = whorl.NewJob("loop", func(p *whorl.Plan, f loopFlags) error {
	splits := whorl.Derive(p, "parse", whorl.Range(func(*whorl.Task) int { return f.Tasks }),
		func(t *whorl.Task, i int) ([]float64, error) {
			split := make([]float64, max(f.Split, 1))
			split[0] = math.Pow(-7.3, float64(i%19)) / 3
			return split, sim.Work(t.Context(), f.Load, nil)
		}).DependsOn(fmt.Sprint(f.Split))
	state := whorl.NewVar(p, "state", make([]float64, max(f.Broadcast, 1)))
	trace := whorl.NewVar(p, "trace", "")
	p.Loop(f.Rounds, func() {
		whorl.Fold(p, "sum", splits, func(t *whorl.Task, split []float64) (total, error) {
			t.Count("tasks", 1)
			progress := t.Progress
			if f.Silent {
				progress = nil
			}
			term := split[0] * (1 + state.Get(t)[0] + t.Rand().Float64())
			return total{term, []int{t.Index()}, make([]float64, f.Wide)}, errors.Join(f.fault(t), sim.Work(t.Context(), f.Work, progress))
		}, func(a, b total) total {
			return total{a.Sum + b.Sum, append(a.Order, b.Order...), a.Wide}
		}, func(m *whorl.Merge, sum total) error {
			for i, task := range sum.Order {
				if task != i || len(sum.Order) != f.Tasks {
					return whorl.Permanent(fmt.Errorf("the fold gathered tasks %v", sum.Order))
				}
			}
			next := state.Get(m.Task)
			next[0] = math.Sin(sum.Sum + next[0])
			state.Set(m, next)
			trace.Set(m, fmt.Sprintf("round %d: %x, between %x and %x", m.Round(), next[0], slices.Min(append(next[1:], 0)), slices.Max(append(next[1:], 0))))
			return f.fault(m.Task)
		})
	})
	whorl.Return(p, trace)
	return nil
}).Version("1")

type textFlags struct{ Work time.Duration }

// work makes each split take time.
func (f textFlags) work(t *whorl.Task, lines iter.Seq[string], emit func(string)) error {
	for line := range lines {
		t.Count("lines", 1)
		emit(line)
	}
	return sim.Work(t.Context(), f.Work, t.Progress)
}

// shuffleJob has two shuffles and two outputs, which show the order of a key's values.
var shuffleJob = whorl.NewJob("shuffle", func(p *whorl.Plan, f textFlags) error {
	lines := whorl.MapSplit(p, "slow", whorl.Lines(p), f.work)
	whorl.Write(p, whorl.Sort(p, "sort", lines))
	whorl.Write(p, whorl.Aggregate(p, "sum", lines, func(_ *whorl.Task, line string, emit func(string, float64)) error {
		emit(line[:1], math.Pow(-3.7, float64(line[1]%23)))
		return nil
	}, func(a, b float64) float64 { return a + b }), whorl.Into("sums"))
	return nil
}).Version("1")

// iterateJob shuffles in a loop.
var iterateJob = whorl.NewJob("iterate", func(p *whorl.Plan, f textFlags) error {
	whorl.Write(p, whorl.Iterate(p, "rotate", whorl.Lines(p), 3, func(lines whorl.Dataset[string]) whorl.Dataset[string] {
		return whorl.MapReduce(p, "group", whorl.MapSplit(p, "slow", lines, f.work),
			func(_ *whorl.Task, line string, emit func(string, string)) error {
				emit(line[:1], line[1:])
				return nil
			}, func(_ *whorl.Task, key string, values iter.Seq[string], emit func(string)) error {
				for v := range values {
					emit(v + key)
					key = v[:1]
				}
				return nil
			})
	}, nil))
	return nil
}).Version("1")

// randomJob is nondeterministic: each attempt sends every line to another reducer. Its sorted result is not.
var randomJob = whorl.NewJob("random", func(p *whorl.Plan, f textFlags) error {
	scattered := whorl.MapReduce(p, "scatter", whorl.MapSplit(p, "slow", whorl.Lines(p), f.work),
		func(t *whorl.Task, line string, emit func(uint64, string)) error {
			emit(xxh3.HashString(line+sim.Of(t.Context()).ID+time.Now().String()), line)
			return nil
		}, func(t *whorl.Task, _ uint64, lines iter.Seq[string], emit func(string)) error {
			for line := range lines {
				emit(line)
			}
			return nil
		}, whorl.HashPartition())
	whorl.Write(p, whorl.Sort(p, "sort", whorl.MapSplit(p, "slow", scattered, f.work)))
	return nil
}).Version("1")

// text returns lines that do not compress.
func text(lines, width int) string {
	r := rand.New(rand.NewPCG(1, 1))
	text := make([]byte, lines*width)
	for i := range text {
		if text[i] = '0' + byte(r.IntN(75)); i%width == width-1 {
			text[i] = '\n'
		}
	}
	return string(text)
}

var jobs = func() map[string]runtime.Definition {
	jobs := sim.Jobs(loopJob, shuffleJob, iterateJob, randomJob)
	maps.Copy(jobs, graphJobs("", 150*time.Millisecond))
	jobs["large"] = sim.ChangeSteps(jobs["loop"], func(step *runtime.Step) {
		list := step.Tasks
		step.Tasks = func(t *runtime.Task) (runtime.Tasks, error) {
			tasks, err := list(t)
			tasks.Size = func(int) int64 { return 1 << 30 }
			return tasks, err
		}
	})
	return jobs
}()
