package runtime

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"math"
	"runtime/pprof"
	"slices"
	"time"

	"github.com/whorl-mr/whorl/internal/rows"
	"github.com/whorl-mr/whorl/runtime/ledger"
)

const (
	// maxInlineVar and maxInlineVars bound the variables' bytes in the job row, each and together.
	maxInlineVar  = 48 << 10
	maxInlineVars = 128 << 10
	maxMetrics    = 32
	// MaxCounters is the most distinct counters in one job.
	MaxCounters = 1000
)

// Merged is a stage whose merge has run, and that is yet to be closed.
type Merged struct {
	// Next is the row to swap in, and Record the stage's history.
	Next   *ledger.Job
	Record ledger.Record

	tally *Tally
	merge *Merge
}

// Merge folds a covered stage and runs its merge on t.
func (s *Stage) Merge(t *Task, tally *Tally) (*Merged, error) {
	pprof.SetGoroutineLabels(s.labels)
	began, next := time.Now(), s.Job.Successor(time.Time{})
	if next.Vars == nil {
		next.Vars = map[string]ledger.Value{}
	}
	t.vars, t.own = next.Vars, map[string]any{}
	m := &Merge{Task: t, set: map[string]bool{}, metrics: map[string]float64{}}
	if err := s.merge(m, tally, next); err != nil {
		return nil, err
	}
	record := ledger.Record{
		Stage: s.Job.Stage, Step: s.Job.Step, Start: s.Job.Changed, Merge: time.Since(began),
		Tasks: s.Job.Tasks, Metrics: m.metrics, Work: tally.work(),
		Earlier: s.Job.Spent, Stats: m.stats,
	}
	if size := tally.largestNode(); size > ledger.MaxInline {
		next.ResultBytes = maps.Collect(maps.All(next.ResultBytes))
		next.ResultBytes[s.Job.Step] = size
	}
	if s.Job.Rounds > 0 {
		record.Iteration = s.Job.Iterations + 1
	}
	for _, w := range record.Work {
		next.Totals.Add(w.Totals)
	}
	next.Totals.Add(s.failedWork(t.Ctx, record.Work))
	return &Merged{Next: next, Record: record, tally: tally, merge: m}, nil
}

// failedWork returns what the stage's failed attempts used, which no commit holds. It asks the store only if some task ran again.
func (s *Stage) failedWork(ctx context.Context, work []ledger.Work) (used ledger.Totals) {
	isRepeat := func(span ledger.Span) bool { return span.Kind == ledger.Retry || span.Kind == ledger.Recovered }
	if !slices.ContainsFunc(work, func(w ledger.Work) bool { return slices.ContainsFunc(w.Spans, isRepeat) }) {
		return used
	}
	attempts, _ := s.Ledger.AttemptsAt(ctx, s.Job, 0, s.Job.Tasks) // the stage must close also without its figures
	for _, a := range attempts {
		used.Add(a.Used)
	}
	return used
}

// Close swaps the job row; ErrStale means that someone else changed it first.
// Workers is how many will share the next stage.
func (s *Stage) Close(ctx context.Context, m *Merged, workers int) error {
	next := m.Next
	if err := s.storeVars(ctx, m.merge.set, next); err != nil {
		return err
	}
	if next.State == ledger.Running {
		setLevels(next, workers)
	}
	next.Totals.Usage.Add(s.Meter.Take())
	next.Changed = s.Ledger.Now()
	next.AdvanceLoop(s.Job, m.merge.gap)
	m.Record.Wall = max(next.Changed.Sub(m.Record.Start), 0)
	if err := s.Ledger.AddRecord(ctx, next, m.Record); err != nil {
		return err
	}
	if err := s.Ledger.Swap(ctx, s.Job, next); err != nil {
		return err
	}
	s.discard(m.tally)
	s.Garbage.AddReplaced(s.Job, next)
	return nil
}

