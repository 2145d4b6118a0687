package rig

import (
	"context"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"
)

func TestDistantFaults(t *testing.T) {
	const size = 100_000
	var arrived atomic.Int64
	origin := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		arrived.Add(1)
		w.Header().Set("Content-Length", "100000")
		_, _ = w.Write(make([]byte, size))
	}))
	defer origin.Close()
	distant := NewDistant("BlobEndpoint="+origin.URL, Conditions{BlobLatency: 50 * time.Millisecond, BytesPerSecond: 1e6}, 1)
	defer distant.Close()
	storage, err := distant.Connect("me")
	if err != nil {
		t.Fatal(err)
	}
	// send makes a request that meets a fault. With giveUp it stops waiting as soon as the proxy has it.
	send := func(fault Fault, giveUp bool) (status, received int, err error) {
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		distant.Choose(func(Request) Fault {
			if giveUp {
				cancel()
			}
			return fault
		})
		request, _ := http.NewRequestWithContext(ctx, http.MethodPut, strings.TrimPrefix(storage, "BlobEndpoint=")+"/x", nil)
		reply, err := http.DefaultClient.Do(request)
		if err != nil {
			return 0, 0, err
		}
		defer reply.Body.Close()
		body, err := io.ReadAll(reply.Body)
		return reply.StatusCode, len(body), err
	}

	began := time.Now()
	if _, n, err := send("", false); n != size || err != nil || time.Since(began) < 135*time.Millisecond {
		t.Errorf("a plain request gave %d bytes after %s: %v", n, time.Since(began), err)
	}
	if got, want := distant.TakeRequests(), (Request{"me", "Blob", "PUT", "/x", "", size}); len(got) != 1 || got[0] != want {
		t.Errorf("recorded %+v", got)
	}
	if status, _, _ := send(Throttled, false); status != http.StatusServiceUnavailable || arrived.Load() != 1 {
		t.Errorf("a throttled request gave status %d", status)
	}
	if _, _, err := send(Lost, true); !errors.Is(err, context.Canceled) {
		t.Errorf("a lost request gave %v", err)
	}
	if _, n, err := send(Cut, false); n != size/2 || err == nil || arrived.Load() != 2 {
		t.Errorf("a cut reply gave %d bytes, and %d requests have arrived: %v", n, arrived.Load(), err)
	}
	if _, _, err := send(Slow, true); !errors.Is(err, context.Canceled) {
		t.Errorf("a slow request gave %v", err)
	}
	Until(t, "the slow request to arrive", func() bool { return arrived.Load() == 3 })
}
