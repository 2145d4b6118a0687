package whorltest

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
	"sync"
	"time"

	"github.com/whorl-mr/whorl/internal/codec"
	"github.com/whorl-mr/whorl/runtime"
	"github.com/whorl-mr/whorl/runtime/fleet"
)

// These are virtual time.
const (
	// taskTime is about how long an attempt waits before it runs, so that no worker gets through a step alone.
	taskTime = 100 * time.Millisecond
	// straggleTime is long enough for an idle worker to start a copy.
	straggleTime = 4 * fleet.Lease
)

// roughRounds is how many rounds of a loop are disturbed; later ones would show nothing new.
const roughRounds = 3

var errInjected = errors.New("whorltest failed this attempt on purpose")

// inspector stands between the engine and a job's steps, to disturb and to check them.
type inspector struct {
	schedule
	// fail ends the run with a fault of the job.
	fail context.CancelCauseFunc

	mu   sync.Mutex
	rand *rand.Rand
	// done holds the disturbances that have happened.
	done map[string]bool
	// splits holds the splits that a cache may keep, as they were parsed.
	splits []parsed
}

type parsed struct {
	step  string
	index int
	value any
	sum   uint64
}

func newInspector(s schedule, fail context.CancelCauseFunc) *inspector {
	return &inspector{schedule: s, fail: fail, rand: rand.New(rand.NewPCG(1, 2)), done: map[string]bool{}}
}

// wrap puts the inspector around one worker's steps. Lose ends that worker.
func (in *inspector) wrap(nodes []*runtime.Node, lose func()) {
	for _, node := range nodes {
		in.wrap(node.Body, lose)
		if node.Step == nil {
			continue
		}
		step := *node.Step
		run, merge := step.Run, step.Merge
		step.Run = func(t *runtime.Task) (any, error) { return in.runTask(step.Name, t, run, lose) }
		step.Merge = func(m *runtime.Merge, acc any) error {
			if err := merge(m, acc); err != nil {
				return err
			}
			in.checkVars(m.Task, "the combining function or merge of step %q", step.Name)
			if in.once(m.Task, "merge", step.Name, m.Round) {
				return errInjected
			}
			return nil
		}
		if step.Loader != nil && !in.spills {
			loader := *step.Loader
			if in.uncached {
				loader.Load = in.parsingTwice(step.Name, loader.Load)
			} else {
				loader.Load = in.recording(step.Name, loader.Load)
			}
			step.Loader = &loader
		}
		node.Step = &step
	}
}

func (in *inspector) runTask(step string, t *runtime.Task, run func(*runtime.Task) (any, error), lose func()) (any, error) {
	in.delay(step, t)
	before := codec.Checksum(t.Split)
	acc, err := run(t)
	if codec.Checksum(t.Split) != before {
		in.fail(fmt.Errorf("task %d of step %q changed its split, which is cached for later tasks: change a copy", t.Index, step))
	}
	in.checkVars(t, "task %d of step %q", t.Index, step)
	switch {
	case err != nil:
	case t.Index == 1 && t.Count > 2 && in.once(t, "loss"):
		lose()
	case (t.Index+t.Round)%2 == 0 && in.once(t, "retry", step, t.Round, t.Index):
		err = errInjected
	}
	return acc, err
}

// delay gives an attempt a length in virtual time, and makes the last task a straggler.
func (in *inspector) delay(step string, t *runtime.Task) {
	if in.workers == 1 || t.Count == 1 || t.Round >= roughRounds {
		return
	}
	in.mu.Lock()
	d := taskTime/2 + time.Duration(in.rand.Int64N(int64(taskTime)))
	in.mu.Unlock()
	if t.Index == t.Count-1 && in.once(t, "straggler", step, t.Round) {
		d = straggleTime
	}
	// A straggler whose copy has finished first still runs, as code that ignores its context would.
	select {
	case <-time.After(d):
	case <-t.Ctx.Done():
	}
}

// once reports whether a disturbance is due, which it is the first time that it is asked for.
func (in *inspector) once(t *runtime.Task, what ...any) bool {
	if !in.rough || t.Round >= roughRounds {
		return false
	}
	key := fmt.Sprintln(what...)
	in.mu.Lock()
	defer in.mu.Unlock()
	due := !in.done[key]
	in.done[key] = true
	return due
}

func (in *inspector) checkVars(t *runtime.Task, who string, args ...any) {
	if name := t.ChangedVar(); name != "" {
		in.fail(fmt.Errorf("%s changed the variable %q, which tasks share: change a copy, and Set it in a merge",
			fmt.Sprintf(who, args...), strings.TrimPrefix(name, "var:")))
	}
}

// parsingTwice fails the run if a second parse of a split gives another value.
func (in *inspector) parsingTwice(step string, load func(*runtime.Task) (any, error)) func(*runtime.Task) (any, error) {
	return func(t *runtime.Task) (any, error) {
		again := t.ForLoader()
		defer again.Close()
		first, err := load(again)
		if err != nil {
			return nil, err
		}
		split, err := load(t)
		if err == nil && t.Ctx.Err() == nil && codec.Checksum(split) != codec.Checksum(first) {
			in.fail(fmt.Errorf("parsing split %d of step %q gave two different values: "+
				"a parser must depend only on its input, the variables and Task.Rand", t.Index, step))
		}
		return split, err
	}
}

// recording remembers each split as it was parsed, for checkSplits.
func (in *inspector) recording(step string, load func(*runtime.Task) (any, error)) func(*runtime.Task) (any, error) {
	return func(t *runtime.Task) (any, error) {
		split, err := load(t)
		if err == nil {
			record := parsed{step, t.Index, split, codec.Checksum(split)}
			in.mu.Lock()
			defer in.mu.Unlock()
			in.splits = append(in.splits, record)
		}
		return split, err
	}
}

// checkSplits finds, once the workers have ended, a split that was changed outside its own task.
func (in *inspector) checkSplits() error {
	for _, split := range in.splits {
		if codec.Checksum(split.value) != split.sum {
			return fmt.Errorf("split %d of step %q changed after it was parsed: "+
				"an accumulator, or the parser's next split, may share memory with it", split.index, split.step)
		}
	}
	return nil
}
