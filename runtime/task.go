package runtime

import (
	"context"
	"fmt"
	"log/slog"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/zeebo/xxh3"

	"github.com/whorl-mr/whorl/internal/input"
	"github.com/whorl-mr/whorl/internal/storage"
	"github.com/whorl-mr/whorl/runtime/ledger"
)

// Task is what one attempt at a task, or at a merge, sees of its job.
type Task struct {
	Ctx   context.Context
	Spec  *ledger.Spec
	Store *storage.Store
	Log   *slog.Logger
	// Index is the task's number among Count, and -1 outside a task.
	Index, Count int
	// Round is the round of the innermost loop, from 0.
	Round int
	// Split is what the step's Loader made.
	Split any
	// Memory is how many bytes the attempt may hold beside Split. Results must not depend on it.
	Memory int64
	// Budget is the worker's whole memory, which no parsed split may exceed.
	Budget int64
	// Scratch is the worker's folder for this job.
	Scratch string

	*attempt
}

// View returns the same attempt under another number, for reading one part of a union.
func (t *Task) View(index, count int) *Task {
	view := *t
	view.Index, view.Count = index, count
	return &view
}

// attempt is the state that all views of a task share.
type attempt struct {
	// Input is the part of an input file that is being read, or that the split's parser read last.
	Input input.Place

	stage *Stage
	// index is the task's number in the stage, whatever a view calls it.
	index    int
	vars     map[string]ledger.Value
	progress *atomic.Uint64
	// parser names the user's parser that is running, if any.
	parser string
	// origin says how the split was made, and parsed holds the counters that report it.
	origin *origin
	parsed map[string]int64

	mu       sync.Mutex
	own      map[string]any        // a merge's private values
	reads    map[Dependency]uint64 // nil unless the task is a Loader's
	counters map[string]int64
	volume   ledger.Volume
	hints    *hints
	rand     *rand.Rand
	temp     string
	// takenHints holds what TakeHints has returned, by step.
	takenHints map[string]map[string]any
	// blobs holds the names that NewBlob has given out.
	blobs []string
}

// Add adds n to a counter. Only the attempt that wins is counted.
func (t *Task) Add(counter string, n int64) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.counters == nil {
		t.counters = map[string]int64{}
	}
	t.counters[counter] += n
}

// Measure adds to what the task has read and written. It takes a lock, so call it for whole batches of records.
func (t *Task) Measure(more ledger.Volume) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.volume.Add(more)
}

// Volume returns what has been measured.
func (t *Task) Volume() ledger.Volume {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.volume
}

// SetProgress reports the fraction of the task that is done.
func (t *Task) SetProgress(fraction float64) { t.progress.Store(math.Float64bits(fraction)) }

// Progress returns the last fraction reported, between 0 and 1.
func (t *Task) Progress() float64 {
	if p := math.Float64frombits(t.progress.Load()); p > 0 {
		return min(p, 1)
	}
	return 0
}

// Rand returns a generator seeded by the job's name, the step, its rounds and the task.
// A parser's is seeded by its name instead of the step, since any step may be the one that runs it.
func (t *Task) Rand() *rand.Rand {
	if t.rand == nil {
		at := slices.Clone(t.stage.Job.At)
		if t.stage.Step.Continues {
			at[len(at)-1].Node--
		}
		var place any = at
		if t.reads != nil {
			place = []string{t.parser}
		}
		seed := xxh3.HashString128(fmt.Sprint(t.Spec.Name, place, t.index))
		t.rand = rand.New(rand.NewPCG(seed.Hi, seed.Lo))
	}
	return t.rand
}

// StillCurrent reads the job row, and returns ErrStale unless this is still the job's stage.
func (t *Task) StillCurrent(ctx context.Context) error { return t.stage.StillCurrent(ctx) }

// NewBlob returns a name that no other attempt uses. The blob outlives its
// stage only while a variable that keeps blobs was set by that stage's merge.
func (t *Task) NewBlob() string {
	name := ledger.StageBlob(t.Spec.ID, t.stage.Job.Origin(), "t")
	t.mu.Lock()
	defer t.mu.Unlock()
	t.blobs = append(t.blobs, name)
	return name
}

// TempDir returns a local folder that is removed when the attempt ends.
func (t *Task) TempDir() (string, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.temp != "" {
		return t.temp, nil
	}
	dir, err := t.JobDir()
	if err == nil {
		t.temp, err = os.MkdirTemp(dir, "task-")
	}
	return t.temp, err
}

// JobDir returns a local folder that this worker's tasks share until the job ends.
func (t *Task) JobDir() (string, error) {
	return filepath.Clean(t.Scratch), os.MkdirAll(t.Scratch, 0o700)
}

// Close removes what the attempt left on local disk.
func (t *Task) Close() {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.temp != "" {
		_ = os.RemoveAll(t.temp) // the job's folder goes later in any case
	}
}
