package sim_test

import (
	"errors"
	"slices"
	"testing"
	"time"

	"github.com/whorl-mr/whorl/integration/sim"
	"github.com/whorl-mr/whorl/internal/storage"
	"github.com/whorl-mr/whorl/runtime/ledger"
	"github.com/whorl-mr/whorl/worker"
)

func TestALongLoopStoresLittleMoreThanItsHistory(t *testing.T) {
	sim.Run(t, azure(1), func(f *sim.Fleet) {
		f.StartN(2, worker.Config{})
		f.Submit(f.Spec("job", "loop", loopFlags{Tasks: 4, Rounds: 1000, Work: 10 * time.Millisecond, Wide: 1000, Broadcast: 7000}))
		f.Until("job", func(j *ledger.Job) bool { return j.Iterations >= 100 })
		early := f.Account.Stats()
		f.Until("job", func(j *ledger.Job) bool { return j.Iterations >= 990 })
		late := f.Account.Stats()
		f.Result("job")
		retired(f)
		end := f.Account.Stats()
		f.T.Logf("after 100 iterations %+v; after 990 %+v; at the end %+v", early, late, end)
		// Each iteration writes 70 KB. Up to two batches of dead commits may wait for their deletion.
		if late.Blobs > 4 || late.Bytes > 1000*1000+128*20_000 || end.Blobs > 0 || end.Bytes > 1000*1000 || end.Messages > 0 {
			f.T.Fail()
		}
	})
}

func TestGCTouchesOnlyWhatIsOursAndOver(t *testing.T) {
	opt := azure(1)
	opt.MaxTime = 100 * time.Hour
	sim.Run(t, opt, func(f *sim.Fleet) {
		put := func(name string) {
			_, err := f.Ledger.Store.Blobs.Put(f.Ctx, name, storage.PutOptions{}, storage.Bytes([]byte("x")))
			f.Must(err)
		}
		published := onText("shuffle", 2, 60, 700, 0)(f)
		f.Submit(published)
		f.Submit(f.Spec("failed", "loop", loopFlags{Tasks: 2, Rounds: 3, Broadcast: 7000, Fault: "permanent"}))
		f.Submit(f.Spec("live", "loop", loopFlags{Tasks: 2, Rounds: 50, Work: time.Second, Broadcast: 7000}))
		p := f.Start(worker.Config{})
		f.Result("job")
		f.Wait("failed")
		f.Until("live", func(j *ledger.Job) bool { return j.Iterations > 10 })
		p.Kill()
		put(ledger.UploadPrefix("never-submitted") + "a")
		put(ledger.UploadPrefix("live") + "a")
		put("whorl/jobs/failed/notes.txt")
		put("whorl/notes.txt")
		gc := func(retention time.Duration, dry bool, want ...string) {
			removed, err := f.Ledger.GC(f.Ctx, ledger.GCOptions{Retention: retention, DryRun: dry})
			f.Must(err)
			var got []string
			for _, r := range removed {
				got = append(got, r.ID)
			}
			if !slices.Equal(got, want) {
				f.T.Fatalf("removed %v, want %v", got, want)
			}
		}
		gc(time.Hour, false)
		f.Sleep(25 * time.Hour)
		put(ledger.UploadPrefix("being-submitted") + "a")
		before, kept := f.Account.Stats(), slices.Concat(f.Account.BlobNames("out/"), f.Account.BlobNames(ledger.JobPrefix("live")))
		gc(time.Hour, true, "failed", "job", "never-submitted")
		if after := f.Account.Stats(); after.Bytes != before.Bytes {
			f.T.Fatal("a dry run deleted something")
		}
		gc(time.Hour, false, "failed", "job", "never-submitted")
		kept = slices.Concat(kept, f.Account.BlobNames("input/"),
			[]string{"whorl/notes.txt", "whorl/jobs/failed/notes.txt", ledger.UploadPrefix("being-submitted") + "a"})
		if slices.Sort(kept); !slices.Equal(f.Account.BlobNames(""), kept) {
			f.T.Fatalf("left %v, want %v", f.Account.BlobNames(""), kept)
		}
		if _, err := f.Ledger.Resume(f.Ctx, "failed"); !errors.Is(err, ledger.ErrNoJob) {
			f.T.Fatalf("resuming a removed job: %v", err)
		}

		published.Overwrite = true
		f.Submit(published) // the id is free again
		f.Start(worker.Config{})
		f.Result("job")
		if f.Result("live"); f.Wait("live").Rewinds > 0 {
			f.T.Fatal("the live job lost a blob")
		}
	})
}
