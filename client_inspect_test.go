package whorl_test

import (
	"errors"
	"iter"
	"math"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/whorl-mr/whorl"
)

func connectTemp(t *testing.T) *whorl.Client {
	t.Helper()
	client, err := whorl.Connect(t.Context(), t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = client.Close() })
	return client
}

func fromText(id, text string) whorl.Submission {
	return whorl.Submission{ID: id, Inputs: []string{"-"}, Stdin: strings.NewReader(text)}
}

func TestAClientListsInspectsAndRemovesJobs(t *testing.T) {
	ctx, client := t.Context(), connectTemp(t)
	is := func(want, err error) {
		t.Helper()
		if !errors.Is(err, want) {
			t.Errorf("got %v, want %v", err, want)
		}
	}
	run := func(s whorl.Submission) error {
		_, err := client.Run(ctx, longWords, s, whorl.WorkerOptions{})
		return err
	}
	is(nil, run(fromText("good", "the quick\nbrown fox\n")))
	is(whorl.ErrFailed, run(fromText("bad", "poison\n")))
	is(whorl.ErrOtherJob, run(fromText("good", "other\n")))
	is(whorl.ErrUsage, run(whorl.Submission{Sample: 2}))
	waiting := fromText("waiting", "text\n")
	waiting.Output = filepath.Join(t.TempDir(), "out")
	_, err := client.Submit(ctx, longWords, waiting)
	is(nil, err)
	is(whorl.ErrNotEnded, client.Result(ctx, "waiting", new(int)))
	rival := fromText("rival", "more\n")
	rival.Output = waiting.Output
	is(whorl.ErrBusy, run(rival))
	rival = fromText("rival", "more\n")
	rival.Output = t.TempDir()
	is(nil, os.WriteFile(filepath.Join(rival.Output, "mine"), nil, 0o600))
	is(whorl.ErrOccupied, run(rival))

	jobs, err := client.Jobs(ctx)
	if err != nil || len(jobs) != 3 || jobs[0].Waiting == "" || jobs[1].State != "failed" || jobs[2].Cost.Total <= 0 {
		t.Fatalf("the jobs are %+v: %v", jobs, err)
	}
	report, err := client.Report(ctx, "good")
	if err != nil || report.Cost != jobs[2].Cost || report.Steps[2].RecordsIn != 2 || report.Steps[2].RecordsOut != 2 || report.Steps[2].BytesOut != 12 {
		t.Errorf("the report is %+v: %v", report, err)
	}
	if logs, err := client.Logs(ctx, "bad"); err != nil || len(logs) != 1 || !logs[0].Culprit || !strings.Contains(logs[0].Error, "found poison") {
		t.Errorf("the logs are %+v: %v", logs, err)
	}
	if removed, err := client.GC(ctx, whorl.GCOptions{}); err != nil || len(removed.Jobs) != 2 {
		t.Errorf("gc removed %+v: %v", removed, err)
	}
	_, err = client.Report(ctx, "good")
	is(whorl.ErrNoJob, err)
}

func TestRecordsAreCountedInEveryFormat(t *testing.T) {
	type row struct{ From, To int }
	ctx, client, dir := t.Context(), connectTemp(t), t.TempDir()
	convert := whorl.NewJob("convert", func(p *whorl.Plan, _ whorl.NoFlags) error {
		nothing := func(*whorl.Merge, int) error { return nil }
		whorl.Fold(p, "numbers", whorl.Numbers(p), func(*whorl.Task, *whorl.Matrix) (int, error) { return 0, nil }, func(a, _ int) int { return a }, nothing)
		whorl.FoldRecords(p, "edges", whorl.Edges(p), func(_ *whorl.Task, edges iter.Seq[whorl.Edge]) (n int, _ error) {
			for range edges {
				n++
			}
			return n, nil
		}, func(a, _ int) int { return a }, nothing)
		whorl.Write(p, whorl.CSV[row](p))
		return nil
	}).Version("1")
	s := fromText("", "from,to\n"+strings.Repeat("1,2\n", 1000))
	for _, name := range []string{"a.jsonl", "b.parquet", "c.csv"} {
		s.Output = filepath.Join(dir, name)
		id, err := client.Run(ctx, convert, s, whorl.WorkerOptions{})
		if err != nil {
			t.Fatal(err)
		}
		r, _ := client.Report(ctx, id)
		if numbers, edges, write := r.Steps[1], r.Steps[2], r.Steps[3]; numbers.RecordsIn != 1000 || edges.RecordsIn != 1000 ||
			write.RecordsIn != 1000 || write.BytesIn != r.InputBytes || write.RecordsOut != 1000 {
			t.Errorf("on the way to %s: %+v", name, r.Steps)
		}
		s = whorl.Submission{Inputs: []string{s.Output}}
	}
}

