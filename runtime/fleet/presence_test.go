package fleet

import (
	"context"
	"fmt"
	"math/rand/v2"
	"testing"
	"testing/synctest"
	"time"

	"github.com/whorl-mr/whorl/internal/storage"
	"github.com/whorl-mr/whorl/internal/storage/memory"
	"github.com/whorl-mr/whorl/runtime/ledger"
)

func memoryLedger() *ledger.Ledger { return ledger.New(memory.New(memory.Options{}).Store()) }

func TestTheDigestOfAThousandBusyWorkersFitsItsRow(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l, r := memoryLedger(), rand.New(rand.NewPCG(1, 1))
		for i := 999; i >= 0; i-- {
			a := Activity{Job: "job"}
			for k := range 32 {
				a.Running = append(a.Running, RunningTask{Task: 32*i + k, Elapsed: time.Duration(r.Int64N(1e10)), Progress: r.Float64()})
			}
			if err := Beat(t.Context(), l, &Worker{ID: fmt.Sprintf("w%04d", i), Slots: 32, Jobs: []Activity{a}}); err != nil {
				t.Fatal(err)
			}
		}
		if view, err := NewReader(l, &Worker{ID: "w0000"}).Look(t.Context(), Beats{}.Next(time.Now(), time.Now(), &View{})); err != nil || len(view.Workers[0].Jobs[0].Running) != 32 {
			t.Fatal(err)
		}
		if view, err := NewReader(l, &Worker{ID: "newcomer"}).readDigest(t.Context()); view == nil || len(view.Workers) != 1000 {
			t.Fatalf("no whole digest: %v", err)
		}
	})
}

// distant is a store whose clock is an hour behind, and whose writes take half a second.
type distant struct{ storage.Tables }

func (d distant) Put(ctx context.Context, p storage.Partition, key string, value []byte, cond storage.Condition) (string, error) {
	time.Sleep(time.Second / 2)
	return d.Tables.Put(ctx, p, key, value, cond)
}

func (d distant) Query(ctx context.Context, p storage.Partition, from, to string) ([]storage.Row, error) {
	found, err := d.Tables.Query(ctx, p, from, to)
	for i := range found {
		found[i].Modified = found[i].Modified.Add(-time.Hour)
	}
	return found, err
}

func TestADistantWorkerLearnsTheStoresTime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := memoryLedger()
		l.Store.Tables = distant{l.Store.Tables}
		w := &Worker{ID: "w", Sent: time.Now()}
		if err := Beat(t.Context(), l, w); err != nil {
			t.Fatal(err)
		}
		view, err := NewReader(l, w).Look(t.Context(), Beats{}.Next(w.Sent, time.Now(), &View{}))
		if err != nil || l.Now().Sub(view.Now).Abs() > time.Second {
			t.Fatalf("it is %s here and %s there: %v", l.Now(), view.Now, err)
		}
	})
}
