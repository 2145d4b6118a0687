package whorl

import (
	"fmt"
	"path/filepath"
	"sync/atomic"

	"github.com/whorl-mr/whorl/internal/codec"
	"github.com/whorl-mr/whorl/internal/plan"
	"github.com/whorl-mr/whorl/internal/shuffle"
	"github.com/whorl-mr/whorl/runtime"
	"github.com/whorl-mr/whorl/runtime/ledger"
)

const (
	// streamMemory is what a task needs to sort or merge records at a fair speed.
	streamMemory = 12 << 20
	// Records go into table rows instead of blobs up to these sizes, for one task and for a whole stage.
	inlineTask, inlineStage = 16 << 10, 512 << 10
)

// stored is the records that one stage leaves for later ones.
type stored struct {
	plan.Stored
	name     string
	manifest Var[shuffle.Manifest]
}

func newStored(p *Plan, name string) *stored {
	manifest := newVar(p, "data:"+name, shuffle.Manifest{})
	return &stored{plan.Stored{Variable: manifest.rt.Name}, name, manifest}
}

// env returns what package shuffle needs of the attempt. Held is memory that the caller keeps for itself.
func (t *Task) env(held int64) *shuffle.Env {
	return &shuffle.Env{
		Ctx: t.rt.Ctx, Store: t.rt.Store, NewBlob: t.rt.NewBlob, TempDir: t.rt.TempDir,
		Memory:  max(t.rt.Memory-held, streamMemory),
		Inline:  min(inlineTask, inlineStage/max(t.rt.Count, 1)),
		Fetched: filepath.Join(t.rt.Scratch, "fetched"),
		Stored:  func(records, bytes int64) { t.rt.Measure(ledger.Volume{RecordsOut: records, BytesOut: bytes}) },
		Spilled: func(bytes int64) { t.rt.Measure(ledger.Volume{Spills: 1, SpilledBytes: bytes}) },
	}
}

func (s *stored) set(m *Merge, manifest shuffle.Manifest) error {
	if err := manifest.Shrink(m.env(0)); err != nil {
		return err
	}
	s.manifest.Set(m, manifest)
	m.merge.Keep(s.manifest.rt)
	return nil
}

func (s *stored) tasks(t *Task) (runtime.Tasks, error) {
	m := s.manifest.Get(t)
	return runtime.Tasks{
		N: m.Splits(), Size: m.Size, Memory: streamMemory,
		Cache:    fmt.Sprintf("%s/%s/%016x", t.rt.Spec.ID, s.manifest.rt.Name, t.rt.Sum(s.manifest.rt)),
		Describe: func(i int) string { return fmt.Sprintf("part %d of %s", i, s.name) },
	}, nil
}

// open gives use the records of the task's split.
func (s *stored) open(t *Task, use func(*shuffle.Reader) error) error {
	m := s.manifest.Get(t)
	r, err := m.Open(t.env(0), t.Index())
	if err != nil {
		return err
	}
	defer r.Close()
	defer func() { t.rt.Measure(ledger.Volume{RecordsIn: r.Records, BytesIn: r.Bytes}) }()
	r.Progress = t.Progress
	err = use(r)
	if r.Err() != nil {
		return r.Err() // if the records could not be read, that is probably why use failed
	}
	return err
}

// each passes the records of the task's split to f.
func (s *stored) each(t *Task, f func(key, value []byte) error) error {
	return s.open(t, func(r *shuffle.Reader) error {
		for key, value, ok := r.Next(); ok; key, value, ok = r.Next() {
			if err := f(key, value); err != nil {
				return err
			}
		}
		return nil
	})
}

