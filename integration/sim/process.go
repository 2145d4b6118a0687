package sim

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	goruntime "runtime"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/zeebo/xxh3"

	"github.com/whorl-mr/whorl/internal/storage"
	"github.com/whorl-mr/whorl/internal/storage/memory"
	"github.com/whorl-mr/whorl/worker"
	"github.com/whorl-mr/whorl/worker/child"
)

// Process is a worker, a worker's child, or a submitter.
type Process struct {
	ID     string
	Store  *storage.Store
	Worker *worker.Worker

	fleet  *Fleet
	parent *Process
	ctx    context.Context
	kill   context.CancelCauseFunc
	done   chan struct{}
	err    error
	speed  atomic.Uint64
	calls  atomic.Int64
	works  atomic.Int64
	// working counts the calls of Work that have not returned, and hindered the times that a freeze or a low speed took effect.
	working, hindered atomic.Int64
	// cores has a place for each of a worker's slots, to be held while folding.
	cores chan struct{}

	mu     sync.Mutex
	thawAt time.Time
}

type processKey struct{}

var errKilled = errors.New("killed")

// Process returns a new process that runs nothing: a submitter, say.
func (f *Fleet) Process() *Process {
	f.mu.Lock()
	defer f.mu.Unlock()
	p := f.newProcess(f.Ctx, fmt.Sprintf("w%04d", len(f.processes)))
	f.processes = append(f.processes, p)
	return p
}

func (f *Fleet) newProcess(ctx context.Context, id string) *Process {
	p := &Process{ID: id, fleet: f, done: make(chan struct{})}
	p.ctx, p.kill = context.WithCancelCause(context.WithValue(ctx, processKey{}, p))
	p.Store = storage.Reliable(f.Account.Store(p.hook))
	p.SetSpeed(1)
	return p
}

// Of returns the process in which a task runs.
func Of(ctx context.Context) *Process {
	p, _ := ctx.Value(processKey{}).(*Process)
	return p
}

// Ctx ends when the process does.
func (p *Process) Ctx() context.Context { return p.ctx }

// Calls returns the number of storage calls that the process has made.
func (p *Process) Calls() int64 { return p.calls.Load() }

// Started returns how often the process has called Work.
func (p *Process) Started() int { return int(p.works.Load()) }

// Working reports whether one of the process's tasks is in Work.
func (p *Process) Working() bool { return p.working.Load() > 0 }

// Hindered returns how often Freeze or SetSpeed has held up one of the process's calls or tasks.
func (p *Process) Hindered() int64 { return p.hindered.Load() }

// Kill ends the process at once: no later call of it takes effect.
func (p *Process) Kill() { p.kill(errKilled) }

// Freeze stops the process's requests and work for a while, as a paused VM would.
func (p *Process) Freeze(d time.Duration) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.thawAt = time.Now().Add(d)
}

// SetSpeed scales the time that Work takes: 0.1 is ten times slower.
func (p *Process) SetSpeed(speed float64) { p.speed.Store(math.Float64bits(speed)) }

func (p *Process) currentSpeed() float64 { return math.Float64frombits(p.machine().speed.Load()) }

// Done is closed when the worker has ended.
func (p *Process) Done() <-chan struct{} { return p.done }

// Err waits for the worker to end and returns what its Run did.
func (p *Process) Err() error {
	<-p.done
	return p.err
}

// machine returns the process whose machine this one runs on.
func (p *Process) machine() *Process {
	if p.parent != nil {
		return p.parent
	}
	return p
}

// awake waits out a freeze, and fails if the process is dead.
func (p *Process) awake() error {
	m := p.machine()
	for p.ctx.Err() == nil {
		m.mu.Lock()
		frozen := time.Until(m.thawAt)
		m.mu.Unlock()
		if frozen <= 0 {
			return nil
		}
		m.hindered.Add(1)
		_ = p.fleet.Account.Sleep(p.ctx, frozen) // the loop checks the context
	}
	return errKilled
}

// stagger waits a few microseconds that depend on what comes next, since things
// that happen at one instant would do so in the order that Go's scheduler chose.
func (p *Process) stagger(what ...any) {
	wait := 1 + xxh3.HashStringSeed(fmt.Sprint(p.ID, what), p.fleet.opt.Seed)%(1<<16)
	_ = p.fleet.Account.Sleep(context.Background(), time.Duration(wait)) // that context never ends
}

func (p *Process) hook(_ context.Context, call memory.Call, do func() error) error {
	f, made := p.fleet, time.Now()
	if err := p.awake(); err != nil {
		return err
	}
	if time.Since(made) > 0 { // a request and its copies thaw at one instant, and differ only in when they were made
		p.stagger(made.UnixNano(), call.Op, call.Name)
	}
	key := call.Key
	if call.Kind == memory.Table {
		key = key[:max(strings.LastIndex(key, "-"), 0)] // a token just drawn may depend on that order
	}
	p.stagger(call.Op, call.Name, key)
	p.calls.Add(1)
	if f.calls.Add(1) > f.opt.MaxCalls {
		f.fail(fmt.Errorf("no end after %d storage calls", f.opt.MaxCalls))
	}
	var err error
	if f.opt.Hook != nil {
		err = f.opt.Hook(p, call, do)
	} else {
		err = do()
	}
	if os.Getenv("WHORL_SIM_LOG") == "calls" {
		fmt.Println(time.Now().Format("04:05.0000"), p.ID, call.Kind, call.Op, call.Name, call.Key, err)
	}
	if call.Write && call.Key == "job" {
		f.mu.Lock()
		close(f.swapped)
		f.swapped = make(chan struct{})
		f.mu.Unlock()
	}
	if dead := p.awake(); dead != nil {
		return dead
	}
	return err
}

// launcher stands in for child.Exec.
func (p *Process) launcher(cfg worker.Config) child.Launcher {
	return func(ctx context.Context, c child.Command) error {
		process := p.fleet.newProcess(ctx, p.ID+"-child")
		process.parent = p.machine()
		defer process.Kill()
		parent, err := child.Connect(c.Stdin, stdout{process, c.Stdout})
		if err != nil {
			return err
		}
		p.fleet.Go(func() {
			worker.Serve(process.ctx, parent, worker.Config{Store: process.Store, Jobs: cfg.Jobs, Launch: process.launcher(cfg)})
		})
		<-process.ctx.Done()
		return errors.New("exit status 1")
	}
}

// stdout is a child's standard output, which ends with the child.
type stdout struct {
	*Process
	io.Writer
}

func (o stdout) Write(data []byte) (int, error) {
	if o.ctx.Err() != nil {
		return 0, errKilled
	}
	return o.Writer.Write(data)
}

// Work takes the virtual time that d's worth of computing takes on the task's
// machine, and reports its progress if progress is not nil.
func Work(ctx context.Context, d time.Duration, progress func(float64)) error {
	p := Of(ctx)
	p.works.Add(1)
	p.working.Add(1)
	defer p.working.Add(-1)
	steps := 1 + min(int(d/(250*time.Millisecond)), 40)
	for i := range steps {
		speed := p.currentSpeed()
		if speed < 1 {
			p.machine().hindered.Add(1)
		}
		if err := p.fleet.Account.Sleep(ctx, time.Duration(float64(d)/float64(steps)/speed)); err != nil {
			return err
		}
		if err := p.awake(); err != nil {
			return err
		}
		if progress != nil {
			progress(float64(i+1) / float64(steps))
		}
	}
	return nil
}

// Exit stands in for os.Exit in a task.
func Exit(ctx context.Context) {
	Of(ctx).Kill()
	goruntime.Goexit()
}
