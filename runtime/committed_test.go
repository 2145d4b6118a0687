package runtime

import (
	"encoding/json"
	"log/slog"
	"strings"
	"testing"
	"time"

	"github.com/whorl-mr/whorl/internal/span"
	"github.com/whorl-mr/whorl/internal/storage"
	"github.com/whorl-mr/whorl/internal/storage/memory"
	"github.com/whorl-mr/whorl/runtime/ledger"
)

func TestEachTaskCountsOnceHoweverOftenItIsCommitted(t *testing.T) {
	const tasks = 2000
	ctx, db := t.Context(), ledger.New(storage.Reliable(memory.New(memory.Options{}).Store()))
	step := &Step{
		Name: "read", Tasks: func(*Task) (Tasks, error) {
			return Tasks{N: tasks, Describe: func(int) string { return strings.Repeat("long/", 200) + "name" }}, nil
		},
		Run:     func(t *Task) (any, error) { t.Measure(ledger.Volume{RecordsIn: 10}); return nil, nil },
		Combine: func(a, _ any) any { return a }, Merge: func(*Merge, any) error { return nil },
		Append: func(buf []byte, _ any) []byte { return buf }, Decode: func([]byte) (any, error) { return nil, nil },
	}
	job := &ledger.Job{Nonce: "n", Position: ledger.Position{At: []ledger.Frame{{}}}, Shape: ledger.Shape{Step: "read", Tasks: tasks}}
	setLevels(job, 1000)
	s, err := (&Runner{Ledger: db, Spec: &ledger.Spec{}, Program: &Program{Body: []*Node{{Step: step}}}, Memory: 1 << 20}).Stage(ctx, job)
	if err != nil {
		t.Fatal(err)
	}
	newTask := func(i int) *Task { return s.NewTask(ctx, i, slog.New(slog.DiscardHandler)) }
	commit := func(lo, hi int) *Tally {
		forest := s.NewForest()
		for i := lo; i < hi; i++ {
			part, _, _ := s.Execute(newTask(i))
			part.stats = ledger.StatsOf(ledger.TaskTime{Task: i, Time: time.Duration(i+1) * time.Millisecond}, part.stats.Volume)
			_ = forest.Add(part)
		}
		parts, _ := forest.Take()
		tally, err := s.Commit(ctx, parts, ledger.Work{}, true)
		if err != nil {
			t.Fatal(err)
		}
		return tally
	}
	for _, run := range [][2]int{{0, 700}, {3, 9}, {650, 901}, {900, 901}, {899, 903}} {
		commit(run[0], run[1])
	}
	if open, err := ReadCommitted(ctx, db, job); err != nil || open.Done.Len() != 903 || open.Stats.RecordsIn != 9030 || open.Stats.Slowest.Task != 902 {
		t.Fatalf("the open stage is %+v: %v", open, err)
	}
	commit(800, tasks)
	tally, err := s.Survey(ctx, span.Of(0, tasks), true)
	if err != nil {
		t.Fatal(err)
	}
	merged, err := s.Merge(newTask(ledger.MergeTask), tally)
	if err != nil {
		t.Fatal(err)
	}
	stats := merged.Record.Stats
	text, _ := json.Marshal(stats)
	if stats.RecordsIn != 10*tasks || (stats.Median()-time.Second).Abs() > 50*time.Millisecond || stats.Quickest != time.Millisecond ||
		!strings.HasSuffix(stats.Slowest.Input, "name") || len(text) > 600 {
		t.Errorf("the median is %v in %d bytes: %s", stats.Median(), len(text), text)
	}
}