// storedRecords returns the dataset that storeStep has stored. It has no flow yet.
func storedRecords[T any](p *Plan, name string, s *stored) Dataset[T] {
	c := codecFor[T](p, "the blocks of "+name)
	return source(s.tasks, func(t *Task, emit func(*T) error) error {
		blocks := c.BlockReader()
		return s.open(t, func(r *shuffle.Reader) error {
			for _, block, ok := r.Next(); ok; _, block, ok = r.Next() {
				records, err := blocks.Read(block)
				r.Records += int64(len(records) - 1) // it has counted the block as one
				for i := 0; i < len(records) && err == nil; i++ {
					err = emit(&records[i])
				}
				if err != nil {
					return err
				}
			}
			return nil
		})
	})
}

// written is the accumulator of a step that stores a dataset.
type written struct {
	Runs   []shuffle.Run
	Active int64
}

// storeStep makes the step that stores each split of in as it is. If active is
// not nil, then is told for how many records it was true.
func storeStep[T any](p *Plan, name string, in Dataset[T], s *stored, active func(T) bool, then func(*Merge, int64)) *runtime.Node {
	c := codecFor[T](p, "the records of "+name)
	write := func(t *Task) (written, error) {
		var records, actives int64
		env := t.env(0)
		measure := env.Stored
		env.Stored = func(_, bytes int64) { measure(records, bytes) }
		run, err := shuffle.WriteRun(env, func(w *shuffle.Writer) error {
			read := in.read
			if active != nil {
				read = func(t *Task, emit func(*T) error) error {
					return in.read(t, func(record *T) error {
						if active(*record) {
							actives++
						}
						return emit(record)
					})
				}
			}
			return writeBlocks(t, read, c, func(block []byte, count int) error {
				records += int64(count)
				return w.Add(nil, block)
			})
		})
		return written{[]shuffle.Run{run}, actives}, err
	}
	node := newStep(p, name, in.tasks, write,
		func(a, b written) written { return written{append(a.Runs, b.Runs...), a.Active + b.Active} },
		func(m *Merge, all written) error {
			if active != nil {
				then(m, all.Active)
			}
			return s.set(m, shuffle.Unsorted(all.Runs))
		})
	node.Step.WritesBlobs, node.Step.Stores = true, "records"
	s.Writers = append(s.Writers, node.Step.Name)
	return node
}

// writeBlocks passes the records of a split to use, in blocks that are valid during the call.
func writeBlocks[T any](t *Task, read readFunc[T], c *codec.Codec[T], use func(block []byte, records int) error) error {
	w := c.BlockWriter()
	err := read(t, func(record *T) error {
		if w.Add(record) {
			return use(w.Take())
		}
		return nil
	})
	if block, records := w.Take(); err == nil && records > 0 {
		return use(block, records)
	}
	return err
}

func concat[T any](a, b []T) []T { return append(a, b...) }

// exchange describes the map side of a shuffle.
type exchange struct {
	name   string
	layout shuffle.Layout
	// partitions gives their number, or 0 to leave that to --reducers and the input's size.
	partitions func(*Task) int
	// held is the memory that fill needs beside the sorter.
	held int64
	// fill adds the records of a split.
	fill func(t *Task, partitions int, to *shuffle.Sorter) error

	input tasksFunc
	size  atomic.Pointer[Pair[string, int64]] // of the latest input, by its Cache
}

// layoutFor completes the layout from the input and the options.
func (x *exchange) layoutFor(t *Task) (shuffle.Layout, error) {
	tasks, err := x.input(t)
	if err != nil {
		return x.layout, err
	}
	l := x.layout
	l.Runs = tasks.N
	if x.partitions != nil {
		l.Partitions = x.partitions(t)
	}
	if l.Partitions == 0 {
		l.Partitions = t.rt.Spec.Reducers
	}
	if l.Partitions < 0 || l.Partitions > shuffle.MaxPartitions {
		return l, Permanent(fmt.Errorf("%s cannot have %d reducers: use 1 to %d", x.name, l.Partitions, shuffle.MaxPartitions))
	}
	l.Fixed = l.Partitions > 0
	if !l.Fixed && tasks.Size != nil {
		l.Partitions = shuffle.PartitionsFor(x.inputSize(tasks))
	} else if !l.Fixed && l.Numbered {
		l.Partitions = min(tasks.N, 8)
	}
	return l, nil
}

