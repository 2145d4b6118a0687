package memory_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"testing"
	"testing/synctest"
	"time"

	"github.com/whorl-mr/whorl/internal/storage"
	"github.com/whorl-mr/whorl/internal/storage/memory"
	"github.com/whorl-mr/whorl/internal/storage/storagetest"
)

var part = storage.Partition{Table: "test", Key: "p"}

func put(ctx context.Context, s *storage.Store, p storage.Partition, key string) error {
	_, err := s.Tables.Put(ctx, p, key, []byte(key), storage.Condition{})
	return err
}

func TestConformance(t *testing.T) {
	storagetest.Run(t, memory.New(memory.Options{Watch: true}).Store())
}

func TestSeedReplays(t *testing.T) {
	history := func(seed uint64) (events []string) {
		synctest.Test(t, func(t *testing.T) {
			s := memory.New(memory.Options{Seed: seed, Latency: memory.Latency{Table: time.Second, Jitter: 0.5}, Faults: memory.Faults{Before: 0.2, After: 0.2}}).Store()
			for range 50 {
				start := time.Now()
				err := put(t.Context(), s, part, "k")
				if took := time.Since(start); took < time.Second/2 || took > 3*time.Second/2 {
					t.Errorf("a call took %v", took)
				}
				events = append(events, fmt.Sprint(time.Since(start), err))
			}
		})
		return events
	}
	if first := history(1); !slices.Equal(first, history(1)) || slices.Equal(first, history(2)) {
		t.Error("the history does not follow from the seed")
	}
}

func TestThrottling(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		account := memory.New(memory.Options{Rates: memory.Rates{Partition: 100, Account: 150}})
		s := account.Store()
		passed := func(p storage.Partition) (n int) {
			for ; put(t.Context(), s, p, strconv.Itoa(n)) == nil; n++ {
			}
			return n
		}
		if a, b := passed(part), passed(storage.Partition{Table: "test", Key: "other"}); a != 100 || b != 50 {
			t.Errorf("%d and %d writes passed", a, b)
		}
		time.Sleep(time.Second)
		_, first := s.Tables.Query(t.Context(), part, "", "")
		_, second := s.Tables.Query(t.Context(), part, "", "")
		if first != nil || !errors.Is(second, storage.ErrTransient) || account.Stats().Throttled != 3 {
			t.Errorf("queries of 100 rows gave %v, then %v; %+v", first, second, account.Stats())
		}
	})
}

func TestMessageFaults(t *testing.T) {
	for faults, want := range map[memory.Faults]int{{}: 1, {Lose: 1}: 0, {Duplicate: 1}: 2, {Redeliver: 1}: 3} {
		s, got := memory.New(memory.Options{Faults: faults}).Store(), 0
		err := s.Queues.Send(t.Context(), "q", nil)
		for range 3 {
			messages, receiveErr := s.Queues.Receive(t.Context(), "q", 1, time.Hour)
			got, err = got+len(messages), errors.Join(err, receiveErr)
		}
		if got != want || err != nil {
			t.Errorf("%+v: %d deliveries, %v", faults, got, err)
		}
	}
}

func TestHookIsOneStores(t *testing.T) {
	account := memory.New(memory.Options{})
	hooked := account.Store(func(_ context.Context, call memory.Call, do func() error) error {
		if call.N == 1 {
			_ = do()
		}
		return memory.ErrInjected
	})
	if put(t.Context(), hooked, part, "before") == nil || put(t.Context(), hooked, part, "after") == nil {
		t.Error("the hook failed no call")
	}
	if rows, err := account.Store().Tables.Query(t.Context(), part, "", ""); err != nil || len(rows) != 1 || rows[0].Key != "after" {
		t.Errorf("found %v, %v", rows, err)
	}
}

func TestDamage(t *testing.T) {
	account := memory.New(memory.Options{})
	s := account.Store()
	if _, err := s.Blobs.Put(t.Context(), "c/x", storage.PutOptions{}, storage.Bytes([]byte("sound"))); err != nil {
		t.Fatal(err)
	}
	account.Corrupt(account.BlobNames("c/")[0])
	if data, err := storage.ReadAll(t.Context(), s.Blobs, "c/x"); err != nil || len(data) != 5 || string(data) == "sound" {
		t.Errorf("read %q, %v", data, err)
	}
	if !account.Drop("c/x") || account.Stats().Blobs != 0 {
		t.Error("the blob was not dropped")
	}
}
