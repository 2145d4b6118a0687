package main

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/whorl-mr/whorl/internal/storage"
	"github.com/whorl-mr/whorl/internal/storage/connect"
	"github.com/whorl-mr/whorl/internal/testenv"
	"github.com/whorl-mr/whorl/runtime/fleet"
	"github.com/whorl-mr/whorl/runtime/ledger"
)

const (
	container = "bench/"
	fleetSize = 2
	// patience bounds a run, so that a hang fails its row.
	patience = 5 * time.Minute
)

// site holds a trial's folder and stores. Its Azurite starts when first needed.
type site struct {
	*lab
	dir      string
	server   *testenv.AzuriteServer
	store    *storage.Store
	uploaded map[string]bool
	servers  servers
	outputs  int
}

func newSite(l *lab) (*site, error) {
	dir, err := os.MkdirTemp(l.work, "site")
	return &site{lab: l, dir: dir, uploaded: map[string]bool{}}, err
}

func (s *site) close() {
	if s.store != nil {
		_ = s.store.Close()
	}
	if s.server != nil {
		s.server.Stop()
	}
	s.servers.stop()
	_ = os.RemoveAll(s.dir)
}

// embedded returns the folder of a store that exists, as a user's does after the first command.
func (s *site) embedded(name string) (string, error) {
	dir := filepath.Join(s.dir, name)
	if _, err := os.Stat(dir); err == nil {
		return dir, nil
	}
	// The store is made by the commit that is measured, which may not open a later one's.
	program := s.program("cmd/whorl")
	if err := s.need(program); err != nil {
		return "", err
	}
	_, err := timed(command(s.ctx, dir, program, "jobs"))
	return dir, err
}

func (s *site) azurite() (spec string, err error) {
	if s.server == nil {
		if s.server, err = testenv.StartAzurite(); err != nil {
			return "", err
		}
	}
	if s.store == nil {
		s.store, err = connect.Open(s.ctx, s.server.ConnectionString)
	}
	return s.server.ConnectionString, err
}

// upload returns a command whose inputs are in blob storage.
func (s *site) upload(args []string) ([]string, error) {
	blobName := func(file string) string { return container + filepath.ToSlash(strings.TrimPrefix(file, s.inputs())) }
	args = slices.Clone(args)
	for i, arg := range args {
		if !strings.HasPrefix(arg, s.inputs()) {
			continue
		}
		if args[i] = "az://" + blobName(arg); s.uploaded[arg] {
			continue
		}
		var puts errgroup.Group
		puts.SetLimit(8)
		walked := eachFile(arg, func(file string) error {
			puts.Go(func() error {
				_, err := s.store.Blobs.Put(s.ctx, blobName(file), storage.PutOptions{}, func(w io.Writer) error { return copyFile(w, file) })
				return err
			})
			return nil
		})
		if err := puts.Wait(); err != nil {
			return nil, err
		}
		if walked != nil {
			return nil, walked
		}
		s.uploaded[arg] = true
	}
	return args, nil
}

// newOutput returns a prefix that no job has written to.
func (s *site) newOutput() string {
	s.outputs++
	return fmt.Sprint(container, "output-", s.outputs)
}

// download moves the parts under a prefix into a new folder.
func (s *site) download(prefix, out string) error {
	blobs, err := s.store.Blobs.List(s.ctx, prefix+"/part-")
	if err != nil {
		return err
	}
	if err := os.Mkdir(out, 0o755); err != nil {
		return err
	}
	for _, blob := range blobs {
		if err := writeFile(filepath.Join(out, path.Base(blob.Name)), func(w io.Writer) error {
			body, err := s.store.Blobs.Get(s.ctx, blob.Name, "", 0, -1)
			if err != nil {
				return err
			}
			defer body.Close()
			_, err = io.Copy(w, body)
			return err
		}); err != nil {
			return err
		}
		if err := s.store.Blobs.Delete(s.ctx, blob.Name, ""); err != nil {
			return err
		}
	}
	return nil
}

// command returns one of Whorl's commands on a store. No variable of the caller's changes its defaults.
func command(ctx context.Context, spec string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, args[0], args[1:]...)
	cmd.Env = slices.DeleteFunc(os.Environ(), func(v string) bool { return strings.HasPrefix(v, "WHORL_") })
	cmd.Env = append(cmd.Env, "WHORL_STORAGE="+spec)
	return cmd
}

// idle is how long new workers wait before a job comes, so that they poll as slowly as old ones do.
const idle = 700 * time.Millisecond

// withWorkers measures something beside two new workers.
func (s *site) withWorkers(program string, flags []string, measure func() (sample, error)) (sample, error) {
	specs := slices.Repeat([]string{s.server.ConnectionString}, fleetSize)
	return s.withFleet(specs, program, flags, func([]*os.Process) (sample, error) { return measure() })
}

// withFleet starts a one-slot worker for each way to the store, measures something, and adds their CPU time and memory.
func (s *site) withFleet(specs []string, program string, flags []string, measure func([]*os.Process) (sample, error)) (got sample, err error) {
	ctx, stop := context.WithTimeout(s.ctx, patience)
	settle()
	var workers []*os.Process
	for _, spec := range specs {
		var stderr bytes.Buffer
		cmd := command(ctx, spec, append([]string{program, "worker", "--slots", "1"}, flags...)...)
		cmd.Stderr, cmd.WaitDelay = &stderr, 30*time.Second
		cmd.Cancel = func() error { return cmd.Process.Signal(syscall.SIGTERM) }
		if err := cmd.Start(); err != nil {
			stop()
			return got, err
		}
		workers = append(workers, cmd.Process)
		defer func() {
			stop()
			_ = cmd.Wait() // it reports the context's end; the state says how the worker ended
			if got.add(cmd); err == nil && !cmd.ProcessState.Success() {
				err = fmt.Errorf("a worker ended with %v:\n%s", cmd.ProcessState, &stderr)
			}
		}()
	}
	defer stop()
	for db := ledger.New(s.store); ; time.Sleep(50 * time.Millisecond) {
		view, err := fleet.Read(ctx, db)
		if err != nil {
			return got, fmt.Errorf("waiting for the workers: %w", err)
		}
		if len(view.Workers) >= len(specs) {
			time.Sleep(idle)
			return measure(workers)
		}
	}
}
