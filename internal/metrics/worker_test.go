package metrics

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/whorl-mr/whorl/runtime/fleet"
)

type fakeWorker struct {
	self fleet.Worker
	view *fleet.View
}

func (w *fakeWorker) Status() *fleet.Worker { return &w.self }
func (w *fakeWorker) View() *fleet.View     { return w.view }

func TestWorkerIsHealthyWhileItSeesTheFleet(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		worker := &fakeWorker{self: fleet.Worker{Completed: 7}, view: &fleet.View{}}
		handler := workerHandler(worker)
		check := func(when, path string, status int, text string) {
			w := httptest.NewRecorder()
			handler.ServeHTTP(w, httptest.NewRequest(http.MethodGet, path, nil))
			if w.Code != status || !strings.Contains(w.Body.String(), text) {
				t.Errorf("%s, %s gives %d %s", when, path, w.Code, w.Body)
			}
		}
		check("before it has joined", "/healthz", http.StatusServiceUnavailable, "does not answer")
		worker.view = &fleet.View{Now: time.Now().Add(-time.Hour)}
		check("with a clock an hour off", "/healthz", http.StatusOK, "ok")
		time.Sleep(time.Minute)
		check("in an outage", "/healthz", http.StatusServiceUnavailable, "does not answer")
		worker.view = &fleet.View{Now: time.Now()}
		check("after it", "/healthz", http.StatusOK, "ok")
		check("from another machine", "/debug/pprof/heap", http.StatusForbidden, "only to this machine")
		worker.self.Draining = true
		check("leaving", "/healthz", http.StatusServiceUnavailable, "draining")
		check("leaving", "/metrics", http.StatusOK, "# TYPE whorl_worker_tasks_total counter\nwhorl_worker_tasks_total 7\n")
	})
}
