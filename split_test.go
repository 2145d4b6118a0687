package whorl_test

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"
	_ "time/tzdata"

	"github.com/whorl-mr/whorl"
	"github.com/whorl-mr/whorl/whorltest"
)

// These tests hold the cache to its contract: no job can tell where a split came from.

type splitFlags struct {
	Side  whorl.File
	Scale int
}

func ranged(n int) whorl.Splits[int] { return whorl.Range(func(*whorl.Task) int { return n }) }

// returnSum makes the job return what run adds up to in the last of some rounds.
func returnSum[T any](p *whorl.Plan, rounds int, splits whorl.Splits[T], run func(*whorl.Task, T) int) {
	total := whorl.NewVar(p, "total", 0)
	p.Loop(rounds, func() {
		whorl.Fold(p, "sum", splits, func(t *whorl.Task, split T) (int, error) { return run(t, split), nil },
			func(a, b int) int { return a + b }, func(m *whorl.Merge, sum int) error { total.Set(m, sum); return nil })
	})
	whorl.Return(p, total)
}

func itself(_ *whorl.Task, n int) int { return n }

// standing starts a worker that keeps its cache from job to job, and returns a function that runs one job on it.
func standing(t *testing.T, memory int64, jobs ...*whorl.Job) func(*whorl.Job, splitFlags) int {
	client, err := whorl.Connect(t.Context(), t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	ctx, stop := context.WithCancel(t.Context())
	options, ended := whorl.WorkerOptions{Slots: 1, Memory: memory, Scratch: t.TempDir()}, make(chan error)
	go func() { ended <- client.Work(ctx, options, jobs...) }()
	t.Cleanup(func() {
		stop()
		if err := errors.Join(<-ended, client.Close()); err != nil {
			t.Error(err)
		}
	})
	return func(job *whorl.Job, flags splitFlags) (result int) {
		t.Helper()
		id, err := client.Submit(ctx, job, whorl.Submission{Flags: flags})
		if err == nil {
			err = errors.Join(client.Wait(ctx, id), client.Result(ctx, id, &result))
		}
		if err != nil {
			t.Fatal(err)
		}
		return result
	}
}

func TestAnEditedSideFileIsParsedAgain(t *testing.T) {
	t.Parallel()
	var parses atomic.Int64
	sized := func(name string, declare bool) *whorl.Job {
		return whorl.NewJob(name, func(p *whorl.Plan, f splitFlags) error {
			var once sync.Once
			var text []byte
			splits := whorl.Derive(p, "parse", ranged(2), func(t *whorl.Task, _ int) (_ int, err error) {
				if parses.Add(1); declare {
					once.Do(func() { text, err = f.Side.ReadAll(t) })
				} else {
					text, err = f.Side.ReadAll(t)
				}
				return len(text), err
			}).DependsOn()
			if declare {
				splits = splits.DependsOn(string(f.Side))
			}
			returnSum(p, 1, splits, itself)
			return nil
		}).Version("1")
	}
	jobs := []*whorl.Job{sized("declared", true), sized("undeclared", false)}
	run, side := standing(t, 0, jobs...), filepath.Join(t.TempDir(), "side")
	for _, job := range jobs {
		for _, text := range []string{"old", "newer"} {
			if err := os.WriteFile(side, []byte(text), 0o600); err != nil {
				t.Fatal(err)
			}
			parses.Store(0)
			for scale := range 2 { // another flag, so that the second job finds the splits cached
				if got := run(job, splitFlags{whorl.File(side), scale}); got != 2*len(text) || parses.Load() != 2 {
					t.Errorf("with %q: got %d after %d parses", text, got, parses.Load())
				}
			}
		}
	}
}

func TestAVariablesInitialValueIsPartOfTheKey(t *testing.T) {
	t.Parallel()
	job := whorl.NewJob("scaled", func(p *whorl.Plan, f splitFlags) error {
		scale := whorl.NewVar(p, "scale", f.Scale)
		returnSum(p, 1, whorl.Derive(p, "parse", ranged(4), func(t *whorl.Task, _ int) (int, error) { return scale.Get(t), nil }).DependsOn(), itself)
		return nil
	}).Version("1")
	run := standing(t, 0, job)
	if first, second := run(job, splitFlags{Scale: 1}), run(job, splitFlags{Scale: 10}); first != 4 || second != 40 {
		t.Errorf("got %d and %d, want 4 and 40", first, second)
	}
}

func TestBorrowTakesACachedSplitOnlyWhileItIsCurrent(t *testing.T) {
	t.Parallel()
	var parses atomic.Int64
	job := whorl.NewJob("borrower", func(p *whorl.Plan, f splitFlags) error {
		scale := whorl.NewVar(p, "scale", f.Scale)
		all := whorl.Derive(p, "all", ranged(4), func(t *whorl.Task, _ int) (int, error) {
			parses.Add(1)
			t.Count("parsed", 1)
			return scale.Get(t), nil
		}).DependsOn()
		if f.Scale == 1 {
			whorl.Fold(p, "load", all, func(*whorl.Task, int) (int, error) { return 0, nil }, func(int, int) int { return 0 }, func(*whorl.Merge, int) error { return nil })
		}
		returnSum(p, 1, whorl.Borrow(p, "doubled", all, func(_ *whorl.Task, n int) (int, error) { return 2 * n, nil }).DependsOn(), itself)
		return nil
	}).Version("1")
	run := standing(t, 0, job)
	if got := run(job, splitFlags{Scale: 1}); got != 8 || parses.Load() != 4 {
		t.Errorf("got %d after %d parses, want 8 after 4", got, parses.Load())
	}
	// Both cached splits depend on the variable, though only the lender read it.
	if got := run(job, splitFlags{Scale: 10}); got != 80 {
		t.Errorf("with another scale: got %d, want 80", got)
	}
	if got := whorltest.Run(t, job, whorltest.Case{Args: []string{"--scale", "1"}}).Counters["parsed"]; got != 4 {
		t.Errorf("the lender counted %d, want 4", got)
	}
}

type family struct {
	Parent   *family
	Children []*family
	Data     []byte
}

func TestACyclicSplitMakesRoomForTheNextJob(t *testing.T) {
	t.Parallel()
	job := whorl.NewJob("family", func(p *whorl.Plan, _ splitFlags) error {
		splits := whorl.Derive(p, "parse", ranged(5), func(*whorl.Task, int) (*family, error) {
			root := &family{Data: make([]byte, 4<<20)}
			root.Children = []*family{{Parent: root}}
			return root, nil
		})
		returnSum(p, 2, splits, func(_ *whorl.Task, root *family) int { return len(root.Children[0].Parent.Children) })
		return nil
	}).Version("1")
	shuffling := whorl.NewJob("shuffling", func(p *whorl.Plan, _ splitFlags) error {
		numbers := whorl.FromSplits(p, "numbers", ranged(3), func(_ *whorl.Task, n int, emit func(int)) error { emit(n); return nil })
		returnDistinct(p, whorl.Sort(p, "sort", numbers))
		return nil
	}).Version("1")
	run := standing(t, 32<<20, job, shuffling)
	if got := []int{run(job, splitFlags{}), run(shuffling, splitFlags{}), run(job, splitFlags{})}; !slices.Equal(got, []int{5, 3, 5}) {
		t.Errorf("got %v, want 5, 3 and 5", got)
	}
}

// expect runs a plan under all of whorltest's schedules, and checks what it prints.
func expect(t *testing.T, c whorltest.Case, want string, plan func(*whorl.Plan)) *whorltest.Result {
	t.Helper()
	got := whorltest.Run(t, whorl.NewJob("split", func(p *whorl.Plan, _ whorl.NoFlags) error { plan(p); return nil }), c)
	if text := strings.TrimSpace(got.Output); text != want {
		t.Errorf("got %q, want %q", text, want)
	}
	return got
}

func TestEqualPointersStayEqual(t *testing.T) {
	expect(t, whorltest.Case{}, "24", func(p *whorl.Plan) {
		splits := whorl.Derive(p, "parse", ranged(24), func(_ *whorl.Task, i int) ([]*int, error) { return []*int{&i, &i}, nil })
		returnSum(p, 2, splits, func(_ *whorl.Task, pointers []*int) int { return len(slices.Compact(slices.Clone(pointers))) })
	})
}

func TestAParsersCountsAreAddedOnce(t *testing.T) {
	got := expect(t, upTo(30), "30", func(p *whorl.Plan) {
		lines := whorl.Parse(p, "parse", whorl.Lines(p), func(t *whorl.Task, lines iter.Seq[string]) (int, error) {
			n := len(slices.Collect(lines))
			t.Count("lines", int64(n))
			return n, nil
		})
		whorl.Fold(p, "first", lines, func(*whorl.Task, int) (int, error) { return 0, nil },
			func(a, _ int) int { return a }, func(*whorl.Merge, int) error { return nil })
		returnSum(p, 3, whorl.Derive(p, "again", lines, func(t *whorl.Task, n int) (int, error) {
			t.Count("derived", int64(n))
			return n, nil
		}), itself)
	})
	if text := fmt.Sprint(got.Counters); text != "map[derived:30 lines:30]" {
		t.Errorf("got the counters %s", text)
	}
}

func TestInputFileIsTheSameInEachRound(t *testing.T) {
	expect(t, whorltest.Case{Files: map[string]string{"in.csv": "1\n2\n3\n"}}, "3", func(p *whorl.Plan) {
		returnSum(p, 2, whorl.Numbers(p), func(t *whorl.Task, m *whorl.Matrix) int { return m.Rows * strings.Count(t.InputFile(), "in.csv") })
	})
}

func TestAParserThatReadsTheRoundRunsInEach(t *testing.T) {
	expect(t, whorltest.Case{}, "8", func(p *whorl.Plan) {
		returnSum(p, 3, whorl.Derive(p, "parse", ranged(4), func(t *whorl.Task, _ int) (int, error) { return t.Round(), nil }), itself)
	})
}

// returnDistinct makes the job return the number of distinct records.
func returnDistinct[T comparable](p *whorl.Plan, in whorl.Dataset[T]) {
	distinct := whorl.NewVar(p, "distinct", 0)
	whorl.FoldRecords(p, "gather", in, func(_ *whorl.Task, records iter.Seq[T]) ([]T, error) { return slices.Collect(records), nil },
		func(a, b []T) []T { return append(a, b...) },
		func(m *whorl.Merge, all []T) error {
			set := map[T]bool{}
			for _, record := range all {
				set[record] = true
			}
			distinct.Set(m, len(set))
			return nil
		})
	whorl.Return(p, distinct)
}

func TestBothSidesOfAUnionDrawTheirOwnNumbers(t *testing.T) {
	expect(t, upTo(20), "40", func(p *whorl.Plan) {
		draw := func(t *whorl.Task, _ string) uint64 { return t.Rand().Uint64() }
		returnDistinct(p, whorl.Union(p, mapEach(p, whorl.Lines(p), draw), mapEach(p, whorl.Lines(p), draw)))
	})
}

func TestInputFileIsKnownAfterAUnion(t *testing.T) {
	c := whorltest.Case{Files: map[string]string{"a": "1\n", "b": "2\n"}, Inputs: []string{"a", "other=b"}}
	expect(t, c, "a\nb", func(p *whorl.Plan) {
		both := whorl.Union(p, whorl.Lines(p), whorl.Lines(p, whorl.From("other")))
		whorl.Write(p, mapEach(p, both, func(t *whorl.Task, _ string) string { return t.InputFile() }))
	})
}

func TestAShuffledTimeKeepsItsZone(t *testing.T) {
	newYork, err := time.LoadLocation("America/New_York")
	if err != nil {
		t.Fatal(err)
	}
	expect(t, upTo(1), "2026-03-09 12:00:00 -0400 EDT", func(p *whorl.Plan) {
		whorl.Write(p, whorl.MapReduce(p, "later", whorl.Lines(p),
			func(_ *whorl.Task, line string, emit func(string, time.Time)) error {
				emit(line, time.Date(2026, time.March, 7, 12, 0, 0, 0, newYork))
				return nil
			},
			func(_ *whorl.Task, _ string, times iter.Seq[time.Time], emit func(string)) error {
				for noon := range times {
					emit(noon.AddDate(0, 0, 2).String())
				}
				return nil
			}))
	})
}
