package whorl_test

import (
	"fmt"
	"iter"
	"slices"
	"strings"
	"testing"

	"github.com/whorl-mr/whorl"
	"github.com/whorl-mr/whorl/whorltest"
)

func partitionsOf[S, M any](p *whorl.Plan, n int) *whorl.Partitions[int, S, M] {
	return whorl.NewPartitions[S, M](p, "test", whorl.Range(func(*whorl.Task) int { return n }))
}

func runPlan(t *testing.T, plan func(*whorl.Plan)) *whorltest.Result {
	t.Helper()
	return whorltest.Run(t, jobOf(plan), whorltest.Case{})
}

func jobOf(plan func(*whorl.Plan)) *whorl.Job {
	return whorl.NewJob("test", func(p *whorl.Plan, _ whorl.NoFlags) error {
		plan(p)
		return nil
	})
}

// A token goes round three partitions and changes a few values in each. The sizes make the logs
// ride in rows, nest, move to blobs and give way to snapshots, and two schedules rebuild the state from them in every round.
func TestStateSurvivesAnyLog(t *testing.T) {
	const partitions, values, hops = 3, 6000, 150
	change := func(hop int, state []int64, set func(int, int64)) {
		for k := range []int{1, 3, 40, 1, 700}[hop%5] {
			i := (hop*7919 + k*13) % values
			set(i, 31*state[i]+int64(hop))
		}
	}
	got := runPlan(t, func(p *whorl.Plan) {
		type part = whorl.Partition[int, int64, int]
		parts := partitionsOf[int64, int](p, partitions)
		parts.Each(p, "start", func(t *whorl.Task, part *part) error {
			part.Replace(make([]int64, values))
			if t.Index() == 0 {
				part.Send(0, 0)
			}
			return nil
		})
		parts.WhileMail(p, func() {
			parts.Each(p, "hop", func(t *whorl.Task, part *part) error {
				t.Count("runs", 1)
				for _, hop := range part.Inbox() {
					change(hop, part.State(), part.Set)
					if hop+1 < hops {
						part.Send(hop+1, (hop+1)%partitions)
					}
				}
				return nil
			})
		})
		whorl.Write(p, whorl.FromPartitions(p, "write", parts, func(_ *whorl.Task, part *part, emit func(string)) error {
			emit(fmt.Sprint(part.State()))
			return nil
		}))
	})
	var want strings.Builder
	for i := range partitions {
		state := make([]int64, values)
		for hop := i; hop < hops; hop += partitions {
			change(hop, state, func(i int, value int64) { state[i] = value })
		}
		fmt.Fprintln(&want, state)
	}
	if got.Output != want.String() || got.Iterations != hops || got.Counters["runs"] != hops {
		t.Errorf("%d runs in %d rounds, want %d; the states are right: %t", got.Counters["runs"], got.Iterations, hops, got.Output == want.String())
	}
}

func TestMailKeepsItsOrder(t *testing.T) {
	got := runPlan(t, func(p *whorl.Plan) {
		type part = whorl.Partition[int, bool, string]
		parts := partitionsOf[bool, string](p, 3)
		parts.Each(p, "send", func(_ *whorl.Task, part *part) error {
			part.Send("a", 1)
			part.Send("b"+strings.Repeat(" ", 100_000), 1)
			part.Send("c", 1)
			part.Send("d", 1, 2)
			part.Send("e"+strings.Repeat(" ", 100_000), 1, 2)
			part.Send("f", 1)
			part.Send("to nobody")
			return nil
		})
		whorl.FoldPartitions(p, "undone", parts,
			func(_ *whorl.Task, part *part) (int, error) {
				part.Replace([]bool{true})
				part.Send("z", 0)
				return 0, nil
			},
			func(a, _ int) int { return a },
			func(m *whorl.Merge, _ int) error {
				parts.Revert(m)
				return nil
			})
		whorl.Write(p, whorl.FromPartitions(p, "write", parts, func(_ *whorl.Task, part *part, emit func(string)) error {
			text := fmt.Sprint(part.State())
			for from, message := range part.Inbox() {
				text += fmt.Sprint(from, message[:1])
			}
			emit(text)
			return nil
		}))
	})
	if want := "[]\n[]0a0b0c0d0e0f1a1b1c1d1e1f2a2b2c2d2e2f\n[]0d0e1d1e2d2e\n"; got.Output != want {
		t.Errorf("got %q, want %q", got.Output, want)
	}
}

