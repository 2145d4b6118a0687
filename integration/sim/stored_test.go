package sim_test

import (
	"encoding/json"
	"flag"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/whorl-mr/whorl/integration/sim"
	"github.com/whorl-mr/whorl/internal/storage"
	"github.com/whorl-mr/whorl/internal/storage/memory"
	"github.com/whorl-mr/whorl/runtime/ledger"
	"github.com/whorl-mr/whorl/worker"
)

var recordStore = flag.String("record", "", "write this build's stored formats to a new file of this name in testdata")

// stored is an account as some release left it: a job that ended, and one cancelled in mid-loop.
type stored struct {
	Rows  map[string]map[string][]byte
	Blobs map[string][]byte
}

var (
	storedLoop    = &workload{submit: loop(loopFlags{Tasks: 3, Rounds: 14})}
	storedShuffle = &workload{submit: onText("iterate", 2, 10, 8, time.Second)}
)

// A file in testdata is never changed: a new format gets a new one, and a migration for the old.
func TestWhatEarlierReleasesStoredOpensWhole(t *testing.T) {
	if *recordStore != "" {
		record(t, filepath.Join("testdata", *recordStore))
	}
	files, _ := filepath.Glob("testdata/stored-*.json")
	if len(files) == 0 {
		t.Fatal("no recorded store")
	}
	loopResult, shuffleResult := storedLoop.expected(t), storedShuffle.expected(t)
	for _, file := range files {
		sim.Run(t, azure(1), func(f *sim.Fleet) {
			var s stored
			text, err := os.ReadFile(file)
			f.Must(err)
			f.Must(json.Unmarshal(text, &s))
			for name, rows := range s.Rows {
				for key, value := range rows {
					_, err := f.Ledger.Store.Tables.Put(f.Ctx, partition(name), key, value, storage.Condition{})
					f.Must(err)
				}
			}
			for name, data := range s.Blobs {
				_, err := f.Ledger.Store.Blobs.Put(f.Ctx, name, storage.PutOptions{}, storage.Bytes(data))
				f.Must(err)
			}
			list, err := f.Ledger.List(f.Ctx)
			f.Must(err)
			job, records := f.History("loop")
			seconds := make([]time.Duration, job.Iterations)
			for _, r := range records {
				if r.Iteration > 0 {
					seconds[r.Iteration-1] += r.Wall
				}
			}
			if len(list) != 2 || len(seconds) != 14 || slices.Contains(seconds, 0) {
				f.T.Fatalf("%s: %d jobs, and iterations of %v", file, len(list), seconds)
			}
			// The sum's last bits belong to the architecture that recorded it.
			if got := f.Result("loop"); got[:18] != loopResult[:18] {
				f.T.Fatalf("%s: the result is %s, want %s", file, got, loopResult)
			}
			_, err = f.Ledger.Resume(f.Ctx, "job")
			f.Must(err)
			f.Start(worker.Config{})
			// A job of format 1 must start again, and the recording lacks its input.
			if job := f.Wait("job"); job.Error != nil && strings.HasSuffix(file, "stored-1.json") {
				if !strings.Contains(fmt.Sprint(job.Notes), "starts again") || !strings.Contains(job.Error.Message, "input/job/0 was removed") {
					f.T.Errorf("%s: the job failed with %v after %q", file, job.Error, job.Notes)
				}
				return
			}
			storedShuffle.check(f, shuffleResult)
		})
	}
}

func partition(name string) storage.Partition {
	table, key, _ := strings.Cut(name, "/")
	return storage.Partition{Table: table, Key: key}
}

func record(t *testing.T, file string) {
	var mu sync.Mutex
	names, opt := map[string]bool{}, azure(1)
	opt.Hook = func(_ *sim.Process, call memory.Call, do func() error) error {
		if call.Kind == memory.Table {
			mu.Lock()
			names[call.Name] = true
			mu.Unlock()
		}
		return do()
	}
	sim.Run(t, opt, func(f *sim.Fleet) {
		p, spec := f.Start(worker.Config{}), storedLoop.submit(f)
		spec.ID = "loop"
		f.Submit(spec)
		f.Result("loop")
		f.Submit(storedShuffle.submit(f))
		f.Until("job", func(j *ledger.Job) bool { return j.Iterations > 0 && !j.Reduce })
		_, err := f.Ledger.Cancel(f.Ctx, "job")
		f.Must(err)
		p.Worker.Drain()
		f.Must(p.Err())
		s := stored{map[string]map[string][]byte{}, map[string][]byte{}}
		for name := range maps.Keys(names) {
			rows, err := f.Ledger.Store.Tables.Query(f.Ctx, partition(name), "", "")
			f.Must(err)
			s.Rows[name] = map[string][]byte{}
			for _, row := range rows {
				s.Rows[name][row.Key] = row.Value
			}
		}
		for _, name := range f.Account.BlobNames(storage.Container + "/") {
			s.Blobs[name], err = storage.ReadAll(f.Ctx, f.Ledger.Store.Blobs, name)
			f.Must(err)
		}
		text, err := json.MarshalIndent(s, "", " ")
		f.Must(err)
		f.Must(os.WriteFile(file, text, 0o644))
	})
}
