package main

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"slices"

	"github.com/whorl-mr/whorl/runtime/ledger"
)

func (l *lab) whorl(args ...string) []string {
	return append([]string{l.program("cmd/whorl")}, args...)
}

// job runs a job's command to its end, and also returns the job's id.
func (s *site) job(spec string, args []string, out string) (sample, string, error) {
	ctx, cancel := context.WithTimeout(s.ctx, patience)
	defer cancel()
	var destination []string
	if out != "" {
		destination = []string{"-o", out}
	}
	r, err := timed(command(ctx, spec, slices.Concat(args, destination, []string{"--json"})...))
	if err != nil {
		return sample{}, "", err
	}
	var report struct {
		Job  string
		Laps []float64 `json:"iteration_seconds"`
	}
	err = json.Unmarshal(r.stdout, &report)
	r.laps, r.iteration = report.Laps, median(laterHalf(report.Laps))
	return r.sample, report.Job, err
}

// embedded runs a job in one process, on a store that no other entrant uses.
func embedded(name string, args []string) *entrant {
	return &entrant{name: name, args: args, run: func(s *site, out string) (sample, error) {
		store, err := s.embedded("store of " + name)
		if err != nil {
			return sample{}, err
		}
		got, _, err := s.job(store, args, out)
		if err != nil {
			return got, err
		}
		return got, eachFile(store, func(path string) error {
			info, err := os.Stat(path)
			if err == nil {
				got.stored += float64(info.Size())
			}
			return err
		})
	}}
}

// onAzurite runs a job on new workers, from blobs to blobs.
func onAzurite(name string, args []string) *entrant {
	return &entrant{name: name, args: args, run: func(s *site, out string) (sample, error) {
		spec, err := s.azurite()
		if err != nil {
			return sample{}, err
		}
		remote, err := s.upload(args)
		if err != nil {
			return sample{}, err
		}
		var flags []string
		if args[1] == "stream" {
			flags = []string{"--allow-shipped"}
		}
		prefix, id := s.newOutput(), ""
		got, err := s.withWorkers(args[0], flags, func() (got sample, err error) {
			got, id, err = s.job(spec, remote, "az://"+prefix)
			return got, err
		})
		if err == nil && len(got.laps) > 1 {
			got.shared, err = s.sharedLaps(id, got.laps)
			got.note = fmt.Sprintf("both workers in %d of the last %d", len(got.shared), len(laterHalf(got.laps)))
		}
		if err != nil {
			return got, err
		}
		return got, s.download(prefix, out)
	}}
}

// sharedLaps returns those of the later half of the laps in which, by the job's history, every worker committed a task.
func (s *site) sharedLaps(id string, laps []float64) (shared []float64, err error) {
	db := ledger.New(s.store)
	job, err := db.Job(s.ctx, id)
	if err != nil {
		return nil, err
	}
	records, err := db.History(s.ctx, job, 0)
	for i := len(laps) - len(laterHalf(laps)); i < len(laps); i++ {
		if slices.ContainsFunc(records, func(r ledger.Record) bool { return r.Iteration == i+1 && busy(r.Work) == fleetSize }) {
			shared = append(shared, laps[i])
		}
	}
	return shared, err
}

func busy(work []ledger.Work) (workers int) {
	for _, w := range work {
		if w.Tasks > 0 {
			workers++
		}
	}
	return workers
}

// together makes an entrant on Azurite count only the iterations in which both workers
// took part, and fail unless those are nine in ten of the later half.
func together(e *entrant) *entrant {
	run := e.run
	e.run = func(s *site, out string) (sample, error) {
		got, err := run(s, out)
		if err == nil && len(got.shared)*10 < len(laterHalf(got.laps))*9 {
			err = fmt.Errorf("too few iterations were shared: %s", got.note)
		}
		got.iteration = median(got.shared)
		return got, err
	}
	return e
}

func once(e *entrant) *entrant {
	e.once = true
	return e
}
