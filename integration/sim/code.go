package sim

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/zeebo/xxh3"

	"github.com/whorl-mr/whorl"
	"github.com/whorl-mr/whorl/internal/submit"
	"github.com/whorl-mr/whorl/runtime"
	"github.com/whorl-mr/whorl/runtime/ledger"
)

// Jobs prepares jobs for Options.
func Jobs(jobs ...*whorl.Job) map[string]runtime.Definition {
	definitions := make([]*submit.Definition, len(jobs))
	for i, job := range jobs {
		definitions[i] = (*submit.Handle)(job).Definition()
	}
	codes, err := submit.Codes(definitions...)
	if err != nil {
		panic(err)
	}
	return codes
}

// ChangeSteps returns a job's code with each of its steps changed.
func ChangeSteps(code runtime.Definition, change func(*runtime.Step)) runtime.Definition {
	build := code.Build
	code.Build = func(spec *ledger.Spec) (*runtime.Program, error) {
		program, err := build(spec)
		if err != nil {
			return nil, err
		}
		changed := *program
		changed.Body = changeNodes(program.Body, change)
		return &changed, nil
	}
	return code
}

// changeNodes works on copies, since a test's workers may share one program.
func changeNodes(nodes []*runtime.Node, change func(*runtime.Step)) (copies []*runtime.Node) {
	for _, original := range nodes {
		node := *original
		node.Body = changeNodes(node.Body, change)
		if node.Step != nil {
			node.Step = new(*node.Step)
			change(node.Step)
		}
		copies = append(copies, &node)
	}
	return copies
}

// staggerTasks makes a step's tasks start at different instants.
func staggerTasks(step *runtime.Step) {
	run := step.Run
	step.Run = func(t *runtime.Task) (any, error) {
		Of(t.Ctx).stagger(t.Spec.ID, t.Index)
		return run(t)
	}
	if step.Loader == nil {
		return
	}
	load := step.Loader.Load
	step.Loader = new(*step.Loader)
	step.Loader.Load = func(t *runtime.Task) (any, error) {
		Of(t.Ctx).stagger(t.Index, t.Spec.ID)
		return load(t)
	}
}

// chargeForFolding makes a step take time to combine, encode and decode its accumulators.
func (p *Process) chargeForFolding(step *runtime.Step) {
	original := *step
	// Combine takes an accumulator to be as large as the last one that this worker encoded or decoded.
	var size atomic.Int64
	step.Append = func(buf []byte, acc any) []byte {
		longer := original.Append(buf, acc)
		size.Store(int64(len(longer) - len(buf)))
		p.foldData(longer[len(buf):])
		return longer
	}
	step.Decode = func(data []byte) (any, error) {
		size.Store(int64(len(data)))
		p.foldData(data)
		return original.Decode(data)
	}
	step.Combine = func(a, b any) any {
		if size.Load() == 0 {
			size.Store(int64(len(original.Append(nil, b))))
		}
		p.fold(size.Load())
		return original.Combine(a, b)
	}
}

// foldData is fold for an accumulator's stored form. It first waits under a microsecond
// that depends on the content, so that goroutines which start together take turns in one order.
func (p *Process) foldData(data []byte) {
	wait := 1 + xxh3.Hash(data[:min(len(data), 256)])%1000
	_ = p.fleet.Account.Sleep(context.Background(), time.Duration(wait)) // that context never ends
	p.fold(int64(len(data)))
}

// fold keeps one of the worker's cores busy with so many bytes.
func (p *Process) fold(bytes int64) {
	p.cores <- struct{}{}
	defer func() { <-p.cores }()
	seconds := float64(bytes) / p.fleet.opt.FoldBytesPerSecond / p.currentSpeed()
	_ = p.fleet.Account.Sleep(context.Background(), time.Duration(seconds*float64(time.Second))) // that context never ends
}
