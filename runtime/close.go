package runtime

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/whorl-mr/whorl/cache"
	"github.com/whorl-mr/whorl/internal/rows"
	"github.com/whorl-mr/whorl/internal/span"
	"github.com/whorl-mr/whorl/runtime/ledger"
)

const (
	// maxInlineVar and maxInlineVars bound the variables' bytes in the job row, each and together.
	maxInlineVar  = 48 << 10
	maxInlineVars = 128 << 10
	maxMetrics    = 32
	// MaxCounters is the most distinct counters in one job.
	MaxCounters = 1000
	// maxClaims is the most cached datasets on which a job keeps claims.
	maxClaims = 4
	// varCopies: a worker holds a variable stored and decoded, and in a merge its Successor both ways too.
	varCopies = 4
	// smallVarMemory is what those copies may take under any budget that holds the variables once.
	smallVarMemory = 32 << 20
)

// Merged is a stage whose merge has run, and that is yet to be closed.
type Merged struct {
	// Next is the row to swap in, and Record the stage's history.
	Next   *ledger.Job
	Record ledger.Record

	tally *Tally
	set   map[string]bool
}

// Merge folds a covered stage and runs its merge on t.
func (s *Stage) Merge(t *Task, tally *Tally) (*Merged, error) {
	began, next := time.Now(), s.Job.Successor(time.Time{})
	if next.Vars == nil {
		next.Vars = map[string]ledger.Value{}
	}
	t.vars, t.own = next.Vars, map[string]any{}
	m := &Merge{Task: t, set: map[string]bool{}, metrics: map[string]float64{}}
	if err := Protect(func() error { return s.merge(m, tally, next) }); err != nil {
		return nil, err
	}
	record := ledger.Record{
		Stage: s.Job.Stage, Step: s.Job.Step, Start: s.Job.Changed, Merge: time.Since(began),
		Tasks: s.Job.Tasks, Bytes: s.Job.Bytes, Reduce: s.Job.Reduce, Metrics: m.metrics, Work: tally.work(),
	}
	if s.Job.Rounds > 0 {
		record.Iteration = s.Job.Iterations + 1
	}
	for _, w := range record.Work {
		next.Totals.Add(w.Totals)
	}
	return &Merged{Next: next, Record: record, tally: tally, set: m.set}, nil
}

