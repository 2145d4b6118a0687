package memory_test

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"sync"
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

func TestBandwidth(t *testing.T) {
	const size = 40_000_000
	// Each of the blob's bytes stands for a thousand.
	bandwidth := memory.Bandwidth{Connection: 10e6, Machine: 20e6, Ingress: 1e9, Egress: 40e6, Weight: func(string) int64 { return 1000 }}
	for name, test := range map[string]struct {
		machines, readsEach int
		seconds             float64
	}{
		"a connection": {1, 1, 4}, "two connections": {1, 2, 4}, "a machine": {1, 4, 8}, "the account": {16, 1, 16},
	} {
		synctest.Test(t, func(t *testing.T) {
			account := memory.New(memory.Options{Bandwidth: bandwidth})
			if _, err := account.Direct().Blobs.Put(t.Context(), "c/x", storage.PutOptions{}, storage.Bytes(make([]byte, size/1000))); err != nil {
				t.Fatal(err)
			}
			began := time.Now()
			var reads sync.WaitGroup
			for range test.machines {
				s := account.Store()
				for range test.readsEach {
					reads.Go(func() {
						if data, err := storage.ReadAll(t.Context(), s.Blobs, "c/x"); err != nil || len(data) != size/1000 {
							t.Errorf("read %d bytes, %v", len(data), err)
						}
					})
				}
			}
			reads.Wait()
			took, moved := time.Since(began).Seconds(), account.Stats().Downloaded
			if math.Abs(took/test.seconds-1) > 0.05 || moved != int64(size*test.machines*test.readsEach) {
				t.Errorf("%s: %d bytes took %.2f s, want %g s", name, moved, took, test.seconds)
			}
		})
	}
}

func TestALargeRowTakesLonger(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s, began := memory.New(memory.Options{Bandwidth: memory.Bandwidth{Connection: 1e6}}).Store(), time.Now()
		_, putErr := s.Tables.Put(t.Context(), part, "k", make([]byte, 750_000), storage.Condition{})
		_, queryErr := s.Tables.Query(t.Context(), part, "", "")
		if took := time.Since(began).Round(time.Second / 10); took != 2*time.Second || putErr != nil || queryErr != nil {
			t.Errorf("a megabyte each way took %s: %v, %v", took, putErr, queryErr)
		}
	})
}

func TestTheTail(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s, slow := memory.New(memory.Options{Latency: memory.Latency{Table: time.Millisecond, Tail: 0.1}}).Store(), 0
		for range 1000 {
			began := time.Now()
			if err := put(t.Context(), s, part, "k"); err != nil || time.Since(began) > 5*time.Second {
				t.Fatalf("a call took %s: %v", time.Since(began), err)
			}
			if time.Since(began) >= time.Second/2 {
				slow++
			}
		}
		if slow < 70 || slow > 130 {
			t.Errorf("%d of 1000 calls were slow", slow)
		}
	})
}

func TestALateWriteLandsAfterItsRetry(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		account := memory.New(memory.Options{Faults: memory.Faults{Late: 1}})
		s, value := account.Store(), []byte("first")
		if _, err := s.Tables.Put(t.Context(), part, "k", value, storage.Condition{}); !errors.Is(err, storage.ErrTransient) {
			t.Fatal(err)
		}
		clear(value)
		account.SetFaults(memory.Faults{})
		if err := put(t.Context(), s, part, "k"); err != nil {
			t.Fatal(err)
		}
		for _, want := range []string{"k", "first"} {
			if row, err := s.Tables.Get(t.Context(), part, "k"); err != nil || string(row.Value) != want {
				t.Errorf("read %q, %v; want %q", row.Value, err, want)
			}
			time.Sleep(5 * time.Second)
		}
	})
}
