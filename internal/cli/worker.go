package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math"
	"time"

	"github.com/whorl-mr/whorl/internal/metrics"
	"github.com/whorl-mr/whorl/internal/storage/connect"
	"github.com/whorl-mr/whorl/internal/submit"
	"github.com/whorl-mr/whorl/runtime/figures"
	"github.com/whorl-mr/whorl/worker"
	"github.com/whorl-mr/whorl/worker/child"
)

// resources holds the flags that bound any worker.
type resources struct {
	Memory  byteSize  `placeholder:"SIZE" help:"Memory for tasks and cached splits together. By default, three fifths of the machine's."`
	Cache   cacheSize `placeholder:"SIZE" help:"The part of --memory that keeps parsed splits. By default, two thirds."`
	Disk    cacheSize `placeholder:"SIZE" help:"Local disk for the parsed splits that memory cannot keep. By default, eight times --memory."`
	Scratch string    `placeholder:"FOLDER" help:"Where spills and the disk cache go. By default, the temporary directory."`
}

func (r *resources) check() error {
	if r.Memory > 0 && int64(r.Cache) > int64(r.Memory) {
		return errors.New("--cache is a part of --memory, and cannot be larger")
	}
	return nil
}

// apply completes the configuration of this process's only worker. Call remove when the worker has ended.
func (r *resources) apply(a *app, cfg *worker.Config) (remove func(), err error) {
	cfg.Memory, cfg.Cache, cfg.Disk = int64(r.Memory), int64(r.Cache), int64(r.Disk)
	cfg.Launch, cfg.Storage = child.Exec, a.Storage
	if cfg.Memory == 0 {
		cfg.Memory = max(worker.DefaultMemory(), cfg.Cache)
	}
	worker.LimitMemory(cfg.Memory)
	if cfg.Scratch, remove, err = worker.NewScratch(r.Scratch); err != nil {
		return nil, fmt.Errorf("%w; give --scratch a folder that can be written", err)
	}
	return remove, nil
}

type workerCommand struct {
	Slots *int `placeholder:"N" help:"Tasks to run at once. By default, one per core."`
	resources
	profileFlag
	IdleExit     duration `placeholder:"DURATION" help:"Exit after this long without a job."`
	Cost         float64  `placeholder:"PER_HOUR" help:"This machine's price per hour, for budgets and cost reports."`
	AllowShipped bool     `help:"Also run the commands and programs that come with jobs. Whoever can write to the store can then run code here."`

	Spot             bool   `help:"Hand back the tasks and exit when Azure announces this spot VM's eviction."`
	MetadataEndpoint string `placeholder:"URL" help:"Where --spot asks for that notice. By default, the VM's metadata service."`
	Metrics          string `placeholder:"HOST:PORT" help:"Serve this worker's /metrics and /healthz there, and to this machine its profiles at /debug/pprof/. By default it opens no port."`
}

func (*workerCommand) Help() string {
	return "Workers may start and stop at any time, before or after a job. Ctrl-C or SIGTERM lets running tasks " +
		"finish and hands the rest back; a second one stops at once.\n\n" + examples(
		"whorl worker --storage https://ACCOUNT.blob.core.windows.net",
		"whorl worker --slots 4 --memory 8GiB --idle-exit 10m")
}

func (c *workerCommand) Validate() error {
	switch {
	case c.Slots != nil && (*c.Slots < 1 || *c.Slots > submit.MaxSlots):
		return fmt.Errorf("--slots must be from 1 to %d", submit.MaxSlots)
	case c.Cost < 0 || math.IsNaN(c.Cost) || math.IsInf(c.Cost, 0):
		return errors.New("--cost must be a price, 0 or more")
	}
	return c.check()
}

func (c *workerCommand) Run(a *app) error {
	log := a.logger(slog.LevelInfo)
	slog.SetDefault(log)
	codes, err := submit.Codes(a.jobs...)
	if err != nil {
		return err
	}
	db, err := a.open(connect.Wait())
	if a.ctx.Err() != nil { // there is nothing to drain yet
		return nil
	} else if err != nil {
		return err
	}
	cfg := worker.Config{
		Store: db.Store, Jobs: codes, Slots: *cmp.Or(c.Slots, new(int)), Log: log,
		IdleExit: time.Duration(c.IdleExit), Cost: c.Cost, AllowShipped: c.AllowShipped,
	}
	remove, err := c.apply(a, &cfg)
	if err != nil {
		return err
	}
	defer remove()
	w := worker.New(cfg)
	log = log.With("worker", w.ID())
	if c.Metrics != "" {
		address, stop, err := metrics.ServeWorker(c.Metrics, w)
		if err != nil {
			return err
		}
		defer stop()
		log.Info("serving metrics", "address", address)
	}
	log.Info("started", "storage", db.Store.Name, "slots", w.Status().Slots, "memory", bytesText(cfg.Memory))

	a.drains.Store(true)
	if c.Spot {
		go w.WatchEviction(a.ctx, cmp.Or(c.MetadataEndpoint, worker.MetadataEndpoint))
	}
	defer context.AfterFunc(a.ctx, w.Drain)()
	if err := c.profiled(func() error { return w.Run(a.forced) }); err != nil {
		return err
	}
	log.Info("stopped", "tasks", w.Status().Completed)
	if a.JSON {
		return a.printJSON(figures.Worker{ID: w.ID(), Tasks: w.Status().Completed})
	}
	return nil
}
