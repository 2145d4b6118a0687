package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"sync/atomic"

	"github.com/whorl-mr/whorl/internal/input"
	"github.com/whorl-mr/whorl/internal/storage"
	"github.com/whorl-mr/whorl/internal/storage/connect"
	"github.com/whorl-mr/whorl/internal/transfer"
)

type listCommand struct {
	Where string `arg:"" help:"A file, folder or glob: local, az://container/prefix, s3://bucket/prefix, or an https:// or abfss:// address."`
}

func (*listCommand) Help() string {
	return "It lists every file below a folder, with its size in bytes. Unlike a job, it includes the names that start with _ or a dot.\n\n" +
		examples("whorl ls s3://data/events", "whorl ls 'az://results/*/part-*' --json")
}

type listedFile struct {
	Name  string `json:"name"`
	Bytes int64  `json:"bytes"`
}

func (c *listCommand) Run(a *app) error {
	store, err := a.storeFor(c.Where)
	if err != nil {
		return err
	}
	files, err := input.FindAll(a.ctx, store, c.Where)
	if err != nil {
		return err
	}
	t, listed := newTable("BYTES", "NAME"), make([]listedFile, len(files))
	for i, f := range files {
		listed[i] = listedFile{f.Name, f.Size}
		t.row(strconv.FormatInt(f.Size, 10), f.Name)
	}
	return a.show(map[string]any{"files": listed}, t)
}

type copyCommand struct {
	From      string `arg:"" help:"A file, folder or glob: local, az://container/prefix, s3://bucket/prefix, or an https:// or abfss:// address."`
	To        string `arg:"" help:"A local path, az://container/prefix or s3://bucket/prefix."`
	Overwrite bool   `help:"Replace files that are there already."`
}

func (*copyCommand) Help() string {
	return "A folder's content goes into TO. One file becomes TO, or goes into it if that is a folder or ends with a slash. " +
		"Each file appears whole or not at all, and _SUCCESS last.\n\n" +
		examples("whorl cp points.csv s3://data/", "whorl cp az://results/clusters ./clusters")
}

func (c *copyCommand) Run(a *app) error {
	store, err := a.storeFor(c.From, c.To)
	if err != nil {
		return err
	}
	plan, err := transfer.NewPlan(a.ctx, store, c.From, c.To, c.Overwrite)
	if err != nil {
		return err
	}
	var copied atomic.Int64
	err = plan.Run(a.ctx, func(f input.File) {
		a.console.status(fmt.Sprintf("copied %s of %s", bytesText(copied.Add(f.Size)), bytesText(plan.Bytes)))
	})
	a.console.status("")
	switch {
	case errors.Is(err, context.Canceled):
		return errInterrupted
	case err != nil:
		return err
	case a.JSON:
		return a.printJSON(map[string]any{"files": plan.Files(), "bytes": plan.Bytes})
	}
	a.console.sayf("copied %s, %s", count(plan.Files(), "file"), bytesText(plan.Bytes))
	return nil
}

// storeFor opens the storage if one of the places is among its own blobs. Otherwise it returns nil.
func (a *app) storeFor(places ...string) (*storage.Store, error) {
	isOwn := func(place string) bool {
		address, err := connect.ParseAddress(place)
		return err == nil && connect.IsAddress(place) && address.Account == connect.Own
	}
	if !slices.ContainsFunc(places, isOwn) {
		return nil, nil
	}
	_, err := a.open()
	return a.store, err
}
