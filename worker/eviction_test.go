package worker

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"
	"time"

	"github.com/whorl-mr/whorl/internal/storage/memory"
)

func TestOnlyThisMachinesImminentEndDrains(t *testing.T) {
	const event = `{"Events":[{"EventType":%q,"NotBefore":%q,"Resources":["fleet_2","fleet_3"]}]}`
	var polls atomic.Int32
	w := New(Config{Store: memory.New(memory.Options{}).Store(), Scratch: t.TempDir()})
	mock := httptest.NewServer(http.HandlerFunc(func(rw http.ResponseWriter, r *http.Request) {
		switch {
		case r.Header.Get("Metadata") != "true":
			http.Error(rw, "no header", http.StatusBadRequest)
		case r.URL.Path == "/metadata/instance/compute":
			fmt.Fprint(rw, `{"name":"fleet_3"}`)
		case polls.Add(1) == 1:
			fmt.Fprint(rw, `{"Events":[{"EventType":"Preempt","Resources":["fleet_31"]},{"EventType":"Freeze","Resources":["fleet_3"]}]}`)
		case polls.Load() == 2:
			fmt.Fprintf(rw, event, "Redeploy", time.Now().Add(72*time.Hour).UTC().Format(http.TimeFormat))
		default:
			fmt.Fprintf(rw, event, "Reboot", time.Now().Add(20*time.Second).UTC().Format(http.TimeFormat))
		}
	}))
	defer mock.Close()
	w.WatchEviction(t.Context(), mock.URL)
	if !w.Status().Draining || polls.Load() != 3 {
		t.Fatalf("draining is %v after %d polls, want true after 3", w.Status().Draining, polls.Load())
	}
}