func TestEveryKindOfReducerNamesItsKey(t *testing.T) {
	type pair = whorl.Pair[int, string]
	for name, reduce := range map[string]func(*whorl.Plan, whorl.Dataset[pair]){
		"aggregate": func(p *whorl.Plan, in whorl.Dataset[pair]) {
			whorl.Write(p, whorl.Map(p, "check", whorl.Aggregate(p, "join", in,
				func(_ *whorl.Task, r pair, emit func(int, string)) error { emit(r.Key, r.Value); return nil },
				func(a, b string) string { return a + b }),
				func(*whorl.Task, pair, func(string)) error { return whorl.Permanent(os.ErrInvalid) }))
		},
		"join": func(p *whorl.Plan, in whorl.Dataset[pair]) {
			whorl.Write(p, whorl.Join(p, "join", in, in, func(*whorl.Task, int, iter.Seq[string], iter.Seq[string], func(string)) error {
				return whorl.Permanent(os.ErrInvalid)
			}))
		},
	} {
		job := whorl.NewJob(name, func(p *whorl.Plan, _ whorl.NoFlags) error {
			reduce(p, whorl.Generate(p, "pairs", func(_ *whorl.Task, emit func(pair)) error { emit(pair{42, "x"}); return nil }))
			return nil
		}).Version("1")
		if _, err := connectTemp(t).Run(t.Context(), job, whorl.Submission{}, whorl.WorkerOptions{}); err == nil || err.Error() != "key 42: invalid argument" {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func TestStatusFollowsALoopsConvergence(t *testing.T) {
	ctx, client := t.Context(), connectTemp(t)
	var halfway whorl.Status
	job := whorl.NewJob("shrink", func(p *whorl.Plan, _ whorl.NoFlags) error {
		p.Loop(1000, func() {
			whorl.Do(p, "shrink", func(t *whorl.Task) (change float64, err error) {
				if t.Round() == 4 {
					halfway, err = client.Status(ctx, t.JobID())
				}
				return math.Pow(10, -float64(t.Round())), err
			}, func(m *whorl.Merge, change float64) error {
				m.Converging(change, 1e-7)
				if m.Round() == 7 {
					m.Break()
				}
				return nil
			})
		})
		return nil
	}).Version("1")
	if _, err := client.Run(ctx, job, whorl.Submission{}, whorl.WorkerOptions{}); err != nil || halfway.Share != 0.5 || halfway.Left <= 0 {
		t.Errorf("after 4 of 8 iterations the status is %+v: %v", halfway, err)
	}
}

func TestOnlyAJobThatStopsAtItsBudgetIsOverBudget(t *testing.T) {
	ctx, client := t.Context(), connectTemp(t)
	spender := whorl.NewJob("spender", func(p *whorl.Plan, _ whorl.NoFlags) error {
		p.Loop(5000, func() {
			whorl.Do(p, "spend", func(*whorl.Task) (int, error) { return 0, nil }, func(*whorl.Merge, int) error { return nil })
		})
		return nil
	}).Version("1")
	_, err := client.Run(ctx, spender, whorl.Submission{ID: "dear", Budget: 1e-9}, whorl.WorkerOptions{})
	status, _ := client.Status(ctx, "dear")
	for _, err := range []error{err, status.Err, client.Wait(ctx, "dear"), client.Result(ctx, "dear", new(int))} {
		if !errors.Is(err, whorl.ErrOverBudget) || !errors.Is(err, whorl.ErrFailed) {
			t.Errorf("at its budget: %v", err)
		}
	}
	if _, err := client.Run(ctx, longWords, fromText("bad", "poison\n"), whorl.WorkerOptions{}); err == nil || errors.Is(err, whorl.ErrOverBudget) {
		t.Errorf("after bad input: %v", err)
	}
}