func (x *exchange) inputSize(tasks runtime.Tasks) int64 {
	size := x.size.Load()
	if size == nil || size.Key != tasks.Cache {
		size = &Pair[string, int64]{Key: tasks.Cache}
		for i := range tasks.N {
			size.Value += tasks.Size(i)
		}
		x.size.Store(size)
	}
	return size.Value
}

func (x *exchange) tasks(t *Task) (runtime.Tasks, error) {
	tasks, err := x.input(t)
	tasks.Memory += x.held + streamMemory
	return tasks, err
}

func (x *exchange) run(t *Task) ([]shuffle.Run, error) {
	l, err := x.layoutFor(t)
	if err != nil {
		return nil, err
	}
	sorter := shuffle.NewSorter(t.env(x.held))
	defer sorter.Close()
	if err := x.fill(t, l.Partitions, sorter); err != nil {
		return nil, err
	}
	run, err := sorter.Finish(l)
	return []shuffle.Run{run}, err
}

func (x *exchange) early() *runtime.Early {
	return &runtime.Early{
		Tasks: func(t *runtime.Task) (int, error) {
			l, err := x.layoutFor(&Task{t})
			if t.Store.Local || !l.WorthFetching() {
				return 0, err
			}
			return l.Partitions, err
		},
		Fetch: func(rt *runtime.Task, committed []any) error {
			t := &Task{rt}
			l, err := x.layoutFor(t)
			if err != nil {
				return err
			}
			var runs []shuffle.Run
			for _, acc := range committed {
				runs = append(runs, as[[]shuffle.Run](acc)...)
			}
			return shuffle.Fetch(t.env(0), runs, l, t.Index())
		},
	}
}

// addShuffle adds the map stage of a shuffle, and the merging of its runs that may follow.
func addShuffle[T any](p *Plan, in Dataset[T], x *exchange) (*stored, *plan.Flow) {
	s := newStored(p, x.name)
	x.input = in.tasks
	maps := newStep(p, x.name, x.tasks, x.run, concat, func(m *Merge, runs []shuffle.Run) error {
		l, err := x.layoutFor(m.Task)
		if err != nil {
			return err
		}
		return s.set(m, shuffle.Partition(runs, l, true))
	})
	p.steps.AddReader(in.flow, maps)

	regrouped := func(m shuffle.Manifest) shuffle.Layout {
		l := x.layout
		l.Runs, l.Partitions, l.Fixed = m.Splits(), m.Partitions, true
		return l
	}
	regroup := newStep(p, x.name+"-merge", s.tasks, func(t *Task) ([]shuffle.Run, error) {
		m := s.manifest.Get(t)
		env := t.env(0)
		env.Stored = func(records, bytes int64) {
			t.rt.Measure(ledger.Volume{RecordsIn: records, RecordsOut: records, BytesIn: bytes, BytesOut: bytes})
		}
		run, err := m.Regroup(env, t.Index(), regrouped(m))
		return []shuffle.Run{run}, err
	}, concat, func(m *Merge, runs []shuffle.Run) error {
		return s.set(m, shuffle.Partition(runs, regrouped(s.manifest.Get(m.Task)), true))
	})
	maps.Step.WritesBlobs, regroup.Step.WritesBlobs, regroup.Step.Reduce = true, true, true
	s.Writers = []string{maps.Step.Name}
	maps.Step.Stores, regroup.Step.Stores, regroup.Step.Reads = "shuffle", "shuffle", s.Writers
	regroup.When = func(t *runtime.Task) (bool, error) { return s.manifest.Get(&Task{t}).Group > 0, nil }
	// Each round leaves a quarter of the runs at most.
	p.steps.Add(&runtime.Node{Times: 16, When: regroup.When, Body: []*runtime.Node{regroup}})

	f := p.steps.NewFlow()
	f.Stored, s.Shuffled, s.FetchEarly = &s.Stored, true, func() { maps.Step.Early = x.early() }
	return s, f
}