// merge runs the job's code for the end of the stage, and moves next to the following one.
func (s *Stage) merge(m *Merge, tally *Tally, next *ledger.Job) (err error) {
	defer Recover(&err)
	root, err := s.fold(m.Ctx, tally)
	if err != nil {
		return err
	}
	m.stats = root.stats
	m.stats.Slowest.Input = s.Brief(m.stats.Slowest.Task)
	counters, err := checkParses(root.counters, next)
	if err != nil {
		return err
	}
	if err := cmp.Or(s.Step.Merge(m, root.acc), context.Cause(m.Ctx)); err != nil {
		return err
	}
	next.Counters = addCounters(addCounters(next.Counters, counters), m.counters)
	if len(next.Counters) > MaxCounters {
		return Permanent(fmt.Errorf("the job has %d counters; the limit is %d", len(next.Counters), MaxCounters))
	}
	next.SetOverview(m.Overview)
	for _, note := range m.notes {
		next.AddNote(note)
	}
	maps.DeleteFunc(m.metrics, func(_ string, x float64) bool { return math.IsNaN(x) || math.IsInf(x, 0) })
	if len(m.metrics) > maxMetrics {
		return Permanent(fmt.Errorf("step %q reports %d figures; the limit is %d", s.Step.Name, len(m.metrics), maxMetrics))
	}
	if len(m.metrics) > 0 {
		next.Metrics = m.metrics
	}
	delete(next.Vars, ledger.RedoVar)
	for _, name := range s.Step.Drops {
		delete(next.Vars, name)
	}

	t := m.Task
	t.own, t.rand = nil, nil // conditions and task lists see what the next stage's tasks will
	at, iterations, err := s.Program.next(t, s.Job.At, m.Broke)
	if err != nil {
		return err
	}
	next.At, next.State, next.Layout = at, ledger.Running, s.Program.Layout
	next.Iterations += iterations
	if at == nil {
		next.State, next.Claims, next.Parses = ledger.Succeeded, nil, nil
		maps.DeleteFunc(next.Vars, func(name string, _ ledger.Value) bool { return name != ledger.ResultVar && name != ledger.FilesVar })
		return nil
	}
	next.Shape, err = s.shape(t, at)
	return err
}

func (s *Stage) shape(t *Task, at []ledger.Frame) (ledger.Shape, error) {
	nodes := s.Program.path(at)
	step := nodes[len(nodes)-1].Step
	t.Round = round(nodes, at)
	tasks, err := step.Tasks(t)
	if err != nil {
		return ledger.Shape{}, err
	}
	if tasks.N < 1 || tasks.N > MaxTasks {
		return ledger.Shape{}, Permanent(fmt.Errorf("step %q has %d tasks; it needs between 1 and %d (see --split-size)", step.Name, tasks.N, MaxTasks))
	}
	shape := ledger.Shape{Step: step.Name, Tasks: tasks.N, Reduce: step.Reduce, Memory: tasks.Memory}
	if step.Loader != nil {
		shape.Data = cmp.Or(tasks.Cache, rows.Token()) // splits that nothing identifies are never reused
	}
	if tasks.Size != nil {
		for i := range tasks.N {
			shape.Bytes += tasks.Size(i)
		}
	}
	for i, n := range nodes {
		if n.Counted {
			shape.Rounds, shape.Round = n.Times, at[i].Round
		}
	}
	return shape, nil
}

// storeVars moves the changed variables that are too large for the row to blobs.
func (s *Stage) storeVars(ctx context.Context, set map[string]bool, next *ledger.Job) error {
	inline := 0
	for name, v := range next.Vars {
		if !set[name] {
			inline += len(v.Data)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(set)) {
		v, ok := next.Vars[name]
		if !ok {
			continue
		}
		if v.Size <= maxInlineVar && inline+v.Size <= maxInlineVars {
			inline += v.Size
			continue
		}
		s.values.entry(name, v) // so that this worker's tasks need not fetch it
		lasting := name == ledger.ResultVar || name == ledger.FilesVar
		if err := v.Store(ctx, s.Ledger.Store, ledger.StageBlob(next.ID, s.Job.Origin(), "v"), lasting); err != nil {
			return err
		}
		next.Vars[name] = v
	}
	return nil
}

// NeedsMark reports whether the stage leaves blobs for which it can be run again.
func (s *Stage) NeedsMark(m *Merged) bool {
	wroteNone := s.Step.WritesBlobs && m.merge.results == nil && m.merge.blobs == nil
	return !s.Step.ConsumesMail && !wroteNone && m.Next.Keeps()[s.Job.Origin()]
}

// Mark records, once the stage has closed, how to run it again if one of the blobs that it leaves is lost.
// If the closer dies before it has done so, a lost blob sends the job back to its beginning instead.
func (s *Stage) Mark(ctx context.Context, m *Merged) error {
	return s.Ledger.Mark(ctx, s.Job, m.merge.results)
}
