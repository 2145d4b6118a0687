package sim_test

import (
	"bytes"
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/whorl-mr/whorl"
	"github.com/whorl-mr/whorl/integration/sim"
	"github.com/whorl-mr/whorl/internal/input"
	"github.com/whorl-mr/whorl/internal/storage"
	"github.com/whorl-mr/whorl/jobs/wordcount"
	"github.com/whorl-mr/whorl/runtime/fleet"
	"github.com/whorl-mr/whorl/runtime/ledger"
	"github.com/whorl-mr/whorl/worker"
)

func TestARemoteStoreCannotMakeWorkersReadTheirOwnFilesOrNetwork(t *testing.T) {
	path := filepath.Join(t.TempDir(), "private.txt")
	if err := os.WriteFile(path, []byte("private\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { t.Errorf("a worker asked for %s", r.URL) }))
	defer server.Close()
	opt := azure(1)
	opt.Jobs = sim.Jobs(wordcount.Job)
	sim.Run(t, opt, func(f *sim.Fleet) {
		f.Start(worker.Config{})
		local, err := input.Find(f.Ctx, f.Ledger.Store, []string{path})
		f.Must(err)
		remote := []input.File{{Name: "other", Account: server.URL + "/account", Blob: "data/x", Size: 8}}
		for id, files := range map[string][]input.File{"local": local, "remote": remote} {
			spec := f.Spec(id, "wordcount", json.RawMessage("{}"))
			spec.Inputs[""] = files
			f.Submit(spec)
			if job := f.Wait(id); job.State != ledger.Failed || !strings.Contains(job.Error.Message, "workers read only blobs") {
				f.T.Errorf("%s is %s: %v", id, job.State, job.Error)
			}
		}
	})
}

func TestAStoredJobCannotHideThatItRunsCommands(t *testing.T) {
	opt := azure(1)
	opt.Jobs = sim.Jobs(whorl.NewJob("shell", func(*whorl.Plan, whorl.NoFlags) error {
		t.Error("a worker without --allow-shipped has taken the job")
		return nil
	}).Version("1").RunsCommands())
	sim.Run(t, opt, func(f *sim.Fleet) {
		f.Start(worker.Config{})
		f.Submit(f.Spec("job", "shell", whorl.NoFlags{}))
		if job := f.Wait("job"); job.State != ledger.Failed || !strings.Contains(job.Error.Message, "does not match") {
			f.T.Errorf("the job is %s: %v", job.State, job.Error)
		}
	})
}

func TestAStoredNonceIsNoPath(t *testing.T) {
	dir := t.TempDir()
	kept := filepath.Join(dir, "kept")
	if err := os.Mkdir(kept, 0o700); err != nil {
		t.Fatal(err)
	}
	sim.Run(t, azure(1), func(f *sim.Fleet) {
		f.Submit(f.Spec("job", "loop", loopFlags{Tasks: 1, Rounds: 1}))
		job, err := f.Ledger.Job(f.Ctx, "job")
		f.Must(err)
		tables, live := f.Ledger.Store.Tables, storage.Partition{Table: "fleet", Key: "live"}
		listings, err := tables.Query(f.Ctx, live, "", "")
		f.Must(err)
		row := listings[0]
		changed := bytes.Replace(row.Value, []byte(job.Nonce), []byte(strings.Repeat("/", len(job.Nonce)-len("../../kept"))+"../../kept"), 1)
		if bytes.Equal(changed, row.Value) {
			f.T.Fatal("the listing does not show its nonce")
		}
		_, err = tables.Put(f.Ctx, live, row.Key, changed, storage.Condition{})
		f.Must(err)
		f.Start(worker.Config{Scratch: filepath.Join(dir, "scratch")})
		f.Sleep(5 * time.Second)
	})
	if _, err := os.Stat(kept); err != nil {
		t.Error(err)
	}
}

func TestAnyWorkerRetiresAnEndedJob(t *testing.T) {
	sim.Run(t, azure(1), func(f *sim.Fleet) {
		for _, id := range []string{"awaited", "ended"} {
			f.Submit(f.Spec(id, "unknown", nil))
		}
		end := func(id string) {
			job, err := f.Ledger.Job(f.Ctx, id)
			f.Must(err)
			_, err = f.Ledger.End(f.Ctx, job, ledger.Cancelled, nil)
			f.Must(err)
		}
		check := func(want int) {
			f.Sleep(15 * time.Second)
			view, err := fleet.Read(f.Ctx, f.Ledger)
			f.Must(err)
			demand, err := f.Ledger.Store.Queues.Length(f.Ctx, "demand")
			if f.Must(err); len(view.Jobs) != want || demand != want {
				f.T.Errorf("%d live jobs and a demand of %d, want %d", len(view.Jobs), demand, want)
			}
		}
		end("ended")
		f.Start(worker.Config{})
		check(1)
		end("awaited")
		check(0)
	})
}
