package metrics

import (
	"fmt"
	"net"
	"net/http"
	"sync"
	"time"

	"github.com/whorl-mr/whorl/runtime/fleet"
)

// staleAfter is how long a worker may go without a new view of the fleet and still be healthy.
const staleAfter = 30 * time.Second

// Worker is what a running worker tells of itself.
type Worker interface {
	Status() *fleet.Worker
	View() *fleet.View
}

// ServeWorker serves a worker's /metrics, /healthz and profiles until stop is called. It returns the address that it took.
func ServeWorker(address string, w Worker) (bound string, stop func(), err error) {
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return "", nil, fmt.Errorf("%w; choose another HOST:PORT with --metrics", err)
	}
	server := &http.Server{Handler: workerHandler(w), ReadHeaderTimeout: 10 * time.Second, IdleTimeout: 2 * time.Minute}
	go func() { _ = server.Serve(listener) }() // it ends only by Close
	return listener.Addr().String(), func() { _ = server.Close() }, nil
}

func workerHandler(worker Worker) http.Handler {
	mux := http.NewServeMux()
	var (
		mu    sync.Mutex
		last  *fleet.View
		since time.Time
	)
	mux.HandleFunc("GET /metrics", func(w http.ResponseWriter, _ *http.Request) {
		workerPage(worker.Status()).Send(w)
	})
	mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) {
		// A view's time is the store's, so its age is told by how long it has been the latest.
		view := worker.View()
		mu.Lock()
		if view != last {
			last, since = view, time.Now()
		}
		stale := view.Now.IsZero() || time.Since(since) > staleAfter
		mu.Unlock()
		switch {
		case worker.Status().Draining:
			http.Error(w, "draining", http.StatusServiceUnavailable)
		case stale:
			http.Error(w, "the store does not answer", http.StatusServiceUnavailable)
		default:
			fmt.Fprintln(w, "ok")
		}
	})
	mux.HandleFunc("GET /debug/pprof/{name...}", serveProfile)
	return mux
}

func workerPage(w *fleet.Worker) *Page {
	p := &Page{}
	draining := 0.0
	if w.Draining {
		draining = 1
	}
	p.gauge("worker_start_time_seconds", "When the worker started, since the Unix epoch.").add(float64(w.Started.Unix()))
	p.gauge("worker_slots", "Tasks that the worker can run at once.").add(float64(w.Slots))
	p.gauge("worker_slots_busy", "Slots in use.").add(float64(w.Busy))
	p.gauge("worker_jobs", "Jobs in which the worker has a part.").add(float64(len(w.Jobs)))
	p.gauge("worker_memory_budget_bytes", "The worker's memory budget.").add(float64(w.Memory))
	p.gauge("worker_cache_bytes", "Parsed splits in the worker's memory.").add(float64(w.Cached))
	p.gauge("worker_draining", "1 once the worker is leaving.").add(draining)
	p.counter("worker_tasks_total", "Tasks that the worker has finished.").add(float64(w.Completed))
	return p
}