// Close swaps the job row; ErrStale means that someone else changed it first.
// Members, sorted by id, may be given tasks of the next stage, and closer gets
// it if it has only one. Call Follow afterwards.
func (s *Stage) Close(ctx context.Context, m *Merged, closer string, members []cache.Member) error {
	next := m.Next
	if err := s.storeVars(ctx, m.set, next); err != nil {
		return err
	}
	if next.State == ledger.Running {
		if err := s.assign(ctx, next, m.Record.Work, closer, members); err != nil {
			return err
		}
	}
	next.Totals.Usage.Add(s.Meter.Take())
	next.Changed = s.Ledger.Now()
	m.Record.Wall = max(next.Changed.Sub(m.Record.Start), 0)
	if err := s.Ledger.Remember(ctx, next, m.Record); err != nil {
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
func (s *Stage) merge(m *Merge, tally *Tally, next *ledger.Job) error {
	root, err := s.fold(m.Ctx, tally)
	if err != nil {
		return err
	}
	if err := cmp.Or(s.Step.Merge(m, root.acc), context.Cause(m.Ctx)); err != nil {
		return err
	}
	next.Counters = addCounters(addCounters(next.Counters, root.counters), m.counters)
	if len(next.Counters) > MaxCounters {
		return Permanent(fmt.Errorf("the job has %d counters; the limit is %d", len(next.Counters), MaxCounters))
	}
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
	for _, name := range s.Step.Drops {
		delete(next.Vars, name)
	}

	t := m.Task
	t.own, t.rand = nil, nil // conditions and task lists see what the next stage's tasks will
	at, iterations, err := s.Program.next(t, s.Job.At, m.Broke)
	if err != nil {
		return err
	}
	next.At, next.State = at, ledger.Running
	next.Iterations += iterations
	if at == nil {
		next.State, next.Claims = ledger.Succeeded, nil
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
	shape := ledger.Shape{Step: step.Name, Tasks: tasks.N, Reduce: step.Reduce}
	if step.Loader != nil {
		shape.Data = cmp.Or(tasks.Cache, rows.Token()) // splits that nothing identifies are never reused
	}
	if tasks.Size != nil {
		for i := range tasks.N {
			shape.Bytes += tasks.Size(i)
		}
	}
	for _, n := range nodes {
		if n.Counted {
			shape.Rounds = n.Times
		}
	}
	return shape, nil
}

// VarMemory returns about how much of a worker's memory the job's variables take.
func VarMemory(j *ledger.Job) (total int64) {
	for _, v := range j.Vars {
		total += varCopies * int64(v.Size)
	}
	return total
}

// storeVars moves the changed variables that are too large for the row to blobs.
func (s *Stage) storeVars(ctx context.Context, set map[string]bool, next *ledger.Job) error {
	inline := 0
	for name, v := range next.Vars {
		if !set[name] {
			inline += len(v.Data)
		}
	}
	if need := VarMemory(next); need > s.Memory && (need > varCopies*s.Memory || need > smallVarMemory) {
		return fmt.Errorf("the job's variables need %s with their working copies, and the worker's memory is %s: raise --memory",
			humanize.IBytes(uint64(need)), humanize.IBytes(uint64(s.Memory)))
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
		s.values.offer(name, v)
		lasting := name == ledger.ResultVar || name == ledger.FilesVar
		if err := v.Store(ctx, s.Ledger.Store, ledger.StageBlob(next.ID, s.Job.Stage, "v"), lasting); err != nil {
			return err
		}
		next.Vars[name] = v
	}
	return nil
}

// assign decides which tasks of the next stage skip the queue.
func (s *Stage) assign(ctx context.Context, next *ledger.Job, work []ledger.Work, closer string, members []cache.Member) error {
	table := s.Ledger.CacheTable()
	if claims, ok := next.Claims[s.Job.Data]; ok {
		samples := make(map[string]cache.Sample, len(work))
		for _, w := range work {
			samples[w.Worker] = cache.Sample{Tasks: w.Tasks, Seconds: w.Compute.Seconds(), Misses: w.Misses + w.DiskHits}
		}
		next.Claims[s.Job.Data] = claims.Measured(samples)
	}
	next.Levels = levelsFor(next.Tasks, max(len(members), int(next.Bytes/bytesPerShare)))
	groups := 0
	for _, size := range next.Levels {
		groups += (next.Tasks + size - 1) / size
	}
	next.Groups = max(next.Groups, groups)

	switch {
	case next.Data != "":
		claims, err := next.Claims[next.Data].Renewed(next.Tasks, members, func() (map[string]cache.Holding, error) {
			return table.Holders(ctx, next.Data)
		})
		if err != nil {
			return err
		}
		if _, known := next.Claims[next.Data]; next.Claims == nil || !known && len(next.Claims) >= maxClaims {
			next.Claims = map[string]cache.Claims{} // the cache table restores any that are still wanted
		}
		next.Claims[next.Data] = claims
	case s.Step.Early != nil && next.Reduce && len(members) > 1 && !s.Ledger.Store.Local:
		fetched, err := table.Holders(ctx, s.Job.EarlyData())
		if err != nil {
			return err
		}
		free := span.Of(0, next.Tasks)
		next.Direct = map[string]span.Set{}
		for _, m := range members {
			if take := free.Intersect(fetched[m.ID].Disk); !take.Empty() {
				next.Direct[m.ID], free = take, free.Minus(take)
			}
		}
	}
	mine := slices.ContainsFunc(members, func(m cache.Member) bool { return m.ID == closer })
	if next.Tasks == 1 && mine && len(next.Owners()) == 0 {
		next.Direct = map[string]span.Set{closer: span.One(0)}
	}
	return nil
}

// Follow does what comes after a swap and may be lost with the closer: it
// enqueues the next stage's unclaimed tasks, as up to lanes messages.
func (s *Stage) Follow(ctx context.Context, next *ledger.Job, lanes int) error {
	if next.State != ledger.Running {
		return nil
	}
	if err := s.Ledger.Enqueue(ctx, next, lanes); err != nil || !next.Keeps()[s.Job.Stage] {
		return err
	}
	return s.Ledger.Mark(ctx, s.Job)
}
