package main

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/whorl-mr/whorl/integration/rig"
	"github.com/whorl-mr/whorl/internal/output"
	"github.com/whorl-mr/whorl/runtime/fleet"
	"github.com/whorl-mr/whorl/runtime/ledger"
)

// submitter is the name under which the proxy records a job's own command.
const submitter = "command"

// distantFleet is one job's command and its workers, which reach the site's Azurite through a proxy.
type distantFleet struct {
	*site
	*rig.Distant
	// args is the command, with its inputs in blob storage, and storage its way to the store.
	args    []string
	storage string
	workers []*os.Process
	// prints runs the job without -o, so that its result stays in the store.
	prints bool
	// requests holds those of the latest run.
	requests []rig.Request
}

// onDistant measures a job on so many new one-slot workers, on a store that is calm to begin with.
func onDistant(name string, args []string, workers int, measure func(f *distantFleet, out string) (sample, error)) *entrant {
	return &entrant{name: name, args: args, run: func(s *site, out string) (sample, error) {
		f, err := s.newDistantFleet(args)
		if err != nil {
			return sample{}, err
		}
		defer f.Close()
		return f.withWorkers(workers, func() (sample, error) { return measure(f, out) })
	}}
}

func (s *site) newDistantFleet(args []string) (*distantFleet, error) {
	spec, err := s.azurite()
	if err != nil {
		return nil, err
	}
	// The count of outputs is a seed that differs in each round.
	f := &distantFleet{site: s, Distant: rig.NewDistant(spec, rig.Calm, uint64(s.outputs))}
	if f.args, err = s.upload(args); err != nil {
		return nil, err
	}
	f.storage, err = f.Connect(submitter)
	return f, err
}

func (f *distantFleet) withWorkers(n int, measure func() (sample, error)) (sample, error) {
	specs := make([]string, n)
	for i := range specs {
		var err error
		if specs[i], err = f.Connect(fmt.Sprint("worker", i)); err != nil {
			return sample{}, err
		}
	}
	return f.withFleet(specs, f.args[0], nil, func(workers []*os.Process) (sample, error) {
		f.workers = workers
		return measure()
	})
}

// run runs the job, and counts all requests and the bytes of the worker that moved the most.
func (f *distantFleet) run(out string) (sample, error) {
	prefix := f.newOutput()
	destination := "az://" + prefix
	if f.prints {
		destination = ""
	}
	f.TakeRequests()
	got, id, err := f.job(f.storage, f.args, destination)
	if err != nil {
		return got, err
	}
	f.requests = f.TakeRequests()
	job, err := ledger.New(f.store).Job(f.ctx, id)
	if err != nil {
		return got, err
	}
	moved, faults := map[string]float64{}, map[rig.Fault]int{}
	for _, r := range f.requests {
		if r.Client != submitter {
			moved[r.Client] += float64(r.Bytes)
		}
		if r.Fault != "" {
			faults[r.Fault]++
		}
	}
	got.counts = map[string]float64{
		"requests": float64(len(f.requests)), "most bytes": slices.Max(slices.Collect(maps.Values(moved))),
		"job seconds": job.Changed.Sub(job.Submitted).Seconds(),
	}
	got.note = fmt.Sprint(len(f.requests), " requests")
	for _, fault := range slices.Sorted(maps.Keys(faults)) {
		got.note += fmt.Sprintf(", %d %s", faults[fault], fault)
	}
	if !f.prints {
		return got, f.download(prefix, out)
	}
	if err := os.Mkdir(out, 0o755); err != nil {
		return got, err
	}
	return got, writeFile(filepath.Join(out, "part-00000"), func(w io.Writer) error { return f.printed(w, job) })
}

// rerun runs the job once more on an idle fleet. It must give the bytes that are in the folder first.
func (f *distantFleet) rerun(first string) (sample, error) {
	if err := f.waitUntilIdle(); err != nil {
		return sample{}, err
	}
	out := first + "-again"
	defer func() { _ = os.RemoveAll(out) }() // the site's folder goes in any case
	got, err := f.run(out)
	if err != nil {
		return got, err
	}
	return got, sameAnswer(nil, "", first, out)
}

// waitUntilIdle waits until no job is live.
func (f *distantFleet) waitUntilIdle() error {
	ctx, cancel := context.WithTimeout(f.ctx, patience)
	defer cancel()
	for db := ledger.New(f.store); ; time.Sleep(250 * time.Millisecond) {
		view, err := fleet.Read(ctx, db)
		if err != nil {
			return fmt.Errorf("waiting for the jobs to end: %w", err)
		}
		if len(view.Jobs) == 0 {
			return nil
		}
	}
}

// submitCopies submits the job n times, past the proxy, and returns the ids.
func (f *distantFleet) submitCopies(n int) ([]string, error) {
	said, err := timed(command(f.ctx, f.server.ConnectionString, append(slices.Clone(f.args), "--detach")...))
	if err != nil {
		return nil, err
	}
	db, ids := ledger.New(f.store), []string{strings.TrimSpace(string(said.stdout))}
	spec, err := db.Spec(f.ctx, ids[0])
	for err == nil && len(ids) < n {
		spec.ID = fmt.Sprint(ids[0], "-", len(ids))
		ids = append(ids, spec.ID)
		_, _, err = db.Submit(f.ctx, spec)
	}
	return ids, err
}

// review checks that jobs succeeded with one result. It returns that, and how often workers took work to be abandoned.
func (f *distantFleet) review(ids []string) (result string, recoveries int, err error) {
	db := ledger.New(f.store)
	for i, id := range ids {
		job, err := db.Job(f.ctx, id)
		if err != nil {
			return "", 0, err
		}
		if job.State != ledger.Succeeded {
			return "", 0, fmt.Errorf("job %s is %s: %s", id, job.State, cmp.Or(job.Error, &ledger.Failure{}).Message)
		}
		var got strings.Builder
		if err := f.printed(&got, job); err != nil {
			return "", 0, err
		}
		if i > 0 && got.String() != result {
			return "", 0, fmt.Errorf("%w: job %s has %q, and the first has %q", errDisagree, id, &got, result)
		}
		result = got.String()
		attempts, err := db.Attempts(f.ctx, job)
		if err != nil {
			return "", 0, err
		}
		for _, a := range attempts {
			if a.Kind == ledger.Recovered {
				recoveries++
			}
		}
	}
	return result, recoveries, nil
}

// printed writes the files of a job that has no -o.
func (f *distantFleet) printed(w io.Writer, job *ledger.Job) error {
	list, err := ledger.New(f.store).Output(f.ctx, job, ledger.FilesVar)
	if err != nil {
		return err
	}
	var files []output.File
	if err := json.Unmarshal(list, &files); err != nil {
		return err
	}
	return output.Copy(f.ctx, f.store, w, files)
}