type batch []int

func (b batch) Records() int { return len(b) }

func TestFiguresCountWhatBatchesHold(t *testing.T) {
	job := jobOf(func(p *whorl.Plan) {
		type part = whorl.Partition[bool, bool, batch]
		routed := whorl.Map(p, "route", whorl.Lines(p), func(_ *whorl.Task, _ string, emit func(whorl.Pair[int, batch])) error {
			emit(whorl.Pair[int, batch]{Value: make(batch, 100)})
			return nil
		})
		static := whorl.Parse(p, "parse", whorl.Exchange(p, "exchange", routed, func(*whorl.Task) int { return 2 }),
			func(_ *whorl.Task, batches iter.Seq[batch]) (bool, error) { return slices.Collect(batches) != nil, nil })
		parts := whorl.NewPartitions[bool, batch](p, "test", static)
		parts.Each(p, "send", func(_ *whorl.Task, part *part) error {
			part.Broadcast(make(batch, 7))
			return nil
		})
		parts.Each(p, "receive", func(_ *whorl.Task, part *part) error {
			for range part.Inbox() { //nolint:revive // only what is read counts
			}
			return nil
		})
		whorl.Write(p, whorl.FromPartitions(p, "write", parts, func(*whorl.Task, *part, func(int)) error { return nil }))
	})
	client := connectTemp(t)
	id, err := client.Run(t.Context(), job.Version("1"), fromText("", "a\nb\nc\n"), whorl.WorkerOptions{})
	if err != nil {
		t.Fatal(err)
	}
	report, err := client.Report(t.Context(), id)
	var got []string
	for _, step := range report.Steps[1:] {
		got = append(got, fmt.Sprint(step.RecordsIn, ">", step.RecordsOut))
	}
	if want := []string{"3>300", "0>28", "28>0", "300>0"}; err != nil || !slices.Equal(got, want) {
		t.Errorf("the steps' records in and out are %v, want %v: %v", got, want, err)
	}
}

func TestMisuseOfPartitions(t *testing.T) {
	type part = whorl.Partition[int, int, int]
	for want, plan := range map[string]func(*whorl.Plan){
		"partition 2, which is not between 0 and 1": func(p *whorl.Plan) {
			partitionsOf[int, int](p, 2).Each(p, "send", func(_ *whorl.Task, part *part) error {
				part.Send(1, 2)
				return nil
			})
		},
		"only reads": func(p *whorl.Plan) {
			whorl.Write(p, whorl.FromPartitions(p, "write", partitionsOf[int, int](p, 2), func(_ *whorl.Task, part *part, _ func(int)) error {
				part.Replace([]int{1})
				return nil
			}))
		},
		"the state of test": func(p *whorl.Plan) { partitionsOf[func(), int](p, 2) },
	} {
		if _, err := whorltest.Try(t, jobOf(plan), whorltest.Case{}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want an error with %q", err, want)
		}
	}
}

// Most keys are not in the input, so the tables must grow. Joining strings shows the order of the messages.
func TestPropagate(t *testing.T) {
	const reached = 500
	job := jobOf(func(p *whorl.Plan) {
		edges := whorl.Map(p, "edges", whorl.Lines(p), func(_ *whorl.Task, line string, emit func(whorl.Pair[int, string])) error {
			emit(whorl.Pair[int, string]{Key: 0, Value: line})
			return nil
		})
		whorl.Write(p, whorl.Propagate(p, "spread", edges, func(_ *whorl.Task, v *whorl.Vertex[int, string, string, string]) error {
			v.State += v.Message
			for _, edge := range v.Edges {
				for to := 1; to <= reached; to++ {
					v.Send(to, edge)
				}
			}
			if v.Key > 1 {
				v.Send(1, "!")
			}
			return nil
		}, func(a, b string) string { return a + b }))
	})
	got := whorltest.Run(t, job, whorltest.Case{Files: map[string]string{"in": "a\nb\nc\n"}, Reducers: 3})
	want := []string{"0\t\n", "1\tabc" + strings.Repeat("!", reached-1) + "\n"}
	for key := 2; key <= reached; key++ {
		want = append(want, fmt.Sprint(key, "\tabc\n"))
	}
	if !slices.Equal(slices.Collect(strings.Lines(got.Output)), want) || got.Iterations != 2 {
		t.Errorf("after %d rounds: %.200q", got.Iterations, got.Output)
	}
}
