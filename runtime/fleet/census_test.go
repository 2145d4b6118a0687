package fleet

import (
	"math"
	"testing"
	"time"

	"github.com/whorl-mr/whorl/internal/storage"
	"github.com/whorl-mr/whorl/runtime/ledger"
	"github.com/whorl-mr/whorl/runtime/policy"
)

func TestBill(t *testing.T) {
	priced, plain := &Worker{Slots: 4, Cost: 8}, &Worker{Slots: 4}
	used := priced.Charged(ledger.Totals{Load: time.Hour, Compute: 2 * time.Hour}, false)
	used.Add(plain.Charged(ledger.Totals{Compute: time.Hour}, true))
	used.Usage = storage.Usage{Blob: 30_000, BlobWrites: 10_000, Table: 10_000, Queue: 5_000, BytesRead: 2 << 30, BytesWritten: 1 << 30}
	b := used.Bill(policy.Rates{SlotHour: 0.5, BlobWrites: 1, BlobReads: 10, Table: 100, Queue: 2000, Read: 0.1, Written: 0.01})
	if b.SlotSeconds != 4*3600 || b.Compute != 3*2+0.5 || math.Abs(b.Total-6.5-1121.21) > 1e-9 || used.Phases() != (policy.Job{Map: 3 * 3600, Shuffle: 3600}) {
		t.Errorf("%+v", b)
	}
}
