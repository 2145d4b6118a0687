package submit

import (
	"errors"
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"github.com/whorl-mr/whorl/internal/storage/memory"
	"github.com/whorl-mr/whorl/runtime"
	"github.com/whorl-mr/whorl/runtime/ledger"
)

var emptyJob = &Definition{
	Definition: runtime.Definition{Name: "empty", Version: "1", Build: func(*ledger.Spec) (*runtime.Program, error) { return &runtime.Program{}, nil }},
	NewFlags:   func() any { return &struct{}{} },
}

func submitTo(t *testing.T, db *ledger.Ledger, id, dest string) error {
	draft, err := NewDraft(emptyJob, Options{ID: id, Output: dest})
	if err != nil {
		return err
	}
	defer draft.Close()
	if err := draft.Find(t.Context(), db.Store); err != nil {
		return err
	}
	_, _, err = draft.Submit(t.Context(), db)
	return err
}

func TestOfSubmissionsThatRaceForADestinationOnePasses(t *testing.T) {
	for seed := range uint64(50) {
		synctest.Test(t, func(t *testing.T) {
			latency := memory.Latency{Table: 10 * time.Millisecond, Jitter: float64(seed%2) * 0.9}
			db := ledger.New(memory.New(memory.Options{Seed: seed, Latency: latency}).Store())
			dests, results := []string{"az://data/out", "az://data/out", "az://data/out", "az://data/elsewhere"}, make(chan error)
			for i, dest := range dests {
				go func() { results <- submitTo(t, db, fmt.Sprint("job", i), dest) }()
			}
			passed := 0
			for range dests {
				err := <-results
				if err == nil {
					passed++
				} else if _, busy := errors.AsType[*BusyError](err); !busy {
					t.Error(err)
				}
			}
			if passed != 2 {
				t.Errorf("seed %d: %d submissions passed, want one for each destination", seed, passed)
			}
		})
	}
}

func TestADeadSubmittersLockRunsOut(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		db, began := ledger.New(memory.New(memory.Options{}).Store()), time.Now()
		if _, err := lockDestination(t.Context(), db.Store.Tables, "az://data/out"); err != nil {
			t.Fatal(err)
		}
		err := submitTo(t, db, "job", "az://data/out/below")
		left, _ := db.Store.Tables.Query(t.Context(), lockRows, "", "")
		if waited := time.Since(began); err != nil || waited < lockLease || waited > lockLease+2*time.Second || len(left) > 0 {
			t.Errorf("after %v, %d locks are left: %v", waited, len(left), err)
		}
	})
}
