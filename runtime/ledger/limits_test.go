package ledger

import (
	"fmt"
	"testing"

	"github.com/whorl-mr/whorl/internal/span"
	"github.com/whorl-mr/whorl/internal/storage"
	"github.com/whorl-mr/whorl/internal/storage/memory"
)

func memoryLedger() *Ledger { return New(memory.New(memory.Options{}).Store()) }

func TestClaimsAndHistoryGiveWayToTheRowsLimit(t *testing.T) {
	l, claims := memoryLedger(), Claims{Owned: map[string]span.Set{}}
	var record Record
	for i := range 1000 {
		var scattered span.Set
		for k := range 100 {
			scattered = append(scattered, span.One(k*1000+i)...)
		}
		id := fmt.Sprint("w", i)
		claims.Owned[id] = scattered
		record.Work = append(record.Work, Work{Worker: id, Totals: Totals{Tasks: 100}, Spans: []Span{{Tasks: scattered}}})
	}
	job := &Job{Nonce: "n", Stage: 1, Claims: map[string]Claims{"data": claims}}
	job.ID, job.Data, job.Tasks = "job", "data", 100_000
	if err := l.AddRecord(t.Context(), job, record); err != nil {
		t.Errorf("the history: %v", err)
	}
	if err := l.write(t.Context(), job, storage.Condition{}); err != nil || job.Queued().Len() != job.Tasks {
		t.Errorf("the job row: %v, with %d tasks queued", err, job.Queued().Len())
	}
	if records, err := l.History(t.Context(), job, 0); err != nil || len(WorkerTotals(records)) != 1000 {
		t.Errorf("%d records: %v", len(records), err)
	}
}

func FuzzDecodeJob(f *testing.F) {
	row, _ := encodeJob(&Job{Position: Position{Vars: map[string]Value{"a": ValueOf([]byte("xyz"))}}})
	f.Add(row)
	f.Fuzz(func(t *testing.T, row []byte) {
		job, err := decodeJob(storage.Row{Value: row})
		if err != nil {
			return
		}
		for name, v := range job.Vars {
			if v.Blob == "" && len(v.Data) != v.Size {
				t.Fatalf("%s has %d bytes of %d", name, len(v.Data), v.Size)
			}
		}
	})
}
