package worker

import (
	"context"
	"log/slog"

	"github.com/whorl-mr/whorl/internal/async"
	"github.com/whorl-mr/whorl/internal/storage"
	"github.com/whorl-mr/whorl/runtime"
	"github.com/whorl-mr/whorl/runtime/fleet"
	"github.com/whorl-mr/whorl/worker/child"
)

// sampleEvery is how often a child reports its attempts' progress, and so shows that it lives.
const sampleEvery = fleet.BeatEvery / 4

func (x *executor) hello(scratch string) child.Hello {
	cfg := &x.cfg
	return child.Hello{Worker: cfg.ID, Storage: cfg.Storage, Scratch: scratch, Memory: cfg.Memory, Cache: cfg.Cache, Disk: cfg.Disk, Skew: x.db.Skew()}
}

// Serve carries out the actions that a parent sends, until the parent has gone. Cfg gives the store, jobs and launcher.
func Serve(ctx context.Context, parent *child.Parent, cfg Config) {
	h := parent.Hello
	cfg.ID, cfg.Storage, cfg.Scratch, cfg.Memory, cfg.Cache, cfg.Disk = h.Worker, h.Storage, h.Scratch, h.Memory, h.Cache, h.Disk
	cfg.Log = slog.Default()
	ctx, stop := context.WithCancelCause(ctx)
	x := newExecutor(cfg, h.Program)
	x.db.SetSkew(h.Skew)
	x.ctx, x.post = ctx, parent.Post
	x.group.Go(func() {
		for live := true; live; live = async.Sleep(ctx, sampleEvery) {
			x.post(x.sample())
		}
	})
	for action := range parent.Actions {
		if answer := x.execute(action); answer != nil {
			x.post(answer)
		}
	}
	stop(errFinished)
	x.wait()
}

// ServeChild is the main function of a process for which child.Is is true.
func ServeChild(jobs map[string]runtime.Definition, open func(ctx context.Context, name string) (*storage.Store, error)) error {
	parent, err := child.Accept()
	if err != nil {
		return err
	}
	LimitMemory(parent.Hello.Memory)
	store, err := open(context.Background(), parent.Hello.Storage)
	if err != nil {
		return err
	}
	defer store.Close()
	Serve(context.Background(), parent, Config{Store: store, Jobs: jobs, Launch: child.Exec})
	return nil
}
