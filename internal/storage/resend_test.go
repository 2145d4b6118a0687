package storage_test

import (
	"bytes"
	"context"
	"errors"
	"io"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/whorl-mr/whorl/internal/storage"
	"github.com/whorl-mr/whorl/internal/storage/memory"
)

// distant returns a store whose calls take 10 ms, and that has learnt so. It loses the calls that lose picks.
func distant(t *testing.T, lose func(memory.Call) bool) (*storage.Store, *memory.Account) {
	ms := 10 * time.Millisecond
	account := memory.New(memory.Options{Latency: memory.Latency{Table: ms, Blob: ms, Queue: ms}, Bandwidth: memory.Bandwidth{Connection: 1e6}})
	warm := false
	s := storage.Reliable(account.Store(func(ctx context.Context, call memory.Call, do func() error) error {
		if warm && lose(call) {
			<-ctx.Done()
			return ctx.Err()
		}
		return do()
	}))
	for range 40 {
		if _, err := s.Tables.Put(t.Context(), storage.Partition{Table: "test", Key: "p"}, "k", nil, storage.Condition{}); err != nil {
			t.Fatal(err)
		}
	}
	warm = true
	return s, account
}

func TestALateRequestIsSentAgainWhileItStaysLate(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var calls atomic.Int64
		s, _ := distant(t, func(memory.Call) bool { return calls.Add(1) <= 2 })
		began := time.Now()
		_, err := s.Tables.Put(t.Context(), storage.Partition{Table: "test", Key: "p"}, "new", []byte("v"), storage.Condition{Absent: true})
		if took := time.Since(began); err != nil || calls.Load() != 3 || took > 100*time.Millisecond {
			t.Errorf("%d calls took %s: %v", calls.Load(), took, err)
		}
	})
}

func TestAMessageThatIsALittleLateIsNotSentTwice(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var late atomic.Bool
		account := memory.New(memory.Options{})
		s := storage.Reliable(account.Store(func(_ context.Context, _ memory.Call, do func() error) error {
			err := do()
			if late.Load() {
				time.Sleep(150 * time.Millisecond) // in virtual time
			}
			return err
		}))
		for i := range 41 {
			late.Store(i == 40)
			if err := s.Queues.Send(t.Context(), "test", []byte("tasks")); err != nil {
				t.Fatal(err)
			}
		}
		late.Store(false)
		if n, err := s.Queues.Length(t.Context(), "test"); n != 41 {
			t.Errorf("the queue has %d messages: %v", n, err)
		}
	})
}

func TestRequestsThatWaitBehindEachOtherAreNotCopied(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var calls atomic.Int64
		s, _ := distant(t, func(memory.Call) bool {
			time.Sleep(time.Duration(calls.Add(1)) * 5 * time.Millisecond) // in virtual time
			return false
		})
		var all sync.WaitGroup
		for range 16 {
			all.Go(func() {
				_, _ = s.Tables.Put(t.Context(), storage.Partition{Table: "test", Key: "p"}, "k", nil, storage.Condition{})
			})
		}
		all.Wait()
		time.Sleep(time.Second) // for the copies to end
		if calls.Load() != 16 {
			t.Errorf("16 requests made %d calls", calls.Load())
		}
	})
}

func TestCopiesStayWithinTheirBudget(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var calls atomic.Int64
		s, _ := distant(t, func(memory.Call) bool { calls.Add(1); return true })
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		var all sync.WaitGroup
		for range 200 {
			all.Go(func() {
				_, _ = s.Tables.Put(ctx, storage.Partition{Table: "test", Key: "p"}, "k", nil, storage.Condition{})
			})
		}
		all.Wait()
		if calls.Load() > 220 {
			t.Errorf("200 requests to a silent store made %d calls", calls.Load())
		}
	})
}

func TestALongTransferIsNotLateAndIsReadInPieces(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		account := memory.New(memory.Options{Bandwidth: memory.Bandwidth{Connection: 20e6}})
		s, data := storage.Reliable(account.Store()), bytes.Repeat([]byte("0123456789"), 4_000_000)
		if _, err := s.Blobs.Put(t.Context(), "c/x", storage.PutOptions{}, storage.Bytes(data)); err != nil || account.Stats().Uploaded != int64(len(data)) {
			t.Fatalf("%d bytes went up: %v", account.Stats().Uploaded, err)
		}
		began := time.Now()
		body, err := storage.GetRange(t.Context(), s.Blobs, "c/x", 5, int64(len(data))) // past the end
		if err != nil {
			t.Fatal(err)
		}
		defer body.Close()
		got, err := io.ReadAll(body)
		if took := time.Since(began); err != nil || !bytes.Equal(got, data[5:]) || took > time.Second/2 {
			t.Errorf("read %d bytes in %s, where one connection needs 2 s: %v", len(got), took, err)
		}
		if _, err := storage.Stream(t.Context(), s.Blobs, "c/none", "", 0, 1<<30); !errors.Is(err, storage.ErrNotFound) {
			t.Errorf("a missing blob gives %v", err)
		}
	})
}
